"""The model of a ranking, which follows from the data.

Its core is the ordinal regression `rating ~ (1 | item) + (1 | rater) + (1 | prompt)`, with a scale
for each item and an effect for each pair that repeats. `shares.py`, `own_cuts.py` and `choices.py`
let the ratings depart from that, each where the data are of the kind that needs it.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ordinalis.model.assembly import add_parameters
from ordinalis.model.cuts.free import FreeCuts
from ordinalis.model.cuts.pooled import PooledCuts
from ordinalis.model.density.target import Builder, Target
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.priors.assignment import split_key
from ordinalis.model.priors.base import Prior
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.spec import ModelSpec
from ordinalis.model.terms.base import LOCATION, SCALE
from ordinalis.posterior.draws import Draws
from ordinalis.regression.model import Model
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank.choices import add_choices
from ordinalis.tasks.rank.departures import Departures, split_draws
from ordinalis.tasks.rank.own_cuts import add_own_cuts
from ordinalis.tasks.rank.reading import Ratings
from ordinalis.tasks.rank.repeats import paired_columns, without_copies
from ordinalis.tasks.rank.roles import Roles
from ordinalis.tasks.rank.shares import add_shares
from ordinalis.words import quote

# The scales of the half-normal priors on sds. A ranking may have two items or two judges, whose sd
# is then nearly its prior, so these are tighter than a regression's. On the logit scale, films and
# their raters in MovieLens have sds of 1.0; log scales there and in Goodreads have sds of 0.14.
_SD, _SCALE_SD = 1.5, 0.25


def ranking_design(
    ratings: Ratings, link: str, rater_cuts: bool, priors: Mapping[str, Prior]
) -> Design:
    """Return the regression at the core of a ranking."""
    cells, roles = ratings.cells, ratings.roles
    item = quote(roles.item)
    terms = [quote(name) for name in roles.columns if not (rater_cuts and name == roles.rater)]
    terms += [f"{item}:{quote(name)}" for name in paired_columns(cells, roles)]
    formula = f"{quote(ratings.rating)} ~ " + " + ".join(f"(1 | {term})" for term in terms)
    # One cut cannot tell a wider spread from a location nearer to it.
    scale = f"(1 | {item})" if len(cells.scales[0].labels) > 2 else None
    cuts = PooledCuts(roles.rater) if rater_cuts and roles.rater else FreeCuts()
    spec = ModelSpec(formula, scale, link, "cumulative", cuts, ratings.weights, priors)
    return design_from_cells(replace(spec, priors=_with_defaults(spec)), cells)


def _with_defaults(spec: ModelSpec) -> dict[str, Prior]:
    """Return the priors that were given, and a ranking's own for the sds that they leave open."""
    priors = dict(spec.priors)
    for role, side, size in (
        (LOCATION, spec.location_terms, _SD * spec.likelihood.link.width),
        (SCALE, spec.scale_terms, _SCALE_SD),
    ):
        for name in side.groupings:
            sd, effect = role.variable(f"sd_{name}"), role.variable(f"effect_{name}")
            if not any(split_key(key, [sd, effect]) for key in spec.priors):
                priors[sd] = HalfNormal(size)
    return priors


def ranking_target(design: Design, roles: Roles) -> Target:
    """Return the posterior of a ranking. The departures' variables follow those of the design."""
    builder, design = Builder(), replace(design, cells=without_copies(design.cells, roles))
    latent = add_parameters(builder, design)
    departures = Departures(builder, design, roles)
    latent = add_own_cuts(departures, add_choices(departures, latent))
    shards = add_shares(departures, latent)
    return builder.finish([*design.variables, *departures.variables], shards)


def fit_ranking(
    design: Design, roles: Roles, sampling: Mapping[str, Any]
) -> tuple[Fit, Draws | None]:
    """Return the fit of the regression, and the draws of any departures. Checks cover both."""
    model = Model.from_design(design, target=partial(ranking_target, roles=roles))
    fit = model.fit(**sampling)
    regression, departures = split_draws(fit.draws, len(design.variables))
    return replace(fit, draws=regression), departures

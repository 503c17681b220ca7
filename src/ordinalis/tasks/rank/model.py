"""The model of a ranking, which follows from the data.

Its core is the ordinal regression `rating ~ (1 | item) + (1 | rater) + (1 | prompt)`, with a scale
for each item and rater, and an effect for each pair that repeats. `shares.py`, `own_cuts.py` and
`choices.py` let the ratings depart from that, each where the data are of the kind that needs it.

For comparisons it is `verdict ~ versus(a, b)` with symmetric cuts, whose middle is minus the
advantage of coming first. `matchups.py` decides on effects for what repeats.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ordinalis.errors import FormulaError
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.assembly import add_parameters
from ordinalis.model.cuts.base import Cuts
from ordinalis.model.cuts.free import FreeCuts
from ordinalis.model.cuts.pooled import PooledCuts
from ordinalis.model.cuts.tied import SymmetricCuts
from ordinalis.model.density.target import Builder, Target
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.likelihood import likelihood_shards
from ordinalis.model.priors.assignment import split_key
from ordinalis.model.priors.base import Prior
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.spec import ModelSpec
from ordinalis.model.terms.base import LOCATION, SCALE, Role
from ordinalis.posterior.draws import Draws
from ordinalis.regression.model import Model
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank import matchups
from ordinalis.tasks.rank.choices import add_choices
from ordinalis.tasks.rank.departures import Departures, split_draws
from ordinalis.tasks.rank.own_cuts import add_own_cuts
from ordinalis.tasks.rank.reading import Ratings
from ordinalis.tasks.rank.repeats import paired_columns, without_copies
from ordinalis.tasks.rank.roles import Roles, label_count
from ordinalis.tasks.rank.shares import add_shares
from ordinalis.words import quote

# The scales of the half-normal priors on sds. A ranking may have two items or two judges, whose sd
# is then nearly its prior, so these are tighter than a regression's. On the logit scale, films and
# their raters in MovieLens have sds of 1.0; log scales there and in Goodreads have sds of 0.14.
_SD, _SCALE_SD = 1.5, 0.25
_NOISE_SD = 0.5  # of raters' log scales, which a careless one may raise by 1 or more
_SMALL_SD = 0.5  # of what shades a comparison: the matchup, a rater's tastes or leaning to a side
_FEWEST_FOR_NOISE = 5  # ratings from the average rater, beyond each item's first


class _Term(NamedTuple):
    text: str  # in the formula
    name: str  # in the names of its variables
    sd: float  # the scale of the prior on its sd


def ranking_design(
    ratings: Ratings, link: str, rater_cuts: bool, priors: Mapping[str, Prior]
) -> Design:
    """Return the regression at the core of a ranking."""
    cells, roles = ratings.cells, ratings.roles
    cuts: Cuts = PooledCuts(roles.rater) if rater_cuts and roles.rater else FreeCuts()
    scales = []
    if roles.opponent is not None:
        terms, cuts = _comparison_terms(cells, roles), SymmetricCuts()
    else:
        terms = _rating_terms(cells, roles, rater_cuts)
        # One cut cannot tell a wider spread from a location nearer to it.
        if len(cells.scales[0].labels) > 2:
            scales.append(_Term(f"(1 | {quote(roles.item)})", roles.item, _SCALE_SD))
    if roles.rater is not None and not rater_cuts and _shows_noise(cells, roles, roles.rater):
        scales.append(_Term(f"(1 | {quote(roles.rater)})", roles.rater, _NOISE_SD))

    location, scale = (" + ".join(term.text for term in side) for side in (terms, scales))
    formula = f"{quote(ratings.rating)} ~ {location}"
    spec = ModelSpec(formula, scale or None, link, "cumulative", cuts, ratings.weights, priors)
    if roles.opponent is not None and not spec.likelihood.link.distribution.is_symmetric:
        raise FormulaError(
            f"Under the {link} link, swapping two items would change their qualities. Comparisons "
            "need a symmetric `link`, such as logit or probit."
        )
    defaults = _sd_priors(spec, LOCATION, terms) | _sd_priors(spec, SCALE, scales)
    return design_from_cells(replace(spec, priors={**spec.priors, **defaults}), cells)


def _rating_terms(cells: Cells, roles: Roles, rater_cuts: bool) -> list[_Term]:
    shifts = [name for name in roles.columns if not (rater_cuts and name == roles.rater)]
    terms = [_Term(f"(1 | {quote(name)})", name, _SD) for name in shifts]
    for name in paired_columns(cells, roles):
        terms.append(_Term(f"(1 | {quote(roles.item)}:{quote(name)})", roles.pair(name), _SD))
    return terms


def _comparison_terms(cells: Cells, roles: Roles) -> list[_Term]:
    sides = ", ".join(map(quote, roles.sides))
    terms = [_Term(f"versus({sides})", roles.name, _SD)]
    if matchups.has_rematches(cells, roles):
        terms.append(_Term(f"versus({sides}, matchups=True)", roles.matchups, _SMALL_SD))
    for name in matchups.repeated_columns(cells, roles):
        size = _SD if name == roles.prompt else _SMALL_SD
        terms.append(_Term(f"versus({sides}, within={quote(name)})", roles.pair(name), size))
    if roles.rater is not None and roles.has_advantage and label_count(cells, roles.rater) > 1:
        terms.append(_Term(f"(1 | {quote(roles.rater)})", roles.rater, _SMALL_SD))
    return terms


def _shows_noise(cells: Cells, roles: Roles, rater: str) -> bool:
    """Return whether raters give enough ratings, and differ enough, to show who is noisy."""
    count, raters = _counted_once(cells, roles).count.sum(), label_count(cells, rater)
    has_copies = count < cells.count.sum() - 0.5
    # Noise is disagreement, which an item's first rating cannot show.
    further = count - label_count(cells, roles.item)
    return raters > 1 and further >= _FEWEST_FOR_NOISE * raters and not has_copies


def _counted_once(cells: Cells, roles: Roles) -> Cells:
    return (matchups.counted_once if roles.opponent else without_copies)(cells, roles)


def _sd_priors(spec: ModelSpec, role: Role, terms: list[_Term]) -> dict[str, Prior]:
    """Return a ranking's own priors, for the sds that those given leave open."""
    width, priors = 1 if role.is_log else spec.likelihood.link.width, {}
    for term in terms:
        sd, effect = role.variable(f"sd_{term.name}"), role.variable(f"effect_{term.name}")
        if not any(split_key(key, [sd, effect]) for key in spec.priors):
            priors[sd] = HalfNormal(term.sd * width)
    return dict(priors)


def ranking_target(design: Design, roles: Roles) -> Target:
    """Return the posterior of a ranking. The departures' variables follow those of the design."""
    builder, design = Builder(), replace(design, cells=_counted_once(design.cells, roles))
    latent = add_parameters(builder, design)
    departures = Departures(builder, design, roles)
    if roles.opponent is None:
        shards = add_shares(departures, add_own_cuts(departures, add_choices(departures, latent)))
    elif matchups.needs_shares(design.cells, roles):
        shards = add_shares(departures, latent)
    else:
        shards = likelihood_shards(design.spec.likelihood, latent, design.cells)
    return builder.finish([*design.variables, *departures.variables], shards)


def fit_ranking(
    design: Design, roles: Roles, sampling: Mapping[str, Any]
) -> tuple[Fit, Draws | None]:
    """Return the fit of the regression, and the draws of any departures. Checks cover both."""
    model = Model.from_design(design, target=partial(ranking_target, roles=roles))
    fit = model.fit(**sampling)
    regression, departures = split_draws(fit.draws, len(design.variables))
    return replace(fit, draws=regression), departures

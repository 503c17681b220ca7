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

from ordinalis.advice import argument
from ordinalis.arguments import require_choice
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
from ordinalis.model.links.base import LINKS
from ordinalis.model.priors.assignment import split_key
from ordinalis.model.priors.base import Prior
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.spec import ModelSpec
from ordinalis.model.terms.base import LOCATION, SCALE, Role
from ordinalis.posterior.draws import Draws
from ordinalis.regression.model import Model
from ordinalis.regression.result import Fit
from ordinalis.tasks.rank import matchups, priors
from ordinalis.tasks.rank.choices import add_choices
from ordinalis.tasks.rank.departures import Departures, split_draws
from ordinalis.tasks.rank.own_cuts import add_own_cuts
from ordinalis.tasks.rank.reading import Ratings
from ordinalis.tasks.rank.repeats import paired_columns, without_copies
from ordinalis.tasks.rank.roles import Roles, label_count
from ordinalis.tasks.rank.shares import add_shares
from ordinalis.words import quote

# In a crowd no one rater matters much, and their noise at least doubles the time. It is left out
# where the fit is long already, or where each gives too few ratings for it to tell much.
_CROWD, _CROWD_CELLS, _FEWEST_IN_CROWD = 200, 50_000, 20
_FEWEST_FOR_NOISE = 5  # ratings from the average rater, beyond each item's first


class _Term(NamedTuple):
    text: str  # in the formula
    name: str  # in the names of its variables
    prior: Prior  # on its sd


def ranking_design(
    ratings: Ratings, link: str, rater_cuts: bool, given: Mapping[str, Prior]
) -> Design:
    """Return the regression at the core of a ranking."""
    require_choice("link", link, LINKS)
    cells, roles, width = ratings.cells, ratings.roles, LINKS[link].width
    cuts: Cuts = PooledCuts(roles.rater) if rater_cuts and roles.rater else FreeCuts()
    scales = []
    if roles.opponent is None:
        quality, polarisation = priors.on_items(cells, roles.item, width)
        terms = [_group(quality, roles.item)]
        shift = HalfNormal(priors.SHIFT * width)
        terms += [_group(shift, name) for name in roles.panel if name != cuts.group_column]
        terms += [_group(shift, roles.item, name) for name in paired_columns(cells, roles)]
        # One cut cannot tell a wider spread from a location nearer to it.
        if len(cells.scales[0].labels) > 2:
            scales.append(_group(polarisation, roles.item))
    elif LINKS[link].distribution.is_symmetric:
        terms, cuts = _comparison_terms(cells, roles, width), SymmetricCuts()
    else:
        raise FormulaError(
            f"Under the {link} link, swapping two items would change their qualities. Comparisons "
            f"need a symmetric {argument('link')}, such as logit or probit."
        )
    if roles.rater is not None and not rater_cuts and _shows_noise(cells, roles, roles.rater):
        is_asked = any(split_key(key, [SCALE.variable(f"sd_{roles.rater}")]) for key in given)
        if is_asked or not _is_slow_crowd(cells, roles.rater):
            scales.append(_group(priors.NOISE, roles.rater))

    location, scale = (" + ".join(term.text for term in side) for side in (terms, scales))
    formula = f"{quote(ratings.rating)} ~ {location}"
    spec = ModelSpec(formula, scale or None, link, "cumulative", cuts, ratings.weights, given)
    defaults = _sd_priors(spec, LOCATION, terms) | _sd_priors(spec, SCALE, scales)
    return design_from_cells(replace(spec, priors={**spec.priors, **defaults}), cells)


def _group(prior: Prior, *columns: str) -> _Term:
    return _Term(f"(1 | {':'.join(map(quote, columns))})", ":".join(columns), prior)


def _comparison_terms(cells: Cells, roles: Roles, width: float) -> list[_Term]:
    shift, shade = HalfNormal(priors.SHIFT * width), HalfNormal(priors.SHADE * width)
    sides = ", ".join(map(quote, roles.sides))
    terms = [_Term(f"versus({sides})", roles.name, shift)]
    if matchups.has_rematches(cells, roles):
        terms.append(_Term(f"versus({sides}, matchups=True)", roles.matchups, shade))
    for name in matchups.repeated_columns(cells, roles):
        prior = shift if name == roles.prompt else shade
        terms.append(_Term(f"versus({sides}, within={quote(name)})", roles.pair(name), prior))
    if roles.rater is not None and roles.has_advantage and label_count(cells, roles.rater) > 1:
        terms.append(_group(shade, roles.rater))
    return terms


def _shows_noise(cells: Cells, roles: Roles, rater: str) -> bool:
    """Return whether raters give enough ratings, and differ enough, to show who is noisy."""
    count, raters = _counted_once(cells, roles).count.sum(), label_count(cells, rater)
    has_copies = count < cells.count.sum() - 0.5
    # Noise is disagreement, which an item's first rating cannot show.
    further = count - label_count(cells, roles.item)
    return raters > 1 and further >= _FEWEST_FOR_NOISE * raters and not has_copies


def _is_slow_crowd(cells: Cells, rater: str) -> bool:
    raters, size = label_count(cells, rater), len(cells.count)
    return raters > _CROWD and not _FEWEST_IN_CROWD * raters <= size <= _CROWD_CELLS


def _counted_once(cells: Cells, roles: Roles) -> Cells:
    return (matchups.counted_once if roles.opponent else without_copies)(cells, roles)


def _sd_priors(spec: ModelSpec, role: Role, terms: list[_Term]) -> dict[str, Prior]:
    """Return a ranking's own priors, for the sds that those given leave open."""
    found = {}
    for term in terms:
        sd, effect = role.variable(f"sd_{term.name}"), role.variable(f"effect_{term.name}")
        if not any(split_key(key, [sd, effect]) for key in spec.priors):
            found[sd] = term.prior
    return found


def ranking_target(design: Design, roles: Roles) -> Target:
    """Return the posterior of a ranking. The departures' variables follow those of the design."""
    builder, design = Builder(), replace(design, cells=_counted_once(design.cells, roles))
    # The mean noise of a few raters is so vague that it stretches the whole line, in any data.
    has_noise = roles.rater in design.spec.scale_terms.groupings
    latent = add_parameters(builder, design, **({"ample": 2} if has_noise else {}))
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

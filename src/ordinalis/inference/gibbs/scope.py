"""The models and sizes that the Gibbs sampler takes."""

from collections.abc import Iterator

import numpy as np

from ordinalis.data.design import Design
from ordinalis.errors import OrdinalisError
from ordinalis.spec.cuts import FreeCuts, PinnedCuts
from ordinalis.spec.priors import Flat, GammaPrecision, InducedDirichlet, Normal, StudentT

MAX_ANSWERS = 2_000_000  # each gets a latent value in every sweep
MAX_SHARED = 200  # parameters outside the largest factor of each formula
MAX_ENTRIES = 20_000_000  # cells x shared parameters
LEAST_CONCENTRATION = 0.04  # of the induced Dirichlet, on an inner level that nobody chose


def _refusal(reason: str) -> OrdinalisError:
    return OrdinalisError(f"od.Gibbs {reason}. Use the default sampler, od.NUTS().")


def _obstacles(design: Design) -> Iterator[str]:
    spec, count = design.spec, design.cells.count
    layouts = (design.encoding.location, design.encoding.scale)
    if spec.link != "probit":
        yield f'needs link="probit", and this model has the {spec.link} link'
    if spec.family != "cumulative":
        yield f"needs the cumulative family, not the {spec.family}"
    if not isinstance(spec.cuts, FreeCuts | PinnedCuts):
        yield f"takes free or pinned cuts, not {type(spec.cuts).__name__}"
    for layout in layouts:
        for grouping in layout.groupings:
            yield f"takes no group terms, such as those of {grouping.name!r}"
        for term in layout.monotonic:
            yield f"takes no ordered predictors, such as {term.name!r}"
    scale = design.scale.fixed
    for column in scale.indices[(scale.data != 0) & (scale.data != 1)][:1]:
        yield f"takes only categories in the scale formula, not {layouts[1].columns[column].name!r}"
    for name in ("cut", "coef", "scale_coef"):
        for prior in [design.priors.of(name)] if name == "cut" else design.priors.of(name):
            if not isinstance(prior, Normal | StudentT | Flat | GammaPrecision | InducedDirichlet):
                yield f"cannot take the prior {prior} on {name!r}"
    if isinstance(design.priors.of("cut"), InducedDirichlet):
        cells, labels = design.cells, design.encoding.levels
        unseen = np.bincount(cells.low[cells.low == cells.high], minlength=len(labels)) == 0
        closing = unseen & (design.priors.alpha("cut", len(labels)) < LEAST_CONCENTRATION)
        for level in np.flatnonzero(closing[1:-1]) + 1:
            yield (
                f"cannot follow the cuts around the unused level {labels[level]!r}, which a "
                f"concentration below {LEAST_CONCENTRATION} brings within rounding of each other"
            )
    if (fractions := count[count != count.round()]).size:
        yield f"draws a latent value for each answer, so a count cannot be {fractions[0]:g}"
    if count.sum() > MAX_ANSWERS:
        yield (
            f"draws a latent value for each answer, and {count.sum():,.0f} answers are past its "
            f"limit of {MAX_ANSWERS:,}"
        )


def require_scope(design: Design) -> None:
    """Raise unless the sampler can fit this model."""
    for obstacle in _obstacles(design):
        raise _refusal(obstacle)


def require_size(cells: int, shared: int) -> None:
    """Refuse too many parameters of the kind whose update reads every cell."""
    what = f"{shared:,} cuts and coefficients outside the largest factor"
    if shared > MAX_SHARED:
        raise _refusal(f"would have {what}, past its limit of {MAX_SHARED}")
    if cells * shared > MAX_ENTRIES:
        raise _refusal(
            f"would have {cells:,} distinct rows x {what}, past its limit of {MAX_ENTRIES:,}"
        )

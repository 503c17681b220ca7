"""The models and sizes that the Gibbs sampler takes."""

from collections.abc import Iterator

from ordinalis.errors import OrdinalisError
from ordinalis.model.cuts.free import is_induced_dirichlet
from ordinalis.model.design import Design

MAX_ANSWERS = 2_000_000  # each gets a latent value in every sweep
MAX_SHARED = 200  # parameters outside the largest factor of each formula
MAX_ENTRIES = 20_000_000  # cells x shared parameters


def _refusal(reason: str) -> OrdinalisError:
    return OrdinalisError(f"od.Gibbs {reason}. Use the default sampler, od.NUTS().")


def _obstacles(design: Design) -> Iterator[str]:
    spec, count = design.spec, design.cells.count
    encoding = design.encoding
    if spec.survey:
        yield "takes no survey weights, strata or clusters"
    if not spec.likelihood.link.is_normal:
        yield f'needs link="probit", and this model has the {spec.link} link'
    if not spec.likelihood.ordered:
        yield f"needs the cumulative family, not the {spec.family}"
    if not encoding.cuts.is_shared or encoding.cuts.has_tied_gaps:
        yield f"takes free or pinned cuts, not {type(spec.cuts).__name__}"
    for predictor in encoding.predictors:
        for term in predictor.terms[1:]:  # after the design matrix
            yield f"takes no {term.noun}, such as {term.name!r}"
    scale = design.rows[encoding.scale.fixed]
    for column in scale.indices[(scale.data != 0) & (scale.data != 1)][:1]:
        name = encoding.scale.columns[column].name
        yield f"takes only categories in the scale formula, not {name!r}"
    is_induced = is_induced_dirichlet(design.priors)
    for name in ("coef", "scale_coef") if is_induced else ("cut", "coef", "scale_coef"):
        for prior in design.priors.each(name):
            if prior.conjugate_form is None:
                yield f"cannot take the prior {prior} on {name!r}"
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

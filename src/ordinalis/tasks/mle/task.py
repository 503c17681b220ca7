"""`mle`: from a table to the maximum of the likelihood and its standard errors."""

from collections.abc import Sequence
from typing import Any

from ordinalis.arguments import require_interval
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.io.survey_design import DesignColumns
from ordinalis.model.counted import read_design
from ordinalis.model.cuts.base import Cuts
from ordinalis.model.cuts.free import FreeCuts
from ordinalis.model.source import Source
from ordinalis.model.spec import ModelSpec
from ordinalis.posterior.draws import warn_at_caller
from ordinalis.tasks.mle.fitting import maximise_likelihood
from ordinalis.tasks.mle.result import MaximumLikelihood
from ordinalis.tasks.mle.scope import require_formulas


def mle(
    formula: str,
    data: Any,
    *,
    levels: Any = None,
    missing: Sequence[Any] | None = None,
    encoding: str | None = None,
    weights: str | None = None,
    counts: Sequence[str] | None = None,
    survey_weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    link: str = "logit",
    family: str = "cumulative",
    scale: str | None = None,
    cuts: Cuts | None = None,
    nodes: int | None = None,
    interval: float = 0.95,
) -> MaximumLikelihood:
    """Fit a model by maximum likelihood. The other arguments are those of `Model`.

    Args:
        nodes: of the quadrature over one group term with one effect, such as `(1 | judge)`. By
            default, as many as the estimates need. 1 is Laplace's approximation, which all other
            group terms get.
        interval: the confidence level of every interval.

    Raises `IdentifiabilityError` if the likelihood has no single, finite maximum.
    """
    require_interval(interval)
    cuts = FreeCuts() if cuts is None else cuts
    survey = DesignColumns(survey_weights, strata, clusters)
    spec = ModelSpec(formula, scale, link, family, cuts, weights, survey=survey)
    require_formulas(spec)
    # An end that nobody chose would put a cut at infinity.
    design, count_columns = read_design(
        spec, with_encoding(data, encoding), counts, levels, missing, whole=False
    )
    source = Source(missing=missing, counts=count_columns)
    fit = MaximumLikelihood(
        **vars(maximise_likelihood(design, nodes, float(interval))), _source=source
    )
    if not (checks := fit.checks()).ok:
        warn_at_caller(checks.verdict)
    return fit

"""The result of a maximum-likelihood fit, and the comparison of nested fits."""

from dataclasses import dataclass

import pandas as pd

from ordinalis.errors import OrdinalisError
from ordinalis.model.design import Design
from ordinalis.tasks.mle.text import format_maximum
from ordinalis.words import counted


@dataclass(frozen=True, repr=False)
class LikelihoodRatio:
    """The test of a smaller model against a larger one. A small `p_value` favours the larger."""

    statistic: float  # twice the gain in log likelihood
    df: int  # the number of extra parameters
    p_value: float  # from the chi-squared distribution

    def __repr__(self) -> str:
        p = f"= {self.p_value:.3g}" if self.p_value > 1e-300 else "< 1e-300"
        return f"Likelihood ratio {self.statistic:,.2f} on {self.df:,} df, p {p}"


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood:
    """The result of `mle`.

    `estimates` has a row for each parameter, such as `coef[age]`, and the columns `estimate`, `se`,
    `lower` and `upper` (the 95% Wald interval). On a boundary the last three are NaN.
    """

    design: Design
    estimates: pd.DataFrame
    log_likelihood: float
    n_parameters: int  # the free ones: pinned and tied cuts add rows to `estimates`, but none here
    notes: tuple[str, ...] = ()

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Among fits to the same answers, lower is better."""
        return 2 * (self.n_parameters - self.log_likelihood)

    def compare(self, other: "MaximumLikelihood") -> LikelihoodRatio:
        """Return the likelihood-ratio test between two nested fits, given in either order."""
        from scipy.special import chdtrc

        from ordinalis.posterior.criticism.nesting import require_nested

        if not isinstance(other, MaximumLikelihood):
            raise OrdinalisError(f"compare takes a result of od.mle, not {type(other).__name__}.")
        smaller, larger = sorted((self, other), key=lambda fit: fit.n_parameters)
        gain = larger.log_likelihood - smaller.log_likelihood
        extra, statistic = larger.n_parameters - smaller.n_parameters, max(2 * gain, 0.0)
        require_nested(smaller.design, larger.design, gain, extra)
        return LikelihoodRatio(statistic, extra, float(chdtrc(extra, statistic)))

    def __repr__(self) -> str:
        quality = (
            f"maximum log likelihood {self.log_likelihood:,.2f}; "
            f"{counted(self.n_parameters, 'parameter')}; AIC {self.aic:,.2f}"
        )
        return format_maximum(self.design, self.estimates, quality, self.notes)

"""The path of a fit: table, design, density, draws, result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from ordinalis.arguments import require_interval, require_whole
from ordinalis.errors import IdentifiabilityError, OrdinalisError
from ordinalis.inference.precompile import precompile
from ordinalis.inference.sampling import Progress
from ordinalis.inference.settings import NUTS, Gibbs
from ordinalis.io.reading.data_file import with_encoding
from ordinalis.io.survey_design import DesignColumns
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.counted import read_design
from ordinalis.model.cuts.base import Cuts
from ordinalis.model.cuts.free import FreeCuts
from ordinalis.model.density.target import Target
from ordinalis.model.design import Design
from ordinalis.model.identifiability import check_identifiability
from ordinalis.model.priors.base import Prior
from ordinalis.model.source import Source
from ordinalis.model.spec import ModelSpec
from ordinalis.model.variables import default_draws, require_memory
from ordinalis.posterior.draws import Draws, warn_if_failed
from ordinalis.posterior.fitting import Plan
from ordinalis.posterior.sandwich import as_sampled, draw_regression
from ordinalis.posterior.simulating.simulation import prior_predictive, simulate_table
from ordinalis.regression.result import Fit
from ordinalis.report.progress import ProgressBar

if TYPE_CHECKING:
    import xarray as xr

TargetOf = Callable[[Design], Target]


class Model:
    """An ordinal regression with its data, checked and ready to fit.

    Args:
        formula: such as `"rating ~ dose + (1 | judge)"`.
        data: a pandas, Polars or Arrow table, a lazy table, or the path of a file.
        levels: the answers from lowest to highest; a dict by group with `SeparateCuts`.
        missing: values that mean no answer, such as `[99, "Don't know"]`.
        weights: a column of counts.
        counts: in place of a column of answers, the columns that count each level, lowest first.
            The formula's left side then only names the answer.
        survey_weights, strata, clusters: the columns of a survey's design. Estimates then
            describe its population, and their intervals allow for the design.
        link: "logit", "probit", "cloglog", "loglog" or "cauchit".
        family: "cumulative", "sequential" or "adjacent".
        scale: the right-hand side of a formula for the log scale.
        cuts: the kind of cut points, such as `PooledCuts("rater")`. Free by default.
        priors: a prior for a variable (`"coef"`) or for one element (`"coef[dose]"`).
        check: False lets even a model that is not identified be sampled.
        encoding: of a text file that is not Unicode or Windows-1252, such as cp1251.
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        levels: Any = None,
        missing: Sequence[Any] | None = None,
        weights: str | None = None,
        counts: Sequence[str] | None = None,
        survey_weights: str | None = None,
        strata: str | None = None,
        clusters: str | None = None,
        link: str = "logit",
        family: str = "cumulative",
        scale: str | None = None,
        cuts: Cuts | None = None,
        priors: Mapping[str, Prior] | None = None,
        check: bool = True,
        encoding: str | None = None,
    ) -> None:
        data = with_encoding(data, encoding)
        cuts, priors = FreeCuts() if cuts is None else cuts, {} if priors is None else priors
        survey = DesignColumns(survey_weights, strata, clusters)
        spec = ModelSpec(formula, scale, link, family, cuts, weights, priors, survey=survey)
        design, count_columns = read_design(spec, data, counts, levels, missing)
        self._prepare(design, check)
        self._source = Source(data, missing, count_columns)

    @classmethod
    def from_design(
        cls, design: Design, *, check: bool = True, target: TargetOf = ordinal_target
    ) -> "Model":
        """Return the model of a design that is already encoded, such as `fit.design`.

        A task whose model goes beyond the design gives the function that builds its `target`.
        """
        model = cls.__new__(cls)
        model._prepare(design, check, target)
        return model

    def _prepare(self, design: Design, check: bool, target: TargetOf = ordinal_target) -> None:
        self.design, self._findings, self._source = design, check_identifiability(design), Source()
        fatal = [finding.text for finding in self._findings if finding.fatal]
        if fatal and check:
            raise IdentifiabilityError("\n".join(fatal))
        self._target_of, self._target = target, target(as_sampled(design))

    def __getstate__(self) -> dict[str, Any]:
        # The density holds addresses in this process's memory, so each copy builds its own.
        return {name: value for name, value in vars(self).items() if name != "_target"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._target = self._target_of(as_sampled(self.design))

    def __repr__(self) -> str:
        answers = self.design.cells.count.sum()
        return f"<Model {self.design.spec.formula!r} of {answers:,.0f} answers>"

    def fit(
        self,
        *,
        chains: int = 4,
        draws: int | None = None,
        seed: int | None = None,
        sampler: NUTS | Gibbs | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        interval: float = 0.95,
    ) -> Fit:
        """Draw from the posterior and check the draws. A fit that fails its checks warns.

        There are 1,000 `draws` in each chain by default, or fewer with over 200,000 parameters.
        A seed gives the same draws on any number of `threads`, which defaults to every core.
        `progress` shows a bar on long fits; by default, in terminals and notebooks only.
        `interval` is the probability of the fit's intervals, in tables, words and plots.
        """
        require_interval(interval)
        if draws is None:
            require_whole("chains", chains, 1)
            draws = default_draws(self.design.variables, chains)
        with ProgressBar(progress) as bar:
            drawn = self.sample(Plan.of(chains, draws, seed, threads), chosen_sampler(sampler), bar)
        precompile(self.design.spec.link)
        warn_if_failed(drawn.diagnosis)
        notes = tuple(finding.text for finding in self._findings)
        return Fit(self.design, drawn.with_interval(interval), notes, self._source, threads)

    def sample(self, plan: Plan, sampler: NUTS | Gibbs, progress: Progress) -> Draws:
        """Return the checked draws of `fit` without its warning, for those who count failures."""
        require_memory(self.design.variables, plan.chains, plan.draws)
        # No tuning mends an improper posterior.
        proper = not any(finding.fatal for finding in self._findings)
        if isinstance(sampler, NUTS):
            return draw_regression(
                self.design, self._target, sampler, plan, progress, persist=proper
            )
        # Imported late, since NUTS has no use for its kernels or for sparse solvers.
        from ordinalis.posterior.gibbs_fitting import draw_by_gibbs

        return draw_by_gibbs(self.design, self._target, sampler, plan, progress, persist=proper)

    def prior_predictive(self, draws: int = 1000, *, seed: int | None = None) -> "xr.Dataset":
        """Return independent draws from the prior, laid out like `fit.posterior` with one chain.

        The further variable `answers` counts, for each draw, the simulated answers at each level.
        """
        return prior_predictive(self.design, draws, seed)

    def simulate(self, parameters: Any, *, seed: int | None = None) -> pd.DataFrame:
        """Return the model's columns with simulated answers, sorted by the predictors.

        `parameters` is a dict by variable, as in `{"cut": [-1, 1], "coef": {"dose": 0.5}}`, or by
        element, as in `"coef[dose]"`; or one draw of a Dataset. Group effects that are left out are
        drawn from their population. There is a row for each row used, and counts stay counts.
        """
        return simulate_table(self.design, parameters, seed)


def chosen_sampler(sampler: Any) -> NUTS | Gibbs:
    """Return the sampler that the user asked for, or the default."""
    if not isinstance(sampler, NUTS | Gibbs | None):
        raise OrdinalisError(f"sampler must be od.NUTS() or od.Gibbs(), not {sampler!r}.")
    return sampler or NUTS()


_BUILDING, _FITTING = (tuple(each.__kwdefaults__ or ()) for each in (Model.__init__, Model.fit))
SAMPLING = tuple(name for name in _FITTING if name != "interval")


def require_known(caller: Callable[..., Any], given: Iterable[str], passed: Sequence[str]) -> None:
    """Refuse a keyword that is neither the caller's own nor one of those that it passes on."""
    known = [*(caller.__kwdefaults__ or ()), *passed]
    if unknown := [name for name in given if name not in known]:
        raise OrdinalisError(
            f"{caller.__name__} takes no argument {unknown[0]!r}. It takes {', '.join(known)}."
        )


def fit(formula: str, data: Any, **options: Any) -> Fit:
    """Build a `Model` and fit it. Takes the arguments of both `Model` and `Model.fit`."""
    require_known(fit, options, _BUILDING + _FITTING)
    sampling = {name: options.pop(name) for name in _FITTING if name in options}
    return Model(formula, data, **options).fit(**sampling)

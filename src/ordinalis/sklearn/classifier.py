"""`OrdinalClassifier`: `od.fit` behind scikit-learn's interface."""

from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from ordinalis.advice import argument
from ordinalis.arguments import require_choice
from ordinalis.arrays import Floats
from ordinalis.errors import DataError
from ordinalis.formula.expressions import Token, tokenise
from ordinalis.io.reading.tables import select
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.values import listing
from ordinalis.model.design import design_from_cells, model_cells
from ordinalis.model.spec import ModelSpec
from ordinalis.posterior.core.cases import Cases
from ordinalis.regression.model import Model
from ordinalis.sklearn.classes import declared_levels, ordered_levels, places_in
from ordinalis.sklearn.folds import with_known_levels, without_constants
from ordinalis.words import counted, quote

_RULES = ("mode", "median")
_MOST_DENSE = 100_000_000  # values of a sparse X, which take 0.8 GB filled in


class OrdinalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Bayesian ordinal regression, whose probabilities are means over the posterior.

    Args:
        formula: such as `"s(age) + arm + (1 | site)"`. By default every column of X is a term. An
            array's columns are `x0`, `x1`, ...
        levels: the classes from lowest to highest. Needed for words of no standard scale, and
            for a class that a fold may lack, unless y is an ordered categorical.
        link, family, scale, cuts, priors, chains, draws: as in `od.fit`.
        rule: `predict` gives each row's "mode", for accuracy, or its "median", for absolute error.
        random_state: seeds the sampler.
        n_jobs: threads for one fit.

    Attributes:
        classes_: sorted, as scikit-learn's metrics assume. `predict_proba` follows them.
        levels_: the same classes from lowest to highest.
        fit_: the `od.Fit`.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        levels: Any = None,
        link: str = "logit",
        family: str = "cumulative",
        scale: str | None = None,
        cuts: Any = None,
        priors: Any = None,
        rule: str = "mode",
        chains: int = 4,
        draws: int = 500,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.formula = formula
        self.levels = levels
        self.link = link
        self.family = family
        self.scale = scale
        self.cuts = cuts
        self.priors = priors
        self.rule = rule
        self.chains = chains
        self.draws = draws
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sample the posterior. `sample_weight` holds whole counts."""
        require_choice("rule", self.rule, _RULES)
        declared = declared_levels(y, self.levels)
        table = self._table(X, y, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        count = np.ones(len(y)) if sample_weight is None else column_or_1d(sample_weight)
        check_consistent_length(table, y, count)
        if not count.any():
            raise DataError("Every sample weight is zero, so there is nothing to fit.")
        if not np.allclose(count, count.astype(float).round(), rtol=0, atol=1e-6):
            raise DataError(
                "`sample_weight` must hold whole counts of how often each row occurs. For a "
                "survey's weights, use od.fit with `survey_weights`."
            )
        if declared is None:
            check_classification_targets(y)
        table, y, count = table[count != 0], y[count != 0], count[count != 0]
        levels = ordered_levels(y, declared)
        if len(levels) < 2:
            raise DataError(
                f"y has only 1 class, {listing(levels)}. Pass {argument('levels')} with them all."
            )

        spec = self._spec(table)
        labels = [str(level) for level in levels]
        own = {spec.answer: np.array(labels)[places_in(levels, y)], str(spec.weights): count}
        cells = model_cells(spec, table.assign(**own), labels, None)
        _require_complete(cells)
        model = Model.from_design(design_from_cells(without_constants(spec, cells), cells))
        self.fit_ = model.fit(
            chains=self.chains,
            draws=self.draws,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            threads=effective_n_jobs(self.n_jobs),
            progress=False,
        )
        self.levels_, self.classes_ = levels, np.sort(levels)
        return self

    def _table(self, X: Any, y: Any = "no_validation", *, reset: bool) -> pd.DataFrame:
        """Return X with named columns. A table may hold text and dates; an array, only numbers."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        is_table = isinstance(frame, nw.DataFrame) and all(
            isinstance(c, str) for c in frame.columns
        )
        validate_data(
            self, X if is_table else (X := _dense(X)), y, reset=reset, skip_check_array=True
        )
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        if is_table:
            return select(X, list(frame.columns)).set_axis(list(names), axis=1)
        return pd.DataFrame(X, columns=list(names), dtype=float)

    def _spec(self, table: pd.DataFrame) -> ModelSpec:
        terms = " + ".join(map(quote, table.columns)) if self.formula is None else self.formula
        # Any left side only names the answer, as it may in a formula that `od.fit` took.
        is_whole = isinstance(terms, str) and Token("symbol", "~") in tokenise(terms)[1:2]
        formula = terms if is_whole else f"{_unused('y', table)} ~ {str(terms).lstrip('~ ')}"
        options = self.scale, self.link, self.family, self.cuts
        return ModelSpec(formula, *options, _unused("sample_weight", table), self.priors or {})

    def predict_proba(self, X: Any) -> Floats:
        """Return (rows, classes), in the order of `classes_`.

        An unseen group is drawn from its population. An unseen level of a fixed factor is averaged
        over the levels that were seen.
        """
        by_level = self._by_level(X)
        return by_level[:, np.argsort(self.levels_)]

    def _by_level(self, X: Any) -> Floats:
        check_is_fitted(self)
        given = self._table(X, reset=False)
        table, origin, share = with_known_levels(self.fit_.design, given)
        cases = Cases.of_table(self.fit_.parameters, table)
        means = cases.gather(lambda _, latent: latent.probabilities().mean(axis=2)[..., None], 1)
        probabilities = np.zeros((len(given), len(self.levels_)))
        np.add.at(probabilities, origin, share[:, None] * means[..., 0])
        return probabilities

    def predict(self, X: Any) -> Any:
        """Return each row's likeliest class, or with `rule="median"` its middle one."""
        by_level = self._by_level(X)
        if self.rule == "median":
            return self.levels_[(by_level.cumsum(axis=1)[:, :-1] < 0.5).sum(axis=1)]
        return self.levels_[by_level.argmax(axis=1)]


def _dense(X: Any) -> Any:
    """Return an array of numbers. A one-hot encoder gives a sparse one by default."""
    X = check_array(X, accept_sparse="csr")
    if issparse(X) and X.shape[0] * X.shape[1] > _MOST_DENSE:
        raise DataError(
            f"X is sparse, and its {X.shape[0]:,} rows by {X.shape[1]:,} columns are too many to "
            "fill in. Pass a table with the categories as they are, in place of one-hot columns."
        )
    return X.toarray() if issparse(X) else X


def _unused(name: str, table: pd.DataFrame) -> str:
    while name in table:
        name += "_"
    return name


def _require_complete(cells: Cells) -> None:
    """Refuse what `od.fit` would drop, since such rows could not be predicted either."""
    if cells.dropped:
        causes = "; ".join(
            f"{why} in {counted(rows, 'row')}" for why, rows in cells.dropped.items()
        )
        raise DataError(f"X holds NaN: {causes}. Fill these in, as with an imputer in a pipeline.")

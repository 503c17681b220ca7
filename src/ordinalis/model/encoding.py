"""The encoding of a model: all that it learnt from its cells in order to read other rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Bools
from ordinalis.errors import DataError, FormulaError
from ordinalis.formula.factors import labelled
from ordinalis.formula.transforms import Table, Values
from ordinalis.io.reading.provenance import value_codes, where
from ordinalis.io.reading.tables import select
from ordinalis.io.reduction.columns import as_predictor, coded_numbers
from ordinalis.io.reduction.spellings import spelt_as_known
from ordinalis.io.values import as_list, is_blank, listing, number_of, text_of
from ordinalis.model.answer_scales import AnswerScales
from ordinalis.model.cuts.base import Cutpoints
from ordinalis.model.part import Encoded, Part
from ordinalis.model.priors.assignment import Parameter
from ordinalis.model.spec import ModelSpec
from ordinalis.model.terms.base import Role, Term
from ordinalis.model.terms.group import GroupTerm
from ordinalis.model.terms.predictor import Predictor
from ordinalis.model.variables import Variable


@dataclass(frozen=True, eq=False)
class Encoding(AnswerScales):
    """The parts of a model, with its answer scales and the way to encode new rows."""

    spec: ModelSpec
    location: Predictor
    scale: Predictor
    cuts: Cutpoints
    categories: Mapping[str, tuple[str, ...]]  # the labels of each column that is not numeric

    @property
    def predictors(self) -> tuple[Predictor, Predictor]:
        return self.location, self.scale

    def predictor(self, role: Role) -> Predictor:
        return next(each for each in self.predictors if each.role == role)

    @property
    def terms(self) -> tuple[Term[Any], ...]:
        """Those of both predictors."""
        return self.location.terms + self.scale.terms

    @property
    def groupings(self) -> tuple[GroupTerm, ...]:
        """Those of both predictors."""
        return self.location.groupings + self.scale.groupings

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """What the parts declare, by name, in the order of a summary."""
        declared = [each for part in (self.cuts, *self.predictors) for each in part.parameters()]
        _require_distinct_names([each.variable for each in declared])
        return {each.name: each for each in declared}

    def needed_columns(self, *, ignore_groups: bool = False) -> tuple[str, ...]:
        """Return the columns that `encode` reads."""
        groups = as_list(self.spec.cuts.scale_column) if ignore_groups else self.spec.groups
        return tuple(dict.fromkeys([*self.spec.predictors, *groups]))

    def encode(self, data: Any, *, ignore_groups: bool = False) -> Encoded:
        """Encode each row of a table. No row is dropped: one that cannot be used is an error.

        With `ignore_groups`, the columns of groups that come from a population may be absent, and
        all rows belong to one unseen group.
        """
        columns = self.needed_columns(ignore_groups=ignore_groups)
        frame = select(data, columns)
        table = {column: self._read(frame[column], column) for column in columns}
        parts: tuple[Term[Any] | Cutpoints, ...] = (*self.terms, self.cuts)
        by_part: dict[Part, Any] = {
            part: part.encode(table, len(frame), ignore_groups=ignore_groups) for part in parts
        }
        return Encoded(by_part, by_part[self.cuts].groups.level)

    def _read(self, series: pd.Series, column: str) -> Values:
        if column in self.categories:
            labels = _known_spellings(series, self.categories[column])
            _require_values(series, labels.isna())
            return labelled(labels)
        numbers = coded_numbers(series, None) if value_codes(series) else as_predictor(series)
        _require_values(series, numbers.isna().to_numpy())
        if isinstance(numbers.dtype, pd.CategoricalDtype):
            labels = numbers.array
            parsed = np.array([number_of(text) for text in labels.categories], dtype=float)
            if not np.isfinite(parsed).all():
                raise DataError(
                    f"{column!r} held numbers when the model was built, but here it holds "
                    f"{listing(labels.categories[~np.isfinite(parsed)])}. Give finite numbers."
                )
            return parsed[labels.codes]
        return numbers.to_numpy(dtype=float)


def as_table(frame: pd.DataFrame) -> Table:
    """Return the table of the cells as arrays of numbers, and categories.

    Only ordered categories keep the levels that no cell has.
    """

    def values(column: pd.Series) -> Values:
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return column.to_numpy(dtype=float)
        return column.array if column.cat.ordered else labelled(column.array)

    return {name: values(column) for name, column in frame.items()}


def _require_values(series: pd.Series, absent: Bools) -> None:
    if absent.any():
        others = f", and in {absent.sum() - 1:,} more" if absent.sum() > 1 else ""
        raise DataError(
            f"{series.name!r} has a missing value{where(series, absent)}{others}. Fill in each "
            "one, or leave those rows out."
        )


def _known_spellings(series: pd.Series, known: tuple[str, ...]) -> pd.Categorical:
    """Read labels against those of the fit, so that a row reads the same in any company."""
    which, values = pd.factorize(series)
    texts = spelt_as_known([text_of(value) for value in np.asarray(values.astype(object))], known)
    exact = set(known)
    labels = sorted({text for text in texts if text in exact or not is_blank(text)})
    codes = np.append(pd.Index(labels).get_indexer(texts), -1)
    return pd.Categorical.from_codes(codes[which], labels)


def _require_distinct_names(variables: Sequence[Variable]) -> None:
    """Refuse the rare column names, such as groups `g` and `scale_g`, that make labels collide."""
    labels_of: dict[str, tuple[str, ...] | None] = dict.fromkeys(v.name for v in variables)
    for variable in variables:
        for dim, labels in zip(variable.dims, variable.labels, strict=True):
            if labels_of.setdefault(dim, labels) != labels:
                raise FormulaError(
                    f"{dim!r} would name two different things in the posterior. Rename the "
                    f"column behind {variable.name!r}."
                )

"""The values of a formula's expressions. Transforms that learn from data learn from the answers.

A cell stands for `count` answers, so every mean, norm and quantile here is weighted by it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.formula.expressions import Call, Constant, Expression, Name, columns_in
from ordinalis.formula.wilkinson import spline_basis

Values: TypeAlias = Floats | pd.Categorical
Table = Mapping[str, Values]


def moments(values: Floats, count: Floats) -> tuple[Floats, Floats]:
    """Return the mean and sd over answers, along the first axis."""
    share = count / count.sum()
    # Measured from the first row, a constant has sd 0 exactly, and a large offset costs no digits.
    shifted = values - values[0]
    offset = share @ shifted
    return values[0] + offset, np.sqrt(share @ (shifted - offset) ** 2)


def as_numbers(values: Any) -> Any:
    """Return a column of True and False as 1 and 0, as formulaic does, and any other as it is."""
    is_small = isinstance(values, pd.Categorical) and len(values.categories) <= 2
    if is_small and set(values.categories) <= {"False", "True"}:
        return np.asarray(values.categories == "True", dtype=float)[values.codes]
    return values


@dataclass(frozen=True)
class Transforms:
    """Evaluates expressions. The first use of each must give `count`, and fixes what it learns."""

    learnt: dict[Call, Any] = field(default_factory=dict)

    def evaluate(
        self, name: str, expression: Expression, table: Table, count: Floats | None = None
    ) -> Values:
        """Return categories, or finite numbers of shape (rows,) or (rows, basis functions)."""
        try:
            with np.errstate(all="ignore"):
                values = self._value(expression, table, count)
            if isinstance(values, pd.Categorical):
                return values
            return _finite(values, expression, table)
        except ValueError as error:
            reason = str(error).rstrip(".")
            if not isinstance(error, OrdinalisError) and "extend beyond" in reason:
                reason = (
                    "some values lie outside the range of the spline. Keep within it, or write "
                    'extrapolation="extend" or "clip" in the formula'
                )
            raise DataError(f"Cannot compute {name}: {reason}.") from None

    def _value(self, expression: Expression, table: Table, count: Floats | None) -> Any:
        if isinstance(expression, Name):
            return table[expression.column]
        if isinstance(expression, Constant):
            return expression.value
        arguments = [as_numbers(self._value(each, table, count)) for each in expression.arguments]
        if expression.function in ("equal", "not_equal") and not all(map(_is_numeric, arguments)):
            same = _same_text(*arguments, learning=count is not None)
            return (same == (expression.function == "equal")).astype(float)
        for value, source in zip(arguments, expression.arguments, strict=True):
            if not _is_numeric(value):
                text = next(columns_in(source), value)
                raise DataError(f"{text!r} is text, where a number is needed")
            if np.ndim(value) > 1:
                raise DataError("a polynomial or spline cannot be inside another expression")
        if expression.function not in _LEARNERS:
            return np.asarray(getattr(np, expression.function)(*arguments), dtype=float)
        if np.ndim(arguments[0]) == 0:
            raise DataError(f"{expression.function}() needs a column")
        x = _finite(arguments[0], expression, table)
        if expression not in self.learnt:
            assert count is not None
            if x.min() == x.max():
                raise DataError("its column is constant. Remove it from the formula")
            learner = _LEARNERS[expression.function]
            self.learnt[expression] = learner(
                expression.function, x, count, dict(expression.options)
            )
        return self.learnt[expression](x)


def _is_numeric(value: Any) -> bool:
    return not isinstance(value, str | pd.Categorical)


def _same_text(left: Any, right: Any, *, learning: bool) -> Any:
    if _is_numeric(left) or _is_numeric(right):
        raise DataError("it compares text with a number. Quote text, and leave numbers bare")
    if isinstance(left, str):
        left, right = right, left
    if isinstance(left, pd.Categorical) and isinstance(right, str):
        if learning and right not in left.categories:
            raise DataError(f"{right!r} never occurs in that column")
        return np.asarray(left == right)
    return np.asarray(np.asarray(left, dtype=object) == np.asarray(right, dtype=object))


def _finite(values: Floats, expression: Expression, table: Table) -> Floats:
    finite = np.isfinite(values)
    if not finite.all():
        row = np.argwhere(~finite)[0][0]
        inputs = ", ".join(f"{c} is {table[c][row]}" for c in dict.fromkeys(columns_in(expression)))
        raise DataError(f"it is infinite or undefined where {inputs}. Change the transform")
    return values


@dataclass(frozen=True)
class _Standardised:
    centre: float
    spread: float

    def __call__(self, x: Floats) -> Floats:
        return (x - self.centre) / self.spread


def _learn_standardised(kind: str, x: Floats, count: Floats, options: dict[str, Any]) -> Any:
    centre = options.get("center", True)
    if centre is True:
        centre = moments(x, count)[0]
    spread = options.get("scale", options.get("rescale", kind != "center"))
    if spread is True:
        freedom = count.sum() - options.get("ddof", kind == "scale")
        spread = np.sqrt(count @ (x - centre) ** 2 / freedom)
    return _Standardised(float(centre), 1.0 if spread is False else float(spread))


@dataclass(frozen=True)
class _Powers:
    degree: int

    def __call__(self, x: Floats) -> Floats:
        return x[:, None] ** np.arange(1, self.degree + 1)


@dataclass(frozen=True)
class _Orthonormal:
    """Polynomials from the recurrence norm[k+1] p[k+1] = (x - shift[k]) p[k] - norm[k] p[k-1]."""

    centre: float
    shift: list[float]
    norm: list[float]

    def __call__(self, x: Floats) -> Floats:
        basis = [np.zeros_like(x), np.full_like(x, 1 / self.norm[0])]
        for k, shift in enumerate(self.shift):
            step = (x - self.centre - shift) * basis[-1] - self.norm[k] * basis[-2]
            basis.append(step / self.norm[k + 1])
        return np.column_stack(basis[2:])


def _learn_polynomial(kind: str, x: Floats, count: Floats, options: dict[str, Any]) -> Any:
    degree = options.get("degree", 1)
    if options.get("raw"):
        return _Powers(degree)
    if (distinct := np.unique(x).size) <= degree:
        raise DataError(f"its column has {distinct} distinct values. Use a degree below that")
    centre = float(moments(x, count)[0])
    x, shift, norm = x - centre, [], [np.sqrt(count.sum())]
    before, last = np.zeros_like(x), np.full_like(x, 1 / norm[0])
    for _ in range(degree):
        shift.append(float(count @ (x * last**2)))
        step = (x - shift[-1]) * last - norm[-1] * before
        norm.append(np.sqrt(count @ step**2))
        before, last = last, step / norm[-1]
    return _Orthonormal(centre, shift, norm)


@dataclass(frozen=True)
class _Spline:
    kind: str
    options: dict[str, Any]
    state: dict[str, Any] = field(default_factory=dict)

    def __call__(self, x: Floats) -> Floats:
        return spline_basis(self.kind, x, self.options, self.state)


def _quantiles(x: Floats, count: Floats, probabilities: Floats) -> Floats:
    """Return what `np.quantile` gives on the answers, without repeating the rows."""
    order = np.argsort(x)
    reached = np.cumsum(count[order])
    position = probabilities * (reached[-1] - 1)
    below, above = (
        x[order[np.searchsorted(reached, rank, side="right").clip(max=x.size - 1)]]
        for rank in (np.floor(position), np.floor(position) + 1)
    )
    return below + (position % 1) * (above - below)


def _learn_b_spline(kind: str, x: Floats, count: Floats, options: dict[str, Any]) -> Any:
    if "df" in options and "knots" not in options:
        inner = options.pop("df") - options.get("degree", 3)
        if inner < 0:
            raise DataError("df must be at least the degree, which is 3 unless given")
        inside = np.ones(x.size, dtype=bool)
        if options.get("extrapolation") == "clip":
            inside = x == x.clip(options.get("lower_bound", -np.inf), options.get("upper_bound"))
        if not inside.any():
            raise DataError("no value lies between the bounds")
        options["knots"] = _quantiles(x[inside], count[inside], np.linspace(0, 1, inner + 2)[1:-1])
    elif "knots" in options:
        options["knots"] = sorted(options["knots"])
    return _Spline(kind, options)


def _learn_cubic_spline(kind: str, x: Floats, count: Floats, options: dict[str, Any]) -> Any:
    # The knots come from the distinct values, so only the centring depends on the counts.
    if options.pop("constraints", None):
        free = options | ({"df": options["df"] + 1} if "df" in options else {})
        options["constraints"] = moments(_Spline(kind, free)(x), count)[0][None, :]
    return _Spline(kind, options)


_LEARNERS = {
    **dict.fromkeys(("center", "scale", "standardize"), _learn_standardised),
    "poly": _learn_polynomial,
    "bs": _learn_b_spline,
    **dict.fromkeys(("cr", "cs", "cc"), _learn_cubic_spline),
}

"""What a model's formulas ask of each column, which decides how the column is read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ordinalis.formula.expressions import Call, Constant, Expression, Name
from ordinalis.formula.parser import Factor
from ordinalis.io.reduction.predictors import Use

# A column that is used in several ways is read for the first of these.
_PRECEDENCE: tuple[Use, ...] = ("numbers", "times", "order", "order if known", "any", "labels")
# Helmert and difference contrasts name their levels, so a wrong order would show. A trend does not.
_CONTRASTS: dict[str, Use] = {
    "poly": "order",
    "helmert": "order if known",
    "diff": "order if known",
}


def factor_uses(factors: Iterable[Factor]) -> Iterator[tuple[str, Use]]:
    """Yield each column that plain factors read, and how."""
    for factor in factors:
        yield from uses_in(factor.expression, "any")


def settled_uses(uses: Iterable[tuple[str, Use]]) -> dict[str, Use]:
    """Return one use for each column, in the order of their first mention."""
    found: dict[str, set[Use]] = defaultdict(set)
    for column, use in uses:
        found[column].add(use)
    return {column: min(each, key=_PRECEDENCE.index) for column, each in found.items()}


def uses_in(expression: Expression, use: Use) -> Iterator[tuple[str, Use]]:
    """Yield each column of an expression whose value is wanted for `use`, and how it is read."""
    if isinstance(expression, Name):
        yield expression.column, use
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from uses_in(argument, _use_by(expression))


def _use_by(call: Call) -> Use:
    if call.function == "C":
        options = dict(call.options)
        kind = options.get("contrasts", ("treatment",))[0]
        return "labels" if "levels" in options else _CONTRASTS.get(kind, "labels")
    constants = [each.value for each in call.arguments if isinstance(each, Constant)]
    if call.function in ("equal", "not_equal") and all(isinstance(c, str) for c in constants):
        return "labels"
    return "numbers"

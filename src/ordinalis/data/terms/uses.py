"""What a model's formulas ask of each column, which decides how the column is read."""

from collections import defaultdict
from collections.abc import Iterator

from ordinalis.data.reduction.predictors import Use
from ordinalis.spec.expressions import Call, Constant, Expression, Name
from ordinalis.spec.model import ModelSpec

# A column that is used in several ways is read for the first of these.
_PRECEDENCE: tuple[Use, ...] = ("numbers", "order", "order if known", "any", "labels")
# Helmert and difference contrasts name their levels, so a wrong order would show. A trend does not.
_CONTRASTS: dict[str, Use] = {
    "poly": "order",
    "helmert": "order if known",
    "diff": "order if known",
}


def column_uses(spec: ModelSpec) -> dict[str, Use]:
    """Return the use of each predictor."""
    uses: dict[str, set[Use]] = defaultdict(set)
    for predictor in (spec.location_terms, spec.scale_terms):
        for factor in predictor.factors:
            for column, use in _uses_in(factor.expression, "any"):
                uses[column].add(use)
        for term in predictor.monotonic:
            uses[term.column].add("order" if term.levels is None else "labels")
    return {column: min(found, key=_PRECEDENCE.index) for column, found in uses.items()}


def _uses_in(expression: Expression, use: Use) -> Iterator[tuple[str, Use]]:
    if isinstance(expression, Name):
        yield expression.column, use
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from _uses_in(argument, _use_by(expression))


def _use_by(call: Call) -> Use:
    if call.function == "C":
        options = dict(call.options)
        kind = options.get("contrasts", ("treatment",))[0]
        return "labels" if "levels" in options else _CONTRASTS.get(kind, "labels")
    constants = [each.value for each in call.arguments if isinstance(each, Constant)]
    if call.function in ("equal", "not_equal") and all(isinstance(c, str) for c in constants):
        return "labels"
    return "numbers"

"""All that is asked of formulaic: its term algebra, contrast matrices and spline bases.

formulaic evaluates formula text as Python when it builds a matrix, so it never builds one here.
Its parser sees placeholders only, and its numerical routines see arrays only. It is slow to
import, so each function imports it on first use.
"""

import re
from typing import Any

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.errors import FormulaError

MAX_EXPANSION = 20_000  # products formed while multiplying out; a*b*c*... doubles with each factor

_PLAIN_SUM = re.compile(r"(?:[01]|f\d+)(?: \+ f\d+)*")


def expand(algebra: str, *, strict: bool = True) -> list[tuple[str, ...]]:
    """Multiply out a right-hand side into terms, lowest order first. The intercept is ().

    Unless `strict`, formulaic has its way: `x %in% g` is `g / x`, and anything may be taken away.
    """
    if _PLAIN_SUM.fullmatch(algebra):  # most formulas, which then start without the import
        names = dict.fromkeys(algebra.split(" + "))
        return [()] * ("0" not in names) + [(name,) for name in names if name not in ("0", "1")]
    if strict:
        if "%in% (" in algebra:
            raise FormulaError("after %in% comes one term. Write a %in% (b + c) as a:b:c")
        algebra = algebra.replace("%in%", ":")  # as in R
    return _multiply_out(algebra, strict)


def _multiply_out(algebra: str, strict: bool = True) -> list[tuple[str, ...]]:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    try:
        nodes = _nodes(parser.get_ast(algebra))
        if _expansion_size(nodes) > MAX_EXPANSION:
            raise FormulaError(
                f"it multiplies out to more than {MAX_EXPANSION:,} terms. Use fewer interactions"
            )
        terms = parser.get_terms(algebra).root
        if strict:
            _require_present_where_removed(nodes)
    except FormulaError:
        raise
    except (FormulaicError, AttributeError, TypeError, ValueError, StopIteration) as error:
        raise FormulaError(
            "an operator or a term is out of place. Join terms with + - * : or /, and put "
            "`back quotes` around a name that holds spaces or punctuation"
        ) from error
    names = [tuple(factor.expr for factor in term.factors if factor.expr != "1") for term in terms]
    return sorted(dict.fromkeys(names), key=len)


def _nodes(root: Any) -> list[Any]:
    """Return a tree's nodes, parents first. Long sums nest deeply, so this does not recurse."""
    nodes = [root]
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    return nodes


def _require_present_where_removed(nodes: list[Any]) -> None:
    for node in nodes:
        if hasattr(node, "operator") and node.operator.symbol == "-":
            *before, removed = ({*side.to_terms()} for side in node.args)
            if any(term.degree for term in removed.difference(*before)):
                raise FormulaError(
                    "a minus takes away a term that is not there. Join terms with +, and write a "
                    "difference as I(a - b). A name with a hyphen needs `back quotes`"
                )


def _expansion_size(nodes: list[Any]) -> float:
    """Bound the work of multiplying out."""
    from formulaic.parser.types import ASTNode

    size: dict[int, float] = {}
    for node in reversed(nodes):
        total = 1.0
        if isinstance(node, ASTNode):
            parts = [size[id(argument)] for argument in node.args]
            symbol, total = node.operator.symbol, sum(parts)
            if symbol in ("*", ":"):
                total = parts[0] * parts[1] + (total if symbol == "*" else 0)
            elif symbol in ("**", "^"):
                power = float(node.args[1].token)
                total = max(power, parts[0] ** min(power, 20))
        size[id(node)] = min(total, MAX_EXPANSION + 1)
    return size[id(nodes[0])]


def contrast_matrix(kind: str, levels: tuple[str, ...]) -> tuple[Floats, list[str]]:
    """Return the (levels, levels - 1) matrix of a contrast, and its labels such as "S.a"."""
    from formulaic.transforms import ContrastsRegistry

    contrast = getattr(ContrastsRegistry, kind)()
    template = contrast.get_factor_format(list(levels), reduced_rank=True)
    fields = contrast.get_coding_column_names(list(levels), reduced_rank=True)
    matrix = np.asarray(contrast.get_coding_matrix(list(levels), reduced_rank=True), dtype=float)
    return matrix, [template.format(name="", field=field)[1:-1] for field in fields]


def spline_basis(kind: str, x: Floats, options: dict[str, Any], state: dict[str, Any]) -> Floats:
    """Return the basis "bs", "cr" or "cc" at `x`. The first call fills `state`; later ones use it.

    Raises ValueError, in formulaic's words, on options or values that it cannot take.
    """
    from formulaic.transforms import basis_spline, cubic_spline

    if kind == "bs":
        basis = basis_spline(x, **options, _state=state)
    else:
        basis = cubic_spline.cubic_spline(x, **options, cyclic=kind == "cc", _state=state)
    return np.column_stack(list(basis.values()))

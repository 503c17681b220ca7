"""The factors of a formula, as trees of listed transforms. Nothing here is ever run as Python."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ordinalis.advice import kind_of_cuts
from ordinalis.errors import FormulaError
from ordinalis.words import quote


class Token(NamedTuple):
    kind: Literal["quoted", "string", "number", "word", "symbol"]
    text: str  # for a back-quoted name, the name itself


@dataclass(frozen=True)
class Name:
    """A column of the table."""

    column: str


@dataclass(frozen=True)
class Constant:
    """A number or a piece of text."""

    value: float | str


@dataclass(frozen=True)
class Call:
    """A listed transform or an operator, applied to expressions, with constant options."""

    function: str
    arguments: tuple["Expression", ...]
    options: tuple[tuple[str, Any], ...] = ()


Expression = Name | Constant | Call


class Special(NamedTuple):
    """A function that makes a term of its own kind, such as `mo`, and so stands alone."""

    function: str
    options: tuple[str, ...] = ()  # after its first argument, in order
    takes_expression: bool = True  # or else only the name of a column
    column_options: tuple[str, ...] = ()  # those options that name a column


ELEMENTWISE = ("log", "log2", "log10", "log1p", "exp", "exp2", "sqrt", "abs", "sin", "cos")
_CUBIC = ("df", "knots", "lower_bound", "upper_bound", "constraints", "extrapolation")
# Each transform takes one expression, then these options in this order.
TRANSFORMS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*ELEMENTWISE, "I", "Q", "center"), ()),
    "scale": ("center", "scale", "ddof"),
    "standardize": ("center", "rescale", "ddof"),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree", "lower_bound", "upper_bound", "extrapolation"),
    "cr": _CUBIC,
    "cs": _CUBIC,
    "cc": _CUBIC,
    "C": ("contrasts", "levels"),
}
MAX_BASIS = 100  # the largest degree or df of a polynomial or spline
_CONTRASTS = {
    spelling: kind
    for kind in ("treatment", "sum", "helmert", "diff", "poly")
    for spelling in (f"contr.{kind}", kind.capitalize())
}
# Operators are named as in NumPy, which applies them.
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Invert: "logical_not",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"  # \w alone leaves out combining accents and vowel signs
_TOKEN = re.compile(
    r"`(?P<quoted>(?:[^`]|``)+)`"
    r"""|(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    rf"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!{_LETTER}))"
    rf"|(?P<word>{_LETTER}+)"
    r"|(?P<symbol>\*\*|\|\||//|[=!<>]=|%in%|\S)"
)


def tokenise(text: str) -> list[Token]:
    """Split formula text into names, literals and symbols."""
    tokens = []
    for match in _TOKEN.finditer(text):
        kind: Any = match.lastgroup
        found = match[kind]
        if kind == "symbol" and found in "`'\"":
            raise FormulaError(f"a {found} is never closed, or encloses nothing")
        tokens.append(Token(kind, found.replace("``", "`") if kind == "quoted" else found))
    return tokens


def columns_in(expression: Expression) -> Iterator[str]:
    """Yield each column that `expression` reads."""
    if isinstance(expression, Name):
        yield expression.column
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from columns_in(argument)


def parse_expression(
    tokens: Sequence[Token], specials: Mapping[str, Special]
) -> tuple[str, Expression]:
    """Return the name that formulaic would give to a transformed factor, and its tree."""
    # Python's parser sees only placeholders, so a column may be called `class`, `log` or `a.b`.
    names: dict[str, Token] = {}
    source = []
    for token in tokens:
        is_literal = token.kind == "word" and token.text in ("True", "False", "None")
        if token.kind in ("quoted", "word") and not is_literal:
            source.append(f"n{len(names)}")
            names[source[-1]] = token
        else:
            source.append(token.text)
    written = "".join(token.text for token in tokens)
    try:
        tree = ast.parse(" ".join(source), mode="eval").body
        expression = _Reader(names, written, specials).read(tree, outermost=True)
    except FormulaError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError) as error:
        raise FormulaError(f"{written} is not a valid expression") from error
    if next(columns_in(expression), None) is None:
        raise FormulaError(f"{written} uses no column")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = _spelling(names[node.id])
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = names[node.arg].text
    return ast.unparse(tree), expression


def _spelling(token: Token) -> str:
    is_plain = token.kind == "word" or token.text.isidentifier()
    return token.text if is_plain else quote(token.text)


def _is_logic(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


@dataclass(frozen=True)
class _Reader:
    """Turns Python's syntax tree into ours, and refuses all that is not listed."""

    names: dict[str, Token]
    written: str
    specials: Mapping[str, Special]

    def read(self, node: ast.expr, *, outermost: bool = False) -> Expression:
        match node:
            case ast.Name(id=placeholder):
                return Name(self.names[placeholder].text)
            case ast.Constant(value=int() | float() as number):
                return Constant(float(number))
            case ast.Constant(value=str() as text):
                return Constant(text)
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return Call(_OPERATORS[type(op)], (self.read(operand),))
            case ast.BinOp(op=ast.BitXor()):
                raise FormulaError(f"in {self.written}, write a power with ** in place of ^")
            case ast.Compare(left=left, comparators=rest) if any(map(_is_logic, (left, *rest))):
                # Python reads x > 0 & z as x > (0 & z), which nobody means.
                raise FormulaError(
                    f"in {self.written}, put brackets around each comparison, as in "
                    "I((x > 0) & (z < 1))"
                )
            case (
                ast.BinOp(left=left, op=binary, right=right)
                | ast.Compare(left=left, ops=[binary], comparators=[right])
            ) if type(binary) in _OPERATORS:
                return Call(_OPERATORS[type(binary)], (self.read(left), self.read(right)))
            case ast.Call(func=ast.Name(id=placeholder)):
                return self.call(self.names[placeholder].text, node, outermost)
        raise FormulaError(
            f"{self.written} is not allowed: an expression may hold only columns, numbers, "
            "arithmetic, comparisons and the listed transforms"
        )

    def call(self, function: str, node: ast.Call, outermost: bool) -> Expression:
        if function.removeprefix("np.") in ELEMENTWISE:
            function = function.removeprefix("np.")
        if function.removeprefix("as.") == "factor":
            raise FormulaError(
                f"for {self.written}, write {self.written.replace(function, 'C', 1)}"
            )
        special = self.specials.get(function)
        if function not in TRANSFORMS and special is None:
            raise FormulaError(
                f"{function}() is not a transform that a formula may call. Those are "
                f"{', '.join([*TRANSFORMS, *self.specials])}; compute anything else as a "
                "column of the table. If "
                "the brackets are part of a column's name, put `back quotes` around that name"
            )
        allowed = special.options if special else TRANSFORMS[function]
        given = dict(zip(allowed, node.args[1:], strict=False))
        given |= {self.names[k.arg].text if k.arg else "**": k.value for k in node.keywords}
        repeated = len(given) != len(node.args) - 1 + len(node.keywords)
        if not node.args or repeated or set(given) - set(allowed):
            options = f", then {', '.join(allowed)}" if allowed else " and nothing else"
            raise FormulaError(f"in {self.written}, {function}() takes one column{options}")
        if function == "cs" and not given:
            raise FormulaError(
                f"{self.written} is a cubic spline here, and needs df. For an effect at each cut, "
                f"as in brms, use {kind_of_cuts('varying')}"
            )
        argument = self.read(node.args[0])
        if function == "I":
            return argument
        if function == "Q" and isinstance(argument, Constant) and isinstance(argument.value, str):
            return Name(argument.value)
        needs_name = special is not None and not special.takes_expression
        if function == "Q" or (needs_name and not isinstance(argument, Name)):
            example = 'Q("my column")' if function == "Q" else f"{function}(education)"
            raise FormulaError(f"{function}() takes the name of a column, as in {example}")
        if (function == "C" or special) and not outermost:
            raise FormulaError(f"in {self.written}, {function}() cannot be inside an expression")
        columns = special.column_options if special else ()
        values = (
            (name, self.column(name, value) if name in columns else self.option(name, value))
            for name, value in given.items()
        )
        return Call(function, (argument,), tuple(pair for pair in values if pair[1] is not None))

    def column(self, name: str, node: ast.expr) -> Name:
        if not isinstance(found := self.read(node), Name):
            raise FormulaError(f"in {self.written}, {name} must be the name of a column")
        return found

    def option(self, name: str, node: ast.expr) -> Any:
        if name == "contrasts":
            return self.contrast(node)
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            value = ...
        value = tuple(value) if isinstance(value, list) else value
        if name in ("levels", "knots"):
            kinds = (int, float, str) if name == "levels" else (int, float)
            valid = isinstance(value, tuple) and all(isinstance(each, kinds) for each in value)
            valid = valid and (name == "levels" or len(value) <= MAX_BASIS)
            wanted = 'a list such as ["a", "b"]' if name == "levels" else "a short list of numbers"
        elif name in ("degree", "df"):
            valid = isinstance(value, int) and 1 <= value <= MAX_BASIS
            wanted = f"a whole number from 1 to {MAX_BASIS}"
        elif name == "extrapolation":
            valid, wanted = value in ("raise", "clip", "extend"), '"raise", "clip" or "extend"'
        elif name == "bs":
            valid, wanted = value in ("cr", "tp"), '"cr" or "tp"'
        elif name == "k":
            valid, wanted = (
                isinstance(value, int),
                "a whole number. A curve has one column; name groups with by=",
            )
        elif name == "constraints":
            valid, wanted = value == "center", '"center"'
        else:
            valid, wanted = isinstance(value, int | float), "a number, True or False"
        if not valid and value is not None:
            raise FormulaError(f"in {self.written}, {name} must be {wanted}")
        return value

    def contrast(self, node: ast.expr) -> tuple[str, Any]:
        """Return the kind of contrast, and its reference level or None."""
        head = node.func if isinstance(node, ast.Call) else node
        kind = _CONTRASTS.get(self.names[head.id].text) if isinstance(head, ast.Name) else None
        given = (
            [*node.args, *(k.value for k in node.keywords)] if isinstance(node, ast.Call) else []
        )
        if kind and not given:
            return kind, None
        if kind == "treatment" and len(given) == 1:
            reference = ast.literal_eval(given[0])
            if isinstance(reference, int | float | str):
                return kind, reference
        raise FormulaError(
            f'in {self.written}, the contrast must be contr.treatment("reference level"), '
            "contr.sum, contr.helmert, contr.diff or contr.poly"
        )

"""Formulas: formulaic's syntax, with group terms and special functions split off."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ordinalis.errors import FormulaError
from ordinalis.formula.expressions import (
    Call,
    Expression,
    Name,
    Special,
    Token,
    columns_in,
    parse_expression,
    tokenise,
)
from ordinalis.formula.wilkinson import expand

_CLOSER = {"(": ")", "[": "]", "{": "}"}
_ALGEBRA = ("+", "-", "*", "**", "^", ":", "/", "%in%", "(", ")")


@dataclass(frozen=True)
class Factor:
    """A column, or a transform of columns."""

    name: str = field(compare=False)  # formulaic's: "age", "log(dose)"
    expression: Expression


Interaction = tuple[Factor, ...]  # a product of factors; the intercept is ()


def term_name(term: Interaction) -> str:
    """Return a name such as "temp:contact" or "Intercept"."""
    return ":".join(factor.name for factor in term) or "Intercept"


@dataclass(frozen=True)
class GroupFormula:
    """One `(terms | group)`."""

    columns: tuple[str, ...]  # more than one for `a:b`
    terms: tuple[Interaction, ...]
    correlated: bool

    @property
    def name(self) -> str:
        return ":".join(self.columns)


@dataclass(frozen=True)
class SpecialCall:
    """One call of a `Special` function, such as `mo(dose)`."""

    function: str
    name: str  # as written
    argument: Expression
    options: dict[str, Any]  # those that were given; one that names a column is a `Name`

    @property
    def columns(self) -> tuple[str, ...]:
        named = [value.column for value in self.options.values() if isinstance(value, Name)]
        return tuple(dict.fromkeys([*columns_in(self.argument), *named]))

    @property
    def column(self) -> str:
        """The first column of its argument."""
        return self.columns[0]


class Syntax(NamedTuple):
    """What the parser is told from outside."""

    specials: Mapping[str, Special]
    strict: bool = True  # False for fits saved in format 1: see `expand`


@dataclass(frozen=True)
class RightHandSide:
    """A right-hand side, multiplied out."""

    intercept: bool = True  # False only after `0 +` or `- 1`
    terms: tuple[Interaction, ...] = ()  # the fixed terms, less the intercept
    groups: tuple[GroupFormula, ...] = ()
    calls: tuple[SpecialCall, ...] = ()

    @property
    def factors(self) -> tuple[Factor, ...]:
        """The distinct factors of the fixed terms and of the slopes."""
        terms = [*self.terms, *(term for group in self.groups for term in group.terms)]
        return tuple(dict.fromkeys(factor for term in terms for factor in term))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that are read as predictors, as opposed to groups."""
        used = [column for factor in self.factors for column in columns_in(factor.expression)]
        return tuple(dict.fromkeys([*used, *(c for call in self.calls for c in call.columns)]))

    @property
    def groupings(self) -> dict[str, tuple[GroupFormula, ...]]:
        """The group terms, gathered by the name of their grouping factor."""
        names = dict.fromkeys(group.name for group in self.groups)
        return {name: tuple(g for g in self.groups if g.name == name) for name in names}

    def calls_of(self, function: str) -> list[SpecialCall]:
        return [call for call in self.calls if call.function == function]

    def joined_by(self, terms: Sequence[Interaction]) -> "RightHandSide":
        """Return this predictor with those of `terms` that it lacks."""
        present = {frozenset(term) for term in self.terms}
        new = [term for term in terms if frozenset(term) not in present]
        return replace(self, terms=tuple(sorted([*self.terms, *new], key=len)))


def parse_formula(text: str, syntax: Syntax) -> tuple[str, RightHandSide]:
    """Return the answer's column and the right-hand side of `answer ~ ...`."""
    with _explained("formula", text):
        sides = _split(tokenise(text), ("~",))
        if len(sides) != 2 or not all(sides):
            raise FormulaError('it needs the form "answer ~ predictors", or "answer ~ 1" for none')
        left = sides[0]
        if len(left) == 1 and left[0].kind in ("word", "quoted"):
            return left[0].text, _read_side(sides[1], syntax)
        if left[0] == Token("word", "Q") and isinstance(
            name := parse_expression(left, {})[1], Name
        ):
            return name.column, _read_side(sides[1], syntax)
        raise FormulaError(
            "the left of ~ must be one column, in `back quotes` if its name holds spaces or "
            "punctuation"
        )


def parse_right_hand_side(text: str, what: str, syntax: Syntax) -> RightHandSide:
    """Return a right-hand side, written with or without a leading ~. `what` names it in errors."""
    with _explained(what, text):
        sides = _split(tokenise(text), ("~",))
        if len(sides) > 2 or (len(sides) == 2 and sides[0]) or not sides[-1]:
            raise FormulaError('it needs a right-hand side alone, such as "x + z"')
        return _read_side(sides[-1], syntax)


@contextmanager
def _explained(what: str, text: Any) -> Iterator[None]:
    if not isinstance(text, str):
        raise FormulaError(f"The {what} must be text, not {type(text).__name__}.")
    try:
        yield
    except FormulaError as error:
        shown = text if len(text) <= 200 else text[:200] + "..."
        raise FormulaError(f"Cannot read the {what} {shown!r}: {error}.") from None


def _closing(tokens: Sequence[Token], start: int) -> int:
    """Return the position of the bracket that closes the one at `start`."""
    awaited = []
    for position in range(start, len(tokens)):
        kind, text = tokens[position]
        if kind == "symbol" and text in _CLOSER:
            awaited.append(_CLOSER[text])
        elif kind == "symbol" and text in _CLOSER.values():
            if text != awaited.pop():
                break
            if not awaited:
                return position
    raise FormulaError(f"a {tokens[start].text} is never closed")


def _split(tokens: Sequence[Token], separators: tuple[str, ...]) -> list[Sequence[Token]]:
    """Split at the separators that lie outside all brackets."""
    parts, start, position = [], 0, 0
    while position < len(tokens):
        kind, text = tokens[position]
        if kind == "symbol" and text in _CLOSER:
            position = _closing(tokens, position)
        elif kind == "symbol" and text in _CLOSER.values():
            raise FormulaError(f"a {text} closes nothing")
        elif kind == "symbol" and text in separators:
            parts.append(tokens[start:position])
            start = position + 1
        position += 1
    return [*parts, tokens[start:]]


_Atom = Factor | tuple[GroupFormula, ...]


def _read_terms(tokens: Sequence[Token], syntax: Syntax) -> list[tuple[_Atom, ...]]:
    """Swap each factor and group term for a placeholder, multiply out, and swap back."""
    placeholders: dict[_Atom, str] = {}
    algebra: list[str] = []
    position = 0
    while position < len(tokens):
        atom, end = _read_atom(tokens, position, syntax)
        if atom is None:
            _require_algebra(tokens[position], algebra[-1] if algebra else "")
            algebra.append(tokens[position].text)
        else:
            algebra.append(placeholders.setdefault(atom, f"f{len(placeholders)}"))
        position = end + 1
    atoms = {placeholder: atom for atom, placeholder in placeholders.items()}
    return [
        tuple(atoms[name] for name in term)
        for term in expand(" ".join(algebra), strict=syntax.strict)
    ]


def _read_atom(tokens: Sequence[Token], start: int, syntax: Syntax) -> tuple[_Atom | None, int]:
    """Return the factor or group term that begins at `start`, if any, and its last position."""
    token = tokens[start]
    if token.kind == "word" and list(tokens[start + 1 : start + 2]) == [Token("symbol", "(")]:
        end = _closing(tokens, start + 1)
        if len(_split(tokens[start + 2 : end], ("|", "||"))) > 1 and token.text not in ("I", "C"):
            raise FormulaError(f"a + is missing after {token.text}")
        return Factor(*parse_expression(tokens[start : end + 1], syntax.specials)), end
    if token.kind == "quoted" or (token.kind == "word" and token.text != "."):
        return Factor(token.text, Name(token.text)), start
    if token == Token("symbol", "{"):
        end = _closing(tokens, start)
        return Factor(*parse_expression(tokens[start + 1 : end], syntax.specials)), end
    if token == Token("symbol", "("):
        end = _closing(tokens, start)
        inside = tokens[start + 1 : end]
        sides = _split(inside, ("|", "||"))
        if len(sides) > 2 or (len(sides) == 2 and not all(sides)):
            raise FormulaError("a group term has the form (1 | g), (1 + x | g) or (x || g)")
        if len(sides) == 2:
            correlated = inside[len(sides[0])].text == "|"
            return _read_group(*sides, correlated=correlated, syntax=syntax), end
    return None, start


def _require_algebra(token: Token, previous: str) -> None:
    if token.text in ("**", "^") and previous != ")":
        # To formulaic, x**2 is x crossed with itself: x alone, which nobody means.
        raise FormulaError("write a power as I(x**2) or poly(x, 2)")
    if token.kind == "symbol" and token.text in _ALGEBRA:
        return
    if token.kind == "number":
        if token.text in ("0", "1") or previous in ("**", "^"):
            return
        raise FormulaError(
            f"the number {token.text} is not a term. Write arithmetic inside I(), and a column "
            f"of that name as `{token.text}`"
        )
    if token.text in ("|", "||"):
        raise FormulaError("a group term needs brackets of its own, as in x + (1 | g)")
    if token.text == ".":
        raise FormulaError("name each predictor in place of the dot")
    raise FormulaError(
        f"{token.text} is out of place. Put `back quotes` around a name that holds spaces or "
        "punctuation, and arithmetic inside I()"
    )


def _special_call(atom: _Atom, syntax: Syntax) -> SpecialCall | None:
    if not isinstance(atom, Factor):
        return None
    call = atom.expression
    if not isinstance(call, Call) or call.function not in syntax.specials:
        return None
    return SpecialCall(call.function, atom.name, call.arguments[0], dict(call.options))


def _plain(term: tuple[_Atom, ...], syntax: Syntax, place: str) -> Interaction:
    """Return a product of plain factors, which are all that can be part of `place`."""
    for atom in term:
        if call := _special_call(atom, syntax):
            raise FormulaError(f"{call.function}() cannot be part of {place}")
        if not isinstance(atom, Factor):
            raise FormulaError(f"a group term cannot be part of {place}")
    return tuple(atom for atom in term if isinstance(atom, Factor))


def _read_group(
    left: Sequence[Token], right: Sequence[Token], *, correlated: bool, syntax: Syntax
) -> tuple[GroupFormula, ...]:
    terms = tuple(_plain(term, syntax, "a group term") for term in _read_terms(left, syntax))
    if not terms:
        raise FormulaError("a group term needs an intercept or a slope on the left of |")
    groupings = [
        _plain(term, syntax, "a group term") for term in _read_terms(right, syntax) if term
    ]
    if not groupings or not all(isinstance(f.expression, Name) for g in groupings for f in g):
        raise FormulaError("the right of | must name columns, as in g, a:b or a/b")
    return tuple(
        GroupFormula(tuple(c for f in factors for c in columns_in(f.expression)), terms, correlated)
        for factors in groupings
    )


def _read_side(tokens: Sequence[Token], syntax: Syntax) -> RightHandSide:
    terms: list[Interaction] = []
    groups: list[GroupFormula] = []
    calls: list[SpecialCall] = []
    for term in _read_terms(tokens, syntax):
        if len(term) == 1 and isinstance(term[0], tuple):
            groups.extend(term[0])
        elif len(term) == 1 and (call := _special_call(term[0], syntax)):
            calls.append(call)
        else:
            terms.append(_plain(term, syntax, "an interaction"))
    return RightHandSide(() in terms, tuple(filter(None, terms)), _merged(groups), tuple(calls))


def _merged(groups: list[GroupFormula]) -> tuple[GroupFormula, ...]:
    """Give `a:b` and `b:a` one name, drop exact repeats, and refuse a term that varies twice."""
    spelling: dict[frozenset[str], tuple[str, ...]] = {}
    merged = dict.fromkeys(
        replace(group, columns=spelling.setdefault(frozenset(group.columns), group.columns))
        for group in groups
    )
    seen = set()
    for group in merged:
        for term in group.terms:
            if (key := (group.columns, frozenset(term))) in seen:
                raise FormulaError(
                    f"{term_name(term)} varies by {group.name} twice. Keep one; "
                    "(0 + x | g) is a slope without an intercept"
                )
            seen.add(key)
    return tuple(merged)

"""From a formula's parts back to text, for a model that is derived from another."""

from ordinalis.formula.expressions import Call, Name
from ordinalis.formula.parser import Factor, GroupFormula, Interaction, RightHandSide
from ordinalis.words import quote


def term_text(term: Interaction) -> str:
    """Return a term as a formula may hold it."""
    return ":".join(map(_factor_text, term))


def _factor_text(factor: Factor) -> str:
    match factor.expression:
        case Name(column):
            return quote(column)
        case Call("C", (Name(column),), ()):  # one that a term implies is named as its column
            return f"C({quote(column)})"
    return f"{{{factor.name}}}"


def side_text(side: RightHandSide) -> str:
    """Return text that is read as this right-hand side."""
    terms = [*map(term_text, side.terms), *map(_group_text, side.groups)]
    return " + ".join([str(int(side.intercept)), *terms, *(call.name for call in side.calls)])


def _group_text(group: GroupFormula) -> str:
    terms = " + ".join([str(int(() in group.terms)), *map(term_text, filter(None, group.terms))])
    return f"({terms} {'|' if group.correlated else '||'} {':'.join(map(quote, group.columns))})"

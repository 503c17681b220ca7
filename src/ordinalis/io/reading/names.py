"""Match the columns that a call names to those that a table has."""

from collections.abc import Sequence
from difflib import get_close_matches

from ordinalis.errors import DataError
from ordinalis.io.values import fold, listing


def find_columns(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return each wanted column's place. Failing an exact match, case and spacing may differ."""
    folded = [fold(name) for name in names]
    places: list[int] = []
    for name in map(str, wanted):
        found = [k for k, other in enumerate(names) if other == name]
        found = found or [k for k, other in enumerate(folded) if other == fold(name)]
        if len(found) > 1:
            raise DataError(f"{len(found)} columns are named {name!r}. Rename all but one.")
        if not found:
            raise DataError(
                f"There is no column {name!r}.{_hint(name, names)} "
                f"The columns are: {listing(names, 20) or 'none'}."
            )
        if found[0] in places and (other := wanted[places.index(found[0])]) != name:
            raise DataError(f"{other!r} and {name!r} are one column. Spell it {names[found[0]]!r}.")
        places.append(found[0])
    return places


def _hint(name: str, names: Sequence[str]) -> str:
    key, folded = fold(name), [fold(other) for other in names]
    close = get_close_matches(key, folded, n=1) or [other for other in folded if key in other]
    if not close:
        return ""
    # A formula reads pre-test as pre less test.
    quotes = " In a formula, it needs `back quotes`." if close[0].startswith(f"{key}-") else ""
    return f" Did you mean {names[folded.index(close[0])]!r}?{quotes}"

"""Small pieces of wording that messages and printed results share."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Spell out control and direction characters, so that a label cannot drive a terminal."""
    return text.translate(_ESCAPES)


def quote(column: str) -> str:
    """Return the text that names `column` in a formula, whatever characters it holds."""
    if column.isidentifier() and column.isascii() and column not in ("True", "False", "None"):
        return column
    return "`" + column.replace("`", "``") + "`"


def counted(count: float, noun: str) -> str:
    """Return "1 row" or "2,400 rows"."""
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def percentage(share: float) -> str:
    """Return "95%" or "2.5%", as for the width of an interval."""
    return f"{100 * share:.6g}%"


def interval_ends(interval: float) -> tuple[str, str]:
    """Return the headings of a central interval's limits: "2.5%" and "97.5%"."""
    return percentage((1 - interval) / 2), percentage((1 + interval) / 2)


def abridged(names: Sequence[str], total: int | None = None, most: int = 4) -> str:
    """Return "a, b, c", or "a, b, c, d and 12 more" of `total` names."""
    rest = (len(names) if total is None else total) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest else "")


def listed(names: Sequence[str], total: int | None = None, most: int = 4) -> str:
    """Return names as `abridged` does, but a whole list as in a sentence: "a, b and c"."""
    if 1 < len(names) <= most and total in (None, len(names)):
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return abridged(names, total, most)


_UNSAFE = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}

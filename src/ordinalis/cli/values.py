"""Read the text of a flag as a list of labels, columns or numbers."""

import csv
import re
from collections.abc import Collection, Sequence
from typing import Any

from ordinalis.errors import OrdinalisError

_NUMBERS = re.compile(r"[-+\d., ]+")


def split(text: str) -> list[str]:
    """Split at commas, other than those in double quotes or after a backslash."""
    # Any other backslash is the user's own.
    escaped = re.sub(r"\\(?!,)", r"\\\\", " ".join(text.splitlines()))
    cells = next(csv.reader([escaped], escapechar="\\", skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip()]


def labels(given: Sequence[str] | None) -> list[str] | None:
    """Return the labels of a flag. If it is repeated, each use is one label, commas and all."""
    if not given:
        return None
    is_whole = [len(given) > 1 and not _NUMBERS.fullmatch(text) for text in given]
    parts = ([text] if whole else split(text) for text, whole in zip(given, is_whole, strict=True))
    return [label for part in parts for label in part]


def columns(text: str, known: Collection[str]) -> list[str]:
    """Split a list of columns, keeping whole each one of `known` that holds commas."""
    from ordinalis.io.values import fold

    names, pieces = set(map(fold, known)), text.split(",")
    found: list[str] = []
    while pieces:
        runs = (end for end in range(len(pieces), 0, -1) if fold(",".join(pieces[:end])) in names)
        if (end := next(runs, None)) is None:
            return [*found, *split(",".join(pieces))]
        found.append(",".join(pieces[:end]).strip())
        del pieces[:end]
    return found


def levels_by_item(levels: Any, given: Sequence[str] | None, items: Sequence[str]) -> Any:
    """Return the argument `levels`, with the exceptions that --item-levels has `given`."""
    if not given:
        return levels
    return dict.fromkeys(items, levels) | dict(_item_levels(text, items) for text in given)


def _item_levels(text: str, items: Sequence[str]) -> tuple[str, list[str]]:
    """Return the item and the labels of "item=a,b,c". Either may itself hold an equals sign."""
    from ordinalis.io.values import fold

    names = {fold(item): item for item in items}
    for sign in reversed(list(re.finditer("=", text))):
        if (name := fold(text[: sign.start()])) in names:
            return names[name], split(text[sign.end() :])
    raise OrdinalisError(
        f"--item-levels takes one of --items, then = and its levels, as in "
        f'"{items[0]}=Low,High"; not {text!r}.'
    )


def numbers(flag: str, given: Sequence[str]) -> list[Any]:
    """Return a list of numbers, in which those written as whole numbers are integers."""
    try:
        texts = [cell.removesuffix("%") for text in given for cell in split(text)]
        return [int(text) if text.isdecimal() else float(text) for text in texts]
    except ValueError:
        raise OrdinalisError(
            f"{flag} takes numbers separated by commas, not {','.join(given)!r}."
        ) from None

"""Read the text of a flag as a list, as numbers or as a kind of cuts."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import MISSING, fields
from typing import Any

from ordinalis.errors import OrdinalisError

CUTS = "free, pinned, equidistant, symmetric, separate:COLUMN, pooled:COLUMN or varying:TERMS"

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


def item_levels(text: str, items: Sequence[str]) -> tuple[str, list[str]]:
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


def toys(given: Sequence[str]) -> Any:
    """Return the size of the bowl from "10", or the sizes by task from "A=10,B=15".

    Further numbers list a task's possible answers, as in "give=15,cards=1,2,3,10".
    """
    pieces = [piece for text in given for piece in split(text)]
    if len(pieces) == 1 and "=" not in pieces[0]:
        return numbers("--toys", pieces)[0]
    if not pieces or "=" not in pieces[0]:
        raise OrdinalisError(
            f"--toys takes one number, or one for each value of --task, as in A=10,B=15; not "
            f"{','.join(given)!r}."
        )
    by_task: dict[str, list[Any]] = {}
    for piece in pieces:
        name, sign, size = piece.rpartition("=")
        if sign:
            task = name.strip()
            if task in by_task:
                raise OrdinalisError(f"--toys names the task {task!r} twice.")
        by_task.setdefault(task, []).extend(numbers("--toys", [size]))
    return by_task


def exclusions(given: Sequence[str] | None) -> dict[str, list[str] | None]:
    """Return the marks by column, from flags such as "exclude" and "status=pilot,fussy"."""
    marks: dict[str, list[str] | None] = {}
    for text in given or ():
        name, sign, listed = text.partition("=")
        if sign:
            marks[name.strip()] = [*(marks.get(name.strip()) or ()), *(split(listed) or [""])]
        else:
            marks |= dict.fromkeys(split(text))
    return marks


def cuts(text: str) -> Any:
    """Return the cuts that "pinned" or "pooled:rater" stands for."""
    from ordinalis.model.cuts.base import CUTS as KINDS

    keyword, _, subject = (part.strip() for part in text.partition(":"))
    for kind in KINDS.values():
        needs_subject = any(field.default is MISSING for field in fields(kind))
        if kind.keyword == keyword.lower() and needs_subject == bool(subject):
            return kind(*filter(None, [subject]))
    raise OrdinalisError(f"--cuts must be {CUTS}; not {text!r}.")


def item_waves(text: str) -> tuple[str, list[str]]:
    """Read "ITEM=BEFORE,AFTER"."""
    item, _, names = text.partition("=")
    if not item.strip() or len(columns := split(names)) < 2:
        raise OrdinalisError(
            f'--item-waves takes a name and its column in each wave, as in "trust=q1_pre,q1_post", '
            f"not {text!r}."
        )
    return item.strip(), columns

"""Spellings of one label: "Warm" and "warm", or "4" and "4.0"."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ordinalis.errors import DataError
from ordinalis.io.values import fold, listing, number_of, text_of
from ordinalis.words import abridged

_MANY_LABELS = 1000  # among so many, "aBc" and "abc" are two identifiers


def one_spelling(
    texts: list[str], counts: list[float], name: str
) -> tuple[list[str], dict[str, str]]:
    """Give each text the commonest spelling of its label. Identifiers that differ stay apart.

    Also return the label that each rarer spelling of a word became.
    """
    if {text.casefold() for text in texts} <= {"true", "false", ""}:
        return [text.capitalize() for text in texts], {}
    texts = [_without_zero_decimals(text) for text in texts]
    spellings: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for text, count in zip(texts, counts, strict=True):
        spellings[_key(text)][text] += count
    clashes = {key: uses for key, uses in spellings.items() if len(uses) > 1}
    if len(spellings) > _MANY_LABELS and not any(" " in key for key in clashes):
        return texts, {}
    merged: dict[str, str] = {}
    for key, uses in sorted(clashes.items()):
        if _is_code(key):
            raise DataError(
                f"{name!r} holds {listing(sorted(uses))}, which are spelt almost alike. Spell "
                "them alike if they are one group; if not, rename one or make the column a "
                "categorical."
            )
        # Ties go by the text, so that the order of the rows does not matter.
        commonest = max(zip(uses.values(), uses, strict=True))[1]
        merged |= {text: commonest for text in uses if text != commonest}
    return [merged.get(text, text) for text in texts], merged


def merging_note(name: str, merged: Mapping[str, str]) -> str:
    """Say which spellings of a column were read as others."""
    shown = [f"{listing([text])} as {listing([merged[text]])}" for text in sorted(merged)[:3]]
    return (
        f"Labels of {name!r} that are spelt almost alike were read as one: "
        f"{abridged(shown, len(merged))}. If they differ, rename them or make the column a "
        "categorical."
    )


def spelt_as_known(texts: list[str], known: Sequence[str]) -> list[str]:
    """Respell each text that is another spelling of exactly one known label."""
    exact = set(known)
    if exact.issuperset(texts):
        return texts

    def loosely(text: str) -> str:
        # Other readers of the same file turn the identifier 007 into the number 7.
        if "." in text and (number := number_of(text)) is not None and len(text) > 12:
            text = text_of(float(f"{number:.12g}"))  # 0.30000000000000004
        text = re.sub(r"^0+(?=\d+$)", "", _without_zero_decimals(text))
        return text if _is_code(key := _key(text)) else key

    keys = list(map(loosely, known))
    uses = Counter(keys)
    label_of = {key: label for key, label in zip(keys, known, strict=True) if uses[key] == 1}
    return [text if text in exact else label_of.get(loosely(text), text) for text in texts]


def _without_zero_decimals(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text) if "." in text else text


def _key(text: str) -> str:
    """Return what all spellings of a label have in common."""
    return (text.lower() if text.isascii() else fold(text)).rstrip(".") or text


def _is_code(key: str) -> bool:
    """Whether a label is so short that "a" and "A" may well be two groups."""
    return len(key) <= 2 and key != "no"

"""Labels and codes that stand for no answer, and so must never become levels."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from ordinalis.advice import argument
from ordinalis.errors import DataError
from ordinalis.io.levels.numeric_scales import far_codes
from ordinalis.io.levels.recognition import recognise
from ordinalis.io.levels.wordings import word_key, wordings
from ordinalis.io.no_answer import is_never_a_midpoint, says_no_answer_if_last
from ordinalis.io.values import (
    as_missing,
    fold,
    is_non_answer,
    listing,
    number_of,
    numbered,
    text_of,
)

_MOST_FOREIGN = 3  # such as "Don't know", "Refused" and "Not asked"
_LONGEST_WORDING = 15
# Labels that carry a wording on past its usual end.
_FURTHER = re.compile(
    r"(very|extremely|extra|ultra|super|absolutely|completely|totally) "
    r"(?!un(sure|decided|familiar)).+|"
    r"great|superb|outstanding|exceptional|amazing|awesome|fantastic|brilliant|wonderful|perfect|"
    r"premium|ideal|superior|elite|(the )?(best|worst|highest|lowest)|top|awful|horrible|dreadful|"
    r"abysmal|unacceptable|extreme|severe|critical|urgent|catastrophic|fatal|maximum|max|"
    r"essential|crucial|vital|certain|constantly|continuously|hourly|delighted|love( it)?|"
    r"completely|totally|entirely|fully|absolutely|all|marked|luxury|mint|big \w+|"
    r"recovered|resolved|cured|dead|death"
)
# Words that open both ends of a two-sided scale.
_END_DEGREES = frozenset(
    {"very", "extremely", "strongly", "strong", "completely", "totally", "definitely", "much"}
    | {
        "sehr",
        "muy",
        "muito",
        "totalmente",
        "molto",
        "tr\u00e8s",
        "zeer",
        "helt",
        "mycket",
        "meget",
    }
)


def words_of(label: str) -> str:
    """Return a label's folded words without its number: "" for a bare number."""
    return (numbered(label) or (0, fold(label)))[1]


def number_codes(labels: Iterable[str]) -> dict[str, float]:
    """Return the number of each label that shows one."""
    return {label: parts[0] for label in labels if (parts := numbered(label))}


def non_answers(
    labels: Sequence[str],
    codes: Mapping[str, float],
    *,
    in_order: bool = True,
    unused: Collection[str] = (),
) -> list[str]:
    """Return the labels that say "Don't know", lie far off the scale, or trail a known wording.

    If `in_order`, the labels come in the order of their codes or categories.
    """
    found = [label for label in labels if number_of(label) is None and is_non_answer(label)]
    label_of = {number: label for label, number in codes.items() if label not in found}
    label_of = {number: label for number, label in label_of.items() if math.isfinite(number)}
    found += [label_of[number] for number in far_codes(list(label_of))]
    rest = [label for label in labels if label not in found]
    if not in_order:
        return found + [label for label in rest if says_no_answer_if_last(words_of(label))]
    while len(rest) > 2 and (_is_unsure(rest) or says_no_answer_if_last(words_of(rest[-1]))):
        found.append(rest.pop())
    inner = [label for label in rest[1:-1] if is_never_a_midpoint(words_of(label))]
    if inner and recognise([words_of(label) for label in rest if label not in inner]):
        return found + inner
    # Beyond a wording that lacks an end, a strange label may be that end in other words. If it is
    # last and was chosen, the user must say; otherwise it stays.
    last = _foreign(rest, whole_only=rest[-1] in unused) if rest else []
    beyond = [label for label in _beyond_the_far_end(rest) if label not in unused]
    return found + (last or _foreign(rest[::-1], whole_only=True) or beyond)


def _beyond_the_far_end(labels: Sequence[str]) -> list[str]:
    """Return what follows a scale from "Very liberal" to "Very conservative", in any words."""
    if not 4 < len(labels) <= _LONGEST_WORDING or recognise(list(map(words_of, labels))):
        return []
    degrees = [words_of(label).partition(" ")[0] for label in labels]
    strong = [k for k, degree in enumerate(degrees) if degree in _END_DEGREES]
    if len(strong) != 2 or strong[0] != 0 or degrees[strong[1]] != degrees[0] or strong[1] < 3:
        return []
    rest = list(labels[strong[1] + 1 :])
    # One word, such as "Huge", is more often a further level; a way of not answering is a phrase.
    are_phrases = all(" " in words_of(x) and not _goes_further(words_of(x)) for x in rest)
    return rest if len(rest) <= _MOST_FOREIGN and are_phrases else []


def _goes_further(words: str) -> bool:
    """Whether a label may carry a wording on: "Superb", or the high end of another, "Daily"."""
    key = word_key(words)
    tops = ((w.rungs[key][0], max(w.rungs.values())[0]) for w in wordings() if key in w.rungs)
    return bool(_FURTHER.fullmatch(words)) or any(2 * height > top for height, top in tops)


def _is_unsure(labels: Sequence[str]) -> bool:
    """Whether the last label is "Not sure", on a scale that does not measure certainty."""
    if words_of(labels[-1]) not in ("not sure", "unsure"):
        return False
    return not any(re.search("sure|certain|confident", fold(label)) for label in labels[:-1])


def _foreign(labels: Sequence[str], *, whole_only: bool) -> list[str]:
    """Return the last labels, if those before them are a known wording and these are not of it."""
    if len(labels) > _LONGEST_WORDING:
        return []
    words = [words_of(label) for label in labels]
    for known in range(len(labels), max(len(labels) - _MOST_FOREIGN, 2) - 1, -1):
        named = [word for word in words[:known] if word]
        is_bare = not words[known - 1] or (len(named) < known and not all(words[known:]))
        if (
            is_bare
            or len(named) <= max(1, len(labels) - known)
            or not (wording := recognise(named))
        ):
            continue
        keys = {word_key(word) for word in named}
        if whole_only and (len(keys) < 4 or len(wording.whole_scale(keys)) > len(keys)):
            return []
        is_known = any(word_key(word) in wording.rungs for word in words[known:])
        is_known |= all(map(_goes_further, words[known:]))
        return [] if is_known else list(labels[known:])
    return []


class StrayLabels(DataError):
    """A column holds labels that may mean no answer."""

    labels: Sequence[str] = ()


def refusal(labels: Sequence[str], codes: Mapping[str, float], name: str) -> StrayLabels:
    """Return the error that stops at labels which may mean no answer."""
    named = [
        f"{label} ({text_of(codes[label])})" if label in codes and not numbered(label) else label
        for label in labels
    ]
    error = StrayLabels(f"{name!r} holds {listing(named, 50)}, {stray_advice(labels)}")
    error.labels = labels
    return error


def stray_advice(labels: Sequence[str]) -> str:
    """Return the end of a sentence that names such labels, and what to do about them."""
    return (
        "which may mean no answer and cannot be placed on the scale. To drop those rows, pass "
        f"{as_missing(labels)}. To keep them, give every level in {argument('levels')}, "
        "from lowest to highest."
    )

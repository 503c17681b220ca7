"""Find the order of a column's answers."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ordinalis.data.levels.numeric_scales import far_codes, unseen_steps
from ordinalis.data.levels.ranges import Stretch, interval, stretches
from ordinalis.data.levels.wordings import recognise, word_key, wordings
from ordinalis.data.values import fold, is_non_answer, listing, number_of, numbered, text_of
from ordinalis.errors import DataError

Answer = str | Stretch  # a cell's text, or the pair that it holds

_UNIT = re.compile(
    r"(sec|second|min|minute|hour|hr|day|week|month|year|time|mg|g|kg|mm|cm|m|km|ml|l|or|to|and"
    r"|hundred|thousand|million)s?\b"
)
_BAND_UNIT = re.compile(r"(.*[\d+])(?: ?(?!or |and )([^\W\d]\D*?|%))?( (?:or|and) \w+)?")


@dataclass(frozen=True)
class Scale:
    """An answer scale as it was read, from lowest to highest."""

    labels: tuple[str, ...]
    scores: tuple[float, ...]  # each level's own number where it has one, else 1 to K
    source: str  # how the order was found, in words: "numeric order", "as given", ...

    @property
    def boundaries(self) -> tuple[str, ...]:
        """The labels of the cuts, such as "1|2"."""
        return tuple(f"{a}|{b}" for a, b in pairwise(self.labels))


def ordered_scale(labels: Sequence[str], source: str, codes: Mapping[str, float]) -> Scale:
    """Return the scale of labels whose order is already known."""
    numbers = [codes.get(label, (numbered(label) or [math.nan])[0]) for label in labels]
    steps = [b - a for a, b in pairwise(numbers)]
    if not (all(0 < s < math.inf for s in steps) or all(-math.inf < s < 0 for s in steps)):
        numbers = list(range(1, len(labels) + 1))
    return Scale(tuple(labels), tuple(map(float, numbers)), source)


def infer_scale(answers: Sequence[Answer], name: str) -> Scale:
    """Return the scale that the distinct answers plainly belong to, or ask for `levels`."""
    scale = _numeric_scale(answers, name) or _worded_scale(answers)
    if scale is not None:
        return scale
    texts = sorted({fold(text): text for text in answers if isinstance(text, str)}.values())
    refuse_codes(texts, {}, name)
    words = [text for text in texts if number_of(text) is None]
    if words and len(texts) - len(words) > len(words):
        raise DataError(
            f"{name!r} holds numbers, and also {listing(words)}. Correct these, or list them in "
            "`missing` (--missing), or give `levels` (--levels) from lowest to highest."
        )
    hint = " Is it an identifier or free text, not an answer?" if len(texts) > 50 else ""
    raise DataError(
        f"The order of the labels in {name!r} is not known: {listing(texts, 20)}. Give `levels` "
        f"(--levels) from lowest to highest, and any that mean no answer in `missing`.{hint}"
    )


def non_answers(labels: Iterable[str], codes: Mapping[str, float]) -> list[str]:
    """Return the labels that say "Don't know", or whose number lies far off the scale."""
    found = [label for label in labels if number_of(label) is None and is_non_answer(label)]
    label_of = {number: label for label, number in codes.items() if label not in found}
    if label_of and _is_unsure(top := label_of[max(label_of)], label_of.values()):
        found.append(label_of.pop(codes[top]))
    return found + [label_of[number] for number in far_codes(list(label_of))]


def _is_unsure(top: str, labels: Iterable[str]) -> bool:
    """Whether the highest label is "Not sure", on a scale that does not measure certainty."""
    if (numbered(top) or (0, fold(top)))[1] not in ("not sure", "unsure"):
        return False
    return not any(re.search("sure|certain|confident", fold(t)) for t in labels if t != top)


def refuse_codes(labels: Iterable[str], codes: Mapping[str, float], name: str) -> None:
    """Stop at labels that may mean no answer, so that none becomes a level."""
    if found := non_answers(labels, codes):
        code_of = {label: f" ({text_of(codes[label])})" for label in found if label in codes}
        named = [text + ("" if numbered(text) else code_of.get(text, "")) for text in found]
        raise DataError(
            f"{name!r} holds {listing(named)}, which may mean no answer and cannot be placed on "
            f"the scale. To drop those rows, pass missing=[{listing(found)}] (--missing). To keep "
            "them, give every level in `levels` (--levels), from lowest to highest."
        )


def _numeric_scale(answers: Sequence[Answer], name: str) -> Scale | None:
    """Read numbers, numbered labels, bands such as "18-24", and ranges of any of them."""
    exact: dict[float, dict[str, str]] = {}  # the labels of each number, by their words
    spans: list[tuple[Answer, Stretch, tuple[float, float]]] = []
    units = set()
    for answer in answers:
        stretch, unit = (answer, "") if isinstance(answer, Stretch) else _numeric_stretch(answer)
        if stretch and (limits := interval(stretch)):
            spans.append((answer, stretch, limits))
        elif isinstance(answer, str) and (parts := numbered(answer)):
            number, words = parts
            exact.setdefault(number, {})[words] = answer if words else text_of(number)
            unit = words if _UNIT.match(words) else ""
        else:
            return None
        units.add(re.sub(r"s\b", "", unit))
    if len(units - {""}) > 1 or any(len(by_words.keys() - {""}) > 1 for by_words in exact.values()):
        return None  # "2 days" and "1 week", or two labels for one number
    if not all(map(math.isfinite, exact)):
        raise DataError(f"{name!r} holds an infinite value. Correct it, or list it in `missing`.")
    labels = {number: by_words[max(by_words)] for number, by_words in exact.items()}

    bands = {
        limits: answer
        for answer, stretch, limits in spans
        if isinstance(answer, str)
        and not (stretch.either and labels)
        and not any(limits[0] <= number <= limits[1] for number in labels)
    }
    if any(a[1] > b[0] for a, b in pairwise(sorted(bands))):
        bands = {}
    for _, stretch, limits in spans:
        if limits not in bands:
            for number in map(float, stretch.ends):
                if not any(low <= number <= high for low, high in bands):
                    labels.setdefault(number, text_of(number))
    refuse_codes(labels.values(), {label: number for number, label in labels.items()}, name)
    for number in unseen_steps(list(labels)):
        if not any(low <= number <= high for low, high in bands):
            labels[number] = text_of(number)

    levels = bands | {(number, number): label for number, label in labels.items()}
    in_order = tuple(levels[limits] for limits in sorted(levels))
    if bands:
        return Scale(in_order, tuple(k + 1.0 for k in range(len(levels))), "order of the bands")
    worded = any(number_of(label) is None for label in in_order)
    source = "the numbers in the labels" if worded else "numeric order"
    return Scale(in_order, tuple(sorted(labels)), source)


def _numeric_stretch(text: str) -> tuple[Stretch | None, str]:
    """Read "1-2 times" as the stretch from 1 to 2, and its unit."""
    if number_of(text) is not None:
        return None, ""
    readings = [(text, "")]
    if match := _BAND_UNIT.fullmatch(fold(text)):
        readings.append((match[1] + (match[3] or ""), match[2] or ""))
    if match := re.fullmatch(r"(\d+ or (?:more|less|fewer)) (\D+)", fold(text)):
        readings.append((match[1], match[2]))
    for bare, unit in readings:
        for stretch in stretches(bare):
            if interval(stretch):
                return stretch, unit
    return None, ""


def _worded_scale(answers: Sequence[Answer]) -> Scale | None:
    known = {key for wording in wordings() for key in wording.rungs}
    keys: set[str] = set()
    for answer in answers:
        readings = (
            [[answer], *(s.ends for s in stretches(answer))]
            if isinstance(answer, str)
            else [answer.ends]
        )
        named = next((r for r in readings if all(word_key(end) in known for end in r)), None)
        if named is None:
            return None
        keys.update(map(word_key, named))
    if (wording := recognise(keys)) is None:
        return None
    labels = tuple(wording.levels(keys))
    scores = tuple(k + 1.0 for k in range(len(labels)))
    return Scale(labels, scores, f"standard wording: {wording.name}")

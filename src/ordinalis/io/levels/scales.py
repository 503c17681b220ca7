"""Find the order of a column's answers."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ordinalis.advice import argument
from ordinalis.errors import DataError
from ordinalis.io.levels.codes import non_answers, number_codes, refusal
from ordinalis.io.levels.numeric_scales import unseen_steps
from ordinalis.io.levels.ranges import Stretch, interval, plain_amounts, stretches
from ordinalis.io.levels.recognition import recognise
from ordinalis.io.levels.wordings import is_listed, word_key
from ordinalis.io.values import fold, listing, number_of, numbered, text_of

Answer = str | Stretch  # a cell's text, or the pair that it holds

_MOST_WORDED = 200  # distinct spellings; more are free text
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
    notes: tuple[str, ...] = field(default=(), compare=False)  # where it departs from the file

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


def ranked_scale(labels: Sequence[str], source: str) -> Scale:
    """Return the scale whose levels score 1 to K."""
    return Scale(tuple(labels), tuple(k + 1.0 for k in range(len(labels))), source)


def infer_scale(answers: Sequence[Answer], name: str) -> Scale:
    """Return the distinct answers in the order of their numbers or words, or ask for `levels`."""
    scale = _numeric_scale(answers, name) or _worded_scale(answers)
    if scale is not None:
        return scale
    texts = sorted({fold(text): text for text in answers if isinstance(text, str)}.values())
    stray = non_answers(texts, number_codes(texts), in_order=False)
    rest = [text for text in texts if text not in stray]
    words = [text for text in rest if number_of(text) is None]
    if words and len(rest) - len(words) > len(words):
        raise DataError(
            f"{name!r} holds numbers, and also {listing([*words, *stray], 50)}. Correct these, or "
            f"list them in {argument('missing')}, or give {argument('levels')} from lowest to "
            "highest."
        )
    if stray and (len(rest) < 2 or _numeric_scale(rest, name) or _worded_scale(rest)):
        raise refusal(stray, {}, name)
    hint = " Is it an identifier or free text, not an answer?" if len(texts) > 50 else ""
    raise DataError(
        f"The order of the labels in {name!r} is not known: {listing(texts, 20)}. Give "
        f"{argument('levels')} from lowest to highest, and any that mean no answer in "
        f"{argument('missing')}.{hint}"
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
        elif isinstance(answer, str) and (parts := numbered(answer) or _money(answer)):
            number, words = parts
            is_bare = number_of(answer) is not None
            exact.setdefault(number, {})[words] = text_of(number) if is_bare else answer
            unit = words if _UNIT.match(words) else ""
        else:
            return None
        units.add(re.sub(r"s\b", "", unit))
    if len(units - {""}) > 1 or any(len(by_words.keys() - {""}) > 1 for by_words in exact.values()):
        return None  # "2 days" and "1 week", or two labels for one number
    if not all(map(math.isfinite, exact)):
        raise DataError(
            f"{name!r} holds an infinite value. Correct it, or list it in {argument('missing')}."
        )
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
    if spans:  # codes among plain numbers are refused before, by whoever reads the column
        codes = {label: number for number, label in sorted(labels.items())}
        if stray := non_answers(list(codes), codes):
            raise refusal(stray, codes, name)
    for number in unseen_steps(list(labels)):
        if not any(low <= number <= high for low, high in bands):
            labels[number] = text_of(number)

    levels = bands | {(number, number): label for number, label in labels.items()}
    in_order = tuple(levels[limits] for limits in sorted(levels))
    if bands:
        return ranked_scale(in_order, "order of the bands")
    worded = any(number_of(label) is None for label in in_order)
    source = "the numbers in the labels" if worded else "numeric order"
    return Scale(in_order, tuple(sorted(labels)), source)


def is_span(text: str) -> bool:
    """Whether the text is a band or a range of numbers, such as "5 or more"."""
    return _numeric_stretch(text)[0] is not None


def _money(text: str) -> tuple[float, str] | None:
    """Read "$5" as `numbered` reads 5. A bare "1,200" may have decimals, so it is not read."""
    number = number_of(plain_amounts(text))
    return None if number is None or not re.search(r"[^\d,.']", text) else (number, "")


def _numeric_stretch(text: str) -> tuple[Stretch | None, str]:
    """Read "1-2 times" as the stretch from 1 to 2, and its unit."""
    if number_of(text) is not None:
        return None, ""
    readings = [(text, "")]
    if match := _BAND_UNIT.fullmatch(plain_amounts(text)):
        readings.append((match[1] + (match[3] or ""), match[2] or ""))
    if match := re.fullmatch(r"(\d+ or (?:more|less|fewer)) (\D+)", fold(text)):
        readings.append((match[1], match[2]))
    for bare, unit in readings:
        for stretch in stretches(bare):
            if interval(stretch):
                return stretch, unit
    return None, ""


def _worded_scale(answers: Sequence[Answer]) -> Scale | None:
    if len(answers) > _MOST_WORDED:
        return None
    texts: set[str] = set()
    for answer in answers:
        if isinstance(answer, Stretch):
            texts.update(answer.ends)
        elif is_listed(answer):
            texts.add(answer)
        else:
            ends = (each.ends for each in stretches(answer))
            texts.update(next((named for named in ends if recognise(named)), [answer]))
    if (wording := recognise(texts)) is None:
        return None
    labels = wording.levels({word_key(text) for text in texts})
    return ranked_scale(labels, f"standard wording: {wording.name}")

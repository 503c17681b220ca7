"""Text that names a stretch of a scale: "2 or 3", "at least 4", "18-24"."""

import re
from dataclasses import dataclass

from ordinalis.io.values import fold, number_of


@dataclass(frozen=True)
class Stretch:
    """The two ends of a stretch, as folded text. An open end is None."""

    start: str | None
    end: str | None
    strict: bool = False  # "more than 4" leaves out 4
    either: bool = False  # "2 or 3" holds nothing in between

    @property
    def ends(self) -> list[str]:
        """The ends that are named."""
        return [end for end in (self.start, self.end) if end is not None]


_OPEN = [
    (re.compile(pattern), upwards, strict)
    for pattern, upwards, strict in (
        (r"(?:at least |>= ?|\u2265 ?)(.+)", True, False),
        (r"(.+?)(?: ?\+| (?:or|and) (?:more|higher|above|over|older|up))", True, False),
        (r"(?:at most |up to |<= ?|\u2264 ?)(.+)", False, False),
        (r"(.+?) (?:or|and) (?:less|fewer|lower|below|under|younger)", False, False),
        (r"(?:more than |over |above |> ?)(.+)", True, True),
        (r"(?:less than |fewer than |under |below |< ?)(.+)", False, True),
    )
]
_JOINT = re.compile(r" or | to | and |\.\.|(?<=[^ -]) ?- ?")
_CURRENCY = re.compile(r"(?:us ?)?[$\u20ac\u00a3\u00a5\u20b9] ?(?=\d)|(?<=[\dk]) ?[$\u20ac\u00a3]")
# "10-20k" is in thousands at both ends.
_THOUSANDS = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?)(?:k\b|(?= ?(?:-|to) ?[\d.]+k\b))")


def plain_amounts(text: str) -> str:
    """Return folded text with "$10,000" and "10k" as plain numbers."""
    text, is_money = _CURRENCY.subn("", fold(text))
    marks = "[,' .]" if is_money else "[,']"
    grouped = rf"(?<![\d.,])[1-9]\d{{0,2}}(?:{marks}\d{{3}})+(?!\d)"
    text = re.sub(grouped, lambda number: re.sub(marks, "", number[0]), text)
    return _THOUSANDS.sub(r"\1e3", text)


def stretches(text: str) -> list[Stretch]:
    """Return each way of reading the text as a stretch. The scale decides which is meant."""
    if len(text) > 200 or number_of(text) is not None:
        return []
    text = re.sub(r",? (?:to|but) (?:under|less than) (?=\d)", " to ", plain_amounts(text))
    found = []
    for pattern, upwards, strict in _OPEN:
        if match := pattern.fullmatch(text):
            start, end = (match[1], None) if upwards else (None, match[1])
            found.append(Stretch(start, end, strict))
    between = text.startswith("between ")
    text = text.removeprefix("between ")
    for joint in _JOINT.finditer(text):
        if joint[0] != " and " or between:
            start, end = text[: joint.start()], text[joint.end() :]
            found.append(Stretch(start, end, either=joint[0] == " or "))
    return found


def interval(stretch: Stretch) -> tuple[float, float] | None:
    """Return the lowest and highest number in a stretch whose ends are numbers."""
    numbers = [number for end in stretch.ends if (number := number_of(end)) is not None]
    if not numbers or len(numbers) < len(stretch.ends):
        return None
    margin = 1e-9 * max(1, abs(numbers[0])) * stretch.strict
    if stretch.end is None:
        return numbers[0] + margin, float("inf")
    if stretch.start is None:
        return float("-inf"), numbers[0] - margin
    return min(numbers), max(numbers)

"""What is reported of a group's shares. Each measure is a mean of values given to the levels."""

from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.io.levels.scales import Scale

Name = tuple[str, str | None]  # the table's `measure` and `level`
ORDERINGS: tuple[Name, ...] = (("higher", None), ("superiority", None))
# Each measure of a whole item in words, and whether it is written as a percentage.
DESCRIPTIONS = {
    "top_box": ("top-box share", True),
    "bottom_box": ("bottom-box share", True),
    "net": ("net score", True),
    "expected": ("mean score", False),
    "nps": ("Net Promoter Score", False),
    "no_answer": ("share with no answer", True),
    "superiority": ("P(A > B), counting ties as half", False),
}


@dataclass(frozen=True)
class Measures:
    """Some measures of one scale."""

    names: tuple[Name, ...]
    values: Floats  # (measures, levels)
    orderings: tuple[Name, ...] = ORDERINGS  # which also compare two groups


NO_ANSWER = Measures((("no_answer", None),), np.array([[0.0, 1.0]]), ())


def basic_measures(scale: Scale, top: int | None) -> Measures:
    """Return each level's share, the top box and the mean score."""
    size, lowest = len(scale.labels), _lowest_in_top_box(scale, top)
    shares = [("share", level) for level in scale.labels]
    values = np.vstack([np.eye(size), np.arange(size) >= lowest, scale.scores])
    return Measures((*shares, ("top_box", scale.labels[lowest]), ("expected", None)), values)


def all_measures(scale: Scale, top: int | None) -> Measures:
    """Add the bottom box, the net score and, from 0 to 10, the Net Promoter Score."""
    basic, levels = basic_measures(scale, top), np.arange(len(scale.labels))
    lowest = _lowest_in_top_box(scale, top)
    bottom = min(len(levels) - lowest, lowest)  # as large as the top box, short of overlapping it
    further: dict[Name, Floats] = {
        ("bottom_box", scale.labels[bottom - 1]): 1.0 * (levels < bottom),
        ("net", None): 1.0 * (levels >= lowest) - (levels < bottom),
    }
    if scale.scores == tuple(range(11)):
        further["nps", None] = 100.0 * (levels >= 9) - 100.0 * (levels <= 6)
    return Measures((*basic.names, *further), np.vstack([basic.values, *further.values()]))


def _lowest_in_top_box(scale: Scale, top: int | None) -> int:
    size = len(scale.labels)
    return size - min(top or (2 if size > 3 else 1), size - 1)

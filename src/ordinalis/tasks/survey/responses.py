"""A questionnaire as it was read: who gave which answers, and the groups that they belong to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.levels.scales import Scale
from ordinalis.io.survey_design import SurveyDesign

EVERYONE = "all"  # the group of all respondents


@dataclass(frozen=True)
class Item:
    """A question, and its scale."""

    name: str
    text: str  # the question's wording where the file gives one, and otherwise the name
    scale: Scale
    ranges: tuple[tuple[int, int], ...] = ()  # answers known only to lie between two levels
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows, by reason in words

    @property
    def covers(self) -> Floats:
        """(answers, levels): 1 where an answer allows a level. The levels precede the ranges."""
        levels = np.arange(len(self.scale.labels))
        spans = [(low <= levels) & (levels <= high) for low, high in self.ranges]
        return np.vstack([np.eye(len(levels)), *spans])


@dataclass(frozen=True)
class Grouping:
    """A column of groups or waves."""

    name: str
    labels: tuple[str, ...]
    group: Ints  # of each row; -1 where it is missing
    is_ordered: bool  # whether the order of the labels means something


@dataclass(frozen=True)
class Breakdown:
    """Groups that are compared with each other: those of one column, or one segment's waves."""

    grouping: Grouping
    by: str | None = None  # None for all respondents
    segment: str | None = None  # with waves, the group of `by` that is followed


@dataclass(frozen=True)
class Responses:
    """The distinct rows of a survey, in an order that does not depend on the file's."""

    items: tuple[Item, ...]
    answers: Ints  # (items, rows): a row of the item's `covers`, or -1 for no answer
    count: Floats  # how many times each row occurs
    by: tuple[Grouping, ...]
    has_total: bool  # whether all respondents together are shown
    wave: Grouping | None
    respondent: str | None  # the column; None unless somebody has several rows
    person: Ints | None
    design: SurveyDesign
    rows_read: int
    notes: tuple[str, ...]  # on how the file was read

    def breakdowns(self) -> Iterator[Breakdown]:
        """Yield the total first, and then the columns of `by` in turn."""
        if (wave := self.wave) is None:
            if self.has_total:
                yield Breakdown(Grouping("", (EVERYONE,), np.zeros(len(self.count), np.int8), True))
            yield from (Breakdown(grouping, grouping.name) for grouping in self.by)
            return
        yield Breakdown(wave, None, EVERYONE)
        for grouping in self.by:
            for number, segment in enumerate(grouping.labels):
                own = np.where(grouping.group == number, wave.group, -1)
                waves = Grouping(wave.name, wave.labels, own, wave.is_ordered)
                yield Breakdown(waves, grouping.name, segment)

"""A survey's results, arranged for reading."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.report.text import format_sampling, format_scale
from ordinalis.tasks.survey.blocks import Block, table_of
from ordinalis.tasks.survey.responses import Item
from ordinalis.words import listed, percentage

_NAMING = ("by", "group", "wave", "versus")


@dataclass(frozen=True)
class SurveyView:
    """What the table, the printed form, the plots and the reports are made from."""

    items: Sequence[Item]
    blocks: Sequence[Block]
    by: tuple[str, ...]
    has_total: bool
    wave: str | None
    waves: tuple[str, ...]
    is_weighted: bool  # or stratified or clustered
    account: Mapping[str, Sequence[str]]  # lines under Model, Data, Sample, Priors and Notes
    draws: tuple[Draws, ...]  # one for each method of sampling
    diagnosis: Diagnosis

    @property
    def width(self) -> str:
        """That of the intervals, such as "95%"."""
        return percentage(self.draws[0].interval)

    @property
    def columns(self) -> list[str]:
        """The columns of the table. Those that would say nothing are left out."""
        optional = {
            "by": self.has_total and self.by,
            "wave": self.wave,
            "effective_n": self.is_weighted,
        }
        return [name for name in table_of([]) if optional.get(name, True)]

    @cached_property
    def scales(self) -> list[list[Item]]:
        """The items on each answer scale, the commonest scale first."""
        items = defaultdict(list)
        for item in self.items:
            items[item.scale.labels].append(item)
        return sorted(items.values(), key=len, reverse=True)

    @cached_property
    def texts(self) -> dict[str, str]:
        """Each item's question. Where two share one, their names tell them apart."""
        repeated = pd.Index([item.text for item in self.items]).duplicated(keep=False)
        return {
            item.name: f"{item.text} ({item.name})" if is_repeated else item.text
            for item, is_repeated in zip(self.items, repeated, strict=True)
        }

    def box(self, item: Item, measure: str = "top_box") -> tuple[str, ...]:
        """Return the levels that make an item's top box or bottom box."""
        labels = item.scale.labels
        block = next(block for block in self.blocks if block.item == item.name)
        edge = labels.index(str(dict(block.measures)[measure]))
        return labels[edge:] if measure == "top_box" else labels[: edge + 1]

    def rows(
        self, measure: str, *, differences: bool = False, item: str | None = None
    ) -> pd.DataFrame:
        """Return one measure for each item and group, or for each comparison.

        `name` describes a row's group and wave. `short` does so without the banner's column.
        """
        blocks = [block for block in self.blocks if item in (None, block.item)]
        rows = table_of(blocks, [measure], differences)
        by, group, wave, versus = (rows[key].astype(object) for key in _NAMING)
        short = group + ", " + wave if self.wave else group
        short = short + " vs " + versus if differences else short
        name = (by + ": " + short).fillna(short) if self.has_total else short
        if self.wave:
            alone = wave + " vs " + versus if differences else wave
            short, name = short.mask(by.isna(), alone), name if self.by else alone
        return rows.assign(name=name, short=short)

    def facts(self) -> dict[str, list[str]]:
        """Return the model and the data as read, as lines under headings."""
        scales, names = [], [item.name for item in self.items]
        for items in self.scales:
            own = named([item.name for item in items], names)
            scales += [
                format_scale(items[0].scale),
                f"  top box from {self.box(items[0])[0]} up; {own}",
            ]
        sampler = list(map(format_sampling, self.draws))
        lines = {**self.account, "Answers": scales, "Sampler": sampler}
        headings = ("Model", "Answers", "Data", "Sample", "Priors", "Sampler", "Notes")
        return {heading: list(lines[heading]) for heading in headings if heading in lines}


def named(some: Sequence[str], items: Sequence[str]) -> str:
    """Name some of the items."""
    if len(some) == len(items) > 1:
        return "every item"
    return listed([f'"{item}"' for item in some], most=8)


def merged(lines: Mapping[str, Sequence[str]]) -> list[str]:
    """Give each of the items' distinct lines once, with its items unless it holds for all."""
    items = defaultdict(list)
    for item, own in lines.items():
        for line in dict.fromkeys(own):
            items[line].append(item)
    return [
        line if len(some) == len(lines) else f"{line} (in {named(some, list(lines))})"
        for line, some in items.items()
    ]

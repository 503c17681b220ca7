"""A survey's results, arranged for reading, and as plain text."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ordinalis.data.design import Design
from ordinalis.posterior.diagnostics import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.present.text import format_rows, format_sampling, format_scale, prior_lines
from ordinalis.present.typesetting import format_sections, format_table
from ordinalis.spec.cuts import cut_group
from ordinalis.words import listed, printable

_MOST_SHARES = 11  # levels whose shares are listed on one line
DIFFERENCES = (
    "Top-box differences are in percentage points. P(higher) is the probability that the first "
    "group's is larger.\nP(A > B) is the chance that an answer from the first group beats one from "
    "the second, counting ties as half."
)


@dataclass(frozen=True)
class SurveyView:
    """What is shown of a survey."""

    designs: Mapping[str, Design]  # by item
    draws: tuple[Draws, ...]  # of one item for each method of sampling
    table: pd.DataFrame
    diagnosis: Diagnosis
    notes: tuple[str, ...]

    @property
    def by(self) -> str | None:
        """The column of groups."""
        return cut_group(next(iter(self.designs.values())).spec.cuts)

    @property
    def scales(self) -> list[list[str]]:
        """The items on each answer scale, the commonest scale first."""
        items = defaultdict(list)
        for item, design in self.designs.items():
            items[design.cells.scales[0].labels].append(item)
        return sorted(items.values(), key=len, reverse=True)

    def estimates(self, measure: str) -> pd.DataFrame:
        """Return one measure for each item and group."""
        rows = self.table[(self.table["measure"] == measure) & self.table["versus"].isna()]
        return rows.drop(columns=["versus", "measure", "p_positive"]).reset_index(drop=True)

    def differences(self, measure: str) -> pd.DataFrame:
        """Return one measure for each item and comparison, which `group` then names."""
        rows = self.table[(self.table["measure"] == measure) & self.table["versus"].notna()]
        names = [f"{a} vs {b}" for a, b in zip(rows["group"], rows["versus"], strict=True)]
        return rows.assign(group=names).reset_index(drop=True)

    def overview(self) -> pd.DataFrame:
        """Return each item's and group's main results as text."""
        box, score = self.estimates("top_box"), self.estimates("expected")
        columns = {"n": [f"{n:,}" for n in box["n"]], "top box": _intervals(box, "{:.0%}")}
        return box[["item", "group"]].assign(
            **columns, **{"mean score": _intervals(score, "{:z.2f}")}
        )

    def comparisons(self) -> pd.DataFrame:
        """Return each item's main differences as text."""
        box, score, wins = map(self.differences, ("top_box", "expected", "superiority"))
        columns = {
            "top box": _intervals(box, "{:+z.0f}", 100),
            "P(higher)": [f"{p:.2f}" for p in box["p_positive"]],
            "mean score": _intervals(score, "{:+z.2f}"),
            "P(A > B)": _intervals(wins, "{:.2f}"),
        }
        return box[["item", "group"]].assign(**columns)

    def facts(self) -> dict[str, list[str]]:
        """Return the models and the data as read, as lines under headings."""
        designs, boxes = self.designs, self.estimates("top_box").groupby("item")["level"].first()
        scales = []
        for items in self.scales:
            scales.append(format_scale(designs[items[0]].cells.scales[0]))
            scales.append(f"  top box from {boxes[items[0]]} up; {self._named(items)}")
        first = next(iter(designs.values())).spec
        model = [f"one for each item: cumulative family, {first.link} link"]
        if self.by:
            model[0] += f", separate cuts for each {self.by}"
        others = {item: set(design.cells.table) - {self.by} for item, design in designs.items()}
        if paired := [item for item in designs if others[item]]:
            (respondent,) = others[paired[0]]
            how = f"the answers of each {respondent} paired"
            if designs[paired[0]].spec.location_terms.groups:  # a saved survey may hold such fits
                how = f"an effect of each {respondent}, averaged over"
            model.append(f"{how}, in {self._named(paired)}")
        rows = {
            item: [
                "; ".join(format_rows(design.cells)).replace(f": {item} is ", ": the answer is ")
            ]
            for item, design in designs.items()
        }
        priors = {item: prior_lines(design) for item, design in designs.items()}
        return {
            "Model": model,
            "Answers": scales,
            "Data": self._merged(rows),
            "Priors": self._merged(priors),
            "Sampler": list(map(format_sampling, self.draws)),
            "Notes": list(self.notes),
        }

    def _named(self, items: list[str]) -> str:
        if len(items) == len(self.designs) > 1:
            return "every item"
        return listed([f'"{item}"' for item in items], most=8)

    def _merged(self, lines: Mapping[str, list[str]]) -> list[str]:
        """Give each distinct line once, with its items unless it holds for all."""
        items = defaultdict(list)
        for item, own in lines.items():
            for line in own:
                items[line].append(item)
        return [
            line if len(some) == len(lines) else f"{line} (in {self._named(some)})"
            for line, some in items.items()
        ]


def format_survey(view: SurveyView) -> str:
    """Return the data as read, each item's results, the differences and the checks."""
    overview = view.overview()
    shares = view.estimates("share").groupby(["item", "group"], sort=False)["mean"]
    overview["% at each level"] = [
        " ".join(f"{100 * share:2.0f}" for share in own) if len(own) <= _MOST_SHARES else ""
        for _, own in shares
    ]
    parts = [format_sections(view.facts()), _format_blocks(overview, view.by)]
    if len(comparisons := view.comparisons()):
        parts += [_format_blocks(comparisons, "difference"), DIFFERENCES]
    return "\n\n".join([*parts, f"Intervals are 95%. {view.diagnosis}"])


def _format_blocks(table: pd.DataFrame, title: str | None) -> str:
    """Set each item's groups under its name, which may be a whole question."""
    rows: list[list[Any]] = []
    for item, block in table.groupby("item", sort=False):
        rows.append([printable(str(item))])
        rows += [[f"  {group}", *cells] for _, group, *cells in block.itertuples(index=False)]
    return format_table([title or "", *table.columns[2:]], rows)


def _intervals(table: pd.DataFrame, style: str, unit: float = 1) -> list[str]:
    layout = f"{style} ({style} to {style})"
    return [layout.format(*row) for row in unit * table[["mean", "lower", "upper"]].to_numpy()]

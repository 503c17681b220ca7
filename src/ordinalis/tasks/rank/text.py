"""A ranking in words and as plain text."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ordinalis.data.design import Design
from ordinalis.posterior.draws import Draws
from ordinalis.present.text import fit_sections
from ordinalis.present.typesetting import format_sections, format_table
from ordinalis.words import printable

_MOST_ROWS = 40  # a longer ranking shows only its ends
_FIRST_ROWS, _LAST_ROWS = 20, 5
_PAIRS = 3
_WORTH_SAYING = 0.6  # the probability of a reversal
REVERSALS = {
    "expected": "The plain average puts these pairs in the wrong order:",
    "quality": "These pairs are reversed in latent quality, which the scale's ends do not cap:",
}


@dataclass(frozen=True)
class RankView:
    """What is shown of a ranking."""

    item: str
    table: pd.DataFrame
    misordered: pd.DataFrame
    notes: tuple[str, ...]

    def pairs(self, by: str) -> pd.DataFrame:
        """Return the reversals of one kind that are more than a toss-up."""
        pairs = self.misordered
        return pairs[(pairs["by"] == by) & (pairs["probability"] >= _WORTH_SAYING)]


def format_ranking(design: Design, draws: Draws, view: RankView) -> str:
    """Return the data as read, the ranking, where averages mislead, and the checks."""
    table = view.table
    header = [view.item, "n", "average", "expected", "2.5%", "97.5%", "quality"]
    header += ["polarisation", "rank", "P(best)"]
    if len(table) <= _MOST_ROWS:
        rows = _rows(table)
    else:
        gap = [f"... {len(table) - _FIRST_ROWS - _LAST_ROWS:,} more in .table"]
        rows = [*_rows(table.iloc[:_FIRST_ROWS]), gap, *_rows(table.iloc[-_LAST_ROWS:])]
    parts = [
        format_sections(fit_sections(design, draws, view.notes)),
        format_table(header, rows),
        "\n".join(map(printable, [headline(table), *meanings(design, view.item)])),
    ]
    for by, heading in REVERSALS.items():
        pairs = view.pairs(by).iloc[:_PAIRS].to_dict("records")
        if lines := [f"  {printable(_reversal(pair))}" for pair in pairs]:
            parts.append("\n".join([heading, *lines]))
    return "\n\n".join([*parts, str(draws.diagnosis)])


def headline(table: pd.DataFrame) -> str:
    """Return which item leads, and how surely."""
    best = table.iloc[0]
    return (
        f'"{best["item"]}" ranks first of {len(table):,}, with an expected score of '
        f"{best['expected']:.2f}. The probability that it is the best is {best['p_best']:.2f}."
    )


def meanings(design: Design, item: str) -> list[str]:
    """Return what the expected score is for, and how to read polarisation."""
    others = " and ".join(sorted(name for name in design.spec.groups if name != item))
    lines = [f"Expected scores are for a typical {others}."] if others else []
    if design.encoding.scale.groupings:
        lines.append("Polarisation above 1 means more divided ratings than a typical item's.")
    return lines


def rank_range(lower: int, upper: int) -> str:
    """Return "3" or "1-4"."""
    return f"{lower:,}" if lower == upper else f"{lower:,}-{upper:,}"


def _rows(table: pd.DataFrame) -> list[list[str]]:
    numbers = ["raw_mean", "expected", "lower", "upper", "quality", "polarisation"]
    return [
        [
            row["item"],
            f"{row['n']:,}",
            *("" if pd.isna(row[name]) else f"{row[name]:z.2f}" for name in numbers),
            rank_range(row["rank_lower"], row["rank_upper"]),
            f"{row['p_best']:.2f}",
        ]
        for row in table.to_dict("records")
    ]


def _reversal(pair: dict[Any, Any]) -> str:
    better, worse = (
        f'"{pair[side]}" (average {pair[f"{side}_raw_mean"]:.2f} of {pair[f"{side}_n"]:,})'
        for side in ("better", "worse")
    )
    return f"{better} beats {worse} with probability {pair['probability']:.2f}"

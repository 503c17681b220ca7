"""A ranking in words and as plain text. It claims only what is at least 95% likely."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ordinalis.report.typesetting import format_sections, format_table
from ordinalis.tasks.rank.methods import Methods
from ordinalis.words import counted, printable

SURE = 0.95  # the probability from which an order is stated
_MOST_ROWS = 40  # a longer ranking shows only its ends
_FIRST_ROWS, _LAST_ROWS = 20, 5
_PAIRS = 3
_MOST_DECIMALS = 4
REVERSALS = {
    "expected": "The plain average very likely puts these pairs in the wrong order:",
    "quality": (
        "If opinions follow the model's curve past the ends of the scale, which no rating can "
        "show, these pairs would swap places in latent quality:"
    ),
}
_VERBS = {"expected": "scores better than", "quality": "would lie above"}


@dataclass(frozen=True)
class RankView:
    """What is shown of a ranking."""

    item: str
    table: pd.DataFrame
    misordered: pd.DataFrame
    notes: tuple[str, ...]
    methods: Methods

    def pairs(self, by: str) -> pd.DataFrame:
        """Return the sure reversals of one kind. Those in quality are ones that scores lack."""
        pairs = self.misordered
        pairs = pairs[(pairs["by"] == by) & pairs["sure"]]
        if by == "expected":
            return pairs
        place = pd.Series(self.table.index, self.table["item"])
        return pairs[place[pairs["better"]].to_numpy() > place[pairs["worse"]].to_numpy()]

    @property
    def decimals(self) -> int:
        """The decimals of a score: 2, or more where the leaders' intervals would look empty."""
        leaders = self.table.iloc[:_FIRST_ROWS]
        return _decimals_for((leaders["upper"] - leaders["lower"]).median() / 2)

    @property
    def headline(self) -> str:
        """Which item leads, and how surely."""
        best = self.table.iloc[0]
        lead = (
            f'"{best["item"]}" has the best expected score, {best["expected"]:.{self.decimals}f}, '
            f"among {counted(len(self.table), 'item')}."
        )
        if best["p_best"] >= SURE:
            return f"{lead} The probability that it is the best is {chance(best['p_best'])}."
        return (
            f"{lead} The data do not settle that it is the best: the probability is "
            f"{chance(best['p_best'])}."
        )


def format_ranking(view: RankView) -> str:
    """Return the data as read, the ranking, where averages mislead, and the checks."""
    table, methods, decimals = view.table, view.methods, view.decimals
    header = [view.item, "n", "average", "expected", "2.5%", "97.5%", "quality"]
    header += ["polarisation", "rank", "P(best)"]
    if len(table) <= _MOST_ROWS:
        rows = _rows(table, decimals)
    else:
        first, last = table.iloc[:_FIRST_ROWS], table.iloc[-_LAST_ROWS:]
        gap = [f"... {len(table) - _FIRST_ROWS - _LAST_ROWS:,} more in .table"]
        rows = [*_rows(first, decimals), gap, *_rows(last, decimals)]
    parts = [
        format_sections(methods.facts(view.notes)),
        format_table(header, rows),
        "\n".join(map(printable, [view.headline, *methods.meanings()])),
    ]
    for by, heading in REVERSALS.items():
        pairs = view.pairs(by).iloc[:_PAIRS].to_dict("records")
        if lines := [f"  {printable(_reversal(pair))}" for pair in pairs]:
            parts.append("\n".join([heading, *lines]))
    return "\n\n".join([*parts, str(methods.fit.draws.diagnosis)])


def chance(probability: float) -> str:
    """Write a probability, which is never rounded to impossible or to certain."""
    return (
        "<0.01" if probability < 0.01 else ">0.99" if probability > 0.99 else f"{probability:.2f}"
    )


def rank_range(lower: int, upper: int) -> str:
    """Return "3" or "1-4"."""
    return f"{lower:,}" if lower == upper else f"{lower:,}-{upper:,}"


def averages(pair: dict[Any, Any]) -> dict[str, str]:
    """Return "4.80 from 420 ratings" for each side, with the decimals that tell them apart."""
    decimals = _decimals_for(abs(pair["better_raw_mean"] - pair["worse_raw_mean"]))
    return {
        side: f"{pair[f'{side}_raw_mean']:.{decimals}f} from {counted(pair[f'{side}_n'], 'rating')}"
        for side in ("better", "worse")
    }


def _decimals_for(difference: float) -> int:
    return next((n for n in range(2, _MOST_DECIMALS) if difference >= 10**-n), _MOST_DECIMALS)


def _rows(table: pd.DataFrame, decimals: int) -> list[list[str]]:
    places = dict.fromkeys(["raw_mean", "expected", "lower", "upper"], decimals)
    places |= {"quality": 2, "polarisation": 2}
    return [
        [
            row["item"],
            f"{row['n']:,}",
            *("" if pd.isna(row[name]) else f"{row[name]:z.{n}f}" for name, n in places.items()),
            rank_range(row["rank_lower"], row["rank_upper"]),
            chance(row["p_best"]),
        ]
        for row in table.to_dict("records")
    ]


def _reversal(pair: dict[Any, Any]) -> str:
    better, worse = (f'"{pair[side]}" (average {text})' for side, text in averages(pair).items())
    condition = "" if pair["by"] == "expected" else " on that assumption"
    claim = f"{better} {_VERBS[pair['by']]} {worse}"
    return f"{claim}: probability {chance(pair['probability'])}{condition}"

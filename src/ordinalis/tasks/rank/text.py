"""A ranking in words and as plain text. It claims only what is at least 95% likely."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.report.typesetting import format_sections, format_table
from ordinalis.tasks.rank.agreement import MEASURES
from ordinalis.tasks.rank.methods import Methods
from ordinalis.tasks.rank.reversals import SURE
from ordinalis.words import counted, interval_ends, percentage, printable

_MOST_ROWS = 40  # a longer ranking shows only its ends
_FIRST_ROWS, _LAST_ROWS = 20, 5
_PAIRS = 3
_MOST_RATERS, _LEADERS = 12, 5  # that are printed; in each category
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

    tables: Mapping[str, pd.DataFrame]
    misordered: pd.DataFrame
    notes: tuple[str, ...]
    methods: Methods
    diagnosis: Diagnosis
    by: str | None

    @property
    def table(self) -> pd.DataFrame:
        return self.tables["table"]

    @property
    def interval(self) -> float:
        return self.methods.fit.draws.interval

    @property
    def categories(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """A heading and a table for each."""
        if (joined := self.tables.get("categories")) is not None:
            for name, table in joined.groupby("category", sort=False):
                yield f"{self.by}: {name}", table.drop(columns="category").reset_index(drop=True)

    def averages(self, pair: dict[Any, Any]) -> dict[str, str]:
        """Return "4.80 from 420 ratings" for each side, with the decimals that tell them apart."""
        decimals = _decimals_for(abs(pair["better_raw_mean"] - pair["worse_raw_mean"]))
        noun = "rating" if self.methods.roles.opponent is None else "comparison"
        return {
            side: f"{pair[f'{side}_raw_mean']:.{decimals}f} from {counted(pair[f'{side}_n'], noun)}"
            for side in ("better", "worse")
        }

    def _estimate(self, row: Any) -> str:
        ends = f"{row['lower']:z.2f} to {row['upper']:z.2f}"
        return f"{row['mean']:z.2f} ({percentage(self.interval)}: {ends})"

    @property
    def advantage(self) -> list[str]:
        """A sentence on that of coming first, if there can be one."""
        if (found := self.tables.get("advantage")) is None:
            return []
        size, first = self._estimate(found.iloc[0]), self.methods.roles.item
        return [f"The advantage of being {first}, and so first, is {size} in quality."]

    @property
    def on_raters(self) -> Iterator[str]:
        """Sentences on how well they agree, and on how to read their table."""
        raters, measures = self.tables["raters"], self.tables["agreement"].dropna()
        if found := [
            f"{MEASURES[r['measure']]} {self._estimate(r)}" for _, r in measures.iterrows()
        ]:
            yield f"Agreement, where 1 is perfect and 0 is chance: {'; '.join(found)}."
        if "severity" in raters:
            yield "Severity above 0 is harsher than the average rater, in units of quality."
        if raters["noise"].notna().any():
            yield "Noise above 1 is more erratic than a typical rater, and counts for less."
        else:
            yield "Raters' noise was not estimated, so all count alike."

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
        is_alike = (self.table["n"] == best["n"]) & (self.table["raw_mean"] == best["raw_mean"])
        if (ties := int(is_alike.sum()) - 1) and len(self.methods.roles.columns) == 1:
            lead += f" It ties with {counted(ties, 'other')}, of the same average and count."
        return (
            f"{lead} The data do not settle that it is the best: the probability is "
            f"{chance(best['p_best'])}."
        )


def format_ranking(view: RankView) -> str:
    """Return the data as read, the ranking, where averages mislead, and the checks."""
    methods, name = view.methods, view.methods.roles.noun
    first = len(view.table) if len(view.table) <= _MOST_ROWS else _FIRST_ROWS
    parts = [
        format_sections(methods.facts(view.notes)),
        _standings(view, name, view.table, first, _LAST_ROWS, ".table"),
        "\n".join(map(printable, [view.headline, *methods.meanings(), *view.advantage])),
    ]
    for by, heading in REVERSALS.items():
        pairs = view.pairs(by).iloc[:_PAIRS].to_dict("records")
        if lines := [f"  {printable(_reversal(view, pair))}" for pair in pairs]:
            parts.append("\n".join([heading, *lines]))
    for heading, table in view.categories:
        parts.append(_standings(view, heading, table, _LEADERS, 1, ".categories"))
    if "raters" in view.tables:
        parts.append("\n".join([_raters(view), *view.on_raters]))
    return "\n\n".join([*parts, str(view.diagnosis)])


def _standings(
    view: RankView, heading: str, table: pd.DataFrame, first: int, last: int, whole: str
) -> str:
    """Return a table's first and last rows. `whole` says where the others are."""
    names = {"raw_mean": "average", "expected": "expected"}
    names |= dict(zip(("lower", "upper"), interval_ends(view.interval), strict=True))
    places = dict.fromkeys(names, view.decimals) | {"quality": 2}
    places |= {"polarisation": 2} if view.methods.has_polarisation else {}

    def rows(part: pd.DataFrame) -> list[list[str]]:
        return [
            [
                row["item"],
                f"{row['n']:,}",
                *("" if pd.isna(row[k]) else f"{row[k]:z.{n}f}" for k, n in places.items()),
                rank_range(row["rank_lower"], row["rank_upper"]),
                chance(row["p_best"]),
            ]
            for row in part.to_dict("records")
        ]

    header = [heading, "n", *(names.get(name, name) for name in places), "rank", "P(best)"]
    if (hidden := len(table) - first - last) < 2:
        return format_table(header, rows(table))
    gap = [f"... {hidden:,} more in {whole}"]
    return format_table(header, [*rows(table.iloc[:first]), gap, *rows(table.iloc[-last:])])


def shown_raters(view: RankView) -> pd.DataFrame:
    """Return the raters' table without empty columns, and with each interval as text."""
    raters = view.tables["raters"].dropna(axis=1, how="all")
    shown = raters[["rater", "n"]].assign(average=raters["raw_mean"].map("{:z.2f}".format))
    for name in raters.columns[3::3]:
        lower, upper = (raters[f"{name}_{end}"].map("{:z.2f}".format) for end in ("lower", "upper"))
        shown[name] = raters[name].map("{:z.2f}".format)
        shown[f"{name} ({percentage(view.interval)})"] = lower + " to " + upper
    return shown


def _raters(view: RankView) -> str:
    name, count = view.methods.roles.rater or "", len(view.tables["raters"])
    if count > _MOST_RATERS:
        return printable(f"Each {name} ({count:,}) has a row in .raters.")
    shown = shown_raters(view).assign(n=lambda table: table["n"].map("{:,}".format))
    return format_table([name, *shown.columns[1:]], shown.to_numpy().tolist())


def chance(probability: float) -> str:
    """Write a probability, which is never rounded to impossible or to certain."""
    return (
        "<0.01" if probability < 0.01 else ">0.99" if probability > 0.99 else f"{probability:.2f}"
    )


def rank_range(lower: int, upper: int) -> str:
    """Return "3" or "1-4"."""
    return f"{lower:,}" if lower == upper else f"{lower:,}-{upper:,}"


def _decimals_for(difference: float) -> int:
    return next((n for n in range(2, _MOST_DECIMALS) if difference >= 10**-n), _MOST_DECIMALS)


def _reversal(view: RankView, pair: dict[Any, Any]) -> str:
    better, worse = (
        f'"{pair[side]}" (average {text})' for side, text in view.averages(pair).items()
    )
    condition = "" if pair["by"] == "expected" else " on that assumption"
    claim = f"{better} {_VERBS[pair['by']]} {worse}"
    return f"{claim}: probability {chance(pair['probability'])}{condition}"

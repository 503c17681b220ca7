"""The result of ranking items."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.data.values import text_of
from ordinalis.errors import DataError
from ordinalis.files import FilePath
from ordinalis.kernels.selection import mean_and_interval
from ordinalis.posterior.answers.comparisons import match_label
from ordinalis.posterior.diagnostics import Diagnosis
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.storage import Saved, write_saved
from ordinalis.result import Fit
from ordinalis.spec.arguments import require_whole
from ordinalis.tasks.rank.standings import Standings
from ordinalis.tasks.rank.text import RankView, format_ranking
from ordinalis.words import counted, listed

if TYPE_CHECKING:
    from ordinalis.tasks.rank.plots import RankPlots


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Items in order of their expected rating. Print it for the ranking and its checks."""

    fit: Fit
    item: str  # the column
    unrated: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return format_ranking(self.fit.design, self.fit.draws, self._view)

    def _repr_html_(self) -> str:
        from ordinalis.present.pages.report import notebook_html
        from ordinalis.tasks.rank.page import notebook_sections

        return notebook_html(notebook_sections(self.fit.draws, self._view))

    @cached_property
    def _view(self) -> RankView:
        return RankView(self.item, self.table, self.misordered(10), self.notes)

    @cached_property
    def _standings(self) -> Standings:
        return Standings(self.fit, self.item, self.unrated)

    @cached_property
    def _by_number(self) -> pd.DataFrame:
        return self._standings.table()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each item, best first.

        `n` and `raw_mean` describe its ratings. `expected`, from `lower` to `upper` (95%), is its
        expected score from a typical rater on a typical prompt. `quality` is its latent location,
        and `polarisation` its latent spread, where 0 and 1 are typical. `rank_lower`, `rank_upper`
        (95%) and `p_best` come from ranking the expected scores within each draw.
        """
        ascending = self._standings.sign < 0
        return self._by_number.sort_values(
            "expected", ascending=ascending, kind="stable", ignore_index=True
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader of the table should know, such as items that nobody rated."""
        standings, notes = self._standings, list(self.fit.notes)
        if self.unrated:
            treatment = (
                "They are scored as any new item would be, and take no rank from the others."
                if self.unrated[-1] in standings.labels
                else "They are left out, since the priors describe no population of items."
            )
            names = listed([repr(label) for label in self.unrated[:4]], len(self.unrated))
            notes.append(f"Items with no ratings: {names}. {treatment}")
        if not self.fit.design.encoding.scale.groupings:
            notes.append("With two levels, polarisation cannot be told apart from quality.")
        if standings.ranked_draws < self.fit.parameters.samples:
            draws = counted(standings.ranked_draws, "evenly spaced draw")
            notes.append(f"With so many items, rank intervals use {draws}.")
        return tuple(notes)

    def compare(self, a: Any, b: Any) -> pd.DataFrame:
        """Return how far the expected score of item `a` lies above that of `b`, in one row.

        The columns are `mean`, `lower`, `upper` (95%) and `p_positive`, as in `Fit.contrast`, and
        `p_better`, the probability that `a` is the better item, also where lower scores are better.
        """
        standings, pair = self._standings, np.array([self._number(a), self._number(b)])
        difference = np.subtract(*standings.expected(pair))
        chances = (difference > 0).mean(), (standings.sign * difference > 0).mean()
        return pd.DataFrame(
            [[*mean_and_interval(difference), *chances]],
            pd.Index([" vs ".join(standings.labels[number] for number in pair)], name="contrast"),
            ["mean", "lower", "upper", "p_positive", "p_better"],
        )

    def _number(self, item: Any) -> int:
        labels, text = self._standings.labels, text_of(item)
        if (label := match_label(item, labels)) is not None:
            return labels.index(label)
        close = get_close_matches(text, labels, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "The table lists them all."
        raise DataError(f"There is no item {text!r} in {self.item!r}. {hint}")

    def misordered(self, most: int = 20) -> pd.DataFrame:
        """Return the pairs that the plain average puts in the wrong order, surest first.

        `better` has the worse average, yet with this `probability` it is ahead `by` its "expected"
        score, or `by` its latent "quality". There are up to `most` pairs of each kind. Past 1,000
        items, only each item's clearest rivals are examined.
        """
        require_whole("most", most, 1)
        table, parts = self._by_number, []
        for by in ("expected", "quality"):
            better, worse, probability = self._standings.reversals(table, by, most)
            sides = {"better": table.iloc[better], "worse": table.iloc[worse]}
            columns = {"by": by} | {side: rows["item"].array for side, rows in sides.items()}
            columns["probability"] = probability
            for name in ("n", "raw_mean", "expected", "quality"):
                columns |= {f"{side}_{name}": rows[name].array for side, rows in sides.items()}
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)

    @property
    def plot(self) -> "RankPlots":
        """The plots: `.ranking()` and `.polarisation()`."""
        from ordinalis.tasks.rank.plots import RankPlots

        return RankPlots(self.table, self.item)

    def report(self, path: FilePath) -> None:
        """Write the ranking, its plots, the checks and the methods as one offline HTML page."""
        from ordinalis.present.pages.report import write_report
        from ordinalis.tasks.rank.page import rank_sections

        sections = rank_sections(self.fit.design, self.fit.draws, self._view, self.plot)
        write_report(path, f"Ranking of {self.item}", sections)

    def diagnose(self) -> Diagnosis:
        """Return the checks: `.ok`, `.divergences` and `.problems`. Print it for the remedies."""
        return self.fit.diagnose()

    def save(self, path: FilePath) -> None:
        """Write the model, the counts and the draws to one file, for `od.load`."""
        saved = self.fit.to_saved()
        details = {**saved.details, "item": self.item, "unrated": self.unrated}
        write_saved(path, replace(saved, kind="ranking", details=details))

    @classmethod
    def from_saved(cls, saved: Saved) -> "Ranking":
        """Rebuild what `save` wrote."""
        fit, item = Fit.from_saved(saved), expect(saved.details["item"], str)
        names = [grouping.name for grouping in fit.design.encoding.location.groupings]
        require(item in names, "its items are not those of its model")
        return cls(fit, item, texts(saved.details["unrated"]))

"""The result of ranking items."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.arguments import require_whole
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.values import text_of
from ordinalis.model.terms.base import LOCATION
from ordinalis.posterior.answers.comparisons import match_label
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.diagnostics import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.archive import expect, require, texts
from ordinalis.posterior.saving.storage import Saved
from ordinalis.regression.result import Fit
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.rank.departures import joined_draws, split_draws
from ordinalis.tasks.rank.items import Items
from ordinalis.tasks.rank.methods import Methods
from ordinalis.tasks.rank.reversals import reversals
from ordinalis.tasks.rank.roles import Roles
from ordinalis.tasks.rank.scores import Scores
from ordinalis.tasks.rank.standings import ranked_draws, standings
from ordinalis.tasks.rank.text import SURE, RankView, format_ranking
from ordinalis.words import counted, listed

if TYPE_CHECKING:
    from ordinalis.report.pages.report import Section
    from ordinalis.tasks.rank.plots import RankPlots


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """Items in order of their expected rating. Print it for the ranking and its checks."""

    fit: Fit
    item: str  # the column
    unrated: tuple[str, ...] = ()
    rater: str | None = None  # the columns that scores are averaged over
    prompt: str | None = None
    departures: Draws | None = None  # from the regression in `fit`, such as the items' own cuts

    @cached_property
    def _view(self) -> RankView:
        return RankView(self.item, self.table, self.misordered(10), self.notes, self.methods)

    @property
    def methods(self) -> Methods:
        """The model, in words."""
        return Methods(self.fit, self._roles, self.departures)

    @property
    def _roles(self) -> Roles:
        return Roles(self.item, self.rater, self.prompt)

    @cached_property
    def _items(self) -> Items:
        return Items(self.fit, self.item, self.unrated, self.departures)

    @cached_property
    def _scores(self) -> Scores:
        return Scores(self.fit, self._roles, self.departures, self._items)

    @cached_property
    def _by_number(self) -> pd.DataFrame:
        return standings(self._items, self._scores, self.fit.draws)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each item, best first.

        `n` and `raw_mean` describe its ratings. `expected`, from `lower` to `upper` (95%), is the
        score of a fresh answer, averaged over the raters and prompts in the data. `quality` is its
        latent location, and `polarisation` its latent spread, where 0 and 1 are typical.
        `rank_lower`, `rank_upper` (95%) and `p_best` rank the expected scores within each draw.
        """
        ascending = self._items.sign < 0
        return self._by_number.sort_values(
            "expected", ascending=ascending, kind="stable", ignore_index=True
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader of the table should know, such as items that nobody rated."""
        items, notes = self._items, list(self.fit.notes)
        if self.unrated:
            treatment = (
                "They are scored as any new item would be, and take no rank from the others."
                if self.unrated[-1] in items.labels
                else "They are left out, since the priors describe no population of items."
            )
            names = listed([repr(label) for label in self.unrated[:4]], len(self.unrated))
            notes.append(f"Items with no ratings: {names}. {treatment}")
        if not self.fit.design.encoding.scale.groupings:
            notes.append("With two levels, polarisation cannot be told apart from quality.")
        if (ranked := ranked_draws(items, self.fit.draws)) < self.fit.draws.total:
            draws = counted(ranked, "evenly spaced draw")
            notes.append(f"With so many items, rank intervals use {draws}.")
        return tuple(notes)

    def compare(self, a: Any, b: Any) -> pd.DataFrame:
        """Return how far the expected score of item `a` lies above that of `b`, in one row.

        The columns are `mean`, `lower`, `upper` (95%) and `p_positive`, as in `Fit.contrast`, and
        `p_better`, the probability that `a` is the better item, also where lower scores are better.
        """
        items, pair = self._items, np.array([self._number(a), self._number(b)])
        difference = np.subtract(*items.score_of(self._scores.shortfall(pair)))
        chances = (difference > 0).mean(), (items.sign * difference > 0).mean()
        return pd.DataFrame(
            [[*mean_and_interval(difference), *chances]],
            pd.Index([" vs ".join(items.labels[number] for number in pair)], name="contrast"),
            ["mean", "lower", "upper", "p_positive", "p_better"],
        )

    def _number(self, item: Any) -> int:
        labels, text = self._items.labels, text_of(item)
        if (label := match_label(item, labels)) is not None:
            return labels.index(label)
        close = get_close_matches(text, labels, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "The table lists them all."
        raise DataError(f"There is no item {text!r} in {self.item!r}. {hint}")

    def misordered(self, most: int = 20) -> pd.DataFrame:
        """Return the pairs that the plain average probably puts in the wrong order, surest first.

        `better` has the worse average, yet with this `probability` it is ahead `by` its "expected"
        score, or `by` its latent "quality", which rests on the shape of the link. `sure` marks a
        probability of 95% or more: only those are printed. There are up to `most` pairs of each
        kind. Past 1,000 items, only each item's clearest rivals are examined.
        """
        require_whole("most", most, 1)
        table, parts = self._by_number, []
        for by in ("expected", "quality"):
            better, worse, probability = self._reversals(by, most)
            sides = {"better": table.iloc[better], "worse": table.iloc[worse]}
            columns = {"by": by} | {side: rows["item"].array for side, rows in sides.items()}
            columns["probability"] = probability
            for name in ("n", "raw_mean", "expected", "quality"):
                columns |= {f"{side}_{name}": rows[name].array for side, rows in sides.items()}
            parts.append(pd.DataFrame(columns | {"sure": probability >= SURE}))
        return pd.concat(parts, ignore_index=True)

    def _reversals(self, by: str, most: int) -> tuple[Ints, Ints, Floats]:
        items, scores, samples = self._items, self._scores, self.fit.draws.total
        rated = self._by_number.iloc[: items.rated]
        average = items.sign * rated["raw_mean"].to_numpy()
        if by == "quality":
            found = self.fit.draws.statistics(f"effect_{self.item}")
            merit, width = found.mean, found.upper - found.lower
            return reversals(
                average,
                merit,
                width,
                lambda i: items.effects(LOCATION, i)[:, :samples],
                samples,
                most,
            )
        merit = items.sign * rated["expected"].to_numpy()
        width, depth = (rated["upper"] - rated["lower"]).to_numpy(), samples * scores.rows_per_item
        return reversals(average, merit, width, lambda i: -scores.shortfall(i), depth, most)

    @property
    def plot(self) -> "RankPlots":
        """The plots: `.ranking()` and `.polarisation()`."""
        from ordinalis.tasks.rank.plots import RankPlots

        return RankPlots(self.table, self.item)

    def diagnose(self) -> Diagnosis:
        """Return the checks: `.ok`, `.divergences` and `.problems`. Print it for the remedies."""
        return self.fit.diagnose()

    def text(self) -> str:
        return format_ranking(self._view)

    def facts(self) -> dict[str, list[str]]:
        return self.methods.facts(self.notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"table": self.table}

    def checks(self) -> Checks:
        return Checks.of(self.diagnose())

    def json_fields(self) -> dict[str, Any]:
        return {"seed": self.fit.draws.samples.seed}

    def heading(self) -> str:
        return f"Ranking of {self.item}"

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.rank.page import rank_sections

        return rank_sections(self._view, self.plot)

    def notebook_sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.rank.page import notebook_sections

        return notebook_sections(self._view)

    def to_saved(self) -> Saved:
        saved = self.fit.to_saved()
        details = {
            **saved.details,
            "item": self.item,
            "unrated": self.unrated,
            "rater": self.rater,
            "prompt": self.prompt,
            "departures": len(self.departures.variables) if self.departures else 0,
        }
        draws = joined_draws(self.fit.draws, self.departures)
        return Saved("ranking", details, saved.arrays, draws)

    @classmethod
    def from_saved(cls, saved: Saved) -> "Ranking":
        details = saved.details
        count = len(saved.draws.variables) - expect(details["departures"], int)
        regression, departures = split_draws(saved.draws, count)
        fit, item = Fit.from_saved(replace(saved, sampled=regression)), expect(details["item"], str)
        rater, prompt = (expect(details[role], str | None) for role in ("rater", "prompt"))
        names = [grouping.name for grouping in fit.design.encoding.location.groupings]
        require(item in names, "its items are not those of its model")
        panel = Roles(item, rater, prompt).panel
        require(set(panel) <= set(fit.design.spec.groups), "its raters are not those of its model")
        return cls(fit, item, texts(details["unrated"]), rater, prompt, departures)

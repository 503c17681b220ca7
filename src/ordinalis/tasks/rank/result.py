"""The result of ranking items."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arguments import require_whole
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.io.values import listing, text_of
from ordinalis.posterior.answers.comparisons import match_label
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.archive import expect, texts
from ordinalis.posterior.saving.storage import Saved, bundle, unbundle
from ordinalis.regression.result import Fit
from ordinalis.report.result import Checks, Result
from ordinalis.tasks.rank.agreement import agreement
from ordinalis.tasks.rank.categories import joined_diagnosis, joined_tables
from ordinalis.tasks.rank.items import Items
from ordinalis.tasks.rank.methods import Methods, ranking_notes
from ordinalis.tasks.rank.opponents import MeanVerdicts, leanings
from ordinalis.tasks.rank.raters import rater_table
from ordinalis.tasks.rank.reversals import misordered
from ordinalis.tasks.rank.roles import Roles
from ordinalis.tasks.rank.scores import Scores
from ordinalis.tasks.rank.standings import standings
from ordinalis.tasks.rank.storage import pack_ranking, unpack_ranking
from ordinalis.tasks.rank.text import RankView, format_ranking

if TYPE_CHECKING:
    from ordinalis.report.pages.report import Section
    from ordinalis.tasks.rank.plots import RankPlots


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """Items in order of their expected rating. Print it for the ranking and its checks."""

    fit: Fit
    roles: Roles
    unrated: tuple[str, ...] = ()
    departures: Draws | None = None  # from the regression in `fit`, such as the items' own cuts
    by: str | None = None  # the column of categories
    within: Mapping[str, "Ranking"] = field(default_factory=dict)  # the ranking in each of them

    @property
    def item(self) -> str:
        """The column of items, or the first of two."""
        return self.roles.item

    @property
    def interval(self) -> float:
        """The probability that each interval holds."""
        return self.fit.draws.interval

    @property
    def methods(self) -> Methods:
        """The model, in words."""
        return Methods(self.fit, self.roles, self.departures)

    @cached_property
    def _view(self) -> RankView:
        tables, pairs = self.tables(), self.misordered(10)
        return RankView(tables, pairs, self.notes, self.methods, self.diagnose(), self.by)

    @cached_property
    def _items(self) -> Items:
        return Items(self.fit, self.roles, self.unrated, self.departures)

    @cached_property
    def _scores(self) -> Scores | MeanVerdicts:
        kind = Scores if self.roles.opponent is None else MeanVerdicts
        return kind(self.fit, self.roles, self.departures, self._items)

    @cached_property
    def _by_number(self) -> pd.DataFrame:
        return standings(self._items, self._scores, self.fit.draws)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each item, best first.

        `n` and `raw_mean` describe its ratings. `expected`, from `lower` to `upper`, is the score
        of a fresh answer, averaged over the raters and prompts in the data; in comparisons, against
        a random other item in either position. `quality` is its latent location, and `polarisation`
        its latent spread, where 0 and 1 are typical. `rank_lower`, `rank_upper` and `p_best` rank
        the expected scores within each draw.
        """
        ascending = self._items.sign < 0
        return self._by_number.sort_values(
            "expected", ascending=ascending, kind="stable", ignore_index=True
        )

    @property
    def categories(self) -> pd.DataFrame:
        """The table of each ranking in `within`, one after another, after a column `category`."""
        if self.by is None:
            raise OrdinalisError(
                f"This ranking has no categories. Pass their column as {argument('by')}."
            )
        return joined_tables(self.table, {name: part.table for name, part in self.within.items()})

    @property
    def raters(self) -> pd.DataFrame:
        """A row for each rater: `n`, `raw_mean`, then `severity` and `noise` with their intervals.

        Severity is in latent units, and above 0 is harsher than the average rater. Noise is a
        latent spread, where 1 is typical: noisy raters count for less. In comparisons, the
        `advantage` that each gives to the first item takes the place of severity.
        """
        if self.roles.rater is None:
            is_old = self.fit.design.spec.conventions == 1
            cause = "was saved before raters were recorded" if is_old else "has no raters"
            raise OrdinalisError(
                f"This ranking {cause}. Rank again, with their column as {argument('rater')}."
            )
        return rater_table(self.fit, self.roles, self.roles.rater)

    @property
    def agreement(self) -> pd.DataFrame:
        """How well two raters of one thing agree: 1 is perfectly, and 0 is by chance.

        The rows are `latent_icc`, the latent intraclass correlation, and `alpha`, Krippendorff's
        ordinal alpha. The columns are `mean`, `lower` and `upper`.
        """
        return agreement(self.fit.design.cells, self.roles, self.interval)

    @property
    def advantage(self) -> pd.Series:
        """That of coming first, in units of quality: `mean`, `lower`, `upper` and `p_positive`.

        They are NaN where the comparisons cannot show one, and `notes` then says why.
        """
        self._require_comparisons()
        draws = leanings(self.fit, self.roles).mean(axis=0)
        found = [*mean_and_interval(draws, interval=self.interval), (draws > 0).mean()]
        names = ["mean", "lower", "upper", "p_positive"]
        return pd.Series(found if self.roles.has_advantage else np.nan, names, name="advantage")

    def head_to_head(self, top: int = 20) -> pd.DataFrame:
        """Return the chance that each of the `top` items beats each other, in either position.

        The row's item beats the column's, and a tie counts as half a win.
        """
        require_whole("top", top, 2)
        scores, best = self._require_comparisons(), self.table["item"].iloc[:top]
        chances = scores.chances(pd.Index(self._items.labels).get_indexer(best))
        return pd.DataFrame(chances, pd.Index(best), pd.Index(best, name="against"))

    def _require_comparisons(self) -> MeanVerdicts:
        if not isinstance(self._scores, MeanVerdicts):
            raise OrdinalisError(
                f"That is for comparisons, whose {argument('item')} names two columns."
            )
        return self._scores

    @property
    def notes(self) -> tuple[str, ...]:
        """What the reader of the table should know, such as items that nobody rated."""
        return (*self.fit.notes, *ranking_notes(self.methods, self._items, self.unrated))

    def compare(self, a: Any, b: Any) -> pd.DataFrame:
        """Return how far the expected score of item `a` lies above that of `b`, in one row.

        The columns are `mean`, `lower`, `upper` and `p_positive`, as in `Fit.contrast`, and
        `p_better`, the probability that `a` is the better item, also where lower scores are better.
        """
        items, pair = self._items, np.array([self._number(a), self._number(b)])
        difference = np.subtract(*items.score_of(self._scores.shortfall(pair)))
        chances = (difference > 0).mean(), (items.sign * difference > 0).mean()
        return pd.DataFrame(
            [[*mean_and_interval(difference, interval=self.interval), *chances]],
            pd.Index([" vs ".join(items.labels[number] for number in pair)], name="contrast"),
            ["mean", "lower", "upper", "p_positive", "p_better"],
        )

    def _number(self, item: Any) -> int:
        labels, text = self._items.labels, text_of(item)
        if (label := match_label(item, labels)) is not None:
            return labels.index(label)
        close = get_close_matches(text, labels, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "The table lists them all."
        raise DataError(f"There is no item {text!r} in {listing(self.roles.sides)}. {hint}")

    def misordered(self, most: int = 20) -> pd.DataFrame:
        """Return the pairs that the plain average probably puts in the wrong order, surest first.

        `better` has the worse average, yet with this `probability` it is ahead `by` its "expected"
        score, or `by` its latent "quality", which rests on the shape of the link. `sure` marks a
        probability of 95% or more: only those are printed. There are up to `most` pairs of each
        kind. Past 1,000 items, only each item's clearest rivals are examined.
        """
        require_whole("most", most, 1)
        effect = f"effect_{self.roles.name}"
        return misordered(self._by_number, self._items, self._scores, self.fit.draws, effect, most)

    @property
    def plot(self) -> "RankPlots":
        """The plots, such as `.ranking()`. Print it for the others."""
        from ordinalis.tasks.rank.plots import RankPlots

        return RankPlots(self)

    def diagnose(self) -> Diagnosis:
        """Return the checks: `.ok`, `.divergences` and `.problems`. Print it for the remedies."""
        parts = {f"{self.by} {name!r}": part.diagnose() for name, part in self.within.items()}
        return joined_diagnosis(self.fit.diagnose(), parts)

    def text(self) -> str:
        return format_ranking(self._view)

    def facts(self) -> dict[str, list[str]]:
        return self.methods.facts(self.notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"table": self.table}
        if self.within:
            tables["categories"] = self.categories
        if self.roles.has_advantage:
            tables["advantage"] = pd.DataFrame([self.advantage.to_dict()])
        if self.roles.rater is not None:
            tables |= {"raters": self.raters, "agreement": self.agreement.reset_index()}
        return tables

    def checks(self) -> Checks:
        return Checks.of(self.diagnose())

    def json_fields(self) -> dict[str, Any]:
        return {"seed": self.fit.draws.samples.seed}

    def heading(self) -> str:
        return f"Ranking of {' against '.join(self.roles.sides)}"

    def sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.rank.page import rank_sections

        return rank_sections(self._view, self.plot)

    def notebook_sections(self) -> Iterable["Section"]:
        from ordinalis.tasks.rank.page import notebook_sections

        return notebook_sections(self._view)

    def to_saved(self) -> Saved:
        rankings = self, *self.within.values()
        parts = [pack_ranking(r.fit, r.roles, r.unrated, r.departures) for r in rankings]
        if self.by is None:
            return parts[0]
        return bundle("ranking", {"by": self.by, "categories": list(self.within)}, parts)

    @classmethod
    def from_saved(cls, saved: Saved) -> "Ranking":
        if "by" not in saved.details:
            return cls(*unpack_ranking(saved))
        whole, *parts = (cls(*unpack_ranking(part)) for part in unbundle(saved))
        within = dict(zip(texts(saved.details["categories"]), parts, strict=True))
        return replace(whole, by=expect(saved.details["by"], str), within=within)

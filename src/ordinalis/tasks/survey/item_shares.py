"""One survey item's shares in each group, and all that follows from them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.density.cuts import answer_counts
from ordinalis.kernels.selection import mean_and_interval
from ordinalis.posterior.answers.questions import chance_higher
from ordinalis.posterior.core.cases import Cases
from ordinalis.result import Fit
from ordinalis.spec.cuts import cut_group

EVERYONE = "all"  # the one group of a survey without `by`
_KEYS = ("item", "group", "versus", "measure", "level")
COLUMNS = (*_KEYS, "n", "observed", "mean", "lower", "upper", "p_positive")


class ItemShares:
    """Yields the rows of a survey's table, in the order of `COLUMNS`."""

    def __init__(self, fit: Fit, top: int | None) -> None:
        design = fit.design
        self.item, scale = design.spec.answer, design.cells.scales[0]
        self.groups = design.encoding.cut_groups or (EVERYONE,)
        size = len(scale.labels)
        table = {cut_group(design.spec.cuts) or "": list(self.groups)}
        self._draws = Cases.of_table(fit.parameters, table, "population").probabilities()

        # An answer that is known only as a range is spread evenly over it.
        counts = answer_counts(design)[1].reshape(-1, size)
        self._answers = counts.sum(axis=1).round().astype(int)
        self._observed = counts / counts.sum(axis=1, keepdims=True)

        lowest = size - min(top or (2 if size > 3 else 1), size - 1)
        self._measures: list[tuple[str, str | None]] = [("share", level) for level in scale.labels]
        self._measures += [("top_box", scale.labels[lowest]), ("expected", None)]
        self._weights = np.vstack([np.eye(size), np.arange(size) >= lowest, scale.scores])

    def estimates(self) -> Iterator[tuple[Any, ...]]:
        """Yield each group's shares, top-box share and expected score."""
        for number, group in enumerate(self.groups):
            observed = self._weights @ self._observed[number]
            found = mean_and_interval(self._weights @ self._draws[number])
            answers = self._answers[number]
            for measure, seen, interval in zip(self._measures, observed, found, strict=True):
                yield self.item, group, None, *measure, answers, seen, *interval, np.nan

    def differences(self, group: str, versus: str) -> Iterator[tuple[Any, ...]]:
        """Yield how far `group` lies above `versus`."""
        pair = [self.groups.index(group), self.groups.index(versus)]
        observed = self._contrasts(*self._observed[pair])
        draws = self._contrasts(*self._draws[pair])
        chances = (draws > 0).mean(axis=1)
        chances[-2:] = (draws[-1] > 0.5).mean()
        measures = [*self._measures, ("higher", None), ("superiority", None)]
        found, answers = mean_and_interval(draws), self._answers[pair].sum()
        for measure, seen, interval, chance in zip(measures, observed, found, chances, strict=True):
            yield self.item, group, versus, *measure, answers, seen, *interval, chance

    def _contrasts(self, a: Floats, b: Floats) -> Floats:
        """Return the difference in each measure, P(A > B), and P(A > B) + P(A = B) / 2."""
        higher, tied = chance_higher(a, b), (a * b).sum(axis=0)
        return np.concatenate([self._weights @ (a - b), [higher, higher + tied / 2]])

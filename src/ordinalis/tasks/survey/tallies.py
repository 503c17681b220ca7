"""One item's answers in each group, and how much they could vary from sample to sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.sample import effective_size
from ordinalis.io.replicates import Units, student_scales

_BLOCK = 4_000_000  # values that are drawn at a time


@dataclass(frozen=True)
class Answered:
    """The rows in which one item was answered."""

    rows: Ints  # their places among all rows
    group: Ints
    answer: Ints
    count: Floats
    weight: Floats  # the survey weight of each of the `count` answers
    shape: tuple[int, int]  # the number of groups, and of possible answers

    def summed(self, values: Floats) -> Floats:
        """Return (groups, answers): the sum of a value that each row has."""
        cell = self.group * self.shape[1] + self.answer
        sums = np.bincount(cell, values, self.shape[0] * self.shape[1])
        return sums.astype(float, copy=False).reshape(self.shape)


class Tallies:
    """Answers of different people, sampled one by one.

    In the Bayesian bootstrap each answer's weight is multiplied by an exponential variable. With
    equal weights their sum is a gamma variable, and the shares are exactly Dirichlet. With unequal
    weights it is taken to be the gamma variable with the same mean and variance.
    """

    def __init__(self, answered: Answered, draws: int, seed: int) -> None:
        self._draws, self._seed = draws, seed
        self._sums = answered.summed(answered.count * answered.weight)
        self._squares = answered.summed(answered.count * answered.weight**2)
        total = self._sums.sum(axis=1)
        self.n = np.bincount(answered.group, answered.count, answered.shape[0])
        self.observed = self._sums / total[:, None]
        self.shares = self.observed
        # How many answers of a simple random sample would tell as much.
        self.effective = effective_size(total, self._squares.sum(axis=1))

    def relative_effects(self, group: int, values: Floats) -> Floats:
        """Return the design effect of each of (measures, answers), over that of `effective`."""
        return np.ones(len(values))

    def draws(self, groups: Sequence[int]) -> Iterator[Floats]:
        """Yield each group's (answers, draws), which sum to about its `effective` size."""
        for group in groups:
            rng = np.random.default_rng([self._seed, 0, group])
            drawn = np.zeros((self.shares.shape[1], self._draws))
            for answer in np.flatnonzero(self._squares[group]):
                shape = effective_size(self._sums[group, answer], self._squares[group, answer])
                mean = self.effective[group] * self.shares[group, answer]
                drawn[answer] = rng.standard_gamma(shape, self._draws) * (mean / shape)
            yield drawn


class ClusteredTallies(Tallies):
    """Answers that vary together: those of one person or one cluster share a bootstrap weight.

    `moves` is `units.bootstrap`. By default the shares are those observed; `adjusted` gives others,
    and each unit's (units, groups, answers) contribution to their error.
    """

    def __init__(
        self,
        answered: Answered,
        units: Units,
        moves: Floats,
        seed: int,
        adjusted: tuple[Floats, Floats] | None = None,
    ) -> None:
        super().__init__(answered, moves.shape[1], seed)
        self._moves, (groups, answers) = moves, answered.shape
        place = (units.of_row[answered.rows] * groups + answered.group) * answers + answered.answer
        sums = np.bincount(place, answered.count * answered.weight, len(units) * groups * answers)
        parts = sums.reshape(len(units), groups, answers) / self._sums.sum(axis=1)[:, None]
        leverage = parts.sum(axis=2)  # each unit's part of each group
        self.shares, contributions = adjusted or (self.observed, _residuals(parts, units))
        self.freedom = np.array([units.degrees_of_freedom(own > 0) for own in leverage.T])
        contributions[:, self.freedom == 0] = 0
        self._contributions = contributions.astype(np.float32)

        # The mean design effect of the answers (Rao and Scott, 1981). Where nobody differs it
        # leans to the cautious end, at which a unit counts as one answer.
        centred = units.centred(contributions).transpose(1, 2, 0)
        self._covariances = centred @ centred.transpose(0, 2, 1)
        variance = np.trace(self._covariances, axis1=1, axis2=2)
        spread, fewest = 1 - np.square(self.shares).sum(axis=1), 1 / (leverage**2).sum(axis=0)
        spread /= np.maximum(1 - 1 / fewest, 0.5)  # unbiased, as the variance is
        found = (spread + 1 / self.effective) / (variance + 1 / (self.effective * fewest))
        self.effective = np.where(self.freedom == 0, 1, np.maximum(found, 1))

    def relative_effects(self, group: int, values: Floats) -> Floats:
        """A measure that hardly varies, such as a rare level's share, leans to 1."""
        shares, effective = self.shares[group], self.effective[group]
        if self.freedom[group] == 0:
            return np.ones(len(values))
        designed = effective * ((values @ self._covariances[group]) * values).sum(axis=1)
        simple = np.square(values - (values @ shares)[:, None]) @ shares
        one_answer = np.ptp(values, axis=1) ** 2 / effective  # its variance, at the far end
        return (designed + one_answer) / (simple + one_answer)

    def draws(self, groups: Sequence[int]) -> Iterator[Floats]:
        """Yield each group's (answers, draws). A rare answer's may fall a little below 0."""
        units, _, answers = self._contributions.shape
        step = max(1, _BLOCK // (answers * self._draws))
        for start in range(0, len(groups), step):
            some = list(groups[start : start + step])
            errors = self._contributions[:, some].reshape(units, -1).T @ self._moves
            for group, error in zip(some, errors.reshape(len(some), answers, -1), strict=True):
                widening = student_scales(int(self.freedom[group]), self._draws, self._seed)
                yield self.effective[group] * (self.shares[group, :, None] + widening * error)


def _residuals(parts: Floats, units: Units) -> Floats:
    """Return each unit's contribution to the error of the observed shares.

    A unit that makes up much of a group draws the shares towards itself, so its residual is
    enlarged as by Bell and McCaffrey (2002). `Units` already allows for an average unit.
    """
    leverage = parts.sum(axis=2, keepdims=True)
    enlarged = np.sqrt((1 - 1 / len(units)) / np.maximum(1 - leverage, 1e-9))
    return (parts - leverage * parts.sum(axis=0)) * np.maximum(enlarged, 1)

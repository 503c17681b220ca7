"""Each wave's shares among everyone in a panel, though some of them missed that wave.

Wave by wave, the answers of those who took part are regressed on their earlier answers, and the
regression fills in for those who did not. With two waves this is the first answers times the
transitions of those who stay. It is right where taking part depends on earlier answers, and cannot
be where it depends on the answer that was not given. The errors come from the jackknife.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.io.reduction.cells import group_rows
from ordinalis.io.replicates import Units
from ordinalis.tasks.survey.tallies import Answered

# The latest answer enters as a straight line, and as a bend at each of so many knots: one at each
# level of a scale from 0 to 10. Their ridge penalties are in people, so a large panel is free to
# follow any transitions, and a small one on a long scale keeps near the line.
_MOST_KNOTS = 11
_LINE_PENALTY, _BEND_PENALTY = 0.5, 4.0
# Newcomers may be unlike the panel, so they count towards a change only from their second wave.
# Where fewer return than these limits, that would waste most of a wave: it is a fresh sample.
_FEWEST_RETURNING, _MOST_NEW_PER_RETURNING = 10, 2
_SPARSEST = 0.05  # the share of the waves that people answer, below which they are no panel
_BLOCK = 2_000_000  # values of the regressors, over all the replicates that are fitted at a time


@dataclass(frozen=True)
class Panel:
    """The distinct histories of answers to one item, and whose they are."""

    answers: tuple[csr_array, ...]  # for each wave, (histories, answers): rows sum to 1 or 0
    present: Bools  # (waves, histories)
    people: Floats  # how many have each history
    weights: csr_array  # (units, histories), averaging 1 a person

    @classmethod
    def of(cls, answered: Answered, person: Ints, units: Units) -> "Panel | None":
        """Return None unless some people answered in several waves, and some missed a wave."""
        (waves, answers), (who, example) = answered.shape, group_rows([person[answered.rows]])
        given = csr_array((answered.count, (who, answered.group)), (len(example), waves))
        attended = (given > 0).sum(axis=1)
        if attended.max() == 1 or attended.min() == waves or attended.mean() < _SPARSEST * waves:
            return None
        # Several answers of one person in one wave are averaged.
        part, place = answered.count / given[who, answered.group], answered.group * answers
        table = csr_array((part, (who, place + answered.answer)), (len(example), waves * answers))
        fingerprint = table @ np.random.default_rng(0).random(waves * answers)
        history, distinct = group_rows([fingerprint])
        weight = answered.weight[example] * given.sum(axis=1) / attended
        shape = len(units), len(distinct)
        unit = units.of_row[answered.rows[example]]
        by_wave = table[distinct].tocsc()
        return cls(
            tuple(by_wave[:, t * answers : (t + 1) * answers].tocsr() for t in range(waves)),
            given[distinct].toarray().T > 0,
            np.bincount(history).astype(float),
            csr_array((weight / weight.mean(), (unit, history)), shape),
        )

    def shares(self, order: Sequence[int], place: Floats, units: Units) -> tuple[Floats, Floats]:
        """Return the (waves, answers) shares, and each unit's contribution to their error.

        `order` lists the waves from first to last, and `place` is each answer's on its scale.
        """
        basis = _basis(place, np.sum([self.people @ own for own in self.answers], axis=0))
        whole = self._filled(self.weights.sum(axis=0)[None], order, basis)[0]
        rows = max(1, _BLOCK // (len(self.people) * basis.shape[1]))
        without = [self._filled(part, order, basis) for part in units.jackknife(self.weights, rows)]
        contributions = (whole - np.concatenate(without)) * (1 - 1 / units.peers)[:, None, None]
        whole = np.maximum(whole, 0)  # a regression can overshoot on a rare answer
        return whole / whole.sum(axis=1, keepdims=True), contributions

    def _filled(self, weights: Floats, order: Sequence[int], basis: Floats) -> Floats:
        """Return (replicates, waves, answers) shares, for (replicates, histories) weights.

        Every regressor is centred on those who have joined and is 0 for the rest, so the intercept
        is the mean of the filled-in answers.
        """
        shares = np.zeros((len(weights), len(order), len(basis)))
        # A constant, the history's two columns, the first answer, and the latest answer's basis.
        regressors = np.zeros((*weights.shape, 4 + basis.shape[1]))
        regressors[..., 0] = 1
        penalty = np.full(regressors.shape[2], _BEND_PENALTY)
        penalty[[0, 1, 3, 4]] = 0, _LINE_PENALTY, _LINE_PENALTY, _LINE_PENALTY
        history, first = np.zeros((*weights.shape, 2)), np.zeros((*weights.shape, 1))
        elapsed = np.zeros((len(self.people), 1))
        for step, wave in enumerate(order):
            here, answers, joined = self.present[wave], self.answers[wave], elapsed[:, 0] > 0
            new = here & ~joined
            returning = self.people[here & joined].sum()
            is_panel = returning >= max(
                _FEWEST_RETURNING, self.people[new].sum() / _MOST_NEW_PER_RETURNING
            )
            used = np.flatnonzero(here & joined if is_panel else here)
            slopes = _ridge(regressors[:, used], answers[used].toarray(), weights[:, used], penalty)
            shares[:, wave] = slopes[:, 0]
            joined = joined | new
            if is_panel:
                # Newcomers move every wave so far alike, which leaves the changes as they were.
                excess = (weights * new) @ answers - (weights @ new)[:, None] * slopes[:, 0]
                shares[:, order[: step + 1]] += (excess / _summed(weights, joined))[:, None]
            if step == len(order) - 1:
                break
            latest = regressors @ (slopes @ basis)
            latest[:, here] = answers[np.flatnonzero(here)] @ basis
            latest -= (shares[:, wave] @ basis)[:, None]
            latest[:, ~joined] = 0
            history += latest[..., :2]
            first[:, new] = latest[:, new, :1]
            elapsed[joined] += 1
            # A short history says less about a person, so its mean is shrunk by one wave.
            earlier = np.concatenate([history / (elapsed + 1), first], axis=2)
            mean = weights[:, None] @ earlier / _summed(weights, joined)[..., None]
            regressors[..., 1:4] = (earlier - mean) * joined[:, None]
            regressors[..., 4:] = latest
        return shares


def _basis(place: Floats, counts: Floats) -> Floats:
    """Return (answers, 2 + knots): the standardised place, its square, and a tent at each knot."""
    centred = place - np.average(place, weights=counts)
    spread = np.sqrt(np.average(centred**2, weights=counts))
    knots = min(round(place.max()) + 1, _MOST_KNOTS)
    distance = np.abs(place[:, None] * (knots - 1) / place.max() - np.arange(knots))
    line = centred / (spread or 1)
    return np.column_stack([line, line**2 / 4, np.maximum(1 - distance, 0)])


def _ridge(regressors: Floats, answers: Floats, weights: Floats, penalty: Floats) -> Floats:
    """Return each replicate's (regressors, answers) coefficients."""
    # The small weight serves a replicate that has lost everyone who answered in this wave.
    weighted = (regressors * (weights[..., None] + 1e-9)).transpose(0, 2, 1)
    return np.linalg.solve(weighted @ regressors + np.diag(penalty), weighted @ answers)


def _summed(weights: Floats, chosen: Bools) -> Floats:
    return np.maximum(weights @ chosen, 1e-9)[:, None]

"""The sum over latent stages, with its derivatives, in one pass.

A state is a stage, or one kind of person at a stage. For each person and state,

    term = net evidence @ log(evidence) - times asked @ cost of a question - misses @ cost of a miss

People who were asked the same questions equally often share a schedule, and so the second product.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import accumulate_log, exp, log
from ordinalis.engine.graph import Addresses, Instructions, Node
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Vector, at_least, splat
from ordinalis.engine.operands import Data, checked_indices, require_shape

RUN = 6  # states whose sums are held in registers at once


class TrialTallies(NamedTuple):
    """What the likelihood needs of each person's trials."""

    times: csr_array  # (people, questions)
    net: Floats  # (people, tasks, states)
    misses: csr_array  # (people, kinds of miss)

    def of(self, people: Ints) -> "TrialTallies":
        return TrialTallies(self.times[people], self.net[people], self.misses[people])


@inner
def _subtract_costs(
    first: int, last: int, place: Indices, count: Doubles, costs: Vector, start: Vector, out: Vector
) -> None:
    """Write `start` less the costs of some entries, for one run of states."""
    a, b, c, d, e, f = start[0], start[1], start[2], start[3], start[4], start[5]
    for entry in range(first, last):
        n, cost = splat(count[entry]), costs + place[entry]
        a, b, c = a - n * cost[0], b - n * cost[1], c - n * cost[2]
        d, e, f = d - n * cost[3], e - n * cost[4], f - n * cost[5]
    out[0], out[1], out[2], out[3], out[4], out[5] = a, b, c, d, e, f


@inner
def _charge_costs(
    first: int, last: int, place: Indices, count: Doubles, d_costs: Vector, shares: Vector
) -> None:
    """The derivative of `_subtract_costs`."""
    a, b, c, d, e, f = shares[0], shares[1], shares[2], shares[3], shares[4], shares[5]
    for entry in range(first, last):
        n, to = splat(count[entry]), d_costs + place[entry]
        to[0], to[1], to[2] = to[0] - n * a, to[1] - n * b, to[2] - n * c
        to[3], to[4], to[5] = to[3] - n * d, to[4] - n * e, to[5] - n * f


@Kernel
def _mixture(
    schedules: int,
    states: int,
    tasks: int,
    prior_at: Indices,
    ends: Indices,
    place: Indices,
    times: Doubles,
    row: Indices,
    people: Doubles,
    logs: Vector,
    d_logs: Vector,
    prior: Vector,
    d_prior: Vector,
    keep: int,
    out: Vector,
) -> None:
    padded = RUN * ((states + RUN - 1) // RUN)
    common, d_common = out + 1, out + (1 + padded)  # of a schedule's people
    terms, share, kept = d_common + padded, d_common + 2 * padded, d_common + 3 * padded
    costs, d_costs = logs + tasks, d_logs + tasks
    for z in range(4 * padded):
        common[z] = 0.0
    total, product = splat(0.0), splat(1.0)
    entry = first_person = 0
    for schedule in range(schedules):
        first_asked, last_asked = entry, int(ends[2 * schedule])
        entry, last_person = last_asked, int(ends[2 * schedule + 1])
        for z in range(states):
            d_common[z] = 0.0
        for z in range(0, states, RUN):
            _subtract_costs(
                first_asked, last_asked, place, times, costs + z, d_common + z, common + z
            )
        for person in range(first_person, last_person):
            own, first_miss, entry = int(row[2 * person]), entry, int(row[2 * person + 1])
            net = person * (1 + states * tasks) + 1  # in `people`, after the count
            count = people[net - 1]
            for z in range(0, states, RUN):
                _subtract_costs(first_miss, entry, place, times, costs + z, common + z, terms + z)
            peak = splat(-np.inf)
            for z in range(states):
                term = terms[z]
                for task in range(tasks):
                    term += people[net + task * states + z] * logs[task]
                terms[z], peak = term, at_least(peak, term)
            whole = splat(0.0)
            for z in range(states):
                terms[z] = term = exp(terms[z] - peak)
                share[z] = term = term * prior[prior_at[z] + own]
                whole += term
            scale = count / whole
            if keep:
                for z in range(states):
                    kept[person * states + z] = share[z] * scale
                continue
            for z in range(states):
                share[z] = term = share[z] * scale
                d_common[z] += term
                d_prior[prior_at[z] + own] += terms[z] * scale
            for task in range(tasks):
                term = d_logs[task]
                for z in range(states):
                    term += people[net + task * states + z] * share[z]
                d_logs[task] = term
            for z in range(0, states, RUN):
                _charge_costs(first_miss, entry, place, times, d_costs + z, share + z)
            total, product = accumulate_log(total + count * peak, product, count, whole)
        for z in range(0, 0 if keep else states, RUN):
            _charge_costs(first_asked, last_asked, place, times, d_costs + z, d_common + z)
        first_person = last_person
    out[0] = total + log(product)


class Mixture(Node):
    """sum(count * log(sum over states of prior * exp(term))), as a fused term of a log density.

    Args:
        logs: each task's log evidence; the costs of questions and then of misses, each with its
            states together; and `RUN` zeros, since the last run of states may pass the end.
        prior: probabilities, as (stages, rows).
        stage_of_state: each state's place among those stages.
        row: each person's row of `prior`.
        tallies: it is quickest if people with equal `times` are together.
        count: how many each person stands for.
        keep: whether to give count * P(state) in place of the sum, for `shares` to return.
    """

    def __init__(
        self,
        logs: Node,
        prior: Node,
        stage_of_state: Ints,
        row: Ints,
        tallies: TrialTallies,
        count: Floats,
        *,
        keep: bool = False,
    ) -> None:
        times, net, misses = tallies
        (people, tasks, states), rows = net.shape, prior.size // (stage_of_state.max() + 1)
        require_shape(
            "the logs", logs.size, tasks + (times.shape[1] + misses.shape[1]) * states + RUN
        )
        require_shape("the states", len(stage_of_state), states)
        checked_indices(row, rows, people)
        self.is_fused, self._keep = not keep, keep
        self._scratch = 4 * RUN * -(-states // RUN)
        super().__init__(1 + (self._scratch + people * states) * keep, [logs, prior])
        self.spare = self._scratch * (not keep)

        # The kernel reads one list of entries: a schedule's questions, then its people's misses.
        is_new = np.r_[True, np.diff((times[1:] != times[:-1]).indptr) > 0]
        questions = times * is_new[:, None]
        entries = csr_array(hstack([questions, misses]))
        entries.eliminate_zeros()
        entries.sort_indices()
        starts = np.flatnonzero(is_new)
        last_asked = entries.indptr[starts] + np.diff(times.indptr)[starts]
        self._sizes = len(starts), states, tasks
        self._data = (
            Data(stage_of_state * rows, np.uint32),
            Data(np.column_stack([last_asked, np.r_[starts[1:], people]]), np.uint32),
            Data(entries.indices * states, np.uint32),
            Data(entries.data, float),
            Data(np.column_stack([row, entries.indptr[1:]]), np.uint32),
            Data(np.column_stack([count, net.reshape(people, tasks * states)]), float),
        )
        self.work = states * (8 * people + entries.nnz)

    def shares(self) -> Node:
        """Return count * P(state), as (people, states)."""
        return self[1 + self._scratch :]

    def forward(self, at: Addresses) -> Instructions:
        yield _mixture(
            *self._sizes,
            *(data.address for data in self._data),
            *(address for x in self.inputs for address in (at.value(x), at.adjoint(x))),
            int(self._keep),
            at.value(self),
        )

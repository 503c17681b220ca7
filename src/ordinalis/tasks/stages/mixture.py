"""The sum over latent stages, with its derivatives, in one pass.

For each person and stage,

    term = log prior + net evidence @ log(evidence) - times asked @ log(normaliser)

People who were asked the same questions equally often share a schedule, and so the last product.
"""

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.elementary import exp, log
from ordinalis.engine.graph import Addresses, Instructions, Node
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Vector, any_lane, at_least, splat
from ordinalis.engine.operands import Data, checked_indices, index_data, require_shape

_MOST_PRODUCT = 1e150  # a running product is folded into the sum long before it could overflow


@Kernel
def _mixture(
    schedules: int,
    stages: int,
    tasks: int,
    ends: Indices,
    question: Indices,
    times: Doubles,
    row: Indices,
    people: Doubles,
    logs: Vector,
    d_logs: Vector,
    rows: int,
    prior: Vector,
    d_prior: Vector,
    share_step: int,
    out: Vector,
) -> None:
    common, d_common, share = out + 1, out + (1 + stages), out + (1 + 2 * stages)
    norms, d_norms = logs + tasks, d_logs + tasks
    total, product = splat(0.0), splat(1.0)
    first_entry = first_person = 0
    for schedule in range(schedules):
        last_entry, last_person = int(ends[2 * schedule]), int(ends[2 * schedule + 1])
        for z in range(stages):
            term = splat(0.0)
            for entry in range(first_entry, last_entry):
                term -= times[entry] * norms[question[entry] + z]
            common[z], d_common[z] = term, 0.0
        for person in range(first_person, last_person):
            own, start = int(row[person]), person * (1 + stages * tasks)
            count, peak = people[start], splat(-np.inf)
            for z in range(stages):
                term = common[z] + prior[z * rows + own]
                for task in range(tasks):
                    term += people[start + 1 + task * stages + z] * logs[task]
                share[z], peak = term, at_least(peak, term)
            whole = splat(0.0)
            for z in range(stages):
                term = exp(share[z] - peak)
                share[z], whole = term, whole + term
            scale = count / whole
            for z in range(stages):
                share[z] = term = share[z] * scale
                d_common[z] += term
                d_prior[z * rows + own] += term
            for task in range(tasks):
                term = d_logs[task]
                for z in range(stages):
                    term += people[start + 1 + task * stages + z] * share[z]
                d_logs[task] = term
            share = share + share_step
            total += count * peak
            if count == 1.0:  # people whose count is 1 share one logarithm
                product *= whole
                if not any_lane(product > _MOST_PRODUCT):
                    continue
                whole, product = product, splat(1.0)
            total += count * log(whole)
        for z in range(stages):
            term = d_common[z]
            for entry in range(first_entry, last_entry):
                d_norms[question[entry] + z] -= times[entry] * term
        first_entry, first_person = last_entry, last_person
    out[0] = total + log(product)


class Mixture(Node):
    """sum(count * logsumexp(term)), as a fused term of a log density.

    Args:
        logs: each task's log evidence, then the log normalisers as (questions, stages).
        prior: log probabilities, as (stages, rows).
        row: each person's row of `prior`.
        times: (schedules, questions).
        schedule: each person's row of `times`. It is quickest with equal ones together.
        net: (people, tasks, stages).
        count: how many each person stands for.
        keep: whether to follow the sum with count * P(stage), which `shares` then returns.
            The node is then for its values only, and has no derivative.
    """

    def __init__(
        self,
        logs: Node,
        prior: Node,
        row: Ints,
        times: csr_array,
        schedule: Ints,
        net: Floats,
        count: Floats,
        *,
        keep: bool = False,
    ) -> None:
        people, self._tasks, self._stages = net.shape
        require_shape("the logs", logs.size, self._tasks + times.shape[1] * self._stages)
        checked_indices(schedule, times.shape[0], people)
        self.is_fused = not keep
        space = self._stages * (2 + (people if keep else 1))
        super().__init__(1 + space * keep, [logs, prior])
        self.spare, self._share_step = space * (not keep), self._stages * keep
        ends = np.append(np.flatnonzero(np.diff(schedule)) + 1, people)
        asked = times[schedule[ends - 1]]
        self._data = (
            Data(np.column_stack([asked.indptr[1:], ends]), np.uint32),
            Data(asked.indices * self._stages, np.uint32),
            Data(asked.data, float),
            index_data(row, prior.size // self._stages, people),
            Data(np.column_stack([count, net.reshape(people, -1)]), float),
        )
        self.work = self._stages * (8 * people + 2 * asked.nnz)

    def shares(self) -> Node:
        """Return count * P(stage), as (people, stages)."""
        return self[1 + 2 * self._stages :]

    def forward(self, at: Addresses) -> Instructions:
        logs, prior = self.inputs
        yield _mixture(
            len(self._data[0].array),
            self._stages,
            self._tasks,
            *(data.address for data in self._data),
            at.value(logs),
            at.adjoint(logs),
            prior.size // self._stages,
            at.value(prior),
            at.adjoint(prior),
            self._share_step,
            at.value(self),
        )

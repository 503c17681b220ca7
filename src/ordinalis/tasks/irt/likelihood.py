"""The log likelihood of patterns of answers, with each person's traits summed out over a grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine import arithmetic
from ordinalis.engine.graph import Addresses, Instructions, Node, Operand, concatenate
from ordinalis.engine.lanes import BYTES
from ordinalis.engine.operands import Data, checked_indices
from ordinalis.tasks.irt.parameters import Measurement, Parameters
from ordinalis.tasks.irt.products import collect_weights, fill_table, sum_one_trait
from ordinalis.tasks.irt.propagation import KEPT, scratch_size, sum_traits
from ordinalis.tasks.irt.questionnaire import SKIPPED, Patterns

_CHUNK = 12_000  # patterns with one table: enough to share its rows, and few enough for the cache
_MOST_MERGES = 3  # rounds, so a row of the table stands for at most eight answers
_ROW_COST = 3  # of making a row and collecting its weights, against using it once


class Mode(IntEnum):
    """What a sum over the traits gives."""

    DERIVATIVES = 0
    MOMENTS = 1
    CORRECTED = 2  # the moments, and a sum with the correction for correlated traits


@dataclass(frozen=True)
class Rule:
    """The trapezoid rule for each pattern and trait, over nodes at whole multiples of `step`."""

    step: float
    middle: Ints  # (patterns, traits): the multiple in the middle of the nodes
    reach: Ints  # the number of nodes on either side of that
    sites: Floats  # (patterns, traits, 2): where expectation propagation starts
    passes: int  # of expectation propagation

    @property
    def extent(self) -> tuple[int, int]:
        """The first multiple in use, and one past the last."""
        return int((self.middle - self.reach).min()), int((self.middle + self.reach).max()) + 1

    def take(self, chosen: Ints) -> "Rule":
        own = {name: getattr(self, name)[chosen] for name in ("middle", "reach", "sites")}
        return replace(self, **own)

    def chunks(self) -> list[Ints]:
        """Return the patterns in batches, each over few nodes, and with like ones together."""
        order = np.lexsort([self.reach[:, 0], self.middle[:, 0]])
        return np.array_split(order, -(-len(order) // _CHUNK))


class Grid:
    """The logs of the chances of all answers at the nodes of a rule.

    After the curves' rows comes one of zeros, for a skipped answer. With one trait, a row for each
    group's distribution follows.
    """

    def __init__(self, model: Measurement, parameters: Parameters, rule: Rule) -> None:
        self.model, (self.first, end) = model, rule.extent
        nodes = rule.step * np.arange(self.first, end)
        self.nodes, self.skipped = len(nodes), int(model.first_row[-1])
        self.priors, self.normalisers = parameters.populations()
        rows: list[Operand] = [model.log_chances(parameters, nodes), np.zeros(len(nodes))]
        if len(model.questionnaire.traits) == 1:
            for at in range(0, self.priors.size, 2):
                linear, square = self.priors[at] * nodes, self.priors[at + 1] * (nodes**2 / 2)
                rows.append(linear - square + np.log(rule.step))
        self.logs = concatenate(rows)

    def rows(self, patterns: Patterns, trait: int) -> Iterator[Ints]:
        """Yield each pattern's row for each item of a trait."""
        for item in self.model.questionnaire.items_of(trait):
            first = self.model.first_row[self.model.curve_of[item, patterns.group]]
            answer = patterns.answers[item]
            yield np.where(answer == SKIPPED, self.skipped, first + answer)

    def normaliser(self, patterns: Patterns) -> Node:
        """Return what must be taken from the `TraitSums` of these patterns."""
        people = np.bincount(patterns.group, patterns.count, self.normalisers.size)
        return self.normalisers.dot(people)


class TraitSums(Node):
    """sum(count * log P(answers)), but for `Grid.normaliser`, as a fused term of a log density.

    In the other modes it has no derivative, and (patterns, traits, KEPT) figures follow the sum.
    """

    def __init__(self, grid: Grid, patterns: Patterns, rule: Rule, mode: Mode) -> None:
        self._patterns, self._traits = rule.middle.shape
        self._mode, self._passes, self._nodes = mode, rule.passes, grid.nodes
        self.is_fused = mode is Mode.DERIVATIVES
        self._is_direct = self.is_fused and self._traits == 1
        super().__init__(
            1 if self.is_fused else 1 + KEPT * rule.middle.size, [grid.logs, grid.priors]
        )
        first, end = rule.extent
        self._offset, self._span = first - grid.first, end - first
        checked_indices([self._offset, self._offset + self._span - 1], grid.nodes)
        checked_indices(patterns.group, grid.normalisers.size, self._patterns)

        self._answers, widths = grid.logs.size // grid.nodes, 2 * rule.reach + 1
        table, places = _Table(self._answers, grid.skipped), []
        for t in range(self._traits):
            rows = list(grid.rows(patterns, t))
            if self._is_direct:
                rows.append(grid.skipped + 1 + patterns.group)
            merged = table.merged(rows, int(widths[:, t].sum() / (_ROW_COST * self._span)))
            start = rule.middle[:, t] - rule.reach[:, t] - first
            places.append([row * self._span + start for row in merged])
        columns = [column for own in places for column in own]
        head = [widths[:, 0]] if self._is_direct else [patterns.group, *widths.T]
        self._columns, self._rows = len(columns), table.rows
        self._pairs = Data(np.concatenate(table.pairs), np.uint32)
        self._records = Data(np.column_stack([*head, *columns]), np.uint32)
        self._ends = Data(np.cumsum([len(head), *map(len, places)]), np.uint32)
        by_trait = np.dstack([rule.step * rule.middle, rule.sites]).reshape(self._patterns, -1)
        numbers = np.r_[rule.step, np.column_stack([patterns.count, by_trait]).ravel()]
        self._numbers = Data(patterns.count if self._is_direct else numbers, float)
        self.spare = 2 * self._rows * self._span + scratch_size(self._traits, self._span)
        passes = 0 if self._is_direct else 4 * rule.passes
        self.work = self.spare + int(widths.sum() * (len(columns) / self._traits + passes))

    def forward(self, at: Addresses) -> Instructions:
        logs, priors = self.inputs
        out, size = at.value(self), self._rows * self._span
        table = out + self.size * BYTES
        weights, scratch = table + size * BYTES, table + 2 * size * BYTES
        combined, offset = self._rows - self._answers, self._offset * BYTES
        layout = self._answers, combined, self._pairs.address, self._span, self._nodes
        data = self._records.address, self._numbers.address, table, weights
        yield fill_table(*layout, at.value(logs) + offset, table)
        if self.is_fused:
            yield arithmetic.clear(size, weights)
        if self._is_direct:
            yield sum_one_trait(self._patterns, self._columns, *data, scratch, out)
        else:
            sizes = self._patterns, self._traits, self._span, self._passes, int(self._mode)
            prior = at.value(priors), at.adjoint(priors)
            yield sum_traits(*sizes, self._ends.address, *data, *prior, scratch, out)
        if self.is_fused:
            yield collect_weights(*layout, at.adjoint(logs) + offset, weights)


class _Table:
    """Numbers the combinations of answers that are worth a row of their own."""

    def __init__(self, answers: int, skipped: int) -> None:
        self.rows, self._skipped = answers, skipped
        self.pairs: list[Ints] = [np.zeros((0, 2), np.intp)]

    def merged(self, columns: list[Ints], most: int) -> list[Ints]:
        """Return two or more columns of rows with the same product, adding `most` rows a merge."""
        for _ in range(_MOST_MERGES):
            waiting, columns = columns, []
            while waiting:
                may_merge = len(waiting) > 1 and len(waiting) + len(columns) > 2
                if may_merge and (both := self._combined(waiting[0], waiting[1], most)) is not None:
                    columns, waiting = [*columns, both], waiting[2:]
                else:
                    columns, waiting = [*columns, waiting[0]], waiting[1:]
        return columns + [np.full_like(columns[0], self._skipped)] * (2 - len(columns))

    def _combined(self, left: Ints, right: Ints, most: int) -> Ints | None:
        distinct, which = np.unique(left * self.rows + right, return_inverse=True)
        if len(distinct) > most:
            return None
        self.pairs.append(np.column_stack(np.divmod(distinct, self.rows)))
        self.rows += len(distinct)
        return self.rows - len(distinct) + which

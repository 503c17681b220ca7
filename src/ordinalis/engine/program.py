"""A graph laid out in memory as kernel calls: forward for its value, backward for its gradient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine import arithmetic
from ordinalis.engine.graph import ONE, Node, add, copy, serials, total
from ordinalis.engine.instructions import Instruction, Kernel, assemble, execute
from ordinalis.engine.lanes import BYTES, WIDTH, Vector, allocate
from ordinalis.engine.memory import (
    Memory,
    ancestors,
    differentiated,
    in_place_nodes,
    is_movable,
    place,
    runs_read,
    stored_nodes,
)
from ordinalis.engine.operands import require_shape
from ordinalis.engine.shards import Helpers, SharedShards

_CALL_WORK = 10  # of calling a kernel, in the units of `Node.work`
_MOST_SHARDS = 16  # each has its own adjoints to clear and merge, even on one thread


class Chunk:
    """A term of the log density that is differentiated at once, while its nodes are in the cache.

    The nodes that `build` makes are the chunk's own, and it reuses their memory for the next chunk.
    Older nodes that they read are `borrowed`. A vector counts as the sum of its elements.
    """

    def __init__(self, build: Callable[[], Node]) -> None:
        first = next(serials)
        term = build()
        # The term's adjoint will be the constant 1, so it must be a scalar with memory of its own.
        is_own_scalar = term.size == 1 and term.serial > first and bool(stored_nodes([term]))
        self.term = term if is_own_scalar else term.sum()
        self.own = ancestors([self.term], first)
        used = (x for node in self.own for x in node.inputs if x.serial < first)
        self.borrowed = list(dict.fromkeys(used))


def _own_nodes(chunks: Sequence[Chunk]) -> list[Node]:
    return [node for chunk in chunks for node in chunk.own]


@dataclass(frozen=True)
class Graph:
    """A function of `point`: a log density, in `terms` and `shards`, and perhaps an `output`.

    Shards may run on different threads. Their number is set by the data, never by the threads, and
    they are summed in order, so the result is the same to the last bit on any machine's core count.
    """

    point: Node
    terms: Sequence[Node] = ()
    shards: Sequence[Sequence[Chunk]] = ()
    output: Node | None = None


def shard_count(affordable: int) -> int:
    """Return how many shards to make: a power of two, which spreads evenly over most machines."""
    most = min(max(affordable, 1), _MOST_SHARDS)
    return 2 ** (most.bit_length() - 1)


@Kernel
def _run_each(
    code: int,
    length: int,
    count: int,
    size: int,
    points: Vector,
    point: Vector,
    result_size: int,
    result: Vector,
    results: Vector,
) -> None:
    """Copy each of `count` points to `point`, run the code, and collect what is at `result`."""
    for item in range(count):
        for i in range(size):
            point[i] = points[item * size + i]
        execute(code, length)
        for i in range(result_size):
            results[item * result_size + i] = result[i]


class Program:
    """A runnable graph, for one thread at a time.

    With `then`, the graph's output is that program's point and their log densities add, which makes
    this a change of variables. `helpers` take some of the shards. `poll` is called before each
    evaluation from Python, and may raise to cut a long set-up short.
    """

    def __init__(
        self,
        graph: Graph,
        then: "Program | None" = None,
        helpers: Helpers | None = None,
        poll: Callable[[], None] = lambda: None,
    ) -> None:
        self._poll: Callable[[], None] = poll if then is None else then._poll
        self.graph, self.then, self.size = graph, then, graph.point.size
        self._kept: list[object] = []
        self._total = total(graph.terms)
        self._output = graph.output
        borrowed = [x for shard in graph.shards for chunk in shard for x in chunk.borrowed]
        outputs = [] if self._output is None else [self._output]
        self._nodes = ancestors([graph.point, self._total, *outputs, *borrowed])
        self._helpers = helpers
        self._validate()
        self._lay_out([*outputs, *borrowed])

    def copy(self, helpers: Helpers | None = None) -> "Program":
        """Return the same program with memory of its own, for another thread."""
        return Program(self.graph, self.then and self.then.copy(helpers), helpers, self._poll)

    def _validate(self) -> None:
        point, chunks = self.graph.point, [chunk for shard in self.graph.shards for chunk in shard]
        nodes = [*self._nodes, *_own_nodes(chunks)]
        if type(point) is not Node or any(type(x) is Node and x is not point for x in nodes):
            raise ValueError("a graph has one input, a bare Node, which is its point")
        outside_the_sum = [*(x for chunk in chunks for x in chunk.borrowed), self._output or ONE]
        if any(node.fused_terms for node in outside_the_sum):
            raise ValueError("a fused log likelihood can only be a term of its own graph or chunk")
        if self.then is not None:
            size = 0 if self._output is None else self._output.size
            require_shape("the output, which is the next program's point,", size, self.then.size)

    def _lay_out(self, read_elsewhere: list[Node]) -> None:
        """Give each node the addresses of its value and its adjoint."""
        point, at = self.graph.point, Memory({}, {self._total: ONE.address})
        self._memory, in_place = at, in_place_nodes(self._nodes, read_elsewhere)
        # `then` clears its gradient when it starts, which would wipe what was added there earlier.
        adds_early = bool(self.graph.shards or self._total.fused_terms)
        if self.then and self._output and is_movable(self._output) and not adds_early:
            at.values[self._output] = self.then.point
            at.adjoints[self._output] = self.then.result + BYTES
        placed = {point, *at.adjoints, *in_place}
        allocated = [point, *(node for node in stored_nodes(self._nodes) if node not in placed)]
        # The total's adjoint is the constant 1, and its value heads the adjoints instead, so that
        # the log density and the gradient are one run of memory.
        self._cleared = 1 + sum(node.size for node in differentiated(allocated))
        self.result: int = self._reserve(self._cleared)
        self.point: int = self._reserve(sum(node.size + node.spare for node in allocated))
        at.values[self._total] = self.result
        place(at.adjoints, ((n, n.size) for n in differentiated(allocated)), self.result + BYTES)
        place(at.values, ((node, node.size + node.spare) for node in allocated), self.point)
        for node, (reader, start) in in_place.items():
            at.values[node] = at.values[reader] + start * BYTES
            at.adjoints[node] = at.adjoints[reader] + start * BYTES

    def _reserve(self, size: int) -> int:
        self._kept.append(block := allocate(size))
        return int(block.ctypes.data)

    @cached_property
    def _instructions(self) -> list[Instruction]:
        at = self._memory
        code = [arithmetic.clear(self._cleared, self.result)]
        code += [call for node in self._nodes for call in node.forward(at)]
        code += self._shard_calls()
        if self.then is not None and self._output is not None:
            code += copy(self.then.size, at.value(self._output), self.then.point)
            code += self.then._instructions
            code += add(1, self.then.result, self.result)
            code += add(self.then.size, self.then.result + BYTES, at.adjoint(self._output))
        return code + [call for node in reversed(self._nodes) for call in node.backward(at)]

    @cached_property
    def code(self) -> Ints:
        """The calls that leave the log density at `result`, and the gradient just after it."""
        return assemble(self._instructions)

    @cached_property
    def work(self) -> int:
        """A rough cost of one gradient, in element operations, that no clock enters."""
        chunks = (node for shard in self.graph.shards for chunk in shard for node in chunk.own)
        own = sum(node.work + _CALL_WORK for node in stored_nodes([*self._nodes, *chunks]))
        return own + (self.then.work if self.then else 0)

    def _shard_calls(self) -> list[Instruction]:
        shards = self.graph.shards
        if len(shards) < 2:
            return [
                c for chunks in shards for c in self._chunk_calls(chunks, self._memory, self.result)
            ]
        runs = [runs_read(_own_nodes(chunks), self._memory) for chunks in shards]
        sizes = [1 + sum(own[-1].stop - own[0].start for own in each.values()) for each in runs]
        if self._helpers is None:
            sums = self._reserve(max(sizes))  # each takes its turn, so this stays in the cache
            in_turn = (self._isolated_shard(*each, sums) for each in zip(shards, runs, strict=True))
            return [call for body, merge in in_turn for call in body + merge]
        calls = map(self._isolated_shard, shards, runs, map(self._reserve, sizes))
        bodies, merges = zip(*calls, strict=True)
        self._kept.append(shared := SharedShards(bodies, self._helpers))
        return [shared.call, *(call for merge in merges for call in merge)]

    def _isolated_shard(
        self, chunks: Sequence[Chunk], runs: dict[Node, list[range]], sums: int
    ) -> tuple[list[Instruction], list[Instruction]]:
        """Return a shard's calls, which write to its own `sums`, and the calls that merge those."""
        adjoints: dict[Node, int] = {}
        spans = ((node, own[-1].stop - own[0].start) for node, own in runs.items())
        place(adjoints, spans, sums + BYTES)
        clear, merge = [arithmetic.clear(1, sums)], [*add(1, sums, self.result)]
        for node, own in runs.items():
            adjoints[node] -= own[0].start * BYTES
            for run in own:
                offset = run.start * BYTES
                clear.append(arithmetic.clear(len(run), adjoints[node] + offset))
                merge += add(len(run), adjoints[node] + offset, self._memory.adjoint(node) + offset)
        memory = Memory(self._memory.values, adjoints)
        return clear + self._chunk_calls(chunks, memory, sums), merge

    def _chunk_calls(self, chunks: Sequence[Chunk], shared: Memory, out: int) -> list[Instruction]:
        """Return the calls that add each chunk to `out`, and its derivatives to `shared`."""
        needs = (sum(2 * n.size + n.spare for n in stored_nodes(chunk.own)) for chunk in chunks)
        scratch = self._reserve(max(needs))
        code: list[Instruction] = []
        for chunk in chunks:
            at, stored = Memory(dict(shared.values), dict(shared.adjoints)), stored_nodes(chunk.own)
            size = sum(node.size for node in differentiated(stored))
            place(at.adjoints, ((n, n.size) for n in differentiated(stored)), scratch)
            place(at.values, ((n, n.size + n.spare) for n in stored), scratch + size * BYTES)
            at.adjoints[chunk.term] = ONE.address
            code.append(arithmetic.clear(size, scratch))
            code += [call for node in chunk.own for call in node.forward(at)]
            code += [call for node in reversed(chunk.own) for call in node.backward(at)]
            code += add(1, at.value(chunk.term), out)
        return code

    def _run_at_each(
        self, code: Ints, points: Floats, result: int, size: int, out: Floats | None = None
    ) -> Floats:
        require_shape("a point in lanes", points.shape[1:], (self.size, WIDTH))
        results = np.empty((len(points), size, WIDTH)) if out is None else out
        require_shape("the room for results", results.shape, (len(points), size, WIDTH))
        points = np.ascontiguousarray(points, dtype=float)
        inputs = (len(points), self.size, points.ctypes.data, self.point)
        _run_each.run(code.ctypes.data, len(code), *inputs, size, result, results.ctypes.data)
        return results

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the log density and the gradient at each row of `points`."""
        self._poll()
        results = self._run_at_each(self.code, to_lanes(points), self.result, 1 + self.size)
        rows = from_lanes(results)[: len(points)]
        return rows[:, 0], rows[:, 1:]

    @cached_property
    def _output_code(self) -> Ints:
        nodes = ancestors([] if self._output is None else [self._output])
        return assemble([call for node in nodes for call in node.forward(self._memory)])

    def output_of_lanes(self, points: Floats, out: Floats | None = None) -> Floats:
        """Return the graph's output at points of shape (count, size, WIDTH), in the same form.

        `out`, if given, is a contiguous array of doubles to put it in.
        """
        assert self._output is not None
        output = self._memory.value(self._output)
        return self._run_at_each(self._output_code, points, output, self._output.size, out)

    @cached_property
    def _inward_code(self) -> Ints:
        """The calls that carry the point through every change of variables."""
        if self.then is None or self._output is None:
            return assemble([])
        handing = copy(self.then.size, self._memory.value(self._output), self.then.point)
        return np.vstack([self._output_code, assemble(list(handing)), self.then._inward_code])

    def innermost(self, points: Floats) -> Floats:
        """Apply every change of variables to points in lanes, giving the last program's points."""
        last = self
        while last.then is not None:
            last = last.then
        return self._run_at_each(self._inward_code, points, last.point, last.size)

    def output(self, points: Floats) -> Floats:
        """Return the graph's output at each row of `points`."""
        return from_lanes(self.output_of_lanes(to_lanes(points)))[: len(points)]


def to_lanes(rows: Floats) -> Floats:
    """Return (count, size) as (groups, size, WIDTH), with the last row filling any spare lanes."""
    groups = -(-len(rows) // WIDTH)
    filled = rows.take(np.arange(groups * WIDTH), axis=0, mode="clip")
    return filled.reshape(groups, WIDTH, rows.shape[1]).transpose(0, 2, 1)


def from_lanes(lanes: Floats) -> Floats:
    """Return (groups, size, WIDTH) as (groups * WIDTH, size)."""
    return lanes.transpose(0, 2, 1).reshape(len(lanes) * WIDTH, lanes.shape[1])

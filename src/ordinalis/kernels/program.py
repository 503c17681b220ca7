"""A graph laid out in memory as kernel calls: forward for its value, backward for its gradient."""

import ctypes
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.kernels import arithmetic
from ordinalis.kernels.graph import ONE, Constant, Node, View, add, copy, serials, total
from ordinalis.kernels.instructions import Instruction, Kernel, assemble, execute
from ordinalis.kernels.lanes import BYTES, WIDTH, Vector, allocate

_CALL_WORK = 10
_MOST_SHARDS = 16


class Part:
    """A term of the log density that is differentiated at once, while its nodes are in the cache.

    The nodes that `build` makes are the part's own, and it reuses their memory for the next part.
    """

    def __init__(self, build: Callable[[], Node]) -> None:
        first = next(serials)
        self.term = build()
        self.own = _ancestors([self.term], first)
        used = (x for node in self.own for x in node.inputs if x.serial < first)
        self.borrowed = list(dict.fromkeys(used))


@dataclass(frozen=True)
class Graph:
    """A function of `point`: a log density, in `terms` and `shards`, and perhaps an `output`.

    Shards may run on different threads. Their number is set by the data, never by the threads, and
    they are summed in order, so the result is the same to the last bit on any machine's core count.
    """

    point: Node
    terms: Sequence[Node] = ()
    shards: Sequence[Sequence[Part]] = ()
    output: Node | None = None


def shard_count(affordable: int) -> int:
    """Return how many shards to make: a power of two, which spreads evenly over most machines."""
    return 1 << min(max(affordable, 1), _MOST_SHARDS).bit_length() - 1


def _ancestors(roots: Iterable[Node], first: int = 0) -> list[Node]:
    """Return the nodes that the roots depend on, from serial `first` on, inputs before users."""
    found: set[Node] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node not in found and node.serial >= first:
            found.add(node)
            waiting.extend(node.inputs)
    return sorted(found, key=lambda node: node.serial)


def _stored(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if not isinstance(node, View | Constant)]


def _differentiated(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.differentiated]


def _whole(node: Node) -> Node:
    return node.inputs[0] if isinstance(node, View) else node


class _Memory:
    """The addresses of nodes."""

    def __init__(self, values: dict[Node, int], adjoints: dict[Node, int]) -> None:
        self.values, self.adjoints = values, adjoints

    def value(self, node: Node) -> int:
        if isinstance(node, View):
            return self.value(node.inputs[0]) + node.start * BYTES
        return node.address if isinstance(node, Constant) else self.values[node]

    def adjoint(self, node: Node) -> int:
        if isinstance(node, View):
            return self.adjoint(node.inputs[0]) + node.start * BYTES
        return node.sink.ctypes.data if isinstance(node, Constant) else self.adjoints[node]


def _place(addresses: dict[Node, int], sizes: Iterable[tuple[Node, int]], start: int) -> None:
    for node, size in sizes:
        addresses[node] = start
        start += size * BYTES


def _lodgers(nodes: Sequence[Node], read_elsewhere: Iterable[Node]) -> dict[Node, tuple[Node, int]]:
    """Return the nodes that can live in the memory of their only reader, hosts first."""
    readers = Counter([*(x for node in nodes for x in node.inputs), *read_elsewhere])
    return {
        x: (host, start)
        for host in reversed(nodes)
        for x, start in host.lodgings()
        if readers[x] == 1 and _is_movable(x)
    }


def _is_movable(node: Node) -> bool:
    return bool(node.inputs) and not node.spare and not isinstance(node, View)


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
    for item in range(count):
        for i in range(size):
            point[i] = points[item * size + i]
        execute(code, length)
        for i in range(result_size):
            results[item * result_size + i] = result[i]


class Program:
    """A runnable graph, for one thread at a time.

    With `then`, the graph's output is that program's point and their log densities add, which makes
    this a change of variables. `pool` runs the shards side by side. `poll` is called before each
    evaluation from Python, and may raise to cut a long set-up short.
    """

    def __init__(
        self,
        graph: Graph,
        then: "Program | None" = None,
        pool: Executor | None = None,
        poll: Callable[[], None] = lambda: None,
    ) -> None:
        self._poll: Callable[[], None] = poll if then is None else then._poll
        self.graph, self.then, self.size = graph, then, graph.point.size
        self._kept: list[object] = []
        self._total = total(graph.terms)
        self._output = graph.output
        borrowed = [x for shard in graph.shards for part in shard for x in part.borrowed]
        outputs = [] if self._output is None else [self._output]
        self._nodes = _ancestors([graph.point, self._total, *outputs, *borrowed])
        self._pool = pool
        self._lay_out([*outputs, *borrowed])

    def _lay_out(self, read_elsewhere: list[Node]) -> None:
        point, at = self.graph.point, _Memory({}, {self._total: ONE.address})
        self._memory, lodgers = at, _lodgers(self._nodes, read_elsewhere)
        if self.then is not None and self._output is not None and _is_movable(self._output):
            at.values[self._output] = self.then.point
            at.adjoints[self._output] = self.then.result + BYTES
        placed = {point, *at.adjoints, *lodgers}
        housed = [point, *(node for node in _stored(self._nodes) if node not in placed)]
        # The total's adjoint is the constant 1, and its value heads the adjoints instead, so that
        # the log density and the gradient are one run of memory.
        self._cleared = 1 + sum(node.size for node in _differentiated(housed))
        self.result: int = self._reserve(self._cleared)
        self.point: int = self._reserve(sum(node.size + node.spare for node in housed))
        at.values[self._total] = self.result
        _place(at.adjoints, ((n, n.size) for n in _differentiated(housed)), self.result + BYTES)
        _place(at.values, ((node, node.size + node.spare) for node in housed), self.point)
        for node, (host, start) in lodgers.items():
            at.values[node] = at.values[host] + start * BYTES
            at.adjoints[node] = at.adjoints[host] + start * BYTES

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
        parts = (node for shard in self.graph.shards for part in shard for node in part.own)
        own = sum(node.work + _CALL_WORK for node in _stored([*self._nodes, *parts]))
        return own + (self.then.work if self.then else 0)

    def _shard_calls(self) -> list[Instruction]:
        shards = self.graph.shards
        if len(shards) < 2:
            return [
                c for parts in shards for c in self._part_calls(parts, self._memory, self.result)
            ]
        bodies, merges = zip(*map(self._isolated, shards), strict=True)
        merge = [call for calls in merges for call in calls]
        if self._pool is None:
            return [call for body in bodies for call in body] + merge
        tables, pool = [assemble(body) for body in bodies], self._pool

        def run_shard(table: Ints) -> None:
            _run_each.run(table.ctypes.data, len(table), 1)

        # Python's pool costs tens of microseconds a gradient, and lets idle threads sleep.
        spread = ctypes.CFUNCTYPE(None)(lambda: list(pool.map(run_shard, tables)))
        self._kept.append(spread)
        return [(ctypes.cast(spread, ctypes.c_void_p).value or 0,), *merge]

    def _isolated(self, parts: Sequence[Part]) -> tuple[list[Instruction], list[Instruction]]:
        """Return a shard's calls, which write to its own sums, and the calls that merge those."""
        spans: dict[Node, tuple[int, int]] = {}
        for part in parts:
            for x in (x for node in part.own if not isinstance(node, View) for x in node.inputs):
                whole, start = _whole(x), x.start if isinstance(x, View) else 0
                if whole in self._memory.adjoints:
                    low, high = spans.get(whole, (start, start))
                    spans[whole] = min(low, start), max(high, start + x.size)
        size = 1 + sum(high - low for low, high in spans.values())
        sums = self._reserve(size)
        adjoints: dict[Node, int] = {}
        _place(adjoints, ((node, high - low) for node, (low, high) in spans.items()), sums + BYTES)
        merge = [*add(1, sums, self.result)]
        for node, (low, high) in spans.items():
            merge += add(high - low, adjoints[node], self._memory.adjoint(node) + low * BYTES)
            adjoints[node] -= low * BYTES
        memory = _Memory(self._memory.values, adjoints)
        return [arithmetic.clear(size, sums), *self._part_calls(parts, memory, sums)], merge

    def _part_calls(self, parts: Sequence[Part], shared: _Memory, out: int) -> list[Instruction]:
        needs = (sum(2 * n.size + n.spare for n in _stored(part.own)) for part in parts)
        scratch = self._reserve(max(needs))
        code: list[Instruction] = []
        for part in parts:
            at, stored = _Memory(dict(shared.values), dict(shared.adjoints)), _stored(part.own)
            size = sum(node.size for node in _differentiated(stored))
            _place(at.adjoints, ((n, n.size) for n in _differentiated(stored)), scratch)
            _place(at.values, ((n, n.size + n.spare) for n in stored), scratch + size * BYTES)
            at.adjoints[part.term] = ONE.address
            code.append(arithmetic.clear(size, scratch))
            code += [call for node in part.own for call in node.forward(at)]
            code += [call for node in reversed(part.own) for call in node.backward(at)]
            code += add(1, at.value(part.term), out)
        return code

    def _each(self, code: Ints, points: Floats, result: int, size: int) -> Floats:
        results = np.empty((len(points), size, WIDTH))
        points = np.ascontiguousarray(points)
        inputs = (len(points), self.size, points.ctypes.data, self.point)
        _run_each.run(code.ctypes.data, len(code), *inputs, size, result, results.ctypes.data)
        return results

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the log density and the gradient at each row of `points`."""
        self._poll()
        results = self._each(self.code, to_lanes(points), self.result, 1 + self.size)
        rows = from_lanes(results)[: len(points)]
        return rows[:, 0], rows[:, 1:]

    @cached_property
    def _output_code(self) -> Ints:
        nodes = _ancestors([] if self._output is None else [self._output])
        return assemble([call for node in nodes for call in node.forward(self._memory)])

    def output_of_lanes(self, points: Floats) -> Floats:
        """Return the graph's output at points of shape (count, size, WIDTH), in the same form."""
        assert self._output is not None
        output = self._memory.value(self._output)
        return self._each(self._output_code, points, output, self._output.size)

    def innermost(self, points: Floats) -> Floats:
        """Return the points, in lanes too, that these stand for after every change of variables."""
        return points if self.then is None else self.then.innermost(self.output_of_lanes(points))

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

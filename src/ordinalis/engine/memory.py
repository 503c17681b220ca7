"""Which nodes of a graph need memory, which can share it, and where each lies."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ordinalis.engine.graph import Constant, Node, View
from ordinalis.engine.lanes import BYTES

_BRIDGED = 64  # unread elements between two runs, which cost less than another call


def ancestors(roots: Iterable[Node], first: int = 0) -> list[Node]:
    """Return the nodes that the roots depend on, from serial `first` on, inputs before users."""
    found: set[Node] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node not in found and node.serial >= first:
            found.add(node)
            waiting.extend(node.inputs)
    return sorted(found, key=lambda node: node.serial)


def stored_nodes(nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes that a program finds memory for."""
    return [node for node in nodes if not isinstance(node, View | Constant)]


def differentiated(nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes that need an adjoint."""
    return [node for node in nodes if node.differentiated]


def viewed_node(node: Node) -> Node:
    """Return the node that a view looks into. Any other node is its own."""
    return node.inputs[0] if isinstance(node, View) else node


class Memory:
    """The addresses of the nodes' values and adjoints."""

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


def runs_read(readers: Iterable[Node], shared: Memory) -> dict[Node, list[range]]:
    """Return the runs that some nodes read of each shared node, in order and not touching."""
    read: dict[Node, set[tuple[int, int]]] = {}
    for x in (x for node in readers if not isinstance(node, View) for x in node.inputs):
        if (whole := viewed_node(x)) in shared.adjoints:
            start = x.start if isinstance(x, View) else 0
            read.setdefault(whole, set()).add((start, start + x.size))
    runs: dict[Node, list[range]] = {}
    for whole, spans in read.items():
        own = runs[whole] = []
        for start, stop in sorted(spans):
            if own and start <= own[-1].stop + _BRIDGED:
                own[-1] = range(own[-1].start, max(stop, own[-1].stop))
            else:
                own.append(range(start, stop))
    return runs


def place(addresses: dict[Node, int], sizes: Iterable[tuple[Node, int]], start: int) -> None:
    """Put the nodes end to end from the address `start`. Sizes are in Lanes."""
    for node, size in sizes:
        addresses[node] = start
        start += size * BYTES


def in_place_nodes(
    nodes: Sequence[Node], read_elsewhere: Iterable[Node]
) -> dict[Node, tuple[Node, int]]:
    """Return the nodes that can be computed where their only reader would copy them.

    Each comes with that reader and its place in it. Readers come first, since they may be here too.
    """
    readers = Counter([*(x for node in nodes for x in node.inputs), *read_elsewhere])
    return {
        x: (reader, start)
        for reader in reversed(nodes)
        for x, start in reader.copied_inputs()
        if readers[x] == 1 and is_movable(x)
    }


def is_movable(node: Node) -> bool:
    """Whether a node is computed, and needs no memory beyond its value."""
    return bool(node.inputs) and not node.spare and not isinstance(node, View)

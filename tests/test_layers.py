import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import ordinalis

PACKAGE = Path(ordinalis.__file__).parent
LAYERS = [
    "advice catalogue errors arrays words files arguments",
    "engine",
    "io",
    "formula",
    "model",
    "inference",
    "posterior conversions",
    "report",
    "cli",
    "regression",
    "tasks sklearn",
    "loading __main__ __init__",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


@cache
def modules():
    """Return each module's syntax tree, by the parts of its path."""
    return {
        path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
        for path in PACKAGE.rglob("*.py")
    }


@cache
def imports():
    """Return the paths of each importer and what it imports, late imports included."""
    return [
        (own, (*node.module.split(".")[1:], each.name))
        for own, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ordinalis.")
        for each in node.names
    ]


def test_imports_point_down_the_layers():
    assert [(own, other) for own, other in imports() if RANK[other[0]] > RANK[own[0]]] == []


def test_no_files_or_folders_import_each_other():
    needs = defaultdict(set)
    for own, other in imports():
        depth = next(n for n in range(1, len(own) + 1) if own[:n] != other[:n])
        needs[own[:depth]].add(other[:depth])
    assert len(list(TopologicalSorter(needs).static_order())) > 100

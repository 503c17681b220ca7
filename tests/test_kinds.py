"""Outside its own folder, nothing asks which kind a link, family, prior, term or cuts is."""

import ast
from pathlib import Path

import pytest

import ordinalis
from ordinalis.model.cuts.base import CUTS
from ordinalis.model.families.base import FAMILIES
from ordinalis.model.links.base import LINKS
from ordinalis.model.priors.base import PRIORS
from ordinalis.model.terms.base import TERMS, specials

PACKAGE = Path(ordinalis.__file__).parent
# What each folder's kinds are called, in strings and in code.
NAMES = {
    "links": {*LINKS, *map(str.upper, LINKS)},
    "families": {*FAMILIES, *(kind.__name__ for kind in FAMILIES.values())},
    "cuts": {*CUTS},
    "priors": {*PRIORS},
    "terms": {*TERMS, *specials()} - {"s"},  # which is also a letter, and a unit of time
}


def named(node):
    """Yield the strings and class names that an expression is, or lists."""
    match node:
        case ast.Constant(value=name):
            yield name
        case ast.Name(id=name) | ast.Attribute(attr=name) if not name.islower():
            yield name
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            for item in items:
                yield from named(item)
        case ast.BinOp(op=ast.BitOr()):
            yield from (*named(node.left), *named(node.right))


def asked_about(node):
    """Return the expressions against which a node tests something."""
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.Call(func=ast.Name(id="isinstance" | "issubclass")):
            return node.args[1:]
        case ast.Dict():
            return node.keys
        case ast.MatchValue(value=value) | ast.MatchClass(cls=value):
            return [value]
    return []


def questions(source, names):
    """Return the lines of some source that ask for a kind by one of these names."""
    asked = (each for node in ast.walk(ast.parse(source)) for each in asked_about(node))
    return [each.lineno for each in asked if not names.isdisjoint(named(each))]


@pytest.mark.parametrize("folder", NAMES)
def test_nothing_outside_a_folder_asks_for_its_kinds(folder):
    found = [
        f"{path.relative_to(PACKAGE)}:{line}"
        for path in PACKAGE.rglob("*.py")
        # A migration reads the names that an older format stored.
        if not path.is_relative_to(PACKAGE / "model" / folder) and path.name != "migrations.py"
        for line in questions(path.read_text(encoding="utf-8"), NAMES[folder])
    ]
    assert found == []


@pytest.mark.parametrize(
    ("folder", "source"),
    [
        ("links", 'spec.link != "logit"'),
        ("links", "link is PROBIT"),
        ("links", '{"cauchit": 0.9}'),
        ("families", '(link, family) == (other, "cumulative")'),
        ("families", 'match family:\n case "adjacent": pass'),
        ("cuts", "isinstance(cuts, od.PooledCuts | None)"),
        ("priors", "type(prior) in (Normal, Flat)"),
        ("terms", "match term:\n case GroupTerm(): pass"),
        ("terms", 'call.name == "mo"'),
    ],
)
def test_each_way_of_asking_is_noticed(folder, source):
    assert questions(source, NAMES[folder])

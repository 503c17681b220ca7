"""Whatever is written with nodes gives NumPy's result, or is refused as it is built."""

import copy

import numpy as np
import pytest
from differences import assert_gradient_matches
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from ordinalis.engine import functions as f
from ordinalis.engine.graph import ONE, Constant, Node, concatenate, total
from ordinalis.engine.linear import Linear, RunningSums, matmul, sum_into
from ordinalis.engine.program import Chunk, Graph, Program
from ordinalis.inference.reparameterisations.shrinkage import Shrunk
from ordinalis.model.families.adjacent_likelihood import AdjacentRanges
from ordinalis.model.families.intervals import OPEN, Intervals, LogitIntervals, Odds
from ordinalis.model.links.base import LINKS
from ordinalis.posterior.core.quantiles import mean_and_interval

SIZE = 6
VALUES = np.array([0.3, -1.1, 0.7, 1.9, -0.4, 1.3])
PLACES = st.integers(-SIZE - 2, SIZE + 2)
ENDS = st.none() | PLACES
INDICES = st.one_of(
    PLACES,
    PLACES.map(np.int64),
    st.builds(slice, ENDS, ENDS, st.none() | st.integers(-3, 3)),
    st.lists(PLACES, max_size=4),
    arrays(np.int8, st.integers(0, 7), elements=st.integers(-SIZE, SIZE)),
    st.builds(np.arange, PLACES, PLACES),
    arrays(np.uint8, st.integers(1, 3), elements=st.integers(0, SIZE)),
    arrays(bool, st.integers(SIZE - 1, SIZE + 1)),
)


def assert_computes(x, node, expected):
    program = Program(Graph(x, [node.dot(node)], output=node))
    assert_allclose(program.output(VALUES[None])[0], expected, rtol=1e-12, strict=True)
    assert_gradient_matches(program, VALUES)


@settings(max_examples=400)
@given(st.lists(INDICES, min_size=1, max_size=2))
def test_indexing_selects_what_numpy_does_and_refuses_what_it_refuses(indices):
    node = x = Node(SIZE)
    expected = VALUES
    for index in indices:
        try:
            expected = np.atleast_1d(expected[index])
        except (IndexError, ValueError) as error:
            with pytest.raises(type(error)):
                node[index]
            return
        node = node[index]
    assert_computes(x, node, expected)


@pytest.mark.parametrize("index", [1.0, np.array([1.0]), np.eye(2, dtype=int), (0, 1), None, True])
def test_an_index_that_selects_no_vector_is_refused(index):
    with pytest.raises(IndexError):
        Node(SIZE)[index]


@settings(max_examples=150)
@given(
    st.sampled_from([np.add, np.subtract, np.multiply, lambda a, b: (a * b).sum()]),
    *[st.integers(0, 3)] * 2,
    st.booleans(),
)
def test_arithmetic_broadcasts_as_numpy_does(operation, first, second, is_constant):
    on_nodes = {np.add: Node.__add__, np.subtract: Node.__sub__, np.multiply: Node.__mul__}
    x, on_nodes = Node(SIZE), on_nodes.get(operation, Node.dot)
    other = (VALUES if is_constant else x)[3 : 3 + second]
    try:
        expected = operation(VALUES[:first], VALUES[3 : 3 + second])
    except ValueError:
        with pytest.raises(ValueError, match="do not match"):
            on_nodes(x[:first], other)
    else:
        assert_computes(x, on_nodes(x[:first], other), np.atleast_1d(expected))


def intervals(x, bounds=(0, 1, 0), place=0):
    gap, one = x[2] - x[0], np.ones(1)
    return Intervals(
        LINKS["logit"], np.array([bounds]), one, (x, [place]), x[:3:2], gap, (ONE, [0])
    )


def adjacent(x, bounds):
    return AdjacentRanges(LINKS["logit"], np.array([bounds]), np.ones(1), (x, [0]), x, (ONE, [0]))


def logit_intervals(x, odds, place):
    lookups = [(x, odds, [place])]
    return LogitIntervals(np.array([[0, 1, 0]]), np.ones(1), (x, Odds(x)), lookups)


PAIR = np.array([0, 1])
FAULTS = {
    "a matrix as an operand": lambda x: x + np.ones((2, 3)),
    "a gather past the end": lambda x: Linear(2, [(x, PAIR + 5)]),
    "a negative gather": lambda x: Linear(2, [(x, -PAIR)]),
    "a short gather": lambda x: Linear(3, [(x, PAIR)]),
    "a long base": lambda x: Linear(2, [(x, PAIR)], base=x),
    "a wide matrix": lambda x: matmul(np.ones((2, 7)), x),
    "a sum past the end": lambda x: sum_into(5, np.arange(SIZE), x),
    "too few places to sum into": lambda x: sum_into(2, PAIR, x),
    "a parent past the end": lambda x: RunningSums(x, PAIR, PAIR + 5),
    "its own parent": lambda x: RunningSums(x, PAIR, PAIR),
    "a ragged matrix": lambda x: f.log_sum_exp(x, 4),
    "one input too many": lambda x: f.exp(x, x),
    "one array too few": lambda x: f.log_add_exp.of(VALUES),
    "unequal inputs": lambda x: f.log_add_exp(x, x[:2]),
    "too little information": lambda x: Shrunk(x[0], np.ones(2), x, x),
    "a cut past the end": lambda x: intervals(x, (0, 2, 0)),
    "a gap past the end": lambda x: intervals(x, (0, 1, 1)),
    "no end": lambda x: intervals(x, (OPEN, OPEN, 0)),
    "a location past the end": lambda x: intervals(x, place=SIZE),
    "a look-up past the end": lambda x: logit_intervals(x, Odds(x), SIZE),
    "the odds of another table": lambda x: logit_intervals(x, Odds(x[:2]), 0),
    "a level past the top": lambda x: adjacent(x, (0, 3, 2, 0)),
    "a set of cuts past the end": lambda x: adjacent(x, (0, 1, 2, 5)),
    "a weighted likelihood": lambda x: 2.0 * intervals(x),
    "a function of a likelihood": lambda x: f.exp(intervals(x) + x[0]),
    "a likelihood added twice": lambda x: total([intervals(x)] * 2),
    "a likelihood broadcast": lambda x: intervals(x) + x,
    "a likelihood as an output": lambda x: Program(Graph(x, output=intervals(x))),
    "a second input": lambda x: Program(Graph(x, [x * Node(SIZE)])),
    "an output of the wrong size": lambda x: Program(Graph(x, output=x[1:]), Program(Graph(x))),
    "a short point": lambda x: Program(Graph(x, [x])).evaluate(np.ones((1, 2))),
    "more draws than there are": lambda x: mean_and_interval(VALUES, SIZE + 1),
    "a copy": lambda x: copy.deepcopy(x + VALUES),
    "no draws": lambda x: mean_and_interval(VALUES, 0),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_what_a_kernel_would_get_wrong_is_refused(fault):
    with pytest.raises((IndexError, ValueError, TypeError), match=r"size|only|not|must|one input"):
        FAULTS[fault](Node(SIZE))


@pytest.mark.parametrize("shards", [1, 2])
def test_a_part_may_be_any_node(shards):
    x = Node(SIZE)
    square = x * x
    builders = [lambda: x[2], lambda: square, lambda: x * 3.0, lambda: Constant([1.0, 2.0])]
    program = Program(Graph(x, shards=[[Chunk(build) for build in builders]] * shards))
    expected = VALUES[2] + VALUES @ VALUES + 3 * VALUES.sum() + 3
    assert_allclose(program.evaluate(VALUES[None])[0], shards * expected)
    assert_gradient_matches(program, VALUES)


def test_a_change_of_variables_may_have_likelihoods_that_read_its_output():
    x, inner = Node(SIZE), Node(SIZE)
    output = concatenate([x[:3], x[3:] * 2.0])
    shards = [[Chunk(lambda: output.dot(output))]]
    graph = Graph(x, [intervals(output) + x[0]], shards, output)
    assert_gradient_matches(Program(graph, Program(Graph(inner, [inner.dot(inner)]))), VALUES)


def test_whole_numbers_serve_as_points():
    x = Node(2)
    assert_array_equal(Program(Graph(x, [x * x])).evaluate(np.array([[1, 2]]))[0], [5.0])


@settings(max_examples=100)
@given(st.integers(1, 300), st.integers(0, 3), st.sampled_from([0, 3]), st.booleans())
def test_the_interval_is_that_of_numpy(size, padding, decimals, has_nan):
    draws = np.random.default_rng(size).normal(size=(3, size + padding)).round(decimals)
    draws[1, size // 2] = np.nan if has_nan else 0.0
    counted = draws[:, :size]
    expected = np.column_stack([counted.mean(1), *np.quantile(counted, [0.025, 0.975], axis=1)])
    assert_allclose(mean_and_interval(draws, size), expected, atol=1e-12)

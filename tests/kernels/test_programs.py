from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from differences import assert_gradient_matches
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from ordinalis.engine import functions as f
from ordinalis.engine.graph import Node, concatenate
from ordinalis.engine.linear import Affine, Linear, cumsum, matmul, sum_into
from ordinalis.engine.program import Chunk, Graph, Program
from ordinalis.engine.shards import Helpers
from ordinalis.inference.reparameterisations.bends import Bent
from ordinalis.inference.reparameterisations.shrinkage import Shrunk
from ordinalis.model.links.base import LINKS

SIZE = 6
MATRIX = np.random.default_rng(0).normal(size=(SIZE, SIZE)) / 3
INDEX = np.array([4, 0, 0, 5, 2, 4])

# Each operation on nodes, beside the same on arrays.
OPERATIONS = [
    (lambda x, y: x * y - 0.5, None),
    (lambda x, y: 2.0 - x[3] * y, None),
    (lambda x, y: x[INDEX] + MATRIX[0] * y, None),
    (lambda x, y: y + x.dot(y) * 0.1, None),
    (lambda x, y: concatenate([x[4:], y[:3], 1.0]), lambda x, y: np.r_[x[4:], y[:3], 1]),
    (lambda x, y: matmul(MATRIX, x), lambda x, y: MATRIX @ x),
    (lambda x, y: matmul(MATRIX[:1], x) * y, lambda x, y: MATRIX[:1] @ x * y),
    (lambda x, y: cumsum(x, 3), lambda x, y: x.reshape(2, 3).cumsum(axis=1).ravel()),
    (lambda x, y: sum_into(SIZE, INDEX, x), lambda x, y: np.bincount(INDEX, x, SIZE)),
    (lambda x, y: Linear(SIZE, [(x, INDEX)] * 3), lambda x, y: 3 * x[INDEX]),
    (lambda x, y: Linear(SIZE, [(x, INDEX)], base=y), lambda x, y: x[INDEX] + y),
    (lambda x, y: Affine(x, MATRIX[0], MATRIX[1]), lambda x, y: x * MATRIX[0] + MATRIX[1]),
    (
        lambda x, y: Bent(x, np.array([5, 3]), np.array([0, 1]), *MATRIX[:2, :2] / 4),
        lambda x, y: np.r_[
            x[:2] * np.exp(MATRIX[0, :2] / 4 * x[[5, 3]]) + MATRIX[1, :2] / 4 * x[[5, 3]] ** 2,
            x[2:],
        ],
    ),
    (lambda x, y: f.log(f.softplus(x)), lambda x, y: np.log(np.logaddexp(0, x))),
    (lambda x, y: f.inverse_root(x * x + 1.0), lambda x, y: (x * x + 1) ** -0.5),
    (lambda x, y: f.log_add_exp(x, y), np.logaddexp),
    (lambda x, y: f.log_sum_exp(x, 1) - y, lambda x, y: logsumexp(x) - y),
    (
        lambda x, y: Shrunk(f.exp(0.1 * x[0]), MATRIX[0] ** 2, y, x)[:-1],
        lambda x, y: (s := (MATRIX[0] ** 2 + np.exp(-0.2 * x[0])) ** -0.5) * (s * y + x),
    ),
]
CHOICES = st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 9), st.integers(0, 9))


@given(st.lists(CHOICES, min_size=1, max_size=7), st.integers(0, 99))
def test_any_graph_has_the_value_of_numpy_and_the_gradient_of_differences(choices, seed):
    start = np.random.default_rng(seed).normal(size=SIZE)
    nodes, arrays = [Node(SIZE)], [start]
    for (on_nodes, on_arrays), i, j in choices:
        i, j = -1 - i % len(nodes), -1 - j % len(nodes)
        nodes.append(on_nodes(nodes[i], nodes[j]))
        arrays.append((on_arrays or on_nodes)(arrays[i], arrays[j]))
    inner = Node(SIZE)
    program = Program(
        Graph(nodes[0], [nodes[-2]], output=nodes[-1]),
        then=Program(Graph(inner, [inner.dot(MATRIX[1])])),
    )
    expected = arrays[-2].sum() + arrays[-1] @ MATRIX[1]
    assert_allclose(program.evaluate(start[None])[0], expected, rtol=1e-9, atol=1e-12)
    assert_allclose(program.output(start[None])[0], arrays[-1], rtol=1e-9, atol=1e-12)
    assert_gradient_matches(program, start)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog", "cauchit"])
def test_link_functions_have_the_right_slopes(link):
    x, own = Node(SIZE), LINKS[link]
    terms = [own.log_below(x), own.log_above(x), own.log_density(x), own.quantile(x)]
    terms.append(own.log_odds(x))
    terms.append(own.log_between(x[:3], x[:3] + f.exp(x[3:]), x[3:]))
    for term in terms:
        assert_gradient_matches(Program(Graph(x, [term])), np.array([-2, 0.1, 1.5, -14, -1, 1]))


@pytest.mark.parametrize("function", [f.warp, f.warp_log_slope, f.log_gamma, f.log_one_minus_decay])
def test_other_functions_have_the_right_slopes(function):
    x = Node(SIZE)
    positive = function in (f.log_gamma, f.log_one_minus_decay)
    point = np.linspace(0.2 if positive else -9, 9, SIZE)
    assert_gradient_matches(Program(Graph(x, [function(x)])), point)


def test_shards_add_up_to_the_same_bits_on_any_threads():
    x = Node(SIZE)
    shared = f.exp(x)
    shards = [[Chunk(lambda k=k: f.softplus(shared[k : k + 3]).dot(x[k]))] * 2 for k in range(4)]
    points = np.random.default_rng(1).normal(size=(80_001, SIZE))  # time for helpers to arrive
    alone = Program(Graph(x, shards=shards))
    with ThreadPoolExecutor(3) as pool:
        threaded = Program(Graph(x, shards=shards), helpers=Helpers(pool, 3)).evaluate(points)
    for found, expected in zip(threaded, alone.evaluate(points), strict=True):
        assert_array_equal(found, expected)
    assert_gradient_matches(alone, points[0])

"""The likelihood kernels where naive arithmetic would lose its digits."""

import numpy as np
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import special

from ordinalis.kernels.answers import AdjacentRatios
from ordinalis.kernels.graph import Node
from ordinalis.kernels.program import Graph, Part, Program


@given(st.lists(st.floats(-3, 3), min_size=3, max_size=3), st.integers(0, 3), st.floats(5, 200))
def test_huge_adjacent_ratios_only_remove_the_levels_beyond_them(ratios, answer, digits):
    x = Node(5)
    bounds = np.array([[answer + 1, answer + 1, 5]])
    program = Program(Graph(x, shards=[[Part(lambda: AdjacentRatios(bounds, np.ones(1), x))]]))
    value, gradient = program.evaluate(np.array([[-(10**digits), *ratios, 10**digits]]))

    log_shares = special.log_softmax(-np.cumsum([0, *ratios]))
    slopes = (np.arange(3) >= answer) - np.cumsum(np.exp(log_shares))[:3]
    assert_allclose(value[0], log_shares[answer], atol=1e-12)
    assert_allclose(gradient[0, 1:-1], slopes, atol=1e-12)
    assert gradient[0, 0] == gradient[0, -1] == 0

"""The sampler against exact answers, on densities that are not ordinal models."""

import numpy as np
import pytest
from monte_carlo import assert_mean
from numpy.testing import assert_allclose
from scipy import special

from ordinalis.engine.functions import exp
from ordinalis.engine.graph import Node
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.nuts import NutsChains, NutsParameters, Stat

PARAMETERS = {
    "stages": NutsParameters(1.7, 3, 1, False),
    "capped": NutsParameters(0.4, 1, 3, False),
    "doubling": NutsParameters(0.3, 1, 10, True),
    "too long, so retaken": NutsParameters(1.5, 1, 4, False, thin=2),
}


def run(point, terms, parameters, draws):
    rng = np.random.default_rng(1)
    chains = NutsChains(Program(Graph(point, terms)), rng.normal(0, 0.3, (4, point.size)), rng)
    chains.advance(200, parameters)
    batch = chains.advance(draws, parameters)
    return batch.points.transpose(1, 2, 0), batch.stats


@pytest.mark.parametrize("parameters", PARAMETERS.values(), ids=PARAMETERS)
def test_moments_of_skewed_and_unwhitened_coordinates(parameters):
    x, shapes, sds = Node(5), np.array([0.6, 2, 9]), np.array([0.4, 2.5])
    terms = [x[:3].dot(shapes), -exp(x[:3]), (x[3:] * x[3:]).dot(-0.5 / sds**2)]
    draws, stats = run(x, terms, parameters, 20_000)
    means = np.r_[special.digamma(shapes), 0, 0]
    variances = np.r_[special.polygamma(1, shapes), sds**2]
    for values, mean, variance in zip(draws, means, variances, strict=True):
        assert_mean(values, mean)
        assert_mean((values - mean) ** 2, variance)
    assert not stats[:, Stat.DIVERGED].any()


def test_retaken_steps_reach_the_neck_of_a_funnel():
    x = Node(4)
    log_variance, rest = 2.0 * x[0], x[1:]
    terms = [-0.5 * x[0] * x[0], rest.dot(rest) * exp(-log_variance) * -0.5, -1.5 * log_variance]
    draws, stats = run(x, terms, NutsParameters(0.5, 1, 6, False), 40_000)
    assert stats[:, Stat.RETAKEN].any()
    assert_mean(draws[0], 0)
    assert_mean(draws[0] ** 2, 1)
    assert_mean(draws[0] < -2, special.ndtr(-2))


@pytest.mark.parametrize("step", [0.1, 0.2, np.pi / 7.2, np.pi / 3.1, np.pi / 2, 1.76])
def test_trajectories_on_a_standard_normal_stop_within_one_turn(step):
    x = Node(200)
    draws, stats = run(x, [x.dot(x) * -0.5], NutsParameters(step, 1, 10, True), 300)
    assert_allclose(stats[:, Stat.ACCEPTANCE], 1, atol=1e-9)
    assert stats[:, Stat.STEPS].max() * step < 4 * np.pi + step
    assert stats[:, Stat.STEPS].mean() * step < 2.5 * np.pi
    assert_mean((draws**2).mean(axis=0), 1)


def test_a_cliff_is_a_divergence():
    x = Node(1)
    _, stats = run(x, [x * x * -0.5, -exp(x * 1e9 - 1.5e9)], NutsParameters(0.5, 1, 4, False), 300)
    assert stats[:, Stat.DIVERGED].any()

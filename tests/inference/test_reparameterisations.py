"""The changes of variables: that each is exact, and that it removes the shape that it is for."""

import numpy as np
import pandas as pd
import pytest
from differences import assert_gradient_matches, jacobian
from hypothesis import given, strategies as st
from model_kinds import design_of, design_of_kind, survey
from numpy.testing import assert_allclose
from scipy import stats

import ordinalis as od
from ordinalis.engine.functions import exp
from ordinalis.engine.graph import Node, concatenate
from ordinalis.engine.program import Graph, Program, from_lanes, to_lanes
from ordinalis.inference.adaptation import AdaptiveChains
from ordinalis.inference.budget import Budget
from ordinalis.inference.curvature import Structure
from ordinalis.inference.reparameterisations import splines
from ordinalis.inference.reparameterisations.centre import rescale
from ordinalis.inference.reparameterisations.conditional import (
    PopulationPriors,
    conditional_effects,
)
from ordinalis.inference.reparameterisations.ridges import straightened
from ordinalis.inference.reparameterisations.smoothing import Smoothed
from ordinalis.inference.reparameterisations.whitening import whiten
from ordinalis.model.assembly import ordinal_target


def many_groups(**options):
    table = survey(400)
    table["pupil"], table["room"] = np.arange(400) // 3, np.arange(400) // 9
    formula = "y ~ x + (1 + x | pupil) + (1 | room) + (1 | site)"
    return design_of(formula, table, scale="(1 | room)", **options)


def full_classes(seed=0):
    """Classes within schools, with so many answers that each class's level is well known."""
    rng = np.random.default_rng(seed)
    room = np.arange(150)
    location = rng.normal(0, 0.5, 50)[room // 3] + rng.normal(0, 0.7, 150)
    shares = np.diff(stats.logistic.cdf([-1, 1] - location[:, None]), prepend=0, append=1)
    counts = rng.multinomial(rng.integers(30, 150, 150), shares).ravel()
    table = pd.DataFrame({"room": room.repeat(3), "y": np.tile([1, 2, 3], 150), "n": counts})
    formula = "y ~ (1 | school) + (1 | room)"
    return design_of(formula, table.assign(school=table.room // 3), weights="n")


DESIGNS = {
    **{k: lambda k=k: design_of_kind(k) for k in ("plain", "slopes", "scale", "pooled", "pinned")},
    "many groups": many_groups,
    "full classes": full_classes,
    "pooled among groups": lambda: many_groups(cuts=od.PooledCuts("judge"), link="probit"),
}


def in_model_terms(program, points):
    return from_lanes(program.innermost(to_lanes(points)))[: len(points)]


@pytest.mark.parametrize(("kind", "warps"), [*((k, True) for k in DESIGNS), ("scale", False)])
def test_every_change_of_variables_has_its_jacobian_and_gradient(kind, warps):
    target = ordinal_target(DESIGNS[kind]())
    rng, density = np.random.default_rng(0), Program(target.density)
    rescaled, centre = rescale(target, density, rng)
    whitening = whiten(target, rescaled, centre, rng)
    whitening = whitening if warps else whitening.plain
    sampler = AdaptiveChains(
        whitening.straightened(whitening.structure.dense[:2], rng), od.NUTS(), rng, Budget()
    )
    for count in (30, 120, 30):  # the second is enough for a full matrix, in the small models
        sampler.standardise(sampler.tune(count, 3, lambda _: None))
    program, points = sampler.chains.program, 0.7 * rng.normal(size=(3, density.size))

    def left_out(program, point):
        """Return the part of the log Jacobian that a program does not add."""
        volume = np.linalg.slogdet(jacobian(lambda x: in_model_terms(program, x), point[0]))[1]
        added = program.evaluate(point)[0] - density.evaluate(in_model_terms(program, point))[0]
        return volume - added[0]

    expected = left_out(rescaled.program, centre[None]) + sampler.log_volume
    assert_allclose(
        [left_out(program, point) for point in points[:, None]], expected, atol=1e-5, rtol=0
    )
    assert_gradient_matches(program, points[0])


@pytest.mark.parametrize("seed", range(3))
def test_schools_that_rise_together_take_the_cuts_with_them(seed):
    target, rng = ordinal_target(full_classes(seed)), np.random.default_rng(seed)
    rescaled, centre = rescale(target, Program(target.density), rng)
    schools = min(target.populations, key=lambda each: each.index.size).index[0]
    curvature = -jacobian(lambda x: rescaled.program.evaluate(x)[1], centre)
    assert np.linalg.eigvalsh(curvature[schools][:, schools]).max() < 3


@given(st.floats(0.7, 30))
def test_knots_lie_at_the_quantiles_of_a_known_density(shape):
    truth = stats.loggamma(shape)
    places = np.linspace(*truth.ppf([1e-7, 1 - 1e-7]), 200)
    found = splines.at_knots(places, truth.logpdf(places), places)[:, 0]
    assert_allclose(stats.norm.ppf(truth.cdf(found))[1:-2], splines.KNOTS[1:-2], atol=0.02)
    assert (np.diff(found) > 0).all()


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_correlated_effects_get_their_conditional_mean_and_a_root(seed, in_eigenbasis):
    target, rng = ordinal_target(design_of_kind("slopes")), np.random.default_rng(seed)
    point, population = target.density.point, target.populations[0]
    index = population.index.T
    known = rng.normal(size=(*index.shape, index.shape[1])) * 10 ** rng.uniform(
        -1, 1, index.shape[1]
    )
    information, centre = known.swapaxes(1, 2) @ known, rng.normal(size=index.shape)
    first, later = 0.5 * rng.normal(size=(2, point.size))
    old, new = (PopulationPriors(target).precisions(each)[0] for each in (first, later))
    effects, _ = conditional_effects(
        point, population, old, information + old, centre.T, in_eigenbasis=in_eigenbasis
    )
    found = Program(Graph(point, output=concatenate(effects))).output(later[None])

    covariance = np.linalg.inv(information + new)
    mean = covariance @ (information + old) @ centre[..., None]
    root = np.linalg.cholesky(covariance)
    if not in_eigenbasis:
        factor = np.linalg.cholesky(np.linalg.inv(new))
        standard = np.linalg.cholesky(factor.T @ (information + new) @ factor)
        root = factor @ np.linalg.inv(standard).swapaxes(1, 2)
    expected = mean + root @ later[index][..., None]
    assert_allclose(found.reshape(index.T.shape).T, expected[..., 0], rtol=1e-7, atol=1e-9)


def test_a_curved_and_widening_ridge_becomes_nearly_a_standard_normal():
    x = Node(6)
    lead, log_width = x[0], 0.4 * x[0]
    across = (x[1:] - lead * lead * np.linspace(-0.5, 1, 5)) * exp(-log_width)
    terms = [-0.5 * lead * lead, -0.5 * across.dot(across), -5.0 * log_width]
    curved = Smoothed(Program(Graph(x, terms)), np.zeros((1, 6)))
    straight = straightened(curved, Structure(6, np.arange(6)), np.array([0]))

    points = np.random.default_rng(0).normal(size=(500, 6))
    misfits = [
        np.std(d.evaluate(points)[0] + (points**2).sum(axis=1) / 2) for d in (curved, straight)
    ]
    assert misfits[0] > 5
    assert misfits[1] < 0.5

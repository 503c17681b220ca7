import numpy as np
import pytest
from model_kinds import design_of_kind
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.engine.program import Program, from_lanes, to_lanes
from ordinalis.inference.adaptation import AdaptiveChains
from ordinalis.inference.budget import Budget
from ordinalis.inference.moments import Moments
from ordinalis.inference.reparameterisations.centre import rescale
from ordinalis.inference.reparameterisations.whitening import whiten
from ordinalis.inference.warmup import WarmUp
from ordinalis.model.assembly import ordinal_target


def warm_up_of(kind, seed=1):
    target, rng = ordinal_target(design_of_kind(kind)), np.random.default_rng(seed)
    whitening = whiten(target, *rescale(target, Program(target.density), rng), rng)
    return WarmUp(AdaptiveChains(whitening, od.NUTS(), rng, Budget()), lambda _: None)


@pytest.mark.parametrize(("alike_windows", "keeps_long_step"), [(1, True), (2, False)])
def test_one_window_of_alike_draws_does_not_lengthen_trajectories(
    monkeypatch, alike_windows, keeps_long_step
):
    warm_up = warm_up_of("plain")
    readings = iter([0.6] * alike_windows)
    monkeypatch.setattr(Moments, "autocorrelations", property(lambda _: np.r_[next(readings, 0.2)]))
    warm_up.run(100)
    assert warm_up.sampler.near_normal == keeps_long_step


@pytest.mark.parametrize("follows_ridge", [False, True])
def test_failed_chains_go_on_from_the_same_parameters_without_their_warps(follows_ridge):
    warm_up = warm_up_of("scale")
    first = warm_up.sampler.whitening
    if follows_ridge:
        ridged = first.straightened(first.structure.dense[:1], warm_up.sampler.rng)
        warm_up.sampler = warm_up.sampler.restarted(ridged)
    warm_up.sampler.standardise(warm_up.sampler.tune(30, 3, lambda _: None))
    warm_up.sampler.shorten_steps()

    def parameters():
        chains = warm_up.sampler.chains
        return from_lanes(chains.program.innermost(to_lanes(chains.points)))

    before = parameters()
    warm_up.take_more_care(smaller_steps=True, slowness=0)
    assert warm_up.sampler.chains.program is first.linear.program is not first.program
    assert_allclose(parameters(), before, atol=1e-10)


def test_chains_that_take_one_long_step_keep_their_warps():
    warm_up = warm_up_of("scale")
    first = warm_up.sampler.whitening
    warm_up.take_more_care(smaller_steps=True, slowness=0)
    assert warm_up.sampler.whitening is first
    assert first.program is not first.linear.program

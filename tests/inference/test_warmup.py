import numpy as np
import pytest
from model_kinds import design_of_kind

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.inference.adaptation import AdaptiveChains
from ordinalis.inference.budget import Budget
from ordinalis.inference.moments import Moments
from ordinalis.inference.reparameterisations.centre import rescale
from ordinalis.inference.reparameterisations.whitening import whiten
from ordinalis.inference.warmup import WarmUp
from ordinalis.model.assembly import ordinal_target


@pytest.mark.parametrize(("alike_windows", "keeps_long_step"), [(1, True), (2, False)])
def test_one_window_of_alike_draws_does_not_lengthen_trajectories(
    monkeypatch, alike_windows, keeps_long_step
):
    target, rng = ordinal_target(design_of_kind("plain")), np.random.default_rng(1)
    whitening = whiten(target, *rescale(target, Program(target.density), rng), rng)
    warm_up = WarmUp(AdaptiveChains(whitening, od.NUTS(), rng, Budget()), lambda _: None)
    readings = iter([0.6] * alike_windows)
    monkeypatch.setattr(Moments, "autocorrelations", property(lambda _: np.r_[next(readings, 0.2)]))
    warm_up.run(100)
    assert warm_up.sampler.near_normal == keeps_long_step

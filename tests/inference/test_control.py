"""The repeating of runs, and modes, on densities whose answers are known exactly."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
from monte_carlo import assert_mean

import ordinalis as od
from ordinalis.engine.functions import exp, log_sum_exp
from ordinalis.engine.graph import concatenate
from ordinalis.inference.budget import Budget
from ordinalis.inference.control import Controller
from ordinalis.inference.sampling import ChainPool
from ordinalis.model.density.target import Builder, ModeHint
from ordinalis.model.variables import Variable
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.fitting import Plan, draw_posterior
from ordinalis.posterior.sampling_history import describe_attempts


def target_of(size, log_density, hints=(), start=0.0):
    builder = Builder()
    x = builder.reported["x"] = builder.claim(np.full(size, start))
    builder.add(log_density(x))
    builder.mode_hints += [ModeHint(x[position], value) for position, value in hints]
    return builder.finish([Variable("x", ("i",), (tuple(map(str, range(size))),))], [])


def normals(x, shares, means, sds):
    parts = []
    for share, mean, sd in zip(shares, means, sds, strict=True):
        z = (x - mean) * (1 / sd)
        parts.append(z.dot(z) * -0.5 + (np.log(share) - x.size * np.log(sd)))
    return log_sum_exp(concatenate(parts), 1)


def sampled(target, seed=1, chains=4, **settings):
    plan = Plan.of(chains, 1000, seed, 1)
    return draw_posterior(target, od.NUTS(**settings), plan, lambda *_: None)


@pytest.mark.parametrize("chains", [1, 4, 6])
def test_modes_of_unlike_mass_width_and_shape_are_drawn_in_proportion(chains):
    def log_density(x):
        # The third is the log of a Gamma(2) variable in each coordinate, which Laplace misjudges.
        skewed = ((x - 30.0) * 2.0 - exp(x - 30.0)).sum() + np.log(0.5 * (2 * np.pi) ** 1.5)
        return log_sum_exp(concatenate([normals(x, [0.2, 0.3], [0, -20], [0.1, 2]), skewed]), 1)

    drawn = sampled(target_of(3, log_density, [(0, -15), (0, 28)]), chains=chains)
    x = drawn.samples.values["x"][1]
    assert drawn.diagnosis.ok
    assert len(drawn.diagnosis.modes) == 3
    assert_mean(x < -5, 0.3)
    assert_mean(x > 5, 0.5)
    assert_mean(np.where(x > 5, np.exp(x - 30), 0), 0.5 * 2)


def test_the_mode_at_the_start_is_dropped_if_it_has_no_mass():
    target = target_of(1, lambda x: normals(x, [1e-12, 1], [0, 30], [1, 1]), [(0, 25)])
    drawn = sampled(target)
    assert drawn.diagnosis.ok
    assert [mode.share for mode in drawn.diagnosis.modes] == [1, 0]
    assert_mean(drawn.samples.values["x"][0], 30)


def signs(size):
    def log_density(x):
        return concatenate(normals(x[i], [0.3, 0.7], [-9, 9], [1, 1]) for i in range(size))

    return target_of(size, log_density, [(i, at) for i in range(size) for at in (-5, 5)])


def test_hints_combine():
    drawn = sampled(signs(2))
    assert drawn.diagnosis.ok
    assert_mean((drawn.samples.values["x"] < 0).all(axis=0), 0.3**2)


def test_more_modes_than_can_be_sampled_fail_the_checks_and_are_named():
    diagnosis = sampled(signs(6), warmup=40).diagnosis
    assert "modes" in diagnosis.failed
    assert "] = 9" in diagnosis.problems[0].finding


def without_hints():
    """The start is a wide mode with no mass, from which chains fall to either side."""
    return target_of(1, lambda x: normals(x, [0.5, 0.5, 1e-60], [-40, 40, 0], [1, 1, 20]))


def test_modes_that_only_the_chains_find_are_sampled_by_the_next_run():
    # 24 chains all fall to one side about once in eight million times.
    drawn = sampled(without_hints(), chains=24)
    first, *_, last = drawn.diagnosis.attempts
    assert first.r_hat > 1.1
    assert (first.modes, last.modes) == (1, 2)
    assert "run 1 failed on" in str(drawn.diagnosis)
    assert drawn.diagnosis.ok
    assert_mean(drawn.samples.values["x"][0] > 0, 0.5)


def test_without_a_next_run_they_fail_the_checks_and_are_named():
    diagnosis = sampled(without_hints(), chains=24, warmup=100).diagnosis
    assert len(diagnosis.attempts) == 1
    named = re.findall(r"x\[0\] = (-?\d+\.?\d*)", diagnosis.problems[0].finding)
    assert sorted(map(float, named[:2])) == pytest.approx([-40, 40], abs=0.5)


@dataclass
class Verdict:
    failed: tuple
    r_hat: float = 1.02
    ess: float = 300.0


def controlled(check, persist=True, draws=200, **settings):
    """Return the controller after its runs, and the parameters of the last."""
    target = target_of(2, lambda x: x.dot(x) * -0.5)
    with ChainPool(target, od.NUTS(**settings), 4, draws, 1, 1) as pool:
        controller = Controller(pool, check, lambda *_: None, persist=persist)
        controller.run()
        return controller, pool.groups[0].samplers[0]


def scripted(*failures):
    remaining = iter(failures)
    return lambda _: Verdict(next(remaining))


@pytest.mark.parametrize(
    ("failures", "options"),
    [
        ([()], {}),
        ([("r_hat",), ("acceptance",), ()], {}),
        ([("acceptance",)] * 5, {}),
        ([("ess", "heavy_tails")] * 2, {}),
        ([("heavy_tails",)], {}),
        ([("ess", "tree_depth")], {}),
        ([("ess",)], {"draws": 100}),
        ([("ess",)], {"warmup": 100}),
        ([("ess",)], {"persist": False}),
    ],
    ids=str,
)
def test_runs_are_repeated_while_that_may_help_and_all_are_recorded(failures, options):
    controller, _ = controlled(scripted(*failures), **options)
    assert [attempt.failed for attempt in controller.attempts] == failures


def test_the_history_tells_an_extension_from_a_new_run():
    controller, _ = controlled(scripted(("acceptance",), ("ess",), ()))
    assert [attempt.is_extension for attempt in controller.attempts] == [False, False, True]
    assert describe_attempts(controller.attempts) == (
        "These are the draws of run 2: run 1 failed on acceptance (R-hat 1.020, ESS 300) and was "
        "set aside; run 2 failed on ess (R-hat 1.020, ESS 300) and was made longer."
    )


def test_a_near_miss_that_never_passes_is_given_up():
    controller, sampler = controlled(lambda _: Verdict(("ess",)))
    assert len(controller.attempts) > 5 * (1 + 2)  # five runs and their extensions
    assert 32 < sampler.thin <= 64


def test_a_repeated_run_takes_the_care_that_the_failure_calls_for():
    plain, rough, slow = (
        controlled(scripted(*failures, ()))[1] for failures in ([], [("acceptance",)], [("ess",)])
    )
    assert rough.rejection < plain.rejection == slow.rejection
    assert slow.thin > plain.thin == rough.thin
    slower = controlled(scripted(*[("ess",)] * 3, ()))[1]
    assert slower.extra_depth > slow.extra_depth == plain.extra_depth


@pytest.mark.parametrize(
    ("ess", "share_used", "runs"),
    [(100.0, 0.5, 2), (100.0, 0.95, 1), (10.0, 0.5, 1), (100, 1.1, 1)],
)
def test_as_the_work_runs_out_a_near_miss_is_extended_if_it_can_be(
    monkeypatch, ess, share_used, runs
):
    def check(_):
        return Verdict(("ess", "work_limit"), ess=ess)

    _, plain = controlled(scripted(()))
    monkeypatch.setattr(Budget, "for_draws", lambda *_: Budget(plain.budget.used / share_used))
    controller, sampler = controlled(check)
    assert len(controller.attempts) == runs
    assert sampler.thin == runs


@pytest.mark.parametrize("threads", [1, 2])
def test_an_extended_run_keeps_its_draws_within_one_unbroken_chain(threads):
    target, quiet = target_of(20, lambda x: x.dot(x) * -0.5), (lambda *_: None, "")
    with ChainPool(target, od.NUTS(), 4, 1001, 1, threads) as pool:
        pool.sample(100, *quiet, stop_at_divergence=False)
        sampler = pool.groups[0].samplers[0]
        sampler.near_normal, sampler.largest_step = False, 0.01
        sampler.settings = od.NUTS(max_depth=1)  # so that neighbours in a chain are close
        first = pool.sample(0, *quiet, stop_at_divergence=False).values["x"].copy()
        longer = pool.extend(3, *quiet, stop_at_divergence=False)
    draws = longer.values["x"]
    np.testing.assert_array_equal(draws[..., 333:667], first[..., 1::3])
    assert np.abs(np.diff(draws)).max() < 7 * 0.01 * 4**0.5
    assert longer.trajectories.steps.sum() == pytest.approx(4 * 3 * 1001, abs=8)


def test_an_extended_run_draws_modes_in_proportion():
    def log_density(x):
        return normals(x, [0.3, 0.7], [-6, 6], [1, 1])

    target, quiet = target_of(1, log_density, [(0, -6), (0, 6)]), (lambda *_: None, "")
    with ChainPool(target, od.NUTS(), 4, 1000, 1, 1) as pool:
        pool.sample(100, *quiet, stop_at_divergence=False)
        longer = pool.extend(4, *quiet, stop_at_divergence=False)
    is_right = longer.values["x"][0] > 0
    assert_mean(is_right, 0.7)
    assert max(mode.share for mode in longer.modes) == pytest.approx(is_right.mean(), abs=0.005)


def test_a_later_run_fails_if_it_never_goes_where_an_earlier_chain_stayed():
    variables, shifts = target_of(2, lambda x: x.sum()).variables, iter([50, 0, 0, 0, 0])

    def check(samples):
        samples.values["x"][1, 0] += next(shifts)
        return diagnose(variables, replace(samples, trajectories=None))

    controller, _ = controlled(check, draws=1000)
    assert controller.attempts[0].r_hat > 1.1
    assert controller.verdict.problems[0].kind == "modes"
    assert controller.verdict.problems[0].parameters == ("x[1]",)

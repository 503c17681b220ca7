from dataclasses import replace

import numpy as np
import pytest
from fake_draws import autoregressive, posterior, trajectories, with_repeats

from ordinalis.posterior.diagnostics import diagnose

RUN = (4, 1000)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def judge(values, method="NUTS", record=None, **options):
    return diagnose(*posterior(values, method, record), **options)


def kinds(diagnosis):
    return [problem.kind for problem in diagnosis.problems]


def test_a_healthy_fit_says_one_line(rng):
    diagnosis = judge({"coef": rng.normal(size=(5, *RUN))}, record=trajectories())
    assert diagnosis.ok
    assert diagnosis.divergences == 0
    assert str(diagnosis).startswith("Checks passed: R-hat at most 1.00")
    assert "\n" not in str(diagnosis)


def once():
    flags = np.zeros(RUN, bool)
    flags[2, 17] = True
    return flags


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("divergences", {"diverging": once()}),
        ("tree_depth", {"saturated": once()}),
        ("energy", {"energy": autoregressive(np.random.default_rng(0), RUN, 0.93)}),
        ("acceptance", {"acceptance": np.full(RUN, 0.76)}),
    ],
)
def test_each_trajectory_check_fires_alone(rng, kind, change):
    diagnosis = judge({"coef": rng.normal(size=RUN)}, record=trajectories(**change))
    assert kinds(diagnosis) == [kind]
    assert not diagnosis.ok
    assert diagnosis.divergences == (kind == "divergences")
    assert diagnosis.problems[0].cause in str(diagnosis)
    assert diagnosis.problems[0].remedy in str(diagnosis)


def test_trajectories_just_within_the_limits_pass(rng):
    record = trajectories(energy=autoregressive(rng, RUN, 0.85), acceptance=np.full(RUN, 0.77))
    assert judge({"coef": rng.normal(size=RUN)}, record=record).ok


def test_r_hat_names_the_chains_that_differ_in_spread(rng):
    coef = rng.normal(size=(2, 3, *RUN))
    coef[1, 2, 0] *= 0.65
    (problem,) = judge({"coef": coef}).problems
    assert (problem.kind, problem.parameters) == ("r_hat", ("coef[1, 2]",))


def test_low_bulk_ess_fires(rng):
    assert "ess" in kinds(judge({"coef": autoregressive(rng, RUN, 0.9)}))


def test_low_tail_ess_fires_where_the_bulk_is_fine(rng):
    values = rng.normal(size=RUN)
    for start in (200, 700):
        values[:, start : start + 22] = rng.uniform(3, 4, (4, 22))
    diagnosis = judge({"coef": values})
    assert diagnosis.statistics["coef"].ess_bulk > 400
    assert kinds(diagnosis) == ["ess"]


def test_a_frozen_chain_fires_unless_the_element_is_constant(rng):
    cut = rng.normal(size=(4, *RUN))
    cut[0], cut[1], cut[2, 3] = 1.5, np.nan, 0.2
    (variable,), samples = posterior({"cut": cut})
    found = {p.kind: p.parameters for p in diagnose([variable], samples).problems}
    assert found == {"not_finite": ("cut[1]",), "frozen": ("cut[0]", "cut[2]")}
    assert diagnose([replace(variable, constant=np.arange(4) < 3)], samples).ok
    assert (
        str(diagnose([replace(variable, constant=np.ones(4, bool))], samples)) == "Checks passed."
    )


def test_derived_variables_are_not_computed(rng):
    (coef, share), samples = posterior({"coef": rng.normal(size=RUN), "share": np.zeros(RUN)})
    diagnosis = diagnose([coef, replace(share, role="derived")], samples)
    assert diagnosis.ok
    assert list(diagnosis.statistics) == ["coef"]


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_cauchy_draws_fire_in_any_units(rng, scale):
    coef = rng.normal(size=(10, *RUN))
    coef[4] = scale * rng.standard_cauchy(RUN)
    (problem,) = judge({"coef": coef}).problems
    assert (problem.kind, problem.parameters) == ("heavy_tails", ("coef[4]",))


def test_cauchy_draws_fire_nearly_always(rng):
    values = with_repeats(rng, rng.standard_cauchy((100, *RUN)), 0.1)
    assert sum("heavy_tails" in kinds(judge({"cut": one})) for one in values) >= 97


def test_skewed_and_bounded_posteriors_are_healthy(rng):
    empty_level = rng.beta(1, 54, (20, *RUN))
    values = {
        "sd_g": rng.lognormal(0, 1, (20, *RUN)),
        "cut": np.log(empty_level / (1 - empty_level)),
        "cut_base": np.moveaxis(rng.dirichlet([0.05] * 9 + [50], RUN), -1, 0),
        "cor_g": 1 - 2 * rng.beta(0.05, 5, (3, *RUN)),
        "effect_g": rng.normal(size=(300, *RUN)) * abs(rng.normal(size=RUN)),
    }
    assert kinds(judge(values)) == []


def test_a_variable_may_be_declared_bounded(rng):
    values = {"evidence": 1 / rng.uniform(1e-5, 1, RUN) ** 2}
    assert kinds(judge(values)) == ["heavy_tails"]
    assert judge(values, bounded=["evidence"]).ok


@pytest.mark.parametrize("name", ["effect_g", "coef"])
def test_chance_among_many_passes_but_one_stray_chain_does_not(rng, name):
    values = autoregressive(rng, (2000, *RUN), 0.72)
    diagnosis = judge({name: values})
    assert diagnosis.statistics[name].r_hat.max() > 1.02
    assert diagnosis.statistics[name].ess_bulk.min() < 400
    assert kinds(diagnosis) == []
    values[1234, 0] += 1
    assert {p.parameters for p in judge({name: values}).problems} == {(f"{name}[1234]",)}


def test_well_mixed_coefficients_get_little_allowance(rng):
    coef = rng.normal(size=(300, *RUN))
    coef[7, 0] += 0.55
    assert "r_hat" in kinds(judge({"coef": coef}))


def test_effects_that_all_mix_a_little_too_slowly_fail(rng):
    diagnosis = judge({"effect_g": autoregressive(rng, (300, *RUN), 0.87)})
    assert kinds(diagnosis) == ["r_hat", "ess"]
    assert len(diagnosis.problems[1].parameters) == 100
    assert len(str(diagnosis)) < 1000


def test_one_chain_is_judged_by_its_halves(rng):
    chain = rng.normal(size=(5, 1, 1000))
    assert judge({"coef": chain}, record=trajectories(chains=1)).ok
    assert not judge({"coef": chain + np.linspace(0, 1, 1000)}).ok
    assert "r_hat" in kinds(judge({"coef": chain + np.linspace(0, 2, 1000)}))


@pytest.mark.parametrize("run", [(4, 100), (1, 100), (4, 20), (2, 3), (1, 1)])
def test_a_short_run_that_mixes_is_only_called_short(rng, run):
    diagnosis = judge({"coef": rng.normal(size=(10, *run))}, record=trajectories(*run))
    assert kinds(diagnosis) == ["few_draws"]


def test_a_short_run_that_does_not_mix_is_not_excused(rng):
    assert kinds(judge({"coef": rng.normal(size=(4, 100)).cumsum(axis=1)})) == ["r_hat", "ess"]


def test_the_uniform_cut_update_is_blamed_only_for_slow_cuts(rng):
    slow, fast = rng.normal(size=RUN).cumsum(axis=1), rng.normal(size=RUN)

    def creeping(values):
        variables, samples = posterior(values)
        return diagnose(variables, replace(samples, creeping_cuts=True))

    text = str(creeping({"cut": slow}))
    assert "1/n a sweep" in text
    assert 'cut_update="collapsed"' in text
    assert "slow_cuts" not in kinds(judge({"cut": slow}))
    assert "slow_cuts" not in kinds(creeping({"cut": fast, "coef": slow}))


def test_labels_cannot_drive_the_terminal():
    (variable,), samples = posterior({"coef": np.zeros((1, *RUN))})
    text = str(diagnose([replace(variable, labels=(("{a}\x1b[2J\r",),))], samples))
    assert r"coef[{a}\x1b[2J\r]" in text

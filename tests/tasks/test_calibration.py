import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from model_kinds import FIVE, KINDS, survey
from monte_carlo import FALSE_ALARM, assert_calibrated
from scipy import stats

import ordinalis as od
from ordinalis.engine.graph import ZERO
from ordinalis.model.families.cumulative import Cumulative
from ordinalis.posterior.simulating.simulation import simulated_cells
from ordinalis.posterior.simulating.uniformity import EDGES, RANKS, Uniformity, counts_below

QUICK = {"simulations": 56, "draws": 500, "seed": 1}
FAILING = 0.01  # the share of fits to prior draws that may fail their checks
FEW = od.Model("y ~ x", survey(6), levels=FIVE)


def test_p_values_are_exact():
    test, bins = Uniformity(3), np.r_[0, EDGES]
    chance = np.diff(bins, append=RANKS) / RANKS
    outcomes = [list(each) for each in itertools.product(range(len(bins)), repeat=3)]
    p = np.array([test.p_value(bins[each]) for each in outcomes])
    weights = np.array([chance[each].prod() for each in outcomes])
    for value in np.unique(p):
        assert weights[p <= value].sum() == pytest.approx(value, abs=1e-9)


def test_the_band_is_the_test_and_finds_narrow_intervals():
    rng, test = np.random.default_rng(1), Uniformity(500)
    low, high = test.band(0.2)
    samples = rng.integers(RANKS, size=(600, 500))
    inside = [((low <= c) & (c <= high)).all() for c in map(counts_below, samples)]
    assert inside == [test.p_value(ranks) > 0.2 for ranks in samples]
    assert np.mean(inside) == pytest.approx(0.8, abs=0.07)
    narrow = (stats.norm.cdf(rng.normal(0, 1.3, 1500)) * RANKS).astype(int)
    assert Uniformity(1500).p_value(narrow) < 1e-3


def test_a_dropped_jacobian_is_caught(monkeypatch):
    options = QUICK | {"simulations": 90}
    monkeypatch.setattr(Cumulative, "log_jacobian", lambda *_: ZERO)
    # Without the Jacobian, these concentrations still leave a proper posterior.
    model = od.Model("y ~ x", survey(6), levels=FIVE, priors={"cut": od.InducedDirichlet(2)})
    wrong = od.calibrate(model, **options)
    assert not wrong.ok and "Calibration FAILED" in str(wrong)
    failing = {f"{name} (fails)" for name in wrong.table.query("not ok").index}
    assert failing == {a.get_title() for a in wrong.plot().axes if "fails" in a.get_title()}
    monkeypatch.undo()
    assert_calibrated(od.calibrate(model, **options))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        # Priors with light tails, whose data are quicker to fit. The benchmark has the defaults.
        (
            "y ~ x + (1 + x | judge)",
            {"priors": {"sd_judge": od.HalfNormal(1), "cut": od.InducedDirichlet(1)}},
        ),
        ("mixed ~ x", KINDS["scales"][1]),
        KINDS["equidistant"],
        ("y ~ x", {"cuts": od.SymmetricCuts(), "link": "probit"}),
        pytest.param(*KINDS["ranges"], marks=pytest.mark.slow),
    ],
)
def test_truths_are_recovered_with_calibrated_intervals(formula, options):
    result = od.calibrate(od.Model(formula, survey(), **options), **QUICK)
    assert_calibrated(result)
    assert result.failed <= stats.binom.isf(FALSE_ALARM, QUICK["simulations"], FAILING)
    assert {"coef[x]", "log_likelihood"} < set(result.table.index)


def test_a_large_sample_recovers_slopes_and_their_correlation():
    rows = pd.DataFrame({"y": 1, "g": np.repeat(range(150), 3), "x": [-1, 0, 1] * 150, "n": 10})
    model = od.Model("y ~ x + (1 + x | g)", rows, levels=FIVE, weights="n")
    effects = np.random.default_rng(1).multivariate_normal([0, 0], [[1, -0.4], [-0.4, 0.5]], 150)
    table = model.simulate({"cut": [-2, -0.5, 1, 2], "coef": 0.5, "effect_g": effects}, seed=1)
    truth = {
        "coef[x]": 0.5 + effects[:, 1].mean(),
        "sd_g[Intercept]": effects[:, 0].std(),
        "sd_g[x]": effects[:, 1].std(),
        "cor_g[Intercept, x]": np.corrcoef(effects.T)[0, 1],
    }
    found = od.fit("y ~ x + (1 + x | g)", table, weights="n", seed=1).summary().loc[list(truth)]
    assert ((found["mean"] - pd.Series(truth)).abs() < 2 * found["sd"]).all()
    assert found["sd"].max() < 0.12


def test_ranges_hide_answers_whatever_their_value():
    rows = pd.DataFrame({"y": ["2 or 3", "1"], "n": [40_000, 40_000]})
    design = od.Model("y ~ 1", rows, levels=[1, 2, 3], weights="n").design
    cells = simulated_cells(design, {"cut": np.array([[0], [np.log(3)]])}, 1, ranges=True)
    assert list(zip(cells.low, cells.high, strict=True)) == [(0, 0), (1, 1), (1, 2), (2, 2)]
    assert cells.count == pytest.approx([40_000, 10_000, 20_000, 10_000], rel=0.06)


def test_data_with_one_level_only_are_fitted_on_any_executor():
    model = od.Model("y ~ 1", survey(1), levels=[1, 2, 3, 4, 5])
    result = od.calibrate(model, **QUICK)
    assert_calibrated(result)
    assert result.ranks.shape == (56, 10)
    few = QUICK | {"simulations": 20}
    with ThreadPoolExecutor(2) as pool:
        spread = od.calibrate(model, **few, executor=pool)
    assert spread.ranks.equals(od.calibrate(model, **few).ranks)


@pytest.mark.slow
def test_gibbs_is_calibrated():
    model = od.Model("y ~ arm", survey(15), levels=FIVE, link="probit")
    assert_calibrated(od.calibrate(model, **QUICK | {"simulations": 28}, sampler=od.Gibbs()))


def test_stages_and_their_probabilities_are_calibrated():
    trials = od.simulate_give_n(12, toys=6, requests=(1, 2, 3, 5), repeats=1, seed=1)
    fit = od.give_n(trials, asked="asked", given="given", toys=6, stage="age", seed=1)
    result = od.calibrate(fit, **QUICK | {"simulations": 35})
    assert_calibrated(result)
    assert {"evidence", "coef[age]", "stage[child01]", "mean_stage"} < set(result.table.index)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("y ~ x", {}, "model must be"),
        (FEW, {"simulations": 5}, "at least 20"),
        (FEW, {"draws": 50}, "at least 400"),
        (FEW, {"sampler": od.Gibbs()}, "probit"),
        (od.Model("y ~ x", survey(), priors={"coef": od.Flat()}), {}, "improper"),
    ],
)
def test_wrong_requests_are_refused(model, options, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.calibrate(model, **options)

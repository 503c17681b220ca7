import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.tasks.power.chains import TwoChains
from ordinalis.tasks.power.studies import TwoArms, assumed_study, resized

CONTROL = [0.2, 0.5, 0.2, 0.1]
SMALL = {"control": CONTROL, "odds_ratio": 2, "n": [40, 80], "simulations": 4, "seed": 1}
VISITS = pd.DataFrame(
    {
        "y": 1,
        "patient": np.repeat(range(6), 4),
        "eye": np.repeat(range(12), 2),
        "arm": np.repeat(["control", "treated", "treated"], 8),
        "week": [0, 1] * 12,
        "reader": list("abcd") * 6,
    }
)
MODEL = od.Model(
    "y ~ arm + week + (1 | patient) + (1 | eye) + (1 | reader)", VISITS, levels=[1, 2, 3]
)
ASSUMED = {"cut": [0, 1], "coef": [2, 0], "sd_patient": 1, "sd_eye": 0.3, "sd_reader": 0.3}


@pytest.fixture(scope="module")
def small():
    return od.power(**SMALL)


def test_two_arms_agree_with_whitehead():
    row = od.power(control=CONTROL, odds_ratio=2, n=150, simulations=360, seed=1).table.iloc[0]
    assert abs(row.power - row.whitehead) < 4 * row.power_se < 0.11
    assert abs(row.false_positive - 0.05) < 4 * np.sqrt(0.05 * 0.95 / 360)
    mean = (CONTROL + np.diff([0, 1 / 9, 7 / 13, 9 / 11, 1])) / 2
    assert row.width == pytest.approx(3.92 * np.sqrt(12 / 150 / (1 - (mean**3).sum())), rel=0.03)
    assert row.failed <= 2


def test_the_formula_gives_its_own_sample_size():
    arms = TwoArms.of([0.5, 0.5], 1.1, False, 0.5)
    # With two levels it is the usual size for a log odds ratio, here at 90% power.
    treated = 1.1 / 2.1
    n = 2 * (1.96 + 1.2816) ** 2 * (4 + 1 / (treated * (1 - treated))) / np.log(1.1) ** 2
    assert arms.whitehead(round(n), 1.96) == pytest.approx(0.9, abs=0.001)


def test_lower_is_better_mirrors_the_scale():
    lower, higher = TwoArms.of(CONTROL, 3, True, 0.5), TwoArms.of(CONTROL[::-1], 3, False, 0.5)
    assert_allclose(lower.treated_shares, higher.treated_shares)
    assert lower.treated_shares[-1] == pytest.approx(3 / 7)
    result = od.power(**SMALL | {"odds_ratio": 9, "n": 300}, lower_is_better=True, allocation=2 / 3)
    assert result.table["power"].item() == 1 and result.table["power_se"].item() > 0
    assert "odds ratio 9 for a lower answer" in str(result) and "67% of n" in str(result)


@pytest.mark.parametrize(
    "control", [[20, 50, 20, 10], [4, 10, 4, 2], pd.Series(CONTROL), dict(enumerate(CONTROL))]
)
def test_shares_may_be_percentages_or_counts(control):
    assert_allclose(TwoArms.of(control, 2, False, 0.5).shares, CONTROL)


def test_a_level_may_have_no_share():
    result = od.power(**SMALL | {"control": [0, 0.5, 0, 0.5, 0], "n": 100})
    assert np.isfinite(result.table.to_numpy()).all()


@pytest.mark.recorded_seeds
def test_executors_and_other_sizes_change_nothing():
    small = od.power(**SMALL)
    spawned = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    for executor in (ThreadPoolExecutor(3), spawned):
        with executor:
            assert od.power(**SMALL, executor=executor).table.equals(small.table)
    assert od.power(**SMALL | {"n": 80}).table.iloc[0].equals(small.table.iloc[1])
    assert not od.power(**SMALL | {"seed": 2}).table.equals(small.table)


@pytest.mark.slow
@pytest.mark.recorded_seeds
def test_a_dask_cluster_changes_nothing():
    small = od.power(**SMALL)
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        assert od.power(**SMALL, executor=client.get_executor()).table.equals(small.table)


def test_the_plot_shows_the_table(small):
    rates, widths = small.plot().axes
    assert_allclose(rates.containers[0].lines[0].get_xydata(), small.table[["n", "power"]])
    assert_allclose(widths.containers[0].lines[0].get_xydata(), small.table[["n", "width"]])


def test_any_model_gains_precision_with_more_groups():
    options = {"effect": "arm", "unit": "patient", "simulations": 4, "seed": 1}
    result = od.power(model=MODEL, parameters=ASSUMED, n=[24, 96], **options)
    # A width from 24 patients varies by about a fifth, so this ratio varies by about 0.25.
    assert 1.4 < result.table["width"][0] / result.table["width"][1] < 3.2
    assert result.table["power"][1] == 1 and "coef[arm[T.treated]] = 2" in str(result)


@given(st.integers(1, 30))
def test_resizing_keeps_the_mix_and_the_nesting(copies):
    study = assumed_study(MODEL.design, ASSUMED, "week")
    cells = resized(study, 3 * copies, "patient").design.cells
    groups = cells.table[["patient", "eye", "reader"]].nunique().tolist()
    assert groups == [3 * copies, 6 * copies, 4]
    assert cells.count[cells.table["arm"] == "control"].sum() == 4 * copies
    cells = resized(study, 6 * copies, None).design.cells
    assert cells.count.sum() == 6 * copies
    assert cells.count[cells.table["arm"] == "control"].sum() == 2 * copies


def test_fits_that_fail_are_counted():
    with pytest.warns(od.CheckWarning, match="16 of 16 fits failed"):
        result = od.power(**SMALL, draws=20)
    assert not result.ok and result.table["failed"].tolist() == [8, 8]


def test_a_study_with_an_improper_posterior_detects_nothing():
    model = od.Model("y ~ week", VISITS.assign(y=[1, 1, 2, 2] * 6), priors={"coef": od.Flat()})
    with pytest.warns(od.CheckWarning):
        result = od.power(model=model, parameters={"cut": 0, "coef": 50}, simulations=3, seed=1)
    assert result.table[["n", "power", "failed"]].values.tolist() == [[24, 0, 3]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"control": [0.2, 0.5]}, "sum to 1"),
        ({"control": [1, 0]}, "at least two above 0"),
        ({"control": "0.5,0.5"}, "control must"),
        ({"odds_ratio": 0}, "odds_ratio must be a number above 0"),
        ({"odds_ratio": None}, "odds_ratio must"),
        ({"n": None}, "n must give"),
        ({"n": [10.5]}, "whole number"),
        ({"n": 4, "allocation": 0.01}, "arm empty"),
        ({"alpha": 5}, "alpha must"),
        ({"model": MODEL}, "either control"),
        ({"executor": 4}, "executor must"),
    ],
)
def test_wrong_arms_are_refused(change, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.power(**SMALL | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"effect": None}, r"effect must name.*coef\[week\]"),
        ({"effect": "sd_patient"}, "effect must name"),
        ({"unit": "arm"}, "unit must be"),
        ({"model": "y ~ x"}, "model must be"),
        ({"parameters": None}, "parameters must be"),
        ({"n": 2, "effect": "week"}, "n=2 is too few"),
    ],
)
def test_wrong_models_are_refused(change, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.power(**{"model": MODEL, "parameters": ASSUMED, "effect": "arm"} | change)


def test_labelled_shares_are_put_in_the_order_of_their_levels():
    scores = pd.Series([2] * 5 + [10] * 3 + [1] * 2)
    words = scores.map({1: "mild", 2: "bad", 10: "severe"})
    ordered = words.astype(pd.CategoricalDtype(["mild", "bad", "severe"], ordered=True))
    for shares in scores.value_counts(), ordered.value_counts(), {"10": 3, "1": 2, "2": 5}:
        assert_allclose(TwoArms.of(shares, 2, False, 0.5).shares, [0.2, 0.5, 0.3])
    with pytest.raises(od.OrdinalisError, match="order of its counts"):
        TwoArms.of(words.value_counts(), 2, False, 0.5)
    moves = pd.DataFrame([[1, 0, 0], [1, 8, 1], [0, 1, 9]], columns=["dead", "ill", "well"])
    chains = TwoChains.of(moves, {"well": 3, "ill": 1}, 2, None, 2, False, 0.5)
    assert_allclose(chains.baseline, [0, 0.25, 0.75])

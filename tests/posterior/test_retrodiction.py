import pickle

import numpy as np
import pandas as pd
import pytest
from checked_fits import checked, checked_kind
from hypothesis import given, strategies as st
from model_kinds import KINDS, design_of, survey
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.formula.spreads import sample_rows
from ordinalis.model.source import Source
from ordinalis.posterior.answers.headlines import Headlines
from ordinalis.posterior.answers.retrodiction import (
    expected_counts,
    observed_counts,
    simulated_counts,
)
from ordinalis.posterior.answers.strata import split_answers
from ordinalis.posterior.core.parameters import Parameters

SHARES = np.array([0.1, 0.2, 0.3, 0.4])


def fixed_shares(design, samples):
    cuts = np.tile(od.cuts_from_probabilities(SHARES)[:, None], samples)
    return Parameters(design.encoding, {"cut": cuts}, 1)


@pytest.mark.parametrize("answers", [1, 3, 4, 5, 10**9])
def test_replicates_have_the_moments_of_a_multinomial(answers):
    table = pd.DataFrame({"y": [2], "n": [answers]})
    design = design_of("y ~ 1", table, levels=[1, 2, 3, 4], weights="n")
    counts = simulated_counts(split_answers(design), fixed_shares(design, 4000))[0]
    variance = answers * SHARES * (1 - SHARES)
    assert (counts.sum(axis=0) == answers).all()
    assert (abs(counts.mean(axis=1) - answers * SHARES) < 4 * np.sqrt(variance / 4000)).all()
    assert_allclose(counts.var(axis=1), variance, rtol=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_replicates_average_to_the_expected_counts(kind):
    fit = checked_kind(kind)
    strata = split_answers(fit.design, next(iter(fit.design.cells.table), None))
    expected = expected_counts(strata, fit.parameters)
    simulated = simulated_counts(strata, fit.parameters)
    assert_allclose(observed_counts(strata, fit.parameters).sum(axis=1), strata.answers)
    assert_allclose(expected.sum(axis=1), strata.answers)
    assert (simulated.sum(axis=1) == strata.answers[:, None]).all()
    assert (abs(simulated.mean(axis=2) - expected) <= 4.5 * np.sqrt(expected / 50)).all()


def test_a_range_is_shared_out_in_proportion_to_its_chances():
    design = design_of("y ~ 1", pd.DataFrame({"y": ["1", "2 or 3"]}), levels=[1, 2, 3, 4])
    observed = observed_counts(split_answers(design), fixed_shares(design, 4))
    assert_allclose(observed, [[1, 0.4, 0.6, 0]])


@pytest.mark.parametrize("formula", ["y ~ x + arm", "y ~ x"])
def test_observed_counts_equal_a_crosstab_whether_or_not_the_model_has_the_column(formula):
    table = survey()
    fit = checked(design_of(formula, table, weights="n"))
    strata = split_answers(fit.design, "arm", Source(table))
    assert strata.names == ["control", "treated"]
    crosstab = pd.crosstab(table.arm, table.y, table.n, aggfunc="sum")
    assert_allclose(observed_counts(strata, fit.parameters), crosstab)


def test_the_check_shows_a_column_that_the_model_left_out():
    rng = np.random.default_rng(0)
    arm = rng.integers(0, 2, 2000)
    table = pd.DataFrame({"y": np.digitize(arm + rng.logistic(size=2000), [0, 1]), "arm": arm})
    for formula, fits in (("y ~ 1", False), ("y ~ arm", True)):
        fit = od.fit(formula, table, seed=1)
        strata = split_answers(fit.design, "arm", fit._source)
        simulated = simulated_counts(strata, fit.parameters)
        gap = observed_counts(strata, fit.parameters) - simulated.mean(axis=2)
        assert (abs(gap / simulated.std(axis=2)).max() < 3) == fits


def test_other_columns_stay_out_of_files_and_come_back_as_data(tmp_path):
    table = survey().assign(secret=["confidential", "private", None] * 30)
    table.loc[0, "y"] = 99
    fit = od.fit("y ~ x", table, missing=[99], seed=1)
    assert split_answers(fit.design, "secret", fit._source).left_out == 30
    assert b"confidential" not in pickle.dumps(fit)
    fit.save(tmp_path / "fit")
    fit.report(tmp_path / "report.html")
    assert "secret" not in (tmp_path / "report.html").read_text("utf-8")
    loaded = od.load(tmp_path / "fit")
    with pytest.raises(od.DataError, match="data="):
        loaded.plot.retrodictive("secret")
    figure = loaded.plot.retrodictive("secret", data=table, missing=[99])
    assert [axes.get_title() for axes in figure.axes] == ["confidential, n = 29", "private, n = 30"]

    table.loc[1:, "x"] += 1
    with pytest.raises(od.DataError, match="has changed"):
        fit.plot.retrodictive("secret")


def test_numbers_are_binned_by_their_counts():
    table = pd.DataFrame({"y": np.arange(30) % 3, "x": np.arange(30), "n": [6] * 5 + [1] * 25})
    strata = split_answers(design_of("y ~ x", table, weights="n"), "x")
    assert strata.names[0] == "0 to 1"
    assert strata.names[-1] == "21 to 29"
    assert strata.answers.sum() == 55


def test_dates_are_binned_in_order():
    table = survey().assign(day=pd.date_range("2020-01-01", periods=90))
    strata = split_answers(design_of("y ~ x", table), "day", Source(table))
    assert strata.names[0] == "2020-01-01 to 2020-01-15"
    assert strata.answers.tolist() == [15] * 6


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=60), st.integers(1, 20))
def test_a_sample_of_rows_follows_their_cumulative_counts(counts, most):
    counts = np.array(counts, float)
    rows, shares = sample_rows(counts, most)
    sampled = np.bincount(rows, shares, len(counts))
    assert len(rows) <= most
    assert abs(sampled.cumsum() - counts.cumsum() / counts.sum()).max() <= 1 / most + 1e-9


def test_headlines_from_a_sample_of_rows_agree_with_the_contrast_over_all():
    rng = np.random.default_rng(0)
    table = survey(20_000).assign(x=rng.normal(size=20_000), z=rng.normal(size=20_000))
    design = design_of("y ~ arm + x + z", table)
    values = {"cut": [-2.0, -1, 0, 2], "coef": [1.0, 0.5, 2]}
    values = {name: np.array(v)[:, None] + rng.normal(0, 0.01, 8) for name, v in values.items()}
    fit = checked(design, values)
    found = Headlines(design, fit.draws, split_answers(design), 0)
    high = np.array([0, 0, 0, 1, 1.0])
    control, treated = found.at("arm", ["control", "treated"], high, found)
    assert found.fewest_rows < 5000
    # A random sample of as many rows would be out by about 0.002.
    each = [fit.predict(table.assign(arm=arm), at_least=4) for arm in ("control", "treated")]
    exact = (each[1]["mean"] - each[0]["mean"]).mean()
    assert (treated - control).mean() == pytest.approx(exact, abs=1e-4)

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from fake_draws import posterior, trajectories
from numpy.testing import assert_allclose, assert_array_equal

from ordinalis.errors import CheckWarning, OrdinalisError
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.draws import Draws, warn_if_failed


@pytest.fixture
def draws():
    rng = np.random.default_rng(1)
    shapes = {"cut": (2, 2), "coef": (3,), "spread": (), "baseline": (2,)}
    values = {name: rng.normal(size=(*shape, 4, 1000)) for name, shape in shapes.items()}
    values["cut"][0, 0], values["cut"][1, 1] = 1.5, np.nan
    (cut, coef, spread, baseline), samples = posterior(values, record=trajectories())
    cut, baseline = replace(cut, constant=np.eye(2, dtype=bool)), replace(baseline, role="derived")
    variables = (cut, coef, spread, baseline)
    return Draws(variables, samples, diagnose(variables, samples))


def test_summary_leaves_out_absent_elements_and_keeps_constants(draws):
    table = draws.summary()
    assert list(table) == ["mean", "sd", "lower", "upper", "ess_bulk", "ess_tail", "r_hat"]
    assert list(table.index[:4]) == ["cut[0, 0]", "cut[0, 1]", "cut[1, 0]", "coef[0]"]
    assert list(table.index[-3:]) == ["spread", "baseline[0]", "baseline[1]"]
    assert list(table.loc["cut[0, 0]"][:4]) == [1.5, 0, 1.5, 1.5]
    assert_allclose(table.loc["baseline[1]", "mean"], draws["baseline"][1].mean())


def test_summary_selects_variables(draws):
    assert list(draws.summary("spread").index) == ["spread"]
    assert len(draws.summary(["spread", "coef"])) == 4
    with pytest.raises(OrdinalisError, match=r"no variable 'coefs'.*'coef'"):
        draws.summary("coefs")
    with pytest.raises(OrdinalisError, match="no variable 3"):
        draws.summary(3)


def test_views_share_the_draws_and_cannot_change_them(draws):
    stored = draws.samples.values["coef"]
    labelled = draws.posterior["coef"]
    assert labelled.dims == ("chain", "draw", "coef_0")
    assert_array_equal(labelled.sel(coef_0="2"), stored[2])
    assert_array_equal(draws["coef"][2, 1000:2000], stored[2, 1])
    assert "coef" in draws
    for view in (labelled.values, draws["coef"]):
        assert np.shares_memory(view, stored)
        assert not view.flags.writeable


def test_arviz_reads_the_tree_and_agrees(draws):
    extra = xr.Dataset({"y": (("chain", "draw"), np.zeros((4, 1000)))})
    tree = draws.to_datatree({"log_likelihood": extra})
    assert set(tree.children) == {"posterior", "sample_stats", "log_likelihood"}
    assert {"lp", "energy", "diverging", "acceptance_rate"} <= set(tree["sample_stats"])
    theirs = arviz_stats.summary(tree, var_names=["coef"], round_to="none")
    ours = draws.summary("coef")
    assert list(theirs.index) == list(ours.index)
    for column in ("mean", "ess_bulk", "r_hat"):
        assert_allclose(ours[column], theirs[column].astype(float))


def test_without_trajectories_there_are_no_sample_stats(draws):
    gibbs = replace(draws, samples=replace(draws.samples, trajectories=None))
    assert set(gibbs.to_datatree().children) == {"posterior"}


def test_a_failed_fit_warns_at_the_callers_line(draws):
    with pytest.warns(CheckWarning, match="never moves") as caught:
        warn_if_failed(draws.diagnosis)
        warn_if_failed(diagnose(*posterior({"coef": np.zeros((4, 100))})))
    assert [warning.filename for warning in caught] == [__file__]


def test_a_summary_imports_nothing_slow():
    script = """
import sys
from fake_draws import np, posterior
from ordinalis.posterior.diagnostics import diagnose
from ordinalis.posterior.draws import Draws
parts = posterior({"coef": np.random.default_rng(0).normal(size=(4, 100))})
Draws(*parts, diagnose(*parts)).summary()
print(sorted({"xarray", "arviz_stats", "scipy.stats", "scipy.special"} & set(sys.modules)))
"""
    tests = Path(__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tests).strip() == b"[]"

import numpy as np
import pandas as pd
import pytest
from model_kinds import design_of, engine_values, survey
from numpy.testing import assert_allclose
from scipy.special import expit

import ordinalis as od


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    hours, z = rng.uniform(1, 50, 400), rng.normal(size=400)
    y = np.digitize(np.log(hours) + z + rng.logistic(size=400), [2, 3, 4.5])
    return pd.DataFrame({"y": y, "hours": hours, "z": z})


@pytest.mark.parametrize("options", [{}, {"cuts": od.PinnedCuts()}, {"scale": "offset(x / 3)"}])
def test_the_likelihood_is_that_of_a_coefficient_of_1(options):
    design = design_of("y ~ arm + offset(x)", survey(), **options)
    values, found = engine_values(design)
    cells = design.cells
    x = cells.table.x.to_numpy()[:, None]
    location = design.matrix @ values["coef"] + x
    scale = np.exp(x / 3 if "scale" in options else values.get("scale_coef", 0))
    cuts = np.pad(values["cut"], [(1, 1), (0, 0)], constant_values=(-np.inf, np.inf))
    below, above = (expit((cuts[cells.low + k] - location) / scale) for k in (0, 1))
    assert_allclose(found, cells.count @ np.log(above - below), rtol=1e-9)


def test_it_gives_the_posterior_of_a_fixed_coefficient(table):
    known = od.Fixed(1)
    same = {"seed": 1, "priors": {"coef[z]": od.Normal(0, 2), "cut": od.InducedDirichlet(1)}}
    offset = od.fit("y ~ z + offset(log(hours))", table, **same)
    same["priors"]["coef[log(hours)]"] = known
    fixed = od.fit("y ~ z + log(hours)", table, **same)
    new = {"z": [0, 1], "hours": [2, 40]}
    assert_allclose(offset.predict(new)["mean"], fixed.predict(new)["mean"], atol=0.005)


def test_a_saved_fit_predicts_the_same(table, tmp_path):
    fit = od.fit("y ~ offset(log(hours))", table, seed=1)
    fit.save(tmp_path / "a.fit")
    assert od.load(tmp_path / "a.fit").contrast("hours").equals(fit.contrast("hours"))


def test_it_is_nested_in_a_free_coefficient_and_not_in_its_absence(table):
    offset = od.mle("y ~ offset(log(hours))", table)
    assert offset.compare(od.mle("y ~ log(hours)", table)).df == 1
    with pytest.raises(od.OrdinalisError, match="cannot form"):
        od.mle("y ~ 1", table).compare(od.mle("y ~ z + offset(log(hours))", table))


def test_it_needs_numbers():
    with pytest.raises(od.DataError, match="number"):
        od.Model("y ~ offset(arm)", survey())

"""A survey's design, as the cells of a model keep it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinalis as od
from ordinalis.io.survey_design import DesignColumns
from ordinalis.model.design import model_cells
from ordinalis.model.spec import ModelSpec


def poll(seed=0, size=200):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.integers(0, 3, size) for name in ("y", "x", "h", "c")})
    table["w"] = rng.choice([0, 0.5, 1.7, 4.0], size)
    return table.assign(x=table.x.mask(rng.random(size) < 0.1))


def cells_of(table, weights=None, **columns):
    spec = ModelSpec("y ~ x", weights=weights, survey=DesignColumns(**columns))
    return model_cells(spec, table, None, None)


@pytest.mark.parametrize("strata", [None, "h"])
@pytest.mark.parametrize("clusters", [None, "c"])
def test_a_covariance_is_the_textbook_sum_over_rows(strata, clusters):
    table = poll()
    cells = cells_of(table, survey_weights="w", strata=strata, clusters=clusters)
    used = table.x.notna() & (table.w > 0)
    weight = used * table.w / table.w[used].mean()
    scores = table[["y", "x"]].fillna(0).mul(weight, axis=0)
    stratum = table.h * bool(strata)
    totals = scores.groupby([stratum, table.c if clusters else table.index]).sum()
    expected = sum(len(own) * own.cov().to_numpy() for _, own in totals.groupby(level=0))
    values = np.c_[cells.low, cells.table.x]
    assert_allclose(cells.sample.covariance(values), expected, rtol=1e-6)
    assert_allclose(cells.count.sum(), used.sum())

    centred = values - cells.count @ values / cells.count.sum()
    effect = cells.sample.covariance(centred).trace() / (cells.count @ centred**2).sum()
    assert_allclose(cells.sample.design_effects(values, np.zeros_like(cells.low)), effect)


def test_the_unit_of_weights_the_order_of_rows_and_counts_change_nothing():
    table, design = poll(), {"survey_weights": "w", "strata": "h"}
    first = cells_of(table, **design)
    counted = table.value_counts(dropna=False).reset_index(name="n")
    for other in (
        cells_of(table.assign(w=table.w * 1234.5)[::-1], **design),
        cells_of(counted, "n", **design),
    ):
        assert_array_equal(other.count, first.count)
        assert_array_equal(other.sample.count, first.sample.count)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda t: t.assign(w=t.w - 1), "is negative"),
        (lambda t: t.assign(w=0), "Every survey weight in 'w' is 0"),
        (lambda t: t.assign(w=t.w.where(t.y > 0)), "'w' is missing in"),
        (lambda t: t.assign(w=np.nan), "'w' is missing in"),
        (lambda t: t.assign(h=t.h.where(t.y > 0)), "'h' is missing in"),
        (lambda t: t.assign(c=t.c * (t.h > 0)), "only one cluster of 'c'"),
    ],
)
def test_an_impossible_design_is_explained(change, message):
    with pytest.raises(od.DataError, match=message):
        cells_of(change(poll()), survey_weights="w", strata="h", clusters="c")

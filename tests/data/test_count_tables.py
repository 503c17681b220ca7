"""Models of tables that have a column of counts for each level."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

import ordinalis as od

COUNTS = ["n1", "n2", "n3"]
WIDE = pd.DataFrame(
    {
        "shop": [*"abcd"],
        "x": [1.0, 2, 4, 3],
        "n1": [9, 0, 4, 2],
        "n2": [5, 7, 3, 2],
        "n3": [1, 6, 8, 5],
    }
)


def cells_of(formula, data, **options):
    return od.Model(formula, data, check=False, **options).design.cells


def as_table(cells):
    return cells.table.assign(low=cells.low, high=cells.high, answers=cells.count)


@given(
    arrays(int, (4, 3), elements=st.integers(0, 500)),
    st.sampled_from(["y ~ 1", "y ~ x", "y ~ x + (1 | shop)"]),
    st.permutations(COUNTS),
)
def test_counts_are_the_weights_of_a_long_table(numbers, formula, order):
    numbers[:2, 0] += 1
    wide = WIDE.assign(**dict(zip(COUNTS, numbers.T, strict=True)))
    long = wide.melt(["shop", "x"], COUNTS, "y", "n").assign(y=np.repeat([1, 2, 3], 4))
    found = cells_of(formula, wide, counts=order)
    expected = cells_of(formula, long, weights="n", levels=[1, 2, 3])
    pd.testing.assert_frame_equal(as_table(found), as_table(expected))
    assert found.scales[0].labels == ("1", "2", "3")
    assert (found.rows_read, sum(found.dropped.values())) == (4, sum(numbers.sum(axis=1) == 0))


def test_rows_are_counted_as_the_user_counts_them():
    wide = WIDE.assign(x=[1, 2, None, 3], n1=[9, 0, 4, 0], n2=[5, 7, 3, None], n3=[1, 6, 8, 0])
    cells = cells_of("y ~ x", wide, counts=COUNTS)
    assert (cells.rows_read, cells.dropped) == (4, {"every count is 0": 1, "x is missing": 1})


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x", "y ~ shop"])
def test_a_row_of_totals_is_never_counted(formula):
    total = pd.DataFrame([WIDE[COUNTS].sum()]).assign(shop="Total")
    assert cells_of(formula, pd.concat([WIDE, total]), counts=COUNTS).count.sum() == 52


def test_the_margins_of_a_crosstab_are_never_counted():
    table = pd.crosstab(pd.Series([*"aabbb"], name="g"), pd.Series([1, 2, 2, 3, 3]), margins=True)
    for formula in ("y ~ 1", "y ~ g"):
        assert cells_of(formula, table, counts=[1, 2, 3]).count.sum() == 5


def test_large_counts_in_rows_that_repeat_are_not_taken_for_survey_weights():
    wide = pd.DataFrame(np.random.default_rng(0).integers(500, 900, (9, 3)), columns=COUNTS)
    assert cells_of("y ~ g", wide.assign(g=[*"aaaaaabbb"]), counts=COUNTS).notes == ()


def test_labels_may_be_given_and_a_column_may_count_no_answer():
    options = {"counts": [*COUNTS, "Refused"], "missing": ["Refused"]}
    cells = cells_of("count ~ x", WIDE.assign(Refused=9), levels=["bad", "fair", "good"], **options)
    assert (cells.scales[0].labels, cells.count.sum()) == (("bad", "fair", "good"), 52)


def test_a_fit_predicts_saves_and_is_checked_against_other_columns(tmp_path):
    fit = od.fit("stars ~ x", WIDE, counts=COUNTS, seed=1)
    fit.save(tmp_path / "fit")
    assert od.load(tmp_path / "fit").predict({"x": [2]}).equals(fit.predict({"x": [2]}))
    assert len(fit.plot.retrodictive(by="shop").axes) >= 4
    assert od.mle("stars ~ x", WIDE, counts=COUNTS).estimates.index[-1] == "coef[x]"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "x"}, "drop `weights`"),
        ({"counts": ["n1"]}, "two or more"),
        ({"counts": ["n1", "n9"]}, "no column 'n9'"),
        ({"counts": ["x", "n1"]}, "both a label and the counts"),
        ({"levels": [1, 2]}, "one label for each"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.Model("y ~ x", WIDE, **{"counts": COUNTS} | options)

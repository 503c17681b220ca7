import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ordinalis as od
from ordinalis.io.replicates import Units


@pytest.fixture(scope="module")
def sample():
    """Two clusters in each of 150 strata. Their labels start again in each."""
    rng, cluster = np.random.default_rng(1), np.arange(3000) // 10
    latent = rng.normal(0, 1.5, 150)[cluster // 2] + rng.normal(size=300)[cluster]
    y = np.digitize(latent + rng.logistic(size=3000), [-1, 1])
    columns = {"y": y, "w": rng.uniform(1, 3, 3000) * (1 + y), "g": rng.integers(0, 2, 3000)}
    return pd.DataFrame({**columns, "stratum": cluster // 2, "cluster": cluster % 2})


def survey(table, **options):
    return od.survey(table, **{"items": "y", "survey_weights": "w", "seed": 1} | options)


def linearised_error(table, residuals, strata=None, clusters=None):
    """The textbook's standard error, given each row's contribution to an estimate."""
    keys = [
        table[strata] if strata else 0 * table.index,
        table[clusters] if clusters else table.index,
    ]
    totals = residuals.groupby(keys).sum().groupby(level=0)
    return np.sqrt((totals.var() * totals.size()).sum())


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"strata": "stratum"},
        {"clusters": "stratum"},
        {"strata": "stratum", "clusters": "cluster"},
    ],
    ids=str,
)
def test_spreads_match_the_linearised_variance(sample, design):
    rows = survey(sample, by="g", draws=4000, **design).table.query("measure == 'expected'")
    weight = sample["w"] / sample.groupby("g")["w"].transform("sum")
    means = (weight * sample["y"]).groupby(sample["g"]).sum()
    residuals = weight * (sample["y"] - sample["g"].map(means))
    signs = [1 - sample["g"], sample["g"], 2 * sample["g"] - 1]
    errors = [linearised_error(sample, residuals * sign, **design) for sign in signs]
    assert_allclose(rows["observed"], [*means, means[1] - means[0]])
    assert_allclose((rows["upper"] - rows["lower"]) / 3.92, errors, rtol=0.1)


def test_only_the_ratios_of_weights_matter(sample):
    found = survey(sample)
    assert_frame_equal(survey(sample.assign(w=sample["w"] * 1e200)).table, found.table)
    kish = sample["w"].sum() ** 2 / (sample["w"] ** 2).sum()
    assert f"effective sample size {kish:,.0f} of 3,000 answers" in str(found)
    assert f"design effect {3000 / kish:.2f}" in str(survey(sample.assign(g=sample["y"]), by="g"))
    equal = survey(sample.assign(w=7.5)).table.drop(columns="effective_n")
    assert_frame_equal(equal, survey(sample, survey_weights=None).table)


def test_a_design_is_saved_and_has_no_fits(sample, tmp_path):
    found = survey(sample, by="g", strata="stratum", clusters="cluster")
    found.save(tmp_path / "poll")
    loaded = od.load(tmp_path / "poll")
    assert str(loaded) == str(found)
    assert_frame_equal(loaded.compare(1, 0), found.differences, atol=1e-5)
    with pytest.raises(od.OrdinalisError, match="LOO"):
        loaded.fits["y"]


def test_a_group_within_one_cluster_counts_as_one_answer(sample):
    found = survey(sample[:200], by="stratum", clusters="stratum")
    assert (found.top_box["upper"] - found.top_box["lower"] > 0.5).all()
    assert "rest on one cluster" in str(found)


def test_rows_without_answers_need_no_weight_and_a_weight_may_be_zero(sample):
    blank = pd.DataFrame({"y": [np.nan, 2], "w": [np.nan, 0]})
    found = survey(pd.concat([sample, blank]))
    assert_frame_equal(found.shares, survey(sample).shares)
    assert "1 dropped: w is 0" in str(found)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"w": [1, -2, 1, 1]}, {}, r"-2 in 'w' \(row 2\) is negative"),
        ({"w": [1, 1, None, 1]}, {}, r"'w' is missing in 1 row \(row 3\)"),
        ({"w": 0}, {}, "Every survey weight in 'w' is 0"),
        ({"w": np.inf}, {}, "infinite"),
        ({"w": list("abcd")}, {}, "Survey weights are numbers"),
        ({"s": ["a", "a", "b", None]}, {"strata": "s"}, "'s' is missing"),
        ({"c": [1, 2, 3, 3]}, {"strata": "s", "clusters": "c"}, "'b' has only one cluster"),
        ({"s": list("aaab")}, {"strata": "s"}, "'b' has only one respondent"),
        ({"c": 1}, {"clusters": "c"}, "only one cluster"),
        ({"id": [1, 2, 1, 2]}, {"strata": "s", "respondent": "id"}, "in more than one 's'"),
        ({}, {"priors": {"cut": od.Normal(0, 2)}}, "leave out the survey's design"),
        ({"w": 1.5}, {"survey_weights": None, "weights": "w"}, "survey_weights"),
    ],
)
def test_a_faulty_design_is_named(changes, options, message):
    table = pd.DataFrame({"y": [1, 2, 3, 2], "w": 1.0, "s": list("aabb")}).assign(**changes)
    with pytest.raises(od.OrdinalisError, match=message):
        survey(table, **options)


@given(st.lists(st.integers(2, 60), min_size=1, max_size=80), st.integers(0, 99))
def test_merged_units_stay_few_and_keep_two_in_a_stratum(sizes, seed):
    stratum = np.repeat(range(len(sizes)), sizes)
    units = Units.of(stratum, np.arange(len(stratum)), 40, np.random.default_rng(seed))
    assert len(units) <= 80
    assert np.bincount(units.stratum).min() >= 2
    assert (pd.Series(units.stratum[units.of_row]).groupby(stratum).nunique() == 1).all()

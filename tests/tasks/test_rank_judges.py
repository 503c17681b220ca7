"""What a ranking says of its raters, and its rankings within categories."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import ordinalis as od
from ordinalis.tasks.rank.agreement import agreement
from ordinalis.tasks.rank.quadrature import strata
from ordinalis.tasks.rank.reading import read_rows
from ordinalis.tasks.rank.roles import Roles

ROLES = {"rating": "y", "rater": "judge", "seed": 1}


def panel(items=40):
    """Judge 0 is harsh, and judge 4 answers at random."""
    rng = np.random.default_rng(0)
    item, judge = np.indices((items, 5)).reshape(2, -1)
    opinion = (item % 40 - 20) / 6 - 2 * (judge == 0) + rng.logistic(0, 0.6, len(item))
    y = np.where(judge == 4, rng.integers(0, 5, len(item)), np.digitize(opinion, [-2, -1, 1, 2]))
    return pd.DataFrame(
        {"item": item, "judge": judge, "y": y, "kind": np.where(item % 2, "x", "y")}
    )


def agreement_of(table, roles=None):
    roles = roles or Roles("item", "judge")
    return agreement(read_rows(table, roles, "y", None, None, None).part().cells, roles, 0.95)


def alpha_from_coincidences(table):
    """Krippendorff's definition, term by term."""
    levels = table["y"].max() + 1
    pairs = np.zeros((levels, levels))
    for _, values in table.groupby("item")["y"]:
        if len(values) > 1:
            counts = np.bincount(values, minlength=levels)
            pairs += (np.outer(counts, counts) - np.diag(counts)) / (len(values) - 1)
    n = pairs.sum(axis=0)
    distance = np.zeros_like(pairs)
    for c, k in np.ndindex(pairs.shape):
        distance[c, k] = (n[min(c, k) : max(c, k) + 1].sum() - (n[c] + n[k]) / 2) ** 2
    return 1 - (n.sum() - 1) * (pairs * distance).sum() / (np.outer(n, n) * distance).sum()


@pytest.fixture(scope="module")
def ranking():
    return od.rank(panel(), **ROLES, by="kind", interval=0.8)


def test_harsh_and_noisy_judges_are_found(ranking):
    raters = ranking.raters.set_index("rater")
    assert (raters["severity"].idxmax(), raters["noise"].idxmax()) == ("0", "4")
    assert raters["severity"].sum() == pytest.approx(0, abs=1e-9)
    assert raters.loc["4", "noise_lower"] > 1
    assert_allclose(raters["raw_mean"], panel().groupby("judge")["y"].mean())


def test_a_noisy_judge_counts_for_less():
    # Two further items have the same ratings, but the careless judge gave the odd one to "doubted".
    extra = {"item": ["doubted"] * 2 + ["failed"] * 2, "judge": [1, 4, 4, 1], "y": [4, 0, 4, 0]}
    table = pd.concat([panel(160).astype({"item": str}), pd.DataFrame(extra)])
    assert od.rank(table, **ROLES).compare("doubted", "failed")["p_better"].item() > 0.8


@given(st.integers(0, 1000))
def test_alpha_follows_its_definition(seed):
    table = panel().sample(90, random_state=seed)
    found = agreement_of(table).loc["alpha"]
    assert found["mean"] == pytest.approx(alpha_from_coincidences(table))
    assert found["lower"] < found["mean"] < found["upper"]


@pytest.mark.parametrize("correlation", [-0.4, 0.3, 0.9])
def test_the_latent_correlation_is_that_of_the_opinions(correlation):
    rng, size = np.random.default_rng(0), 50_000
    opinions = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], size)
    item, judge = np.indices((size, 2)).reshape(2, -1)
    table = {"item": item, "judge": judge, "y": np.digitize(opinions.ravel(), [-1.5, -0.6, 0.2])}
    assert agreement_of(table).loc["latent_icc", "mean"] == pytest.approx(correlation, abs=0.025)


def test_a_rater_who_repeats_a_rating_does_not_agree_with_anyone():
    once, thrice = (agreement_of(pd.concat([panel()] * n)).loc["alpha", "mean"] for n in (1, 3))
    assert thrice == pytest.approx(once, abs=0.005)
    assert agreement_of(panel().assign(judge=lambda t: t["item"] % 3)).isna().all(axis=None)


@given(st.integers(0, 1000))
def test_strata_stand_for_a_crowd_of_noisy_raters(seed):
    rng = np.random.default_rng(seed)
    shifts = rng.normal(size=(3000, 1, 4))
    log_scales = 0.15 * shifts[:, 0] + rng.normal(0, 0.3, (3000, 4))
    found = sum(
        each.share * (each.shifts.weights * expit((1 + each.shifts.points) * each.inverse_scale))
        for each in strata(shifts, log_scales, 6, exact=False)
    )
    exact = expit((1 + shifts[:, 0]) / np.exp(log_scales)).mean(axis=0)
    assert_allclose(found.sum(axis=0)[0], exact, atol=0.003)


def test_each_category_is_ranked_as_if_alone(ranking):
    alone = od.rank(panel().query("kind == 'x'"), **ROLES, levels=range(5), interval=0.8)
    assert_frame_equal(ranking.within["x"].table, alone.table)
    assert list(ranking.categories) == ["category", *ranking.table]
    assert_allclose(ranking.categories.groupby("category")["p_best"].sum(), 1)
    assert ranking.diagnose().ess <= alone.diagnose().ess


def test_the_interval_and_the_categories_are_saved_and_stated(ranking, tmp_path):
    ranking.save(tmp_path / "ranking")
    assert (text := str(od.load(tmp_path / "ranking"))) == str(ranking)
    assert all(words in text for words in ("10%", "90%", "kind: y", "alpha 0.", "(80%: "))
    assert "95%" not in text
    draws = 4 - ranking._scores.shortfall(np.arange(40))
    table = ranking.table.sort_values("item", key=lambda item: item.astype(int))
    assert_allclose(table[["lower", "upper"]], np.quantile(draws, [0.1, 0.9], axis=1).T)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rating": "serial"}, "200 different whole numbers, from 0 to 199. Is it an identifier"),
        ({"rating": "userId"}, "Is it an identifier"),
        ({"by": "serial"}, "200 categories"),
        ({"interval": 95}, "between 0 and 1"),
    ],
)
def test_a_wrong_column_is_questioned(options, message):
    table = panel().assign(serial=range(200), userId=np.arange(200) % 25)
    with pytest.raises(od.OrdinalisError, match=message):
        od.rank(table, **ROLES | options)

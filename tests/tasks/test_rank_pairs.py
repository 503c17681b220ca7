"""Rankings from comparisons of two items, and the term behind them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit

import ordinalis as od
from ordinalis.engine.graph import Node
from ordinalis.engine.program import Graph, Program
from ordinalis.model.terms.versus import _summing_to_zero
from ordinalis.tasks.rank import matchups, opponents
from ordinalis.tasks.rank.reading import read_rows
from ordinalis.tasks.rank.roles import Roles

SIDES = {"item": ["a", "b"], "rating": "y"}
NAMES = np.array(["ant", "bee", "cat", "$dog$", "eel"])


def battles(count=300, judges=2, prompts=20):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 5, count)
    b = (a + rng.integers(1, 5, count)) % 5
    y = np.digitize(0.4 + 0.6 * (a - b) + rng.logistic(size=count), [-0.5, 0.5]) - 1
    panel = {"judge": rng.integers(0, judges, count), "prompt": rng.integers(0, prompts, count)}
    return pd.DataFrame({"a": NAMES[a], "b": NAMES[b], "y": y, **panel})


def read(table, rating="y", levels=None, **roles):
    return read_rows(table, Roles("a", opponent="b", **roles), rating, None, levels, None).part()


@pytest.fixture(scope="module")
def judged():
    return od.rank(battles(), **SIDES, rater="judge", seed=1)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4).filter(lambda sizes: max(sizes) > 1))
def test_effects_are_independent_normals_less_their_sets_mean(sizes):
    sets, free = np.repeat(np.arange(len(sizes)), sizes), Node(sum(sizes) - len(sizes))
    root = Program(Graph(free, output=_summing_to_zero(free, sets))).output(np.eye(free.size))
    centring = np.eye(len(sets)) - (sets == sets[:, None]) / np.array(sizes)[sets]
    assert_allclose(root.T @ root, centring, atol=1e-12)


def test_scores_are_the_mean_of_the_fits_own_predictions(judged):
    assert "matchups=True" in judged.fit.design.spec.formula
    every = pd.MultiIndex.from_product([NAMES, NAMES, [0, 1]], names=["a", "b", "judge"])
    every = every.to_frame(index=False).query("a != b")
    shares = judged.fit.predict(every)["mean"].to_numpy().reshape(-1, 3)
    every["y"] = shares[:, 2] - shares[:, 0]
    means = (every.groupby("a")["y"].mean() - every.groupby("b")["y"].mean()) / 2
    table = judged.table.set_index("item")
    assert_allclose(table["expected"], means[table.index], atol=1e-3)
    chances = judged.head_to_head()
    assert_allclose(2 * chances.mean(axis=1) - 1, table["expected"], atol=1e-9)
    assert_allclose((chances + chances.T).fillna(1), 1, atol=1e-9)


def test_gauss_rules_for_many_items_and_fresh_prompts_match_the_plain_sum():
    rng = np.random.default_rng(1)
    a, b, prompt = rng.integers(0, [[30], [30], [3]], (3, 200))
    y = rng.random(200) < expit(0.5 + 0.1 * (a - b))
    ranking = od.rank({"a": a, "b": b, "y": y, "p": prompt}, **SIDES, prompt="p", seed=1)
    draws = ranking.fit.draws
    quality, cut = draws["effect_a_vs_b"][:, 0], draws["cut"][0]
    lead, wins = quality[:, None] - quality, 0
    for z, weight in zip(*np.polynomial.hermite_e.hermegauss(7), strict=True):
        lucky = lead + z * np.sqrt(2) * draws["sd_a_vs_b:p"][0]
        wins += weight / np.sqrt(2 * np.pi) * (expit(lucky - cut) + expit(lucky + cut)).mean(-1) / 2
    plain = (wins.sum(axis=1) - 0.5) / 29 + min(ranking.fit.design.cells.scales[0].scores)
    assert_allclose(ranking.table.sort_values("item")["expected"], plain, atol=0.002)


def test_populations_stand_in_for_many_tastes_and_matchups(judged, monkeypatch):
    monkeypatch.setattr(opponents, "_FEW_RATERS", 1)
    monkeypatch.setattr(opponents, "_MOST_MATCHUPS", 1)
    exact, rough = (each.table.set_index("item") for each in (judged, replace(judged)))
    assert rough["expected"].between(exact["lower"][rough.index], exact["upper"][rough.index]).all()


def test_swapping_sides_changes_only_the_advantage(judged):
    swapped = battles().rename(columns={"a": "b", "b": "a"}).assign(y=lambda t: -t["y"])
    other, columns = od.rank(swapped, **SIDES, rater="judge", seed=2), ["raw_mean", "expected"]
    assert_allclose(*(r.table.sort_values("item")[columns] for r in (judged, other)), atol=0.01)
    assert other.advantage["mean"] == pytest.approx(-judged.advantage["mean"], abs=0.02)


def test_two_items_compared_very_often_get_their_plain_average():
    counts = np.array([[9000, 500, 12000, 8000, 3000], [4000, 7000, 6000, 1500, 14000]])
    table = pd.DataFrame(counts, columns=list("vwxyz")).assign(a=["p", "q"], b=["q", "p"])
    row = od.rank(table, item=["a", "b"], counts=list("vwxyz"), seed=1).table.iloc[0]
    variances = [np.cov(np.arange(5), fweights=each) / each.sum() for each in counts]
    error = np.sqrt(sum(variances)) / 2
    assert row["expected"] == pytest.approx(row["raw_mean"], abs=0.3 * error)
    assert row["upper"] - row["lower"] == pytest.approx(2 * 1.96 * error, rel=0.1)


@pytest.mark.parametrize(
    "words",
    [
        ("b", "tie (bothbad)", "a"),
        ("B>A", "A=B", "A>B"),
        ("Loss", "Tie", "Win"),
        "LDW",
        "ADH",
        None,
    ],
)
def test_winners_in_words_are_points(words):
    table = battles()
    named = np.select([table["y"] > 0, table["y"] < 0], [table["a"], table["b"]], "Draw")
    worded = named if words is None else np.array(list(words))[table["y"] + 1]
    found, plain = read(table.assign(y=worded, b=table["b"].str.upper())).cells, read(table).cells
    assert found.scales[0].scores == (0, 0.5, 1)
    assert_frame_equal(found.table, plain.table)
    assert (found.low.tolist(), found.count.tolist()) == (plain.low.tolist(), plain.count.tolist())


@pytest.mark.parametrize("word", ["H", "home"])
def test_a_home_win_is_a_loss_for_an_away_team_listed_first(word):
    table = pd.DataFrame({"AwayTeam": ["p", "q"], "HomeTeam": ["q", "p"], "y": [word, "draw"]})
    cells = read_rows(table, Roles("AwayTeam", opponent="HomeTeam"), "y", None, None, None).cells
    assert dict(zip(cells.table["AwayTeam"], cells.low, strict=True)) == {"p": 0, "q": 1}


def test_a_forgotten_column_of_verdicts_is_asked_for():
    table = battles().rename(columns={"y": "Result"})
    with pytest.raises(od.DataError, match=r"Who won.*`rating`: perhaps 'Result'"):
        read(table, rating=None)
    roles = Roles("winner", opponent="b")
    named = read_rows(table.rename(columns={"a": "winner"}), roles, None, None, None, None)
    assert named.cells.count.sum() == len(table)


def test_margins_are_mirrored_so_that_zero_is_even():
    table = battles().assign(y=lambda t: t["y"] + (t["y"] > 0) * t["judge"])
    assert read(table).cells.scales[0].scores == (-2, -1, 0, 1, 2)


def test_winners_listed_first_have_no_advantage_and_stay_finite():
    table = {
        "won": ["ace"] * 6 + ["bob", "cy", "x"],
        "lost": ["bob", "cy"] * 3 + ["cy", "bob", "y"],
    }
    ranking = od.rank(table, item=["won", "lost"], seed=1)
    best, text = ranking.table.iloc[0], str(ranking)
    assert (best["item"], best["n"], best["raw_mean"]) == ("ace", 6, 1)
    assert 0.5 < best["expected"] < 0.97
    assert ranking.diagnose().ok
    assert ranking.advantage.isna().all()
    assert "always won: 'ace', 'x'" in text
    assert "2 sets that never meet: {'ace', 'bob', 'cy'}, {'x', 'y'}" in text


def test_one_model_always_first_has_no_advantage():
    assert not read(battles().assign(a="new", b="old")).roles.has_advantage


def test_repeats_get_effects_and_copies_count_once():
    def treatment(table):
        ratings = read(table, prompt="prompt")
        cells, roles = ratings.cells, ratings.roles
        return matchups.repeated_columns(cells, roles), matchups.counted_once(
            cells, roles
        ).count.sum()

    apart = battles().assign(prompt=range(300))
    mirrored = apart.rename(columns={"a": "b", "b": "a"}).assign(y=-apart["y"])
    assert treatment(battles()) == (["prompt"], 300)
    assert treatment(apart) == ([], 300)
    assert treatment(pd.concat([apart, mirrored])) == ([], 300)


def test_it_is_saved_and_reported(judged, tmp_path):
    judged.save(tmp_path / "ranking")
    assert str(od.load(tmp_path / "ranking")) == str(judged)
    judged.report(tmp_path / "page.html")
    assert "Who beats whom" in (tmp_path / "page.html").read_text()
    assert list(judged.tables()) == ["table", "advantage", "raters", "agreement"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item": ["a", "a"]}, "two different columns"),
        ({"item": ["a", "b", "judge"]}, "two different columns"),
        ({"rater": "b"}, "both `item` and `rater`"),
        ({"link": "cloglog"}, "symmetric `link`"),
        ({"rater": "judge", "rater_cuts": True}, "one `item`"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.rank(battles(), **SIDES | options)


@pytest.mark.parametrize("term", ["versus(a)", "versus(a, a)", "versus(a, b, judge, True)"])
def test_bad_terms_are_named(term):
    with pytest.raises(od.FormulaError, match="two different columns"):
        od.Model(f"y ~ {term}", battles())


def test_a_new_item_is_drawn_from_the_population(judged):
    rows = {"a": ["new", "new"], "b": ["eel", "ant"], "judge": [0, 0]}
    wins = judged.fit.predict(rows).iloc[2::3]
    assert wins["mean"].iloc[0] < wins["mean"].iloc[1]
    assert (wins["upper"] - wins["lower"] > 0.4).all()


def test_football_agrees_with_maximum_likelihood(shared):
    reference = json.loads((shared / "reference/classical.json").read_text())["football_2008"]
    season = pd.read_csv(shared / "data/football.csv").query("year == 2008")
    sides = {"item": ["home", "away"], "rating": "margin", "seed": 1}
    unpooled = od.rank(season, **sides, priors={"sd_home_vs_away": od.Fixed(10)})
    quality = unpooled.table.set_index("item")["quality"]
    # The standard errors are 0.3 for an ability and 0.1 for the advantage.
    assert_allclose(quality, pd.Series(reference["ability_centred"])[quality.index], atol=0.06)
    pooled = od.rank(season, **sides)
    assert pooled.advantage["mean"] == pytest.approx(-np.mean(reference["cut"]), abs=0.04)
    assert pooled.table.set_index("item")["quality"].corr(quality) > 0.995

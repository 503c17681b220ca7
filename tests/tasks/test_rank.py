from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ordinalis as od
from ordinalis.tasks.rank import reversals, standings

COUNTS = ["n1", "n2", "n3", "n4", "n5"]
ODD = "=2*3 <i>$1 & $2</i> [bold]"
COLUMNS = "item n raw_mean expected lower upper quality polarisation rank_lower rank_upper p_best"
STARS = pd.DataFrame(
    [
        ["Lone", 0, 0, 0, 0, 1],
        ["Loved", 3, 5, 25, 200, 600],
        ["Split", 250, 20, 20, 50, 500],
        ["Steady", 15, 40, 180, 330, 130],
        [ODD, 10, 25, 40, 20, 8],
        ["Weak", 150, 90, 40, 15, 5],
    ],
    columns=["title", *COUNTS],
)


def rank_stars(table=STARS, **options):
    return od.rank(table, item="title", counts=COUNTS, seed=1, **options)


def long_stars():
    long = STARS.melt("title", var_name="stars", value_name="n")
    long["stars"] = long["stars"].str[1].astype(int)
    return long.loc[long.index.repeat(long["n"]), ["title", "stars"]]


@pytest.fixture(scope="module")
def ranking():
    return rank_stars()


def expected_draws(ranking):
    """(items, draws), in the order of the table."""
    numbers = np.array([ranking._items.labels.index(item) for item in ranking.table["item"]])
    return 5 - ranking._scores.shortfall(numbers)


def test_one_review_does_not_win(ranking):
    table = ranking.table
    assert list(table) == COLUMNS.split()
    assert table["item"].tolist()[:2] == ["Loved", "Lone"]
    assert table.loc[table["polarisation"].idxmax(), "item"] == "Split"
    assert table.loc[0, ["n", "raw_mean"]].tolist() == [833, pytest.approx(3888 / 833)]
    assert ranking.diagnose().ok


def test_table_follows_from_the_draws(ranking):
    draws, table = expected_draws(ranking), ranking.table
    ranks = 1 + (-draws).argsort(axis=0).argsort(axis=0)
    assert_allclose(table["expected"], draws.mean(axis=1))
    assert_allclose(table[["lower", "upper"]], np.quantile(draws, [0.025, 0.975], axis=1).T)
    assert_allclose(table["p_best"], (ranks == 1).mean(axis=1))
    assert_allclose(table[["rank_lower", "rank_upper"]], np.sort(ranks)[:, [100, -101]])
    compared = ranking.compare("loved", "Lone").iloc[0]
    assert compared["mean"] == pytest.approx((draws[0] - draws[1]).mean())
    assert compared["p_positive"] == compared["p_better"] == (draws[0] > draws[1]).mean()
    with pytest.raises(od.DataError, match="Did you mean 'Steady'"):
        ranking.compare("Stedy", "Lone")


def test_blocks_change_nothing_and_a_subset_of_draws_is_stated(ranking, monkeypatch):
    monkeypatch.setattr(standings, "_BLOCK", 5_000)
    assert_frame_equal(replace(ranking).table, ranking.table)
    monkeypatch.setattr(standings, "_MOST_RANKS", 6 * 500)
    thinned, ranks = replace(ranking), ["rank_lower", "rank_upper"]
    assert_frame_equal(thinned.table.drop(columns=ranks), ranking.table.drop(columns=ranks))
    assert_allclose(thinned.table[ranks], ranking.table[ranks], atol=1)
    assert "500 evenly spaced draws" in str(thinned)


def test_misordered_pairs(ranking):
    pairs = ranking.misordered()
    assert (pairs["better_raw_mean"] < pairs["worse_raw_mean"]).all()
    found = pairs.set_index(["by", "better", "worse"])["probability"]
    assert found["expected", "Loved", "Lone"] == ranking.compare("Loved", "Lone")["p_better"].item()
    assert found["quality", "Split", "Steady"] > 0.95


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::ordinalis.CheckWarning")
def test_intervals_of_no_width_still_order_the_reversals():
    assert (rank_stars(chains=1, draws=1).misordered()["probability"] == 1).all()


@given(st.integers(0, 1000))
def test_rivals_in_a_large_catalogue_hold_the_widest_reversal(seed):
    rng = np.random.default_rng(seed)
    average = rng.integers(0, 40, 1200) / 10
    merit = average + rng.normal(0, 0.2, 1200)
    better, worse = reversals._candidates(average, merit, np.full(1200, 0.1))
    every_gap = (merit[:, None] - merit) * (average[:, None] < average)
    assert len(better) <= 8 * 1200
    assert (every_gap[better, worse] > 0).all()
    assert every_gap[better, worse].max() == every_gap.max()


@pytest.mark.parametrize(
    "container", [lambda t: t[::-1], lambda t: pl.from_pandas(t).lazy(), duckdb.from_df]
)
def test_rows_and_lazy_tables_equal_counts(ranking, container, monkeypatch):
    from ordinalis.io.reading import containers

    collect, sizes = containers.collect, []
    monkeypatch.setattr(containers, "collect", lambda f: sizes.append(len(t := collect(f))) or t)
    found = od.rank(container(long_stars()), item="title", rating="stars", seed=1)
    assert_frame_equal(found.table, ranking.table)
    assert sum(sizes) <= 30


def test_lower_is_better(ranking):
    flipped = long_stars().assign(stars=lambda t: 6 - t["stars"])
    found = od.rank(flipped, item="title", rating="stars", levels=[5, 4, 3, 2, 1], seed=1)
    assert_allclose(found.table[["expected", "lower"]], 6 - ranking.table[["expected", "upper"]])
    assert_allclose(found.table["p_best"], ranking.table["p_best"])
    assert found.compare("Loved", "Weak").iloc[0, 3:].tolist() == [0, 1]
    assert found.misordered()["better"].tolist() == ranking.misordered()["better"].tolist()


@pytest.mark.parametrize("rater_cuts", [False, True])
def test_raters_and_prompts_are_allowed_for(rater_cuts):
    rng = np.random.default_rng(3)
    judge, prompt = rng.integers(0, 8, 1500), rng.integers(0, 20, 1500)
    # The better of two models mostly meets the harsh judges.
    model = np.where(rng.random(1500) < 0.5, 2, (rng.random(1500) < 0.1) ^ (judge < 4))
    location = np.array([0, 0.8, -1.5])[model] + np.where(judge < 4, -1.3, 1.3) + prompt / 20
    score = np.searchsorted([-1.5, 0, 1.5], location + rng.logistic(size=1500))
    table = {"model": model, "judge": judge, "prompt": prompt, "score": score}
    roles = {"item": "model", "rating": "score", "rater": "judge", "prompt": "prompt"}
    found = od.rank(table, **roles, rater_cuts=rater_cuts, seed=1)
    assert found.table["item"].tolist() == ["1", "0", "2"]
    assert found.misordered().iloc[0, :3].tolist() == ["expected", "1", "0"]
    assert ("cut_spread" in found.fit.posterior) == rater_cuts
    assert "averaged over every judge (8) and prompt (20)" in str(found)


def test_two_items_on_two_levels():
    table = {"count": ["a", "b"], "down": [30, 10], "up": [70, 190]}
    found = od.rank(table, item="count", counts=["down", "up"], levels=[0, 1], seed=1)
    assert_allclose(found.table["expected"], [0.95, 0.70], atol=0.02)
    assert found.table["polarisation"].isna().all()
    assert "polarisation cannot be told apart" in str(found)
    with pytest.raises(od.OrdinalisError, match="two levels"):
        found.plot.polarisation()


def test_an_item_without_ratings_is_a_new_item(ranking, tmp_path):
    found = rank_stars(pd.concat([STARS, pd.DataFrame({"title": ["Unseen"]})]))
    row = found.table.set_index("item").loc["Unseen"]
    assert (row["n"], row["rank_lower"], row["rank_upper"]) == (0, 1, 7)
    assert np.isnan(row["raw_mean"])
    assert row["upper"] - row["lower"] > 2
    assert_frame_equal(found.table.query("n > 0").reset_index(drop=True), ranking.table)
    assert "6 rows used of 7" in str(found)
    found.save(tmp_path / "ranking")
    assert_frame_equal(od.load(tmp_path / "ranking").table, found.table)
    blank = pd.concat([long_stars(), pd.DataFrame({"title": ["Unseen"], "stars": [99]})])
    same = od.rank(blank, item="title", rating="stars", missing=[99], seed=1)
    assert_frame_equal(same.table, found.table)


@pytest.mark.parametrize("name", ["rating", "count", "n", "cut", "level", "a `b` ~ c"])
def test_the_name_of_the_column_changes_nothing(ranking, name):
    found = od.rank(STARS.rename(columns={"title": name}), item=name, counts=COUNTS, seed=1)
    assert_frame_equal(found.table, ranking.table)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (STARS.replace("Weak", "loved"), {}, "more than one row for '.oved'"),
        (STARS[1:2], {}, "needs two items"),
        (STARS, {"rating": "n1"}, "either `rating`"),
        (STARS, {"rater": "title"}, "both `item` and `rater`"),
        (STARS, {"raters": "title"}, "rank takes no argument 'raters'.* rater,.* seed"),
        (STARS, {"rater_cuts": True}, "needs `rater`"),
        (STARS, {"weights": "n1"}, "drop `weights`"),
        (STARS.replace(250, -1), {}, "negative"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(od.OrdinalisError, match=message):
        rank_stars(table, **options)


def test_odd_titles_stay_text(ranking, tmp_path):
    ranking.report(tmp_path / "page.html")
    for page in ((tmp_path / "page.html").read_text(), ranking._repr_html_()):
        assert "&lt;i&gt;$1 &amp; $2" in page
        assert "<i>$1" not in page
    assert ODD in str(ranking)
    names = [text.get_text() for text in ranking.plot.ranking().axes[0].get_yticklabels()]
    assert ODD.replace("$", r"\$") in names


def test_films(shared):
    found = od.rank(shared / "data/movies.csv", item="Descrip", counts=COUNTS, seed=1)
    assert found.diagnose().ok
    assert_allclose(found.table["expected"], found.table["raw_mean"], atol=0.06)
    reversed_in_quality = found.misordered().query("by == 'quality'")
    assert "Priceless" in set(reversed_in_quality.query("sure")["better"])


def test_only_what_is_sure_is_stated(ranking):
    pairs, text = ranking.misordered(), str(ranking)
    assert (pairs["sure"] == (pairs["probability"] >= 0.95)).all()
    assert not pairs.query("by == 'expected'")["sure"].any()
    assert "wrong order" not in text
    assert "do not settle that it is the best" in text
    assert '"Split" (average 3.63 from 840 ratings) would lie above "Steady"' in text


def test_books_keep_the_order_of_their_averages(shared):
    books = pd.read_csv(shared / "data/books.csv").iloc[:99]
    found = od.rank(books, item="book", counts=COUNTS, seed=1)
    table = found.table
    assert found.diagnose().ok
    assert table["raw_mean"].between(table["lower"], table["upper"]).all()
    assert not found.misordered().query("by == 'expected'")["sure"].any()

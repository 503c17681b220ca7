import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import ordinalis as od
from ordinalis.tasks.survey.fitted import Fitted
from ordinalis.tasks.survey.item_scales import item_scales

WORDS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
SEVEN = [*WORDS[:2], "Somewhat disagree", "Neutral", "Somewhat agree", *WORDS[3:]]
QUESTION = "Overall, was it <b>`easy`</b> at $5?\nPick one."
OLD, NEW = np.array([5, 20, 50, 20, 5]), np.array([40, 5, 5, 10, 40])


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(
        {
            "version": ["a"] * 100 + ["b"] * 100,
            QUESTION: [*np.repeat(WORDS, OLD), *np.repeat(WORDS, NEW)],
            "quick": [*WORDS[1:], None] * 40,
            "again": ["No", "Yes"] * 100,
        }
    )


@pytest.fixture(scope="module")
def result(table):
    return od.survey(table, items=[QUESTION, "quick", "again"], by="version", seed=1)


def test_each_group_has_its_own_exact_posterior(result):
    rows = result.table[result.table["item"] == QUESTION]
    shares = rows[(rows["measure"] == "share") & rows["versus"].isna()]
    assert shares["level"].tolist() == WORDS * 2
    assert_allclose(shares["observed"], np.r_[OLD, NEW] / 100)
    assert_allclose(shares["mean"], (np.r_[OLD, NEW] + 0.02) / 100.1)
    box = result.top_box.iloc[1]
    assert box["level"] == "Agree"
    assert_allclose([box["lower"], box["upper"]], stats.beta(50.5, 50.5).interval(0.95), atol=0.01)

    a, b = (OLD + 0.02) / 100.1, (NEW + 0.02) / 100.1
    higher = np.tril(np.outer(b, a), -1).sum()
    exact = [(b - a)[3:].sum(), (b - a) @ np.arange(5), higher, higher + a @ b / 2]
    differences = rows[rows["versus"] == "a"]
    found = differences.set_index("measure")["mean"]
    assert_allclose(found[["top_box", "expected", "higher", "superiority"]], exact)
    assert differences["mean"][:5].sum() == pytest.approx(0, abs=1e-12)
    assert result.diagnose().ok


def test_scales_are_shared_and_answers_drop_by_item(result):
    shares = result.shares.set_index("item")
    assert shares.loc["quick", "level"].tolist() == WORDS * 2
    assert shares.loc["again", "level"].tolist() == ["No", "Yes"] * 2
    assert result.top_box["n"].tolist() == [100, 100, 80, 80, 100, 100]
    assert "Nobody chose Strongly disagree in 'quick'" in str(result)


def test_top_reference_and_any_pair(table, result):
    found = od.survey(table, items=QUESTION, by="version", top=1, reference="B", seed=1)
    assert found.top_box["level"].tolist() == ["Strongly agree"] * 2
    assert_allclose(found.differences["mean"][:5], -result.differences["mean"][:5])
    assert_frame_equal(result.compare("b", "a"), result.differences, check_dtype=False)
    with pytest.raises(od.DataError, match="The groups are 'a', 'b'"):
        result.compare("a", "c")


def test_pairing_narrows_differences_and_shares_stay_averages():
    rng, person, wave = np.random.default_rng(1), np.arange(600) // 2, np.arange(600) % 2
    location = rng.normal(1.5, 3, 300)[person] + 0.6 * wave + rng.logistic(size=600)
    table = {"id": person, "wave": wave, "y": np.searchsorted([-3, -1, 1, 3], location)}
    paired = od.survey(table, items=["y"], by="wave", respondent="id", seed=1)
    apart = od.survey(table, items=["y"], by="wave", seed=1)
    assert_allclose(paired.shares["mean"], paired.shares["observed"], atol=0.025)
    rows = [fit.differences.set_index("measure").loc["expected"] for fit in (paired, apart)]
    assert rows[0]["upper"] - rows[0]["lower"] < 0.65 * (rows[1]["upper"] - rows[1]["lower"])
    assert paired.diagnose().ok
    once = od.survey(table | {"id": range(600)}, items=["y"], by="wave", respondent="id", seed=1)
    assert_frame_equal(once.table, apart.table)


def waves(*answers):
    people, wave = np.indices(np.transpose(answers).shape).reshape(2, -1)
    return {"id": people, "wave": wave, "y": np.transpose(answers).ravel()}


def paired_survey(table, **options):
    return od.survey(table, items=["y"], respondent="id", **{"by": "wave", "seed": 1} | options)


def jeffreys(counts):
    """Return each level's interval, which reaches 0 if nobody chose it."""
    lower, upper = stats.beta(counts + 0.5, counts.sum() - counts + 0.5).interval(0.95)
    return [lower * (counts > 0), upper]


def test_people_who_repeat_themselves_keep_the_unpaired_shares():
    counts = np.array([0, 20, 30, 50, 100])
    first = np.repeat(range(5), counts)
    found = paired_survey(waves(first, np.r_[4, first[1:]]), levels=range(5), draws=5000)
    assert_allclose(found.shares["mean"][:5], counts / 200, atol=0.001)
    assert_allclose(found.shares[["lower", "upper"]][:5].T, jeffreys(counts), atol=0.01)
    assert found.diagnose().ok
    assert "the answers of each id paired" in str(found)


def test_a_repeated_answer_tells_nothing_new():
    counts = np.array([0, 30, 40, 30, 100])
    first = np.repeat(range(5), counts)
    twice = paired_survey(waves(first, first), by=None, levels=range(5), draws=5000)
    assert_allclose(twice.shares[["lower", "upper"]].T, jeffreys(counts), atol=0.01)


def stayers_and_movers(rng):
    before, after = np.array([0.05, 0.1, 0.15, 0.25, 0.45]), np.full(5, 0.2)
    first = rng.choice(5, 400, p=before)
    second = np.where(rng.random(400) < 0.15, rng.choice(5, 400), first)
    return waves(first, second), [before, 0.85 * before + 0.15 * after]


def few_people_who_answer_often(rng):
    alpha, person = np.array([1, 2, 3, 2, 2]), np.repeat(range(12), 30)
    answers = [rng.choice(5, 30, p=own) for own in rng.dirichlet(alpha, 12)]
    return {"id": person, "wave": person // 6, "y": np.ravel(answers)}, [alpha / 10] * 2


@pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")
@pytest.mark.parametrize("simulate", [stayers_and_movers, few_people_who_answer_often])
def test_paired_intervals_cover_the_truth(simulate):
    rng, covered = np.random.default_rng(3), []
    for seed in range(120):
        table, (before, after) = simulate(rng)
        rows = paired_survey(table, levels=range(5), seed=seed, draws=250).table
        rows, truth = rows[rows["measure"] == "share"], np.r_[before, after, after - before]
        covered.append((rows["lower"] <= truth) & (truth <= rows["upper"]))
    # Shares, then differences. Each has 600 intervals or more, and so an error near 0.01.
    assert 0.91 < np.mean(covered, axis=0)[:10].mean() < 0.99
    assert 0.91 < np.mean(covered, axis=0)[10:].mean() < 0.99


def test_plots_put_the_reference_first():
    table = waves([1, 1, 2, 3], [2, 3, 3, 3]) | {"wave": ["old", "new"] * 4}
    plot = paired_survey(table, reference="old").plot
    for figure in (plot.bars(), plot.top_box()):
        names = [name.get_text() for name in figure.axes[0].get_yticklabels()]
        assert [name.split()[-1] for name in names] == ["old", "new"]


def test_a_saved_survey_with_respondent_effects_is_described_as_such():
    table = waves([1, 2, 2, 3] * 5, [2, 2, 3, 3] * 5)
    fit = od.fit("y ~ (1 | id)", table, cuts=od.SeparateCuts("wave"), seed=1)
    assert "an effect of each id, averaged over" in str(
        od.SurveyFit(Fitted({"y": fit}, None, None, ()))
    )


@pytest.mark.parametrize("respondent", [None, "id"])
def test_ranges_are_shared_out_as_by_the_likelihood(respondent):
    first = np.repeat(["1", "2", "3", "4", "2 or 3", "at least 2"], [40, 48, 12, 8, 80, 20])
    options = {"levels": [1, 2, 3, 4], "priors": {"cut": od.InducedDirichlet(1)}, "seed": 1}
    found = od.survey(waves(first, first), items="y", by="wave", respondent=respondent, **options)
    exact = od.fit("y ~ 1", {"y": first}, **options).summary("baseline")
    numbers = ["mean", "lower", "upper"]
    assert_allclose(found.shares[numbers][:4], exact[numbers], atol=0.02)


def test_any_other_prior_is_sampled(table, tmp_path):
    options = {"priors": {"cut": od.Normal(0, 0.3)}, "link": "probit", "seed": 1}
    found = od.survey(table, items="again", by="version", **options)
    assert found.fits["again"].draws.samples.method == "NUTS"
    # One cut, with 50 answers on each side of it: the precisions of prior and data add up.
    sd = (0.3**-2 + 100 * 2 / np.pi) ** -0.5
    assert_allclose(found.top_box["upper"], stats.norm.cdf(1.96 * sd), atol=0.02)
    found.save(tmp_path / "sampled")
    assert_frame_equal(od.load(tmp_path / "sampled").compare("b", "a"), found.differences)


def test_each_item_has_a_fit(result):
    assert list(result.fits) == [QUESTION, "quick", "again"]
    fit = result.fits[QUESTION]
    predicted = fit.predict({"version": ["a", "b"]})
    assert_allclose(predicted["mean"], (np.r_[OLD, NEW] + 0.2) / 101, atol=0.005)
    assert "200 rows used" in str(fit)


@pytest.mark.parametrize("size", [1, 3, 10])
def test_a_small_group_is_not_pulled_from_a_large_one(size):
    table = {"g": ["large"] * 2000 + ["small"] * size, "y": [10] * (2000 + size)}
    rows = od.survey(table, items="y", by="g", levels=range(11), seed=1).differences
    rows = rows[~rows["measure"].isin(["higher", "superiority"])]
    assert ((rows["lower"] <= 0) & (rows["upper"] >= 0)).all()
    assert -0.5 / size < rows.set_index("measure").loc["expected", "mean"] <= 0


@given(st.lists(st.integers(0, 40), min_size=10, max_size=10), st.randoms())
@settings(max_examples=10, deadline=None)
def test_counts_and_the_order_of_rows_change_nothing(counts, random):
    counted = pd.DataFrame({"g": list("ab") * 5, "y": np.arange(10) // 2, "n": counts})
    counted.loc[:1, "n"] += 1
    rows = counted.loc[random.sample(list(counted.index.repeat(counted["n"])), sum(counts) + 2)]
    options = {"items": "y", "by": "g", "levels": range(5), "seed": 1}
    found = od.survey(counted, weights="n", **options).table
    assert_frame_equal(found, od.survey(rows, **options).table)
    assert (found["lower"] <= found["mean"]).all()
    assert (found["mean"] <= found["upper"]).all()


def test_a_paired_survey_takes_a_dirichlet_prior_and_is_saved(tmp_path):
    table = waves([1, 2, 2, 3], [2, 2, 3, 3])
    found = paired_survey(table, priors={"cut": od.InducedDirichlet([6, 1, 1])})
    assert_allclose(found.shares["mean"][:3], np.array([7, 3, 2]) / 12, atol=0.01)
    found.save(tmp_path / "paired")
    assert str(od.load(tmp_path / "paired")) == str(found)
    with pytest.raises(od.FormulaError, match="leave out `respondent`"):
        paired_survey(table, priors={"cut": od.Normal(0, 3)})


def test_the_questions_of_a_grid_can_be_told_apart():
    stem = "How far do you agree that the new checkout on our website is {} to use on a phone?"
    table = {stem.format(word): [1, 2, 3] * 5 for word in ("easy", "quick")}
    names = od.survey(table, items=list(table), seed=1).plot().axes[0].get_yticklabels()
    assert ["easy" in name.get_text() for name in names] == [True, False]


@pytest.mark.parametrize(
    ("columns", "sizes"),
    [
        ([range(1, 6), range(2, 6), range(1, 5), [3]], [5, 5, 5, 5]),
        ([range(1, 5), range(2, 6)], [5, 5]),
        ([range(1, 6), range(11), range(1, 8)], [5, 11, 7]),
        ([range(1, 6), [1, 2], [1, 2, 3]], [5, 2, 3]),
        ([WORDS, SEVEN, WORDS[2:], ["Agree"]], [5, 7, 5, 5]),
        ([WORDS, ["Never", "Sometimes", "Always"], range(1, 6)], [5, 3, 5]),
    ],
)
@given(st.randoms())
def test_which_items_share_a_scale_in_any_order(columns, sizes, random):
    table = pd.DataFrame({f"q{k}": np.resize(list(c), 77) for k, c in enumerate(columns)})
    scales, _ = item_scales(table, random.sample(list(table), len(columns)), None, None)
    assert [len(scales[item].labels) for item in table] == sizes


def test_levels_by_item_and_a_question_put_to_one_group():
    table = {"g": list("aabb") * 9, "x": ["lo", "hi", None, None] * 9, "y": [1, 2, 3, -9] * 9}
    found = od.survey(
        table, items=["x", "y"], by="g", levels={"x": ["lo", "hi"]}, missing=[-9], seed=1
    )
    assert found.top_box[["item", "group", "n"]].to_numpy().tolist() == [
        ["x", "a", 18],
        ["y", "a", 18],
        ["y", "b", 9],
    ]
    assert set(found.differences["item"]) == {"y"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": []}, "at least one"),
        ({"items": ["quik"]}, "Did you mean 'quick'"),
        ({"items": ["quick", "coded"]}, "'coded' holds 99"),
        ({"items": ["id"]}, "identifier"),
        ({"by": "quick"}, "another role"),
        ({"by": "id"}, "give it as `respondent`"),
        ({"group": "version"}, "survey takes no argument 'group'"),
        ({"top": 5}, "`top` counts levels"),
        ({"by": "version", "reference": "c"}, "one of 'a', 'b'"),
        ({"levels": {"other": [1, 2]}}, "not among the items"),
    ],
)
def test_bad_input_is_named(table, options, message):
    table = pd.concat([table, table]).assign(id=range(400), coded=[1, 2, 3, 99] * 100)
    with pytest.raises(od.OrdinalisError, match=message):
        od.survey(table, **{"items": ["quick"]} | options)


def test_a_failed_check_names_its_item(table):
    with pytest.warns(od.CheckWarning):
        found = od.survey(table, items=["again"], draws=20, seed=1)
    assert "again" in found.diagnose().problems[0].finding
    assert found.differences.empty


def test_saving_and_showing(result, tmp_path):
    result.save(tmp_path / "survey")
    loaded = od.load(tmp_path / "survey")
    assert_frame_equal(loaded.table, result.table)
    assert str(loaded) == str(result)
    loaded.report(tmp_path / "page.html")
    for page in ((tmp_path / "page.html").read_text(), result._repr_html_()):
        assert "&lt;b&gt;`easy`" in page
        assert "<b>`easy`" not in page
    assert len(result.plot.bars().axes[0].get_yticks()) == 4
    assert len(result.plot.bars("again").axes[0].get_yticks()) == 2
    assert len(result.plot.top_box().axes[0].get_yticks()) == 6

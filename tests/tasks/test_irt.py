"""od.irt as users meet it."""

import io
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_clean
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from simulated_items import answers, questionnaire, usual_items

import ordinalis as od
from ordinalis.cli import main
from ordinalis.posterior.saving.storage import write_saved

REFERENCE = json.loads(
    (Path(__file__).parents[2] / "benchmarks" / "reference" / "personality.json").read_text()
)
FIVE = {trait: [f"{trait}{number}" for number in range(1, 6)] for trait in "ACENO"}
AGREEMENT = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
ODD = "<b>$x_1$</b>"
ITEMS = ["q1", "q2", "q3", "q4", "q5", ODD]
ONE = {"seed": 1, "threads": 1}
BRIEF = {**ONE, "draws": 20}
brief = pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")


@pytest.fixture(scope="module")
def study():
    """q1 is reversed, q2 is worded, q3 has two levels, and q4 is shifted in group b."""
    rng, people = np.random.default_rng(1), 1500
    is_b = np.arange(people) >= 800
    trait = rng.normal(size=people) + 0.5 * (is_b - is_b.mean())
    loadings, cuts = np.array([-1.5, 2, 1.5, 1.2, 1.8, 1.4]), list(usual_items(rng, 6)[1])
    locations, cuts[2] = np.outer(trait, loadings), np.zeros(1)
    locations[is_b, 3] += 1.2
    data = answers(rng, locations, cuts).rename(columns={"q6": ODD})
    data = data.assign(q2=AGREEMENT[data["q2"] - 1], q3=data["q3"] - 1)
    data = data.mask(rng.random(data.shape) < 0.05)
    data.iloc[0] = None
    names = [f"=person{number}@example.org" for number in range(people)]
    data = data.assign(group=np.where(is_b, "b", "a"), email=names)
    data.loc[1, "group"] = None
    fit = od.irt(data, ITEMS, by="group", respondent="email", interval=0.9, **ONE)
    return data, fit, trait, loadings


def test_items_on_any_scale_are_calibrated_and_the_reversed_one_named(study):
    _, fit, _, loadings = study
    assert_clean(fit)
    assert list(fit.items) == ["item", "trait", "loading", "lower", "upper", "reversed"]
    assert fit.items["reversed"].tolist() == [True] + [False] * 5
    assert "Worded in reverse: q1." in str(fit)
    assert (abs(fit.items["loading"] - loadings) < 4.5 * fit.summary("loading")["sd"].values).all()
    assert_allclose(fit.items["lower"], np.quantile(fit.draws["loading"], 0.05, axis=1))
    assert fit.thresholds.groupby("item", sort=False).size().tolist() == [4, 4, 1, 4, 4, 4]
    assert fit.thresholds["boundary"][4] == "Strongly disagree|Disagree"


def test_scores_are_as_precise_as_they_say(study):
    data, fit, trait, _ = study
    scores = fit.scores
    assert scores["row"].tolist() == list(range(len(data)))
    assert scores["respondent"].tolist() == data["email"].tolist()
    assert np.std((scores["mean"] - trait) / scores["sd"]) == pytest.approx(1, abs=0.1)
    explained = np.corrcoef(scores["mean"], trait)[0, 1] ** 2
    assert fit.reliability["trait"] == pytest.approx(explained, abs=0.04)
    assert scores["sd"][0] == pytest.approx(fit.draws["trait_sd"][0].mean(), abs=0.02)
    assert fit.facts()["Data"][:3] == [
        "1,498 rows used of 1,500",
        "1 dropped: no item is answered",
        "1 dropped: group is missing",
    ]


def test_the_shifted_item_is_found_and_kept_out_of_the_difference(study):
    fit = study[1]
    dif, difference = fit.dif.set_index("item"), fit.differences.iloc[0]
    assert dif["differs"]["q4"] and not dif["anchor"]["q4"] and dif["differs"].sum() <= 2
    assert dif["shift"]["q4"] == pytest.approx(1.2, abs=0.5)
    assert (difference["group"], difference["reference"]) == ("b", "a")
    assert difference["mean"] == pytest.approx(0.5, abs=0.25)
    assert "q4 gets higher answers" in str(fit) and "(90%: " in str(fit)


def test_a_saved_calibration_scores_new_rows_as_it_scored_its_own(study, tmp_path):
    data, fit = study[:2]
    fit.save(tmp_path / "a.fit")
    for loaded in (od.load(tmp_path / "a.fit"), pickle.loads(pickle.dumps(fit))):
        assert str(loaded) == str(fit)
        assert_frame_equal(loaded.score(data[:4]), fit.scores[:4])
    strangers = fit.score(data[1:3].assign(group="new"))
    assert_frame_equal(strangers.drop(columns="respondent"), fit.score(data[1:3][ITEMS]))
    assert strangers["mean"][0] == pytest.approx(fit.scores["mean"][1])
    with pytest.raises(od.DataError, match="'q5' holds 9"):
        fit.score(data[:2].assign(q5=9))
    with pytest.raises(od.DataError, match="q5"):
        fit.score(data.drop(columns="q5"))


def test_new_rows_may_have_codes_of_their_own_for_no_answer(study):
    data, fit = study[0][2:5], study[1]
    skipped = fit.score(data.assign(q5=None))
    for missing in (9, {"q5": 9}):
        assert_frame_equal(fit.score(data.assign(q5=9), missing=missing), skipped)


def test_the_command_scores_a_file_with_a_saved_calibration(study, tmp_path, capsys):
    data, fit = study[:2]
    fit.save(saved := tmp_path / "a.fit")
    data[:4].fillna({"q5": -9}).to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.raises(SystemExit) as stop:
        main(["score", str(path), str(saved), "--missing", "-9"])
    assert stop.value.code == 0
    assert_allclose(
        pd.read_csv(io.StringIO(capsys.readouterr().out))["mean"], fit.scores["mean"][:4]
    )


@brief
def test_a_shorter_scale_gains_no_level_but_a_rare_answer_keeps_its_place():
    data = questionnaire(np.random.default_rng(7), 600, 4)
    data = data.assign(q2=data["q2"].clip(upper=3) + 1, q3=data["q3"].clip(upper=3))
    data.loc[:4, "q3"] = 4
    cuts = od.irt(data, list(data), **BRIEF).thresholds.groupby("item")["boundary"].agg(list)
    assert cuts["q2"] == ["2|3", "3|4"]
    assert cuts["q3"] == cuts["q1"] == ["1|2", "2|3", "3|4", "4|5"]


@brief
def test_many_groups_are_compared_in_a_table():
    data = questionnaire(np.random.default_rng(8), 250, 3, levels=3)
    fit = od.irt(data.assign(site=list("abcde") * 50), list(data), by="site", **BRIEF)
    last = f"{fit.differences['mean'].iloc[-1]:+z.2f}"
    for shown in (str(fit), fit._repr_html_()):
        assert "Each site against a" in shown and last in shown and "differs from" not in shown


def test_one_fault_in_many_items_is_not_explained_for_each():
    data = pd.DataFrame({f"q{number}": ["red", "green", "blue"] for number in range(20)})
    with pytest.raises(od.DataError, match="'q19'") as error:
        od.irt(data, list(data))
    assert len(str(error.value).splitlines()) < 6


def test_a_file_with_answers_off_their_scale_is_refused(study, tmp_path):
    saved = study[1].to_saved()
    arrays = {**saved.arrays, "answers": saved.arrays["answers"] + 1}
    write_saved(tmp_path / "a.fit", replace(saved, arrays=arrays))
    with pytest.raises(od.OrdinalisError, match="answers do not match"):
        od.load(tmp_path / "a.fit")


def test_the_report_names_no_respondent_and_keeps_text_as_text(study, tmp_path):
    study[1].report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "example.org" not in page + study[1]._repr_html_()
    assert ODD not in page and "&lt;b&gt;$x_1$" in page
    assert page.count("<img") == 5 and "97.5%" not in page


def test_information_is_that_of_a_two_level_item(study):
    fit = study[1]
    x, drawn = fit.plot.information().axes[0].lines[2].get_data()
    loading, cut = fit.draws["loading"][2], fit.draws["cut"][8]
    chance = 1 / (1 + np.exp(cut - loading * x[:, None]))
    assert_allclose(drawn, (loading**2 * chance * (1 - chance)).mean(axis=1), atol=0.02)


@brief
def test_each_kind_of_bad_item_gets_its_verdict():
    rng = np.random.default_rng(2)
    trait, cuts = rng.normal(size=2000), [np.array([-2, -0.7, 0.7, 2])] * 10
    locations = np.outer(trait, np.full(10, 1.8))
    locations[:, 0] = 2 * np.abs(trait + 0.5) - 2  # liked at both ends
    locations[:, 1] = 0
    locations[:, 2:4] += rng.normal(0, 1.5, (2000, 1))
    fit = od.irt(data := answers(rng, locations, cuts), list(data), **BRIEF)
    assert fit.item_fit["verdict"][:4].tolist() == ["misfits", "weak", "overlaps", "overlaps"]
    assert fit.item_fit["overlaps_with"][2] == "q4"
    assert set(fit.item_fit["verdict"][4:]) <= {"fits", "slight misfit"}


@brief
def test_items_that_share_nothing_or_copy_each_other_are_said_to(study):
    crossed = pd.DataFrame(np.indices((3, 3, 3)).reshape(3, -1).T + 1, columns=list("abc"))
    assert "may share no trait" in str(od.irt(crossed, list("abc"), **BRIEF))
    copied = questionnaire(np.random.default_rng(6), 150, 3, levels=3).assign(q4=lambda d: d["q1"])
    assert "little more than q1 and q4" in str(od.irt(copied, list(copied), **BRIEF))
    assert "no trait" not in str(study[1]) and "little more" not in str(study[1])


@brief
@pytest.mark.parametrize("signs", [(1, -1, -1, 1), (-1, 1, 1, -1), (1, -1, -1, -1)])
def test_a_trait_points_the_way_of_most_items_or_else_of_the_first(signs):
    rng = np.random.default_rng(3)
    locations = np.outer(rng.normal(size=300), np.multiply(signs, [3, 1.5, 1.5, 1.5]))
    data = answers(rng, locations, [np.array([-1.0, 0, 1])] * 4)
    expected = np.multiply(signs, np.sign(sum(signs)) or signs[0])
    assert (np.sign(od.irt(data, list(data), **BRIEF).draws["loading"].T) == expected).all()


@brief
def test_counts_order_codes_and_threads_change_nothing():
    data = questionnaire(np.random.default_rng(4), 200, 3, levels=3).astype(float)
    data.iloc[:9, 0] = np.nan
    plain = od.irt(data, list(data), **BRIEF)
    counted = data.fillna(-99).value_counts().reset_index()
    other = od.irt(counted, list(data), weights="count", missing=-99, **BRIEF | {"threads": 2})
    assert_frame_equal(other.items, plain.items)
    assert other.reliability["trait"] == pytest.approx(plain.reliability["trait"])
    assert_frame_equal(other.score(data[:12].fillna(-99)), plain.scores[:12])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": ["q1", "q2"]}, "at least three"),
        ({"items": {"a": ["q1", "q2"], "b": ["q3"]}}, "'b' lacks"),
        ({"items": {"a": ["q1", "q2"], "b": ["q2", "q3"]}}, "repeats 'q2'"),
        ({"items": ["q1", "q2", "same"], "levels": range(1, 6)}, "'same' never vary"),
        ({"items": ["q1", "q2", "id"]}, "'id' have over 101 levels"),
        ({"by": "q1"}, "another role"),
        ({"by": "id"}, "limit of 30"),
        ({"by": "same"}, "only the group"),
        ({"by": "q4", "reference": "z"}, "`reference` must be one of"),
        ({"link": "cauchit"}, "link must be one of"),
        ({"priors": {"loading": od.Normal(1, 1)}}, "centred on 0"),
        ({"priors": {"cut": od.InducedDirichlet([1, 2])}}, "every item's levels"),
        ({"priors": {"loadings": od.Normal()}}, "Did you mean 'loading'"),
        ({"sampler": od.Gibbs()}, "od.NUTS"),
    ],
)
def test_bad_requests_are_refused_by_name(options, message):
    data = questionnaire(np.random.default_rng(5), 150, 4).assign(same=3, id=range(150))
    with pytest.raises(od.OrdinalisError, match=message):
        od.irt(data, **{"items": ["q1", "q2", "q3"], **options})


def test_the_command_prints_json_and_writes_scores(study, tmp_path, capsys):
    study[0][:300].to_csv(path := tmp_path / "a.csv", index=False)
    traits = ["--trait", "a=q1,q2,q3", "--trait", f"b=q4,q5,{ODD}", "--respondent", "email"]
    flags = ["--scores", tmp_path / "s.csv", "--format", "json", "--draws", 10, "--seed", 1]
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, ["irt", path, *traits, *flags, "--item-levels", "q3=1,0"])))
    found = json.loads(capsys.readouterr().out)
    assert stop.value.code == 3 and not found["checks"]["ok"]  # so few draws
    assert [row["reversed"] for row in found["table"]] == [False, True, False] + [False] * 3
    assert found["correlations"][1]["correlation"] < -0.6
    scores = pd.read_csv(tmp_path / "s.csv")
    assert len(scores) == 600 and scores["respondent"][0] == "'=person0@example.org"


def test_agreeableness_matches_mirt(shared):
    expected = REFERENCE["agreeableness"]
    fit = od.irt(shared / "data" / "personality.csv", FIVE["A"], **ONE)
    assert_clean(fit)
    loading = pd.DataFrame(expected["loading"]).T
    assert (abs(fit.items["loading"].values - loading["estimate"]) < loading["se"] / 2).all()
    assert_allclose(fit.summary("loading")["sd"], loading["se"], rtol=0.08)
    cuts = fit.summary("cut")
    assert (abs(cuts["mean"] - np.ravel(list(expected["cut"].values()))) < cuts["sd"] / 2).all()
    assert fit.reliability["trait"] == pytest.approx(expected["reliability"], abs=0.005)
    assert_allclose(fit.scores["mean"][:5], expected["first_scores"], atol=0.02)
    assert_allclose(fit.scores["sd"][:5], expected["first_score_sds"], atol=0.01)


@brief
def test_five_traits_match_mirt(shared):
    expected = REFERENCE["five_traits"]
    fit = od.irt(shared / "data" / "personality.csv", FIVE, **BRIEF)
    assert_allclose(fit.items["loading"], list(expected["loading"].values()), rtol=0.12)
    assert_allclose(fit.correlations, expected["correlation"], atol=0.05)
    assert (np.sign(fit.draws["loading"].T) == np.sign(fit.items["loading"].values)).all()

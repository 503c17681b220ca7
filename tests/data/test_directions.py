"""Files whose codes, columns or verdicts run the other way, in every task that reads them."""

import json

import numpy as np
import pandas as pd
import pytest

import ordinalis as od
from ordinalis.io.levels.answers import read_scale
from ordinalis.io.reduction.times import time_label, written_days

AGREE = ["Strongly agree", "Agree", "Neutral", "Disagree", "Strongly disagree"]
CHANGE = ["1 = Much improved", "2 = Improved", "3 = No change", "4 = Worse", "5 = Much worse"]


def labelled(labels):
    """Return a column as SPSS gives it, coded from 1."""
    column = pd.Series(pd.Categorical(labels, labels, ordered=True), name="q")
    column.attrs["value_codes"] = {"q": {label: k + 1.0 for k, label in enumerate(labels)}}
    return column


@pytest.mark.parametrize(
    "form",
    ["{0} ({2})", "{1}. {0}", "{0} {3}", "I {0}", "<b>{0}</b>", "{0} \N{WHITE SMILING FACE}"],
)
def test_a_decorated_wording_outranks_its_codes(form):
    labels = [
        form.format(w, "abcde"[k], ["SA", "A", "N", "D", "SD"][k], k + 1)
        for k, w in enumerate(AGREE)
    ]
    assert read_scale(labelled(labels)).labels == tuple(labels[::-1])


@pytest.mark.parametrize(
    "labels",
    [
        ["Gotten better", "Gotten worse", "Stayed about the same"],
        ["Too much", "Too little", "About right"],
    ],
)
def test_a_midpoint_that_is_coded_last_goes_in_the_middle(labels):
    assert read_scale(labelled(labels)).labels == (labels[1], labels[2], labels[0])


def test_not_used_is_no_midpoint_but_it_depends_is():
    with pytest.raises(od.DataError, match="Not used"):
        read_scale(labelled([*AGREE[:2], "Not used", *AGREE[3:]]))
    assert read_scale(labelled([*AGREE[:2], "It depends", *AGREE[3:]])).labels[2] == "It depends"


@pytest.mark.parametrize(
    ("best_first", "other"),
    [
        (AGREE, ["N/A"]),
        (AGREE, ["Don't know"]),
        ([f"{k + 1} - {words}" for k, words in enumerate(AGREE)], []),
        (["n_excellent", "n_very_good", "n_good", "n_fair", "n_poor"], []),
        (["wins", "draws", "losses"], []),
    ],
)
def test_columns_of_counts_follow_their_wording(best_first, other):
    counts, names = [50, 20, 10, 5, 2][: len(best_first)], [*best_first, *other]
    rows = [["good", *counts, *[7] * len(other)], ["bad", *counts[::-1], *[7] * len(other)]]
    table = pd.DataFrame(rows, columns=["item", *names])
    options = {"counts": names, "missing": ["Don't know"], "seed": 1}
    assert od.rank(table, **options).table["item"].tolist() == ["good", "bad"]
    assert od.fit("y ~ item", table, **options).summary("coef")["lower"].item() > 0


@pytest.mark.parametrize(
    ("sides", "column", "verdicts"),
    [
        ("AB", "v", ["A is better", "Tie", "B is better"]),
        (
            "AB",
            "v",
            ["1 = A much better", "2 = A a bit better", "3 = B a bit better", "4 = B much better"],
        ),
        (["model_1", "model_2"], "v", [1, 2]),
        (["left", "right"], "chosen", [1, 2]),
    ],
)
def test_a_verdict_that_names_a_side_favours_that_side(sides, column, verdicts):
    first, other = np.tile([0, 1], 20), np.arange(40) // 2 % len(verdicts)
    place = np.where(np.arange(40) < 8, other, first * (len(verdicts) - 1))
    names = np.array(["strong", "weak"])
    table = dict(zip(sides, (names[first], names[1 - first]), strict=True))
    table[column] = np.array(verdicts)[place]
    found = od.rank(table, item=list(sides), rating=column, seed=1).table
    assert found["item"][0] == "strong" and found["p_best"][0] > 0.99


def test_a_winner_coded_with_a_tie_needs_levels():
    table = {"a": list("xyxy") * 5, "b": list("yxyx") * 5, "winner": [1, 2, 1, 0] * 5}
    options = {"item": ["a", "b"], "rating": "winner", "seed": 1}
    with pytest.raises(od.DataError, match="does not show who won"):
        od.rank(table, **options)
    assert od.rank(table, levels=[2, 0, 1], **options).table["item"][0] == "x"


def test_numbers_are_not_guessed_at_once_the_wording_has_reversed_them():
    change = np.r_[np.repeat(CHANGE, [20, 15, 8, 5, 2]), np.repeat(CHANGE, [5, 8, 12, 15, 10])]
    table = {"arm": np.repeat(["drug", "placebo"], 50), "change": change}
    with pytest.raises(od.DataError, match="could mean either end"):
        od.trial(table, outcome="change", arm="arm", better="lower")
    shares = od.fit("change ~ arm", table, seed=1).predict(at_most=CHANGE[3])
    assert set(shares["quantity"]) == {'scores "4 = Worse" to "5 = Much worse"'}


def test_a_trial_questions_counts_that_look_like_survey_weights():
    table = {"y": np.arange(42) % 5, "arm": np.arange(42) % 2, "w": 2000 + 97 * np.arange(42)}
    assert "or survey weights?" in str(od.trial(table, outcome="y", arm="arm", weights="w", seed=1))


def test_words_at_the_low_end_do_not_show_where_a_scale_stops():
    with pytest.raises(od.DataError, match="run to 10"):
        od.survey({"q": ["0 - Not at all likely", *"12345678"]}, items=["q"])


def test_a_table_schema_keeps_its_order_and_unused_levels(tmp_path):
    answers = pd.Categorical([1, 2, 3], [3, 2, 1, 0], ordered=True)
    pd.DataFrame({"y": answers}).to_json(tmp_path / "a.json", orient="table")
    assert od.Model("y ~ 1", tmp_path / "a.json").design.cells.scales[0].labels == tuple("3210")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2024/01/12 03:00:00 PM GMT+1", "2024-01-12 14:00"),
        ("2024/01/12 03:00:00 PM GMT+5:30", "2024-01-12 09:30"),
        ("2024/01/12 03:00:00 PM EST", "2024-01-12 15:00"),
        ("12jan2024", "2024-01-12"),
        ("Friday, January 12, 2024", "2024-01-12"),
    ],
)
def test_dates_as_forms_and_stata_write_them(text, meant):
    days, time = written_days([text], "when")
    assert pd.Timestamp(time_label(days[0], time)) == pd.Timestamp(meant)


def test_a_child_may_have_a_list_of_trials(tmp_path):
    trials = od.simulate_give_n(5, seed=1)
    records = [
        {"child": child, "trials": own[["asked", "given"]].to_dict("records")}
        for child, own in trials.groupby("child")
    ]
    (tmp_path / "a.json").write_text(json.dumps(records))
    options = {"child": "child", "toys": 15, "seed": 1}
    nested = od.give_n(tmp_path / "a.json", asked="trials.asked", given="trials.given", **options)
    assert nested.table.equals(od.give_n(trials, asked="asked", given="given", **options).table)

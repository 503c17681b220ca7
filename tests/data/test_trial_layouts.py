"""Give-N sheets as laboratories keep them. All the children are invented."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import ordinalis as od
from ordinalis.tasks.stages.rules import give_n_rule
from ordinalis.tasks.stages.spec import regression_spec
from ordinalis.tasks.stages.trials.exclusions import marks_by_column
from ordinalis.tasks.stages.trials.knower_levels import Convention
from ordinalis.tasks.stages.trials.reading import TrialColumns

RULE = give_n_rule(range(1, 11), False)
LONG = {"child": [*"aaaabb"], "asked": [1, 2, 1, 2, 1, 2], "given": [1, 5, 1, 2, 1, 9]}


def read(data, child=("child",), task=None, stage="equal", exclude=None, **options):
    options["exclude"] = marks_by_column(exclude)
    columns = TrialColumns(child, None, None, task, None, counts_toys=True, **options)
    return columns.read(data, {"": RULE}, regression_spec(stage))[1]


def trials(responses):
    """Return each child's sorted (request, answer) pairs."""
    found = {name: [] for name in responses.children}
    parts = (responses.child, responses.question + 1, responses.answer + 1, responses.count)
    for child, asked, answer, count in zip(*parts, strict=True):
        found[responses.children[child]] += [(asked, answer)] * int(count)
    return found


@pytest.fixture
def sheet(tmp_path):
    def write(*lines):
        (path := tmp_path / "sheet.csv").write_text("\n".join(lines) + "\n")
        return path

    return write


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("months", 30, 42),
        ("Age (years)", 3.41, 3.43),
        ("ageMonths", 30, 31),
        ("age_group", "young", "old"),
        ("Test date", "2020-01-05", "2020-02-05"),
        ("DOT", pd.Timestamp("2020-01-05 10:00"), pd.Timestamp("2020-01-06 10:00")),
        ("SessionID", 1, 2),
        ("visit", "first", "second"),
        ("time", "pre", "post"),
        ("language", "English", "Spanish"),
    ],
)
def test_a_child_who_returns_is_never_merged_unasked(name, first, second):
    data = LONG | {name: [first, first, second, second, first, first]}
    with pytest.raises(od.DataError, match="varies within child 'a'") as error:
        read(data)
    assert f"add {name!r} to `child`" in str(error.value)
    assert sorted(read(data, ("child", name)).trials) == [2, 2, 2]
    assert list(read(data, merge_sessions=True).trials) == [4, 2]


@pytest.mark.parametrize(
    "column",
    [
        {"age": [30, None, None, None, 41, None]},
        {"age": [3.50001, 3.50002, 3.50003, 3.50004, 4, 4]},
        {"language": ["English", "english ", "ENGLISH", "English", "Thai", "Thai"]},
        {"timestamp": [f"2020-01-05 10:0{k}" for k in range(6)]},
        {"time": [1.3, 2.9, 0.8, 4.4, 1.3, 7.0]},
        {"block": [1, 1, 2, 2, 1, 1]},
        {"percentage": [10, 20, 30, 40, 50, 60]},
    ],
)
def test_what_changes_within_one_session_stops_nothing(column):
    assert list(read(LONG | column).trials) == [4, 2]


def test_tasks_may_be_on_different_days_but_not_at_different_ages():
    data = LONG | {"task": [*"xxyyxx"]}
    assert list(read(data | {"session": [1, 1, 2, 2, 1, 1]}, task="task").trials) == [4, 2]
    with pytest.raises(od.DataError, match="'age' varies"):
        read(data | {"age": [30, 30, 50, 50, 30, 30]}, task="task")


def test_a_second_row_of_a_wide_sheet_is_a_second_session(sheet):
    path = sheet("child,place,1,2", "a,home,1,5", "b,home,1,2", "a,lab,1,2", "b,lab,,")
    with pytest.raises(od.DataError, match=r"more than one session for child 'a'\."):
        read(path)
    assert read(path, ("child", "place")).children == ("a / home", "a / lab", "b / home")
    assert list(read(path, merge_sessions=True).trials) == [4, 2]


def test_a_child_with_no_valid_trial_is_dropped_and_counted():
    data = LONG | {"given": [None] * 4 + [1, 9], "age": ["?"] * 4 + ["40", "40"]}
    found = read(data, stage="age")
    assert trials(found) == {"b": [(1, 1), (2, 9)]}
    assert (found.unscored, found.dropped) == (
        {"no valid trial": ("a",)},
        {"the trial is empty": 4},
    )
    assert list(found.covariates["age"]) == [40]


def test_the_word_for_the_whole_bowl_can_be_named():
    data = LONG | {"given": [1, "Tous", 1, "all", 1, "tous"]}
    with pytest.raises(od.DataError, match=r"'Tous'.*'tous'.*whole_bowl"):
        read(data)
    assert trials(read(data, whole_bowl=("tous",))) == trials(
        read(LONG | {"given": [1, 10, 1, 10, 1, 10]})
    )


@pytest.mark.parametrize(("no", "yes"), [(None, "yes"), (0, 1), (False, True), ("N", "X")])
def test_marked_rows_are_left_out_before_they_are_judged(no, yes):
    data = LONG | {"given": [1, "fussy", 1, 2, 0, 0], "exclude": [no, yes, no, no, yes, yes]}
    found = read(data, exclude="exclude")
    assert trials(found) == {"a": [(1, 1), (1, 1), (2, 2)]}
    assert (found.unscored, found.dropped) == ({"excluded": ("b",)}, {"excluded by exclude": 3})
    assert "'exclude' marks 3 of the rows" in read(data | LONG).notes[0]


@pytest.mark.parametrize(("name", "mark"), [("status", "pilot"), ("include", "no")])
def test_marks_that_could_mean_either_are_asked_about(name, mark):
    data = LONG | {name: ["yes"] * 4 + [mark] * 2}
    with pytest.raises(od.DataError, match=f"{mark}.*Say which values"):
        read(data, exclude=name)
    assert read(data, exclude={name: mark}).children == ("a",)


def test_kept_columns_are_as_written():
    about = {"age": [30.5, *[None] * 5], "code": ["007"] * 4 + ["12"] * 2, "kl": [*"111122"]}
    kept = read(LONG | about, keep=tuple(about)).kept
    assert kept == {"age": [30.5, None], "code": ["007", "12"], "kl": [1, 2]}
    with pytest.raises(od.DataError, match="'kl' varies within child 'a'"):
        read(LONG | {"kl": [*"121122"]}, keep=("kl",))


HEADERS = [
    "give{n}_t{t}",
    "Give {n} (trial {t})",
    "give.{n}.{t}",
    "GiveN_{n}_{t}",
    "ask{n}",
    "give{n}_t{t}_response",
    "study2_give{n}_{t}",
]


@pytest.mark.parametrize("header", HEADERS)
@given(answers=st.lists(st.integers(1, 10), min_size=8, max_size=8))
def test_every_layout_gives_the_same_trials(header, answers):
    asked, cells = [1, 3, 1, 3], np.reshape(answers, (2, 4))
    expected = trials(read({"child": [*"aaaabbbb"], "asked": asked * 2, "given": answers}))
    names = [header.format(n=n, t=1 + k // 2) for k, n in enumerate(asked)]
    pairs = [[f"{n}_{answer}" for n, answer in zip(asked, row, strict=True)] for row in cells]
    for wide in (
        pd.DataFrame(cells, columns=names).assign(give1_correct=1),
        pd.DataFrame(pairs, columns=[f"trial{k}" for k in range(4)]).assign(age="3_6"),
        pd.DataFrame(pairs, columns=[1, 2, 3, 4]),
    ):
        assert trials(read(wide.assign(child=["a", "b"]))) == expected


def test_a_header_that_may_only_count_the_trials_is_no_request(sheet):
    for headers in ("GiveN_1,GiveN_2", "Q1,Q2", "trial1,trial2"):
        with pytest.raises(od.DataError, match="no header is a request"):
            read(sheet(f"child,{headers}", "a,1,2"))


def test_pairs_may_be_padded_mistyped_or_in_one_column(sheet):
    padded = sheet("child,t1,t2,t3", "a,1_1,2_all,", "b,1_3,NA,")
    assert trials(read(padded)) == {"a": [(1, 1), (2, 10)], "b": [(1, 3)]}
    assert trials(read(sheet("child,trial", "a,1_1", "a,2_4"))) == {"a": [(1, 1), (2, 4)]}
    with pytest.raises(od.DataError, match=r"'2-4' \(row 2\)"):
        read(sheet("child,t1,t2", "a,1_1,2-4"))


@pytest.mark.parametrize(
    ("header", "row", "sessions"),
    [
        ("age_pre,pre_give1,pre_give2,age_post,post_give1,post_give2", "30,1,5,42,1,2", "pre post"),
        ("s1_age,s2_age,give1_t1_s1,give2_t1_s1,give1_t1_s2,give2_t1_s2", "30,42,1,5,1,2", "s1 s2"),
        ("age,1,2,age,1,2", "30,1,5,42,1,2", "1 2"),
        ("age_t1,age_t2,1,1,2,1,1,2", "30,42,1,,5,1,,2", "1 2"),
        ("age_v1,age_v2,v1_trial1,v1_trial2,v2_trial1,v2_trial2", "30,42,1_1,2_5,1_1,2_2", "v1 v2"),
    ],
)
def test_sessions_side_by_side_are_scored_apart(sheet, header, row, sessions):
    path, (first, second) = sheet(f"child,{header}", f"a,{row}"), sessions.split()
    with pytest.raises(od.DataError, match=r"side by side.*add 'session' to `child`"):
        read(path)
    found = read(path, ("child", "session"), keep=("age",))
    assert trials(found) == {f"a / {first}": [(1, 1), (2, 5)], f"a / {second}": [(1, 1), (2, 2)]}
    ages = dict(zip(found.children, found.kept["age"], strict=True))
    assert ages == {f"a / {first}": 30, f"a / {second}": 42}
    assert list(read(path, merge_sessions=True).trials) == [4]


def test_one_message_lists_every_bad_value_and_the_returning_child():
    bad = {"asked": [1, "x", 1, 2, 1, 2], "given": [0, 5, "DNF", "DNF", 14, "9->5"]}
    with pytest.raises(od.DataError) as error:
        read(LONG | bad | {"age": [3, 3, 4, 4, 3, 3]})
    pieces = ["'x' (row 2)", "0 (row 1)", "'DNF' (row 3, 2 trials in all)", "14 (row 5)", "'9->5'"]
    assert [piece for piece in [*pieces, "`toys`", "'age'"] if piece not in str(error.value)] == []


def test_only_failing_one_makes_a_child_a_pre_knower():
    data = {"child": [*"abcdd"], "asked": [1, 5, 5, 2, 3], "given": [4, 7, 5, 6, 6]}
    scores = Convention("ratio", 5).score(read(data), [RULE])
    assert list(scores) == ["pre", "unknown", "cardinal", "unknown"]


@pytest.mark.parametrize(
    "header",
    [
        "ask1,give1,ask2,give2,ask3,give3",
        "T1_request,T1_response,T2_request,T2_response,T3_request,T3_response",
        "Query,Response,Query,Response,Query,Response",
    ],
)
def test_requests_may_have_columns_of_their_own(sheet, header):
    path = sheet(f"child,{header}", "a,1,1,2,7,1,1", "b,4,4,5,all,,")
    for data in (path, pd.read_csv(path)):
        assert trials(read(data)) == {"a": [(1, 1), (1, 1), (2, 7)], "b": [(4, 4), (5, 10)]}


def test_headers_that_may_only_number_the_trials_get_a_note(sheet):
    assert "only number the trials" in read(sheet("child,1,2,3,4", "a,1,2,5,2")).notes[0]
    assert not read(sheet("child,1,1,2,2", "a,1,1,5,2")).notes


def test_one_name_in_two_studies_is_not_one_child():
    pooled = pd.DataFrame(LONG).assign(Experiment=[*"AABBAA"], experimenter=[*"xyxyxy"])
    with pytest.raises(od.DataError, match="add 'Experiment' to"):
        read(pooled)
    assert len(read(pooled, child=("Experiment", "child")).children) == 3

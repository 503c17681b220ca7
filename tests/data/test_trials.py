import pandas as pd
import pytest

import ordinalis as od
from ordinalis.tasks.stages.rules import give_n_rule
from ordinalis.tasks.stages.spec import regression_spec
from ordinalis.tasks.stages.trials.reading import TrialColumns

LONG = {
    "child": [*"aaab"],
    "asked": [1, 1, 2, 1],
    "given": [1, 1, "All", 3],
    "age": [3, None, 3, 4],
}


def read(data, child=("child",), toys=None, task=None, missing=None, stage="equal"):
    rules = {name: give_n_rule(range(1, n + 1), False) for name, n in (toys or {"": 10}).items()}
    columns = TrialColumns(child, None, None, task, missing, counts_toys=True)
    return columns.read(data, rules, regression_spec(stage))[1]


def test_long_and_wide_agree(tmp_path):
    (path := tmp_path / "a.csv").write_text("child,age,1,1,2\nb,4,3,NA\na,3,1,1,all\n")
    for data in (LONG, path, od.read(path), pd.read_csv(path)):
        trials = read(data, stage="age")
        rows = zip(trials.child, trials.question + 1, trials.answer + 1, trials.count, strict=True)
        assert list(rows) == [(0, 1, 1, 2), (0, 2, 10, 1), (1, 1, 3, 1)]
        assert (trials.children, list(trials.covariates["age"])) == (("a", "b"), [3, 4])
        assert (trials.rows_read, trials.dropped) == (4, {})


def test_sessions_tasks_and_missing():
    data = LONG | {"visit": [1, 1, 2, 1], "task": [*"xxyx"], "given": [1, "DNF", "all", 3]}
    trials = read(data, ("child", "visit"), {"x": 8, "y": 50}, "task", missing=["dnf"])
    assert trials.children == ("a / 1", "a / 2", "b / 1")
    assert (list(trials.answer + 1), list(trials.task)) == ([1, 50, 3], [0, 1, 0])
    assert trials.dropped == {"listed as missing": 1}


def test_missing_by_column_is_never_ignored():
    assert read({"child": ["a"], "1": [1], "2": [9]}, missing={"given": [9]}).count.sum() == 1
    with pytest.raises(od.DataError, match="Did you mean 'given'"):
        read(LONG, missing={"gvien": [3]})


def test_one_column_cannot_be_both_request_and_answer():
    with pytest.raises(od.DataError, match="both 'asked'"):
        od.give_n(LONG, asked="asked", given="asked", toys=10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({"given": [1, bad, 1, 1]}, f"{bad}.*row 2") for bad in (0, 11, 1.5, "DNF", "9->5")),
        ({"asked": [1, 1, 0, 1]}, "request 0.*row 3"),
        ({"given": [None] * 4}, "No rows are left"),
        ({"child": ["a", None, "a", "b"]}, "empty.*row 2"),
        ({"age": [3, 4, 3, 4]}, "varies within child 'a'"),
        ({"child": ["a", "a", "a", "Total"]}, "row of totals"),
        ({"age": [3, 3, 3, None]}, "missing for child 'b'"),
    ],
)
def test_faults_name_the_row_or_child(change, message):
    with pytest.raises(od.DataError, match=message):
        read(LONG | change, stage="age")


def test_trials_under_a_merged_header_are_not_lost(tmp_path):
    (path := tmp_path / "a.csv").write_text("child,1,,2,\na,1,1,2,3\nb,1,2,2,2\n")
    with pytest.raises(od.DataError, match="Column 3"):
        read(path)


@pytest.mark.parametrize("header", ["", "n/a", "#DIV/0!", "about 1", "1*", "1b", "l", "one"])
@pytest.mark.parametrize(("layout", "column"), [("child,{},1,2", 2), ("child,1,2,{}", 4)])
def test_a_garbled_request_at_either_end_is_not_lost(tmp_path, header, layout, column):
    (path := tmp_path / "a.csv").write_text(layout.format(header) + "\na,1,1,2\nb,1,2,2\nc,1,1,3\n")
    with pytest.raises(od.DataError, match=f"Column {column} looks like a trial"):
        read(path)


@pytest.mark.parametrize("header", ["age", "age_t1", "Session 2", "1st language", "# correct"])
def test_other_numbers_beside_the_trials_are_left_alone(tmp_path, header):
    (path := tmp_path / "a.csv").write_text(
        f",child,{header},1,2,score\n0,a,3,1,2,2\n1,b,4,1,5,1\n"
    )
    trials = read(path)
    assert list(trials.answer + 1) == [1, 2, 1, 5]

import json

import pandas as pd
import pytest

import ordinalis as od
from ordinalis.tasks.stages.command import _exclusions, _toys


@pytest.fixture
def give_n(cli):
    """Run give-n on two studies whose children have the same names."""
    studies = {"A": od.simulate_give_n(8, toys=10, seed=1), "B": od.simulate_give_n(8, seed=2)}
    trials = pd.concat(studies, names=["study"]).reset_index("study")
    status = trials["child"].map({"child01": "pilot", "child1": "pilot"}).fillna("ok")
    trials.assign(status=status, **{"=lab": "x"}).to_csv("trials.csv", index=False)
    roles = ["--child", "study,child", "--task", "study", "--toys", "A=10,B=15", "--seed", 1]
    return lambda *flags: cli("give-n", "trials.csv", *roles, *flags)


def test_studies_have_their_own_bowls_and_rows_are_excluded_as_advised(give_n):
    stopped = give_n("--exclude", "status")
    assert stopped.status == 2 and 'as in --exclude "status=pilot".' in stopped.err
    run = give_n("--exclude", "status=pilot", "--keep", "age,=lab", "--format", "csv")
    assert len(run.table) == 14 and list(run.table)[-2:] == ["age", "'=lab"]
    assert "answers 1 to 10" in run.err and "answers 1 to 15" in run.err


def test_the_estimates_that_the_printout_promises_are_in_csv_and_json(give_n):
    assert "--format csv --estimates also has base_rate" in give_n().out
    table = give_n("--stage", "age", "--format", "csv", "--estimates").table.set_index("parameter")
    document = json.loads(give_n("--stage", "age", "--format", "json").out)
    means = {row["parameter"]: row["mean"] for row in document["estimates"]}
    for name in ("coef[age]", "base_rate[A, 1]", "evidence[B]"):
        assert means[name] == pytest.approx(table["mean"][name])
    assert len(document["table"]) == 16


def test_bowls_and_marks_are_read_from_flags():
    assert _toys(["10"]) == 10
    assert _toys(["give=15, cards=1,2", "b=8"]) == {"give": [15], "cards": [1, 2], "b": [8]}
    for wrong in ("8,10", "ten", "", "a=8,a=9"):
        with pytest.raises(od.OrdinalisError, match="--toys"):
            _toys([wrong])
    marks = _exclusions(["exclude", "status=pilot,fussy", "status=ill"])
    assert marks == {"exclude": None, "status": ["pilot", "fussy", "ill"]}


def test_near_misses_the_verdict_and_the_interval_reach_every_format(cli):
    od.simulate_give_n(400, slips=0.3, seed=1).to_csv("slips.csv", index=False)
    command = ["give-n", "slips.csv", "--toys", 15, "--seed", 1]
    document = json.loads(cli(*command, "--interval", 0.9, "--format", "json").out)
    assert "slips" in document["near_misses"] and document["interval"] == 0.9
    assert "model_fit" in document["table"][0] and document["model_check"]["verdict"]
    run = cli(*command, "--no-near-misses", "--format", "csv")
    assert run.status == 0 and "the published model" in run.err and "does not fit" in run.err

import csv
import io
import json
import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import assume, given, strategies as st
from pandas.testing import assert_frame_equal

import ordinalis as od
from ordinalis.cli import values
from ordinalis.cli.formats import as_csv, defused

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TRIAL, EASY = EXAMPLES / "simulated_trial.csv", "The app is easy to use"
FIT = ["fit", TRIAL, "score ~ arm", "--seed", 1]
COMMANDS = {
    "fit": FIT[1:3],
    "rank": [EXAMPLES / "simulated_ratings.csv", "--item", "product", "--rating", "stars"],
    "survey": [EXAMPLES / "simulated_survey.csv", "--items", EASY, "--by", "design"],
    "give-n": [EXAMPLES / "simulated_give_n.csv", "--asked=asked", "--given=given", "--toys=15"],
    "power": ["--control", "20,50,30", "--odds-ratio", 2, "--n", "60,90", "--simulations", 3],
}


def write_answers(labels, name="answers.csv", column="y"):
    table = pd.DataFrame({column: labels * 6, "g": list("aab") * 2 * len(labels)})
    table.to_csv(name, index=False)
    return name


def start(*arguments, **options):
    command = [sys.executable, "-m", "ordinalis", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, **options)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_in_every_format(cli, command):
    line = [command, *COMMANDS[command], "--seed", 1]
    printed = cli(*line, "--report", "page.html", "--save", "saved")
    assert (printed.status, printed.err) == (0, "")
    assert "seed 1" in printed.out
    assert "\x1b" not in printed.out
    assert "data:image/svg+xml" in Path("page.html").read_text()
    loaded = od.load("saved")
    expected = loaded.summary().reset_index() if command == "fit" else loaded.table
    as_table = cli(*line, "--format", "csv")
    assert "seed 1" in as_table.err
    assert_frame_equal(as_table.table, expected, check_dtype=False)
    document = json.loads(cli(*line, "--format", "json").out, parse_constant=pytest.fail)
    assert set(document) >= {"command", "version", "seed", "checks", "read", "table"}
    assert (document["seed"], document["checks"]["ok"]) == (1, True)
    assert_frame_equal(pd.DataFrame(document["table"]), expected, check_dtype=False)


def test_model_flags_reach_the_model(cli):
    flags = (
        "--link probit --family sequential --scale arm --cuts equidistant --chains 2 --draws 900"
    )
    cli(*FIT, *flags.split(), "--threads", 1, "--save", "saved")
    model = {"link": "probit", "family": "sequential", "scale": "arm", "cuts": od.EquidistantCuts()}
    direct = od.fit("score ~ arm", TRIAL, **model, chains=2, draws=900, seed=1)
    assert_frame_equal(od.load("saved").summary(), direct.summary())


@pytest.mark.parametrize(
    "flags",
    [
        ["--levels", r"No,Yes\, once,Yes\, often"],
        ["--levels", 'No, "Yes, once", "Yes, often"'],
        ["--levels", "No", "--levels", "Yes, once", "--levels", "Yes, often"],
    ],
)
def test_labels_with_commas(cli, flags):
    run = cli("fit", write_answers(["Yes, often", "No", "Yes, once"]), "y ~ 1", *flags)
    assert "No < Yes, once < Yes, often" in run.out


def test_negative_values(cli):
    file = write_answers([-1, 0, 1, -99, -98])
    run = cli("fit", file, "y ~ 1", "--levels", "-2,-1,0,1", "--missing", "-99,-98")
    assert "-2 < -1 < 0 < 1" in run.out
    assert "12 dropped" in run.out


def test_the_advice_can_be_pasted(cli):
    file = write_answers([1, 2, 3, "Don't know", "Prefer not, thanks"])
    advice = cli("fit", file, "y ~ 1").err.partition(" pass ")[2].partition(". To keep")[0]
    assert "1 < 2 < 3" in cli("fit", file, "y ~ 1", *shlex.split(advice)).out


@pytest.mark.parametrize("items", [["All told, easy?,n"], ["All told, easy?", "n"]])
def test_questions_with_commas(cli, items):
    pd.DataFrame({"All told, easy?": [1, 2, 3] * 5, "n": [3, 2, 1] * 5}).to_csv("form.csv")
    run = cli("survey", "form.csv", "--items", *items, "--format", "csv")
    assert run.table["item"].unique().tolist() == ["All told, easy?", "n"]


def test_items_of_a_survey_can_have_their_own_levels(cli):
    form = {"load = ?": ["Light", "Fine", "Heavy"], "pace": ["Slow", "Quick", "Slow"]}
    pd.DataFrame(form | {"stars": [1, 2, 3]}).to_csv("form.csv")
    line = ["survey", "form.csv", "--items", *form, "stars", "--format", "csv"]
    assert '--item-levels "ITEM=A,B,C"' in cli(*line).err
    assert '--item-levels "ITEM=A,B,C"' in cli(*line, "--levels", "Light,Fine,Heavy").err
    line += ["--item-levels", "load = ?=Light,Fine,Heavy", "--item-levels", "Pace = Slow,Quick"]
    for flags, stars in (([], "123"), (["--levels", "3,2,1"], "321")):
        levels = cli(*line, *flags).table.query("measure == 'share'")["level"]
        assert levels.tolist() == ["Light", "Fine", "Heavy", "Slow", "Quick", *stars]
    assert "one of --items" in cli(*line, "--item-levels", "speed=Slow,Quick").err


def test_sheets(cli):
    with pd.ExcelWriter("book.xlsx") as book:
        for name, top in {"2023": 3, "2024": 4}.items():
            pd.DataFrame({"y": [*range(1, top + 1)] * 5}).to_excel(
                book, sheet_name=name, index=False
            )
    assert "--sheet '2023'" in cli("fit", "book.xlsx", "y ~ 1").err
    assert "20 rows used" in cli("fit", "book.xlsx", "y ~ 1", "--sheet", "2024").out


def test_rows_of_a_chosen_sheet_are_counted_as_a_spreadsheet_does(cli):
    table = pd.DataFrame({"y": [1, 2, 3], "x": [1, 2, "lots"]})
    table.to_excel("book.xlsx", sheet_name="a", startrow=2, index=False)
    assert "(row 6)" in cli("fit", "book.xlsx", "y ~ x", "--sheet", "a").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (["fit", "absent.csv", "y ~ 1"], "no file absent.csv"),
        (["fit", TRIAL, "scroe ~ arm"], "Did you mean 'score'?"),
        (["fit", TRIAL, "score ~ arm +"], "formula"),
        (["fit", TRIAL, "score ~ open('x', 'w')"], "open"),
        ([*FIT, "--link", "log"], "--link must be one of"),
        ([*FIT, "--cuts", "pooled"], "pooled:GROUP"),
        ([*FIT, "--levels", "1,2"], "Add to --levels what"),
        ([*FIT, "--levels", "0-6"], "such as 1,2,3,4,5;"),
        (["rank", TRIAL, "--item", "arm"], "either --rating"),
        (["give-n", *COMMANDS["give-n"][:3], "--toys", 5], "--missing to drop"),
        (["power", "--control", "a,b", "--odds-ratio", 2, "--n", 9], "--control takes numbers"),
        (["power", "--control", "1,2", "--odds-ratio", -2, "--n", 9], "--odds-ratio must"),
    ],
)
def test_bad_input_gets_one_message_and_keeps_earlier_files(cli, line, message):
    Path("earlier").write_text("kept")
    run = cli(*line, "--save", "earlier", "--report", "page.html")
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"earlier": "kept"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--save", "./answers.csv"], "would replace the input"),
        (["--report", "link"], "would replace the input"),
        (["--report", "out", "--save", "out"], "would replace --report"),
        (["--report", "absent/page.html"], "Create its folder"),
        (["--save", "."], "Cannot write"),
    ],
)
def test_outputs_are_checked_before_the_fit(cli, monkeypatch, flags, message):
    monkeypatch.setattr(od.Model, "fit", lambda *_, **__: pytest.fail("the fit started"))
    Path("link").symlink_to(write_answers([1, 2]))
    run = cli("fit", "answers.csv", "y ~ 1", *flags)
    assert run.status == 2
    assert message in run.err


def test_failed_checks_still_print(cli):
    run = cli(*FIT, "--draws", 20, "--format", "json")
    assert (run.status, json.loads(run.out)["checks"]["ok"]) == (3, False)
    assert "--draws 1000" in run.err


def test_an_interrupted_save_keeps_the_earlier_file(cli, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    Path("saved").write_text("kept")
    monkeypatch.setattr(os, "fsync", interrupt)
    run = cli(*FIT, "--save", "saved")
    assert (run.status, run.err) == (130, "Interrupted.\n")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"saved": "kept"}


def test_labels_cannot_drive_a_terminal(cli):
    file = write_answers(["\x1b[2Ja", "b"])
    for flags in ([], *(["--levels", "\x1b[2Ja,b", "--format", f] for f in ("table", "csv"))):
        run = cli("fit", file, "y ~ 1", *flags)
        assert r"\x1b[2Ja" in run.out + run.err
        assert "\x1b" not in run.out + run.err


def test_an_ascii_terminal(cli):
    command = ["fit", write_answers(["böse", "好"]), "y ~ 1", "--levels", "böse,好"]
    run = start(*command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"b\xf6se < \u597d" in run.communicate()[0]
    assert run.returncode == 0


def test_a_reader_that_has_gone(cli):
    reader, writer = os.pipe()
    os.close(reader)
    run = start(*FIT, "--save", "saved", stdout=writer)
    os.close(writer)
    assert b"Error" not in run.communicate()[1]
    assert run.returncode == 0
    assert od.load("saved").diagnose().ok


def test_help_imports_nothing_heavy():
    script = (
        "import sys, contextlib\nfrom ordinalis.cli import main\n"
        f"for words in [[], *([name] for name in {list(COMMANDS)})]:\n"
        "    with contextlib.suppress(SystemExit): main([*words, '--help'])\n"
        "assert not {'numpy', 'pandas', 'rich'} & set(sys.modules)"
    )
    out = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    assert out.count(b"Examples:") == 1 + len(COMMANDS)


@given(st.lists(st.text('ab ,"\\').map(str.strip).filter(bool), min_size=1))
def test_any_labels_can_be_listed(labels):
    assume(not any("\\," in label for label in labels))
    quoted = ",".join('"{}"'.format(label.replace('"', '""')) for label in labels)
    assert values.split(quoted) == labels


def test_formulas_are_defused_and_numbers_are_not():
    table = pd.DataFrame({"x": ["=1+1", "-3", "@a", "+1-2", "-1.5e3", "a=b"], "y": -1.5})
    rows = list(csv.reader(io.StringIO(as_csv(table))))[1:]
    assert [row[0] for row in rows] == ["'=1+1", "-3", "'@a", "'+1-2", "-1.5e3", "a=b"]
    assert rows[0][1] == "-1.5"
    assert defused("\uff1dSUM(1)").startswith("'")


@pytest.mark.parametrize("name", ["ratings", "survey", "trial", "give_n", "questionnaire"])
@pytest.mark.recorded_seeds
def test_the_examples_are_what_their_script_writes(name):
    table = runpy.run_path(EXAMPLES / "simulate.py")[name]()
    written = table.to_csv(index=False, lineterminator="\n")
    assert written == (EXAMPLES / f"simulated_{name}.csv").read_text()


def test_the_documented_commands_run(cli):
    Path("examples").symlink_to(EXAMPLES)
    page = (EXAMPLES.parent / "docs/command-line.md").read_text()
    lines = page.partition("```sh\n")[2].partition("```")[0].splitlines()
    assert [cli(*shlex.split(line)[1:], "--seed", 1).status for line in lines] == [0] * len(lines)
    assert len(lines) >= 5

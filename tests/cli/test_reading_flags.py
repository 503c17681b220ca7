from pathlib import Path

import pandas as pd
import pytest

import ordinalis as od

NAMES = ["жук", "ёж"] * 6
TABLE = pd.DataFrame({"child": NAMES, "asked": [1, 2, 3] * 4, "given": [1, 2, 3, 2] * 3})
COMMANDS = [
    ["fit", "given ~ child"],
    ["rank", "--item", "child", "--rating", "given"],
    ["survey", "--items", "given", "--by", "child"],
    ["give-n", "--asked", "asked", "--given", "given", "--toys", 10],
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_every_command_takes_an_encoding_and_says_what_it_assumed(cli, command):
    TABLE.to_csv("a.csv", index=False, encoding="cp1251")
    line = [command[0], "a.csv", *command[1:], "--seed", 1, "--draws", 200]
    assert "Windows-1252" in cli(*line).out
    named = cli(*line, "--encoding", "cp1251").out
    assert "ёж" in named
    assert "Windows-1252" not in named


def test_python_takes_an_encoding_for_files_only(tmp_path):
    TABLE.to_csv(path := tmp_path / "a.csv", index=False, encoding="cp1251")
    model = od.Model("given ~ child", path, encoding="cp1251")
    assert set(model.design.cells.table["child"]) == set(NAMES)
    with pytest.raises(od.DataError, match="applies to a file"):
        od.Model("given ~ child", TABLE, encoding="cp1251")


@pytest.mark.parametrize("command", COMMANDS[:3], ids=lambda command: command[0])
def test_reports_show_the_question(cli, command):
    extra_rows = pd.DataFrame([["Name", "Request", "Was it <hot>?"], ['{"ImportId":"x"}'] * 3])
    pd.concat([extra_rows.set_axis(TABLE.columns, axis=1), TABLE]).to_csv("a.csv", index=False)
    cli(command[0], "a.csv", *command[1:], "--seed", 1, "--draws", 200, "--report", "a.html")
    assert "Was it &lt;hot&gt;?" in Path("a.html").read_text("utf-8")

"""One short use of each dependency. CI also runs this file on their lowest declared versions."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

import ordinalis as od

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TABLE = pd.DataFrame({"g": ["café", "b"] * 3, "x": [1.5, 2, 3, 4, 5, 6], "y": [1, 2, 3, 3, 2, 1]})
WRITERS = {
    "csv": lambda path: TABLE.to_csv(path, sep=";", decimal=",", encoding="cp1252", index=False),
    "jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "parquet": TABLE.to_parquet,
    "sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "xlsx": lambda path: TABLE.to_excel(path, index=False),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_files_are_read_and_damaged_ones_refused(suffix, tmp_path):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    found, expected = (od.Model("y ~ g + x", data).design.cells for data in (path, TABLE))
    assert found.table.equals(expected.table) and list(found.low) == list(expected.low)
    path.write_bytes(path.read_bytes()[:3])
    with pytest.raises(od.DataError):
        od.Model("y ~ g + x", path)


def test_a_fit_answers_reports_and_is_saved(tmp_path):
    table = od.read(EXAMPLES / "simulated_trial.csv")
    fit = od.fit("score ~ arm + bs(age, df=4)", table, seed=1, threads=1)
    assert fit.diagnose().ok and "Checks passed" in str(fit)
    assert fit.to_datatree()["log_likelihood"]["score"].shape == (4, 1000, len(table))
    fit.report(tmp_path / "page.html")
    assert "image/svg+xml" in (tmp_path / "page.html").read_text(encoding="utf-8")
    fit.save(tmp_path / "fit")
    assert od.load(tmp_path / "fit").contrast("arm").equals(fit.contrast("arm"))


def test_a_survey_and_give_n_give_their_tables_and_plots():
    survey = od.survey(TABLE, items=["y"], by="g", seed=1)
    assert set(survey.table["group"]) >= {"café", "b"}
    stages = od.give_n(EXAMPLES / "simulated_give_n.csv", toys=15, stage="age", seed=1)
    assert stages.diagnose().ok and stages.posterior["stage_prob"].shape[2] == len(stages.table)
    assert stages.plot.stage_by().axes[0].texts


def command(*arguments):
    line = [sys.executable, "-m", "ordinalis", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_the_command_helps_refuses_and_fits():
    assert "--levels A,B,C" in command("fit", "--help").stdout
    refused = command("fit")
    assert refused.returncode == 2 and "Missing argument 'FILE'" in refused.stderr
    run = command(
        "fit", EXAMPLES / "simulated_trial.csv", "score ~ arm", "--format", "json", "--seed", 1
    )
    assert json.loads(run.stdout)["checks"]["ok"], run.stderr

"""Write a sample of each kind of saved result, with the tables that it must always give.

Run `python tests/write_format_sample.py` for each new format or kind, and commit what it writes. A
sample stands for the files that users already have, so it is never rewritten.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import ordinalis as od
from ordinalis.posterior.saving.migrations import FORMAT_VERSION

SAMPLES = Path(__file__).parent / "posterior" / "samples"
_BRIEFLY = {"chains": 2, "draws": 20, "seed": 1, "progress": False}
_QUESTIONNAIRE = Path(__file__).parents[1] / "examples" / "simulated_questionnaire.csv"
_DOSES = ["low", "middle", "high"]
_NEW_ROWS = {
    "x": [-1.0, 0.5, 0.5],
    "arm": ["control", "treated", "treated"],
    "dose": _DOSES,
    "judge": ["a", "d", "never seen"],
}


def _ratings(rows=80):
    rng = np.random.default_rng(1)
    x, treated = rng.normal(size=rows).round(2), rng.integers(2, size=rows)
    dose, judge, film = (rng.integers(size, size=rows) for size in (3, 4, 5))
    location = 0.8 * x + 0.5 * treated + 0.4 * dose + 0.3 * (judge - film)
    answers = 1 + np.digitize(location + rng.logistic(size=(2, rows)), [-0.8, 0.5, 1.8])
    return pd.DataFrame(
        {
            "y": answers[0],
            "mood": np.array(["bad", "fair", "good", "très bon"])[answers[1] - 1],
            "x": x,
            "arm": np.array(["control", "treated"])[treated],
            "dose": pd.Categorical.from_codes(dose, _DOSES, ordered=True),
            "judge": np.array(list("abcd"))[judge],
            "film": np.array(list("pqrst"))[film],
            "n": rng.integers(1, 4, rows),
        }
    )


MAKERS = {
    "ordinal": lambda: od.fit(
        "y ~ x + arm + mo(dose) + (1 + x | judge)", _ratings(), scale="arm", weights="n", **_BRIEFLY
    ),
    "curves": lambda: od.fit("y ~ s(x, by=arm) + rw(dose) + (1 | judge)", _ratings(), **_BRIEFLY),
    "slim": lambda: od.fit(
        "y ~ s(x) + arm * scale(x**3) + mo(dose) + (1 + x | judge)",
        _ratings(),
        scale="rw(x)",
        cuts=od.VaryingCuts("arm"),
        **_BRIEFLY,
    ).slim(20),
    "pooled": lambda: od.fit(
        "y ~ x",
        _ratings(),
        cuts=od.PooledCuts("judge"),
        link="probit",
        priors={"coef": od.Normal(0, 2)},
        **_BRIEFLY,
    ),
    "designed": lambda: od.fit(
        "y ~ x + arm", _ratings(), survey_weights="n", strata="dose", clusters="film", **_BRIEFLY
    ),
    "ranking": lambda: od.rank(_ratings(), item="film", rating="y", rater="judge", **_BRIEFLY),
    "comparisons": lambda: od.rank(
        _ratings().assign(rival=lambda table: np.roll(table["film"], 1)),
        item=["film", "rival"],
        rating="y",
        rater="judge",
        by="arm",
        **_BRIEFLY,
    ),
    "survey": lambda: od.survey(
        _ratings(),
        items=["y", "mood"],
        by="arm",
        top=1,
        reference="treated",
        levels={"y": [1, 2, 3, 4], "mood": ["bad", "fair", "good", "très bon"]},
        **_BRIEFLY,
    ),
    "traits": lambda: od.irt(
        _QUESTIONNAIRE,
        {"calm": ["C1", "C2", "C3", "C4"], "drive": ["D1", "D2"]},
        by="language",
        respondent="person",
        **_BRIEFLY,
    ),
    "stages": lambda: od.give_n(
        od.simulate_give_n(12, toys=8, requests=(1, 2, 3, 4, 5, 6), repeats=2, seed=1),
        asked="asked",
        given="given",
        toys=8,
        stage="age",
        near_misses=True,
        **_BRIEFLY,
    ),
    "mle": lambda: od.mle("y ~ x + arm + (1 | judge)", _ratings(), weights="n"),
    "trial": lambda: od.trial(
        _ratings().assign(
            patient=np.arange(80) // 4, day=np.arange(80) % 4, arm=np.arange(80) // 40
        ),
        outcome="y",
        arm="arm",
        time="day",
        patient="patient",
        **_BRIEFLY,
    ),
    "power": lambda: od.power(
        control=[0.2, 0.5, 0.3], odds_ratio=2, n=[60, 120], simulations=4, **_BRIEFLY
    ),
}


def _of_fit(fit):
    new = pd.DataFrame(_NEW_ROWS)
    predictions = {way: fit.predict(new, way) for way in ("fitted", "typical", "population")}
    return {"summary": fit.summary(), **predictions}


def _of_stages(fit):
    # The ESS and R-hat of `stage_prob` rank numbers that may differ only in their last bit.
    estimates = fit.summary()[["mean", "sd", "lower", "upper"]]
    score = fit.score(asked=[1, 2, 3, 3], given=[1, 2, 5, 3], age=40)
    return {"summary": estimates, "table": fit.table, "score": score}


_TABLES = {
    "ordinal": _of_fit,
    "curves": _of_fit,
    "slim": _of_fit,
    "pooled": _of_fit,
    "designed": _of_fit,
    "mle": lambda fit: {**_of_fit(fit), "group_effects": fit.group_effects},
    "ranking": lambda ranking: {"summary": ranking.fit.summary(), "table": ranking.table},
    "comparisons": lambda ranking: ranking.tables(),
    "survey": lambda survey: {"table": survey.table},
    "traits": lambda fit: {**fit.tables(), "scores": fit.scores[:6]},
    "stages": _of_stages,
    "trial": lambda trial: {"table": trial.table, "occupancy": trial.occupancy},
    "power": lambda power: {"table": power.table},
}


def tables_of(name, result):
    """Return the tables of a sample as JSON's own types: lists, by table and then column."""
    tables = {title: table.reset_index() for title, table in _TABLES[name](result).items()}
    return {
        title: {key: json.loads(column.to_json(orient="values")) for key, column in table.items()}
        for title, table in tables.items()
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", od.CheckWarning)  # so few draws fail their checks
    folder = SAMPLES / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in MAKERS.items():
        if not (path := folder / f"{name}.fit").exists():
            result = make()
            # From the result in memory, so that the test also sees what saving loses.
            expected = json.dumps(tables_of(name, result))
            path.with_suffix(".json").write_text(expected + "\n", encoding="utf-8")
            result.save(path)
            print(f"Wrote {path}")

"""The wall time of every feature, on a small and a large table, from Python and from a shell.

python benchmarks/features.py [--rows 200 50000] [--first-run]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from simulated import regression
from simulated_items import questionnaire

import ordinalis as od
from ordinalis.sklearn import OrdinalClassifier

FORMULA = "y ~ x + arm + (1 | judge)"
MODELS = {
    **{link: {"link": link} for link in ["logit", "probit", "cloglog", "loglog", "cauchit"]},
    **{family: {"family": family} for family in ["sequential", "adjacent"]},
    "scale": {"scale": "arm + (1 | judge)"},
    "slopes": {"formula": "y ~ x + arm + (1 + x | judge)"},
    "mo()": {"formula": "y ~ x + mo(grade) + (1 | judge)"},
    "s()": {"formula": "y ~ s(x) + arm + (1 | judge)"},
    "rw()": {"formula": "y ~ x + rw(week) + (1 | judge)"},
    "survey design": {"formula": "y ~ x + arm", "survey_weights": "w", "clusters": "judge"},
    "pinned cuts": {"cuts": od.PinnedCuts()},
    "equidistant cuts": {"cuts": od.EquidistantCuts()},
    "symmetric cuts": {"cuts": od.SymmetricCuts()},
    "separate cuts": {"formula": "y ~ x + (1 | judge)", "cuts": od.SeparateCuts("arm")},
    "pooled cuts": {"formula": "y ~ x + arm", "cuts": od.PooledCuts("judge")},
    "cuts varying by a factor": {"cuts": od.VaryingCuts("arm")},
    "cuts varying by a number": {"cuts": od.VaryingCuts("x")},
    "Gibbs": {"formula": "y ~ x + arm", "link": "probit", "sampler": od.Gibbs()},
}


def table_of(rows):
    table, rng = regression(rows, seed=rows), np.random.default_rng(1)
    judge = np.minimum(
        np.argsort(np.argsort(table.y + rng.normal(0, 3, rows))) // 25, rows // 25 - 1
    )
    return table.assign(
        judge=judge,
        rival=(judge + rng.integers(1, judge.max() + 1, rows)) % (judge.max() + 1),
        grade=np.digitize(table.z, [-1, 0, 1]),
        week=rng.integers(30, size=rows),
        w=rng.lognormal(0, 0.5, rows),
    )


def shell(*arguments, **environment):
    command = [sys.executable, "-m", "ordinalis", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def features(rows, folder):
    """Return each feature's name, with a call that runs it."""
    table, path, saved = table_of(rows), folder / "table.csv", folder / "saved.fit"
    table.to_csv(path, index=False)
    od.simulate_give_n(max(10, rows // 20), seed=1).to_csv(folder / "trials.csv", index=False)
    items = questionnaire(np.random.default_rng(1), rows, 8)
    items.to_csv(folder / "items.csv", index=False)
    od.fit(FORMULA, table, seed=1).save(saved)

    def on_fit(use):
        return lambda: use(od.load(saved))

    calls = {"read": lambda: od.read(path), "mle": lambda: od.mle("y ~ x + arm", table)}
    survey = {"items": ["y", "grade"], "by": "arm", "survey_weights": "w", "seed": 1}
    calls |= {
        "mle with groups": lambda: od.mle(FORMULA, table),
        "rank": lambda: str(od.rank(table, item="judge", rating="y", rater="arm", seed=1)),
        "rank pairs": lambda: str(od.rank(table, item=["judge", "rival"], rating="y", seed=1)),
        "survey": lambda: str(od.survey(table, **survey)),
        "irt": lambda: str(od.irt(items, list(items), seed=1)),
        "trial": lambda: str(od.trial(table, outcome="y", arm="arm", control="a", adjust="x")),
        "OrdinalClassifier": lambda: OrdinalClassifier().fit(table[["x", "z"]], table["y"]),
    }
    for name, given in MODELS.items():
        options = {"formula": FORMULA, "data": table, "seed": 1} | given
        calls[f"fit: {name}"] = lambda options=options: od.fit(**options)
    calls |= {
        "load": on_fit(lambda fit: None),
        "save": on_fit(lambda fit: fit.save(folder / "again.fit")),
        "summary": on_fit(lambda fit: fit.summary()),
        "predict": on_fit(lambda fit: fit.predict(table)),
        "contrast": on_fit(lambda fit: fit.contrast("arm", at_least=4)),
        "drivers": on_fit(lambda fit: fit.drivers()),
        "check_model": on_fit(lambda fit: fit.check_model()),
        "score": on_fit(lambda fit: fit.score(table)),
        "loo": on_fit(lambda fit: fit.loo()),
        "prior sensitivity": on_fit(lambda fit: fit.prior_sensitivity()),
        "proportional odds": on_fit(lambda fit: fit.proportional_odds()),
        "retrodictive plot": on_fit(lambda fit: fit.plot.retrodictive("arm").savefig(folder / "p")),
        "report": on_fit(lambda fit: fit.report(folder / "report.html")),
    }
    commands = {
        "--help": ["--help"],
        "fit": ["fit", path, FORMULA],
        "fit --report": ["fit", path, FORMULA, "--report", folder / "report.html"],
        "rank": ["rank", path, "--item", "judge", "--rating", "y"],
        "survey": ["survey", path, "--items", "y,grade", "--by", "arm"],
        "irt": ["irt", folder / "items.csv", "--items", ",".join(items)],
        "trial": ["trial", path, "--outcome", "y", "--arm", "arm", "--control", "a"],
        "give-n": ["give-n", folder / "trials.csv", "--child", "child", "--toys", 15],
    }
    commands["give-n"] += ["--asked", "asked", "--given", "given"]
    return calls | {f"`ordinalis {name}`": lambda c=c: shell(*c) for name, c in commands.items()}


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 50_000])
    parser.add_argument("--first-run", action="store_true", help="also time an empty kernel cache")
    options, columns = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for call in features(300, folder).values():
            call()  # compiles, and imports
        if options.first_run:
            first = ["fit", folder / "table.csv", FORMULA]
            print(
                f"First run: {seconds(lambda: shell(*first, ORDINALIS_CACHE=f'{name}/new')):.1f} s"
            )
        for rows in options.rows:
            columns.append({key: seconds(call) for key, call in features(rows, folder).items()})
    print("| Seconds for | " + " | ".join(f"{rows:,} rows" for rows in options.rows) + " |")
    print("| --- |" + " ---: |" * len(columns))
    for key in columns[0]:
        print(f"| {key} | " + " | ".join(f"{column[key]:.2f}" for column in columns) + " |")


if __name__ == "__main__":
    main()

"""CPU seconds of answers, plots and reports, beside those of their fit.

python benchmarks/answer_costs.py [NAME ...]
"""

import io
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import ordinalis as od

# The formula; rows, levels and groups; and the model's options.
CASES = {
    "small": ("y ~ x + arm", (300, 5, 1), {}),
    "300 levels": ("y ~ x + arm", (5000, 300, 1), {}),
    "groups": ("y ~ x + arm + (1 | g)", (20_000, 5, 200), {}),
    "200 levels, groups": ("y ~ x + arm + (1 | g)", (5000, 200, 50), {}),
    "cloglog slopes": ("y ~ x + arm + (1 + arm | g)", (10_000, 7, 50), {"link": "cloglog"}),
    "sequential": ("y ~ x + arm + (1 | g)", (5000, 7, 50), {"family": "sequential"}),
    "pooled cuts": ("y ~ x + arm", (5000, 5, 50), {"cuts": od.PooledCuts("g")}),
}
# Contrasts keep the fitted model, since a refit is a fit. A report may include one.
ANSWERS = {
    "mean contrast": lambda fit, _: fit.contrast(
        "arm", of="mean", groups="population", proportional=True
    ),
    "level contrast": lambda fit, _: fit.contrast("arm", groups="population", proportional=True),
    "each row's mean": lambda fit, _: fit.predict(of="mean", groups="population"),
    "drivers": lambda fit, _: fit.drivers(proportional=True),
    "fitted bars": lambda fit, _: fit.plot.bars("arm", fitted=True).savefig(io.BytesIO()),
    "report": lambda fit, folder: fit.report(Path(folder, "fit.html")),
}


def simulated(rows, levels, groups):
    rng = np.random.default_rng(0)
    x, arm, group = (
        rng.normal(size=rows),
        rng.integers(2, size=rows),
        rng.integers(groups, size=rows),
    )
    latent = 0.5 * x + 0.4 * arm + rng.normal(size=groups)[group] + rng.logistic(size=rows)
    return pd.DataFrame({"y": pd.qcut(latent, levels, False), "x": x, "arm": arm, "g": group})


def timed(call, *arguments, **options):
    start = time.process_time()
    return call(*arguments, **options), time.process_time() - start


def measure(formula, sizes, options, folder):
    table = simulated(*sizes)
    # A short run of everything first, which loads the kernels and Matplotlib.
    brief = od.fit(formula, table, draws=20, seed=1, threads=1, **options)
    for name, answer in ANSWERS.items():
        if name != "report":
            answer(brief, folder)
    fit, seconds = timed(od.fit, formula, table, seed=1, threads=1, **options)
    return [seconds, *(timed(answer, fit, folder)[1] for answer in ANSWERS.values())]


if __name__ == "__main__":
    warnings.simplefilter("ignore", od.CheckWarning)
    print(f"| case | fit | {' | '.join(ANSWERS)} |\n| --- |{' ---: |' * (1 + len(ANSWERS))}")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or CASES:
            figures = " | ".join(f"{seconds:.2f}" for seconds in measure(*CASES[name], folder))
            print(f"| {name} | {figures} |", flush=True)

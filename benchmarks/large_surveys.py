"""Time and peak memory of large surveys, each in a process of its own.

python benchmarks/large_surveys.py [NAME ...]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ordinalis as od

BANNER = {"age": 6, "gender": 2, "region": 12, "education": 5, "income": 8}


def questionnaire(rng, people, items):
    leaning = rng.normal(size=people)
    answers = (leaning + rng.normal() + rng.logistic(size=people) for _ in range(items))
    cuts = [-2, -0.7, 0.5, 2]
    return pd.DataFrame({f"Q{k}": 1 + np.digitize(y, cuts) for k, y in enumerate(answers)})


def banner(rng):
    """100,000 weighted people, 100 items and five banner columns."""
    table = questionnaire(rng, 100_000, 100)
    roles = {"items": list(table), "by": list(BANNER), "survey_weights": "weight"}
    groups = {name: rng.integers(size, size=len(table)) for name, size in BANNER.items()}
    return table.assign(weight=rng.lognormal(0, 0.6, len(table)), **groups), roles


def clustered(rng):
    """The same, in 2,000 clusters within 100 strata."""
    table, roles = banner(rng)
    cluster = rng.integers(2000, size=len(table))
    design = {"clusters": "cluster", "strata": "stratum"}
    return table.assign(cluster=cluster, stratum=cluster // 20), roles | design


def many_groups(rng):
    """15,000 people, 200 items and 300 groups."""
    table = questionnaire(rng, 15_000, 200)
    return table.assign(store=np.arange(len(table)) % 300), {"items": list(table), "by": "store"}


def measure(name):
    table, roles = SURVEYS[name](np.random.default_rng(1))
    clocks = [(time.perf_counter(), time.process_time())]
    result = od.survey(table, seed=1, **roles)
    str(result), result.table
    clocks.append((time.perf_counter(), time.process_time()))
    with tempfile.TemporaryDirectory() as folder:
        result.save(Path(folder, "survey.fit"))
        result.report(Path(folder, "survey.html"))
    clocks.append((time.perf_counter(), time.process_time()))
    seconds = " | ".join(f"{wall:.1f} ({cpu:.1f})" for wall, cpu in np.diff(clocks, axis=0))
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(f"| {name} | {seconds} | {peak:.2f} |", flush=True)


SURVEYS = {each.__name__: each for each in (banner, clustered, many_groups)}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        measure(sys.argv[2])
    else:
        print("| Survey | Fit, print and table, s (CPU s) | Save and report | Peak GB |")
        print("| --- | ---: | ---: | ---: |", flush=True)
        for name in sys.argv[1:] or SURVEYS:
            subprocess.run([sys.executable, __file__, "--here", name], check=True)

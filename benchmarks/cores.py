"""What a second core gains, and how long a small fit takes from a cold start.

    python benchmarks/cores.py FOLDER

The folder holds `data/`. Each figure is the least of some turns, taken alternately.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
from simulated import crossed, regression

import ordinalis as od


def least_seconds(jobs, turns):
    seconds = [[] for _ in jobs]
    for _ in range(turns):
        for job, own in zip(jobs, seconds, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [min(own) for own in seconds]


def jobs(data):
    lectures, books = (pd.read_csv(data / f"{name}.csv") for name in ("lectures", "books"))
    crossing = "y ~ (1 | rater) + (1 | item)"
    return {
        "`lectures`": partial(od.fit, "y ~ service + (1 | student) + (1 | lecturer)", lectures),
        "`books`": partial(od.rank, books, item="book", counts=[f"n{k}" for k in range(1, 6)]),
        "150,000 crossed ratings": partial(od.fit, crossing, crossed(150_000, 7500, 1500)),
        "100,000 distinct rows, probit": partial(
            od.fit, "y ~ x + z + arm", regression(100_000), link="probit"
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("--turns", type=int, default=2)
    options = parser.parse_args()
    data = options.shared / "data"
    print("| Job | One core, s | Two cores, s | Gain |\n| --- | ---: | ---: | ---: |")
    for name, job in jobs(data).items():
        one, two = least_seconds([partial(job, seed=1, threads=n) for n in (1, 2)], options.turns)
        print(f"| {name} | {one:.1f} | {two:.1f} | {one / two:.2f} |", flush=True)

    formula = "rating ~ temp + contact + (1 | judge)"
    fit = f"import ordinalis as od; od.fit({formula!r}, {str(data / 'wine.csv')!r}).summary()"
    scripts = ([sys.executable, "-c", code] for code in ("import pandas, numba", fit))
    bare, whole = least_seconds([partial(subprocess.check_call, each) for each in scripts], 7)
    print(f"Start to summary on `wine`: {whole:.2f} s, {whole / bare:.2f} times the bare imports")


if __name__ == "__main__":
    main()

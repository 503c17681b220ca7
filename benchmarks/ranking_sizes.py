"""Look for cliffs in the time of `od.rank`, and of `od.fit` with the same formulas.

    python benchmarks/ranking_sizes.py [--items N ...] [--ratings N ...] [--raters N ...] [--fit]

Every item has a histogram that no location and scale reproduce. Each rater gives an equal share of
an item's ratings; where those are fewer than the raters, they go to raters at random. Prints CPU
seconds on one thread, and fails if a ranking fails its checks.
"""

import argparse
import itertools
import sys
import time
import warnings

import numpy as np
import pandas as pd

import ordinalis as od


def table_of(items, ratings, raters):
    rng = np.random.default_rng(1)
    quality, spread = rng.normal(0, 0.6, items), rng.lognormal(0, 0.15, items)
    cuts = np.cumsum(rng.gamma(60, 1 / 50, (items, 4)), axis=1) - 4
    shift, each = rng.normal(0, 0.5, max(raters, 1)), min(max(raters, 1), ratings)
    item = np.arange(items).repeat(each)
    rater = (rng.integers(len(shift), size=items)[item] + np.arange(len(item))) % len(shift)
    below = (cuts[item] - (quality[item] + shift[rater])[:, None]) / spread[item, None]
    counts = rng.multinomial(
        ratings // each, np.diff(1 / (1 + np.exp(-below)), prepend=0, append=1)
    )
    row, level = np.nonzero(counts)
    return pd.DataFrame(
        {"item": item[row], "rater": rater[row], "y": level, "n": counts[row, level]}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, nargs="+", default=[2, 10, 100, 1_000, 10_000])
    parser.add_argument("--ratings", type=int, nargs="+", default=[1, 30, 10**3, 10**5, 10**7])
    parser.add_argument("--raters", type=int, nargs="+", default=[0, 3])
    parser.add_argument("--fit", action="store_true", help="time od.fit as well")
    given, failures = parser.parse_args(), 0
    warnings.simplefilter("ignore", od.CheckWarning)
    shared = {"weights": "n", "levels": range(5), "seed": 1, "threads": 1}
    print("| items | ratings each | raters | rank, CPU s | checks | fit, CPU s | checks |")
    print("| ---: | ---: | ---: | ---: | --- | ---: | --- |")
    for items, ratings, raters in itertools.product(given.items, given.ratings, given.raters):
        table, start = table_of(items, ratings, raters), time.process_time()
        ranking = od.rank(table, rating="y", rater="rater" if raters else None, **shared)
        str(ranking)
        found = [(time.process_time() - start, ranking.diagnose().ok)]
        failures += not ranking.diagnose().ok
        if given.fit:
            spec, start = ranking.fit.design.spec, time.process_time()
            fit = od.fit(spec.formula, table, scale=spec.scale, **shared)
            found.append((time.process_time() - start, fit.diagnose().ok))
        cells = " | ".join(f"{seconds:.1f} | {'pass' if ok else 'FAIL'}" for seconds, ok in found)
        print(f"| {items:,} | {ratings:,} | {raters} | {cells} |", flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(main())

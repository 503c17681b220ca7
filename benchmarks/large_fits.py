"""Default fits of a million crossed ratings, and of an outcome with a thousand levels.

`--all` adds ten million ratings.
"""

import resource
import sys
import time

from simulated import crossed, regression

import ordinalis as od

CASES = [  # name, formula, table, the most seconds
    ("3,000 rows, 1,000 levels", "y ~ x + z + arm", lambda: regression(3000, 1000), 10),
    (
        "1,000,000 ratings, 50,000 raters, 10,000 items",
        "y ~ (1 | rater) + (1 | item)",
        lambda: crossed(1_000_000, 50_000, 10_000),
        25,
    ),
    (
        "10,000,000 ratings, 500,000 raters, 100,000 items",
        "y ~ (1 | rater) + (1 | item)",
        lambda: crossed(10_000_000, 500_000, 100_000),
        360,
    ),
]


def main():
    od.fit("y ~ (1 | rater) + (1 | item)", crossed(3000, 150, 50), seed=1)  # compiles
    misses = []
    for name, formula, make, most_seconds in CASES if "--all" in sys.argv else CASES[:-1]:
        table, start = make(), time.perf_counter()
        ok = od.fit(formula, table, seed=1).diagnose().ok
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
        print(f"{name}: {seconds:.1f} s, {gigabytes:.2f} GB, checks {'pass' if ok else 'FAIL'}")
        misses += [name] * (not ok or seconds > most_seconds or gigabytes > 8)
    if misses:
        sys.exit(f"Missed: {'; '.join(misses)}")


if __name__ == "__main__":
    main()

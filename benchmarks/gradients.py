"""The cost of one gradient, by link, family, number of levels and size of the data."""

import time
import tracemalloc

import numpy as np
from simulated import crossed, regression

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.model.assembly import ordinal_target

FORMULA = "y ~ x + z + arm"


def measure(formula, table, **options):
    """Return the nanoseconds for each cell and chain, and the megabytes that the density holds."""
    design = od.Model(formula, table, **options).design
    Program(ordinal_target(design).density).evaluate(ordinal_target(design).start[None])
    tracemalloc.start()
    target = ordinal_target(design)
    program = Program(target.density)
    program.evaluate(target.start[None])
    megabytes = tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()
    points = target.start + np.random.default_rng(0).normal(0, 0.1, (16, program.size))
    times = []
    for _ in range(9):
        start = time.process_time()
        program.evaluate(points)
        times.append(time.process_time() - start)
    return min(times) * 1e9 / len(points) / len(design.cells.count), megabytes


def main():
    table = regression(100_000)
    cases = {
        link: (FORMULA, table, {"link": link})
        for link in ["logit", "probit", "cloglog", "loglog", "cauchit"]
    }
    cases |= {name: (FORMULA, table, {"family": name}) for name in ["sequential", "adjacent"]}
    cases["logit with a scale"] = FORMULA, table, {"scale": "arm"}
    cases["logit, 500 levels"] = FORMULA, regression(100_000, 500), {}
    cases["logit, 1,000,000 rows"] = FORMULA, regression(1_000_000), {}
    for rows in (100_000, 1_000_000):
        for link in ("logit", "probit"):
            ratings = crossed(rows, rows // 20, rows // 100)
            cases[f"crossed, {link}, {rows:,} rows"] = (
                "y ~ (1 | rater) + (1 | item)",
                ratings,
                {"link": link},
            )
    print("| model | ns for each cell and chain | against the first | MB |")
    print("| --- | ---: | ---: | ---: |")
    first = None
    for name, (formula, data, options) in cases.items():
        cost, megabytes = measure(formula, data, **options)
        first = first or cost
        print(f"| {name} | {cost:.1f} | {cost / first:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()

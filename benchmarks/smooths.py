"""Time two smooths on the diamonds beside mgcv's `ocat`, and compare their answers.

    python benchmarks/smooths.py DIAMONDS.csv [--rscript Rscript]

Times are CPU seconds on one thread, without reading the file. The log likelihood is that of the
fitted probabilities. Fails if the default is under five times as fast as mgcv, or if the fit with
mgcv's basis is not within 0.06 of its expected scores.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ordinalis as od

REFERENCE = Path(__file__).parent / "reference" / "smooths.json"
LEAST_SPEEDUP, TOLERANCE = 5, 0.06
DEFAULT = "grade ~ s(depth) + s(table)"
THIN_PLATE = "grade ~ s(depth, bs='tp') + s(table, bs='tp')"
MGCV = """
suppressMessages(library(mgcv))
given <- commandArgs(TRUE)
d <- read.csv(given[1])
numbers <- function(text) as.numeric(strsplit(text, ",")[[1]])
grid <- data.frame(depth = numbers(given[2]), table = numbers(given[3]))
spent <- system.time(
  m <- gam(grade ~ s(depth) + s(table), family = ocat(R = 5), data = d, method = "REML"))
own <- predict(m, d, type = "response")[cbind(seq_len(nrow(d)), d$grade)]
cat(spent[1] + spent[2], sum(log(own)), predict(m, grid, type = "response") %*% 1:5)
"""


def by_mgcv(rscript, path, grid):
    columns = [",".join(map(str, grid[name])) for name in ("depth", "table")]
    done = subprocess.run(
        [rscript, "-", path, *columns], input=MGCV, capture_output=True, text=True, check=True
    )
    seconds, log_likelihood, *scores = map(float, done.stdout.split())
    return seconds, log_likelihood, np.array(scores)


def by_ordinalis(formula, table, grid):
    start = time.process_time()
    fit = od.fit(formula, table, seed=1, threads=1)
    seconds = time.process_time() - start
    if not fit.diagnose().ok:
        sys.exit(f"{formula} failed its checks.")
    return seconds, fit.score(table).elpd, fit.predict(grid, of="mean")["mean"].to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("diamonds")
    parser.add_argument("--rscript", default="Rscript")
    given, reference = parser.parse_args(), json.loads(REFERENCE.read_text(encoding="utf-8"))
    table, grid = pd.read_csv(given.diamonds), pd.DataFrame(reference["grid"])
    od.fit(DEFAULT, table[:500], seed=1, threads=1)  # compiles, or loads the compiled kernels

    found = {"mgcv": by_mgcv(given.rscript, given.diamonds, grid)}
    found |= {formula: by_ordinalis(formula, table, grid) for formula in (THIN_PLATE, DEFAULT)}
    print("| fit | CPU seconds | times as fast | log likelihood | largest gap from mgcv |")
    print("| --- | ---: | ---: | ---: | ---: |")
    misses = []
    for name, (seconds, log_likelihood, scores) in found.items():
        speedup, gap = found["mgcv"][0] / seconds, np.abs(scores - found["mgcv"][2]).max()
        print(f"| `{name}` | {seconds:.2f} | {speedup:.0f} | {log_likelihood:,.0f} | {gap:.3f} |")
        if (name == DEFAULT and speedup < LEAST_SPEEDUP) or (
            name == THIN_PLATE and gap > TOLERANCE
        ):
            misses.append(name)
    if misses:
        sys.exit(f"Missed: {'; '.join(misses)}")


if __name__ == "__main__":
    main()

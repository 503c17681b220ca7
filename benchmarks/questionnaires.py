"""Time od.irt beside R's mirt, and on large and long questionnaires.

python benchmarks/questionnaires.py FOLDER [--rscript PATH] [--only one|five|large|long]

FOLDER holds personality.csv. R needs the package `mirt`. Our times are from a table in memory to
the checked draws and everybody's scores, after a first call that loads the kernels.
"""

import argparse
import shutil
import statistics
import subprocess
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from simulated_items import questionnaire

import ordinalis as od

FIVE = {trait: [f"{trait}{number}" for number in range(1, 6)] for trait in "ACENO"}
MIRT = """
suppressMessages(library(mirt))
given <- commandArgs(TRUE)
data <- read.csv(given[1])[paste0(rep(c("A", "C", "E", "N", "O"), each = 5), 1:5)]
one <- function() mirt(data[1:5], 1, "graded", SE = TRUE, verbose = FALSE)
model <- mirt.model("A = 1-5\\nC = 6-10\\nE = 11-15\\nN = 16-20\\nO = 21-25\\nCOV = A*C*E*N*O")
five <- function() mirt(data, model, "graded", method = "MHRM", verbose = FALSE)
invisible(one())
for (i in seq_len(as.integer(given[3]))) cat(sum(system.time(get(given[2])())[1:2]), "")
"""


def ours(name, data, items, repeats=1, threads=1):
    """Print the median times, and return that of the CPU."""
    times = []
    for seed in range(repeats):
        start = np.array([time.process_time(), time.perf_counter()])
        fit = od.irt(data, items, seed=seed, threads=threads, progress=False)
        fit.scores  # noqa: B018
        times.append([time.process_time(), time.perf_counter()] - start)
    (cpu, wall), checks = np.median(times, axis=0), fit.diagnose()
    verdict = ", ".join(checks.failed) or "pass"
    print(f"{name:<38}{cpu:8.2f}{wall:8.2f}{checks.ess:11,.0f}  {verdict}", flush=True)
    return cpu


def beside_mirt(given, which, items, repeats):
    path = given.folder / "personality.csv"
    seconds = ours(f"od.irt, {which}-trait model", pd.read_csv(path), items, repeats)
    if given.rscript:
        command = [given.rscript, "-e", MIRT, str(path), which, str(repeats)]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        theirs = statistics.median(map(float, done.stdout.split()))
        print(f"{'mirt':<38}{theirs:8.2f}   od.irt takes {seconds / theirs:.2f} of that")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    parser.add_argument("--only", choices=["one", "five", "large", "long"])
    given, rng = parser.parse_args(), np.random.default_rng(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", od.CheckWarning)
        small = questionnaire(rng, 100, 6)
        for items in (list(small), {"a": list(small)[:3], "b": list(small)[3:]}):
            od.irt(small, items, draws=4, seed=1)
    print(f"{'':<38}{'CPU s':>8}{'wall s':>8}{'least ESS':>11}  checks")
    if given.only in (None, "one"):
        beside_mirt(given, "one", FIVE["A"], 5)
    if given.only in (None, "five"):
        beside_mirt(given, "five", FIVE, 1)
    for which, people, count in (("large", 100_000, 20), ("long", 1000, 100)):
        if given.only in (None, which):
            data = questionnaire(np.random.default_rng(2), people, count)
            ours(f"{people:,} people x {count} items", data, list(data), threads=None)


if __name__ == "__main__":
    main()

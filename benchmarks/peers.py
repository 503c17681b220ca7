"""Ordinalis beside hand-tuned Stan, nutpie and NumPyro, in effective draws per CPU second.

    python benchmarks/peers.py FOLDER --python PYTHON_WITH_THE_PEERS

The folder holds `data/`, `reference/` and `peers/`; the peers run as they are, each in a process of
its own. Every run is on the same one core, and a figure is the median over the seeds.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from workloads import fitter, reference

ENGINES = ["stan", "nutpie", "numpyro"]
TARGETS = {"lectures": 30, "diamonds": 15, "raters": 5}
TARGETS |= dict.fromkeys(["contexts", "movies", "give_n", "wine"], 2)
TARGETS |= dict.fromkeys(["items", "items_anchored"], 1)

# The peers' own driver, with tail ESS added to what it prints.
PEER = """
import run
measure = run.measure
def with_tails(values, result):
    moving = (v for k, v in values.items() if v.std() > 0 and not k.startswith("stage_prob"))
    tail = min(float(run.az.ess(v, method="tail")) for v in moving)
    return measure(values, result) | {"min_tail_ess": tail}
run.measure = with_tails
run.main()
"""


def run_peer(options, name, engine, seed):
    command = [options.python, "-B", "-c", PEER, name, engine, "--seed", str(seed)]
    printed = subprocess.check_output(command, cwd=options.shared / "peers", text=True)
    found = json.loads(printed.splitlines()[-1])
    return found["min_bulk_ess"], found["min_tail_ess"], found["cpu_seconds"]


def run_ours(fit, parameters, seed):
    start = time.process_time()
    result = fit(seed=seed)
    seconds = time.process_time() - start
    if not result.diagnose().ok:
        return 0.0, 0.0, seconds  # a fit that fails its checks counts for nothing
    table = result.summary().loc[parameters]
    return table.ess_bulk.min(), table.ess_tail.min(), seconds


def median_run(runs):
    return sorted(runs, key=lambda run: run[0] / run[2])[len(runs) // 2]


def compare(options, name):
    """Print one row of the table, and return whether it meets its target."""
    fit, parameters = fitter(options.shared, name), reference(name).index
    fit(seed=0)  # compiles, which is charged to nobody
    ours, peers = [], {engine: [] for engine in options.engines}
    for seed in options.seeds:
        ours.append(run_ours(fit, parameters, seed))
        for engine, runs in peers.items():
            runs.append(run_peer(options, name, engine, seed))
    medians = {engine: median_run(runs) for engine, runs in peers.items()}
    best = max(medians, key=lambda engine: medians[engine][0] / medians[engine][2])
    (bulk, tail, seconds), (peer_bulk, peer_tail, peer_seconds) = median_run(ours), medians[best]
    ratio = bulk / seconds / (peer_bulk / peer_seconds)
    print(
        f"| `{name}` | {seconds:.3g} | {bulk:,.0f} / {tail:,.0f} | {best} | {peer_seconds:.3g} "
        f"| {peer_bulk:,.0f} / {peer_tail:,.0f} | {ratio:.1f} "
        f"| {tail / seconds / (peer_tail / peer_seconds):.1f} | {TARGETS[name]} |",
        flush=True,
    )
    return ratio >= TARGETS[name]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=lambda path: Path(path).resolve())
    parser.add_argument("--python", default=sys.executable, help="where the peers are installed")
    parser.add_argument("--workloads", nargs="+", default=list(TARGETS), choices=TARGETS)
    parser.add_argument("--engines", nargs="+", default=ENGINES, choices=ENGINES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    ess = "Bulk / tail ESS"
    print(
        f"| Workload | Our CPU s | {ess} | Best peer | CPU s | {ess} | Ratio | Tail ratio | Aim |"
    )
    print("| --- | ---: | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    if misses := [name for name in options.workloads if not compare(options, name)]:
        sys.exit(f"Missed: {', '.join(misses)}")


if __name__ == "__main__":
    main()

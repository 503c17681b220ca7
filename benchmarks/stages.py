"""Time Give-N fits of simulated children, from the table of trials to the table of stages.

    python benchmarks/stages.py [CHILDREN ...]

Fails if 5,000 children take 5 s, if a fit fails its checks, or if time grows faster than the data.
Ages are continuous, so with stage="age" no two children merge. Slips and followers each bring in a
part of the near misses.
"""

import argparse
import sys
import time
from functools import partial

import numpy as np
from truths.stages import Children, long_session, study_by_age

import ordinalis as od

TARGET_CHILDREN, TARGET_SECONDS = 5_000, 5.0
GROWTH_ALLOWED = 1.5  # times the time for each child, from one size to the next


def with_followers(children, seed):
    world = Children(toys=15, skips=0.04, estimators=0.4)
    return study_by_age(np.random.default_rng(seed), world, long_session, children)


SESSIONS = {
    "full": od.simulate_give_n,
    "titrated": partial(od.simulate_give_n, titrated=True),
    "slips": partial(od.simulate_give_n, slips=0.3),
    "slips and followers": with_followers,
}


def measure(children, stage, sessions):
    trials = SESSIONS[sessions](children, seed=1)
    wall, cpu = time.perf_counter(), time.process_time()
    fit = od.give_n(
        trials, child="child", asked="asked", given="given", toys=15, stage=stage, seed=1
    )
    scored = len(fit.table)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return wall, cpu, fit.diagnose().ok and scored == children


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("children", nargs="*", type=int, default=[500, 5_000, 20_000])
    sizes = sorted(parser.parse_args().children)
    misses = []
    print("| stage | sessions | children | seconds | CPU seconds | CPU ms a child | checks |")
    print("| --- | --- | ---: | ---: | ---: | ---: | --- |")
    for stage in ("equal", "age"):
        for sessions in SESSIONS:
            measure(100, stage, sessions)  # compiles, or loads the compiled kernels
            before = float("inf")
            for children in sizes:
                wall, cpu, ok = measure(children, stage, sessions)
                each = 1000 * cpu / children
                print(
                    f"| {stage} | {sessions} | {children:,} | {wall:.2f} | {cpu:.2f} | {each:.2f} "
                    f"| {'pass' if ok else 'FAIL'} |",
                    flush=True,
                )
                slow = children <= TARGET_CHILDREN and wall >= TARGET_SECONDS
                if slow or not ok or each > GROWTH_ALLOWED * before:
                    misses.append(f"{stage}, {sessions}, {children:,}")
                before = each
    if misses:
        sys.exit(f"Missed: {'; '.join(misses)}")


if __name__ == "__main__":
    main()

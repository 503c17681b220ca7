"""Time `od.trial` on 1,000 patients over 28 days, with every answer: python benchmarks/trials.py"""

import time

import numpy as np
import pandas as pd

import ordinalis as od


def daily_states(levels, missed=0.0, size=1000, days=28):
    """Return the visits of patients who seldom change state. Level 0 is death."""
    rng, patient = np.random.default_rng(0), np.arange(size)
    age, state, rows = rng.normal(size=size), rng.integers(1, levels - 1, size), []
    cuts = 4.5 * np.arange(levels - 1) + np.r_[0, np.full(levels - 2, 2)]
    for day in range(days + 1):
        columns = {"patient": patient, "arm": patient % 2, "age": age[patient], "state": state}
        is_seen = (rng.random(len(state)) >= missed) | (state == 0) | (day == 0)
        rows.append(pd.DataFrame(columns | {"day": day})[is_seen])
        patient, state = patient[state > 0], state[state > 0]
        location = 4.5 * state + 0.3 * (patient % 2) - 0.3 * age[patient] + 0.02 * day
        state = np.searchsorted(cuts, location + rng.logistic(size=len(state)))
    return pd.concat(rows)


def analyse(visits, adjust):
    roles = {"outcome": "state", "arm": "arm", "time": "day", "patient": "patient"}
    return od.trial(visits, **roles, absorbing=0, adjust=adjust, seed=1, progress=False)


if __name__ == "__main__":
    analyse(daily_states(4, size=200, days=3), "age")  # loads the kernels
    print("| levels | adjusted for | visits missed | seconds | CPU seconds | checks |")
    print("| ---: | --- | ---: | ---: | ---: | --- |")
    for levels, adjust, missed in [(5, "", 0), (5, "age", 0), (8, "age", 0), (5, "age", 0.1)]:
        visits = daily_states(levels, missed)
        start, work = time.perf_counter(), time.process_time()
        verdict = "passed" if analyse(visits, adjust).diagnose().ok else "FAILED"
        seconds = f"{time.perf_counter() - start:.1f} | {time.process_time() - work:.1f}"
        print(f"| {levels} | {adjust} | {missed:.0%} | {seconds} | {verdict} |", flush=True)

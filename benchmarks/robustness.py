"""Fit many random models with default settings, and count those that pass their checks."""

import argparse
import multiprocessing
import signal
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from random_models import random_case

import ordinalis as od
from ordinalis.posterior.fitting import available_threads

SLOW = 60  # CPU seconds


def give_up(*_):
    raise TimeoutError


def outcome(case, seed):
    """Return "passed", or what went wrong, with a line of detail."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", od.CheckWarning)
        try:
            fit = od.fit(
                case.formula, case.table, **case.options, seed=seed, threads=1, progress=False
            )
        except od.OrdinalisError as error:
            return "refused", str(error)
        except TimeoutError:
            return "unfinished", "stopped at the time limit"
    samples, diagnosis = fit.draws.samples, fit.diagnose()
    steps = samples.trajectories.steps.mean()
    detail = f"warm-up {samples.warmup}, {steps:.0f} steps, ESS {diagnosis.ess:.0f}"
    if not np.isfinite(fit.summary()["mean"]).all():
        return "not finite", detail
    if diagnosis.ok:
        return "passed" if len(diagnosis.attempts) == 1 else "passed on a later run", detail
    kinds = ", ".join(problem.kind for problem in diagnosis.problems)
    return f"failed {kinds}", f"{detail}: {' '.join(each.finding for each in diagnosis.problems)}"


def timed(seed, most_rows, most_seconds):
    case, start = random_case(seed, most_rows), time.process_time()
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, most_seconds)
    verdict, detail = outcome(case, seed)
    signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    return verdict, seconds, f"{seed} {verdict}, {seconds:.1f} s: {case} | {detail}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=20_000, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--most-rows", type=int, default=50_000)
    parser.add_argument("--most-seconds", type=int, default=300, help="of CPU, for each fit")
    parser.add_argument("--workers", type=int, default=available_threads())
    parser.add_argument("--verbose", action="store_true", help="also list the quick passes")
    args = parser.parse_args()
    fit_one = partial(timed, most_rows=args.most_rows, most_seconds=args.most_seconds)
    tally, times = Counter(), []
    with ProcessPoolExecutor(args.workers, multiprocessing.get_context("spawn")) as pool:
        for verdict, seconds, line in pool.map(fit_one, range(args.first, args.first + args.count)):
            tally[verdict + f", after more than {SLOW} s" * (seconds > SLOW)] += 1
            times.append(seconds)
            if args.verbose or not verdict.startswith("passed") or seconds > SLOW / 3:
                print(line, flush=True)
    for verdict, count in tally.most_common():
        print(f"{count:6} {verdict}")
    median, most, longest = np.quantile(times, [0.5, 0.95, 1])
    print(f"CPU seconds: median {median:.2f}, 95% under {most:.1f}, longest {longest:.0f}")


if __name__ == "__main__":
    main()

"""Switch off each of the sampler's devices in turn, on small models on which it fires.

Cost is gradient evaluations (set-up and warm-up included) for each effective draw of the worst
structural parameter, so no clock enters. Every fit has a tenth of the usual limit on work.
"""

import argparse
import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from unittest import mock

import numpy as np
import pandas as pd
from random_models import Case, random_case
from scipy import special

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.inference import adaptation, budget, chain_group, control, warmup
from ordinalis.inference.reparameterisations import centre, whitening

MOST_ROWS = 300


@dataclass
class Device:
    owner: object
    name: str  # of the owner's function that is the device
    off: Callable  # stands in for it, given the function and its arguments
    fires: Callable = lambda result, *arguments: True


def unrescaled(rescale, target, *rest):
    return rescale(replace(target, populations=()), *rest)


def one_run(run, controller):
    controller._runs_left, controller._may_repeat = 1, False
    run(controller)


def short_steps(start, chains, *arguments):
    start(chains, *arguments)
    chains.near_normal = False


DEVICES = {
    "dynamic rescaling": Device(
        chain_group, "rescale", unrescaled, lambda _, target, *rest: bool(target.populations)
    ),
    "shares": Device(
        chain_group,
        "rescale",
        lambda rescale, target, *rest: rescale(replace(target, shares=None), *rest),
        lambda _, target, *rest: target.shares is not None,
    ),
    "smoothing": Device(
        centre,
        "standard_offsets",
        lambda _, size, *rest: np.zeros((1, size)),
        lambda offsets, *rest: offsets.any(),
    ),
    "lanczos": Device(
        whitening,
        "_outlying_directions",
        lambda _, root, *rest: (np.zeros((0, root.structure.size)), np.zeros(0)),
        lambda found, *rest: len(found[1]) > 0,
    ),
    "bends": Device(whitening, "measured_bends", lambda *_: [], lambda bends, *rest: bool(bends)),
    "warps": Device(
        whitening,
        "marginal_map",
        lambda marginal_map, skew, *rest: marginal_map(0 * skew, *rest),
        lambda _, skew, *rest: skew.any(),
    ),
    "profiles": Device(
        whitening, "_worth_profiling", lambda *_: np.zeros(0, int), lambda axes, *rest: axes.size
    ),
    "ridges": Device(warmup.WarmUp, "_straighten", lambda _, self, seen, *rest: seen),
    "dropping warps": Device(warmup.WarmUp, "_unwarp", lambda *_: None),
    "staged steps": Device(adaptation.AdaptiveChains, "__init__", short_steps),
    "repeated runs": Device(
        control.Controller, "run", one_run, lambda _, controller: len(controller.attempts) > 1
    ),
}


def rated_items(seed):
    """Items that differ in location and in scale, with a few ratings each or with many."""
    rng = np.random.default_rng(seed)
    items, ratings = rng.choice([60, 120]), rng.choice([10, 30, 300])
    cuts = np.array([-3.5, -2.3, -0.7, 0.8]) - rng.normal(0, 1, (items, 1))
    below = special.expit(cuts / np.exp(rng.normal(0, 0.35, (items, 1))))
    counts = rng.multinomial(ratings, np.diff(below, prepend=0, append=1)).ravel()
    table = pd.DataFrame({"g": np.arange(items).repeat(5), "y": np.tile(np.arange(5), items)})
    options = {"levels": range(5), "scale": "(1 | g)", "weights": "n"}
    return Case("y ~ (1 | g)", table.assign(n=counts), options)


def rare_events(seed):
    """Many groups, few of which ever give the rarer answer."""
    rng = np.random.default_rng(seed)
    groups, trials = rng.choice([120, 250]), 8
    events = rng.binomial(trials, special.expit(rng.normal(-5, 1, groups)))
    table = pd.DataFrame({"g": np.tile(np.arange(groups), 2), "y": np.repeat([0, 1], groups)})
    options = {"levels": [0, 1], "weights": "n"}
    return Case("y ~ (1 | g)", table.assign(n=np.r_[events, trials - events]), options)


def case_of(seed):
    special_kind = {3: rated_items, 7: rare_events}.get(seed % 12)
    return special_kind(seed) if special_kind else random_case(seed, MOST_ROWS)


def measure(seed, without=None):
    """Return the cost of a fit, whether it passed, and the devices that fired."""
    case, gradients, fired = case_of(seed), [], set()

    def wrap(stack, owner, name, wrapper):
        inner = getattr(owner, name)
        stack.enter_context(mock.patch.object(owner, name, lambda *a: wrapper(inner, *a)))

    def watch(label):
        def watched(inner, *arguments):
            result = inner(*arguments)
            if DEVICES[label].fires(result, *arguments):
                fired.add(label)
            return result

        return watched

    def count_draws(charge, account, stats, work):
        gradients.append(charge(budget.Budget(), stats, 1))
        return charge(account, stats, work)

    def count_set_up(evaluate, program, points):
        gradients.append(-(-len(points) // 4))
        return evaluate(program, points)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(budget, "_WORK", budget._WORK / 10))
        wrap(stack, budget.Budget, "charge", count_draws)
        wrap(stack, Program, "evaluate", count_set_up)
        for label, device in DEVICES.items():
            wrap(stack, device.owner, device.name, device.off if label == without else watch(label))
        diagnosis = od.fit(
            case.formula, case.table, **case.options, seed=seed, threads=1, progress=False
        ).diagnose()
    # Heavy tails are the posterior's, whatever the sampler does.
    passed = set(diagnosis.failed) <= {"heavy_tails"}
    return 4 * sum(gradients) / max(1, np.nan_to_num(diagnosis.ess)), passed, fired


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="*", default=list(DEVICES))
    parser.add_argument("--models", type=int, default=60, help="among which to look")
    parser.add_argument("--each", type=int, default=8, help="the most models for each device")
    args = parser.parse_args()
    warnings.simplefilter("ignore", od.CheckWarning)
    whole = {}
    for seed in range(args.models):
        with contextlib.suppress(od.OrdinalisError):
            whole[seed] = measure(seed)
    print(
        f"{sum(passed for _, passed, _ in whole.values())} of {len(whole)} pass with every device"
    )
    print("device | fires on | tried on | cost without, over cost with: mean, range | passes")
    for label in args.devices:
        firing = [seed for seed, (*_, fired) in whole.items() if label in fired]
        if not (seeds := firing[: args.each]):
            print(f"{label} | 0")
            continue
        on = np.array([whole[seed][:2] for seed in seeds])
        off = np.array([measure(seed, label)[:2] for seed in seeds])
        ratios = off[:, 0] / on[:, 0]
        print(
            f"{label} | {len(firing)} | {len(seeds)} | {np.exp(np.log(ratios).mean()):.2f}, "
            f"{ratios.min():.2f} to {ratios.max():.1f} | "
            f"{on[:, 1].sum():.0f} with, {off[:, 1].sum():.0f} without",
            flush=True,
        )


if __name__ == "__main__":
    main()

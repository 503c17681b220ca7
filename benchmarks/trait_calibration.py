"""Simulation-based calibration of od.irt.

    python benchmarks/trait_calibration.py [KIND ...] [--simulations N] [--seed S]

Items are drawn from the prior, and answers from the items, by code that the model does not share.
Each true value's rank among the posterior's draws must then be uniform. A trait's direction is a
convention, so the quantities are those that mirroring it leaves alone.
"""

import argparse
import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from simulated_items import answers

import ordinalis as od
from ordinalis.posterior.simulating.uniformity import RANKS, Uniformity

LEVEL = 0.01


@dataclass(frozen=True)
class Kind:
    levels: tuple  # of each item
    traits: int = 1
    family: str = "cumulative"
    people: int = 150
    default_priors: bool = False


KINDS = {
    "graded": Kind((2, 3, 4, 3)),
    "partial credit": Kind((2, 3, 4, 3), family="adjacent"),
    "three traits": Kind((3,) * 9, traits=3),
    "default priors": Kind((2, 3, 4, 5, 3), default_priors=True),
}


def from_prior(rng, kind, trait_of):
    sd = 1.75 / np.sqrt(rng.chisquare(5, kind.traits) / 5)
    loading = rng.normal(0, sd[trait_of] if kind.default_priors else np.full(len(trait_of), 2))
    cuts, baselines = [], loading * rng.normal(size=kind.traits)[trait_of]
    for levels, baseline in zip(kind.levels, baselines, strict=True):
        shares = rng.dirichlet([1 / levels if kind.default_priors else 3] * levels).clip(1e-15)
        below, above = shares.cumsum()[:-1], shares[::-1].cumsum()[::-1][1:]
        log_odds = -np.diff(np.log(shares)) if kind.family == "adjacent" else np.log(below / above)
        cuts.append(baseline + log_odds)
    # The correlations of a Wishart with traits + 3 degrees of freedom are LKJ(2).
    rows = rng.normal(size=(kind.traits, kind.traits + 3))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return loading, cuts, rows @ rows.T


def quantities(loading, cut, correlation, trait_of):
    """Return each quantity's samples, which run along the last axis."""
    found = {f"|loading {i}|": np.abs(each) for i, each in enumerate(loading)}
    found |= {f"cut {i}": each for i, each in enumerate(cut)}
    found["loading 0 * loading 1"] = loading[0] * loading[1]
    first = np.unique(trait_of, return_index=True)[1]
    for s, t in zip(*np.triu_indices(len(first), 1), strict=True):
        found[f"correlation {s} {t}"] = correlation[s, t] * np.sign(loading[first[[s, t]]]).prod(0)
    return found


def simulation(kind, seed, draws):
    """Return each quantity's rank, and whether the checks passed."""
    rng = np.random.default_rng(seed)
    trait_of = np.arange(len(kind.levels)) * kind.traits // len(kind.levels)
    while True:  # a choice by the data alone leaves the ranks uniform
        loading, cuts, correlation = from_prior(rng, kind, trait_of)
        traits = rng.multivariate_normal(np.zeros(kind.traits), correlation, kind.people)
        data = answers(rng, traits[:, trait_of] * loading, cuts, kind.family)
        data = data.mask(rng.random(data.shape) < 0.1)
        if data.nunique().min() > 1:
            break
    fit = od.irt(
        data,
        {f"t{t}": list(data.columns[trait_of == t]) for t in range(kind.traits)},
        family=kind.family,
        levels={name: range(1, k + 1) for name, k in zip(data, kind.levels, strict=True)},
        priors={}
        if kind.default_priors
        else {"loading": od.Normal(0, 2), "cut": od.InducedDirichlet(3)},
        draws=draws,
        seed=seed,
        threads=1,
    )
    kept = np.arange(RANKS - 1) * fit.draws.total // (RANKS - 1)
    drawn = {v.name: fit.draws[v.name][..., kept] for v in fit.draws.variables}
    found = quantities(drawn["loading"], drawn["cut"], drawn.get("correlation"), trait_of)
    truth = quantities(loading, np.concatenate(cuts), correlation, trait_of)
    return {name: int((found[name] < truth[name]).sum()) for name in truth}, fit.diagnose().ok


def calibrate(kind, simulations, seed, draws=1000):
    """Return the ranks, each quantity's p-value times their number, and the fits that failed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", od.CheckWarning)
        runs = [simulation(kind, each, draws) for each in range(seed, seed + simulations)]
    ranks = pd.DataFrame([rank for rank, _ in runs])
    p_values = ranks.apply(lambda column: Uniformity(simulations).p_value(column.to_numpy()))
    return ranks, (p_values * len(p_values)).clip(upper=1), sum(not ok for _, ok in runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=", ".join(KINDS))
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=1000)
    given, wrong = parser.parse_args(), []
    print("| kind | quantities | 90% cover | least uniform | adjusted p | failed fits | CPU s |")
    print("| --- | ---: | ---: | --- | ---: | ---: | ---: |")
    for name in given.kinds:
        start = time.process_time()
        ranks, p, failed = calibrate(
            KINDS[name], given.simulations, 10**6 * given.seed, given.draws
        )
        cover = ((ranks >= 5) & (ranks < 95)).to_numpy().mean()
        worst, seconds = p.idxmin().replace("|", r"\|"), time.process_time() - start
        print(
            f"| {name} | {len(p)} | {cover:.3f} | `{worst}` | {p.min():.2g} "
            f"| {failed} | {seconds:.0f} |",
            flush=True,
        )
        wrong += [name] * bool(p.min() <= LEVEL / len(given.kinds))
    if wrong:
        sys.exit(f"Not calibrated: {', '.join(wrong)}")


if __name__ == "__main__":
    main()

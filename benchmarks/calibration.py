"""Run simulation-based calibration on every kind of model.

    python benchmarks/calibration.py [KIND ...] [--simulations 500] [--draws 500] [--workers N]

Fails if any ranks are not uniform, at 1% over all kinds and quantities together.
"""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import ordinalis as od
from ordinalis.model.links.base import LINKS
from ordinalis.posterior.fitting import available_threads
from ordinalis.tasks.calibration.task import LEVEL

FIVE = [1, 2, 3, 4, 5]
MIXED = {"long": FIVE, "short": ["no", "yes"]}
FORMS = od.SeparateCuts("form")
DIRICHLET = {"cut": od.InducedDirichlet(2)}
PINNED = {"cuts": od.PinnedCuts(), "scale": "0 + arm"}
MODELS = {
    **{link: ("y ~ x + arm", {"link": link}) for link in LINKS},
    "sequential": ("y ~ x + arm", {"family": "sequential"}),
    "sequential-cloglog": ("y ~ x", {"family": "sequential", "link": "cloglog"}),
    "adjacent": ("y ~ x + arm", {"family": "adjacent"}),
    "adjacent-probit": ("y ~ x", {"family": "adjacent", "link": "probit"}),
    "normal-cuts": ("y ~ x", {"priors": {"cut": od.Normal(0, 3), "coef": od.StudentT(5)}}),
    "many-levels": ("y ~ x", {"levels": range(1, 16)}),
    "equidistant": ("y ~ x", {"cuts": od.EquidistantCuts()}),
    "symmetric": ("y ~ x", {"cuts": od.SymmetricCuts(), "link": "probit"}),
    "adjacent-equidistant": ("y ~ x", {"cuts": od.EquidistantCuts(), "family": "adjacent"}),
    "pinned": ("y ~ 0 + arm + x", PINNED),
    "pinned-dirichlet": ("y ~ 0 + arm + x", PINNED | {"priors": DIRICHLET}),
    "separate": ("y ~ x", {"cuts": FORMS}),
    "mixed-scales": ("mixed ~ x + arm", {"cuts": FORMS, "levels": MIXED}),
    "pooled": ("y ~ x", {"cuts": od.PooledCuts("judge")}),
    "pooled-groups": ("y ~ (1 | site)", {"cuts": od.PooledCuts("judge"), "link": "probit"}),
    "varying-numeric": ("y ~ arm", {"cuts": od.VaryingCuts("x")}),
    "varying": ("y ~ x", {"cuts": od.VaryingCuts("arm")}),
    "sequential-varying": ("y ~ x", {"cuts": od.VaryingCuts("arm"), "family": "sequential"}),
    "scale": ("y ~ x + arm", {"scale": "x + arm"}),
    "scale-counts": ("y ~ arm", {"scale": "arm", "weights": "n"}),
    "scale-groups": ("y ~ (1 | judge)", {"scale": "(1 | judge)"}),
    "monotonic": ("y ~ x + mo(dose)", {}),
    "versus": ("y ~ versus(judge, site)", {"cuts": od.SymmetricCuts()}),
    "versus-within": ("y ~ versus(judge, site) + versus(judge, site, within=dose)", {}),
    "versus-matchups": ("y ~ versus(judge, site) + versus(judge, site, matchups=True)", {}),
    "ranges": ("vague ~ x", {}),
    "crossed": ("y ~ x + (1 | judge) + (1 | site)", {}),
    "slopes": ("y ~ x + (1 + x | judge)", {}),
    "many-groups": ("y ~ x + (1 | person)", {}),
    "nested": ("y ~ (1 | judge) + (1 | seat)", {"link": "loglog"}),
    "gibbs": ("y ~ x + arm", {"link": "probit"}),
    "gibbs-uniform": ("y ~ x", {"link": "probit"}),
    "gibbs-pinned": ("y ~ 0 + arm", PINNED | {"link": "probit"}),
    "pooled-scale": ("y ~ x", {"cuts": od.PooledCuts("site"), "scale": "arm", "weights": "n"}),
    "smooth": ("y ~ arm + s(x)", {}),
    "smooth-by": ("y ~ s(x, by=arm, k=8)", {"link": "probit"}),
    "smooth-scale": ("y ~ x", {"scale": "s(x, k=6)", "weights": "n"}),
    "walk": ("y ~ x + rw(seat ** 2)", {}),
    "walk-by": ("y ~ rw(judge, by=arm) + (1 | site)", {}),
}
SAMPLERS = {
    "gibbs": od.Gibbs(),
    "gibbs-pinned": od.Gibbs(),
    "gibbs-uniform": od.Gibbs(cut_update="uniform"),
}
STAGES = {"stages-equal": "equal", "stages-estimated": "estimated", "stages-age": "age"}
TRIALS = {"trial": {"adjust": "x"}, "trial-visits": {"time": "day", "patient": "person"}}
STAGES |= {"stages-near-misses": "age"}


def rows(size):
    """Return predictors, and answers that serve only to name the levels and the ranges."""
    rng, each = np.random.default_rng(0), np.arange(size)
    form = np.where(each % 3 == 0, "short", "long")
    return pd.DataFrame(
        {
            "y": each % 5 + 1,
            "mixed": np.where(form == "short", "yes", "3"),
            "vague": rng.choice(["1", "2 or 3", "at least 4", "1 or 2", "2 to 4"], size),
            "x": rng.normal(1, 1, size).round(1),
            "arm": rng.choice(["control", "treated"], size),
            "dose": pd.Categorical.from_codes(each % 4, ["none", "low", "mid", "high"], True),
            "form": form,
            "judge": each % 8,
            "seat": each % 16,
            "site": rng.integers(5, size=size),
            "person": each // 2,
            "n": rng.integers(1, 10, size),
        }
    )


def model_of(kind):
    if kind in STAGES:
        trials = od.simulate_give_n(24, toys=8, requests=(1, 2, 3, 4, 6), repeats=2, seed=1)
        near_misses = kind == "stages-near-misses"
        return od.give_n(trials, toys=8, stage=STAGES[kind], near_misses=near_misses, seed=1)
    if kind in TRIALS:
        each = np.arange(160)
        visits = rows(160).assign(person=each // 4, day=each % 4, arm=each // 80, y=each % 7 // 2)
        return od.trial(visits, outcome="y", arm="arm", seed=1, **TRIALS[kind])
    formula, options = MODELS[kind]
    size = 20 if kind == "gibbs-uniform" else 96  # that update mixes only on little data
    return od.Model(formula, rows(size), **{"levels": FIVE} | options)


def main():
    every = [*STAGES, *MODELS, *TRIALS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=every, help=", ".join(every))
    parser.add_argument("--simulations", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--workers", type=int, default=available_threads())
    given = parser.parse_args()
    if unknown := set(given.kinds) - set(every):
        parser.error(f"unknown kinds: {', '.join(sorted(unknown))}")

    print("| kind | quantities | 90% cover | least uniform | adjusted p | failed fits | seconds |")
    print("| --- | ---: | ---: | --- | ---: | ---: | ---: |")
    wrong = {}
    with ProcessPoolExecutor(given.workers, multiprocessing.get_context("spawn")) as pool:
        for kind in given.kinds:
            start = time.perf_counter()
            result = od.calibrate(
                model_of(kind),
                simulations=given.simulations,
                seed=1000 * given.seed + every.index(kind),
                sampler=SAMPLERS.get(kind),
                executor=pool,
                draws=given.draws,
                progress=False,
            )
            table = result.table
            worst, least = table["p_value"].idxmin().replace("|", r"\|"), table["p_adjusted"].min()
            print(
                f"| {kind} | {len(table)} | {table['cover_90'].mean():.3f} | `{worst}` "
                f"| {least:.2g} | {result.failed} | {time.perf_counter() - start:.0f} |",
                flush=True,
            )
            if least <= LEVEL / len(given.kinds):
                wrong[kind] = result
    for kind, result in wrong.items():
        print(f"\n{kind}\n{result}")
    if wrong:
        sys.exit(f"Not calibrated: {', '.join(wrong)}")


if __name__ == "__main__":
    main()

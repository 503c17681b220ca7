"""Is the model biased downwards on titrated sessions, or the laboratory's label upwards?

    python benchmarks/titration.py [--children N]

The label is where the session stopped: the highest number that was passed before a failed one.
For each way of scoring, this prints the shares of children placed too low and too high, and then
the share of its disagreements with the label in which it is the lower.
"""

import argparse

import numpy as np
from truths.stages import CARDINAL, STAGES, Children, study, titrated_session

import ordinalis as od

WORLDS = {
    "published model": Children(),
    "counters slip on 30%": Children(slips=0.3),
    "half estimate": Children(estimators=0.5),
    "both": Children(slips=0.3, estimators=0.5),
}


def stopping_level(session):
    right = (session["asked"] == session["given"]).groupby(session["asked"]).agg(["sum", "size"])
    passed = right.index[(right["sum"] >= 2) & (3 * right["sum"] >= 2 * right["size"])]
    return min(max(passed, default=0), CARDINAL)


def scores(children, size, seed):
    """Return the true stages of a simulated study, and the stages that each method gives."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(STAGES), size=size)
    trials = study(rng, children, titrated_session, truth)
    found = {"label": np.array([stopping_level(own) for _, own in trials.groupby("child")])}
    for name, near_misses in {"near_misses=False": False, "default": None}.items():
        fit = od.give_n(trials, toys=children.toys, near_misses=near_misses, seed=seed, threads=1)
        table = fit.table.set_index("child").loc[list(map(str, range(size)))]
        found[name] = table[STAGES].to_numpy().argmax(axis=1)
    return truth, found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--children", type=int, default=3000)
    size = parser.parse_args().children
    print("| children | score | too low | too high | differs from label | of those, lower |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for world, children in WORLDS.items():
        truth, found = scores(children, size, seed=1)
        for name, stage in found.items():
            differs = stage != found["label"]
            lower = f"{np.mean((stage < found['label'])[differs]):.0%}" if differs.any() else ""
            print(
                f"| {world} | {name} | {np.mean(stage < truth):.1%} | {np.mean(stage > truth):.1%} "
                f"| {differs.mean():.1%} | {lower} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

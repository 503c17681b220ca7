"""How often a contrast's interval holds the truth, as proportional odds fails by more and more.

    python benchmarks/violations.py [REPLICATES]

Two arms of 300 answer on seven levels. The question is the share at the top level, where the
assumption matters most. Prints the table of docs/answers.md.
"""

import sys

import numpy as np
from scipy.special import expit
from truths.answers import SEVEN, two_arms

FAN, TOP = np.linspace(-1, 1, len(SEVEN)), np.eye(len(SEVEN))[-1]
DEPARTURES = {
    "none": 0 * FAN,
    **{f"from -{size} to +{size} across the cuts": size * FAN for size in (0.15, 0.3, 0.6)},
    **{f"+{size} at the top cut": size * TOP for size in (0.2, 0.4, 0.8)},
}


def main(replicates):
    print("| Departure of the log odds ratio | Freed | Default | `True` | `False` |")
    print("| --- |" + " ---: |" * 4)
    for name, departure in DEPARTURES.items():
        control, treated, found = expit(-SEVEN), expit(0.3 + departure - SEVEN), []
        for seed in range(replicates):
            sampling = {"seed": seed, "threads": 1}
            fit = two_arms(np.random.default_rng(seed), sampling, control, treated, 300)
            default, kept, freed = (
                fit.contrast("arm", at_least=7, proportional=choice).iloc[0]
                for choice in (None, True, False)
            )
            truth = treated[-1] - control[-1]
            covers = [row["lower"] <= truth <= row["upper"] for row in (default, kept, freed)]
            found.append([default.equals(freed), *covers])
        print(f"| {name} | {' | '.join(f'{s:.0%}' for s in np.mean(found, axis=0))} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)

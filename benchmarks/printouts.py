"""CPU time of a default fit and of its printout, which checks the model, on the workloads' data.

    python benchmarks/printouts.py SHARED_FOLDER [NAME ...]

Each figure is the least of a few runs on one thread.
"""

import sys
import time
import warnings
from pathlib import Path

from workloads import MODELS, read

import ordinalis as od


def main(shared, names):
    warnings.simplefilter("ignore")
    print("| Data | Fit, ms | Printout, ms |\n| --- | ---: | ---: |")
    for name in names or MODELS:
        file, formula, options = MODELS[name]
        data, times = read(shared, file), []
        options = {key: value for key, value in options.items() if key != "priors"}
        for seed in range(2 if len(data) > 10_000 else 7):
            start = time.process_time()
            fit = od.fit(formula, data, **options, seed=seed, threads=1)
            fitted = time.process_time()
            str(fit)
            times.append((fitted - start, time.process_time() - fitted))
        fitting, printing = (1000 * min(each) for each in zip(*times, strict=True))
        print(f"| `{name}` | {fitting:,.1f} | {printing:,.1f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

"""Do the defaults find known truths? Prints the table of docs/truths.md.

    python benchmarks/known_truths.py [START OF NAME ...] [--replicates N] [--seconds T] [--seed S]

The exit status is the number of settings that fail.
"""

import argparse
import sys

from truths import all_settings, score


def figure(value, form):
    return "" if value != value else format(value, form)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="of CPU, for each")
    parser.add_argument("--seed", type=int, default=0)
    options, failures = parser.parse_args(), 0
    print("| Setting | Own model | Runs | Checks passed | Stated | True | Bias | Width | CPU s |")
    print("| --- | --- |" + " ---: |" * 7)
    for name, setting in all_settings().items():
        if not name.startswith(tuple(options.names)):
            continue
        replicates = options.replicates or setting.replicates
        found = score(setting, replicates, options.seed, options.seconds)
        failures += not found.holds
        cells = [
            name if found.holds else f"{name} (FAILS)",
            "yes" if setting.own_model else "",
            str(found.replicates),
            *(figure(share, ".0%") for share in (found.passed, found.stated, found.covered)),
            *(figure(value, ".2f") for value in (found.bias, found.width, found.seconds)),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(main())

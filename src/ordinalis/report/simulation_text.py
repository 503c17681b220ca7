"""The printed forms of a power analysis and of a calibration."""

from collections.abc import Mapping

import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.report.typesetting import format_number, format_sections, format_table
from ordinalis.words import listed, printable

_MOST_SHARES = 12
_MOST_ROWS = 15


def shares_in_words(shares: Floats) -> str:
    """Return "20.0%, 50.0% and 30.0%"."""
    return listed([f"{share:.1%}" for share in shares], most=_MOST_SHARES)


def format_power(table: pd.DataFrame, assumptions: Mapping[str, list[str]]) -> str:
    """Return the assumptions, then a row for each size."""
    header = ["n", "power", "MC se", "false positive", "MC se", "width", "MC se", "failed fits"]
    rows, typical = [], table["width"].min()
    for row in table.to_dict("records"):
        rates = [
            f"{row[name + end]:.3f}" for name in ("power", "false_positive") for end in ("", "_se")
        ]
        width = [format_number(row[name], typical / 20) for name in ("width", "width_se")]
        formula = [f"{row['whitehead']:.3f}"] if "whitehead" in row else []
        rows.append([f"{row['n']:,}", *rates, *width, f"{row['failed']:,}", *formula])
    header += ["Whitehead"] * ("whitehead" in table)
    units = "the log odds ratio" if "whitehead" in table else "the coefficient"
    note = f"Width is the mean of the interval for {units}. MC se is the Monte Carlo error."
    return "\n\n".join([format_sections(dict(assumptions)), format_table(header, rows), note])


def format_calibration(table: pd.DataFrame, failures: pd.Series, level: float, seed: int) -> str:
    """Return the verdict, then the quantities whose ranks are least uniform."""
    verdict = f"Calibration passed: the ranks of {len(table):,} quantities look uniform."
    if wrong := [printable(name) for name in table.index[~table["ok"]]]:
        verdict = f"Calibration FAILED: the ranks of {listed(wrong)} are not uniform."
    failed = failures[failures != ""]
    causes = listed(sorted({kind for kinds in failed for kind in kinds.split(", ")}))
    sections = {
        "Simulated": [f"{len(failures):,} data sets from the prior; seed {seed}"],
        "Checks": [
            f"{len(failed):,} fits failed ({causes})" if len(failed) else "every fit passed"
        ],
        "Test": [f"exact, on cumulative ranks, at {level:.0%} over all quantities (Bonferroni)"],
    }
    rows = [
        [
            str(name),
            *(f"{row[column]:.3f}" for column in ("mean_rank", "cover_50", "cover_90")),
            *(f"{row[column]:.2g}" for column in ("p_value", "p_adjusted")),
        ]
        for name, row in table.nsmallest(_MOST_ROWS, "p_value").iterrows()
    ]
    if len(table) > _MOST_ROWS:
        rows.append([f"and {len(table) - _MOST_ROWS:,} more, in .table"])
    header = ["", "mean rank", "50% cover", "90% cover", "p", "adjusted p"]
    return "\n\n".join([verdict, format_sections(sections), format_table(header, rows)])

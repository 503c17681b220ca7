"""A calibration as plain text."""

import pandas as pd

from ordinalis.advice import whole_table
from ordinalis.report.typesetting import format_sections, format_table
from ordinalis.words import listed, printable

_MOST_ROWS = 15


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
        rows.append([f"and {len(table) - _MOST_ROWS:,} more {whole_table('.table')}"])
    header = ["", "mean rank", "50% cover", "90% cover", "p", "adjusted p"]
    return "\n\n".join([verdict, format_sections(sections), format_table(header, rows)])

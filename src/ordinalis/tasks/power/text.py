"""A power analysis as plain text."""

from collections.abc import Mapping

import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.report.typesetting import format_number, format_sections, format_table
from ordinalis.words import listed

_MOST_SHARES = 12


def shares_in_words(shares: Floats) -> str:
    """Return "20.0%, 50.0% and 30.0%"."""
    return listed([f"{share:.1%}" for share in shares], most=_MOST_SHARES)


def format_power(table: pd.DataFrame, assumptions: Mapping[str, list[str]], measure: str) -> str:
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
    note = f"Width is the mean of the interval for the {measure}. MC se is the Monte Carlo error."
    return "\n\n".join([format_sections(dict(assumptions)), format_table(header, rows), note])

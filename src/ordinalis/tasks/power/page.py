"""A power analysis as sections of a page."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from ordinalis.report.pages.report import Facts, Picture, Section, Table

_HEADINGS = {
    "power_se": "MC se",
    "false_positive": "false positives",
    "width": "interval width",
    "failed": "failed fits",
    "whitehead": "Whitehead's formula",
}


def power_sections(
    table: pd.DataFrame,
    figure: Figure,
    assumptions: Mapping[str, list[str]],
    measure: str,
    ok: bool,
) -> list[Section]:
    """Return the plot and the table, then what they assume."""
    shown = table.drop(columns=["false_positive_se", "width_se"]).rename(columns=_HEADINGS)
    caption = f"MC se is the Monte Carlo error of the power. Width is that for the {measure}."
    rates = dict.fromkeys(shown.select_dtypes(float), ".3f")
    alert = (
        "" if ok else "Many simulated fits FAILED their checks, so do not rely on these figures."
    )
    return [
        Section("Power", [Picture(figure), Table(shown, caption, rates)], alert),
        Section("Assumptions", [Facts(assumptions)]),
    ]

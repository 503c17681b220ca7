"""A survey's main results as text."""

from typing import Any

import pandas as pd

from ordinalis.advice import whole_table
from ordinalis.report.typesetting import format_sections, format_table
from ordinalis.tasks.survey.view import SurveyView
from ordinalis.words import printable

MOST_ROWS = 2_000  # of one table that people read
_MOST_SHARES = 11  # levels whose shares are listed on one line
POINTS = (
    "Top-box differences are in percentage points. P(above 0) is the probability that the "
    "first group's is larger."
)
_SUPERIORITY = (
    "Superiority is the chance that an answer from the first group beats one from the second, "
    "counting ties as half."
)


def overview(view: SurveyView) -> pd.DataFrame:
    """Return each item's and group's main results as text, beside what was observed."""
    box, score = view.rows("top_box"), view.rows("expected")
    columns = {"n": _formatted(box["n"], "{:,}")}
    if view.is_weighted:
        columns["effective n"] = _formatted(box["effective_n"], "{:,.0f}")
    columns |= {
        "top box": _intervals(box, "{:.0%}"),
        "observed": _formatted(box["observed"], "{:.0%}"),
        "mean score": _intervals(score, "{:z.2f}"),
    }
    return _with_promoters(view, box, columns, differences=False)


def topline(view: SurveyView) -> pd.DataFrame:
    """Return the boxes of all respondents together, in the latest wave. Empty without a total."""
    columns = {
        "top_box": "top box",
        "bottom_box": "bottom box",
        "net": "net",
        "nps": "NPS",
        "no_answer": "no answer",
    }
    table = {}
    for measure, heading in columns.items():
        rows = view.rows(measure)
        rows = rows[rows["by"].isna() & (rows["wave"] == view.waves[-1] if view.wave else True)]
        cells = _signed_intervals(rows, 0) if measure == "nps" else _intervals(rows, "{:z.0f}", 100)
        table[heading] = pd.Series(cells, rows["item"].map(view.texts))
    # An item that lacks a measure must not reorder the questions.
    shown = pd.DataFrame(table, index=table["top box"].index).dropna(axis=1, how="all")
    return shown.fillna("").rename_axis("question")


def comparisons(view: SurveyView) -> pd.DataFrame:
    """Return each item's main differences as text."""
    measures = ("top_box", "expected", "superiority")
    box, score, wins = (view.rows(measure, differences=True) for measure in measures)
    columns = {
        "top box": _signed_intervals(box, 0, 100),
        "observed": _formatted(100 * box["observed"], "{:+z.0f}"),
        "P(above 0)": list(map(_chance, box["p_positive"])),
        "mean score": _signed_intervals(score, 2),
        "superiority": _intervals(wins, "{:.2f}"),
    }
    return _with_promoters(view, box, columns, differences=True)


def _with_promoters(
    view: SurveyView, box: pd.DataFrame, columns: dict[str, list[str]], differences: bool
) -> pd.DataFrame:
    """Name the rows, and add the Net Promoter Score of the items that have one."""
    table = pd.DataFrame({"item": box["item"].map(view.texts), "group": box["name"], **columns})
    if len(promoters := view.rows("nps", differences=differences)):
        table["NPS"] = ""
        table.loc[box["item"].isin(promoters["item"]), "NPS"] = _signed_intervals(promoters, 0)
    return table


def format_survey(view: SurveyView) -> str:
    """Return the data as read, each item's results, the differences and the checks."""
    # The command line and the table know an item by its name, so that is printed too.
    names = {text: text if item in text else f"{item}: {text}" for item, text in view.texts.items()}
    answers, differences = (
        each.assign(item=each["item"].map(names)) for each in (overview(view), comparisons(view))
    )
    answers["observed % at each level"] = _observed_shares(view)
    title = "" if view.has_total and view.by else view.wave or "".join(view.by)
    parts = [format_sections(view.facts()), _format_blocks(answers, title)]
    if len(differences):
        parts += [_format_blocks(differences, "difference"), f"{POINTS}\n{_SUPERIORITY}"]
    weighted = " Observed figures are weighted." * view.is_weighted
    return "\n\n".join([*parts, f"Intervals are {view.width}.{weighted} {view.diagnosis}"])


def _observed_shares(view: SurveyView) -> list[str]:
    lines = []
    for block in view.blocks:
        levels = sum(name == "share" for name, _ in block.measures)
        lines += [
            " ".join(f"{100 * share:2.0f}" for share in own) if levels <= _MOST_SHARES else ""
            for own in (block.estimates[:, :levels, 0] if levels else ())
        ]
    return lines


def _format_blocks(table: pd.DataFrame, title: str) -> str:
    """Set each item's groups under its name, which may be a whole question."""
    rows: list[list[Any]] = []
    for item, block in table[:MOST_ROWS].groupby("item", sort=False):
        rows.append([printable(str(item))])
        rows += [[f"  {group}", *cells] for _, group, *cells in block.itertuples(index=False)]
    if len(table) > MOST_ROWS:
        rows.append([f"... {len(table) - MOST_ROWS:,} more rows {whole_table('.table')}"])
    return format_table([title, *table.columns[2:]], rows)


def _formatted(values: pd.Series, style: str) -> list[str]:
    return list(map(style.format, values))


def _chance(chance: float) -> str:
    """Write a probability, which is never rounded to impossible or to certain."""
    return "<0.01" if chance < 0.005 else ">0.99" if chance >= 0.995 else f"{chance:.2f}"


def _intervals(table: pd.DataFrame, style: str, unit: float = 1) -> list[str]:
    layout = f"{style} ({style} to {style})"
    return [layout.format(*row) for row in unit * table[["mean", "lower", "upper"]].to_numpy()]


def _signed_intervals(table: pd.DataFrame, decimals: int, unit: float = 1) -> list[str]:
    """Write changes. An end near 0 gets another digit, since its side of 0 is what readers seek."""

    def end(value: float) -> str:
        return f"{value:+.{decimals + (round(value, decimals) == 0)}f}"

    rows = unit * table[["mean", "lower", "upper"]].to_numpy()
    return [
        f"{mean:+z.{decimals}f} ({end(low)} to {end(high)})" for mean, low, high in rows.tolist()
    ]

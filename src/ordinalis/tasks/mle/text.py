"""The printed form of a maximum-likelihood fit."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd

from ordinalis.advice import whole_table
from ordinalis.report.result import Checks
from ordinalis.report.text import data_lines, model_and_answer, positive_effect, sample_section
from ordinalis.report.typesetting import (
    abridged_rows,
    format_number,
    format_sections,
    format_table,
)
from ordinalis.tasks.mle.estimates import element_table
from ordinalis.tasks.mle.fitting import Fitted
from ordinalis.words import counted, interval_ends, printable


def integration(nodes: int) -> str:
    """Name the way in which group effects were integrated out."""
    if nodes == 1:
        return "Laplace's approximation"
    return f"adaptive Gauss-Hermite quadrature with {nodes} nodes"


def maximum_sections(fit: Fitted) -> dict[str, list[str]]:
    """Return the model, the data as read and the quality of the fit, as lines under headings."""
    design, parameters = fit.design, counted(fit.n_parameters, "parameter")
    if (sample := design.cells.sample) is None:
        aic = 2 * (fit.n_parameters - fit.log_likelihood)
        quality = [
            f"maximum log likelihood {fit.log_likelihood:,.2f}; {parameters}; AIC {aic:,.2f}"
        ]
    else:
        quality = [
            f"maximum weighted log likelihood {fit.log_likelihood:,.2f}; {parameters}",
            f"standard errors from the design; t with {sample.degrees_of_freedom:,.0f} df",
        ]
    if fit.nodes:
        quality.append(f"group effects integrated out by {integration(fit.nodes)}")
    return {
        **model_and_answer(design),
        "Data": data_lines(design),
        **sample_section(design),
        "Fit": quality,
        "Notes": list(fit.notes),
    }


def estimate_header(fit: Fitted) -> list[str]:
    """Return the headings of `estimate_rows`."""
    statistic = "z" if fit.design.cells.sample is None else "t"
    return ["", "estimate", "se", *interval_ends(fit.interval), statistic, "p"]


def estimate_rows(fit: Fitted, summary: pd.DataFrame) -> Iterator[list[str]]:
    """Yield the cells of the table. A row of one cell says how many were left out."""
    kinds = element_table(fit.design)[["variable", "domain"]].itertuples(index=False)
    rows = zip(kinds, summary.itertuples(), strict=True)
    for (variable, domain), run in groupby(rows, lambda pair: pair[0]):
        cells = partial(_row, is_correlation=domain == "correlation")
        yield from abridged_rows(
            [row for _, row in run], cells, f"{variable} {whole_table('summary()')}"
        )


def _row(row: Any, is_correlation: bool) -> list[str]:
    name, estimate, se, lower, upper, z, p = row
    if not se > 0:
        shown = "undefined" if math.isnan(estimate) else f"{estimate:.6g}"
        return [name, shown, "boundary" if math.isnan(se) else "fixed", "", "", "", ""]
    test = ["", ""] if math.isnan(z) else [f"{z:z.2f}", "<0.0001" if p < 1e-4 else f"{p:.4f}"]
    # However vague a correlation is, 0.65 must not be rounded to a perfect one.
    precision = min(se, 0.5) if is_correlation else se
    return [
        name,
        *(format_number(value, precision) for value in (estimate, se, lower, upper)),
        *test,
    ]


def closing_lines(fit: Fitted) -> list[str]:
    """Return what the sign of an effect means, if there are any."""
    return [positive_effect(fit.design)] if fit.design.encoding.location.coefficients else []


def format_maximum(fit: Fitted, summary: pd.DataFrame, checks: Checks) -> str:
    """Return the model and data as read, the estimates and the checks."""
    table = format_table(estimate_header(fit), list(estimate_rows(fit, summary)))
    closing = "\n".join(map(printable, [*closing_lines(fit), checks.verdict]))
    return "\n\n".join([format_sections(maximum_sections(fit)), table, closing])

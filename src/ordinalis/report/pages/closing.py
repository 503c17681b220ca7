"""The sections with which every report closes: checks, data, priors and methods."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ordinalis import __version__
from ordinalis.model.design import Design
from ordinalis.posterior.criticism.model_check import ModelCheck
from ordinalis.posterior.diagnosis import Diagnosis
from ordinalis.posterior.draws import Draws
from ordinalis.report.curves import curve_tables
from ordinalis.report.pages.report import Facts, Part, Points, Section, Table
from ordinalis.report.text import (
    estimate_header,
    estimate_rows,
    fit_sections,
    format_run,
    prior_lines,
    sample_section,
)
from ordinalis.words import counted, listed, percentage


def closing_sections(design: Design, draws: Draws, notes: Sequence[str] = ()) -> list[Section]:
    """Return the checks, the scale and rows as read, the priors and the methods of a fit."""
    return [checks_section(draws.diagnosis, notes), *model_sections(design, draws)]


def model_sections(design: Design, draws: Draws) -> list[Section]:
    """Return the closing sections that follow the checks."""
    lines = fit_sections(design, draws)
    read = {"Scale": lines["Answer"], "Rows": lines["Data"], **sample_section(design)}
    priors = pd.DataFrame(design.priors.describe(), columns=["parameter", "prior"])
    return [
        Section("The data as read", [Facts(read)]),
        Section("Priors", [Table(priors)]),
        Section("Methods", [" ".join([*_model_sentences(design), sampling_sentences(draws)])]),
    ]


def checks_section(
    diagnosis: Diagnosis, notes: Sequence[str] = (), model: ModelCheck | None = None
) -> Section:
    """Return the verdict of the checks. A failure also goes to the top of the page."""
    parts: list[Part] = [str(diagnosis)] if diagnosis.ok else []
    for problem in diagnosis.problems:
        told = {"Failed": problem.finding, "Likely cause": problem.cause, "Remedy": problem.remedy}
        parts.append(Facts({heading: [line] for heading, line in told.items()}))
    parts += model.sentences if model else []
    if notes:
        parts += ["Bear in mind:", Points(notes)]
    failure = "Checks FAILED, so do not rely on these estimates. The causes and remedies are below."
    return Section("Checks", parts, "" if diagnosis.ok else failure)


def estimates_table(draws: Draws, names: Sequence[str], caption: str = "") -> list[Part]:
    """Return the estimates of some variables as they are printed: nothing, if there are none."""
    header = estimate_header(draws)
    rows = [row + [""] * (len(header) - len(row)) for row in estimate_rows(draws, names)]
    return [Table(pd.DataFrame(rows, columns=header), caption)] if rows else []


def curve_parts(design: Design, draws: Draws) -> Iterator[Part]:
    """Yield a table for each smooth or walk, as it is printed."""
    for caption, header, rows in curve_tables(design, draws):
        filled = [row + [""] * (len(header) - len(row)) for row in rows]
        yield Table(pd.DataFrame(filled, columns=list(header)), caption)


def sampling_sentences(draws: Draws) -> str:
    """Return how the posterior was sampled and how well, for a methods paragraph."""
    samples, diagnosis = draws.samples, draws.diagnosis
    found = []
    if not pd.isna(diagnosis.r_hat):
        found.append(f"R-hat at most {diagnosis.r_hat:.3f}")
        found.append(f"effective sample sizes of at least {diagnosis.ess:,.0f}")
    if samples.trajectories is not None:
        found.append(counted(diagnosis.divergences, "divergent transition"))
    return (
        f"The posterior was sampled with Ordinalis {__version__} ({samples.method}; seed "
        f"{samples.seed}), in {format_run(draws)}. The convergence checks "
        f"{'passed' if diagnosis.ok else 'FAILED'}{f', with {listed(found)}' if found else ''}. "
        f"Intervals are central {percentage(draws.interval)} posterior intervals."
    )


def model_sentences(design: Design, kind: str) -> Iterator[str]:
    """Yield what was analysed, and how. `kind` is put before the name of the family."""
    spec, cells = design.spec, design.cells
    yield (
        f"We analysed {counted(round(cells.count.sum()), 'answer')} with {kind} "
        f"{spec.likelihood.label} ordinal model with the {spec.link} link: {spec.formula}."
    )
    if spec.scale is not None:
        yield f"The log of the latent scale was modelled as ~ {spec.scale.lstrip('~ ')}."
    yield from dict.fromkeys(term.method for term in design.encoding.terms if term.method)
    if spec.cuts.method:
        yield spec.cuts.method
    if ranges := round(cells.people[cells.low < cells.high].sum()):
        yield f"Answers known only as a range ({ranges:,}) entered with the probability of it."


def _model_sentences(design: Design) -> Iterator[str]:
    cells = design.cells
    yield from model_sentences(design, "a Bayesian")
    if cells.sample is not None:
        yield (
            "The likelihood took the survey's weights, and the draws were adjusted to the "
            f"sandwich covariance of its design ({sample_section(design)['Sample'][0]}), on "
            f"{counted(cells.sample.degrees_of_freedom, 'degree')} of freedom."
        )
    yield f"The priors were {'; '.join(prior_lines(design))}."

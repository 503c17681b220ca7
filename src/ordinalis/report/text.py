"""The printed fit, as plain text."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ordinalis.advice import either, whole_table
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.survey_design import sample_lines
from ordinalis.model.design import Design
from ordinalis.model.variables import Variable
from ordinalis.posterior.criticism.model_check import ModelCheck
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.wording import counts_down, direction
from ordinalis.report.curves import curve_tables
from ordinalis.report.typesetting import (
    abridged_rows,
    format_number,
    format_sections,
    format_table,
)
from ordinalis.words import counted, interval_ends, listed, printable

_MOST_LEVELS = 12
_MOST_SCALES = 6


def model_and_answer(design: Design) -> dict[str, list[str]]:
    """Return the model and its answer scale, as lines under headings."""
    return {"Model": _model_lines(design), "Answer": _answer_lines(design)}


def sample_section(design: Design) -> dict[str, list[str]]:
    """Return a survey's design and its effective size, under a heading. Nothing without one."""
    lines = list(sample_lines(design.spec.survey, design.cells))
    return {"Sample": lines} if lines else {}


def prior_lines(design: Design) -> list[str]:
    """Return lines such as "coef ~ Normal(0, 2.5)"."""
    return [f"{name} ~ {prior}" for name, prior in design.priors.describe()]


def fit_sections(design: Design, draws: Draws, notes: Sequence[str] = ()) -> dict[str, list[str]]:
    """Return the model and the data as read, as lines under headings."""
    return {
        **model_and_answer(design),
        "Data": data_lines(design),
        **sample_section(design),
        "Priors": prior_lines(design),
        "Sampler": [format_sampling(draws)],
        "Notes": list(notes),
    }


def format_fit(design: Design, draws: Draws, notes: Sequence[str], check: ModelCheck) -> str:
    """Return the model and data as read, the priors, the estimates and the checks."""
    sections, shown = fit_sections(design, draws, notes), shown_variables(design, draws)
    closing = [*directions(design, draws), *_hidden(draws, shown)]
    closing = [*map(printable, closing), str(check), str(draws.diagnosis)]
    parts = [format_sections(sections), format_estimates(draws, shown)]
    parts += [*map(str, curve_tables(design, draws)), "\n".join(closing)]
    return "\n\n".join(part for part in parts if part)


def shown_variables(design: Design, draws: Draws) -> list[str]:
    """Return the variables that an overview lists."""
    shown = [variable.name for variable in draws.variables if variable.role == "structural"]
    # Without predictors, the shares of the levels are the whole answer.
    return shown if design.spec.predictors or design.spec.groups else [*shown, "baseline"]


def format_sampling(draws: Draws) -> str:
    """Return the method, the size of the run and the seed."""
    return f"{draws.samples.method}; {format_run(draws)}; seed {draws.samples.seed}"


def format_run(draws: Draws) -> str:
    """Return "4 chains of 1,000 draws after 150 of warm-up"."""
    warmup = draws.samples.warmup
    run = f"{counted(draws.chains, 'chain')} of {counted(draws.draws, 'draw')}"
    return f"{run} after {warmup:,} of warm-up" if warmup else run


def format_estimates(draws: Draws, names: Sequence[str]) -> str:
    """Return a table of these variables, with long ones abridged."""
    rows = estimate_rows(draws, names)
    return format_table(estimate_header(draws), rows) if rows else ""


def estimate_header(draws: Draws) -> list[str]:
    """Return the headings of `estimate_rows`."""
    return ["", "mean", "sd", *interval_ends(draws.interval), "ESS", "R-hat"]


def estimate_rows(draws: Draws, names: Sequence[str]) -> list[list[str]]:
    """Return the cells of `format_estimates`. A row of one cell says how many were left out."""
    return [row for name in names for row in _rows(draws, draws.variable(name))]


def _rows(draws: Draws, variable: Variable) -> list[list[str]]:
    found = draws.statistics(variable.name)
    names, constant = variable.element_names(), ~variable.free
    present = np.flatnonzero(~(constant & np.isnan(found.mean)))
    positions = variable.distinct_free() if variable.domain == "correlation" else present

    def row(i: int) -> list[str]:
        if constant[i]:
            return [names[i], f"{found.mean[i]:.6g}", "fixed", "", "", "", ""]
        estimates = (found.mean[i], found.sd[i], found.lower[i], found.upper[i])
        ess = min(found.ess_bulk[i], found.ess_tail[i])
        checks = ["", ""] if np.isnan(found.r_hat[i]) else [f"{ess:.0f}", f"{found.r_hat[i]:.3f}"]
        return [names[i], *(format_number(value, found.sd[i]) for value in estimates), *checks]

    return abridged_rows(positions.tolist(), row, f"{variable.name} {whole_table('summary()')}")


def _model_lines(design: Design) -> list[str]:
    spec = design.spec
    formulas = [spec.formula] if spec.scale is None else [spec.formula, f"scale: {spec.scale}"]
    kind = f"{spec.family} family, {spec.link} link, {spec.cuts.label}"
    return [*(" ".join(formula.split()) for formula in formulas), kind]


def _answer_lines(design: Design) -> list[str]:
    answer, scales = design.spec.answer, design.cells.scales
    asked = [f'"{text}"'] if (text := design.cells.questions.get(answer)) else []
    if all(scale == scales[0] for scale in scales):
        return [f"{answer}: {format_scale(scales[0])}", *asked]
    groups = design.encoding.cut_groups
    lines = [
        f"{answer} in {group}: {format_scale(scale)}"
        for group, scale in zip(groups[:_MOST_SCALES], scales, strict=False)
    ]
    rest = len(scales) - len(lines)
    return [*lines, *([f"and {counted(rest, 'more scale')}"] if rest else []), *asked]


def format_scale(scale: Scale) -> str:
    """Return the levels from lowest to highest, and how that order was found."""
    labels, source = scale.labels, scale.source
    if len(labels) > _MOST_LEVELS:
        labels, source = (*labels[:4], "...", *labels[-3:]), f"{len(labels):,} levels; {source}"
    return f"{' < '.join(labels)} ({source})"


def format_rows(cells: Cells) -> list[str]:
    """Return the number of rows used, then those dropped for each reason."""
    dropped = {reason: rows for reason, rows in cells.dropped.items() if rows}
    used = cells.rows_read - sum(dropped.values())
    first = f"{counted(used, 'row')} used"
    first += f" of {cells.rows_read:,}" if dropped else ", none dropped"
    if not math.isclose(answers := float(cells.count.sum()), used):
        first += f"; {counted(round(answers, 2), 'answer')} with their counts"
    if ranges := float(cells.people[cells.low != cells.high].sum()):
        first += f"; {counted(round(ranges, 2), 'answer')} read as a range of levels"
    return [first, *(f"{rows:,} dropped: {reason}" for reason, rows in dropped.items())]


def data_lines(design: Design) -> list[str]:
    """Return the rows used and dropped, and the size of each grouping."""
    encoding = design.encoding
    groupings = (*encoding.location.groupings, *encoding.scale.groupings)
    sizes = {grouping.name: len(grouping.levels) for grouping in groupings}
    groups = ", ".join(f"{size:,} of {name}" for name, size in sizes.items())
    return format_rows(design.cells) + ([f"groups: {groups}"] if sizes else [])


def positive_effect(design: Design) -> str:
    """Say which way a positive effect moves the answers."""
    scales = design.cells.scales
    tops = {scale.labels[-1] for scale in scales}
    is_plain = len(tops) == 1 and not any(map(counts_down, scales))
    towards = f' (towards "{tops.pop()}")' if is_plain else ""
    return f"A positive effect means {direction(scales, design.spec.answer)}{towards}."


def directions(design: Design, draws: Draws) -> Iterator[str]:
    """Yield what the sign of an effect means, if the model has effects."""
    meanings = positive_effect(design), "A positive scale effect means more varied answers."
    sentences = [
        meaning
        for predictor, meaning in zip(design.encoding.predictors, meanings, strict=True)
        if predictor.coefficients or predictor.groupings
    ]
    if sentences:
        yield " ".join(sentences)


def _hidden(draws: Draws, shown: Sequence[str]) -> Iterator[str]:
    if names := [variable.name for variable in draws.variables if variable.name not in shown]:
        yield f"{either('format', 'summary()', '--format csv')} also has {listed(names, most=8)}."

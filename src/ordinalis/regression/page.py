"""The report of a fit: the answer first, then plots, estimates, checks, priors and methods.

Each part works within a budget of rows, draws and panels. Only a refit with freed cuts can take
long on large data.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ordinalis.errors import OrdinalisError
from ordinalis.model.design import Design
from ordinalis.model.source import Source
from ordinalis.posterior.answering import Answering
from ordinalis.posterior.answers.strata import split_answers
from ordinalis.posterior.core.thinning import thinned
from ordinalis.posterior.criticism.cut_effects import cut_effects
from ordinalis.posterior.criticism.sensitivity import THRESHOLD, power_scale
from ordinalis.posterior.draws import Draws
from ordinalis.regression.answer_section import answer_section
from ordinalis.regression.charts.draw_plots import trace_figure
from ordinalis.regression.charts.plots import Plots
from ordinalis.regression.charts.retrodictive_plot import retrodictive_figure
from ordinalis.regression.criticism import PriorSensitivity, ProportionalOdds
from ordinalis.report.curves import curves_of
from ordinalis.report.pages.closing import (
    checks_section,
    curve_parts,
    estimates_table,
    model_sections,
)
from ordinalis.report.pages.report import Part, Picture, Section, Table
from ordinalis.report.text import directions, shown_variables
from ordinalis.words import interval_ends, listed

_SIMULATIONS, _DRAWS = 1e6, (100, 500)  # cells x draws, and the bounds on draws
_PANELS, _TRACES, _MOST_SLOPES, _MOST_CURVES = 9, 4, 2, 8
_MOST_CELLS = 150_000  # for prior sensitivity; cells x cuts, where every cut is read
_MOST_REGRESSED = 300_000  # cells x columns, for the check of proportional odds
_OVERHEAD = 3  # what that check costs for each cell, counted in columns
_MOST_SENSITIVE = 8
_DRIVERS = range(3, 41)  # predictors, for a plot that ranks them


def report_sections(fitted: Answering, notes: Sequence[str]) -> Iterator[Section]:
    """Yield the report. It shows only the columns that the model uses."""
    design, draws = fitted.design, fitted.draws
    checks = checks_section(draws.diagnosis, notes, fitted.check)
    meaning = " ".join(directions(design, draws))
    estimates = Section(
        "Estimates", estimates_table(draws, shown_variables(design, draws), meaning)
    )
    if any(problem.kind == "not_finite" for problem in draws.diagnosis.problems):
        yield from (checks, estimates)  # nothing can be predicted from such draws
    else:
        answer = answer_section(fitted)
        misfit = ["The fitted model does not reproduce some of the data: see Checks, below."]
        yield replace(answer, parts=[*answer.parts, *misfit * bool(fitted.check.misfits)])
        yield Section("Plots", list(_plots(fitted)))
        yield replace(estimates, parts=[*estimates.parts, *curve_parts(design, draws)])
        yield replace(checks, parts=[*checks.parts, *_traces(draws)])
        if not design.spec.survey:
            yield Section("Prior sensitivity", list(_sensitivity(design, draws)))
        yield from _proportional_odds(fitted)
    yield from model_sections(design, draws)


def _plots(fitted: Answering) -> Iterator[Part]:
    design, draws, check = fitted.design, fitted.draws, fitted.check
    plot, spec = Plots(fitted, Source()), design.spec
    if len(spec.predictors) in _DRIVERS:
        yield Picture(plot.drivers(), "Each predictor is changed alone, between two usual values.")
    by = next(iter([*spec.predictors, *spec.groups]), None)
    how = "with their survey weights" if spec.survey.survey_weights else "with no adjustment"
    yield Picture(plot.bars(by), f"The answers as given, in percent, {how}.")
    for curve in islice(curves_of(design), _MOST_CURVES):
        figure = plot.curve(curve.column, curve.by, **curve.question)
        yield Picture(figure, "The marks along the foot show where the data lie.")
    location = design.encoding.location
    if any(not term.curve and location.coefficients[term.coefficients] for term in location.terms):
        yield Picture(plot.effects("coef"), f"On the {spec.link} scale.")
    elif groupings := design.encoding.location.groupings:
        yield Picture(plot.effects(groupings[0].name), f"On the {spec.link} scale.")
    for grouping in design.encoding.location.groupings:
        for term in [term for term in grouping.terms if not term.carries_level][:_MOST_SLOPES]:
            yield Picture(plot.effects(grouping.name, term.name), f"On the {spec.link} scale.")
    yield Picture(plot.cuts(), "The cuts turn a latent line into the levels of the answer.")
    most = int(np.clip(_SIMULATIONS / len(design.cells.count), *_DRAWS))
    parameters = thinned(design, draws, most)
    by = next((column for misfit in check.misfits for column in misfit.where), by)
    yield Picture(
        retrodictive_figure(spec.answer, split_answers(design, by), parameters, _PANELS),
        "Can the model reproduce the data? If so, about four dots in five lie within the bands, "
        "or more, and none lies far outside.",
    )


def _traces(draws: Draws) -> Iterator[Part]:
    if not draws.diagnosis.ok:
        caption = "The slowest parameters. Healthy chains overlap, and neither drift nor stick."
        yield Picture(trace_figure(draws, None, _TRACES), caption)


def _sensitivity(design: Design, draws: Draws) -> Iterator[Part]:
    is_simple = design.spec.likelihood.ordered and not design.encoding.cuts.varying_columns
    cuts = 1 if is_simple else len(design.encoding.boundaries)
    if len(design.cells.count) * cuts > _MOST_CELLS:
        yield "Left out for speed on data this large. Run prior_sensitivity() for it."
        return
    try:
        found = PriorSensitivity(**vars(power_scale(design, draws)))
    except OrdinalisError as error:
        yield str(error)
        return
    yield found.verdict
    if not found.ok:
        caption = (
            "How far each moves as the prior or the likelihood is raised to a power; "
            f"{THRESHOLD} or more counts."
        )
        table = found.table.sort_values("prior", ascending=False, kind="stable")
        formats = dict.fromkeys(("prior", "likelihood"), ".3f")
        yield Table(table, " ".join([caption, *found.notes]), formats, _MOST_SENSITIVE)


def _proportional_odds(fitted: Answering) -> Iterator[Section]:
    design, draws = fitted.design, fitted.draws
    if "coef" not in draws:
        return
    is_odds = design.spec.likelihood.has_proportional_odds
    title = "Proportional odds" if is_odds else "The same effect at every cut"
    if len(design.cells.count) * (len(draws["coef"]) + _OVERHEAD) > _MOST_REGRESSED:
        yield Section(title, ["Left out for speed on data this large. Run proportional_odds()."])
        return
    found = ProportionalOdds(**vars(cut_effects(design, draws, None)))
    parts: list[Part] = [" ".join([found.verdict, *found.notes])]
    if found.ok and (doubted := fitted.contradicted):
        parts = [
            f"The effect of {listed(doubted)} differs between cuts, by a test that is aimed at a "
            "trend and at the ends of the scale. A test of all differences alike does not show it."
        ]
    if not found.ok:
        table = found.table[found.table["differs"]].sort_values("p_value", kind="stable")
        table = table[["estimate", "lower", "upper", "common"]]
        headings = [found.quantity, *interval_ends(found.interval), "common"]
        parts.append(Table(table.set_axis(headings, axis=1), found.rule, most=24))
    yield Section(title, parts)

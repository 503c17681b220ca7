"""A fit's smooths and walks as tables, at values of their columns."""

from collections.abc import Iterator
from typing import NamedTuple

from ordinalis.io.values import text_of
from ordinalis.model.design import Design
from ordinalis.posterior.answers.comparisons import value_names
from ordinalis.posterior.answers.curves import LANDMARKS, CurveAlong
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.draws import Draws
from ordinalis.report.typesetting import abridged_rows, format_number, format_table
from ordinalis.words import interval_ends, printable

_GROUP_LANDMARKS = (0.025, 0.25, 0.5, 0.75, 0.975)  # fewer, where each group has its own


class CurveTable(NamedTuple):
    caption: str
    header: tuple[str, ...]
    rows: list[list[str]]  # one of a single cell says how many were left out

    def __str__(self) -> str:
        return f"{printable(self.caption)}\n{format_table(self.header, self.rows)}"


def curves_of(design: Design) -> Iterator[CurveAlong]:
    """Yield each curve of the location, and then of the scale."""
    for predictor, of in zip(design.encoding.predictors, ("effect", "scale"), strict=True):
        for column, groupings in predictor.curves.items():
            for by in groupings or [""]:
                yield CurveAlong(design, column, by or None, {"of": of})


def curve_tables(design: Design, draws: Draws) -> Iterator[CurveTable]:
    """Yield a table for each curve."""
    parameters = Parameters(design.encoding, draws, draws.samples.seed)
    for curve in curves_of(design):
        header = (curve.column, "mean", "sd", *interval_ends(draws.interval))
        caption = f"The effect of {curve.column}. {curve.meaning}"
        yield CurveTable(caption, header, _rows(curve, parameters, draws.interval))


def _rows(curve: CurveAlong, parameters: Parameters, interval: float) -> list[list[str]]:
    points = curve.points(_GROUP_LANDMARKS if curve.by else LANDMARKS)
    effects = curve.effects(parameters, points)
    names = value_names(curve.design, curve.column, points[curve.column].tolist())
    if curve.by:
        groups = map(text_of, points[curve.by])
        names = [f"{name}, {curve.by} = {group}" for name, group in zip(names, groups, strict=True)]

    def row(point: int) -> list[str]:
        mean, lower, upper = mean_and_interval(effects[point], interval=interval)
        sd = float(effects[point].std())
        return [names[point], *(format_number(value, sd) for value in (mean, sd, lower, upper))]

    return abridged_rows(range(len(points)), row, "the curves in curve()")

"""How the model changes along one column, whichever terms make it do so."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.errors import OrdinalisError
from ordinalis.formula.parser import RightHandSide
from ordinalis.io.values import as_list, listing
from ordinalis.model.design import Design
from ordinalis.model.encoding import Encoding
from ordinalis.model.part import Encoded
from ordinalis.model.terms.predictor import Predictor
from ordinalis.posterior.answers.comparisons import (
    match_label,
    ordered_values,
    typical_value,
    value_names,
)
from ordinalis.posterior.answers.derived import Derived
from ordinalis.posterior.answers.predictions import ESTIMATES, Prediction
from ordinalis.posterior.answers.tables import with_notes
from ordinalis.posterior.core.cell_tables import distinct_table
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.wording import direction
from ordinalis.words import listed

_POINTS = 60  # evenly spaced, and as many again at quantiles
_MOST_SHOWN = 400  # distinct values; up to this many, each is a point too
LANDMARKS = (0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975)  # the quantiles at which words describe a curve


def curved_columns(encoding: Encoding) -> list[str]:
    """Return the columns that a smooth or a walk runs along."""
    return list({**encoding.location.curves, **encoding.scale.curves})


def extrapolation_notes(encoding: Encoding, rows: Encoded) -> list[str]:
    """Return a note for each term beyond whose data some of these rows lie."""
    notes = []
    for term in encoding.terms:
        if (beyond := term.is_extrapolated(rows[term])) is not None and beyond.any():
            found = np.flatnonzero(beyond)
            which = listed([str(row) for row in found[:4]], len(found))
            notes.append(
                f"In row{'s' * (len(found) > 1)} {which}, {term.name} is continued beyond the "
                "data. Its intervals widen by as much as the curve has varied so far."
            )
    return notes


class CurveAlong:
    """One column's values, for each group of `by`, with the other columns at typical values.

    `of` is "effect" on the location or "scale" for that on the log scale, each against its mean
    over the data. Any other question is as for a prediction.
    """

    def __init__(
        self, design: Design, column: str | None, by: str | None, question: Mapping[str, Any]
    ) -> None:
        encoding, spec = design.encoding, design.spec
        self.design, self.column = design, _chosen_column(design, column)
        in_location = self.column in spec.location_terms.columns
        self.question = dict(question) or {"of": "effect" if in_location else "scale"}
        self.predictor: Predictor | None = None
        if self.question in ({"of": "effect"}, {"of": "scale"}):
            self.predictor = encoding.scale if self.question["of"] == "scale" else encoding.location
        sides = [self.predictor] if self.predictor is not None else encoding.predictors
        own = [name for side in sides for name in side.curves.get(self.column, [])]
        self.by = next(iter([*as_list(by), *own]), None)
        choices = [c for c in spec.predictors if c != self.column and ordered_values(design, c)]
        if by is not None and by not in (*own, *choices):
            raise OrdinalisError(
                f"{argument('by')} must be a categorical predictor, not {by!r}. The model has "
                f"{listing(choices) or 'none'}."
            )
        needed = encoding.needed_columns(ignore_groups=True)
        self._derived = Derived(design)
        changing = (self.column, self.by, *self._derived.followers(self.column))
        self.held = {c: typical_value(design, c) for c in needed if c not in changing}

    def points(self, shares: Sequence[float] | None = None) -> pd.DataFrame:
        """Return values across each group's own data: many, or those at some quantiles."""
        cells, frames = self.design.cells, []
        for setting in self._groups():
            own = cells.table[self.by] == setting[self.by] if self.by else slice(None)
            values = _values(cells.table[self.column][own], cells.count[own], shares)
            frames.append(pd.DataFrame({self.column: values, **setting}))
        return pd.concat(frames, ignore_index=True)

    def _points_at(self, values: Any) -> pd.DataFrame:
        """Return these values for each group."""
        if not len(values := as_list(values)):
            raise OrdinalisError(f"`at` needs at least one value of {self.column!r}.")
        frames = (pd.DataFrame({self.column: values, **setting}) for setting in self._groups())
        return pd.concat(frames, ignore_index=True)

    def _groups(self) -> list[dict[str, Any]]:
        if self.by is None:
            return [{}]
        labels = self.design.cells.table[self.by].drop_duplicates().sort_values()
        return [{self.by: label} for label in labels]

    def _completed(self, points: pd.DataFrame) -> pd.DataFrame:
        return self._derived.completed(pd.DataFrame({**points, **self.held}), self.column)

    def effects(self, parameters: Parameters, points: pd.DataFrame) -> Floats:
        """Return the predictor at these points less its mean over the data, as (points, draws)."""
        assert self.predictor is not None
        predictor, encode, cells = self.predictor, self.design.encoding.encode, self.design.cells
        rows = encode(self._completed(points), ignore_groups=True)
        values = predictor.evaluate(parameters, rows, np.arange(len(points)), "typical")
        data, count = distinct_table(cells.table[list(points)], cells.count)
        rows, values = (
            encode(self._completed(data), ignore_groups=True),
            values[:, : parameters.samples],
        )
        for term in predictor.terms:
            if term not in predictor.groupings and (matrix := term.matrix(rows[term])).nnz:
                values -= count @ matrix @ term.weights(parameters) / count.sum()
        return values

    def table(self, parameters: Parameters, at: Any, interval: float) -> pd.DataFrame:
        """Return a line for each quantity at each of some values, or else at many."""
        points = self.points() if at is None else self._points_at(at)
        notes, encoding = [self.meaning], self.design.encoding
        if extrapolation_notes(
            encoding, encoding.encode(self._completed(points), ignore_groups=True)
        ):
            notes.append("Some values lie beyond the data, where the curve is only continued.")
        if self.predictor is not None:
            found = mean_and_interval(self.effects(parameters, points), interval=interval)
            table = pd.DataFrame(found, columns=list(ESTIMATES))
        else:
            rows = self._completed(points)
            table = Prediction(self.design, parameters, rows, "typical", self.question).table(
                interval
            )
            points = points.iloc[table.pop("row")].reset_index(drop=True)
        if (time := self.design.cells.times.get(self.column)) and points[
            self.column
        ].dtype == float:
            convert: Any = pd.to_datetime if time == "date" else pd.to_timedelta
            points = points.assign(
                **{self.column: convert(points[self.column], unit="D").dt.round("s")}
            )
        shown = points.rename(columns={name: f"{name}_" for name in table})
        return with_notes(pd.concat([shown, table], axis=1), notes)

    @property
    def meaning(self) -> str:
        """What the numbers are, in a sentence."""
        design, spec = self.design, self.design.spec
        if self.predictor is None:
            held = self._held_among(self.held)
            held += ["group effects are 0"] * bool(design.encoding.groupings)
            return f"Where {listed(held, most=8)}." if held else f"As {self.column} changes."
        if self.predictor.role.is_log:
            return "On the log scale, against the mean over the data. Above 0 is more varied."
        products = (RightHandSide(terms=(term,)).columns for term in spec.location_terms.terms)
        partners = {name for columns in products if self.column in columns for name in columns}
        where = f", where {listed(held)}" if (held := self._held_among(partners)) else ""
        units = "latent" if spec.cuts.sets_units else spec.link
        return (
            f"On the {units} scale, against the mean over the data{where}. Above 0 favours "
            f"{direction(design.encoding.scales, spec.answer)}."
        )

    def _held_among(self, columns: Collection[str]) -> list[str]:
        return [
            f"{name} is {value_names(self.design, name, [value])[0]}"
            for name, value in self.held.items()
            if name in columns
        ]


def _chosen_column(design: Design, column: str | None) -> str:
    curved, predictors = curved_columns(design.encoding), design.spec.predictors
    if column is None and len(curved or predictors) == 1:
        return (curved or predictors)[0]
    if isinstance(column, str):
        column = match_label(column, list(predictors)) or column
    if column not in predictors:
        asked = "Name a column" if column is None else f"The model has no predictor {column!r}"
        raise OrdinalisError(f"{asked}. It has {listing(predictors) or 'none'}.")
    return str(column)


def _values(column: pd.Series, count: Floats, shares: Sequence[float] | None) -> Any:
    is_labelled = isinstance(column.dtype, pd.CategoricalDtype)
    x = (column.cat.codes if is_labelled else column).to_numpy()
    values = np.unique(x)
    if len(values) > (_MOST_SHOWN if shares is None else len(shares)):
        chosen = np.linspace(0, 1, _POINTS) if shares is None else shares
        values = np.unique(np.quantile(x, chosen, weights=count, method="inverted_cdf"))
    if is_labelled:
        return column.cat.categories[values]
    if shares is None:
        # Even steps fill the wide gaps between those values.
        even = np.linspace(values[0], values[-1], _POINTS)[1:-1]
        after = np.searchsorted(values, even).clip(1, len(values) - 1)
        room = np.minimum(even - values[after - 1], values[after] - even)
        values = np.union1d(values, even[room > np.ptp(values) / _POINTS / 2])
    return values

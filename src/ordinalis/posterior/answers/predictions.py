"""Predictions for rows: a table of estimates, or all their draws."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError, OrdinalisError
from ordinalis.model.design import Design
from ordinalis.model.tables import Groups
from ordinalis.posterior.answers.questions import Question
from ordinalis.posterior.core.cases import Cases, require_groups
from ordinalis.posterior.core.cell_tables import distinct_table
from ordinalis.posterior.core.latent import Latent
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.core.sums import Sums

if TYPE_CHECKING:
    import xarray as xr

MAX_DRAWN = 250_000_000  # values in one array of draws: 2 GB
MAX_LINES = 50_000_000  # of one table of predictions: about 2 GB
ESTIMATES = ("mean", "lower", "upper")
_RESERVED = ("chain", "draw", "row", "level", "quantity", *ESTIMATES)


def labelled_draws(
    values: Floats, chains: int, labels: Mapping[str, Any], name: str
) -> "xr.DataArray":
    """Return values of shape (*labels, samples) with `chain` and `draw` first."""
    import xarray as xr

    split = np.moveaxis(values.reshape(*values.shape[:-1], chains, -1), (-2, -1), (0, 1))
    coords = {"chain": np.arange(chains), "draw": np.arange(split.shape[1]), **labels}
    return xr.DataArray(split, coords, list(coords), name)


class Prediction:
    """One question about some rows. Without `new`, they are the distinct rows of the data."""

    def __init__(
        self,
        design: Design | None,
        parameters: Parameters,
        new: Any,
        groups: Groups,
        options: Mapping[str, Any],
    ) -> None:
        question = Question.asked(options, ("mean",))
        require_groups(groups)
        self.shown = pd.DataFrame()
        if new is None and design is not None:
            columns = design.encoding.needed_columns(ignore_groups=groups != "fitted")
            new = distinct_table(design.cells.table[list(columns)], design.cells.count)[0]
            self.shown = new.rename(columns={name: f"{name}_" for name in _RESERVED})
        self.question, self.cases = question, Cases.of_table(parameters, new, groups)
        if not self.cases.size:
            raise DataError("The table is empty: it has no rows to predict.")
        self.labels = question.labels(parameters.encoding)
        self._parts = self.cases.by_scale(np.arange(self.cases.size))

    def _gather(self, reduce: Callable[[Floats], Floats], size: int) -> Floats:
        cases, question = self.cases, self.question
        quantities = None if question.by_level else len(self.labels)
        if question.quantiles:

            def work(rows: Ints, latent: Latent) -> Floats:
                return reduce(question.quantiles_of_rows(latent, cases.scale_of(rows)))

            return cases.gather(work, size, quantities)
        sums, parts = Sums(cases), cases.by_scale(cases.distinct[1])
        each = [sums.by_row(rows, question.scores(cases.scale_of(rows)), reduce) for rows in parts]
        return cases.collect(chain.from_iterable(each), size, quantities)

    def table(self, interval: float) -> pd.DataFrame:
        """Return a line for each row and quantity, less the levels that a row's scale lacks."""
        shape, samples = (self.cases.size, len(self.labels)), self.cases.parameters.samples
        if shape[0] * shape[1] > MAX_LINES:
            raise OrdinalisError(
                f"{shape[0]:,} rows x {shape[1]:,} levels is past the limit of {MAX_LINES:,} lines "
                'of predictions. Predict fewer rows at a time, or ask for of="mean", a quantile '
                "or at_least."
            )
        summarise = partial(mean_and_interval, size=samples, interval=interval)
        estimates = self._gather(summarise, len(ESTIMATES))
        present = np.full(shape, not self.question.by_level)
        for rows in self._parts if self.question.by_level else ():
            present[rows[:, None], self.cases.level_positions(rows)] = True
        row, label = np.nonzero(present)
        shown = {name: column.array.take(row) for name, column in self.shown.items()}
        names = pd.Categorical.from_codes(label, self.labels, ordered=True)
        columns = {"row": row, **shown, self.question.dimension: names}
        return pd.DataFrame(columns | dict(zip(ESTIMATES, estimates[present].T, strict=True)))

    def draws(self, chains: int) -> "xr.DataArray":
        """Return every draw, as (chain, draw, row, level or quantity)."""
        rows, samples = self.cases.size, self.cases.parameters.samples
        if rows * (each := len(self.labels) * samples) > MAX_DRAWN:
            raise OrdinalisError(
                f"The draws of {rows:,} rows would take {rows * each * 8 / 1e9:,.1f} GB, past the "
                f"limit of {MAX_DRAWN * 8 / 1e9:g} GB. Pass at most {MAX_DRAWN // each:,} rows at "
                "a time, or use predict, which keeps only means and intervals."
            )
        values = self._gather(lambda draws: draws[..., :samples], samples)
        labels = {"row": np.arange(rows), self.question.dimension: np.array(self.labels, object)}
        shown = {name: ("row", column.to_numpy()) for name, column in self.shown.items()}
        return labelled_draws(values, chains, labels, "prediction").assign_coords(shown)

"""`fit.plot`: the plots of an ordinal fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ordinalis.arguments import require_whole
from ordinalis.model.design import Design
from ordinalis.model.source import Source
from ordinalis.posterior.answering import Answering
from ordinalis.posterior.answers.curves import CurveAlong
from ordinalis.posterior.answers.retrodiction import expected_counts, observed_counts
from ordinalis.posterior.answers.strata import Strata, split_answers
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.thinning import thinned
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.drivers import key_drivers
from ordinalis.regression.charts.curve_plot import curve_figure
from ordinalis.regression.charts.draw_plots import (
    pairs_figure,
    prior_posterior_figure,
    trace_figure,
)
from ordinalis.regression.charts.estimate_plots import cuts_figure, effects_figure
from ordinalis.regression.charts.latent_plot import MOST_CURVES, latent_figure
from ordinalis.regression.charts.retrodictive_plot import MOST_PANELS, retrodictive_figure
from ordinalis.report.charts.bars import diverging_bars
from ordinalis.report.charts.figures import annotate_rows, wrapped
from ordinalis.report.charts.forest import MOST_NAMED, forest
from ordinalis.words import percentage

_SIMULATIONS = 2e7  # cells x draws, within the next two bounds
_DRAWS = 100, 500


@dataclass(frozen=True, repr=False)
class Plots:
    """Each method returns a Matplotlib figure. A notebook shows it, and `.savefig` saves it.

    `by` is any column of the table that was fitted; over 12 numbers or dates are binned. `only`
    lists the values of it to show. A loaded fit has only the model's columns, and takes the table
    as `data`, with `missing` as in `od.fit`. `data` may also hold answers that were not fitted.
    """

    _fitted: Answering
    _source: Source

    @property
    def _design(self) -> Design:
        return self._fitted.design

    @property
    def _draws(self) -> Draws:
        return self._fitted.draws

    def __repr__(self) -> str:
        return (
            "<Plots: retrodictive(), cuts(), latent(), effects(), drivers(), curve(), bars(), "
            "trace(), pairs(), prior_posterior()>"
        )

    def _split(self, by: str | None, only: Any, data: Any, missing: Any) -> Strata:
        return split_answers(self._design, by, self._source, data, missing).named(only)

    def _asked(self, figure: Figure) -> Figure:
        """Put the question below the title, where the file had one."""
        if question := self._design.cells.questions.get(self._design.spec.answer):
            quoted = wrapped(f'"{question}"', int(10.5 * figure.get_figwidth()))
            figure.suptitle(f"{figure.get_suptitle()}\n{quoted}", fontsize=11)
        return figure

    def _thinned(self, strata: Strata, draws: int | None = None) -> Parameters:
        if draws is None:
            draws = int(np.clip(_SIMULATIONS / np.count_nonzero(strata.of_cell >= 0), *_DRAWS))
        require_whole("draws", draws, 1)
        return thinned(self._design, self._draws, int(draws))

    def retrodictive(
        self,
        by: str | None = None,
        *,
        only: Any = None,
        data: Any = None,
        missing: Any = None,
        draws: int | None = None,
    ) -> Figure:
        """The observed shares of the levels, over bands of those simulated from the posterior.

        Dots far outside the bands show what the model misses. Past 40 values of `by`, the plot
        shows their mean answers and a few histograms. It uses 100 to 500 `draws` by default.
        """
        strata = self._split(by, only, data, missing)
        panels = MOST_PANELS if only is None else len(strata.values)
        parameters = self._thinned(strata, draws)
        return self._asked(
            retrodictive_figure(self._design.spec.answer, strata, parameters, panels)
        )

    def bars(
        self,
        by: str | None = None,
        *,
        fitted: bool = False,
        only: Any = None,
        data: Any = None,
        missing: Any = None,
    ) -> Figure:
        """Diverging bars of the observed answers or, if `fitted`, of those the model expects."""
        strata, answer = self._split(by, only, data, missing), self._design.spec.answer
        # A mean needs fewer draws than a band does.
        parameters = self._thinned(strata, _DRAWS[0])
        counts = (expected_counts if fitted else observed_counts)(strata, parameters)
        names = pd.Index([name or "all answers" for name in strata.names], name=strata.column)
        tables = []
        for bands in dict.fromkeys(strata.bands):
            own = np.array([other is bands for other in strata.bands])
            labels = list(bands.labels)
            tables.append(pd.DataFrame(counts[own, : len(labels)], names[own], labels))
        by = f", by {strata.column}" if strata.column else ""
        title = f"{'Fitted' if fitted else 'Observed'} {answer}{by}"
        return self._asked(diverging_bars(tables, title))

    def latent(
        self, by: str | None = None, *, only: Any = None, data: Any = None, missing: Any = None
    ) -> Figure:
        """The latent density at the posterior mean, sliced by the cuts, for up to 12 values.

        The sequential and adjacent families have no such density. For them it shows how the
        chance of each level changes with the location.
        """
        strata = self._split(by, only, data, missing)
        most = MOST_CURVES if only is None else len(strata.values)
        return self._asked(latent_figure(strata, self._thinned(strata, _DRAWS[1]), most))

    def cuts(self, only: Any = None) -> Figure:
        """The overlaid posteriors of the cuts. With cuts by group, `only` lists groups to show."""
        return cuts_figure(self._design, self._draws, only)

    def effects(self, of: str | None = None, term: str | None = None) -> Figure:
        """A forest plot of the coefficients, or `of` a grouping, a term or any variable.

        For a grouping with slopes, `term` picks one; the default is its first. A slope is shown
        whole, beside the pooled one, and an intercept as a deviation from the typical group.
        """
        return self._asked(effects_figure(self._design, self._draws, of, term))

    def curve(self, column: str | None = None, by: str | None = None, **options: Any) -> Figure:
        """The model along a column, such as that of `s(x)` or `rw(t)`, with its interval.

        It draws the table of `fit.curve`, and takes the same arguments.
        """
        draws, at = (
            self._draws.with_interval(options.pop("interval", None)),
            options.pop("at", None),
        )
        curve = CurveAlong(self._design, column, by, options)
        table = curve.table(thinned(self._design, draws, draws.total), at, draws.interval)
        return self._asked(curve_figure(curve, table, draws.interval))

    def drivers(self, **question: Any) -> Figure:
        """The predictors ranked by how far they move the answer, as in `Fit.drivers`."""
        found = key_drivers(self._fitted, self._draws.interval, **question)
        table = found.table
        changes = "from " + table["from"] + " to " + table["to"]
        xlabel = (
            f"change in the {found.quantity}, with its {percentage(self._draws.interval)} interval"
        )
        title = f"Key drivers of {self._design.spec.answer}"
        figure = forest(table, title, xlabel=xlabel, percent=found.is_share)
        if len(table) <= MOST_NAMED:
            annotate_rows(figure.axes[0], [wrapped(change, 24) for change in changes])
        return self._asked(figure)

    def trace(self, variables: Any = None) -> Figure:
        """Each chain's path, with divergences, for variables or elements such as "coef[age]"."""
        return trace_figure(self._draws, variables, 8 if variables is None else 20)

    def pairs(self, variables: Any = None) -> Figure:
        """Scatter plots of pairs of `variables` by chain, with divergences."""
        return pairs_figure(self._draws, variables, 4 if variables is None else 6)

    def prior_posterior(self, variables: Any = None) -> Figure:
        """The prior of each of `variables` under its posterior."""
        most = 12 if variables is None else 30
        return prior_posterior_figure(self._design, self._draws, variables, most)

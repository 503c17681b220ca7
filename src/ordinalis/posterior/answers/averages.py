"""Predictions averaged over a population table (post-stratification), or over the data."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Floats
from ordinalis.errors import OrdinalisError
from ordinalis.model.design import Design
from ordinalis.model.tables import Groups
from ordinalis.posterior.answers.curves import extrapolation_notes
from ordinalis.posterior.answers.populations import (
    Population,
    by_columns,
    groups_phrase,
    stratum_labels,
)
from ordinalis.posterior.answers.predictions import ESTIMATES, MAX_DRAWN, Prediction, labelled_draws
from ordinalis.posterior.answers.questions import Question
from ordinalis.posterior.core.cases import Cases, require_groups
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.draws import warn_at_caller
from ordinalis.words import counted, listed

if TYPE_CHECKING:
    import xarray as xr


class Average:
    """One question about each group of `by`, whose rows are averaged within each draw."""

    def __init__(
        self,
        design: Design | None,  # a population table needs none
        parameters: Parameters,
        groups: Groups,
        options: Mapping[str, Any],
        *,
        population: Any,
        weights: str | None,
        by: Any,
    ) -> None:
        require_groups(groups)
        self.question, by = Question.asked(options, ("mean",)), by_columns(design, by, population)
        encoding = parameters.encoding
        needed = encoding.needed_columns(ignore_groups=groups != "fitted")
        self.population = Population(design, needed, by, population, weights)
        self.cases = Cases.of_table(parameters, self.population.table, groups)
        self.labels = self.question.labels(encoding)
        scope = filter(None, [self.population.words, groups_phrase(encoding, groups, by)])
        self.notes = [f"Averaged over {', '.join(scope)}.", *self._new_groups()]

    def _new_groups(self) -> list[str]:
        """Name the groups that the data lack: a misspelt one would otherwise pass unseen."""
        notes = []
        for term in self.cases.encoding.groupings if self.cases.groups == "fitted" else ():
            if unseen := self.cases.encoded[term].groups.unseen:
                notes.append(
                    f"The data have no answers from {counted(len(unseen), 'value')} of {term.name} "
                    f"({listed(list(unseen))}), so the model predicts for them as for new ones."
                )
                if (
                    self.cases.encoded[term].groups.level >= len(term.levels)
                ).all() and term.levels:
                    warn_at_caller(
                        f"No {term.name} of the population is in the data, which have "
                        f"{listed(list(term.levels))}. Check that both write them alike, or pass "
                        'groups="population".'
                    )
        return list(dict.fromkeys(notes))

    def _gather(self, reduce: Callable[[Floats], Floats], size: int) -> tuple[Floats, Bools]:
        """Return (strata, quantities, size), and which quantities each stratum's scale has."""
        out = np.zeros((len(self.population.strata), len(self.labels), size))
        present = np.zeros(out.shape[:2], bool)
        averages = self.population.averages(self.cases, self.question)
        for stratum, (_, positions, values) in enumerate(averages):
            out[stratum, positions], present[stratum, positions] = reduce(values), True
        return out, present

    def table(self, interval: float) -> pd.DataFrame:
        """Return a line for each group and quantity."""
        summarise = partial(mean_and_interval, interval=interval)
        estimates, present = self._gather(summarise, len(ESTIMATES))
        stratum, label = np.nonzero(present)
        table = self.population.strata.iloc[stratum].reset_index(drop=True)
        table[self.question.dimension] = pd.Categorical.from_codes(label, self.labels, ordered=True)
        return table.assign(**dict(zip(ESTIMATES, estimates[present].T, strict=True)))

    def draws(self, chains: int) -> "xr.DataArray":
        """Return every draw, as (chain, draw, group of `by` if any, level or quantity)."""
        strata, samples = self.population.strata, self.cases.parameters.samples
        if len(strata) * len(self.labels) * samples > MAX_DRAWN:
            raise OrdinalisError(
                f"The draws of {len(strata):,} groups are past the limit of "
                f"{MAX_DRAWN * 8 / 1e9:g} GB. Use a coarser {argument('by')}, or predict, which "
                "keeps only means and intervals."
            )
        values, labels = self._gather(lambda draws: draws, samples)[0], stratum_labels(strata)
        values = values if labels else values[0]
        labels[self.question.dimension] = np.array(self.labels, object)
        return labelled_draws(values, chains, labels, "prediction")


def rows_or_average(
    design: Design | None,
    parameters: Parameters,
    new: Any,
    groups: Groups,
    options: Mapping[str, Any],
) -> tuple[Prediction | Average, list[str]]:
    """Return the question about rows, or about their average, that `options` ask, with notes."""
    whom = {name: options.get(name) for name in ("population", "weights", "by")}
    question = {name: value for name, value in options.items() if name not in whom}
    if all(value is None for value in whom.values()):
        prediction = Prediction(design, parameters, new, groups, question)
        return prediction, extrapolation_notes(parameters.encoding, prediction.cases.encoded)
    if new is not None:
        raise OrdinalisError(
            "`new` gives a prediction for each row, so it takes no `population`, `weights` or "
            "`by`. To average over a table, give it as `population` alone."
        )
    average = Average(design, parameters, groups, question, **whom)
    return average, average.notes

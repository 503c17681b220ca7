"""A fitted questionnaire: what it keeps, and what follows from that on first use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.posterior.draws import Draws
from ordinalis.tasks.irt import tables
from ordinalis.tasks.irt.density import TraitPriors
from ordinalis.tasks.irt.fitting import thinned
from ordinalis.tasks.irt.item_fit import ItemFit
from ordinalis.tasks.irt.parameters import Measurement, Values
from ordinalis.tasks.irt.quadrature import Quadrature
from ordinalis.tasks.irt.questionnaire import Patterns, Questionnaire
from ordinalis.tasks.irt.reading import Reading, Rows

_SCORING_DRAWS = 100  # the items' uncertainty is a small part of a person's, so these are enough


@dataclass(frozen=True, eq=False)
class Analysis:
    """The model, the rows and the draws."""

    model: Measurement
    priors: TraitPriors
    reading: Reading
    rows: Rows
    draws: Draws
    evidence: Floats  # of `fitting.find_model`

    @property
    def form(self) -> Questionnaire:
        return self.model.questionnaire

    @cached_property
    def patterns(self) -> Patterns:
        """Those that the fit learnt from."""
        return self.rows.patterns.informative(len(self.form.groups))

    @cached_property
    def centre(self) -> Values:
        """One typical sample. Medians keep a skewed loading in step with its cuts."""
        names = (variable.name for variable in self.draws.variables)
        centre = {name: np.median(self.draws[name], axis=-1, keepdims=True) for name in names}
        if "correlation" in centre:  # a mean of these is a correlation matrix; a median may not be
            centre["correlation"] = self.draws["correlation"].mean(axis=-1, keepdims=True)
        return centre

    def scores_of(self, patterns: Patterns) -> tuple[Floats, Floats]:
        """Return the mean and sd of each (pattern, trait)."""
        return Quadrature(self.model, patterns, thinned(self.draws, _SCORING_DRAWS)).scores()

    @cached_property
    def scores(self) -> tuple[Floats, Floats]:
        return self.scores_of(self.rows.patterns)

    @cached_property
    def items(self) -> pd.DataFrame:
        return tables.item_table(self.form, self.draws)

    @cached_property
    def reliability(self) -> pd.Series:
        return tables.reliabilities(self.form, self.rows, *self.scores)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        mean = self.centre.get("correlation", np.ones((1, 1, 1)))[..., 0]
        return pd.DataFrame(mean, pd.Index(self.form.traits, name="trait"), self.form.traits)

    @cached_property
    def differences(self) -> pd.DataFrame:
        return tables.difference_table(self.form, self.draws)

    @cached_property
    def dif(self) -> pd.DataFrame:
        return tables.dif_table(self.model, self.draws, self.evidence)

    @cached_property
    def item_fit(self) -> ItemFit:
        return ItemFit(self.model, self.patterns, self.centre)

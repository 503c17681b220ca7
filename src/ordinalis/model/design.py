"""The design: a model's spec joined with its data, complete and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ordinalis.advice import argument
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import FormulaError, OrdinalisError
from ordinalis.formula.parser import RightHandSide
from ordinalis.io.reduction.cells import Cells, read_cells
from ordinalis.io.reduction.predictors import Use
from ordinalis.model.cuts.base import CutTraining
from ordinalis.model.encoding import Encoding, as_table
from ordinalis.model.part import Encoded
from ordinalis.model.priors.assignment import Priors, assign_priors
from ordinalis.model.priors.defaults import Defaults, Format1Defaults
from ordinalis.model.spec import ModelSpec
from ordinalis.model.terms.base import LOCATION, SCALE, Role, Training
from ordinalis.model.terms.predictor import Predictor
from ordinalis.model.variables import Variable


@dataclass(frozen=True)
class Design:
    """All that a density needs."""

    spec: ModelSpec
    cells: Cells
    encoding: Encoding
    rows: Encoded  # the cells
    priors: Priors
    variables: tuple[Variable, ...]

    @property
    def cut_group(self) -> Ints:
        """That of each cell; zeros if the cuts are shared."""
        return self.rows.cut_group

    def require_simple_sample(self, what: str, remedy: str) -> None:
        """Refuse `what` under a survey's design."""
        if self.cells.sample is not None:
            raise OrdinalisError(
                f"{what} takes the answers to be independent and equally weighted, so it would be "
                f"wrong under this survey's weights, strata or clusters. {remedy}"
            )

    def answers_by_level(self) -> Floats:
        """Return the answers at each level of each set of cuts, set after set."""
        cuts = self.encoding.cuts
        return cuts.answer_counts(self.rows[cuts], self.cells)[1]

    @property
    def uses(self) -> Mapping[str, Use]:
        """How to read a table's predictors so that they match the cells."""
        if self.spec.conventions > 1:
            return self.spec.uses
        # A fit from format 1 holds dates as labels, and numbers with their rounding noise.
        labelled = self.encoding.categories
        return {name: "labels" if name in labelled else "numbers" for name in self.spec.predictors}

    @property
    def matrix(self) -> csr_array:
        """The location's design matrix, with a row for each cell."""
        return self.rows[self.encoding.location.fixed]


def build_design(spec: ModelSpec, data: Any, *, levels: Any = None, missing: Any = None) -> Design:
    """Reduce a table, or the file at a path, to cells, and encode them."""
    return design_from_cells(spec, model_cells(spec, data, levels, missing))


def model_cells(
    spec: ModelSpec,
    data: Any,
    levels: Any,
    missing: Any,
    extra: Sequence[str] = (),
    *,
    uses: Mapping[str, Use] | None = None,
    whole: bool = True,
) -> Cells:
    """Return the cells of a model's columns, and of any `extra` ones."""
    return read_cells(
        data,
        answer=spec.answer,
        predictors=[*spec.predictors, *(name for name in extra if name not in spec.groups)],
        groups=spec.groups,
        weights=spec.weights,
        levels=levels,
        missing=missing,
        levels_by=spec.cuts.scale_column,
        uses=spec.uses if uses is None else uses,
        whole=whole,
        survey=spec.survey,
    )


def design_from_cells(spec: ModelSpec, cells: Cells) -> Design:
    """Encode `cells`. The result depends on nothing else, so a saved fit need store no more."""
    _check_levels(spec, cells)
    table, family = as_table(cells.table), spec.likelihood
    units = spec.cuts.latent_units(cells.scales[0], family.link.width)
    defaults = Format1Defaults if spec.conventions == 1 else Defaults

    def learn(role: Role, side: RightHandSide, intercept: float) -> tuple[Predictor, Any]:
        own = defaults(units.width, intercept, role.is_log)
        training = Training(role, side, table, cells.count, own, spec.priors, spec.cuts.sets_units)
        training.times = cells.times
        if not role.is_log:
            training.trims_baseline = spec.trims_baseline
            training.centres_slopes = spec.conventions > 1
        return Predictor.learn(training)

    location, location_rows = learn(LOCATION, spec.location_terms, units.centre)
    scale, scale_rows = learn(SCALE, spec.scale_terms, units.log_scale)
    cuts, cut_rows = spec.cuts.learn(
        CutTraining(family, cells, table, location, scale, spec.syntax, spec.priors)
    )
    categories = {
        name: tuple(values.categories.tolist())
        for name, values in table.items()
        if not isinstance(values, np.ndarray)
    }
    answers = cuts.answers
    encoding = Encoding(answers.cut_groups, answers.scales, spec, location, scale, cuts, categories)
    rows = Encoded(location_rows | scale_rows | {cuts: cut_rows}, cut_rows.groups.level)
    parameters = list(encoding.parameters.values())
    priors = assign_priors(parameters, spec.priors)
    return Design(spec, cells, encoding, rows, priors, tuple(map(priors.variable, parameters)))


def _check_levels(spec: ModelSpec, cells: Cells) -> None:
    levels, least = len(cells.scales[0].labels), spec.cuts.least_levels
    if levels < least:
        raise FormulaError(
            f"{type(spec.cuts).__name__} needs at least {least} answer levels, but "
            f"{spec.answer!r} has {levels}. Leave out {argument('cuts')}, or list the whole scale "
            f"in {argument('levels')}."
        )

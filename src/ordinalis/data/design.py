"""The design: a model's spec joined with its data, complete and checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.data.catalogue import list_variables
from ordinalis.data.encoding import Encoding, as_table
from ordinalis.data.priors import Priors, resolve_priors
from ordinalis.data.reduction.cells import Cells, read_cells
from ordinalis.data.terms.factors import labelled
from ordinalis.data.terms.layout import Rows
from ordinalis.data.terms.linear import learn_linear
from ordinalis.data.terms.uses import column_uses
from ordinalis.data.variables import Variable
from ordinalis.errors import FormulaError
from ordinalis.spec.cuts import VaryingCuts, cut_group, separate_group
from ordinalis.spec.model import ModelSpec


@dataclass(frozen=True)
class Design:
    """All that a density needs. Every array has one row for each cell."""

    spec: ModelSpec
    cells: Cells
    encoding: Encoding
    location: Rows
    scale: Rows
    varying: Rows
    cut_group: Ints  # zeros if the cuts are shared
    priors: Priors
    variables: tuple[Variable, ...]


def build_design(spec: ModelSpec, data: Any, *, levels: Any = None, missing: Any = None) -> Design:
    """Reduce a table, or the file at a path, to cells, and encode them."""
    return design_from_cells(spec, model_cells(spec, data, levels, missing))


def model_cells(
    spec: ModelSpec,
    data: Any,
    levels: Any,
    missing: Any,
    extra: Sequence[str] = (),
    labels: Sequence[str] = (),
    *,
    whole: bool = True,
) -> Cells:
    """Return the cells of a model's columns, and of any `extra` ones. `labels` are no numbers."""
    return read_cells(
        data,
        answer=spec.answer,
        predictors=[*spec.predictors, *(name for name in extra if name not in spec.groups)],
        groups=spec.groups,
        weights=spec.weights,
        levels=levels,
        missing=missing,
        levels_by=separate_group(spec.cuts),
        uses=column_uses(spec) | dict.fromkeys(labels, "labels"),
        whole=whole,
    )


def design_from_cells(spec: ModelSpec, cells: Cells) -> Design:
    """Encode `cells`. The result depends on nothing else, so a saved fit stores only these two."""
    _check_levels(spec, cells)
    table, count = as_table(cells.table), cells.count
    location = learn_linear(
        spec.location_terms,
        table,
        count,
        pinned=spec.pinned,
        centred=False,
        trim_baseline=spec.trims_baseline,
    )
    scale = learn_linear(spec.scale_terms, table, count, pinned=spec.pinned, centred=True)
    varying = learn_linear(spec.varying_terms, table, count, pinned=False, centred=True)

    group, names = np.zeros(len(count), dtype=np.int32), []
    if (column := cut_group(spec.cuts)) is not None:
        labels = labelled(table[column])
        group, names = labels.codes.astype(np.int32), labels.categories.tolist()
    categories = {
        name: tuple(values.categories.tolist())
        for name, values in table.items()
        if not isinstance(values, np.ndarray)
    }
    encoders = (location[0], scale[0], varying[0])
    encoding = Encoding(spec, encoders, categories, tuple(names), cells.scales)
    priors = resolve_priors(encoding)
    variables = list_variables(encoding, priors)
    return Design(
        spec, cells, encoding, location[1], scale[1], varying[1], group, priors, variables
    )


def _check_levels(spec: ModelSpec, cells: Cells) -> None:
    levels = len(cells.scales[0].labels)
    if levels < 3 and (spec.pinned or isinstance(spec.cuts, VaryingCuts)):
        raise FormulaError(
            f"{type(spec.cuts).__name__} needs at least 3 answer levels, and so two cuts, but "
            f"{spec.answer!r} has {levels}. Leave out cuts, or list the whole scale in levels."
        )

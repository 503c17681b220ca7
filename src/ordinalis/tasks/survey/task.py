"""A whole questionnaire: a preset of the ordinal model for each item."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ordinalis.data.design import design_from_cells
from ordinalis.data.levels.scales import Scale
from ordinalis.data.reading.tables import Tally, check_missing, tally
from ordinalis.data.reduction.cells import Cells, read_cells
from ordinalis.data.reduction.columns import as_labels
from ordinalis.data.values import as_list, listing, text_of
from ordinalis.errors import DataError, FormulaError
from ordinalis.model import SAMPLING, Model, require_known
from ordinalis.posterior.answers.comparisons import match_label
from ordinalis.result import Fit
from ordinalis.spec.arguments import require_choice, require_whole
from ordinalis.spec.cuts import FreeCuts, SeparateCuts
from ordinalis.spec.expressions import quote
from ordinalis.spec.model import LINKS, ModelSpec
from ordinalis.spec.priors import Prior
from ordinalis.tasks.roles import require_columns
from ordinalis.tasks.survey.item_scales import item_scales
from ordinalis.tasks.survey.paired_shares import PairedModel
from ordinalis.tasks.survey.result import SurveyFit
from ordinalis.words import listed

MAX_GROUPS = 300
MAX_ITEM_LEVELS = 101


def survey(
    data: Any,
    *,
    items: Sequence[str],
    by: str | None = None,
    respondent: str | None = None,
    top: int | None = None,
    reference: Any = None,
    levels: Any = None,
    missing: Any = None,
    weights: str | None = None,
    link: str = "logit",
    priors: Mapping[str, Prior] | None = None,
    **sampling: Any,
) -> SurveyFit:
    """Estimate each item's shares, top-box share and mean score, and how groups differ in them.

    Args:
        data: a table or the path of a file, with a column for each item.
        items: the columns of answers. A missing answer drops its row from that item alone.
        by: a column of groups, waves or conditions. Each gets its own cuts, and so its own shares.
        respondent: a column that identifies people. Their answers then vary together, which pairs
            the comparisons and allows for repeats within a group.
        top: how many of the highest levels make the top box: by default 2, or 1 on a scale of three
            levels or fewer. It never takes in the whole of a short scale.
        reference: the group with which the others are compared; by default the first.
        levels: the answers from lowest to highest, for every item or as a dict by item.
        missing, weights, link, priors: as in `Model`.
        sampling: `chains`, `draws`, `seed`, `sampler`, `threads` and `progress`, as in `Model.fit`.
    """
    require_known(survey, sampling, SAMPLING)
    require_columns(by=by, respondent=respondent, weights=weights)
    require_choice("link", link, LINKS)
    names = list(dict.fromkeys(str(item) for item in as_list(items)))
    others = [name for name in (by, respondent, weights) if name is not None]
    if not names:
        raise FormulaError("`items` must name at least one column of answers.")
    if clash := [name for name in names if name in others]:
        raise FormulaError(f"{listing(clash)} cannot be among `items` and have another role too.")
    if top is not None:
        require_whole("top", top, 1)
    check_missing(missing, [*names, *others], data)
    rows = tally(data, [*names, *others])
    if rows.table.empty:
        raise DataError("The table is empty: it has no rows of data.")
    reference = _reference_group(rows, by, reference, missing)
    try:
        scales, borrowed = item_scales(rows.table, names, levels, missing)
        read = {
            item: _read_item(rows, item, scale, by, respondent, weights, missing)
            for item, scale in scales.items()
        }
    except DataError as error:
        # One list of levels, which the advice asks for, would apply to every item.
        if len(names) > 1 and "`levels`" in str(error) and not isinstance(levels, Mapping):
            error.args = (f"{error} For one item alone, give `levels` as a dict by item.",)
        raise
    if top is not None and top >= (longest := max(len(s.labels) for s in scales.values())):
        raise FormulaError(f"`top` counts levels, so it must be below the scale's {longest}.")

    # Every item is checked before the first is fitted.
    models: dict[str, Model] = {}
    for item, cells in read.items():
        formula, cuts = f"{quote(item)} ~ 1", FreeCuts() if by is None else SeparateCuts(by)
        spec = ModelSpec(formula, None, link, "cumulative", cuts, weights, priors or {})
        design = design_from_cells(spec, cells)
        if respondent is not None and respondent in cells.table:
            models[item] = PairedModel(design, respondent)
        else:
            models[item] = Model.from_design(design)
    fits: dict[str, Fit] = {}
    for item, model in models.items():
        fits[item] = model.fit(**sampling)
        sampling["seed"] = fits[item].draws.samples.seed  # one seed repeats the whole survey
    notes = tuple(
        f"Nobody chose {listed(labels)} in {item!r}; its scale is taken from other items."
        for item, labels in borrowed.items()
    )
    return SurveyFit(fits, None if top is None else int(top), reference, notes)


def _reference_group(rows: Tally, by: str | None, reference: Any, missing: Any) -> str | None:
    if by is None:
        if reference is not None:
            raise FormulaError("`reference` names a group, so it needs `by`.")
        return None
    groups = as_labels(rows.table[by], missing=missing, repeats=rows.repeats).categories.tolist()
    if len(groups) > MAX_GROUPS:
        raise DataError(
            f"{by!r} has {len(groups):,} groups, past the limit of {MAX_GROUPS}. If it identifies "
            "people, give it as `respondent`. If it is a measurement, put it in bands."
        )
    if reference is None:
        return None
    if (found := match_label(reference, groups)) is None:
        raise DataError(
            f"`reference` must be one of {listing(groups)} in {by!r}, not {text_of(reference)!r}."
        )
    return found


def _read_item(
    rows: Tally,
    item: str,
    scale: Scale,
    by: str | None,
    respondent: str | None,
    weights: str | None,
    missing: Any,
) -> Cells:
    """Return an item's cells. They keep the respondents only if one of them answered twice."""
    if len(scale.labels) > MAX_ITEM_LEVELS:
        raise DataError(
            f"{item!r} has {len(scale.labels):,} levels, past the limit of {MAX_ITEM_LEVELS} for a "
            "survey item. If it is an identifier or a measurement, leave it out of `items`."
        )

    def read(*groups: str) -> Cells:
        options = {"weights": weights, "levels": scale.labels, "missing": missing, "levels_by": by}
        cells = read_cells(rows, answer=item, predictors=(), groups=groups, **options)
        return replace(cells, scales=(scale,) * len(cells.scales))

    if respondent is not None:
        cells = read(respondent)
        if np.bincount(cells.table[respondent].cat.codes, cells.count).max() > 1:
            return cells
    return read()

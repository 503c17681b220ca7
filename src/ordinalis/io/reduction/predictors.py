"""Read a predictor as its source declares it, and as the formula uses it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Floats
from ordinalis.errors import DataError
from ordinalis.io.levels.answers import read_answers, read_scale
from ordinalis.io.levels.codes import StrayLabels
from ordinalis.io.levels.numeric_scales import impossible_codes
from ordinalis.io.levels.rounding import denoised
from ordinalis.io.levels.scales import infer_scale
from ordinalis.io.reading.provenance import measure, value_codes
from ordinalis.io.reduction.columns import as_days, as_labels, as_predictor, coded_numbers
from ordinalis.io.reduction.times import Time, every_period
from ordinalis.io.values import as_missing, listing, number_of
from ordinalis.words import quote

# What a formula asks of a column: nothing in particular; numbers, as `log(x)` does; labels, as
# `C(x)` does; labels in order if they have one; labels that must have an order, as in `mo(x)`;
# or times, which are numbers or else labels in order.
Use = Literal["any", "numbers", "labels", "order if known", "order", "times"]
ORDERED: tuple[Use, ...] = ("order if known", "order", "times")
_NUMERIC: tuple[Use, ...] = ("any", "numbers", "times")


@dataclass(frozen=True)
class PredictorColumn:
    """A predictor's value in each row."""

    values: Any  # float64, or a categorical of text
    notes: Sequence[str] = ()
    time: Time | None = None  # what the numbers count the days of


def read_predictor(column: pd.Series, use: Use, missing: Any, repeats: Floats) -> PredictorColumn:
    """Return a column as numbers or as labels. Rows without a value hold NaN."""
    name, is_open = str(column.name), use == "any"
    if use in _NUMERIC and (timed := as_days(column, missing=missing)):
        origin = ", counted from 1970-01-01" if timed[1] == "date" else ""
        note = f"{name!r} holds {timed[1]}s, so its effect is for each day{origin}."
        return PredictorColumn(timed[0], [note], timed[1])
    if use == "numbers" and value_codes(column):
        column = coded_numbers(column, missing)
    notes: list[str] = []
    read = as_predictor(column, missing=missing, repeats=repeats, notes=notes, days=False)
    if not isinstance(read.dtype, pd.CategoricalDtype):
        numbers = read.to_numpy()
        if is_open and measure(column) == "nominal" and not np.any(numbers % 1 > 0):
            note = f"{name!r} is nominal in the file, so a factor; center() makes it a slope."
            return PredictorColumn(as_labels(read), [note])
        if use not in _NUMERIC:
            return PredictorColumn(_without_noise(numbers))
        return PredictorColumn(numbers, _question_codes(name, numbers, missing, repeats))
    labels = read.array
    if use == "numbers" and None not in (parsed := list(map(number_of, labels.categories))):
        return PredictorColumn(np.array([*parsed, np.nan], dtype=float)[labels.codes], notes)
    if is_open and measure(column) == "scale" and _are_quantities(labels, value_codes(column)):
        note = f"{name!r} is a scale in the file, so a slope; C() makes it a factor."
        return PredictorColumn(coded_numbers(column, missing).to_numpy(), [note])
    if use == "times" and (periods := every_period(labels.categories.tolist())):
        return PredictorColumn(labels.set_categories(periods, ordered=True), notes)
    if use in ORDERED:
        try:
            return _in_order(column, labels, missing, notes)
        except DataError as error:
            if isinstance(error, StrayLabels) and use != "order if known":
                raise DataError(
                    f"{name!r} holds {listing(error.labels, 50)}, which may mean no answer and "
                    f"cannot be put in order. To drop those rows, pass "
                    f"{as_missing(error.labels)}."
                    + f" To keep them, write mo({quote(name)}, levels=[...])."
                    * (use == "order")
                ) from error
            if use == "times":
                raise DataError(
                    f"The order of {name!r} is not clear from its values, "
                    f"{listing(labels.categories, 20)}. Give numbers, dates or an ordered "
                    f"categorical, and put any code for no answer in {argument('missing')}."
                ) from error
            if use == "order":
                raise DataError(
                    f"The order of {name!r} is not clear from its values, "
                    f"{listing(labels.categories, 20)}. List them from lowest to highest, as in "
                    f"C({quote(name)}, contr.poly, levels=[...]) or mo({quote(name)}, "
                    f"levels=[...]), and put any code for no answer in {argument('missing')}."
                ) from error
    return PredictorColumn(labels, notes)


def _question_codes(name: str, numbers: Floats, missing: Any, repeats: Floats) -> list[str]:
    """Stop at a code such as 999, which would flatten a slope. A lone one may be real: note it."""
    is_settled = isinstance(missing, Mapping) and name in map(str, missing)
    if is_settled or not (codes := impossible_codes(numbers)):
        return []
    is_code = np.isin(numbers, codes)
    finding = (
        f"{name!r} holds {listing(codes)}, which may mean no answer: its other values run from "
        f"{np.nanmin(numbers[~is_code]):g} to {np.nanmax(numbers[~is_code]):g}. To drop those "
        f"rows, pass {as_missing(codes)}."
    )
    if repeats[is_code].sum() > 1:
        raise DataError(f"{finding} To keep them, pass missing={{{name!r}: []}} in Python.")
    return [finding]


def _without_noise(numbers: Floats) -> Floats:
    present = ~np.isnan(numbers)
    distinct, which = np.unique(numbers[present], return_inverse=True)
    clean = numbers.copy()
    clean[present] = denoised(distinct)[which]
    return clean


def _are_quantities(labels: pd.Categorical, codes: dict[str, float]) -> bool:
    """Whether labelled codes measure something: survey tools declare even parties to be a scale.

    They do if the labels rise with them, or if they are spaced like doses, not counted off.
    """
    texts = [text for text in labels.categories if text in codes]
    with suppress(DataError):
        column = pd.Series(texts, dtype=object)
        places = read_answers(column, scale=infer_scale(texts, "")).low
        return bool(len(texts) > 1 and np.all(np.diff(places) > 0))
    return len(texts) > 2 and bool(np.diff([codes[text] for text in texts]).min() > 1)


def _in_order(
    column: pd.Series, labels: pd.Categorical, missing: Any, notes: list[str]
) -> PredictorColumn:
    """Return labels as ordered categories, with the levels that no row has."""
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    distinct = pd.Series(labels.categories, name=column.name)
    if timed := as_days(column, missing=missing):
        days = pd.Series(timed[0]).groupby(labels, observed=True).first()
        order = days.sort_values().index.tolist()
        return PredictorColumn(labels.reorder_categories(order, ordered=True), notes)
    if is_declared and (column.cat.ordered or value_codes(column)):
        present = column[labels.codes >= 0].cat.as_ordered()
        present.attrs = column.attrs
        scale = read_scale(present, missing=missing)
    else:
        try:
            scale = read_scale(distinct, whole=False)
        except DataError:
            if not is_declared or distinct.is_monotonic_increasing:
                raise
            return PredictorColumn(labels.as_ordered(), notes)  # an order that someone chose
    places = read_answers(distinct, scale=scale)
    if (places.low != places.high).any():
        raise DataError(f"{column.name!r} holds ranges.")
    # The file's own spellings stay, since formulas and new rows use them.
    spelt = dict(enumerate(scale.labels)) | dict(zip(places.low.tolist(), distinct, strict=True))
    codes = np.append(places.low, -1)[labels.codes]
    ordered = pd.Categorical.from_codes(codes, pd.Index(spelt.values(), dtype=str), ordered=True)
    return PredictorColumn(ordered, [*notes, *scale.notes])

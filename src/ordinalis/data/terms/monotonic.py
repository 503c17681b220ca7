"""Ordered predictors, whose levels are read as those of an answer are."""

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats, Ints
from ordinalis.data.capacity import MAX_COLUMNS, require_columns
from ordinalis.data.levels.answers import read_answers, read_scale
from ordinalis.data.levels.numeric_scales import far_codes
from ordinalis.data.levels.scales import infer_scale
from ordinalis.data.terms.factors import labelled, require_variation
from ordinalis.data.terms.layout import Monotonic
from ordinalis.data.terms.transforms import Values
from ordinalis.data.values import listing, number_of
from ordinalis.errors import DataError
from ordinalis.spec.expressions import quote
from ordinalis.spec.formula import MonotonicTerm


def learn_monotonic(term: MonotonicTerm, values: Values, count: Floats) -> Monotonic:
    """Find the order of a predictor's levels, and each one's share of the answers."""
    labels = labelled(values)
    require_variation(term.column, labels)
    require_columns({term.name: len(labels.categories) - 1}, MAX_COLUMNS, "The model")
    try:
        levels = _levels(term, values if isinstance(values, pd.Categorical) else labels)
    except DataError as error:
        if term.levels is not None:
            raise
        raise DataError(
            f"The order of {term.column!r} is not clear from its values, "
            f"{listing(labels.categories)}. List them from lowest to highest, as in "
            f"mo({quote(term.column)}, levels=[...]), and put any code for no answer in missing."
        ) from error
    shares = np.bincount(ranks(labels, levels, term.name), count, len(levels)) / count.sum()
    return Monotonic(term.name, term.column, levels, tuple(shares.tolist()))


def _levels(term: MonotonicTerm, labels: pd.Categorical) -> tuple[str, ...]:
    if term.levels is not None:
        return read_scale(pd.Series([], name=term.column), levels=term.levels).labels
    texts = labels.categories.tolist()
    if labels.ordered:  # as words were put when they were read, with any unused levels
        return tuple(texts)
    if stray := far_codes([n for text in texts if (n := number_of(text)) is not None]):
        raise DataError(f"{listing(stray)} may mean no answer.")
    return infer_scale(texts, term.column).labels


def ranks(values: Values, levels: tuple[str, ...], name: str) -> Ints:
    """Return each row's level, from 0. A value that is none of `levels` is an error."""
    labels = labelled(values)
    found = pd.Index(levels).get_indexer(labels.categories)
    for index in np.flatnonzero(found < 0):  # another spelling, such as "1" for "1 - Never"
        label = labels.categories[index]
        try:
            read = read_answers(pd.Series([label], name=name), levels=levels)
        except DataError:
            read = None
        if read is None or not 0 <= read.low[0] == read.high[0]:
            raise DataError(
                f"{name} has no level {label!r}: the model knows only {listing(levels)}. Correct "
                "the value, or list it in the levels of mo()."
            )
        found[index] = read.low[0]
    return found.astype(np.int32)[labels.codes]

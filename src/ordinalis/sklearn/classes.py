"""The order of a target's classes."""

from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Ints
from ordinalis.errors import DataError
from ordinalis.io.levels.answers import read_answers
from ordinalis.io.values import as_list, fold, listing

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def declared_levels(y: Any, levels: Any) -> list[Any] | None:
    """Return the classes that were given, or else those of an ordered categorical."""
    if levels is not None:
        return as_list(levels)
    kind = getattr(y, "dtype", None)
    return list(kind.categories) if isinstance(kind, pd.CategoricalDtype) and kind.ordered else None


def ordered_levels(y: Any, declared: list[Any] | None) -> Any:
    """Return the classes from lowest to highest. Words must be ones whose order is known."""
    if declared is not None:
        if len(set(declared)) < len(declared):
            raise DataError(f"{argument('levels')} lists a class twice: {listing(declared)}.")
        return np.array(declared)
    present = np.unique(y)
    if present.dtype.kind in "biuf":
        return present
    if all(fold(label) in _NUMBERS for label in present):
        return np.array(
            sorted(present, key=lambda label: _NUMBERS.index(fold(label))), present.dtype
        )
    try:
        places = read_answers(pd.Series(present, name="y"), whole=False)
    except DataError:
        if len(present) <= 2:  # either order gives a model of one against the other
            return present
        raise DataError(
            f"The order of the classes {listing(present)} is not known. Pass `levels` with them "
            "all, from lowest to highest."
        ) from None
    if (places.low < 0).any() or len(set(places.low)) < len(present):
        raise DataError(
            f"The classes {listing(present)} are not each one level of a scale. Correct them, or "
            f"pass {argument('levels')} from lowest to highest."
        )
    return present[np.argsort(places.low)]


def places_in(levels: Any, y: Any) -> Ints:
    """Return each answer's position among the levels."""
    found = pd.Index(levels).get_indexer(pd.Index(y))
    if (found < 0).any():
        raise DataError(
            f"y holds {listing(pd.unique(np.asarray(y)[found < 0]))}, but the classes are "
            f"{listing(levels)}. Pass {argument('levels')} with every class, from lowest to "
            "highest."
        )
    return np.asarray(found)

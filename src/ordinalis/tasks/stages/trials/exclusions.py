"""Leaving out the rows that a laboratory has marked."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ordinalis.advice import argument, either
from ordinalis.arrays import Bools
from ordinalis.errors import DataError
from ordinalis.io.values import Missing, as_list, fold, is_blank, listing, number_of, text_of
from ordinalis.tasks.stages.trials.sessions import words_of
from ordinalis.tasks.stages.trials.trial_headers import texts_are

_MARKS = {"yes", "y", "true", "t", "x", "exclude", "excluded", "drop", "oui", "sí", "si", "ja"}
_NO_MARKS = {"no", "n", "false", "f", "include", "included", "keep", "ok", "none", "non", "nein"}
_EXCLUDES = re.compile(r"exclu\w*|excl|drop(ped)?|omit(ted)?")
_INCLUDES = re.compile(r"inclu\w*|incl|keep|valid|use|usable|useable|complete[d]?")
_MOST_LISTED = 50


def marks_by_column(exclude: Any) -> dict[str, list[str] | None]:
    """Read `exclude`: a column, several, or a dict of the values to leave out by column."""
    if not isinstance(exclude, Mapping):
        return dict.fromkeys(map(str, as_list(exclude)))
    return {
        str(name): None if values is None else [text_of(value) for value in as_list(values)]
        for name, values in exclude.items()
    }


def is_exclusion(header: str) -> bool:
    """Whether a header is like `exclude` or `Exclusion`."""
    return any(_EXCLUDES.fullmatch(word) for word in words_of(header))


def marked_rows(column: pd.Series, marks: list[str] | None) -> Bools:
    """Return the rows that hold one of `marks`: by default a yes, a 1 or the like."""
    name = column.name
    if marks is not None:
        listed, has_blank = Missing.of(marks), any(map(is_blank, marks))
        return texts_are(column, lambda text: has_blank if is_blank(text) else listed.covers(text))
    values = [text for text in dict.fromkeys(map(text_of, column.unique())) if not is_blank(text)]
    says_keep = any(_INCLUDES.fullmatch(word) for word in words_of(str(name)))
    unclear = [text for text in values if says_keep or not (_is_mark(text) or _is_no_mark(text))]
    if unclear:
        in_python = f'exclude={{"{name}": ["{unclear[0]}"]}}'
        example = either("exclude", in_python, f'--exclude "{name}={unclear[0]}"')
        raise DataError(
            f"{name!r} holds {listing(unclear, _MOST_LISTED)}. Say which values mark a row to "
            f"leave out, as in {example}."
        )
    return texts_are(column, _is_mark)


def unheeded_marks(columns: pd.DataFrame) -> list[str]:
    """Return a note for each column like `exclude` that marks some of the rows in use."""
    notes = []
    for name, column in columns.items():
        if is_exclusion(str(name)):
            marked = texts_are(column, lambda text: not is_blank(text) and not _is_no_mark(text))
            if marked.any():
                notes.append(
                    f"The column {name!r} marks {marked.sum():,} of the rows that were used. To "
                    f"leave them out, name it in {argument('exclude')}."
                )
    return notes


def _is_mark(text: str) -> bool:
    return fold(text) in _MARKS or number_of(text) == 1


def _is_no_mark(text: str) -> bool:
    return fold(text) in _NO_MARKS or number_of(text) == 0

"""Turn a file's columns of text into numbers, with decimal points or decimal commas."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ordinalis.arrays import Bools
from ordinalis.io.values import BLANKS, NUMBER

_GROUPING = "[ '\u00a0\u202f\u2019]"
_STORED = "\x01"  # in front of a number, it fits no spelling; XML cannot hold it
_OTHER = {".": ",", ",": "."}


def _spelling(decimal: str) -> str:
    """Return the pattern of numbers with this decimal mark, perhaps with grouped thousands."""
    whole = rf"(\d*|[1-9]\d{{0,2}}((\{_OTHER[decimal]}|{_GROUPING})\d{{3}})+)"
    return rf"^[-+]?{whole}(\{decimal}\d+)?([eE][-+]?\d+)?$"


def decimal_mark(head: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """Return the mark that the first rows use for decimals, if they show it."""
    cells = {cell.strip() for row in head for cell in row if "," in cell or "." in cell}
    shown = [
        mark
        for mark in ".,"
        if any(
            re.match(_spelling(mark), c) and not re.match(_spelling(_OTHER[mark]), c) for c in cells
        )
    ]
    if len(shown) == 1:
        return shown[0]
    return "." if delimiter == "," else None


def typed_column(
    cells: pa.ChunkedArray, decimal: str | None, is_number: Bools | None = None
) -> tuple[pd.Series, str | None]:
    """Return numbers where that loses nothing, and otherwise text with its numbers respelled.

    The second result is a value such as "1.250" that could be read in two ways, if there is one.
    Cells that a workbook stores as numbers are marked in `is_number`, and are never respelled.
    """
    if is_number is not None:
        cells = pc.if_else(is_number, pc.binary_join_element_wise(_STORED, cells, ""), cells)
    encoded = cells.dictionary_encode().unify_dictionaries().combine_chunks()
    texts = pc.replace_substring(pc.utf8_trim_whitespace(encoded.dictionary), "\u2212", "-")
    texts, doubt = _respell(texts, decimal)
    texts = pc.utf8_ltrim(texts, _STORED)
    blank = pc.is_in(pc.utf8_lower(texts), pa.array(sorted(BLANKS)))
    values = _as_numbers(pc.if_else(blank, None, texts))
    if values is None:
        values = pc.if_else(pc.equal(texts, ""), None, texts)
    return values.take(encoded.indices).to_pandas(), doubt


def _respell(texts: pa.Array, decimal: str | None) -> tuple[pa.Array, str | None]:
    marked = pc.match_substring_regex(texts, rf"\d[.,]\d|^[-+]?,\d|\d{_GROUPING}\d")
    fits = {
        mark: pc.and_(marked, pc.match_substring_regex(texts, _spelling(mark))) for mark in ".,"
    }
    only = [m for m in ".," if pc.any(pc.and_not(fits[m], fits[_OTHER[m]])).as_py()]
    either = texts.filter(
        pc.and_(pc.and_(fits["."], fits[","]), pc.match_substring_regex(texts, "[.,]"))
    )
    doubt = either[0].as_py() if len(either) and len(only) != 1 and (only or not decimal) else None
    if doubt:
        return texts, doubt
    for mark in only or [decimal or "."]:
        plain = pc.replace_substring_regex(texts, rf"\{_OTHER[mark]}|{_GROUPING}", "")
        texts = pc.if_else(fits[mark], pc.replace_substring(plain, ",", "."), texts)
    return texts, None


def _as_numbers(texts: pa.Array) -> pa.Array | None:
    """Return the numbers, unless some value is text or an identifier such as 007."""
    numeric = pc.match_substring_regex(texts, rf"^({NUMBER})$")
    identifier = pc.match_substring_regex(texts, r"^0\d|^[-+]?\d{16,}$")
    if not pc.all(pc.and_not(numeric, identifier), min_count=0).as_py():
        return None
    numbers = texts.cast(pa.float64())
    values = numbers.to_numpy(zero_copy_only=False)
    fractions = texts.filter(pa.array(np.isfinite(values) & (values != np.round(values))))
    if len(pc.unique(fractions)) > len(pc.unique(fractions.cast(pa.float64()))):
        return None  # 1.1 and 1.10 may be two labels
    whole = not len(fractions) and not numbers.null_count and np.all(np.abs(values) < 2**53)
    return numbers.cast(pa.int64()) if whole else numbers

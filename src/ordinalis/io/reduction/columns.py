"""Normalise one column as a predictor, as labels or as counts, whatever type it came in."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument, either
from ordinalis.arrays import Floats, Ints
from ordinalis.errors import DataError
from ordinalis.io.levels.rounding import without_noise
from ordinalis.io.reading.provenance import value_codes, where
from ordinalis.io.reduction.spellings import merging_note, one_spelling
from ordinalis.io.reduction.times import Time, typed_days, written_days
from ordinalis.io.values import (
    Missing,
    as_missing,
    fold,
    is_blank,
    is_non_answer,
    listing,
    number_of,
    numbered,
    text_of,
)

_FEW_LABELS = 50  # among more, such as titles, "99" may be a name
# "1,200", "$5" or "10%", and an accountant's negatives, "(5)" and "5-"; but not "15.01.2024".
_AMOUNT = r"[$\u20ac\u00a3]? ?\d+(,\d\d)*([.,' ]\d{3})*([.,]\d*)? ?[%$\u20ac\u00a3]?"
_NUMBER_LIKE = re.compile(rf"[-+]?{_AMOUNT}|\({_AMOUNT}\)|{_AMOUNT}-")


def as_labels(
    column: pd.Series,
    *,
    missing: Any = None,
    repeats: Floats | None = None,
    notes: list[str] | None = None,
    exact: bool = False,
) -> pd.Categorical:
    """Return a column as labels of text: "4", never "4.0". Empty cells become NaN.

    Numbers come in numeric order and text in code-point order; a categorical keeps its own.
    `repeats` is the number of rows that each row stands for. Merged spellings are told in `notes`.
    Numbers lose their rounding noise, unless `exact`.
    """
    which, values = _factorize(column)
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    by_column = isinstance(missing, Mapping)
    may_hold_codes = by_column or min(Missing.of(missing).numbers, default=0) < -1
    # Identifiers come by the million, and whole numbers have only one spelling.
    if pd.api.types.is_integer_dtype(column.dtype) and not may_hold_codes:
        order = np.argsort(values)
        return _categorical(which, np.argsort(order), values[order].astype(str).tolist(), False)
    texts = _present_texts(column, values, missing)
    if not declared and not exact:
        _require_every_digit(column, values)
        clean = without_noise(texts)
        texts = [clean.get(text, text) for text in texts]
    if not declared:
        used = which >= 0
        counts = np.bincount(which[used], None if repeats is None else repeats[used], len(texts))
        texts, merged = one_spelling(texts, counts.tolist(), str(column.name))
        if merged and notes is not None:
            notes.append(merging_note(str(column.name), merged))
    labels = [text for text in dict.fromkeys(texts) if text]
    ordered = declared and bool(column.cat.ordered)
    # Categories in code-point order were sorted by pandas, not chosen by the user.
    if not declared or (not ordered and labels == sorted(labels)):
        numeric = all(number_of(label) is not None for label in labels)
        labels.sort(key=(lambda label: (number_of(label), label)) if numeric else None)
    place = {label: k for k, label in enumerate(labels)}
    return _categorical(which, [place.get(text, -1) for text in texts], labels, ordered)


def as_predictor(
    column: pd.Series,
    *,
    missing: Any = None,
    repeats: Floats | None = None,
    notes: list[str] | None = None,
    days: bool = True,
) -> pd.Series:
    """Return a column as float64 if it holds numbers, and otherwise as labels of text.

    Dates and durations are numbers of days, unless `days` is False.
    """
    name = str(column.name)
    if days and (timed := as_days(column, missing=missing)):
        return pd.Series(timed[0], index=column.index, name=column.name)
    numbers = _numbers(column) if _is_numeric(column) else _numbers_in_text(column, missing)
    if numbers is None:
        labels = as_labels(column, missing=missing, repeats=repeats, notes=notes)
        return pd.Series(labels, index=column.index, name=column.name)
    if codes := Missing.of(missing, name).numbers:
        if not isinstance(missing, Mapping):
            codes = _impossible(codes, numbers)
        numbers = np.where(np.isin(numbers, list(codes)), np.nan, numbers)
    if (infinite := np.isinf(numbers)).any():
        raise DataError(
            f"{name!r} holds an infinite value{where(column, infinite)}. Correct it, or leave the "
            "cell empty to drop the row."
        )
    return pd.Series(numbers + 0.0, index=column.index, name=column.name)  # -0.0 becomes 0.0


def as_days(column: pd.Series, *, missing: Any = None) -> tuple[Floats, Time] | None:
    """Return a column of dates or durations as days, and which they are. None for any other."""
    if column.dtype.kind != "O" and column.dtype.kind != "U":
        return typed_days(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    which, values = _factorize(column)
    timed = written_days(_present_texts(column, values, missing), str(column.name))
    return timed and (np.append(timed[0], np.nan)[which], timed[1])


def coded_numbers(column: pd.Series, missing: Any) -> pd.Series:
    """Return the codes behind a column's value labels. One that means no answer is an error."""
    which, values = _factorize(column)
    texts, codes = _present_texts(column, values, missing), value_codes(column)
    if stray := [text for text in texts if text and is_non_answer(text)]:
        raise DataError(
            f"{column.name!r} holds numbers, and also {listing(stray, 50)}. To drop those rows, "
            f"pass {as_missing(stray)}."
        )
    numbers = np.array([*(codes.get(text, number_of(text)) for text in texts), None], dtype=float)
    return pd.Series(numbers[which], index=column.index, name=column.name)


def as_counts(column: pd.Series, *, missing: Any = None) -> Floats:
    """Return a column of counts as float64, with NaN for an empty cell."""
    if value_codes(column):
        column = coded_numbers(column, missing)
    if _is_numeric(column):
        counts = _numbers(column)
        wrong = np.zeros(len(counts), dtype=bool)
    else:
        which, values = _factorize(column)
        texts = [*_present_texts(column, values, missing), ""]
        plain = [re.sub(r"(?<=\d),(?=\d{3}(,|$))", "", text) for text in texts]
        counts = np.array([number_of(text) for text in plain], dtype=float)[which]
        wrong = np.isnan(counts) & np.array([text != "" for text in texts])[which]
    if isinstance(missing, Mapping):
        listed = np.isin(counts, list(Missing.of(missing, str(column.name)).numbers))
        counts = np.where(listed, np.nan, counts)
    whole = np.round(counts)
    with np.errstate(invalid="ignore"):
        faults = {
            "not a number": wrong,
            "infinite": np.isinf(counts),
            "negative": counts < 0,
            "not a whole number": np.abs(counts - whole) > 1e-6,
            "too large": np.isfinite(counts) & (counts > 2**53),
        }
    found = [
        f"The count {listing(column[rows].iloc[:1])} in {column.name!r}{where(column, rows)} is "
        f"{fault}{_likewise(column[rows])}."
        for fault, rows in faults.items()
        if rows.any()
    ]
    if found:
        raise DataError(
            f"{' '.join(found)} Counts say how many times an answer was given: whole numbers from "
            "0, not shares or survey weights. Give a survey's weights as "
            f"{argument('survey_weights')}."
        )
    return whole


def _likewise(faulty: pd.Series) -> str:
    others = faulty.drop_duplicates().iloc[1:]
    return f"; likewise {listing(others)}" if len(others) else ""


def _require_every_digit(column: pd.Series, values: Any) -> None:
    """Refuse identifiers so long that floating point may have made several into one."""
    if values.dtype.kind != "f":
        return
    size = np.abs(values[np.isfinite(values)])
    if (size > 2.0 ** (np.finfo(values.dtype).nmant + 1)).any():
        raise DataError(
            f"{column.name!r} holds labels such as {size.max():.6g} as floating-point numbers, "
            "which lose their last digits, so different groups may look alike. Read or export "
            "the column as text."
        )


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _numbers(column: pd.Series) -> Floats:
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        # Through the shortest decimal, so that a float32 0.1 is the 0.1 that a CSV would hold.
        which, values = _factorize(column)
        return np.append(values.astype(str).astype(float), np.nan)[which]
    return column.to_numpy(dtype=float, na_value=np.nan)


def _factorize(column: pd.Series) -> tuple[Ints, Any]:
    """Return each row's index among the values in use (-1 where empty), and those values."""
    try:
        which, values = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    except (TypeError, NotImplementedError) as error:
        raise DataError(
            f"{column.name!r} holds lists or records; it needs one value a cell."
        ) from error
    return which, np.asarray(values.astype(object) if values.dtype.kind in "mM" else values)


def _categorical(which: Ints, places: Any, labels: list[str], ordered: bool) -> pd.Categorical:
    codes = np.append(np.asarray(places, dtype=np.int32), np.int32(-1))[which]
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype=str), ordered, validate=False)


def _present_texts(column: pd.Series, values: Any, missing: Any) -> list[str]:
    """Return each distinct value's text, or "" where it stands for nothing."""
    texts = [text_of(value) for value in values]
    absent, codes = Missing.of(missing, str(column.name)), value_codes(column)
    if not isinstance(missing, Mapping):
        # A code for a missing answer may be a real group, so its label has to agree.
        coded = [t for t in texts if absent.numbers and number_of(t) is None and is_non_answer(t)]
        words = {fold(text) for text in coded if absent.covers(text, codes.get(text))}
        absent = Missing(words=absent.words | words | _stray_codes(texts, absent.numbers))
    real = _real_blanks(texts)

    def is_absent(text: str) -> bool:
        return (is_blank(text) and text not in real) or absent.covers(text, codes.get(text))

    return ["" if is_absent(text) else text for text in texts]


def _real_blanks(texts: list[str]) -> set[str]:
    """Return the marks of an empty cell that are labels here: NA beside EU, or - beside +."""
    others = [text for text in texts if not is_blank(text)]
    if "+" in others:
        return {"-"}
    are_codes = len(others) > 1 and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)
    mostly_pairs = 2 * sum(len(text) == 2 for text in others) >= len(others)
    return {"NA"} if are_codes and mostly_pairs and not {"NO", "YES"} <= set(others) else set()


def _stray_codes(texts: list[str], codes: frozenset[float]) -> set[str]:
    """Return the codes that cannot be labels: -99 among identifiers, or 99 among a few words."""
    if not codes:
        return set()
    numbers = {text: n for text in texts if (n := number_of(text)) is not None}
    rest = [n for n in numbers.values() if n not in codes]
    words = [t for t in texts if t not in numbers and not is_blank(t) and not is_non_answer(t)]
    among_words = not rest and 1 < len(words) <= _FEW_LABELS and not any(map(numbered, words))
    unsigned = min(rest, default=0) >= 0
    return {
        fold(text)
        for text, n in numbers.items()
        if n in codes and (among_words or (n < -1 and unsigned))
    }


def _numbers_in_text(column: pd.Series, missing: Any) -> Floats | None:
    """Return the numbers of a text column that holds numbers, or None if it holds labels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if value_codes(column):  # a quantity with a few labels, such as "89 or older"
        return coded_numbers(column, missing).to_numpy()
    which, values = _factorize(column)
    texts = _present_texts(column, values, missing)
    numbers = [number_of(text) for text in texts]
    words = [text for text, n in zip(texts, numbers, strict=True) if text and n is None]
    bare = sum(number is not None for number in numbers)
    if words and bare and all(_labels_a_number(word) for word in words):
        numbers = [(numbered(text) or [None])[0] for text in texts]
    elif words:
        unclear = [word for word in words if _NUMBER_LIKE.fullmatch(word)]
        strays = [word for word in words if not re.fullmatch(r"[<>]=? ?\d+|\d+ ?(\+|- ?\d+)", word)]
        if unclear and len(unclear) == len(words):
            raise DataError(
                f"{column.name!r} holds {listing(sorted(unclear), 12)}, which cannot be read as "
                "numbers with certainty. Write them like 1234.5, without thousands separators or "
                f"units; if they are labels, {_as_labels()}."
            )
        mostly = bare > len(words) and (strays or bare > 10)
        if mostly or (bare and all(map(is_non_answer, words))):
            rows = np.isin(which, [k for k, text in enumerate(texts) if text == min(words)])
            raise DataError(
                f"{column.name!r} holds numbers, and also {listing(sorted(words), 50)}"
                f"{where(column, rows)}. Correct these, or list them in {argument('missing')}. If "
                f"all its values are labels, {_as_labels()}."
            )
        return None
    return np.array([*numbers, None], dtype=float)[which]


def _labels_a_number(text: str) -> bool:
    """Whether the text is like "7 = Very much", an end of a scale of bare digits."""
    return bool(numbered(text) and re.search(r"[-=:(]", text)) and not is_non_answer(text)


def _impossible(codes: frozenset[float], numbers: Floats) -> frozenset[float]:
    """Return the codes that cannot be real values of a predictor: -99 as an age, but not 99."""
    rest = numbers[~np.isin(numbers, list(codes)) & ~np.isnan(numbers)]
    if not len(rest):
        return frozenset()
    low, high = rest.min(), rest.max()
    return frozenset(
        code
        for code in codes
        if (code < 0 <= low and (code < -1 or high > 2)) or abs(code) > 5 * max(-low, high, 2)
    )


def _as_labels() -> str:
    return either("missing", "make the column a categorical", "write them as distinct words")

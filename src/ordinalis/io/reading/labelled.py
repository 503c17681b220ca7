"""SPSS and Stata files, with their value labels, questions and levels of measurement."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from ordinalis.errors import DataError
from ordinalis.io.reading.optional import optional_reader
from ordinalis.io.reading.provenance import PREVIEW, with_row_numbers
from ordinalis.io.reading.sheets import PREVIEW_WORDS
from ordinalis.io.values import fold, is_non_answer, number_of, text_of


def read_labelled(file: Path, encoding: str | None) -> pd.DataFrame:
    """Read SPSS or Stata, and keep what the file declares in `attrs`."""
    pyreadstat = optional_reader("pyreadstat", file)
    reader = pyreadstat.read_dta if file.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        table, about = reader(str(file), encoding=encoding)
        no_answer = {}
        if reader is pyreadstat.read_sav:
            options = {"encoding": encoding, "metadataonly": True, "user_missing": True}
            no_answer = reader(str(file), **options)[1].missing_ranges
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise DataError(f"{file.name} cannot be read: {error}") from error
    measures = {name: m for name, m in about.variable_measure.items() if m in ("nominal", "scale")}
    codes = {}
    for name, labels in about.variable_value_labels.items():
        if not pd.api.types.is_numeric_dtype(table[name].infer_objects()):
            table[name] = table[name].replace(labels)
            continue
        labels = {
            float(code): text_of(label)
            for code, label in labels.items()
            if not isinstance(code, str)  # Stata's .a to .z
            and not any(span["lo"] <= code <= span["hi"] for span in no_answer.get(name, []))
        }
        if labels:
            numbers = table[name].astype(float)
            table[name], codes[name] = _with_labels(numbers, labels, measures.get(name))
    questions = {
        name: text_of(text)
        for name, text in about.column_names_to_labels.items()
        if text and fold(text) != fold(name)
    }
    table = with_row_numbers(table)
    table.attrs = {"value_codes": codes, "measures": measures, "questions": questions}
    if (
        "Status" in codes
        and (previews := table["Status"].astype(str).str.lower().isin(PREVIEW_WORDS)).any()
    ):
        table = table[~previews]
        table.attrs["dropped"] = {PREVIEW: int(previews.sum())}
    return table


def _with_labels(
    column: pd.Series, labels: Mapping[float, str], measure: str | None
) -> tuple[Any, dict[str, float]]:
    """Return a column with its labels in place of its codes, and the code of each label.

    It is an ordered categorical if every value has a label, or the labels name categories.
    Otherwise it is a quantity: numbers as text, with labels written as "9 = Refused".
    """
    numbers = sorted({*labels, *column.dropna().unique().tolist()})
    texts = [labels.get(number, "") for number in numbers]
    spelt = {
        number: f"{text_of(number)} = {text}"
        if text and number_of(text) is None
        else text_of(number)
        for number, text in zip(numbers, texts, strict=True)
    }
    if all(texts) or _are_categories(texts, measure):
        names = [text or text_of(number) for number, text in zip(numbers, texts, strict=True)]
        names = names if len(set(names)) == len(names) else list(spelt.values())
        categories = pd.Categorical(column, numbers, ordered=True).rename_categories(names)
        return categories, dict(zip(names, numbers, strict=True))
    return column.map(spelt), {spelt[number]: number for number in labels}


def _are_categories(texts: list[str], measure: str | None) -> bool:
    """Whether codes of which only some have labels name kinds, and are not points on a scale."""
    texts = [text for text in texts if not is_non_answer(text)]
    named = [bool(text) and number_of(text) is None for text in texts]
    # A scale has labels at its ends and perhaps its middle, but never side by side.
    side_by_side = any(a and b for a, b in pairwise(named))
    if measure is not None:
        return measure == "nominal" and side_by_side
    return side_by_side and 2 * sum(named) > len(named)

"""JSON and JSON Lines. Nested keys become columns named `a.b`."""

import io
import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ordinalis.errors import DataError
from ordinalis.io.reading.dicts import column_of
from ordinalis.io.values import listing

Record = dict[str, Any]


def read_json(text: str, name: str, *, lines: bool) -> pd.DataFrame:
    """Return the table in a JSON document, or in one with a record on each line."""
    try:
        lines = lines and not text.lstrip().startswith("[")
        records, orders = (_line_records(text, name), {}) if lines else _document(text, name)
        flat = [_flattened(record, name) for record in records]
    except RecursionError:
        raise DataError(f"{name} is nested too deeply to be a table.") from None
    if not flat:
        raise DataError(f"{name} is empty.")
    keys = dict.fromkeys(key for record in flat for key in record)
    table = pd.DataFrame({key: column_of([record.get(key) for record in flat]) for key in keys})
    return table.astype({key: order for key, order in orders.items() if key in keys})


def _line_records(text: str, name: str) -> list[Record]:
    records = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            records += [{**json.loads(line)}] if line.strip() else []
        except (ValueError, TypeError) as error:
            raise DataError(f"Line {number} of {name} is not a JSON object.") from error
    return records


def _document(text: str, name: str) -> tuple[list[Record], dict[str, pd.CategoricalDtype]]:
    """Return the records, and the ordered categories of any Table Schema beside them."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # JSON Lines are often named .json
            return _line_records(text, name), {}
        raise DataError(f"{name} is not valid JSON: {error}.") from error
    orders = dict(_declared_orders(document))
    if isinstance(document, dict):
        document = _records_within(document, name)
    if not _are_records(document):
        raise DataError(f'{name} must hold a list of records, such as [{{"item": "a", "y": 3}}].')
    return document, orders


def _declared_orders(document: Any) -> Iterator[tuple[str, pd.CategoricalDtype]]:
    match document:
        case {"schema": {"fields": list(fields)}}:
            for field in fields:
                match field:
                    case {"name": name, "ordered": True, "constraints": {"enum": list(levels)}}:
                        yield name, pd.CategoricalDtype(levels, ordered=True)


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _records_within(document: Record, name: str) -> Any:
    """Find the rows in an object: under one of its keys, or laid out by column."""
    holding = [key for key, value in document.items() if _are_records(value)]
    if len(holding) > 1:
        raise DataError(
            f"{name} holds several lists of records: {listing(holding)}. Save the one to read as "
            "a file of its own."
        )
    if holding:
        return document[holding[0]]
    values = list(document.values())
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
        names, rows = document["columns"], document["data"]
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not _are_records(values):
        return None
    if all(key.isdigit() for value in values for key in value):  # as pandas writes by default
        rows = dict.fromkeys(key for value in values for key in value)
        return [{key: column.get(row) for key, column in document.items()} for row in rows]
    return [{"key": key} | record for key, record in document.items()]


def _flattened(record: Record, name: str) -> Record:
    """Join nested keys. A list of records gives a list for each of their keys."""
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            inner = {f"{key}.{k}": v for k, v in _flattened(value, name).items()}
        elif _are_records(value):
            parts = [_flattened(each, name) for each in value]
            keys = dict.fromkeys(k for part in parts for k in part)
            inner = {f"{key}.{k}": [part.get(k) for part in parts] for k in keys}
        else:
            inner = {key: value}
        if twice := flat.keys() & inner.keys():
            raise DataError(f"A record of {name} has {listing(twice)} both nested and as one key.")
        flat |= inner
    return flat

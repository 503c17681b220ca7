"""A panel with one row for each person, and a column for each item in each wave."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.errors import DataError, FormulaError
from ordinalis.io.reading.tables import Tally
from ordinalis.io.reduction.columns import as_counts
from ordinalis.io.values import as_list, listing, text_of
from ordinalis.tasks.roles import spare_name
from ordinalis.tasks.survey.reading import Roles

MAX_PEOPLE = 5_000_000  # each needs a row in each wave, even where the table counts them


def wave_columns(items: Mapping[str, Any], roles: Roles) -> dict[str, dict[str, str]]:
    """Return each item's column in each wave."""
    if roles.wave is not None:
        raise FormulaError(
            f"{argument('items')} gives each wave its own columns, so leave out {argument('wave')}."
        )
    columns = {}
    for item, own in items.items():
        if not isinstance(own, Mapping):
            names = as_list(own)
            waves = ["before", "after"] if len(names) == 2 else range(1, len(names) + 1)
            own = dict(zip(waves, names, strict=True))
        if len(set(map(str, own.values()))) < max(len(own), 2):
            raise FormulaError(
                f"In {argument('items')}, {item!r} needs a different column for each of two or "
                f"more waves, as in {{{item!r}: ['q1_before', 'q1_after']}}."
            )
        if clash := [name for name in own.values() if name in roles.others]:
            raise FormulaError(
                f"{listing(clash)} cannot be in {argument('items')} and have another role too."
            )
        columns[str(item)] = {text_of(wave): str(name) for wave, name in own.items()}
    return columns


def stacked_waves(
    rows: Tally, columns: Mapping[str, Mapping[str, str]], roles: Roles, missing: Any
) -> tuple[Tally, Roles]:
    """Return the table with a row for each person in each wave, and the roles of its columns."""
    table, taken = rows.table, [*roles.items, *roles.others]
    _refuse_missing_by_column(missing, columns)
    respondent, repeats = roles.respondent, rows.repeats
    if respondent is None:
        # A row that counts several people stands for as many different respondents.
        if roles.weights is not None:
            repeats = repeats * np.nan_to_num(as_counts(table[roles.weights], missing=missing))
        if repeats.sum() > MAX_PEOPLE:
            raise DataError(
                f"There are {repeats.sum():,.0f} people, past the limit of {MAX_PEOPLE:,} for "
                f"waves in columns. If {argument('weights')} holds survey weights, give it as "
                f"{argument('survey_weights')}."
            )
        respondent, roles = spare_name("row", [*taken, *table]), replace(roles, weights=None)
        table = table.iloc[np.arange(len(table)).repeat(repeats.astype(int))]
        table, repeats = table.assign(**{respondent: np.arange(len(table))}), np.ones(len(table))
    waves = list(dict.fromkeys(wave for own in columns.values() for wave in own))
    stacked = {name: pd.concat([table[name]] * len(waves)) for name in [*roles.others, respondent]}
    for item, own in columns.items():
        blank = table[next(iter(own.values()))].where(np.zeros(len(table), bool))
        stacked[item] = pd.concat([table[own[wave]] if wave in own else blank for wave in waves])
    wave = spare_name("wave", taken)
    long = pd.DataFrame({name: column.array for name, column in stacked.items()})
    long[wave] = pd.Categorical(np.repeat(waves, len(table)), waves, ordered=True)
    long.index = stacked[respondent].index
    long.attrs = {**rows.table.attrs, "value_codes": _value_codes(rows.table, columns)}
    roles = replace(roles, wave=wave, respondent=respondent, has_total=True)
    return replace(rows, table=long, repeats=np.tile(repeats, len(waves))), roles


def _value_codes(table: pd.DataFrame, columns: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    """Give each item the value labels of its columns."""
    codes = dict(table.attrs.get("value_codes", {}))
    for item, own in columns.items():
        codes[item] = {k: v for name in own.values() for k, v in codes.get(name, {}).items()}
    return codes


def _refuse_missing_by_column(missing: Any, columns: Mapping[str, Mapping[str, str]]) -> None:
    for item, own in columns.items() if isinstance(missing, Mapping) else ():
        if named := [name for name in own.values() if name in missing and name != item]:
            raise FormulaError(
                f"{argument('missing')} names {listing(named)}, one wave of {item!r}. Where each "
                f"wave has its own column, give {argument('missing')} as one list for all."
            )

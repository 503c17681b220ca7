"""The columns that a task is told to use, and those that it adds."""

from collections.abc import Collection
from typing import Any

from ordinalis.advice import argument
from ordinalis.errors import FormulaError


def require_columns(**roles: Any) -> None:
    """Refuse a role that is not the name of one column, and one column in two roles."""
    taken: dict[str, str] = {}
    for role, column in roles.items():
        if column is None:
            continue
        if not isinstance(column, str):
            raise FormulaError(f"{argument(role)} must name one column, not {column!r:.80}.")
        if column in taken:
            raise FormulaError(f"{column!r} cannot be both `{taken[column]}` and {argument(role)}.")
        taken[column] = role


def spare_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, with underscores added until it is none of the user's."""
    while name.casefold() in (other.casefold() for other in taken):
        name += "_"
    return name

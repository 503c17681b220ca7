"""Checks of simple arguments, for every public call."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from ordinalis.advice import spelt
from ordinalis.errors import FormulaError, OrdinalisError


def require_whole(name: str, value: Any, least: int) -> None:
    """Raise unless `value` is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise OrdinalisError(
            f"{spelt(name)} must be a whole number of at least {least}, not {value!r}."
        )


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise FormulaError(f"{spelt(name)} must be one of {', '.join(choices)}, not {value!r}.")


def require_interval(interval: Any) -> None:
    """Raise unless `interval` is the probability of a central interval."""
    if not isinstance(interval, Real) or not 0 < float(interval) < 1:
        raise OrdinalisError(
            f"{spelt('interval')} must be between 0 and 1, such as 0.9, not {interval!r}."
        )

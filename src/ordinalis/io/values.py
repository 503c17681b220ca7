"""Single values as people write them: numbers, labels, and ways of saying "no answer"."""

import datetime
import math
import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import either
from ordinalis.io.no_answer import says_no_answer
from ordinalis.words import abridged

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# What a spreadsheet shows in place of a value that it could not compute.
FAILED_CELLS = frozenset(
    {"#n/a", "#null!", "#ref!", "#div/0!", "#value!", "#name?", "#num!", "#spill!", "#calc!"}
    | {"#error!", "#nv", "#bezug!", "#wert!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#n/d"}
    | {"#\u00a1ref!", "#\u00a1div/0!", "#\u00a1valor!"}
)
BLANKS = frozenset({"", "na", "n/a", "n.a.", "<na>", "nan", "null", ".", "-", *FAILED_CELLS})

_NUMBER = re.compile(rf"{NUMBER}|[-+]?inf(?:inity)?", re.IGNORECASE)
_CODE = r"(?P<code>[-+]?\d+(?:\.\d+)?)"
_NUMBERED = [
    re.compile(pattern)
    for pattern in (
        rf"[(\[]{_CODE}[)\]]\s*[-=:.]?\s*(?P<words>\D.*)",
        rf"(?P<words>.*\D)\s*[(\[]{_CODE}[)\]]",
        rf"{_CODE}\s*\(\s*(?P<words>[^\W\d].*?)\)?",
        rf"{_CODE}\s*[-=:.)_]\s*(?P<words>[^\W\d].*)",
        rf"{_CODE} (?P<words>[^\W\d].*)",
        rf"{_CODE} = (?P<words>.+)",
        rf"(?P<words>[^\W\d]\D*?)\s*(?: - |=|:)\s*{_CODE}",
    )
]
# A true minus, an en dash, and the full-width forms that East Asian keyboards type.
_DIGITS = {0x2212: "-", 0x2013: "-"} | {ord(plain) + 0xFEE0: plain for plain in "0123456789.+-"}
_PUNCTUATION = str.maketrans("\u2018\u2019\u2212\u2013\u2014", "''---")

_MOST_MISSING = 50


def text_of(value: Any) -> str:
    """Return a value's label: "4" for 4.0, and text without stray spaces."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", " ".join(value.split()))
    if isinstance(value, float) and not value.is_integer():  # a measurement has thousands
        return repr(float(value)) if not math.isnan(value) else ""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bool | np.bool_ | int | np.integer):
        return str(value)
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return str(int(value))  # a float would round a long identifier
    if isinstance(value, Real | Decimal):
        number = float(str(value)) if isinstance(value, np.floating) else float(value)
        if math.isnan(number):
            return ""
        return str(int(number)) if number.is_integer() and abs(number) < 1e18 else repr(number)
    if isinstance(value, np.datetime64):
        return text_of(pd.Timestamp(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return text_of(value.decode(errors="backslashreplace"))
    return str(value)


def fold(text: str) -> str:
    """Return text in a form that ignores letter case, spacing and typographic punctuation."""
    return unicodedata.normalize("NFKC", text_of(text)).translate(_PUNCTUATION).casefold()


def number_of(text: str) -> float | None:
    """Return the number that the text spells, if it is nothing but a number."""
    text = text if text.isascii() else text.translate(_DIGITS)
    return float(text) if _NUMBER.fullmatch(text) else None


def numbered(text: str) -> tuple[float, str] | None:
    """Split "5 - Agree", "(5) Agree" or "Agree (5)" into number and folded words."""
    if (number := number_of(text)) is not None:
        return number, ""
    folded = fold(text)
    for pattern in _NUMBERED:
        if match := pattern.fullmatch(folded):
            return float(match["code"]), match["words"].strip()
    return None


def is_blank(text: str) -> bool:
    """Whether the text is empty, or what a program writes for an empty cell. "None" is not."""
    return text.casefold() in BLANKS


def is_non_answer(text: str) -> bool:
    """Whether the text says "Don't know", "Refused" or the like."""
    words = (numbered(text) or (0, fold(text)))[1]
    return words != "" and (words in BLANKS or says_no_answer(words))


def is_total(text: str) -> bool:
    """Whether the text is what spreadsheets call a row that sums up the others."""
    return fold(text).rstrip(":") in {"total", "totals", "grand total", "sum", "overall", "average"}


def listing(labels: Iterable[Any], most: int = 12) -> str:
    """Return the first few labels for a message, with those that are not numbers in quotes."""
    texts = [text_of(label) for label in labels]
    shown = [text if number_of(text) is not None else repr(text[:80]) for text in texts[:most]]
    return abridged(shown, len(texts), most)


def as_missing(labels: Iterable[Any]) -> str:
    """Return the argument that makes these labels mean no answer, ready to paste."""
    texts = [text_of(label) for label in labels]
    typed = shlex.quote(",".join(text.replace(",", "\\,") for text in texts[:_MOST_MISSING]))
    return either("missing", f"missing=[{listing(texts, _MOST_MISSING)}]", f"--missing {typed}")


def as_list(values: Any) -> list[Any]:
    """Return one value, several or None as a list."""
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    return list(values)


@dataclass(frozen=True)
class Missing:
    """The values that the user says mean no answer in one column."""

    numbers: frozenset[float] = frozenset()
    words: frozenset[str] = frozenset()

    @classmethod
    def of(cls, missing: Any, column: str = "") -> "Missing":
        """Read the `missing` argument: values, or a dict of values by column."""
        if isinstance(missing, Mapping):
            missing = {str(name): values for name, values in missing.items()}.get(column)
        # Empty cells are missing anyway, and "" would match the words of every bare number.
        texts = [text for value in as_list(missing) if (text := text_of(value))]
        numbers = [number_of(text) for text in texts]
        return cls(
            frozenset(number for number in numbers if number is not None),
            frozenset(fold(t) for t, n in zip(texts, numbers, strict=True) if n is None),
        )

    def covers(self, text: str, code: float | None = None) -> bool:
        """Whether a label is listed, by its words or its number (`code` in SPSS and Stata)."""
        if not self.numbers and not self.words:
            return False
        number, words = numbered(text) or (code, None)
        return fold(text) in self.words or words in self.words or number in self.numbers

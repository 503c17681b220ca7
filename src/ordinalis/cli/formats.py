"""Results as CSV and as JSON."""

import json
import math
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from ordinalis import __version__
from ordinalis.io.values import NUMBER
from ordinalis.report.result import Result
from ordinalis.words import printable

_FORMULA_START = re.compile(r"\s*[-+=@]")


def as_csv(table: pd.DataFrame) -> str:
    """Return a table with a header, in which a number that is not finite is an empty cell."""
    cells = table.replace([np.inf, -np.inf], np.nan)
    for name in cells.select_dtypes(exclude=["number", "bool"]):
        cells[name] = cells[name].map(defused, na_action="ignore")
    cells = cells.rename(columns=lambda name: defused(str(name)))  # the user names some columns
    return str(cells.to_csv(index=False, lineterminator="\n"))


def defused(text: str) -> str:
    """Return text that neither a spreadsheet nor a terminal will run. A number stays a number."""
    text = printable(text)
    is_formula = _FORMULA_START.match(unicodedata.normalize("NFKC", text))
    return f"'{text}" if is_formula and not re.fullmatch(NUMBER, text) else text


def as_json(command: str, result: Result) -> str:
    """Return one ASCII document, with each row of a table on a line of its own."""
    checks = result.checks()
    head = {
        "command": command,
        "version": __version__,
        **result.json_fields(),
        "checks": _finite({"ok": checks.ok, "problems": checks.problems, **checks.figures}),
        "read": {heading.lower(): lines for heading, lines in result.facts().items()},
    }
    fields = [f'  "{name}": {json.dumps(value)}' for name, value in head.items()]
    for name, table in result.tables().items():
        rows = ",\n".join(f"    {json.dumps(_finite(row))}" for row in table.to_dict("records"))
        fields.append(f'  "{name}": [\n{rows}\n  ]')
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _finite(record: dict[Any, Any]) -> dict[Any, Any]:
    """Replace NaN and infinities, which JSON lacks, by null."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in record.items()
    }

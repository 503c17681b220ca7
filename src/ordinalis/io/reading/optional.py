"""The readers of Excel, SPSS and Stata files, which are optional."""

from importlib import import_module
from pathlib import Path
from typing import Any

from ordinalis.errors import DataError


def optional_reader(package: str, file: Path) -> Any:
    """Import the package that reads a file, or say how to install it."""
    try:
        return import_module(package)
    except ImportError as error:
        raise DataError(
            f"Reading {file.name} needs {package}. Install it with: pip install {package}"
        ) from error

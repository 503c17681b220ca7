"""The kinds of one part of a model, by name, and their form in a saved file."""

from dataclasses import asdict
from typing import Any, Generic, TypeVar

from ordinalis.errors import FormulaError

Base = TypeVar("Base")
Kind = TypeVar("Kind", bound=type)


class Registry(dict[str, type[Base]], Generic[Base]):
    """Classes by their names, in the order of their imports."""

    def register(self, kind: Kind) -> Kind:
        """Add a class. Use it as a decorator."""
        self[kind.__name__] = kind
        return kind

    def from_json(self, stored: Any) -> Base:
        """Rebuild what `to_json` stored. Only a registered class can come out."""
        try:
            arguments = dict(stored)
            return self[arguments.pop("kind")](**arguments)
        except (KeyError, TypeError, ValueError) as error:
            raise FormulaError(f"{stored!r} does not describe one of {', '.join(self)}.") from error


def to_json(value: Any) -> dict[str, Any]:
    """Return a flat dataclass, such as a prior, as JSON data that names its class."""
    return {"kind": type(value).__name__, **asdict(value)}

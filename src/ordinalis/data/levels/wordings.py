"""Recognise standard wordings, such as "Strongly disagree" to "Strongly agree"."""

import os
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ordinalis.data.values import fold
from ordinalis.errors import DataError


@dataclass(frozen=True)
class Wording:
    """One ladder of wordings.toml."""

    name: str
    rungs: dict[str, tuple[int, str]]  # by `word_key`: height and spelling
    mirror: dict[str, str]

    def order(self, keys: Collection[str]) -> list[str] | None:
        """Sort labels from lowest to highest, if each is on a rung of its own."""
        if len({self.rungs[key][0] for key in keys if key in self.rungs}) < len(keys):
            return None
        return sorted(keys, key=self.rungs.__getitem__)

    def levels(self, keys: Collection[str]) -> list[str]:
        """Spell the labels in order, with the inner levels that their mirror images imply."""
        levels = dict(self.rungs[key] for key in keys)
        for key in sorted(self.mirror.keys() & keys):
            height, label = self.rungs[self.mirror[key]]
            if min(levels) < height < max(levels):
                levels.setdefault(height, label)
        return [levels[height] for height in sorted(levels)]


def word_key(text: str) -> str:
    """Return a label without its letter case, spaces, hyphens and final full stop."""
    return fold(text).rstrip(".").replace(" ", "").replace("_", "").replace("-", "")


def wordings() -> list[Wording]:
    """Return the user's wordings, then the built-in ones."""
    own = os.environ.get("ORDINALIS_WORDINGS")
    return (_load(Path(own)) if own else []) + _load(Path(__file__).with_suffix(".toml"))


def recognise(keys: Collection[str]) -> Wording | None:
    """Return a wording that holds all the labels, if every such wording orders them alike."""
    orders = [(wording, order) for wording in wordings() if (order := wording.order(keys))]
    if not orders or any(order != orders[0][1] for _, order in orders):
        return None
    return orders[0][0]


@cache
def _load(path: Path) -> list[Wording]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return [_wording(name, **table) for name, table in tables.items()]
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise DataError(
            f"The wordings in {path} cannot be read ({error}). Each needs a [name] and "
            'rungs = ["lowest", ..., "highest"].'
        ) from error


def _wording(name: str, rungs: list[str], mirrored: bool = False) -> Wording:
    labels = [[label.strip() for label in rung.split("|")] for rung in rungs]
    mirror: dict[str, str] = {}
    if mirrored:
        for rung, opposite in zip(labels, reversed(labels), strict=True):
            for label, image in zip(rung, opposite, strict=True):
                mirror.setdefault(word_key(label), word_key(image))
    heights = {word_key(label): (k, label) for k, rung in enumerate(labels) for label in rung}
    return Wording(name, heights, mirror)

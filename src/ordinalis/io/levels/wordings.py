"""Recognise standard wordings, such as "Strongly disagree" to "Strongly agree"."""

import os
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ordinalis.errors import DataError
from ordinalis.io.values import fold


@dataclass(frozen=True)
class Wording:
    """One ladder of wordings.toml."""

    name: str
    rungs: dict[str, tuple[int, str]]  # by `word_key`: height and spelling
    mirror: dict[str, str]
    forms: tuple[tuple[tuple[str, ...], ...], ...]  # for each level of each form, its variants

    @classmethod
    def of(
        cls,
        name: str,
        rungs: Sequence[str],
        mirrored: bool = False,
        forms: Sequence[Sequence[str]] = (),
    ) -> "Wording":
        """Read a ladder as wordings.toml writes it."""
        labels = [_variants(rung) for rung in rungs]
        mirror: dict[str, str] = {}
        if mirrored:
            for rung, opposite in zip(labels, reversed(labels), strict=True):
                for label, image in zip(rung, opposite, strict=True):
                    mirror.setdefault(word_key(label), word_key(image))
        heights = {word_key(label): (k, label) for k, rung in enumerate(labels) for label in rung}
        usual = tuple(tuple(tuple(map(word_key, _variants(r))) for r in form) for form in forms)
        if not all(key in heights for form in usual for level in form for key in level):
            raise ValueError(f"a form of {name} has a label that is on no rung")
        return cls(name, heights, mirror, usual)

    def order(self, keys: Collection[str]) -> list[str] | None:
        """Sort labels from lowest to highest, if each is on a rung of its own."""
        if len({self.rungs[key][0] for key in keys if key in self.rungs}) < len(keys):
            return None
        return sorted(keys, key=self.rungs.__getitem__)

    def levels(self, keys: Collection[str]) -> list[str]:
        """Spell the labels in order, with the inner levels that their mirror images imply."""
        levels = dict(self.rungs[key] for key in keys)
        for key in self._images(keys):
            height, label = self.rungs[key]
            if min(levels) < height < max(levels):
                levels.setdefault(height, label)
        return [levels[height] for height in sorted(levels)]

    def whole_scale(self, keys: Collection[str]) -> list[str]:
        """Spell the labels in order, with the levels and ends that nobody chose."""
        levels = dict(self.rungs[key] for key in keys)
        for key in self._images(keys) if self.mirror else self._rest_of_form(keys):
            levels.setdefault(*self.rungs[key])
        return [levels[height] for height in sorted(levels)]

    def _images(self, keys: Collection[str]) -> list[str]:
        """Return the mirror images of the labels, unless these already make a balanced scale.

        "Very unsafe", "A bit unsafe", "Fairly safe" and "Very safe" are four levels, not six.
        """
        own = sorted(self.mirror.keys() & keys, key=self.rungs.__getitem__)
        sides = [self.rungs[key][0] - self.rungs[self.mirror[key]][0] for key in own]
        below, above = sum(side < 0 for side in sides), sum(side > 0 for side in sides)
        is_balanced = below == above == 2 and sides[0] == -sides[-1]
        return [] if is_balanced else [self.mirror[key] for key in sorted(own)]

    def _rest_of_form(self, keys: Collection[str]) -> list[str]:
        """Return what the labels lack of the form that is most like them."""
        heights = {self.rungs[key][0] for key in keys}

        def found(form: Sequence[Sequence[str]]) -> int:
            return sum(any(key in keys for key in level) for level in form)

        if any(found(form) == len(form) == len(keys) for form in self.forms):
            return []
        holding = [
            form
            for form in self.forms
            if found(form) == len(keys) or heights <= {self.rungs[level[0]][0] for level in form}
        ]
        best = max(holding, key=found, default=())
        return [level[0] for level in best if not any(key in keys for key in level)]


def word_key(text: str) -> str:
    """Return a label without its letter case, spaces, hyphens and final full stop."""
    return fold(text).rstrip(".").replace(" ", "").replace("_", "").replace("-", "")


def wordings() -> list[Wording]:
    """Return the user's wordings, then the built-in ones."""
    own = os.environ.get("ORDINALIS_WORDINGS")
    return (_load(Path(own)) if own else []) + _load(Path(__file__).with_suffix(".toml"))


def is_listed(label: str) -> bool:
    """Whether some wording has this label."""
    return any(word_key(label) in wording.rungs for wording in wordings())


@cache
def _load(path: Path) -> list[Wording]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return [Wording.of(name, **table) for name, table in tables.items()]
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise DataError(
            f"The wordings in {path} cannot be read ({error}). Each needs a [name] and "
            'rungs = ["lowest", ..., "highest"].'
        ) from error


def _variants(rung: str) -> list[str]:
    return [label.strip() for label in rung.split("|")]

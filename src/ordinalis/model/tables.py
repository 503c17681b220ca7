"""Values of the parameters, as the tables that the parts of a model predict from."""

import hashlib
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.tables import add_products
from ordinalis.errors import OrdinalisError

# "fitted": a group that is new gets one draw from the population for each sample. "typical":
# effects 0, and pooled cuts at their mean probabilities. "population": averaged over new groups.
Groups = Literal["fitted", "typical", "population"]
Values = dict[str, Floats]  # by variable, each (*shape, samples)
Kept = TypeVar("Kept")

_REMEMBERED = 8_000_000  # values drawn for new groups that are kept for their next rows


class ByName(Protocol):
    """Arrays of shape (*variable.shape, samples), by name: `Draws`, or a dict."""

    def __getitem__(self, name: str, /) -> Floats: ...

    def __contains__(self, name: object, /) -> bool: ...


def padded(values: Floats) -> Floats:
    """Return doubles whose last draw is repeated up to a whole number of lanes."""
    samples = values.shape[-1]
    out = np.empty((*values.shape[:-1], -(-samples // WIDTH) * WIDTH))
    out[..., :samples], out[..., samples:] = values, values[..., -1:]
    return out


class Tables:
    """Any number of samples of a model's parameters: a posterior, a prior or assumed values.

    Variables are read when first needed, so known groups need no `sd_<g>`, and new ones no
    `effect_<g>`.
    """

    def __init__(self, values: ByName, samples: int, seed: int) -> None:
        self.values, self.samples, self.seed = values, samples, seed
        self.width = -(-samples // WIDTH) * WIDTH  # padded, for the kernels
        self._kept: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """Return `make()`, computed on the first call with this key."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def table(self, name: str, *shape: int) -> Floats:
        """Return a variable as (elements, samples), if it has this shape, where one is given.

        Single precision is kept, to save a copy.
        """

        def read() -> Floats:
            values = np.asarray(self.values[name])
            if shape and values.shape != (*shape, self.samples):
                raise OrdinalisError(
                    f"{name!r} must have the shape {(*shape, self.samples)}, not {values.shape}."
                )
            kind: Any = np.float32 if values.dtype == np.float32 else np.float64
            return np.ascontiguousarray(values, dtype=kind).reshape(-1, self.samples)

        return self.once(name, read)

    def new_group(
        self, name: str, label: str, size: int, draw: Callable[[np.random.Generator], Floats]
    ) -> Floats:
        """Return `size` numbers a sample, which depend only on the seed, `name` and `label`."""

        def seeded(label: str) -> Floats:
            digest = hashlib.sha256(ascii((self.seed, name, label)).encode()).digest()
            return draw(np.random.default_rng(int.from_bytes(digest[:16])))

        room = max(1, _REMEMBERED // (size * self.samples))
        return self.once((name, "new"), lambda: lru_cache(room)(seeded))(label)


def _add(
    out: Floats, table: Floats, starts: Ints, stops: Ints, index: Ints, weight: Floats
) -> None:
    # One set of types means one compilation.
    table = np.ascontiguousarray(table).view()
    table.flags.writeable = False
    add_products(out, table, starts.astype(np.int64), stops.astype(np.int64), index, weight)


def add_sparse(out: Floats, table: Floats, matrix: csr_array, rows: Ints) -> None:
    """Add matrix[rows] @ table."""
    if matrix.shape[1] > len(table):  # the kernel would read past its end
        raise ValueError(f"{matrix.shape[1]} columns cannot multiply {len(table)} rows")
    _add(out, table, matrix.indptr[rows], matrix.indptr[rows + 1], matrix.indices, matrix.data)


def add_groups(out: Floats, table: Floats, group: Ints, weight: Floats) -> None:
    """Add each row's weights times its group's consecutive rows of `table`."""
    terms = weight[0].size
    starts = np.arange(len(group)) * terms
    index = (group[:, None] * terms + np.arange(terms)).astype(np.int32)
    _add(out, table, starts, starts + terms, index.ravel(), weight.ravel())

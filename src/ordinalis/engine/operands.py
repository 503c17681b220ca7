"""Constant arrays for kernels to read. Kernels check no bounds, so indices are checked here."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ordinalis.arrays import Ints


class Data:
    """An array in the form that kernels read, kept alive beside its address."""

    def __init__(self, values: Any, dtype: type) -> None:
        self.array: np.ndarray = np.ascontiguousarray(values, dtype=dtype)
        self.address: int = self.array.ctypes.data


def require_shape(what: str, found: int | tuple[int, ...], needed: int | tuple[int, ...]) -> None:
    """Refuse a size or shape that is not the one that a kernel will read."""
    if found != needed:
        raise ValueError(f"{what} has size {found}, which does not match {needed}")


def checked_indices(index: ArrayLike, size: int, length: int | None = None) -> Ints:
    """Return a vector of places from 0 to size - 1, with `length` of them if that is given."""
    places = np.asarray(index)
    if places.ndim != 1 or (places.size and places.dtype.kind not in "iu"):
        raise IndexError(f"indices must be a vector of integers, not {places.dtype}{places.shape}")
    if length is not None:
        require_shape("a vector of indices", len(places), length)
    if places.size and not 0 <= places.min() <= places.max() < size:
        outside = places[(places < 0) | (places >= size)][0]
        raise IndexError(f"index {outside} is outside a vector of size {size}")
    return places.astype(np.intp, copy=False)


def index_data(index: ArrayLike, size: int, length: int | None = None) -> Data:
    """Return `checked_indices` in the form that kernels read."""
    return Data(checked_indices(index, size, length), np.uint32)


def selected_places(index: ArrayLike, size: int) -> Ints:
    """Return the places, from 0, that NumPy selects with a mask or with indices of either sign."""
    places = np.asarray(index)
    if places.dtype == bool:
        if places.shape != (size,):
            raise IndexError(f"a mask of shape {places.shape} does not fit a vector of size {size}")
        return np.flatnonzero(places)
    if places.dtype.kind == "i" and places.size and -size <= places.min() < 0:
        places = np.where(places < 0, places.astype(np.intp) + size, places)
    return checked_indices(places, size)

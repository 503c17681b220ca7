"""Numbers that differ only by the rounding of floating-point arithmetic: 0.1 and 0.3 - 0.2."""

from collections.abc import Sequence

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.io.values import number_of, text_of

_TYPED_DIGITS = 6  # single precision holds so many faithfully; a shorter number is as it was meant
_OFF_GRID = 1e-4  # of a step: single precision's error on numbers of up to about 1,000 steps
_MOST_DECIMALS = 6


def without_noise(texts: Sequence[str]) -> dict[str, str]:
    """Return, for each of the distinct texts that is a number with rounding noise, the number."""
    if not any(len(text) > _TYPED_DIGITS + 1 and "." in text for text in texts):
        return {}
    numbers = {text: n for text in texts if (n := number_of(text)) is not None and np.isfinite(n)}
    if not numbers:
        return {}
    values, which = np.unique(list(numbers.values()), return_inverse=True)
    clean = denoised(values)[which].tolist()
    return {t: text_of(new) for (t, n), new in zip(numbers.items(), clean, strict=True) if new != n}


def denoised(values: Floats) -> Floats:
    """Return sorted, distinct, finite numbers as they were before arithmetic rounded them."""
    if not len(values) or np.array_equal(values, values.round()):
        return values
    size = np.abs(values)
    # What is left when two nearly equal numbers cancel has only a few significant bits.
    is_residue = (np.frexp(values)[0] * 256 % 1 == 0) & (size < 1e-6 * size.max()) & (size < 1e-6)
    values = np.where(is_residue, 0.0, values)
    for decimals in range(_MOST_DECIMALS + 1):
        grid = values.round(decimals) + 0.0
        moved = grid != values
        if np.abs(values - grid).max() > _OFF_GRID / 10**decimals or not grid[moved].all():
            continue
        if all(float(f"{value:.{_TYPED_DIGITS}g}") != value for value in values[moved]):
            return grid
    # Off any decimal grid, as means of three are, only neighbours in the last digits are one.
    near = np.minimum(1e-13 * size[1:], 1e-9 * (values[-1] - values[0]))
    starts = np.append(True, np.diff(values) > near)
    return values[starts][np.cumsum(starts) - 1]

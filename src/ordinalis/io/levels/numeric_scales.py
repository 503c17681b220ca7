"""Scales of numbers: codes that lie far off them, and steps that nobody chose."""

import re
from collections.abc import Sequence

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.io.values import text_of

_CODE_LIKE = re.compile(r"-[789]|-?(9+[0-9]|6{2,}|7{2,}|8{2,}|5{3,})")
_NINES = [n - less for n in (99, 999, 9999, 99999, 999999) for less in (0, 1, 2)]
_PREDICTOR_CODES = [*_NINES, 77, 88, 777, 888, -7, -8, -9, -77, -88, *(-n for n in _NINES)]
_MOST_CODES = 6
_SHORT = 11  # 0 to 10
_LONGEST_FILLED = 21  # -10 to 10


def far_codes(numbers: Sequence[float]) -> list[float]:
    """Return those of the distinct numbers that look like codes for no answer."""
    values = np.sort(np.asarray(numbers, dtype=float))
    splits = [
        (bottom, len(values) - top)
        for bottom in range(_MOST_CODES + 1)
        for top in range(_MOST_CODES + 1)
        if 0 < bottom + top < len(values)
    ]
    for start, stop in sorted(splits, key=lambda split: split[1] - split[0]):
        below, scale, above = values[:start], values[start:stop], values[stop:]
        if _are_codes(below, scale) and _are_codes(above, scale):
            return [*below, *above]
    return []


def impossible_codes(numbers: Floats) -> list[float]:
    """Return the codes for no answer among a predictor's values: 999 or -9 among ages.

    A predictor may be skewed, so only the usual codes count, and only far from all other values.
    """
    is_code = np.isin(numbers, _PREDICTOR_CODES)
    rest = numbers[~is_code & ~np.isnan(numbers)]
    if not is_code.any() or len(np.unique(rest)) < 2:
        return []
    codes = np.unique(numbers[is_code])
    far = (np.abs(codes) > 5 * np.abs(rest).max()) & (np.abs(codes) > 9)
    # Among small numbers, -9 is a code only where nothing else is negative.
    signed = (codes < 0) & (rest.min() >= 0) & (2 * is_code.sum() < len(rest))
    return codes[far | signed].tolist()


def _are_codes(tail: Floats, scale: Floats) -> bool:
    """Whether the values at one end are too far from the scale to belong to it."""
    if not len(tail):
        return True
    gap = max(scale[0] - tail[-1], tail[0] - scale[-1])
    span = scale[-1] - scale[0]
    steps = np.diff(scale)
    widest = steps.max(initial=0)
    code_like = all(_CODE_LIKE.fullmatch(text_of(value)) for value in tail)
    if tail[-1] < 0 <= scale[0]:
        # A scale that is really two-sided reaches about as far down as up.
        lopsided = scale[-1] >= 2 * -tail[0] + (1 if scale[0] >= 1 else 2)
        if (lopsided and set(tail) <= {-1, -2, -3}) or (code_like and tail[-1] < -scale[-1]):
            return True
        if code_like and gap > 3 * widest:
            return True
    if _fit_a_slider(tail, scale):
        return False
    if code_like:
        outside = np.abs(tail).min() > 2 * np.abs(scale).max()
        return bool(gap > 3 * widest and (outside or (len(scale) > _SHORT and gap > span / 2)))
    if not 2 <= len(scale) <= _SHORT or widest > 2 * steps.min():
        return False
    if set(tail) <= {7, 8, 9} and scale[0] in (0, 1) and widest == 1:
        return bool(gap >= 3 or (gap == 2 and tail[-1] == 9))
    if len(scale) == 2:
        return False
    if set(tail) <= {8, 9} and tail[-1] == 9 and set(scale) <= {1, 2, 3, 4, 5}:
        return True  # five points, not all of which were chosen
    return bool(gap > 3 * span and len(tail) <= 2)


def _fit_a_slider(tail: Floats, scale: Floats) -> bool:
    """Whether the values at one end are what lopsided answers out of 10 or 100 leave there."""
    values = np.concatenate([tail, scale])
    if values.min() < 0 or values.max() > 100 or set(tail) & {97, 98, 99}:
        return False
    if tail[-1] < scale[0] or (len(scale) > 2 and not (values % 5).any()):
        return True
    # A scale with a fixed top is filled evenly up to it; a thin tail is ragged.
    steps = np.diff(scale)
    ragged = len(scale) > _SHORT and steps.max() > 2 * steps.min()
    return bool(ragged and tail[0] < 4 * scale[-1])


def unseen_steps(numbers: Sequence[float]) -> list[float]:
    """Return the inner steps of a short, evenly stepped scale that are not among the numbers."""
    values = np.sort(np.asarray(numbers, dtype=float))
    if not 2 < len(values) < _LONGEST_FILLED or np.abs(values).max() > 1e6:
        return []
    hundredths = np.round(values * 100).astype(np.int64)
    doubling = len(values) > 3 and np.array_equal(values[1:], 2 * values[:-1])
    if doubling or not np.array_equal(hundredths / 100, values):
        return []
    step = int(np.gcd.reduce(np.diff(hundredths)))
    grid = range(hundredths[0], hundredths[-1] + 1, step)
    usual = step in (50, 100) and len(grid) <= _SHORT
    if not usual and len(grid) > min(_LONGEST_FILLED, 2 * len(values) - 1):
        return []
    return [point / 100 for point in grid if point not in hundredths]

"""Shifts every seed of a test run, to show that no statistical test passes by luck.

ORDINALIS_TEST_SEED=3 gives each seed another stream of numbers: those of fits and simulations, and
those of the tests' own data. ORDINALIS_TEST_SEED=3,same-data leaves the tests' own alone, which is
all that another processor can do. Equal seeds still give equal results.
"""

import os
import sys

import numpy as np

VARIABLE = "ORDINALIS_TEST_SEED"
_number, _, _option = os.environ.get(VARIABLE, "").partition(",")
SHIFT, _SAME_DATA = int(_number or 0), {"": False, "same-data": True}[_option]

_default_rng, _SeedSequence = np.random.default_rng, np.random.SeedSequence
_paused = False


def _shifted(seed):
    caller = sys._getframe(2).f_globals.get("__name__", "")
    is_ours = caller.startswith("ordinalis.")
    # The package's own seed of 0 is a constant of an algorithm, as in a choice of rows to look at.
    is_constant = is_ours and isinstance(seed, int) and seed == 0
    is_seed = isinstance(seed, int | np.integer | list | tuple)
    if _paused or not is_seed or is_constant or (_SAME_DATA and not is_ours):
        return seed
    # NumPy pads a seed with zeros, so the shift goes first.
    return [SHIFT, *(seed if isinstance(seed, list | tuple) else [seed])]


class _ShiftedSequence(_SeedSequence):
    def __init__(self, entropy=None, **options):
        is_child = "spawn_key" in options  # whose entropy is its parent's, already shifted
        super().__init__(entropy if is_child else _shifted(entropy), **options)


def install():
    """Put the shift between every seed and NumPy, through which all random numbers pass."""
    if SHIFT:
        np.random.default_rng = lambda seed=None: _default_rng(_shifted(seed))
        np.random.SeedSequence = _ShiftedSequence


def pause(paused):
    """Leave seeds alone for a test that compares with recorded numbers, or another process's."""
    global _paused
    _paused = paused

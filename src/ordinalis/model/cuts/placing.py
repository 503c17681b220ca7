"""Putting drawn cuts on the latent line. Arrays have samples along their last axis."""

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.model.families.base import Family


def placed(family: Family, cuts: Floats, location: Floats) -> Floats:
    """Return cuts in natural terms, given those that are met at `location`."""
    return separated(cuts + location) if family.ordered else cuts + location


def separated(cuts: Floats) -> Floats:
    """Part cuts that are closer than a double can tell, so that they strictly increase."""
    cuts = cuts.copy()
    for k in range(1, cuts.shape[-2]):
        cuts[..., k, :] = np.maximum(cuts[..., k, :], np.nextafter(cuts[..., k - 1, :], np.inf))
    return cuts

"""A ranking's own priors on the sds of its effects.

It may have two items or two judges, whose sd is then nearly its prior, so these are tighter than a
regression's. On the logit scale, films and their raters in MovieLens have sds of 1.0; log scales
there and in Goodreads have sds of 0.14.
"""

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.model.priors.base import Prior
from ordinalis.model.priors.fixed import Fixed
from ordinalis.model.priors.gamma_precision import GammaPrecision
from ordinalis.model.priors.normal import HalfNormal

SHIFT = 1.5  # the scale of a half-normal, under the logit
SHADE = 0.5  # the same for what shades a comparison: the matchup, or a rater's tastes or leaning
# On raters' log scales: 95% of it lies from 0.12 to 0.6. It avoids 0, since a few raters who are
# exactly alike would give every effect a spike with a long tail.
NOISE = GammaPrecision(2, 0.08)

# Many items with about one rating each say next to nothing about their sds, and the cuts then
# follow those along a thin curved ridge, which takes minutes to sample.
_MANY_ITEMS, _FEWEST_REPEATED = 50, 5
_POLARISATION, _USUAL_POLARISATION = HalfNormal(0.25), GammaPrecision(4, 0.1)  # 0.11 to 0.3


def on_quality(ratings: Floats, width: float) -> Prior:
    """Return the prior of the items' sd, given their numbers of ratings and the link's width."""
    if len(ratings) >= _MANY_ITEMS and np.sum(1 - 1 / ratings) < _FEWEST_REPEATED:
        return Fixed(SHIFT * width)  # which gives effects the variance that the half-normal would
    return HalfNormal(SHIFT * width)


def on_polarisation(ratings: Floats) -> Prior:
    """Return that of the sd of their log scales."""
    is_thin = len(ratings) >= _MANY_ITEMS and ratings.clip(max=6).mean() < 2
    return _USUAL_POLARISATION if is_thin else _POLARISATION

"""A ranking's own priors on the sds of its effects.

It may have two items or two judges, whose sd is then nearly its prior, so these are tighter than a
regression's. On the logit scale, films and their raters in MovieLens have sds of 1.0; log scales
there and in Goodreads have sds of 0.14.
"""

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import Cells
from ordinalis.model.priors.base import Prior
from ordinalis.model.priors.fixed import Fixed
from ordinalis.model.priors.gamma_precision import GammaPrecision
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.priors.repeats import (
    NEAR_USUAL_SCALE_SD,
    USUAL_SCALE_SD,
    USUAL_SD,
    further_answers,
    repeats_among,
)
from ordinalis.tasks.rank.roles import codes, totals

SHIFT = 1.5  # the scale of a half-normal, under the logit
SHADE = 0.5  # the same for what shades a comparison: the matchup, or a rater's tastes or leaning
# On raters' log scales: 95% of it lies from 0.12 to 0.6. It avoids 0, since a few raters who are
# exactly alike would give every effect a spike with a long tail.
NOISE = GammaPrecision(2, 0.08)

_POLARISATION = HalfNormal(0.25)
_LOG_SD_OF_SDS = 0.4  # about the usual one, so that a few lucky repeats do not set it
_LOGISTIC_VARIANCE, _COARSENING = np.pi**2 / 3, 0.85  # levels keep that much of a correlation


def on_items(cells: Cells, column: str, width: float) -> tuple[Prior, Prior]:
    """Return the priors on the sds of the items' qualities, and of their log scales."""
    item = codes(cells, column)
    further, quality = further_answers(item, cells.count), HalfNormal(SHIFT * width)
    if (repeats := repeats_among(further)) == "none":
        return Fixed(round(_rough_sd(cells, item, further) * width, 2)), Fixed(USUAL_SCALE_SD)
    return quality, NEAR_USUAL_SCALE_SD if repeats == "few" else _POLARISATION


def _rough_sd(cells: Cells, item: Ints, further: Floats) -> float:
    """Return the root of the variance to expect, from its prior and the ratings that repeat."""
    level = (cells.low + cells.high) / 2
    level = level - np.average(level, weights=cells.count)
    ratings, total, squares = (totals(item, cells.count * level**power) for power in range(3))
    products = (total**2 - squares) / np.maximum(ratings * (ratings - 1), 1)
    evidence = further @ products / max(squares.sum() / ratings.sum(), 1e-12)
    standard = np.linspace(-4, 4, 200)
    variance = (USUAL_SD * np.exp(_LOG_SD_OF_SDS * standard)) ** 2
    correlation = _COARSENING * variance / (variance + _LOGISTIC_VARIANCE)
    log_weight = correlation * (evidence - further.sum() * correlation / 2) - standard**2 / 2
    return float(np.sqrt(np.average(variance, weights=np.exp(log_weight - log_weight.max()))))

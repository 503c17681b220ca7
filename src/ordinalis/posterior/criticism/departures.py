"""How strongly the data reject one effect at every cut, for each column of the table.

These are score tests, on all the coefficients that a column enters. They need one pass over the
cells, and allow for the departures of the other columns.
"""

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.model.design import Design
from ordinalis.posterior.criticism.cut_regressions import (
    CutRegressions,
    cut_bands,
    regressed_places,
)
from ordinalis.posterior.draws import Draws


def departure_p_values(design: Design, draws: Draws, column: str | None) -> dict[str, float]:
    """Return the p-value of each column that can be tested.

    In a model with too many coefficients to test at once, those of `column` come first.
    """
    encoding = design.encoding
    if "coef" not in draws or len({scale.labels for scale in encoding.scales}) > 1:
        return {}
    sources = [column.sources for column in encoding.location.coefficients]
    free = set(design.spec.varying_terms.columns)
    asked = [place for place, names in enumerate(sources) if column in names]
    bands, places = (
        cut_bands(design, with_ends=True)[0],
        regressed_places(list(design.encoding.location.coefficients), asked),
    )
    tested = sorted({name for place in places for name in sources[place]} - free)
    if len(bands) < 2 or not tested:
        return {}
    regressions = CutRegressions(design, draws, bands, places)
    departures, p_values = regressions.first_step.mean(axis=2), {}
    for name in tested:
        own = [i for i, place in enumerate(places) if name in sources[place]]
        covariance = regressions.covariance[:, :, own][:, :, :, own]
        p_values[name] = _p_value(departures[:, own], covariance)
    return p_values


def _p_value(departures: Floats, covariance: Floats) -> float:
    """Combine a test of any difference between cuts with tests that suit the likeliest ones.

    Those are a steady trend, as when a group's answers are more varied; a difference at either
    end, where the common effect says most and the data least; and one coefficient's alone.
    `departures` is (cuts, coefficients).
    """
    cuts, width = departures.shape
    steps, trend = np.diff(np.eye(cuts), axis=0), np.linspace(-1, 1, cuts)[None]
    weights = np.linalg.pinv(covariance.trace(axis1=2, axis2=3), hermitian=True).sum(axis=0)
    from_common = np.eye(cuts) - weights / weights.sum()
    tests = steps, trend, from_common[:1], from_common[-1:]
    found = [_wald(contrasts, departures, covariance) for contrasts in tests]
    if width > 1:
        each = [
            _wald(steps, departures[:, j, None], covariance[:, :, j, j, None, None])
            for j in range(width)
        ]
        found.append(min(1.0, width * min(each)))
    # Simes's rule, which holds for tests that agree as these do.
    return float((np.sort(found) * len(found) / np.arange(1, len(found) + 1)).min())


def _wald(contrasts: Floats, departures: Floats, covariance: Floats) -> float:
    from scipy.special import chdtrc

    gaps = (contrasts @ departures).ravel()
    between = np.einsum("ia,abjl,kb->ijkl", contrasts, covariance, contrasts)
    precision = np.linalg.pinv(between.reshape(gaps.size, -1), hermitian=True)
    return float(chdtrc(gaps.size, max(0.0, gaps @ precision @ gaps)))

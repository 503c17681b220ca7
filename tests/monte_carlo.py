"""Judging draws in Monte Carlo errors."""

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

FALSE_ALARM = 1e-4  # of one check, which leaves room for several in a test
_SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)


def assert_mean(draws, expected, errors=4.5):
    """`draws` is (chains, draws)."""
    values = np.asarray(draws, dtype=float)
    error = array_stats.mcse(values, chain_axis=0, draw_axis=1, method="mean")
    assert abs(values.mean() - expected) < errors * error, (values.mean(), expected, error)


def assert_clean(fit):
    assert fit.diagnose().ok, str(fit.diagnose())
    assert fit.diagnose().divergences == 0


def assert_alike(first, second):
    """Two summaries with the same rows agree within Monte Carlo error."""
    error = np.hypot(*((each.sd / np.sqrt(each.ess_bulk)).to_numpy() for each in (first, second)))
    assert (np.abs(first["mean"].to_numpy() - second["mean"].to_numpy()) < 4.5 * error).all()


def assert_same_distribution(first, second):
    """Two samplers agree on every element. Each gives a dict of (*shape, chains, draws).

    They are compared by their shares of draws below the pooled quantiles. A share is bounded, so
    its error is nearly normal, as that of a moment is not where the posterior is skewed.
    """
    scores = {}
    for name in first:
        ours, theirs = (each[name].reshape(-1, *each[name].shape[-2:]) for each in (first, second))
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            if np.ptp(pair[1]) == 0:
                np.testing.assert_array_equal(*pair)
                continue
            edges = np.quantile(np.concatenate(pair, axis=None), _SHARES)
            below = [(values < edges[:, None, None]).astype(float) for values in pair]
            share = (below[0] + below[1]).mean(axis=(1, 2)) / 2
            sizes = [array_stats.ess(each, method="mean") for each in below]
            error = np.sqrt(share * (1 - share) * (1 / sizes[0] + 1 / sizes[1]))
            difference = np.abs(below[0].mean(axis=(1, 2)) - below[1].mean(axis=(1, 2)))
            # A share of 0 has no error: a probability may round to 0 in many draws.
            scores[name, place] = np.max(difference[share > 0] / error[share > 0], initial=0)
    limit = stats.norm.isf(FALSE_ALARM / (2 * len(_SHARES) * len(scores)))
    assert {key: z for key, z in scores.items() if not z < limit} == {}


def assert_calibrated(result):
    """As `result.ok`, which a correct sampler fails once in 100, but with fewer false alarms."""
    table, simulations = result.table, len(result.ranks)
    assert table["p_adjusted"].min() > 5 * FALSE_ALARM, str(result)
    assert result.ok == (table["p_adjusted"].min() > 0.01) == ("Calibration passed" in str(result))
    least = stats.binom.ppf(FALSE_ALARM / len(table), simulations, 0.9)
    assert (table["cover_90"] * simulations).round().min() >= least

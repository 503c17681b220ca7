"""Judging draws in Monte Carlo errors."""

import numpy as np
from arviz_stats.base import array_stats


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

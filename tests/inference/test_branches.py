"""A run that is cut into branches is the same on any number of threads, and still right."""

import numpy as np
import pytest
from monte_carlo import assert_clean, assert_mean

import ordinalis as od
from ordinalis.inference import branches
from ordinalis.report.progress import ProgressBar

COUNTS = np.array([3, 20, 9, 40])
TABLE = {"y": [1, 2, 3, 4], "n": COUNTS}


@pytest.fixture
def counts(monkeypatch):
    """Let even a tiny model branch, and record into how many."""
    found, count = [], branches.branch_count
    monkeypatch.setattr(branches, "_LEAST_WORK", 1)
    monkeypatch.setattr(branches, "branch_count", lambda *a: found.append(count(*a)) or found[-1])
    return found


@pytest.mark.parametrize(("depth", "expected"), [(10, 8), (1, 2)])
def test_branches_give_the_exact_posterior_on_any_threads(counts, depth, expected):
    sampler = od.NUTS(max_depth=depth, warmup=150)
    options = {"weights": "n", "seed": 1, "draws": 1003, "sampler": sampler}
    with pytest.warns(od.CheckWarning) if depth == 1 else np.errstate():
        fits = [od.fit("y ~ 1", TABLE, threads=threads, **options) for threads in (1, 2, 3)]
    assert counts == [expected] * 3
    assert all(fit.posterior.equals(fits[0].posterior) for fit in fits)
    alpha = COUNTS + 0.25
    for level, share in enumerate(alpha / alpha.sum()):
        assert_mean(fits[0].posterior.baseline[..., level], share)


def test_a_pair_of_branches_is_one_unbroken_chain(counts):
    """With short steps, neighbouring draws are close: across the join too."""
    sampler = od.NUTS(max_depth=1, warmup=300, target_accept=0.9999)
    with pytest.warns(od.CheckWarning):
        fit = od.fit("y ~ 1", TABLE, weights="n", seed=1, draws=4000, sampler=sampler)
    assert counts == [2]
    jumps = np.square(np.diff(fit.posterior.cut.values, axis=1)).sum(axis=(0, 2))
    halves = fit.posterior.cut.values[:, :2000], fit.posterior.cut.values[:, 2000:]
    assert jumps[1999] < np.square(halves[0] - halves[1]).sum(axis=(0, 2)).mean() / 3


def test_a_divergence_stops_the_same_branches_on_any_threads(counts, monkeypatch):
    def stopped_once(request, stats, budget):
        return len(counts) == first + 1 and stats[0, 0, 0] * 1e6 % 1 < 0.6

    monkeypatch.setattr(branches.Request, "is_stopped_by", stopped_once)
    fits = []
    for threads in (1, 2, 4):
        first = len(counts)
        fits.append(od.fit("y ~ 1", TABLE, weights="n", seed=1, threads=threads))
    assert_clean(fits[0])
    assert fits[0].diagnose().attempts[0].failed == ("divergences",)
    assert all(fit.posterior.equals(fits[0].posterior) for fit in fits)


@pytest.mark.parametrize(
    ("show", "total", "said"), [(None, 900, 1), (None, 20, 0), (False, 900, 0)]
)
def test_a_slow_fit_says_so_once_with_its_cause(capsys, show, total, said):
    now = [0.0]
    with ProgressBar(show, clock=lambda: now[0]) as bar:
        for done in range(1, 10):
            now[0] += 1
            bar("Sampling", done, total, lambda: "The cause.")
    assert capsys.readouterr().err.count("needs about 15 minutes more. The cause.") == said

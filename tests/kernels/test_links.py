import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import special

import ordinalis as od
from ordinalis.engine import functions
from ordinalis.engine.graph import ONE, Node
from ordinalis.engine.program import Graph, Program
from ordinalis.model.families.adjacent_likelihood import AdjacentRanges
from ordinalis.model.families.intervals import OPEN, Intervals, LogitIntervals, Odds
from ordinalis.model.links.base import LINKS

TAILS = {
    "logit": (lambda x: 1 / (1 + mp.exp(-x)), lambda x: 1 / (1 + mp.exp(x))),
    "probit": (mp.ncdf, lambda x: mp.ncdf(-x)),
    "cloglog": (lambda x: -mp.expm1(-mp.exp(x)), lambda x: mp.exp(-mp.exp(x))),
    "loglog": (lambda x: mp.exp(-mp.exp(-x)), lambda x: -mp.expm1(-mp.exp(-x))),
    "cauchit": (lambda x: mp.atan2(1, -x) / mp.pi, lambda x: mp.atan2(1, x) / mp.pi),
}


def exact_log_probabilities(link, lower, upper, location):
    below, above = TAILS[link]
    low, high = lower - location, upper - location
    middle = above(low) - above(high) if low > 0 else below(high) - below(low)
    return [mp.log(below(low)), mp.log(middle), mp.log(above(high))]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("location", [-40, -12, -2.5, -0.3, 0, 0.7, 4, 12, 40])
@pytest.mark.parametrize("gap", [1e-12, 3e-6, 2e-5, 0.01, 2, 30])
def test_log_probabilities_are_exact_everywhere(link, location, gap):
    if "loglog" in link and abs(location) + gap > 35:
        location, gap = location / 4, min(gap, 5)  # the exact value would take forever
    with mp.workdps(60):
        expected = exact_log_probabilities(link, mp.mpf(0), mp.mpf(gap), location)
    found = od.log_probabilities_from_cuts([0, gap], location=location, link=link)
    assert_allclose(found, np.array(expected, dtype=float), rtol=1e-9, atol=1e-13)


@pytest.mark.parametrize("link", [*LINKS, "quick logit"])
@pytest.mark.parametrize("location", [-800, -40, -3, 0.2, 40, 800])
@pytest.mark.parametrize("level", range(3))
def test_the_likelihood_and_its_gradient_are_exact_in_the_tails(link, location, level):
    if "loglog" in link:
        location = np.clip(location, -12, 12)
    point, bounds = Node(3), np.array([[OPEN, 0, 0], [0, 1, 0], [1, OPEN, 0]])[[level]]
    cuts, where, weight = point[:2], point[2], np.ones(1)
    gap = cuts[1] - cuts[0]
    if link == "quick logit":
        lookup = (where, Odds(where), np.zeros(1, int))
        terms = [LogitIntervals(bounds, weight, (cuts, Odds(cuts)), [lookup])]
        terms += [functions.log_one_minus_decay(gap)] * (level == 1)
    else:
        terms = [Intervals(LINKS[link], bounds, weight, (where, [0]), cuts, gap, (ONE, [0]))]
    value, gradient = Program(Graph(point, terms)).evaluate(np.array([[-1.0, 1.0, location]]))

    def exact(*arguments):
        return exact_log_probabilities(link.split()[-1], *arguments)[level]

    with mp.workdps(60):
        at = (mp.mpf(-1), mp.mpf(1), mp.mpf(float(location)))
        slopes = [float(mp.diff(exact, at, order)) for order in np.eye(3, dtype=int).tolist()]
        assert_allclose(value[0], float(exact(*at)), rtol=1e-11, atol=1e-13)
    assert_allclose(gradient[0], slopes, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    "cuts",
    [[-1, 0.3, 2, 0.5], [-6, -6.2, 6.1, 6], [-30, 1, -1, 40], [-35, -35, -35, 1], [35, 0, -35, 0]],
)
@pytest.mark.parametrize(("low", "high"), [(0, 0), (2, 2), (4, 4), (1, 3), (3, 4)])
def test_the_adjacent_likelihood_and_its_gradient_are_exact_in_the_tails(link, cuts, low, high):
    def exact(*point):
        below, above = TAILS[link]
        masses = [mp.mpf(1)]
        for cut in point[:4]:
            x = (cut - point[4]) * point[5]
            masses.append(masses[-1] * above(x) / below(x))
        return 3 * mp.log(sum(masses[low : high + 1]) / sum(masses))

    x, bounds, point = Node(6), np.array([[low, high, 4, 0]]), [*cuts, 0.2, 1.1]
    term = AdjacentRanges(LINKS[link], bounds, np.array([3.0]), (x[4], [0]), x[:4], (x[5], [0]))
    value, gradient = Program(Graph(x, [term])).evaluate(np.array([point]))
    with mp.workdps(60):
        at = tuple(map(mp.mpf, point))
        slopes = [float(mp.diff(exact, at, order)) for order in np.eye(6, dtype=int).tolist()]
        assert_allclose(value[0], float(exact(*at)), rtol=1e-11, atol=1e-13)
    assert_allclose(gradient[0], slopes, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("link", ["cloglog", "loglog"])
def test_an_adjacent_level_whose_log_odds_overflow_just_drops_out(link):
    x, bounds = Node(3), np.array([[1, 1, 3, 0]])
    term = AdjacentRanges(LINKS[link], bounds, np.ones(1), (ONE, [0]), x, (ONE, [0]))
    values, gradients = Program(Graph(x, [term])).evaluate(
        np.array([[-50.0, 1, 50], [-900, 1, 900]])
    )
    assert_allclose(values[1], values[0])
    assert_allclose(gradients[1], gradients[0], atol=1e-15)


def test_known_values_in_the_tails():
    assert_allclose(od.log_probabilities_from_cuts([-1, 1], -40)[1:], [-39.145413, -41], atol=1e-6)
    probit = od.log_probabilities_from_cuts([-1, 1], -40, link="probit")
    assert_allclose(probit[1:], [-765.083157, -845.133105], atol=1e-6)


def test_colliding_cuts_keep_their_level():
    assert od.log_probabilities_from_cuts([0, 1e-12])[1] == pytest.approx(-29.017315, abs=1e-6)


def test_the_scale_divides():
    found = od.probabilities_from_cuts([-1, 1], scale=2, link="probit")
    assert_allclose(found, [0.3085, 0.3829, 0.3085], atol=5e-5)


@pytest.mark.parametrize("link", LINKS)
@given(st.lists(st.floats(-12, 0), min_size=2, max_size=9))
def test_cuts_and_probabilities_determine_each_other(link, log_weights):
    shares = special.softmax(log_weights)
    cuts = od.cuts_from_probabilities(shares, link=link)
    assert_allclose(od.probabilities_from_cuts(cuts, link=link), shares, rtol=1e-7)


@pytest.mark.parametrize("link", LINKS)
def test_empty_levels_keep_their_zeros(link):
    shares = [[0, 0, 0.4, 0.6, 0], [0.2, 0, 0.8, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 1]]
    cuts = od.cuts_from_probabilities(shares, link=link)
    assert_allclose(od.probabilities_from_cuts(cuts, link=link), shares, rtol=1e-9)
    moved = od.probabilities_from_cuts(cuts[0], [[1], [2]], [2, 3], link=link)
    assert_allclose(moved[1, 1, 2:4], od.probabilities_from_cuts(cuts[0, 2], 2, 3, link=link))


def test_conversions_broadcast():
    found = od.probabilities_from_cuts([-1, 0, 2], location=[[0.0], [1.0]], scale=[1, 2, 3])
    assert found.shape == (2, 3, 4)
    assert_allclose(found[1, 2], np.diff(special.expit([-np.inf, -2 / 3, -1 / 3, 1 / 3, np.inf])))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: od.cuts_from_probabilities([0.5, 0.6]), "summing to 1"),
        (lambda: od.probabilities_from_cuts([1, 0]), "increasing"),
        (lambda: od.probabilities_from_cuts([0], scale=0), "positive"),
        (lambda: od.probabilities_from_cuts([0, np.nan]), "missing"),
        (lambda: od.probabilities_from_cuts([0], np.inf), "finite"),
        (lambda: od.probabilities_from_cuts([np.inf, 0]), "increasing"),
        (lambda: od.probabilities_from_cuts([0], [0, 1], [1, 2, 3]), "equally many"),
        (lambda: od.probabilities_from_cuts([0], link="identity"), "probit"),
    ],
)
def test_bad_conversions_are_refused(call, message):
    with pytest.raises(od.OrdinalisError, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "exact", "grid"),
    [
        ("exp", np.exp, np.linspace(-700, 700, 2001)),
        ("log", np.log, np.r_[np.geomspace(1e-300, 1e300, 999), np.linspace(0.5, 2, 999)]),
        ("softplus", lambda x: np.logaddexp(0, x), np.linspace(-600, 600, 4001)),
        ("log_one_minus_decay", lambda x: np.log(-np.expm1(-x)), np.geomspace(1e-200, 1, 999)),
        ("log_gamma", special.gammaln, np.r_[np.geomspace(1e-3, 0.9), np.geomspace(3, 1e12)]),
    ],
)
def test_elementary_functions_match_numpy(name, exact, grid):
    assert_allclose(getattr(functions, name).of(grid), exact(grid), rtol=2e-12)


def test_elementary_functions_keep_their_limits():
    assert_allclose(functions.exp.of([-np.inf, -800, 800, np.nan]), [0, 0, np.inf, np.nan])
    assert_allclose(functions.log.of([0, -1, np.inf, np.nan]), [-np.inf, np.nan, np.inf, np.nan])

"""The model of od.irt, against sums by brute force, finite differences and calibration."""

from dataclasses import replace

import numpy as np
import pytest
from differences import assert_gradient_matches, jacobian
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp
from simulated_items import answers, chances, usual_items
from trait_calibration import KINDS, calibrate

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.io.levels.scales import ranked_scale
from ordinalis.model.families.base import FAMILIES
from ordinalis.model.links.base import LINKS
from ordinalis.tasks.irt import fitting, likelihood
from ordinalis.tasks.irt.anchors import choose_free
from ordinalis.tasks.irt.density import Density, TraitPriors
from ordinalis.tasks.irt.parameters import Measurement
from ordinalis.tasks.irt.pilot import values_at
from ordinalis.tasks.irt.quadrature import Quadrature
from ordinalis.tasks.irt.questionnaire import Item, Patterns, Questionnaire


def case(rng, levels, traits=1, groups=1, family="cumulative", people=40, loading=None):
    """Return a density with answers from its own items, and a point near its start."""
    trait_of = np.arange(len(levels)) * traits // len(levels)
    scales = [ranked_scale(list(map(str, range(k))), "") for k in levels]
    items = tuple(Item(f"q{j}", "", scales[j], trait_of[j]) for j in range(len(levels)))
    names = tuple("abc"[:traits]), tuple("xyz"[:groups])
    form = Questionnaire(items, names[0], FAMILIES[family](LINKS["logit"]), None, names[1])
    loadings = rng.uniform(1, 2, len(levels)) if loading is None else np.full(len(levels), loading)
    cuts = [np.linspace(-2, 2, k + 1)[1:-1] * a for k, a in zip(levels, loadings, strict=True)]
    locations = np.outer(rng.normal(size=people), loadings)
    table = answers(rng, locations, cuts, family).to_numpy().T - 1
    table[rng.random(table.shape) < 0.15] = -1
    patterns = Patterns.of_rows(table, np.arange(people) % groups, rng.integers(1, 3, people))[0]
    freed = (rng.random((2, len(levels), groups)) < 0.5) & (np.arange(groups) > 0)
    model = Measurement(form, freed, patterns.group_shares)
    density = Density(model, patterns, TraitPriors.of({}, form), loadings)
    start = density.prior()[0].start
    return density, start + 0.2 * rng.normal(size=len(start))


def sums_at(density, point):
    return Quadrature(density.model, density.patterns, values_at(density.prior()[0], point[None]))


def brute_force(sums, nodes):
    """Return the log likelihood, and each pattern's mean of the first trait, on a full grid."""
    model, patterns = sums.model, sums.patterns
    form, values = model.questionnaire, {k: v[..., 0] for k, v in sums.values.items()}
    size, axis = len(form.traits), np.linspace(-8, 8, nodes)
    index = np.indices((nodes,) * size).reshape(size, -1)
    shift, ratio = np.zeros(model.freed.shape[1:]), np.ones(model.freed.shape[1:])
    shift[model.freed[0]], ratio[model.freed[1]] = values.get("shift"), values.get("loading_ratio")
    terms = np.empty((len(patterns), nodes**size))
    for group in range(len(form.groups)):
        mean = values["trait_mean"][group] if "trait_mean" in values else np.zeros(size)
        sd = values["trait_sd"][group] if "trait_sd" in values else np.ones(size)
        normal = stats.multivariate_normal(mean, values.get("correlation", 1) * np.outer(sd, sd))
        own = patterns.group == group
        terms[own] = normal.logpdf(axis[index].T) + size * np.log(axis[1] - axis[0])
        for j, cuts in enumerate(np.split(values["cut"], form.sets.first[1:])):
            location = values["loading"][j] * ratio[j, group] * axis + shift[j, group]
            table = np.c_[chances(location, cuts, form.family.name), np.ones(nodes)].clip(1e-300)
            terms[own] += np.log(table.T)[patterns.answers[j, own]][:, index[form.trait_of[j]]]
    totals = logsumexp(terms, axis=1)
    return totals @ patterns.count, np.exp(terms - totals[:, None]) @ axis[index[0]]


def sampled_log_likelihood(density, rule, point):
    graphs = density.target(rule).density, density.prior()[0].density
    return np.subtract(*(Program(graph).evaluate(point[None])[0][0] for graph in graphs))


@given(
    st.lists(st.integers(2, 6), min_size=3, max_size=9),
    st.integers(1, 3),
    st.sampled_from(["cumulative", "adjacent"]),
    st.integers(1, 10_000),
)
def test_one_trait_is_summed_out_exactly(levels, groups, family, seed):
    density, point = case(np.random.default_rng(seed), levels, groups=groups, family=family)
    sums = sums_at(density, point)
    expected, means = brute_force(sums, 400)
    found = sampled_log_likelihood(density, sums.suited(), point)
    assert abs(found - expected) < 1e-3 * density.patterns.count.sum()
    assert_allclose(sums.scores()[0][:, 0], means, atol=1e-3)


@pytest.mark.parametrize(("items", "loading"), [(150, 4.0), (3, 12.0)], ids=["long", "sharp"])
def test_the_nodes_follow_a_long_or_sharp_test(items, loading):
    density, point = case(np.random.default_rng(1), [4] * items, loading=loading)
    sums = sums_at(density, point)
    expected, rule = brute_force(sums, 2000)[0], sums.suited()
    error = abs(sampled_log_likelihood(density, rule, point) - expected)
    assert error < 0.05
    usual = replace(rule, step=0.4, middle=0 * rule.middle, reach=0 * rule.reach + 15)
    assert abs(sampled_log_likelihood(density, usual, point) - expected) > 2 * error


def test_shared_rows_and_shards_change_nothing(monkeypatch):
    density, point = case(np.random.default_rng(2), [2] * 17, people=3000)
    rule = sums_at(density, point).suited()
    monkeypatch.setattr(likelihood, "_CHUNK", 700)
    quick = Program(density.target(rule).density).evaluate(point[None])
    monkeypatch.setattr(likelihood, "_CHUNK", 10_000)
    monkeypatch.setattr(likelihood, "_MOST_MERGES", 0)
    plain = Program(density.target(rule).density).evaluate(point[None])
    assert_allclose(np.c_[quick], np.c_[plain], rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize(("traits", "nodes"), [(2, 81), (3, 41)])
def test_correlated_traits_match_a_full_grid(traits, nodes):
    density, point = case(np.random.default_rng(3), [3] * 3 * traits, traits, people=30)
    point[-traits * (traits - 1) // 2 :] = 1.5  # correlations of 0.6 to 0.8
    sums = sums_at(density, point)
    (expected, means), rule = brute_force(sums, nodes), sums.covering(1.5)
    plain, corrected = (sums.log_likelihood(rule, corrected=c)[0] - expected for c in (False, True))
    assert abs(plain) < 5e-3 * density.patterns.count.sum()
    assert abs(corrected) < 3e-4 * density.patterns.count.sum()
    assert sampled_log_likelihood(density, rule, point) == pytest.approx(expected + plain)
    assert_allclose(sums.scores()[0][:, 0], means, atol=0.01)


@pytest.mark.parametrize(
    ("traits", "family"), [(1, "cumulative"), (1, "adjacent"), (3, "cumulative")]
)
def test_the_gradient_matches_differences(traits, family):
    density, point = case(np.random.default_rng(4), [2, 3, 5, 4, 3, 2], traits, 2, family)
    rule = replace(sums_at(density, point).covering(1.5), passes=12)
    assert_gradient_matches(Program(density.target(rule).density), point)


def test_the_prior_is_the_one_stated():
    density, point = case(np.random.default_rng(5), [3, 4, 2])
    prior = density.prior()[0]

    def natural(points):
        values = values_at(prior, points)
        cuts = np.split(values["cut"].T, [2, 5], axis=1)
        baselines = values["loading"] * values["baseline_trait"]
        shares = [p[:, :-1] for p in map(od.probabilities_from_cuts, cuts, baselines)]
        return np.hstack([values["loading"].T, values["baseline_trait"].T, *shares])

    def excess(at):
        loading, baseline, *shares = np.split(natural(at[None])[0], [3, 4, 6, 9])
        stated = stats.multivariate_t.logpdf(loading, np.zeros(3), 1.75**2 * np.eye(3), 5)
        stated += stats.norm.logpdf(baseline[0])
        stated += sum(stats.dirichlet.logpdf(p, [1 / (len(p) + 1)] * (len(p) + 1)) for p in shares)
        stated += np.linalg.slogdet(jacobian(natural, at))[1]
        return Program(prior.density).evaluate(at[None])[0][0] - stated

    assert excess(point) == pytest.approx(excess(1.5 * point), abs=1e-5)


def test_a_mirrored_trait_is_turned_back():
    density, point = case(np.random.default_rng(6), [3] * 4, traits=2)
    mirrored = point.copy()
    mirrored[[0, 1, 4, -1]] *= -1  # the first trait's loadings and baseline, and the correlation
    target = density.target(sums_at(density, point).suited())
    for graph, run in ((target.report, Program.output), (target.density, Program.evaluate)):
        found = run(Program(graph), np.array([point, mirrored]))
        assert_allclose(*(found if run is Program.output else found[0]))


def test_anchors_are_the_majority_even_where_the_others_pull_the_average():
    # Only the departures' differences are measured: their common part is the groups' difference.
    truth, centring = np.array([1.0, 1, 1, 0, 0, 0, 0, 0]), np.eye(8) - 1 / 8
    covariance = np.linalg.inv(400 * centring + np.eye(8))
    mean = covariance @ (400 * centring @ truth)
    free, evidence = choose_free(mean, covariance, np.ones(8), np.zeros(8, int))
    assert free.tolist() == (truth > 0).tolist()
    assert_allclose(evidence.mean, truth, atol=0.01)
    assert evidence.chance[:3].min() > 0.99 > 0.05 > evidence.chance[3:].max()


def test_a_rough_rule_is_refined_or_else_fails_the_checks(monkeypatch):
    rng = np.random.default_rng(7)
    loadings, cuts = usual_items(rng, 8)
    data = answers(rng, np.outer(rng.normal(size=300), loadings), cuts)
    monkeypatch.setattr(fitting, "_FINENESS", (0.35, 1.0))
    assert od.irt(data, list(data), draws=400, seed=1, threads=1).diagnose().ok
    monkeypatch.setattr(fitting, "_FINENESS", (0.35,))
    with pytest.warns(od.CheckWarning, match="Summing over the traits"):
        fit = od.irt(data, list(data), draws=50, seed=1, threads=1)
    assert "integration" in fit.diagnose().failed


def test_ranks_of_the_truth_are_uniform():
    _, p_values, _ = calibrate(replace(KINDS["graded"], people=80), 30, seed=1, draws=50)
    assert p_values.min() > 5e-4

"""Each density against finite differences, and each prior against a plain transcription."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from differences import assert_gradient_matches, jacobian
from model_kinds import KINDS, design_of, design_of_kind, survey
from numpy.testing import assert_allclose
from scipy import stats

import ordinalis as od
from ordinalis.engine.functions import log
from ordinalis.engine.graph import Node
from ordinalis.engine.program import Graph, Program
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.cuts import varying
from ordinalis.model.density.cut_sets import CutValues, Sets
from ordinalis.model.density.target import split_variables
from ordinalis.model.families.cumulative import Cumulative
from ordinalis.model.links.logit import LOGIT

LINKS = ["logit", "probit", "cloglog", "loglog", "cauchit"]
COMBINATIONS = [
    (kind, family, link)
    for kind in KINDS
    for family in ["cumulative", "sequential", "adjacent"][: 1 if kind == "pinned" else 3]
    for link in (LINKS if family == "cumulative" else LINKS[:2])
]


def near_start(target, seed=0):
    return target.start + np.random.default_rng(seed).normal(0, 0.2, len(target.start))


@pytest.mark.parametrize(("kind", "family", "link"), COMBINATIONS)
def test_gradients_match_differences(kind, family, link):
    target = ordinal_target(design_of_kind(kind, family=family, link=link))
    assert_gradient_matches(Program(target.density), near_start(target))


def test_gradients_match_differences_with_many_levels_and_shards():
    rng = np.random.default_rng(2)
    sizes = {"y": 60, "wide": 50, "g": 300, "h": 45, "k": 3}
    table = pd.DataFrame({name: rng.integers(0, size, 70_000) for name, size in sizes.items()})
    design = design_of("y ~ C(wide) + (1 | g) + (1 | h) + (1 | k)", table)
    target = ordinal_target(design)
    assert len(target.density.shards) > 1
    program, point = Program(target.density), near_start(target)
    directions = rng.normal(size=(6, len(point))) * 1e-6
    change = program.evaluate(point + directions)[0] - program.evaluate(point - directions)[0]
    assert_allclose(change / 2, directions @ program.evaluate(point[None])[1][0], rtol=1e-4)


def test_the_induced_dirichlet_has_its_known_density():
    cuts = Node(2)
    gap = cuts[1] - cuts[0]
    values = CutValues(Sets(np.array([3])), cuts, gap, log(gap))
    program = Program(Graph(cuts, [Cumulative(LOGIT).induced_dirichlet(values, np.ones(3))]))
    normaliser = np.log(2)
    assert program.evaluate(np.array([[-1.0, 1.0]]))[0] + normaliser == pytest.approx(-2.559900)


def assert_prior_is(design, free, log_prior):
    """`free` picks a natural value for each coordinate, and `log_prior` is their density."""
    target = ordinal_target(design)
    report, prior = Program(target.report), Program(replace(target.density, shards=()))

    def variables(point):
        return split_variables(target.variables, report.output(point[None])[0])

    def natural(points):
        return np.array([np.concatenate([np.ravel(v) for v in free(variables(p))]) for p in points])

    differences = []
    for seed in range(4):
        point = near_start(target, seed)
        volume = np.linalg.slogdet(jacobian(natural, point))[1]
        differences.append(prior.evaluate(point[None])[0][0] - log_prior(variables(point)) - volume)
    assert np.ptp(differences) < 1e-6


def heavy(table):
    """With counts this large, parameters are sampled against the data's own centre and scale."""
    return table.assign(n=table.n * 20)


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("rare", [False, True])
def test_the_prior_is_dirichlet_at_the_baseline(family, link, rare):
    alpha = [0.5, 1, 2, 3, 1.5, 0.7][: 5 + rare]
    priors = {"cut": od.InducedDirichlet(alpha), "coef": od.StudentT(4, 0.5, 2)}
    options = {"family": family, "link": link, "priors": priors, "scale": "arm", "weights": "n"}
    design = design_of("y ~ x * arm", heavy(survey()), levels=range(1, len(alpha) + 1), **options)

    def log_prior(v):
        coefs = (
            stats.t.logpdf(v["coef"], 4, 0.5, 2).sum() + stats.norm.logpdf(v["scale_coef"]).sum()
        )
        return coefs + stats.dirichlet.logpdf(v["baseline"], alpha)

    assert_prior_is(design, lambda v: [v["baseline"][1:], v["coef"], v["scale_coef"]], log_prior)


def test_the_baseline_is_at_the_mean_of_the_predictors():
    table = survey()
    target = ordinal_target(design_of("y ~ x + arm", table, weights="n"))
    v = split_variables(
        target.variables, Program(target.report).output(near_start(target)[None])[0]
    )
    means = np.average([table.x, table.arm == "treated"], axis=1, weights=table.n)
    assert_allclose(v["baseline"], od.probabilities_from_cuts(v["cut"], means @ v["coef"]))


def test_correlated_effects_have_a_normal_population_with_lkj_correlations():
    priors = {"sd_judge": od.Exponential(2), "cor_judge": od.LKJ(1.5), "cut": od.Normal(0, 3)}
    design = design_of(
        "y ~ (1 + x + arm | judge)", heavy(survey()), priors=priors, scale="form", weights="n"
    )

    def log_prior(v):
        sd, cor = v["sd_judge"], v["cor_judge"]
        effects = stats.multivariate_normal.logpdf(v["effect_judge"], cov=cor * np.outer(sd, sd))
        rest = stats.norm.logpdf(v["cut"], 0, 3).sum() + stats.norm.logpdf(v["scale_coef"]).sum()
        return effects.sum() - 2 * sd.sum() + 0.5 * np.linalg.slogdet(cor)[1] + rest

    def free(v):
        pairs = v["cor_judge"][np.triu_indices(3, 1)]
        return [v["cut"], v["sd_judge"], pairs, v["effect_judge"], v["scale_coef"]]

    assert_prior_is(design, free, log_prior)


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize("scale", [None, "arm"])
def test_pooled_cuts_are_dirichlet_around_their_base(family, link, scale):
    priors = {"cut_base": od.Dirichlet(3), "cut_spread": od.HalfNormal(2)}
    priors["sd_site"] = od.Fixed(0.7)
    options = {"family": family, "link": link, "priors": priors, "scale": scale, "weights": "n"}
    design = design_of("y ~ (1 | site)", heavy(survey()), cuts=od.PooledCuts("judge"), **options)

    def log_prior(v):
        alpha = v["cut_base"] / v["cut_spread"] + 1
        groups = sum(stats.dirichlet.logpdf(row, alpha) for row in v["baseline"])
        rest = stats.norm.logpdf(v["effect_site"], 0, 0.7).sum() - v["cut_spread"] ** 2 / 8
        return (
            groups
            + rest
            + 2 * np.log(v["cut_base"]).sum()
            - np.sum(v.get("scale_coef", 0) ** 2) / 2
        )

    def free(v):
        rest = [v["cut_spread"], v["effect_site"], v.get("scale_coef", [])]
        return [v["baseline"][:, 1:], v["cut_base"][1:], *rest]

    assert_prior_is(design, free, log_prior)


def test_bounded_and_fixed_priors_keep_to_their_support():
    priors = {
        "coef[x]": od.Uniform(-1, 3),
        "coef[arm]": od.HalfNormal(0.5),
        "coef[form]": od.Fixed(0.25),
        "coef[mo(dose)]": od.Exponential(3),
        "steps_dose": od.Dirichlet([2, 5]),
        "scale_coef": od.GammaPrecision(2, 3),
        "cut": od.Flat(),
    }
    formula = "y ~ x + arm + form + mo(dose)"
    design = design_of(formula, heavy(survey()), priors=priors, scale="arm", weights="n")

    def log_prior(v):
        x, arm, form, dose = v["coef"]
        assert form == 0.25
        precision = np.exp(-2 * v["scale_coef"][0])
        coefs = stats.uniform.logpdf(x, -1, 4) + stats.halfnorm.logpdf(arm, 0, 0.5)
        coefs += stats.expon.logpdf(dose, 0, 1 / 3) + stats.dirichlet.logpdf(
            v["steps_dose"], [2, 5]
        )
        return coefs + stats.gamma.logpdf(precision, 2, scale=1 / 3) + np.log(precision)

    def free(v):
        return [v["cut"], v["coef"][[0, 1, 3]], v["steps_dose"][1:], v["scale_coef"]]

    assert_prior_is(design, free, log_prior)


@pytest.mark.parametrize("cuts", [od.EquidistantCuts(), od.SymmetricCuts()])
def test_tied_cuts_keep_the_free_prior_of_their_outer_cuts(cuts):
    alpha = np.array([2, 0.5, 3, 1, 1.5])
    design = design_of("y ~ 1", survey(), cuts=cuts, priors={"cut": od.InducedDirichlet(alpha)})
    symmetric = isinstance(cuts, od.SymmetricCuts)

    def free(v):
        gaps = np.diff(v["cut"])
        assert_allclose(gaps, gaps[::-1] if symmetric else gaps[0])
        return [v["baseline"][[0, -1]], [gaps[1] / gaps.sum()] * symmetric]

    def log_prior(v):
        (first, last), share = free(v)
        outer = stats.dirichlet.logpdf([first, 1 - first - last, last], [2, 4.5, 1.5])
        return outer + stats.beta.logpdf(share, 3, 1.5).sum()

    assert_prior_is(design, free, log_prior)


def test_counts_equal_repeated_rows():
    table, formula = survey(), "y ~ x + arm + (1 | judge)"
    counted = ordinal_target(design_of(formula, table, weights="n"))
    repeated = ordinal_target(design_of(formula, table.loc[table.index.repeat(table.n)]))
    point = near_start(counted)[None]
    assert_allclose(*(Program(each.density).evaluate(point)[0] for each in (counted, repeated)))


def test_a_range_has_the_probability_of_its_levels():
    uniform = {"cut": od.InducedDirichlet(1)}  # under which the coordinates are not warped
    design = design_of("y ~ 1", pd.DataFrame({"y": ["2 or 3"]}), levels=[1, 2, 3], priors=uniform)
    target = ordinal_target(design)
    cuts = Program(target.report).output
    point = next(p for p in np.array([[[-1, np.log(2)]], [[1, np.log(2)]]]) if cuts(p)[0, 0] == -1)
    found = Program(replace(target.density, terms=())).evaluate(point)[0]
    assert found == pytest.approx(-0.313262, abs=1e-6)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize(("levels", "rows"), [(3, 2), (3, 60), (4, 60), (9, 3000)])
def test_varied_cuts_give_one_density_whether_made_in_sets_or_cell_by_cell(
    monkeypatch, link, levels, rows
):
    rng = np.random.default_rng(0)
    low = rng.integers(0, levels, rows) * (rows > 2)
    high = np.minimum(low + rng.choice([0, 0, 1, 2], rows) * (rows > 2), levels - 1)
    answers = [f"{a} to {b}" if a < b else str(a) for a, b in zip(low, high, strict=True)]
    table = pd.DataFrame({"y": answers, "x": rng.normal(size=rows), "z": np.arange(rows) % 2})
    options = {"cuts": od.VaryingCuts("x + z"), "scale": "x", "link": link}
    design, found = design_of("y ~ 1", table, levels=range(levels), **options), []
    for sharing in (0, np.inf):
        monkeypatch.setattr(varying, "_LEAST_SHARING", sharing)
        target = ordinal_target(design)
        found.append(np.column_stack(Program(target.density).evaluate(near_start(target)[None])))
    assert_allclose(*found, rtol=1e-9, atol=1e-9)

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, strategies as st
from model_kinds import KINDS, design_of, design_of_kind, engine_values, survey
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ordinalis as od
from ordinalis.model.families.base import FAMILIES
from ordinalis.model.links.base import LINKS
from ordinalis.posterior.core import cases as blocks
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.quantiles import mean_and_interval

NOISE = {
    "logit": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "loglog": stats.gumbel_r,
    "cauchit": stats.cauchy,
}
GRID = [
    *((kind, "cumulative", "logit") for kind in KINDS),
    *(
        (kind, family, "logit")
        for kind in KINDS
        for family in list(FAMILIES)[1:]
        if kind != "pinned"
    ),
    *(("ranges", family, link) for family in FAMILIES for link in list(LINKS)[1:]),
    *((kind, "cumulative", "probit") for kind in ("scale", "pooled", "varying", "pinned")),
]


def cells_under(design, values, groups="fitted"):
    return Cases(Parameters(design.encoding, values, 1), design.rows, groups)


def transcription(family, link, x):
    """Return the probabilities of levels, given (cut - location) / scale along the first axis."""
    cdf, one = NOISE[link].cdf(x), np.ones((1, *x.shape[1:]))
    if family == "cumulative":
        return np.diff(cdf, axis=0, prepend=0, append=1)
    if family == "sequential":
        return np.concatenate([cdf, one]) * np.concatenate([one, np.cumprod(1 - cdf, axis=0)])
    log_ratios = NOISE[link].logsf(x) - NOISE[link].logcdf(x)
    log_mass = np.concatenate([0 * one, np.cumsum(log_ratios, axis=0)])
    mass = np.exp(log_mass - log_mass.max(axis=0))
    return mass / mass.sum(axis=0)


@pytest.mark.parametrize(("kind", "family", "link"), GRID)
def test_probabilities_give_the_engines_likelihood(kind, family, link):
    design = design_of_kind(kind, family=family, link=link)
    (values, expected), cells = engine_values(design), design.cells
    cases = cells_under(design, values)
    log_probabilities = cases.log_probabilities(cells.low, cells.high)
    assert_allclose(cells.count @ log_probabilities, expected, rtol=1e-10)

    probabilities = cases.probabilities()
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-12)
    for cell, group in enumerate(design.cut_group):
        levels = design.encoding.level_positions(group)[cells.low[cell] : cells.high[cell] + 1]
        within = probabilities[cell, levels].sum(axis=0)
        assert_allclose(within, np.exp(log_probabilities[cell]), rtol=1e-9)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("family", FAMILIES)
def test_probabilities_match_scipy(family, link):
    table = survey()
    design = design_of("y ~ x + (1 + x | judge)", table, scale="arm", family=family, link=link)
    values, _ = engine_values(design)
    x, effect = table[["x"]].to_numpy(), values["effect_judge"][table.judge.map("abcdef".index)]
    location = x * values["coef"] + effect[:, 0] + x * effect[:, 1]
    scale = np.exp((table[["arm"]] == "treated").to_numpy() * values["scale_coef"])
    expected = transcription(family, link, (values["cut"][:, None] - location) / scale)
    cases = Cases.of_table(Parameters(design.encoding, values, 1), table)
    assert_allclose(cases.probabilities(), expected.swapaxes(0, 1), atol=1e-13)


@pytest.mark.parametrize(
    ("link", "expected"), [("logit", [-39.145413, -41]), ("probit", [-765.083157, -845.133105])]
)
def test_log_probabilities_are_exact_in_the_tails(link, expected):
    design = design_of("y ~ x", pd.DataFrame({"y": [1, 2, 3], "x": [0, 1, 2]}), link=link)
    parameters = Parameters(design.encoding, {"cut": np.c_[[-1.0, 1]], "coef": np.ones((1, 1))}, 1)
    cases, levels = Cases.of_table(parameters, {"x": [-40, -40]}), np.array([1, 2])
    assert_allclose(cases.log_probabilities(levels, levels)[:, 0], expected, atol=1e-6)
    assert_allclose(cases.probabilities()[0, 1:, 0], np.exp(expected), rtol=1e-6)


def test_a_thousand_levels_in_single_precision():
    rng = np.random.default_rng(0)
    design = design_of("y ~ x", pd.DataFrame({"y": np.arange(1000), "x": rng.normal(size=1000)}))
    values, expected = engine_values(design)
    single = {name: array.astype(np.float32) for name, array in values.items()}
    found = cells_under(design, single).log_probabilities(design.cells.low, design.cells.high)
    assert_allclose(found.sum(axis=0), expected, rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_simulated_answers_follow_the_probabilities(family):
    design = design_of_kind("scale", family=family)
    values = {name: a.repeat(6001, axis=-1) for name, a in engine_values(design, 1)[0].items()}
    cases = cells_under(design, values)
    answers = cases.latent(np.arange(cases.size)).simulate(np.random.default_rng(3))
    expected = cases.probabilities()[..., 0] * 6001
    counts = (answers[:, None] == np.arange(5)[:, None]).sum(axis=-1)
    statistic = ((counts - expected) ** 2 / expected).sum()
    assert 1e-4 < stats.chi2.sf(statistic, 4 * cases.size) < 1 - 1e-4


@pytest.mark.parametrize("groups", ["fitted", "population"])
@pytest.mark.parametrize("kind", ["slopes", "scale", "scales", "pooled", "varying"])
def test_blocks_threads_and_company_change_nothing(kind, groups, monkeypatch):
    design = design_of_kind(kind)
    values, table = engine_values(design)[0], survey(20)
    table.loc[::3, "judge"], table.loc[::4, "site"] = list("pqrpqrp"), "south"

    def predict(rows):
        return Cases.of_table(Parameters(design.encoding, values, 1), rows, groups).probabilities()

    together = predict(table)
    assert_array_equal(together, [predict(table[i : i + 1])[0] for i in range(20)])
    monkeypatch.setattr(blocks, "BLOCK", 100)
    assert_array_equal(predict(pd.concat([table[::-1], table]))[20:], together)


def population_of(design, samples, **changes):
    one = engine_values(design, 1)[0] | {k: np.array(v)[..., None] for k, v in changes.items()}
    return Parameters(design.encoding, {k: a.repeat(samples, axis=-1) for k, a in one.items()}, 1)


def test_new_effects_have_the_populations_covariance():
    design, correlation = design_of_kind("slopes"), np.array([[1, -0.7], [-0.7, 1]])
    parameters = population_of(design, 40_000, sd_judge=[2.0, 0.5], cor_judge=correlation)
    standardised = (
        design.encoding.groupings[0].new_effects(parameters, ["p", "q"]) / np.c_[[2, 0.5, 2, 0.5]]
    )
    assert_allclose(np.cov(standardised), np.kron(np.eye(2), correlation), atol=0.03)


@pytest.mark.parametrize("family", FAMILIES)
def test_new_cuts_have_the_populations_baseline(family):
    design, base = design_of_kind("pooled", family=family), np.array([0.1, 0.2, 0.4, 0.2, 0.1])
    parameters = population_of(design, 20_000, cut_base=base, cut_spread=0.2)
    cuts, truth = design.encoding.cuts, stats.dirichlet(base / 0.2 + 1)
    origin = design.encoding.location.at_baseline(parameters.values, parameters.samples)
    fitted = transcription(family, "logit", parameters.values["cut"][0] - origin)
    assert_allclose(fitted, parameters.values["baseline"][0])
    new = Cases.of_table(parameters, survey()[:1].assign(judge="p")).latent(np.arange(1))
    drawn = transcription(family, "logit", new.cuts[0] - origin)
    assert_allclose(drawn.mean(axis=1), truth.mean(), atol=0.004)
    assert_allclose(drawn.var(axis=1), truth.var(), rtol=0.05)
    typical = transcription(family, "logit", cuts.typical(parameters)[0] - origin)
    assert_allclose(typical[:, 0], truth.mean())


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("sd", [0.3, 1.0, 6.0])
def test_population_matches_a_fine_integral(family, link, sd):
    design = design_of("y ~ (1 | judge)", survey(), family=family, link=link)
    parameters, z = population_of(design, 1, sd_judge=[sd]), np.linspace(-6, 6, 4001)
    x = parameters.values["cut"] - sd * z
    if link in ("cloglog", "loglog"):
        x = x.clip(*(-99, 6) if link == "cloglog" else (-6, 99))
    expected = np.average(transcription(family, link, x), axis=1, weights=stats.norm.pdf(z))
    found = Cases.of_table(parameters, {"any": [0]}, "population").probabilities()
    assert_allclose(found[0, :, 0], expected, atol=1e-5)


@pytest.mark.parametrize("location", [-200.0, 200.0])
def test_population_keeps_the_digits_of_a_far_tail(location):
    design = design_of("y ~ x + (1 | judge)", survey())
    parameters = population_of(design, 1, sd_judge=[0.5], coef=[1.0], cut=[-1.0, 0, 0.5, 1])
    found = Cases.of_table(parameters, {"x": [location]}, "population").probabilities()
    # So far out, the logistic tail is an exponential, whose mean over a normal is known.
    assert_allclose(found[0, 0 if location > 0 else -1], np.exp(-201 + 0.5**2 / 2), rtol=1e-5)


@pytest.mark.parametrize(
    ("kind", "family", "link"),
    [
        ("slopes", "cumulative", "logit"),
        ("scale", "cumulative", "probit"),
        ("scale", "sequential", "logit"),
        *(("pooled", family, "logit") for family in FAMILIES),
    ],
)
def test_population_is_the_mean_over_new_groups(kind, family, link):
    design = design_of_kind(kind, family=family, link=link)
    row = {"x": [2.5], "arm": "treated", "dose": "mid", "judge": "new", "site": "new"}
    drawn = Cases.of_table(population_of(design, 100_000), row).probabilities()[0]
    exact = Cases.of_table(population_of(design, 2), row, "population").probabilities()[0]
    assert_array_equal(exact[:, 0], exact[:, 1])
    assert (abs(exact[:, 0] - drawn.mean(axis=1)) < 4 * stats.sem(drawn, axis=1)).all()


def test_values_of_the_wrong_shape_are_refused():
    design = design_of_kind("slopes")
    values = engine_values(design)[0]
    with pytest.raises(od.OrdinalisError, match="'effect_judge' must have the shape"):
        cells_under(design, values | {"effect_judge": values["effect_judge"][:2]}).probabilities()


@example(1, 30, False)
@example(2, 10**9, False)
@example(41, 10**9, True)
@given(st.integers(1, 5000), st.sampled_from([1, 2, 30, 10**9]), st.booleans())
def test_intervals_equal_numpys(size, distinct, ordered):
    draws = np.random.default_rng(size).integers(distinct, size=(20, size)) / distinct
    draws = np.sort(draws) if ordered else draws
    expected = [draws.mean(axis=1), *np.quantile(draws, [0.025, 0.975], axis=1)]
    assert_allclose(mean_and_interval(draws).T, expected, rtol=1e-10)

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from fake_draws import invented_fit
from model_kinds import KINDS, design_of, design_of_kind, engine_values, fit_with, survey
from numpy.testing import assert_allclose
from scipy import stats

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.density.target import split_variables
from ordinalis.posterior.criticism import sensitivity
from ordinalis.posterior.simulating.prior_draws import log_prior


def assert_equal_but_for_a_constant(ours, theirs):
    assert np.ptp(theirs) > 0.01
    assert_allclose(ours - ours[0], theirs - theirs[0], atol=1e-8)


def arms(n):
    table = {"y": [1, 2, 3] * 2, "arm": [0] * 3 + [1] * 3, "n": np.array([5, 3, 2, 2, 3, 5]) * n}
    return pd.DataFrame(table)


def test_the_log_prior_is_that_of_the_top_level_alone():
    priors = {
        "cut": od.InducedDirichlet([2, 3, 1, 0.5, 4]),
        "coef[x]": od.StudentT(4, 1, 2),
        "coef[mo(dose)]": od.Normal(0, 0.7),
        "steps_dose": od.Dirichlet(3),
        "sd_judge": od.Exponential(2),
        "cor_judge": od.LKJ(3),
        "effect_site": od.Normal(1, 2),
        "scale_coef": od.Flat(),
    }
    formula = "y ~ x + mo(dose) + (1 + x | judge) + (1 | site)"
    design = design_of(formula, survey(), scale="arm", priors=priors)
    values = engine_values(design)[0]
    expected = (
        stats.dirichlet([2, 3, 1, 1, 4]).logpdf(values["baseline"])
        + stats.t(4, 1, 2).logpdf(values["coef"][0])
        + stats.norm(0, 0.7).logpdf(values["coef"][1])
        + stats.beta(3, 3).logpdf(values["steps_dose"][0])
        + stats.expon(scale=0.5).logpdf(values["sd_judge"]).sum(axis=0)
        + stats.beta(3, 3).logpdf((values["cor_judge"][0, 1] + 1) / 2)
        + stats.norm(1, 2).logpdf(values["effect_site"]).sum(axis=(0, 1))
    )
    assert_equal_but_for_a_constant(log_prior(design, values), expected)


def test_a_default_prior_on_a_pinned_level_holds_at_the_mean_of_the_data():
    design = design_of("y ~ x", survey(), cuts=od.PinnedCuts(), priors={"scale_coef": od.Flat()})
    values = engine_values(design)[0]
    values["coef"] *= 5
    (level, slope), (intercept, coef) = design.priors.of("coef"), values["coef"]
    expected = stats.t(3, level.mean, level.scale).logpdf(intercept + coef * survey().x.mean())
    expected += stats.t(3, 0, slope.scale).logpdf(coef)
    assert_equal_but_for_a_constant(log_prior(design, values), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_of_prior_on_the_cuts_changes_it_as_it_does_the_sampler(kind):
    name, family = ("cut_base", od.Dirichlet) if kind == "pooled" else ("cut", od.InducedDirichlet)
    designs = [design_of_kind(kind, priors={name: family(alpha)}) for alpha in (1.5, 3)]
    targets = [ordinal_target(design) for design in designs]
    points = targets[0].start + np.random.default_rng(0).normal(0, 0.2, (6, len(targets[0].start)))
    values = split_variables(targets[0].variables, Program(targets[0].report).output(points).T)
    engine = [Program(replace(t.density, shards=())).evaluate(points)[0] for t in targets]
    ours = [log_prior(design, values) for design in designs]
    assert_equal_but_for_a_constant(ours[1] - ours[0], engine[1] - engine[0])


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_has_a_row_for_each_free_structural_parameter(kind):
    fit = fit_with(design_of_kind(kind))
    found = fit.prior_sensitivity()
    assert found.table.prior.notna().all() and found.table.index.is_unique
    assert not found.table.index.str.contains("effect_|baseline").any()
    assert ("cut[1|2]" in found.table.index) == (
        kind not in ("pinned", "pooled", "separate", "scales")
    )
    assert found.verdict in str(found)


def test_the_sensitivities_are_those_of_arviz():
    fit = od.fit("y ~ arm", arms(2), weights="n", priors={"coef": od.Normal(0, 0.5)}, seed=1)
    densities = {
        "prior": stats.norm(0, 0.5).logpdf(fit.posterior.coef.values[..., 0]),
        "likelihood": fit.to_datatree()["log_likelihood"]["y"].sum("observation").values,
    }
    draws = np.concatenate([fit.posterior.cut, fit.posterior.coef], axis=-1).transpose(2, 0, 1)
    for name, density in densities.items():
        weights = [np.exp((alpha - 1) * density) for alpha in (0.99, 1.01)]
        theirs = [array_stats.power_scale_sense(own, *weights, 0.99, 1.01) for own in draws]
        assert_allclose(fit.prior_sensitivity().table[name], theirs, rtol=0.002)


@pytest.mark.parametrize(
    ("n", "prior", "diagnosis"),
    [
        (50, od.Normal(0, 2.5), "not sensitive"),
        (50, od.Normal(-1, 0.15), "prior and data may conflict"),
        (1, od.Normal(1.4, 0.05), "strong prior, weak data"),
    ],
)
def test_the_diagnosis_names_what_the_prior_does(n, prior, diagnosis):
    found = od.fit("y ~ arm", arms(n), weights="n", priors={"coef": prior}, seed=1)
    found = found.prior_sensitivity()
    assert found.table.diagnosis["coef[arm]"] == diagnosis
    assert found.ok == (diagnosis == "not sensitive") == ("coef[arm]" not in found.verdict)


def test_the_default_prior_on_many_levels_raises_no_alarm():
    table = {"y": np.arange(240) // 3}
    assert od.fit("y ~ 1", table, seed=1, draws=500).prior_sensitivity().ok


def test_gibbs_and_loaded_fits_agree_with_nuts(tmp_path):
    options = {"weights": "n", "link": "probit", "seed": 1}
    options["priors"] = {"coef": od.Normal(0, 0.3), "cut": od.Flat()}
    nuts, gibbs = (od.fit("y ~ arm", arms(3), sampler=s, **options) for s in (None, od.Gibbs()))
    gibbs.save(tmp_path / "a.fit")
    table = od.load(tmp_path / "a.fit").prior_sensitivity().table
    pd.testing.assert_frame_equal(table, gibbs.prior_sensitivity().table)
    assert_allclose(table.prior, nuts.prior_sensitivity().table.prior, atol=0.04)
    assert table.diagnosis["coef[arm]"] == "prior and data may conflict"


def test_many_parameters_are_abridged_and_their_noise_raises_no_alarm(monkeypatch):
    monkeypatch.setattr(sensitivity, "_LIKELIHOOD_WORK", 100_000)
    table = pd.DataFrame({"y": [1, 2] * 701, "item": np.repeat(np.arange(701), 2)})
    fit = invented_fit("y ~ C(item)", table, priors={"coef": od.StudentT(1, 0, 1e-3)}, draws=250)
    # Each coefficient adds the same small noise to the log prior. Only one moves it far.
    coef, rng = fit.draws.samples.values["coef"], np.random.default_rng(0)
    coef[:] = np.exp(rng.normal(0, 0.04, coef.shape))
    coef[600] = np.exp(rng.normal(0, 0.3, coef.shape[1:]))
    found = fit.prior_sensitivity()
    # Of 700 others, chance may lift one or two past the bound on their noise.
    assert fit.draws.variable("coef").element_names()[600] in found.sensitive
    assert len(found.sensitive) <= 3
    assert (len(found.table), found.parameters) == (201, 701)
    assert "uses 100 of 1,000 draws" in str(found) and len(str(found).splitlines()) < 25


def test_noise_alone_is_not_called_sensitivity():
    rng = np.random.default_rng(0)
    slopes, noise = sensitivity._with_noise(
        rng.normal(size=(200, 2000)), rng.normal(0, 30, 2000), 200
    )
    assert np.median(slopes) > sensitivity.THRESHOLD
    assert noise / 2 < slopes.max() < noise

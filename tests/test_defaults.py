"""Faults that defaults once had, each with its right value."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model_kinds import engine_values, survey
from numpy.testing import assert_allclose
from scipy.special import expit

import ordinalis as od
from ordinalis.model.density.summands import distinct_rows
from ordinalis.model.priors.defaults import Defaults
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.simulating.prior_draws import draw_prior

FORMAT_1 = Path(__file__).parent / "posterior" / "samples" / "format-1"


def test_rows_that_differ_in_their_last_digits_are_told_apart():
    rng = np.random.default_rng(1)
    patterns = 1e9 + rng.normal(size=(50_000, 2))
    number, example = distinct_rows(np.repeat(patterns, 2, axis=0))
    assert len(example) == 50_000
    assert (number[::2] == number[1::2]).all()


def test_an_offset_of_1e9_changes_no_likelihood():
    rng = np.random.default_rng(1)
    x = np.repeat(rng.normal(size=(8000, 2)), 12, axis=0)
    y = np.digitize(x @ [2, -2] + rng.logistic(size=len(x)), np.linspace(-2, 2, 6))
    near, far = (
        od.mle("y ~ a + b", {"y": y, "a": x[:, 0] + c, "b": x[:, 1] + c}) for c in (0, 1e9)
    )
    assert far.log_likelihood == pytest.approx(near.log_likelihood, abs=0.01)


@pytest.mark.parametrize("levels", [range(0, 101, 10), range(100, -1, -10)])
def test_pinned_cuts_are_in_the_units_of_the_scale(levels):
    group, scores = np.repeat([0, 1], 11), np.tile(np.arange(0, 101, 10), 2)
    edges = np.r_[-np.inf, np.arange(5, 100, 10), np.inf]
    shares = [np.diff(expit((edges - centre) / 12)) for centre in (40, 60)]
    table = {"y": scores, "g": group, "n": (np.concatenate(shares) * 5000).round()}
    fit = od.fit("y ~ g", table, weights="n", levels=levels, cuts=od.PinnedCuts(), seed=1)
    assert_allclose(fit.summary("cut")["mean"].iloc[[0, -1]], [5, 95])
    assert abs(fit.summary("coef")["mean"].iloc[1]) == pytest.approx(20, abs=0.2)


def test_pins_can_be_given():
    model = od.Model("y ~ 1", {"y": [0, 10, 20, 30]}, cuts=od.PinnedCuts(1.5, 3.5))
    assert_allclose(model.prior_predictive(5, seed=1)["cut"][0][:, [0, -1]], [[1.5, 3.5]] * 5)
    with pytest.raises(od.FormulaError, match="two that increase"):
        od.PinnedCuts(3, 1)


def test_a_fit_of_format_1_keeps_its_priors(tmp_path):
    fit = od.load(FORMAT_1 / "ordinal.fit")
    fit.save(tmp_path / "again.fit")
    for each in (fit, od.load(tmp_path / "again.fit")):
        priors, x = each.design.priors, each.design.encoding.location.columns[0]
        assert priors.of("coef") == (od.Normal(0, 2.5 * (1 / x.sd)), *[od.Normal(0, 2.5)] * 2)
        assert priors.of("cut") == od.InducedDirichlet(1)
        assert priors.of("steps_dose") == od.Dirichlet(1)
        assert all(isinstance(prior, od.HalfNormal) for prior in priors.of("sd_judge"))


def test_a_saved_fit_keeps_its_priors_when_the_defaults_change(tmp_path, monkeypatch):
    table = pd.DataFrame({"y": [1, 2, 3, 2, 3, 1], "x": [0, 0, 0, 1, 1, 1]})
    fit = od.fit("y ~ x", table, seed=1)
    fit.save(tmp_path / "a.fit")
    monkeypatch.setattr(Defaults, "coef", lambda *_: od.Normal(0, 9))
    monkeypatch.setattr(Defaults, "cut", lambda *_: od.InducedDirichlet(9))
    assert od.Model("y ~ x", table).design.priors != fit.design.priors
    assert od.load(tmp_path / "a.fit").design.priors == fit.design.priors


@pytest.mark.parametrize("slopes", ["x", "x * arm", "x + I(x**2)"])
def test_default_priors_on_group_slopes_ignore_the_origin(slopes):
    def variance_between_groups(origin):
        table = survey().assign(x=survey().x + origin)
        design = od.Model(f"y ~ ({slopes} | judge)", table).design
        drawn = Parameters(design.encoding, draw_prior(design, 4000, seed=1), 1)
        rows = design.encoding.encode(table[:4])
        return design.encoding.location.sd_between_groups(drawn, rows, np.arange(4))

    near, far = (np.median(variance_between_groups(origin), axis=1) for origin in (0, 200))
    assert_allclose(far, near, rtol=0.2)


def test_centred_slopes_are_reported_at_the_origin():
    design = od.Model("y ~ (x | judge)", survey().assign(x=survey().x + 50)).design
    values, log_likelihood = engine_values(design)
    parameters, cells = Parameters(design.encoding, values, 1), design.cells
    found = Cases(parameters, design.rows).log_probabilities(cells.low, cells.high)
    assert_allclose(cells.count @ found, log_likelihood)
    sd, cor = values["sd_judge"], values["cor_judge"][0, 1]
    mean = design.encoding.groupings[0].terms[1].mean
    at_mean = np.sqrt(sd[0] ** 2 + 2 * mean * cor * sd[0] * sd[1] + (mean * sd[1]) ** 2)
    assert_allclose(at_mean, 1, rtol=0.9)  # the points lie near the start, where this sd is 1
    assert (sd[0] > 10).all()


@pytest.mark.parametrize("scale", [None, "(1 | row)"])
def test_groups_of_one_answer_have_their_sd_held_and_leave_the_population_right(scale):
    rng = np.random.default_rng(1)
    x = np.arange(1000) % 2
    y = np.digitize(x + rng.normal(0, 2, 1000) + rng.logistic(size=1000), [-1, 1])
    table = {"y": y, "x": x, "row": np.arange(1000)}
    fit = od.fit("y ~ x + (1 | row)", table, scale=scale, seed=1)
    assert fit.diagnose().ok and any("holds it at 1," in note for note in fit.notes)
    found = fit.contrast("x", at_least=1, groups="population")["mean"].item()
    assert found == pytest.approx((y[x == 1] >= 1).mean() - (y[x == 0] >= 1).mean(), abs=0.06)


def test_a_prior_given_for_groups_of_one_answer_is_kept_and_mle_refuses_them():
    table = {"y": np.arange(101) % 3, "row": np.arange(101) % 100}
    fit = od.fit("y ~ (1 | row)", table, priors={"sd_row": od.Fixed(2)}, seed=1)
    assert (fit.posterior["sd_row"] == 2).all()
    assert not any("holds it" in note for note in fit.notes)
    with pytest.raises(od.IdentifiabilityError, match="hardly any group has two"):
        od.mle("y ~ (1 | row)", table)


def test_three_judges_who_are_equally_noisy_pass_the_checks():
    """Their scales' sd is nearly 0, with a long tail that its prior cuts off."""
    rng = np.random.default_rng(1)
    shares = np.diff(
        expit(np.array([-1, 0, 1.5]) - np.c_[[-0.4, 0, 0.5]]), prepend=0, append=1, axis=1
    )
    judge, y = np.indices(shares.shape).reshape(2, -1)
    table = {"y": y, "judge": judge, "n": rng.multinomial(10**6, shares).ravel()}
    fit = od.fit("y ~ (1 | judge)", table, scale="(1 | judge)", weights="n", seed=1)
    assert fit.diagnose().ok
    assert fit.summary("scale_effect_judge")["mean"].abs().max() < 0.01


def test_a_row_identifier_as_a_group_is_named_wherever_it_matters(tmp_path):
    table = {"y": np.arange(90) % 3, "x": np.arange(90) % 2, "id": np.arange(90)}
    fit = od.fit("y ~ x + (1 | id)", table, seed=1)
    assert "sd_id" in fit.check_model().prior_driven
    assert "drop its term" in " ".join(fit.odds_ratios().attrs["notes"])
    fit.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.index("drop its term") < page.index("How often y is")


def test_items_rated_once_tie_and_rest_on_the_prior():
    table = {"item": np.arange(110) % 100, "y": np.r_[np.arange(100) % 5, [0] * 10]}
    printed = str(od.rank(table, rating="y", seed=1))
    assert "It ties with 17 others" in printed and "Hardly any item has two" in printed

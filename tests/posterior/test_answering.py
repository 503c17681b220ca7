"""Which model a contrast answers from, whom it averages over, and what it says of both."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ordinalis as od
from ordinalis.posterior import answering
from ordinalis.posterior.criticism.departures import departure_p_values
from ordinalis.posterior.criticism.freeing import free_columns
from ordinalis.regression.answer_section import answer_section
from ordinalis.report.pages.report import notebook_html

QUICK = {"seed": 1, "threads": 1}
CUTS = [-1.5, -0.5, 0.5, 1.5]
# Both arms have 30% at the top level, and one odds ratio gives the second 12 points fewer.
CROSSING = pd.DataFrame(
    {"y": [1, 2, 3] * 2, "arm": list("aaabbb"), "n": [200, 500, 300, 450, 250, 300]}
)


def said(table):
    return " ".join(table.attrs["notes"])


def headline(fit):
    return notebook_html([answer_section(fit._answering)])


def answers(rng, location):
    return 1 + np.digitize(location + rng.logistic(size=len(location)), CUTS)


@pytest.fixture(scope="module")
def crossing():
    return od.fit("y ~ arm", CROSSING, weights="n", **QUICK)


@pytest.fixture(scope="module")
def trials():
    rng, trial, x = np.random.default_rng(0), np.arange(1200) // 100, np.arange(1200) % 2
    kind = np.where(trial < 6, "early", "late")
    y = answers(rng, np.linspace(0.5, 2.5, 12)[trial * 5 % 12] * x + 2 * (trial >= 6) - 2)
    table = pd.DataFrame({"y": y, "x": x, "trial": trial, "kind": kind})
    return table, od.fit("y ~ x + kind + (x | trial)", table, **QUICK)


def test_contradicted_odds_are_freed_and_the_answer_says_so(crossing):
    found = crossing.contrast("arm", at_least=3)
    half_width = 1.96 * np.sqrt(2 * 0.3 * 0.7 / 1000)
    assert_allclose(found.iloc[0, :3], [0, -half_width, half_width], atol=0.008)
    for shown in (str(found), str(found.round(2)), found._repr_html_(), headline(crossing)):
        assert "contradict proportional odds for arm" in shown
    kept = crossing.contrast("arm", at_least=3, proportional=True)
    assert kept["mean"].item() == pytest.approx(-0.12, abs=0.01)
    assert "freed" not in said(kept)
    assert f"{abs(100 * found['mean'].item()):.1f} percentage points" in headline(crossing)


def test_the_refit_is_seeded_and_made_once(crossing, tmp_path, monkeypatch):
    first = crossing.contrast("arm")
    crossing.save(tmp_path / "fit")
    assert_frame_equal(od.load(tmp_path / "fit").contrast("arm"), first)
    monkeypatch.setattr(answering, "draw_regression", None)
    assert_frame_equal(crossing.contrast("arm"), first)
    assert_frame_equal(pickle.loads(pickle.dumps(crossing)).contrast("arm"), first)


def test_odds_that_hold_are_kept_unless_asked():
    fit = od.fit("y ~ arm", CROSSING.assign(n=[200, 300, 500, 100, 233, 667]), weights="n", **QUICK)
    found = fit.contrast("arm")
    assert_frame_equal(found, fit.contrast("arm", proportional=True))
    assert "freed" not in said(found)
    assert "freed" in said(fit.contrast("arm", proportional=False))
    with pytest.raises(od.OrdinalisError, match="True or False"):
        fit.contrast("arm", proportional="no")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ dose", {}),
        ("y ~ log(dose)", {}),
        ("y ~ mo(dose)", {}),
        ("y ~ C(dose) * `odd name`", {}),
        ("y ~ dose", {"cuts": od.VaryingCuts("`odd name`")}),
        ("y ~ dose", {"cuts": od.PinnedCuts(), "link": "probit"}),
        ("y ~ dose", {"family": "sequential"}),
    ],
)
def test_every_kind_of_term_is_freed(formula, options):
    table = CROSSING.assign(dose=[1, 1, 1, 2, 2, 2], n=CROSSING.n // 2)
    table = pd.concat([table.assign(**{"odd name": name}) for name in "uv"])
    found = od.fit(formula, table, weights="n", **options, **QUICK).contrast("dose")
    assert_allclose(found["mean"], [0.25, -0.25, 0], atol=0.012)


def test_cuts_by_group_have_their_spread_freed():
    table = pd.concat([CROSSING.assign(site=site) for site in "uv"])
    model = od.Model("y ~ arm", table, weights="n", cuts=od.SeparateCuts("site"))
    found = model.fit(**QUICK).contrast("arm")
    assert "spread" in said(found)
    assert_allclose(found["mean"], [0.25, -0.25, 0], atol=0.012)
    scaled = od.Model("y ~ arm", table, weights="n", cuts=od.SeparateCuts("site"), scale="arm")
    assert free_columns(scaled.design, ["arm"]) is None


def test_the_test_of_proportional_odds_is_about_calibrated():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(12):
        table = pd.DataFrame(rng.integers(0, 2, (400, 8)), columns=list("abcdefgh"))
        table["y"] = answers(rng, table.a - table.b)
        fit = od.fit("y ~ " + " + ".join("abcdefgh"), table, draws=400, **QUICK)
        p_values += departure_p_values(fit.design, fit.draws, None).values()
    assert 0.04 < np.mean(np.less(p_values, 0.2)) < 0.35


def test_a_column_with_group_slopes_is_compared_in_the_population(trials):
    table, fit = trials

    def contrast(**options):
        return fit.contrast("x", of="mean", proportional=True, **options)

    assert_frame_equal(contrast(), contrast(groups="population"))
    assert "population of trial" in said(contrast())
    assert "population of trial" in headline(fit)
    assert "own trial" in said(contrast(groups="fitted"))
    assert_frame_equal(contrast(by="trial"), contrast(by="trial", groups="fitted"))
    assert_allclose(contrast(population=table), contrast(groups="fitted"))
    assert_allclose(contrast(population=table[["kind"]]), contrast())
    assert "own trial" in said(fit.contrast("kind", proportional=True))


def test_a_nested_group_keeps_its_own_level_of_the_factor(trials):
    table, fit = trials
    observed = table.groupby("trial").y.mean()
    found = fit.contrast("trial", of="mean")
    assert_allclose(found["mean"], observed[1:] - observed[0], atol=0.4)
    assert "Each trial keeps its own kind" in said(found)
    ranking = next(
        part.frame
        for part in answer_section(fit._answering).parts
        if "trial" in getattr(part, "frame", ())
    )
    shown = ranking[ranking["mean"] != ""]
    assert_allclose(shown["mean"].astype(float), observed[shown.trial.astype(int)], atol=0.3)


def test_each_group_is_plotted_with_its_whole_effect(trials):
    table, _ = trials
    fit = od.fit("y ~ x * kind + (x | trial)", table, **QUICK)
    axes, mean = fit.plot.effects("trial", "x").axes[0], fit.summary()["mean"]
    *names, last = (label.get_text() for label in axes.get_yticklabels())
    slope, late = mean["coef[x]"], mean["coef[x:kind[T.late]]"]
    whole = [slope + late * (int(g) >= 6) + mean[f"effect_trial[{g}, x]"] for g in names]
    assert last == "pooled"
    assert_allclose(axes.lines[0].get_xdata(), [*whole, slope + late / 2])
    assert "deviates" in fit.plot.effects("trial").get_suptitle()


@pytest.mark.parametrize("empty", ["x", "y"])  # the reference level of b, and another
def test_an_answer_through_an_empty_cell_says_that_the_data_do_not_fix_it(empty):
    rows = [(a, b, y) for a in "fm" for b in "xyz" for y in (1, 2, 3) if (a, b) != ("m", empty)]
    fit = od.fit("y ~ a * b", pd.DataFrame(rows * 20, columns=["a", "b", "y"]), **QUICK)
    with pytest.warns(od.CheckWarning, match="do not fix this answer"):
        assert f"a = m with b = {empty}" in str(fit.contrast("a"))
    with pytest.warns(od.CheckWarning, match=f"do not fix the answer for b = {empty}:"):
        fit.contrast("a", by="b")
    with pytest.warns(od.CheckWarning, match="predictions for row 1:"):
        fit.predict({"a": ["f", "m"], "b": empty})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "do not fix" not in str(fit.contrast("a", population={"b": ["z"]}))
        assert "do not fix" not in str(fit.predict())
    assert "do not fix this answer" in headline(fit)
    assert "do not fix this ratio" in fit.odds_ratios().meaning["a[T.m]:b[T.y]"]
    assert "coef[a[T.m]:b[T.y]]" in fit.check_model().prior_driven


def test_an_answer_that_a_tight_prior_drives_says_so():
    table = CROSSING.assign(n=[20, 30, 50, 5, 14, 81])
    fit = od.fit("y ~ arm", table, weights="n", priors={"coef": od.Normal(0, 0.1)}, **QUICK)
    assert "priors are driving" in said(fit.contrast("arm", of="mean", proportional=True))
    assert "priors drive" in fit.odds_ratios().meaning.item()


def test_a_long_scale_gets_separate_cuts_for_the_values_that_occur():
    low, high = [40] + [4] * 9 + [0] * 10, [60] + [0] * 9 + [4] * 10
    table = {"y": [*range(20)] * 2, "arm": np.repeat([0, 1], 20), "n": low + high}
    fit = od.fit("y ~ arm", table, weights="n", levels=list(range(20)), **QUICK)
    found = fit.contrast("arm", at_least=[1, 10])
    assert_allclose(found["mean"], [0.4 - 36 / 76, 0.4], atol=0.02)
    assert "spread" in said(fit.contrast("arm", 0.5, at_least=1))


def test_a_refit_says_when_it_lets_an_ordered_effect_turn_back():
    counts = {"dose": np.repeat([1, 2, 3], 3), "y": [1, 2, 3] * 3}
    counts["n"] = [300, 400, 300, 100, 750, 150, 100, 300, 600]
    fit = od.fit("y ~ mo(dose)", counts, weights="n", seed=1)
    found = fit.contrast("dose", 2, versus=1, at_least=3)
    assert found["mean"].item() == pytest.approx(-0.15, abs=0.04)
    assert "mo() no longer" in said(found)

"""Smooths and random walks, against their definitions and other software."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from model_kinds import design_of, engine_values, fit_with, survey
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from scipy.special import expit

import ordinalis as od
from ordinalis.model.terms.knots import distinct_values, place_knots
from ordinalis.model.terms.splines import Spline

REFERENCE = Path(__file__).parents[2] / "benchmarks" / "reference" / "smooths.json"
UNEVEN = np.array([0.0, 0.3, 1.0, 1.2, 4.0, 9.0])


def term_of(design):
    return next(term for term in design.encoding.terms if term.curve)


def answers(rng, location):
    return 1 + np.digitize(location + rng.logistic(size=len(location)), [-1, 0, 1, 2])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    age, arm, week = (
        rng.uniform(20, 80, 900),
        rng.choice(["a", "$b"], 900),
        rng.integers(20, size=900),
    )
    location = np.where(arm == "a", 2 - 0.004 * (age - 50) ** 2, 0) + (week > 9)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * week, "D")
    return pd.DataFrame({"y": answers(rng, location), "age": age, "arm": arm, "day": day})


@pytest.fixture(scope="module")
def fit(table):
    return od.fit("y ~ s(age, by=arm) + rw(day)", table, seed=1)


@given(st.integers(0, 10_000), st.integers(3, 30), st.sampled_from([1e-6, 1, 1e9]))
def test_knots_rise_and_span_any_column(seed, most, unit):
    rng = np.random.default_rng(seed)
    x = unit * rng.lognormal(0, 3, 100) * (rng.random(100) < 0.6) * rng.choice([-1, 1])
    values, count = distinct_values(x, np.ones(100))
    knots = place_knots(values, count, most)
    assert len(knots) == most and (np.diff(knots) > 0).all()
    assert knots[0] <= values[0] and values[-1] <= knots[-1]


def test_the_basis_is_the_natural_spline_and_then_its_tangent():
    spline, values = Spline(UNEVEN), np.random.default_rng(0).normal(size=6)
    x, exact = np.linspace(-2, 12, 57), CubicSpline(UNEVEN, values, bc_type="natural")
    column, factor = spline.basis(x)
    inside = x.clip(0, 9)
    found = ((spline.to_weights @ values)[column] * factor).sum(axis=1)
    assert_allclose(found, exact(inside) + exact(inside, 1) * (x - inside), atol=1e-10)


def test_the_prior_is_the_stated_penalty():
    spline, effects = Spline(UNEVEN), np.random.default_rng(0).normal(size=4)
    places = np.r_[0, spline.gaps.cumsum()]
    curve = CubicSpline(places, spline.root() @ effects, bc_type="natural")
    nodes, weights = np.polynomial.legendre.leggauss(2)  # exact for the square of a line
    within = places[:-1, None] + spline.gaps[:, None] * (nodes + 1) / 2
    integrals = curve(within, 2) ** 2 @ weights * spline.gaps / 2
    assert integrals @ spline.gaps**spline.stiffening == pytest.approx(effects @ effects)


def test_steps_are_independent_with_variance_in_proportion_to_time():
    walk = term_of(design_of("y ~ rw(t)", {"y": [1, 2, 3, 1, 2, 3], "t": UNEVEN}))
    steps = np.diff(walk.roots[0], axis=0)
    assert_allclose(steps @ steps.T, np.diag(np.diff(UNEVEN)), atol=1e-12)


def test_unseen_times_have_the_covariance_of_bridges_and_forecasts():
    walk = term_of(design_of("y ~ rw(t)", {"y": [1, 2, 3, 1, 2, 3], "t": UNEVEN}))
    stretch, loadings = walk.unexplored(np.array([-2, 1.2, 5, 8, 10, 14]))
    expected = np.diag([2, 0, 0.8, 0.8, 1, 5])
    expected[[2, 3, 4, 5], [3, 2, 5, 4]] = 0.2, 0.2, 1, 1
    assert_allclose(loadings @ loadings.T * (stretch[:, None] == stretch), expected, atol=1e-12)


@pytest.mark.parametrize("term", ["s(x)", "s(x, by=arm)", "rw(x, by=arm)", "s(x, bs='tp')"])
def test_each_curve_sums_to_zero_over_its_answers(term):
    design = design_of(f"y ~ {term}", survey(), weights="n")
    curve, parameters = term_of(design), fit_with(design).parameters
    rows = design.rows[curve]
    values = design.cells.count[:, None] * (curve.matrix(rows) @ curve.weights(parameters))
    assert np.abs(values).max() > 0.01
    for group in range(len(curve.axis.groups)):
        assert_allclose(values[rows.group == group].sum(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"cuts": od.PinnedCuts()}, {"scale": "s(x, k=5)"}])
@pytest.mark.parametrize("digits", [0, 6])  # by one look-up, and cell by cell
def test_the_likelihood_is_that_of_the_reported_curve(options, digits):
    table = survey().assign(x=np.random.default_rng(0).normal(0, 2, 90).round(digits))
    design = design_of("y ~ s(x, k=6)", table, **options)
    (values, found), cells = engine_values(design), design.cells
    x = cells.table.x.to_numpy()

    def predictor(prefix, name):
        labels = design.encoding.parameters[f"{prefix}bend_{name}"].variable.labels[0]
        bend = CubicSpline(
            np.array(labels, float), values[f"{prefix}bend_{name}"], bc_type="natural"
        )
        *intercept, slope = values[f"{prefix}coef"]
        return sum(intercept) + bend(x) + np.outer(x - np.average(x, weights=cells.count), slope)

    log_scale = (
        predictor("scale_", "s(x, k=5)") if "scale" in options else values.get("scale_coef", 0)
    )
    cuts = np.pad(values["cut"], [(1, 1), (0, 0)], constant_values=(-np.inf, np.inf))
    location = predictor("", "s(x, k=6)")
    lower, upper = ((cuts[cells.low + k] - location) / np.exp(log_scale) for k in (0, 1))
    # expit(upper) - expit(lower), in a form that keeps its digits in the upper tail.
    chances = expit(upper) * expit(-lower) * -np.expm1(lower - upper)
    assert_allclose(found, cells.count @ np.log(chances), rtol=1e-8)


def test_a_straight_line_comes_out_straight():
    rng = np.random.default_rng(1)
    table = {"x": (x := rng.uniform(-2, 2, 20_000).round(2)), "y": answers(rng, 0.8 * x)}
    smooth, line = (od.fit(f"y ~ {term}", table, seed=1) for term in ("s(x)", "x"))
    assert smooth.diagnose().ok and smooth.diagnose().divergences == 0
    at = np.linspace(-1.8, 1.8, 13)
    # Over 60 seeds the largest gap had a median of 0.025 and reached 0.09. The line rises by 2.9.
    assert_allclose(smooth.curve(at=at)["mean"], line.curve(at=at)["mean"], atol=0.15)


@pytest.mark.parametrize("k", ["10", "20"])
def test_diamonds_agree_with_mgcv(shared, k):
    reference = json.loads(REFERENCE.read_text(encoding="utf-8"))
    table = pd.read_csv(shared / "data" / "diamonds.csv").query(reference["rows"])
    fit = od.fit(f"grade ~ s(depth, k={k}, bs='tp') + s(table, k={k}, bs='tp')", table, seed=1)
    found = fit.predict(reference["grid"], of="mean")["mean"]
    assert fit.diagnose().ok
    assert_allclose(found, reference["expected_score"][k], atol=0.01)


def test_groups_get_their_own_shapes_and_levels(fit):
    found = fit.curve("age", at=[22, 50, 78]).set_index(["arm", "age"])["mean"]
    assert found["a", 50] - max(found["a", 22], found["a", 78]) > 1.5
    assert "coef[arm[T.a]]" in fit.summary().index


@pytest.mark.parametrize("rest", ["arm", "C(arm)", "(1 | arm)"])
def test_a_main_effect_is_not_added_twice(rest):
    design = design_of(f"y ~ {rest} + s(x, by=arm)", survey())
    assert len(design.encoding.location.columns) == ("|" not in rest)


def test_intervals_widen_beyond_the_data_and_a_note_says_so(fit):
    days = ["2024-05-13", "2024-08-01", "2026-01-01"]
    assert (np.diff(fit.curve("day", at=days).eval("upper - lower")) > 0.3).all()
    found = fit.predict({"age": [50, 95, 50], "arm": ["a"] * 3, "day": days[:1] * 2 + days[2:]})
    smooth, walk = found.attrs["notes"]
    assert smooth.startswith("In row 1, s(age, by=arm)") and walk.startswith("In row 2, rw(day)")
    alone = fit.predict({"age": [50], "arm": ["a"], "day": days[2:]})
    assert_allclose(alone["lower"], found["lower"][10:], rtol=1e-9)


def test_words_name_values_of_the_columns(fit, tmp_path):
    fit.report(tmp_path / "a.html")
    page, ratios = (tmp_path / "a.html").read_text(encoding="utf-8"), fit.odds_ratios()
    for text in (str(fit), page, fit._repr_html_()):
        assert (
            "The effect of day" in text
            and "2024-03-" in text
            and "bend_s(age, by=arm)[" not in text
        )
    assert "random walk over 20 times" in page
    assert ratios.index.str.match(r"(age|arm|day): \S+ vs ").all()
    assert fit.posterior["effect_rw(day)"]["rw(day)_at"][1] == "2024-01-08"


def test_the_plot_draws_the_table(fit):
    lines = fit.plot.curve("age", at_least=4).axes[0].get_lines()
    table = fit.curve("age", at_least=4).query("arm == 'a'")
    (line,) = (line for line in lines if line.get_label() == "a")
    assert_allclose(line.get_xydata(), table[["age", "mean"]])


def test_a_saved_fit_predicts_the_same(fit, tmp_path):
    fit.save(tmp_path / "a.fit")
    new = {"age": [10, 50], "arm": ["a", "$b"], "day": ["2024-02-02", "2025-01-01"]}
    assert od.load(tmp_path / "a.fit").predict(new).equals(fit.predict(new))


def test_freed_cuts_keep_the_curve(fit):
    kept, freed = (fit.contrast("age", 50, 25, of="mean", proportional=p) for p in (True, False))
    assert "cuts of age freed" in freed.attrs["notes"][-1]
    assert freed["lower"].item() < kept["mean"].item() < freed["upper"].item()


def test_counts_and_units_change_nothing():
    rows = survey()
    repeated = rows.loc[rows.index.repeat(rows.n)].assign(x=lambda table: 1000 * table.x)
    counted = term_of(design_of("y ~ s(x, k=8)", rows, weights="n"))
    scaled = term_of(design_of("y ~ s(x, k=8)", repeated))
    assert_allclose(scaled.axis.knots, 1000 * counted.axis.knots)
    assert_allclose(scaled.roots, counted.roots, atol=1e-9)


@pytest.mark.parametrize(
    ("written", "between"),
    [(["2023-11", "2024-02"], "2023-12"), (["2023 Q3", "2024 Q2"], "2023 Q4")],
)
def test_months_and_quarters_keep_their_gaps(written, between):
    design = design_of("y ~ rw(t)", {"y": [1, 2, 3, 2], "t": written * 2})
    assert term_of(design).axis.knots.tolist() == [0, 3]
    assert term_of(design).axis.order[1] == between


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("s(arm)", "needs numbers or dates"),
        ("rw(judge, by=judge)", "another column"),
        ("s(x, arm)", "by="),
        ("s(x, k=2)", "at least 3"),
        ("s(x) + s(x, k=5)", "repeats"),
        ("s(I(x > 0))", "at least 3 distinct"),
        ("s(poly(x, 2))", "one column"),
        ("rw(site)", "order of 'site'"),
        ("s(x):arm", "interaction"),
        ("s(x, by=id)", "limit of 40"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.Model(f"y ~ {formula}", survey().assign(id=range(90)))


def test_a_curve_says_when_it_leaves_the_data_and_its_trend_is_not_drawn_alone():
    rows = survey(200)
    fit = od.fit("y ~ s(x) + arm", rows, seed=1)
    assert len(fit.curve("X", at=rows.x.median()).attrs["notes"]) == 1
    assert "beyond the data" in fit.curve("x", at=rows.x.max() + 1).attrs["notes"][1]
    names = [label.get_text() for label in fit.plot.effects().axes[0].get_yticklabels()]
    assert names and all(name.startswith("arm") for name in names)

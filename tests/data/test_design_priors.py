import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import ordinalis as od
from ordinalis.model.design import build_design
from ordinalis.model.links.base import LINKS
from ordinalis.model.spec import ModelSpec

_RNG = np.random.default_rng(2)
TABLE = pd.DataFrame(
    {
        "y": _RNG.integers(1, 6, 90),
        "x": _RNG.permutation(stats.norm(1, 3).ppf((np.arange(90) + 0.5) / 90)),
        "z": _RNG.normal(2, 1, 90),
        "t": _RNG.integers(0, 2, 90),
        "a": _RNG.choice(list("pqr"), 90),
        "g": _RNG.integers(0, 30, 90),
        "e": _RNG.integers(1, 5, 90),
    }
)


def priors_of(formula, data=TABLE, levels=None, **options):
    return build_design(ModelSpec(formula, **options), data, levels=levels).priors


def heavy(scale, mean=0):
    return od.StudentT(3, mean, scale)


def test_defaults_on_the_logit_scale():
    priors = priors_of("y ~ t + x + mo(e) + (1 + t | g)", scale="t + (1 | g)")
    t, x, e = priors.of("coef")
    assert t == e == heavy(2.5)
    assert x.scale == pytest.approx(2.5 / TABLE.x.std(ddof=0), rel=0.25)
    assert priors.of("cut") == od.InducedDirichlet(1 / 5)
    assert priors.of("sd_g") == (heavy(2.5),) * 2
    assert priors.of("cor_g") == od.LKJ(2)
    assert "effect_g" not in priors
    assert priors.of("scale_coef") == (od.Normal(0, 1),)
    assert priors.of("scale_sd_g") == (od.HalfNormal(0.5),)
    assert priors.alpha("steps_e", 3).sum() == pytest.approx(1)


def test_the_default_on_cuts_is_one_answer_in_all():
    assert priors_of("y ~ 1", levels=range(11)).alpha("cut", 11).sum() == pytest.approx(1)
    levels = {0: range(1, 6), 1: range(1, 11)}
    priors = priors_of("y ~ 1", levels=levels, cuts=od.SeparateCuts("t"))
    assert [priors.alpha("cut", size)[0] for size in (5, 10)] == [0.2, 0.1]


def test_a_default_is_in_units_of_what_the_other_columns_leave():
    # Two-point noise has a robust spread above its sd, so the residual's sd is the unit.
    before = np.linspace(50, 110, 90)
    data = TABLE.assign(before=before, after=before + np.tile([1, -1], 45))
    design = np.column_stack([np.ones(90), before])
    left = np.linalg.lstsq(design, data.after)[1][0] / (90 - 2)
    assert priors_of("y ~ before + after", data).of("coef")[1].scale == pytest.approx(
        2.5 / np.sqrt(left), rel=0.02
    )


def test_a_far_value_moves_neither_the_unit_nor_the_baseline():
    far = TABLE.assign(x=np.r_[1e6, TABLE.x[1:]])
    plain, spoilt = (build_design(ModelSpec("y ~ x"), data) for data in (TABLE, far))
    assert spoilt.priors.of("coef")[0].scale == pytest.approx(
        plain.priors.of("coef")[0].scale, rel=0.25
    )
    assert spoilt.encoding.location.columns[0].baseline == pytest.approx(TABLE.x.mean(), abs=0.4)


def test_a_given_prior_on_cuts_holds_at_the_plain_mean():
    far = TABLE.assign(x=np.r_[1e6, TABLE.x[1:]])
    design = build_design(ModelSpec("y ~ x", priors={"cut": od.InducedDirichlet(1)}), far)
    assert design.encoding.location.columns[0].baseline == pytest.approx(far.x.mean())


@pytest.mark.parametrize("formula", ["y ~ x + twice", "y ~ x + z + sum", "y ~ bs(x, 95)"])
def test_redundant_columns_keep_finite_defaults(formula):
    data = TABLE.assign(twice=2 * TABLE.x, sum=TABLE.x + TABLE.z)
    design = build_design(ModelSpec(formula), data)
    moved = np.array([prior.scale for prior in design.priors.of("coef")]) * design.matrix.toarray()
    assert np.median(moved.std(axis=0)) < 25


@pytest.mark.parametrize(
    ("link", "law"),
    [
        ("probit", stats.norm),
        ("cloglog", stats.gumbel_l),
        ("loglog", stats.gumbel_r),
        ("cauchit", stats.cauchy),
    ],
)
def test_links_rescale_the_location_by_their_interquartile_range(link, law):
    ratio = np.diff(law.interval(0.5))[0] / np.diff(stats.logistic.interval(0.5))[0]
    assert LINKS[link].width == round(ratio, 1)
    priors = priors_of("y ~ t", scale="t", link=link)
    assert priors.of("coef") == (heavy(2.5 * LINKS[link].width),)
    assert priors.of("scale_coef") == (od.Normal(0, 1),)


@given(st.floats(-6, 6))
def test_defaults_ignore_a_predictors_units(exponent):
    def spread_of_predictors(data):
        spec = ModelSpec("y ~ x * a + x:z + (x | g)", "x * z", cuts=od.VaryingCuts("x"))
        design = build_design(spec, data)
        of, rows, encoding = design.priors.of, design.rows, design.encoding
        return np.hstack(
            [
                design.matrix.toarray() * [prior.scale for prior in of("coef")],
                rows[encoding.scale.fixed].toarray() * [prior.sd for prior in of("scale_coef")],
                rows[encoding.cuts].varying.toarray() * [prior.sd for prior in of("gap_coef")],
                rows[encoding.groupings[0]].slopes * [prior.scale for prior in of("sd_g")],
            ]
        )

    rescaled = TABLE.assign(x=TABLE.x * 10**exponent)
    assert_allclose(spread_of_predictors(rescaled), spread_of_predictors(TABLE), atol=1e-9)


def test_a_year_in_an_interaction_does_not_let_the_prior_overrule_the_data():
    # Two groups agree at the mean year, and their slopes differ by 1 for each sd of the year.
    data = TABLE.assign(x=TABLE.x + 2000)
    slope = 1 / data.x.std(ddof=0)
    truth = np.array([0, -data.x.mean() * slope, slope])
    widths = [prior.scale for prior in priors_of("y ~ x * t", data).of("coef")]
    assert np.abs(truth / widths).max() < 0.41


def test_pinned_defaults_are_in_the_units_of_the_answers():
    priors = priors_of("y ~ t", cuts=od.PinnedCuts(), link="probit")
    assert priors.of("cut") == od.Flat()
    assert priors.of("coef") == (heavy(3.125, mean=3), heavy(3.125))
    assert np.exp(priors.of("scale_coef")[0].mean) == pytest.approx(5 / 4, rel=0.03)


def test_an_element_outranks_its_term_which_outranks_the_variable():
    given = {"coef[a[T.q]]": od.Fixed(1), "coef[a]": od.Normal(), "coef": od.Flat()}
    priors = priors_of("y ~ a + x", priors=given)
    assert priors.of("coef") == (od.Fixed(1), od.Normal(), od.Flat())
    partly = priors_of("y ~ x", cuts=od.VaryingCuts("t"), priors={"gap_coef[t, 3]": od.Flat()})
    assert [partly.is_default("gap_coef", index) for index in range(3)] == [True, False, True]


def test_a_prior_on_effects_replaces_their_population():
    priors = priors_of("y ~ (x | g)", priors={"effect_g": od.Normal(), "effect_g[x]": od.Flat()})
    assert priors.of("effect_g") == (od.Normal(), od.Flat())
    assert "sd_g" not in priors
    assert "cor_g" not in priors


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"sd_h": od.Flat()}, r"'sd_h'.*valid keys are: cut, coef, .*sd_g, .*coef\[x\]"),
        ({"coef[X]": od.Flat()}, r"Did you mean 'coef\[x\]'"),
        ({"cor_g": od.LKJ(1)}, "unknown key 'cor_g'"),
        ({"scale_coef": od.Flat()}, "unknown key 'scale_coef'"),
        ({"effect_g[x]": od.Flat()}, r"effect_g\[Intercept\]' needs one too"),
        ({"cut": od.InducedDirichlet([1, 1])}, "2 concentrations, but there are 5 levels"),
        ({"steps_e": od.Dirichlet([1] * 4)}, "there are 3 steps"),
    ],
)
def test_priors_that_fit_nothing_are_refused(given, cause):
    with pytest.raises(od.FormulaError, match=cause):
        priors_of("y ~ x + mo(e) + (x || g)", priors=given)


def test_the_description_stays_short_and_keeps_what_the_user_gave():
    assert priors_of("y ~ C(g) + (1 | a)").describe() == [
        ("cut", "InducedDirichlet(0.2)"),
        ("coef", "StudentT(3, 0, 2.5)"),
        ("sd_a", "StudentT(3, 0, 2.5)"),
    ]
    lines = priors_of("y ~ bs(x, 30) + z", priors={"coef[z]": od.Flat()}).describe()
    assert len(lines) == 9
    assert ("coef[z]", "Flat()") in lines

import io

import numpy as np
import pandas as pd
import pytest
from checked_fits import HOSTILE, checked, checked_kind, hostile_fit
from matplotlib.text import Text
from model_kinds import KINDS, design_of, engine_values, survey
from numpy.testing import assert_allclose
from scipy import stats

import ordinalis as od
from ordinalis.report.charts.bars import diverging_bars
from ordinalis.report.charts.figures import density
from ordinalis.report.charts.forest import forest

pytestmark = pytest.mark.filterwarnings("error")


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_text()]


def rows(axes):
    return [text.get_text() for text in axes.get_yticklabels()]


def area(collection):
    x, y = collection.get_paths()[0].vertices.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in KINDS),
        ("scale", {"family": "sequential", "link": "cloglog"}),
        ("scales", {"family": "adjacent", "link": "cauchit"}),
    ],
)
def test_every_kind_of_model_has_its_plots(kind, options):
    plot = checked_kind(kind, **options).plot
    figures = [plot.retrodictive(), plot.bars(fitted=True), plot.latent(), plot.cuts()]
    for figure in [*figures, plot.effects()]:
        assert figure.get_suptitle()
        assert all(a.has_data() and np.isfinite(a.viewLim.bounds).all() for a in figure.axes)


@pytest.mark.parametrize(("counts", "left"), [([1, 2, 3, 4], -0.3), ([2, 4, 2], -0.5)])
def test_bars_centre_on_the_middle_of_the_scale(counts, left):
    boxes = diverging_bars(pd.DataFrame([counts])).axes[0].collections[0].get_paths()
    assert boxes[0].vertices[:, 0].min() == pytest.approx(left)
    assert_allclose([np.ptp(box.vertices[:, 0]) for box in boxes], np.divide(counts, sum(counts)))


def test_thousands_of_rows_keep_a_figure_small_and_name_the_extremes():
    mean = np.random.default_rng(0).permutation(5000).astype(float)
    table = pd.DataFrame({"mean": mean, "lower": mean - 1, "upper": mean + 1}, mean.astype(int))
    figure = forest(table)
    assert rows(figure.axes[0]) == [str(k) for k in (*range(4999, 4989, -1), *range(9, -1, -1))]
    assert max(figure.get_figheight(), diverging_bars(table + 1).get_figheight()) < 9


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog"])
def test_latent_slices_have_the_areas_of_the_predicted_shares(link):
    design = design_of("y ~ arm", survey(), scale="arm", link=link)
    fit = checked(
        design, {k: v[..., :1].repeat(8, -1) for k, v in engine_values(design)[0].items()}
    )
    slices = fit.plot.latent("arm", only="treated").axes[0].collections[:5]
    areas = np.array([area(each) for each in slices])
    assert_allclose(areas / areas.sum(), fit.predict({"arm": ["treated"]})["mean"], atol=0.01)


def test_effects_show_the_summary_of_the_chosen_term():
    fit = checked_kind("slopes")
    axes, means = fit.plot.effects("judge", term="x").axes[0], fit.summary()["mean"]
    *judges, last = rows(axes)
    expected = means[[f"effect_judge[{name}, x]" for name in judges]] + means["coef[x]"]
    assert last == "pooled"
    assert_allclose(axes.lines[0].get_xdata(), [*expected, means["coef[x]"]])
    assert expected.is_monotonic_decreasing


def test_many_groups_and_levels_are_abridged():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.permutation(1200) % 300, "g": np.arange(1200) % 240})
    plot = checked(design_of("y ~ (1 | g)", table)).plot
    figure = plot.retrodictive("g")
    assert len(figure.axes) == 7
    assert "the 200 with the most answers, of 240" in figure.axes[0].get_xlabel()
    assert "0 to 32" in texts(figure)
    assert [a.get_title() for a in plot.retrodictive("g", only=[7, 3]).axes] == [
        "g 7, n = 5",
        "g 3, n = 5",
    ]
    assert "mean of each of 299 cuts" in texts(plot.cuts())


def test_divergences_are_marked_where_they_happened():
    fit = od.fit("y ~ x", survey(), seed=1)
    fit.draws.samples.trajectories.diverging[2, 17] = True
    cut, coef = (fit.posterior[name][2, 17, 0].item() for name in ("cut", "coef"))
    trace, pairs = fit.plot.trace("coef[x]"), fit.plot.pairs(["cut[1|2]", "coef"])
    assert_allclose(trace.axes[0].lines[-1].get_xydata(), [[17, coef]])
    assert_allclose(pairs.axes[1].lines[-1].get_xydata(), [[cut, coef]])
    assert "1 divergent" in texts(pairs)


def test_a_flat_prior_gets_a_note_and_a_proper_one_its_curve():
    priors = {"coef[x]": od.Flat(), "coef[arm[T.treated]]": od.Normal(1, 2)}
    fit = checked(design_of("y ~ x + arm", survey(), priors=priors))
    flat, proper = fit.plot.prior_posterior(["coef[x]", "coef[arm[T.treated]]"]).axes
    assert "improper" in flat.get_xlabel()
    assert not flat.lines
    x, height = proper.lines[0].get_data()
    assert_allclose(height, stats.norm.pdf(x, 1, 2), atol=0.015)


def test_a_density_keeps_its_height_at_a_bound():
    x, height = density(abs(np.random.default_rng(0).normal(size=200_000)))
    assert_allclose(height, stats.halfnorm.pdf(x), atol=0.03)


def test_hostile_labels_are_drawn_as_text_without_warnings():
    plot = hostile_fit().plot
    for figure in (plot.retrodictive("g"), plot.bars("g"), plot.cuts(), plot.effects("g")):
        figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert HOSTILE[2].replace("$", r"\$") in rows(figure.axes[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plot: plot.retrodictive(["x", "judge"]), "one column"),
        (lambda plot: plot.retrodictive("sight", data=survey()), "Did you mean 'site'"),
        (lambda plot: plot.retrodictive(draws=0), "whole number"),
        (lambda plot: plot.bars("judge", only="z"), "no value 'z'"),
        (lambda plot: plot.latent(only="a"), "needs a column"),
        (lambda plot: plot.effects("jury"), "'judge'"),
        (lambda plot: plot.effects("judge", term="z"), "no term 'z'"),
        (lambda plot: plot.cuts("a"), "no cut group"),
        (lambda plot: plot.trace("coef[z]"), r"has 'coef\[x\]'"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(od.OrdinalisError, match=message):
        call(checked_kind("slopes").plot)

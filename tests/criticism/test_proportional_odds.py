import numpy as np
import pandas as pd
import pytest
from model_kinds import KINDS, design_of, design_of_kind, fit_with, survey
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import ordinalis as od

pytestmark = pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")
QUICK = {"chains": 2, "draws": 150, "sampler": od.NUTS(warmup=100), "threads": 1}
ARMS = np.array([[400, 300, 200, 100], [100, 450, 300, 150]])


def simulated(seed, rows, family="cumulative", levels=5, uneven=0.0, groups=0):
    """The log odds ratio of `arm` runs from 0.8 - uneven to 0.8 + uneven across the cuts."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, groups or rows, rows)
    arm, x = group % 2, rng.normal(50, 10, rows)
    location = 0.8 * arm + 0.05 * (x - 50) + rng.normal(0, 1.2 * bool(groups), rows)[group]
    ends = {"cumulative": (-1.5, 2.5), "sequential": (-np.log(levels), 0), "adjacent": (-0.3, 1)}
    z = np.linspace(*ends[family], levels - 1) - location[:, None]
    z -= uneven * arm[:, None] * np.linspace(-1, 1, levels - 1)
    mass = np.exp(np.pad(-z.cumsum(axis=1), [(0, 0), (1, 0)])) if family == "adjacent" else None
    below = expit(z) if family == "cumulative" else 1 - expit(-z).cumprod(axis=1)
    if mass is not None:
        below = mass.cumsum(axis=1)[:, :-1] / mass.sum(axis=1, keepdims=True)
    y = (rng.random((rows, 1)) > below).sum(axis=1)
    return pd.DataFrame({"y": y, "arm": arm, "x": x, "g": group})


def checked(seed, rows, **truth):
    formula = "y ~ arm + x + (1 | g)" if truth.get("groups") else "y ~ arm + x"
    family = truth.get("family", "cumulative")
    fit = od.fit(formula, simulated(seed, rows, **truth), family=family, seed=seed, **QUICK)
    return fit.proportional_odds()


def fit_of_arms(counts=ARMS, **options):
    table = pd.DataFrame({"y": [1, 2, 3, 4] * 2, "arm": [0] * 4 + [1] * 4, "n": counts.ravel()})
    return od.fit("y ~ arm", table, weights="n", seed=1, **options)


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
def test_two_arms_give_the_odds_ratios_of_their_two_by_two_tables(family):
    fit, total = fit_of_arms(family=family), ARMS.cumsum(axis=1)
    lower = total[:, :-1] if family == "cumulative" else ARMS[:, :-1]
    upper = ARMS[:, 1:] if family == "adjacent" else total[:, -1:] - total[:, :-1]
    log_ratio = np.diff(np.log(upper / lower), axis=0)[0]
    reach = 1.96 * np.sqrt((1 / lower + 1 / upper).sum(axis=0))
    found = fit.proportional_odds("arm")
    table = found.table.loc["arm"]
    assert list(table.index) == ["1|2", "2|3", "3|4"] and found.quantity == "odds ratio"
    expected = np.column_stack([log_ratio, log_ratio - reach, log_ratio + reach])
    assert_allclose(np.log(table[["estimate", "lower", "upper"]]), expected, atol=0.005)
    assert_allclose(table.common_upper, fit.odds_ratios().upper["arm"])
    assert found.differing == ["arm"] and "VaryingCuts" in str(found)


def test_another_link_gives_its_own_coefficients():
    found = fit_of_arms(link="probit").proportional_odds()
    quantiles = stats.norm.ppf(ARMS.cumsum(axis=1)[:, :-1] / 1000)
    assert found.quantity == "coefficient"
    assert_allclose(found.table.estimate, quantiles[0] - quantiles[1], atol=0.003)


def test_a_trifling_difference_in_vast_data_passes():
    shares = np.diff(expit([[-99, -1, 0, 1, 99], [-99, -1.48, -0.5, 0.48, 99]]))
    found = fit_of_arms((shares * 1e7).round()).proportional_odds()
    assert found.table.p_value.max() < 1e-9 and found.ok


@pytest.mark.parametrize(
    "truth",
    [{}, {"groups": 60}, {"family": "sequential"}, {"family": "adjacent", "levels": 10}],
    ids=str,
)
def test_it_is_calibrated_where_the_model_holds_and_fires_where_it_does_not(truth):
    found = [checked(seed, 300, **truth) for seed in range(40)]
    assert sum(not each.ok for each in found) <= stats.binom.isf(1e-4, 40, 0.01)
    p_values = np.concatenate([each.table.groupby("column").p_value.first() for each in found])
    assert stats.kstest(p_values, "uniform").pvalue > 1e-4
    arm = pd.concat([each.table.loc["arm"] for each in found])
    errors = (np.log(arm.estimate) - 0.8) / (np.log(arm.upper / arm.lower) / (2 * 1.96))
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(1, abs=0.35)  # four standard errors
    for seed in range(2):
        assert checked(seed, 1500, uneven=0.8, **truth).differing == ["arm"]


def test_hundreds_of_levels_get_a_handful_of_cuts():
    rng, arm = np.random.default_rng(0), np.arange(600) % 2
    for widening, differing in ((0, []), (1.5, ["arm"])):
        y = (arm + rng.logistic(size=600) * (1 + widening * arm)).round(2)
        found = od.fit("y ~ arm", {"y": y, "arm": arm}, seed=1, **QUICK).proportional_odds()
        assert len(found.table) == 6 and found.differing == differing


def test_ranges_neither_raise_a_false_alarm_nor_hide_a_true_one():
    for uneven in (0.0, 1.0):
        table = simulated(0, 3000, uneven=uneven)
        vague = (table.arm == 1) & (table.index % 2 == 0)
        ranges = np.where(table.y > 2, "3 or 4", "0 to 2")
        table["y"] = table.y.astype(str).mask(vague, ranges)
        found = od.fit("y ~ arm + x", table, levels=range(5), seed=1, **QUICK).proportional_odds()
        assert found.differing == ["arm"] * bool(uneven) and "ranges" in str(found)


@pytest.mark.recorded_seeds  # the draws are made up, and a wild set of them need not converge
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_gets_estimates_or_a_reason(kind):
    found = fit_with(design_of_kind(kind)).proportional_odds()
    reason = {"plain": "no fixed predictors", "scales": "different scales"}.get(kind)
    if reason:
        assert reason in str(found) and found.table.empty and found.ok
        with pytest.raises(od.OrdinalisError, match=reason):
            found.plot()
    else:
        assert (found.table.lower < found.table.upper).all() and len(found.table) >= 4
        assert found.table.p_value.between(0, 1).all() and "converge" not in str(found)


def test_a_column_is_found_inside_its_transform():
    fit = fit_with(design_of("y ~ center(x) + C(arm, contr.treatment('treated'))", survey()))
    whole = fit.proportional_odds().table.index.unique("column")
    found = [fit.proportional_odds(name).table.index.unique("column") for name in ("x", "arm")]
    assert [name for names in found for name in names] == list(whole)
    assert fit.odds_ratios()["meaning"].iloc[1].startswith("arm: control in place of treated")


def test_a_column_is_chosen_by_its_name_or_its_term():
    fit = fit_with(design_of_kind("fixed"))
    whole = fit.proportional_odds().table
    for asked, name in (("arm", "arm[T.treated]"), ("dose", "mo(dose)"), ("mo(dose)", "mo(dose)")):
        own = fit.proportional_odds(asked).table
        assert_allclose(own.estimate, whole.estimate[name])
    with pytest.raises(od.OrdinalisError, match=r"'age' is not a fixed effect.*'arm'"):
        fit.proportional_odds("age")
    assert "already" in fit_with(design_of_kind("varying")).proportional_odds("x").verdict
    binary = fit_with(design_of("y ~ x", survey().assign(y=lambda t: t.y % 2)))
    assert "Fewer than two cuts" in binary.proportional_odds().verdict


def test_many_columns_are_abridged_and_rare_ones_raise_no_alarm():
    table = simulated(0, 900)
    table["site"] = np.random.default_rng(1).integers(0, 70, 900)
    found = od.fit("y ~ arm + x + C(site)", table, seed=1, **QUICK).proportional_odds()
    assert found.ok and len(found.table.index.unique("column")) == 50
    assert "50 best observed of 71" in str(found) and len(found.plot().axes) == 12


def test_the_plot_shows_the_estimates_and_the_common_ratio():
    found = fit_of_arms().proportional_odds()
    figure = found.plot()
    (axes,) = figure.axes
    common, estimates = (line.get_ydata() for line in axes.lines)
    assert_allclose(estimates, found.table.estimate)
    assert_allclose(common, found.table.common.iloc[0])
    assert axes.get_title() == "arm: differs" and figure._repr_png_()

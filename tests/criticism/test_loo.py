from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import permutations

import arviz_stats as az
import matplotlib
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, strategies as st
from model_kinds import KINDS, design_of, design_of_kind, engine_values, fit_with, survey
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import ordinalis as od
from ordinalis.inference.pareto import leave_one_out
from ordinalis.posterior.core import cases
from ordinalis.posterior.criticism.pairing import NamedCells, error_of_difference

unsampled = pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")


def trial(rows=40):
    rng = np.random.default_rng(3)
    a, b = rng.integers(0, 2, rows), rng.integers(0, 3, rows)
    y = np.digitize(1.5 * a + 0.5 * b + rng.logistic(size=rows), [0.3, 2])
    return pd.DataFrame({"y": y, "a": a, "b": b})


def counted(table):
    return table.value_counts().rename("n").reset_index()


@pytest.fixture(scope="module")
def fits():
    formulas = {"a": "y ~ a", "b": "y ~ b", "both": "y ~ a + b", "groups": "y ~ (1 | b)"}
    return {name: od.fit(formula, trial(), seed=1) for name, formula in formulas.items()}


def by_row(fit, table):
    loo = fit.loo()
    cells = loo.cells.astype(str).astype(float).assign(elpd=loo.pointwise.elpd)
    return table.astype(float).merge(cells, how="left").elpd.to_numpy()


def error(differences):
    return np.sqrt(len(differences) * np.var(differences, ddof=1))


@pytest.mark.parametrize(("draws", "efficiency"), [(4000, 1), (1003, 0.4), (101, 1)])
def test_smoothing_equals_that_of_arviz(draws, efficiency):
    rng = np.random.default_rng(0)
    spread = np.geomspace(0.01, 30, 12)[:, None]
    log_likelihood = np.vstack([rng.normal(size=(12, draws)), -rng.exponential(size=(12, draws))])
    log_likelihood = log_likelihood * np.vstack([spread, spread / 10]) - 900
    weights, shapes = array_stats.psislw(log_likelihood, r_eff=efficiency)
    elpd, inside, shape = leave_one_out(log_likelihood.copy(), efficiency).T
    assert shapes.min() < 0.1 and shapes.max() > 1
    assert_allclose(shape, shapes, atol=1e-8)
    assert_allclose(elpd, logsumexp(weights + log_likelihood, axis=1), atol=1e-8, rtol=0)
    assert_allclose(inside, logsumexp(log_likelihood, axis=1) - np.log(draws), atol=1e-9, rtol=0)


def test_a_tail_that_cannot_be_fitted_is_unreliable_unless_all_ratios_are_equal():
    assert_allclose(leave_one_out(np.full((1, 400), -2.0), 1), [[-2, -2, 0]])
    for values in ([-1.0, -2.0] * 200, [-1.0, -2.0, -3.0]):
        elpd, _, shape = leave_one_out(np.array([values]), 1)[0]
        assert shape == np.inf
        assert elpd == pytest.approx(-np.log(np.mean(np.exp(-np.array(values)))))


@pytest.mark.parametrize("weighted", [True, False])
def test_loo_equals_the_closed_form_of_a_dirichlet(weighted):
    n = np.array([6, 30, 200, 14])
    table = pd.DataFrame({"y": [1, 2, 3, 4], "n": n})
    data, weights = (table, "n") if weighted else (table.loc[table.index.repeat(n)], None)
    loo = od.fit("y ~ 1", data, weights=weights, seed=1).loo()
    exact, inside = np.log((n - 0.75) / n.sum()), np.log((n + 0.25) / (n.sum() + 1))
    # The log of a share of n answers has an sd near 1 / sqrt(n); 2,000 draws are effective.
    assert (abs(loo.pointwise.elpd - exact) < 4 / np.sqrt(2000 * n)).all()
    assert loo.elpd == pytest.approx(n @ exact, abs=0.3)
    assert loo.se == pytest.approx(error(np.repeat(exact, n)), rel=0.02)
    assert loo.p_loo == pytest.approx(n @ (inside - exact), rel=0.1)
    assert loo.table.loc["loo", ["answers", "unreliable"]].tolist() == [250, 0]
    assert "250 answers" in str(loo)


def test_loo_agrees_with_exact_refits_with_and_without_counts(fits):
    table, exact = counted(trial()[["y", "a"]]), []
    for row in table.index:
        rest = table.assign(n=table.n - (table.index == row))
        refit = od.fit("y ~ a", rest, weights="n", seed=2, draws=2000)
        exact.append(np.log(refit.predict(table.loc[[row]])["mean"].iloc[table.y[row]]))
    weighted = od.fit("y ~ a", table, weights="n", seed=3)
    for fit in (weighted, fits["a"]):
        assert_allclose(by_row(fit, table[["y", "a"]]), exact, atol=0.05)
        assert fit.loo().elpd == pytest.approx(table.n @ exact, abs=0.3)
    assert od.compare({"counts": weighted, "rows": fits["a"]}).se_diff.max() < 0.1


def test_an_answer_that_sways_the_fit_gets_a_warning():
    table = pd.concat([trial(), pd.DataFrame({"y": [1], "a": [0], "b": [9]})])
    fit = od.fit("y ~ C(b)", table, priors={"coef": od.Normal(0, 20)}, draws=20_000, seed=1)
    with pytest.warns(od.CheckWarning, match="unreliable for 1 of 41 answers"):
        loo = fit.loo()
    assert loo.cells.b[loo.pareto_k > loo.good_k].tolist() == [9]


@unsampled
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_hands_arviz_one_entry_for_each_answer(kind):
    design = design_of_kind(kind)
    values, engine = engine_values(design, 101)
    fit = fit_with(design, values)
    tree, loo = fit.to_datatree(), fit.loo()
    each = tree["log_likelihood"][design.spec.answer]
    assert each.shape == (1, 101, survey().n.sum())
    assert_allclose(each.sum("observation")[0], engine)
    theirs = az.loo(tree, pointwise=True)
    # Their own standard error divides by n in one version, and by n - 1 in the next.
    expected = [theirs.elpd, error(theirs.elpd_i.values), theirs.p]
    assert_allclose([loo.elpd, loo.se, loo.p_loo], expected)
    assert_allclose(loo.pareto_k[tree["observed_data"]["cell"]], theirs.pareto_k, atol=1e-8)
    if kind != "ranges":
        typed = survey().groupby(design.spec.answer).n.sum().rename(str)
        found = tree["observed_data"]["label"].to_pandas().value_counts()
        assert found.to_dict() == typed.to_dict()


@unsampled
def test_blocks_and_threads_change_nothing(monkeypatch):
    whole = fit_with(design_of_kind("scale")).loo()
    monkeypatch.setattr(cases, "BLOCK", 500)
    pd.testing.assert_frame_equal(
        fit_with(design_of_kind("scale")).loo().pointwise, whole.pointwise
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_arviz_reads_a_sampled_fit(fits):
    matplotlib.use("agg")
    with suppress(ImportError):
        import_module("matplotlib.style.core")  # arviz-plots 0.8 assumes that this is loaded
    import arviz_plots
    from matplotlib import pyplot

    fit = fits["groups"]
    tree = fit.to_datatree()
    assert az.loo(tree, reff=fit.loo().r_eff).elpd == pytest.approx(fit.loo().elpd, abs=1e-9)
    assert az.loo(tree).elpd == pytest.approx(fit.loo().elpd, abs=0.01)
    means = az.summary(tree, round_to=6)["mean"].astype(float)
    assert_allclose(means.sort_values(), fit.summary()["mean"].sort_values(), atol=1e-5)
    assert sorted(tree["observed_data"]["y"].values) == sorted(trial().y)
    colours = ["C0", "C1", "C2", "C3"]  # arviz-plots 0.8 cannot read Matplotlib 3.11's own
    drawn = arviz_plots.plot_trace(tree, var_names=["cut"], backend="matplotlib", color=colours)
    assert [len(axes.lines) for axes in drawn.viz["figure"].item().axes] == [4, 4]
    fit = fit_with(design_of_kind("fixed"))
    tree = fit.to_datatree()
    forest = arviz_plots.plot_forest(tree, var_names=["coef"], backend="matplotlib")
    assert forest.viz["figure"].item().axes
    assert tree["posterior"]["coef"].dims[2:] == ("coef_column",)
    assert fit.posterior["coef"].dims[2:] == ("column",)
    pyplot.close("all")


@pytest.mark.parametrize("kind", ["plain", "scale", "scales", "pooled", "varying", "ranges"])
def test_replicates_follow_the_predicted_distribution_of_their_own_answer(kind, monkeypatch):
    monkeypatch.setattr(cases, "BLOCK", 50_000)
    monkeypatch.setattr("ordinalis.posterior.criticism.datatree._SIMULATED", 20_000)
    design = design_of_kind(kind)
    tree = fit_with(design, engine_values(design, 1000)[0]).to_datatree()
    name = design.spec.answer
    simulated, observed = tree["posterior_predictive"][name], tree["observed_data"][name]
    assert simulated.dtype.kind == "i" and simulated.dims == ("chain", "draw", "observation")
    exact = observed.notnull().values
    # A replicate repeats its answer with that answer's likelihood, independently of the others.
    chance = np.exp(tree["log_likelihood"][name].values[0][:, exact])
    surplus = (simulated == observed).values[0][:, exact] - chance
    variance = (chance * (1 - chance)).sum(axis=0)
    # Bernstein's bound, for a chance of 1e-7 at each of some 200 answers.
    limit = np.sqrt(2 * variance * 17) + 2 * 17 / 3
    assert (np.abs(surplus.sum(axis=0)) < limit).all()
    assert abs(surplus.sum()) < 4.5 * np.sqrt(variance.sum())


def test_a_large_log_likelihood_is_left_out_or_refused():
    table = pd.DataFrame({"y": [1, 2, 3], "n": [10**9] * 3})
    fit = fit_with(design_of("y ~ 1", table, weights="n"))
    assert "log_likelihood" not in fit.to_datatree().children
    assert "fit.loo()" in fit.to_datatree().attrs["note"]
    with pytest.raises(od.OrdinalisError, match="3,000,000,000 answers takes 1,200"):
        fit.to_datatree(log_likelihood=True)
    small = fit_with(design_of("y ~ 1", table))
    assert "log_likelihood" not in small.to_datatree(log_likelihood=False).children


@pytest.mark.parametrize(
    ("names", "with_data"),
    [("a both", False), ("b groups", False), ("a b both groups", False), ("a b groups", True)],
)
def test_differences_are_paired_answer_by_answer(fits, names, with_data):
    table = od.compare({n: fits[n] for n in names.split()}, trial() if with_data else None)
    rows = {name: by_row(fits[name], trial()) for name in table.index}
    differences = [own - rows[table.index[0]] for own in rows.values()]
    assert table.elpd.is_monotonic_decreasing and table.se_diff_exact.all()
    assert_allclose(table.elpd_diff, np.sum(differences, axis=1), atol=1e-9)
    assert_allclose(table.se_diff, list(map(error, differences)), atol=1e-9)


def test_an_unknown_pairing_is_marked_and_bounded(fits):
    pair = {name: fits[name] for name in "ab"}
    bound, exact = od.compare(pair), od.compare(pair, trial())
    assert bound.se_diff_exact.tolist() == [True, False]
    assert bound.se_diff.iloc[1] > exact.se_diff.iloc[1]


@given(st.integers(0, 10**6))
def test_the_bound_is_the_worst_of_all_pairings(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"y": [0, 0, 0, 1, 1, 1, 1]})
    sources, values, rows = [], [], []
    for name in "ab":
        table[name] = rng.permutation([0, 1, *rng.integers(0, 3, 5)])
        design = design_of(f"y ~ {name}", table)
        sources.append(NamedCells.of_design(name, design))
        values.append(rng.normal(size=len(design.cells.count)))
        rows.append(values[-1].repeat(design.cells.count.astype(int)))
    orders = [[*i, *j] for i in permutations(range(3)) for j in permutations(range(3, 7))]
    worst = max(error(rows[0] - rows[1][order]) for order in orders)
    assert error_of_difference(sources, values, None)[0] == pytest.approx(worst)


@unsampled
def test_data_pairs_mixed_scales_ranges_and_counts():
    table = survey()
    for answer, options in (("mixed", KINDS["scales"][1]), ("vague", KINDS["ranges"][1])):
        pair = {
            name: fit_with(design_of(f"{answer} ~ {name}", table, weights="n", **options))
            for name in ("x", "arm")
        }
        full = fit_with(design_of(f"{answer} ~ x + arm", table, weights="n", **options))
        # Ranked last, the third fit only lends its cells.
        vars(full)["_loo"] = replace(full.loo(), elpd=-np.inf)
        lent = od.compare(pair | {"full": full})[:2]
        pd.testing.assert_frame_equal(od.compare(pair, table), lent)


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ a", lambda t: t[1:], {}, "40 and 39 answers"),
        ("y ~ a", lambda t: t.assign(a=t.a.values[::-1]), {}, "counts by 'y' and 'a' differ"),
        ("y ~ b", lambda t: t.assign(y=np.roll([0, 1, 2, 2] * 10, 1)), {}, "counts by 'y' differ"),
        ("y ~ a", lambda t: t, {"levels": [0, 1, 2, 3]}, "different answer scales"),
        ("b ~ a", lambda t: t, {}, "different columns"),
    ],
)
def test_fits_of_different_data_are_refused(fits, formula, change, options, message):
    other = fit_with(design_of(formula, change(trial()), **options))
    with pytest.raises(od.DataError, match=message):
        od.compare({"a": fits["a"], "other": other})


@unsampled
def test_data_may_be_a_file_with_words_and_missing_codes(tmp_path):
    words, path = np.array(["Disagree", "Neutral", "Agree"]), tmp_path / "trial.csv"
    table = trial().assign(y=lambda t: words[t.y])
    table.loc[0, "y"] = "Skipped"
    table.to_csv(path, index=False)
    pair = {n: od.fit(f"y ~ {n}", path, missing=["Skipped"], seed=1, draws=400) for n in "ab"}
    found = od.compare(pair, path, missing=["Skipped"])
    pd.testing.assert_frame_equal(found, od.compare(pair, table[1:]))
    assert found.se_diff_exact.all()


def test_other_arguments_are_refused(fits):
    with pytest.raises(od.DataError, match="'a' and data hold different data"):
        od.compare(fits, trial(50))
    for wrong in (list(fits.values()), {}, {"a": fits["a"].loo()}):
        with pytest.raises(od.OrdinalisError, match="compare takes"):
            od.compare(wrong)

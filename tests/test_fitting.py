"""`od.fit` from end to end: exact posteriors, equivalences, awkward data and bad input."""

import signal
import threading

import numpy as np
import pandas as pd
import pytest
from model_kinds import KINDS, survey
from monte_carlo import assert_alike, assert_clean, assert_mean
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.inference import precompile
from ordinalis.inference.reparameterisations.centre import rescale
from ordinalis.inference.reparameterisations.whitening import whiten
from ordinalis.inference.sampling import ChainPool
from ordinalis.report import progress

LINKS = ["logit", "probit", "cloglog", "loglog", "cauchit"]


def counted(counts):
    return pd.DataFrame({"y": np.arange(len(counts)) + 1, "n": counts})


def simulated(rows, groups=5, sd=1.0, seed=0, levels=5):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=rows), np.arange(rows) % groups
    latent = 0.8 * x + rng.normal(0, sd, groups)[g] + rng.logistic(size=rows)
    cuts = special.logit(np.arange(1, levels) / levels)
    return pd.DataFrame({"y": 1 + np.searchsorted(cuts, latent), "x": x, "g": g})


@pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")  # a cauchit's end cut has no mean
@pytest.mark.parametrize("counts", [(5, 0, 3, 2), (0, 5, 3, 2), (5, 3, 2, 0)])
@pytest.mark.parametrize(
    ("family", "link"),
    [*(("cumulative", link) for link in LINKS), ("sequential", "cloglog"), ("adjacent", "logit")],
)
def test_the_baseline_of_a_plain_model_is_exactly_dirichlet(counts, family, link):
    options = {"link": link, "family": family, "priors": {"cut": od.InducedDirichlet(1)}}
    fit = od.fit("y ~ 1", counted(counts), weights="n", levels=[1, 2, 3, 4], seed=1, **options)
    alpha = np.array(counts) + 1
    for level, own in enumerate(alpha):
        exact, values = stats.beta(own, alpha.sum() - own), fit.posterior.baseline[..., level]
        assert_mean(values, exact.mean())
        assert_mean(values**2, exact.moment(2))


def test_a_group_sd_matches_quadrature():
    yes, asked = np.array([2, 9, 5]), 10
    table = pd.DataFrame({"g": [0, 1, 2] * 2, "y": [2] * 3 + [1] * 3, "n": [*yes, *(asked - yes)]})
    priors = {"cut": od.InducedDirichlet(1), "sd_g": od.HalfNormal(2)}
    fit = od.fit("y ~ (1 | g)", table, weights="n", priors=priors, seed=1, draws=4000)
    cut, sd = np.linspace(-12, 12, 97)[:, None], np.arange(0.04, 10, 0.08)
    z = np.linspace(-7, 7, 281)
    chance = special.expit(sd[:, None] * z - cut[..., None])
    density = stats.logistic.pdf(cut) * stats.halfnorm.pdf(sd, 0, 2)
    for count in yes:
        density = density * (stats.binom.pmf(count, asked, chance) @ stats.norm.pdf(z))
    for power in (1, 2):
        for name, grid in (("sd_g", sd), ("cut", cut)):
            exact = (density * grid**power).sum() / density.sum()
            assert_mean(fit.posterior[name][..., 0] ** power, exact)


def test_the_default_prior_does_not_overrule_lopsided_data():
    fit = od.fit("y ~ 1", pd.DataFrame({"y": [0] * 200}), levels=range(11), seed=1)
    assert_clean(fit)
    assert_mean(fit.posterior.baseline.sel(level="0"), (200 + 1 / 11) / 201)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "shape",
    [
        {"rows": 600, "groups": 30, "sd": 0.0},
        {"rows": 600, "groups": 200, "sd": 0.0},
        {"rows": 600, "groups": 200, "sd": 4.0},
        {"rows": 900, "groups": 3, "sd": 1.0},
        {"rows": 9, "groups": 3, "sd": 1.0},
    ],
    ids=str,
)
def test_awkward_groups_sample_cleanly(shape, seed):
    assert_clean(
        od.fit("y ~ x + (1 | g)", simulated(**shape, seed=seed), levels=range(1, 6), seed=seed)
    )


@pytest.mark.parametrize("link", LINKS[:4])
def test_empty_end_levels_sample_cleanly(link):
    assert_clean(od.fit("y ~ x + (1 | g)", simulated(80), levels=range(7), link=link, seed=1))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_samples_cleanly(kind):
    formula, options = KINDS[kind]
    assert_clean(od.fit(formula, survey(), weights="n", seed=1, **options))


def test_a_thousand_levels_sample_cleanly_and_recover_the_effect():
    table = simulated(1500, sd=0, levels=1000)
    fit = od.fit("y ~ x", table, levels=range(1, 1001), seed=1)
    assert_clean(fit)
    # So many levels all but show the latent values. Their own regression shares the data's luck,
    # and differs only by knowing the cuts, which is worth about 0.37 of the slope's sd.
    latent = special.logit((table.y - 0.5) / 1000)
    known = optimize.minimize(
        lambda b: -stats.logistic.logpdf(latent - b[0] - b[1] * table.x).sum(), [0, 0]
    )
    slope = fit.summary("coef").iloc[0]
    assert abs(slope["mean"] - known.x[1]) < 2 * slope.sd


@pytest.mark.parametrize("options", [{}, {"scale": "x"}, {"cuts": od.PinnedCuts()}], ids=str)
@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e9), (2000, 1e-4)])
def test_the_origin_and_units_of_a_predictor_change_nothing(options, origin, unit):
    table = simulated(300)
    plain = od.fit("y ~ x + (1 | g)", table, seed=1, **options)
    moved = od.fit("y ~ x + (1 | g)", table.assign(x=origin + unit * table.x), seed=2, **options)
    assert_clean(moved)
    assert_alike(*(fit.summary(["baseline", "sd_g"]) for fit in (plain, moved)))
    assert_mean(
        moved.posterior.coef.sel(column="x") * unit, plain.summary().loc["coef[x]", "mean"], 7
    )


@pytest.mark.parametrize("codes", [range(5), range(-2, 3), [2, 4, 6, 8, 10], [*"6789", "10"]])
def test_any_codes_in_the_same_order_give_the_same_fit(codes):
    table = simulated(60)
    recoded = table.assign(y=np.array(list(codes))[table.y - 1])
    assert_array_equal(*(od.fit("y ~ x", each, seed=1).posterior.coef for each in (table, recoded)))


@pytest.mark.parametrize(("link", "mirror"), [("logit", "logit"), ("cloglog", "loglog")])
def test_reversing_the_levels_flips_the_signs(link, mirror):
    table = simulated(200)
    forward = od.fit("y ~ x", table, link=link, seed=1).summary("coef")
    backward = od.fit("y ~ x", table, levels=[5, 4, 3, 2, 1], link=mirror, seed=1).summary("coef")
    assert forward["mean"].iloc[0] > 0
    assert_alike(forward, backward.assign(mean=-backward["mean"]))


def test_an_intercept_does_not_fight_the_cuts():
    fits = [od.fit(f"y ~ {terms}arm", survey(), seed=1) for terms in ("", "1 + ", "0 + ")]
    for fit in fits[1:]:
        assert_allclose(fit.predict()["mean"], fits[0].predict()["mean"])


def test_separation_gives_a_finite_posterior_and_a_note():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [1, 1, 3, 3]})
    fit = od.fit("y ~ x", table, seed=1)
    assert_clean(fit)
    assert any("prior" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("formula", "levels", "priors"),
    [
        ("y ~ 1", range(6), {"cut": od.Flat()}),
        ("y ~ (1 | g)", None, {"cut": od.Flat(), "effect_g": od.Flat()}),
    ],
)
def test_an_improper_posterior_is_refused_or_fails_its_checks(formula, levels, priors):
    with pytest.raises(od.IdentifiabilityError):
        od.Model(formula, simulated(100), levels=levels, priors=priors)
    with pytest.warns(od.CheckWarning):
        fit = od.fit(formula, simulated(100), levels=levels, priors=priors, check=False, seed=1)
    assert not fit.diagnose().ok


@pytest.mark.parametrize(("rows", "chains"), [(200, 6), (70_000, 4)])
@pytest.mark.filterwarnings("ignore::ordinalis.CheckWarning")  # the runs are short
def test_a_seed_gives_the_same_draws_on_any_number_of_threads(rows, chains):
    model = od.Model("y ~ x + (1 | g)", simulated(rows))
    options = {"chains": chains, "draws": 200}
    one, three, other = (
        model.fit(seed=seed, threads=threads, **options).posterior
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    )
    assert one.equals(three)
    assert not one.equals(other)
    assert len(np.unique(one.coef[:, -1])) == chains


def test_a_fit_without_a_seed_records_the_one_that_repeats_it():
    model = od.Model("y ~ x", simulated(50))
    first = model.fit()
    assert first.posterior.equals(model.fit(seed=first.draws.samples.seed).posterior)


def test_a_shallow_depth_limit_is_reported():
    with pytest.warns(od.CheckWarning, match="tree depth"):
        od.fit("y ~ x + (1 | g)", simulated(60), sampler=od.NUTS(max_depth=1), seed=1)


def test_a_given_warm_up_is_kept_to():
    fit = od.fit("y ~ x", simulated(60), sampler=od.NUTS(warmup=150), seed=1)
    assert fit.draws.samples.warmup == 150


@pytest.mark.parametrize("show", [True, False])
def test_progress_appears_on_standard_error_when_asked(show, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    od.fit("y ~ x", simulated(60), progress=show, seed=1)
    printed = capsys.readouterr()
    assert ("100%" in printed.err, printed.out) == (show, "")


def test_ctrl_c_stops_every_thread(request):
    # A process started in the background inherits a SIGINT that is ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    model, before = od.Model("y ~ x + (1 | g)", simulated(70_000)), threading.active_count()
    model.fit(seed=1)
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(seed=1, draws=1_000_000, threads=2)
    timer.join()
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ z", {}, {}, "'z'"),
        ("y ~ x", {"y": 3}, {}, "one level|only"),
        ("y ~ x", {"n": -1}, {"weights": "n"}, "negative"),
        ("y ~ x", {"x": np.inf}, {}, "infinite"),
        ("y ~ x", {"x": 2.0}, {}, "'x'"),
        ("y ~ x + (1 | g", {}, {}, "formula"),
        ("y ~ x", {}, {"levels": [1, 2, 3, 4]}, "5"),
        ("y ~ x", {}, {"sed": 1}, "'sed'.*seed"),
        ("y ~ x", {}, {"chains": 0}, "chains"),
        ("y ~ x", {}, {"seed": -1}, "seed"),
        ("y ~ x", {}, {"sampler": "nuts"}, "sampler"),
        ("y ~ x", {}, {"draws": 10**10}, "draws"),
    ],
)
def test_bad_input_gets_an_error_that_names_it(formula, change, options, message):
    with pytest.raises(od.OrdinalisError, match=message):
        od.fit(formula, simulated(60).assign(**change), **options)


def test_an_empty_table_is_refused():
    with pytest.raises(od.DataError, match=r"no rows|empty"):
        od.fit("y ~ x", simulated(60)[:0])


def test_dropped_rows_are_counted_in_the_printed_fit():
    table = simulated(60)
    table.loc[:6, "x"] = np.nan
    assert "7" in next(
        line for line in str(od.fit("y ~ x", table, seed=1)).splitlines() if "ropped" in line
    )


def test_once_one_fit_has_compiled_another_formula_compiles_nothing(monkeypatch):
    monkeypatch.setattr(precompile, "has_compiled", lambda: True)
    od.fit("y ~ 1", simulated(50), seed=1)
    ready = set(precompile._compile_kernels("logit"))
    formula = "y ~ x * arm + mo(dose) + (1 + x | judge) + (1 | site) + (1 | pupil)"
    table = survey(300).assign(pupil=np.arange(300) // 3)
    for options in ({}, {"scale": "arm + (1 | pupil)"}, {"levels": range(9)}):
        target, rng = od.Model(formula, table, **options)._target, np.random.default_rng(0)
        program = whiten(target, *rescale(target, Program(target.density), rng), rng).program
        assert set(program.code[:, 0]) <= ready


def test_a_cauchit_cut_with_no_mean_passes_and_is_summarised_by_its_median(tmp_path):
    table = {"y": [2, 3], "n": [30, 20]}
    fit = od.fit("y ~ 1", table, weights="n", levels=[1, 2, 3], link="cauchit", seed=1)
    assert_clean(fit)
    assert fit.diagnose().without_mean == ("cut[1|2]",)
    assert "median" in str(fit)
    found = fit.summary().loc["cut[1|2]", "mean"]
    assert stats.beta(1 / 3, 50 + 2 / 3).cdf(stats.cauchy.cdf(found)) == pytest.approx(
        0.5, abs=0.05
    )
    fit.save(tmp_path / "fit")
    assert od.load(tmp_path / "fit").summary().equals(fit.summary())


def test_the_cause_of_a_slow_fit_names_the_awkward_variable():
    causes = []
    table = {"y": [1, 2, 2, 1, 2, 3], "x": [0, 1, 2, 3, 4, 5], "g": list("aabbcc")}
    target = od.Model("y ~ x + (1 | g)", table)._target
    with ChainPool(target, od.NUTS(max_depth=1), 4, 10, 1, 1) as pool:
        pool.sample(50, lambda *_: None, "", stop_at_divergence=False)
        for coordinate in (target.hyper[0], target.start.size - 1):
            pool.groups[0].warm_ups[0].least_normal = coordinate
            causes.append(pool._why_slow())
    assert "about sd_g." in causes[0] and "about cut." in causes[1]

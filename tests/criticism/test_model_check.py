import json

import numpy as np
import pandas as pd
import pytest
from checked_fits import checked_kind
from model_kinds import KINDS
from scipy import stats

import ordinalis as od
from ordinalis.cli import main
from ordinalis.posterior.criticism.prior_pull import PriorPull

QUICK = {"seed": 1, "threads": 1, "draws": 400}
CUTS = [-1.5, -0.5, 0.5, 1.5]


def counted(first, second, **options):
    levels = list(range(1, len(first) + 1))
    table = {"y": levels * 2, "arm": np.repeat(["a", "b"], len(first)), "n": [*first, *second]}
    return od.fit("y ~ arm", table, weights="n", **options, **QUICK)


def people(seed, size=2000):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.normal(size=size), "noise": rng.logistic(size=size)}
    classes = {"a": 2, "b": 2, "g": 8}
    return pd.DataFrame(columns | {name: rng.integers(0, k, size) for name, k in classes.items()})


def test_misfit_is_named_on_the_answer_scale_and_fails_no_check():
    fit = counted([200, 500, 300], [450, 250, 300])
    (misfit,) = fit.check_model().misfits
    row = fit.predict(misfit.where).set_index("level")["mean"][list(misfit.levels)]
    assert misfit.expected == pytest.approx(row.sum(), abs=0.005)
    assert (misfit.levels, misfit.observed) == (("2",), {"a": 0.5, "b": 0.25}[misfit.where["arm"]])
    assert fit.diagnose().ok
    assert not fit.check_model().ok
    assert misfit.finding in str(fit)
    assert misfit.finding in fit._repr_html_()
    assert counted([200, 500, 300], [450, 250, 300], scale="arm").check_model().reproduces_data


def test_what_only_a_large_sample_can_detect_is_no_misfit():
    fit = counted([300_000, 400_000, 300_000], [310_000, 380_000, 310_000])
    assert fit.proportional_odds().table.p_value.max() < 1e-10
    assert fit.check_model().ok
    assert "The model reproduces the data, and the priors are not driving it." in str(fit)


@pytest.mark.parametrize(
    ("latent", "columns", "remedy"),
    [
        ("x**2 - 1 + noise", ["x"], "curve in x"),
        ("2 * (a - 0.5) * (b - 0.5) * 2 + noise", ["a", "b"], "interaction a * b"),
        ("noise * (0.4 + 1.6 * (g < 4))", ["g"], "PooledCuts"),
        ("noise * (0.5 + a)", ["a"], "VaryingCuts"),
    ],
)
def test_each_kind_of_misfit_is_found(latent, columns, remedy):
    table = people(0).assign(y=lambda t: np.digitize(t.eval(latent), CUTS))
    misfit = od.fit("y ~ x + a + b + (1 | g)", table, **QUICK).check_model().misfits[0]
    assert list(misfit.where) == columns
    assert remedy in misfit.remedy


def test_cuts_that_cannot_give_the_shares_are_found():
    fit = counted([100, 300, 20, 300, 100], [100, 300, 20, 300, 100], cuts=od.EquidistantCuts())
    assert fit.check_model().misfits[0].where == {}


def test_data_from_the_model_seldom_raise_an_alarm():
    alarms = 0
    for seed in range(15):
        table = people(seed, 200).assign(y=lambda t: np.digitize(t.x + t.a + t.noise, CUTS))
        alarms += not od.fit("y ~ x + a + b", table, **QUICK).check_model().ok
    assert alarms <= 3


@pytest.mark.parametrize(
    ("first", "second", "priors"),
    [
        ([8, 0], [0, 8], {}),  # separated
        ([10, 10, 10], [10, 10, 10], {"coef": od.Normal(0, 0.1)}),  # tight, and in agreement
        ([500, 300, 200], [100, 200, 700], {"coef": od.Normal(0, 0.3)}),  # in conflict
    ],
)
def test_priors_that_drive_an_estimate_are_named(first, second, priors):
    assert counted(first, second, priors=priors).check_model().prior_driven[0] == "coef[arm[T.b]]"


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_gets_a_verdict(kind):
    check = checked_kind(kind).check_model()
    assert check.is_checked
    assert "priors" in str(check)
    assert "nan" not in str(check)


def test_the_command_gives_the_verdict_and_still_succeeds(tmp_path, capsys):
    path = tmp_path / "arms.csv"
    path.write_text("y,arm,n\n1,a,200\n2,a,500\n3,a,300\n1,b,450\n2,b,250\n3,b,300\n")
    printed = {}
    for style in ("table", "json"):
        with pytest.raises(SystemExit) as stop:
            main(["fit", str(path), "y ~ arm", "--weights", "n", "--seed", "1", "--format", style])
        assert stop.value.code == 0
        printed[style] = capsys.readouterr().out
    found = json.loads(printed["json"])
    assert found["checks"]["ok"]
    assert not found["model_check"]["reproduces_data"]
    assert found["model_check"]["misfits"][0]["finding"] in printed["table"]


@pytest.mark.parametrize(("shift", "is_driven"), [(0.0, False), (0.49, False), (0.55, True)])
def test_a_prior_drives_an_estimate_that_it_shifts_by_just_over_half_an_sd(shift, is_driven):
    """A log prior of slope c moves the mean of a standard normal by c."""
    draws = np.random.default_rng(0).permutation(stats.norm.ppf((np.arange(4000) + 0.5) / 4000))
    pull = PriorPull(None, shift * draws)
    assert pull.drives(draws) == is_driven
    assert pull.drives(np.stack([np.exp(draws), draws**2])).tolist() == [is_driven, False]

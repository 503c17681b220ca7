import json

import numpy as np
import pandas as pd
import pytest

import ordinalis as od
from ordinalis.cli.priors import read_priors


@pytest.fixture
def ratings(tmp_path):
    rng = np.random.default_rng(1)
    g, x = np.repeat(np.arange(12), 15), rng.normal(size=180).round(2)
    latent = x + np.linspace(-2, 2, 12)[g] + rng.logistic(size=180)
    table = pd.DataFrame({"g": g, "x": x, "y": np.digitize(latent, [-1, 1])})
    table.to_csv(tmp_path / "ratings.csv", index=False)
    return table


def test_mle_gives_the_table_of_the_function(cli, ratings):
    fit = od.mle("y ~ x + (1 | g)", ratings, nodes=1, interval=0.9)
    call = ("fit", "ratings.csv", "y ~ x + (1 | g)", "--mle", "--nodes", 1, "--interval", 0.9)
    assert cli(*call, "--save", "saved").out == f"{fit}\n" == f"{od.load('saved')}\n"
    pd.testing.assert_frame_equal(cli(*call, "--format", "csv").table, fit.tables()["table"])
    document = json.loads(cli(*call, "--format", "json").out)
    assert document["aic"] == fit.aic and len(document["group_effects"]) == 12


def test_priors_reach_the_fit(cli, ratings):
    finished = cli(
        "fit",
        "ratings.csv",
        "y ~ x",
        "--priors",
        "coef[x]=Normal(5, 0.001)",
        "--format",
        "csv",
        "--seed",
        1,
    )
    assert finished.table.set_index("parameter").loc["coef[x]", "mean"] == pytest.approx(5, 0.01)


def test_the_ways_to_write_priors():
    given = [
        "coef=Normal(-1, sd=2), sd_g ~ od.HalfNormal(1); cut = InducedDirichlet([1, 2, 3])",
        "coef[C(a, contr.sum)[S.x=1]]=flat",
    ]
    assert read_priors(given) == {
        "coef": od.Normal(-1, 2),
        "sd_g": od.HalfNormal(1),
        "cut": od.InducedDirichlet([1, 2, 3]),
        "coef[C(a, contr.sum)[S.x=1]]": od.Flat(),
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--priors", "Normal(0, 1)"], "a name and a prior"),
        (["--priors", "coef=Normal(0, abs(-1))"], "plain numbers"),
        (["--priors", "coef=Normal(0, 2 ** 2)"], "Normal(mean, sd)"),
        (["--priors", "coef=Normal(0, 1, 2)"], "Normal(mean, sd)"),
        (["--priors", "coef=Normal(0, -1)"], "positive"),
        (["--priors", "coef=Gauss(0, 1)"], "not 'Gauss'"),
        (["--priors", "coef=Flat", "--priors", "coef=Flat"], "twice"),
        (["--priors", "coef=Flat", "--mle"], "no priors"),
        (["--nodes", "3"], "Add --mle"),
    ],
)
def test_bad_flags_are_explained(cli, ratings, flags, message):
    finished = cli("fit", "ratings.csv", "y ~ x", *flags)
    assert finished.status == 2 and message in finished.err


def test_slim_changes_only_what_is_saved(cli, ratings):
    call = ("fit", "ratings.csv", "y ~ x + (1 | g)", "--seed", 1)
    done = cli(*call, "--save", "saved", "--slim", "--forget", "g")
    fit = od.fit("y ~ x + (1 | g)", ratings, seed=1)
    assert done.out == cli(*call).out
    expected = fit.slim(forget="g").predict(ratings[:3])
    pd.testing.assert_frame_equal(od.load("saved").predict(ratings[:3]), expected)
    assert "Add --save" in cli(*call, "--slim").err
    assert "Leave out --mle" in cli(*call, "--slim", "--mle", "--save", "other").err
    assert "Add --slim" in cli(*call, "--forget", "g", "--save", "other").err

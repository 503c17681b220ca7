import json
import pickle

import numpy as np
import pytest

import ordinalis as od
from ordinalis.model.priors.base import priors_from_json, priors_to_json
from ordinalis.model.spec import ModelSpec

PRIORS = {
    od.Normal(np.float32(1), 2): "Normal(1, 2)",
    od.StudentT(3, 0, 2.5): "StudentT(3, 0, 2.5)",
    od.HalfNormal(5 / 2.57): "HalfNormal(1.946)",
    od.Exponential(2): "Exponential(2)",
    od.Uniform(-1, 1): "Uniform(-1, 1)",
    od.Flat(): "Flat()",
    od.Fixed(-3): "Fixed(-3)",
    od.GammaPrecision(1, 0.44): "GammaPrecision(1, 0.44)",
    od.LKJ(): "LKJ(2)",
    od.Dirichlet(np.array([1, 2])): "Dirichlet([1, 2])",
    od.InducedDirichlet([1] * 9): "InducedDirichlet([1, 1, 1, 1, 1, 1, 1, 1, ...])",
}


@pytest.mark.parametrize(("prior", "text"), PRIORS.items())
def test_priors_print_and_survive_json(prior, text):
    assert str(prior) == text
    stored = json.loads(json.dumps(priors_to_json({"key": prior})))
    assert PRIORS[priors_from_json(stored)["key"]] == text


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (od.Normal, (0, 0)),
        (od.Normal, (np.nan, 1)),
        (od.Normal, ("0", 1)),
        (od.HalfNormal, ([1, 2],)),
        (od.StudentT, (-1,)),
        (od.Uniform, (1, 1)),
        (od.Uniform, (0, np.inf)),
        (od.Dirichlet, ([1, 0],)),
        (od.InducedDirichlet, ([],)),
        (od.InducedDirichlet.around, ([0.5, 0.2], 1)),
        (od.InducedDirichlet.around, ([1.5, -0.5], 1)),
        (od.InducedDirichlet.around, ([0.5, 0.5], 0)),
    ],
)
def test_impossible_priors_are_refused(kind, arguments):
    with pytest.raises(od.FormulaError):
        kind(*arguments)


def test_around_has_its_mode_at_the_probabilities():
    assert od.InducedDirichlet.around([0.1, 0.2, 0.7], 0.1).alpha == pytest.approx((2, 3, 8))


@pytest.mark.parametrize(
    "cuts",
    [
        None,
        od.PinnedCuts(),
        od.EquidistantCuts(),
        od.SeparateCuts("s", "symmetric"),
        od.PooledCuts("s"),
        od.VaryingCuts("x + z"),
    ],
)
def test_a_spec_survives_json_and_pickle(cuts):
    spec = ModelSpec(
        "`my y` ~ x + (1 | g)", "x", "probit", cuts=cuts, weights="n", priors={"coef": od.Flat()}
    )
    for copy in (
        ModelSpec.from_json(json.loads(json.dumps(spec.to_json()))),
        pickle.loads(pickle.dumps(spec)),
    ):
        assert copy == spec
        assert hash(copy) == hash(spec)


@pytest.mark.parametrize(
    "damage",
    [{"formula": "y ~ open('a')"}, {"cuts": {"kind": "Path"}}, {"priors": 3}, {"extra": 1}],
)
def test_a_stored_spec_is_checked_like_a_typed_one(damage):
    with pytest.raises(od.FormulaError):
        ModelSpec.from_json(ModelSpec("y ~ x").to_json() | damage)


def test_columns_are_sorted_into_predictors_and_groups():
    spec = ModelSpec("y ~ x + mo(e) + (w | a/b)", "z + (1 | c)", cuts=od.PooledCuts("r"))
    assert spec.predictors == ("x", "w", "e", "z")
    assert spec.groups == ("a", "b", "c", "r")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"link": "logistic"}, "logit, probit"),
        ({"family": "stopping"}, "cumulative, sequential"),
        ({"cuts": od.PinnedCuts}, "cuts must be one of"),
        ({"cuts": od.PinnedCuts(), "family": "adjacent"}, "need the cumulative"),
        ({"cuts": od.SeparateCuts("s", "even")}, "spacing"),
        ({"cuts": od.VaryingCuts("(1 | g)")}, "fixed predictors"),
        ({"cuts": od.PooledCuts("y")}, "is the answer"),
        ({"scale": "y"}, "is the answer"),
        ({"weights": [1, 2]}, "name a column"),
        ({"priors": {"coef": od.Normal}}, "map names to priors"),
        ({"priors": {"coef": od.LKJ()}}, "does not suit 'coef'"),
        ({"priors": {"coef[x]": od.GammaPrecision(1, 1)}}, "does not suit"),
        ({"priors": {"cut": od.Dirichlet(1)}}, "InducedDirichlet"),
        ({"priors": {"cut[1|2]": od.Normal()}}, "as a whole"),
        ({"priors": {"sd_g": od.Fixed(0)}}, "positive"),
        ({"priors": {"sd_g": od.Uniform(-1, 1)}}, "positive"),
        ({"priors": {"sd_g": od.Flat(), "effect_g": od.Flat()}}, "replaces the population"),
        ({"priors": {"cut": od.Flat()}, "cuts": od.PooledCuts("s")}, "cut_base"),
    ],
)
def test_senseless_options_are_refused(options, cause):
    with pytest.raises(od.FormulaError, match=cause):
        table = {"y": [1, 2, 3], "x": [1, 3, 2], "g": list("abb"), "s": list("ppq")}
        od.Model("y ~ x + (1 | g)", table, **options)


@pytest.mark.parametrize("value", ["0.9", None, 1])
def test_target_accept_must_be_a_share(value):
    with pytest.raises(od.OrdinalisError, match="between 0 and 1"):
        od.NUTS(target_accept=value)

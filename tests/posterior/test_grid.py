"""Answers from a grid of locations agree with those computed row by row."""

import numpy as np
import pytest
from model_kinds import design_of, engine_values, fit_with, survey
from numpy.testing import assert_allclose

import ordinalis as od
from ordinalis.posterior.core import grid, sums

MODELS = {
    "logit": ("y ~ x + arm + (1 | judge)", {}),
    "slopes": ("y ~ x + (1 + arm | judge)", {"link": "cloglog", "scale": "form"}),
    "sequential": ("y ~ x + (1 | judge)", {"family": "sequential"}),
    "varying": ("y ~ x + (1 | judge)", {"cuts": od.VaryingCuts("arm"), "link": "probit"}),
    "pooled": ("y ~ x + arm", {"cuts": od.PooledCuts("form")}),
}


@pytest.mark.parametrize("groups", ["fitted", "population"])
@pytest.mark.parametrize("name", MODELS)
def test_a_grid_gives_the_exact_answers(name, groups, monkeypatch):
    formula, options = MODELS[name]
    design = design_of(formula, survey(), **options)
    fit, rng = fit_with(design, engine_values(design, 7)[0]), np.random.default_rng(1)
    # One far row lies off every grid.
    new = survey(4000).assign(x=np.r_[500, rng.normal(size=3999)], n=rng.random(4000))

    def answers():
        whom = {"population": new, "weights": "n", "by": "form"}
        questions = [{}, {"of": "mean"}, {"at_least": [2, 5]}]
        by_row = [fit.predict_draws(new, groups, **each) for each in questions]
        return by_row + [fit.predict_draws(None, groups, **whom, **each) for each in questions]

    exact, made, span = answers(), [], grid.Grid.spanning
    monkeypatch.setattr(sums, "_LEAST_WORK", 0)
    monkeypatch.setattr(sums, "_LEAST_ROW_WORK", 0)
    monkeypatch.setattr(grid.Grid, "spanning", lambda *a: made.append(span(*a)) or made[-1])
    for found, expected in zip(answers(), exact, strict=True):
        assert_allclose(found, expected, atol=1e-5, rtol=0)
        assert (found >= 0).all()
    assert sum(each is not None for each, _ in made) >= len(exact)

"""A small model of every kind, with parameter values from the engine and no sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd

import ordinalis as od
from ordinalis.engine.program import Program
from ordinalis.inference.samples import Samples
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.density.target import split_variables
from ordinalis.model.design import build_design
from ordinalis.model.spec import ModelSpec
from ordinalis.posterior.draws import Draws

FIVE = [1, 2, 3, 4, 5]
KINDS = {
    "plain": ("y ~ 1", {}),
    "fixed": ("y ~ x * arm + mo(dose)", {}),
    "repeats": ("y ~ dose + x", {}),
    "slopes": ("y ~ x + (1 + x | judge) + (1 | site)", {}),
    "scale": ("y ~ x + (1 | judge)", {"scale": "x + arm + mo(dose) + (1 + x | site)"}),
    "smooth": ("y ~ s(x, k=6, by=arm) + (1 | judge)", {}),
    "walk": ("y ~ rw(dose, by=arm)", {"scale": "rw(x)"}),
    "versus": ("y ~ x + versus(judge, site, within=arm) + versus(site, judge, matchups=True)", {}),
    "ranges": ("vague ~ x", {"levels": FIVE}),
    "equidistant": ("y ~ x", {"cuts": od.EquidistantCuts()}),
    "symmetric": ("y ~ x", {"cuts": od.SymmetricCuts(), "scale": "arm"}),
    "separate": ("y ~ x", {"cuts": od.SeparateCuts("site")}),
    "scales": (
        "mixed ~ x + (1 | judge)",
        {"cuts": od.SeparateCuts("form"), "levels": {"long": FIVE, "short": ["no", "yes"]}},
    ),
    "pooled": ("y ~ x + mo(dose) + (1 | site)", {"cuts": od.PooledCuts("judge"), "scale": "arm"}),
    "varying": ("y ~ dose", {"cuts": od.VaryingCuts("x + arm")}),
    "pinned": ("y ~ 0 + arm + x", {"cuts": od.PinnedCuts(), "scale": "0 + arm"}),
}


def survey(rows=90):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "y": rng.integers(1, 6, rows),
            "x": rng.normal(1, 1, rows).round(1),
            "arm": rng.choice(["control", "treated"], rows),
            "judge": rng.choice(list("abcdef"), rows),
            "site": rng.choice(["east", "north", "west"], rows),
            "form": rng.choice(["long", "short"], rows),
            "dose": pd.Categorical(
                rng.choice(["lo", "mid", "hi"], rows), ["lo", "mid", "hi"], True
            ),
            "n": rng.integers(1, 5, rows),
        }
    )
    vague = rng.choice(["1", "3", "5", "2 or 3", "at least 4", "1 or 2", "2 to 4"], rows)
    mixed = np.where(table.form == "long", table.y, np.where(table.y > 3, "yes", "no"))
    return table.assign(vague=vague, mixed=mixed)


def design_of(formula, table, *, levels=None, **options):
    return build_design(ModelSpec(formula, **options), table, levels=levels)


def design_of_kind(kind, **options):
    formula, own = KINDS[kind]
    return design_of(formula, survey(), weights="n", **own | options)


def engine_values(design, samples=7):
    """Return values of every variable at random points, and the log likelihood of each."""
    target = ordinal_target(design)
    points = target.start + np.random.default_rng(1).normal(0, 0.2, (samples, len(target.start)))
    values = split_variables(target.variables, Program(target.report).output(points).T)
    return dict(values), Program(replace(target.density, terms=())).evaluate(points)[0]


def fit_with(design, values=None, seed=1):
    """Return a fit of one chain, whose draws are `values`: by default the engine's."""
    values = engine_values(design, 50)[0] if values is None else values
    chains = {name: np.ascontiguousarray(array)[..., None, :] for name, array in values.items()}
    return od.Fit(design, Draws(design.variables, Samples(chains, "NUTS", seed, 0), None))

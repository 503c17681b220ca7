"""Draws with known behaviour, for tests that need no sampler."""

import numpy as np
import pandas as pd

from ordinalis.inference.samples import Samples, Trajectories
from ordinalis.model.variables import Variable


def autoregressive(rng, shape, correlation):
    """Standard normal chains along the last axis; their ESS is (1 - r) / (1 + r) a draw."""
    values = np.moveaxis(rng.standard_normal(shape), -1, 0).copy()
    for i in range(1, len(values)):
        values[i] = correlation * values[i - 1] + np.sqrt(1 - correlation**2) * values[i]
    return np.ascontiguousarray(np.moveaxis(values, 0, -1))


def with_repeats(rng, values, share):
    """Repeat draws as a sampler does when it rejects a move."""
    position = np.arange(values.shape[-1]) * (rng.random(values.shape) > share)
    return np.take_along_axis(values, np.maximum.accumulate(position, axis=-1), axis=-1)


def trajectories(chains=4, draws=1000, **changes):
    rng = np.random.default_rng(0)
    shape = (chains, draws)
    healthy = {
        "log_density": rng.normal(size=shape),
        "energy": rng.normal(size=shape),
        "acceptance": rng.uniform(0.8, 1, shape),
        "steps": np.full(shape, 3),
        "diverging": np.zeros(shape, bool),
        "saturated": np.zeros(shape, bool),
        "step_size": 0.9,
        "target_accept": 0.85,
    }
    return Trajectories(**healthy | changes)


def posterior(values, method="NUTS", record=None):
    """Return variables and samples for arrays by name, with elements labelled from 0."""
    variables = tuple(
        Variable(
            name,
            tuple(f"{name}_{axis}" for axis in range(array.ndim - 2)),
            tuple(tuple(map(str, range(size))) for size in array.shape[:-2]),
            role="effect" if name.startswith("effect") else "structural",
        )
        for name, array in values.items()
    )
    return variables, Samples(values, method, seed=1, warmup=100, trajectories=record)


def invented_fit(formula, table, *, levels=None, missing=None, notes=(), draws=1000, **options):
    """Return a fit of a real design, with each free element Normal(its position, 0.5)."""
    from ordinalis.model.design import build_design
    from ordinalis.model.spec import ModelSpec
    from ordinalis.posterior.diagnostics import diagnose
    from ordinalis.posterior.draws import Draws
    from ordinalis.regression.result import Fit

    design = build_design(ModelSpec(formula, **options), table, levels=levels, missing=missing)
    rng, values = np.random.default_rng(0), {}
    for variable in design.variables:
        position = np.arange(np.prod(variable.shape)).reshape(*variable.shape, 1, 1)
        values[variable.name] = rng.normal(position, 0.5, (*variable.shape, 4, draws))
        if variable.constant is not None:
            values[variable.name][variable.constant] = np.nan if len(design.cells.scales) > 1 else 1
    samples = Samples(values, "NUTS", seed=1, warmup=100, trajectories=trajectories(4, draws))
    return Fit(design, Draws(design.variables, samples, diagnose(design.variables, samples)), notes)


def ratings(rows=120):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": rng.integers(1, 5, rows),
            "x": rng.normal(size=rows),
            "arm": rng.choice(["control", "treated"], rows),
            "judge": rng.choice(list("abcdef"), rows),
            "dose": pd.Categorical(
                rng.choice(["lo", "mid", "hi"], rows), ["lo", "mid", "hi"], True
            ),
            "n": rng.integers(1, 9, rows),
            "email": [f"person{i}@example.org" for i in range(rows)],
        }
    )

"""The reference workloads, as calls of ours. Their data do not ship with the project."""

from functools import partial
from pathlib import Path

import pandas as pd

import ordinalis as od

REFERENCE = Path(__file__).with_name("reference")
UNIFORM = od.InducedDirichlet(1)
ITEM_SD = od.Fixed(5 / 2.32)
COEF = od.Normal(0, 2.5)
FIVE = {"levels": [1, 2, 3, 4, 5], "priors": {"cut": UNIFORM}}

# name: (file, formula, options)
MODELS = {
    "survey_full": ("survey_full", "y ~ 1", FIVE),
    "survey_empty_level": ("survey_empty_level", "y ~ 1", FIVE),
    "items": ("items", "y ~ (1 | item)", {"priors": {"sd_item": ITEM_SD, "cut": UNIFORM}}),
    "items_anchored": ("items", "y ~ item", {"priors": {"coef": od.Flat(), "cut": od.Flat()}}),
    "contexts": (
        "contexts",
        "y ~ (1 | item)",
        {
            "cuts": od.PooledCuts("context"),
            "priors": {
                "sd_item": ITEM_SD,
                "cut_base": od.Dirichlet(5),
                "cut_spread": od.HalfNormal(5 / 2.57),
            },
        },
    ),
    "raters": (
        "raters",
        "rating ~ (1 | movie)",
        {
            "cuts": od.PooledCuts("customer"),
            "priors": {
                "sd_movie": od.HalfNormal(5 / 2.57),
                "cut_base": od.Dirichlet(5),
                "cut_spread": od.HalfNormal(1),
            },
        },
    ),
    "movies": (
        "movies",
        "stars ~ 0 + movie",
        {
            "weights": "n",
            "scale": "0 + movie",
            "link": "probit",
            "cuts": od.PinnedCuts(),
            "priors": {
                "coef": od.Normal(3, 1.5),
                "scale_coef": od.GammaPrecision(1, 0.44),
                "cut": od.Flat(),
            },
        },
    ),
    "wine": (
        "wine",
        "rating ~ temp + contact + (1 | judge)",
        {"priors": {"coef": COEF, "sd_judge": od.HalfNormal(2), "cut": UNIFORM}},
    ),
    "diamonds": (
        "diamonds",
        "grade ~ carat + depth + table + log_price + color + clarity",
        {"priors": {"coef": COEF, "cut": UNIFORM}},
    ),
    "lectures": (
        "lectures",
        "y ~ service + (1 | student) + (1 | lecturer)",
        {
            "priors": {
                "coef": COEF,
                "sd_student": od.HalfNormal(2),
                "sd_lecturer": od.HalfNormal(2),
                "cut": UNIFORM,
            }
        },
    ),
}
NAMES = [*MODELS, "give_n"]


def read(shared, name):
    table = pd.read_csv(shared / "data" / f"{name}.csv")
    if name != "movies":
        return table
    stars = table.rename(columns={"Descrip": "movie"} | {f"n{k}": k for k in range(1, 6)})
    return stars.melt("movie", list(range(1, 6)), "stars", "n")


def fitter(shared, name):
    """Return the call that fits a workload, given sampling arguments."""
    if name == "give_n":
        columns = {"child": "child", "asked": "asked", "given": "given"}
        return partial(od.give_n, read(shared, name), toys=15, near_misses=False, **columns)
    file, formula, options = MODELS[name]
    return od.Model(formula, read(shared, file), **options).fit


def reference(name):
    """Return the reference summary of the parameters that are neither constant nor derived."""
    table = pd.read_csv(REFERENCE / f"{name}.csv", index_col=0)
    return table[(table.sd > 0) & ~table.index.str.startswith("stage_prob")]

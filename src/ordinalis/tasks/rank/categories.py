"""The rankings within categories, as one table and one verdict.

Each is fitted to its own category's ratings alone, so an item's merit in one never lends it a
place in another.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ordinalis.posterior.diagnosis import Diagnosis


def joined_tables(whole: pd.DataFrame, parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the parts' tables, with the columns of the whole after that of their category."""
    tables = [table.assign(category=name) for name, table in parts.items()]
    joined = pd.concat(tables or [whole.iloc[:0].assign(category="")], ignore_index=True)
    return joined[["category", *whole]]


def joined_diagnosis(whole: Diagnosis, parts: Mapping[str, Diagnosis]) -> Diagnosis:
    """Return the worst of all the fits. A part's problems say whose they are."""
    if not parts:
        return whole
    every = [whole, *parts.values()]
    problems = [
        replace(problem, finding=f"In {name}: {problem.finding}")
        for name, part in parts.items()
        for problem in part.problems
    ]
    return replace(
        whole,
        problems=(*whole.problems, *problems),
        divergences=sum(each.divergences for each in every),
        r_hat=float(np.fmax.reduce([each.r_hat for each in every])),
        ess=float(np.fmin.reduce([each.ess for each in every])),
    )

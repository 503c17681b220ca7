"""Simulated Give-N sessions, for examples and for trying out a design."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from ordinalis.arguments import require_whole
from ordinalis.conversions import probabilities_from_cuts
from ordinalis.errors import OrdinalisError
from ordinalis.io.values import as_list
from ordinalis.tasks.stages.rules import give_n_rule

_CUTS = (-2.2, -1.1, 0.0, 0.8, 1.4)  # at the middle age
_MONTHS = (24.0, 54.0)
_EVIDENCE = 30.0


def simulate_give_n(
    children: int = 40,
    *,
    toys: int = 15,
    requests: Sequence[int] = (1, 2, 3, 4, 5, 8),
    repeats: int = 3,
    titrated: bool = False,
    age_effect: float = 0.2,
    slips: float = 0.0,
    seed: int | None = None,
) -> pd.DataFrame:
    """Return simulated trials, one a row: `child`, `age`, `asked`, `given` and `true_stage`.

    Ages run from 24 to 54 months, and `age_effect` is the log odds of a later stage for each month.
    Answers follow the model with an evidence of 30, and a base rate that favours a few toys or the
    whole bowl. Each request is made `repeats` times. A `titrated` session ends after the first
    request that the child gets wrong more often than right. `slips` is the share of requests for
    3 or more on which a cardinal knower gives one too many or too few.
    """
    for name, value in {"children": children, "toys": toys, "repeats": repeats}.items():
        require_whole(name, value, 1)
    requests = as_list(requests)
    if not requests or any(request not in range(1, toys + 1) for request in requests):
        raise OrdinalisError(f"requests must lie between 1 and toys={toys}, not {requests!r}.")
    requests = list(map(int, requests))
    if not (isinstance(age_effect, Real) and math.isfinite(age_effect)):
        raise OrdinalisError(f"age_effect must be a finite number, not {age_effect!r}.")
    if not (isinstance(slips, Real) and 0 <= slips <= 1):
        raise OrdinalisError(f"slips must be a share from 0 to 1, not {slips!r}.")
    if seed is not None:
        require_whole("seed", seed, 0)
    rng, rule = np.random.default_rng(seed), give_n_rule(range(1, toys + 1), five_knower=False)
    age = rng.uniform(*_MONTHS, children).round(2)
    shares = probabilities_from_cuts(_CUTS, age_effect * (age - np.mean(_MONTHS)))
    stage = rng.multinomial(1, shares).argmax(axis=1)

    base_rate = 1 / np.arange(1, toys + 1)
    base_rate[-1] += 0.4
    asked = np.tile(np.repeat(requests, repeats), (children, 1))
    given = np.empty_like(asked)
    for z, entries in enumerate(rule.table):
        for request in dict.fromkeys(requests):
            weights = base_rate * _EVIDENCE ** entries[request - 1].astype(float)
            own = (stage == z)[:, None] & (asked == request)
            given[own] = 1 + rng.choice(toys, own.sum(), p=weights / weights.sum())

    is_counted = (stage == len(rule.stages) - 1)[:, None] & (asked >= 3)
    slipped = is_counted & (rng.random(asked.shape) < slips)
    given[slipped] = np.minimum(asked[slipped] + rng.choice([-1, 1], slipped.sum()), toys)

    failed = (asked != given).reshape(children, -1, repeats).mean(axis=2) > 0.5
    stopped = titrated & (failed.cumsum(axis=1) > failed)
    child, trial = np.nonzero(~stopped.repeat(repeats, axis=1))
    names = np.array([f"child{i + 1:0{len(str(children))}}" for i in range(children)], dtype=object)
    return pd.DataFrame(
        {
            "child": names[child],
            "age": age[child],
            "asked": asked[child, trial],
            "given": given[child, trial],
            "true_stage": np.array(rule.stages, dtype=object)[stage[child]],
        }
    )

"""Rank fits of the same answers by how well they predict one that is left out."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import pandas as pd

from ordinalis.errors import OrdinalisError
from ordinalis.posterior.criticism.pairing import NamedCells, error_of_difference, match_cells
from ordinalis.regression.criticism import INSTEAD_OF_LOO
from ordinalis.regression.result import Fit


def compare(
    fits: Mapping[str, Fit], data: Any = None, *, levels: Any = None, missing: Any = None
) -> pd.DataFrame:
    """Return a row for each fit, best first, by PSIS-LOO.

    The columns are `elpd`, `se`, `elpd_diff` (from the best, so 0 or less), `se_diff`, `p_loo`,
    `unreliable` (answers with a high Pareto k) and `se_diff_exact`. Where that is False, the fits
    do not record which answer of one is which of the other, and `se_diff` is an upper bound.

    Args:
        fits: fits of the same answers, by name.
        data: the table that they were fitted to, which makes every `se_diff` exact.
        levels, missing: as for `fit`, if reading `data` needs them.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise OrdinalisError('compare takes a dict of fits, such as {"small": a, "large": b}.')
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise OrdinalisError(
                f"{name!r} is a {type(fit).__name__}, but compare takes the results of od.fit."
            )
        fit.design.require_simple_sample(f"Comparing {name!r} by leave-one-out", INSTEAD_OF_LOO)
    sources = {name: NamedCells.of_design(repr(name), fit.design) for name, fit in fits.items()}
    for pair in combinations(sources.values(), 2):
        match_cells(*pair)
    tables = list(sources.values())
    if data is not None:
        tables.append(
            NamedCells.of_data(data, [fit.design for fit in fits.values()], levels, missing)
        )
        for source in sources.values():
            match_cells(source, tables[-1])

    found = {name: fit.loo() for name, fit in fits.items()}
    names = sorted(found, key=lambda name: -found[name].elpd)
    best, rows = names[0], []
    for name in names:
        loo, pair = found[name], (sources[name], sources[best])
        joint = next((t for t in tables if t.columns >= pair[0].columns | pair[1].columns), None)
        values = loo.pointwise["elpd"].to_numpy(), found[best].pointwise["elpd"].to_numpy()
        error, is_exact = error_of_difference(pair, values, joint)
        difference = loo.elpd - found[best].elpd
        rows.append((loo.elpd, loo.se, difference, error, loo.p_loo, loo.unreliable, is_exact))
    columns = ["elpd", "se", "elpd_diff", "se_diff", "p_loo", "unreliable", "se_diff_exact"]
    return pd.DataFrame(rows, pd.Index(names, name="model"), columns)

"""Each fixed effect at each cut, and a test that they are equal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordinalis.errors import OrdinalisError
from ordinalis.model.design import Design
from ordinalis.posterior.criticism.cut_regressions import (
    FEWEST_ANSWERS,
    MOST_COLUMNS,
    CutRegressions,
    cut_bands,
    regressed_places,
)
from ordinalis.posterior.draws import Draws
from ordinalis.words import listed

ALARM_RATE = 0.01  # for all columns together
LEAST_SPREAD = 0.1  # in log odds, for an indicator or for one sd of a number
NUMBERS = ("estimate", "lower", "upper", "common", "common_lower", "common_upper")


@dataclass(frozen=True, eq=False, repr=False)
class CutEffects:
    """Effects by column and boundary. Where there is nothing to check, `reason` says why."""

    table: pd.DataFrame  # NUMBERS, then each column's p_value and whether it differs
    quantity: str = "coefficient"  # or "odds ratio"
    notes: tuple[str, ...] = ()
    reason: str | None = None
    interval: float = 0.95


def _nothing(reason: str) -> CutEffects:
    index = pd.MultiIndex.from_tuples([], names=["column", "boundary"])
    table = pd.DataFrame(np.empty((0, len(NUMBERS) + 1)), index, [*NUMBERS, "p_value"])
    return CutEffects(table.assign(differs=False), reason=reason)


def cut_effects(design: Design, draws: Draws, column: str | None) -> CutEffects:
    """Check the columns that `column` names (a design column or its term), by default all."""
    encoding, spec = design.encoding, design.spec
    columns = list(design.encoding.location.coefficients)
    usable = [i for i, c in enumerate(columns) if c.sd]
    asked = [i for i in usable if column in (None, columns[i].name, columns[i].term)]
    if column and not asked:  # the formula may hold it inside a transform, such as C(arm)
        asked = [i for i in usable if columns[i].sources == (column,)]
    if column is not None and not asked:
        terms = listed([*dict.fromkeys(repr(columns[i].term) for i in usable)], most=12)
        raise OrdinalisError(f"{column!r} is not a fixed effect. The model has {terms or 'none'}.")
    if not asked:
        return _nothing("The model has no fixed predictors.")
    varying = {c.term for c in encoding.cuts.varying_columns}
    if not (asked := [i for i in asked if columns[i].term not in varying]):
        return _nothing("VaryingCuts already gives these predictors an effect at each cut.")
    if len({scale.labels for scale in encoding.scales}) > 1:
        return _nothing("The groups answer on different scales, so their cuts do not correspond.")
    bands, labels = cut_bands(design)
    if len(bands) < 2:
        return _nothing(f"Fewer than two cuts have {FEWEST_ANSWERS} answers on each side.")

    wanted, chosen, notes = set(asked), regressed_places(columns, asked), []
    if len(asked) > MOST_COLUMNS:
        notes.append(f"Only the {MOST_COLUMNS} best observed of {len(asked):,} columns are shown.")
    if (design.cells.low < design.cells.high).any():
        notes.append("The model fills in answers that are ranges, which dampens any difference.")
    regressions = CutRegressions(design, draws, bands, chosen)
    if not regressions.climb():
        notes.append("The regressions at the cuts did not converge, so their estimates are rough.")
    shown = [place for place, i in enumerate(chosen) if i in wanted]
    parts = {}
    for place in shown:
        coef = draws["coef"][chosen[place]]
        numbers, p_value, spread = regressions.of_column(place, coef, draws.interval)
        differs = p_value * len(shown) < ALARM_RATE and spread > LEAST_SPREAD
        part = pd.DataFrame(numbers, labels, NUMBERS).assign(p_value=p_value, differs=differs)
        parts[columns[chosen[place]].name] = part
    table = pd.concat(parts, names=["column", "boundary"])
    if not spec.likelihood.link.gives_log_odds or encoding.scale:
        return CutEffects(table, "coefficient", tuple(notes), interval=draws.interval)
    with np.errstate(over="ignore"):
        table[list(NUMBERS)] = np.exp(table[list(NUMBERS)])
    return CutEffects(table, "odds ratio", tuple(notes), interval=draws.interval)

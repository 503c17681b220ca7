"""Planned studies: a model's rows, repeated or thinned to a sample size, with assumed values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import either, spelt
from ordinalis.arrays import Floats, Ints
from ordinalis.conversions import probabilities_from_cuts
from ordinalis.errors import OrdinalisError
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import Cells, group_rows
from ordinalis.io.values import listing, number_of, text_of
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.families.cumulative import Cumulative
from ordinalis.model.links.logit import LOGIT
from ordinalis.model.priors.base import Prior
from ordinalis.model.spec import ModelSpec
from ordinalis.model.tables import Values
from ordinalis.posterior.core.cell_tables import column_keys, merged_cells
from ordinalis.posterior.simulating.assumed import (
    checked_shares,
    find_element,
    read_parameters,
)

_EFFECTS = ("coef", "scale_coef", "gap_coef")
_NEVER = 1e-300  # stands for a share of 0, whose cut would be infinite


@dataclass(frozen=True)
class Study:
    """A design of one size, the values assumed for it, and the element that it is to detect."""

    design: Design
    values: Values  # NaN for groups that each simulation draws anew
    variable: str
    position: tuple[int, ...]

    @property
    def effect(self) -> float:
        return float(self.values[self.variable][self.position].item())

    @property
    def effect_name(self) -> str:
        variable = next(v for v in self.design.variables if v.name == self.variable)
        return variable.element_names()[np.ravel_multi_index(self.position, variable.shape)]

    def without_effect(self) -> "Study":
        null = self.values[self.variable].copy()
        null[self.position] = 0
        return replace(self, values=self.values | {self.variable: null})


def require_between(name: str, value: Any, low: float, high: float) -> float:
    """Return `value` if it is a number strictly between the bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        wanted = f"between {low:g} and {high:g}" if high < math.inf else f"above {low:g}"
        raise OrdinalisError(f"{spelt(name)} must be a number {wanted}, not {value!r}.")
    return float(value)


def read_shares(name: str, given: Any, least_used: int = 2) -> Floats:
    """Return shares that were given as such, as percentages or as counts."""
    if isinstance(given, Mapping | pd.Series):
        given = _in_order(name, pd.Series(given))
    try:
        shares = np.array(list(given), float)
    except (TypeError, ValueError):
        shares = np.zeros(0)
    is_list = shares.ndim == 1 and not isinstance(given, str | set)
    if not is_list or not np.isfinite(shares).all() or (shares > 0).sum() < least_used:
        example = either(name, "[0.2, 0.5, 0.3]", "0.2,0.5,0.3")
        raise OrdinalisError(
            f"{spelt(name)} must give the share at each level, lowest to highest, with at least "
            f"{'two' if least_used > 1 else 'one'} above 0, as in {example}; got {given!r}."
        )
    if shares.min() >= 0 and (shares == shares.round()).all():
        shares /= shares.sum()
    return checked_shares(name, shares / 100 if 90 < shares.sum() < 110 else shares)


def _in_order(name: str, shares: pd.Series) -> list[Any]:
    """Return labelled shares from the lowest level up. `value_counts` puts the commonest first."""
    numbers = [number_of(text_of(label)) for label in shares.index]
    if isinstance(shares.index, pd.CategoricalIndex) and shares.index.ordered:
        shares = shares.sort_index()
    elif None not in numbers:
        shares = shares.set_axis(numbers).sort_index()
    elif shares.name in ("count", "proportion") and shares.is_monotonic_decreasing:
        raise OrdinalisError(
            f"{name} is in the order of its counts: {listing(shares.index)}. Give a list, from the "
            "lowest level to the highest."
        )
    return shares.tolist()


def arm_sizes(n: int, allocation: float) -> tuple[int, int]:
    """Return the size of the control arm, and of the treated one."""
    treated = round(n * allocation)
    if not 0 < treated < n:
        raise OrdinalisError(f"n={n} with allocation={allocation:g} leaves an arm empty.")
    return n - treated, treated


@dataclass(frozen=True)
class TwoArms:
    """A trial under proportional odds. Levels run from worst to best."""

    shares: Floats  # of the control arm
    log_odds: float
    allocation: float  # the share who are treated

    @classmethod
    def of(cls, control: Any, odds_ratio: Any, lower_is_better: bool, allocation: Any) -> "TwoArms":
        """Read the user's assumptions, whose levels run from lowest to highest."""
        shares = read_shares("control", control)
        log_odds = math.log(require_between("odds_ratio", odds_ratio, 0, math.inf))
        allocation = require_between("allocation", allocation, 0, 1)
        return cls(shares[::-1] if lower_is_better else shares, log_odds, allocation)

    @property
    def cuts(self) -> Floats:
        log_shares = np.log(self.shares.clip(min=_NEVER))[:, None]
        return Cumulative(LOGIT).cuts_of_log_shares(log_shares)

    @property
    def treated_shares(self) -> Floats:
        return probabilities_from_cuts(self.cuts[:, 0], self.log_odds)

    def study(self, n: int, priors: Mapping[str, Prior]) -> Study:
        levels = range(1, len(self.shares) + 1)
        scale = Scale(tuple(map(str, levels)), tuple(map(float, levels)), "as given")
        table, lowest = pd.DataFrame({"treated": [0.0, 1.0]}), np.zeros(2, np.int64)
        count = np.array(arm_sizes(n, self.allocation), float)
        cells = Cells(table, lowest, lowest, count, (scale,), n, {})
        design = design_from_cells(ModelSpec("answer ~ treated", priors=priors), cells)
        values = {"cut": self.cuts, "coef": np.full((1, 1), self.log_odds)}
        return Study(design, values, "coef", (0,))

    def whitehead(self, n: int, z: float) -> float:
        """Return the power by Whitehead's (1993) formula, at the critical value `z`."""
        control, treated = arm_sizes(n, self.allocation)
        mean = (control * self.shares + treated * self.treated_shares) / n
        information = control * treated * n / (3 * (n + 1) ** 2) * (1 - (mean**3).sum())
        one_side = math.erfc((z - abs(self.log_odds) * math.sqrt(information)) / math.sqrt(2)) / 2
        return one_side if self.log_odds else 2 * one_side


def assumed_study(design: Design, parameters: Any, effect: str | None) -> Study:
    """Return the study of a model's own rows."""
    values = read_parameters(design, parameters)
    coefs = [v for v in design.variables if v.name in _EFFECTS]
    names = [name for variable in coefs for name in variable.element_names()]
    if effect not in names:
        # A term with one column may be named as in the formula.
        columns = design.encoding.location.columns
        meant = [f"coef[{c.name}]" for c in columns if effect in (None, c.name, c.term)]
        meant = meant or [name for name in names if effect is None or name == f"coef[{effect}]"]
        if len(meant) != 1 or (effect is None and len(names) > 1):
            raise OrdinalisError(
                f"effect must name the one coefficient to detect, not {effect!r}. The model has "
                f"{listing(names) if names else 'none'}."
            )
        effect = meant[0]
    name, position = find_element(design, effect)
    constant = next(v.constant for v in coefs if v.name == name)
    if constant is not None and constant[position]:
        raise OrdinalisError(f"{effect!r} has a Fixed prior, so no study can detect it.")
    return Study(design, values, name, position)


def own_size(design: Design, unit: str | None) -> int:
    """Return the number of answers, or of groups in the column `unit`."""
    if unit is None:
        return int(design.cells.count.sum())
    units = [name for name in design.spec.groups if name not in design.spec.predictors]
    units = [name for name in units if name != _separate_column(design)]
    if unit not in units:
        raise OrdinalisError(
            f"unit must be a column that the model uses only for groups, not {unit!r}. It has "
            f"{listing(units) if units else 'none'}."
        )
    return len(design.cells.table[unit].cat.categories)


def _separate_column(design: Design) -> str | None:
    return design.spec.cuts.group_column if "cut" in design.priors else None


def resized(study: Study, n: int, unit: str | None) -> Study:
    """Return the study with n answers or n units, whose predictors keep their proportions."""
    old = study.design
    cells = _with_answers(old.cells, n) if unit is None else _with_units(old, n, unit)
    try:
        design = design_from_cells(old.spec, cells)
    except OrdinalisError as error:
        raise OrdinalisError(f"n={n} is too few for this model: {error}") from None
    before, after = ({v.name: v for v in each.variables} for each in (old, design))
    along_curves = {p.name for term in old.encoding.terms if term.curve for p in term.parameters()}
    values = {}
    for name, array in study.values.items():
        skipped = int(before[name].role == "effect" and name not in along_curves)
        if name not in after or after[name].labels[skipped:] != before[name].labels[skipped:]:
            raise OrdinalisError(
                f"n={n} is too few to hold every level behind {name!r}. Raise the smallest n."
            )
        values[name] = array
        if skipped:
            known = pd.Index(before[name].labels[0]).get_indexer(after[name].labels[0])
            values[name] = np.where(known[:, None, None] < 0, np.nan, array[known])
            _require_population(study, name, values[name])
    return replace(study, design=design, values=values)


def _require_population(study: Study, name: str, effects: Floats) -> None:
    parents = study.design.encoding.parameters[name].drawn_from
    unknown = [p for p in parents if p in study.values and np.isnan(study.values[p]).any()]
    if np.isnan(effects).any() and (unknown or not parents):
        raise OrdinalisError(
            f"New groups are drawn from their population, so the model and its parameters need "
            f"{listing(unknown) if unknown else 'one, in place of a prior on ' + repr(name)}."
        )


def _spread_evenly(keys: list[Any], weight: Floats, n: int) -> Ints:
    """Share n among rows in proportion to their weights, most exactly for the coarsest keys."""
    keys = sorted(keys, key=lambda key: len(np.unique(key)))
    order = np.lexsort([np.arange(len(weight)), *reversed(keys)])
    ends = np.floor(weight[order].cumsum() * n / weight.sum() + 0.5)
    copies = np.empty(len(weight), np.int64)
    copies[order] = np.diff(ends, prepend=0)
    return copies


def _unanswered(cells: Cells, rows: Ints, count: Floats | Ints) -> Cells:
    lowest = np.zeros(len(rows), np.int64)
    return merged_cells(cells, rows, lowest, lowest, count)


def _without_unused(cells: Cells) -> Cells:
    table = cells.table.copy()
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    return replace(cells, table=table)


def _with_answers(cells: Cells, n: int) -> Cells:
    cells = _unanswered(cells, np.arange(len(cells.count)), cells.count)
    copies = _spread_evenly(column_keys(cells.table), cells.count, n)
    return _without_unused(_unanswered(cells, np.flatnonzero(copies), copies[copies > 0]))


def _with_units(design: Design, n: int, unit: str) -> Cells:
    cells = _unanswered(design.cells, np.arange(len(design.cells.count)), design.cells.count)
    keys = dict(zip(cells.table, column_keys(cells.table), strict=True))
    member, example = group_rows([keys[unit]])
    shared = [key[example] for key in keys.values() if (key[example][member] == key).all()]
    copies = _spread_evenly(shared, np.ones(len(example)), n)[member]
    rows = np.repeat(np.arange(len(copies)), copies)
    copy = np.arange(len(rows)) - np.repeat(copies.cumsum() - copies, copies)
    table = cells.table.take(rows).reset_index(drop=True)
    for name in set(design.spec.groups) - {*design.spec.predictors, _separate_column(design)}:
        # Each copy of a unit is a new group, and so is every group that lies within it.
        if len(group_rows([keys[name], member])[1]) == len(np.unique(keys[name])):
            new, first = group_rows([keys[name][rows], copy])
            labels = [f"{table[name].iat[row]} #{copy[row] + 1}" for row in first]
            table[name] = pd.Categorical.from_codes(new, labels)
    copied = replace(cells, table=table)
    return _without_unused(_unanswered(copied, np.arange(len(rows)), cells.count[rows]))

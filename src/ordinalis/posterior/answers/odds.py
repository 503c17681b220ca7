"""Odds ratios, each with a sentence about values of the predictors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.errors import OrdinalisError
from ordinalis.formula.ingredients import Ingredient, ingredients
from ordinalis.io.levels.scales import Scale
from ordinalis.model.design import Design
from ordinalis.model.families.base import Family
from ordinalis.posterior.answers.comparisons import (
    comparison_name,
    default_values,
    ordered_values,
    quantiles_of,
    typical_value,
    value_names,
)
from ordinalis.posterior.answers.curves import curved_columns
from ordinalis.posterior.answers.populations import Nesting
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.wording import counts_down, direction, far_end, level_name, level_span
from ordinalis.words import listed

_COLUMNS = ("odds_ratio", "lower", "upper", "p_above_one", "meaning")
_ALONG_A_CURVE = [0.5, 0.1, 0.25, 0.75, 0.9]  # quantiles: the first is compared with the others
_MOST_CURVES = 6  # values of an interacting category, at each of which a curve is followed

Column = tuple[Ingredient, ...]


@dataclass(frozen=True)
class OddsRatio:
    """One ratio. Its sentence is `claim`, the number, and then the verdict."""

    key: str | tuple[str, str]  # the term; with the boundary, where each cut has its own
    log_ratio: Floats
    claim: str
    verdicts: tuple[str, str]  # if it is clearly above 1, and if clearly below
    caveat: str = ""  # follows the verdict
    interval: float = 0.95  # the verdict is clear if this interval leaves out 1

    @property
    def limits(self) -> Floats:
        """The median, and the ends of the interval."""
        tail = (1 - self.interval) / 2
        with np.errstate(over="ignore"):
            return np.exp(np.quantile(self.log_ratio, [0.5, tail, 1 - tail]).astype(float))

    def sentence(self, aside: str = "") -> str:
        """Return the meaning in words, with `aside` just before the verdict."""
        median, lower, upper = self.limits
        above, below = self.verdicts
        verdict = above if lower > 1 else below if upper < 1 else "the direction is uncertain"
        # A ratio near 1, as for a predictor in small units, needs more digits to say anything.
        digits = 3 if max(upper - 1, 1 - lower) > 0.05 else 6
        number = f"{median:,.0f}" if 999.5 <= median < 1e9 else f"{median:.{digits}g}"
        caveat = f", but {self.caveat}" if self.caveat else ""
        return f"{self.claim} {number}{aside}: {verdict}{caveat}"


def ratio_table(ratios: Sequence[OddsRatio]) -> pd.DataFrame:
    """Return a line for each ratio."""
    keys = [ratio.key for ratio in ratios]
    if isinstance(keys[0], tuple):
        index = pd.MultiIndex.from_tuples(keys, names=["term", "boundary"])
    else:
        index = pd.Index(keys, name="term")
    lines = [(*r.limits, (r.log_ratio > 0).mean(), r.sentence()) for r in ratios]
    return pd.DataFrame(lines, index, list(_COLUMNS))


def odds_ratios(design: Design, parameters: Parameters) -> list[OddsRatio]:
    """Return a ratio for each coefficient or, where that differs by cut, for each cut too."""
    spec, encoding = design.spec, design.encoding
    if not spec.likelihood.link.gives_log_odds:
        has_hazards = spec.likelihood.has_proportional_hazards
        analogue = " Without a scale, exp(-coef) is a hazard ratio." if has_hazards else ""
        raise OrdinalisError(
            f"The {spec.link} link has no constant odds ratio. Use contrast for differences in "
            f'probability, or refit with link="logit".{analogue}'
        )
    found = _Ratios(design, parameters)
    by_cut = encoding.scale or encoding.cuts.varying_columns
    ratios = list(found.at_each_cut() if by_cut else found.at_every_cut())
    if not ratios:
        raise OrdinalisError(
            "The model has no fixed predictors, and so no odds ratios. To compare groups, use "
            "contrast."
        )
    return ratios


class _Ratios:
    def __init__(self, design: Design, parameters: Parameters) -> None:
        self.design, self.parameters, scales = design, parameters, design.encoding.scales
        self.columns = ingredients(design.encoding.location.fixed.coding)
        self.verdicts = (
            f"it favours {direction(scales, 'answers')}",
            f"it favours {direction(scales, 'answers', up=False)}",
        )
        self.event = _event_at_every_cut(design)
        # One column of each product is enough to tell which factors interact.
        self.products = list({tuple(p.name for p in c): c for c in self.columns}.values())

    def _multiplies(self, key: Any, log_ratio: Floats, change: str, event: str) -> OddsRatio:
        claim = f"{change} multiplies the odds of {event} by"
        return OddsRatio(key, log_ratio, claim, self.verdicts)

    def at_every_cut(self) -> Iterator[OddsRatio]:
        """Yield the coefficients that mean something alone, and comparisons in place of others."""
        layout, names = self.design.encoding.location, dict[str, set[str]]()
        parts = [part for column in self.columns for part in column]
        for part in parts:
            for source in part.columns:
                names.setdefault(source, set()).add(part.name)
        # In x + I(x**2), as in a spline, no coefficient's column can change while the others stay.
        tied = {source for source, factors in names.items() if len(factors) > 1}
        tied |= {source for part in parts if part.is_basis for source in part.columns}
        curved = [name for column, groups in layout.curves.items() for name in (column, *groups)]
        tied.update(curved)
        bent = {c for p in parts if p.is_transformed and not p.is_indicator for c in p.columns}
        # The other factors of a product have their coefficients where a curve, or a number, is 0.
        for product in self.products:
            sources = {source for part in product for source in part.columns}
            if not tied.isdisjoint(sources):
                tied |= sources
            for far in {part.name for part in product if part.level is None} & self._never_zero:
                bent |= sources - {far}
        for position, column in enumerate(self.columns):
            if not any(source in tied for part in column for source in part.columns):
                log_ratio = self.parameters.table("coef")[position]
                yield self._of_coefficient(layout.columns[position].name, column, log_ratio)
        for term in layout.terms:
            for source, levels in term.ordered_columns.items():
                change = f"{source}: {levels[-1]} in place of {levels[0]}"
                log_ratio = term.coef_draws(self.parameters.values)[0]
                yield self._multiplies(term.name, log_ratio, change, self.event)
        for source in dict.fromkeys([*names, *layout.curves]):
            if source in tied | bent:
                yield from self._along(source)

    def _of_coefficient(self, name: str, column: Column, log_ratio: Floats) -> OddsRatio:
        changed = [part for part in column if not part.is_condition]
        own, needed = {part.name for part in column}, {part.name for part in changed}
        joined = (each for each in self.products if needed <= {part.name for part in each})
        held = [f"{part.name} is {part.level}" for part in column if part.is_condition]
        partners = {p.name: p for each in joined for p in each if p.name not in own}.values()
        held += [f"{part.name} is {part.reference or 0}" for part in partners]
        first, *others = changed
        if others:
            subject = f"the odds ratio for {_change(self.design, first, is_noun=True)}"
            if len(others) > 1:
                changes = [_change(self.design, part, is_noun=True) for part in others[:-1]]
                subject = f"the factor by which {listed(changes)} changes {subject}"
            claim = f"{_change(self.design, others[-1])}{_where(held)} multiplies {subject} by"
            verdicts = "it makes that ratio larger", "it makes that ratio smaller"
            ratio = OddsRatio(name, log_ratio, claim, verdicts)
        else:
            change = _change(self.design, first) + _where(held)
            ratio = self._multiplies(name, log_ratio, change, self.event)
        far = [p.name for p in partners if p.level is None and p.name in self._never_zero]
        return replace(ratio, caveat=f"{far[0]} is never 0 in the data") if far else ratio

    @cached_property
    def _never_zero(self) -> set[str]:
        """The numeric columns whose range leaves out 0."""
        numbers = self.design.cells.table.select_dtypes("number")
        return {name for name, values in numbers.items() if values.min() > 0 or values.max() < 0}

    def _along(self, source: str) -> Iterator[OddsRatio]:
        """Compare values of a column, at each value of a category that it interacts with."""
        design, typical = self.design, self._typical()
        values = ordered_values(design, source) or quantiles_of(design, source, _ALONG_A_CURVE)
        if len(values := list(dict.fromkeys(values))) < 2:
            others, reference = default_values(design, source)
            values = [reference, *others]
        joined = (c for c in self.products if any(source in part.columns for part in c))
        partners = list({n: 0 for c in joined for part in c for n in part.columns if n != source})
        for column, groups in design.encoding.location.curves.items():
            met = groups if column == source else [column] * (source in groups)
            partners += [name for name in met if name not in partners]
        settings: list[dict[str, Any]] = [{}]
        for partner in partners:
            if len(labels := ordered_values(design, partner) or []) in range(2, _MOST_CURVES + 1):
                settings = [{partner: label} for label in labels]
                break
        names = value_names(design, source, values)
        for setting in settings:
            row = typical | setting
            held = [f"{n} is {value_names(design, n, [row[n]])[0]}" for n in partners]
            cases = Cases.of_table(self.parameters, row | {source: values}, "typical")
            reference = _log_odds_above(cases, 0)[0]
            for k in range(1, len(values)):
                key = ", ".join([f"{source}: {names[k]} vs {names[0]}", *held])
                change = f"{source}: {names[k]} in place of {names[0]}{_where(held)}"
                log_ratio = _log_odds_above(cases, k)[0] - reference
                yield self._multiplies(key, log_ratio, change, self.event)

    def _typical(self) -> dict[str, Any]:
        columns = self.design.encoding.needed_columns(ignore_groups=True)
        return {name: typical_value(self.design, name) for name in columns}

    def at_each_cut(self) -> Iterator[OddsRatio]:
        """Compare two rows that differ in one column, and are typical in all the others."""
        design, typical = self.design, self._typical()
        parts = (part for column in self.columns for part in column)
        bent = {source for part in parts if part.is_transformed for source in part.columns}
        bent.update(curved_columns(design.encoding))
        for column in design.spec.predictors:
            if column == design.spec.cuts.group_column:
                continue
            values, versus = default_values(design, column)
            nesting = Nesting(design, column)
            rows = pd.DataFrame([typical | nesting.setting(v) for v in (versus, *values)])
            cases = Cases.of_table(self.parameters, rows, "typical")
            scale, reference = cases.scale_of(np.arange(1)), _log_odds_above(cases, 0)
            others = [name for name in typical if name not in (column, *nesting.carried)]
            held = [f"{n} is {value_names(design, n, [typical[n]])[0]}" for n in others]
            names = value_names(design, column, [versus, *values])
            for row, value in enumerate(values, start=1):
                name = comparison_name(design, column, value, versus)
                change = f"{column}: {names[row]} in place of {names[0]}"
                log_ratios = _log_odds_above(cases, row) - reference
                if isinstance(value, float) and column not in bent:
                    log_ratios /= value - versus
                    name, change = f"{column}: per unit", _one_more(design, column)
                for k, boundary in enumerate(scale.boundaries):
                    event = _event_at(design.spec.likelihood, scale, k)
                    yield self._multiplies(
                        (name, boundary), log_ratios[k], change + _where(held), event
                    )


def _change(design: Design, part: Ingredient, *, is_noun: bool = False) -> str:
    """Say what a step of 1 in one factor of a column is, to open a sentence or within one."""
    if not part.is_indicator:
        return _one_more(design, part.name)
    level, reference = ("1", "0") if part.level is None else (part.level, part.reference)
    if is_noun:
        return f"{part.name} ({level} against {reference})"
    return f"{part.name}: {level} in place of {reference}"


def _where(held: list[str]) -> str:
    return f", where {listed(held, most=len(held))}," if held else ""


def _one_more(design: Design, name: str) -> str:
    return f"one {'day' if name in design.cells.times else 'unit'} more of {name}"


def _event_at_every_cut(design: Design) -> str:
    scales, family = design.encoding.scales, design.spec.likelihood
    event = family.event_counting_down if any(map(counts_down, scales)) else family.event
    within = " in a typical group" if design.encoding.location.groupings else ""
    return event.format(end=far_end(scales)) + within


def _event_at(family: Family, scale: Scale, cut: int) -> str:
    return family.event_at_cut.format(
        below=level_name(scale, cut),
        above=level_name(scale, cut + 1),
        all_above=level_span(scale, cut + 1, len(scale.labels) - 1),
    )


def _log_odds_above(cases: Cases, row: int) -> Floats:
    latent = cases.latent(np.array([row]))
    return ((latent.location - latent.cuts[0]) * latent.inverse_scale)[:, : latent.samples]

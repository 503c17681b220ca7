"""From terms to a sparse design matrix, with formulaic's column names and choice of anchors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats
from ordinalis.formula.columns import Column
from ordinalis.formula.expressions import columns_in
from ordinalis.formula.factors import Block, Categories, CodedFactor, Numbers
from ordinalis.formula.limits import require_entries
from ordinalis.formula.parser import Factor, Interaction, term_name
from ordinalis.formula.spreads import median_and_spread, nearness, residual_spreads
from ordinalis.formula.transforms import Table, Transforms, Values

_Field = tuple[Factor, str]  # a factor, and one of its levels or basis functions
_Recipe = frozenset[_Field]  # those whose product is a column


class CodedAs(NamedTuple):
    factor: Factor
    reduced: bool  # categorical, and coded against an anchor


@dataclass(frozen=True)
class Product:
    """Adjacent columns that are all the products of their parts' columns, first part fastest."""

    term: str
    parts: tuple[CodedAs, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        """The table's columns that it is made from."""
        return tuple(dict.fromkeys(c for f, _ in self.parts for c in columns_in(f.expression)))


@dataclass(frozen=True)
class Coding:
    """The columns of some terms."""

    products: tuple[Product, ...]
    factors: Mapping[Factor, CodedFactor]
    transforms: Transforms
    # In a product of at least this many factors, each numeric one is first centred on its mean.
    centred_from: float = math.inf

    @property
    def used_factors(self) -> dict[Factor, CodedFactor]:
        return {f: self.factors[f] for each in self.products for f, _ in each.parts}

    def evaluate(self, table: Table) -> dict[Factor, Values]:
        """Return the value of each of its factors in each row."""
        used = self.used_factors.items()
        return {f: self.transforms.evaluate(c.name, c.expression, table) for f, c in used}

    def widths(self) -> dict[str, int]:
        """Return the number of columns of each term, without making them."""
        widths = dict.fromkeys((each.term for each in self.products), 0)
        for each in self.products:
            widths[each.term] += self._width(each)
        return widths

    def _width(self, each: Product) -> int:
        return math.prod(len(self.factors[f].labels(reduced)) for f, reduced in each.parts)

    def _is_indicator(self, each: Product) -> bool:
        return all(self.factors[factor].indicator for factor, _ in each.parts)

    def matrix(
        self, values: Mapping[Factor, Values], rows: int, centre: Floats | None = None
    ) -> csr_array:
        """Return the design matrix. Given `centre`, subtract it from the non-indicator columns."""
        centred = [centre is not None and not self._is_indicator(each) for each in self.products]
        stored = dict.fromkeys((each.term for each in self.products), 0)
        for each, is_centred in zip(self.products, centred, strict=True):
            sparse = math.prod(self.factors[f].stored(reduced) for f, reduced in each.parts)
            stored[each.term] += self._width(each) if is_centred else sparse
        require_entries(rows, stored, "The design matrix")

        per_row = sum(stored.values())
        index, value = np.empty((rows, per_row), dtype=np.int32), np.empty((rows, per_row))
        slot = column = 0
        for each, is_centred in zip(self.products, centred, strict=True):
            block, width = self._block(each, values, rows), self._width(each)
            if centre is not None and is_centred:
                dense = np.zeros((rows, width))
                np.put_along_axis(dense, block.column, block.value, axis=1)
                block = Block.dense(dense - centre[column : column + width])
            slots = slice(slot, slot + block.value.shape[1])
            index[:, slots], value[:, slots] = block.column + column, block.value
            slot, column = slots.stop, column + width
        starts = np.arange(rows + 1, dtype=np.int32) * per_row
        matrix = csr_array((value.ravel(), index.ravel(), starts), shape=(rows, column))
        matrix.eliminate_zeros()
        return matrix

    def _block(self, each: Product, values: Mapping[Factor, Values], rows: int) -> Block:
        if not each.parts:
            return Block.dense(np.ones((rows, 1)))
        (first, reduced), *rest = each.parts
        centred = len(each.parts) >= self.centred_from
        index, value = self.factors[first].block(values[first], reduced, centred)
        width = len(self.factors[first].labels(reduced))
        for factor, reduced in rest:
            block = self.factors[factor].block(values[factor], reduced, centred)
            shape = (rows, block.column.shape[1] * index.shape[1])
            index = (block.column[:, :, None] * width + index[:, None, :]).reshape(shape)
            value = (block.value[:, :, None] * value[:, None, :]).reshape(shape)
            width *= len(self.factors[factor].labels(reduced))
        return Block(index, value)

    def columns(
        self,
        matrix: csr_array,
        values: Mapping[Factor, Values],
        count: Floats,
        *,
        trim_baseline: bool = False,
    ) -> tuple[Column, ...]:
        """Describe the columns of the uncentred `matrix` of the cells."""
        if not self.products:
            return ()
        mean, sd = column_moments(matrix, count)
        entries = list(self._entries())
        recipes = [recipe for _, _, recipe in entries]
        # Centred predictors are logs of scales or gaps, which a far value would send out of range.
        centred = math.isfinite(self.centred_from)
        moments, bulk, weight = {}, {}, np.ones(len(count))
        for key, x, centre, spread in self._numeric_fields(values):
            moments[key] = (0.0 if centred else centre, spread)
            robust = spread if centred else median_and_spread(x, count)[1]
            bulk[key] = (moments[key][0], min(spread, robust))
            if trim_baseline:
                weight = np.minimum(weight, nearness(x, count))
        is_numeric = np.array([not self._is_indicator(each) for each, _, _ in entries])
        left = residual_spreads(matrix, count, mean, is_numeric, robust=not centred)
        units = _units(recipes, bulk, sd, left)
        sd_units = _units(recipes, moments, sd, np.full(len(sd), np.inf))
        # Whole rows count for less, so the baseline stays among the data however columns correlate.
        baseline = mean if (weight == 1).all() else column_moments(matrix, count * weight)[0]
        carrier = next(filter(self._spans_intercept, self.products), None)
        return tuple(
            Column(
                name,
                each.term,
                indicator=self._is_indicator(each),
                carries_level=each is carrier,
                mean=float(mean[j]),
                sd=float(sd[j]),
                baseline=float(baseline[j]),
                unit=units[j],
                sd_unit=sd_units[j],
                sources=each.sources,
            )
            for j, (each, name, _) in enumerate(entries)
        )

    def _numeric_fields(
        self, values: Mapping[Factor, Values]
    ) -> Iterator[tuple[_Field, Floats, float, float]]:
        """Yield each number that the columns are made of, with its values, mean and sd."""
        for factor, coded in self.used_factors.items():
            if isinstance(coded, Numbers) and not coded.indicator:
                fields = zip(coded.fields, coded.block(values[factor], False).value.T, strict=True)
                for (label, x), mean, sd in zip(fields, coded.mean, coded.sd, strict=True):
                    yield (factor, label), x, mean, sd or 1.0

    def _spans_intercept(self, each: Product) -> bool:
        return all(isinstance(self.factors[f], Categories) and not r for f, r in each.parts)

    def _entries(self) -> Iterator[tuple[Product, str, _Recipe]]:
        for each in self.products:
            choices = [
                [(factor, label) for label in self.factors[factor].labels(reduced)]
                for factor, reduced in each.parts
            ]
            for backwards in product(*reversed(choices)):
                parts = backwards[::-1]
                name = ":".join(f"{f.name}[{label}]" if label else f.name for f, label in parts)
                recipe = frozenset((f, label.removeprefix("T.")) for f, label in parts)
                yield each, name or "Intercept", recipe


def code_terms(
    terms: Sequence[Interaction], factors: Mapping[Factor, CodedFactor]
) -> tuple[Product, ...]:
    """Choose where each categorical factor needs an anchor, so that no column is redundant.

    A term spans the products of its numeric factors with each subset of its categorical ones,
    all anchored. It keeps those that no earlier term spans. Two that differ in one anchored
    factor are together that factor unanchored.
    """
    spanned: set[frozenset[CodedAs]] = set()
    products = []
    for term in terms:
        choices = [
            (CodedAs(f, True), None) if isinstance(factors[f], Categories) else (CodedAs(f, False),)
            for f in term
        ]
        subsets = [tuple(filter(None, choice)) for choice in product(*choices)]
        new = [parts for parts in subsets if frozenset(parts) not in spanned]
        spanned.update(map(frozenset, new))
        products += [Product(term_name(term), parts) for parts in _merge(new)]
    return tuple(products)


def _merge(pieces: list[tuple[CodedAs, ...]]) -> list[tuple[CodedAs, ...]]:
    kept: list[tuple[CodedAs, ...]] = []
    for parts in sorted(pieces, key=len):
        for smaller in kept:
            extra = set(parts) - set(smaller)
            if len(parts) == len(smaller) + 1 and len(extra) == 1 and next(iter(extra)).reduced:
                whole = tuple(CodedAs(p.factor, False) if p in extra else p for p in parts)
                kept = _merge([*(other for other in kept if other is not smaller), whole])
                break
        else:
            kept.append(parts)
    return kept


def column_moments(matrix: csr_array, count: Floats) -> tuple[Floats, Floats]:
    """Return the mean and sd of each column over the answers, keeping their digits near 1e9."""
    width = matrix.shape[1]
    share = np.repeat(count / count.sum(), np.diff(matrix.indptr))
    column = matrix.indices.astype(np.intp)
    is_full = np.bincount(column, minlength=width) == matrix.shape[0]
    zeros = np.where(is_full, 0.0, 1 - np.bincount(column, share, width)).clip(min=0)
    first_row = slice(0, matrix.indptr[1])
    origin = is_full * np.bincount(column[first_row], matrix.data[first_row], width)
    deviation = matrix.data - origin[column]
    offset = np.bincount(column, share * deviation, width)
    deviation -= offset[column]
    variance = np.bincount(column, share * deviation**2, width) + zeros * offset**2
    return origin + offset, np.sqrt(variance)


def _units(
    recipes: list[_Recipe], moments: Mapping[_Field, tuple[float, float]], sd: Floats, left: Floats
) -> list[float]:
    """Return the size of each coefficient that moves the linear predictor by about 1.

    `moments` has each number's mean and spread, and `left` what the others leave of each column.
    Alone, a numeric column has 1 / sd. In `x * g` the origin of x matters too: the coefficient
    of g is a difference at x = 0, which for a year lies far outside the data. So the units are
    those of the same model with x centred, carried back: g's grows by mean(x) times that of x:g.
    """
    position = {recipe: j for j, recipe in enumerate(recipes)}
    variance = [0.0] * len(recipes)
    for j, recipe in enumerate(recipes):
        in_order = sorted(recipe, key=lambda part: part[0].name)
        numeric = {part: moments[part] for part in in_order if part in moments}
        # A product without its margins has no centred twin: x:z alone is just one more number.
        is_bare = len(numeric) > 1 and any(recipe - {part} not in position for part in numeric)
        alone = (is_bare and sd[j]) or math.prod(spread for _, spread in numeric.values())
        unit = 1 / min(alone, left[j])
        variance[j] += unit**2
        for size in range(1, len(numeric) + 1):
            for dropped in combinations(numeric, size):
                if (margin := position.get(recipe.difference(dropped))) is not None:
                    variance[margin] += (unit * math.prod(numeric[p][0] for p in dropped)) ** 2
    return [math.sqrt(each) for each in variance]

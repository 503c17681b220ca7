"""`s(x)`: a natural cubic spline whose second derivative has a normal prior with an unknown sd.

The curve is a trend, which is its least-squares line over the data, plus a bend. The sd is the
root mean square of the bend under the prior. As it goes to 0, the curve becomes a straight line.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import concatenate
from ordinalis.engine.linear import matmul
from ordinalis.formula.columns import Column
from ordinalis.formula.expressions import Special
from ordinalis.formula.factors import Block
from ordinalis.formula.parser import SpecialCall
from ordinalis.formula.spreads import median_and_spread
from ordinalis.formula.transforms import Table, moments
from ordinalis.model.tables import Tables
from ordinalis.model.terms.axis import MAX_KNOTS, OPTIONS, Axis, KnotRule, given_k
from ordinalis.model.terms.base import TERMS, Assembly, Contribution, SampledCoefficients, Training
from ordinalis.model.terms.curve import CurveRows, CurveTerm
from ordinalis.model.terms.knots import distinct_values
from ordinalis.model.terms.splines import Spline, ThinPlate

_KNOTS = KnotRule(least=3, usual=20, usual_in_all=160)
_THIN_PLATE_RANK, _THIN_PLATE_KNOTS = 10, 200  # the rank is mgcv's default
# Most of the prior's size is in its slowest bends, so a quick one takes an sd above its own size.
_SD_UNIT = 2.0


@TERMS.register
@dataclass(frozen=True, eq=False)
class SmoothTerm(CurveTerm):
    """Its coefficients are the slopes of the trends, and its own variable holds the bends."""

    spline: Spline
    bends: Floats  # the `roots`
    size: float  # by which those were divided
    trends: tuple[Column, ...]  # one for each group
    position: slice

    special = Special("s", (*OPTIONS, "bs"), column_options=("by",))
    noun = "smooths"
    use = "numbers"
    stem = "bend"

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["SmoothTerm", CurveRows]]:
        for call in training.formula.calls_of("s"):
            axis, spline = _learn_spline(call, training)
            (x, group), count = axis.read(training.table), training.count
            size, bends, trends = spline.bends(x, count)[1], [], []
            sd = float(moments(x, count)[1])
            spread = min(sd, median_and_spread(*distinct_values(x, count))[1])
            for number, label in enumerate(axis.groups):
                own = x[group == number], count[group == number]
                bends.append(spline.bends(*own)[0] / size)
                trends.append(_trend(axis, label, *moments(*own), unit=1 / spread))
            position = training.claim_coefficients(trends)
            sds = axis.population(training, "bend", _SD_UNIT)
            shape = spline, np.array(bends), size, tuple(trends), position
            term = cls(training.role, call.name, axis, sds, *shape)
            yield term, term.rows_at(x, group)

    @property
    def method(self) -> str:
        return (
            f"{self.name} was {self.spline.label}, whose second derivative had a normal prior with "
            "an estimated sd."
        )

    @property
    def width(self) -> int:
        return 2 * len(self.axis.knots)

    def basis(self, x: Floats) -> Block:
        return self.spline.basis(x)

    @cached_property
    def roots(self) -> Floats:
        return self.bends

    def unexplored(self, x: Floats) -> tuple[Ints, Floats]:
        side, sd = self.spline.spread_beyond(x)
        return side, sd[:, None] / self.size

    @property
    def coefficients(self) -> slice:
        return self.position

    def sampling_units(self) -> Floats:
        return np.array([trend.typical_effect for trend in self.trends])

    @property
    def _centres(self) -> Floats:
        return np.array([trend.mean for trend in self.trends])

    def coefficient_matrix(self, rows: CurveRows, table: Table) -> csr_array:
        entries = rows.x - self._centres[rows.group], rows.group, np.arange(len(rows.x) + 1)
        return csr_array(entries, (len(rows.x), len(self.trends)))

    def build(self, assembly: Assembly, rows: CurveRows, coef: SampledCoefficients) -> Contribution:
        weights = []
        for group, bend in enumerate(self.claim_values(assembly)):
            values = bend + coef.values[group] * (self.axis.knots - self._centres[group])
            second_derivatives = matmul(self.spline.to_weights[bend.size :], bend)
            weights.append(concatenate([values, second_derivatives]))
        self.add_to(assembly.summands, weights, rows)
        return Contribution(coef.values)

    def weights(self, tables: Tables) -> Floats:
        def with_trends() -> Floats:
            weights = self.spline.to_weights @ self.at_knots(tables)
            lines = self.axis.knots - self._centres[:, None]
            slopes = self.coef_draws(tables.values)
            weights[:, : len(self.axis.knots)] += lines[:, :, None] * slopes[:, None]
            return np.asarray(weights.reshape(-1, tables.samples))

        return tables.once(self, with_trends)


def _learn_spline(call: SpecialCall, training: Training) -> tuple[Axis, Spline]:
    if call.options.get("bs", "cr") == "cr":
        axis = Axis.learn(call, training, _KNOTS)
        return axis, Spline(axis.knots)
    rank = given_k(call, _KNOTS.least) or _THIN_PLATE_RANK
    rule = KnotRule(_KNOTS.least, max(_THIN_PLATE_KNOTS, rank), MAX_KNOTS)
    without_k = {name: value for name, value in call.options.items() if name != "k"}
    axis = Axis.learn(replace(call, options=without_k), training, rule)
    return axis, ThinPlate(axis.knots, min(rank, len(axis.knots)))


def _trend(axis: Axis, group: str, mean: Floats, sd: Floats, unit: float) -> Column:
    name = f"{axis.term}:trend[{group}]" if axis.by else f"{axis.term}:trend"
    units = float(unit), float(unit)
    return Column(name, axis.term, False, False, float(mean), float(sd), 0, *units, axis.columns)

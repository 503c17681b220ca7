"""`s(x)`: a natural cubic spline whose second derivative has a normal prior with an unknown sd.

The curve is a trend, which is its least-squares line over the data, plus a bend. The sd is the
root mean square of the bend under the prior. As it goes to 0, the curve becomes a straight line.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import concatenate
from ordinalis.engine.linear import matmul
from ordinalis.formula.columns import Column
from ordinalis.formula.expressions import Special
from ordinalis.formula.factors import Block
from ordinalis.formula.spreads import median_and_spread
from ordinalis.formula.transforms import Table, moments
from ordinalis.model.tables import Tables
from ordinalis.model.terms.axis import OPTIONS, Axis, KnotRule
from ordinalis.model.terms.base import TERMS, Assembly, Contribution, SampledCoefficients, Training
from ordinalis.model.terms.curve import CurveRows, CurveTerm
from ordinalis.model.terms.knots import distinct_values, locate, overshoot

_KNOTS = KnotRule(least=3, usual=20, usual_in_all=160)
# The penalty on a gap between knots grows as this power of its length. With 0, the classical
# spline, a skewed column's long tail smooths away what happens in its bulk, and intervals miss.
_STIFFENING = 2


@dataclass(frozen=True, eq=False)
class Spline:
    """Natural cubic splines, by their values at the knots (Green and Silverman, 1994, ch. 2)."""

    knots: Floats

    @cached_property
    def gaps(self) -> Floats:
        """In units of the median gap, as are all the derivatives here."""
        return np.asarray(np.diff(self.knots) / np.median(np.diff(self.knots)))

    @cached_property
    def to_weights(self) -> Floats:
        """The map from the values to the weights: the values, then the second derivatives."""
        values = np.eye(len(self.knots))
        slope_changes = np.diff(np.diff(values, axis=0) / self.gaps[:, None], axis=0)
        inner = np.linalg.solve(_integrated_products(self.gaps), slope_changes)
        return np.vstack([values, np.pad(inner, [(1, 1), (0, 0)])])

    def basis(self, x: Floats) -> Block:
        """Return the four weights that each value reads. Beyond the knots, the curve is a line."""
        gap, along = locate(self.knots, x)
        linear = np.column_stack([1 - along, along])
        inside = linear.clip(0, 1)
        cubic = inside**3 - inside + (3 * inside**2 - 1) * (linear - inside)
        columns = gap[:, None] + np.array([0, 1, len(self.knots), len(self.knots) + 1])
        return Block(columns, np.hstack([linear, cubic * self.gaps[gap, None] ** 2 / 6]))

    def root(self) -> Floats:
        """Return R, such that R @ standard normals are values whose penalty is their squares."""
        penalty = _integrated_products(self.gaps ** (1 + _STIFFENING))
        second_derivatives = np.linalg.inv(np.linalg.cholesky(penalty)).T
        slope_changes = _integrated_products(self.gaps) @ second_derivatives
        slopes = np.pad(slope_changes.cumsum(axis=0), [(1, 0), (0, 0)])
        # Measured from the middle, so that a far knot costs the others no digits.
        rises = (slopes - slopes[len(slopes) // 2]) * self.gaps[:, None]
        values = np.pad(rises.cumsum(axis=0), [(1, 0), (0, 0)])
        return np.asarray(values - values[len(values) // 2])

    def bends(self, x: Floats, count: Floats) -> tuple[Floats, float]:
        """Return `root` less its least-squares lines over these data, and its size over them."""
        x, which = np.unique(x, return_inverse=True)
        share, (column, value) = np.bincount(which, count) / count.sum(), self.basis(x)
        starts = np.arange(0, value.size + 1, value.shape[1])
        matrix = csr_array((value.ravel(), column.ravel(), starts), (len(x), 2 * len(self.knots)))
        (centre, sd), root = moments(x, share), self.root()
        means, covariances = np.array([share, share * (x - centre)]) @ matrix @ self.to_weights
        root = root - means @ root - np.outer(self.knots - centre, covariances @ root / (sd or 1) ** 2)
        weights, products = self.to_weights @ root, matrix.T @ (matrix * share[:, None])
        return root, float(np.sqrt(abs(np.sum(weights * (products @ weights)))))


def _integrated_products(gaps: Floats) -> Floats:
    """Return the integrals of the products of the hat functions at the inner knots."""
    beside = np.diag(gaps[1:-1] / 6, 1)
    return np.diag((gaps[:-1] + gaps[1:]) / 3) + beside + beside.T


@TERMS.register
@dataclass(frozen=True, eq=False)
class SmoothTerm(CurveTerm):
    """Its coefficients are the slopes of the trends, and its own variable holds the bends."""

    spline: Spline
    bends: Floats  # the `roots`
    size: float  # by which those were divided
    trends: tuple[Column, ...]  # one for each group
    position: slice

    special = Special("s", OPTIONS, column_options=("by",))
    noun = "smooths"
    use = "numbers"
    stem = "bend"

    @classmethod
    def learn(cls, training: Training) -> Iterator[tuple["SmoothTerm", CurveRows]]:
        for call in training.formula.calls_of("s"):
            axis, count = Axis.learn(call, training, _KNOTS), training.count
            spline, (x, group) = Spline(axis.knots), axis.read(training.table)
            size, bends, trends = spline.bends(x, count)[1], [], []
            spread = min(moments(x, count)[1], median_and_spread(*distinct_values(x, count))[1])
            for number, label in enumerate(axis.groups):
                own = x[group == number], count[group == number]
                bends.append(spline.bends(*own)[0] / size)
                trends.append(_trend(axis, label, *moments(*own), unit=1 / spread))
            position, sds = training.claim_coefficients(trends), axis.population(training, "bend", 1)
            shape = spline, np.array(bends), size, tuple(trends), position
            term = cls(training.role, call.name, axis, sds, *shape)
            yield term, term.rows_at(x, group)

    @property
    def method(self) -> str:
        return (
            f"{self.name} was a natural cubic spline with {len(self.axis.knots)} knots, whose "
            "second derivative had a normal prior with an estimated sd."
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
        # The slope goes on as a random walk, as it did in the last gap. Its integral has variance
        # distance ** 3 / 3.
        knots = self.axis.knots
        distance = overshoot(knots, x) / np.median(np.diff(knots))
        side = (x > knots[0]).astype(np.int32)
        variance = distance**3 / 3 / self.spline.gaps[-side] ** _STIFFENING
        return side, np.sqrt(variance)[:, None] / self.size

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


def _trend(axis: Axis, group: str, mean: Floats, sd: Floats, unit: float) -> Column:
    name = f"{axis.term}:trend[{group}]" if axis.by else f"{axis.term}:trend"
    units = float(unit), float(unit)
    return Column(name, axis.term, False, False, float(mean), float(sd), 0, *units, axis.columns)

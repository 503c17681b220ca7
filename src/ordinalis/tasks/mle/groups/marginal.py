"""The log likelihood with the group effects integrated out, and its gradient.

The cells' shifts are A @ u for standard normal u. With W the curvature in each shift, the effects
have the precision H = I + A' W A at their mode. Laplace's approximation is the log density there
less log(det H) / 2. Its gradient follows the mode and H as they move (Kristensen and others, 2016).
"""

from functools import cached_property

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.design import Design
from ordinalis.tasks.mle.groups.conditional import Conditional, Expansion, without_groups
from ordinalis.tasks.mle.groups.effects import Effects
from ordinalis.tasks.mle.groups.precision import Precision
from ordinalis.tasks.mle.groups.quadrature import Integral, Quadrature

_MOST_STEPS = 200  # towards the modes
_MOST_HALVINGS = 30
_AT_MODE = 1e-18  # the squared length of the next step, in sds, for each effect
_SLOW = 0.2  # a step that leaves this share of that square calls for a fresh factorisation
_CHEAP = 100  # work of a factorisation for each cell, below which every step gets one
_STEP = 1e-6  # of differences in the parameters
_ROWS = 15  # differenced at a time, beside the point itself


class Marginal:
    """A function of the coordinates of the design without groups, then the entries of the factor.

    It remembers the last point, with the modes and the precision there.
    """

    def __init__(self, design: Design, effects: Effects) -> None:
        self.fixed, self.effects = without_groups(design), effects
        self.target, self._conditional = ordinal_target(self.fixed), Conditional(self.fixed)
        self.precision = Precision(self.effects.index, self.effects.size)
        self.size = self._conditional.size  # of the coordinates before the factor's
        self.nodes = 1
        self.modes: Floats = np.zeros(self.effects.size)
        self._rows = np.zeros(self.effects.slopes.shape)
        self._matrix = self.effects.matrix(self._rows)
        self._matrix.data = self._rows.reshape(-1)  # so that A and its transpose follow the rows
        self._transpose = self._matrix.T
        self._transpose.data = self._matrix.data
        self._last: tuple[tuple[bytes, int], float, Floats] | None = None

    @cached_property
    def _quadrature(self) -> Quadrature:
        return Quadrature(self.fixed, self.target, self.effects.index[:, 0])

    def align(self, point: Floats) -> Floats:
        """Return the same model in the coordinates of `Effects.align`, which hold from now on."""
        self._last = None
        return np.r_[point[: self.size], self.effects.align(point[self.size :])]

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the value and the gradient at each row."""
        values, gradients = zip(*map(self.at, points), strict=True)
        return np.array(values), np.array(gradients)

    def at(self, point: Floats) -> tuple[float, Floats]:
        """Return the value and the gradient, or -inf where the effects have no proper mode."""
        key = point.tobytes(), self.nodes
        if self._last is None or self._last[0] != key:
            self._last = key, *self._compute(point)
        return self._last[1:]

    def _compute(self, point: Floats) -> tuple[float, Floats]:
        effects, precision, rows = self.effects, self.precision, self._rows
        fixed = point[: self.size]
        np.matmul(effects.slopes, effects.factor(point[self.size :]), out=rows)
        if (local := self._find_modes(fixed)) is None:
            return -np.inf, np.zeros(len(point))
        self._local, modes, own = local, self.modes, self.modes[effects.index]
        if self.nodes > 1:
            sd = precision.diagonal**-0.5
            integral = self._quadrature.integrate(self.nodes, fixed, rows[:, 0], modes, sd)
        else:
            value = local.value - (float(modes @ modes) + precision.log_determinant) / 2
            integral = Integral(value, local.gradient, local.slope[:, None] * own, 0.0, np.ones(1))

        covariance = precision.inverse_times(rows) * integral.in_log_sd[:, None]
        variance = np.einsum("ij,ij->i", covariance, rows)
        in_shifts = variance * local.third / 2
        # All that depends on the modes is passed back through the equation that defines them.
        adjoint = precision.solve(self._transpose @ in_shifts + integral.in_modes)
        moved, shift = self._matrix @ adjoint, self._matrix @ modes
        in_fixed = self._conditional.change_in_gradient(fixed, shift, moved, variance)
        in_rows = integral.in_rows + (in_shifts - local.weight * moved)[:, None] * own
        in_rows += local.slope[:, None] * adjoint[effects.index]
        in_rows -= local.weight[:, None] * covariance
        in_factor = (effects.slopes.T @ in_rows)[effects.free]
        gradient = np.concatenate([integral.in_parameters + in_fixed, in_factor])
        return integral.value if np.isfinite(gradient.sum() + integral.value) else -np.inf, gradient

    def _find_modes(self, fixed: Floats) -> Expansion | None:
        """Climb from the last modes, and leave the precision factorised at the new ones."""
        precision, modes, last = self.precision, self.modes, np.inf
        is_cheap = precision.work < _CHEAP * len(self._rows)
        local = self._conditional.expand(fixed, self._matrix @ modes)
        refresh = is_cheap or self._last is None or self._last[1] == -np.inf
        for _ in range(_MOST_STEPS):
            is_exact = refresh and precision.factorise(self._rows, local.weight)
            if refresh and not is_exact:
                # A link with heavy tails curves upwards far from the mode.
                precision.factorise(self._rows, local.weight.clip(min=0))
            residual = self._transpose @ local.slope - modes
            step = precision.solve(residual)
            if (remaining := step @ residual) < _AT_MODE * len(modes):
                self.modes = modes
                return local if is_exact or precision.factorise(self._rows, local.weight) else None
            height = local.value - modes @ modes / 2
            for _ in range(_MOST_HALVINGS):
                trial = modes + step
                local = self._conditional.expand(fixed, self._matrix @ trial)
                if local.value - trial @ trial / 2 >= height - 1e-12 * (1 + abs(height)):
                    break
                step /= 2
            else:
                return None
            refresh = is_cheap or (not refresh and remaining > _SLOW * last)
            modes, last = trial, remaining
        return None

    def second_derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """Return those among the fixed coordinates, and between the effects and those."""
        self.at(point)
        fixed, shift = point[: self.size], self._matrix @ self.modes
        among, between = [], []
        for first in range(0, self.size, _ROWS):
            steps = _STEP * np.eye(min(_ROWS, self.size - first), self.size, first)
            _, gradients, slopes = self._conditional.evaluate(
                np.vstack([fixed, fixed + steps]), shift
            )
            among.append(gradients[1:] - gradients[0])
            between.append(self._transpose @ (slopes[1:] - slopes[0]).T)
        return np.vstack(among) / _STEP, np.hstack(between) / _STEP

    def rough_information(self, point: Floats) -> Floats:
        """Return about minus the Hessian, with no new factorisation.

        The factor's entries get their average information (Gilmour, Thompson and Cullis, 1995).
        """
        among, between = self.second_derivatives(point)
        out, effects, solve = np.zeros((len(point), len(point))), self.effects, self.precision.solve
        out[: self.size, : self.size] = -among - between.T @ solve(between)

        slope, weight = self._local.slope, self._local.weight
        changes = np.empty((len(slope), len(effects.start)))
        for entry, (row, column) in enumerate(zip(*effects.free, strict=True)):
            values, index = effects.slopes[:, row], effects.index[:, column]
            pull = np.bincount(index, values * slope, effects.size)
            changes[:, entry] = values * self.modes[index] + self._matrix @ pull
        weighted = weight[:, None] * changes
        absorbed = self._transpose @ weighted
        average = (changes.T @ weighted - absorbed.T @ solve(absorbed)) / 2
        # Near an sd of 0 that vanishes, and the curvature is the slope over the sd.
        sd = np.linalg.norm(effects.factor(point[self.size :]), axis=0)[effects.free[1]]
        near_zero = np.abs(self.at(point)[1][self.size :]) / np.maximum(sd, 1e-8)
        out[self.size :, self.size :] = average + np.diag(near_zero)
        return (out + out.T) / 2

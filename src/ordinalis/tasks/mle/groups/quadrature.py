"""Adaptive Gauss-Hermite quadrature over one effect for each group (Liu and Pierce, 1994)."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.program import Program
from ordinalis.model.density.summands import indicators
from ordinalis.model.density.target import Target, split_variables
from ordinalis.model.design import Design
from ordinalis.model.tables import padded
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.tasks.mle.groups.conditional import weighted_program

_BLOCK = 500_000  # cells x nodes at a time
_NO_SHARE = 1e-30  # of a node, whose slopes may then have overflowed


class Integral(NamedTuple):
    """A log likelihood with the effects integrated out, and its partial derivatives.

    The integral is taken around the effects' modes, and with their precision there.
    """

    value: float
    in_parameters: Floats
    in_rows: Floats  # (cells, terms): in what multiplies each standard effect
    in_modes: Floats | float
    in_log_sd: Floats  # for each cell, in the log of its group's sd. Laplace's formula has 1.


@cache
def _rule(nodes: int) -> tuple[Floats, Floats]:
    """Return the nodes, and the logs of their weights over the standard normal's kernel."""
    x, weight = roots_hermitenorm(nodes)
    return x, np.log(weight / weight.sum()) + x * x / 2


class Quadrature:
    """The integral for a design without groups, its target, and each cell's group."""

    def __init__(self, design: Design, target: Target, group: Ints) -> None:
        self._design, self._report, self._group = design, Program(target.report), group
        self._program = weighted_program(design, group)
        self._sums = indicators(group, int(group.max()) + 1).T

    def integrate(
        self, nodes: int, point: Floats, loading: Floats, mode: Floats, sd: Floats
    ) -> Integral:
        """Integrate over standard effects, which each cell multiplies by its `loading`."""
        (x, log_weight), group = _rule(nodes), self._group
        effects, length = mode[:, None] + sd[:, None] * x, WIDTH * max(1, _BLOCK // len(group) // 4)
        blocks = [slice(first, first + length) for first in range(0, nodes, length)]
        terms = self._log_likelihoods(point, loading, effects, blocks) - effects**2 / 2 + log_weight
        peak = terms.max(axis=1, keepdims=True)
        share = np.exp(terms - peak)
        total = share.sum(axis=1, keepdims=True)
        share /= total
        effects = np.where(share > _NO_SHARE, effects, mode[:, None])

        size, rises = len(point), -effects
        in_parameters, in_loading = np.zeros(size), np.zeros(len(group))
        for block in blocks:
            own, weight = effects[:, block].T, share[:, block].T
            rows = np.hstack([np.tile(point, (len(own), 1)), loading * own[:, group], weight])
            gradients = self._program.evaluate(rows)[1]
            slopes = gradients[:, size : size + len(group)]
            in_parameters += gradients[:, :size].sum(axis=0)
            in_loading += np.einsum("ki,ki->i", slopes, (weight * own)[:, group])
            rises[:, block] += self._sums @ (slopes * loading).T
        rises *= share
        value = float((peak + np.log(total)).sum() + np.log(sd).sum())
        in_log_sd = 1 + sd * (rises @ x)
        return Integral(
            value, in_parameters, in_loading[:, None], rises.sum(axis=1), in_log_sd[group]
        )

    def _log_likelihoods(
        self, point: Floats, loading: Floats, effects: Floats, blocks: list[slice]
    ) -> Floats:
        """Return that of each group at each of its `effects`."""
        design, cells = self._design, self._design.cells
        values = split_variables(design.variables, self._report.output(point[None]).T)
        cases = Cases(Parameters(design.encoding, values, 0), design.rows)
        parts = [(rows, cases.latent(rows)) for rows in cases.by_scale(np.arange(cases.size))]
        out = np.empty(effects.shape)
        for block in blocks:
            shifts = loading[:, None] * padded(effects[:, block])[self._group]
            width, by_cell = shifts.shape[1], np.empty(shifts.shape)
            for rows, latent in parts:
                at_nodes = replace(
                    latent,
                    samples=width,
                    location=latent.location[:, :1] + shifts[rows],
                    inverse_scale=latent.inverse_scale[:, :1].repeat(width, axis=1),
                    cuts=latent.cuts[..., :1].repeat(width, axis=2),
                    odds=None,
                )
                by_cell[rows] = at_nodes.log_probability(cells.low[rows], cells.high[rows])
            out[:, block] = (self._sums @ (by_cell * cells.count[:, None]))[:, : out[0, block].size]
        return out

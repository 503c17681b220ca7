"""Coordinates in which a posterior is nearly a standard normal.

From the model's coordinates inwards: a block-diagonal root of the covariance at the mode, a few
directions that it gets wrong, the bends within each level, and the shapes of the marginals.
"""

from dataclasses import dataclass, replace

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import Constant, Node
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.linear import Affine, Entries, Linear, matmul, placed
from ordinalis.engine.program import Graph, Program
from ordinalis.inference.curvature import Curvature, Root, Structure
from ordinalis.inference.reparameterisations.bends import measured_bends
from ordinalis.inference.reparameterisations.marginals import (
    marginal_map,
    measured_profiles,
    measured_skew,
)
from ordinalis.inference.reparameterisations.ridges import straightened
from ordinalis.inference.reparameterisations.smoothing import Smoothed
from ordinalis.model.density.target import Target

_LEAST_LANCZOS_STEPS, _LANCZOS_STEPS = 6, 24
_SETTLED = 0.03  # the most that one more step changes the log of an outlying eigenvalue
_LEAST_EIGENVALUE = 1e-9  # below which one is the rounding error of differences
_MOST_EFFECT_SKEW = 0.8
_MOST_PROFILES = 10
_VAGUE_SD = 0.12
_PROFILED_SKEW = 0.3
_WORTH_MENDING = 1.6  # an eigenvalue of the whitened curvature, or its inverse


@dataclass(frozen=True)
class Whitening:
    """A target's density in standard coordinates."""

    target: Target
    structure: Structure
    linear: Smoothed  # before any bend or warp
    program: Program
    log_volume: float  # the constant part of the log Jacobian, which `program` leaves out
    plain: "Whitening | None" = None  # the linear one that this began as, if it is more than that
    may_warp: bool = True

    def straightened(self, leaders: Ints, rng: np.random.Generator) -> "Whitening":
        """Return a whitening that follows the ridges which these coordinates lead."""
        density = straightened(self.linear, self.structure, leaders)
        new = _linear_whitening(self.target, density, np.zeros(self.structure.size), rng)
        whitening = _warped(*new) if self.may_warp else new[0]
        log_volume = self.log_volume + whitening.log_volume
        return replace(whitening, log_volume=log_volume, plain=self.plain or self)


def _linear_map(root: Root, directions: Floats, stretches: Floats) -> Graph:
    """Return the map that stretches some orthonormal directions, and then applies a root."""
    x = point = Node(root.structure.size)
    centre, dense = root.curvature.point, root.structure.dense
    if len(stretches):
        along = matmul(directions, x) * (stretches - 1)
        x = Linear(x.size, matrices=[(along, directions.T)], base=x)
    if len(dense) == x.size:
        output = Linear(x.size, matrices=[(x, root.dense)], base=Constant(centre))
        return Graph(point, output=output)
    diagonal = 1.0 * (root.structure.probe < 0)
    entries: list[Entries] = [placed(matmul(root.dense, x[dense]), dense)]
    for index, roots in zip(root.structure.blocks, root.blocks, strict=True):
        diagonal[index] = np.einsum("jaa->aj", roots)
        a, b = np.tril_indices(len(index), -1)
        if len(a):
            entries.append((x, index[a].ravel(), index[b].ravel(), roots[:, a, b].T.ravel()))
    return Graph(point, output=Linear(x.size, entries=entries, base=Affine(x, diagonal, centre)))


def _make_triangular(root: Root, target: Target) -> None:
    """Give each standard coordinate one of the model's own, with later ones following it linearly.

    A warp then fits that coordinate's skew and bends no ridge. Spreads and vague scales lead, then
    the least known, since those are the furthest from normal. Lopsided ones come last and nothing
    follows them, since far down their tails they affect nothing.
    """
    dense, variances = root.structure.dense, (root.dense**2).sum(axis=1)
    is_vague_scale = np.isin(dense, target.scales) & (variances > _VAGUE_SD**2)
    leads = np.isin(dense, target.hyper) | is_vague_scale
    last = np.isin(dense, target.lopsided)
    order = np.lexsort([-variances, ~leads, last])
    lower, place, rest = _lower_root(root.dense[order]), np.argsort(order), np.sum(~last)
    lower[rest:, rest:] = np.diag(np.diagonal(lower)[rest:])
    root.dense = lower[place][:, place]
    root.blocks = [roots if roots.shape[1] == 1 else _lower_root(roots) for roots in root.blocks]


def _lower_root(roots: Floats) -> Floats:
    lower = np.asarray(np.linalg.qr(roots.swapaxes(-1, -2), mode="r")).swapaxes(-1, -2)
    return lower * np.where(np.diagonal(lower, axis1=-2, axis2=-1) < 0, -1, 1)[..., None, :]


def _outlying_values(projected: Floats) -> Floats:
    """Return the logs of the eigenvalues that are worth mending, in order."""
    logs = np.log(np.maximum(np.abs(np.linalg.eigvalsh(projected)), _LEAST_EIGENVALUE))
    return logs[np.abs(logs) > np.log(_WORTH_MENDING)]


def _are_alike(earlier: Floats, later: Floats) -> bool:
    return len(earlier) == len(later) and np.abs(later - earlier).max(initial=0) < _SETTLED


def _outlying_directions(root: Root, work: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the directions that `root` whitens worst, with their sds, by block Lanczos."""
    size, dense = root.structure.size, root.structure.dense
    probed = root.structure.probe >= 0
    steps = min(_LANCZOS_STEPS, int(probed.sum()) // WIDTH)
    basis, projected = np.empty((steps * WIDTH, size)), np.zeros((steps * WIDTH, steps * WIDTH))
    # What the blocks miss is mostly their tie to the global coordinates, so start among those.
    block = probed * rng.standard_normal((WIDTH, size)) / np.sqrt(size)
    block[:, dense] = rng.standard_normal((WIDTH, len(dense))) / np.sqrt(max(len(dense), 1))
    found: Floats = np.zeros(0)
    for end in range(WIDTH, len(basis) + 1, WIDTH):
        newest = slice(end - WIDTH, end)
        basis[newest] = np.linalg.qr(block.T)[0].T
        block = np.nan_to_num(root.whitened_curvature(basis[newest]), posinf=0, neginf=0)
        block += ~probed * basis[newest]
        projected[newest, :end] = overlap = block @ basis[:end].T
        last, found = found, _outlying_values(projected[:end, :end])
        if end >= _LEAST_LANCZOS_STEPS * WIDTH and _are_alike(last, found):
            basis, projected = basis[:end], projected[:end, :end]
            break
        block -= overlap @ basis[:end]
        block += 1e-9 * probed * rng.standard_normal(block.shape)  # in case the space is exhausted
        block -= (block @ basis[:end].T) @ basis[:end]
    values, vectors = np.linalg.eigh(projected)
    values = np.maximum(np.abs(values), _LEAST_EIGENVALUE)
    badness = np.abs(np.log(values))
    # Each direction costs two passes over the coordinates, so cheap densities afford few.
    affordable = max(12, work // (4 * size))
    worst = np.argsort(-badness)[: 4 * affordable]
    bar = np.log(_WORTH_MENDING) * np.where(np.arange(len(worst)) < affordable, 1, 3)
    worst = worst[badness[worst] > bar]
    return vectors[:, worst].T @ basis, values[worst] ** -0.5


def _worth_profiling(target: Target, root: Root, skew: Floats) -> Ints:
    """Return the poorly known hyperparameters, then the most skewed global coordinates."""
    dense = root.structure.dense
    vague = np.isin(dense, target.hyper) & ((root.dense**2).sum(axis=1) > _VAGUE_SD**2)
    merit = np.abs(skew[dense]) + vague - np.isin(dense, target.lopsided) * np.abs(skew[dense])
    best = np.argsort(-merit)[:_MOST_PROFILES]
    return np.sort(dense[best[merit[best] > _PROFILED_SKEW]])


def _linear_whitening(
    target: Target, density: Smoothed, mode: Floats, rng: np.random.Generator
) -> tuple[Whitening, Root]:
    structure = Structure.of(len(mode), target.blocks, target.standard)
    root = Root(Curvature(density, mode, structure))
    _make_triangular(root, target)
    outlying: tuple[Floats, Floats] = np.zeros((0, structure.size)), np.zeros(0)
    if structure.blocks:
        outlying = _outlying_directions(root, density.program.work, rng)
    linear = density.through(_linear_map(root, *outlying))
    log_determinants = [np.linalg.slogdet(each)[1].sum() for each in (root.dense, *root.blocks)]
    log_volume = float(sum(log_determinants) + np.log(outlying[1]).sum())
    return Whitening(target, structure, linear, linear.program, log_volume, may_warp=False), root


def _warped(plain: Whitening, root: Root) -> Whitening:
    """Return a linear whitening with its bends and its marginals' shapes taken out too."""
    target, structure, standard = plain.target, plain.structure, plain.linear
    for bend in reversed(measured_bends(plain.linear, structure)):
        standard = standard.through(bend)
    skew = measured_skew(standard, structure)
    # The warp's short side is a steeper wall than any effect has, so too much would trap a chain.
    effects = structure.probe >= len(structure.dense)
    effects[target.lopsided] = False
    skew[effects] = np.clip(skew[effects], -_MOST_EFFECT_SKEW, _MOST_EFFECT_SKEW)
    profiled = _worth_profiling(target, root, skew)
    skew[profiled] = 0
    if skew.any() or profiled.size:
        quantiles = measured_profiles(standard, structure.size, profiled)
        standard = standard.through(marginal_map(skew, profiled, quantiles))
    if standard is plain.linear:
        return replace(plain, may_warp=True)
    return replace(plain, program=standard.program, plain=plain, may_warp=True)


def whiten(target: Target, density: Smoothed, mode: Floats, rng: np.random.Generator) -> Whitening:
    """Return a whitening from the shape of a target's rescaled density around its mode."""
    return _warped(*_linear_whitening(target, density, mode, rng))

"""The updates of one sweep. Latent values are summed as they are drawn, and never stored."""

import math
from typing import NamedTuple

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.engine.compiler import compiled, inner
from ordinalis.inference.gibbs.density import (
    Lines,
    bounds,
    cut_prior,
    gamma_priors,
    log_intervals,
    normal_priors,
    place_closing_cuts,
    shift,
    stage,
)
from ordinalis.inference.gibbs.layout import Density, Regression, Sparse
from ordinalis.inference.gibbs.truncated import truncated_normal

_ACCEPTANCE = 0.3  # the best for the two-humped proposal of `walk`
_LONGEST = 1e3  # step, in sds of the normal approximation
_LEAST_PIVOT = 1e-12


class Chain(NamedTuple):
    """The memory of one chain."""

    state: Floats
    trial: Floats
    log_gaps: Floats  # below each cut; read only where the gap is closing
    lengths: Floats  # of the steps along each line of `walk`
    work: Floats  # for `log_intervals`
    log_probability: Floats  # of each cell
    sums: Floats  # of each cell's latent values less its location
    squares: Floats
    least: Floats  # latent value above each cut
    greatest: Floats  # and below it
    diagonal: Floats  # the factor's part of the regression's precision
    cross: Floats  # (levels, other columns), the part between the two
    root: Floats  # the Cholesky factor of the other columns' part, with the factor summed out
    level_steps: Floats
    other_steps: Floats


@inner
def _accepts(rng: np.random.Generator, log_ratio: float) -> bool:
    return log_ratio > -rng.standard_exponential()


@inner
def _cut_prior(density: Density, state: Floats, chain: Chain) -> float:
    return cut_prior(density, state, chain.log_gaps, chain.work)


@compiled
def refresh(to_state: Sparse, size: int, state: Floats) -> None:
    """Compute the rest of the state from the parameters."""
    for row in range(size, len(state)):
        total = 0.0
        for entry in range(to_state.start[row], to_state.start[row + 1]):
            total += to_state.value[entry] * state[to_state.column[entry]]
        state[row] = total


@compiled
def walk(
    density: Density, lines: Lines, chain: Chain, rng: np.random.Generator, passes: int, gain: float
) -> None:
    """Make Metropolis steps along each line, with the latent values integrated out (Cowles, 1996).

    A positive `gain` tunes their lengths.
    """
    state, work, held, cells = chain.state, chain.work, chain.log_probability, lines.cells
    log_gaps = chain.log_gaps
    for cell in range(density.observed):
        stage(density, state, cell, work, cell)
    log_intervals(density.observed, work)
    for cell in range(density.observed):
        held[cell] = work[0, cell]
    held_prior = cut_prior(density, state, log_gaps, work)
    for turn in range(passes * len(chain.lengths)):
        line = turn % len(chain.lengths)
        # Short steps gain little, so the proposal has a hump on each side.
        distance = chain.lengths[line] * (1.0 + 0.33 * rng.standard_normal())
        distance = distance if rng.random() < 0.5 else -distance
        own = lines.priors.column, lines.priors.start[line], lines.priors.start[line + 1]
        log_ratio = -normal_priors(density, state, *own) - gamma_priors(density, state, *own)
        cut = lines.cut[line]
        gap = cut - density.first_cut if cut else 0
        log_gap, own_gain = log_gaps[gap], gain
        if cut:
            # The gap of a rare level ranges over orders of magnitude.
            if density.closing[gap] < 0:
                log_gap = math.log(state[cut] - state[cut - 1])
            elif rng.random() < 0.5:
                # Its log has a long tail, which sets the tuned step, and a wall one unit wide.
                distance, own_gain = distance / chain.lengths[line], 0.0
            log_ratio, log_after = log_ratio + distance, log_gap + distance
            distance = (math.exp(log_after) - math.exp(log_gap)) / lines.widening[line]
            if not abs(distance) < _LONGEST:
                chain.lengths[line] *= 1 - own_gain * _ACCEPTANCE
                continue
            log_gaps[gap] = log_after
        shift(state, lines.change, line, distance)
        prior = cut_prior(density, state, log_gaps, work)
        log_ratio += normal_priors(density, state, *own) + gamma_priors(density, state, *own)
        log_ratio += prior - held_prior
        first = cells.start[line]
        count = cells.start[line + 1] - first if prior > -math.inf else 0
        for slot in range(count):
            stage(density, state, cells.column[first + slot], work, slot)
        log_intervals(count, work)
        for slot in range(count):
            changed = cells.column[first + slot]
            log_ratio += density.weight[changed] * (work[0, slot] - held[changed])
        accepted = _accepts(rng, log_ratio)
        if accepted:
            held_prior = prior
            for slot in range(count):
                held[cells.column[first + slot]] = work[0, slot]
        else:
            shift(state, lines.change, line, -distance)
            log_gaps[gap] = log_gap
        tuned = chain.lengths[line] * (1 + own_gain * (accepted - _ACCEPTANCE))
        chain.lengths[line] = min(tuned, _LONGEST)
    place_closing_cuts(density, state, log_gaps)


@compiled
def draw_prior_precisions(density: Density, chain: Chain, rng: np.random.Generator) -> bool:
    """Draw the precision behind each Student t prior, and return whether there are any."""
    found = False
    for own in range(density.size):
        df, scale = density.student_df[own], density.student_scale[own]
        if df > 0:
            distance = chain.state[density.size + own] - density.mean[own]
            rate = (df * scale * scale + distance * distance) / 2
            density.precision[own] = rng.standard_gamma((df + 1) / 2) / rate
            found = True
    return found


@compiled
def draw_latent(density: Density, chain: Chain, rng: np.random.Generator) -> None:
    """Draw a latent value for each answer, and keep their sums and extremes."""
    state, cuts = chain.state, len(chain.least)
    for cut in range(cuts):
        chain.least[cut], chain.greatest[cut] = math.inf, -math.inf
    for cell in range(density.observed):
        lower, upper = bounds(density, state, cell)
        location = state[density.locations + cell]
        scale = math.exp(state[density.log_scales + cell])
        lower, upper = lower / scale, upper / scale
        total, squares, least, greatest = 0.0, 0.0, math.inf, -math.inf
        for _ in range(int(density.weight[cell])):
            x = truncated_normal(rng, lower, upper)
            total += x
            squares += x * x
            least, greatest = min(least, x), max(greatest, x)
        chain.sums[cell], chain.squares[cell] = total * scale, squares * scale * scale
        below, above = density.low[cell] - 1, density.high[cell]
        if below >= 0:
            chain.least[below] = min(chain.least[below], location + scale * least)
        if above < cuts:
            chain.greatest[above] = max(chain.greatest[above], location + scale * greatest)


@compiled
def _offer(
    density: Density, axes: Lines, axis: int, step: float, chain: Chain, rng: np.random.Generator
) -> None:
    """Take a step that was drawn without regard to normal and induced priors, if those allow."""
    state = chain.state
    own = axes.priors.column, axes.priors.start[axis], axes.priors.start[axis + 1]
    before = normal_priors(density, state, *own) + _cut_prior(density, state, chain)
    shift(state, axes.change, axis, step)
    after = normal_priors(density, state, *own) + _cut_prior(density, state, chain)
    if not _accepts(rng, after - before):
        shift(state, axes.change, axis, -step)


@compiled
def draw_cuts(density: Density, axes: Lines, chain: Chain, rng: np.random.Generator) -> None:
    """Draw each free cut uniformly between the latent values and cuts on either side.

    Cuts that closing gaps join move as one.
    """
    cuts = chain.state[density.first_cut : density.size]
    for axis in range(len(axes.change.start) - 1):
        first = last = np.int64(axes.change.column[axes.change.start[axis]]) - density.first_cut
        while last + 1 < len(cuts) and density.closing[last + 1] >= 0:
            last += 1
        lower = cuts[first - 1] - cuts[first] if first else -math.inf
        upper = cuts[last + 1] - cuts[last] if last + 1 < len(cuts) else math.inf
        for k in range(first, last + 1):
            lower = max(lower, chain.greatest[k] - cuts[k])
            upper = min(upper, chain.least[k] - cuts[k])
        if upper - lower < math.inf:
            step = lower + (upper - lower) * rng.random()
        else:
            # Beside an empty end level there is no uniform to draw from.
            step = rng.standard_normal()
        if lower < step < upper:
            _offer(density, axes, axis, step, chain, rng)


@compiled
def draw_spreads(density: Density, axes: Lines, chain: Chain, rng: np.random.Generator) -> None:
    """Draw the factor by which each scale column's precision changes, from its gamma."""
    state = chain.state
    for axis in range(len(axes.change.start) - 1):
        own = axes.change.column[axes.change.start[axis]]
        shape, rate = density.shape[own], density.rate[own] * math.exp(-2 * state[own])
        for entry in range(axes.cells.start[axis], axes.cells.start[axis + 1]):
            cell = axes.cells.column[entry]
            shape += 0.5 * density.weight[cell]
            rate += 0.5 * chain.squares[cell] * math.exp(-2 * state[density.log_scales + cell])
        # A column without answers has only its prior, which a random walk explores.
        step = -0.5 * math.log(rng.standard_gamma(shape) / rate) if shape else rng.standard_normal()
        if abs(step) < math.inf:
            _offer(density, axes, axis, step, chain, rng)


@inner
def _row(density: Density, rows: Regression, chain: Chain, row: int) -> tuple[float, float]:
    """Return the precision of a row of the regression, and its residual times that."""
    if row < density.observed:
        precision = math.exp(-2 * chain.state[density.log_scales + row])
        return precision * density.weight[row], precision * chain.sums[row]
    own = rows.priors[row - density.observed]
    residual = density.mean[own] - chain.state[density.size + own]
    return density.precision[own], density.precision[own] * residual


@compiled
def factorise(density: Density, rows: Regression, chain: Chain) -> None:
    """Factorise the regression's precision, in time linear in the levels of the largest factor."""
    diagonal, cross, root, width = chain.diagonal, chain.cross, chain.root, len(chain.root)
    diagonal.fill(0.0)
    cross.fill(0.0)
    root.fill(0.0)
    for row in range(len(rows.level)):
        precision, level = _row(density, rows, chain, row)[0], rows.level[row]
        diagonal[level] += precision * rows.value[row] * rows.value[row]
        for i in range(width):
            weighted = precision * rows.others[row, i]
            cross[level, i] += weighted * rows.value[row]
            for j in range(i + 1):
                root[i, j] += weighted * rows.others[row, j]
    for i in range(width):
        least = _LEAST_PIVOT * root[i, i]
        for j in range(i + 1):
            rest = root[i, j]
            for level in range(len(diagonal) - 1):
                rest -= cross[level, i] * cross[level, j] / diagonal[level]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if j < i:
                root[i, j] = rest / root[j, j]
            else:
                # A pivot that rounding has swamped would give wrong draws. NaN gives none.
                root[i, i] = math.sqrt(rest) if rest > least else math.nan


@compiled
def draw_coefficients(
    density: Density, rows: Regression, to_state: Sparse, chain: Chain, rng: np.random.Generator
) -> None:
    """Draw the coefficients from their conjugate normal, subject to the priors left out of it."""
    state, trial, root, width = chain.state, chain.trial, chain.root, len(chain.root)
    levels, others, count = chain.level_steps, chain.other_steps, len(rows.factor_columns)
    levels.fill(0.0)
    others.fill(0.0)
    for row in range(len(rows.level)):
        pull = _row(density, rows, chain, row)[1]
        levels[rows.level[row]] += pull * rows.value[row]
        for i in range(width):
            others[i] += pull * rows.others[row, i]
    for i in range(width):
        for level in range(count):
            others[i] -= chain.cross[level, i] * levels[level] / chain.diagonal[level]
        for j in range(i):
            others[i] -= root[i, j] * others[j]
        others[i] /= root[i, i]
    for i in range(density.size):
        trial[i] = state[i]
    for i in range(width - 1, -1, -1):
        others[i] += rng.standard_normal()
        for j in range(i + 1, width):
            others[i] -= root[j, i] * others[j]
        others[i] /= root[i, i]
        trial[rows.other_columns[i]] += others[i]
    for level in range(count):
        for i in range(width):
            levels[level] -= chain.cross[level, i] * others[i]
        noise = rng.standard_normal() * math.sqrt(chain.diagonal[level])
        trial[rows.factor_columns[level]] += (levels[level] + noise) / chain.diagonal[level]
    refresh(to_state, density.size, trial)

    own = rows.left_out, 0, len(rows.left_out)
    before = normal_priors(density, state, *own) + _cut_prior(density, state, chain)
    after = normal_priors(density, trial, *own) + _cut_prior(density, trial, chain)
    for i in range(density.size):
        after = after if abs(trial[i]) < math.inf else math.nan
    if _accepts(rng, after - before):
        for i in range(len(state)):
            state[i] = trial[i]
    else:
        # This clears the rounding that steps there and back have left.
        refresh(to_state, density.size, state)

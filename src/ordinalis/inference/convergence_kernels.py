"""The compiled loops behind `convergence.compute_statistics`.

An element's draws are one flat row, chain after chain. A *place* is an index into that row. Indices
are unsigned where it matters, since Numba tests every signed index for wrapping round.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy import uint64

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.compiler import compiled, outlined
from ordinalis.inference.pareto import fit_pareto

# The columns of the table, in the order of `Statistics`.
MEAN, SD, LOWER, UPPER, BULK, TAIL, R_HAT, SHAPE, TAIL_SIZE, EXTENT, FROZEN = range(11)
_RADIX = 1024
SPARE = 2 * _RADIX  # the room that a row of scratch space needs beyond one place for each draw
_EXACT_LAGS = 1024

# Helpers are called from several places, so forcing them inline would slow compilation.
# Sums may be reordered, so that they vectorise.
_summing: Any = partial(outlined, fastmath={"contract", "reassoc"})


@_summing
def _sum(values: Floats, start: int, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += values[uint64(start + i)]
    return total


@_summing
def _lagged_product(values: Floats, start: int, count: int, lag: int) -> float:
    total = 0.0
    for i in range(count - lag):
        total += values[uint64(start + i)] * values[uint64(start + lag + i)]
    return total


@_summing
def _deviations(values: Floats, centre: float) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(values.size):
        deviation = values[uint64(i)] - centre
        total += deviation
        squares += deviation * deviation
    return total, squares


@outlined
def _order_roughly(draws: Floats, mean: float, sd: float, order: Ints, places: Ints) -> None:
    """Order the draws by which of a million equal buckets they fall in: a two-digit radix sort."""
    bucket, by_low_digit, starts = places[0], places[1], places[2]
    buckets = _RADIX * _RADIX
    factor = buckets / (16 * sd) if sd > 1e-290 else 0.0
    for i in range(draws.size):
        position = (draws[uint64(i)] - mean) * factor + buckets / 2
        position = position if position > 0 else 0.0
        bucket[uint64(i)] = np.int32(position if position < buckets - 1 else buckets - 1.0)
    for digit in range(2 * _RADIX):
        starts[uint64(digit)] = 0
    for i in range(draws.size):
        starts[uint64(bucket[uint64(i)] % _RADIX)] += 1
        starts[uint64(bucket[uint64(i)] // _RADIX + _RADIX)] += 1
    low = high = 0
    for digit in range(_RADIX):
        starts[digit], low = low, low + starts[digit]
        starts[digit + _RADIX], high = high, high + starts[digit + _RADIX]
    for i in range(draws.size):
        slot = uint64(bucket[uint64(i)] % _RADIX)
        target = starts[slot]
        by_low_digit[target], starts[slot] = i, target + 1
    for i in range(draws.size):
        source = by_low_digit[uint64(i)]
        slot = uint64(bucket[source] // _RADIX + _RADIX)
        target = starts[slot]
        order[target], starts[slot] = source, target + 1


@outlined
def _finish_sort(draws: Floats, order: Ints, ordered: Floats, place: Ints) -> bool:
    """Mend the rough order by insertion. Give up where crowded buckets would make it slow."""
    allowance = 8 * draws.size
    largest = -math.inf
    for i in range(draws.size):
        source = order[uint64(i)]
        value = draws[source]
        j = i
        if value < largest:
            while j > 0 and ordered[uint64(j - 1)] > value:
                ordered[uint64(j)], place[uint64(j)] = ordered[uint64(j - 1)], place[uint64(j - 1)]
                j -= 1
            allowance -= i - j
            if allowance < 0:
                return False
        else:
            largest = value
        ordered[uint64(j)], place[uint64(j)] = value, source
    return True


@outlined
def _quantile(ordered: Floats, total: int, share: float) -> float:
    position = (total - 1) * share
    below = int(position)
    above = below + 1 if below + 1 < total else below
    return ordered[below] + (ordered[above] - ordered[below]) * (position - below)


@outlined
def _score_ranks(
    ordered: Floats, place: Ints, count: int, scores: Floats, places: Ints, series: Floats
) -> None:
    """Put the normal score of each draw's average rank at its place in `series`."""
    # Repeated draws come at random, so ties are counted as runs, without a branch.
    run_of, run_end = places[1], places[2]
    run = run_of[0] = run_end[1] = 1
    run_end[0] = 0
    for i in range(1, count):
        run += int(ordered[uint64(i)] != ordered[uint64(i - 1)])
        run_of[uint64(i)], run_end[uint64(run)] = run, i + 1
    for i in range(count):
        run = int(run_of[uint64(i)])
        twice_rank = run_end[uint64(run - 1)] + run_end[uint64(run)]
        series[place[uint64(i)]] = scores[uint64(twice_rank) - uint64(1)]


@outlined
def _fold(distance: Ints, place: Ints, count: int, folded: Ints, folded_place: Ints) -> None:
    """Sort distances from the median, which fall and then rise, by merging the two runs.

    Distances come as their bits, which compare as they do, but sooner. Each comparison waits for
    the one before, so one merge starts from the ends while another starts from the middle.
    """
    low, high = 0, count - 1
    left, right = count // 2 - 1, count // 2
    for i in range(count // 2):
        from_low = int(distance[uint64(low)] >= distance[uint64(high)])
        source = uint64(high + ((low - high) & -from_low))
        folded[uint64(count - 1 - i)] = distance[source]
        folded_place[uint64(count - 1 - i)] = place[source]
        low, high = low + from_low, high - 1 + from_low
        from_left = int(distance[uint64(left)] < distance[uint64(right)])
        source = uint64(right + ((left - right) & -from_left))
        folded[uint64(i)], folded_place[uint64(i)] = distance[source], place[source]
        left, right = left - from_left, right + 1 - from_left


@outlined
def _autocovariance(series: Floats, chains: int, draws: int, lag: int) -> float:
    """Average over the half chains, which must be centred."""
    half = draws // 2
    total = 0.0
    for chain in range(chains):
        total += _lagged_product(series, chain * draws, half, lag)
        total += _lagged_product(series, (chain + 1) * draws - half, half, lag)
    return total / (2 * chains * half)


@outlined
def _centre_halves(series: Floats, chains: int, draws: int) -> tuple[float, float]:
    """Centre each half chain. Return the variance within them, and the pooled variance."""
    half = draws // 2
    grand = squares = 0.0
    for part in range(2 * chains):
        start = (part // 2) * draws + (part % 2) * (draws - half)
        mean = _sum(series, start, half) / half
        for i in range(half):
            series[uint64(start + i)] -= mean
        step = mean - grand
        grand += step / (part + 1)
        squares += step * (mean - grand)
    within = _autocovariance(series, chains, draws, np.int64(0))  # a literal compiles anew
    return within * half / (half - 1), within + squares / (2 * chains - 1)


@outlined
def _effective_size(series: Floats, chains: int, draws: int, within: float, pooled: float) -> float:
    """Sum autocorrelations in pairs while they are positive and falling (Geyer, 1992)."""
    half = draws // 2
    count = 2.0 * chains * half
    if pooled < 1e-24:
        return count
    lag, total, ceiling = 0, 0.0, math.inf
    while True:
        even = 1 - (within - _autocovariance(series, chains, draws, lag)) / pooled if lag else 1.0
        pair = even + 1 - (within - _autocovariance(series, chains, draws, lag + 1)) / pooled
        if pair <= 0 or lag + 4 >= half:
            break
        # Far lags change slowly. Sampling them keeps a long, stuck chain from quadratic time.
        pairs = lag // 64 if lag >= _EXACT_LAGS and lag + lag // 32 + 4 < half else 1
        ceiling = pair if pair < ceiling else ceiling
        total += pairs * ceiling
        lag += 2 * pairs
    time = 2 * total - 1 + (even if even > 0 or pair >= 0 else 0.0)
    least = 1 / math.log10(count)
    return count / (time if time > least else least)


@outlined
def _pareto_shape(excess: Floats, count: int, fitness: Floats) -> float:
    """Zhang and Stephens's (2009) estimate from rising excesses, shrunk as in PSIS."""
    quartile, largest = excess[int(count / 4 + 0.5) - 1], excess[count - 1]
    if not (quartile > 0 and largest / quartile < 1e280):
        return math.nan
    # Most tails are plainly light. Their moments give the shape well enough, far sooner.
    total, squares = _deviations(excess[:count], 0.0)
    by_moments = (1 - total * total / (count * squares - total * total)) / 2
    if by_moments < 0.05 and 8 * quartile * count > total and count >= 100:
        return (count * by_moments + 5) / (count + 10)
    return fit_pareto(excess, count, fitness)[0]


@outlined
def _describe_tails(
    draws: Floats, ordered: Floats, chains: int, series: Floats, spare: Floats, row: Floats
) -> None:
    total = draws.size
    length = total // chains
    ess = math.inf
    for side in range(2):
        threshold = _quantile(ordered, total, 0.95 if side else 0.05)
        for i in range(total):
            series[uint64(i)] = 1.0 if draws[uint64(i)] <= threshold else 0.0
        within, pooled = _centre_halves(series, chains, length)
        size = _effective_size(series, chains, length, within, pooled)
        ess = size if size < ess else ess
    row[TAIL] = ess

    efficiency = ess / (2 * chains * (length // 2))
    count = int(3 * math.sqrt(total / efficiency)) if total * efficiency > 225 else total // 5
    if count < 5:
        return
    row[TAIL_SIZE] = count
    for side in range(2):
        cutoff, step = (total - count - 1, 1) if side else (count, -1)
        for i in range(count):
            series[i] = step * (ordered[cutoff + step * (i + 1)] - ordered[cutoff])
        shape = _pareto_shape(series, count, spare)
        if shape > row[SHAPE] or math.isnan(row[SHAPE]):
            row[SHAPE] = shape


@outlined
def _count_frozen(draws: Floats, chains: int) -> int:
    length = draws.size // chains
    frozen = 0
    for chain in range(chains):
        i = 1
        while i < length and draws[chain * length + i] == draws[chain * length]:
            i += 1
        frozen += int(i == length)
    return frozen


@compiled
def describe(
    block: Floats,
    chains: int,
    orders: Ints,
    presorted: bool,
    scores: Floats,
    work: Floats,
    work_bits: Ints,
    places: Ints,
    pending: Bools,
    table: Floats,
) -> None:
    """Fill the rows of pending elements.

    An element that crowds into few buckets stays pending, for a second call with its order given.
    """
    total = block.shape[1]
    length = total // chains
    ordered, series, distance, folded = work[0], work[1], work[2], work[3]
    place, folded_place = places[3], places[0]
    for element in range(block.shape[0]):
        if not pending[element]:
            continue
        draws, row = block[element], table[element]
        mean = draws[0] + _deviations(draws, draws[0])[0] / total
        pending[element] = math.isfinite(mean)
        if not pending[element]:
            continue
        row[MEAN], row[SD] = mean, math.sqrt(_deviations(draws, mean)[1] / (total - 1))
        if not presorted:
            _order_roughly(draws, mean, row[SD], place, places)
        if not _finish_sort(draws, orders[element] if presorted else place, ordered, place):
            continue
        pending[element] = False
        row[LOWER], row[UPPER] = _quantile(ordered, total, 0.025), _quantile(ordered, total, 0.975)
        row[EXTENT] = -ordered[0] if -ordered[0] > ordered[total - 1] else ordered[total - 1]
        row[FROZEN] = _count_frozen(draws, chains)
        if length < 4:
            continue
        _describe_tails(draws, ordered, chains, series, distance, row)

        count = total
        if length % 2:  # splitting leaves out each chain's middle draw
            count = 0
            for i in range(total):
                ordered[count], place[count] = ordered[i], place[i]
                count += int(place[i] % length != length // 2)
        _score_ranks(ordered, place, count, scores, places, series)
        within, pooled = _centre_halves(series, chains, length)
        row[BULK] = _effective_size(series, chains, length, within, pooled)
        ratio = pooled / within

        median = (ordered[count // 2 - 1] + ordered[count // 2]) / 2
        for i in range(count):
            distance[uint64(i)] = abs(ordered[uint64(i)] - median)
        _fold(work_bits[2], place, count, work_bits[3], folded_place)
        _score_ranks(folded, folded_place, count, scores, places, series)
        within, pooled = _centre_halves(series, chains, length)
        row[R_HAT] = math.sqrt(pooled / within if pooled / within > ratio else ratio)

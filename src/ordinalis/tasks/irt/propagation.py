"""The kernel that sums several correlated traits out, by expectation propagation (Minka, 2001).

A grid over all the traits would be too large. So each trait in turn is summed over its own grid,
while normal `sites` stand in for the answers that measure the others, and its own site is then set
to give the same mean and variance. With one trait, or with no correlation, that is exact.
"""

from ordinalis.engine.compiler import inner
from ordinalis.engine.elementary import exp, log
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Lanes, Vector, at_least, splat, sqrt
from ordinalis.tasks.irt.products import add_weights, multiply

KEPT = 4  # for each trait of a pattern: mean, variance, and its site's precision and weighted mean


def scratch_size(traits: int, span: int) -> int:
    return traits * (traits + 7 + 2 * span)


@inner
def _combine(
    traits: int, prior: Vector, sites: Vector, covariance: Vector, mean: Vector, pivots: Vector
) -> None:
    """Multiply the prior by the sites, and invert the precision by Gauss and Jordan's method."""
    for i in range(traits * traits):
        covariance[i] = prior[traits + i]
    for t in range(traits):
        covariance[t * traits + t] += sites[2 * t]
    for k in range(traits):
        row = covariance + k * traits
        pivots[k] = row[k]
        scale, row[k] = 1.0 / row[k], 1.0
        for j in range(traits):
            row[j] *= scale
        for i in range(traits):
            if i != k:
                other = covariance + i * traits
                multiple, other[k] = other[k], 0.0
                for j in range(traits):
                    other[j] -= multiple * row[j]
    for i in range(traits):
        total = splat(0.0)
        for j in range(traits):
            total += covariance[i * traits + j] * (prior[j] + sites[2 * j + 1])
        mean[i] = total


@inner
def _tilt(
    width: int, likelihood: Vector, slope: Lanes, bend: Lanes, tilted: Vector
) -> tuple[Lanes, Lanes, Lanes]:
    """Multiply by exp(slope * k - bend * k**2 / 2), with k in steps from the middle node.

    Return the sum, and the mean and variance of k. Ratios of neighbours spare the exponentials.
    """
    middle, decay = width // 2, exp(-bend)
    whole, first, second = likelihood[middle], splat(0.0), splat(0.0)
    tilted[middle] = whole
    rise = exp(slope - 0.5 * bend)
    fall, above, below = decay / rise, splat(1.0), splat(1.0)
    for k in range(1, middle + 1):  # the width is odd
        above, below, rise, fall = above * rise, below * fall, rise * decay, fall * decay
        tilted[middle + k] = high = above * likelihood[middle + k]
        tilted[middle - k] = low = below * likelihood[middle - k]
        whole += high + low
        first += (high - low) * k
        second += (high + low) * (k * k)
    scale = 1.0 / whole
    return whole, first * scale, (second - first * first * scale) * scale


@inner
def _shape(
    width: int, tilted: Vector, whole: Lanes, mean: Lanes, variance: Lanes
) -> tuple[Lanes, Lanes]:
    """Return the skewness and the excess kurtosis of what `_tilt` left."""
    third = fourth = splat(0.0)
    for q in range(width):
        offset = (q - width // 2) - mean
        cube = tilted[q] * offset * offset * offset
        third, fourth = third + cube, fourth + cube * offset
    scale = 1.0 / (whole * variance)
    return third * scale / sqrt(variance), fourth * scale / variance - 3.0


@inner
def _missed(traits: int, covariance: Vector, shapes: Vector) -> Lanes:
    """Return the leading terms of what the method misses in the log of a pattern's chance.

    They come from Mehler's expansion for each pair of traits (Opper, Paquet and Winther, 2013).
    """
    total = splat(0.0)
    for i in range(traits):
        for j in range(i):
            variances = covariance[i * traits + i] * covariance[j * traits + j]
            r = covariance[i * traits + j] / sqrt(variances)
            skews, tails = shapes[2 * i] * shapes[2 * j], shapes[2 * i + 1] * shapes[2 * j + 1]
            total += r * r * r * (skews / 6 + r * tails / 24)
    return total


@Kernel
def sum_traits(
    patterns: int,
    traits: int,
    span: int,
    passes: int,
    mode: int,
    ends: Indices,
    records: Indices,
    numbers: Doubles,
    table: Vector,
    weights: Vector,
    priors: Vector,
    d_priors: Vector,
    scratch: Vector,
    out: Vector,
) -> None:
    """Sum each pattern over its traits.

    A record is a group and each trait's number of nodes. Trait t's places in `table` follow, from
    ends[t] to ends[t + 1]. `numbers` holds the step, and then for each pattern its count, and each
    trait's middle node and first site. Mode 0 adds the derivatives. Mode 1 puts the `KEPT` figures
    after the sum, and mode 2 also adds `_missed` to the sum.
    """
    sites, shapes, mean = scratch, scratch + 2 * traits, scratch + 4 * traits
    pivots, wholes, covariance = mean + traits, mean + 2 * traits, mean + 3 * traits
    likelihood = covariance + traits * traits
    tilted, step, total = likelihood + traits * span, numbers[0], splat(0.0)
    for pattern in range(patterns):
        start, own = pattern * int(ends[traits]), 1 + pattern * (1 + 3 * traits)
        place, people = records[start] * traits * (1 + traits), numbers[own]
        prior, value = priors + place, splat(0.0)
        for t in range(traits):
            first, last = start + int(ends[t]), start + int(ends[t + 1])
            width = int(records[start + 1 + t])
            value += multiply(table, records, first, last, width, likelihood + t * span)[1]
            sites[2 * t], sites[2 * t + 1] = numbers[own + 2 + 3 * t], numbers[own + 3 + 3 * t]
        for left in range(passes - 1, -1, -1):
            _combine(traits, prior, sites, covariance, mean, pivots)
            for t in range(traits):
                width, middle = int(records[start + 1 + t]), numbers[own + 1 + 3 * t]
                # The cavity: what is known of this trait without its own answers.
                marginal = 1.0 / covariance[t * traits + t]
                precision = marginal - sites[2 * t]
                weighted = mean[t] * marginal - sites[2 * t + 1]
                slope, bend = (weighted - precision * middle) * step, precision * (step * step)
                run = tilted + t * span
                whole, k, spread = _tilt(width, likelihood + t * span, slope, bend, run)
                centre, variance = middle + step * k, spread * (step * step)
                if left == 0:
                    wholes[t] = whole
                    value += log(whole * step * sqrt(marginal / pivots[t]))
                    value += (weighted - 0.5 * precision * middle) * middle
                    value += 0.5 * mean[t] * (prior[t] + sites[2 * t + 1] - mean[t] * marginal)
                sites[2 * t] = at_least(1.0 / variance - precision, 0.0)
                sites[2 * t + 1] = centre * (precision + sites[2 * t]) - weighted
                if left == 0 and mode > 0:
                    shapes[2 * t], shapes[2 * t + 1] = _shape(width, run, whole, k, spread)
                    kept = out + (1 + KEPT * (pattern * traits + t))
                    kept[0], kept[1] = centre, variance
                    kept[2], kept[3] = sites[2 * t], sites[2 * t + 1]
        if mode == 2:
            value += _missed(traits, covariance, shapes)
        total += people * value
        if mode > 0:
            continue
        _combine(traits, prior, sites, covariance, mean, pivots)
        d_prior = d_priors + place
        for t in range(traits):
            first, last = start + int(ends[t]), start + int(ends[t + 1])
            width = int(records[start + 1 + t])
            add_weights(weights, records, first, last, width, tilted + t * span, people / wholes[t])
            d_prior[t] += people * mean[t]
            for j in range(traits):
                square = covariance[t * traits + j] + mean[t] * mean[j]
                d_prior[traits + t * traits + j] -= (0.5 * people) * square
    out[0] = total

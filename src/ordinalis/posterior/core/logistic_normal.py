"""The odds of a cumulative logit model, averaged over a normal location. Lanes hold four draws."""

from ordinalis.engine.elementary import exp
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Vector, at_most, splat, where

_FARTHEST = 600.0  # log odds, which keeps the odds finite


@Kernel
def mean_odds(
    size: int,
    rows: int,
    count: int,
    location: Vector,
    inverse_scale: Vector,
    scale_step: int,
    cuts: Vector,
    cut_set: Indices,
    growth: Vector,
    growth_step: int,
    nodes: int,
    shares: Doubles,
    out: Vector,
) -> None:
    """Write the odds of the mean of F(x + j h) over |j| < nodes, with weights shares[|j|].

    `growth` is 2 cosh(h). With u = exp(x) and c = 2 cosh(j h), the nodes j and -j together give
    (u c + 2 u**2) / (1 + u c + u**2). So a pair costs one division, and no exponential.
    """
    for row in range(rows):
        for k in range(count):
            cut = cuts + (int(cut_set[row]) * count + k) * size
            for i in range(size):
                x = (cut[i] - location[row * size + i]) * inverse_scale[row * scale_step * size + i]
                # The smaller tail keeps its digits.
                u, factor = exp(-at_most(abs(x), _FARTHEST)), growth[row * growth_step * size + i]
                tail, last, c = shares[0] * u / (1.0 + u), splat(2.0), factor
                for j in range(1, nodes):
                    tail += shares[j] * (u * c + 2.0 * u * u) / (u * c + (1.0 + u * u))
                    last, c = c, factor * c - last
                below = where(x < 0.0, tail, 1.0 - tail)
                out[(row * count + k) * size + i] = below / where(x < 0.0, 1.0 - tail, tail)

"""Mean scores of a cumulative model, averaged over shifts. Here the lanes hold four draws."""

from functools import cache

from ordinalis.engine.compiler import inner, variant
from ordinalis.engine.elementary import exp
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Lanes, Vector, at_least, at_most
from ordinalis.model.families.chances import TILE
from ordinalis.model.links.base import Link
from ordinalis.tasks.rank.histograms import tails_and_density

_FARTHEST = 700.0  # beyond which odds would overflow


@cache
def shifted_means_kernel(link: Link) -> Kernel:
    """Return the kernel that adds weights[j] * steps[k, m] * P(y <= k | shifts[j]) to out[m].

    `location`, `inverse_scale` and both of `out` are (rows, size), and `cuts` is (sets, count,
    size). `shifts` and `weights` are (points, shifted_rows, size), where 1 row stands for all.
    `scratch` holds count + 1 tiles.
    """
    tails, by_odds = tails_and_density(link), link.gives_log_odds

    # Odds multiply, so the logit needs an exp for each cut and each shift, and none for each pair.
    @inner
    def prepared(x: Lanes) -> Lanes:
        return exp(at_least(at_most(x, _FARTHEST), -_FARTHEST)) if by_odds else x

    @inner
    def chance_below(edge: Lanes, shift: Lanes) -> Lanes:
        return edge / (edge + shift) if by_odds else tails(edge - shift)[0]

    def shifted_means(
        size: int,
        rows: int,
        count: int,
        points: int,
        shifted_rows: int,
        location: Vector,
        inverse_scale: Vector,
        cuts: Vector,
        cut_set: Indices,
        shifts: Vector,
        weights: Vector,
        steps: Doubles,
        out: Vector,
        scratch: Vector,
    ) -> None:
        for start in range(0, size, TILE):
            width = min(TILE, size - start)
            for row in range(rows):
                here = row * size + start
                centre, inverse = location + here, inverse_scale + here
                first, second = out + here, out + (rows * size + here)
                for k in range(count):
                    cut = cuts + ((int(cut_set[row]) * count + k) * size + start)
                    edge = scratch + (1 + k) * TILE
                    for i in range(width):
                        edge[i] = prepared((cut[i] - centre[i]) * inverse[i])
                for j in range(points):
                    point = (j * shifted_rows + row % shifted_rows) * size + start
                    shift, weight = shifts + point, weights + point
                    for i in range(width):
                        scratch[i] = prepared(shift[i] * inverse[i])
                    for k in range(count):
                        edge = scratch + (1 + k) * TILE
                        step, step_of_square = steps[2 * k], steps[2 * k + 1]
                        for i in range(width):
                            below = weight[i] * chance_below(edge[i], scratch[i])
                            first[i] += step * below
                            second[i] += step_of_square * below

    return Kernel(variant(shifted_means, link.name))

"""Mean scores of a cumulative model, averaged over shifts. Here the lanes hold four draws."""

from functools import cache

from ordinalis.engine.compiler import variant
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Doubles, Indices, Vector
from ordinalis.model.families.chances import TILE
from ordinalis.model.links.base import Link
from ordinalis.tasks.rank.histograms import tails_and_density


@cache
def shifted_means_kernel(link: Link) -> Kernel:
    """Return the kernel that adds weights[j] * steps[k, m] * P(y <= k | shifts[j]) to out[m].

    `location`, `inverse_scale` and both of `out` are (rows, size), and `cuts` is (sets, count,
    size). `shifts` and `weights` are (points, shifted_rows, size), where 1 row stands for all.
    """
    tails = tails_and_density(link)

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
    ) -> None:
        for start in range(0, size, TILE):
            width = min(TILE, size - start)
            for row in range(rows):
                here = row * size + start
                centre, inverse = location + here, inverse_scale + here
                first, second = out + here, out + (rows * size + here)
                for j in range(points):
                    point = (j * shifted_rows + row % shifted_rows) * size + start
                    shift, weight = shifts + point, weights + point
                    for k in range(count):
                        cut = cuts + ((int(cut_set[row]) * count + k) * size + start)
                        step, step_of_square = steps[2 * k], steps[2 * k + 1]
                        for i in range(width):
                            distance = cut[i] - centre[i] - shift[i]
                            below = weight[i] * tails(distance * inverse[i])[0]
                            first[i] += step * below
                            second[i] += step_of_square * below

    return Kernel(variant(shifted_means, link.name))

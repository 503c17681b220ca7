"""The cuts of `VaryingCuts` in every draw. Lanes hold four draws."""

from ordinalis.engine.elementary import exp
from ordinalis.engine.instructions import Kernel
from ordinalis.engine.lanes import Vector, at_most


@Kernel
def vary_cuts(
    size: int, sets: int, cuts: int, middle: int, ordered: int, shared: Vector, out: Vector
) -> None:
    """Build each set's cuts from the `shared` ones, working outwards from the `middle` cut.

    On entry, `out` holds at each cut the change to the gap on its inner side: to its log if the
    cuts are `ordered`, and otherwise to the gap itself.
    """
    for own in range(sets):
        varied = out + own * cuts * size
        for i in range(middle * size, (middle + 1) * size):
            varied[i] = shared[i]
        for step in range(1, cuts):
            k = middle - step if step <= middle else step
            inwards, sign = (size, -1.0) if k < middle else (-size, 1.0)
            for i in range(k * size, (k + 1) * size):
                gap = shared[i] - shared[i + inwards]
                # The bound only keeps a sum of gaps finite.
                gap = gap * exp(at_most(varied[i], 300.0)) if ordered else gap + sign * varied[i]
                varied[i] = varied[i + inwards] + gap

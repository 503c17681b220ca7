"""Names beside points of a plot, which never print over each other."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from ordinalis.report.charts.figures import drawing

Side = tuple[tuple[float, float], str]  # an offset in points, and the text's horizontal alignment


def name_points(
    axes: Axes,
    names: Iterable[tuple[str, Any]],
    sides: Sequence[Side],
    avoided: Any = (),
    **style: Any,
) -> None:
    """Put each (name, point) on the first of `sides` that is free, or leave it out.

    No name covers one of the `avoided` points. Call this last, since it measures the layout.
    """
    figure: Any = axes.figure
    with drawing():
        figure.draw_without_rendering()
        taken = [Bbox([xy - 4, xy + 4]) for xy in map(axes.transData.transform, avoided)]
        for name, point in names:
            for offset, side in sides:
                own: dict[str, Any] = {
                    "ha": side,
                    "va": "center",
                    "size": 8,
                    "in_layout": False,
                } | style
                text = axes.annotate(name, point, offset, "data", "offset points", **own)
                # A letter that the font lacks is measured as a box, which is near enough.
                box = text.get_window_extent()
                if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                    taken.append(box.padded(1))
                    break
                text.remove()

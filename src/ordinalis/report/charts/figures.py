"""What all plots share: the figure, colours that suit colour blindness, and users' text."""

import io
import textwrap
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from ordinalis.arrays import Floats
from ordinalis.errors import OrdinalisError
from ordinalis.io.values import listing, text_of
from ordinalis.report.typesetting import display_width
from ordinalis.words import printable

# Okabe and Ito's colours, for groups that have no order.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442", "#000000")
INK, GREY, PALE = "#222222", "#777777", "#E3E3E3"
_POINTS = 120  # along a density
# Matplotlib's own font stops at Arabic and Hebrew. These come with Linux, macOS or Windows.
_WIDER_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "WenQuanYi Zen Hei"),
    *("Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI"),
)
_DRAWING = threading.RLock()


@contextmanager
def drawing(settings: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Measure or render a figure, in one thread at a time, and with no warning of missing letters.

    Matplotlib's settings and Python's warning filters belong to the whole process. `settings` hold
    for the block, and only they are put back: `rc_context` would undo other threads' changes too.
    """
    current: Any = rcParams
    with _DRAWING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        earlier = {name: current[name] for name in settings or {}}
        try:
            current.update(settings or {})
            yield
        finally:
            current.update(earlier)


class NotebookFigure(Figure):
    """A figure that a notebook shows by itself, though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with drawing():
            super().savefig(*arguments, **options)

    def draw(self, renderer: Any) -> None:
        with self._in_any_script():
            super().draw(renderer)

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Any:
        with self._in_any_script():
            return super().get_tightbbox(*arguments, **options)

    @contextmanager
    def _in_any_script(self) -> Iterator[None]:
        """Let installed fonts supply missing letters, and show the rest as boxes, quietly."""
        installed = set(fontManager.get_font_names())
        if fonts := [name for name in _WIDER_FONTS if name in installed]:
            for text in self.findobj(Text):
                if not text.get_text().isascii():
                    text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fonts])))
        with drawing():
            yield


def new_figure(
    width: float, height: float, rows: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure of this many inches, and its axes row by row. `options` go to `subplots`."""
    figure = _blank_figure(width, height)
    return figure, add_panels(figure, rows, columns, **options)


def new_parts(width: float, heights: Sequence[float]) -> tuple[Figure, list[tuple[Any, Axes]]]:
    """Return a figure in parts of these heights. Each has one panel, and can have its own key."""
    figure = _blank_figure(width, sum(heights) + 0.3)
    parts: Any = [figure]
    if len(heights) > 1:
        parts = figure.subfigures(len(heights), height_ratios=heights)
    return figure, [(part, add_panels(part)[0]) for part in parts]


def _blank_figure(width: float, height: float) -> Figure:
    return NotebookFigure(figsize=(width, height), dpi=110, layout="constrained")


def add_panels(figure: Any, rows: int = 1, columns: int = 1, **options: Any) -> list[Axes]:
    """Fill a figure, or a part of one, with axes in the common style."""
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).ravel())
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelsize=9)
        axes.set_axisbelow(True)
    return panels


def new_grid(size: int, columns: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """Return a figure of `size` panels, in rows of this height."""
    rows = -(-size // columns)
    figure, panels = new_figure(7.5, 1.1 + height * rows, rows, -(-size // rows), **options)
    for axes in panels[size:]:
        axes.remove()
    return figure, panels[:size]


def density(draws: Floats) -> tuple[Floats, Floats]:
    """Return a smoothed histogram, less the farthest draws. It is flat if the draws never move."""
    draws = draws[np.isfinite(draws)].astype(float)
    if not len(draws):
        return np.zeros(2), np.zeros(2)
    low, first, third, high = np.quantile(draws, [0.001, 0.25, 0.75, 0.999])
    low, high = max(low, first - 8 * (third - first)), min(high, third + 8 * (third - first))
    if high - low <= 1e-12 * abs(high):
        return np.full(2, low), np.zeros(2)
    counts, edges = np.histogram(draws, _POINTS, (low, high))
    step = edges[1] - edges[0]
    width = max(0.9 * (third - first) * len(draws) ** -0.2 / step, 0.5)
    reach = min(int(4 * width), _POINTS)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    # Mirrored at the ends, so that a density does not sag at a bound such as 0.
    smooth = np.convolve(np.pad(counts, reach, "symmetric"), kernel / kernel.sum(), "valid")
    return edges[:-1] + step / 2, smooth / (step * len(draws))


def shortened(text: str, most: int) -> str:
    """Cut the middle from a long label, since both ends may tell it from its neighbours."""
    tail = (most - 1) // 2
    return (
        text if len(text) <= most else f"{text[: most - 1 - tail]}\u2026{text[len(text) - tail :]}"
    )


def _fitting(text: str, room: int) -> int:
    """Return how many characters fit, where those of East Asian scripts are twice as wide."""
    return room if text.isascii() else max(3, room * len(text) // max(display_width(text), 1))


def label(text: object, most: int = 32) -> str:
    """Return a user's text as Matplotlib must have it in order to show it as typed."""
    plain = printable(str(text))
    escaped = shortened(plain, _fitting(plain, most)).replace("$", r"\$")
    # A legend leaves out any label that starts with an underscore.
    return f" {escaped}" if escaped.startswith("_") else escaped


def wrapped(text: object, width: int = 36, lines: int = 2) -> str:
    """Return `label` over a few lines, for text as long as a survey's question."""
    plain = printable(str(text))
    parts = textwrap.wrap(plain, _fitting(plain, width))
    parts[lines - 1 :] = [" ".join(parts[lines - 1 :])]
    return "\n".join(label(part, width) for part in parts if part)


def row_names(index: Any) -> list[str]:
    """Return an index as text, with the parts of a MultiIndex joined."""
    return [": ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in index]


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Name rows 0, 1, ... from the top down. `row_height` inches apart, they do not overlap."""
    axes.set_yticks(range(len(names)), [wrapped(name) for name in names], linespacing=1.0)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def annotate_rows(axes: Axes, notes: Sequence[str], rows: Sequence[int] | None = None) -> None:
    """Write a quiet note to the right of each row, or of some. The notes are already `label`s."""
    side = axes.secondary_yaxis("right")
    side.set_ticks(range(len(notes)) if rows is None else rows, notes, linespacing=1.0)
    side.tick_params(length=0, labelsize=8, labelcolor=GREY)
    side.spines["right"].set_visible(False)


def row_height(names: Sequence[str]) -> float:
    """Return the inches that each named row needs."""
    return 0.33 if len(names) < 12 or any("\n" in wrapped(name) for name in names) else 0.2


def add_title(figure: Figure, title: str) -> None:
    """Set a title that may hold users' text."""
    figure.suptitle(wrapped(title, int(10.5 * figure.get_figwidth())), fontsize=11)


def needs_slant(labels: Sequence[str], room: int) -> bool:
    """Whether labels are words that `room` characters cannot hold side by side, even wrapped."""
    longest, each = max(map(display_width, labels)), room // len(labels) - 1
    word = max(display_width(word) for text in labels for word in text.split(" "))
    return longest > 4 and (word > each or longest > 2 * each)


def label_x(axes: Axes, labels: Sequence[str], room: int) -> None:
    """Label positions along x: wrapped, at a slant or with some skipped, as `room` requires."""
    longest = max(map(display_width, labels))
    if needs_slant(labels, room):
        label_positions(axes.xaxis, labels, room // 2, 26)
        for text in axes.get_xticklabels():
            text.set(rotation=65, rotation_mode="anchor", ha="right", va="center")
    elif longest > 4:
        names = [wrapped(text, room // len(labels) - 1, 3) for text in labels]
        axes.set_xticks(range(len(labels)), names)
    else:
        label_positions(axes.xaxis, labels, room // (longest + 1))


def level_colours(count: int, *, diverging: bool = False) -> list[str]:
    """Return a colour for each ordered level: dark to light, or red through grey to blue."""
    scheme, ends = ("coolwarm_r", (0.0, 1.0)) if diverging else ("viridis", (0.0, 0.95))
    return [to_hex(colour) for colour in colormaps[scheme](np.linspace(*ends, count))]


def label_positions(axis: Any, labels: Sequence[str], most: int = 20, length: int = 32) -> None:
    """Name the positions 0, 1, ... along an axis, skipping some where there are over `most`."""
    positions = range(0, len(labels), -(-len(labels) // most))
    axis.set_ticks(positions, [label(labels[position], length) for position in positions])


def position_of(value: Any, known: tuple[str, ...], what: str) -> int:
    """Find the label that a plot was asked to show."""
    if (text := text_of(value)) not in known:
        others = listing(name for name in known if name) or "none"
        raise OrdinalisError(f"This fit has no {what} {text!r}. It has {others}.")
    return known.index(text)

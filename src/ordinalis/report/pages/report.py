"""A self-contained HTML page, made of sections. Jinja escapes every piece of text.

A report is its own answer followed by `closing.closing_sections(fit.design, fit.draws, fit.notes)`.
"""

import base64
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ordinalis import __version__
from ordinalis.files import FilePath, atomic_write
from ordinalis.words import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Format = str | Callable[[Any], str]
_NUMBERS = re.compile(r"fixed|(?:[-+\d.,%<>() ]|(?<=\d)e|(?<= )to)*")


@dataclass(frozen=True)
class Table:
    """The first `most` rows of a DataFrame. Its index is shown unless that only counts rows.

    `formats` maps a column to a format such as ".1%", or to a function. Other fractions get three
    significant digits, and missing values are left blank.
    """

    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[Any, Format] = field(default_factory=dict)
    most: int = 200

    @property
    def columns(self) -> list[tuple[str, bool, list[str]]]:
        """Each column's heading, whether it holds numbers, and its cells as text."""
        frame, index = self.frame.iloc[: self.most], self.frame.index
        named: list[tuple[Any, Any]] = []
        if any(index.names) or not pd.api.types.is_integer_dtype(index):
            for depth, name in enumerate(index.names):
                named.append((name or "", frame.index.get_level_values(depth).astype(str)))
        return [
            (
                str(name),
                values.dtype.kind in "iuf" or all(map(_reads_as_number, values)),
                [_cell(value, self.formats.get(name)) for value in values],
            )
            for name, values in [*named, *frame.items()]
        ]


@dataclass(frozen=True)
class Picture:
    """A figure, with a caption that says how to read it."""

    figure: "Figure"
    caption: str = ""

    @property
    def title(self) -> str:
        """What the figure shows, for those who cannot see it."""
        return self.figure.get_suptitle().replace(r"\$", "$").replace("\n", " ") or self.caption

    @property
    def source(self) -> str:
        """The figure as a data address. In SVG its text is drawn by the browser, in any script."""
        from ordinalis.report.charts.figures import drawing

        image = io.BytesIO()
        with drawing({"svg.fonttype": "none", "svg.hashsalt": "", "svg.image_inline": True}):
            self.figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


@dataclass(frozen=True)
class Points:
    """A bulleted list."""

    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Lines beside their headings, as at the top of a printed fit."""

    lines: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Heading:
    """A heading within a section."""

    text: str


Part = str | Heading | Table | Picture | Points | Facts  # a str is a paragraph


@dataclass(frozen=True)
class Section:
    """A heading and its parts. An `alert` is shown at the very top of the page."""

    title: str
    parts: Sequence[Part]
    alert: str = ""


def write_report(path: FilePath, title: str, sections: Iterable[Section]) -> None:
    """Write one page that needs no other file, script or connection. Empty sections are left out.

    The file is opened first, so a bad path is refused before a generator of sections starts work.
    """
    with atomic_write(path) as stream:
        page = _render("page.html", title=title, sections=sections)
        stream.write(page.encode(errors="backslashreplace"))


def notebook_html(sections: Iterable[Section]) -> str:
    """Return sections as a fragment, which takes the notebook's own fonts and colours."""
    return _render("notebook.html", sections=sections)


def _render(template: str, sections: Iterable[Section], **values: str) -> str:
    shown = [section for section in sections if section.parts or section.alert]
    return _templates().get_template(template).render(sections=shown, version=__version__, **values)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_without_controls,
    )
    templates.filters["kind"] = lambda part: type(part).__name__
    return templates


def _without_controls(value: Any) -> Any:
    # What a macro returns is markup, which is already safe and must stay markup.
    if not isinstance(value, str) or hasattr(value, "__html__"):
        return value
    return "\n".join(map(printable, value.split("\n")))


def _reads_as_number(value: Any) -> bool:
    return isinstance(value, str) and bool(_NUMBERS.fullmatch(value))


def _cell(value: Any, style: Format | None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if style is not None:
        return format(value, style) if isinstance(style, str) else style(value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    return short_number(float(value)) if isinstance(value, float | np.floating) else str(value)


def short_number(value: float) -> str:
    """Write three significant digits, or a whole number in full."""
    if math.isfinite(value) and 99.95 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:z#.3g}" if value else "0"


def percent(share: float) -> str:
    """Write a probability, which is never rounded to impossible or to certain."""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"

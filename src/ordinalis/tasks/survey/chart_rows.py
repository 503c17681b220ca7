"""How the rows of a survey's charts are named, when questions are long and each has groups."""

import re
from collections.abc import Callable
from itertools import takewhile
from operator import eq

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ordinalis.report.charts.figures import INK, annotate_rows, label, wrapped

_LONGEST_NAME, _WORDS_OF_CONTEXT = 55, 2
_LONGEST_HEADING = 60  # beside the longest names of groups
_ACROSS = 95  # characters of a heading and of those names together
_STEM_ENDS = re.compile(r"[-\u2013\u2014]|.*[:?\u2026]|.*\.\.\.")  # the last word of a grid's stem


def distinctive(texts: dict[str, str]) -> dict[str, str]:
    """Drop the opening words that long questions share, as those of one grid do."""
    words = {item: text.split() for item, text in texts.items()}
    names = dict(texts)
    for item, own in words.items():
        others = (other for name, other in words.items() if name != item)
        shared = max((sum(takewhile(bool, map(eq, own, other))) for other in others), default=0)
        if len(texts[item]) <= _LONGEST_NAME or shared <= 2 * _WORDS_OF_CONTEXT:
            continue
        ends = [k + 1 for k in range(min(shared, len(own) - 1)) if _STEM_ENDS.fullmatch(own[k])]
        rest = own[ends[-1] :] if ends else ["\u2026", *own[shared - _WORDS_OF_CONTEXT :]]
        names[item] = " ".join(rest)
    return names if len(set(names.values())) == len(texts) else texts


def with_named_rows(
    draw: Callable[[pd.DataFrame], Figure],
    table: pd.DataFrame,
    most: int,
    notes: list[str] | None = None,
) -> Figure:
    """Draw a table of up to `most` named rows, with `notes` beside them.

    If it is indexed by question and group, each question is a heading above its groups.
    """
    rows, headings = np.arange(len(table)), {}
    if table.index.nlevels > 1:
        questions, groups = (table.index.get_level_values(depth) for depth in (0, 1))
        is_first = np.r_[True, questions[1:] != questions[:-1]]
        if len(table) + is_first.sum() <= most:
            rows = rows + is_first.cumsum()
            headings = dict(zip(rows[is_first] - 1, questions[is_first], strict=True))
            table = table.set_axis(rows).reindex(range(rows[-1] + 1))
            table.index = pd.Series(groups, rows).reindex(table.index, fill_value="").to_numpy()
    figure = draw(table)
    axes = figure.axes[0]
    if headings:
        names = list(map(wrapped, groups))
        axes.set_yticks(rows, names, linespacing=1.0)
        room = max(_LONGEST_HEADING, _ACROSS - max(map(len, "\n".join(names).split("\n"))))
    for row, question in headings.items():
        axes.text(
            0,
            row + 0.1,
            label(question, room),
            transform=axes.get_yaxis_transform(),
            va="center",
            size=9,
            color=INK,
            weight="bold",
            bbox={"color": "white", "pad": 1},
            in_layout=False,
        )
    if notes and len(table) <= most:
        annotate_rows(axes, notes, rows.tolist())
    return figure

"""Comparisons of two items, as cells in which a higher level favours the first."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.arrays import Bools, Floats
from ordinalis.errors import DataError
from ordinalis.io.levels.codes import words_of
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import Cells
from ordinalis.io.reduction.columns import as_labels
from ordinalis.io.reduction.spellings import spelt_as_known
from ordinalis.io.values import fold, listing, text_of
from ordinalis.model.terms.versus import items_in, on_both_sides
from ordinalis.tasks.rank.roles import Roles, codes, regrouped

_TIE = re.compile(r"(tie|tied|draw|drawn|equal|same|neither|both|a=b)\b.*")
_FIRST = ("a", "first", "left", "model a", "model_a", "a>b", "b<a")
_SECOND = ("b", "second", "right", "model b", "model_b", "b>a", "a<b")
_OUTCOMES = (  # of the first item, as leagues write them
    dict.fromkeys(("win", "won", "w"), 1.0)
    | dict.fromkeys(("loss", "lose", "lost", "l"), 0.0)
    | dict.fromkeys(("d", "t"), 0.5)
)
_VERDICT_COLUMN = re.compile(r"winner|verdict|result|outcome|margin|preference|rating|score")
_WINNER_COLUMN = re.compile(r"win|won|chosen|prefer|better|best|^w(?![a-z])")
_CHOICE_COLUMN = re.compile(r"winner|choice|chosen|prefer|pick|select")
_SIDES_IN_WORDS = (
    re.compile(r"(?<![^\W_])(a(?! (bit|little|lot)\b)|first|left|1)(?![^\W_])"),
    re.compile(r"(?<![^\W_])(b|second|right|2)(?![^\W_])"),
)
_PRAISE = re.compile(r"^(?!.*\b(not|no)\b).*(better|best|wins?|won|prefer)")
_EVEN = re.compile(r"\b(tie|tied|draw|equal(ly)?|same|neither|both|no (preference|difference))\b")
_SLIGHTLY = re.compile(r"slight|somewhat|marginal|weak|a bit|a little")
_MUCH = re.compile(r"much|strong|significant|far |clear|a lot")
_DECISIVE = {"a>>b": 1.0, "b>>a": 0.0}


def points_of_winners(
    table: pd.DataFrame, roles: Roles, rating: str, missing: Any
) -> Floats | None:
    """Return the first item's points, where a column names each winner or its side.

    A win is 1 and a tie 0.5. Beside decisive wins, such as "A>>B", a plain one is 0.75.
    """
    verdict = as_labels(table[rating], missing=missing)
    words = [fold(label) for label in verdict.categories]
    ties = [bool(_TIE.fullmatch(word)) for word in words]
    # With two items called 0 and 1, a verdict of 0 or 1 is a score.
    if len(words) > 2 or table[rating].dtype.kind not in "biuf":
        first, second = (_same(as_labels(table[n], missing=missing), verdict) for n in roles.sides)
        is_tie, is_absent = np.array([*ties, False])[verdict.codes], verdict.isna()
        is_absent |= table[list(roles.sides)].isna().any(axis=1).to_numpy()
        if (first | second | is_tie | is_absent).all() and (first | second).any():
            return np.where(is_absent, np.nan, 0.5 + 0.5 * first - 0.5 * second)
    if sorted(words) == ["1", "2"] and _numbers_a_side(roles, rating):
        return np.array([*(float(word == "1") for word in words), np.nan])[verdict.codes]
    if set(words) in ({"0", "1", "2"}, {"1", "2", "3"}) and _CHOICE_COLUMN.search(rating.lower()):
        raise DataError(
            f"{rating!r} holds {listing(sorted(words))}, which does not show who won. Give "
            f"{argument('levels')} from a win for {roles.opponent!r}, through a tie, to a win for "
            f"{roles.item!r}."
        )
    if (leads := _graded_leads(words)) is not None:
        return np.array([*leads, np.nan])[verdict.codes]
    win = 0.75 if _DECISIVE.keys() & set(words) else 1.0
    points = dict.fromkeys(_FIRST, win) | dict.fromkeys(_SECOND, 1 - win) | _DECISIVE
    home = 1 - win if "away" in roles.item.lower() else win
    points |= _OUTCOMES | {"home": home, "away": 1 - home}
    points |= {fold(roles.sides[0]): win, fold(roles.sides[1]): 1 - win}
    if "h" in words:
        points |= {"h": home, "a": 1 - home}
    if not words or not all(word in points or tie for word, tie in zip(words, ties, strict=True)):
        return None
    return np.array([*(points.get(word, 0.5) for word in words), np.nan])[verdict.codes]


def _numbers_a_side(roles: Roles, rating: str) -> bool:
    """Whether verdicts of 1 and 2 say which side won, as beside `model_1` and `model_2`."""
    return [name[-1] for name in roles.sides] == ["1", "2"] or bool(
        _CHOICE_COLUMN.search(rating.lower())
    )


def _graded_leads(labels: list[str]) -> list[float] | None:
    """Return the points of verdicts in words, from "A is much better" to "B is much better"."""
    leads = []
    for words in map(words_of, labels):
        first, second = (bool(side.search(words)) for side in _SIDES_IN_WORDS)
        if _EVEN.search(words):
            leads.append(0)
        elif first != second and _PRAISE.search(words):
            strength = 1 if _SLIGHTLY.search(words) else 3 if _MUCH.search(words) else 2
            leads.append(strength if first else -strength)
        else:
            return None
    strengths = sorted({0, *map(abs, leads)})
    if len(strengths) < 2:
        return None
    step = 0.5 / (len(strengths) - 1)
    return [round(0.5 + np.sign(x) * strengths.index(abs(x)) * step, 3) for x in leads]


def question_absent_rating(unused: list[str], roles: Roles) -> None:
    """Refuse to take the first item for the winner, where a column of verdicts was forgotten."""
    found = [name for name in unused if _VERDICT_COLUMN.search(name.lower())]
    if found and not _WINNER_COLUMN.search(roles.item.lower()):
        raise DataError(
            f"Who won each comparison? Give that column as {argument('rating')}: perhaps "
            f"{listing(found, 4)}. If {roles.item!r} always won, rename it 'won'."
        )


def _same(item: pd.Categorical, winner: pd.Categorical) -> Bools:
    names = spelt_as_known(winner.categories.tolist(), item.categories.tolist())
    place = np.append(item.categories.get_indexer(names), -1)[winner.codes]
    return (place == item.codes) & (place >= 0)


def points_scale(points: Floats) -> list[float]:
    """Return the levels of some points: a loss, a win, and those between that either side got."""
    given = np.unique(points[~np.isnan(points)])
    return sorted({0.0, 1.0, *given.tolist(), *(1 - given).round(3).tolist()})


def with_shared_labels(cells: Cells, roles: Roles) -> Cells:
    """Return the cells with one list of items for both columns, so that their codes agree."""
    first, second = (cells.table[name].array.remove_unused_categories() for name in roles.sides)
    both, size = on_both_sides(first, second, items_in(first, second)), len(first)
    table = cells.table.assign(**dict(zip(roles.sides, (both[:size], both[size:]), strict=True)))
    return replace(cells, table=table)


def with_mirrored_scale(cells: Cells) -> Cells:
    """Give a scale of margins, such as -2 to 3, the levels that mirror those in the data."""
    scale = cells.scales[0]
    if not min(scale.scores) < 0 <= max(scale.scores) or scale.source != "numeric order":
        return cells
    scores = np.union1d(scale.scores, np.negative(scale.scores)) + 0.0
    place = np.searchsorted(scores, scale.scores)
    whole = Scale(tuple(map(text_of, scores.tolist())), tuple(scores.tolist()), scale.source)
    return replace(cells, low=place[cells.low], high=place[cells.high], scales=(whole,))


def without_sides(cells: Cells, roles: Roles) -> Cells | None:
    """Where the data cannot show an advantage of coming first, count each row half in each order.

    That fits the qualities as if there were none. None where they can show one.
    """
    (first, second), top = (codes(cells, name) for name in roles.sides), _top(cells)
    if not (2 * cells.high < top).any() or not (2 * cells.low > top).any():
        reason = "One side never wins, as when the winner is always listed first"
    elif not np.intersect1d(first, second).size:
        reason = f"No item is in both {listing(roles.sides[:1])} and {listing(roles.sides[1:])}"
    else:
        return None
    swapped = cells.table.rename(columns=dict(zip(roles.sides, roles.sides[::-1], strict=True)))
    note = f"{reason}, so any advantage of coming first is counted as quality."
    both = replace(
        cells,
        table=pd.concat([cells.table, swapped], ignore_index=True),
        low=np.r_[cells.low, top - cells.high],
        high=np.r_[cells.high, top - cells.low],
        count=np.tile(cells.count / 2, 2),
        notes=(*cells.notes, note),
    )
    return regrouped(both, list(cells.table))


def in_one_order(cells: Cells, roles: Roles) -> Cells:
    """Return the cells with the earlier of two items first, and their verdicts to match."""
    sides, top = np.array([codes(cells, name) for name in roles.sides]), _top(cells)
    is_swapped, labels = sides[0] > sides[1], cells.table[roles.item].cat.categories
    ends = (pd.Categorical.from_codes(each, labels) for each in np.sort(sides, axis=0))
    return replace(
        cells,
        table=cells.table.assign(**dict(zip(roles.sides, ends, strict=True))),
        low=np.where(is_swapped, top - cells.high, cells.low),
        high=np.where(is_swapped, top - cells.low, cells.high),
    )


def _top(cells: Cells) -> int:
    return len(cells.scales[0].labels) - 1

"""Which items of a questionnaire share an answer scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument, either
from ordinalis.errors import DataError
from ordinalis.io.levels.answers import read_answers, read_scale
from ordinalis.io.levels.codes import StrayLabels, number_codes, stray_advice
from ordinalis.io.levels.meaning import wording_of
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reading.lists import all_scores
from ordinalis.io.values import listing, number_of, text_of

_USUAL_TOPS = (5, 7, 10)  # a numbered scale that ends here is complete
_MOST_NAMED = 200  # the limit on a survey's items
_MOST_EXPLAINED = 3  # items at fault: a grid of them usually has one cause
_FEW_ANSWERS = 30  # so few may well miss several levels


def item_scales(
    table: pd.DataFrame, items: list[str], levels: Any, missing: Any, *, top_box: bool = True
) -> tuple[dict[str, Scale], dict[str, list[str]]]:
    """Return each item's scale, and the levels that it has only because other items show them.

    `levels` is one list for every item, or a dict of lists for some of them. Without
    `top_box`, nothing depends on where a numbered scale ends, so it ends where its answers do.
    """
    given = levels if isinstance(levels, Mapping) else dict.fromkeys(items, levels)
    if unknown := [name for name in given if name not in items]:
        raise DataError(
            f"{argument('levels')} names {listing(unknown)}, not among the items {listing(items)}."
        )
    own: dict[str, Scale] = {}
    unread: dict[str, DataError] = {}
    for item in items:
        try:
            options = {"levels": given.get(item), "missing": missing}
            own[item] = read_scale(table[item], **options, whole=False)
            if given.get(item) is not None:
                read_answers(all_scores(table[item]), missing=missing, scale=own[item])
        except DataError as error:
            own.pop(item, None)
            unread[item] = error

    inferred = [item for item in items if given.get(item) is None]
    shared, whole = _shared_scales(table, inferred, own, missing)
    if not top_box:
        whole |= {item: scale for item, scale in shared.items() if _numbers(scale)}
    faults = {item: error for item, error in unread.items() if item not in shared}
    scales = {item: whole.get(item) or own[item] for item in items if item not in faults}
    faults |= _open_ended(whole) if top_box else {}
    if faults:
        raise _one_error(faults, scales, by_item=len(items) > 1)
    borrowed = {
        item: [label for label in shared[item].labels if label not in own[item].labels]
        for item in own
        if item in shared
    }
    return scales, {item: labels for item, labels in borrowed.items() if labels}


def _shared_scales(
    table: pd.DataFrame, items: list[str], own: Mapping[str, Scale], missing: Any
) -> tuple[dict[str, Scale], dict[str, Scale]]:
    """Return the scale that each item shows together with its like, and that scale made whole."""
    distinct = {item: all_scores(table[item]).drop_duplicates() for item in items}
    families: dict[tuple[str, ...], Scale] = {}

    def joint_scale(members: tuple[str, ...]) -> Scale | None:
        try:
            return read_scale(
                [distinct[member] for member in members], missing=missing, whole=False
            )
        except DataError:
            return None

    def fits(item: str, joint: Scale) -> bool:
        if item in own:
            return _is_part(own[item], joint, table[item].count())
        # Alone it shows no scale, since everyone gave one answer.
        found = read_answers(distinct[item], missing=missing, scale=joint).low
        return len(np.unique(found[found >= 0])) == 1

    inferred = [item for item in items if item in own and not _is_declared(table[item])]
    unread = [item for item in items if item not in own]
    for item in [*sorted(inferred, key=lambda item: (-len(own[item].labels), item)), *unread]:
        # The shortest scale that takes an item invents the fewest levels.
        for members in sorted(families, key=lambda members: len(families[members].labels)):
            joint = families[members]
            if own.get(item) != joint:
                wider = joint_scale((*members, item))
                checked = [item] if wider == joint else [*members, item]
                if wider is None or not all(fits(member, wider) for member in checked):
                    continue
                joint = wider
            del families[members]
            families[(*members, item)] = joint
            break
        else:
            if item in own:
                families[(item,)] = own[item]

    shared = {item: scale for members, scale in families.items() for item in members}
    whole: dict[str, Scale] = {}
    for members in families:
        scale = read_scale([distinct[member] for member in members], missing=missing)
        whole |= dict.fromkeys(members, _with_numeric_ends(scale, members))
    return shared, whole


def _numbers(scale: Scale) -> list[float]:
    """Return the levels of a scale of consecutive whole numbers, and of no other."""
    numbers = list(scale.scores)
    # Words at the low end of a scale from 0 or 1 do not show where it stops.
    first = int(numbers[0] >= 0 and len(numbers) > 2)
    is_bare = [number_of(label) for label in scale.labels[first:]] == numbers[first:]
    return numbers if is_bare and numbers[0] % 1 == 0 and set(np.diff(numbers)) == {1} else []


def _with_numeric_ends(scale: Scale, items: tuple[str, ...]) -> Scale:
    """Make a two-sided scale symmetric, and say where any other is taken to end."""
    if not (numbers := _numbers(scale)):
        return scale
    low, high = int(numbers[0]), int(numbers[-1])
    if low < 0 <= high and -low != high and (reach := max(-low, high)) <= _USUAL_TOPS[-1]:
        scores = tuple(map(float, range(-reach, reach + 1)))
        note = f"{listing(items, 4)}: the scale is taken to run from {-reach} to {reach}."
        return Scale(tuple(map(text_of, scores)), scores, scale.source, (note,))
    if low < 0 or high in (1, *_USUAL_TOPS, 100):
        return scale
    note = (
        f"{listing(items, 4)}: the scale is taken to end at {high}, the highest answer. If it runs "
        f"further, give {argument('levels')}, since the top box depends on it."
    )
    return replace(scale, notes=(note,))


def _open_ended(scales: Mapping[str, Scale]) -> dict[str, DataError]:
    """Refuse numbers that stop just short of 10. Only 1 to 9 is a usual scale of that length."""
    faults = {}
    for item, scale in scales.items():
        numbers = _numbers(scale)
        if numbers and numbers[-1] in (8, 9) and 0 <= numbers[0] != 1:
            low, high = int(numbers[0]), int(numbers[-1])
            faults[item] = DataError(
                f"{item!r} runs from {low} to {high}. Does its scale run to 10? The top box "
                f"depends on it. Give {argument('levels')}, such as {list(range(min(low, 1), 11))}."
            )
    return faults


def _one_error(
    faults: Mapping[str, DataError], scales: Mapping[str, Scale], *, by_item: bool
) -> DataError:
    """Name every item at fault, with one list of all the labels that may mean no answer."""
    stray = {item: e.labels for item, e in faults.items() if isinstance(e, StrayLabels)}
    labels = list(dict.fromkeys(label for each in stray.values() for label in each))
    stray = stray if len(stray) > 1 else {}
    others = [item for item in faults if item not in stray]
    lines = [str(faults[item]) for item in others[:_MOST_EXPLAINED]]
    if rest := others[_MOST_EXPLAINED:]:
        lines.append(f"Nor can these be read: {listing(rest, _MOST_NAMED)}.")
    if stray:
        names = listing(stray, _MOST_NAMED)
        lines.insert(0, f"{names} hold {listing(labels, 50)}, {stray_advice(labels)}")
    if real := [item for item, scale in scales.items() if set(labels) & set(scale.labels)]:
        lines.append(
            f"Some of those labels are real answers to {listing(real)}, so give "
            f"{argument('missing')} as a dict by item, or survey those items apart."
        )
    if by_item:
        own = either(
            "item_levels", f"{argument('levels')} as a dict by item", '--item-levels "ITEM=A,B,C"'
        )
        lines.append(f"For one item alone, give {own}.")
    return DataError(("\n" if len(faults) > 1 else " ").join(lines))


def _is_declared(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.cat.ordered)


def _is_part(own: Scale, joint: Scale, answers: int) -> bool:
    """Whether `own` is `joint` less some levels that nobody chose, and not a scale of its own."""
    if not set(own.labels) <= set(joint.labels):
        return False
    first, last = (joint.labels.index(own.labels[end]) for end in (0, -1))
    if wording_of(joint) and not number_codes(joint.labels):
        # A five-point wording lacks two inner levels of its seven-point form.
        return last + 1 - first - len(own.labels) < 2 or answers < _FEW_ANSWERS
    # Unseen low numbers change neither the top box nor the scores, but unseen high ones do.
    above = len(joint.labels) - 1 - last
    if above == 0:
        return True
    if own.scores[-1] in _USUAL_TOPS or (last == 1 and answers >= _FEW_ANSWERS):
        return False
    return above == 1 or (above == 2 and (first > 0 or answers < _FEW_ANSWERS))

"""Which items of a questionnaire share an answer scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.data.levels.answers import read_answers, read_scale
from ordinalis.data.levels.scales import Scale
from ordinalis.data.values import listing
from ordinalis.errors import DataError

_USUAL_TOPS = (5, 7, 10)  # a numbered scale that ends here is complete
_FEW_ANSWERS = 30  # so few may well miss several levels


def item_scales(
    table: pd.DataFrame, items: list[str], levels: Any, missing: Any
) -> tuple[dict[str, Scale], dict[str, list[str]]]:
    """Return each item's scale, and the levels that it has only because other items show them.

    `levels` is one list for every item, or a dict of lists for some of them.
    """
    given = levels if isinstance(levels, Mapping) else dict.fromkeys(items, levels)
    if unknown := [name for name in given if name not in items]:
        raise DataError(f"`levels` names {listing(unknown)}, not among the items {listing(items)}.")
    own: dict[str, Scale] = {}
    unread: dict[str, DataError] = {}
    for item in items:
        try:
            own[item] = read_scale(table[item], levels=given.get(item), missing=missing)
        except DataError as error:
            if given.get(item) is not None:
                raise
            unread[item] = error

    distinct = {item: table[item].drop_duplicates() for item in items}
    families: dict[tuple[str, ...], Scale] = {}

    def joint_scale(members: tuple[str, ...]) -> Scale | None:
        try:
            return read_scale([distinct[member] for member in members], missing=missing)
        except DataError:
            return None

    def fits(item: str, joint: Scale) -> bool:
        if item in own:
            return _is_part(own[item], joint, table[item].count())
        # Alone it shows no scale, since everyone gave one answer.
        found = read_answers(distinct[item], missing=missing, scale=joint).low
        return len(np.unique(found[found >= 0])) == 1

    inferred = [item for item in own if given.get(item) is None and not _is_declared(table[item])]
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
            if item in unread:
                raise unread[item]
            families[(item,)] = own[item]

    shared = {item: scale for members, scale in families.items() for item in members}
    scales = {item: shared.get(item) or own[item] for item in items}
    borrowed = {
        item: [label for label in scales[item].labels if label not in own[item].labels]
        for item in own
    }
    return scales, {item: labels for item, labels in borrowed.items() if labels}


def _is_declared(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.cat.ordered)


def _is_part(own: Scale, joint: Scale, answers: int) -> bool:
    """Whether `own` is `joint` less some levels that nobody chose, and not a scale of its own."""
    if not set(own.labels) <= set(joint.labels):
        return False
    first, last = (joint.labels.index(own.labels[end]) for end in (0, -1))
    if joint.source.startswith("standard wording"):
        # A five-point wording lacks two inner levels of its seven-point form.
        return last + 1 - first - len(own.labels) < 2 or answers < _FEW_ANSWERS
    # Unseen low numbers change neither the top box nor the scores, but unseen high ones do.
    above = len(joint.labels) - 1 - last
    if above == 0:
        return True
    if own.scores[-1] in _USUAL_TOPS or (last == 1 and answers >= _FEW_ANSWERS):
        return False
    return above == 1 or (above == 2 and (first > 0 or answers < _FEW_ANSWERS))

"""The group of each row, from the columns that label it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordinalis.arrays import Ints
from ordinalis.formula.factors import labelled
from ordinalis.formula.transforms import Table
from ordinalis.io.reduction.cells import group_rows

ANY_NEW_GROUP = "(new)"  # the label that every row gets when groups are ignored


@dataclass(frozen=True)
class Membership:
    """Each row's group. Those that the model has not seen are numbered on from the known ones."""

    level: Ints
    unseen: tuple[str, ...] = ()  # their labels


def group_labels(table: Table, columns: Sequence[str]) -> pd.Categorical:
    """Return each row's group. The label of a combination joins its parts with colons."""
    parts = [labelled(table[column]) for column in columns]
    if len(parts) == 1:
        return parts[0]
    code, example = group_rows([part.codes for part in parts])
    # Escaped, so that ("a:b", "c") and ("a", "b:c") stay two groups.
    escapes = str.maketrans({":": "\\:", "\\": "\\\\"})
    texts = [
        np.array([label.translate(escapes) for label in part.categories.tolist()], dtype=object)
        for part in parts
    ]
    chosen = (text[part.codes[example]] for text, part in zip(texts, parts, strict=True))
    return pd.Categorical.from_codes(code, [":".join(row) for row in zip(*chosen, strict=True)])


def find_groups(
    table: Table, columns: Sequence[str], known: tuple[str, ...], size: int, *, ignore: bool
) -> Membership:
    """Return the groups of new rows. With `ignore`, all are of one new group."""
    if ignore:
        return Membership(np.full(size, len(known), dtype=np.int32), (ANY_NEW_GROUP,))
    labels = group_labels(table, columns)
    found = pd.Index(known).get_indexer(labels.categories).astype(np.int32)
    is_new = found < 0
    found[is_new] = len(known) + np.arange(is_new.sum())
    return Membership(found[labels.codes], tuple(labels.categories[is_new].tolist()))

"""The answer scales of a model: one, or one for each group that has cuts of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.io.levels.scales import Scale


@dataclass(frozen=True, eq=False)
class AnswerScales:
    cut_groups: tuple[str, ...]  # empty if the cuts are shared
    scales: tuple[Scale, ...]  # one; or one for each cut group

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """The answer levels of all cut groups together."""
        return _union([scale.labels for scale in self.scales])

    @cached_property
    def boundaries(self) -> tuple[str, ...]:
        """The labels of the cuts of all cut groups together."""
        return _union([scale.boundaries for scale in self.scales])

    def scale_of(self, cut_group: int) -> Scale:
        """Return the answer scale of one cut group; of the only one, for 0."""
        return self.scales[cut_group if len(self.scales) > 1 else 0]

    def level_positions(self, cut_group: int) -> Ints:
        """Return where one cut group's levels lie within `levels`."""
        return _within(self.levels, self.scale_of(cut_group).labels)

    def boundary_positions(self, cut_group: int) -> Ints:
        """Return where one cut group's cuts lie within `boundaries`."""
        return _within(self.boundaries, self.scale_of(cut_group).boundaries)

    @property
    def cut_sets(self) -> int:
        """The number of sets of cuts."""
        return max(1, len(self.cut_groups))

    def groups_by_scale(self) -> list[Ints]:
        """Return the cut groups that share each answer scale. Shared cuts are group 0."""
        alike: dict[tuple[str, ...], list[int]] = {}
        for group in range(self.cut_sets):
            alike.setdefault(self.scale_of(group).labels, []).append(group)
        return [np.array(groups) for groups in alike.values()]


def _union(sequences: list[tuple[str, ...]]) -> tuple[str, ...]:
    """Merge label sequences, placing each new label just before the next one already placed."""
    merged: list[str] = []
    for sequence in dict.fromkeys(sequences):
        place = {label: position for position, label in enumerate(merged)}
        position = len(merged)
        insertions = []
        for label in reversed(sequence):
            position = place.get(label, position)
            if label not in place:
                insertions.append((position, label))
        for position, label in sorted(insertions, key=lambda pair: -pair[0]):
            merged.insert(position, label)
    return tuple(merged)


def _within(union: tuple[str, ...], labels: tuple[str, ...]) -> Ints:
    if labels == union:
        return np.arange(len(union))
    place = {label: position for position, label in enumerate(union)}
    return np.array([place[label] for label in labels], dtype=np.intp)

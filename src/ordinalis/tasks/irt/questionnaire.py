"""A questionnaire's items, traits and groups, and the patterns of answers to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.levels.scales import Scale
from ordinalis.io.reduction.cells import group_rows
from ordinalis.model.density.cut_sets import Sets
from ordinalis.model.families.base import Family

SKIPPED = -1  # in place of a level


@dataclass(frozen=True)
class Item:
    """A question, with its scale and the number of the trait that it measures."""

    name: str
    text: str  # its wording where the file gives one, and otherwise the name
    scale: Scale
    trait: int


@dataclass(frozen=True)
class Questionnaire:
    """What is measured, how, and in whom."""

    items: tuple[Item, ...]
    traits: tuple[str, ...]
    family: Family
    by: str | None = None  # the column of groups
    groups: tuple[str, ...] = ("",)  # the reference first

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.items)

    @cached_property
    def trait_of(self) -> Ints:
        """The trait of each item."""
        return np.array([item.trait for item in self.items])

    @cached_property
    def sets(self) -> Sets:
        """The layout of all the items' cuts."""
        return Sets(np.array([len(item.scale.labels) for item in self.items]))

    def items_of(self, trait: int) -> Ints:
        return np.flatnonzero(self.trait_of == trait)


@dataclass(frozen=True)
class Patterns:
    """Distinct rows of answers."""

    answers: Ints  # (items, patterns): a level, or SKIPPED
    group: Ints  # one past the last group, where it is unknown
    count: Floats  # of the people who answered so

    @classmethod
    def of_rows(cls, answers: Ints, group: Ints, count: Floats) -> tuple["Patterns", Ints]:
        """Merge rows that are alike. Return their patterns, and the number of each row's."""
        pattern, example = group_rows([group, *(answers - SKIPPED)])
        people = np.bincount(pattern, count).astype(float)
        return cls(answers[:, example], group[example], people), pattern

    def __len__(self) -> int:
        return len(self.count)

    @property
    def group_shares(self) -> Floats:
        return np.bincount(self.group, self.count) / self.count.sum()

    def take(self, chosen: Ints) -> "Patterns":
        return Patterns(self.answers[:, chosen], self.group[chosen], self.count[chosen])

    def informative(self, groups: int) -> "Patterns":
        """Return the patterns that a fit learns from: with some answer, a group and a count."""
        has_answers = (self.answers != SKIPPED).any(axis=0)
        return self.take(np.flatnonzero(has_answers & (self.group < groups) & (self.count > 0)))

    def level_counts(self, item: int, levels: int) -> Floats:
        """Return how many people gave each of an item's levels."""
        return np.bincount(self.answers[item] - SKIPPED, self.count, levels + 1)[1:].astype(float)

    def correlations(self, items: Ints) -> tuple[Floats, Floats]:
        """Return the correlations between some items' levels, and the people behind each."""
        answers = self.answers[items]
        answered = answers != SKIPPED
        weight = answered * self.count
        centred = (answers - np.average(answers, axis=1, weights=weight, keepdims=True)) * answered
        people = weight @ answered.T
        covariance = (centred * weight) @ centred.T / np.maximum(people, 1)
        sd = np.sqrt(np.diagonal(covariance))
        return covariance / np.outer(sd, sd), people

"""A survey's posterior, drawn directly: it needs no sampler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import group_rows
from ordinalis.io.replicates import Units
from ordinalis.tasks.survey.blocks import Block, Pair, summarise
from ordinalis.tasks.survey.dropout import Panel
from ordinalis.tasks.survey.measures import NO_ANSWER, Measures, all_measures
from ordinalis.tasks.survey.responses import Breakdown, Item, Responses
from ordinalis.tasks.survey.settings import Settings
from ordinalis.tasks.survey.share_priors import GroupDraws, SharePrior
from ordinalis.tasks.survey.tallies import Answered, ClusteredTallies, Tallies
from ordinalis.words import abridged, listed

# Merging clusters into 1,000 units leaves a standard error about 2% of noise, much as the draws
# do. A long panel is refitted without each unit in turn, so it makes do with 250 and 4%.
_MOST_UNITS, _MOST_IN_LONG_PANEL, _SHORT_PANEL = 1000, 250, 3


@dataclass(frozen=True)
class ItemPosterior:
    """The posterior of one item in those groups of a breakdown that answered it."""

    item: Item
    breakdown: Breakdown
    numbers: Ints  # of those groups, among all of the breakdown's
    tallies: Tallies
    prior: SharePrior
    covers: Floats  # (answers, levels)
    notes: tuple[str, ...] = ()

    @property
    def groups(self) -> tuple[str, ...]:
        """The labels of the groups."""
        return tuple(self.breakdown.grouping.labels[number] for number in self.numbers)

    @property
    def _spread(self) -> Floats:
        """As `covers`, with an answer that is a range spread evenly over it."""
        return self.covers / self.covers.sum(axis=1, keepdims=True)

    def draws(self, groups: Sequence[int]) -> Iterator[tuple[int, GroupDraws]]:
        """Yield each of these groups with its draws, which are the same whenever asked for."""
        values = self.prior.measures.values @ self._spread.T
        for group, drawn in zip(groups, self.tallies.draws(groups), strict=True):
            counts = self.tallies.effective[group] * self.tallies.shares[group]
            effects = self.tallies.relative_effects(group, values)
            yield group, self.prior.posterior(group, drawn, counts, self.covers, effects)

    def block(self, pairs: Sequence[Pair], interval: float, *, only_pairs: bool = False) -> Block:
        """Summarise the groups, and the differences of `pairs`."""
        compared = [group for pair in pairs for group in reversed(pair)]
        order = list(
            dict.fromkeys(compared if only_pairs else [*compared, *range(len(self.numbers))])
        )
        measures, tallies = self.prior.measures, self.tallies
        observed = tallies.observed @ self._spread
        numbers = summarise(self.draws(order), observed, measures, pairs, interval)
        place = self.item.name, self.breakdown.by, self.breakdown.segment, self.groups
        sizes = np.c_[tallies.n, tallies.effective]
        return Block(*place, measures.names, measures.orderings, tuple(pairs), sizes, *numbers)


class Bootstrap:
    """Gives the posterior of any item in any breakdown."""

    def __init__(self, responses: Responses, settings: Settings) -> None:
        self.responses, self.settings = responses, settings
        self._priors: dict[object, SharePrior] = {}
        design, person = responses.design, responses.person
        groupings = [each.grouping for each in responses.breakdowns()]
        self._most_groups = max(len(grouping.labels) for grouping in groupings)
        self._is_clustered = design.cluster is not None or design.columns.strata is not None
        if self._is_clustered or person is not None:
            owners = (design.cluster, person, np.arange(len(responses.count)))
            owner = next(each for each in owners if each is not None)
            is_long = person is not None and np.bincount(person).max() > _SHORT_PANEL
            most = _MOST_IN_LONG_PANEL if is_long else _MOST_UNITS
            rng = np.random.default_rng([settings.seed, 3])
            self._units = Units.of(design.stratum, owner, most, rng)
            self._moves = self._units.bootstrap(settings.total_draws, rng)

    def is_paired(self, number: int) -> bool:
        """Whether anybody answered this item more than once."""
        person, answered = self.responses.person, self.responses.answers[number] >= 0
        if person is None:
            return False
        return bool(np.bincount(person[answered], self.responses.count[answered]).max() > 1)

    def overall_size(self, number: int) -> tuple[float, float]:
        """Return the number of answers to an item in all groups, and their effective number."""
        answer, shape = (
            self.responses.answers[number],
            (1, len(self.responses.items[number].covers)),
        )
        answered = self._answered(np.zeros(len(answer), int), answer, shape)
        tallies = self._tallies(answered, self._is_clustered or self.is_paired(number))
        return tallies.n[0], tallies.effective[0]

    def posteriors(self, number: int, breakdown: Breakdown) -> list[ItemPosterior]:
        """Return the posterior of an item's answers, then that of giving none; or nothing."""
        item, answer = self.responses.items[number], self.responses.answers[number]
        group = breakdown.grouping.group
        asked = (group >= 0) & (self.responses.design.weight > 0)
        numbers = np.flatnonzero(np.bincount(group[asked & (answer >= 0)]))
        if not len(numbers):
            return []
        # A question may have been put to only some of the groups.
        place = np.full(len(breakdown.grouping.labels) + 1, -1)
        place[numbers] = np.arange(len(numbers))
        group = np.where(asked, place[group], -1)
        covers, is_clustered = item.covers, self._is_clustered or self.is_paired(number)

        answered = self._answered(group, answer, (len(numbers), len(covers)))
        adjusted, notes = self._dropout(answered, item, breakdown, numbers)
        tallies = self._tallies(answered, is_clustered, adjusted)
        alpha = self.settings.alpha(item.scale)
        prior = self._prior(item.scale, all_measures(item.scale, self.settings.top), alpha)
        notes += _lone_clusters(tallies, breakdown, numbers)
        silences = self._answered(group, (answer < 0).astype(int), (len(numbers), 2))
        silent = self._tallies(silences, is_clustered), self._prior(None, NO_ANSWER, None)
        return [
            ItemPosterior(item, breakdown, numbers, tallies, prior, covers, notes),
            ItemPosterior(item, breakdown, numbers, *silent, np.eye(2)),
        ]

    def _answered(self, group: Ints, answer: Ints, shape: tuple[int, int]) -> Answered:
        rows = np.flatnonzero((group >= 0) & (answer >= 0))
        count, weight = self.responses.count[rows], self.responses.design.weight[rows]
        return Answered(rows, group[rows], answer[rows], count, weight, shape)

    def _tallies(
        self, answered: Answered, is_clustered: bool, adjusted: tuple[Floats, Floats] | None = None
    ) -> Tallies:
        if is_clustered:
            return ClusteredTallies(
                answered, self._units, self._moves, self.settings.seed, adjusted
            )
        return Tallies(answered, self.settings.total_draws, self.settings.seed)

    def _prior(self, key: object, measures: Measures, alpha: Floats | None) -> SharePrior:
        if key not in self._priors:
            run = self.settings.total_draws, self.settings.seed
            self._priors[key] = SharePrior(measures, alpha, self._most_groups, *run)
        return self._priors[key]

    def _dropout(
        self, answered: Answered, item: Item, breakdown: Breakdown, numbers: Ints
    ) -> tuple[tuple[Floats, Floats] | None, tuple[str, ...]]:
        """Return the shares that allow for missed waves, where there are any, and a note."""
        person, waves = self.responses.person, breakdown.grouping
        if person is None or not self.settings.dropout:
            return None, ()
        if (panel := Panel.of(answered, person, self._units)) is None:
            return None, ()
        missed = f"Some people did not answer in every {waves.name}"
        if _varies(answered.weight, person[answered.rows]):
            return None, (f"{missed}. Their weights change, and are taken to allow for that.",)
        if breakdown.segment and breakdown.by in self._changing_segments:
            changing = f"People move between the groups of {breakdown.by}, so within those"
            return None, (f"{changing} each {waves.name} describes those who answered in it.",)
        order = list(range(len(numbers)))
        if not waves.is_ordered:  # people leave, so the fullest wave is likely to be the first
            order = np.argsort(-(panel.present @ panel.people), kind="stable").tolist()
        place = item.covers @ np.arange(len(item.scale.labels)) / item.covers.sum(axis=1)
        labels = [waves.labels[numbers[wave]] for wave in order]
        taken = f"in the order {abridged(labels, most=8)}" if waves.is_ordered else "fullest first"
        note = (
            f"{missed}. The estimates are for everyone who answered in any, and allow for what "
            f"those people had said before (taken {taken}), so they differ from the observed."
        )
        return panel.shares(order, place, self._units), (note,)

    @cached_property
    def _changing_segments(self) -> set[str]:
        person = self.responses.person
        return {
            by.name for by in self.responses.by if person is not None and _varies(by.group, person)
        }


def _varies(values: Floats | Ints, person: Ints) -> bool:
    """Whether anybody has two different values."""
    own, example = group_rows([person])
    return not np.allclose(values, values[example][own], rtol=1e-6, atol=0)


def _lone_clusters(tallies: Tallies, breakdown: Breakdown, numbers: Ints) -> tuple[str, ...]:
    lone = numbers[(tallies.effective == 1) & (tallies.n > 1)]
    if not len(lone):
        return ()
    names = listed([repr(breakdown.grouping.labels[number]) for number in lone])
    return (f"The answers in {names} rest on one cluster or person, so they count as one answer.",)

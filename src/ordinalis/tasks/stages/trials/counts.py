"""Trials matched to their rules, and the few counts that the likelihood needs of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from ordinalis.arrays import Floats, Ints
from ordinalis.io.reduction.cells import group_rows
from ordinalis.tasks.stages.spec import StageSpec


@dataclass(frozen=True)
class ChildTrials:
    """The distinct trials of each child, with counts, in an order that the rows do not affect."""

    children: tuple[str, ...]
    child: Ints
    task: Ints
    question: Ints  # its position in the task's rule
    answer: Ints  # likewise
    count: Floats
    covariates: pd.DataFrame  # a row for each child
    rows_read: int
    dropped: Mapping[str, int]  # trials, by reason
    unscored: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # children, by reason
    kept: Mapping[str, list[Any]] = field(default_factory=dict)  # columns for the result's table
    notes: tuple[str, ...] = ()  # on the reading of the file

    @property
    def trials(self) -> Ints:
        """The number of trials of each child."""
        return np.bincount(self.child, self.count, len(self.children)).astype(np.int64)


@dataclass(frozen=True)
class StageCounts:
    """Sufficient statistics. The base rate's share of a trial is the same at every stage."""

    questions: tuple[Ints, ...]  # for each task, those that were asked
    times: csr_array  # (children, those questions end to end)
    net: Floats  # (children, tasks, stages): favoured answers less avoided ones
    answers: tuple[Floats, ...]  # for each task, how often each answer was given
    # Only near misses need the wrong answers. A kind is a place in `questions` and an answer.
    kinds_of_miss: tuple[tuple[Ints, Ints], ...]  # for each task, those that occurred
    misses: csr_array  # (children, those kinds end to end)


def count_trials(responses: ChildTrials, spec: StageSpec) -> StageCounts:
    """Reduce trials to counts."""
    children, stages = len(responses.children), len(spec.stages)
    net = np.zeros((children, len(spec.rules), stages))
    questions, answers, kinds, times, misses = [], [], [], [], []
    for task, rule in enumerate(spec.rules.values()):
        own = responses.task == task
        child, count = responses.child[own], responses.count[own]
        question, answer = responses.question[own], responses.answer[own]
        for stage, entries in enumerate(rule.table):
            net[:, task, stage] = np.bincount(child, entries[question, answer] * count, children)
        asked, place = np.unique(question, return_inverse=True)
        questions.append(asked)
        answers.append(np.bincount(answer, count, len(rule.answers)).astype(float))
        times.append(csr_array((count, (child, place)), (children, len(asked))))
        wrong = np.flatnonzero((answer != question) & bool(spec.near_misses))
        kind, example = group_rows([place[wrong], answer[wrong]])
        kinds.append((place[wrong[example]], answer[wrong[example]]))
        misses.append(csr_array((count[wrong], (child[wrong], kind)), (children, len(example))))
    all_times, all_misses = csr_array(hstack(times)), csr_array(hstack(misses))
    return StageCounts(tuple(questions), all_times, net, tuple(answers), tuple(kinds), all_misses)

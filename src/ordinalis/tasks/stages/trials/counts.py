"""Trials matched to their rules, and the few counts that the likelihood needs of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.tasks.stages.spec import StageRule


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

    def asked(self, task: int) -> Ints:
        """Return the questions of a task that anyone was asked."""
        return np.unique(self.question[self.task == task])


@dataclass(frozen=True)
class StageCounts:
    """Sufficient statistics. The base rate's share of a trial is the same at every stage."""

    questions: tuple[Ints, ...]  # for each task, those that were asked
    times: csr_array  # (children, those questions end to end)
    net: Floats  # (children, tasks, stages): favoured answers less avoided ones
    answers: tuple[Floats, ...]  # for each task, how often each answer was given


def count_responses(responses: ChildTrials, rules: Sequence[StageRule]) -> StageCounts:
    """Reduce trials to counts."""
    children, stages = len(responses.children), len(rules[0].stages)
    net, column = np.zeros((children, len(rules), stages)), np.zeros_like(responses.child)
    questions: list[Ints] = []
    answers: list[Floats] = []
    for task, rule in enumerate(rules):
        own = responses.task == task
        child, count = responses.child[own], responses.count[own]
        question, answer = responses.question[own], responses.answer[own]
        for stage, entries in enumerate(rule.table):
            net[:, task, stage] = np.bincount(child, entries[question, answer] * count, children)
        asked = responses.asked(task)
        column[own] = sum(map(len, questions)) + np.searchsorted(asked, question)
        questions.append(asked)
        answers.append(np.bincount(answer, count, len(rule.answers)).astype(float))
    shape = (children, sum(map(len, questions)))
    times = csr_array((responses.count, (responses.child, column)), shape=shape)
    return StageCounts(tuple(questions), times, net, tuple(answers))

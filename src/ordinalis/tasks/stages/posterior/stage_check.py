"""Whether a model of latent stages reproduces the trials, in words.

Each check counts a kind of answer, with every child weighted by the probabilities of their states.
Under the model a count less its expectation has mean 0, even if requests depend on earlier answers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import betainc, ndtr

from ordinalis.arrays import Bools, Floats
from ordinalis.tasks.stages.near_misses import amounts_in, knows
from ordinalis.tasks.stages.posterior.child_fit import GOOD
from ordinalis.tasks.stages.posterior.child_stages import ChildStages
from ordinalis.tasks.stages.wording import children_counted, share_in_words
from ordinalis.words import listed, printable

_FALSE_ALARM = 0.01  # for each of three families: kinds of answer, favourites, and poor fits
_LEAST_GAP = 0.03  # between two shares of trials; a large study would notice less, to no purpose
_POOR_BY_CHANCE = 0.02  # of children, with a margin
_NEAR = 1.5  # times the request, or its inverse
_MOST_SHOWN = 3


class _Event(NamedTuple):
    """Something that may happen on a trial."""

    words: str
    applies: Bools  # broadcasts to (states, asked)
    happens: Bools  # and to (states, asked, answers)


@dataclass(frozen=True, eq=False, repr=False)
class StageCheck:
    """Whether the model fits. Print it for the verdict."""

    misfits: tuple[str, ...]  # a sentence for each way in which it fails, the clearest first
    children: pd.DataFrame  # `child`, `p_value` and `model_fit`
    remedy: str = ""

    @property
    def ok(self) -> bool:
        """Whether the model fits the trials as a whole. A few children may still fit poorly."""
        return not self.misfits

    @property
    def sentences(self) -> list[str]:
        """The verdict on the whole study, then on its children."""
        lines = ["The model fits these trials."]
        if self.misfits:
            lines = [
                "The model does not fit these trials in full, so its probabilities may be too sure."
            ]
            lines += [f"Misfit: {misfit}" for misfit in self.misfits]
            lines += [self.remedy] * bool(self.remedy)
        poor = self.children["child"][self.children["model_fit"] != GOOD].tolist()
        if not poor:
            return [*lines, "No child's answers are out of keeping with their stage."]
        return [
            *lines,
            f"No stage explains the answers of {children_counted(len(poor))} (see model_fit): "
            f"{listed(poor, most=6)}. Check their trials for slips of the pen or lapses.",
        ]

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.sentences))


def find_misfits(posterior: ChildStages, children: pd.DataFrame, is_give_n: bool) -> Iterator[str]:
    """Yield a sentence for each misfit. `children` is the result of `child_fit`."""
    yield from _miscounted_answers(posterior, is_give_n)[:_MOST_SHOWN]
    if is_give_n:
        yield from _favourite_answers(posterior)
    poor, size = int((children["model_fit"] != GOOD).sum()), len(children)
    if _at_least(poor, size, _POOR_BY_CHANCE) < _FALSE_ALARM:
        yield f"No stage explains {poor:,} of the {size:,} children, more than chance allows."


def _at_least(count: Floats | float, trials: Floats | float, chance: Floats | float) -> Floats:
    """Return a binomial's upper tail. The counts need not be whole."""
    return betainc(
        np.maximum(count, 1e-9), np.maximum(trials - count, 0) + 1, np.clip(chance, 0, 1)
    )


def _events(posterior: ChildStages, task: int, is_give_n: bool) -> Iterator[_Event]:
    design = posterior.design
    rule, asked, stage = (
        design.rules[task],
        posterior.counts.questions[task],
        design.spec.stage_of_state,
    )
    entries = rule.table[:, asked][stage]
    if not is_give_n:
        for entry, verb in ((1, "favours"), (-1, "avoids")):
            chosen = entries == entry
            yield _Event(
                f"children gave an answer that their stage {verb}", chosen.any(axis=2), chosen
            )
        return
    known, amounts = knows(rule, asked)[stage], amounts_in(rule)
    request = amounts[asked, None]
    is_near = (amounts != request) & (amounts <= request * _NEAR) & (request <= amounts * _NEAR)
    knowers, others = "children who know the number", "children who do not know the number"
    yield _Event(f"{knowers} missed it by one", known, np.abs(amounts - request) == 1)
    yield _Event(f"{knowers} missed it by more than one", known, np.abs(amounts - request) > 1)
    yield _Event(f"{others} gave it", ~known, amounts == request)
    yield _Event(f"{others} came close to it", ~known, is_near)
    yield _Event(f"{others} gave one that they know", ~known, entries == -1)


def _miscounted_answers(posterior: ChildStages, is_give_n: bool) -> list[str]:
    """Return the clearest misfit of each kind of event, for one request or for all together."""
    design, trials, tables = posterior.design, posterior.design.responses, []
    for task, (name, rule) in enumerate(design.spec.rules.items()):
        asked, chances, own = (
            posterior.counts.questions[task],
            posterior.predicted[task],
            trials.task == task,
        )
        cell = np.searchsorted(asked, trials.question[own]) * len(rule.answers) + trials.answer[own]
        weights = posterior.states[trials.child[own]].T * trials.count[own]
        seen = np.reshape([np.bincount(cell, w, chances[0].size) for w in weights], chances.shape)
        times = seen.sum(axis=2)
        expected = times[..., None] * chances
        where = f" in {name}" * design.spec.has_tasks
        openings = np.array(
            [f"Asked {'for ' * is_give_n}{rule.questions[q]}{where}" for q in asked]
        )
        for words, applies, happens in _events(posterior, task, is_give_n):
            counted = applies[..., None] & happens
            sums = [(each * counted).sum(axis=(0, 2)) for each in (seen, expected)]
            sums.append((times * applies).sum(axis=0))
            with_all = (np.append(each, each.sum()) for each in sums)
            columns = dict(zip(("seen", "expected", "times"), with_all, strict=True))
            opening = [*openings, f"Over all requests{where}"]
            tables.append(
                pd.DataFrame({"kind": words, "opening": opening, "words": words, **columns})
            )
        by_answer = {
            "kind": "",
            "opening": np.repeat(openings, len(rule.answers)),
            "words": np.tile([f"children gave {answer}" for answer in rule.answers], len(asked)),
            "seen": seen.sum(axis=0).ravel(),
            "expected": expected.sum(axis=0).ravel(),
            "times": np.repeat(times.sum(axis=0), len(rule.answers)),
        }
        tables.append(pd.DataFrame(by_answer))

    table = pd.concat(tables, ignore_index=True).query("times >= 1")
    count, size = table["seen"].to_numpy(), table["times"].to_numpy()
    chance = table["expected"].to_numpy() / size
    tail = np.minimum(_at_least(count, size, chance), _at_least(size - count, size, 1 - chance))
    is_misfit = (2 * len(table) * tail < _FALSE_ALARM) & (
        np.abs(count / size - chance) >= _LEAST_GAP
    )
    found = table.assign(tail=tail, share=count / size, chance=chance)[is_misfit]
    return [
        f"{row['opening']}, {row['words']} on {share_in_words(row['share'])} of trials, where the "
        f"model expects {share_in_words(row['chance'])}."
        for row in found.sort_values("tail", kind="stable")
        .drop_duplicates("kind")
        .to_dict("records")
    ]


def _favourite_answers(posterior: ChildStages) -> Iterator[str]:
    """Compare how often two wrong answers of one child are equal with how often they should be."""
    trials, states = posterior.design.responses, posterior.states
    pairs, equal, expected = np.zeros((3, len(states)))
    for task, chances in enumerate(posterior.predicted):
        asked, wrong = (
            posterior.counts.questions[task],
            (trials.task == task) & (trials.answer != trials.question),
        )
        child, count = trials.child[wrong], trials.count[wrong]
        column = np.searchsorted(asked, trials.question[wrong])
        by_request = csr_array((count, (child, column)), (len(states), len(asked)))
        by_answer = csr_array(
            (count, (child, trials.answer[wrong])), (len(states), chances.shape[2])
        )
        misses = by_request.sum(axis=1)
        pairs += misses * (misses - 1)
        equal += by_answer.power(2).sum(axis=1) - misses
        if_wrong = chances * (asked[:, None] != np.arange(chances.shape[2]))
        for share, own in zip(
            states.T, if_wrong / if_wrong.sum(axis=2, keepdims=True), strict=True
        ):
            squares = ((by_request @ own) ** 2).sum(axis=1) - by_request @ (own**2).sum(axis=1)
            expected += share * squares
    seen, due = (each[pairs > 0] / pairs[pairs > 0] for each in (equal, expected))
    excess = seen - due
    if not excess.size or excess.mean() < _LEAST_GAP:
        return
    if ndtr(-excess.sum() / np.linalg.norm(excess)) < _FALSE_ALARM:
        yield (
            f"Children have favourite answers of their own: two wrong answers of one child are the "
            f"same {share_in_words(seen.mean())} of the time, where the model expects "
            f"{share_in_words(due.mean())}."
        )

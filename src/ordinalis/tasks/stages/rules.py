"""Which answers each stage favours, in general and in Give-N."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ordinalis.advice import spelt
from ordinalis.errors import FormulaError

KNOWER_LEVELS = ("pre", "one", "two", "three", "four", "five")
CARDINAL = "cardinal"
MAX_RULE_ENTRIES = 20_000_000

_COLUMNS_OF_RESULTS = ("child", "trials", "stage", "conventional", "disagree", "model_fit")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class StageRule:
    """Which answers each stage favours (1), avoids (-1) or leaves to the base rate (0).

    P(answer | question, stage) is proportional to base_rate[answer] * evidence ** entry.

    Args:
        stages: their names, from earliest to latest.
        questions: every question that may be asked, as numbers or labels.
        answers: every answer that may be given, in the order in which to show them.
        table: a function of (stage, question, answer) that returns -1, 0 or 1, or an array of
            those values with the axes in that order.
    """

    stages: tuple[str, ...]
    questions: tuple[str, ...]
    answers: tuple[str, ...]
    table: np.ndarray

    def __init__(
        self,
        stages: Iterable[Any],
        questions: Iterable[Any],
        answers: Iterable[Any],
        table: Callable[[Any, Any, Any], int] | Any,
    ) -> None:
        given = {"stages": stages, "questions": questions, "answers": answers}
        axes = {name: _listed(name, values) for name, values in given.items()}
        shape = tuple(map(len, axes.values()))
        if (size := shape[0] * shape[1] * shape[2]) > MAX_RULE_ENTRIES:
            raise FormulaError(
                f"The rule would have {size:,} entries, past the limit of {MAX_RULE_ENTRIES:,}. "
                "Merge questions or answers that every stage treats alike."
            )
        for name, values in axes.items():
            object.__setattr__(self, name, _labels(name, values))
        if clashes := [name for name in self.stages if name in _COLUMNS_OF_RESULTS]:
            raise FormulaError(f"The results have a column {clashes[0]!r}. Rename that stage.")
        if callable(table):
            zs, qs, ks = axes.values()
            table = [[[table(z, q, k) for k in ks] for q in qs] for z in zs]
        object.__setattr__(self, "table", self._checked(table, shape))

    def _checked(self, table: Any, shape: tuple[int, ...]) -> np.ndarray:
        entries = _as_array(table)
        if entries.shape != shape:
            raise FormulaError(
                f"The rule's table has shape {entries.shape}, but its stages, questions and "
                f"answers need {shape}."
            )
        if (wrong := (entries != 0) & (np.abs(entries) != 1)).any():
            z, q, k = np.argwhere(wrong)[0]
            raise FormulaError(
                f"The rule must give -1, 0 or 1, but gives {entries[z, q, k]:g} for stage "
                f"{self.stages[z]!r}, question {self.questions[q]!r}, answer {self.answers[k]!r}."
            )
        entries = entries.astype(np.int8)
        entries.flags.writeable = False
        return entries

    def __repr__(self) -> str:
        sizes = f"{len(self.questions):,} questions, {len(self.answers):,} answers"
        return f"<StageRule {self.stages!r}: {sizes}>"


def _as_array(table: Any) -> np.ndarray:
    if isinstance(table, np.ndarray) and table.dtype == np.int8:
        return table
    try:
        return np.asarray(table, dtype=float)
    except (TypeError, ValueError):
        raise FormulaError(
            "A rule's table must hold -1, 0 or 1 for every stage, question and answer. See "
            "od.StageRule."
        ) from None


def _listed(name: str, values: Any) -> list[Any]:
    least = 1 if name == "questions" else 2
    found = [] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    if len(found) < least:
        raise FormulaError(f"The rule's {name} must list at least {least}, not {values!r:.80}.")
    return found


def _labels(name: str, values: Sequence[Any]) -> tuple[str, ...]:
    labels = tuple(
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
        for value in values
    )
    seen = set()
    for label in labels:
        if label in seen or not label:
            raise FormulaError(f"The rule's {name} need distinct names, but {label!r} is not one.")
        seen.add(label)
    return labels


def as_rule(rule: Any) -> StageRule:
    """Return a rule. A bare table has its stages, questions and answers numbered from 1."""
    if isinstance(rule, StageRule):
        return rule
    table = _as_array(rule)
    if table.ndim != 3:
        raise FormulaError(
            f"{spelt('rule')} must be an od.StageRule, or a table with three axes: stage, question "
            "and answer."
        )
    stages, questions, answers = (range(1, size + 1) for size in table.shape)
    return StageRule(stages, questions, answers, table)


def give_n_rule(amounts: Sequence[int], five_knower: bool) -> StageRule:
    """A child favours a known number when asked for it, and otherwise avoids it."""
    names = KNOWER_LEVELS if five_knower else KNOWER_LEVELS[:-1]
    numbers = np.array(amounts)
    known = numbers <= np.array([*range(len(names)), np.inf])[:, None]
    matches = 2 * np.eye(len(numbers), dtype=np.int8) - 1
    return StageRule((*names, CARDINAL), amounts, amounts, known[:, None, :] * matches)

"""The conventional knower level: a count of right answers, with no model behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ordinalis.arguments import require_choice
from ordinalis.arrays import Ints
from ordinalis.errors import FormulaError
from ordinalis.tasks.stages.rules import CARDINAL, KNOWER_LEVELS, StageRule
from ordinalis.tasks.stages.trials.counts import ChildTrials

UNKNOWN = "unknown"  # a child who failed the lowest request, and was never asked for 1

_NAMES = (*KNOWER_LEVELS, "six", "seven", "eight", "nine")
_FALSE_GIVE_TESTS = {
    "ratio": "is right at least 2/3 of the times that it is given",
    "once": "is given for another request at most once",
}


@dataclass(frozen=True)
class Convention:
    """A laboratory's way to score. `pooled` counts all tasks, not just each child's first."""

    rule: str
    cardinal: int
    pooled: bool = True

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, tuple(_FALSE_GIVE_TESTS))
        if not isinstance(self.cardinal, Integral) or not 2 <= self.cardinal <= len(_NAMES):
            raise FormulaError(
                f"cardinal is the number from which a child counts as a cardinal knower, usually "
                f"5 or 6, and at most {len(_NAMES)}. It cannot be {self.cardinal!r}."
            )

    def describe(self, has_tasks: bool) -> list[str]:
        """Return the rule in words."""
        source = "all tasks together" if self.pooled else "the first task in toys that a child did"
        return [
            f'rule "{self.rule}": a number is known if given on at least 2/3 of its requests,',
            f"and {_FALSE_GIVE_TESTS[self.rule]}; cardinal from {self.cardinal}",
            *[f"counted in {source}"] * has_tasks,
        ]

    def score(self, responses: ChildTrials, rules: Sequence[StageRule]) -> np.ndarray:
        """Return each child's level: the highest tested number known, with all lower ones.

        Only failing a request for 1 shows that a child knows no number.
        """
        children = len(responses.children)
        asked, given = np.empty((2, len(responses.child)), dtype=np.int64)
        for task, rule in enumerate(rules):
            own = responses.task == task
            asked[own] = np.array(rule.questions, dtype=int)[responses.question[own]]
            given[own] = np.array(rule.answers, dtype=int)[responses.answer[own]]
        child, count = responses.child, responses.count
        if not self.pooled:
            first = np.full(children, len(rules))
            np.minimum.at(first, child, responses.task)
            count = count * (responses.task == first[child])

        def tally(rows: np.ndarray) -> Ints:
            return np.bincount(child[rows], count[rows], children).astype(np.int64)

        level, climbing = np.zeros(children, dtype=int), np.ones(children, dtype=bool)
        for number in np.unique(asked):
            requested, handed = asked == number, given == number
            times, right = tally(requested), tally(requested & handed)
            false = tally(handed & ~requested)
            selective = right >= 2 * false if self.rule == "ratio" else false <= 1
            climbing &= (times == 0) | ((3 * right >= 2 * times) & selective)
            level[climbing & (times > 0)] = number
        names = np.array([*_NAMES[: self.cardinal], CARDINAL], dtype=object)
        is_unknown = (level == 0) & (tally(asked == 1) == 0)
        return np.where(is_unknown, UNKNOWN, names[np.minimum(level, self.cardinal)])

"""From the user's trials, whether fitted or new, to responses under their rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ordinalis.advice import argument
from ordinalis.errors import DataError
from ordinalis.io.reading.tables import check_missing, column_names
from ordinalis.io.values import as_list, fold, listing, number_of, text_of
from ordinalis.model.spec import ModelSpec
from ordinalis.tasks.stages.rules import StageRule
from ordinalis.tasks.stages.spec import StageSpec
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.trials import TrialFormat, covariates_of, read_trials

MAX_TOYS = 1_000  # the largest answer of a Give-N task
NEW_CHILD = "new"


@dataclass(frozen=True)
class TrialColumns(TrialFormat):
    """The ways to read trials of one format. A fit remembers it, to read new children alike."""

    def read(
        self, data: Any, rules: Mapping[str, StageRule], regression: ModelSpec | None
    ) -> tuple[dict[str, StageRule], ChildTrials]:
        """Return the rule of each task in the data, and the responses."""
        columns = self if self.asked or self.given else self._laid_out(data)
        used = [*columns.child, *columns._others(regression)]
        if isinstance(self.missing, Mapping):
            # The answers of a wide sheet have no column, and go by this name.
            check_missing({key: () for key in self.missing if key != "given"}, used, data)
        return columns._read(data, rules, regression, {}, all_tasks=False)

    def read_new(self, new: Any, keywords: Mapping[str, Any], spec: StageSpec) -> ChildTrials:
        """Read a table, a file or (request, answer) pairs, with the columns in `keywords`."""
        columns = replace(self, asked=self.asked or "asked", given=self.given or "given")
        constants = columns._named(keywords, spec)
        if new is None or isinstance(new, list | tuple | np.ndarray):
            new, constants = {self.child[0]: NEW_CHILD} | columns._typed(new, constants), {}
            columns = replace(columns, child=tuple(key for key in self.child if key in new))
        else:
            columns = columns._laid_out(new)
        needed = [*columns.child, *columns._others(spec.regression)]
        present = set(map(fold, column_names(new, [*as_list(columns.asked)] or columns.child)))
        columns = replace(
            columns,
            keep=tuple(name for name in self.keep if fold(name) in present),
            exclude={name: marks for name, marks in self.exclude.items() if fold(name) in present},
        )
        for name, value in constants.items():
            if fold(name) in present or pd.api.types.is_list_like(value):
                raise DataError(
                    f"Beside a table, {name}= is one value for a column that the table lacks."
                )
        # With any other column, the table may hold several children under a name that we lack.
        if columns.asked and present <= set(map(fold, needed[len(columns.child) :])):
            columns = replace(columns, child=columns.child[:1])
            constants.setdefault(columns.child[0], NEW_CHILD)
        if self.task and not spec.has_tasks and fold(self.task) not in present:
            constants.setdefault(self.task, next(iter(spec.rules)))
        return columns._read(new, spec.rules, spec.regression, constants, all_tasks=True)[1]

    def untested(self, new: Any, keywords: Mapping[str, Any], spec: StageSpec) -> Any:
        """Return the one row of predictors of a child with no trials yet, or None if any came."""
        named = self._named(keywords, spec)
        trials = [new, named.get(self.asked or "asked"), named.get(self.given or "given")]
        if not all(
            each is None or (isinstance(each, list | tuple) and not each) for each in trials
        ):
            return None
        return pd.DataFrame([named])

    def _others(self, regression: ModelSpec | None) -> list[str]:
        """Return the columns in use, other than the child's."""
        return [*filter(None, (self.asked, self.given, self.task)), *covariates_of(regression)]

    def _named(self, keywords: Mapping[str, Any], spec: StageSpec) -> dict[str, Any]:
        """Return keywords under the names of their columns."""
        names = {name: name for name in (*self.child, *self._others(spec.regression))}
        names |= {"child": self.child[0], "asked": self.asked or "asked"}
        names |= {"given": self.given or "given"} | ({"task": self.task} if self.task else {})
        if unknown := [key for key in keywords if key not in names]:
            raise DataError(
                f"This fit has no use for {listing(unknown)}. It takes {listing(names)}."
            )
        return {names[key]: value for key, value in keywords.items()}

    def _typed(self, pairs: Any, named: dict[str, Any]) -> dict[str, Any]:
        """Return the columns of trials that were typed as pairs or as keywords."""
        if pairs is not None:
            are_pairs = all(pd.api.types.is_list_like(pair) and len(pair) == 2 for pair in pairs)
            if not are_pairs or self.asked in named or self.given in named:
                raise DataError(
                    "Give the trials either as (request, answer) pairs, like [(1, 1), (2, 5)], or "
                    "as asked=[1, 2], given=[1, 5]."
                )
            columns = zip((self.asked, self.given), zip(*pairs, strict=True), strict=False)
            named = named | {str(name): list(values) for name, values in columns}
        if self.asked not in named or self.given not in named:
            raise DataError(
                "There are no trials to score. Give a table, a file, or asked=[...], given=[...]."
            )
        return named

    def _laid_out(self, data: Any) -> "TrialColumns":
        """Use the columns of requests and answers if the table has them. If not, it is wide."""
        for pair in ((self.asked or "asked", self.given or "given"), ("asked", "given")):
            present = set(map(fold, column_names(data, pair)))
            if present.intersection(map(fold, pair)):
                return replace(self, asked=pair[0], given=pair[1])
        return replace(self, asked=None, given=None) if self.counts_toys else self

    def _read(
        self,
        data: Any,
        rules: Mapping[str, StageRule],
        regression: ModelSpec | None,
        constants: Mapping[str, Any],
        *,
        all_tasks: bool,
    ) -> tuple[dict[str, StageRule], ChildTrials]:
        tasks, responses = read_trials(data, self, rules, regression, constants)
        used = [tasks[k] for k in np.unique(responses.task)]
        if "" in rules:
            rules = dict.fromkeys(used, rules[""])
        rules = {task: rule for task, rule in rules.items() if all_tasks or task in used}
        places = pd.Index(list(rules)).get_indexer(tasks)
        return rules, replace(responses, task=places[responses.task])

    def to_json(self) -> dict[str, Any]:
        """Return data that `json.dumps` accepts."""

        def codes(values: Any) -> list[str]:
            return [text_of(value) for value in as_list(values)]

        if isinstance(self.missing, Mapping):
            return vars(self) | {"missing": {k: codes(v) for k, v in self.missing.items()}}
        return vars(self) | {"missing": codes(self.missing)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "TrialColumns":
        """Invert `to_json`."""
        lists = {
            name: tuple(stored[name]) for name in ("child", "whole_bowl", "keep") if name in stored
        }
        return cls(**{**stored, **lists})


def amounts_of(toys: Any) -> Sequence[int]:
    """Return the possible answers, given the size of the bowl or a list of them."""
    numbers = sorted({number_of(text_of(value)) or 0 for value in as_list(toys)})
    if (
        not numbers
        or numbers[-1] < 2
        or not all(1 <= n <= MAX_TOYS and n % 1 == 0 for n in numbers)
    ):
        raise DataError(
            f"{argument('toys')} must be the number of toys in the bowl, from 2 to {MAX_TOYS:,}, "
            f"or a list of every possible answer; got {toys!r:.80}."
        )
    return range(1, int(numbers[0]) + 1) if len(numbers) == 1 else list(map(int, numbers))


def find_requests(among: Any, spec: StageSpec) -> list[tuple[int, int]]:
    """Return the (task, question) positions of some requests, or of a dict of them by task."""
    tasks, found = list(spec.rules), []
    by_task = among.items() if isinstance(among, Mapping) else [(None, among)]
    for task, requests in by_task:
        for request in map(text_of, as_list(requests)):
            places = [
                (number, spec.rules[name].questions.index(request))
                for number, name in enumerate(tasks)
                if (task is None or text_of(task) == name) and request in spec.rules[name].questions
            ]
            if not places:
                where = "" if task is None else f" in a task {task!r}"
                raise DataError(f"`among` lists {request}, which is no possible request{where}.")
            found += places
    if not found:
        raise DataError("`among` must list at least one request.")
    return found

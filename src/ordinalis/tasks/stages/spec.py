"""A model of latent stages without data: who favours which answers, and the priors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ordinalis.arguments import require_choice
from ordinalis.errors import FormulaError
from ordinalis.model.links.base import LINKS
from ordinalis.model.priors.assignment import split_key, unknown_key
from ordinalis.model.priors.base import Prior, require_suited
from ordinalis.model.priors.dirichlet import Dirichlet
from ordinalis.model.priors.uniform import Uniform
from ordinalis.model.spec import ModelSpec

KNOWER_LEVELS = ("pre", "one", "two", "three", "four", "five")
CARDINAL = "cardinal"
MAX_RULE_ENTRIES = 20_000_000

_COLUMNS_OF_RESULTS = ("child", "trials", "stage", "conventional", "disagree")
_OWN_VARIABLES = ("base_rate", "evidence", "stage_share")  # any others are the regression's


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
            "rule must be an od.StageRule, or a table with three axes: stage, question and answer."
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


@dataclass(frozen=True)
class StageSpec:
    """What the user asked for. A model without tasks has one rule, under the name ""."""

    rules: Mapping[str, StageRule]
    stage: str = "equal"  # or "estimated", or the right-hand side of a formula
    link: str = "logit"
    priors: Mapping[str, Prior] = field(default_factory=dict)
    conventions: int = 2  # as in `ModelSpec`

    regression: ModelSpec | None = field(init=False)

    def __post_init__(self) -> None:
        if len({rule.stages for rule in self.rules.values()}) != 1:
            raise FormulaError("Tasks share each child's stage, so their rules need the same ones.")
        keys = self._own_keys()
        own = {k: v for k, v in self.priors.items() if split_key(str(k), _OWN_VARIABLES)}
        rest = {k: v for k, v in self.priors.items() if k not in own}
        regression = regression_spec(self.stage, self.link, rest, self.conventions)
        object.__setattr__(self, "regression", regression)
        for key in own if regression else self.priors:
            if key not in keys:
                raise unknown_key(str(key), keys)
            _check_prior(key, self.priors[key])
        for task in self.rules:  # each raises if its concentrations do not fit
            self.base_rate_alpha(task)
        if self.stage == "estimated":
            self.share_alpha()

    @property
    def stages(self) -> tuple[str, ...]:
        return next(iter(self.rules.values())).stages

    @property
    def has_tasks(self) -> bool:
        """Whether the variables have a task dimension."""
        return len(self.rules) > 1

    def _own_keys(self) -> list[str]:
        keys = ["base_rate", "evidence"]
        keys += [f"{name}[{task}]" for name in keys for task in self.rules if task]
        return keys + ["stage_share"] * (self.stage == "estimated")

    def prior(self, name: str, task: str = "") -> Any:
        """Return the prior of `base_rate` or `evidence` in a task, or of `stage_share`."""
        default = Uniform(1, 1000) if name == "evidence" else Dirichlet(1)
        return self.priors.get(f"{name}[{task}]", self.priors.get(name, default))

    def base_rate_alpha(self, task: str) -> np.ndarray:
        return self._alpha("base_rate", task, len(self.rules[task].answers), "answers")

    def share_alpha(self) -> np.ndarray:
        return self._alpha("stage_share", "", len(self.stages), "stages")

    def _alpha(self, name: str, task: str, size: int, what: str) -> np.ndarray:
        alpha = self.prior(name, task).alpha
        if isinstance(alpha, tuple) and len(alpha) != size:
            raise FormulaError(
                f"The prior on {name!r} has {len(alpha)} concentrations, but there are {size} "
                f"{what}{f' in {task!r}' if task else ''}. Give one for each, or one for all."
            )
        return np.full(size, alpha, dtype=float)


def regression_spec(
    stage: Any,
    link: str = "logit",
    priors: Mapping[str, Prior] | None = None,
    conventions: int = 2,
) -> ModelSpec | None:
    """Return the ordinal regression that `stage` describes, if it is a formula."""
    require_choice("link", link, LINKS)
    if not isinstance(stage, str):
        raise FormulaError(
            f'stage must be "equal", "estimated" or a formula such as "age", not {stage!r:.80}.'
        )
    if stage in ("equal", "estimated"):
        return None
    left, tilde, right = stage.partition("~")
    side = right if tilde and left.strip() in ("", "stage") else stage
    spec = ModelSpec(
        f"stage ~ {side.strip()}", link=link, priors=priors or {}, conventions=conventions
    )
    if flat := [key for key, prior in spec.priors.items() if not prior.is_proper]:
        raise FormulaError(
            f"A flat prior on {flat[0]!r} has no proper posterior here: no trials rule a stage out "
            "entirely, so the likelihood never falls to 0. Use od.Normal, or the default."
        )
    return spec


def _check_prior(key: str, prior: Any) -> None:
    require_suited(key, prior, ("number",) if key.startswith("evidence") else ("shares",))
    if not prior.is_proper:
        raise FormulaError(f"{prior} does not suit {key!r}, which needs a proper prior.")
    lower, upper = getattr(prior, "bounds", (1, np.inf))
    if lower < 1 and upper < np.inf:
        raise FormulaError(
            f"{prior} does not suit {key!r}, which is at least 1: below that, knowing an answer "
            "would make it less likely."
        )

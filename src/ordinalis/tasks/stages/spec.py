"""A model of latent stages without data: its rules, its near misses and its priors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ordinalis.advice import spelt
from ordinalis.arguments import require_choice
from ordinalis.arrays import Ints
from ordinalis.errors import FormulaError
from ordinalis.model.links.base import LINKS
from ordinalis.model.priors.assignment import split_key, unknown_key
from ordinalis.model.priors.base import Prior, require_suited
from ordinalis.model.priors.dirichlet import Dirichlet
from ordinalis.model.priors.uniform import Uniform
from ordinalis.model.spec import ModelSpec
from ordinalis.tasks.stages.near_misses import GROWTH, NEAR_MISS_PARAMETERS, NearMissParameter
from ordinalis.tasks.stages.rules import StageRule

# Any others are the regression's.
_OWN_VARIABLES = ("base_rate", "evidence", "stage_share", *NEAR_MISS_PARAMETERS)


@dataclass(frozen=True)
class StageSpec:
    """What the user asked for. A model without tasks has one rule, under the name ""."""

    rules: Mapping[str, StageRule]
    stage: str = "equal"  # or "estimated", or the right-hand side of a formula
    link: str = "logit"
    priors: Mapping[str, Prior] = field(default_factory=dict)
    conventions: int = 2  # as in `ModelSpec`
    near_misses: tuple[str, ...] = ()  # the parts in use, of `near_misses.PARTS`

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

    @property
    def near_miss_parameters(self) -> list[NearMissParameter]:
        return [each for each in NEAR_MISS_PARAMETERS.values() if each.part in self.near_misses]

    @property
    def stage_of_state(self) -> Ints:
        """Each stage is a state. With growth, so are the followers at each stage but the last."""
        stages = np.arange(len(self.stages))
        return np.r_[stages, stages[:-1]] if GROWTH in self.near_misses else stages

    def narrowed(self, near_misses: tuple[str, ...], stage: str | None = None) -> "StageSpec":
        """Return the model with fewer near misses or another `stage`, less the priors it lacks."""
        bare = replace(self, near_misses=near_misses, stage=stage or self.stage, priors={})
        keys = bare._own_keys()
        priors = {
            key: prior
            for key, prior in self.priors.items()
            if key in keys or (bare.regression and not split_key(key, _OWN_VARIABLES))
        }
        return replace(bare, priors=priors)

    def _own_keys(self) -> list[str]:
        parameters = self.near_miss_parameters
        keys = ["base_rate", "evidence", *(each.name for each in parameters if each.by_task)]
        keys += [f"{name}[{task}]" for name in keys for task in self.rules if task]
        keys += [each.name for each in parameters if not each.by_task]
        return keys + ["stage_share"] * (self.stage == "estimated")

    def prior(self, name: str, task: str = "") -> Any:
        """Return the prior of a variable of the answer model in a task, or of `stage_share`."""
        default: Prior = Uniform(1, 1000) if name == "evidence" else Dirichlet(1)
        if name in NEAR_MISS_PARAMETERS:
            default = NEAR_MISS_PARAMETERS[name].prior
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
            f'{spelt("stage")} must be "equal", "estimated" or a formula such as "age", '
            f"not {stage!r:.80}."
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
    name = key.partition("[")[0]
    require_suited(key, prior, ("shares",) if name in ("base_rate", "stage_share") else ("number",))
    if not prior.is_proper:
        raise FormulaError(f"{prior} does not suit {key!r}, which needs a proper prior.")
    lower, upper = getattr(prior, "bounds", (1, np.inf))
    if upper == np.inf:  # it will be cut off at the variable's limits
        return
    if name in NEAR_MISS_PARAMETERS:
        least, most = NEAR_MISS_PARAMETERS[name].limits
        if lower < least or upper > most:
            raise FormulaError(f"{prior} does not suit {key!r}, which lies from {least} to {most}.")
    elif lower < 1:
        raise FormulaError(
            f"{prior} does not suit {key!r}, which is at least 1: below that, knowing an answer "
            "would make it less likely."
        )

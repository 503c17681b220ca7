"""Whether the trials call for near misses, judged at the posterior's mode before any sampling."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ordinalis.engine.program import Program
from ordinalis.inference.curvature import Structure
from ordinalis.inference.newton import maximise
from ordinalis.tasks.stages.density import stage_target
from ordinalis.tasks.stages.near_misses import GROWTH, PARTS, SLIPS
from ordinalis.tasks.stages.spec import StageSpec
from ordinalis.tasks.stages.trials.counts import ChildTrials
from ordinalis.tasks.stages.trials.design import design_stages

MOST_ANSWERS = 300  # over all tasks; with more, the search would take longer than the fit
_TOLERANCE = 0.3  # of a climb, in posterior sds
_MEANINGS = {
    SLIPS: "slips: a child who knows a number may miscount it, mostly by one",
    GROWTH: "followers: some children's wrong answers grow with the request",
}


@dataclass(frozen=True)
class NearMissChoice:
    """Why a fit of Give-N has the near misses that it has."""

    asked: bool | None  # the argument `near_misses`
    gain: float | None = None  # in log likelihood over the published model, if they were compared

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "NearMissChoice":
        asked, gain = stored["asked"], stored["gain"]
        return cls(None if asked is None else bool(asked), None if gain is None else float(gain))

    def describe(self, spec: StageSpec) -> list[str]:
        """Return which are in use and why, in lines."""
        if self.asked is False:
            return ["none, as asked: the published model"]
        if self.asked is None and self.gain is None:
            return [f"not tried, since there are over {MOST_ANSWERS} possible answers"]
        if not spec.near_misses:
            return ["none, since the trials do not call for them: the published model"]
        why = "used, as asked"
        if self.gain is not None:
            why = f"used, since the trials call for them (log likelihood up by {self.gain:,.1f})"
        return [why, *(_MEANINGS[part] for part in spec.near_misses)]


def choose_near_misses(
    spec: StageSpec, trials: ChildTrials, asked: bool | None
) -> tuple[StageSpec, NearMissChoice]:
    """Return `spec` with only the parts that the trials call for, unless the user has chosen."""
    if asked is not None:
        return spec, NearMissChoice(asked)
    if sum(len(rule.answers) for rule in spec.rules.values()) > MOST_ANSWERS:
        return spec.narrowed(()), NearMissChoice(None)

    def fit_of(parts: tuple[str, ...]) -> float:
        # The shares of the stages are learnt, so that no part is chosen to make up for wrong ones.
        target = stage_target(design_stages(spec.narrowed(parts, "estimated"), trials))
        structure = Structure.of(len(target.start), ())
        mode = maximise(Program(target.density), target.start, structure, _TOLERANCE).point
        return float(Program(replace(target.density, terms=())).evaluate(mode[None])[0][0])

    fits = {parts: fit_of(parts) for parts in [(), (SLIPS,), (GROWTH,), PARTS]}
    # What a part must add to the log likelihood: more in a large study, as in Schwarz's criterion.
    # It is lower than his, since a needless part costs time but a missing one misplaces children.
    price = max(2.0, math.log(len(trials.children)) - 1)
    best = max(fits, key=lambda parts: fits[parts] - price * len(parts))
    return spec.narrowed(best), NearMissChoice(None, fits[best] - fits[()])

"""Whether each child answered as children at their stage do."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ordinalis.arrays import Floats
from ordinalis.tasks.stages.posterior.child_stages import ChildStages
from ordinalis.tasks.stages.trials.counts import ChildTrials

GOOD = "good"
POOR_BOUND = 0.05  # the bound is loose, so under 1 in 100 children of the model fall below this
_TILTS = np.geomspace(0.01, 4, 30)


def child_fit(posterior: ChildStages, trials: ChildTrials) -> pd.DataFrame:
    """Return each `child`, a `p_value`, and `model_fit`: "good", or "poor" with the oddest trial.

    A session's surprise is minus its log probability. `p_value` is Chernoff's bound on the chance
    of so much, averaged over the child's states. Unlike the exact chance, it holds even where each
    request depends on the answers before it.
    """
    design, states = posterior.design, posterior.states
    surprise, log_moments = np.empty((len(trials.child), states.shape[1])), []
    for task, (asked, chances) in enumerate(
        zip(posterior.counts.questions, posterior.predicted, strict=True)
    ):
        own, logs = trials.task == task, np.log(chances)
        surprise[own] = -logs[:, np.searchsorted(asked, trials.question[own]), trials.answer[own]].T
        log_moments.append([logsumexp((1 - tilt) * logs, axis=2) for tilt in _TILTS])
    by_state = np.concatenate(log_moments, axis=2).transpose(1, 2, 0)  # (states, questions, tilts)
    p_value: Floats = np.zeros(len(states))
    for share, own_surprise, moments in zip(states.T, surprise.T, by_state, strict=True):
        total = np.bincount(trials.child, own_surprise * trials.count)
        exponents = posterior.counts.times @ moments - total[:, None] * _TILTS
        p_value += share * np.exp(exponents.min(axis=1, initial=0))

    verdict = np.full(len(states), GOOD, dtype=object)
    oddness = pd.Series((surprise * states[trials.child]).sum(axis=1))
    oddest = oddness.groupby(trials.child).idxmax().to_numpy()
    for trial in oddest[p_value < POOR_BOUND]:
        rule = design.rules[trials.task[trial]]
        request, given = rule.questions[trials.question[trial]], rule.answers[trials.answer[trial]]
        verdict[trials.child[trial]] = f"poor: asked {request}, gave {given}"
    return pd.DataFrame({"child": list(trials.children), "p_value": p_value, "model_fit": verdict})

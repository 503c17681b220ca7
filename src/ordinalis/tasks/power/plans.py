"""The three kinds of study that can be sized, each as the simulations that it needs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from ordinalis.errors import IdentifiabilityError, OrdinalisError
from ordinalis.io.values import text_of
from ordinalis.model.design import Design, design_from_cells
from ordinalis.model.priors.base import Prior
from ordinalis.posterior.simulating.assumed import with_effects
from ordinalis.posterior.simulating.simulation import simulated_cells
from ordinalis.tasks.power import studies
from ordinalis.tasks.power.chains import TwoChains, gained_interval
from ordinalis.tasks.power.studies import Study, TwoArms
from ordinalis.tasks.power.text import shares_in_words
from ordinalis.tasks.refits import Refitting, next_seed
from ordinalis.tasks.trial.protocol import Protocol
from ordinalis.words import counted, listed

# Given how to fit, alpha and a seed, it simulates and fits one study. It returns the effect's
# interval, and whether the checks failed.
Simulator = Callable[[Refitting, float, tuple[int, ...]], tuple[float, float, bool]]

_PARTICIPANTS = "participants, both arms together"


@dataclass(frozen=True)
class Planned:
    """A study at each of its sizes."""

    simulators: dict[int, list[Simulator]]  # with the effect, then without
    effect: float
    measure: str  # what the effect is, in words
    unit: str  # what n counts
    assumptions: dict[str, list[str]]
    whitehead: list[float] | None = None


def two_arms(
    arms: TwoArms, sizes: list[int], protocol: Protocol, lower_is_better: bool, alpha: float
) -> Planned:
    """Plan a trial with one outcome for each participant."""
    priors, order = dict(protocol.priors), slice(None, None, -1 if lower_is_better else 1)
    if sceptical := protocol.sceptical_prior:
        priors["coef[treated]"] = sceptical
    better = "lower" if lower_is_better else "higher"
    assumptions = {
        "Control": [f"{shares_in_words(arms.shares[order])} (lowest level first)"],
        "Treated": [f"{shares_in_words(arms.treated_shares[order])} ({arms.allocation:.0%} of n)"],
        "Effect": [f"odds ratio {math.exp(arms.log_odds):.4g} for a {better} answer"],
    }
    if arms.log_odds < 0:
        assumptions["Effect"].append("so the treated fare worse; a benefit is a ratio above 1")
    simulators = {n: _with_and_without(arms.study(n, priors)) for n in sizes}
    by_formula = [arms.whitehead(n, NormalDist().inv_cdf(1 - alpha / 2)) for n in sizes]
    return Planned(
        simulators, arms.log_odds, "log odds ratio", _PARTICIPANTS, assumptions, by_formula
    )


def repeated_visits(chains: TwoChains, sizes: list[int], protocol: Protocol) -> Planned:
    """Plan a trial whose effect is the time gained in good states."""
    labels, times = chains.scale.labels, chains.times
    studies.arm_sizes(sizes[0], chains.allocation)
    rows = zip(labels, chains.control, strict=True)
    assumptions = {
        "Levels": [f"{listed(labels, most=12)}, from worst to best"],
        "Baseline": [shares_in_words(chains.baseline)],
        "Control": [f"from {label}: {shares_in_words(row)}" for label, row in rows],
        "Visits": [f"{counted(len(times) - 1, 'visit')} up to time {text_of(times[-1])}"],
        "Effect": [
            f"odds ratio {math.exp(chains.log_odds):.4g} for a better state at each visit, in "
            f"{chains.allocation:.0%} of n",
            f"so the time gained at {labels[chains.level]} or better is {chains.effect:.3g}",
        ],
    }
    both = chains, chains.without_effect()
    simulators: dict[int, list[Simulator]] = {
        n: [partial(gained_interval, each, n, protocol) for each in both] for n in sizes
    }
    return Planned(simulators, chains.effect, "time gained", _PARTICIPANTS, assumptions)


def any_model(
    model: Any,
    parameters: Any,
    effect: str | None,
    unit: str | None,
    sizes: list[int] | None,
    priors: Mapping[str, Prior],
) -> Planned:
    """Plan a study like a model's own rows; by default of the same size."""
    if not isinstance(design := getattr(model, "design", None), Design):
        raise OrdinalisError(f"model must be an od.Model or a fit, not {type(model).__name__}.")
    if priors:
        spec = replace(design.spec, priors={**design.spec.priors, **priors})
        design = design_from_cells(spec, design.cells)
    study, own = studies.assumed_study(design, parameters, effect), studies.own_size(design, unit)
    simulators = {n: _with_and_without(studies.resized(study, n, unit)) for n in sizes or [own]}
    noun = f"groups of {unit}" if unit else "answers"
    noun += ", within the same groups" if design.spec.groups and not unit else ""
    assumptions = {
        "Model": [design.spec.formula],
        "Effect": [f"{study.effect_name} = {study.effect:.4g}"],
    }
    return Planned(simulators, study.effect, "coefficient", noun, assumptions)


def _with_and_without(study: Study) -> list[Simulator]:
    return [partial(_interval, each) for each in (study, study.without_effect())]


def _interval(
    study: Study, refitting: Refitting, alpha: float, seed: tuple[int, ...]
) -> tuple[float, float, bool]:
    rng, design = np.random.default_rng(seed), study.design
    cells = simulated_cells(design, with_effects(design, study.values, rng), next_seed(rng))
    try:
        drawn = refitting.fit(design_from_cells(design.spec, cells), rng, check=True)
    except IdentifiabilityError:
        return math.nan, math.nan, True
    lower, upper = np.quantile(drawn[study.variable][study.position], [alpha / 2, 1 - alpha / 2])
    return lower, upper, not drawn.diagnosis.ok

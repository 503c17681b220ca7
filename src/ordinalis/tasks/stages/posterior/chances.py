"""The chances of answers and of states, in plain NumPy and apart from the density."""

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.model.tables import Values
from ordinalis.tasks.stages.near_misses import (
    GROWTH,
    SLIPS,
    follower_curve,
    knows,
    slip_shapes,
    slip_weights,
)
from ordinalis.tasks.stages.trials.design import StageDesign


def answer_chances(design: StageDesign, values: Values, task: int, asked: Ints) -> Floats:
    """Return P(answer | question, state) in a task, as (states, asked, answers, samples)."""
    rule, near_misses = design.rules[task], design.spec.near_misses

    def of_task(name: str) -> Floats:
        drawn = values[name]
        return drawn.reshape(len(design.rules), -1, drawn.shape[-1])[task].astype(float)

    evidence = of_task("evidence")[0]
    powers = np.array([np.ones_like(evidence), evidence, 1 / evidence])  # by entry: 0, 1, -1
    knowledge = powers[rule.table[:, asked]]
    chances = _normalised(knowledge * of_task("base_rate")[design.answer_positions(task)])
    if SLIPS in near_misses:
        by_one, by_more = (shape[..., None] for shape in slip_shapes(rule, asked))
        landing = by_one + of_task("far_slip") * (by_more - by_one)
        chances += (slip_weights(rule, asked) @ of_task("slip"))[:, :, None] * (landing - chances)
    if GROWTH in near_misses:
        constant, slope, at_request = (part[..., None] for part in follower_curve(rule, asked))
        spread, aim = of_task("follower_spread"), of_task("follower_aim")
        following = _normalised(knowledge * np.exp(constant + slope / spread**2 + at_request * aim))
        followers = np.where(knows(rule, asked)[..., None, None], chances, following)
        chances = np.concatenate([chances, followers[:-1]])
    return chances


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=2, keepdims=True)


def state_chances(stage_chances: Floats, values: Values) -> Floats:
    """Return (children, states, samples), given (children, stages, samples)."""
    if (share := values.get("follower_share")) is None:
        return stage_chances
    subset_knowers, counters = stage_chances[:, :-1], stage_chances[:, -1:]
    return np.hstack([subset_knowers * (1 - share), counters, subset_knowers * share])


def by_stage(by_state: Floats, stages: int) -> Floats:
    """Add up the states of each stage, along the second axis."""
    followers = by_state[:, stages:]
    if not followers.size:
        return by_state
    return np.hstack([by_state[:, : stages - 1] + followers, by_state[:, stages - 1 : stages]])

"""Each child's stage probabilities in each draw, recovered a block of children at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.functions import log
from ordinalis.engine.graph import Constant, Node, View
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.program import Graph, Program, to_lanes
from ordinalis.model.links.base import LINKS
from ordinalis.model.part import Encoded
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.draws import Draws
from ordinalis.tasks.stages.density import answer_logs, log_stage_shares
from ordinalis.tasks.stages.mixture import Mixture
from ordinalis.tasks.stages.trials.counts import ChildTrials, StageCounts, count_responses
from ordinalis.tasks.stages.trials.design import StageDesign

_BLOCK_VALUES = 1 << 20


class _Inputs:
    """The known values that a graph reads, one column for each draw."""

    def __init__(self) -> None:
        self.point, self.values = Node(0), list[Floats]()

    def add(self, values: Floats) -> Node:
        self.values.append(values)
        self.point.size += len(values)
        return View(self.point, self.point.size - len(values), len(values))

    def lanes_of(self, output: Node) -> Floats:
        points = to_lanes(np.vstack(self.values, dtype=float).T)
        return Program(Graph(self.point, output=output)).output_of_lanes(points)


@dataclass(frozen=True, eq=False)
class ChildStages:
    """Some children, fitted or new, under a fit's draws. `stride` thins the draws."""

    design: StageDesign
    draws: Draws
    counts: StageCounts
    covariates: Encoded | None  # as the stage regression reads them
    stride: int = 1

    @classmethod
    def of(cls, design: StageDesign, draws: Draws, new: ChildTrials | None = None) -> "ChildStages":
        """Return that of new children, or by default of those who were fitted."""
        if new is not None:
            counts = count_responses(new, design.rules)
            return cls(design, draws, counts, _encoded(design, new.covariates))
        covariates = None if design.regression is None else design.regression.rows
        return cls(design, draws, design.counts, covariates)

    @classmethod
    def untested(cls, design: StageDesign, draws: Draws, covariates: pd.DataFrame) -> "ChildStages":
        """Return that of children with no trials, which is their prior."""
        size, tasks, none = len(covariates), len(design.rules), np.zeros(0, dtype=np.intp)
        net = np.zeros((size, tasks, len(design.spec.stages)))
        counts = StageCounts((none,) * tasks, csr_array((size, 0)), net, ())
        return cls(design, draws, counts, _encoded(design, covariates))

    def thinned(self, most: int) -> "ChildStages":
        """Return the same with at most this many draws."""
        return replace(self, stride=-(-self.draws.total // most))

    def _of(self, name: str) -> Floats:
        return self.draws[name][..., :: self.stride]

    @cached_property
    def evidence(self) -> Floats:
        """(tasks, draws)."""
        return np.atleast_2d(self._of("evidence"))

    @cached_property
    def base_rates(self) -> list[Floats]:
        """For each task, (answers, draws)."""
        design = self.design
        rates = self._of("base_rate").reshape(len(design.rules), len(design.answers), -1)
        return [rate[design.answer_positions(task)] for task, rate in enumerate(rates)]

    def blocks(self, children: Ints | None = None) -> Iterator[Ints]:
        """Split some children, by default all, into runs whose draws fit the cache."""
        children = np.arange(len(self.counts.net)) if children is None else children
        size = max(1, _BLOCK_VALUES // (len(self.design.spec.stages) * self.evidence.shape[1]))
        return (children[start : start + size] for start in range(0, len(children), size))

    def by_draw(self, block: Ints) -> Floats:
        """Return (children, stages, draws)."""
        values = self._lanes(block).transpose(1, 0, 2)
        return values.reshape(len(block), -1, values[0].size)[..., : self.evidence.shape[1]]

    def mean(self) -> Floats:
        """Return the posterior probabilities, as (children, stages)."""
        count, sums = self.evidence.shape[1], []
        for block in self.blocks():
            lanes = self._lanes(block)
            lanes[-1, :, count % WIDTH or WIDTH :] = 0.0  # spare lanes repeat the last draw
            sums.append(lanes.sum(axis=0).sum(axis=1))
        return np.concatenate(sums).reshape(len(self.counts.net), -1) / count

    def _lanes(self, block: Ints) -> Floats:
        inputs, counts, each = _Inputs(), self.counts, np.arange(len(block))
        rates, evidence = list(map(inputs.add, self.base_rates)), inputs.add(self.evidence)
        logs = answer_logs(self.design.rules, counts.questions, rates, evidence)
        prior, row = self._log_prior(inputs, block), each * (self.covariates is not None)
        trials = (counts.times[block], each, counts.net[block], np.ones(len(block)))
        return inputs.lanes_of(Mixture(logs, prior, row, *trials, keep=True).shares())

    def _log_prior(self, inputs: _Inputs, block: Ints) -> Node:
        spec = self.design.spec
        if spec.stage == "estimated":
            return log(inputs.add(self._of("stage_share")))
        if self.covariates is None:
            return Constant(np.zeros(len(spec.stages)))
        samples, (known, unknown) = self.evidence.shape[1], self._cases
        latent = known.latent(block)
        if unknown is not None:
            # Averaged before the trials are weighed, since they also tell of the group's effect.
            shares = replace(latent, new_groups=unknown.latent(block).new_groups).probabilities()
            return log(inputs.add(shares.swapaxes(0, 1).reshape(-1, samples).clip(1e-300)))
        cuts = self._of("cut").astype(float)
        cut, own = np.divmod(np.arange(len(cuts) * len(block)), len(block))
        x = inputs.add(cuts)[cut] - inputs.add(latent.location[:, :samples])[own]
        log_gaps = inputs.add(np.log(np.diff(cuts, axis=0).clip(1e-300)))
        return log_stage_shares(LINKS[spec.link], x, log_gaps, len(block))

    @cached_property
    def _cases(self) -> tuple[Cases, Cases | None]:
        """The children with the effects of their fitted groups, and with those of any new ones."""
        assert self.covariates is not None and self.design.regression is not None
        encoded, fitted = self.covariates, self.design.regression
        values = {variable.name: self._of(variable.name) for variable in fitted.variables}
        parameters = Parameters(fitted.encoding, values, self.draws.samples.seed)
        groupings = fitted.encoding.groupings
        if not any(encoded[grouping].groups.unseen for grouping in groupings):
            return Cases(parameters, encoded), None

        def only(*, seen: bool) -> Encoded:
            kept: dict[Any, Any] = {
                each: each.masked(encoded[each], seen=seen) for each in groupings
            }
            return replace(encoded, by_part={**encoded.by_part, **kept})

        return Cases(parameters, only(seen=True)), Cases(parameters, only(seen=False), "population")

    def answer_probabilities(self, task: int, question: int) -> Floats:
        """Return P(answer | question, stage), as (stages, draws, answers)."""
        evidence = self.evidence[task].astype(float)
        powers = np.array([np.ones_like(evidence), evidence, 1 / evidence])  # by entry: 0, 1, -1
        weights = powers[self.design.rules[task].table[:, question]] * self.base_rates[task]
        return (weights / weights.sum(axis=1, keepdims=True)).swapaxes(1, 2)

    def information(self, candidates: list[tuple[int, int]]) -> Floats:
        """Return the bits that each (task, question) is expected to tell about each child's stage.

        This is the mutual information of stage and answer, with the parameters averaged out.
        """
        bits = np.empty((len(self.counts.net), len(candidates)))
        for block in self.blocks():
            shares = np.ascontiguousarray(self.by_draw(block).swapaxes(0, 1))
            for column, candidate in enumerate(candidates):
                joint = shares @ self.answer_probabilities(*candidate) / shares.shape[2]
                apart = joint.sum(axis=0) * joint.sum(axis=2, keepdims=True)
                ratio = np.divide(joint, apart, np.ones_like(joint), where=joint > 1e-150)
                bits[block, column] = (joint * np.log2(ratio)).sum(axis=(0, 2))
        return bits.clip(0)


def _encoded(design: StageDesign, covariates: pd.DataFrame) -> Encoded | None:
    return None if design.regression is None else design.regression.encoding.encode(covariates)

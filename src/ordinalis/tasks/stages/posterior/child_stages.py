"""Each child's stage probabilities in each draw, recovered a block of children at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import Constant, Node, View
from ordinalis.engine.lanes import WIDTH
from ordinalis.engine.program import Graph, Program, to_lanes
from ordinalis.inference.convergence import compute_statistics
from ordinalis.model.links.base import LINKS
from ordinalis.model.part import Encoded
from ordinalis.model.tables import Values
from ordinalis.model.variables import Variable
from ordinalis.posterior.core.cases import Cases
from ordinalis.posterior.core.parameters import Parameters
from ordinalis.posterior.core.quantiles import mean_and_interval
from ordinalis.posterior.draws import SUMMARY_COLUMNS, Draws
from ordinalis.tasks.stages.density import stage_terms
from ordinalis.tasks.stages.mixture import Mixture
from ordinalis.tasks.stages.posterior.chances import answer_chances, by_stage
from ordinalis.tasks.stages.stage_shares import regression_shares
from ordinalis.tasks.stages.trials.counts import ChildTrials, StageCounts, count_trials
from ordinalis.tasks.stages.trials.design import StageDesign

_BLOCK_VALUES = 1 << 20
_PREDICTING_DRAWS, _MOST_PREDICTED = 200, 20_000_000  # fewer draws if they make more values
# So many children fix the parameters closely: more draws would move only a fourth decimal place.
_MANY_CHILDREN, _ENOUGH_DRAWS = 2000, 1000
_LEAST_CHANCE = 1e-12
_GROUPS = 8  # of draws in lanes, evaluated at a time


class _Inputs:
    """The known values that a graph reads, one column for each draw."""

    def __init__(self) -> None:
        self.point, self.values = Node(0), list[Floats]()

    def add(self, values: Floats) -> Node:
        self.values.append(values)
        self.point.size += len(values)
        return View(self.point, self.point.size - len(values), len(values))

    def program(self, output: Node) -> tuple[Program, Floats]:
        points = to_lanes(np.vstack(self.values, dtype=float).T)
        return Program(Graph(self.point, output=output)), points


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
            counts = count_trials(new, design.spec)
            return cls(design, draws, counts, _encoded(design, new.covariates))
        covariates = None if design.regression is None else design.regression.rows
        return cls(design, draws, design.counts, covariates)

    @classmethod
    def untested(cls, design: StageDesign, draws: Draws, covariates: pd.DataFrame) -> "ChildStages":
        """Return that of children with no trials, which is their prior."""
        size, tasks, none = len(covariates), len(design.rules), np.zeros(0, dtype=np.intp)
        net = np.zeros((size, tasks, len(design.spec.stages)))
        empty = csr_array((size, 0))
        counts = StageCounts((none,) * tasks, empty, net, (), ((none, none),) * tasks, empty)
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

    @cached_property
    def values(self) -> Values:
        """The draws of every sampled variable."""
        return {variable.name: self._of(variable.name) for variable in self.draws.variables}

    def blocks(self, children: Ints | None = None) -> Iterator[Ints]:
        """Split some children, by default all, into runs whose draws fit the cache."""
        children = np.arange(len(self.counts.net)) if children is None else children
        states = len(self.design.spec.stage_of_state)
        size = max(1, _BLOCK_VALUES // (states * self.evidence.shape[1]))
        return (children[start : start + size] for start in range(0, len(children), size))

    def by_draw(self, block: Ints) -> Floats:
        """Return (children, stages, draws)."""
        return by_stage(self._states_by_draw(block), len(self.design.spec.stages))

    def summary(self, interval: float) -> pd.DataFrame:
        """Return the rows of `stage_prob` in the summary of the children who were fitted."""
        if interval not in self._summaries:
            parts, stages = [], self.design.spec.stages
            for block in self.blocks():
                values = self.by_draw(block).reshape(-1, self.draws.total)
                found = compute_statistics(values.reshape(-1, self.draws.chains, self.draws.draws))
                lower, upper = mean_and_interval(values, interval=interval)[:, 1:].T
                found = found._replace(lower=lower, upper=upper)
                parts.append(np.column_stack([getattr(found, name) for name in SUMMARY_COLUMNS]))
            labels = self.design.responses.children, stages
            names = Variable("stage_prob", ("child", "stage"), labels).element_names()
            index = pd.Index(names, name="parameter")
            self._summaries[interval] = pd.DataFrame(np.vstack(parts), index, SUMMARY_COLUMNS)
        return self._summaries[interval]

    @cached_property
    def _summaries(self) -> dict[float, pd.DataFrame]:
        return {}

    def _states_by_draw(self, block: Ints) -> Floats:
        program, points = self._program(block)
        values = program.output_of_lanes(points).transpose(1, 0, 2)
        return values.reshape(len(block), -1, values[0].size)[..., : self.evidence.shape[1]]

    @cached_property
    def states(self) -> Floats:
        """The posterior probabilities, as (children, states)."""
        is_large = len(self.design.responses.children) > _MANY_CHILDREN
        if is_large and self.evidence.shape[1] > _ENOUGH_DRAWS:
            return self.thinned(_ENOUGH_DRAWS).states
        count, children, sums = self.evidence.shape[1], np.arange(len(self.counts.net)), []
        # Long runs of children repay the answer model's cost, so here the draws are split too.
        for block in np.array_split(
            children, min(len(children), -(-len(children) * count // _BLOCK_VALUES))
        ):
            program, points = self._program(block)
            last = program.output_of_lanes(points[-1:])[0]
            last[:, count % WIDTH or WIDTH :] = 0.0  # spare lanes repeat the last draw
            for start in range(0, len(points) - 1, _GROUPS):
                last += program.output_of_lanes(points[:-1][start : start + _GROUPS]).sum(axis=0)
            sums.append(last.sum(axis=1))
        return np.concatenate(sums).reshape(len(children), -1) / count

    @cached_property
    def probabilities(self) -> Floats:
        """The posterior probabilities, as (children, stages)."""
        return by_stage(self.states, len(self.design.spec.stages))

    def _program(self, block: Ints) -> tuple[Program, Floats]:
        """Return the program that gives some children's states, and each draw as its point."""
        inputs, spec, each = _Inputs(), self.design.spec, np.arange(len(block))
        rates, evidence = list(map(inputs.add, self.base_rates)), inputs.add(self.evidence)
        near_misses = {
            name: inputs.add(self._of(name).reshape(-1, self.evidence.shape[1]))
            for name in (parameter.name for parameter in spec.near_miss_parameters)
        }
        logs, tallies = stage_terms(spec, self.counts, rates, evidence, near_misses)
        prior, row = self._prior(inputs, block), each * (self.covariates is not None)
        children = (row, tallies.of(block), np.ones(len(block)))
        mixture = Mixture(logs, prior, spec.stage_of_state, *children, keep=True)
        return inputs.program(mixture.shares())

    def _prior(self, inputs: _Inputs, block: Ints) -> Node:
        spec = self.design.spec
        if spec.stage == "estimated":
            return inputs.add(self._of("stage_share"))
        if self.covariates is None:
            return Constant(np.ones(len(spec.stages)))
        samples, (known, unknown) = self.evidence.shape[1], self._cases
        latent = known.latent(block)
        if unknown is not None:
            # Averaged before the trials are weighed, since they also tell of the group's effect.
            shares = replace(latent, new_groups=unknown.latent(block).new_groups).probabilities()
            return inputs.add(shares.swapaxes(0, 1).reshape(-1, samples).clip(1e-300))
        cuts = self._of("cut").astype(float)
        first = inputs.add(cuts[0] - latent.location[:, :samples])
        log_gaps = inputs.add(np.log(np.diff(cuts, axis=0).clip(1e-300)))
        return regression_shares(LINKS[spec.link], first, log_gaps) + 1e-300

    @cached_property
    def _cases(self) -> tuple[Cases, Cases | None]:
        """The children with the effects of their fitted groups, and with those of any new ones."""
        assert self.covariates is not None and self.design.regression is not None
        encoded, fitted = self.covariates, self.design.regression
        values = {variable.name: self.values[variable.name] for variable in fitted.variables}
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

    def answer_probabilities(self, task: int, asked: Ints) -> Floats:
        """Return the posterior mean of P(answer | question, state), as (states, asked, answers)."""
        states, answers = len(self.design.spec.stage_of_state), len(self.design.rules[task].answers)
        means = np.empty((states, len(asked), answers))
        for column, question in enumerate(asked):
            drawn = answer_chances(self.design, self.values, task, question[None])
            means[:, column] = drawn[:, 0].mean(axis=-1)
        return means

    @cached_property
    def predicted(self) -> list[Floats]:
        """For each task, `answer_probabilities` of the questions that these children were asked."""
        design = self.design
        fitted = zip(design.rules, design.counts.questions, strict=True)
        entries = sum(rule.table[:, 0].size * len(asked) for rule, asked in fitted)
        thinned = self.thinned(int(np.clip(_MOST_PREDICTED // entries, 4, _PREDICTING_DRAWS)))
        return [
            thinned.answer_probabilities(task, asked).clip(_LEAST_CHANCE)
            for task, asked in enumerate(self.counts.questions)
        ]

    def information(self, candidates: list[tuple[int, int]]) -> Floats:
        """Return the bits that each (task, question) is expected to tell about each child's stage.

        This is the mutual information of stage and answer, with the parameters averaged out.
        """
        stages = len(self.design.spec.stages)
        bits = np.empty((len(self.counts.net), len(candidates)))
        for block in self.blocks():
            shares = np.ascontiguousarray(self._states_by_draw(block).swapaxes(0, 1))
            for column, (task, question) in enumerate(candidates):
                chances = answer_chances(self.design, self.values, task, np.array([question]))
                by_state = shares @ chances[:, 0].swapaxes(1, 2) / shares.shape[2]
                joint = by_stage(by_state.swapaxes(0, 1), stages).swapaxes(0, 1)
                apart = joint.sum(axis=0) * joint.sum(axis=2, keepdims=True)
                ratio = np.divide(joint, apart, np.ones_like(joint), where=joint > 1e-150)
                bits[block, column] = (joint * np.log2(ratio)).sum(axis=(0, 2))
        return bits.clip(0)


def _encoded(design: StageDesign, covariates: pd.DataFrame) -> Encoded | None:
    return None if design.regression is None else design.regression.encoding.encode(covariates)

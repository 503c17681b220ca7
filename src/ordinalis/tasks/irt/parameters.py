"""The parameters of a questionnaire's model, and the curves and populations that they describe.

    location = loading[item] * ratio * trait[person] + shift

A curve is an item's chances at each value of its trait. Every item has one, with ratio 1 and shift
0, and another for each group in which it is freed from those values.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordinalis.arrays import Bools, Floats, Ints
from ordinalis.engine.functions import exp, inverse_root, log
from ordinalis.engine.graph import Node, concatenate, total
from ordinalis.engine.program import Graph, Program
from ordinalis.model.density.cut_sets import CutValues, Sets, positions_within
from ordinalis.model.priors.lkj import Triangle
from ordinalis.model.variables import Variable
from ordinalis.tasks.irt.questionnaire import Questionnaire

Values = Mapping[str, Floats]  # by variable, with samples along the last axis

_LEAST_GAP = 1e-12  # what subtraction leaves of the gap around a level that nobody chose


@dataclass(frozen=True)
class Parameters:
    """The parameters as nodes of a graph."""

    loading: Node
    cuts: CutValues
    shift: Node  # of each curve
    ratio: Node
    mean: Node  # (groups, traits)
    log_sd: Node
    factor: Triangle  # Cholesky's, of the traits' correlations

    def populations(self) -> tuple[Node, Node]:
        """Return each group's normal distribution of the traits, and the log of its normaliser.

        A distribution is in natural form: precision @ mean, followed by the precision.
        """
        size = len(self.factor)
        groups = self.mean.size // size
        inverse = _inverse(self.factor)
        of_correlations = concatenate(
            total(inverse[k][i] * inverse[k][j] for k in range(max(i, j), size))
            for i, j in np.ndindex(size, size)
        )
        log_determinant = total(log(self.factor[i][i]) for i in range(size))
        row, column = np.divmod(np.arange(size * size), size)
        natural, normalisers = [], []
        for group in range(groups):
            own = slice(group * size, (group + 1) * size)
            mean, log_sd = self.mean[own], self.log_sd[own]
            precision = of_correlations * exp(-log_sd[row] - log_sd[column])
            rows = (precision[i * size : (i + 1) * size] for i in range(size))
            weighted = concatenate(each.dot(mean) for each in rows)
            natural += [weighted, precision]
            spread = log_sd.sum() + log_determinant + size / 2 * np.log(2 * np.pi)
            normalisers.append(weighted.dot(mean) * 0.5 + spread)
        return concatenate(natural), concatenate(normalisers)


def _inverse(factor: Triangle) -> Triangle:
    """Invert a lower triangular matrix with a positive diagonal."""
    inverse: list[list[Node]] = []
    for i, row in enumerate(factor):
        diagonal = inverse_root(row[i] * row[i])
        left = (-total(row[k] * inverse[k][j] for k in range(j, i)) * diagonal for j in range(i))
        inverse.append([*left, diagonal])
    return inverse


@dataclass(frozen=True, eq=False)
class Measurement:
    """A questionnaire, and where its items may function differently."""

    questionnaire: Questionnaire
    freed: Bools  # (2, items, groups): the shifts, then the ratios. Never in the reference group.
    group_shares: Floats  # of the people

    @cached_property
    def curve_of(self) -> Ints:
        """(items, groups + 1): the curve that each group meets, and then an unknown group."""
        items, groups = self.freed.shape[1:]
        curve = np.tile(np.arange(items)[:, None], groups + 1)
        own = np.nonzero(self.freed.any(axis=0))
        curve[own] = items + np.arange(len(own[0]))
        return curve

    @cached_property
    def item_of_curve(self) -> Ints:
        return np.r_[np.arange(self.freed.shape[1]), np.nonzero(self.freed.any(axis=0))[0]]

    @cached_property
    def first_row(self) -> Ints:
        """Each curve's first row in `log_chances`, and then the number of rows."""
        return np.r_[0, np.cumsum(self.questionnaire.sets.levels[self.item_of_curve])]

    def freed_curves(self, kind: int) -> Ints:
        """Return the curve of each free shift (kind 0) or ratio (kind 1)."""
        return self.curve_of[:, :-1][self.freed[kind]]

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        form = self.questionnaire
        cuts = tuple(f"{i.name}, {cut}" for i in form.items for cut in i.scale.boundaries)
        variables = [
            Variable("loading", ("item",), (form.names,)),
            Variable("cut", ("item_boundary",), (cuts,)),
            Variable("baseline_trait", ("trait",), (form.traits,)),
        ]
        if len(form.traits) > 1:
            dims, ones = ("trait", "other_trait"), np.eye(len(form.traits), dtype=bool)
            square = (form.traits, form.traits)
            variables.append(
                Variable("correlation", dims, square, constant=ones, domain="correlation")
            )
        if len(form.groups) > 1:
            dims, labels = ("group", "trait"), (form.groups, form.traits)
            variables.append(Variable("trait_mean", dims, labels))
            variables.append(Variable("trait_sd", dims, labels, domain="positive"))
        for name, freed in zip(("shift", "loading_ratio"), self.freed, strict=True):
            if freed.any():
                pairs = tuple(f"{form.names[i]}, {form.groups[g]}" for i, g in np.argwhere(freed))
                variables.append(Variable(name, (f"{name}_of",), (pairs,)))
        return tuple(variables)

    def log_chances(self, parameters: Parameters, nodes: Floats) -> Node:
        """Return the log chance of each level of each curve at each node, as (rows, nodes)."""
        own, values = self.questionnaire.sets, parameters.cuts
        curve = np.repeat(np.arange(len(self.item_of_curve)), len(nodes))
        item = self.item_of_curve[curve]
        sets = Sets(own.levels[item])
        slope = parameters.loading[self.item_of_curve] * parameters.ratio
        location = slope[curve] * np.resize(nodes, len(curve)) + parameters.shift[curve]
        cuts = values.cuts[own.first[item][sets.set_of_cut] + sets.position]
        gap = (own.first[item] - item)[sets.set_of_gap] + positions_within(sets.levels - 2)
        log_gaps = None if values.log_gaps is None else values.log_gaps[gap]
        met = CutValues(sets, cuts - location[sets.set_of_cut], values.gaps[gap], log_gaps)
        by_node = self.questionnaire.family.log_probabilities(met)
        row = self.first_row[curve][sets.set_of_level] + positions_within(sets.levels)
        return by_node[np.argsort(row, kind="stable")]

    def chances(self, values: Values, nodes: Floats) -> Floats:
        """Return the chances of `log_chances` in each sample, as (samples, rows, nodes)."""
        point, parameters, points = self.given(values)
        table = Program(Graph(point, output=self.log_chances(parameters, nodes))).output(points)
        return np.exp(table.reshape(len(points), -1, len(nodes)))

    def group_moments(self, values: Values) -> tuple[Floats, Floats]:
        """Return the traits' means and sds as (groups + 1, traits, samples), everyone's last."""
        shape = (1, len(self.questionnaire.traits), values["loading"].shape[-1])
        mean, sd = values.get("trait_mean", np.zeros(shape)), values.get("trait_sd", np.ones(shape))
        overall = np.sqrt(np.tensordot(self.group_shares, mean**2 + sd**2, 1))
        return np.concatenate([mean, np.zeros(shape)]), np.concatenate([sd, overall[None]])

    def given(self, values: Values) -> tuple[Node, Parameters, Floats]:
        """Return the input of a graph, the parameters within it, and its value in each sample."""
        form, samples = self.questionnaire, values["loading"].shape[-1]
        sets, size = form.sets, len(form.traits)
        shift, ratio = (np.full((len(self.item_of_curve), samples), at) for at in (0.0, 1.0))
        shift[self.freed_curves(0)] = values.get("shift", 0)
        ratio[self.freed_curves(1)] = values.get("loading_ratio", 1)
        gaps = np.maximum(np.diff(values["cut"], axis=0)[sets.cut_below], _LEAST_GAP)
        mean, sd = self.group_moments(values)
        correlation = values.get("correlation", np.ones((1, 1, samples)))
        arrays = [values["loading"], values["cut"], gaps, np.log(gaps), shift, ratio, mean]
        arrays += [np.log(sd), np.linalg.cholesky(correlation.T).transpose(1, 2, 0)]
        rows = [each.reshape(-1, samples) for each in arrays]
        ends = np.cumsum([len(each) for each in rows])
        point = Node(int(ends[-1]))
        loading, cuts, gap, log_gap, shifts, ratios, means, log_sds, lower = (
            point[end - len(each) : end] for each, end in zip(rows, ends, strict=True)
        )
        factor = [[lower[i * size + j] for j in range(i + 1)] for i in range(size)]
        cut_values = CutValues(sets, cuts, gap, log_gap if form.family.ordered else None)
        parameters = Parameters(loading, cut_values, shifts, ratios, means, log_sds, factor)
        return point, parameters, np.concatenate(rows).T

"""Coordinates for group effects that follow their spread (Kleppe's dynamic rescaling, 2019).

Near the mode the likelihood of a level's effects is about normal, and so is their prior given the
hyperparameters. The effects are their conditional mean plus their conditional spread times a new
coordinate. That is the centred form where a level has much data, and the non-centred form where it
has little. It is an exact change of variables, so a poor approximation costs only time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ordinalis.arrays import Floats, Ints
from ordinalis.engine.graph import Node, Operand, View, concatenate
from ordinalis.engine.linear import Linear, matmul
from ordinalis.engine.program import Graph
from ordinalis.inference.curvature import Curvature, Root, Structure, covariance_root
from ordinalis.inference.reparameterisations.conditional import (
    PopulationPriors,
    conditional_effects,
    proper,
)
from ordinalis.model.density.target import Population, Target

_ABSORBED = 0.9  # the share of a direction's precision that global coordinates can take over
_WEAK_TIE = 0.05  # the share of a parent's precision that its children must explain to matter
_LEAST_PRECISION = 1e-3


@dataclass(eq=False)
class _Member:
    """A population, with what is known of it at the mode."""

    population: Population
    prior: Floats  # its precision, (terms, terms)
    together: bool  # few enough levels to be taken as one vector
    precision: Floats  # (levels, terms, terms)
    # For each coarser population that it is nested in: each level's parent, and their cross term.
    ties: dict["_Member", tuple[Ints, Floats]] = field(default_factory=dict)
    effects: Sequence[Node] = ()
    net_moves: Sequence[Node] = ()  # of each term, once a child has asked


def _parents(child: Population, parent: Population) -> Ints | None:
    """Return the parent level of each of the child's levels, if there is just one."""
    if child.level is None or parent.level is None:
        return None
    parents = np.zeros(child.index.shape[1], dtype=np.intp)
    parents[child.level] = parent.level
    return parents if (parents[child.level] == parent.level).all() else None


def _sums(size: int, index: Ints, matrices: Floats) -> Floats:
    sums = np.zeros((size, *matrices.shape[1:]))
    np.add.at(sums, index, matrices)
    return sums


def _integrate_out_children(members: Sequence[_Member], mode: Curvature) -> None:
    """Tie each member to those it is nested in, and make their precisions marginal over it.

    Pupils' effects can make up for their school's, so the data say much less about a school than
    they do with its pupils held still.
    """
    for position, child in enumerate(members):
        for parent in members[: position * (not child.together)]:
            if (parents := _parents(child.population, parent.population)) is not None:
                rows, columns = child.population.index.T, parent.population.index.T[parents]
                child.ties[parent] = parents, np.nan_to_num(mode.between(rows, columns))
    for child in reversed(members):
        if not child.ties:
            continue
        child.precision = proper(child.precision, child.prior)
        inverse = np.linalg.inv(child.precision)
        for parent, (parents, cross) in list(child.ties.items()):
            taken, size = cross.swapaxes(1, 2) @ inverse, len(parent.precision)
            explained = _sums(size, parents, taken @ cross)
            # Of the data's precision alone: at a small sd the prior's would hide any tie.
            known = np.einsum("jaa->ja", parent.precision - parent.prior).clip(min=_LEAST_PRECISION)
            if np.mean((np.einsum("jaa->ja", explained) / known).clip(max=1)) < _WEAK_TIE:
                del child.ties[parent]
                continue
            parent.precision = parent.precision - explained
            for elder in [each for each in parent.ties if each in child.ties]:
                elders, own = parent.ties[elder]
                parent.ties[elder] = (
                    elders,
                    own - _sums(size, parents, taken @ child.ties[elder][1]),
                )


class _Rescaling:
    """Builds the map from standard coordinates to the model's, around one conditional mode."""

    def __init__(self, target: Target, mode: Curvature, *, searching: bool) -> None:
        self.point, self.mode, self.searching = target.density.point, mode, searching
        self.dense = mode.structure.dense
        self.place = np.full(self.point.size, -1)
        self.place[self.dense] = np.arange(len(self.dense))
        effects = [population.index.ravel() for population in target.populations]
        self.globals = self.dense[~np.isin(self.dense, np.concatenate(effects))]
        self.shift: Node | None = None  # of the dense coordinates' mode, given the effects so far
        self.open = np.ones(len(self.dense), dtype=bool)
        self.marginal: Floats | None = None
        self.effects: dict[int, Node] = {}
        self.terms: list[Node] = []

    def _marginal_precision(self) -> Floats:
        """Return the precision of the dense coordinates, with the blocks integrated out."""
        if self.marginal is None:
            self.marginal, structure = self.mode.among(self.dense), self.mode.structure
            if structure.blocks:
                blocks = Structure(structure.size, self.dense[:0], structure.blocks)
                coupling = self.mode.response[: len(self.dense)]
                absorbed = Root(self.mode, blocks).solve(coupling, tolerance=0.01) @ coupling.T
                self.marginal = self.marginal - (absorbed + absorbed.T) / 2
        return self.marginal

    def _centre(self, index: Ints) -> Operand:
        centre = self.mode.point[index]
        if self.shift is None or self.place[index[0]] < 0:
            return centre
        return self.shift[self.place[index]] + centre

    def _add(self, member: _Member, precision: Floats, centre: Sequence[Operand]) -> list[Node]:
        effects, jacobian = conditional_effects(
            self.point,
            member.population,
            member.prior,
            precision,
            centre,
            in_eigenbasis=member.together,
        )
        self.terms += jacobian
        return effects

    def _keep(self, member: _Member, effects: Sequence[Node]) -> None:
        index, member.effects = member.population.index, effects
        self.effects |= {int(row[0]): u for row, u in zip(index, effects, strict=True)}
        if self.place[index[0, 0]] >= 0:
            self.open[self.place[index.ravel()]] = False

    def _net_move(self, member: _Member, term: int) -> Node:
        """Return how far effects lie from their mode, less what global coordinates make up for.

        All schools may rise together with the cuts, by far more than the data would let any one
        rise alone, and their pupils then have nothing to make up.
        """
        index, prior = member.population.index[term], member.prior[term, term]
        moved, rest = member.effects[term] - self.mode.point[index], self.globals
        precision = self.mode.among(index[:, None]).ravel()
        # What others can make up for depends on the data's precision alone. But the search for the
        # centre holds them still while it averages, and would then be trapped at a small sd.
        own = np.sqrt(np.maximum(precision - (0 if self.searching else prior), 0.01 * prior))
        root = covariance_root(self.mode.among(rest))
        shared = np.nan_to_num(self.mode.between(index, rest) / own[:, None] @ root)
        directions, sizes, partners = np.linalg.svd(shared, full_matrices=False)
        if not (kept := sizes**2 > _ABSORBED).any():
            return moved
        along = matmul(directions[:, kept].T * own, moved)
        if not member.together:  # or they follow it already
            response = np.zeros((len(self.dense), along.size))
            response[self.place[rest]] = -root @ partners[kept].T * sizes[kept]
            self.shift = Linear(len(self.dense), matrices=[(along, response)], base=self.shift)
        back = directions[:, kept] * -np.minimum(sizes[kept] ** 2, 1) / own[:, None]
        return Linear(moved.size, matrices=[(along, back)], base=moved)

    def add_level_by_level(self, member: _Member) -> None:
        centre = [self._centre(row) for row in member.population.index]
        for parent, (parents, cross) in member.ties.items():
            response = -np.linalg.solve(member.precision, cross)
            terms = range(len(parent.effects))
            parent.net_moves = parent.net_moves or [self._net_move(parent, b) for b in terms]
            for b, net_move in enumerate(parent.net_moves):
                inherited = net_move[parents]
                for a, slope in enumerate(response[:, :, b].T):
                    centre[a] = inherited * slope + centre[a]
        self._keep(member, self._add(member, member.precision, centre))

    def add_together(self, member: _Member) -> None:
        """Add few exchangeable levels, in the eigenbasis of their marginal precision.

        Their mean, and any contrast that a fixed effect can mimic, is then a direction that the
        data leave to the prior, and the other coordinates move to make up for it.
        """
        population = member.population
        (terms, levels), own = population.index.shape, self.place[population.index.ravel()]
        self.open[own] = False
        rest, whole = np.flatnonzero(self.open), self._marginal_precision()
        root, cross = covariance_root(whole[rest][:, rest]), whole[rest][:, own]
        response = np.zeros((len(self.dense), len(own)))
        response[rest] = -root @ (root.T @ cross)
        marginal = np.nan_to_num(whole[own][:, own] + cross.T @ response[rest])
        # Variances are summed, not precisions, so that one term's data hide no other's lack of any.
        spread = covariance_root(marginal).reshape(terms, levels, -1)
        basis = np.linalg.eigh(np.einsum("a,aik,ajk->ij", member.prior.diagonal(), spread, spread))[
            1
        ]
        marginal = marginal.reshape(terms, levels, terms, levels)
        precision = np.einsum("ik,aibk->kab", basis, marginal @ basis)
        centre = [self._centre(row) for row in population.index]
        turned = [matmul(basis.T, c) if isinstance(c, Node) else basis.T @ c for c in centre]
        effects = [matmul(basis, u) for u in self._add(member, precision, turned)]
        self._keep(member, effects)
        moved = concatenate(u - c for u, c in zip(effects, centre, strict=True))
        self.shift = Linear(len(self.dense), matrices=[(moved, response)], base=self.shift)

    def graph(self) -> Graph:
        pieces: list[Node] = []
        end = 0
        for start, effects in sorted(self.effects.items()):
            pieces += [View(self.point, end, start - end), effects]
            end = start + effects.size
        output = concatenate([*pieces, View(self.point, end, self.point.size - end)])
        if self.shift is not None:
            rest = np.flatnonzero(self.open)
            entries = [(self.shift, self.dense[rest], rest, np.ones(len(rest)))]
            output = Linear(output.size, entries=entries, base=output)
        return Graph(self.point, self.terms, output=output)


def rescaling_map(
    target: Target, mode: Curvature, priors: PopulationPriors, *, searching: bool
) -> Graph:
    """Return the map from standard coordinates to the effects, around one conditional mode."""
    rescaling, members = _Rescaling(target, mode, searching=searching), []
    for population, prior in zip(target.populations, priors.precisions(mode.point), strict=True):
        together = rescaling.place[population.index[0, 0]] >= 0
        members.append(_Member(population, prior, together, mode.among(population.index.T)))
    # Coarse groupings go first, since finer ones can make up for them and not the reverse.
    members.sort(key=lambda member: (not member.together, len(member.precision)))
    _integrate_out_children(members, mode)
    for member in members:
        (rescaling.add_together if member.together else rescaling.add_level_by_level)(member)
    return rescaling.graph()

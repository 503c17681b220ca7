"""The variables of a ranking beyond those of its regression: their density, and their draws."""

from dataclasses import dataclass, field, replace

import numpy as np

from ordinalis.arrays import Ints
from ordinalis.engine.functions import exp, log
from ordinalis.engine.graph import Node
from ordinalis.model.density.target import FEW_LEVELS, Builder, Population, coordinates_of
from ordinalis.model.design import Design
from ordinalis.model.priors.normal import HalfNormal
from ordinalis.model.priors.scalars import scalars
from ordinalis.model.variables import Variable
from ordinalis.posterior.draws import Draws
from ordinalis.tasks.rank.roles import Roles, codes, label_count

_START_SD = 0.2


@dataclass
class Departures:
    """A density under construction, and the variables that it has beyond those of its design."""

    builder: Builder
    design: Design
    roles: Roles
    variables: list[Variable] = field(default_factory=list)

    def report(self, variable: Variable, node: Node) -> None:
        self.variables.append(variable)
        self.builder.reported[variable.name] = node

    def positions(self, items: Ints) -> Ints:
        """Return where each cell's item lies among `items`, counting from 1; 0 if it is absent."""
        position = np.zeros(label_count(self.design.cells, self.roles.item), dtype=np.intp)
        position[items] = 1 + np.arange(len(items))
        return position[codes(self.design.cells, self.roles.item)]

    def item_effects(self, sd_name: str, prior: HalfNormal, items: Ints, terms: int) -> Node:
        """Return new normal effects, term after term, for some items. All share one new sd."""
        builder = self.builder
        sd = scalars(builder, [prior], np.array([_START_SD]), positive=True, hyper=True)
        self.report(Variable(sd_name, (), ()), sd)
        effects, log_sd = builder.claim(np.zeros(terms * len(items))), log(sd)
        builder.add(effects.dot(effects) * (exp(-2.0 * log_sd) * -0.5), log_sd * -effects.size)
        index = coordinates_of(effects).reshape(terms, -1)
        level = np.maximum(self.positions(items) - 1, 0)
        for row in index:
            builder.populations.append(Population(row[None], [[sd]], level, on_scale=False))
        if effects.size > FEW_LEVELS:
            everyone = len(items) == label_count(self.design.cells, self.roles.item)
            builder.by_level(("group", self.roles.item) if everyone else sd_name, index)
        return effects


def split_draws(draws: Draws, count: int) -> tuple[Draws, Draws | None]:
    """Return the draws of the regression's `count` variables, and of any that follow them."""

    def only(variables: tuple[Variable, ...]) -> Draws:
        values = {variable.name: draws.samples.values[variable.name] for variable in variables}
        return replace(draws, variables=variables, samples=replace(draws.samples, values=values))

    rest = draws.variables[count:]
    return only(draws.variables[:count]), only(rest) if rest else None


def joined_draws(regression: Draws, departures: Draws | None) -> Draws:
    """Invert `split_draws`."""
    if departures is None:
        return regression
    values = {**regression.samples.values, **departures.samples.values}
    variables = regression.variables + departures.variables
    samples = replace(regression.samples, values=values)
    return replace(regression, variables=variables, samples=samples)

"""From a design to the maximum of its likelihood, with its tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ordinalis.arrays import Floats
from ordinalis.errors import IdentifiabilityError
from ordinalis.inference.mle import Maximum, find_maximum
from ordinalis.inference.sampling import blas
from ordinalis.model.assembly import ordinal_target
from ordinalis.model.design import Design
from ordinalis.model.identifiability import check_identifiability
from ordinalis.model.tables import Values
from ordinalis.model.terms.group import GroupTerm
from ordinalis.tasks.mle.estimates import critical_value, element_table, tabulate, wald_table
from ordinalis.tasks.mle.groups.climb import MarginalLikelihood
from ordinalis.tasks.mle.groups.conditional import without_groups
from ordinalis.tasks.mle.groups.effects import Effects
from ordinalis.tasks.mle.groups.marginal import Marginal
from ordinalis.tasks.mle.scope import MAX_NODES, chosen_nodes, require_scope
from ordinalis.tasks.mle.uncertainty import (
    NormalApproximation,
    effect_errors,
    sandwich_root,
    values_at,
    values_with_groups,
)
from ordinalis.words import listed

_FEW_ANSWERS = 4  # for each effect; with fewer, the integrand is far from normal


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """All that a maximum-likelihood fit holds."""

    design: Design
    estimates: pd.DataFrame
    log_likelihood: float
    n_parameters: int  # the free ones: pinned and tied cuts add rows to `estimates`, but none here
    notes: tuple[str, ...]
    nodes: int | None  # of the quadrature; 1 for Laplace's approximation; None without groups
    interval: float
    _problems: tuple[str, ...]
    _values: Values  # the estimates, as one sample of each variable
    _effect_errors: Floats
    _draw: Callable[[], Values]  # from their normal approximation

    @property
    def group_effects(self) -> pd.DataFrame:
        """Each group's conditional modes, with the columns of `estimates`.

        Their errors take the parameters as known. Rows are named like `effect_judge[4, Intercept]`.
        """
        effects = [grouping.effect for grouping in self.design.encoding.groupings]
        variables = {variable.name: variable for variable in self.design.variables}
        names = [name for effect in effects for name in variables[effect].element_names()]
        modes = np.concatenate([[], *(self._values[effect].ravel() for effect in effects)])
        reach = np.outer([-1, 1], critical_value(self.design, self.interval) * self._effect_errors)
        index = pd.Index(names, name="parameter")
        return wald_table(modes, self._effect_errors, modes + reach, index)


def maximise_likelihood(design: Design, nodes: int | None, interval: float) -> Fitted:
    """Check a design, and fit it."""
    require_scope(design)
    nodes = chosen_nodes(design, nodes)
    # BLAS's threads would spin between our small calls, and could change the last bits.
    with blas().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        findings = check_identifiability(without_groups(design), maximum_likelihood=True)
        if fatal := [finding.text for finding in findings if finding.fatal]:
            raise IdentifiabilityError("\n".join(fatal))
        fitted = _maximise(design, nodes, interval)
    return replace(fitted, notes=(*(finding.text for finding in findings), *fitted.notes))


def _maximise(design: Design, nodes: int | None, interval: float) -> Fitted:
    elements = element_table(design)
    positions = elements["position"].to_numpy()
    signed = positions[elements["is_ordered"].to_numpy(bool)]
    singular: list[GroupTerm] = []
    modes: Floats = np.zeros(0)
    errors, problems = modes, []
    effects = Effects(design) if design.encoding.groupings else None
    if effects is not None:
        marginal = Marginal(design, effects)
        likelihood = MarginalLikelihood(marginal)
        found = _settled(likelihood.maximise(nodes, positions, signed), elements, design)
        point, errors = found.point, effect_errors(marginal, found.point)
        nodes, modes = marginal.nodes, marginal.modes
        values = values_with_groups(marginal, point, point[None], modes[:, None])
        singular = effects.singular(point[marginal.size :])
        if not likelihood.has_enough_nodes:
            problems.append(f"The quadrature has not settled with {MAX_NODES} nodes.")
    else:
        target, nodes = ordinal_target(design), None
        found = _settled(find_maximum(target, positions, signed), elements, design)
        values = values_at(target, found.point[None])
        if design.cells.sample is not None:
            found = replace(found, root=sandwich_root(design, target, found.point, found.root))
    pair = found.estimate, found.standard_error
    estimates, notes = tabulate(design, elements, pair, singular, interval)
    return Fitted(
        design,
        estimates,
        found.log_likelihood,
        len(found.point),
        (*notes, *(_sparse_groups(design) if nodes == 1 else ())),
        nodes,
        interval,
        tuple(problems),
        values,
        errors,
        NormalApproximation(design, found.point, found.root, effects, modes).draw,
    )


def _settled(found: Maximum, elements: pd.DataFrame, design: Design) -> Maximum:
    if len(found.unsettled):
        hint = ""
        if design.encoding.groupings and design.spec.likelihood.link.has_heavy_tails:
            hint = " With this link, a small group's effect may also have two modes."
        raise IdentifiabilityError(
            "Newton's method found no single, finite maximum: the likelihood is flat, or keeps "
            f"rising, along {listed(elements.index[found.unsettled].tolist())}. Simplify the "
            "model, merge rare levels, or use od.fit, whose priors keep every estimate finite."
            + hint
        )
    return found


def _sparse_groups(design: Design) -> list[str]:
    """Return a note on the groupings that suit Laplace's approximation least."""
    most = design.cells.count.sum() / _FEW_ANSWERS
    names = [repr(g.name) for g in design.encoding.groupings if len(g.levels) * len(g.terms) > most]
    note = (
        f"There are fewer than {_FEW_ANSWERS} answers for each effect of {listed(names)}, so "
        "Laplace's approximation may put the sds too low. od.fit needs no such approximation."
    )
    return [note] if names else []

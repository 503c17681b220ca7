"""What a fit needs in order to predict: its encoding, and some of its draws."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ordinalis.arguments import require_whole
from ordinalis.errors import OrdinalisError
from ordinalis.inference.convergence import Statistics
from ordinalis.io.values import listing
from ordinalis.model.encoding import Encoding
from ordinalis.posterior.core.thinning import evenly_spaced
from ordinalis.posterior.draws import Draws
from ordinalis.posterior.saving.stored_encoding import pack_encoding, unpack_encoding


def without_groups(encoding: Encoding, columns: Collection[str]) -> Encoding:
    """Return an encoding that knows no label of these columns: all their groups are new to it."""
    spec, groupings = encoding.spec, encoding.groupings
    # These could not be predicted without their labels.
    needed = {*spec.predictors, spec.cuts.group_column}
    needed |= {name for each in groupings if not each.has_population for name in each.label_columns}
    for term in (term for term in encoding.terms if term not in groupings):
        needed.update(term.group_columns(spec.location_terms), term.group_columns(spec.scale_terms))
    choices = [name for name in spec.groups if name not in needed]
    if wrong := [name for name in columns if name not in choices]:
        raise OrdinalisError(
            f"Cannot forget {listing(wrong)}. `forget` takes columns that only label group terms, "
            f"as in (1 | id). This model has {listing(choices) or 'none'}."
        )
    stand_ins: dict[int, Any] = {
        id(each): replace(each, levels=())
        for each in groupings
        if not set(columns).isdisjoint(each.label_columns)
    }
    categories = {name: () if name in columns else own for name, own in encoding.categories.items()}
    return unpack_encoding(
        *pack_encoding(encoding, stand_ins | {id(encoding.categories): categories})
    )


def slim_draws(draws: Draws, most: int, encoding: Encoding) -> Draws:
    """Return up to `most` draws of the groups that `encoding` knows, with the run's checks."""
    require_whole("draws", most, draws.chains)
    kept, diagnosis = evenly_spaced(draws.draws, most // draws.chains), draws.diagnosis
    effects = {each.effect for each in encoding.groupings}
    forgotten = {each.effect for each in encoding.groupings if not each.levels}
    variables, values, statistics = [], {}, dict(diagnosis.statistics)
    for variable in draws.variables:
        name, own = variable.name, draws.samples.values[variable.name][..., kept]
        if name in forgotten:
            variable, own = encoding.parameters[name].variable, own[:0].copy()
            statistics[name] = Statistics(*np.zeros((len(Statistics._fields), 0)))
        variables.append(variable)
        values[name] = np.ascontiguousarray(own, dtype=np.float32 if name in effects else None)
    problems = diagnosis.problems
    if forgotten:  # a finding may name one of their groups
        problems = tuple(
            replace(each, finding=f"The full fit failed the check {each.kind!r}.", parameters=())
            for each in problems
        )
    return replace(
        draws,
        variables=tuple(variables),
        samples=replace(draws.samples, values=values, trajectories=None),
        diagnosis=replace(diagnosis, statistics=statistics, problems=problems),
    )

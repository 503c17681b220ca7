"""The prior of every parameter: the user's where given, and otherwise its part's default."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.errors import FormulaError
from ordinalis.model.priors.base import PRIORS, Prior, Quantity, require_suited
from ordinalis.model.registry import to_json
from ordinalis.model.variables import Variable
from ordinalis.words import abridged

_MOST_LINES = 8  # for one variable, when printing


class Element(NamedTuple):
    """What may have a prior of its own. Any of `aliases` also names it, the most specific first."""

    label: str
    aliases: tuple[str, ...]
    default: Prior | None


@dataclass(frozen=True)
class Parameter:
    """A variable of the posterior, as a part of the model declares it."""

    variable: Variable
    accepts: tuple[Quantity, ...] = ()  # none, if it takes no prior
    default: Prior | None = None  # where it takes one prior as a whole
    elements: tuple[Element, ...] | None = None  # where each may have its own
    # For a Dirichlet: the default for each number of shares that it must serve.
    default_by_size: Mapping[int, Prior] = field(default_factory=dict)
    drawn_from: tuple[str, ...] = ()  # for groups, the variables that describe their population

    @property
    def name(self) -> str:
        return self.variable.name


@dataclass(frozen=True)
class _Assigned:
    """The priors of one variable. `labels` is None where it takes one prior as a whole."""

    labels: tuple[str, ...] | None
    priors: tuple[Prior, ...]
    is_default: tuple[bool, ...]
    by_size: Mapping[int, Any]


@dataclass(frozen=True)
class Priors:
    """The priors of a model, by the name of their variable."""

    assigned: Mapping[str, _Assigned]

    def __contains__(self, name: str) -> bool:
        return name in self.assigned

    def of(self, name: str) -> Any:
        """Return a variable's one prior, or a tuple with one for each of its elements."""
        found = self.assigned[name]
        return found.priors[0] if found.labels is None else found.priors

    def each(self, name: str) -> tuple[Any, ...]:
        """Return a variable's priors as a tuple, which is empty if it has none."""
        return self.assigned[name].priors if name in self else ()

    def is_default(self, name: str, index: int = 0) -> bool:
        """Return whether an element's prior was left to the default."""
        return name not in self or self.assigned[name].is_default[index]

    def ensuring_variance(self, parameters: Iterable[Parameter]) -> list[str]:
        """Return the variables whose posteriors must have a variance, however long their tails.

        The chance of the answers is at most 1, so under proper priors a posterior has every moment
        that its prior has. The defaults all have a variance, in units that suit the data.
        """
        if not all(prior.is_proper for name in self.assigned for prior in self.each(name)):
            return []
        given = {name for name, found in self.assigned.items() if not all(found.is_default)}
        return [each.name for each in parameters if given.isdisjoint([each.name, *each.drawn_from])]

    def alpha(self, name: str, size: int) -> Floats:
        """Return a Dirichlet's concentrations. With separate cuts, `size` is one group's levels."""
        prior = self.assigned[name].by_size.get(size) or self.of(name)
        return np.array(np.broadcast_to(prior.alpha, size), dtype=float)

    def describe(self) -> list[tuple[str, str]]:
        """Return short (name, prior) pairs for printing. Elements that share a prior share one."""
        return [line for name, found in self.assigned.items() for line in _lines(name, found)]

    def to_json(self) -> dict[str, Any]:
        """Return every prior, the defaults included, as data that `json.dumps` accepts."""
        return {
            name: {
                "priors": [to_json(prior) for prior in found.priors],
                "by_size": [[size, to_json(prior)] for size, prior in found.by_size.items()],
            }
            for name, found in self.assigned.items()
        }

    def restored(self, stored: Mapping[str, Any]) -> "Priors":
        """Return these priors as `to_json` stored them, whatever the defaults are by now."""
        assigned = {}
        for name, found in self.assigned.items():
            priors = tuple(map(PRIORS.from_json, stored[name]["priors"]))
            if len(priors) != len(found.priors):
                raise FormulaError(f"The stored priors do not match {name!r}.")
            by_size = {size: PRIORS.from_json(prior) for size, prior in stored[name]["by_size"]}
            assigned[name] = replace(found, priors=priors, by_size=by_size)
        return Priors(assigned)

    def variable(self, parameter: Parameter) -> Variable:
        """Return a parameter's variable, with the elements that a prior fixes marked constant."""
        known = np.array([prior.is_known for prior in self.each(parameter.name)], dtype=bool)
        if not known.any():
            return parameter.variable
        return replace(parameter.variable, constant=known.reshape(parameter.variable.shape))


def _lines(name: str, found: _Assigned) -> list[tuple[str, str]]:
    sharing: dict[str, list[int]] = {}
    for index, prior in enumerate(found.priors):
        sharing.setdefault(str(prior), []).append(index)
    if found.labels is None or len(sharing) <= 1:
        return [(name, text) for text in sharing]
    # The user's own priors come first, so that they are the last to be summarised away.
    ordered = sorted(sharing.items(), key=lambda pair: found.is_default[pair[1][0]])
    shown = ordered if len(ordered) <= _MOST_LINES else ordered[: _MOST_LINES - 1]
    lines = []
    for text, members in shown:
        others = f" and {len(members) - 1:,} more" if len(members) > 1 else ""
        lines.append((f"{name}[{found.labels[members[0]]}]{others}", text))
    if rest := [index for _, members in ordered[len(shown) :] for index in members]:
        are_default = all(found.is_default[index] for index in rest)
        text = "defaults, each scaled to its column" if are_default else "as given, or defaults"
        lines.append((f"{name}, {len(rest):,} more", text))
    return lines


def split_key(key: str, variables: Iterable[str]) -> tuple[str, str | None] | None:
    """Return the variable that `key` names and the label in its brackets, or None if unknown."""
    # Longest first, since the name of a group may itself hold brackets.
    for name in sorted(variables, key=len, reverse=True):
        if key == name:
            return name, None
        if key.startswith(f"{name}[") and key.endswith("]"):
            return name, key[len(name) + 1 : -1]
    return None


def unknown_key(key: str, valid: list[str]) -> FormulaError:
    """Return the error for a key of `priors` that names nothing in the model."""
    close = get_close_matches(key, valid, n=1)
    shown = abridged(valid, most=40)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return FormulaError(f"priors has the unknown key {key!r}.{hint} The valid keys are: {shown}.")


def assign_priors(parameters: Sequence[Parameter], given: Mapping[str, Prior]) -> Priors:
    """Match the user's priors to the parameters, and fill in the rest."""
    takers = {each.name: each for each in parameters if each.accepts}
    by_variable: dict[str, dict[str | None, Prior]] = {name: {} for name in takers}
    for key, prior in given.items():
        if (found := split_key(key, takers)) is None:
            raise unknown_key(key, _valid_keys(takers.values()))
        name, label = found
        _require_valid(key, prior, takers[name], label, takers.values())
        by_variable[name][label] = prior
    return Priors(
        {
            name: _assigned(parameter, by_variable[name])
            for name, parameter in takers.items()
            if by_variable[name] or not parameter.drawn_from
        }
    )


def _require_valid(
    key: str, prior: Any, parameter: Parameter, label: str | None, takers: Iterable[Parameter]
) -> None:
    name, elements = parameter.name, parameter.elements
    if label is not None:
        if elements is None or not parameter.variable.dims:
            raise FormulaError(
                f"{name!r} takes one prior as a whole, so {key!r} is not a valid key."
            )
        if not any(label == each.label or label in each.aliases for each in elements):
            raise unknown_key(key, _valid_keys(takers))
    require_suited(key, prior, parameter.accepts)
    if parameter.variable.domain == "positive":
        lower, upper = prior.bounds
        if upper <= 0 or -np.inf < lower < 0:
            raise FormulaError(
                f"{prior} does not suit {key!r}, which is positive. For no variation between "
                "groups, leave them out of the model."
            )
    sizes = sorted(parameter.default_by_size)
    if sizes and isinstance(alpha := getattr(prior, "alpha", 0), tuple) and sizes != [len(alpha)]:
        what = "levels" if parameter.variable.dims[-1] in ("boundary", "level") else "steps"
        raise FormulaError(
            f"The prior on {name!r} has {len(alpha)} concentrations, but there are "
            f"{' or '.join(map(str, sizes))} {what}. Give one for each, or a single number for all."
        )


def _valid_keys(takers: Iterable[Parameter]) -> list[str]:
    keys = [each.name for each in takers]
    for each in takers:
        keys += [f"{each.name}[{e.label}]" for e in each.elements or () if e.label]
    return keys


def _assigned(parameter: Parameter, given: Mapping[str | None, Prior]) -> _Assigned:
    name = parameter.name
    if parameter.elements is None:
        if given:
            return _Assigned(None, (given[None],), (False,), {})
        by_size = parameter.default_by_size
        return _Assigned(None, (parameter.default or by_size[max(by_size)],), (True,), by_size)
    priors, is_default = [], []
    for each in parameter.elements:
        chosen = next((given[k] for k in (each.label, *each.aliases, None) if k in given), None)
        prior = chosen or each.default
        if prior is None:
            raise FormulaError(
                f"A prior on {name!r} replaces the population of all its terms, so "
                f"'{name}[{each.label}]' needs one too."
            )
        priors.append(prior)
        is_default.append(chosen is None)
    labels = tuple(each.label for each in parameter.elements)
    return _Assigned(labels, tuple(priors), tuple(is_default), {})

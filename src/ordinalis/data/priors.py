"""The prior of every parameter: the user's where given, and otherwise a default."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ordinalis.arrays import Floats
from ordinalis.data.defaults import LINK_WIDTH, Defaults, defaults_of
from ordinalis.data.encoding import Encoding
from ordinalis.data.terms.layout import Layout
from ordinalis.errors import FormulaError
from ordinalis.spec.cuts import PooledCuts, VaryingCuts
from ordinalis.spec.prior_keys import split_key, unknown_key
from ordinalis.spec.priors import (
    LKJ,
    Flat,
    HalfNormal,
    Normal,
    Prior,
    tagged,
    untagged,
)

_MOST_LINES = 8  # for one variable, when printing


@dataclass(frozen=True)
class _Element:
    """One element of a variable. Any of `aliases` also names it, the most specific first."""

    label: str
    aliases: tuple[str, ...]
    default: Prior | None


@dataclass(frozen=True)
class _Resolved:
    """The priors of one variable. `labels` is None where it takes one prior as a whole."""

    labels: tuple[str, ...] | None
    priors: tuple[Prior, ...]
    is_default: tuple[bool, ...]


@dataclass(frozen=True)
class Priors:
    """The priors of a model, by the name of their variable."""

    resolved: Mapping[str, _Resolved]
    populations: frozenset[str]  # the effects that are drawn from a population
    default_cuts: Mapping[int, Any]  # by the number of levels, which separate cuts may vary

    def __contains__(self, name: str) -> bool:
        return name in self.resolved

    def of(self, name: str) -> Any:
        """Return the priors of a variable.

        For `coef`, `scale_coef`, `sd_*`, `gap_coef` and `cut_spread`: a tuple with one for each
        element, in C order, which is empty if there are none. For `effect_*`: a tuple with one
        for each term, or None where the effects come from a population. For `cut`, `cut_base`,
        `cor_*` and `steps_*`: the one prior of the whole.
        """
        if name in self.populations:
            return None
        found = self.resolved[name]
        return found.priors[0] if found.labels is None else found.priors

    def is_default(self, name: str, index: int = 0) -> bool:
        """Return whether an element's prior was left to the default."""
        return name in self.populations or self.resolved[name].is_default[index]

    def alpha(self, name: str, size: int) -> Floats:
        """Return the Dirichlet concentrations of `cut`, `cut_base` or `steps_*`.

        `size` is the number of levels or steps. With separate cuts it is one group's own.
        """
        is_default_cut = name == "cut" and self.is_default(name)
        prior = self.default_cuts[size] if is_default_cut else self.of(name)
        return np.array(np.broadcast_to(prior.alpha, size), dtype=float)

    def to_json(self) -> dict[str, Any]:
        """Return every prior, the defaults included, as data that `json.dumps` accepts."""
        return {
            "variables": {name: list(map(tagged, r.priors)) for name, r in self.resolved.items()},
            "cuts": [[levels, tagged(prior)] for levels, prior in self.default_cuts.items()],
        }

    def restored(self, stored: Mapping[str, Any]) -> "Priors":
        """Return these priors as `to_json` stored them, whatever the defaults are by now."""
        resolved = {}
        for name, found in self.resolved.items():
            priors = tuple(untagged(each, Prior) for each in stored["variables"][name])
            if len(priors) != len(found.priors):
                raise FormulaError(f"The stored priors do not match {name!r}.")
            resolved[name] = replace(found, priors=priors)
        cuts = {levels: untagged(prior, Prior) for levels, prior in stored["cuts"]}
        return Priors(resolved, self.populations, cuts)

    def describe(self) -> list[tuple[str, str]]:
        """Return short (name, prior) pairs for printing. Elements that share a prior share one."""
        return [line for name, found in self.resolved.items() for line in _lines(name, found)]


def _lines(name: str, found: _Resolved) -> list[tuple[str, str]]:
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


_Slot = Prior | list[_Element]  # a variable's one default, or its elements


def _cut_slots(encoding: Encoding, defaults: Defaults) -> dict[str, _Slot]:
    spec = encoding.spec
    if isinstance(spec.cuts, PooledCuts):
        base = defaults.cut_base(len(encoding.levels))
        return {"cut_base": base, "cut_spread": [_Element("", (), HalfNormal(1))]}
    most = max(len(scale.labels) for scale in encoding.scales)
    slots: dict[str, _Slot] = {"cut": Flat() if spec.pinned else defaults.cut(most)}
    if isinstance(spec.cuts, VaryingCuts):
        # The cumulative family changes a gap's logarithm; the others add to the gap itself.
        width = 1.0 if spec.family == "cumulative" else 2.5 * LINK_WIDTH[spec.link]
        slots["gap_coef"] = [
            _Element(f"{c.name}, {gap}", (c.name, c.term), Normal(0, width * defaults.unit(c)))
            for c in encoding.varying.columns
            for gap in encoding.levels[1:-1]
        ]
    return slots


def _linear_slots(prefix: str, layout: Layout, defaults: Defaults) -> dict[str, _Slot]:
    on_scale = bool(prefix)
    level = defaults.level(on_scale)
    coefs = [
        _Element(
            c.name,
            (c.term,),
            defaults.coef(on_scale, level if c.carries_level else 0, defaults.unit(c)),
        )
        for c in layout.columns
    ]
    coefs += [_Element(term.name, (), defaults.coef(on_scale, 0, 1)) for term in layout.monotonic]
    slots: dict[str, _Slot] = {f"{prefix}coef": coefs}
    for grouping in layout.groupings:
        name, terms = grouping.name, grouping.terms
        slots[f"{prefix}sd_{name}"] = [
            _Element(c.name, (c.term,), defaults.sd(on_scale, defaults.unit(c))) for c in terms
        ]
        if any(len(block) > 1 for block in grouping.blocks):
            slots[f"{prefix}cor_{name}"] = LKJ(2)
        slots[f"{prefix}effect_{name}"] = [_Element(c.name, (c.term,), None) for c in terms]
    for term in layout.monotonic:
        slots[f"{prefix}steps_{term.column}"] = defaults.steps(len(term.levels) - 1)
    return slots


def resolve_priors(encoding: Encoding) -> Priors:
    """Match the spec's priors to the parameters, and fill in the rest."""
    defaults = defaults_of(encoding)
    slots = _cut_slots(encoding, defaults)
    for prefix in ("", "scale_"):
        slots |= _linear_slots(prefix, encoding.layout(prefix), defaults)
    given = _by_variable(encoding.spec.priors, slots)

    kinds = encoding.spec.variable_kinds
    populations = {name for name in slots if kinds[name] == "effect" and not given[name]}
    resolved = {}
    for name, slot in slots.items():
        kind = kinds[name]
        replaced = kind in ("sd", "cor") and given[name.replace(f"{kind}_", "effect_", 1)]
        if name not in populations and not replaced:
            resolved[name] = _resolve(name, slot, given[name])
    sizes = sorted({len(scale.labels) for scale in encoding.scales})
    priors = Priors(resolved, frozenset(populations), {size: defaults.cut(size) for size in sizes})
    _check_concentrations(priors, encoding)
    return priors


def _by_variable(
    priors: Mapping[str, Prior], slots: Mapping[str, _Slot]
) -> dict[str, dict[str | None, Prior]]:
    """Sort the given priors by variable, then by label; None labels the whole variable."""
    given: dict[str, dict[str | None, Prior]] = {name: {} for name in slots}
    valid: dict[str, set[str | None]] = {name: {None} for name in slots}
    for name, slot in slots.items():
        if priors and isinstance(slot, list):
            valid[name].update(key for each in slot for key in (each.label, *each.aliases) if key)
    for key, prior in priors.items():
        found = split_key(key, slots)
        if found is None or found[1] not in valid[found[0]] or slots[found[0]] == []:
            raise unknown_key(key, _valid_keys(slots))
        given[found[0]][found[1]] = prior
    return given


def _valid_keys(slots: Mapping[str, _Slot]) -> list[str]:
    keys = [name for name, slot in slots.items() if slot != []]
    for name, slot in slots.items():
        if isinstance(slot, list):
            keys += [f"{name}[{each.label}]" for each in slot if each.label]
    return keys


def _resolve(name: str, slot: _Slot, given: Mapping[str | None, Prior]) -> _Resolved:
    if not isinstance(slot, list):
        return _Resolved(None, (given.get(None, slot),), (None not in given,))
    priors, is_default = [], []
    for each in slot:
        chosen = next((given[k] for k in (each.label, *each.aliases, None) if k in given), None)
        prior = chosen or each.default
        if prior is None:
            raise FormulaError(
                f"A prior on {name!r} replaces the population of all its terms, so "
                f"'{name}[{each.label}]' needs one too."
            )
        priors.append(prior)
        is_default.append(chosen is None)
    return _Resolved(tuple(each.label for each in slot), tuple(priors), tuple(is_default))


def _check_concentrations(priors: Priors, encoding: Encoding) -> None:
    levels = [len(scale.labels) for scale in encoding.scales]
    sizes = {"cut": (levels, "levels"), "cut_base": (levels, "levels")}
    for prefix, layout in (("", encoding.location), ("scale_", encoding.scale)):
        for term in layout.monotonic:
            sizes[f"{prefix}steps_{term.column}"] = [len(term.levels) - 1], "steps"
    for name, (needed, what) in sizes.items():
        alpha = getattr(priors.of(name), "alpha", None) if name in priors else None
        if isinstance(alpha, Sequence) and set(needed) != {len(alpha)}:
            counts = " or ".join(map(str, sorted(set(needed))))
            raise FormulaError(
                f"The prior on {name!r} has {len(alpha)} concentrations, but there are {counts} "
                f"{what}. Give one for each, or a single number for all."
            )

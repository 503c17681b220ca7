"""An encoding in a slim file, which has no cells to learn it from again.

What the parts learnt is stored field by field, so a new kind of part needs no code here. Whatever
comes from the formula is stored as a reference into the spec. So a file can name no function, and
only those classes that describe a model.
"""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from ordinalis.formula.expressions import Call, Expression
from ordinalis.formula.parser import Factor, SpecialCall
from ordinalis.model.cuts.base import Cuts
from ordinalis.model.encoding import Encoding
from ordinalis.model.families.base import Family
from ordinalis.model.spec import ModelSpec
from ordinalis.posterior.saving.archive import expect, require

_FROM_THE_SPEC = (ModelSpec, Cuts, Family, Factor, SpecialCall, Call)
_HOMES = tuple(
    f"ordinalis.{home}"
    for home in (
        *("formula.coding", "formula.columns", "formula.expressions", "formula.factors"),
        *("formula.transforms", "io.levels.scales", "model.answer_scales", "model.cuts"),
        *("model.density.design_matrix", "model.encoding", "model.priors.defaults", "model.terms"),
    )
)


@cache
def _classes() -> dict[str, type]:
    """Return the records that a file may hold, by their bare names, so that they may move."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_HOMES)]
    found = (kind for module in modules for kind in vars(module).values() if isinstance(kind, type))
    return {
        kind.__name__: kind
        for kind in found
        if kind.__module__.startswith(_HOMES)
        and (is_dataclass(kind) or hasattr(kind, "_fields"))
        and not issubclass(kind, _FROM_THE_SPEC)
    }


def _parts_of(spec: ModelSpec) -> list[Any]:
    sides = spec.location_terms, spec.scale_terms, spec.varying_terms
    factors = [factor for side in sides for factor in side.factors]
    specials = [call for side in sides for call in side.calls]
    roots = [factor.expression for factor in factors] + [call.argument for call in specials]
    calls = [call for root in roots for call in _calls(root)]
    return [spec, spec.cuts, spec.likelihood, *factors, *specials, *calls]


def _calls(expression: Expression) -> Iterator[Call]:
    if isinstance(expression, Call):
        yield expression
        for argument in expression.arguments:
            yield from _calls(argument)


class _Packer:
    def __init__(self, spec: ModelSpec, stand_ins: Mapping[int, Any]) -> None:
        self.known, self.stand_ins = _parts_of(spec), stand_ins
        self.records: list[dict[str, Any]] = []
        self.arrays: dict[str, Any] = {}
        self._numbers: dict[int, int] = {}  # of the records, by identity, since parts share some

    def pack(self, value: Any) -> Any:
        value = self.stand_ins.get(id(value), value)
        if value is None or isinstance(value, str | int | float | np.generic):
            return value
        if isinstance(value, _FROM_THE_SPEC):
            return {"spec": self.known.index(value)}
        if _classes().get(type(value).__name__) is type(value):
            return {"record": self._number_of(value)}
        if isinstance(value, np.ndarray):
            self.arrays[name := f"learnt/{len(self.arrays)}"] = value
            return {"array": name}
        if isinstance(value, Mapping):
            return {"dict": [[self.pack(key), self.pack(each)] for key, each in value.items()]}
        if isinstance(value, slice):
            return {"slice": [value.start, value.stop]}
        if type(value) in (tuple, list):
            return {type(value).__name__: [self.pack(each) for each in value]}
        raise TypeError(f"A slim fit cannot hold a {type(value).__name__}.")

    def _number_of(self, record: Any) -> int:
        if id(record) not in self._numbers:
            names = getattr(record, "_fields", None) or [f.name for f in fields(record) if f.init]
            packed = {name: self.pack(getattr(record, name)) for name in names}
            self._numbers[id(record)] = len(self.records)
            self.records.append({"class": type(record).__name__, "fields": packed})
        return self._numbers[id(record)]


def pack_encoding(
    encoding: Encoding, stand_ins: Mapping[int, Any] | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return JSON and arrays. An object whose `id` is in `stand_ins` is stored as that one."""
    packer = _Packer(encoding.spec, stand_ins or {})
    packer.pack(encoding)
    return {"spec": encoding.spec.to_json(), "learnt": packer.records}, packer.arrays


def unpack_encoding(details: Mapping[str, Any], arrays: Mapping[str, Any]) -> Encoding:
    """Invert `pack_encoding`. A record refers only to earlier ones; the last is the whole."""
    known, records = _parts_of(ModelSpec.from_json(details["spec"])), list[Any]()

    def unpack(value: Any) -> Any:
        match value:
            case {"spec": int(number)}:
                return known[number]
            case {"record": int(number)}:
                return records[number]
            case {"array": str(name)}:
                return arrays[name]
            case {"dict": list(pairs)}:
                return {unpack(key): unpack(each) for key, each in pairs}
            case {"slice": [int(start), int(stop)]}:
                return slice(start, stop)
            case {"tuple": list(items)}:
                return tuple(map(unpack, items))
            case {"list": list(items)}:
                return list(map(unpack, items))
        return expect(value, str | int | float | None)

    for record in expect(details["learnt"], list):
        require(record["class"] in _classes(), f"it holds an unknown part, {record['class']!r:.40}")
        own = {name: unpack(value) for name, value in record["fields"].items()}
        records.append(_classes()[record["class"]](**own))
    encoding: Encoding = expect(records[-1], Encoding)
    return encoding

"""A Numba number type that holds four doubles, one for each of four chains.

Code written for one number then runs on four at once in a vector register. The chains share every
pass over the data, and an indexed read or write moves all four values in one instruction, which a
compiler's own vectoriser cannot arrange.
"""

import hashlib
import operator
from collections.abc import Callable
from functools import reduce
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

from ordinalis.arrays import Floats

WIDTH = 4
BYTES = 8 * WIDTH

# Callers omit an intrinsic's first argument, which its own annotations cannot say.
primitive: Callable[[Any], Any] = intrinsic

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)


class _LanesType(types.Type):
    storage = _DOUBLES


class _MaskType(types.Type):
    storage = _BITS


class _VectorType(types.Type):
    storage = _DOUBLES.as_pointer()


@register_model(_LanesType)
@register_model(_MaskType)
@register_model(_VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.storage)


_lanes, _mask, _vector = _LanesType("Lanes"), _MaskType("Mask"), _VectorType("Vector")

# Annotations of compiled code. `Kernel` reads its signature from them.
Lanes = Annotated[Any, _lanes]
Mask = Annotated[Any, _mask]
Vector = Annotated[Any, _vector]  # the address of consecutive Lanes
Indices = Annotated[Any, types.CPointer(types.uint32)]
Doubles = Annotated[Any, types.CPointer(types.float64)]


def allocate(*shape: int) -> Floats:
    """Return zeros of shape (*shape, WIDTH), aligned so that no Lanes straddles a cache line."""
    size = WIDTH
    for length in shape:
        size *= length
    spare = np.zeros(size + WIDTH)
    skip = -spare.ctypes.data % BYTES // 8
    return spare[skip : skip + size].reshape(*shape, WIDTH)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    shape = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(values))
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values)


def _define(function: Any, result: Any, forms: list[tuple[Any, ...]], emit: Any) -> None:
    """Teach Numba an operator that lowers straight to instructions, with nothing to compile."""

    def generic(_: Any, arguments: tuple[Any, ...], __: Any) -> Any:
        plain = [types.unliteral(argument) for argument in arguments]
        for form in forms:
            if len(form) == len(plain) and all(map(isinstance, plain, form)):
                return signature(result, *plain)
        return None

    infer_global(function)(type("Template", (AbstractTemplate,), {"generic": generic}))
    for form in forms:
        lower_builtin(function, *form)(emit)


def _on_lanes(build: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        pairs = zip(values, call.args, strict=True)
        return build(builder, *(_spread(context, builder, *pair) for pair in pairs))

    return emit


def _define_operators() -> None:
    mixed = [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]
    for name, code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        emit = _on_lanes(lambda b, x, y, code=code: getattr(b, code)(x, y, flags=["contract"]))
        _define(getattr(operator, name), _lanes, mixed, emit)
        _define(getattr(operator, f"i{name}"), _lanes, mixed, emit)
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
        emit = _on_lanes(lambda b, x, y, sign=sign: b.fcmp_ordered(sign, x, y))
        _define(getattr(operator, name), _mask, mixed, emit)
    _define(operator.neg, _lanes, [(_LanesType,)], _on_lanes(lambda b, x: b.fneg(x)))
    _define(abs, _lanes, [(_LanesType,)], _on_lanes(lambda b, x: _llvm(b, "fabs", x)))

    masks = [(_MaskType, _MaskType)]
    _define(operator.and_, _mask, masks, lambda _, b, __, values: b.and_(*values))
    for either in (operator.or_, operator.ior):
        _define(either, _mask, masks, lambda _, b, __, values: b.or_(*values))
    _define(operator.invert, _mask, [(_MaskType,)], lambda _, b, __, values: b.not_(*values))

    def element(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.gep(values[0], [context.cast(builder, values[1], call.args[1], types.intp)])

    def load(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.load(element(context, builder, call, values), align=8)

    def store(context: Any, builder: Any, call: Any, values: Any) -> Any:
        value = _spread(context, builder, values[2], call.args[2])
        builder.store(value, element(context, builder, call, values), align=8)
        return context.get_dummy_value()

    indexed = (_VectorType, types.Integer)
    _define(operator.add, _vector, [indexed], element)
    _define(operator.getitem, _lanes, [indexed], load)
    _define(operator.setitem, types.none, [(*indexed, _LanesType), (*indexed, types.Number)], store)


_define_operators()


@primitive
def splat(_: Any, number: Any) -> Any:
    """Return `number` in every lane."""
    return _lanes(number), _on_lanes(lambda _, value: value)


@primitive
def lanes_of(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return four doubles as Lanes."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        packed = _DOUBLES(ir.Undefined)
        for lane, value in enumerate(values):
            packed = builder.insert_element(packed, value, ir.IntType(32)(lane))
        return packed

    return _lanes(*[types.float64] * WIDTH), emit


@primitive
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose between two values, lane by lane."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        options = (_spread(context, builder, values[i], call.args[i]) for i in (1, 2))
        return builder.select(values[0], *options)

    return _lanes(mask, chosen, otherwise), emit


@primitive
def at_most(_: Any, x: Any, limit: Any) -> Any:
    """Return min(x, limit), keeping a NaN in `x`."""
    return _lanes(x, limit), _on_lanes(lambda b, x, y: b.select(b.fcmp_ordered("<", y, x), y, x))


@primitive
def at_least(_: Any, x: Any, limit: Any) -> Any:
    """Return max(x, limit), keeping a NaN in `x`."""
    return _lanes(x, limit), _on_lanes(lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))


@primitive
def any_lane(_: Any, mask: Any) -> Any:
    """Return whether the mask holds in some lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(mask), emit


@primitive
def rarely(_: Any, condition: Any) -> Any:
    """Return a condition, and tell the compiler to keep its registers for when it is false."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bit = ir.IntType(1)
        shape = ir.FunctionType(bit, [bit, bit])
        expect = cgutils.get_or_insert_function(builder.module, shape, "llvm.expect.i1")
        return builder.call(expect, [values[0], bit(0)])

    return types.boolean(types.boolean), emit


@primitive
def prefetch(_: Any, place: Any) -> Any:
    """Start loading a Vector's first element into the cache, without waiting for it."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        word, address = ir.IntType(32), builder.bitcast(values[0], cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # read, keep near, data
        return context.get_dummy_value()

    return types.void(_vector), emit


@primitive
def sqrt(_: Any, x: Any) -> Any:
    """Return the square root."""
    return _lanes(x), _on_lanes(lambda builder, value: _llvm(builder, "sqrt", value))


def polynomial(*coefficients: float) -> Any:
    """Return the compiled polynomial with these coefficients, constant first.

    They lie in one table that the optimiser may not fold: each is then an operand of its
    multiply-add, where a literal would cost two more instructions to address and spread.
    """
    shape = ir.ArrayType(_DOUBLES, len(coefficients))
    name = "ordinalis_polynomial_" + hashlib.sha256(repr(coefficients).encode()).hexdigest()[:12]
    chains = 1 if len(coefficients) < 6 else 2 if len(coefficients) < 16 else 4

    def build(builder: Any, x: Any) -> Any:
        if (table := builder.module.globals.get(name)) is None:
            table = ir.GlobalVariable(builder.module, shape, name)
            table.initializer = shape([_DOUBLES([float(c)] * WIDTH) for c in coefficients])
            table.linkage, table.align = "linkonce_odr", BYTES

        def horner(terms: list[Any], power: Any) -> Any:
            return reduce(
                lambda high, low: _llvm(builder, "fmuladd", high, power, low), terms[::-1]
            )

        terms = [
            builder.load(cgutils.gep_inbounds(builder, table, 0, i))
            for i in range(len(coefficients))
        ]
        # Several short chains in a power of x, since a long one would keep the processor waiting.
        power = x
        for _ in range(chains.bit_length() - 1):
            power = builder.fmul(power, power)
        return horner([horner(terms[first::chains], power) for first in range(chains)], x)

    def evaluate(_: Any, x: Any) -> Any:
        return _lanes(x), _on_lanes(build)

    return primitive(evaluate)


@primitive
def low_bits_as_exponent(_: Any, x: Any) -> Any:
    """Return 2**(n - 1023), where n is the whole number in the lowest bits of `x`."""

    def build(builder: Any, value: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(value, _WORDS), _WORDS(52)), _DOUBLES)

    return _lanes(x), _on_lanes(build)


@primitive
def binary_exponent(_: Any, x: Any) -> Any:
    """Return 2**52 + 1023 + floor(log2(x)), for a positive normal number."""

    def build(builder: Any, value: Any) -> Any:
        biased = builder.lshr(builder.bitcast(value, _WORDS), _WORDS(52))
        return builder.bitcast(builder.or_(biased, _WORDS(0x433 << 52)), _DOUBLES)

    return _lanes(x), _on_lanes(build)


@primitive
def vector_at(_: Any, address: Any) -> Any:
    """Return the Vector at an address."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], _VectorType.storage)

    return _vector(types.int64), emit

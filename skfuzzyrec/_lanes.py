"""Eight floats as one value in compiled code.

A recursion is serial in time, so its only parallelism is across a network's few
units. Loops that short are left scalar by the compiler; this type states the
vectors outright, and LLVM maps them to whatever registers the processor has.
Lanes support ``+ - * /`` and ``abs``, also mixed with scalars. Like numba's own
indexing, `load` and `store` check their bounds under ``NUMBA_BOUNDSCHECK=1``.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[..., Any] = extending.intrinsic  # its stubs keep the hidden first argument

WIDTH = 8
Lanes = Any  # the annotation for a value of this type

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, WIDTH)(order))


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, WIDTH)(None)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INDEX(0)), [0] * WIDTH)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    return _broadcast(builder, context.cast(builder, value, kind, types.float64))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(signature.args, args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return lower


def _define(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(_lanewise(emit))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


for _functions, _instruction in [
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv,), "fdiv"),
]:
    for _function in _functions:
        _define(_function, _arithmetic(_instruction))

type_callable(abs)(lambda _: lambda a: _LANES if a == _LANES else None)
lower_builtin(abs, _LanesType)(
    _lanewise(lambda builder, a: _call(builder, "llvm.fabs.v8f64", _VECTOR, a))
)


@intrinsic
def fill(_: Any, value: Any) -> Any:
    """Put a scalar in every lane."""
    return _LANES(value), _lanewise(lambda builder, a: a)


@intrinsic
def at_least(_: Any, value: Any, bound: Any) -> Any:
    """Raise each lane to a bound. NaN stays NaN."""
    return _LANES(value, bound), _lanewise(
        lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), y, x)
    )


@intrinsic
def at_most(_: Any, value: Any, bound: Any) -> Any:
    """Lower each lane to a bound. NaN stays NaN."""
    return _LANES(value, bound), _lanewise(
        lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), y, x)
    )


@intrinsic
def if_positive(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """Choose lane by lane."""

    def emit(builder: Any, x: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", x, _VECTOR(None)), a, b)

    return _LANES(test, then, otherwise), _lanewise(emit)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Sum the lanes, in the same order on every processor."""

    def emit(builder: Any, x: Any) -> Any:
        for half in 4, 2, 1:
            x = builder.fadd(x, _shuffle(builder, x, [i ^ half for i in range(WIDTH)]))
        return builder.extract_element(x, _INDEX(0))

    return types.float64(value), _lanewise(emit)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: Any) -> Any:
    """Return a pointer into the array, whether all lanes are wanted, and which are."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        whole = builder.icmp_signed(">=", count, count.type(WIDTH))
        last = builder.add(start, builder.select(whole, count.type(WIDTH), count))
        for index in start, builder.sub(last, count.type(1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    pointer = builder.bitcast(builder.gep(array.data, [start]), _VECTOR.as_pointer())
    places = ir.VectorType(count.type, WIDTH)(list(range(WIDTH)))
    mask = builder.icmp_signed("<", places, _broadcast(builder, count))
    return pointer, builder.icmp_signed(">=", count, count.type(WIDTH)), mask


def _is_flat(array: Any) -> bool:
    return array.layout == "C" and array.dtype == types.float64


@intrinsic
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """Read up to `count` values from a flat position; the other lanes are zero."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, whole, mask = _address(context, builder, array, *args)
        result = cgutils.alloca_once(builder, _VECTOR)
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(builder.load(pointer, align=8), result)
            with otherwise:
                masked = pointer, _INDEX(8), mask, _VECTOR(None)
                builder.store(_call(builder, "llvm.masked.load.v8f64.p0", _VECTOR, *masked), result)
        return builder.load(result)

    return (_LANES(array, types.int64, types.int64), lower) if _is_flat(array) else None


def _store_in_parts(builder: Any, vector: Any, pointer: Any, count: Any) -> None:
    """Write fewer than all the lanes: four, two and one of them, as the bits of `count` say."""
    pointer = builder.bitcast(pointer, ir.DoubleType().as_pointer())
    count = builder.select(builder.icmp_signed(">", count, count.type(0)), count, count.type(0))
    for size in 4, 2, 1:
        n_taken = builder.and_(count, count.type(size))
        is_taken = builder.icmp_signed("!=", n_taken, count.type(0))
        order = ir.VectorType(_INDEX, size)
        first, rest = (
            builder.shuffle_vector(vector, vector, order(list(range(at, at + size))))
            for at in (0, size)
        )
        with builder.if_then(is_taken):
            builder.store(first, builder.bitcast(pointer, first.type.as_pointer()), align=8)
        vector, pointer = builder.select(is_taken, rest, first), builder.gep(pointer, [n_taken])


@intrinsic
def store(_: Any, array: Any, start: Any, count: Any, value: Any) -> Any:
    """Write up to `count` lanes at a flat position."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, whole, mask = _address(context, builder, array, *args[:3])
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(args[3], pointer, align=8)
            with otherwise:
                if "+avx512f" in context.codegen().magic_tuple()[2]:
                    masked = args[3], pointer, _INDEX(8), mask
                    _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), *masked)
                else:  # AVX2's masked store is very slow on AMD's processors
                    _store_in_parts(builder, args[3], pointer, args[2])
        return context.get_dummy_value()

    return (types.none(array, types.int64, types.int64, _LANES), lower) if _is_flat(array) else None

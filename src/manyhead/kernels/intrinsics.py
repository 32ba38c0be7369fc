"""The functions of `simd` as LLVM's generic vectors, which become AVX, SSE or NEON."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from manyhead.kernels.simd import BUCKET, LANES, SLACK

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_BYTES = ir.VectorType(ir.IntType(8), SLACK)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        super().__init__(manager, lanes, _VECTOR)


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.intp)])


def _load(_: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return (_lanes(array, at), build) if _is_floats(array) else None


def _load_halves(_: Any, array: Any, at: Any) -> Any:
    """Not every processor can convert float16 itself."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        short, whole = (ir.VectorType(ir.IntType(bits), LANES) for bits in (16, 32))
        address = builder.bitcast(_address(context, builder, signature, args), short.as_pointer())
        bits = builder.shl(builder.sext(builder.load(address, align=2), whole), whole([13] * LANES))
        value = builder.bitcast(builder.and_(bits, whole([0x8FFFE000] * LANES)), _VECTOR)
        return builder.fmul(value, _VECTOR([2.0**112] * LANES))

    return (_lanes(array, at), build) if array.dtype == types.int16 else None


def _store(_: Any, array: Any, at: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)
        return context.get_dummy_value()

    return (types.void(array, at, value), build) if _is_floats(array) else None


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # Read, keep, data.
        return context.get_dummy_value()

    return types.void(array, at), build


def _short_loop(_: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, _args: Any) -> Any:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=("convergent", "nounwind"))
        return context.get_dummy_value()

    return types.void(), build


def _repeated(builder: Any, value: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.count)(None))


def _splat(_: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = context.cast(builder, args[0], signature.args[0], types.float32)
        return _repeated(builder, value, _VECTOR)

    return _lanes(number), build


def _total(_: Any, value: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes = args[0]
        while half := lanes.type.count // 2:
            halves = (ir.VectorType(_INT32, half)([*range(at, at + half)]) for at in (0, half))
            lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, mask) for mask in halves))
        return builder.extract_element(lanes, _INT32(0))

    return types.float32(value), build


def _root(_: Any, value: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        name = f"llvm.sqrt.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _lanes(value), build


def _larger(_: Any, left: Any, right: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _lanes(left, right), build


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=("contract",))

        return _lanes(left, right), build

    # Numba compares the two signatures, annotations included, and a lambda can have none.
    overload(operation)(
        lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None,
    )


def _loaded(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    address = _address(context, builder, signature, args)
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _eight_bytes(_: Any, text: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _loaded(context, builder, signature, args, _INT64)

    return types.uint64(text, at), build


def _bytes_in(_: Any, text: Any, at: Any, first: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        window = _loaded(context, builder, signature, args, _BYTES)
        offsets = builder.sub(window, _repeated(builder, args[2], _BYTES))
        found = builder.icmp_unsigned("<", offsets, _repeated(builder, args[3], _BYTES))
        return builder.bitcast(found, _INT64)

    return types.uint64(text, at, types.uint8, types.uint8), build


def _key_or_zero(_: Any, slots: Any, at: Any, key: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, column = ir.VectorType(_INT64, 2 * BUCKET), ir.VectorType(_INT32, BUCKET)
        place = args[0], builder.add(args[1], args[1])
        rows = _loaded(context, builder, signature, place, kind)
        keys = builder.shuffle_vector(rows, rows, column([*range(0, 2 * BUCKET, 2)]))
        same = builder.icmp_unsigned("==", keys, _repeated(builder, args[2], keys.type))
        free = builder.icmp_unsigned("==", keys, keys.type(None))
        stops = builder.bitcast(builder.or_(same, free), ir.IntType(BUCKET))
        return builder.zext(builder.cttz(stops, ir.IntType(1)(0)), _INT64)

    return types.uint64(slots, types.uint64, types.uint64), build


def _trailing_zeros(_: Any, bits: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), build


def _count_ones(_: Any, bits: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), build


INTRINSICS = {
    "load": _load,
    "load_halves": _load_halves,
    "store": _store,
    "prefetch": _prefetch,
    "short_loop": _short_loop,
    "splat": _splat,
    "total": _total,
    "root": _root,
    "larger": _larger,
    "eight_bytes": _eight_bytes,
    "bytes_in": _bytes_in,
    "key_or_zero": _key_or_zero,
    "trailing_zeros": _trailing_zeros,
    "count_ones": _count_ones,
}
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

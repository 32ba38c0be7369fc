"""Reading several bytes of a text at once. The text must be followed by `SLACK` spare bytes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

SLACK = 16
_BYTES = ir.VectorType(ir.IntType(8), SLACK)


def _loaded(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    address = builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.intp)])
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _eight_bytes(_: Any, text: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _loaded(context, builder, signature, args, ir.IntType(64))

    return types.uint64(text, at), build


def _ascii_run(_: Any, text: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        window = _loaded(context, builder, signature, args, _BYTES)

        def outside(first: str, count: int) -> Any:
            offsets = builder.sub(window, _BYTES([ord(first)] * SLACK))
            return builder.icmp_unsigned(">=", offsets, _BYTES([count] * SLACK))

        stops = builder.bitcast(builder.and_(outside("a", 26), outside("0", 10)), ir.IntType(SLACK))
        return builder.zext(builder.cttz(stops, ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(text, at), build


# The eight bytes from a position, as a little-endian number.
eight_bytes: Any = intrinsic(_eight_bytes)
# How many of the next SLACK bytes are lower-case ASCII letters and digits, without a branch.
ascii_run: Any = intrinsic(_ascii_run)

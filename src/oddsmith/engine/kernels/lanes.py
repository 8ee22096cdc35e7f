"""Eight doubles as one value in compiled code.

LLVM vectorises a loop along a short row badly, spending most of its time before and after it. With these the
loops say what goes in each register. Processors with narrower registers use several for each value.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT32 = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that the first two arguments name: a contiguous array, and a place in it counted flat."""
    assert signature.args[0].layout == "C"
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


def _load(context: Any, array: Any, place: Any, count: Any) -> Any:
    """Up to eight elements, of either precision. Lanes past `count` are zero, and their memory is not read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored, size = ir.VectorType(context.get_data_type(array.dtype), LANES), array.dtype.bitwidth // 8
        address = builder.bitcast(_address(context, builder, signature, arguments), stored.as_pointer())
        left, out = arguments[2], cgutils.alloca_once(builder, stored)
        with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES)), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=size, typ=stored), out)
            with part:
                places = ir.VectorType(left.type, LANES)(list(range(LANES)))
                mask = builder.icmp_signed("<", places, _splat(builder, left))
                name = f"llvm.masked.load.v{LANES}f{8 * size}.p0"
                builder.store(_call(builder, name, stored, address, _INT32(size), mask, stored(None)), out)
        return builder.load(out) if size == 8 else builder.fpext(builder.load(out), _VECTOR)

    return _LANES(array, types.intp, types.intp), generate


def _add_to(context: Any, array: Any, place: Any, lanes: Any) -> Any:
    """Adds to eight doubles in memory, all of which must exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        stored = builder.load(address, align=8, typ=_VECTOR)
        builder.store(builder.fadd(stored, arguments[2]), address, align=8)

    return types.void(array, types.intp, _LANES), generate


def _prefetch(context: Any, array: Any, place: Any) -> Any:
    """Asks for memory that will be wanted soon. A place past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(2), _INT32(1))

    return types.void(array, types.intp), generate


def _broadcast(context: Any, value: Any) -> Any:
    return _LANES(types.float64), lambda context, builder, signature, values: _splat(builder, values[0])


def _subtract(context: Any, first: Any, second: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda context, builder, signature, values: builder.fsub(*values)


def _multiply_add(context: Any, first: Any, second: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f64", _VECTOR, *arguments)

    return _LANES(_LANES, _LANES, _LANES), generate


def _total(context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, count = arguments[0], LANES
        while count := count // 2:
            halves = (ir.VectorType(_INT32, count)(list(range(at, at + count))) for at in (0, count))
            value = builder.fadd(*(builder.shuffle_vector(value, value, half) for half in halves))
        return builder.extract_element(value, _INT32(0))

    return types.float64(_LANES), generate


load, add_to, prefetch = intrinsic(_load), intrinsic(_add_to), intrinsic(_prefetch)
broadcast, subtract, multiply_add, total = map(intrinsic, (_broadcast, _subtract, _multiply_add, _total))

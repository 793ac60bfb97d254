"""SIMD vectors of `LANES` = 8 floats, for compiled code. Each element of a vector is a *lane*.

Arithmetic, `<`, `>`, `&`, `abs`, `min`, `max` and `math.sqrt` work elementwise, and a scalar is
broadcast to a vector. So the same `helper` can process one candidate or eight. A comparison of
vectors gives a mask, which `where` takes.

| purpose | functions |
|---|---|
| memory access | `load`, `store`, `down` (gather), `store_down` (scatter), `as_lanes`, `prefetch` |
| construction | `numbered` (iota), `bits` |
| elementwise | `where`, `exp`, `log` |
| reduction | `total`, `lowest`, `highest`, `dot` |
| integers | `count_bits` |

Only `dot` can be called from Python. An intrinsic's first parameter is numba's typing context,
which callers omit. An `index` is a tuple with a nonnegative integer for each axis, and is not
bounds-checked.
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from liketree.numerics.jit import Array, helper, kernel
from liketree.numerics.private_interfaces import (
    PROMOTION,
    emit_array_shape,
    emit_element_pointer,
    emit_vector_view,
)

LANES = 8
_IR_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_IR_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_IR_MASK = ir.VectorType(ir.IntType(1), LANES)
_IR_LANE_INDICES = ir.Constant(_IR_INTEGERS, list(range(LANES)))
_EXP_TAYLOR_COEF = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])


class _FloatVectorType(types.Type):
    def can_convert_from(self, _typing_context: Any, source_type: Any) -> Any:
        return PROMOTION if isinstance(source_type, types.Number) else None


class _MaskVectorType(types.Type):
    def can_convert_from(self, _typing_context: Any, source_type: Any) -> Any:
        return PROMOTION if isinstance(source_type, types.Boolean) else None


_VECTOR = _FloatVectorType("lanes")
_MASK = _MaskVectorType("mask")


@register_model(_FloatVectorType)
@register_model(_MaskVectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _IR_FLOATS if numba_type == _VECTOR else _IR_MASK)


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    zeros = ir.VectorType(scalar.type, LANES)(None)
    vector = builder.insert_element(zeros, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(None))


def _emit_llvm_call(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name`, and declare it if necessary."""
    function = builder.module.globals.get(name)
    if function is None:
        function_type = ir.FunctionType(return_type, [value.type for value in values])
        function = ir.Function(builder.module, function_type, name)
    return builder.call(function, values)


@lower_cast(types.Number, _FloatVectorType)
@lower_cast(types.Boolean, _MaskVectorType)
def _cast_scalar(context: Any, builder: Any, source_type: Any, target_type: Any, value: Any) -> Any:
    element_type = types.float64 if target_type == _VECTOR else types.boolean
    return _emit_broadcast(builder, context.cast(builder, value, source_type, element_type))


def _register_operator(
    function: Any, operand_type: Any, return_type: Any, emit_operation: Callable[..., Any]
) -> None:
    """Overload the unary or binary `function` for calls with an operand of `operand_type`."""

    def resolve_signature(first: Any, second: Any = None) -> Any:
        argument_types = [argument for argument in (first, second) if argument is not None]
        if operand_type not in argument_types:
            return None
        return return_type(*[operand_type] * len(argument_types))

    type_callable(function)(lambda _typing_context: resolve_signature)
    lower_builtin(function, types.VarArg(type(operand_type)))(
        lambda _context, builder, _signature, values: emit_operation(builder, *values)
    )


def _register_operators() -> None:
    def emit_less(builder: Any, x: Any, y: Any) -> Any:
        return builder.fcmp_ordered("<", x, y)

    def emit_greater(builder: Any, x: Any, y: Any) -> Any:
        return builder.fcmp_ordered(">", x, y)

    arithmetic: dict[Any, Callable[..., Any]] = {
        operator.add: ir.IRBuilder.fadd,
        operator.iadd: ir.IRBuilder.fadd,
        operator.sub: ir.IRBuilder.fsub,
        operator.isub: ir.IRBuilder.fsub,
        operator.mul: ir.IRBuilder.fmul,
        operator.imul: ir.IRBuilder.fmul,
        operator.truediv: ir.IRBuilder.fdiv,
        operator.itruediv: ir.IRBuilder.fdiv,
        operator.neg: ir.IRBuilder.fneg,
        abs: lambda builder, x: _emit_llvm_call(builder, "llvm.fabs.v8f64", _IR_FLOATS, x),
        math.sqrt: lambda builder, x: _emit_llvm_call(builder, "llvm.sqrt.v8f64", _IR_FLOATS, x),
        min: lambda builder, x, y: builder.select(emit_less(builder, y, x), y, x),
        max: lambda builder, x, y: builder.select(emit_greater(builder, y, x), y, x),
    }
    for function, emit_operation in arithmetic.items():
        _register_operator(function, _VECTOR, _VECTOR, emit_operation)
    _register_operator(operator.lt, _VECTOR, _MASK, emit_less)
    _register_operator(operator.gt, _VECTOR, _MASK, emit_greater)
    _register_operator(operator.and_, _MASK, _MASK, ir.IRBuilder.and_)


_register_operators()


@intrinsic
def where(_typing_context: Any, condition: Any, _if_true: Any, _if_false: Any) -> Any:
    """Select `if_true` where `condition` holds, and `if_false` elsewhere.

    The result is a vector if `condition` is a mask, and a float if it is a bool.
    """
    value_type = _VECTOR if condition == _MASK else types.float64

    def emit_select(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.select(*values)

    return value_type(condition, value_type, value_type), emit_select


@intrinsic
def as_lanes(_typing_context: Any, array: Any) -> Any:
    """View the C-contiguous float `array` of shape (..., LANES) as an array of vectors (...)."""
    view_type = types.Array(_VECTOR, array.ndim - 1, "C", aligned=False)

    def emit_view(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return emit_vector_view(context, builder, array, values[0], view_type, item_size=8 * LANES)

    return (view_type(array), emit_view) if array.layout == "C" else None


def _emit_indices(context: Any, builder: Any, index_type: Any, index: Any) -> list[Any]:
    """Unpack the tuple `index` into pointer-sized integers."""
    return [
        context.cast(builder, builder.extract_value(index, axis), element_type, types.intp)
        for axis, element_type in enumerate(index_type)
    ]


def _emit_vector_pointer(
    context: Any, builder: Any, signature: Any, values: Any
) -> tuple[Any, Any, Any]:
    """Locate the vector at `array[index]`, where `values` starts with `array` and `index`.

    Returns:
        Its address, whether all its lanes are within the last axis, and the mask of those that are.
    """
    array_type, array = signature.args[0], values[0]
    indices = _emit_indices(context, builder, signature.args[1], values[1])
    pointer = emit_element_pointer(context, builder, array_type, array, indices)
    axis_length = emit_array_shape(context, builder, array_type, array)[-1]
    remaining_count = builder.sub(axis_length, indices[-1])
    is_full = builder.icmp_signed(">=", remaining_count, remaining_count.type(LANES))
    mask = builder.icmp_signed("<", _IR_LANE_INDICES, _emit_broadcast(builder, remaining_count))
    return builder.bitcast(pointer, _IR_FLOATS.as_pointer()), is_full, mask


@intrinsic
def load(_typing_context: Any, array: Any, index: Any) -> Any:
    """Load eight consecutive floats of the C-contiguous `array`, starting at `index`.

    Lanes beyond the end of the last axis are 0.
    """

    def emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, is_full, mask = _emit_vector_pointer(context, builder, signature, values)
        with builder.goto_entry_block():  # LLVM promotes only these allocations to registers
            result = builder.alloca(_IR_FLOATS)
            builder.store(_IR_FLOATS(None), result)
        with builder.if_else(is_full, likely=True) as (full_branch, masked_branch):
            with full_branch:
                builder.store(builder.load(pointer, align=8), result)
            with masked_branch:
                operands = (pointer, ir.IntType(32)(8), mask, _IR_FLOATS(None))
                vector = _emit_llvm_call(
                    builder, "llvm.masked.load.v8f64.p0", _IR_FLOATS, *operands
                )
                builder.store(vector, result)
        return builder.load(result)

    return (_VECTOR(array, index), emit_load) if array.layout == "C" else None


@intrinsic
def store(_typing_context: Any, array: Any, index: Any, _vector: Any) -> Any:
    """Store `vector` in eight consecutive floats of the C-contiguous `array`, starting at `index`.

    Lanes beyond the end of the last axis are not written.
    """

    def emit_store(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, is_full, mask = _emit_vector_pointer(context, builder, signature, values)
        with builder.if_else(is_full, likely=True) as (full_branch, masked_branch):
            with full_branch:
                builder.store(values[2], pointer, align=8)
            with masked_branch:
                operands = (values[2], pointer, ir.IntType(32)(8), mask)
                _emit_llvm_call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), *operands)

    return (types.void(array, index, _VECTOR), emit_store) if array.layout == "C" else None


def _emit_strided_pointers(
    context: Any, builder: Any, signature: Any, values: Any
) -> Iterator[tuple[Any, Any]]:
    """Yield each lane's index and its address along the first axis, clamped to the last entry."""
    array_type, array = signature.args[0], values[0]
    start, *trailing_indices = _emit_indices(context, builder, signature.args[1], values[1])
    last_row = builder.sub(emit_array_shape(context, builder, array_type, array)[0], start.type(1))
    for lane in map(start.type, range(LANES)):
        row = _emit_llvm_call(
            builder, "llvm.smin.i64", start.type, builder.add(start, lane), last_row
        )
        indices = [row, *trailing_indices]
        yield lane, emit_element_pointer(context, builder, array_type, array, indices)


@intrinsic
def down(_typing_context: Any, array: Any, index: Any) -> Any:
    """Gather eight floats along the first axis of `array`, starting at `index`.

    Lanes beyond the end of the axis repeat its last entry.
    """

    def emit_gather(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _IR_FLOATS(None)
        for lane, pointer in _emit_strided_pointers(context, builder, signature, values):
            vector = builder.insert_element(vector, builder.load(pointer), lane)
        return vector

    return _VECTOR(array, index), emit_gather


@intrinsic
def store_down(_typing_context: Any, array: Any, index: Any, _vector: Any) -> Any:
    """Scatter `vector` along the first axis of `array`, starting at `index`.

    Lanes beyond the end of the axis overwrite its last entry, so they must repeat that entry's
    value. They do if `vector` was computed elementwise from results of `down`.
    """

    def emit_scatter(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for lane, pointer in _emit_strided_pointers(context, builder, signature, values):
            builder.store(builder.extract_element(values[2], lane), pointer)

    return types.void(array, index, _VECTOR), emit_scatter


@intrinsic
def prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the CPU cache. `array` may have any element type."""

    def emit_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, _, _ = _emit_vector_pointer(context, builder, signature, values)
        hints = map(ir.IntType(32), (0, 3, 1))  # read access, maximum locality, data cache
        _emit_llvm_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *hints)

    return types.void(array, index), emit_prefetch


@intrinsic
def numbered(_typing_context: Any, _start: Any) -> Any:
    """Return the vector (start, start + 1, ..., start + 7)."""

    def emit_iota(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], builder.sitofp(_IR_LANE_INDICES, _IR_FLOATS))

    return _VECTOR(_VECTOR), emit_iota


def _create_reduction(operation: str, *initial_values: Any) -> Any:
    """Create an intrinsic that reduces a vector to a float with the LLVM `operation`."""

    def emit_reduction(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.{operation}.v8f64"
        return _emit_llvm_call(builder, name, ir.DoubleType(), *initial_values, *values)

    return intrinsic(lambda _typing_context, _vector: (types.float64(_VECTOR), emit_reduction))


total = _create_reduction("fadd", ir.DoubleType()(0.0))  # total(vector): the sum of the lanes
lowest = _create_reduction("fmin")  # lowest(vector): their minimum
highest = _create_reduction("fmax")  # highest(vector): their maximum


@kernel
def dot(one: Array, other: Array) -> float:
    """Return the inner product of the contiguous one-dimensional arrays `one` and `other`."""
    partial_sums = 0.0
    for i in range(0, len(one), LANES):
        partial_sums += load(one, (i,)) * load(other, (i,))
    return total(partial_sums)


@intrinsic
def _round_exponent(_typing_context: Any, _exponent: Any) -> Any:
    """Return the integer k nearest to `exponent`, and 2ᵏ."""
    pair_type = types.UniTuple(_VECTOR, 2)

    def emit_power(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        exponent = _emit_llvm_call(builder, "llvm.rint.v8f64", _IR_FLOATS, values[0])
        # Adding 2⁵² puts the biased exponent in the low bits of the mantissa.
        biased = builder.bitcast(builder.fadd(exponent, _IR_FLOATS(2.0**52 + 1023)), _IR_INTEGERS)
        power = builder.bitcast(builder.shl(biased, _IR_INTEGERS(52)), _IR_FLOATS)
        return context.make_tuple(builder, pair_type, [exponent, power])

    return pair_type(_VECTOR), emit_power


@helper
def exp(x: Any) -> Any:
    """Return the exponential of the vector `x`, with a relative error of about 1e-16 × (2 + |x|).

    The result is 0 for x < −707, and infinite for x > 709.
    """
    exponent, power = _round_exponent(x * (1 / math.log(2.0)))
    remainder = x - exponent * math.log(2.0)
    series = 0.0
    for k in range(len(_EXP_TAYLOR_COEF)):
        series = series * remainder + _EXP_TAYLOR_COEF[k]
    return where(x < -707.0, 0.0, where(x > 709.0, math.inf, series * power))


@intrinsic
def _split_mantissa(_typing_context: Any, _x: Any) -> Any:
    """Return the mantissa m in [√½, √2) and the integer k for which x = m × 2ᵏ."""
    pair_type = types.UniTuple(_VECTOR, 2)

    def emit_split(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        x_bits = builder.bitcast(values[0], _IR_INTEGERS)
        min_mantissa_bits = builder.bitcast(_IR_FLOATS(0.5**0.5), _IR_INTEGERS)
        exponent = builder.ashr(builder.sub(x_bits, min_mantissa_bits), _IR_INTEGERS(52))
        mantissa_bits = builder.sub(x_bits, builder.shl(exponent, _IR_INTEGERS(52)))
        mantissa = builder.bitcast(mantissa_bits, _IR_FLOATS)
        exponent_int32 = builder.trunc(exponent, ir.VectorType(ir.IntType(32), LANES))
        exponent_float = builder.sitofp(exponent_int32, _IR_FLOATS)
        return context.make_tuple(builder, pair_type, [mantissa, exponent_float])

    return pair_type(_VECTOR), emit_split


@helper
def log(x: Any) -> Any:
    """Return the natural logarithm of the vector `x`, which must be in [1e-307, 1e307] or NaN.

    It sums the series of log m = 2 artanh((m − 1)/(m + 1)) for the mantissa m.
    """
    mantissa, exponent = _split_mantissa(x)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    square = ratio * ratio
    for k in range(10, -1, -1):
        series = series * square + 2 / (2 * k + 1)
    return exponent * math.log(2.0) + ratio * series + (x - x)  # x − x propagates NaN


def _get_bit_table(module: Any) -> Any:
    """Return the LLVM `module`'s constant table of each byte's bits as floats, adding it once."""
    table = module.globals.get("bits_of_byte")
    if table is None:
        vectors = [_IR_FLOATS([float(byte >> k & 1) for k in range(LANES)]) for byte in range(256)]
        initializer = ir.Constant.literal_array(vectors)
        table = ir.GlobalVariable(module, initializer.type, "bits_of_byte")
        table.linkage = "internal"
        table.global_constant = True
        table.initializer = initializer
    return table


@intrinsic
def bits(_typing_context: Any, _word: Any, _start: Any) -> Any:
    """Unpack bits `start` to `start` + 7 of the uint64 `word` into a vector of 0.0 and 1.0."""

    def emit_lookup(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        byte = builder.and_(builder.lshr(*values), values[0].type(255))
        return builder.load(builder.gep(_get_bit_table(builder.module), [byte.type(0), byte]))

    return _VECTOR(types.uint64, types.uint64), emit_lookup


@intrinsic
def count_bits(_typing_context: Any, _word: Any) -> Any:
    """Return the population count of the uint64 `word`: the number of bits that are 1."""

    def emit_popcount(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.uint64), emit_popcount

"""A vector of 16 floats for Numba, which LLVM maps to whatever registers the processor has.

Memory is addressed as a tensor's `data_ptr()` and an offset in floats. Nothing checks those addresses.
Numba notices changes only in the file of a cached function, so after editing this one delete `__pycache__`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
# Eight registers of sums hide the latency of a multiply-add. Without AVX-512, a vector takes two or more.
ROWS = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4
Vector = Any
Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]
kernel: Compiler = njit(nogil=True, cache=True, error_model="numpy")
inlined: Compiler = njit(forceinline=True, error_model="numpy")

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ZERO = ir.Constant(_VECTOR, None)


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


vector, index = _VectorType("float32x16"), types.int64
rows = types.UniTuple(vector, ROWS)


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turns a function that emits LLVM code into one that compiled code can call."""

    def define(emit: Callable[..., Any]) -> Any:
        typed = signature, lambda context, builder, _, values: emit(builder, *values)
        by_arity = (
            lambda _, a: typed,
            lambda _, a, b: typed,
            lambda _, a, b, c: typed,
            lambda _, a, b, c, d: typed,
        )
        return intrinsic(by_arity[len(signature.args) - 1])

    return define


def _address(builder: Any, base: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(
        builder.gep(builder.inttoptr(base, _FLOAT.as_pointer()), [offset]), kind.as_pointer()
    )


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_ZERO, number, _INT(0))
    return builder.shuffle_vector(first, _ZERO, ir.Constant(ir.VectorType(_INT, LANES), None))


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), [a, b, c]
    )


def _row_addresses(builder: Any, base: Any, step: Any, kind: Any) -> list[Any]:
    return [_address(builder, base, builder.mul(step, step.type(row)), kind) for row in range(ROWS)]


@_instruction(vector(index, index))
def load(builder: Any, base: Any, offset: Any) -> Any:
    return builder.load(_address(builder, base, offset, _VECTOR), align=4)


@_instruction(types.void(index, index, vector))
def store(builder: Any, base: Any, offset: Any, value: Any) -> None:
    builder.store(value, _address(builder, base, offset, _VECTOR), align=4)


@_instruction(types.void(index, index))
def prefetch(builder: Any, base: Any, offset: Any) -> None:
    """Starts to bring a vector into the second-level cache. Any address is safe."""
    address = _address(builder, base, offset, ir.IntType(8))
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(2), _INT(1)])


@_instruction(types.float32(index, index))
def read(builder: Any, base: Any, offset: Any) -> Any:
    """One float."""
    return builder.load(_address(builder, base, offset, _FLOAT))


@_instruction(types.void(index, index, types.float32))
def write(builder: Any, base: Any, offset: Any, number: Any) -> None:
    builder.store(number, _address(builder, base, offset, _FLOAT))


@_instruction(vector(index, index))
def broadcast(builder: Any, base: Any, offset: Any) -> Any:
    """One float from memory, in every lane."""
    return _in_every_lane(builder, builder.load(_address(builder, base, offset, _FLOAT)))


@_instruction(vector(types.float32))
def full(builder: Any, number: Any) -> Any:
    return _in_every_lane(builder, number)


@_instruction(vector(vector, vector, vector))
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c"""
    return _fma(builder, a, b, c)


@_instruction(rows(index, index))
def load_rows(builder: Any, base: Any, step: Any) -> Any:
    """As many vectors as stay in registers, `step` floats apart."""
    addresses = _row_addresses(builder, base, step, _VECTOR)
    return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])


@_instruction(types.void(index, index, rows))
def store_rows(builder: Any, base: Any, step: Any, values: Any) -> None:
    for row, address in enumerate(_row_addresses(builder, base, step, _VECTOR)):
        builder.store(builder.extract_value(values, row), address, align=4)


@_instruction(rows(vector))
def repeat(builder: Any, value: Any) -> Any:
    return cgutils.pack_array(builder, [value] * ROWS)


@_instruction(rows(rows, index, index, vector))
def add_outer(builder: Any, sums: Any, base: Any, step: Any, value: Any) -> Any:
    """Adds to each row the vector times one float from memory. Those floats lie `step` apart."""
    for row, address in enumerate(_row_addresses(builder, base, step, _FLOAT)):
        factor = _in_every_lane(builder, builder.load(address))
        sums = builder.insert_value(sums, _fma(builder, factor, value, builder.extract_value(sums, row)), row)
    return sums


@_instruction(vector(vector, vector, vector))
def where_positive(builder: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
    """NaN counts as positive, so that it passes through a ReLU and gets noticed."""
    return builder.select(builder.fcmp_unordered(">", test, _ZERO), chosen, otherwise)


_add: Any = _instruction(vector(vector, vector))(lambda builder, a, b: builder.fadd(a, b))
_subtract: Any = _instruction(vector(vector, vector))(lambda builder, a, b: builder.fsub(a, b))
overload(operator.add)(lambda a, b: (lambda a, b: _add(a, b)) if a == b == vector else None)
overload(operator.sub)(lambda a, b: (lambda a, b: _subtract(a, b)) if a == b == vector else None)

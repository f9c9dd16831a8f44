"""A vector of 16 floats for Numba, which LLVM maps to whatever registers the processor has.

Memory is addressed as a tensor's `data_ptr()` and an offset in floats. Nothing checks those addresses.
Numba notices changes only in the file of a cached function, so after editing this one delete `__pycache__`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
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


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turns a function that emits LLVM code into one that compiled code can call."""

    def define(emit: Callable[..., Any]) -> Any:
        typed = signature, lambda context, builder, _, values: emit(builder, *values)
        by_arity = (lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        return intrinsic(by_arity[len(signature.args) - 1])

    return define


def _address(builder: Any, base: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(
        builder.gep(builder.inttoptr(base, _FLOAT.as_pointer()), [offset]), kind.as_pointer()
    )


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_ZERO, number, _INT(0))
    return builder.shuffle_vector(first, _ZERO, ir.Constant(ir.VectorType(_INT, LANES), None))


@_instruction(vector(index, index))
def load(builder: Any, base: Any, offset: Any) -> Any:
    return builder.load(_address(builder, base, offset, _VECTOR), align=4)


@_instruction(types.void(index, index, vector))
def store(builder: Any, base: Any, offset: Any, value: Any) -> None:
    builder.store(value, _address(builder, base, offset, _VECTOR), align=4)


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
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), [a, b, c]
    )


@_instruction(vector(vector, vector, vector))
def where_positive(builder: Any, test: Any, chosen: Any, otherwise: Any) -> Any:
    """NaN counts as positive, so that it passes through a ReLU and gets noticed."""
    return builder.select(builder.fcmp_unordered(">", test, _ZERO), chosen, otherwise)


_add: Any = _instruction(vector(vector, vector))(lambda builder, a, b: builder.fadd(a, b))
_subtract: Any = _instruction(vector(vector, vector))(lambda builder, a, b: builder.fsub(a, b))
overload(operator.add)(lambda a, b: (lambda a, b: _add(a, b)) if a == b == vector else None)
overload(operator.sub)(lambda a, b: (lambda a, b: _subtract(a, b)) if a == b == vector else None)

"""Hints to LLVM that speed up the loop. Each has a plain Python form, for NUMBA_DISABLE_JIT=1."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic


def _intrinsic(*, in_python: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    return lambda definition: in_python if config.DISABLE_JIT else intrinsic(definition)


@_intrinsic(in_python=lambda condition, yes, no: yes if condition else no)
def choose(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` without a branch, for conditions that the CPU cannot predict."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = types.unliteral(no)
    return kind(types.boolean, kind, kind), generate


@_intrinsic(in_python=lambda array, index, offset: None)
def prefetch(_: Any, array: Any, index: Any, offset: Any) -> Any:
    """Starts to load what lies `offset` bytes into an element. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        element = builder.gep(data, [arguments[1]])
        address = cgutils.pointer_add(builder, element, arguments[2], cgutils.voidptr_t)
        # For reading, into every level of the cache, and as data.
        options = [cgutils.int32_t(value) for value in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(option.type for option in options)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *options])
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp), generate


@_intrinsic(in_python=lambda rows, columns: np.empty((rows, columns)))
def local_floats(_: Any, rows: Any, columns: Any) -> Any:
    """An array on the stack, of a constant shape."""
    if not all(isinstance(one, types.IntegerLiteral) for one in (rows, columns)):
        return None
    kind, shape = types.float64[:, ::1], (rows.literal_value, columns.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        data = cgutils.alloca_once(builder, ir.DoubleType(), size=math.prod(shape))
        sizes, strides = ([*map(cgutils.intp_t, one)] for one in (shape, (8 * shape[1], 8)))
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=8, meminfo=None)
        return array._getvalue()

    return kind(rows, columns), generate


@_intrinsic(in_python=lambda original: original)
def local_copy(_: Any, original: Any) -> Any:
    """A copy of a record on the stack. Nothing else can point at it, so LLVM keeps it in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = cgutils.alloca_once(builder, arguments[0].type.pointee)
        _copy_fields(context, builder, original, arguments[0], copy)
        return copy

    return original(original), generate


def _copy_fields_in_python(source: Any, target: Any) -> None:
    for name in source.dtype.names:
        target[name] = source[name]


@_intrinsic(in_python=_copy_fields_in_python)
def copy_fields(_: Any, source: Any, target: Any) -> Any:
    """Assigns a record. numba's own assignment goes byte by byte, which is slow to compile and to run."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _copy_fields(context, builder, source, *arguments)
        return context.get_dummy_value()

    return types.none(source, source), generate


def _copy_fields(context: Any, builder: Any, kind: Any, source: Any, target: Any) -> None:
    for offset, field in _fields(kind, 0):
        here, there = (
            cgutils.get_record_member(builder, record, offset, context.get_data_type(field))
            for record in (source, target)
        )
        builder.store(builder.load(here, align=1), there, align=1)


def _fields(kind: Any, start: int) -> Iterator[tuple[int, Any]]:
    for name, field in kind.members:
        if isinstance(field, types.Record):
            yield from _fields(field, start + kind.offset(name))
        else:
            yield start + kind.offset(name), field

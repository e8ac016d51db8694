"""Packs a kernel's state into a C struct, so that a C callback can reach it by one pointer."""

import weakref
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

_TYPES_BY_KEY: dict[str, types.Type] = {}


class PackedState(NamedTuple):
    """A value in numba's memory layout. It is valid for the lifetime of `memory`."""

    memory: np.ndarray
    type_key: str  # a string, unlike a numba type, is a stable key for numba's cache

    @property
    def address(self) -> int:
        return self.memory.ctypes.data


def pack_state(value: object) -> PackedState:
    """Pack a number, an array or nested tuples of them. Arrays are shared, not copied."""
    numba_type = numba.typeof(value)
    _TYPES_BY_KEY[type_key := str(numba_type)] = numba_type
    dtype, fields = _describe_layout(numba_type, value)
    memory = np.array([fields], dtype)
    keep_alive(value, memory)
    return PackedState(memory, type_key)


def keep_alive(value: object, owner: np.ndarray) -> None:
    """Keep `value` allocated for the lifetime of `owner`, which holds a raw pointer to it."""
    weakref.finalize(owner, id, value).atexit = False


@intrinsic(prefer_literal=True)
def load_state(_context: Any, address: Any, type_key: Any) -> Any:
    """In compiled code, the value packed at `address`. `type_key` must be a constant."""
    state_type = _TYPES_BY_KEY[type_key.literal_value]

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        cast = builder.inttoptr if isinstance(address, types.Integer) else builder.bitcast
        pointer = cast(arguments[0], context.get_data_type(state_type).as_pointer())
        return context.unpack_value(builder, state_type, pointer)

    return state_type(address, type_key), generate


@intrinsic
def view_as_matrix(_context: Any, pointer: Any, rows: Any, columns: Any) -> Any:
    """As `numba.carray`, which does not compile without numba's runtime."""
    matrix = types.Array(pointer.dtype, 2, "C")

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data, *shape = arguments
        size = context.get_constant(types.intp, pointer.dtype.bitwidth // 8)
        array = context.make_array(matrix)(context, builder)
        strides = [builder.mul(shape[1], size), size]
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
        )
        return array._getvalue()

    return matrix(pointer, types.intp, types.intp), generate


def _describe_layout(numba_type: types.Type, value: Any) -> tuple[np.dtype, object]:
    """The C struct that numba's data model gives `numba_type`, and `value` as its contents."""
    match numba_type:
        case types.Array():
            # The null meminfo and parent pointers mean that no references are counted.
            words = (
                0,
                0,
                value.size,
                value.itemsize,
                value.ctypes.data,
                *value.shape,
                *value.strides,
            )
            return _make_struct_dtype([np.dtype(np.intp)] * len(words)), words
        case types.BaseTuple():
            members = list(map(_describe_layout, numba_type, value, strict=True))
            return _make_struct_dtype([m[0] for m in members]), tuple(m[1] for m in members)
        case types.Number() | types.Boolean():
            return as_dtype(numba_type), value
        case types.NoneType():
            return np.dtype(np.intp), 0
    raise TypeError(f"Only arrays, numbers and tuples can be packed, not {numba_type}.")


def _make_struct_dtype(members: list[np.dtype]) -> np.dtype:
    return np.dtype([("", member) for member in members], align=True)

"""The C calling convention of a plugin, and the intrinsic that calls one by its address."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

# (state, block, frame_count, talkers, talker_count). The block is modified in place.
_FLOATS = types.CPointer(types.float32)
PLUGIN_SIGNATURE = types.void(types.voidptr, _FLOATS, types.intp, _FLOATS, types.intp)


@intrinsic
def call_plugin_function(_context: Any, plugin: Any, block: Any, talkers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        parameters = [context.get_value_type(numba_type) for numba_type in PLUGIN_SIGNATURE.args]
        function = ir.FunctionType(ir.VoidType(), parameters).as_pointer()
        record = ir.LiteralStructType([function, parameters[0]])
        addresses = builder.load(builder.inttoptr(arguments[0], record.as_pointer()))
        values = [builder.extract_value(addresses, 1)]
        for numba_type, value in zip(signature.args[1:], arguments[1:], strict=True):
            array = context.make_array(numba_type)(context, builder, value)
            values += [array.data, builder.extract_value(array.shape, 0)]
        builder.call(builder.extract_value(addresses, 0), values)

    if block.layout == talkers.layout == "C":
        return types.void(plugin, block, talkers), generate
    return None

"""Plugins: separately compiled stages that can be installed in a slot while the audio runs.

A plugin is a C function and its state. The caller is therefore compiled once, whatever is
installed, and an empty slot costs one comparison.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba.core.ccallback import CFunc

from ..arrays import Float32Array, Int64Array
from ..jit.compiler import realtime_callback, realtime_kernel
from ..jit.memory import memory_fence, store_release
from ..jit.plugin_abi import PLUGIN_SIGNATURE, call_plugin_function
from ..jit.state_pointer import PackedState, keep_alive, load_state, pack_state, view_as_matrix
from .talker_table import TalkerTable


class Plugin(NamedTuple):
    function: CFunc  # with PLUGIN_SIGNATURE
    state: PackedState


class PluginFactory(Protocol):
    def create_plugin(self, sample_rate: int) -> Plugin: ...


def make_plugin[State](apply: Callable[[State, Float32Array], None], state: State) -> Plugin:
    """Compile a stage.

    Args:
        apply: A module-level `realtime_helper` that modifies a (frame_count, 2) block in place.
        state: Its first argument. Arrays within it are shared with the plugin, not copied.
    """
    packed_state = pack_state(state)
    return Plugin(_compile_stage(apply, packed_state.type_key), packed_state)


def prepare_plugin_slot(plugin: Plugin | None) -> Int64Array:
    """One value: the address of the plugin's (function, state) record, or 0."""
    plugin_slot = np.zeros(1, np.int64)
    set_plugin(plugin_slot, plugin)
    return plugin_slot


def set_plugin(plugin_slot: Int64Array, plugin: Plugin | None) -> None:
    """From any thread. The previous plugin stays allocated: the callback may be executing it."""
    if plugin is None:
        plugin_slot[0] = 0
        return
    addresses = np.array([plugin.function.address, plugin.state.address], np.intp)
    keep_alive((plugin, addresses), plugin_slot)
    store_release(plugin_slot, addresses.ctypes.data)


@realtime_kernel
def call_plugin(plugin_slot: Int64Array, block: Float32Array, talker_table: TalkerTable) -> None:
    """Process `block` in place, unless the slot is empty."""
    plugin, index = plugin_slot[0], talker_table.read_index[0]
    if plugin:
        memory_fence()
        call_plugin_function(
            plugin, block, talker_table.buffers[index][: talker_table.counts[index]]
        )


@cache
def _compile_stage(apply: Callable[..., None], type_key: str) -> CFunc:
    def stage(state: Any, samples: Any, frame_count: int, _talkers: Any, _count: int) -> None:
        apply(load_state(state, type_key), view_as_matrix(samples, frame_count, 2))

    # The kernel cache is keyed on a function's source file, which must be the stage's own.
    stage.__module__, stage.__qualname__ = apply.__module__, f"{apply.__name__}_plugin"
    stage.__code__ = stage.__code__.replace(co_filename=apply.__code__.co_filename)
    return realtime_callback(stage, PLUGIN_SIGNATURE)

"""The audio callback. It is compiled, so it takes no lock, allocates nothing and runs no Python."""

import ctypes
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numba.core.ccallback import CFunc

from ...dsp.arrays import Float32Array, Int64Array, zeros_float32
from ...dsp.audio_chain import MAX_BLOCK_FRAMES, AudioChain, ChainState, apply_audio_chain
from ...dsp.hearing_aid.limiter import sanitise_samples
from ...dsp.jit.compiler import realtime_callback, realtime_helper
from ...dsp.jit.state_pointer import load_state, pack_state, view_as_matrix
from ...dsp.realtime.meters import Meters, prepare_meters, update_meters
from ...dsp.realtime.playback_queue import PlaybackQueue, prepare_playback_queue, read_frames
from .routing import Endpoint, Route

_FLOATS = types.CPointer(types.float32)
_ULONG = from_dtype(np.dtype(ctypes.c_ulong))  # 32 bits on Windows
# PaStreamCallback: input, output, frameCount, timeInfo, statusFlags and userData.
SIGNATURE = types.intc(_FLOATS, _FLOATS, _ULONG, types.voidptr, _ULONG, types.voidptr)
CONTINUE = 0
XRUN_FLAGS = 0b1111  # PortAudio's flags for an underflow or overflow, of input or output

FRAME_COUNT, DROPOUT_COUNT = range(2)


class _Channels(NamedTuple):
    device_count: int  # interleaved in the device's buffer; 0 for input from the playback queue
    indices: Int64Array  # the device channel for each of the audio chain's


class _CallbackState(NamedTuple):
    chain: ChainState
    inputs: _Channels
    outputs: _Channels
    playback_queue: PlaybackQueue
    meters: Meters
    counters: Int64Array  # FRAME_COUNT and DROPOUT_COUNT
    input_block: Float32Array  # scratch: (MAX_BLOCK_FRAMES, the audio chain's channel count)
    metered_block: Float32Array  # scratch: (MAX_BLOCK_FRAMES, 2)
    output_block: Float32Array  # likewise


class Callback:
    """A PortAudio callback and its `userData`, both valid for the lifetime of this object.

    Attributes:
        playback_queue: The input, if the route has no input device.
        feedback: For live input, whose `update` another thread must call regularly. Else None.
    """

    def __init__(self, chain: AudioChain, route: Route) -> None:
        self.playback_queue = prepare_playback_queue(chain.sample_rate, chain.channel_count)
        self.meters = prepare_meters(chain.sample_rate)
        self.feedback = chain.enable_feedback_control() if route.input else None
        self._state = _CallbackState(
            chain=chain.state,
            inputs=_map_channels(route.input, default_count=0),
            outputs=_map_channels(route.output, default_count=2),
            playback_queue=self.playback_queue,
            meters=self.meters,
            counters=np.zeros(2, np.int64),
            input_block=zeros_float32(MAX_BLOCK_FRAMES, chain.channel_count),
            metered_block=zeros_float32(MAX_BLOCK_FRAMES, 2),
            output_block=zeros_float32(MAX_BLOCK_FRAMES, 2),
        )
        self.user_data = pack_state(self._state)
        self.function = _compile_callback(self.user_data.type_key)

    @property
    def output_channel_count(self) -> int:
        return self._state.outputs.device_count

    @property
    def frame_count(self) -> int:
        return int(self._state.counters[FRAME_COUNT])

    @property
    def dropout_count(self) -> int:
        """Callbacks with an xrun, or with an underrun of the playback queue."""
        return int(self._state.counters[DROPOUT_COUNT])


def _map_channels(endpoint: Endpoint | None, default_count: int) -> _Channels:
    if endpoint is None:
        return _Channels(default_count, np.arange(default_count, dtype=np.int64))
    indices = (*endpoint.ear_channels, *(endpoint.rear_channels or ()))
    return _Channels(endpoint.channel_count, np.array(indices, np.int64))


@cache
def _compile_callback(type_key: str) -> CFunc:
    def callback(inputs: Any, outputs: Any, frames: int, _time: Any, flags: int, data: Any) -> int:
        state, frame_count = load_state(data, type_key), np.intp(frames)
        device_input = view_as_matrix(inputs, frame_count, state.inputs.device_count)
        device_output = view_as_matrix(outputs, frame_count, state.outputs.device_count)
        device_output.fill(np.float32(0))
        for start in range(0, frame_count, MAX_BLOCK_FRAMES):
            stop = start + MAX_BLOCK_FRAMES
            _process_chunk(state, device_input[start:stop], device_output[start:stop])
        # Some host APIs flag the first call, before any audio could have been lost.
        state.counters[DROPOUT_COUNT] += flags & XRUN_FLAGS != 0 and state.counters[FRAME_COUNT] > 0
        state.counters[FRAME_COUNT] += frame_count
        return CONTINUE

    return realtime_callback(callback, SIGNATURE)


@realtime_helper
def _process_chunk(
    state: _CallbackState, device_input: Float32Array, device_output: Float32Array
) -> None:
    frame_count = len(device_output)
    if state.inputs.device_count:
        for channel, index in enumerate(state.inputs.indices):
            for n in range(frame_count):
                state.input_block[n, channel] = device_input[n, index]
    else:  # a paused file gives no frames
        frame_count, underrun = read_frames(state.playback_queue, state.input_block[:frame_count])
        state.counters[DROPOUT_COUNT] += underrun
    block, output = state.input_block[:frame_count], state.output_block[:frame_count]
    apply_audio_chain(state.chain, block, output)
    for ear, index in enumerate(state.outputs.indices):
        for n in range(frame_count):
            device_output[n, index] = output[n, ear]
    metered = state.metered_block[:frame_count]
    sanitise_samples(block, metered)
    update_meters(state.meters, metered, output, len(device_output))

"""Target speaker extraction by direction, for several targets that share one STFT.

In each hop: spectra and covariances (`features`), then for each target its spatial features, the
network and its filter (`filters`), then the weighted sum (`gains`, `mixer`) and `synthesis`.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.core.ccallback import CFunc

from ..arrays import Float32Array, Int64Array
from ..jit.compiler import realtime_callback, realtime_helper, realtime_kernel
from ..jit.memory import zeros_aligned
from ..jit.plugin_abi import PLUGIN_SIGNATURE
from ..jit.state_pointer import load_state, pack_state, view_as_matrix
from ..realtime.plugin import Plugin, call_plugin, prepare_plugin_slot
from ..realtime.talker_table import TalkerTable, prepare_talker_table
from .control import ExtractorControl, prepare_control
from .features import (
    BAND_COUNT,
    FeatureState,
    analyse_frame,
    compute_target_features,
    prepare_features,
    push_hop,
    set_steering,
    update_long_term_covariance,
)
from .filters import decode_coefficients
from .gains import GainRamps, advance_gain_ramps, limit_slew, prepare_gain_ramps
from .mixer import Mixer, mix_targets, prepare_mixer, update_levels
from .network import Network, run_network
from .network_states import NetworkStates, load_network_state, prepare_network_states
from .steering import MAX_TARGET_COUNT
from .stft_config import StftConfig
from .synthesis import Synthesiser, prepare_synthesiser, synthesise_hop

FADE_MS = 60  # for a gain to move between 0 and 1
# With no network running, the long-term covariance is still updated once in this many hops, so
# that extraction starts from settled features.
IDLE_HOP_COUNT = 4
MIN_METERED_POWER_GAIN = 1e-4  # -40 dB


class Extractor(NamedTuple):
    """A handle. The rest of the state is behind a plugin, so that callers compile quickly."""

    control: ExtractorControl
    delay: int  # the latency, in frames
    hop: Float32Array  # (frame, 2): the last hop's first output, which the next input replaces
    outputs: Float32Array  # (output, frame, 2)
    hop_position: Int64Array  # one value: the frames of `hop` that hold new input
    levels: np.ndarray  # (output,) of `mixer.LEVELS_DTYPE`
    plugin_slot: Int64Array
    talker_table: TalkerTable  # empty: the plugin calling convention requires one


class _State(NamedTuple):
    control: ExtractorControl
    ramps: GainRamps
    features: FeatureState
    network_states: NetworkStates
    mixer: Mixer
    synthesiser: Synthesiser
    outputs: Float32Array
    steered_azimuths: Float32Array  # (slot,): as of each blocking vector
    steered_versions: Int64Array  # (slot,): likewise, the geometry's version
    bypass_gain: Float32Array  # one value: matches the input's loudness to the output's
    idle_hop_count: Int64Array  # one value


def prepare_extractor(
    sample_rate: int, stft_config: StftConfig, network: Network, *, separate_outputs: bool = False
) -> Extractor:
    """Allocate an extractor, which passes its input until a `SteeringWriter` steers it.

    Args:
        sample_rate: In hertz.
        stft_config: The framing that `network` was trained with.
        network: The extractor takes over its recurrent state.
        separate_outputs: Give each slot its own output, with no fades, instead of one mix.
    """
    output_count = MAX_TARGET_COUNT if separate_outputs else 1
    state = _State(
        control=prepare_control(),
        ramps=prepare_gain_ramps(1 if separate_outputs else stft_config.hop_ms / FADE_MS),
        features=prepare_features(sample_rate, stft_config, MAX_TARGET_COUNT),
        network_states=prepare_network_states(network, MAX_TARGET_COUNT),
        mixer=prepare_mixer(stft_config.hop_ms / 1000, output_count),
        synthesiser=prepare_synthesiser(sample_rate, stft_config, output_count),
        outputs=zeros_aligned(output_count, stft_config.get_hop_length(sample_rate), 2),
        steered_azimuths=zeros_aligned(MAX_TARGET_COUNT),
        steered_versions=np.zeros(MAX_TARGET_COUNT, np.int64),
        bypass_gain=np.ones(1, np.float32),
        idle_hop_count=np.zeros(1, np.int64),
    )
    packed_state = pack_state((state, network))
    return Extractor(
        control=state.control,
        delay=stft_config.get_latency(sample_rate),
        hop=state.outputs[0],
        outputs=state.outputs,
        hop_position=np.zeros(1, np.int64),
        levels=state.mixer.levels,
        plugin_slot=prepare_plugin_slot(Plugin(_compile_hop(packed_state.type_key), packed_state)),
        talker_table=prepare_talker_table(),
    )


@realtime_kernel
def apply_extractor(extractor: Extractor, block: Float32Array, output: Float32Array) -> None:
    """Process a block of any length, with a latency of `extractor.delay` frames.

    Args:
        extractor: Owned by the calling thread, except for its control block.
        block: Shape (frame_count, 2), finite.
        output: Of the same shape. It may be `block` itself.
    """
    hop, position = extractor.hop, extractor.hop_position[0]
    for n in range(len(block)):
        for ear in range(2):
            output[n, ear], hop[position, ear] = hop[position, ear], block[n, ear]
        position += 1
        if position == len(hop):
            call_plugin(extractor.plugin_slot, hop, extractor.talker_table)
            position = 0
    extractor.hop_position[0] = position


def get_attenuation_db(extractor: Extractor) -> float:
    """The estimated recent attenuation of all sound but the targets. Any thread may call this."""
    power_gain = float(extractor.levels["interference_power_gain"][0])
    return 10 * math.log10(1 / min(max(power_gain, MIN_METERED_POWER_GAIN), 1))


@cache
def _compile_hop(type_key: str) -> CFunc:
    def process_hop(
        packed_state: Any, samples: Any, frame_count: int, _talkers: Any, _talker_count: int
    ) -> None:
        state, network = load_state(packed_state, type_key)
        push_hop(state.features, view_as_matrix(samples, frame_count, 2))
        if advance_gain_ramps(state.ramps, state.control):
            analyse_frame(state.features)
            for slot in range(MAX_TARGET_COUNT):
                if state.ramps.weights[slot] != 0:
                    _update_blocking_vector(state, slot)
                    compute_target_features(state.features, slot)
                    load_network_state(state.network_states, slot)
                    run_network(network, state.features.values)
                    decode_coefficients(network.decode.output, state.mixer.coefficients[slot])
        else:
            state.idle_hop_count[0] += 1
            if state.idle_hop_count[0] % IDLE_HOP_COUNT == 0:
                update_long_term_covariance(state.features, IDLE_HOP_COUNT)
        for output_index in range(len(state.outputs)):
            _render_output(state, output_index)

    return realtime_callback(process_hop, PLUGIN_SIGNATURE)


@realtime_helper
def _update_blocking_vector(state: _State, slot: int) -> None:
    azimuth, version = state.control.azimuths[slot], state.control.geometry_version[0]
    if np.isnan(azimuth):  # the slot is fading out
        return
    if azimuth != state.steered_azimuths[slot] or version != state.steered_versions[slot]:
        tables = state.control.geometry_tables[version % 2]
        set_steering(state.features, tables[0], tables[1], azimuth, slot)
        state.steered_azimuths[slot], state.steered_versions[slot] = azimuth, version


@realtime_helper
def _render_output(state: _State, output_index: int) -> None:
    """The outputs share the slots equally, in order: all in one mix, or one slot each."""
    ramps, mixer, levels = state.ramps, state.mixer, state.mixer.levels[output_index]
    slot_count = MAX_TARGET_COUNT // len(state.outputs)
    first_slot = output_index * slot_count
    weights, background_gain = ramps.weights[first_slot:][:slot_count], ramps.background[0]
    is_filtering = False
    for weight in weights:
        is_filtering |= weight != 0
    if is_filtering:
        mix_targets(mixer, state.features, weights, first_slot, background_gain)
        update_levels(mixer, state.features, output_index, background_gain)
        loudness_gain = np.sqrt(min(levels.output_power / levels.input_power, np.float32(1)))
        wet_gain = (np.float32(1) - ramps.bypass[0]) * levels.makeup_gain
    else:
        loudness_gain, wet_gain = background_gain, np.float32(0)
        levels.interference_power_gain = background_gain * background_gain
    state.bypass_gain[0] = limit_slew(state.bypass_gain[0], loudness_gain, ramps.step)
    dry_gain = background_gain + ramps.bypass[0] * (state.bypass_gain[0] - background_gain)
    for ear in range(2):
        synthesise_hop(
            state.synthesiser,
            state.features,
            ear,
            (dry_gain, wet_gain, mixer.band_gains[ear, BAND_COUNT - 1]),
            mixer.mix[ear],
            state.synthesiser.overlaps[output_index, ear],
            state.outputs[output_index],
        )

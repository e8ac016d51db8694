"""The real-time signal path from the microphones to the ears: an ordered list of stages."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, Int64Array, zeros_float32
from .extraction.extractor import Extractor, apply_extractor
from .hearing_aid.directional_microphone import create_directional_plugin
from .hearing_aid.feedback_controller import FeedbackController
from .hearing_aid.fitting import Fitting
from .hearing_aid.gain_ramp import GainRamp, apply_gain_ramp, prepare_gain_ramp
from .hearing_aid.limiter import Limiter, apply_limiter, prepare_limiter, sanitise_samples
from .jit.compiler import realtime_helper, realtime_kernel
from .realtime.channel_mixer import ChannelMixer, apply_channel_mixer, prepare_channel_mixers
from .realtime.plugin import Plugin, PluginFactory, call_plugin, make_plugin, set_plugin
from .realtime.ring_buffer import RingBuffer, prepare_ring_buffer, write_ring
from .realtime.talker_table import TalkerTable, prepare_talker_table

MAX_BLOCK_FRAMES = 512  # frames processed at a time, so that scratch buffers have a fixed size


class Stage(Enum):
    """The slots, in processing order. The volume and the limiter always follow them."""

    FEEDBACK_CANCELLER = auto()
    DIRECTIONAL_MICROPHONE = auto()
    EXTRACTOR = auto()
    PROCESSOR = auto()
    FITTING = auto()
    FEEDBACK_PROBE = auto()


class ChainState(NamedTuple):
    """Owned by the audio thread, except as each member documents."""

    headroom: ChannelMixer
    rear: Float32Array  # (MAX_BLOCK_FRAMES, 2): the rear microphones' part of the current block
    slots: Int64Array  # (stage, 1)
    talker_table: TalkerTable
    gain_ramp: GainRamp
    limiter: Limiter
    output_ring: RingBuffer


class _ExtractorStage(NamedTuple):
    extractor: Extractor
    correction: ChannelMixer
    restoration: ChannelMixer
    ring: RingBuffer
    uncorrected: Float32Array  # scratch: (MAX_BLOCK_FRAMES, 2)


class AudioChain:
    """One thread calls `process`. Any thread may call the other methods while it runs.

    Only the extractor has latency. An empty slot is neither compiled nor executed.

    Args:
        sample_rate: In Hz.
        extractor: The target speaker extractor.
        fitting: Amplification for a hearing loss, with its output ceiling.
        processor: The user's own stage.
        rear_microphones: The input has four channels: front left, front right, rear left and
            rear right.

    Attributes:
        ring: The extractor's input and output, for the analysis thread.
        output_ring: The final output, at the same positions as `ring`.
    """

    def __init__(
        self,
        sample_rate: int,
        extractor: Extractor,
        fitting: Fitting | None = None,
        processor: PluginFactory | None = None,
        rear_microphones: bool = False,
    ) -> None:
        self.sample_rate, self.extractor = sample_rate, extractor
        self.channel_count = 4 if rear_microphones else 2
        self.ring = prepare_ring_buffer(sample_rate)
        self.output_ring = prepare_ring_buffer(sample_rate)
        self.talker_table = prepare_talker_table()
        self.channel_mixers = mixers = prepare_channel_mixers(sample_rate)
        self.state = ChainState(
            headroom=mixers.headroom,
            rear=zeros_float32(MAX_BLOCK_FRAMES, 2),
            slots=np.zeros((len(Stage), 1), np.int64),
            talker_table=self.talker_table,
            gain_ramp=prepare_gain_ramp(sample_rate),
            limiter=prepare_limiter(sample_rate),
            output_ring=self.output_ring,
        )
        self._slots = dict(zip(Stage, self.state.slots, strict=True))
        self._ceiling_dbfs, self._is_silenced = 0.0, False

        scratch = zeros_float32(MAX_BLOCK_FRAMES, 2)
        stage = _ExtractorStage(
            extractor, mixers.correction, mixers.restoration, self.ring, scratch
        )
        self.set_stage(Stage.EXTRACTOR, make_plugin(_apply_extractor_stage, stage))
        if rear_microphones:
            plugin = create_directional_plugin(sample_rate, self.state.rear)
            self.set_stage(Stage.DIRECTIONAL_MICROPHONE, plugin)
        if processor:
            self.set_stage(Stage.PROCESSOR, processor.create_plugin(sample_rate))
        self.set_fitting(fitting, fade_in=False)

    def process(self, block: Float32Array, output: Float32Array) -> None:
        """Process (frame_count, channel_count) into (frame_count, 2). Both are C-contiguous."""
        apply_audio_chain(self.state, block, output)

    def set_stage(self, stage: Stage, plugin: Plugin | None) -> None:
        set_plugin(self._slots[stage], plugin)

    def set_fitting(self, fitting: Fitting | None, *, fade_in: bool = True) -> None:
        """Replace the amplification and its ceiling."""
        plugin = fitting.create_plugin(self.sample_rate) if fitting else None
        if fade_in:
            self.fade_in()
        self._fitting = fitting
        self._configure_limiter()
        self.set_stage(Stage.FITTING, plugin)

    def set_volume(self, gain_db: float) -> None:
        """-inf mutes."""
        self.state.gain_ramp.volume[0] = 10 ** (gain_db / 20)

    def set_ceiling(self, ceiling_dbfs: float) -> None:
        """The limiter uses the lowest of this, full scale and the fitting's ceiling."""
        self._ceiling_dbfs = min(ceiling_dbfs, 0)
        self._configure_limiter()

    def fade_in(self) -> None:
        """Ramp the output up from silence."""
        self.state.gain_ramp.restart[0] = True

    def silence(self) -> None:
        """Silence the output at once and permanently."""
        self._is_silenced = True
        self._configure_limiter()

    def enable_feedback_control(self) -> FeedbackController:
        """For live input. The caller must call the result's `update` regularly."""
        controller = FeedbackController(
            self.sample_rate,
            self.extractor.delay,
            self.output_ring,
            self.state.gain_ramp,
            self.state.limiter,
            self.state.rear if self.channel_count == 4 else None,
        )
        self.set_stage(Stage.FEEDBACK_CANCELLER, controller.create_canceller_plugin())
        self.set_stage(Stage.FEEDBACK_PROBE, controller.create_probe_plugin())
        return controller

    def _configure_limiter(self) -> None:
        fitting, limiter = self._fitting, self.state.limiter
        ceiling_dbfs = min(self._ceiling_dbfs, fitting.ceiling_dbfs if fitting else 0)
        limiter.ceiling[0] = 0 if self._is_silenced else 10 ** (ceiling_dbfs / 20)
        # With a fitting, the ear that gets more gain must not attenuate the other.
        limiter.is_linked[0] = fitting is None


@realtime_kernel
def apply_audio_chain(chain: ChainState, block: Float32Array, output: Float32Array) -> None:
    """As `AudioChain.process`, for compiled callers."""
    for start in range(0, len(block), MAX_BLOCK_FRAMES):
        stop = start + MAX_BLOCK_FRAMES
        chunk = output[start:stop]
        for channel in range(0, block.shape[1], 2):
            pair = chain.rear[: len(chunk)] if channel else chunk
            for n in range(len(pair)):
                pair[n, 0], pair[n, 1] = block[start + n, channel], block[start + n, channel + 1]
            apply_channel_mixer(chain.headroom, pair)
            sanitise_samples(pair, pair)
        for stage in range(len(chain.slots)):
            call_plugin(chain.slots[stage], chunk, chain.talker_table)
        apply_gain_ramp(chain.gain_ramp, chunk)
        apply_limiter(chain.limiter, chunk)
        write_ring(chain.output_ring, chunk, chunk)


@realtime_helper
def _apply_extractor_stage(stage: _ExtractorStage, block: Float32Array) -> None:
    uncorrected = stage.uncorrected[: len(block)]
    sanitise_samples(block, uncorrected)
    apply_channel_mixer(stage.correction, block)
    apply_extractor(stage.extractor, block, block)
    write_ring(stage.ring, uncorrected, block)
    apply_channel_mixer(stage.restoration, block)

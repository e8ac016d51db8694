"""Extracts several directions into separate signals, from one shared STFT."""

from collections.abc import Sequence

from ..arrays import Float32Array, zeros_float32
from ..geometry import Geometry
from ..realtime.plugin import call_plugin
from .control import SteeringWriter
from .extractor import prepare_extractor
from .network import Network, copy_with_initial_state
from .steering import Steering, Target
from .stft_config import StftConfig


class ExtractorBank:
    """One extractor for each direction, with no allocation when the directions change.

    An omitted direction costs nothing, and resumes from its recurrent state when it returns.

    Args:
        sample_rate: In hertz.
        stft_config: The framing that `network` was trained with.
        network: Its weights and scratch space are shared, so it must stay on the same thread.
    """

    def __init__(self, sample_rate: int, stft_config: StftConfig, network: Network) -> None:
        self._sample_rate, self._stft_config, self._network = sample_rate, stft_config, network
        self.hop_length = stft_config.get_hop_length(sample_rate)
        self.delay = (
            stft_config.get_latency(sample_rate) - self.hop_length
        )  # the latency, in frames
        self.reset()

    def reset(self) -> None:
        network = copy_with_initial_state(self._network)
        self._extractor = prepare_extractor(
            self._sample_rate, self._stft_config, network, separate_outputs=True
        )
        self._writer = SteeringWriter(self._extractor.control)

    def process(
        self, block: Float32Array, azimuths: Sequence[float], geometry: Geometry
    ) -> Float32Array:
        """Extract each of `azimuths`, `delay` frames late.

        Args:
            block: Shape (frame_count, 2), finite, with `frame_count` a multiple of `hop_length`.
            azimuths: At most `MAX_TARGET_COUNT`, in degrees.
            geometry: The IPD and ILD of each direction.

        Returns:
            Shape (len(azimuths), frame_count, 2).
        """
        extractor, hop_length = self._extractor, self.hop_length
        slots = self._writer.set_steering(Steering(tuple(map(Target, azimuths))), geometry)
        outputs = zeros_float32(len(slots), len(block), 2)
        for start in range(0, len(block), hop_length):
            extractor.hop[:] = block[start : start + hop_length]
            call_plugin(extractor.plugin_slot, extractor.hop, extractor.talker_table)
            outputs[:, start : start + hop_length] = extractor.outputs.take(slots, axis=0)
        return outputs

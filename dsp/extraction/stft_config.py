"""Low-latency STFT framing: a long analysis window for resolution, a short one for synthesis.

The asymmetric window pair follows Mauler and Martin (2007), "A low delay, variable resolution,
perfect reconstruction spectral analysis-synthesis system for speech enhancement".
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Float32Array, copy_as_float32
from ..constants import FRAME_MS
from ..jit.dft import get_frame_length
from ..jit.matmul import TILE_COLUMNS_NARROW


@dataclass(frozen=True)
class StftConfig:
    """Durations, which hold at every sample rate. Model files store these fields by name."""

    hop_ms: int
    delay_ms: int  # the synthesis window, and so the latency; what exceeds the hop is a cross-fade
    short_ms: int  # a second analysis window, which resolves onsets before their reflections

    @property
    def tail_ms(self) -> int:
        """What the inverse DFT computes of a frame: the synthesis window, in whole tiles."""
        return (self.delay_ms // TILE_COLUMNS_NARROW + 1) * TILE_COLUMNS_NARROW

    def get_hop_length(self, sample_rate: int) -> int:
        return sample_rate * self.hop_ms // 1000

    def get_latency(self, sample_rate: int) -> int:
        """In samples: the length of the synthesis window."""
        return sample_rate * self.delay_ms // 1000

    def make_analysis_window(self, sample_rate: int, length_ms: int = FRAME_MS) -> Float32Array:
        """A half Hann window that rises until the cross-fade, and falls over it."""
        fade_out = self._make_fade_in(sample_rate)[::-1]
        length = get_frame_length(sample_rate) // FRAME_MS * length_ms
        rise = _make_quarter_sine(length - len(fade_out)) ** 2
        return copy_as_float32(np.concatenate([rise, fade_out]))

    def make_synthesis_window(self, sample_rate: int) -> Float32Array:
        """For the end of the frame. Its product with the analysis window overlap-adds to one."""
        fade, length = self._make_fade_in(sample_rate) ** 2, self.get_latency(sample_rate)
        product = np.concatenate([fade, np.ones(length - 2 * len(fade)), fade[::-1]])
        return copy_as_float32(product / self.make_analysis_window(sample_rate)[-length:])

    def _make_fade_in(self, sample_rate: int) -> np.ndarray:
        return _make_quarter_sine(self.get_latency(sample_rate) - self.get_hop_length(sample_rate))


def _make_quarter_sine(length: int) -> np.ndarray:
    return np.sin(np.pi / 2 * (np.arange(length) + 0.5) / length)


LOW_LATENCY_STFT = StftConfig(hop_ms=4, delay_ms=5, short_ms=10)  # for the output
TRACK_STFT = StftConfig(hop_ms=16, delay_ms=24, short_ms=20)  # for each talker's analysis

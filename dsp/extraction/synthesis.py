"""Overlap-add synthesis of the input frame and a filtered spectrum, with a short window."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array
from ..constants import BIN_COUNT, FRAME_MS
from ..jit.compiler import realtime_helper
from ..jit.dft import get_frame_length, inverse_dft
from ..jit.memory import copy_vector, zeros_aligned
from .features import FeatureState
from .stft_config import StftConfig


class Synthesiser(NamedTuple):
    window: Float32Array  # for the end of the frame
    columns: Float32Array  # scratch: the inverse DFT's output, one millisecond in each column
    samples: Float32Array  # scratch: the same in time order
    overlaps: Float32Array  # (output, ear, sample): the end of the last frame


def prepare_synthesiser(
    sample_rate: int, stft_config: StftConfig, output_count: int
) -> Synthesiser:
    window = stft_config.make_synthesis_window(sample_rate)
    columns = zeros_aligned(get_frame_length(sample_rate) // FRAME_MS, stft_config.tail_ms)
    overlaps = zeros_aligned(output_count, 2, len(window) - stft_config.get_hop_length(sample_rate))
    return Synthesiser(window, columns, zeros_aligned(columns.size), overlaps)


@realtime_helper
def synthesise_hop(
    synthesiser: Synthesiser,
    features: FeatureState,
    ear: int,
    gains: tuple[np.float32, np.float32, np.float32],
    spectrum: Float32Array,
    overlap: Float32Array,
    hop: Float32Array,
) -> None:
    """Write one ear of `hop`, which is (frame_count, 2).

    Args:
        synthesiser: The window and scratch space.
        features: Holds the input frame and its spectra.
        ear: 0 or 1.
        gains: Of the input, of `spectrum`, and of the top band within `spectrum`. The last is
            applied in the time domain, so that it extends above the last bin.
        spectrum: Shape (real and imaginary, bin). It is overwritten, and unread if its gain is 0.
        overlap: This output's and ear's row of `synthesiser.overlaps`.
        hop: The output.
    """
    (dry_gain, wet_gain, top_gain), window = gains, synthesiser.window
    samples = synthesiser.samples[len(synthesiser.samples) - len(window) :]
    if wet_gain > 0:
        for part in range(2):
            for k in range(BIN_COUNT):
                spectrum[part, k] -= top_gain * features.long_spectra[ear, part, k]
        inverse_dft(features.dft_plan, spectrum, synthesiser.columns)
        _transpose_columns(synthesiser.columns, synthesiser.samples)
    start, direct_gain = len(features.long_window) - len(window), dry_gain + wet_gain * top_gain
    frame, analysis_window = features.frame[ear, start:], features.long_window[start:]
    for n in range(len(window)):
        samples[n] = window[n] * (
            direct_gain * frame[n] * analysis_window[n] + wet_gain * samples[n]
        )
    for n in range(len(overlap)):
        samples[n] += overlap[n]
    for n in range(len(hop)):
        hop[n, ear] = samples[n]
    copy_vector(samples[len(hop) :], overlap)


@realtime_helper
def _transpose_columns(columns: Float32Array, samples: Float32Array) -> None:
    rows = samples.reshape(columns.shape[1], len(columns))
    for row in range(len(rows)):
        for n in range(len(columns)):
            rows[row, n] = columns[n, row]

"""Peak meters for the live input and output, and a count of clipped input frames."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, Int64Array, copy_as_float32
from ..jit.compiler import realtime_helper

PEAK_DECAY_DB_PER_S = 24
MIN_PEAK = 1e-5  # -100 dBFS
CLIPPING_THRESHOLD = 0.999  # a converter's largest value is just under 1


class Meters(NamedTuple):
    """The audio thread writes them, and any thread may read them."""

    peaks: Float32Array  # (input and output, ear)
    clipped_frame_count: Int64Array  # one value, since the start
    decay: float  # of a peak, per frame


def prepare_meters(sample_rate: int) -> Meters:
    peaks = copy_as_float32(np.full((2, 2), MIN_PEAK))
    return Meters(peaks, np.zeros(1, np.int64), 10 ** (-PEAK_DECAY_DB_PER_S / 20 / sample_rate))


@realtime_helper
def update_meters(
    meters: Meters, block: Float32Array, output: Float32Array, elapsed_frames: int
) -> None:
    """Measure one callback's finite samples.

    Args:
        meters: Updated in place.
        block: The input, shape (frame_count, 2).
        output: The output, at least as long.
        elapsed_frames: The callback's length, which exceeds frame_count while a file is paused.
    """
    peaks, decay = meters.peaks, meters.decay**elapsed_frames
    for ear in range(2):
        input_peak = max(peaks[0, ear] * decay, MIN_PEAK)
        output_peak = max(peaks[1, ear] * decay, MIN_PEAK)
        for n in range(len(block)):
            input_peak = max(input_peak, abs(block[n, ear]))
            output_peak = max(output_peak, abs(output[n, ear]))
        peaks[0, ear], peaks[1, ear] = input_peak, output_peak
    for n in range(len(block)):
        peak = max(abs(block[n, 0]), abs(block[n, 1]))
        meters.clipped_frame_count[0] += peak >= CLIPPING_THRESHOLD


def get_peaks_db(meters: Meters) -> list[tuple[float, float]]:
    """Return (left, right) in dBFS, for the input and then the output."""
    return [(left, right) for left, right in (20 * np.log10(meters.peaks)).tolist()]

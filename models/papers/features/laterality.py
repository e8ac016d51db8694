"""How much of each channel of the auditory spectrogram comes from one direction."""

import numpy as np
from scipy.signal import lfilter

from ....dsp.arrays import Float32Array, copy_as_float32
from ....dsp.cochlea import Cochlea
from ....dsp.constants import ANALYSIS_SAMPLE_RATE, AZIMUTHS
from ....dsp.correlation import HOP_MS, CrossCorrelation
from ....dsp.geometry import Geometry
from ....dsp.spectrogram import COCHLEA, SMOOTHING_S, STEP, STEP_S
from ....dsp.votes import compute_expected_cues, interpolate_to_channels


def compute_laterality(azimuth: float, binaural: Float32Array, geometry: Geometry) -> Float32Array:
    """(frame, channel) from 0 to 1, for a whole signal at the analysis rate.

    It is the interaural correlation at the direction's IPD and ILD: 1 for a source there, 0 for
    uncorrelated noise, and for their sum about the source's fraction of the power.
    """
    cochlea = Cochlea(ANALYSIS_SAMPLE_RATE, settings=COCHLEA)
    cues = (
        CrossCorrelation(ANALYSIS_SAMPLE_RATE, COCHLEA.channels)
        .process(cochlea.process(binaural))
        .cues
    )
    tables = (
        interpolate_to_channels(table, cochlea.frequencies)
        for table in (geometry.phase, geometry.level)
    )
    expected = compute_expected_cues(*tables)[abs(AZIMUTHS - azimuth).argmin()]
    phase_match = cues[:, 0] * expected[0] + cues[:, 1] * expected[1]
    ild_weight = np.sqrt(abs((1 - cues[:, 2] ** 2) * (1 - expected[2] ** 2)))
    decay = np.exp(-HOP_MS / 1000 / SMOOTHING_S)
    match = lfilter(
        [1 - decay], [1, -decay], ild_weight * phase_match + cues[:, 2] * expected[2], axis=0
    )
    ends_ms = round(1000 * STEP_S) * np.arange(1, len(binaural) // STEP + 1)
    return copy_as_float32(np.clip(match[ends_ms // HOP_MS - 1], 0, 1))

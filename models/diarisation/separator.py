"""Separates a few seconds of a recording: the best extractor, then the Wiener refinement."""

import numpy as np
import soxr

from ...assets import BEST_EXTRACTOR
from ...dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ...dsp.geometry import Geometry
from ...dsp.latency_compensation import get_processing_rate
from ...dsp.separation.wiener import refine_sources
from ..extractors import load_output_model
from ..talker_detector import STEP_S
from .path_extractor import PathExtractor
from .timeline import estimate_movement

SETTLING_S = 1.5  # of the window's start, which the extractor processes twice


def separate_window(
    mixture: Float32Array, sample_rate: int, paths: Float32Array, geometry: Geometry
) -> Float32Array:
    """Return each speaker's image, (speaker, sample, 2), aligned with `mixture`.

    Args:
        mixture: Shape (sample, 2).
        sample_rate: In Hz.
        paths: Shape (speaker, step): azimuths in degrees, with NaN while a speaker is absent.
        geometry: The IPD and ILD of each direction.
    """
    stems = zeros_float32(len(paths), *mixture.shape)
    present = np.flatnonzero(np.isfinite(paths).any(axis=1))
    if not len(present):
        return stems
    paths, processing_rate = paths[present], get_processing_rate(sample_rate)
    signal = _resample(mixture, sample_rate, processing_rate)
    extractor = PathExtractor(load_output_model(BEST_EXTRACTOR), processing_rate, geometry)
    extractor.extract(signal[: round(SETTLING_S * processing_rate)], paths)
    estimates = extractor.extract(signal, paths)
    for estimate, path in zip(estimates, paths, strict=True):
        estimate *= _compute_gate(path, len(signal), processing_rate)[:, None]
    images = refine_sources(signal, estimates, processing_rate, estimate_movement(paths))
    for index, image in zip(present, images, strict=True):
        image = _resample(image, processing_rate, sample_rate)[: len(mixture)]
        stems[index, : len(image)] = image
    return stems


def _compute_gate(path: Float32Array, sample_count: int, sample_rate: int) -> Float32Array:
    """Return a gain for each sample, which fades over a speaker's first and last present step."""
    is_present = np.pad(np.isfinite(path), 1, mode="edge")
    gains = is_present[1:] & is_present[:-1]  # at the boundaries between steps
    boundaries = np.arange(len(gains)) * STEP_S * sample_rate
    return copy_as_float32(np.interp(np.arange(sample_count), boundaries, gains))


def _resample(signal: Float32Array, input_rate: int, output_rate: int) -> Float32Array:
    return signal if input_rate == output_rate else soxr.resample(signal, input_rate, output_rate)

"""Settles the geometry and the channel check over a whole recording."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np
import soxr

from ..dsp.arrays import Float32Array, zeros_float32
from ..dsp.channels import (
    ChannelCorrection,
    ChannelState,
    ChannelStatistics,
    remove_corrupt_samples,
)
from ..dsp.cochlea import Cochlea
from ..dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH
from ..dsp.correlation import CrossCorrelation
from ..dsp.geometry import Geometry
from ..dsp.geometry_evidence import GeometryEvidence, pool_cues
from ..dsp.inference import estimate_correction, select_geometry
from .geometries import get_candidate_geometries

STEP_LENGTH, BATCH_SIZE = 2 * FRAME_LENGTH, 16
# After about a minute of speech, one batch of steps in SPARSE_STRIDE is evidence enough.
DENSE_WEIGHT, SPARSE_STRIDE = 400.0, 4


class InputScan(NamedTuple):
    geometry: Geometry
    channel_state: ChannelState


def scan_input(
    blocks: Iterable[np.ndarray], sample_rate: int, geometry: Geometry | None = None
) -> InputScan:
    """Read a recording once, and find the geometry and the channel state that fit all of it.

    Args:
        blocks: Each of shape (frame_count, 2), at any scale. Non-finite samples count as silence.
        sample_rate: In Hz.
        geometry: The geometry, if it is known.
    """
    candidates = [geometry] if geometry else get_candidate_geometries()
    statistics, cochlea = ChannelStatistics(), Cochlea(ANALYSIS_SAMPLE_RATE)
    correlation = CrossCorrelation(ANALYSIS_SAMPLE_RATE, len(cochlea.frequencies))
    evidence = GeometryEvidence(candidates[0], cochlea.frequencies)
    steps = _split_into_steps(blocks, sample_rate, statistics)
    for index, batch in enumerate(batched(steps, BATCH_SIZE, strict=False)):
        if evidence.sums.weight < DENSE_WEIGHT or index % SPARSE_STRIDE == 0:
            pooled = [pool_cues(correlation.process_binaural(cochlea, step)) for step in batch]
            evidence.add(np.array(pooled), ChannelCorrection(), memory=math.inf)

    state = statistics.state
    if state.fault:
        return InputScan(candidates[0], state)
    geometry = select_geometry(evidence, candidates, candidates[0])
    correction = estimate_correction(evidence, geometry, ChannelCorrection())
    return InputScan(geometry, replace(state, correction=correction))


def _split_into_steps(
    blocks: Iterable[np.ndarray], sample_rate: int, statistics: ChannelStatistics
) -> Iterator[Float32Array]:
    """Yield (STEP_LENGTH, 2) at the analysis rate, and add each block to `statistics`."""
    resampler = soxr.ResampleStream(sample_rate, ANALYSIS_SAMPLE_RATE, num_channels=2)
    pending = zeros_float32(0, 2)
    for block in blocks:
        statistics.add(block)
        resampled = resampler.resample_chunk(np.ascontiguousarray(remove_corrupt_samples(block)))
        samples = np.concatenate([pending, resampled])
        complete, pending = np.split(samples, [len(samples) // STEP_LENGTH * STEP_LENGTH])
        yield from complete.reshape(-1, STEP_LENGTH, 2)

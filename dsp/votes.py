"""A direction-of-arrival (DOA) histogram: each band votes for the azimuths that match its cues.

The expected IPD and ILD of each azimuth come from a `Geometry`. Evidence is combined across bands
as in Stern, Zeiberg and Trahiotis (1988), "Lateralization of complex binaural stimuli".
"""

from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, copy_as_float32, zeros_float32
from .constants import AZIMUTHS, BIN_HZ
from .correlation import WEIGHTINGS, BinauralCues
from .geometry import Geometry
from .jit.compiler import realtime_helper, realtime_kernel
from .jit.memory import copy_aligned, zeros_aligned
from .jit.simd import SIMD_WIDTH, SimdVector, broadcast, load, store

# One cue set uses the IPD alone, which varies least between heads. The other has a tighter IPD
# tolerance and adds the ILD. A tolerance is the error at which the score falls to a quarter.
IPD_ONLY, IPD_AND_ILD = CUE_SETS = (0, 1)
IPD_TOLERANCES_RAD = (0.7, 0.35)
ILD_PRECISION = np.float32(0.25**-2)  # the inverse square of the normalised ILD's tolerance
NULL_SCORE = np.float32(0.5)  # a band whose scores sum to less casts only part of its vote

AZIMUTH_COUNT = len(AZIMUTHS)
CHUNK_HOPS = 8  # hops whose scores are summed in registers, and fit in the L1 cache
# The rows of the table of one azimuth: the three expected cues, then each cue set's IPD precision.
COSINE, SINE, ILD, PRECISION = range(4)


class _State(NamedTuple):
    """The last axis of each array is one SIMD vector of channels."""

    table: Float32Array  # (channel group, azimuth, row, lane)
    scores: Float32Array  # scratch: (cue set, azimuth, hop, lane)
    scales: Float32Array  # scratch: (cue set, weighting, hop, lane)


def interpolate_to_channels(table: Float32Array, frequencies: np.ndarray) -> np.ndarray:
    """Interpolate an (azimuth, bin) table of a geometry linearly to `frequencies` in Hz."""
    positions = frequencies / BIN_HZ[1]
    lower = np.minimum(positions.astype(int), len(BIN_HZ) - 2)
    return table[:, lower] + (positions - lower) * (table[:, lower + 1] - table[:, lower])


def compute_expected_cues(ipd_rad: np.ndarray, ild_db: np.ndarray) -> Float32Array:
    """The `BinauralCues.cues` of one anechoic source, shape (azimuth, 3, channel)."""
    normalised_ild = np.tanh(ild_db * np.log(10) / 20)
    return copy_as_float32(np.stack([np.cos(ipd_rad), np.sin(ipd_rad), normalised_ild], axis=1))


class Voting:
    """Shares each band's vote among `AZIMUTHS`. It keeps no state between calls.

    Args:
        geometry: The IPD and ILD of each azimuth.
        frequencies: Shape (channel_count,), the cochlea's centre frequencies in Hz.
    """

    def __init__(self, geometry: Geometry, frequencies: np.ndarray) -> None:
        ipd_rad = interpolate_to_channels(geometry.phase, frequencies)
        ild_db = interpolate_to_channels(geometry.level, frequencies)
        # A source between two azimuths must match both, even where their IPDs are far apart.
        half_step = np.gradient(ipd_rad, axis=0) / 2
        precisions = 2 / (half_step[:, None] ** 2 + np.square(IPD_TOLERANCES_RAD)[:, None])
        table = np.hstack([compute_expected_cues(ipd_rad, ild_db), precisions])
        padded = np.pad(table, ((0, 0), (0, 0), (0, -len(frequencies) % SIMD_WIDTH)))
        self._channel_count = len(frequencies)
        self._state = _State(
            table=copy_aligned(np.stack(np.dsplit(padded, padded.shape[2] // SIMD_WIDTH))),
            scores=zeros_aligned(len(CUE_SETS), AZIMUTH_COUNT, CHUNK_HOPS, SIMD_WIDTH),
            scales=zeros_aligned(len(CUE_SETS), len(WEIGHTINGS), CHUNK_HOPS, SIMD_WIDTH),
        )

    def process(self, binaural_cues: BinauralCues) -> Float32Array:
        """Sum the votes of some hops. Each band casts at most one per hop, times its weight.

        Args:
            binaural_cues: From `CrossCorrelation.process`.

        Returns:
            Shape (weighting, cue set, azimuth, channel).
        """
        if (shape := binaural_cues.cues.shape)[1:] != (3, self._channel_count):
            raise ValueError(
                f"cues must have shape (hops, 3, {self._channel_count} channels), got {shape}"
            )
        votes = zeros_float32(len(WEIGHTINGS), len(CUE_SETS), AZIMUTH_COUNT, self._channel_count)
        _cast_votes(self._state, binaural_cues, votes)
        return votes

    def reset(self) -> None:
        """Do nothing: the stage is stateless, and has this method as every other stage does."""


@realtime_kernel
def _cast_votes(state: _State, binaural_cues: BinauralCues, votes: Float32Array) -> None:
    cues, weights = binaural_cues
    for group in range(len(state.table)):
        c = group * SIMD_WIDTH
        for start in range(0, len(cues), CHUNK_HOPS):
            hop_count = min(CHUNK_HOPS, len(cues) - start)
            for hop in range(hop_count):
                totals = _score_azimuths(state, group, cues[start + hop], hop)
                for cue_set, total in enumerate(totals):
                    for weighting in range(len(WEIGHTINGS)):
                        scale = load(weights[start + hop, weighting], c) / total
                        store(state.scales[cue_set, weighting, hop], 0, scale)
            _add_scaled_scores(state, hop_count, votes, c)


@realtime_helper
def _score_azimuths(
    state: _State, group: int, cues: Float32Array, hop: int
) -> tuple[SimdVector, SimdVector]:
    """Fill one hop of `state.scores` with values in (0, 1], and return each cue set's total."""
    c = group * SIMD_WIDTH
    cosine, sine, ild = load(cues[COSINE], c), load(cues[SINE], c), load(cues[ILD], c)
    ipd_total = joint_total = broadcast(NULL_SCORE)
    for azimuth in range(AZIMUTH_COUNT):
        rows = state.table[group, azimuth]
        ipd_error = 1 - cosine * load(rows[COSINE], 0) - sine * load(rows[SINE], 0)
        ild_error = ild - load(rows[ILD], 0)
        ipd_cost = 1 + ipd_error * load(rows[PRECISION + IPD_ONLY], 0)
        joint_cost = 1 + ipd_error * load(rows[PRECISION + IPD_AND_ILD], 0)
        joint_cost += ILD_PRECISION * ild_error * ild_error
        ipd_score, joint_score = 1 / (ipd_cost * ipd_cost), 1 / (joint_cost * joint_cost)
        store(state.scores[IPD_ONLY, azimuth, hop], 0, ipd_score)
        store(state.scores[IPD_AND_ILD, azimuth, hop], 0, joint_score)
        ipd_total, joint_total = ipd_total + ipd_score, joint_total + joint_score
    return ipd_total, joint_total


@realtime_helper
def _add_scaled_scores(state: _State, hop_count: int, votes: Float32Array, c: int) -> None:
    """Add the scores of `hop_count` hops to the channels from `c`, under all three weightings."""
    for cue_set in range(len(CUE_SETS)):
        scales = state.scales[cue_set]
        for azimuth in range(AZIMUTH_COUNT):
            first = second = third = broadcast(0)
            for hop in range(hop_count):
                score = load(state.scores[cue_set, azimuth, hop], 0)
                first += score * load(scales[0, hop], 0)
                second += score * load(scales[1, hop], 0)
                third += score * load(scales[2, hop], 0)
            for weighting, total in enumerate((first, second, third)):
                row = votes[weighting, cue_set, azimuth]
                store(row, c, load(row, c) + total)

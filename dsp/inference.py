"""Infers the microphone geometry, and the channels' polarity and balance, from the binaural cues.

The thresholds come from simulated scenes of training speakers; benchmarks/microphones.py measures
the result on others.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import Float32Array
from .channels import ChannelCorrection
from .constants import AZIMUTH_STEP_DEG, AZIMUTHS
from .correlation import BinauralCues
from .geometry import Geometry, Layout
from .geometry_evidence import DB_PER_NEPER, ITDS_S, CueSums, GeometryEvidence, pool_cues
from .spatial.hrir import SPEED_OF_SOUND


class Schedule(NamedTuple):
    """Steps are measured in batches, since most of the cost is per call."""

    min_weight: float
    stride: int  # one step in this many is measured
    batch_size: int


# Weights are in the units of `CueSums.weight`: about 7 for each second of measured speech.
SCHEDULES = (Schedule(0, 1, 4), Schedule(6, 1, 8), Schedule(14, 2, 8), Schedule(20, 3, 7))
MIN_WEIGHT, MEMORY_WEIGHT = 3.0, 60.0
SPLIT_MEMORY_WEIGHT = 20.0  # an unplugged microphone looks "split" too, and may be plugged back in

POLARITY_MARGIN = 0.1

# "split": fractions of isolated bands, as in `CueSums`.
SPLIT_BOTH_SIDES, SPLIT_ONE_SIDE = 0.2, 0.3
# One side alone may be a gain mismatch, unless no direction explains the reverberant crosstalk.
SPLIT_MAX_SCORE, SPLIT_MIN_WEIGHT = 0.42, 7.0
# Or unless the other side has a talker now and then, or the crosstalk has travelled half a metre.
SPLIT_MAIN_TALKER, SPLIT_RARE_TALKER, SPLIT_MIN_ITD_S = 0.55, 0.04, 1.5e-3
SPLIT_RELEASE = 0.5  # of the thresholds

# "panned": no ITD, and an ILD that exceeds the scatter which reverberation gives the IPD too.
ZERO_ITD_S, LATERAL_ITD_S = 30e-6, 110e-6
ZERO_ITD_FRACTION, ZERO_ITD_RELEASE = 0.85, 0.6
PANNED_RATIO, PANNED_MIN_DB = 2.3, 0.8
EXACT_RATIO = 8.0  # a small offset may be a head's asymmetry, unless the IPD is almost exactly 0

# "spaced": the slope of the ILD on a head's ILD is near 0, where on a head it is near 0.85.
HEAD_SLOPE, SLOPE_BOUNDARY = 0.85, 0.47
SLOPE_MARGIN, SLOPE_NOISE = 0.2, 0.3  # systematic, and at a `match_weight` of 1
# Diffuse noise flattens a head's slope. On validation scenes, heads in noise reach 0.7 times the
# margin, and most spaced pairs over 2 times.
LEAVE_HEAD_FACTOR = 1.5
MAX_HEAD_ITD_S = 0.9e-3
# A talker is a peak of the ITD histogram with this fraction of its total, and this mass.
PEAK_WIDTH, PEAK_FRACTION, PEAK_MIN_MASS = 3, 0.04, 0.25
# Or a peak of the long-term cross-spectrum, beyond the sidelobes of the frontal talkers.
PERSISTENT_SCORE, PERSISTENT_NOISE = 0.05, 0.3  # systematic, and at a weight of 1
PERSISTENT_MIN_ITD_S = 0.5e-3
PERSISTENT_LAYOUT_FACTOR = 1.5  # stricter for leaving a head, since tonal noise has such peaks too

# Real heads differ from the average by up to 2.5 dB.
MIN_IMBALANCE_DB, MAX_IMBALANCE_DB, IMBALANCE_HYSTERESIS_DB = 3.0, 20.0, 1.0
IMBALANCE_NOISE_DB = 2.5  # at a `match_weight` of 1
IMBALANCE_MIN_SCORE = 0.47  # a less coherent input may be one lapel microphone and its crosstalk
MIN_TALKER_DISTANCE_M = 1.2  # the nearer microphone is louder, which is no imbalance
DIFFUSE_MIN_WEIGHT, DIFFUSE_MIN_RATIO = 0.005, 0.65


class GeometryInference:
    """Selects a geometry and a `ChannelCorrection` from a stream of binaural cues.

    A decision changes only on clear evidence, so it holds through silence, diffuse noise and a
    talker straight ahead, whom every geometry explains.

    Args:
        candidates: The geometries to select from: the default first, and spacings ascending.
        frequencies: The cochlea's centre frequencies in Hz.
        correction: A fixed correction. By default it is inferred.

    Attributes:
        geometry: The current selection.
        correction: What the caller must apply to the audio, ahead of the cochlea.
    """

    def __init__(
        self,
        candidates: Sequence[Geometry],
        frequencies: np.ndarray,
        correction: ChannelCorrection | None = None,
    ) -> None:
        self._candidates, self._fixed_correction = candidates, correction
        self._evidence = GeometryEvidence(candidates[0], frequencies)
        self.reset()

    def reset(self) -> None:
        """Return to the first candidate, with no evidence."""
        self._evidence.reset()
        self._steps: list[Float32Array] = []
        self._schedule, self._step_index = SCHEDULES[0], 0
        self.geometry = self._candidates[0]
        self.correction = self._fixed_correction or ChannelCorrection(
            crossfeed=self.geometry.crossfeed
        )
        self._previous = self.geometry, self.correction

    def process(self, binaural_cues: BinauralCues) -> bool:
        """Take one step, short enough for one talker to dominate it, such as 64 ms.

        Returns:
            Whether the geometry or the polarity has changed. `map_azimuth` then applies.
        """
        if self._fixed_correction and len(self._candidates) == 1:
            return False
        self._step_index += 1
        if self._step_index % self._schedule.stride:
            return False
        self._steps.append(pool_cues(binaural_cues))
        return len(self._steps) == self._schedule.batch_size and self._update_decision()

    def map_azimuth(self, azimuth: float) -> float | None:
        """Map an azimuth in degrees across the last change, or return None if it was spurious."""
        geometry, correction = self._previous
        if correction.inverted != self.correction.inverted:
            return None
        if geometry.is_coincident or self.geometry.is_coincident:
            return azimuth if abs(azimuth) <= AZIMUTH_STEP_DEG else None
        itd_s = np.interp(azimuth, AZIMUTHS, geometry.itds_s)
        return float(np.interp(itd_s, self.geometry.itds_s, AZIMUTHS))

    def _update_decision(self) -> bool:
        memory = SPLIT_MEMORY_WEIGHT if self.geometry.layout == "split" else MEMORY_WEIGHT
        self._evidence.add(np.array(self._steps), self.correction, memory)
        self._steps.clear()
        weight = self._evidence.sums.weight
        self._schedule = max(row for row in SCHEDULES if row.min_weight <= weight)
        self._previous = geometry, correction = self.geometry, self.correction
        self.geometry = select_geometry(self._evidence, self._candidates, geometry)
        if not self._fixed_correction:
            self.correction = estimate_correction(self._evidence, self.geometry, correction)
        return self.geometry is not geometry or self.correction.inverted != correction.inverted


class _LevelFit(NamedTuple):
    """The moments of the observed ILD and of the reference's, in dB."""

    mean: float
    deviation: float
    reference_mean: float
    reference_deviation: float
    slope: float
    ipd_deviation: float  # about zero, with one radian counted as one neper

    @classmethod
    def from_sums(cls, sums: CueSums) -> _LevelFit:
        means = CueSums._make(value / (sums.match_weight + 1e-9) for value in sums)
        variance = max(means.ild_squared - means.ild**2, 1e-4)
        reference_variance = max(means.reference_ild_squared - means.reference_ild**2, 1e-4)
        return cls(
            mean=means.ild,
            deviation=math.sqrt(variance),
            reference_mean=means.reference_ild,
            reference_deviation=math.sqrt(reference_variance),
            slope=(means.ild_product - means.ild * means.reference_ild) / reference_variance,
            ipd_deviation=DB_PER_NEPER * math.sqrt(means.ipd_squared),
        )


def select_geometry(
    evidence: GeometryEvidence, candidates: Sequence[Geometry], current: Geometry
) -> Geometry:
    """Return the candidate that the evidence shows, or `current` if it is inconclusive.

    Two microphones cannot measure their spacing, so the narrowest that spans every talker's ITD
    is selected. It never narrows again, since the outermost talker may only be pausing.
    """
    if evidence.sums.weight < MIN_WEIGHT:
        return current
    max_itd_s = _find_max_itd(evidence, current.layout)
    layout = _classify_layout(evidence, max_itd_s, current.layout)
    options = [geometry for geometry in candidates if geometry.layout == layout] or [current]
    if current in options:
        options = options[options.index(current) :]
    return next((option for option in options if option.itds_s[-1] >= max_itd_s), options[-1])


def estimate_correction(
    evidence: GeometryEvidence, geometry: Geometry, current: ChannelCorrection
) -> ChannelCorrection:
    """Return the correction for `geometry`, which keeps the values of `current` within noise."""
    sums = evidence.sums
    if geometry.layout == "split":  # unrelated channels have no relative polarity or balance
        return ChannelCorrection(crossfeed=geometry.crossfeed)
    if sums.weight < MIN_WEIGHT:
        return current
    polarity = sums.polarity / sums.weight
    inverted = polarity < 0 if abs(polarity) > POLARITY_MARGIN else current.inverted
    return ChannelCorrection(
        inverted, _estimate_imbalance(evidence, geometry, current.imbalance_db)
    )


def _classify_layout(evidence: GeometryEvidence, max_itd_s: float, current: Layout) -> Layout:
    sums, fit = evidence.sums, _LevelFit.from_sums(evidence.sums)
    if _is_split(sums, max_itd_s, current):
        return "split"
    if max_itd_s > MAX_HEAD_ITD_S:
        return "spaced"
    is_coincident = current in ("panned", "split")
    # One talker with an ITD rules out a coincident pair, however much the others dominate.
    zero_itd_fraction = 0 if max_itd_s > LATERAL_ITD_S else _compute_zero_itd_fraction(evidence)
    if zero_itd_fraction > ZERO_ITD_FRACTION:
        if _is_panned(sums, fit):
            return "panned"
        is_unbalanced = abs(fit.mean) > MIN_IMBALANCE_DB and _has_diffuse_offset(sums, fit.mean)
        return "head" if is_coincident and is_unbalanced else current
    if is_coincident and zero_itd_fraction > ZERO_ITD_RELEASE:
        return current
    # The slope's distance from the boundary, as an effect size.
    margin = (max(fit.slope, 0) - SLOPE_BOUNDARY) * fit.reference_deviation / fit.deviation
    threshold = SLOPE_MARGIN + SLOPE_NOISE / math.sqrt(sums.match_weight + 1e-9)
    if abs(margin) > threshold * (LEAVE_HEAD_FACTOR if current == "head" else 1):
        return "head" if margin > 0 else "spaced"
    return "head" if is_coincident else current


def _is_split(sums: CueSums, max_itd_s: float, current: Layout) -> bool:
    """Each margin is 1 at its threshold."""
    minor, major = sorted([sums.left_isolation / sums.weight, sums.right_isolation / sums.weight])
    margins = [minor / SPLIT_BOTH_SIDES, sums.emptiness / sums.weight / SPLIT_ONE_SIDE]
    if sums.weight > SPLIT_MIN_WEIGHT:
        incoherence = (SPLIT_MAX_SCORE * sums.weight / (sums.score + 1e-9)) ** 3
        margins.append(min(major / SPLIT_ONE_SIDE, incoherence))
        second_cue = max(minor / SPLIT_RARE_TALKER, max_itd_s / SPLIT_MIN_ITD_S)
        margins.append(min(major / SPLIT_MAIN_TALKER, second_cue))
    return max(margins) > (SPLIT_RELEASE if current == "split" else 1)


def _is_panned(sums: CueSums, fit: _LevelFit) -> bool:
    """Whether input with no ITD has several ILDs, or one that no gain mismatch explains."""
    threshold_db = max(PANNED_RATIO * fit.ipd_deviation, PANNED_MIN_DB)
    offset_threshold_db = max(threshold_db, min(EXACT_RATIO * fit.ipd_deviation, MIN_IMBALANCE_DB))
    is_offset = abs(fit.mean) > offset_threshold_db and not _has_diffuse_offset(sums, fit.mean)
    return fit.deviation > threshold_db or is_offset


def _has_diffuse_offset(sums: CueSums, offset_db: float) -> bool:
    """Whether reverberation and noise share the talker's ILD, as under a gain mismatch."""
    return (
        sums.diffuse_weight > DIFFUSE_MIN_WEIGHT * sums.weight
        and sums.diffuse_ild / sums.diffuse_weight * offset_db > DIFFUSE_MIN_RATIO * offset_db**2
    )


def _estimate_imbalance(evidence: GeometryEvidence, geometry: Geometry, current_db: float) -> float:
    if geometry.is_coincident:
        return 0.0
    sums, fit = evidence.sums, _LevelFit.from_sums(evidence.sums)
    match_weight = sums.match_weight + 1e-9
    offset_db = fit.mean - (HEAD_SLOPE * fit.reference_mean if geometry.layout == "head" else 0)
    noise_db = IMBALANCE_NOISE_DB / math.sqrt(match_weight)
    if abs(offset_db - current_db) < IMBALANCE_HYSTERESIS_DB + noise_db:
        return current_db
    path_difference_m = math.copysign(SPEED_OF_SOUND, offset_db) * sums.itd_s / match_weight
    proximity_db = DB_PER_NEPER * max(path_difference_m, 0) / MIN_TALKER_DISTANCE_M
    threshold_db = MIN_IMBALANCE_DB + (0 if current_db else noise_db + proximity_db)
    is_frontal = _compute_zero_itd_fraction(evidence) > ZERO_ITD_FRACTION
    is_panned = is_frontal and not _has_diffuse_offset(sums, offset_db)
    if not current_db and (is_panned or sums.score < IMBALANCE_MIN_SCORE * sums.weight):
        return 0.0
    return round(offset_db, 1) if threshold_db < abs(offset_db) < MAX_IMBALANCE_DB else 0.0


def _compute_zero_itd_fraction(evidence: GeometryEvidence) -> float:
    histogram = evidence.itd_histogram
    return histogram[np.abs(ITDS_S) < ZERO_ITD_S].sum() / (histogram.sum() + 1e-12)


def _find_max_itd(evidence: GeometryEvidence, layout: Layout) -> float:
    """The magnitude of the outermost talker's ITD in seconds, or 0 if there is no talker."""
    histogram = evidence.itd_histogram
    masses = np.convolve(histogram, np.ones(PEAK_WIDTH), "same")
    is_peak = masses > max(PEAK_FRACTION * histogram.sum(), PEAK_MIN_MASS)
    peak_itds_s = ITDS_S[is_peak & (histogram >= masses / PEAK_WIDTH)]
    min_score = PERSISTENT_SCORE + PERSISTENT_NOISE / math.sqrt(evidence.sums.weight)
    min_score *= 1 if layout == "spaced" else PERSISTENT_LAYOUT_FACTOR
    persistent = evidence.find_persistent_itds(min_score)
    wide_itds_s = [itd_s for itd_s in persistent if abs(itd_s) > PERSISTENT_MIN_ITD_S]
    return float(np.abs([0, *peak_itds_s, *wide_itds_s]).max())

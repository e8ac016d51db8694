"""Links the talker detector's peaks into tracklets: short runs of speech from one direction.

The live tracker must be sure before it lists a talker, and so misses first words and short turns.
A tracklet keeps every detection, and later stages decide with look-ahead which ones are speech.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from ...dsp.arrays import Float32Array, copy_as_float32
from ...dsp.constants import AZIMUTH_TOLERANCE_DEG
from ...dsp.tracks import Detection
from ..talker_detector import STEP_S

MAX_GAP_STEPS = 6  # a longer pause ends a tracklet
MIN_SPEECH_S = 0.15  # anything shorter is an echo or a click
AZIMUTH_SMOOTHING_STEPS = 5  # the standard deviation of a Gaussian window
JUMP_WINDOW_STEPS, MIN_JUMP_SEPARATION = 6, 0.75  # faster than talkers move
# Long enough for a speaker embedding, and short enough to hold one speaker.
MIN_SPLIT_STEPS, MAX_SPLIT_STEPS = 22, 56


@dataclass(frozen=True, slots=True, eq=False)
class Tracklet:
    start: int  # in detector steps of STEP_S
    azimuths: Float32Array  # in degrees, for each step
    activities: Float32Array  # the speech probability, for each step

    @property
    def stop(self) -> int:
        return self.start + len(self.activities)

    @property
    def speech_s(self) -> float:
        return float(self.activities.sum()) * STEP_S

    @property
    def azimuth(self) -> float:
        return float(np.average(self.azimuths, weights=self.activities))

    def get_overlap(self, other: Tracklet) -> slice:
        """Return the indices of this tracklet's steps that `other` also spans."""
        return slice(max(other.start - self.start, 0), max(other.stop - self.start, 0))

    def count_shared_speech(self, other: Tracklet) -> float:
        """Return the expected number of steps in which both tracklets hold speech."""
        own, others = self.get_overlap(other), other.get_overlap(self)
        return float(self.activities[own] @ other.activities[others])


def compute_separation(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Return the distance between azimuths in units of the tolerance, which widens at the sides."""
    lateral = np.add(first, second) / 180
    return abs(np.subtract(first, second)) / (AZIMUTH_TOLERANCE_DEG * (1 + lateral**4))


def link_detections(steps: Iterable[Sequence[Detection]]) -> list[Tracklet]:
    """Link each step's detections, and return the tracklets in order of start."""
    runs: list[_Run] = []
    tracklets: list[Tracklet] = []
    for step, detections in enumerate(steps):
        for run in [run for run in runs if step - run.steps[-1] > MAX_GAP_STEPS]:
            runs.remove(run)
            tracklets += run.finish()
        for detection in _extend_runs(runs, step, detections):
            runs.append(_Run(step, detection))
    tracklets += [tracklet for run in runs for tracklet in run.finish()]
    return sorted(tracklets, key=lambda tracklet: tracklet.start)


def _extend_runs(runs: list[_Run], step: int, detections: Sequence[Detection]) -> list[Detection]:
    """Pair detections with runs, nearest first, and return the detections that are left."""
    pairs = [
        (float(compute_separation(run.azimuth, detection.azimuth)), run, detection)
        for run in runs
        for detection in detections
    ]
    unpaired = list(detections)
    for separation, run, detection in sorted(pairs, key=lambda pair: pair[0]):
        if separation <= 1 and run.steps[-1] < step and detection in unpaired:
            run.extend(step, detection)
            unpaired.remove(detection)
    return unpaired


class _Run:
    """The detections of one direction since its last pause."""

    def __init__(self, step: int, detection: Detection) -> None:
        self.azimuth = detection.azimuth  # a running mean
        self.steps, self._detections = [step], [detection]

    def extend(self, step: int, detection: Detection) -> None:
        self.azimuth += 0.4 * detection.activity * (detection.azimuth - self.azimuth)
        self.steps.append(step)
        self._detections.append(detection)

    def finish(self) -> Iterator[Tracklet]:
        start = self.steps[0]
        azimuths, activities = np.zeros((2, self.steps[-1] + 1 - start))
        indices = np.subtract(self.steps, start)
        azimuths[indices] = [detection.azimuth for detection in self._detections]
        activities[indices] = [detection.activity for detection in self._detections]
        for first, last in pairwise([0, *_find_jumps(azimuths, activities), len(azimuths)]):
            if activities[first:last].sum() * STEP_S >= MIN_SPEECH_S:
                yield from _make_tracklets(
                    start + first, azimuths[first:last], activities[first:last]
                )


def _find_jumps(azimuths: np.ndarray, activities: np.ndarray) -> list[int]:
    """Return the steps at which a neighbour takes over, which linking mistakes for movement."""
    window = np.ones(JUMP_WINDOW_STEPS)
    weights = np.convolve(activities, window)  # of the steps up to each index
    means = np.convolve(activities * azimuths, window) / np.maximum(weights, 1e-9)
    before, after = slice(len(azimuths) - 1), slice(JUMP_WINDOW_STEPS, None)
    sizes = compute_separation(means[before], means[after])
    sizes[np.minimum(weights[before], weights[after]) < JUMP_WINDOW_STEPS / 3] = 0
    return (find_peaks(sizes, MIN_JUMP_SEPARATION, distance=JUMP_WINDOW_STEPS)[0] + 1).tolist()


def _make_tracklets(start: int, azimuths: np.ndarray, activities: np.ndarray) -> Iterator[Tracklet]:
    weights = activities**2
    weighted, total = gaussian_filter1d([weights * azimuths, weights], AZIMUTH_SMOOTHING_STEPS)
    for first, last in pairwise(_find_split_points(activities)):
        path = copy_as_float32(weighted[first:last] / total[first:last])
        yield Tracklet(start + first, path, copy_as_float32(activities[first:last]))


def _find_split_points(activities: np.ndarray) -> Iterator[int]:
    """Yield 0, the steps of least activity that divide a long run, and its length."""
    smoothed, position = gaussian_filter1d(activities, 1.0), 0
    yield position
    while len(activities) - position > MAX_SPLIT_STEPS:
        first = position + MIN_SPLIT_STEPS
        last = min(position + MAX_SPLIT_STEPS, len(activities) - MIN_SPLIT_STEPS)
        yield (position := first + int(smoothed[first:last].argmin()))
    yield len(activities)

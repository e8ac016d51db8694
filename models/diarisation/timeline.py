"""From each speaker's tracklets to their segments of speech and their azimuth at every step."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from ...dsp.arrays import Float32Array
from .tracklets import Tracklet, compute_separation

ONSET_LAG_STEPS = 1  # by which detections follow the start of speech
MIN_PAUSE_STEPS = 8  # half a second: a shorter pause is part of the segment
PRESENCE_MARGIN_STEPS = 32  # 2 s around speech, for undetected words and for reverberation
SHARED_SEPARATION = 0.8  # in units of the azimuth tolerance
MOVEMENT_LIMITS_DEG = (2.5, 5.0)  # standard deviations; a static talker stays below the first


def find_segments(tracklets: Sequence[Tracklet]) -> Iterator[tuple[int, int, float]]:
    """Yield the first step, the end and the mean azimuth of each of one speaker's segments."""
    groups: list[list[Tracklet]] = []
    stop = 0
    for tracklet in sorted(tracklets, key=lambda tracklet: tracklet.start):
        if not groups or tracklet.start - ONSET_LAG_STEPS - stop >= MIN_PAUSE_STEPS:
            groups.append([])
        groups[-1].append(tracklet)
        stop = max(stop, tracklet.stop)
    for group in groups:
        azimuth = np.average([one.azimuth for one in group], 0, [one.speech_s for one in group])
        start = max(group[0].start - ONSET_LAG_STEPS, 0)
        yield start, max(one.stop for one in group), float(azimuth)


def compute_paths(speakers: Sequence[Sequence[Tracklet]], step_count: int) -> Float32Array:
    """Return each speaker's azimuth in degrees, (speaker, step), with NaN while they are absent.

    A speaker is present within a margin of their speech. Of two in one direction, only the one
    whose speech is nearer in time is present.
    """
    paths = np.full((len(speakers), step_count), np.nan, np.float32)
    distances = np.zeros_like(paths)  # in steps, to the speaker's nearest speech
    for path, distance, tracklets in zip(paths, distances, speakers, strict=True):
        for tracklet in sorted(tracklets, key=lambda tracklet: tracklet.speech_s):
            path[tracklet.start : tracklet.stop] = tracklet.azimuths
        distance[:], (nearest,) = distance_transform_edt(np.isnan(path), return_indices=True)
        path[:] = path[nearest]
    is_absent = distances > PRESENCE_MARGIN_STEPS
    for path, distance in zip(paths, distances, strict=True):
        is_absent |= (distance < distances) & (compute_separation(path, paths) < SHARED_SEPARATION)
    paths[is_absent] = np.nan
    return paths


def estimate_movement(paths: Float32Array) -> float:
    """Return 0 if every speaker in (speaker, step) is static, rising to 1 if any of them moves.

    Spatial covariances depend on the ITD, so movement is measured in the sine of the azimuth.
    """
    spread_deg = np.degrees(np.nanstd(np.sin(np.radians(paths)), axis=1).max())
    return float(np.interp(spread_deg, MOVEMENT_LIMITS_DEG, (0, 1)))

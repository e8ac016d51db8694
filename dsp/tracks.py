"""Multi-target tracking: from speech probabilities over azimuth to talkers with lasting ids.

Detections are assigned to tracks by gated nearest-neighbour association (Bar-Shalom and Fortmann,
1988, "Tracking and data association"). The innovation that the speaking talkers share is taken for
a rotation of the head, and moves every track, including the silent ones.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from .arrays import Float32Array
from .constants import AZIMUTH_STEP_DEG, AZIMUTHS, MAX_TALKER_COUNT

PEAK_HALF_WIDTH = 2  # grid steps to either side over which one talker's probability is spread
MIN_DETECTION_PROBABILITY = 0.35
AZIMUTH_GRID: list[float] = AZIMUTHS.tolist()
MAX_AZIMUTH_DEG = AZIMUTH_GRID[-1]
# Head rotations too abrupt to follow step by step are searched for on this grid.
ABRUPT_ROTATIONS_DEG = np.arange(-30.0, 31, AZIMUTH_STEP_DEG).tolist()
ABRUPT_ROTATION_COST = 0.7  # against 1 for each detection that the rotation explains
ROTATION_RECENT_S = 1.5  # only tracks active this recently are evidence of an abrupt rotation
RECENT_S = 0.6
SILENCE_PENALTY = 0.3  # in gates: a track active within RECENT_S is preferred in the association
MERGE_DISTANCE = 0.5  # in gates: two tracks this close are one talker


@dataclass(frozen=True)
class TrackSettings:
    birth_probability: float = 0.78  # of presence, smoothed, that lists a new talker
    birth_time_constant_s: float = 0.3
    activity_threshold: float = 0.6  # above it, a talker counts as speaking
    gate_deg: float = 16.0  # of the association straight ahead; it doubles towards the sides
    rotation_time_constant_s: float = 0.05  # with which all tracks follow a shared innovation
    drift_time_constant_s: float = 0.4  # with which a track follows its own innovation
    # After a pause of `realign_after_s`, a talker's first `realign_s` of speech corrects only
    # their own azimuth: the error is then more likely in the track than in the head's yaw.
    realign_after_s: float = 0.5
    realign_s: float = 0.25
    # A talker stays listed through a pause of the minimum plus this factor times their speech.
    timeout_factor: float = 4.0
    timeout_limits_s: tuple[float, float] = (1.0, 15.0)
    eviction_silence_s: float = 1.5  # in a full list, the pause after which a talker gives way
    min_remembered_speech_s: float = 0.4  # a track with less was probably a false detection
    memory_s: float = 600.0  # of silence, for which an unlisted talker's id is reserved
    relisting_s: float = 0.1  # of continuous speech that lists a remembered talker again


@dataclass(frozen=True, slots=True)
class Track:
    id: int
    azimuth: float  # degrees, positive to the left
    activity: float = 0.0  # the probability of speech in this step
    silent_s: float = 0.0  # since the talker last spoke
    speech_duration_s: float = 0.0  # in total


@dataclass(frozen=True, slots=True)
class Detection:
    """A peak of the speech probability in one step."""

    azimuth: float  # degrees
    activity: float  # the peak's total probability
    span: slice  # its indices in `AZIMUTHS`


@dataclass(slots=True, eq=False)
class _Target:
    """The tracker's mutable state for one talker, listed or remembered."""

    id: int
    bearing: float  # degrees; a rotation of the head can take it beyond 90, to the rear
    azimuth: float  # the bearing folded to the front, which is all that two microphones observe
    activity: float
    is_listed: bool = True
    silent_s: float = 0.0
    speech_duration_s: float = 0.0
    listed_speech_s: float = 0.0  # since the talker was last listed
    burst_s: float = 0.0  # of uninterrupted speech
    realign_left_s: float = 0.0

    def set_bearing(self, bearing: float) -> None:
        self.bearing = self.azimuth = bearing
        if abs(bearing) > MAX_AZIMUTH_DEG:
            self.azimuth = math.degrees(math.asin(math.sin(math.radians(bearing))))

    def to_track(self) -> Track:
        return Track(self.id, self.azimuth, self.activity, self.silent_s, self.speech_duration_s)


class Tracker:
    """Follows up to `MAX_TALKER_COUNT` talkers, and remembers as many more through long silences.

    Args:
        step_s: The time between calls of `process`.
        settings: Thresholds and time constants.

    Attributes:
        tracks: The listed talkers, in order of id.
        remembered: The talkers unlisted after a silence, who get their id back if they speak.
        unconfirmed: The last step's detections that belong to no listed talker.
    """

    def __init__(self, step_s: float, settings: TrackSettings | None = None) -> None:
        self._step_s, self._settings = step_s, (settings := settings or TrackSettings())
        self._birth_alpha = step_s / (step_s + settings.birth_time_constant_s)
        self._rotation_alpha = step_s / (step_s + settings.rotation_time_constant_s)
        self._drift_alpha = step_s / (step_s + settings.drift_time_constant_s)
        self._realign_alpha = step_s / (step_s + settings.realign_s / 2)
        self.reset()

    def process(self, present: Float32Array, speaking: Float32Array, proposed: np.ndarray) -> None:
        """Advance by one step. Each argument has one value for each of `AZIMUTHS`.

        Args:
            present: The probability that a talker is there.
            speaking: The probability that a talker is speaking there now.
            proposed: Whether a new talker may be listed there.
        """
        self._smoothed_presence += self._birth_alpha * (present - self._smoothed_presence)
        detections = find_detections(speaking)
        matches = self._associate(detections)
        if len(matches) < len(detections) and (rotation := self._find_abrupt_rotation(detections)):
            self._rotate(rotation)
            matches = self._associate(detections)
        self._update_bearings(matches)
        for target in self._targets:
            self._update_activity(target, matches[target].activity if target in matches else 0.0)
        self._merge_targets()
        self._update_listing()
        explained = [detection for target, detection in matches.items() if target.is_listed]
        unexplained = [detection for detection in detections if detection not in explained]
        for detection in unexplained:
            if self._is_birth(detection, present, proposed):
                self._create_target(detection)
        self._publish(unexplained)

    def move(self, map_azimuth: Callable[[float], float | None]) -> None:
        """Give each talker the azimuth that `map_azimuth` returns, or forget them if it is None."""
        for target in tuple(self._targets):
            if (azimuth := map_azimuth(target.azimuth)) is None:
                self._targets.remove(target)
            else:
                target.set_bearing(azimuth)
        self._publish(())

    def reset(self) -> None:
        """Forget every talker, and start the ids from 1."""
        self._targets: list[_Target] = []
        self._ids = itertools.count(1)
        self._smoothed_presence = np.zeros(len(AZIMUTHS))
        self._publish(())

    def _find_abrupt_rotation(self, detections: Sequence[Detection]) -> float:
        """The rotation in degrees that aligns the tracks with the detections, or 0.

        One detection cannot show a rotation: it is more likely a new talker.
        """

        def compute_cost(targets: list[_Target], rotation: float) -> float:
            return sum(
                one.activity * min(self._get_distance(one.azimuth - rotation, targets), 1)
                for one in detections
            )

        if len(detections) < 2 or (cost := compute_cost(self._targets, 0)) < ABRUPT_ROTATION_COST:
            return 0.0
        recent = [target for target in self._targets if target.silent_s < ROTATION_RECENT_S]
        best_cost, best = min((compute_cost(recent, one), one) for one in ABRUPT_ROTATIONS_DEG)
        return best if best_cost + ABRUPT_ROTATION_COST < cost else 0.0

    def _associate(self, detections: Sequence[Detection]) -> dict[_Target, Detection]:
        """Greedily match detections to targets within the gate, near and probable ones first."""
        candidates, gate_deg = [], self._settings.gate_deg
        for detection in detections:
            for target in self._targets:
                distance = _compute_separation(detection.azimuth, target.azimuth) / gate_deg
                if distance <= 1:
                    penalty = SILENCE_PENALTY * (target.silent_s > RECENT_S)
                    candidates.append((distance + penalty - detection.activity, target, detection))
        matches: dict[_Target, Detection] = {}
        for _, target, detection in sorted(candidates, key=itemgetter(0)):
            if target not in matches and detection not in matches.values():
                matches[target] = detection
        return matches

    def _update_bearings(self, matches: dict[_Target, Detection]) -> None:
        """Split each innovation into a rotation of the head, and a drift of that talker."""
        total = total_weight = 0.0
        for target, detection in matches.items():
            if target.realign_left_s <= 0:
                total += detection.activity * (detection.azimuth - target.azimuth)
                total_weight += detection.activity
        shared = total / max(total_weight, 1)
        for target, detection in matches.items():
            drift = detection.activity * (detection.azimuth - target.azimuth - shared)
            if target.realign_left_s <= 0:  # a talker who steers the rotation counts as frontal
                target.bearing = target.azimuth + self._drift_alpha * drift
            elif detection.activity > self._settings.activity_threshold:
                sign = 1 if target.bearing == target.azimuth else -1
                target.bearing += sign * self._realign_alpha * drift
        self._rotate(self._rotation_alpha * shared)

    def _rotate(self, angle_deg: float) -> None:
        for target in self._targets:
            target.set_bearing(target.bearing + angle_deg)

    def _update_activity(self, target: _Target, activity: float) -> None:
        settings, step_s = self._settings, self._step_s
        target.activity = activity
        if activity > settings.activity_threshold:
            target.silent_s = 0.0
            target.burst_s += step_s
            target.speech_duration_s += step_s
            target.listed_speech_s += step_s
            target.realign_left_s -= step_s
        else:
            target.silent_s += step_s
            target.burst_s = 0.0
            if target.silent_s > settings.realign_after_s:
                target.realign_left_s = settings.realign_s

    def _merge_targets(self) -> None:
        """Of two targets at one azimuth, keep the older. One behind the head is only mirrored."""
        for older, newer in itertools.combinations(self._targets, 2):
            is_close = abs(older.bearing - newer.bearing) < self._settings.gate_deg
            if is_close and self._get_distance(newer.azimuth, [older]) <= MERGE_DISTANCE:
                older.is_listed |= newer.is_listed
                older.silent_s = min(older.silent_s, newer.silent_s)
                older.activity = max(older.activity, newer.activity)
                self._targets.remove(newer)
                return

    def _update_listing(self) -> None:
        settings = self._settings
        min_s, max_s = settings.timeout_limits_s
        for target in tuple(self._targets):
            if target.is_listed:
                timeout_s = min(min_s + settings.timeout_factor * target.listed_speech_s, max_s)
                if target.silent_s > timeout_s:
                    self._unlist(target)
            elif target.burst_s >= settings.relisting_s:
                target.is_listed = self._make_room()
            elif target.silent_s > settings.memory_s and target in self._targets:
                self._targets.remove(target)

    def _unlist(self, target: _Target) -> None:
        target.is_listed, target.listed_speech_s = False, 0.0
        if target.speech_duration_s < self._settings.min_remembered_speech_s:
            self._targets.remove(target)
        elif len(remembered := self._select(is_listed=False)) > MAX_TALKER_COUNT:
            self._targets.remove(
                min(remembered, key=lambda t: t.speech_duration_s / (t.silent_s + 1))
            )

    def _make_room(self) -> bool:
        """Whether the list can take one more talker, if need be by unlisting a silent one."""
        if len(listed := self._select(is_listed=True)) < MAX_TALKER_COUNT:
            return True
        longest_silent = max(listed, key=lambda target: target.silent_s)
        if longest_silent.silent_s >= self._settings.eviction_silence_s:
            self._unlist(longest_silent)
        return not longest_silent.is_listed

    def _is_birth(self, detection: Detection, present: Float32Array, proposed: np.ndarray) -> bool:
        span = detection.span
        presence = min(float(one[span].sum()) for one in (present, self._smoothed_presence))
        return bool(
            presence > self._settings.birth_probability
            and proposed[span].any()
            and self._get_distance(detection.azimuth, self._targets) > 1
        )

    def _create_target(self, detection: Detection) -> None:
        if self._make_room():
            azimuth = detection.azimuth
            self._targets.append(_Target(next(self._ids), azimuth, azimuth, detection.activity))

    def _publish(self, detections: Sequence[Detection]) -> None:
        listed = self._select(is_listed=True)
        self.tracks = tuple([target.to_track() for target in listed])
        self.remembered = tuple([t.to_track() for t in self._targets if not t.is_listed])
        self.unconfirmed = tuple(
            [d for d in detections if self._get_distance(d.azimuth, listed) > 1]
        )

    def _select(self, *, is_listed: bool) -> list[_Target]:
        return [target for target in self._targets if target.is_listed == is_listed]

    def _get_distance(self, azimuth: float, targets: Iterable[_Target]) -> float:
        """To the nearest target, in gates."""
        separations = [_compute_separation(azimuth, target.azimuth) for target in targets]
        return min(separations, default=math.inf) / self._settings.gate_deg


def _compute_separation(first_deg: float, second_deg: float) -> float:
    """The angle between two azimuths, discounted by up to half where the ITD changes slowly."""
    laterality = (first_deg + second_deg) / (2 * MAX_AZIMUTH_DEG)
    return abs(first_deg - second_deg) / (1 + laterality**4)


def find_detections(speaking: Float32Array) -> list[Detection]:
    """The peaks of a speech probability over `AZIMUTHS`, highest first."""
    residual: list[float] = speaking.tolist()
    detections = []
    while (peak := max(residual)) * (2 * PEAK_HALF_WIDTH + 1) > MIN_DETECTION_PROBABILITY:
        index = residual.index(peak)
        span = slice(max(index - PEAK_HALF_WIDTH, 0), index + PEAK_HALF_WIDTH + 1)
        values = residual[span]
        if (probability := sum(values)) > MIN_DETECTION_PROBABILITY:
            azimuth = math.sumprod(values, AZIMUTH_GRID[span]) / probability
            detections.append(Detection(azimuth, min(probability, 1.0), span))
        residual[span] = [0.0] * len(values)
    return detections

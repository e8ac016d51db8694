"""Selective attention: from the talkers and the user's selection to the extractor's steering."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ..dsp.arrays import Float32Array
from ..dsp.azimuth import find_nearest
from ..dsp.constants import FRAME_S
from ..dsp.extraction.steering import MAX_TARGET_COUNT, Steering, Target
from ..dsp.noise_detector import NoiseDetector
from ..dsp.tracks import Detection, Track
from ..models.analysis import Observation
from .conversation import Conversation
from .scene import AttentionTarget, Reason, Role, Talker
from .selection import Selection
from .turn_taking import HANGOVER_S, MAX_TURN_GAP_S
from .unlisted_talkers import UnlistedTalkers
from .voices.enrolment import Voice

WEARER_TIMEOUT_S = 60.0  # a wearer who is silent for longer no longer defines the conversation


STEP_FRAME_COUNT = 2  # the locator updates its tracks every 64 ms
STEP_S = STEP_FRAME_COUNT * FRAME_S


class Sources(NamedTuple):
    """What the analysis found in one frame."""

    talkers: Sequence[Observation]
    remembered: Sequence[Track] = ()
    unconfirmed: Sequence[Detection] = ()
    has_noise_source: bool = False  # a track was classified as not speech


class TalkerStatus(NamedTuple):
    attended: bool
    role: Role
    gain_db: float


class AttentionDecision(NamedTuple):
    statuses: dict[int, TalkerStatus]  # of the listed talkers, by id
    steering: Steering
    direction: float | None  # of the target that spoke last
    reason: Reason


class _Choice(NamedTuple):
    """A direction to pass, and the listed talker there, if any."""

    azimuth: float
    gain_db: float
    talker: Observation | None


class Attention:
    """One thread owns it. Call `update` once for each frame, and `decide` at any time."""

    def __init__(self) -> None:
        self._conversation, self._noise_detector = Conversation(STEP_S), NoiseDetector()
        self._unlisted = UnlistedTalkers(STEP_S)
        self._frame_count = 0
        self._talkers: Sequence[Observation] = ()
        self._wearer_ids: set[int] = set()  # of tracks that carry only the wearer's voice
        self._wearer_silent_s = math.inf
        self._ids_by_name: dict[str, int] = {}  # the track that last had each name
        self._latest_id: int | None = None  # of the target that spoke last
        self._speaker_count = 0

    def update(
        self, frame: Float32Array, sources: Sources, voices: Sequence[Voice], selection: Selection
    ) -> bool:
        """Advance by one analysis frame.

        Args:
            frame: The input, shape (FRAME_LENGTH, 2).
            sources: What the analysis found in it.
            voices: In priority order, highest first.
            selection: The user's current request.

        Returns:
            Whether the last decision is out of date.
        """
        previous_ids, self._talkers = [t.id for t in self._talkers], sources.talkers
        self._frame_count += 1
        is_step = self._frame_count % STEP_FRAME_COUNT == 0
        if is_step:
            self._step(sources, voices, selection)
        # The wearer's loud voice would make any noise seem negligible.
        if self._speaker_count <= 1 and self._wearer_silent_s > HANGOVER_S:
            self._noise_detector.process(frame, is_speech=self._speaker_count == 1)
        if sources.has_noise_source:
            self._noise_detector.report_noise()
        return is_step or previous_ids != [talker.id for talker in self._talkers]

    def decide(self, selection: Selection) -> AttentionDecision:
        """Decide whom to pass, from the talkers of the latest frame."""
        gains_db = self._resolve_gains(selection)
        choices = self._resolve_targets(selection, gains_db)
        # A name that is not yet recognised leaves the input unchanged, unless a gain applies.
        awaits_name = not gains_db and any(isinstance(t, str) for t in selection.targets)
        is_automatic = not (choices or awaits_name or selection.steering)
        has_interference = bool(choices) or (is_automatic and self._has_interference())
        chosen_ids = {choice.talker.id for choice in choices if choice.talker}
        statuses = {
            t.id: self._get_status(t.id, gains_db.get(t.id, 0.0), t.id in chosen_ids, is_automatic)
            for t in self._talkers
        }
        other_choices, wearer_choices = self._choose_unselected(statuses, chosen_ids)
        choices = [choice for choice in choices if choice.gain_db > -math.inf] + other_choices
        targets = [Target(c.azimuth, 10 ** (c.gain_db / 20)) for c in choices + wearer_choices]
        background_gain = _get_background_gain(gains_db.values(), has_interference)
        if is_automatic and background_gain < 1:
            targets += self._unlisted.get_targets(self._talkers, self._conversation.competitors)
        steering = selection.steering or Steering(
            tuple(targets[:MAX_TARGET_COUNT]), background_gain
        )
        if not choices:
            return AttentionDecision(statuses, steering, None, "nobody")
        reason = self._conversation.reason if is_automatic else _get_manual_reason(selection)
        return AttentionDecision(statuses, steering, self._find_latest(choices).azimuth, reason)

    def _step(self, sources: Sources, voices: Sequence[Voice], selection: Selection) -> None:
        wearer_names = [voice.name for voice in voices if voice.wearer]
        gains_db, candidates = self._resolve_gains(selection), []
        self._wearer_ids.clear()
        self._wearer_silent_s += STEP_S
        self._speaker_count = sum(talker.silent_s <= MAX_TURN_GAP_S for talker in sources.talkers)
        for talker in sources.talkers:
            if talker.name:
                self._ids_by_name[talker.name] = talker.id
            if talker.name in wearer_names:
                self._wearer_ids.add(talker.id)
            elif gains_db.get(talker.id) != -math.inf:
                candidates.append(talker)
            if talker.is_wearer_speaking or talker.name in wearer_names:
                self._wearer_silent_s = min(self._wearer_silent_s, talker.silent_s)
        self._unlisted.update(candidates, sources.remembered, sources.unconfirmed)
        self._conversation.update(
            candidates + self._unlisted.dormant,
            self._wearer_silent_s if self._wearer_silent_s < WEARER_TIMEOUT_S else None,
            [voice.name for voice in voices],
        )

    def _has_interference(self) -> bool:
        """Whether anyone is listed, beside a competitor or in noise."""
        competitors, is_noisy = self._conversation.competitors, self._noise_detector.is_noisy
        return any(is_noisy or talker.id in competitors for talker in self._talkers)

    def _find_talker(self, target: AttentionTarget) -> Observation | None:
        if isinstance(target, float):
            return find_nearest(self._talkers, target)
        name = target if isinstance(target, str) else target.name
        # A name lapses when its evidence is weak. It holds until its track is given another.
        id = self._ids_by_name.get(target) if isinstance(target, str) else target.id
        for talker in self._talkers:
            if talker.id == id and (isinstance(target, Talker) or talker.name in (name, None)):
                return talker
        return next((talker for talker in self._talkers if name and talker.name == name), None)

    def _resolve_gains(self, selection: Selection) -> dict[int, float]:
        """The non-zero gains of the listed talkers, by id."""
        gains_db = {
            talker.id: gain_db
            for target, gain_db in selection.gains
            if (talker := self._find_talker(target))
        }
        return {id: gain_db for id, gain_db in gains_db.items() if gain_db}

    def _resolve_targets(self, selection: Selection, gains_db: dict[int, float]) -> list[_Choice]:
        """Every selected azimuth, and each selected talker or name that is listed."""
        targets = selection.targets
        if selection.steering:
            targets = tuple(target.azimuth for target in selection.steering.targets)
        choices = {}
        for target in targets:
            if talker := self._find_talker(target):
                azimuth = target if isinstance(target, float) else talker.azimuth
                choices[azimuth] = _Choice(azimuth, gains_db.get(talker.id, 0.0), talker)
            elif isinstance(target, float):
                choices[target] = _Choice(target, _get_azimuth_gain_db(selection, target), None)
        return list(choices.values())

    def _get_status(
        self, id: int, gain_db: float, is_chosen: bool, is_automatic: bool
    ) -> TalkerStatus:
        role: Role
        if id in self._wearer_ids and not is_chosen:
            role = "wearer"
        elif is_automatic and id not in self._conversation.competitors:
            role = "partner"
        elif is_chosen or gain_db > 0:
            role = "chosen"
        else:
            return TalkerStatus(False, "competitor" if is_automatic else "other", gain_db)
        return TalkerStatus(gain_db > -math.inf, role, gain_db)

    def _choose_unselected(
        self, statuses: dict[int, TalkerStatus], chosen_ids: Collection[int]
    ) -> tuple[list[_Choice], list[_Choice]]:
        """The attended talkers who were not selected, and separately the wearer's voice."""
        choices: list[_Choice] = []
        wearer_choices: list[_Choice] = []
        for talker in self._talkers:
            attended, role, gain_db = statuses[talker.id]
            if attended and talker.id not in chosen_ids:
                choice = _Choice(talker.azimuth, gain_db, talker)
                (wearer_choices if role == "wearer" else choices).append(choice)
            elif talker.is_wearer_speaking and not attended and role != "wearer":
                wearer_choices.append(_Choice(talker.azimuth, 0.0, talker))
        return choices, wearer_choices

    def _find_latest(self, choices: Sequence[_Choice]) -> _Choice:
        """The choice whose talker spoke last. While several speak, it does not alternate."""

        def get_order(choice: _Choice) -> tuple[float, bool]:
            if choice.talker is None or choice.talker.is_wearer_speaking:
                return math.inf, True
            return max(choice.talker.silent_s, HANGOVER_S), choice.talker.id != self._latest_id

        latest = min(choices, key=get_order)
        self._latest_id = latest.talker.id if latest.talker else None
        return latest


def _get_azimuth_gain_db(selection: Selection, azimuth: float) -> float:
    """Where no talker is listed: the latest gain that was set near `azimuth`."""
    for target, gain_db in reversed(selection.gains):
        if not isinstance(target, str):
            located = target if isinstance(target, Talker) else Target(target)
            if find_nearest([located], azimuth):
                return gain_db
    return 0.0


def _get_manual_reason(selection: Selection) -> Reason:
    return "direction" if all(isinstance(t, float) for t in selection.targets) else "chosen"


def _get_background_gain(gains_db: Iterable[float], has_interference: bool) -> float:
    # An attenuated talker takes the background down too. Subtracting its estimate from the input
    # instead would leave much of its reverberation.
    return 0.0 if has_interference else float(10 ** (min([0.0, *gains_db]) / 20))

"""Measures which pairs of speakers take turns, and which speak over each other.

People in one conversation rarely overlap for long, whereas two conversations are independent.
Each pair's *conflict* is a bounded cumulative sum (CUSUM), in seconds: their overlap, minus a
fraction of the overlap that independent speakers would have.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations

MAX_TURN_GAP_S = 0.7  # a longer pause ends a turn
MAX_INTERJECTION_S = 0.7  # overlap counts only once both turns are longer
LULL_S = 1.0  # of silence in the conversation, after which a competitor speaks alone
HANGOVER_S = 0.35  # bridges the gaps between words
DUTY_TIME_CONSTANT_S = 10.0
CHANCE_OVERLAP_FRACTION = 0.3
MIN_CONFLICT_S, MAX_CONFLICT_S = -1.0, 3.0  # the bounds limit how long a reversal takes
SOLO_RECOVERY_RATE = 0.5  # conflict removed for each second that a competitor speaks alone
RETENTION_S = 600.0  # for a speaker who is no longer listed


@dataclass(slots=True)
class _Speaker:
    turn_s: float = 0.0  # since the current turn began
    duty_cycle: float = 0.0  # the recent fraction of time in a turn
    last_listed_s: float = 0.0


class TurnTaking:
    """Speakers are identified by any integer. One thread owns it."""

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._time_s = 0.0
        self._speakers: dict[int, _Speaker] = {}
        self._conflicts: dict[int, defaultdict[int, float]] = {}  # symmetric

    def get_conflict_s(self, first: int, second: int) -> float:
        """Positive for speakers who overlap, negative for those who take turns, 0 if unknown."""
        return self._conflicts[first].get(second, 0.0) if first in self._conflicts else 0.0

    def update(self, silent_s: Mapping[int, float], competitors: Collection[int]) -> None:
        """Advance by one step.

        Args:
            silent_s: For each listed speaker, the time since they last spoke.
            competitors: The speakers who are currently excluded from the conversation.
        """
        self._time_s += self._step_s
        in_turn = {id for id, silence in silent_s.items() if self._update_speaker(id, silence)}
        is_lull = all(silence > LULL_S for id, silence in silent_s.items() if id not in competitors)
        for first, second in combinations(silent_s, 2):
            chance = self._speakers[first].duty_cycle * self._speakers[second].duty_cycle
            rate = (first in in_turn and second in in_turn) - CHANCE_OVERLAP_FRACTION * chance
            conflict = self._conflicts[first][second]
            if is_lull and conflict > 0 and (first in in_turn) != (second in in_turn):
                rate -= SOLO_RECOVERY_RATE * ((first in competitors) != (second in competitors))
            conflict = min(max(conflict + rate * self._step_s, MIN_CONFLICT_S), MAX_CONFLICT_S)
            self._conflicts[first][second] = self._conflicts[second][first] = conflict

    def _update_speaker(self, id: int, silent_s: float) -> bool:
        """Returns whether the speaker is in a turn that is longer than an interjection."""
        if id not in self._speakers:
            self._discard_expired()
            self._speakers[id], self._conflicts[id] = _Speaker(), defaultdict(float)
        speaker = self._speakers[id]
        speaker.last_listed_s = self._time_s
        speaker.turn_s = speaker.turn_s + self._step_s if silent_s <= MAX_TURN_GAP_S else 0.0
        in_turn = silent_s <= HANGOVER_S and speaker.turn_s - silent_s > MAX_INTERJECTION_S
        speaker.duty_cycle += self._step_s / DUTY_TIME_CONSTANT_S * (in_turn - speaker.duty_cycle)
        return in_turn

    def _discard_expired(self) -> None:
        for id, speaker in list(self._speakers.items()):
            if self._time_s - speaker.last_listed_s > RETENTION_S:
                del self._speakers[id]
                for other in self._conflicts.pop(id):
                    del self._conflicts[other][id]

"""Divides the talkers into the listener's conversation and its competitors.

One talker, the *anchor*, is in the conversation by priority. The others join it in order of how
well they take turns with its members, unless they overlap them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..models.analysis import Observation
from .scene import Reason
from .turn_taking import TurnTaking

WEARER_ID = 0  # the wearer's voice, whichever track carries it. Track ids start at 1
EXCLUSION_CONFLICT_S = 0.8  # a partner with more conflict than this becomes a competitor
READMISSION_CONFLICT_S = 0.3  # a competitor with less becomes a partner
TURN_TAKING_CONFLICT_S = -0.2  # below this, a talker is known to take turns with the wearer
MAX_ANCHOR_PAUSE_S = 8.0  # a talker who is silent for longer yields to those who speak
# A competitor takes over by being this much nearer ahead than every partner, for this long, so
# that neither a glance nor a turn of the head past them does it.
TAKEOVER_MARGIN_DEG, TAKEOVER_S = 7.0, 1.0
# Where the evidence is similar, current partners join first, and then those nearer ahead.
COMPETITOR_PENALTY_S, OFFSET_PENALTY_S_PER_DEG = 1.0, 0.01


class _Rank(NamedTuple):
    """The lowest is the anchor."""

    is_absent: bool
    priority: float  # the index of an enrolled voice
    wearer_conflict: int  # -1 if they take turns, 1 if they overlap, 0 if unknown
    offset_deg: float


class Conversation:
    """One thread owns it.

    Attributes:
        competitors: The ids of the talkers who are excluded. All others are partners.
        reason: The rule that chose the partners.
    """

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self.competitors: set[int] = set()
        self.reason: Reason = "nobody"
        self._turn_taking = TurnTaking(step_s)
        self._challenge_s = 0.0  # for which a competitor has outranked every partner

    def update(
        self,
        talkers: Sequence[Observation],
        wearer_silent_s: float | None,
        priorities: Sequence[str],
    ) -> None:
        """Advance by one step.

        Args:
            talkers: The recent talkers who are neither muted nor the wearer.
            wearer_silent_s: The time since the wearer spoke, or None if they are not taking part.
            priorities: The enrolled names, highest first.
        """
        silent_s = {t.id: math.inf if t.is_wearer_speaking else t.silent_s for t in talkers}
        members = []
        if wearer_silent_s is not None:
            silent_s[WEARER_ID] = wearer_silent_s
            members.append(WEARER_ID)
        self._turn_taking.update(silent_s, self.competitors)
        if not talkers:
            self.reason = "nobody"
            return
        lull_s = min((s for id, s in silent_s.items() if id not in self.competitors), default=0)
        ranks = {t.id: self._rank(t, priorities, bool(members), lull_s) for t in talkers}
        anchor = self._select_anchor(ranks)
        excluded = self._find_competitors([*members, anchor], ranks)
        self.competitors = self.competitors.difference(ranks).union(excluded)
        self.reason = _get_reason(ranks[anchor], [ranks[id] for id in excluded], len(ranks))

    def _rank(
        self, talker: Observation, priorities: Sequence[str], has_wearer: bool, lull_s: float
    ) -> _Rank:
        """A silent partner stays present for as long as the others in the conversation speak."""
        silent_s = talker.silent_s if talker.id in self.competitors else lull_s
        conflict_s = self._turn_taking.get_conflict_s(talker.id, WEARER_ID) if has_wearer else 0
        return _Rank(
            silent_s > MAX_ANCHOR_PAUSE_S,
            priorities.index(talker.name) if talker.name in priorities else math.inf,
            1 if conflict_s > EXCLUSION_CONFLICT_S else -int(conflict_s < TURN_TAKING_CONFLICT_S),
            abs(talker.azimuth) + TAKEOVER_MARGIN_DEG * (talker.id in self.competitors),
        )

    def _select_anchor(self, ranks: dict[int, _Rank]) -> int:
        order = sorted(ranks, key=ranks.__getitem__)
        best, incumbent = order[0], next((id for id in order if id not in self.competitors), None)
        self._challenge_s = 0.0 if best == incumbent else self._challenge_s + self._step_s
        if incumbent is None or ranks[best].priority < ranks[incumbent].priority:
            return best
        return best if self._challenge_s > TAKEOVER_S else incumbent

    def _find_competitors(self, members: list[int], ranks: dict[int, _Rank]) -> list[int]:
        """Grow the conversation greedily from `members`, and return the ids that do not fit."""
        costs = {
            id: COMPETITOR_PENALTY_S * (id in self.competitors)
            + OFFSET_PENALTY_S_PER_DEG * rank.offset_deg
            for id, rank in ranks.items()
            if id not in members
        }
        overlaps_s, excluded = dict.fromkeys(costs, 0.0), []
        while costs:
            for member in members:  # those admitted since the last iteration
                for id in costs:
                    conflict_s = self._turn_taking.get_conflict_s(id, member)
                    costs[id] += conflict_s
                    overlaps_s[id] += max(conflict_s, 0)
            del costs[id := min(costs, key=costs.__getitem__)]
            limit_s = READMISSION_CONFLICT_S if id in self.competitors else EXCLUSION_CONFLICT_S
            members = [id] if overlaps_s[id] < limit_s else []
            if not members:
                excluded.append(id)
        return excluded


def _get_reason(anchor: _Rank, competitors: list[_Rank], talker_count: int) -> Reason:
    if talker_count > 1 and not competitors:
        return "conversation"
    if anchor.priority < math.inf:
        return "priority"
    if any(anchor.wearer_conflict < competitor.wearer_conflict for competitor in competitors):
        return "wearer"
    return "nearest ahead"

"""Turns the callback's counters and the listener's channel check into problems for the status."""

import sys
from collections import deque
from typing import NamedTuple

from ..listener import Listener
from .callback import Callback
from .status import Problem, ProblemCode, collect_problems

PROBLEM_HOLD_S = 5.0  # how long a transient problem stays in the status
MAX_LATENCY_MS = 20  # beyond this, a wearer hears their own voice as an echo

PERMISSION_SETTINGS = {
    "darwin": "System Settings > Privacy & Security > Microphone",
    "win32": "Settings > Privacy & security > Microphone",
}.get(sys.platform, "the system's sound settings")
LIVE_INPUT_ADVICE: dict[ProblemCode, str] = {
    "silent": " The microphone is probably muted, or permission to use it was refused: see "
    f"{PERMISSION_SETTINGS}.",
    "mono": " Use two microphones, and turn off the system's audio enhancements.",
    "one-sided": " Check the plug and the choice of channels.",
}
FEEDBACK_MESSAGE = (
    "Feedback was detected, and the output is ducked by {:.0f} dB. Use headphones, or move them "
    "away from the microphones."
)
LATENCY_MESSAGE = "The total latency of {:.0f} ms is audible. Bluetooth is the usual cause."
CLIPPING_MESSAGE = "The input is clipping. Turn its gain down."
DROPOUTS_MESSAGE = "The audio has dropouts. Close other programs, or use a larger device buffer."
LATE_MESSAGE = "The analysis fell behind and skipped ahead. The audio was not interrupted."


class Counters(NamedTuple):
    """Totals since the stream started."""

    frame_count: int = 0
    clipped_count: float = 0
    dropout_count: int = 0
    skipped_count: int = 0  # analysis frames


class Monitor:
    """One thread calls `update`. Any thread may read `problems`."""

    def __init__(self, callback: Callback, listener: Listener, *, is_live: bool) -> None:
        self.problems: tuple[Problem, ...] = ()
        self._callback, self._listener, self._is_live = callback, listener, is_live
        self._history = deque([Counters()])

    def update(self, latency_ms: float) -> None:
        callback = self._callback
        latest = Counters(
            callback.frame_count,
            int(callback.meters.clipped_frame_count[0]),
            callback.dropout_count,
            self._listener.skipped_frames,
        )
        oldest = self._advance_history(latest)
        ducking_db = round(callback.feedback.ducking_db) if callback.feedback else 0
        is_clipping = self._is_live and latest.clipped_count > oldest.clipped_count
        is_latency_audible = self._is_live and latency_ms > MAX_LATENCY_MS
        self.problems = self._get_channel_problems() + collect_problems(
            ("howl", FEEDBACK_MESSAGE.format(ducking_db) if ducking_db else None),
            ("clipping", CLIPPING_MESSAGE if is_clipping else None),
            ("dropouts", DROPOUTS_MESSAGE if latest.dropout_count > oldest.dropout_count else None),
            ("late", LATE_MESSAGE if latest.skipped_count > oldest.skipped_count else None),
            ("delay", LATENCY_MESSAGE.format(latency_ms) if is_latency_audible else None),
        )

    def _get_channel_problems(self) -> tuple[Problem, ...]:
        warnings = self._listener.channel_state.warnings.items()
        if self._is_live:
            return tuple(
                Problem(code, text + LIVE_INPUT_ADVICE.get(code, "")) for code, text in warnings
            )
        return tuple(Problem(code, text) for code, text in warnings if code != "silent")

    def _advance_history(self, latest: Counters) -> Counters:
        """Append `latest`, and return the counters of `PROBLEM_HOLD_S` earlier."""
        self._history.append(latest)
        hold_count = PROBLEM_HOLD_S * self._listener.rate
        while self._history[1].frame_count < latest.frame_count - hold_count:
            self._history.popleft()
        return self._history[0]

"""Decides whether background noise is loud enough to be worth removing.

Speech in a quiet room falls far below its mean level between phrases, and noise fills those gaps.
So the noise floor is estimated by minimum statistics (Martin, 2001), and compared with the mean.
"""

from collections import deque

import numpy as np

from .arrays import Float32Array
from .constants import FRAME_S

WINDOW_FRAME_COUNT = round(4.0 / FRAME_S)
MIN_FRAME_COUNT = round(2.0 / FRAME_S)  # a shorter window may hold no pause
# The floor relative to the mean power of speech, with hysteresis.
NOISY_RATIO, QUIET_RATIO = 10 ** (-21 / 10), 10 ** (-24 / 10)
EARLY_NOISY_RATIO = 10 ** (-17 / 10)  # until the window is full
RELEASE_FRAME_COUNT = round(10.0 / FRAME_S)  # outlasts a lull in the noise, so nothing pumps
SPEECH_FRAME_COUNT = round(5.0 / FRAME_S)  # the time constant of the speech power


class NoiseDetector:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.is_noisy = False
        self._quiet_frame_count = 0
        self._powers: deque[float] = deque(maxlen=WINDOW_FRAME_COUNT)
        self._speech_power, self._speech_frame_count = 0.0, 0

    def report_noise(self) -> None:
        """Take other evidence of noise, such as a located source that is not speech."""
        self.is_noisy, self._quiet_frame_count = True, 0

    def process(self, frame: Float32Array, *, is_speech: bool) -> None:
        """Update `is_noisy` from the next (FRAME_LENGTH, 2) samples.

        Omit frames of overlapping speech, which has no gaps and would be taken for noise.
        """
        power = float(np.vdot(frame, frame))
        self._powers.append(power)
        if is_speech:
            self._speech_frame_count = min(self._speech_frame_count + 1, SPEECH_FRAME_COUNT)
            self._speech_power += (power - self._speech_power) / self._speech_frame_count
        if not self._speech_frame_count or len(self._powers) < MIN_FRAME_COUNT:
            return
        if len(self._powers) < WINDOW_FRAME_COUNT:
            ratio = EARLY_NOISY_RATIO
        else:
            ratio = QUIET_RATIO if self.is_noisy else NOISY_RATIO
        if min(self._powers) > ratio * self._speech_power:
            self.report_noise()
        else:
            self._quiet_frame_count += 1
            self.is_noisy &= self._quiet_frame_count < RELEASE_FRAME_COUNT

"""The auditory spectrogram (Patterson, Anderson and Allerhand): neural activity at a low rate."""

import numpy as np
from scipy.signal import lfilter

from .activity import NeuralActivity
from .arrays import Float32Array, copy_as_float32, zeros_float32
from .cochlea import Cochlea, CochleaSettings
from .constants import ANALYSIS_SAMPLE_RATE

COCHLEA = CochleaSettings(channels=40, lowest_hz=430, highest_hz=6641)
STEP_S = 0.005
STEP = round(STEP_S * ANALYSIS_SAMPLE_RATE)
SMOOTHING_S = 0.016  # a one-pole lowpass's time constant is its equivalent rectangular duration


class AuditorySpectrogram:
    """Of one ear at the analysis rate. Frame `n` is the state after `n + 1` steps of audio."""

    def __init__(self) -> None:
        self._cochlea = Cochlea(ANALYSIS_SAMPLE_RATE, ears=1, settings=COCHLEA)
        self._activity = NeuralActivity(ANALYSIS_SAMPLE_RATE, COCHLEA.channels)
        self.frequencies = average_channel_pairs(self._cochlea.frequencies)
        decay = np.exp(-1 / (SMOOTHING_S * self._activity.rate))
        step = round(STEP_S * self._activity.rate)
        # The lowpass is evaluated only at the end of each step.
        self._weights = copy_as_float32((1 - decay) * decay ** np.arange(step)[::-1])
        self._feedback, self._state = decay**step, np.zeros((1, COCHLEA.channels))
        self._pending = zeros_float32(0, COCHLEA.channels)

    def process(self, samples: Float32Array) -> Float32Array:
        """(frame, frequency) for the steps that end within these samples."""
        return average_channel_pairs(self.process_all_channels(samples))

    def process_all_channels(self, samples: Float32Array) -> Float32Array:
        """As `process`, before neighbouring channels are averaged."""
        activity = self._activity.process_audio(self._cochlea, samples)
        activity, step = np.concatenate([self._pending, activity]), len(self._weights)
        complete, self._pending = np.split(activity, [len(activity) // step * step])
        frames = self._weights @ complete.reshape(-1, step, COCHLEA.channels)
        if len(frames):  # lfilter's state is undefined after an empty input
            frames, self._state = lfilter([1], [1, -self._feedback], frames, 0, self._state)
        return copy_as_float32(frames)


def average_channel_pairs(channels: np.ndarray) -> np.ndarray:
    return (channels[..., ::2] + channels[..., 1::2]) / 2

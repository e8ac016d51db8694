"""A voice activity detector (VAD) for one track: is its extracted audio speech, or another sound?

The network is defined and trained in `training/talker_detector`, and runs here from its ONNX file.
"""

from functools import cache

import numpy as np

from ..assets import SPEECH_CLASSIFIER
from ..dsp.arrays import Float32Array, copy_as_float32
from ..dsp.constants import FRAME_LENGTH
from .onnx_session import load_onnx_model

WINDOW_FRAMES = 16  # 512 ms, which holds two or three syllables
BAND_COUNT = 64
# The first STFT bin of each band, and the end of the last: 62 Hz to 7.5 kHz. The lowest bands are
# one bin wide, so that they resolve harmonics.
_POSITIONS = np.arange(BAND_COUNT + 1)
BAND_EDGES = 2 + _POSITIONS + np.round(174 * (_POSITIONS / BAND_COUNT) ** 4).astype(int)
ANALYSIS_WINDOW = copy_as_float32(np.hanning(FRAME_LENGTH + 2)[1:-1])
RELATIVE_FLOOR = 1e-5  # of the mean band power
DECADES_PER_UNIT = 1.5  # of a feature
MIN_POWER = 1e-30

# A track's evidence is the sum of its windows' log-odds of speech, each less a drift.
MAX_WINDOW_LOG_ODDS = 5.0  # so that one overconfident window cannot hide an established talker
# On validation scenes, 99% of talkers average more than this, and most other sources less.
EVIDENCE_DRIFT = 1.25
EVIDENCE_LIMITS = (-7.0, 12.0)  # bound how long a verdict outlasts a change of source
# Hiding a talker costs more than listing a noise, so rejection needs strong evidence.
REJECT_THRESHOLD, ACCEPT_THRESHOLD = -4.5, 0.0
MIN_MEAN_ACTIVITY = 0.3  # a window in which the detector found less says nothing about the source
SKIPPED_WINDOW_COUNT = 15  # after each window that leaves the evidence at its upper limit

_load_cached_model = cache(load_onnx_model)


class SpeechVerifier:
    """Accumulates the classifier's evidence about one track.

    Attributes:
        is_speech: True until the evidence says otherwise. The verdict can be reversed.
    """

    def __init__(self) -> None:
        self.is_speech = True
        self._evidence, self._skip_count = 0.0, 0
        self._frames: list[tuple[Float32Array, Float32Array, float]] = []

    def process(self, extracted: Float32Array, mixture: Float32Array, activity: float) -> None:
        """Take one frame, shape (FRAME_LENGTH, 2), of the extractor's output and of its input."""
        if self._skip_count:
            self._skip_count -= 1
            return
        if self._frames or activity >= MIN_MEAN_ACTIVITY:
            self._frames.append((extracted, mixture.copy(), activity))
        if len(self._frames) == WINDOW_FRAMES:
            extracted, mixture, activities = map(np.array, zip(*self._frames, strict=True))
            self._frames.clear()
            if activities.mean() >= MIN_MEAN_ACTIVITY:
                self._add_evidence(compute_speech_log_odds(extracted, mixture))

    def _add_evidence(self, log_odds: float) -> None:
        lower, upper = EVIDENCE_LIMITS
        log_odds = min(max(log_odds, -MAX_WINDOW_LOG_ODDS), MAX_WINDOW_LOG_ODDS)
        self._evidence = min(max(self._evidence + log_odds - EVIDENCE_DRIFT, lower), upper)
        self.is_speech = self._evidence > (REJECT_THRESHOLD if self.is_speech else ACCEPT_THRESHOLD)
        if self._evidence == upper:
            self._skip_count = SKIPPED_WINDOW_COUNT * WINDOW_FRAMES


def compute_speech_log_odds(extracted: Float32Array, mixture: Float32Array) -> float:
    """The natural log of the odds that one window of a track extractor's output holds speech.

    Args:
        extracted: `WINDOW_FRAMES * FRAME_LENGTH` frames of two channels, at 16 kHz.
        mixture: The extractor's input over the same time, in the same shape.
    """
    shape = 1, WINDOW_FRAMES, FRAME_LENGTH, 2
    features = compute_classifier_features(extracted.reshape(shape), mixture.reshape(shape))
    return _load_cached_model(SPEECH_CLASSIFIER).session.run(None, {"features": features})[0].item()


def compute_classifier_features(extracted: Float32Array, mixture: Float32Array) -> Float32Array:
    """Log band powers of a track and of the mixture, relative to their common mean.

    Args:
        extracted: Shape (..., WINDOW_FRAMES, FRAME_LENGTH, 2), from the track extractor.
        mixture: The extractor's input, of the same shape.

    Returns:
        Shape (..., 2, WINDOW_FRAMES, BAND_COUNT).
    """
    spectra = np.fft.rfft(np.stack([extracted, mixture], axis=-4).mT * ANALYSIS_WINDOW)
    powers = (spectra.real**2 + spectra.imag**2).sum(axis=-2)
    bands = np.add.reduceat(powers, BAND_EDGES, axis=-1)[..., :-1]
    reference = bands.mean(axis=(-3, -2, -1), keepdims=True) + MIN_POWER
    return copy_as_float32(np.log10(bands / reference + RELATIVE_FLOOR) / DECADES_PER_UNIT + 1)

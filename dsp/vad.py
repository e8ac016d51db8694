"""Energy-based voice activity detection (VAD), for a recording of one speaker."""

import numpy as np

from .arrays import Float32Array, split_frames
from .constants import FRAME_LENGTH

BAND_EDGES = (4, 16, 32, 64, 128)  # FFT bins: 125 Hz to 4 kHz
MIN_ACTIVE_BANDS = 2
NOISE_PERCENTILE, SPEECH_PERCENTILE = 5, 90  # a dropout or a transient would set the extremes
MIN_SNR = 6  # power ratio: above the fluctuation of stationary noise, below that of syllables
MIN_RELATIVE_POWER = 1e-3  # of the speech level: excludes breaths and distant talkers
MIN_PAUSE_FRAMES = 8  # 256 ms: shorter gaps are part of the speech
HANGOVER_FRAMES = 2  # kept on both sides, for weak consonants


def remove_silence(audio: Float32Array) -> Float32Array:
    """Return the frames of `audio`, (sample_count, channel_count) at 16 kHz, that hold speech.

    Silence and stationary noise give an empty array.
    """
    frames = split_frames(audio, FRAME_LENGTH)
    return frames[_detect_speech(frames)].reshape(-1, audio.shape[1]) if len(frames) else audio[:0]


def _detect_speech(frames: Float32Array) -> np.typing.NDArray[np.bool]:
    power = np.square(abs(np.fft.rfft(frames.mT * np.hanning(FRAME_LENGTH)))).sum(axis=1)
    band_power = np.add.reduceat(power, BAND_EDGES, axis=1)[:, :-1]
    noise_power = np.percentile(band_power, NOISE_PERCENTILE, axis=0)
    is_speech = (band_power > MIN_SNR * noise_power).sum(axis=1) >= MIN_ACTIVE_BANDS
    if not is_speech.any():
        return is_speech
    total_power = band_power.sum(axis=1)
    speech_power = np.percentile(total_power[is_speech], SPEECH_PERCENTILE)
    indices = np.flatnonzero(is_speech & (total_power > MIN_RELATIVE_POWER * speech_power))
    is_kept = np.zeros_like(is_speech)
    for segment in np.split(indices, np.flatnonzero(np.diff(indices) > MIN_PAUSE_FRAMES) + 1):
        is_kept[max(segment[0] - HANGOVER_FRAMES, 0) : segment[-1] + HANGOVER_FRAMES + 1] = True
    return is_kept

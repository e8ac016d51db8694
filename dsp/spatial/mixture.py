"""Talkers and noise around a head at known, safe levels, with each source kept as a reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..arrays import Float32Array, copy_as_float32
from .hrir import HrirSet
from .spatialiser import Spatialiser, compute_rms, scale_to_level

TALKER_DB = -26.0  # dBFS: the nominal active speech level of telephony
MAX_RMS_DBFS = -20.0
MAX_PEAK_DBFS = -2.0  # headroom for a lossy encoder's overshoot
VAD_FRAME_S = 0.02
VAD_THRESHOLD_DB = -20  # a frame this far below the mean power is not speech
DIRECT_PATH_S = 0.01  # an anechoic response has decayed this long after its peak
MIN_LATE_ENERGY_DB = -30  # of a BRIR. Anechoic KEMAR has -41 dB, and a dry room -10 dB


@dataclass(frozen=True)
class Noise:
    snr_db: float  # of all the talkers together, over the whole mixture and all receivers
    signal: Float32Array | None = None  # mono; None is stationary speech-shaped noise


@dataclass(frozen=True, eq=False)
class Mixture:
    """Each array is (frame_count, receiver). `signal` is the sum of the others."""

    signal: Float32Array
    talkers: list[Float32Array]
    noise: Float32Array | None

    @classmethod
    def from_sources(
        cls,
        talkers: Sequence[tuple[Float32Array, float]],
        spatialiser: Spatialiser,
        noise: Noise | None = None,
    ) -> Mixture:
        """Each talker is mono speech and an azimuth. All get the same active speech level."""
        frame_count = max(len(speech) for speech, _ in talkers)
        dry = [
            _normalise_peak(np.pad(speech, (0, frame_count - len(speech)))) for speech, _ in talkers
        ]
        images = [
            _set_active_level(spatialiser.spatialise(speech, azimuth), spatialiser.head.sample_rate)
            for speech, (_, azimuth) in zip(dry, talkers, strict=True)
        ]
        total, diffuse = _sum_signals(images), None
        if noise:
            source = noise.signal
            if source is None:
                source = _make_speech_shaped_noise(dry, spatialiser.rng)
            diffuse = spatialiser.render_diffuse(_normalise_peak(source), frame_count)
            diffuse = scale_to_level(diffuse, 20 * np.log10(compute_rms(total)) - noise.snr_db)
            total += diffuse
        mixture = cls(total, images, diffuse)
        _attenuate_to_safe_level(mixture.signals)
        return mixture

    @property
    def signals(self) -> list[Float32Array]:
        """The mixture, then each talker, then any noise."""
        return [self.signal, *self.talkers, *([] if self.noise is None else [self.noise])]


def is_reverberant(head: HrirSet) -> bool:
    """Decided from the responses, since the room type in a SOFA file's metadata can be wrong."""
    energy = np.square(head.get_response(0)).sum(axis=1)
    late = energy[energy.argmax() + round(DIRECT_PATH_S * head.sample_rate) :]
    return bool(late.sum() > energy.sum() * 10 ** (MIN_LATE_ENERGY_DB / 10))


def _normalise_peak(signal: Float32Array) -> Float32Array:
    """A float file may hold values whose squares overflow or underflow."""
    return signal / np.abs(signal).max()


def _set_active_level(image: Float32Array, sample_rate: int) -> Float32Array:
    length = min(round(VAD_FRAME_S * sample_rate), len(image))
    frames = image[: len(image) // length * length].reshape(-1, length * image.shape[1])
    power = np.square(frames).mean(axis=1)
    active = power[power >= power.mean() * 10 ** (VAD_THRESHOLD_DB / 10)]
    return copy_as_float32(image * (10 ** (TALKER_DB / 20) / np.sqrt(active.mean() + 1e-20)))


def _make_speech_shaped_noise(speech: list[Float32Array], rng: np.random.Generator) -> Float32Array:
    """The talkers' spectrum with random phases, twice as long, for two uncorrelated halves."""
    total = _sum_signals([scale_to_level(signal, TALKER_DB) for signal in speech])
    amplitudes = np.abs(fft.rfft(total, 2 * fft.next_fast_len(len(total), real=True)))
    return fft.irfft(amplitudes * np.exp(2j * np.pi * rng.random(len(amplitudes), np.float32)))


def _sum_signals(signals: list[Float32Array]) -> Float32Array:
    return sum(signals, np.zeros_like(signals[0]))


def _attenuate_to_safe_level(signals: list[Float32Array]) -> None:
    """In place, with one gain for all."""
    peak, rms = max(np.abs(signal).max() for signal in signals), max(map(compute_rms, signals))
    excess = max(1, peak / 10 ** (MAX_PEAK_DBFS / 20), rms / 10 ** (MAX_RMS_DBFS / 20))
    for signal in signals:
        signal /= excess

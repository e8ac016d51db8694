"""Degrades dry speech as a room, the track extractor and a microphone do, on the device.

Every shape is fixed and every random number comes from torch, so a CUDA graph can capture it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from ....dsp.constants import ANALYSIS_SAMPLE_RATE
from ...speaker.features import (
    HOP_LENGTH,
    MEL_BAND_COUNT,
    WINDOW,
    WINDOW_LENGTH,
    compute_mel_amplitudes,
    create_mel_filterbank,
)
from ..corpus import Corpus
from ..simulator import REVERBERANT, Simulator

CLIP_LENGTH = 3 * 2**14  # samples: the frames at the fastest tempo, rounded up to a fast FFT size
FRAME_COUNT = 160  # five blocks
DRY_FRACTION = 0.15  # of the impulse responses
# Variation within one speaker, which a single recording lacks.
TEMPO_RANGE = (0.85, 1.15)
FREQUENCY_SCALES = np.linspace(0.98, 1.02, 17)

SIR_RANGE_DB = (-5, 10)
SECOND_INTERFERER_PROBABILITY = 0.4
# The logit of the track extractor's gain in a mel bin is close to linear in the bin's log SIR.
# These values were fitted to its output on simulated scenes of two and three talkers.
MASK_SLOPE = 0.43
MASK_BIAS_RANGE = (0.3, 1.3)
MASK_ERRORS = (((160, 80), 0.55), ((40, 24), 1.2), ((10, 4), 1.0))  # grid shape and deviation

SNR_RANGE_DB = (5, 45)
EQ_RIPPLES = ((2, 0.35), (9, 0.35), (20, 0.15))  # control points, and deviation in nepers
TELEPHONE_LOW_HZ, TELEPHONE_HIGH_HZ = (-200, 350), (3300, 4000)  # ranges of the two cut-offs
LOW_PASS_PROBABILITY, LOW_PASS_HZ = 0.1, (5000, 7400)
STOP_BAND_DB = (-100, -45)


@dataclass(frozen=True)
class Degradations:
    """The probability of each degradation that only some clips get."""

    interference: float = 0.5
    telephone: float = 0.12


class Augmenter:
    """Holds the impulse responses and the noise on the device."""

    def __init__(
        self, corpus: Corpus, rng: np.random.Generator, response_count: int, device: str
    ) -> None:
        def upload(values: np.typing.ArrayLike) -> Tensor:
            return torch.tensor(np.asarray(values), dtype=torch.float32, device=device)

        responses = upload(_sample_responses(corpus, rng, response_count))
        self._transfer_functions = torch.fft.rfft(responses, CLIP_LENGTH)
        self._window = upload(WINDOW)
        self._filterbanks = upload([create_mel_filterbank(scale).T for scale in FREQUENCY_SCALES])
        weights = create_mel_filterbank()
        bins_hz = np.fft.rfftfreq(WINDOW_LENGTH, 1 / ANALYSIS_SAMPLE_RATE)
        self._bands_hz = upload(weights @ bins_hz / weights.sum(axis=1))
        noises = [compute_mel_amplitudes(noise[:, None]) ** 2 for noise in corpus.noises]
        self._noise_power = upload(np.concatenate([noise / noise.mean() for noise in noises]))
        self._device = device

    def degrade(self, spectra: Tensor, degradations: Degradations) -> Tensor:
        """Map the FFTs of dry clips, (clip, bin), to mel amplitudes, (clip, FRAME_COUNT, band).

        The clips serve as each other's interferers.
        """
        rooms = self._sample_indices(len(self._transfer_functions), len(spectra))
        binaural = torch.fft.irfft(spectra[:, None] * self._transfer_functions[rooms], CLIP_LENGTH)
        power = self._compute_mel_power(binaural)
        is_mixed = sample_uniform(power, 0, 1) < degradations.interference
        power = torch.where(is_mixed, _simulate_extraction(power), power)
        power = self._add_noise(power)
        ripples = [deviation * sample_ripple(power, points) for points, deviation in EQ_RIPPLES]
        amplitudes = power.sqrt() * torch.stack(ripples).sum(dim=0).exp()
        return self.limit_bandwidth(amplitudes, degradations.telephone)

    def limit_bandwidth(self, amplitudes: Tensor, telephone_probability: float) -> Tensor:
        """Attenuate the bands outside the telephone band, or above a higher cut-off."""
        is_telephone = sample_uniform(amplitudes, 0, 1) < telephone_probability
        is_low_pass = sample_uniform(amplitudes, 0, 1) < LOW_PASS_PROBABILITY
        is_below = self._bands_hz < sample_uniform(amplitudes, *TELEPHONE_LOW_HZ)
        is_above = self._bands_hz > sample_uniform(amplitudes, *TELEPHONE_HIGH_HZ)
        is_removed = (is_telephone & (is_below | is_above)) | (
            is_low_pass & (self._bands_hz > sample_uniform(amplitudes, *LOW_PASS_HZ))
        )
        gains = _sample_power_ratio(amplitudes, *STOP_BAND_DB).sqrt()
        return torch.where(is_removed, gains * amplitudes, amplitudes)

    def _compute_mel_power(self, binaural: Tensor) -> Tensor:
        """Return mel powers with a mean of 1, at a random tempo and frequency scale."""
        hop_lengths = HOP_LENGTH * sample_uniform(binaural, *TEMPO_RANGE)
        starts = (hop_lengths * self._arange(FRAME_COUNT)[:, None]).long()
        indices = (starts + self._arange(WINDOW_LENGTH)).flatten(1)[:, None].expand(-1, 2, -1)
        frames = binaural.gather(2, indices).unflatten(2, (FRAME_COUNT, WINDOW_LENGTH))
        spectra = torch.fft.rfft(frames * self._window)
        power = (spectra.real.square() + spectra.imag.square()).sum(dim=1)
        scales = self._sample_indices(len(self._filterbanks), len(power))
        power = power @ self._filterbanks[scales]
        return power / (power.mean(dim=(1, 2), keepdim=True) + 1e-20) + 1e-9

    def _add_noise(self, power: Tensor) -> Tensor:
        starts = self._sample_indices(len(self._noise_power), len(power))
        frames = (starts[:, None] + self._arange(FRAME_COUNT)) % len(self._noise_power)
        gains = sample_ripple(power, 6).exp() / _sample_power_ratio(power, *SNR_RANGE_DB)
        return power + gains * self._noise_power[frames]

    def _sample_indices(self, limit: int, count: int) -> Tensor:
        return torch.randint(limit, (count,), device=self._device)

    def _arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self._device)


def sample_uniform(clips: Tensor, low: float, high: float) -> Tensor:
    """Return one value for each of `clips`, shaped (clip, 1, 1)."""
    return low + (high - low) * torch.rand(len(clips), 1, 1, device=clips.device)


def sample_ripple(clips: Tensor, point_count: int) -> Tensor:
    """Return curves, (clip, 1, band), through `point_count` standard normal values."""
    points = torch.randn(len(clips), 1, point_count, device=clips.device)
    return interpolate(points, MEL_BAND_COUNT, mode="linear", align_corners=True)


def _sample_power_ratio(clips: Tensor, low_db: float, high_db: float) -> Tensor:
    return (math.log(10) / 10 * sample_uniform(clips, low_db, high_db)).exp()


def _simulate_extraction(target: Tensor) -> Tensor:
    """Mix in one or two other clips, and apply a mask with the track extractor's errors."""
    has_second = sample_uniform(target, 0, 1) < SECOND_INTERFERER_PROBABILITY
    others = target.roll(len(target) // 3, dims=0) + has_second * target.roll(1, dims=0)
    interference = others / _sample_power_ratio(target, *SIR_RANGE_DB)
    logits = MASK_SLOPE * (target / interference).log() + sample_uniform(target, *MASK_BIAS_RANGE)
    for grid_shape, deviation in MASK_ERRORS:
        errors = torch.randn(len(target), 1, *grid_shape, device=target.device)
        logits = logits + deviation * interpolate(errors, target.shape[1:], mode="bilinear")[:, 0]
    return logits.sigmoid().square() * (target + interference)


def _sample_responses(corpus: Corpus, rng: np.random.Generator, count: int) -> np.ndarray:
    """Return binaural room impulse responses, (count, ear, tap). Some are unit impulses."""
    simulator = Simulator(corpus, rng, replace(REVERBERANT, panned=0))
    responses, dry_count = np.zeros((count, 2, ANALYSIS_SAMPLE_RATE)), round(DRY_FRACTION * count)
    responses[:dry_count, :, 0] = 1
    for response in responses[dry_count:]:
        taps = simulator.sample_environment()[0].make_response(rng.uniform(-90, 90))
        response[:, : len(taps)] = taps[: response.shape[1]].T
    return responses

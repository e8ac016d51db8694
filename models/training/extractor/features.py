"""The extractor's STFT and input features in torch, batched so that a GPU can compute them.

`dsp/extraction/features.py` defines them for one frame at a time, and a test compares the two.
Complex values are pairs of real tensors, which `torch.compile` can fuse.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ....dsp.constants import (
    ANALYSIS_SAMPLE_RATE,
    AZIMUTH_STEP_DEG,
    AZIMUTHS,
    BIN_COUNT,
    BIN_HZ,
    FRAME_LENGTH,
)
from ....dsp.extraction import features
from ....dsp.extraction.features import LONG_TERM_TIME_CONSTANT_S, get_band_weights
from ....dsp.extraction.stft_config import StftConfig

POWER_FLOOR = float(features.POWER_FLOOR)
POWER_SCALE = 1 / FRAME_LENGTH**2
MIN_AMPLITUDE_RATIO = 0.003
MIN_ITD_FREQUENCY_HZ = 200.0
FIRST_AZIMUTH_DEG, AZIMUTH_COUNT = float(AZIMUTHS[0]), len(AZIMUTHS)


class BlockingVector(NamedTuple):
    """`left * L - right * (cosine + j sine) * R` cancels the target: (scene, frame, bin) each."""

    left: Tensor
    right: Tensor
    cosine: Tensor
    sine: Tensor


class FeatureExtractor(nn.Module):
    """Computes the network's input for chunks of `frame_count` frames."""

    def __init__(self, stft_config: StftConfig, frame_count: int) -> None:
        super().__init__()
        self.hop_length = stft_config.get_hop_length(ANALYSIS_SAMPLE_RATE)
        long_window = stft_config.make_analysis_window(ANALYSIS_SAMPLE_RATE)
        short_window = stft_config.make_analysis_window(ANALYSIS_SAMPLE_RATE, stft_config.short_ms)
        short_window = np.pad(short_window, (FRAME_LENGTH - len(short_window), 0))
        self.windows = _make_buffer(np.stack([long_window, short_window]))
        self.pooling = _make_buffer(get_band_weights().T / get_band_weights().sum(axis=1))
        self.ms_per_radian = _make_buffer(1000 / (2 * np.pi * BIN_HZ.clip(MIN_ITD_FREQUENCY_HZ)))
        # The exponential moving average over frames, as a matrix product.
        alpha, frames = (
            stft_config.hop_ms / 1000 / LONG_TERM_TIME_CONSTANT_S,
            np.arange(frame_count),
        )
        self.smoothing = _make_buffer(np.tril(alpha * (1 - alpha) ** (frames[:, None] - frames)))
        self.state_decay = _make_buffer((1 - alpha) ** (frames[:, None] + 1))

    def compute_spectra(self, audio: Tensor) -> Tensor:
        """(scene, ear, sample) to (long and short window, scene, ear, frame, bin, real and imag).

        `audio` starts with the `FRAME_LENGTH - hop_length` samples that precede the chunk.
        """
        frames = audio.unfold(2, FRAME_LENGTH, self.hop_length) * self.windows[:, None, None, None]
        return torch.view_as_real(torch.fft.rfft(frames))[..., :BIN_COUNT, :]

    def forward(
        self, spectra: Tensor, tables: Tensor, azimuths: Tensor, mean_covariance: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Compute one chunk's features.

        Args:
            spectra: From `compute_spectra`.
            tables: Each scene's geometry, shape (scene, IPD and ILD, azimuth, bin).
            azimuths: The steering in degrees, shape (scene, frame).
            mean_covariance: The long-term covariance before the chunk, shape (scene, 4, bin).

        Returns:
            The features, shape (frame, scene, BAND_COUNT + 2, FEATURE_COUNT); the filter's inputs,
            shape (4, scene, ear, frame, bin): the real and imaginary parts of the spectrum, then of
            the blocked spectrum; and the long-term covariance after the chunk.
        """
        long, short = spectra.unbind(0)
        ipd_rad, ild_db = _interpolate_tables(tables, azimuths)
        ratio = torch.exp(ild_db * (math.log(10) / 20))
        left = torch.rsqrt(1 + ratio * ratio)
        blocking = BlockingVector(left, ratio * left, ipd_rad.cos(), ipd_rad.sin())
        covariance = _compute_covariance(long)
        compressed = covariance * torch.rsqrt(covariance[:, :1] + covariance[:, 1:2]) + POWER_FLOOR
        means = self.smoothing @ compressed + self.state_decay * mean_covariance[:, :, None]
        products = [
            *_align_covariance(covariance, blocking),
            *_align_covariance(_compute_covariance(short), blocking),
            *_align_covariance(means, blocking),
            *_compute_cross_spectrum(short, long),
            ild_db / 10,
            ipd_rad * self.ms_per_radian,
        ]
        features = _normalise(torch.stack(products) @ self.pooling)
        filter_inputs = torch.stack([*long.unbind(-1), *_apply_blocking_vector(long, blocking)])
        return (
            pad(features, (0, 0, 1, 1)).transpose(0, 1).contiguous(),
            filter_inputs,
            means[:, :, -1],
        )


def _make_buffer(values: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.float32), persistent=False)


def _interpolate_tables(tables: Tensor, azimuths: Tensor) -> tuple[Tensor, ...]:
    position = ((azimuths - FIRST_AZIMUTH_DEG) / AZIMUTH_STEP_DEG).clamp(0, AZIMUTH_COUNT - 1)
    lower = position.long().clamp(max=AZIMUTH_COUNT - 2)
    scenes = torch.arange(len(tables), device=tables.device)[:, None]
    return tuple(
        torch.lerp(table[scenes, lower], table[scenes, lower + 1], (position - lower)[..., None])
        for table in tables.unbind(1)
    )


def _compute_covariance(spectra: Tensor) -> Tensor:
    """(scene, 4, frame, bin): left power, right power, and the real and imaginary cross terms."""
    power = POWER_SCALE * (spectra[..., 0].square() + spectra[..., 1].square()) + POWER_FLOOR
    cross = _multiply_conjugate(spectra[:, 0], spectra[:, 1])
    return torch.stack([*power.unbind(1), *cross], dim=1)


def _compute_cross_spectrum(first: Tensor, second: Tensor) -> list[Tensor]:
    """Summed over the ears."""
    return [part[:, 0] + part[:, 1] for part in _multiply_conjugate(first, second)]


def _multiply_conjugate(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    (a, b), (c, d) = first.unbind(-1), second.unbind(-1)
    return POWER_SCALE * (a * c + b * d), POWER_SCALE * (b * c - a * d)


def _align_covariance(covariance: Tensor, blocking: BlockingVector) -> list[Tensor]:
    """The power; then, with the ears aligned, their difference, two cross terms and the trace."""
    left_power, right_power, real, imag = covariance.unbind(1)
    left, right = blocking.left.square() * left_power, blocking.right.square() * right_power
    cross_gain = 2 * blocking.left * blocking.right
    return [
        left_power + right_power,
        left - right,
        cross_gain * (blocking.cosine * real + blocking.sine * imag),
        cross_gain * (blocking.cosine * imag - blocking.sine * real),
        left + right,
    ]


def _normalise(pooled: Tensor) -> Tensor:
    """(product, scene, frame, band) to level-independent (scene, frame, band, FEATURE_COUNT)."""
    long, short, mean, cross_spectrum, steering = pooled.split([5, 5, 5, 2, 2])
    long_amplitude, short_amplitude, mean_amplitude = long[0].sqrt(), short[0].sqrt(), mean[0]
    features = []
    for products, amplitude_ratio in [
        (long, long_amplitude / mean_amplitude),
        (short, short_amplitude / mean_amplitude),
        (mean, mean_amplitude / mean_amplitude.mean(dim=-1, keepdim=True)),
    ]:
        features.append(0.5 * torch.log(amplitude_ratio + MIN_AMPLITUDE_RATIO))
        features += (products[1:4] / products[4]).unbind(0)
    features += (cross_spectrum / (long_amplitude * short_amplitude)).unbind(0)
    return torch.stack([*features, *steering.unbind(0)], dim=-1)


def _apply_blocking_vector(spectra: Tensor, blocking: BlockingVector) -> tuple[Tensor, Tensor]:
    """The real and imaginary parts of what remains without the target, in each ear's phase."""
    (a, b), (c, d) = spectra[:, 0].unbind(-1), spectra[:, 1].unbind(-1)
    left, right, cosine, sine = blocking
    real = left * a - right * (cosine * c - sine * d)
    imag = left * b - right * (cosine * d + sine * c)
    return (
        torch.stack([real, -cosine * real - sine * imag], dim=1),
        torch.stack([imag, sine * real - cosine * imag], dim=1),
    )

"""The extractor's loss: waveform and compressed-magnitude errors in dB, with soft floors."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

WINDOW_LENGTH = 384
MAGNITUDE_EXPONENT = 0.3  # as in loudness: weak bands matter to intelligibility like strong ones
POWER_EPSILON = 1e-2
TARGET_LOSS_WEIGHT = 2.0  # removing the target costs this many times as much as residual noise
# An error stops counting at these fractions of the unprocessed error and of the mixture's power,
# so that easy chunks do not dominate a loss in decibels.
INTERFERENCE_FLOOR, MIXTURE_FLOOR = 0.08, 1e-3


def compute_errors(estimate: Tensor, target: Tensor) -> Tensor:
    """Mean squared errors of (scene, ear, sample) signals: (scene, ear, waveform and spectral)."""
    deficit = _compress_spectra(target) - _compress_spectra(estimate)
    spectral = TARGET_LOSS_WEIGHT * leaky_relu(deficit, TARGET_LOSS_WEIGHT**-0.5).square()
    return torch.stack([(estimate - target).square().mean(dim=2), spectral.mean(dim=(2, 3))], dim=2)


def compute_error_floors(mixture: Tensor, target: Tensor) -> Tensor:
    """For whole scenes, shaped like `compute_errors`."""
    interference = compute_errors(mixture, target)
    total = compute_errors(mixture, torch.zeros_like(target))
    return INTERFERENCE_FLOOR * interference + MIXTURE_FLOOR * total + 1e-8


def compute_loss(
    estimate: Tensor, target: Tensor, floors: Tensor, spectral_weight: float
) -> Tensor:
    errors_db = 10 * torch.log10(compute_errors(estimate, target) + floors)
    waveform_db, spectral_db = errors_db.mean(dim=(0, 1))
    return waveform_db + spectral_weight * spectral_db


def _compress_spectra(audio: Tensor) -> Tensor:
    window = torch.hann_window(WINDOW_LENGTH, device=audio.device)
    spectra = torch.fft.rfft(audio.unfold(2, WINDOW_LENGTH, WINDOW_LENGTH // 2) * window)
    real, imag = torch.view_as_real(spectra).unbind(-1)
    return (real.square() + imag.square() + POWER_EPSILON) ** (MAGNITUDE_EXPONENT / 2)

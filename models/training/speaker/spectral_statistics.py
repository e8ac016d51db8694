"""A second speaker embedding: statistics of the mel spectra, projected by LDA.

It has too few weights to memorise a recording, as the network partly does, so the two embeddings
make different errors.
"""

import torch
from torch import Tensor, nn

from ...speaker.features import MEL_BAND_COUNT
from .features import EPSILON, compute_spectral_shape, normalise_log_mel

CEPSTRUM_COUNT = 20
STATISTIC_COUNT = 2 * MEL_BAND_COUNT + CEPSTRUM_COUNT * (CEPSTRUM_COUNT + 1) // 2
LEVEL_EXPONENT = 0.6  # of a block's relative amplitude: loud blocks are extracted best


class SpectralStatistics(nn.Module):
    """A block's spectral shape, mean log-mel features and cepstral covariance."""

    def __init__(self) -> None:
        super().__init__()
        phases = torch.outer(torch.arange(MEL_BAND_COUNT) + 0.5, torch.arange(CEPSTRUM_COUNT))
        dct = torch.cos(torch.pi * phases / MEL_BAND_COUNT) / MEL_BAND_COUNT**0.5
        rows, columns = torch.triu_indices(CEPSTRUM_COUNT, CEPSTRUM_COUNT)
        self.dct = nn.Buffer(dct, persistent=False)
        self.upper_triangle = nn.Buffer(rows * CEPSTRUM_COUNT + columns, persistent=False)

    def forward(self, amplitudes: Tensor, long_term_mean: Tensor) -> tuple[Tensor, Tensor]:
        """Map (..., frame, band) and (..., band) to (..., STATISTIC_COUNT) and weights (..., 1)."""
        mean = amplitudes.mean(dim=-2)
        log_mel = normalise_log_mel(amplitudes, mean)
        mean_log_mel = log_mel.mean(dim=-2)
        cepstra = (log_mel - mean_log_mel.unsqueeze(-2)) @ self.dct
        covariance = (cepstra.mT @ cepstra).flatten(-2).index_select(-1, self.upper_triangle)
        statistics = [compute_spectral_shape(mean), mean_log_mel, covariance / amplitudes.shape[-2]]
        level = mean.sum(dim=-1, keepdim=True) / (
            long_term_mean.sum(dim=-1, keepdim=True) + EPSILON
        )
        return torch.cat(statistics, dim=-1), level**LEVEL_EXPONENT

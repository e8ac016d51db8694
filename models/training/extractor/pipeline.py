"""The whole extractor in torch, from waveform to waveform, one chunk of a batch at a time."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ....dsp.constants import ANALYSIS_SAMPLE_RATE, BIN_COUNT, FRAME_LENGTH
from ....dsp.extraction.features import get_band_weights
from ....dsp.extraction.filters import MAX_CORRECTION
from ....dsp.extraction.stft_config import StftConfig
from .features import FeatureExtractor
from .network import ExtractorNetwork

CHUNK_LENGTH = 12_288  # samples (768 ms) of truncated backpropagation through time


class Filter(nn.Module):
    """Applies a complex mask and a sidelobe-cancelling (GSC) weight, then the inverse STFT."""

    def __init__(self, stft_config: StftConfig) -> None:
        super().__init__()
        self.hop_length = stft_config.get_hop_length(ANALYSIS_SAMPLE_RATE)
        self.max_correction = float(MAX_CORRECTION)
        window = torch.from_numpy(stft_config.make_synthesis_window(ANALYSIS_SAMPLE_RATE))
        self.overlap_length = len(window) - self.hop_length
        self.band_weights = nn.Buffer(torch.tensor(get_band_weights()))
        identity = torch.eye(BIN_COUNT, BIN_COUNT + 1)
        inverse_dft = torch.fft.irfft(torch.cat([identity, 1j * identity]))
        self.synthesis = nn.Buffer(inverse_dft[:, -len(window) :] * window)

    def forward(self, logits: Tensor, filter_inputs: Tensor) -> Tensor:
        """(scene, ear, sample), `overlap_length` samples behind the input."""
        logits = logits.permute(4, 1, 3, 0, 2).float()
        gains = torch.sigmoid(logits[:1])
        coefficients = torch.cat([gains, self.max_correction * gains * torch.tanh(logits[1:])])
        mask_real, mask_imag, gsc_real, gsc_imag = (coefficients @ self.band_weights).unbind(0)
        a, b, c, d = filter_inputs.unbind(0)
        real = mask_real * a - mask_imag * b + gsc_real * c - gsc_imag * d
        imag = mask_real * b + mask_imag * a + gsc_real * d + gsc_imag * c
        frames = torch.cat([real, imag], dim=-1) @ self.synthesis
        overlaps = frames[:, :, :-1, self.hop_length :]
        overlaps = pad(overlaps, (0, self.hop_length - self.overlap_length, 1, 0))
        return (frames[..., : self.hop_length] + overlaps).flatten(2)


class ExtractorPipeline:
    """Features, network and filter, with the recurrent state of `scene_count` parallel scenes."""

    def __init__(
        self, network: ExtractorNetwork, stft_config: StftConfig, scene_count: int
    ) -> None:
        self._network, device = network, network.places.device
        hop_length = stft_config.get_hop_length(ANALYSIS_SAMPLE_RATE)
        self._features = FeatureExtractor(stft_config, CHUNK_LENGTH // hop_length).to(device)
        self._filter = Filter(stft_config).to(device)
        self.history_length = FRAME_LENGTH - hop_length
        self.lstm_states = network.create_states(scene_count)
        self.mean_covariance = torch.zeros(scene_count, 4, BIN_COUNT, device=device)

    def compile(self) -> None:
        """Fuse the element-wise stages, which are limited by memory bandwidth on a GPU."""
        self._features.compile(dynamic=False)
        self._filter.compile(dynamic=False)

    def process_chunk(self, audio: Tensor, tables: Tensor, azimuths: Tensor) -> Tensor:
        """Extract the next `CHUNK_LENGTH` samples of each scene's target.

        Args:
            audio: Shape (scene, ear, history_length + CHUNK_LENGTH).
            tables: Each scene's geometry, shape (scene, IPD and ILD, azimuth, bin).
            azimuths: The steering in degrees, shape (scene, frame).

        Returns:
            Shape (scene, ear, sample), aligned with the chunk's start. It lacks the last samples,
            which overlap the next frame.
        """
        spectra = self._features.compute_spectra(audio)
        features, filter_inputs, mean_covariance = self._features(
            spectra, tables, azimuths, self.mean_covariance
        )
        self.mean_covariance.copy_(mean_covariance)
        with torch.autocast("cuda", enabled=audio.is_cuda, cache_enabled=False):
            logits = self._network(features.half() if audio.is_cuda else features, self.lstm_states)
        return self._filter(logits, filter_inputs)[..., self._filter.overlap_length :]

    def process_scenes(self, audio: Tensor, tables: Tensor, azimuths: Tensor) -> Tensor:
        """Like `process_chunk` for several chunks after silence: (scene, ear, chunk, sample)."""
        chunks = split_chunks(pad(audio, (self.history_length, 0)), self.history_length).unbind(2)
        outputs = [
            self.process_chunk(chunk, tables, chunk_azimuths)
            for chunk, chunk_azimuths in zip(chunks, azimuths.chunk(len(chunks), 1), strict=True)
        ]
        return torch.stack(outputs, dim=2)


def split_chunks(audio: Tensor, history_length: int = 0) -> Tensor:
    """A view of the last axis as (chunk, history_length + CHUNK_LENGTH)."""
    return audio.unfold(-1, history_length + CHUNK_LENGTH, CHUNK_LENGTH)

"""Samples labelled clips of speech on the device, as inputs of the speaker network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from ....dsp.constants import ANALYSIS_SAMPLE_RATE
from ...speaker.features import BLOCK_FRAME_COUNT, MEL_BAND_COUNT
from ..corpus import Corpus
from .augmentation import CLIP_LENGTH, Augmenter, Degradations, sample_ripple, sample_uniform

# Speed perturbation: a speaker at each speed is a separate class.
SPEEDS = (0.84, 0.92, 1.0, 1.08, 1.17)
# A speaker's sampling weight grows with their duration, more slowly than in proportion.
DURATION_EXPONENT, MAX_DURATION_S = 0.7, 200
MULTI_RECORDING_WEIGHT = 1.4  # only those speakers show what changes between recordings
CAUSAL_MEAN_PROBABILITY = 0.6  # as in listening; otherwise over the whole clip, as in enrolment
MEAN_ERROR = 0.12  # nepers by which a clip's mean spectrum differs from a long-term one
MAX_MASK_WIDTH = 10  # bands: SpecAugment's frequency mask


class NetworkInputs(NamedTuple):
    amplitudes: Tensor  # (block, clip, frame, band)
    long_term_mean: Tensor  # (block, clip, band)


class SpeechBank:
    """Signals stored end to end on the device, as float16."""

    def __init__(self, signals: Sequence[np.ndarray], device: str) -> None:
        lengths = [len(signal) for signal in signals]
        self._samples = torch.empty(sum(lengths), dtype=torch.float16, device=device)
        for destination, signal in zip(self._samples.split(lengths), signals, strict=True):
            destination.copy_(torch.from_numpy(np.array(signal)))
        self.lengths = torch.tensor(lengths, device=device)
        self._starts = self.lengths.cumsum(0) - self.lengths

    def sample_spectra(self, indices: Tensor, speed: float = 1.0) -> Tensor:
        """Return the FFT of a random clip of each indexed signal, resampled by `speed`.

        A clip wraps around the end of its signal.
        """
        length = next_fast_len(round(speed * CLIP_LENGTH), real=True)
        offsets = torch.randint(2**30, (len(indices), 1), device=indices.device)
        positions = (offsets + torch.arange(length, device=indices.device)) % self.lengths[
            indices, None
        ]
        spectra = torch.fft.rfft(self._samples[self._starts[indices, None] + positions].float())
        resampled = spectra.new_zeros(len(indices), CLIP_LENGTH // 2 + 1)
        resampled[:, : spectra.shape[1]] = spectra[:, : resampled.shape[1]]
        return resampled


class SpeakerDataset:
    """The speakers of a corpus at every speed. Class `c` is speaker `c // len(SPEEDS)`."""

    def __init__(self, corpus: Corpus, augmenter: Augmenter, device: str) -> None:
        self.bank, self.augmenter = SpeechBank(list(corpus.speech.values()), device), augmenter
        self.class_count = len(corpus.speech) * len(SPEEDS)
        durations_s = self.bank.lengths.cpu().numpy() / ANALYSIS_SAMPLE_RATE
        has_several = [len(corpus.get_recordings(speaker)) > 1 for speaker in corpus.speech]
        weights = np.minimum(durations_s, MAX_DURATION_S) ** DURATION_EXPONENT
        weights *= np.where(has_several, MULTI_RECORDING_WEIGHT, 1)
        boundaries = weights.cumsum()[:-1] / weights.sum()
        self._boundaries = torch.tensor(boundaries, dtype=torch.float32, device=device)

    def sample_batch(
        self, clips_per_speed: int, degradations: Degradations
    ) -> tuple[Tensor, Tensor]:
        """Return mel amplitudes, (clip, frame, band), and each clip's class."""
        device = self._boundaries.device
        quantiles = torch.rand(len(SPEEDS), clips_per_speed, device=device)
        speakers = torch.searchsorted(self._boundaries, quantiles)
        spectra = [self.bank.sample_spectra(*pair) for pair in zip(speakers, SPEEDS, strict=True)]
        classes = speakers * len(SPEEDS) + torch.arange(len(SPEEDS), device=device)[:, None]
        return self.augmenter.degrade(torch.cat(spectra), degradations), classes.flatten()


def split_into_blocks(amplitudes: Tensor) -> NetworkInputs:
    """Split (clip, frame, band) into blocks, each with the mean of its whole clip."""
    blocks = amplitudes.unflatten(1, (-1, BLOCK_FRAME_COUNT)).transpose(0, 1)
    return NetworkInputs(blocks, amplitudes.mean(dim=1).expand(len(blocks), -1, -1))


def sample_training_inputs(amplitudes: Tensor) -> NetworkInputs:
    """As `split_into_blocks`, with a frequency mask and an imperfect long-term mean."""
    clip_mean = amplitudes.mean(dim=1, keepdim=True)
    bands = torch.arange(MEL_BAND_COUNT, device=amplitudes.device)
    offsets = bands - sample_uniform(amplitudes, -MAX_MASK_WIDTH / 2, MEL_BAND_COUNT)
    is_masked = (offsets >= 0) & (offsets < sample_uniform(amplitudes, 0, MAX_MASK_WIDTH))
    blocks, whole_mean = split_into_blocks(torch.where(is_masked, clip_mean, amplitudes))
    block_counts = torch.arange(1, len(blocks) + 1, device=amplitudes.device)[:, None, None]
    causal_mean = blocks.mean(dim=2).cumsum(dim=0) / block_counts
    is_causal = sample_uniform(amplitudes, 0, 1)[:, 0] < CAUSAL_MEAN_PROBABILITY
    error = (MEAN_ERROR * sample_ripple(amplitudes, 24)[:, 0]).exp()
    return NetworkInputs(blocks, torch.where(is_causal, causal_mean, whole_mean * error))

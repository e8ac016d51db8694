"""The equal error rate (EER) of speaker verification across recordings."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..corpus import Corpus
from .augmentation import Augmenter, Degradations
from .dataset import NetworkInputs, SpeechBank, split_into_blocks

CONDITIONS = {
    "alone": Degradations(interference=0, telephone=0),
    "extracted": Degradations(interference=1, telephone=0),
}


class ValidationSet:
    """Fixed clips of each recording of the held-out speakers, under each condition."""

    def __init__(
        self, corpus: Corpus, augmenter: Augmenter, clips_per_recording: int, device: str
    ) -> None:
        by_speaker = [corpus.get_recordings(speaker) for speaker in corpus.speech]
        bank = SpeechBank([signal for signals in by_speaker for signal in signals], device)
        speakers = [index for index, signals in enumerate(by_speaker) for _ in signals]
        order = torch.randperm(len(speakers) * clips_per_recording, device=device)
        self._recordings = order % len(speakers)
        self._speakers = torch.tensor(speakers, device=device)[self._recordings]
        self._clips = {
            name: augmenter.degrade(bank.sample_spectra(self._recordings), degradations)
            for name, degradations in CONDITIONS.items()
        }

    def evaluate(self, embed: Callable[[NetworkInputs], Tensor]) -> str:
        """Return a line for the log. `embed` maps clips to (clip, embedding)."""
        rates = {
            name: compute_eer(embed(split_into_blocks(clips)), self._speakers, self._recordings)
            for name, clips in self._clips.items()
        }
        return "EER " + ", ".join(f"{rate:.2%} {name}" for name, rate in rates.items())


def compute_eer(embeddings: Tensor, speakers: Tensor, recordings: Tensor) -> float:
    """Score every pair by cosine, except the pairs within one recording.

    Returns NaN if no speaker has two recordings.
    """
    scores = normalize(embeddings) @ normalize(embeddings).T
    is_same_speaker = speakers[:, None] == speakers
    targets = scores[is_same_speaker & (recordings[:, None] != recordings)].sort().values
    impostors = scores[~is_same_speaker].sort().values
    if not len(targets):
        return torch.nan
    miss_rates = torch.arange(len(targets), device=scores.device) / len(targets)
    false_accept_rates = 1 - torch.searchsorted(impostors, targets) / len(impostors)
    return float(torch.maximum(miss_rates, false_accept_rates).min())

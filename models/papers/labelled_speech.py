"""Labelled speech as the recognisers of the auditory image paper see it: a vector every 5 ms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...dsp.arrays import Float32Array, Int64Array
from ...dsp.errors import InputError
from ...dsp.spectrogram import STEP_S, AuditorySpectrogram
from .context import ExperimentContext, Utterance, read_mono
from .features.mel_cepstra import compute_mel_cepstra
from .report import AS_PUBLISHED, REPAIRED

BROAD_CLASSES = {
    "Fricatives": "CH DH F JH S SH TH V Z",
    "Glides": "HH L R W Y",
    "Nasals": "M N NG",
    "Silence": "SIL",
    "Stops": "B D G K P T",
    "Vowels": "AA AE AH AW AY EH ER EY IH IY OW OY UH UW",
}
FOLDED = {"AO": "AA", "ZH": "SH"}  # as is usual for TIMIT
PHONES = " ".join(BROAD_CLASSES.values()).split()
CLASS_OF = np.array([n for n, names in enumerate(BROAD_CLASSES.values()) for _ in names.split()])
ACTIVITY_FLOOR = np.float32(1e-3)  # about the first percentile of speech at the nominal level
LAG_S = 0.01  # by which either preprocessor's frame lags the audio that it describes


def compute_log_spectrogram(signal: Float32Array) -> Float32Array:
    return compress_spectrogram(AuditorySpectrogram().process(signal))


def compress_spectrogram(spectrogram: Float32Array) -> Float32Array:
    """AIM's own neural activity pattern is logarithmic, and the product's is not."""
    return np.log(spectrogram + ACTIVITY_FLOOR)


MCC = "MCC"
PREPROCESSORS: dict[str, Callable[[Float32Array], Float32Array]] = {
    MCC: compute_mel_cepstra,
    AS_PUBLISHED: compute_log_spectrogram,
}


class LabelledFeatures(NamedTuple):
    vectors: Float32Array  # (frame, dimension)
    phones: Int64Array  # in the order spoken
    segments: Int64Array  # each frame's index into `phones`

    @classmethod
    def from_utterance(cls, utterance: Utterance, vectors: Float32Array) -> LabelledFeatures:
        names = [FOLDED.get(name, name) for name in map(str, utterance.phones)]
        if unknown := set(names) - set(PHONES):
            raise InputError(
                f"the labels of {utterance.path} hold an unknown phone: {min(unknown)}"
            )
        seconds = STEP_S * np.arange(1, len(vectors) + 1) - LAG_S
        segments = utterance.ends_s[:-1].searchsorted(seconds)
        return cls(vectors, np.array([PHONES.index(name) for name in names]), segments)

    @property
    def labels(self) -> Int64Array:
        """Each frame's phone."""
        return self.phones[self.segments]


def preprocess_speakers(
    context: ExperimentContext,
    speakers: list[list[Utterance]],
    repair: Callable[[Float32Array], Float32Array],
) -> dict[str, list[list[LabelledFeatures]]]:
    """Each speaker's utterances as mel-cepstra, as AIM, and as AIM transformed by `repair`."""
    features: dict[str, list[list[LabelledFeatures]]] = {name: [] for name in PREPROCESSORS}
    for utterances in context.track(speakers, "Speakers"):
        signals = [(utterance, read_mono(utterance.path)) for utterance in utterances]
        for name, preprocess in PREPROCESSORS.items():
            features[name].append(
                [
                    LabelledFeatures.from_utterance(one, preprocess(signal))
                    for one, signal in signals
                ]
            )
    features[REPAIRED] = [
        [one._replace(vectors=repair(one.vectors)) for one in utterances]
        for utterances in features[AS_PUBLISHED]
    ]
    return features

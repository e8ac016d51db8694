"""Speaker enrolment: turns a name and a recording into a `Voice`."""

import hashlib
import math
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import ArrayLike

from ...assets import SPEAKER_NETWORK
from ...dsp.arrays import Float32Array
from ...dsp.channels import check_channels, downmix
from ...dsp.constants import ANALYSIS_SAMPLE_RATE
from ...dsp.errors import InputError
from ...dsp.vad import remove_silence
from ...models.speaker.embedding import compute_embedding

MIN_SPEECH_S, MAX_SPEECH_S = 3, 60
MAX_RECORDING_S = 180  # only this much of a recording is searched for speech
MIN_ENROLMENT_SAMPLE_RATE = 8_000
MIN_PEAK = 1e-4  # -80 dBFS
MAX_VALID_SAMPLE = 2**31  # the range of int32: a larger value is treated like NaN


@dataclass(frozen=True, eq=False)
class Voice:
    """An enrolled speaker.

    Attributes:
        name: Unique within a store or a listener.
        speech: Shape (sample_count, channel_count), at 16 kHz, without pauses.
        print: The speaker embedding of `speech`, a unit vector.
        weights: The SHA-256 of the network file that computed the embedding.
        wearer: Whether this is the listener's own voice.
    """

    name: str
    speech: Float32Array = field(repr=False)
    print: Float32Array = field(repr=False)
    weights: str = field(repr=False)
    wearer: bool = False

    @property
    def duration_s(self) -> float:
        return len(self.speech) / ANALYSIS_SAMPLE_RATE

    @property
    def is_stale(self) -> bool:
        """Whether another network than the installed one computed the embedding."""
        return self.weights != _compute_network_hash()

    def with_current_embedding(self) -> Voice:
        """Return this voice, embedded again if it is stale."""
        if not self.is_stale:
            return self
        return replace(self, print=compute_embedding(self.speech), weights=_compute_network_hash())


def enroll(name: str, samples: ArrayLike, rate: float, *, wearer: bool = False) -> Voice:
    """Enrol a speaker from a recording of them alone. Nothing is saved.

    Args:
        name: Any text but a number.
        samples: Shape (frames,) or (frames, 2), at any level. 20 s of speech is recommended.
        rate: The sample rate in Hz, at least 8000.
        wearer: Whether this is the listener's own voice.

    Raises:
        InputError: If the name is invalid, or the recording has under 3 s of speech.
    """
    name, speech = validate_name(name), _extract_speech(np.asarray(samples), rate)
    return Voice(name, speech, compute_embedding(speech), _compute_network_hash(), wearer)


def enroll_file(name: str, path: Path | str, *, wearer: bool = False) -> Voice:
    """As `enroll`, from a mono or stereo file."""
    from ...dsp.formats.audio_reader import open_audio

    validate_name(name)
    with open_audio(path) as reader:
        if reader.channel_count > 2:
            raise InputError(
                f"{path} has {reader.channel_count} channels: enrol from mono or stereo"
            )
        samples = reader.read(MAX_RECORDING_S * reader.sample_rate)
    try:
        return enroll(name, samples, reader.sample_rate, wearer=wearer)
    except InputError as error:
        raise InputError(f"cannot enrol from {path}: {error}") from error


def validate_name(name: str) -> str:
    """Return `name`, or raise `InputError` if it is blank, a number or has a control character."""
    if not name.strip():
        raise InputError("a voice's name must not be blank")
    if parse_azimuth(name) is not None:
        raise InputError(f"{name!r} cannot be a name: --attend reads a number as an azimuth")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"{name!r} cannot be a name: it has a control character")
    return name


def parse_azimuth(text: str) -> float | None:
    """Return `text` as a finite number, or None. "Nan" and "Infinity" are therefore names."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def is_same_name(first: str, second: str) -> bool:
    """Compare under Unicode normalisation (NFC), ignoring surrounding whitespace."""
    return len({unicodedata.normalize("NFC", name.strip()) for name in (first, second)}) == 1


def _extract_speech(samples: np.ndarray, sample_rate: float) -> Float32Array:
    """Return the speech in a recording, at 16 kHz and with a peak of 1."""
    audio = _prepare_audio(samples, sample_rate)
    speech = remove_silence(soxr.resample(audio, sample_rate, ANALYSIS_SAMPLE_RATE))
    if len(speech) < MIN_SPEECH_S * ANALYSIS_SAMPLE_RATE:
        duration_s = math.floor(10 * len(speech) / ANALYSIS_SAMPLE_RATE) / 10
        raise InputError(f"found {duration_s} s of speech, and enrolment needs {MIN_SPEECH_S} s")
    speech = speech[: MAX_SPEECH_S * ANALYSIS_SAMPLE_RATE]
    return speech / abs(speech).max()


def _prepare_audio(samples: np.ndarray, sample_rate: float) -> Float32Array:
    """Validate a recording, and return it as finite (frames, 1 or 2) with corrected channels."""
    if samples.ndim == 0 or samples.shape[1:] not in ((), (1,), (2,)):
        raise InputError(f"samples must have shape (frames,) or (frames, 2), got {samples.shape}")
    if not MIN_ENROLMENT_SAMPLE_RATE <= sample_rate < math.inf:
        raise InputError(
            f"the sample rate must be at least {MIN_ENROLMENT_SAMPLE_RATE} Hz, got {sample_rate}"
        )
    audio = np.column_stack([samples[: int(MAX_RECORDING_S * sample_rate)]]).astype(np.float32)
    audio[~(abs(audio) <= MAX_VALID_SAMPLE)] = 0
    peak = abs(audio).max(initial=0)
    if peak < MIN_PEAK:
        raise InputError("the recording is silent")
    audio /= peak
    if audio.shape[1] == 1:
        return audio
    state = check_channels(audio)
    return downmix(audio)[:, None] if state.fault else state.correction.apply(audio)


@cache
def _compute_network_hash() -> str:
    return hashlib.sha256(SPEAKER_NETWORK.read_bytes()).hexdigest()

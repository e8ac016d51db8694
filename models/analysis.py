"""The analysis chain: from one binaural frame to the talkers in it."""

from collections.abc import Mapping
from typing import NamedTuple

from ..dsp.arrays import Float32Array
from ..dsp.channels import ChannelCorrection
from ..dsp.constants import AZIMUTH_TOLERANCE_DEG
from ..dsp.geometry import Geometry
from ..dsp.tracks import Detection, Track
from .extractors import create_track_extractors
from .imager import Imager
from .locator import Locator
from .speaker.recogniser import Recogniser, VoiceAttributes
from .speech_classifier import SpeechVerifier

PAUSE_S = 0.7  # of silence, after which a track is neither extracted nor analysed


class Observation(NamedTuple):
    """One listed talker in one frame: the fields of their `Track` and their voice attributes."""

    id: int
    azimuth: float  # degrees
    activity: float  # the probability of speech
    silent_s: float  # since the talker last spoke
    name: str | None
    f0: float | None  # Hz
    formants: tuple[float, ...]  # Hz
    speech_duration_s: float = 0.0  # in total
    is_wearer_speaking: bool = False


class Analysis:
    """Locates the talkers, then extracts and analyses the speech of those who are speaking.

    A track whose extracted audio is not speech, such as music, is followed but not reported.

    Args:
        geometry: The microphones' IPD and ILD table, or None to infer it.
        embeddings: The enrolled speaker embeddings, by name.
        correction: Of the channels' polarity and balance, or None to infer it.
    """

    def __init__(
        self,
        geometry: Geometry | None,
        embeddings: Mapping[str, Float32Array],
        correction: ChannelCorrection | None = None,
    ) -> None:
        self.locator = Locator(geometry, correction=correction)
        self.recogniser = Recogniser(embeddings)
        self.imager = Imager()
        self._extractors = create_track_extractors()
        self._verifiers: dict[int, SpeechVerifier] = {}
        self._has_noise_source = False

    @property
    def remembered(self) -> tuple[Track, ...]:
        """The talkers unlisted after a silence, who get their id back if they speak."""
        return self._select_talkers(self.locator.remembered)

    @property
    def unconfirmed(self) -> tuple[Detection, ...]:
        """The speech detections that belong to no track yet, as in a first word."""
        return self.locator.unconfirmed

    @property
    def has_noise_source(self) -> bool:
        """Whether a track that is not speech, such as music, has been active recently."""
        return self._has_noise_source

    def process(self, binaural: Float32Array, imaged: Float32Array) -> list[Observation]:
        """Analyse the next frame.

        Args:
            binaural: Shape (FRAME_LENGTH, 2) at 16 kHz, finite, with no channel correction.
            imaged: Shape (FRAME_LENGTH,), the signal that the auditory image shows.

        Returns:
            The listed talkers, in order of id.
        """
        tracks = self.locator.process(binaural)
        extracted = self._extract_tracks(self.locator.correction.apply(binaural), tracks)
        talkers = self._select_talkers(tracks)
        self._has_noise_source = len(talkers) < len(tracks)
        voices = self.recogniser.process(
            {track.id: extracted.get(track.id) for track in talkers + self.remembered},
            frontal_ids=[t.id for t in talkers if abs(t.azimuth) <= AZIMUTH_TOLERANCE_DEG],
        )
        self.imager.process(imaged)
        return [_create_observation(track, voices[track.id]) for track in talkers]

    def _extract_tracks(
        self, binaural: Float32Array, tracks: tuple[Track, ...]
    ) -> dict[int, Float32Array]:
        """One frame of each track that is not in a pause, by id. Each track's verifier sees it."""
        known = self._verifiers
        self._verifiers = {
            t.id: known.get(t.id) or SpeechVerifier() for t in tracks + self.locator.remembered
        }
        active = [track for track in tracks if track.activity or track.silent_s < PAUSE_S]
        frames = self._extractors.process(
            binaural, [t.azimuth for t in active], self.locator.geometry
        )
        for track, frame in zip(active, frames, strict=True):
            self._verifiers[track.id].process(frame, binaural, track.activity)
        return {track.id: frame for track, frame in zip(active, frames, strict=True)}

    def _select_talkers(self, tracks: tuple[Track, ...]) -> tuple[Track, ...]:
        return tuple(track for track in tracks if self._verifiers[track.id].is_speech)


def _create_observation(track: Track, voice: VoiceAttributes) -> Observation:
    return Observation(
        track.id,
        track.azimuth,
        track.activity,
        track.silent_s,
        voice.name,
        voice.f0,
        voice.formants,
        track.speech_duration_s,
        voice.is_wearer_speaking,
    )

"""Each track's voice attributes, from its extracted speech: a name, F0 and formants."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ...dsp.constants import FRAME_LENGTH
from ...dsp.spectral_pathway import SpectralPathway
from .embedding import EncoderState, load_encoder
from .features import BLOCK_LENGTH, compute_mel_amplitudes
from .identification import SpeakerIdentifier, TrackIdentity
from .scoring import NormalisedEmbeddings, normalise_embeddings
from .track_speech import TrackSpeech


class VoiceAttributes(NamedTuple):
    name: str | None
    f0: float | None  # Hz
    formants: tuple[float, ...]  # Hz
    is_wearer_speaking: bool = False


class _EnrolledVoices(NamedTuple):
    identifier: SpeakerIdentifier
    wearer_names: list[str]
    wearer_embeddings: NormalisedEmbeddings | None


class _Track:
    def __init__(self) -> None:
        self.speech, self.identity, self.pathway = TrackSpeech(), TrackIdentity(), SpectralPathway()

    @cached_property
    def encoder_state(self) -> EncoderState:
        return load_encoder().create_state()


class Recogniser:
    """Identifies each track's speaker every 512 ms, and measures their F0 and formants.

    One thread calls `process`. Any other may call `set_voices` and `get_speech`. The speaker
    network is not loaded until a voice is enrolled.
    """

    def __init__(
        self, embeddings: Mapping[str, Float32Array], wearer_names: Collection[str] = ()
    ) -> None:
        self.set_voices(embeddings, wearer_names)
        self.reset()

    def reset(self) -> None:
        """Discard every track. The enrolled voices stay."""
        self._tracks: dict[int, _Track] = {}
        self._block_position = 0  # in samples. All tracks share it, so that they form one batch

    def set_voices(
        self, embeddings: Mapping[str, Float32Array], wearer_names: Collection[str] = ()
    ) -> None:
        """Replace the enrolled embeddings. `wearer_names` are those of the wearer's own voice."""
        wearer = copy_as_float32([embeddings[name] for name in wearer_names])
        self._voices = _EnrolledVoices(
            SpeakerIdentifier(embeddings),
            list(wearer_names),
            normalise_embeddings(wearer) if wearer_names else None,
        )

    def process(
        self, frames: Mapping[int, Float32Array | None], frontal_ids: Collection[int] = ()
    ) -> dict[int, VoiceAttributes]:
        """Advance every track by one frame.

        Args:
            frames: Extracted speech by track id, (FRAME_LENGTH, 2) at 16 kHz, or None while the
                talker pauses. A track that is absent has ended.
            frontal_ids: The tracks that are straight ahead, where the wearer's voice appears.

        Returns:
            The attributes of each track in `frames`.
        """
        voices = self._voices
        self._tracks = tracks = {id: self._tracks.get(id) or _Track() for id in frames}
        for id, frame in frames.items():
            if frame is not None:
                tracks[id].speech.write_frame(frame, self._block_position)
        self._block_position = (self._block_position + FRAME_LENGTH) % BLOCK_LENGTH
        if self._block_position == 0:
            self._identify_speakers(voices, frontal_ids)
        return {id: _get_attributes(tracks[id], frame, voices) for id, frame in frames.items()}

    def get_speech(self, id: int) -> Float32Array:
        """Return up to 20 s of a track's speech at its louder ear: nothing if it has ended."""
        track = self._tracks.get(id)
        return track.speech.get_audio() if track else zeros_float32(0)

    def _identify_speakers(self, voices: _EnrolledVoices, frontal_ids: Collection[int]) -> None:
        speaking = []
        for id, track in self._tracks.items():
            wearer = voices.wearer_embeddings if id in frontal_ids else None
            if not track.speech.finish_block(wearer):
                track.identity.add_silent_block()
            elif not track.identity.skip_block():
                speaking.append(track)
        if voices.identifier.names:
            if speaking:
                _embed_last_blocks(speaking)
            voices.identifier.assign_names([track.identity for track in self._tracks.values()])


def _embed_last_blocks(tracks: list[_Track]) -> None:
    amplitudes = compute_mel_amplitudes(np.stack([track.speech.blocks[-1] for track in tracks]))
    embeddings = load_encoder().embed_blocks(amplitudes, [track.encoder_state for track in tracks])
    for track, embedding in zip(tracks, embeddings, strict=True):
        track.identity.add_block(embedding)


def _get_attributes(
    track: _Track, frame: Float32Array | None, voices: _EnrolledVoices
) -> VoiceAttributes:
    name = track.identity.name if track.identity.name in voices.identifier.names else None
    if name is None and track.speech.is_wearer_only and voices.wearer_names:
        name = voices.wearer_names[0]
    if frame is None:
        return VoiceAttributes(name, None, ())
    is_wearer_speaking = track.speech.is_wearer_speaking or name in voices.wearer_names
    return VoiceAttributes(name, *track.pathway.process(frame), is_wearer_speaking)

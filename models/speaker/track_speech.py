"""One track's speech, cut into blocks and sorted into speech, pauses and the wearer's voice."""

from collections import deque

import numpy as np

from ...dsp.arrays import Float32Array, zeros_float32
from .features import BLOCK_LENGTH, HOP_LENGTH, compute_mel_amplitudes
from .scoring import NormalisedEmbeddings
from .wearer import WearerDetector

SPEECH_BUFFER_BLOCKS = 40  # 20 s of each track's speech, for enrolment
# During a pause, the extractor's output is the residual of other talkers.
PAUSE_POWER_RATIO = 10 ** (-14 / 10)  # of the track's peak block power
PEAK_DECAY = 10 ** (-0.3 / 10)  # per block, so that a quieter speaker is eventually accepted
MAX_WEARER_PROBABILITY = 0.3  # of a block that counts as another speaker's
MIN_TURN_BLOCKS = 3  # consecutive blocks that establish who speaks on a track


class TrackSpeech:
    """Collects the speech of a track's own talker, without pauses and without the wearer's voice.

    Attributes:
        blocks: The latest such blocks, each (HOP_LENGTH + BLOCK_LENGTH, 2), overlapping by a hop.
        is_wearer_speaking: Whether the last block was the wearer's.
    """

    def __init__(self) -> None:
        self.blocks: deque[Float32Array] = deque(maxlen=SPEECH_BUFFER_BLOCKS)
        self.is_wearer_speaking, self._wearer_detector = False, WearerDetector()
        self._block = zeros_float32(HOP_LENGTH + BLOCK_LENGTH, 2)
        self._peak_power = 0.0
        self._wearer_run = self._talker_run = 0  # consecutive blocks
        self._has_wearer = self._has_talker = False

    @property
    def is_wearer_only(self) -> bool:
        """Whether the wearer has taken a turn on this track, and nobody else has."""
        return self._has_wearer and not self._has_talker

    def write_frame(self, frame: Float32Array, position: int) -> None:
        """Copy (frame_length, 2) into the current block, `position` samples from its start."""
        self._block[HOP_LENGTH + position :][: len(frame)] = frame

    def finish_block(self, wearer: NormalisedEmbeddings | None) -> bool:
        """Start a new block, and return whether the finished one was appended to `blocks`.

        Args:
            wearer: The wearer's embeddings, or None if their voice cannot be on this track.
        """
        block, self._block = self._block, np.zeros_like(self._block)
        self._block[:HOP_LENGTH] = block[-HOP_LENGTH:]
        power = float(np.square(block).mean())
        may_be_wearer = self._detect_wearer(block, wearer if power else None)
        is_talker = not may_be_wearer and self._exceeds_pause_level(power)
        if is_talker:
            self.blocks.append(block)
        self._wearer_run = self._wearer_run + 1 if self.is_wearer_speaking else 0
        self._talker_run = self._talker_run + 1 if is_talker else 0
        self._has_wearer |= self._wearer_run >= MIN_TURN_BLOCKS
        self._has_talker |= self._talker_run >= MIN_TURN_BLOCKS
        return is_talker

    def get_audio(self) -> Float32Array:
        """Return `blocks` as one signal, at the louder ear. Any thread may call this."""
        blocks = [block[HOP_LENGTH:] for block in list(self.blocks)]
        binaural = np.concatenate([zeros_float32(0, 2), *blocks])
        return binaural[:, np.square(binaural).sum(axis=0).argmax()].copy()

    def _detect_wearer(self, block: Float32Array, wearer: NormalisedEmbeddings | None) -> bool:
        """Update `is_wearer_speaking`, and return whether the block may hold any of their voice."""
        was_wearer_speaking, self.is_wearer_speaking = self.is_wearer_speaking, False
        if wearer is None:
            return False
        self._wearer_detector.process(compute_mel_amplitudes(block), wearer)
        self.is_wearer_speaking = self._wearer_detector.probability > 0.5
        return was_wearer_speaking or self._wearer_detector.probability > MAX_WEARER_PROBABILITY

    def _exceeds_pause_level(self, power: float) -> bool:
        if power:
            self._peak_power = max(power, PEAK_DECAY * self._peak_power)
        return power > PAUSE_POWER_RATIO * self._peak_power

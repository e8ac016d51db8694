"""Open-set speaker identification: assigns enrolled names to tracks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...dsp.arrays import Float32Array, copy_as_float32
from .scoring import compute_scores, normalise_embeddings

# Per block of speech. The long-term sum spans about 13 s, and the short-term sum about 1.7 s.
SUM_DECAYS = copy_as_float32([[0.96], [0.7]])
MIN_BLOCK_COUNT = 2

# AS-norm scores, set on validation speakers enrolled from one recording and tested on another.
ACCEPT_THRESHOLD = 1.6  # with one enrolled voice
# Times the log of the number of enrolled voices. It is the scale of the impostor scores'
# exponential tail, so the false-accept rate over all the voices stays constant.
THRESHOLD_SLOPE = 0.62
EARLY_PENALTY = 1.25  # added to the threshold, divided by the number of blocks
MIN_MARGIN = 0.7  # over the second-best name
HYSTERESIS = 0.4  # added to the score of a track's current name
# A speaker change: the short-term score is below the first for the current name, or exceeds the
# threshold by the second for a name that the long-term sum does not support.
MISMATCH_THRESHOLD, NEWCOMER_MARGIN = -0.5, 0.8
# A decision is settled if both sums are this far above the threshold, or twice as far below it.
# Then only one block in `SETTLED_STRIDE` is embedded, until the next pause.
SETTLED_MARGIN, SETTLED_STRIDE, MIN_SETTLED_BLOCK_COUNT = 0.8, 3, 4
SILENCE_PENALTY = 0.4  # per silent block, so that a speaking track can take a paused track's name


@dataclass
class TrackIdentity:
    """One track's decaying sums of block embeddings, and its name."""

    sums: Float32Array | None = None  # (2, size): long-term and short-term
    block_count: int = 0
    silent_block_count: int = 0
    name: str | None = None
    # The best name and its score, kept while neither the sums nor the enrolled voices change.
    claim: tuple[str | None, float] = (None, -math.inf)
    claimed_from: SpeakerIdentifier | None = None
    blocks_to_skip: int = 0

    def skip_block(self) -> bool:
        """Return whether to leave the next block of speech unembedded, and count it if so."""
        if self.sums is None or not self.blocks_to_skip:
            return False
        self.sums, self.blocks_to_skip = SUM_DECAYS * self.sums, self.blocks_to_skip - 1
        return True

    def add_silent_block(self) -> None:
        self.silent_block_count += 1
        self.blocks_to_skip = 0  # another speaker may follow

    def add_block(self, embedding: Float32Array) -> None:
        self.sums = SUM_DECAYS * (0 if self.sums is None else self.sums) + embedding
        self.block_count += 1
        self.silent_block_count, self.claimed_from = 0, None


class SpeakerIdentifier:
    """An immutable set of enrolled embeddings, by name."""

    def __init__(self, embeddings: Mapping[str, Float32Array]) -> None:
        self.names = list(embeddings)
        if embeddings:  # otherwise the network is never loaded
            self._enrolled = normalise_embeddings(copy_as_float32(list(embeddings.values())))
            self._threshold = ACCEPT_THRESHOLD + THRESHOLD_SLOPE * math.log(len(embeddings))

    def assign_names(self, tracks: Sequence[TrackIdentity]) -> None:
        """Set each track's name. A track whose name another claims more strongly gets none."""
        self._update_claims(
            [t for t in tracks if t.block_count >= MIN_BLOCK_COUNT and t.claimed_from is not self]
        )
        assigned_names = set()
        for track in sorted(tracks, key=_compute_claim_strength, reverse=True):
            name, _ = track.claim
            track.name = None if name in assigned_names else name
            assigned_names.add(name)

    def _update_claims(self, tracks: Sequence[TrackIdentity]) -> None:
        if not tracks:
            return
        sums = np.concatenate([track.sums for track in tracks if track.sums is not None])
        scores = compute_scores(normalise_embeddings(sums), self._enrolled)
        for track, pair in zip(tracks, scores.reshape(len(tracks), 2, -1), strict=True):
            track.claim, track.claimed_from = self._compute_claim(track, *pair), self
            margins = pair.max(axis=1) - self._threshold
            is_settled = margins.min() > SETTLED_MARGIN or margins.max() < -2 * SETTLED_MARGIN
            if is_settled and track.block_count >= MIN_SETTLED_BLOCK_COUNT:
                track.blocks_to_skip = SETTLED_STRIDE - 1

    def _compute_claim(
        self, track: TrackIdentity, long_term: Float32Array, short_term: Float32Array
    ) -> tuple[str | None, float]:
        """Return a track's best name and its score. A speaker change resets the long-term sum."""
        assert track.sums is not None
        is_current = np.array([name == track.name for name in self.names])
        is_newcomer = (short_term > self._threshold + NEWCOMER_MARGIN) & (
            long_term < self._threshold
        )
        if (short_term[is_current] < MISMATCH_THRESHOLD).any() or is_newcomer.any():
            track.sums[0], track.block_count, long_term = track.sums[1], MIN_BLOCK_COUNT, short_term
        scores = long_term + HYSTERESIS * is_current
        second, best = np.sort(np.append(scores, -np.inf))[-2:]
        if best < max(self._threshold + EARLY_PENALTY / track.block_count, second + MIN_MARGIN):
            return None, -math.inf
        return self.names[scores.argmax()], float(best)


def _compute_claim_strength(track: TrackIdentity) -> float:
    return track.claim[1] - SILENCE_PENALTY * track.silent_block_count

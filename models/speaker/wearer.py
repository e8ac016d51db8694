"""Own-voice detection. The wearer and a person opposite share a direction, and so a track."""

import numpy as np

from ...dsp.arrays import Float32Array
from .embedding import load_encoder
from .scoring import NormalisedEmbeddings, compute_scores, normalise_embeddings

# The log-likelihood ratio (LLR) of one block's score, on validation speakers. The zero is 0.9 above
# their fit, because taking the other speaker for the wearer is the worse error.
LLR_SLOPE, LLR_ZERO_SCORE = 1.0, -0.7
INITIAL_PROBABILITY = 0.3
SAME_SPEAKER_PROBABILITY = 0.8  # from one block to the next
# The wearer is usually the louder. The two speakers' mean levels are learnt from the scores.
LEVEL_DECAY = 0.98  # per block
LEVEL_VARIANCE_DB2 = 25  # of one speaker's blocks
MIN_LEVEL_DIFFERENCE_DB = 3  # the part of a difference that is treated as chance
MAX_LEVEL_LLR = 4


class WearerDetector:
    """A two-state hidden Markov filter on each block's speaker score and level, for one track.

    Attributes:
        probability: That the last block was the wearer's speech.
    """

    def __init__(self) -> None:
        self.probability = INITIAL_PROBABILITY
        self._weights, self._level_sums_db = np.zeros(2), np.zeros(2)  # other speaker, wearer

    def process(self, amplitudes: Float32Array, wearer: NormalisedEmbeddings) -> None:
        """Update from one block's mel amplitudes, (frame, band), which must not all be zero."""
        encoder = load_encoder()
        # A new state, because the track's context and mean spectrum belong to the other speaker.
        embedding = encoder.embed_blocks(amplitudes[None], [encoder.create_state()])
        (scores,) = compute_scores(normalise_embeddings(embedding), wearer)
        prior = np.interp(
            self.probability, (0, 1), (1 - SAME_SPEAKER_PROBABILITY, SAME_SPEAKER_PROBABILITY)
        )
        log_odds = np.log(prior / (1 - prior)) + LLR_SLOPE * (scores.max() - LLR_ZERO_SCORE)
        level_db = 10 * np.log10(np.square(amplitudes, dtype=float).mean())
        self.probability = _sigmoid(log_odds + self._compute_level_llr(level_db))
        # Learning from `probability` itself would let a wrong level difference confirm itself.
        weights = np.array([_sigmoid(-log_odds), _sigmoid(log_odds)])
        self._weights = LEVEL_DECAY * self._weights + weights
        self._level_sums_db = LEVEL_DECAY * self._level_sums_db + weights * level_db

    def _compute_level_llr(self, level_db: float) -> float:
        if self._weights.min() < 1:
            return 0.0
        other_db, wearer_db = self._level_sums_db / self._weights
        difference_db = max(wearer_db - other_db - MIN_LEVEL_DIFFERENCE_DB, 0)
        llr = difference_db * (level_db - (wearer_db + other_db) / 2) / LEVEL_VARIANCE_DB2
        return float(np.clip(llr, -MAX_LEVEL_LLR, MAX_LEVEL_LLR))


def _sigmoid(log_odds: float) -> float:
    return float(1 + np.tanh(log_odds / 2)) / 2

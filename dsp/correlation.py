"""Interaural cross-correlation in each band: IPD, coherence and ILD, with onset weights.

The subband signals are analytic and narrowband, so one complex product gives their correlation at
every lag (ITD). Weighting by onsets models the precedence effect, and scaling by coherence selects
reliable cues, as in Faller and Merimaa (2004), "Source localization in complex listening
situations".
"""

from typing import NamedTuple

import numpy as np

from .arrays import Float32Array, copy_as_float32, zeros_float32
from .cochlea import CHUNK_FRAMES, Cochlea, Filterbank, apply_filterbank
from .jit.compiler import realtime_helper, realtime_kernel
from .jit.memory import zeros_aligned
from .jit.simd import SIMD_WIDTH, load, sqrt, store

HOP_MS = 2  # shorter than the delay between the direct sound and most reflections
MIN_ENERGY = np.float32(1e-18)  # of a hop: 200 dB below full scale, which counts as silence

# A hop's weight is the squared fraction of its energy above a multiple of the band's running mean.
# Each row holds the time constant of that mean in milliseconds, and the multiple.
WEIGHTINGS = (
    (5, 1.6),  # wavefronts and glottal pulses, which precede their reflections
    (35, 2.0),  # syllable onsets, which exceed the reverberation
    (1000, 0.3),  # high energy of any duration
)
FAST_ONSET, SLOW_ONSET, ENERGY = range(len(WEIGHTINGS))


class BinauralCues(NamedTuple):
    """The cues of each band in each hop. Both arrays are independent of the input level."""

    # (hop, 3, channel): the cosine and sine of the IPD (the left ear's phase lead), each times the
    # interaural coherence, and the normalised ILD, from -1 (right only) to 1 (left only).
    cues: Float32Array
    weights: Float32Array  # (hop, weighting, channel), in [0, 1]


class _State(NamedTuple):
    hop_length: int  # frames
    smoothing: Float32Array  # (weighting,), one-pole coefficients
    multiples: Float32Array  # (weighting,)
    products: Float32Array  # (4, channel), summed over this hop: LL*, RR*, Re LR*, Im LR*
    mean_energies: Float32Array  # (weighting, channel)


class CrossCorrelation:
    """Computes binaural cues from the output of a two-ear `Cochlea`, every `HOP_MS`.

    Args:
        rate: The sample rate in Hz.
        channels: The number of cochlear channels.
    """

    def __init__(self, rate: float, channels: int) -> None:
        # State rows hold whole SIMD vectors, since a masked store is slow on some processors.
        self._channel_count, padded_count = channels, channels + -channels % SIMD_WIDTH
        hop_length = round(rate * HOP_MS / 1000)
        time_constants_ms, multiples = np.transpose(WEIGHTINGS)
        self._state = _State(
            hop_length=hop_length,
            smoothing=copy_as_float32(-np.expm1(-1000 * hop_length / rate / time_constants_ms)),
            multiples=copy_as_float32(multiples),
            products=zeros_aligned(4, padded_count),
            mean_energies=zeros_aligned(len(WEIGHTINGS), padded_count),
        )
        self._scratch = zeros_aligned(CHUNK_FRAMES, 2, 2, padded_count)
        self._pending_frames = 0  # already summed into the incomplete hop

    def process(self, subbands: Float32Array) -> BinauralCues:
        """Correlate the next block.

        Args:
            subbands: Shape (frame_count, 2, 2, channel_count), from `Cochlea.process`.

        Returns:
            The cues of every hop that ends within the block.
        """
        channel_count = self._channel_count
        if subbands.shape[1:] != (2, 2, channel_count):
            raise ValueError(
                f"subbands must have shape (frames, 2, 2, {channel_count}), got {subbands.shape}"
            )
        pending_frames, output = self._advance(len(subbands))
        _correlate_block(self._state, subbands, pending_frames, output)
        return output

    def process_binaural(self, cochlea: Cochlea, samples: Float32Array) -> BinauralCues:
        """As `process(cochlea.process(samples))`, but faster: the subbands stay in the cache."""
        shape, expected = (cochlea.ears, len(cochlea.frequencies)), (2, self._channel_count)
        if samples.shape[1:] != (2,) or shape != expected:
            raise ValueError(
                f"samples must have shape (frames, 2), got {samples.shape}, and the cochlea's ears "
                f"and channels must be {expected}, got {shape}"
            )
        pending_frames, output = self._advance(len(samples))
        inputs = cochlea.filterbank, copy_as_float32(samples), self._scratch
        _filter_and_correlate(self._state, *inputs, pending_frames, output)
        return output

    def reset(self) -> None:
        """Discard the incomplete hop and the running means."""
        self._state.products.fill(0)
        self._state.mean_energies.fill(0)
        self._pending_frames = 0

    def _advance(self, frame_count: int) -> tuple[int, BinauralCues]:
        """Return the frames pending before a block, and zeroed cues for the hops it completes."""
        previous, channel_count = self._pending_frames, self._channel_count
        hop_count, self._pending_frames = divmod(previous + frame_count, self._state.hop_length)
        return previous, BinauralCues(
            zeros_float32(hop_count, 3, channel_count),
            zeros_float32(hop_count, len(WEIGHTINGS), channel_count),
        )


@realtime_kernel
def _correlate_block(
    state: _State, subbands: Float32Array, pending_frames: int, output: BinauralCues
) -> None:
    for hop, start in enumerate(range(-pending_frames, len(subbands), state.hop_length)):
        _add_products(subbands[max(start, 0) : start + state.hop_length], state.products)
        if hop < len(output.cues):
            _finish_hop(state, output.cues[hop], output.weights[hop])


@realtime_kernel
def _filter_and_correlate(
    state: _State,
    bank: Filterbank,
    samples: Float32Array,
    scratch: Float32Array,
    pending_frames: int,
    output: BinauralCues,
) -> None:
    for hop, start in enumerate(range(-pending_frames, len(samples), state.hop_length)):
        hop_samples = samples[max(start, 0) : start + state.hop_length]
        for offset in range(0, len(hop_samples), CHUNK_FRAMES):
            chunk = hop_samples[offset : offset + CHUNK_FRAMES]
            apply_filterbank(bank, chunk, scratch)
            _add_products(scratch[: len(chunk)], state.products)
        if hop < len(output.cues):
            _finish_hop(state, output.cues[hop], output.weights[hop])


@realtime_helper
def _add_products(subbands: Float32Array, products: Float32Array) -> None:
    for channel in range(0, products.shape[1], SIMD_WIDTH):
        left, right = load(products[0], channel), load(products[1], channel)
        real, imaginary = load(products[2], channel), load(products[3], channel)
        for n in range(len(subbands)):
            parts = subbands[n]
            a, b = load(parts[0, 0], channel), load(parts[1, 0], channel)
            c, d = load(parts[0, 1], channel), load(parts[1, 1], channel)
            left += a * a + b * b
            right += c * c + d * d
            real += a * c + b * d
            imaginary += b * c - a * d
        for row, total in enumerate((left, right, real, imaginary)):
            store(products[row], channel, total)


@realtime_helper
def _finish_hop(state: _State, cues: Float32Array, weights: Float32Array) -> None:
    for c in range(0, cues.shape[1], SIMD_WIDTH):
        left, right = load(state.products[0], c), load(state.products[1], c)
        norm, energy = sqrt(left) * sqrt(right) + MIN_ENERGY, max(left + right, MIN_ENERGY)
        store(cues[0], c, load(state.products[2], c) / norm)
        store(cues[1], c, load(state.products[3], c) / norm)
        store(cues[2], c, (left - right) / energy)
        for weighting in range(len(weights)):
            mean = load(state.mean_energies[weighting], c)
            excess = max(energy - max(state.multiples[weighting] * mean, MIN_ENERGY), 0) / energy
            store(weights[weighting], c, excess * excess)
            mean += state.smoothing[weighting] * (energy - mean)
            store(state.mean_energies[weighting], c, mean)
    state.products.fill(np.float32(0))

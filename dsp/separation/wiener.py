"""A multichannel Wiener filter that refines estimates of the sources in a two-channel mixture.

Under the local Gaussian model (Duong, Vincent and Gribonval, 2010), source j has the covariance
v_j(f, t) R_j(f): a variance times a full-rank spatial covariance. The estimates initialise both,
and expectation-maximisation (EM) updates them. Whatever the estimates leave is a noise source.

With C the sum of those covariances, z = C^-1 x and G = z z^H - C^-1, a source's posterior mean is
v R z, and its posterior second moment is v R + v^2 R G R. EM thus needs only G in each bin.

A Hermitian matrix [[a + b, c + id], [c - id, a - b]] is stored as its Pauli coefficients
(a, b, c, d), so that sums over sources and frames are real matrix products.
"""

import numpy as np

from ..arrays import Float32Array, copy_as_float32
from .stft import Complex64Array, Stft

# A long window holds the room's response, and gains most. A short one tolerates movement.
SHORT_WINDOW_S, LONG_WINDOW_S = 0.128, 0.512
# The weights of their corrections to the estimates, chosen on validation scenes.
STATIC_WEIGHTS, MOVING_WEIGHTS = (0.25, 0.75), (0.6, 0.2)
LONG_WINDOW_LIMIT_HZ = 8000  # above it reverberation is short, and the short window suffices
AUDIBLE_LIMIT_HZ = 20_000
ITERATION_COUNT = 4
PRIOR_WEIGHT = 0.5  # of the initial variances in each update, so that EM cannot swap sources
STATIONARY_NOISE_FACTOR = 2.0  # times the median power of the residual
MIN_INTERFERENCE_FRACTION = 0.01  # bounds the weight of a bin in which one source is alone
DIAGONAL_LOADING = 1e-3  # keeps C invertible in single precision
MIN_POWER = 1e-16
CHUNK_BINS = 128  # bins are independent, and this many stay in the cache

ADJUGATE_SIGNS = copy_as_float32([[1], [-1], [-1], [-1]])


def refine_sources(
    mixture: Float32Array, estimates: Float32Array, sample_rate: int, movement: float = 0.0
) -> Float32Array:
    """Combine Wiener filters of several window lengths.

    Args:
        mixture: Shape (sample, 2), of several seconds for the best result.
        estimates: Shape (source, sample, 2): each source's image, aligned with `mixture`.
        sample_rate: In Hz.
        movement: From 0 if the sources and the microphones are static, to 1 if they move.

    Returns:
        The refined images, shaped as `estimates`.
    """
    short, long = np.average([STATIC_WEIGHTS, MOVING_WEIGHTS], 0, [1 - movement, movement])
    weights_by_window = {
        SHORT_WINDOW_S: {LONG_WINDOW_LIMIT_HZ: short, AUDIBLE_LIMIT_HZ: short + long},
        LONG_WINDOW_S: {LONG_WINDOW_LIMIT_HZ: long},
    }
    images = [*estimates, mixture - estimates.sum(axis=0)]
    refined = estimates.copy()
    for window_s, weights in weights_by_window.items():
        stft = Stft(window_s, sample_rate)
        bin_weights = np.select([stft.frequencies < hz for hz in weights], [*weights.values()])
        corrections = _compute_corrections([*map(stft.analyse, images)], bin_weights)
        for image in refined:  # popping frees the spectra before the next window's are computed
            image += stft.synthesise(corrections.pop(0), len(mixture))
    return refined


def _compute_corrections(
    spectra: list[Complex64Array], bin_weights: np.ndarray
) -> list[Complex64Array]:
    """Overwrite each (channel, frame, bin) with the weighted change that the filter makes to it.

    The last of `spectra` is the residual, and is not returned.
    """
    bin_count = np.count_nonzero(bin_weights)
    for start in range(0, bin_count, CHUNK_BINS):
        bins = slice(start, min(start + CHUNK_BINS, bin_count))
        images = np.array([one[:, :, bins].transpose(2, 0, 1) for one in spectra]).swapaxes(0, 1)
        changes = (_filter_bins(images) - images).transpose(1, 2, 3, 0)
        for one, change in zip(spectra, changes * copy_as_float32(bin_weights[bins]), strict=True):
            one[:, :, bins] = change
    for one in spectra:
        one[:, :, bin_count:] = 0
    return spectra[:-1]


def _filter_bins(images: Complex64Array) -> Complex64Array:
    """Run EM on (bin, source, channel, frame), whose last source is the residual."""
    prior = _estimate_variances(images)
    # The filter does not depend on a bin's scale. Removing it keeps every product in range.
    total = prior.sum(axis=1, keepdims=True)
    prior, scale = prior / total, np.sqrt(total)
    images = images * (1 / scale[:, :, None])
    mixture, variances = images.sum(axis=1), prior
    moments = _compute_outer_products(images) @ _compute_weights(variances)[..., None]
    covariances = _normalise_covariances(moments[..., 0])
    for _ in range(ITERATION_COUNT - 1):
        whitened, inverse = _whiten(mixture, variances, covariances)
        gradient = _compute_outer_products(whitened) - inverse
        posterior = np.maximum(variances + variances**2 * (covariances @ gradient), 0)
        covariances = _update_covariances(covariances, variances, gradient)
        variances = PRIOR_WEIGHT * prior + (1 - PRIOR_WEIGHT) * posterior
    whitened, _ = _whiten(mixture, variances, covariances)
    return (variances * scale)[:, :, None] * _multiply(covariances[..., None], whitened[:, None])


def _estimate_variances(images: Complex64Array) -> Float32Array:
    """Return (bin, source, frame).

    A residual that is weaker than the sources is mostly their estimation error, and counts as
    noise only up to the stationary level. One that dominates is another sound, and counts in full.
    """
    powers = (images.real**2 + images.imag**2).mean(axis=2) + MIN_POWER
    residual = powers[:, -1]
    stationary = STATIONARY_NOISE_FACTOR * np.median(residual, axis=1, keepdims=True)
    dominance = residual / powers.sum(axis=1)
    powers[:, -1] = np.minimum(residual, stationary + dominance**4 * residual)
    powers[1:-1] += 0.5 * (powers[2:] + powers[:-2])
    return powers.astype(np.float32, copy=False)


def _compute_weights(variances: Float32Array) -> Float32Array:
    """Weight each source's frames by the inverse power of the other sources."""
    total = np.float32(1 + MIN_INTERFERENCE_FRACTION) * variances.sum(axis=1, keepdims=True)
    return np.reciprocal(total - variances)


def _whiten(
    mixture: Complex64Array, variances: Float32Array, covariances: Float32Array
) -> tuple[Complex64Array, Float32Array]:
    """Return z = C^-1 x as (bin, channel, frame), and C^-1 as (bin, 4, frame)."""
    total = covariances.mT @ variances
    adjugate = total * ADJUGATE_SIGNS
    inverse = adjugate / (adjugate * total).sum(axis=1, keepdims=True)
    return _multiply(inverse, mixture), inverse


def _update_covariances(
    covariances: Float32Array, variances: Float32Array, gradient: Float32Array
) -> Float32Array:
    """Return the weighted mean over frames of the posterior second moments, (bin, source, 4)."""
    weighted = _compute_weights(variances) * variances
    (r0, r), (g0, g) = (
        np.split(one, [1], axis=2) for one in (covariances, (weighted * variances) @ gradient.mT)
    )
    # R G R, multiplied out in the Pauli basis.
    determinant = r0**2 - np.vecdot(r, r)[..., None]
    trace = 2 * (r0 * g0 + np.vecdot(r, g)[..., None])
    coefficients = trace * covariances + determinant * np.concatenate([-g0, g], axis=2)
    return _normalise_covariances(weighted.sum(axis=2, keepdims=True) * covariances + coefficients)


def _normalise_covariances(moments: Float32Array) -> Float32Array:
    """Scale (..., 4) to a mean diagonal of 1, with eigenvalues of at least DIAGONAL_LOADING."""
    deviation = np.linalg.norm(moments[..., 1:], axis=-1, keepdims=True)
    diagonal = np.maximum(moments[..., :1], deviation / (1 - DIAGONAL_LOADING)) + MIN_POWER
    return np.concatenate([diagonal, moments[..., 1:]], axis=-1) / diagonal


def _compute_outer_products(spectra: Complex64Array) -> Float32Array:
    """Map (..., channel, frame) to the coefficients of y y^H, (..., 4, frame)."""
    left, right = np.moveaxis((spectra.real**2 + spectra.imag**2) / 2, -2, 0)
    cross = spectra[..., 0, :] * spectra[..., 1, :].conj()
    return np.stack([left + right, left - right, cross.real, cross.imag], axis=-2)


def _multiply(matrices: Float32Array, spectra: Complex64Array) -> Complex64Array:
    """Apply Hermitian matrices, (..., 4, frame), to vectors, (..., channel, frame)."""
    mean, difference, real, imaginary = np.moveaxis(matrices, -2, 0)
    (left, right), cross = np.moveaxis(spectra, -2, 0), real + 1j * imaginary
    rows = [
        (mean + difference) * left + cross * right,
        cross.conj() * left + (mean - difference) * right,
    ]
    return np.stack(rows, axis=-2)

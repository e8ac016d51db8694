"""Head-related impulse responses (HRIRs, the time-domain HRTF), or those of any microphones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # loads each submodule at first use, which keeps scipy.signal off the start-up path
import soxr

from ..arrays import Float32Array, copy_as_float32

SPEED_OF_SOUND = 343.0  # m/s
FULL_CIRCLE = np.arange(-180.0, 180.0, 5.0)
FILTER_MS = 16  # long enough to shape the spectrum down to about 100 Hz
MAX_EQUALISATION_GAIN = 10.0  # 20 dB: more would amplify noise where a loudspeaker has no bass
MIN_PAN_GAIN = 0.06  # the far channel of a hard-panned source: a finite ILD of 24 dB


@dataclass(frozen=True, eq=False)
class HrirSet:
    """Responses in the horizontal plane: HRIRs, or BRIRs if they were measured in a room."""

    azimuths: np.ndarray  # degrees from -180 to 180, ascending, positive to the left
    impulse_responses: Float32Array  # (azimuth, tap, receiver): left, right, then further pairs
    sample_rate: int

    @property
    def receiver_count(self) -> int:
        return self.impulse_responses.shape[2]

    def find_nearest(self, azimuth: float | np.ndarray) -> np.ndarray:
        """The index of the measured direction nearest to each azimuth."""
        differences = (np.subtract.outer(azimuth, self.azimuths) + 180) % 360 - 180
        return np.abs(differences).argmin(axis=-1)

    def get_response(self, azimuth: float) -> Float32Array:
        """(tap, receiver), from the nearest measured direction."""
        return self.impulse_responses[self.find_nearest(azimuth)]

    def resample(self, sample_rate: int) -> HrirSet:
        """The same frequency responses at another sample rate."""
        if sample_rate == self.sample_rate:
            return self
        margin = self.sample_rate // 1000  # for the resampler's ringing
        padded = np.pad(self.impulse_responses, ((0, 0), (margin, margin), (0, 0)))
        resampled = [soxr.resample(response, self.sample_rate, sample_rate) for response in padded]
        scale = self.sample_rate / sample_rate
        return HrirSet(self.azimuths, copy_as_float32(resampled) * scale, sample_rate)

    def equalise(self) -> HrirSet:
        """A diffuse-field equalised copy, without the loudspeaker's and ear canal's responses."""
        power = np.einsum("frr->f", self._diffuse_covariance).real / self.receiver_count
        amplitude = np.sqrt(scipy.ndimage.uniform_filter1d(power, 3))
        rms_amplitude = np.sqrt(np.mean(amplitude**2))
        gains = 1 / np.maximum(amplitude, rms_amplitude / MAX_EQUALISATION_GAIN)
        linear = scipy.signal.firwin2(self._filter_length + 1, np.linspace(0, 1, len(gains)), gains)
        inverse = scipy.signal.minimum_phase(linear, half=False)[: self._filter_length // 4]
        equalised = scipy.signal.fftconvolve(self.impulse_responses, inverse[None, :, None])
        return replace(self, impulse_responses=copy_as_float32(equalised))

    def mix_diffuse_field(self, signals: Float32Array) -> Float32Array:
        """Give uncorrelated signals, (frame_count, receiver), a diffuse field's coherence."""
        filtered = scipy.signal.fftconvolve(signals[:, None, :], self._mixing_filters, axes=0)
        return filtered.sum(axis=2)[self._filter_length // 2 :][: len(signals)]

    @property
    def _filter_length(self) -> int:
        return 2 * (self.sample_rate * FILTER_MS // 2000)

    @cached_property
    def _diffuse_covariance(self) -> np.ndarray:
        """(frequency, receiver, receiver)."""
        responses = self.impulse_responses[self.find_nearest(FULL_CIRCLE)]
        stride = -(-responses.shape[1] // self._filter_length)
        spectra = scipy.fft.rfft(responses, stride * self._filter_length, axis=1)[:, ::stride]
        # On a sphere, more directions lie near the median plane than near the interaural axis.
        weights = np.abs(np.cos(np.radians(FULL_CIRCLE))) + 0.05
        return np.einsum("a,afr,afs->frs", weights / weights.sum(), spectra, spectra.conj())

    @cached_property
    def _mixing_filters(self) -> Float32Array:
        """(tap, receiver, signal): filters whose response is the square root of the covariance."""
        eigenvalues, eigenvectors = np.linalg.eigh(self._diffuse_covariance)
        scaled = eigenvectors * np.sqrt(np.abs(eigenvalues))[:, None, :]
        root = scaled @ eigenvectors.conj().swapaxes(1, 2)
        return copy_as_float32(scipy.fft.fftshift(scipy.fft.irfft(root, axis=0), axes=0))


def make_panned_pair(sample_rate: int) -> HrirSet:
    """Constant-power amplitude panning, with hard left at 90 degrees."""
    lateral_angles = np.arcsin(np.sin(np.radians(FULL_CIRCLE)))
    pan_angles = np.pi / 4 + lateral_angles / 2
    gains = np.maximum(np.stack([np.sin(pan_angles), np.cos(pan_angles)], axis=1), MIN_PAN_GAIN)
    return HrirSet(FULL_CIRCLE, copy_as_float32(gains[:, None, :]), sample_rate)


def make_spaced_pair(sample_rate: int, spacing_m: float) -> HrirSet:
    """Two omnidirectional microphones in a free field."""
    max_delay = sample_rate * spacing_m / 2 / SPEED_OF_SOUND
    delays = max_delay * np.outer(np.sin(np.radians(FULL_CIRCLE)), [-1, 1])
    half_width = sample_rate // 1000  # of the windowed sinc that makes a fractional delay
    half_length = half_width + int(max_delay) + 1
    offsets = np.arange(-half_length, half_length + 1)[None, :, None] - delays[:, None, :]
    window = np.cos(np.pi / 2 * np.clip(offsets / half_width, -1, 1)) ** 2
    return HrirSet(FULL_CIRCLE, copy_as_float32(np.sinc(offsets) * window), sample_rate)

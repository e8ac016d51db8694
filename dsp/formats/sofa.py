"""Reads the horizontal plane of a SOFA file (AES69): HRIRs, or BRIRs measured in a room."""

from pathlib import Path

import h5py
import numpy as np

from ..arrays import copy_as_float32
from ..errors import InputError
from ..spatial.hrir import HrirSet
from .validation import check_sample_rate, read_signature

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
RECEIVER_COUNTS = (2, 4, 6)  # the ears, or the two or three microphones of each hearing aid
MAX_MEASUREMENT_COUNT = 1_000_000
MAX_SAMPLE_COUNT = 2**27  # in the horizontal plane: a 3 s room at 48 kHz, for every degree
MAX_DELAY_S = 0.1
# The smallest of these elevation limits that admits MIN_DIRECTION_COUNT directions applies.
ELEVATION_LIMITS_DEG, MIN_DIRECTION_COUNT = (1, 5, 15), 12
TALKER_DISTANCE_M = 1.5  # of several distances, the nearest to this is selected
ONSET_RATIO = 0.2  # of a response's peak
DIRECT_SOUND_S = 0.003
ARRAY_BAND_HZ = (500, 3000)  # in which the phase between one aid's microphones is unambiguous


def read_sofa(path: Path, *, all_receivers: bool = False) -> HrirSet:
    """Read a file of the data type FIR, FIR-E or FIRE.

    Azimuths are positive to the left, whichever way the file counts them.

    Args:
        path: The file.
        all_receivers: Whether to return every receiver, as left and right pairs from front to
            rear. By default only the front pair is returned.
    """
    if read_signature(path, len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
        raise InputError(f"{path} is not a SOFA file")
    try:
        with h5py.File(path, locking=False) as sofa, np.errstate(invalid="ignore", over="ignore"):
            azimuths, responses, sample_rate = _read_horizontal_plane(_Measurements(sofa))
        responses = responses[:, _order_receivers(azimuths, responses, sample_rate)]
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except (OSError, KeyError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not laid out as SOFA requires") from error
    if _is_clockwise(azimuths, responses):
        azimuths = _wrap_azimuths(-azimuths)
    order = np.argsort(azimuths)
    responses = responses[order, : None if all_receivers else 2]
    return HrirSet(azimuths[order], copy_as_float32(responses.swapaxes(1, 2)), round(sample_rate))


class _Measurements:
    """A file's variables, with one row for each pair of a measurement and an emitter."""

    def __init__(self, sofa: h5py.File) -> None:
        if "Data.IR" not in sofa:
            data_type = np.str_(sofa.attrs.get("DataType", "missing"))
            raise InputError(
                f"it holds no impulse responses (Data.IR): its DataType is {data_type}"
            )
        self._sofa, self._responses = sofa, sofa["Data.IR"]
        shape = self._responses.shape
        if len(shape) not in (3, 4) or shape[1] not in RECEIVER_COUNTS:
            raise InputError(f"its Data.IR must have 2, 4 or 6 receivers, but has shape {shape}")
        # FIR-E has the dimensions (M, R, N, E). Its predecessor, FIRE, has (M, R, E, N).
        self._is_emitter_last = len(shape) == 4 and shape[3] == len(sofa["EmitterPosition"])
        self._emitter_count = 1 if len(shape) == 3 else shape[3 if self._is_emitter_last else 2]
        self.sample_rate = float(sofa["Data.SamplingRate"][...].flat[0])
        check_sample_rate("it", self.sample_rate)
        if shape[0] * self._emitter_count > MAX_MEASUREMENT_COUNT:
            raise InputError(
                f"it holds more than the limit of {MAX_MEASUREMENT_COUNT} measurements"
            )

    def read_responses(self, rows: np.ndarray) -> np.ndarray:
        """Shape (row, receiver, tap), with Data.Delay applied. `rows` must ascend."""
        count, receiver_count = self._responses.shape[:2]
        if len(rows) * self._responses.size / count / self._emitter_count > MAX_SAMPLE_COUNT:
            raise InputError(
                f"its responses hold more than the limit of {MAX_SAMPLE_COUNT} samples"
            )
        measurements, emitters = np.divmod(rows, self._emitter_count)
        if self._responses.ndim == 3:
            responses = self._responses[measurements]
        else:
            responses = np.array(list(map(self._read_emitter, measurements, emitters, strict=True)))
        delays = np.atleast_3d(np.asarray(self._sofa.get("Data.Delay", 0), float))
        delays = np.broadcast_to(delays, (count, receiver_count, self._emitter_count))
        return _apply_delays(responses, delays[measurements, :, emitters], self.sample_rate)

    def read_source_offsets(self) -> np.ndarray:
        """Shape (row, xyz): from the listener to each emitter."""
        if "SourcePosition" not in self._sofa:
            raise InputError("it holds no source positions (SourcePosition)")
        offsets = self.read_points("SourcePosition") - self.read_points("ListenerPosition")
        if self._responses.ndim == 3:
            return offsets
        # Emitters are in the source's own frame, which is assumed to be upright.
        x, y, z = self._read_emitter_positions().T
        yaw = np.radians(_compute_angles(self.read_points("SourceView", default=(1, 0, 0)))[0])
        rotated = (x + 1j * y) * np.exp(1j * yaw)
        return offsets + np.stack([rotated.real, rotated.imag, z], axis=1)

    def read_points(self, name: str, default: tuple[int, int, int] = (0, 0, 0)) -> np.ndarray:
        """Shape (row, xyz). SOFA lets a variable hold one point for all measurements."""
        points = np.asarray(self._sofa.get(name, default), float)
        points = np.broadcast_to(points, (len(self._responses), 3))
        return self._convert_to_cartesian(name, points.repeat(self._emitter_count, axis=0))

    def _read_emitter_positions(self) -> np.ndarray:
        points = np.atleast_3d(self._sofa["EmitterPosition"][...])
        points = np.broadcast_to(points, (self._emitter_count, 3, len(self._responses)))
        rows = np.moveaxis(points, 2, 0).reshape(-1, 3)
        return self._convert_to_cartesian("EmitterPosition", rows)

    def _read_emitter(self, measurement: int, emitter: int) -> np.ndarray:
        if self._is_emitter_last:
            return self._responses[measurement, :, :, emitter]
        return self._responses[measurement, :, emitter]

    def _convert_to_cartesian(self, name: str, points: np.ndarray) -> np.ndarray:
        """x is ahead, y is left and z is up."""
        attributes = self._sofa[name].attrs if name in self._sofa else {}
        coordinate_type = str(attributes.get("Type", "")).lower()
        if "harmonic" in coordinate_type:
            raise InputError(f"its {name} is in spherical harmonics, and not discrete directions")
        if "spherical" not in coordinate_type:
            return points
        azimuth, elevation = np.radians(points[:, :2]).T
        horizontal = np.cos(elevation)
        unit = [horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)]
        return np.transpose(unit) * points[:, 2:]


def _read_horizontal_plane(measurements: _Measurements) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the azimuths, the responses as (azimuth, receiver, tap), and the sample rate."""
    rows, azimuths = _select_rows(measurements)
    responses = measurements.read_responses(rows)
    if not (np.abs(responses).max() < np.finfo(np.float32).max and responses.any(axis=2).all()):
        raise InputError("some of its responses are silent or not finite")
    return azimuths, responses, measurements.sample_rate


def _select_rows(measurements: _Measurements) -> tuple[np.ndarray, np.ndarray]:
    """Return the best row for each azimuth, ascending, and those azimuths.

    A file may move the source, turn the listener, or both. The listener is assumed to be upright.
    """
    offsets = measurements.read_source_offsets()
    bearing, elevation = _compute_angles(offsets)
    yaw, pitch = _compute_angles(measurements.read_points("ListenerView", default=(1, 0, 0)))
    azimuths, elevations = _wrap_azimuths(bearing - yaw), np.abs(elevation) + np.abs(pitch)
    distance_errors = np.abs(np.linalg.norm(offsets, axis=1) - TALKER_DISTANCE_M)
    ranking = np.lexsort((distance_errors.round(3), elevations.round()))
    for limit in ELEVATION_LIMITS_DEG:
        eligible = ranking[elevations[ranking] < limit]
        rows = np.sort(eligible[np.unique(azimuths[eligible], return_index=True)[1]])
        if len(rows) >= MIN_DIRECTION_COUNT:
            break
    if not len(rows):
        raise InputError("none of its directions is near the horizontal plane")
    return rows, azimuths[rows]


def _compute_angles(points: np.ndarray) -> np.ndarray:
    """Azimuths and elevations, in degrees."""
    x, y, z = points.T
    return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])


def _wrap_azimuths(azimuths: np.ndarray) -> np.ndarray:
    """Wrap to [-180, 180), and round so that each direction has one value."""
    return ((azimuths.round(6) + 180) % 360 - 180).round(6)


def _apply_delays(responses: np.ndarray, delays: np.ndarray, sample_rate: float) -> np.ndarray:
    """`delays` are in samples, and may be fractional."""
    delays = delays - delays.min()
    if not delays.any():
        return responses
    if not delays.max() < MAX_DELAY_S * sample_rate:
        raise InputError(f"its delays (Data.Delay) differ by more than {MAX_DELAY_S} s")
    margin = round(sample_rate / 1000)  # for the ringing of a fractional delay
    tap_count = responses.shape[2] + int(delays.max()) + 2 * margin
    shifts = np.exp(-2j * np.pi * (delays[..., None] + margin) * np.fft.rfftfreq(tap_count))
    return np.fft.irfft(np.fft.rfft(responses, tap_count) * shifts, tap_count)


def _find_onsets(responses: np.ndarray) -> np.ndarray:
    """Tap indices, shape (azimuth, receiver)."""
    magnitudes = np.abs(responses)
    return (magnitudes > ONSET_RATIO * magnitudes.max(axis=2, keepdims=True)).argmax(axis=2)


def _is_clockwise(azimuths: np.ndarray, responses: np.ndarray) -> bool:
    """Whether most sources that are labelled as on one side reach the other ear first.

    ReceiverPosition cannot decide this: many published files have it mirrored.
    """
    left, right = _find_onsets(responses[:, :2]).T
    sines = np.sin(np.radians(azimuths))
    return bool(sines @ np.sign(left - right) > np.abs(sines).sum() / 2)


def _order_receivers(azimuths: np.ndarray, responses: np.ndarray, sample_rate: float) -> list[int]:
    """Indices of left and right pairs, from front to rear. The first receiver is on the left."""
    if responses.shape[1] == 2:
        return [0, 1]
    onsets = _find_onsets(responses)
    by_distance = np.argsort(np.abs(onsets - onsets[:, :1]).sum(axis=0), kind="stable")
    sides = [
        side[np.argsort(-_measure_frontal_leads(azimuths, responses[:, side], sample_rate))]
        for side in np.split(by_distance, 2)
    ]
    return np.transpose(sides).ravel().tolist()


def _measure_frontal_leads(
    azimuths: np.ndarray, responses: np.ndarray, sample_rate: float
) -> np.ndarray:
    """Each receiver's phase lead on the first, for frontal sources: onsets are too coarse."""
    starts = _find_onsets(responses).min(axis=1)
    taps = np.arange(starts.max() + round(DIRECT_SOUND_S * sample_rate))[: responses.shape[2]]
    is_direct = taps < starts[:, None, None] + DIRECT_SOUND_S * sample_rate
    basis = np.exp(-2j * np.pi * np.outer(taps / sample_rate, np.linspace(*ARRAY_BAND_HZ, 16)))
    spectra = (responses[..., taps] * is_direct) @ basis
    return np.cos(np.radians(azimuths)) @ np.angle((spectra * spectra[:, :1].conj()).sum(axis=2))

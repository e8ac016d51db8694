"""Writes one recording's features to an .npz file, in constant memory."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ...dsp.arrays import Float32Array, copy_as_float32
from ...dsp.constants import AZIMUTHS, FRAME_LENGTH, FRAME_S
from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import atomic_write
from ...dsp.formats.audio_reader import AudioReader, open_audio, open_stereo_audio
from ...dsp.framing import resample_to_frames
from ...dsp.hearing_aid.limiter import MAX_INPUT_AMPLITUDE
from ...dsp.spectral_pathway import SpectralPathway
from ...dsp.spectrogram import STEP_S, AuditorySpectrogram
from ...models.analysis import Analysis
from .source import READ_BLOCK_FRAMES

FORMANT_COUNT = 3
TALKER_DTYPE = np.dtype(
    [
        ("time", np.float64),
        ("id", np.int64),
        ("azimuth", np.float32),
        ("f0", np.float32),
        ("formants", np.float32, FORMANT_COUNT),
    ]
)


@dataclass(frozen=True)
class FeatureSettings:
    interval_s: float  # between images, and between vote maps
    channels: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if not 0 < self.interval_s < math.inf:
            raise InputError(f"the interval between images must be positive, got {self.interval_s}")

    @property
    def stride(self) -> int:
        return max(round(self.interval_s / FRAME_S), 1)


def write_features(
    source: Path, target: Path, settings: FeatureSettings, warn: Callable[[str], None]
) -> bool:
    """Write `target`, unless it is up to date. Return whether it was written."""
    with ExitStack() as stack:
        reader = stack.enter_context(_open_mono_or_stereo(source, settings.channels))
        cache_key = _compute_cache_key(source, settings)
        if _is_up_to_date(target, source, cache_key):
            return False
        temporary_path = stack.enter_context(atomic_write(target))
        arrays = _compute_features(reader, settings.stride, stack, temporary_path.parent)
        np.savez(temporary_path, allow_pickle=False, source=str(source), stamp=cache_key, **arrays)
        if reader.warning:
            warn(reader.warning)
        return True


def _open_mono_or_stereo(source: Path, channels: tuple[int, int] | None) -> AudioReader:
    if channels is None:
        reader = open_audio(source)
        if reader.channel_count <= 2:
            return reader
        reader.close()
    return open_stereo_audio(source, channels)


def _compute_cache_key(source: Path, settings: FeatureSettings) -> str:
    with source.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{digest} {version('cocktail-listener')} {settings.stride} {settings.channels}"


def _is_up_to_date(target: Path, source: Path, cache_key: str) -> bool:
    """Raises InputError if `target` exists and is not a feature file of `source`."""
    if not target.exists():
        return False
    try:
        with np.load(target) as existing:
            if existing["stamp"] == cache_key:
                return True
            if existing["source"] == str(source):
                return False
    except BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError:
        pass
    raise InputError(f"{target} already exists, and does not contain the features of {source}")


class _Spool:
    """An array that is appended to on disk, and read back as a memory map."""

    def __init__(self, file: IO[bytes], row_dtype: np.dtype) -> None:
        self._file, self._row_dtype = file, row_dtype

    def append(self, rows: ArrayLike) -> None:
        self._file.write(np.asarray(rows, self._row_dtype.base).tobytes())

    def map_array(self) -> np.ndarray:
        if not self._file.tell():
            return np.empty(0, self._row_dtype)
        self._file.flush()
        return np.memmap(self._file, self._row_dtype, "r")


def _compute_features(
    reader: AudioReader, stride: int, stack: ExitStack, scratch_directory: Path
) -> dict[str, np.ndarray]:
    def create_spool(*shape: int, dtype: DTypeLike = np.float32) -> _Spool:
        return _Spool(
            stack.enter_context(TemporaryFile(dir=scratch_directory)), np.dtype((dtype, shape))
        )

    analysis, pathway = Analysis(None, {}), SpectralPathway()
    locator, imager = analysis.locator, analysis.imager
    spectrograms = [AuditorySpectrogram() for _ in range(reader.channel_count)]
    is_binaural = reader.channel_count == 2
    spools = {
        "spectrogram": create_spool(reader.channel_count, len(spectrograms[0].frequencies)),
        "f0": create_spool(),
        "formants": create_spool(FORMANT_COUNT),
        "images": create_spool(*imager.image.shape),
    }
    if is_binaural:
        spools |= {
            "votes": create_spool(*locator.votes.shape),
            "talkers": create_spool(dtype=TALKER_DTYPE),
        }
    for count, frame in enumerate(_read_analysis_frames(reader), 1):
        steps = [ear.process(samples) for ear, samples in zip(spectrograms, frame.T, strict=True)]
        spools["spectrogram"].append(np.stack(steps, axis=1))
        f0, formants = _fill_nan(
            *pathway.process(copy_as_float32(np.broadcast_to(frame, (FRAME_LENGTH, 2))))
        )
        spools["f0"].append(f0)
        spools["formants"].append(formants)
        if is_binaural:
            for talker in analysis.process(frame, frame.mean(axis=1)):
                row = (
                    count * FRAME_S,
                    talker.id,
                    talker.azimuth,
                    *_fill_nan(talker.f0, talker.formants),
                )
                spools["talkers"].append(np.array(row, TALKER_DTYPE))
        else:
            imager.process(frame)
        if count % stride == 0:
            spools["images"].append(imager.image)
            if is_binaural:
                spools["votes"].append(locator.votes)
    arrays = {name: spool.map_array() for name, spool in spools.items()}
    times = FRAME_S * np.arange(1, len(arrays["f0"]) + 1)
    return arrays | {
        "spectrogram_times": STEP_S * np.arange(1, len(arrays["spectrogram"]) + 1),
        "spectrogram_frequencies": spectrograms[0].frequencies,
        "times": times,
        "image_times": times[stride - 1 :: stride],
        "frequencies": imager.frequencies,
        "intervals": imager.intervals,
        "azimuths": AZIMUTHS,
    }


def _fill_nan(f0: float | None, formants: tuple[float, ...]) -> tuple[float, tuple[float, ...]]:
    return f0 or math.nan, formants or (math.nan,) * FORMANT_COUNT


def _read_analysis_frames(reader: AudioReader) -> Iterator[Float32Array]:
    """Yield (FRAME_LENGTH, channel_count) at the analysis rate, with the last frame zero-padded."""
    blocks = reader.blocks(READ_BLOCK_FRAMES)
    limited = (block.clip(-MAX_INPUT_AMPLITUDE, MAX_INPUT_AMPLITUDE) for block in blocks)
    return resample_to_frames(limited, reader.sample_rate, reader.channel_count, FRAME_LENGTH)

"""Loads the training or the validation split of a corpus directory."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import soxr
from filelock import FileLock
from joblib import Parallel, delayed
from rich.progress import track
from soundfile import SoundFileError, read

from ...dsp.arrays import Float32Array, split_frames
from ...dsp.constants import ANALYSIS_SAMPLE_RATE
from ...dsp.errors import InputError
from ...dsp.formats.sofa import read_sofa
from ...dsp.spatial.hrir import HrirSet

VALIDATION_SPEAKER_STRIDE = 16  # used only if the corpus has no speech/validation
VALIDATION_HEAD_STRIDE = 8
MIN_FULL_BAND_HRIR_S = 0.005  # a shorter HRIR cannot represent low frequencies
HEAD_SCALES = np.linspace(0.84, 1.1, 14)
TRIM_FRAME_LENGTH = ANALYSIS_SAMPLE_RATE // 100
TRIM_MARGIN_FRAMES = 15
TRIM_POWER_RATIO = 1 / 500  # relative to the loudest frame


@dataclass(frozen=True)
class Corpus:
    """Speech, HRIRs, measured BRIRs and noise, all at `ANALYSIS_SAMPLE_RATE`."""

    speech: Mapping[str, np.ndarray]  # each speaker's recordings, concatenated
    heads: list[HrirSet]
    rooms: list[HrirSet]  # too few to split, so both splits have all of them
    noises: list[Float32Array]
    recording_lengths: Mapping[str, list[int]] = field(default_factory=dict)  # in samples

    @classmethod
    def load(cls, root: Path, cache_directory: Path, *, validation: bool = False) -> Corpus:
        """Read one split. Its decoded speech is cached in `cache_directory`.

        Raises:
            InputError: A directory of the corpus is empty, or a file is unreadable.
        """
        room_paths = _list_required(root, "rooms/train/*.sofa")
        noise_paths = _list_required(root, "noise/train/*")
        heads = load_heads(root, validation=validation)
        speech = SpeechCache.build(_list_speakers(root, validation), cache_directory)
        return cls(
            speech=speech,
            heads=heads,
            rooms=[read_sofa(path).resample(ANALYSIS_SAMPLE_RATE) for path in room_paths],
            noises=[_read_mono(path) for path in noise_paths],
            recording_lengths=speech.recording_lengths,
        )

    def get_recordings(self, speaker: str) -> list[np.ndarray]:
        """Split `speech[speaker]` into one view for each recording session."""
        ends = list(accumulate(self.recording_lengths.get(speaker, [])))
        return np.split(self.speech[speaker], ends[:-1])


class SpeechCache(Mapping[str, np.ndarray]):
    """Float16 speech by speaker, memory-mapped from one file that worker processes share."""

    def __init__(self, index_path: Path) -> None:
        self._index_path = index_path
        self.recording_lengths: dict[str, list[int]] = json.loads(index_path.read_bytes())
        samples = np.asarray(np.memmap(index_path.with_suffix(".f16"), np.float16, "r"))
        ends = list(accumulate(map(sum, self.recording_lengths.values())))
        self._speech = dict(zip(self.recording_lengths, np.split(samples, ends[:-1]), strict=True))

    @classmethod
    def build(cls, speaker_directories: list[Path], cache_directory: Path) -> SpeechCache:
        """Decode the speakers' files, unless a cache of exactly these files exists."""
        cache_directory.mkdir(parents=True, exist_ok=True)
        index_path = cache_directory / f"speech-{_hash_files(speaker_directories)}.json"
        with FileLock(index_path.with_suffix(".lock")):
            if not index_path.exists():
                lengths = _decode_speakers(speaker_directories, index_path.with_suffix(".f16"))
                index_path.write_text(json.dumps(lengths), encoding="utf-8")
        return cls(index_path)

    def __getitem__(self, speaker: str) -> np.ndarray:
        return self._speech[speaker]

    def __iter__(self) -> Iterator[str]:
        return iter(self._speech)

    def __len__(self) -> int:
        return len(self._speech)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return SpeechCache, (self._index_path,)  # pickling the samples would copy gigabytes


def load_heads(root: Path, *, validation: bool = False) -> list[HrirSet]:
    """One split's anechoic heads, diffuse-field equalised and scaled to several sizes."""
    paths = _select_split(_list_required(root, "heads/*.sofa"), VALIDATION_HEAD_STRIDE, validation)
    return [head for path in paths for head in _scale_head(read_sofa(path))]


def _list_required(root: Path, pattern: str) -> list[Path]:
    if paths := _list_paths(root, pattern):
        return paths
    raise InputError(f"{root} is not a corpus: nothing matches {pattern}")


def _list_paths(directory: Path, pattern: str) -> list[Path]:
    """Sorted matches, without hidden files such as `.DS_Store`."""
    return sorted(path for path in directory.glob(pattern) if not path.name.startswith("."))


def _select_split(paths: Sequence[Path], stride: int, validation: bool) -> list[Path]:
    """Every `stride`th path is for validation; of fewer than `stride` paths, the last is."""
    if len(paths) < 2:
        raise InputError(f"A validation split needs at least 2 entries, got {len(paths)}: {paths}")
    stride = min(stride, len(paths))
    return [path for number, path in enumerate(paths, 1) if (number % stride == 0) == validation]


def _list_speakers(root: Path, validation: bool) -> list[Path]:
    training_speakers = _list_required(root, "speech/train/*/")
    if validation_speakers := _list_paths(root, "speech/validation/*/"):
        return validation_speakers if validation else training_speakers
    return _select_split(training_speakers, VALIDATION_SPEAKER_STRIDE, validation)


def _scale_head(head: HrirSet) -> list[HrirSet]:
    """Diffuse-field equalised copies at several head sizes; one copy if the HRIRs are short."""
    is_full_band = head.impulse_responses.shape[1] > head.sample_rate * MIN_FULL_BAND_HRIR_S
    scales = HEAD_SCALES if is_full_band else [1.03]
    copies = [replace(head, sample_rate=round(head.sample_rate / scale)) for scale in scales]
    return [copy.resample(ANALYSIS_SAMPLE_RATE).equalise() for copy in copies]


def _hash_files(speaker_directories: list[Path]) -> str:
    digest = hashlib.sha256()
    for directory in speaker_directories:
        for path in _list_paths(directory.resolve(), "*/*"):
            status = path.stat()
            digest.update(repr((str(path), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:16]


def _decode_speakers(directories: list[Path], output_path: Path) -> dict[str, list[int]]:
    """Write all samples to `output_path`, and return the length of each speaker's recordings."""
    decoded = Parallel(-1, prefer="threads", return_as="generator")(
        delayed(_decode_recordings)(directory) for directory in directories
    )
    lengths = {}
    with output_path.open("wb") as file:
        for directory, recordings in zip(
            directories, track(decoded, "Decoding speech", len(directories)), strict=True
        ):
            file.writelines(recording.data for recording in recordings)
            lengths[directory.name] = [len(recording) for recording in recordings]
    return lengths


def _decode_recordings(speaker_directory: Path) -> list[np.ndarray]:
    sessions = [_list_paths(directory, "*") for directory in _list_paths(speaker_directory, "*/")]
    if not any(sessions):
        raise InputError(f"{speaker_directory} has no speech: expected SESSION/FILE inside it")
    return [
        np.concatenate([_trim_silence(_read_mono(path)) for path in paths], dtype=np.float16)
        for paths in sessions
        if paths
    ]


def _read_mono(path: Path) -> Float32Array:
    """The first channel, resampled to `ANALYSIS_SAMPLE_RATE`."""
    try:
        channels, sample_rate = read(path, dtype="float32", always_2d=True)
    except SoundFileError as error:
        raise InputError(f"Cannot decode corpus file {path}: {error}") from error
    samples = soxr.resample(channels[:, 0], sample_rate, ANALYSIS_SAMPLE_RATE)
    if len(samples) < TRIM_FRAME_LENGTH or not np.isfinite(samples).all():
        raise InputError(f"Corpus file {path} is shorter than 10 ms or has non-finite samples")
    return samples


def _trim_silence(samples: Float32Array) -> Float32Array:
    """Leave at most 150 ms of silence at either end."""
    frames = split_frames(samples, TRIM_FRAME_LENGTH)
    power = np.square(frames).mean(axis=1)
    active = np.flatnonzero(power >= power.max() * TRIM_POWER_RATIO)
    return frames[max(active[0] - TRIM_MARGIN_FRAMES, 0) : active[-1] + TRIM_MARGIN_FRAMES].ravel()

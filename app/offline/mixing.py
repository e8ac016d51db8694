"""Synthesises a binaural or behind-the-ear recording from recordings of single talkers."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from ...assets import DEFAULT_HEAD
from ...dsp.arrays import Float32Array
from ...dsp.channels import downmix
from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import check_outputs, create_output_directory
from ...dsp.formats.audio_reader import open_audio, read_remaining
from ...dsp.formats.audio_writer import write_audio
from ...dsp.formats.sofa import read_sofa
from ...dsp.formats.validation import check_sample_rate
from ...dsp.spatial.hrir import HrirSet
from ...dsp.spatial.mixture import Mixture, Noise, is_reverberant
from ...dsp.spatial.room import Room
from ...dsp.spatial.spatialiser import Spatialiser
from ...dsp.spatial.sphere import HEAD_RADIUS_M, get_behind_the_ear_azimuths, make_sphere_hrirs

DEFAULT_SNR_DB = 10.0
MAX_SNR_DB = 60
MAX_REVERB_S = 10
REAR_SPACING_RANGE_MM = (2, 50)
MIN_DURATION_S = 0.1
MAX_SAMPLE_COUNT = 2**28  # of the mixture and its sources, which are all in memory: 1 GiB
MAX_AZIMUTH_ERROR_DEG = 15  # from the requested direction to the nearest measured one


@dataclass(frozen=True)
class Placement:
    speech: Path
    azimuth: float

    @classmethod
    def parse(cls, text: str) -> Placement:
        """Parse SPEECH@DEGREES. The file name may itself contain an @."""
        name, _, degrees = text.rpartition("@")
        try:
            azimuth = float(degrees)
        except ValueError:
            azimuth = np.nan
        if not (name and abs(azimuth) <= 360):
            raise InputError(f"{text} is not SPEECH@DEGREES, such as ada.wav@-30")
        return cls(Path(name), azimuth)


@dataclass(frozen=True)
class MixtureConfig:
    talkers: Sequence[Placement]
    sample_rate: int
    sofa: Path | None = None
    rear_spacing_mm: float | None = None  # front and rear microphones on a rigid sphere
    reverb_s: float = 0.0
    noise: Path | None = None
    snr_db: float | None = None  # without a noise file, this selects speech-shaped noise
    seed: int = 0

    def __post_init__(self) -> None:
        check_sample_rate("the mixture", self.sample_rate)
        if not 0 <= self.reverb_s <= MAX_REVERB_S:
            raise InputError(f"--reverb must be from 0 to {MAX_REVERB_S} s, got {self.reverb_s:g}")
        if not abs(self.snr_db or 0) <= MAX_SNR_DB:
            raise InputError(
                f"--snr must be from -{MAX_SNR_DB} to {MAX_SNR_DB} dB, got {self.snr_db:g}"
            )
        if (spacing_mm := self.rear_spacing_mm) is not None:
            low, high = REAR_SPACING_RANGE_MM
            if not low <= spacing_mm <= high:
                raise InputError(
                    f"--rear-spacing must be from {low} to {high} mm, got {spacing_mm:g}"
                )
            if self.sofa:
                raise InputError("--rear-spacing simulates a sphere, so it excludes --sofa")

    @property
    def has_noise(self) -> bool:
        return self.noise is not None or self.snr_db is not None


def write_mixture(
    path: Path,
    config: MixtureConfig,
    reference_directory: Path | None,
    warn: Callable[[str], None],
) -> None:
    """Write the mixture, with one channel for each receiver.

    `reference_directory` gets talker-1.wav, talker-2.wav and so on, and noise.wav: each source
    alone, at the two front microphones.
    """
    names = [f"talker-{number}" for number in range(1, len(config.talkers) + 1)]
    names += ["noise"] if config.has_noise else []
    references = [reference_directory / f"{name}.wav" for name in names if reference_directory]
    inputs = [talker.speech for talker in config.talkers]
    check_outputs([path, *references], [*inputs, config.noise, config.sofa])
    head = _load_head(config)
    with ExitStack() as stack:
        if reference_directory:
            stack.enter_context(create_output_directory(reference_directory))
        reference_writers = [
            stack.enter_context(write_audio(reference, config.sample_rate, 2))
            for reference in references
        ]
        # Opened last, so finished first: if it fails, the previous references are kept too.
        writer = stack.enter_context(write_audio(path, config.sample_rate, head.receiver_count))
        mixture, *sources = _synthesise_mixture(config, head, warn).signals
        writer.write(mixture)
        for reference_writer, source in zip(reference_writers, sources, strict=False):
            reference_writer.write(source[:, :2])


def _synthesise_mixture(
    config: MixtureConfig, head: HrirSet, warn: Callable[[str], None]
) -> Mixture:
    azimuths = [_find_measured_azimuth(head, talker.azimuth, warn) for talker in config.talkers]
    channel_count = head.receiver_count * (len(config.talkers) + 1 + config.has_noise)
    max_duration_s = MAX_SAMPLE_COUNT / channel_count / config.sample_rate

    def read(path: Path) -> Float32Array:
        return _read_mono(path, config.sample_rate, max_duration_s, warn)

    speech, noise = [read(talker.speech) for talker in config.talkers], None
    if config.has_noise:
        snr_db = DEFAULT_SNR_DB if config.snr_db is None else config.snr_db
        noise = Noise(snr_db, read(config.noise) if config.noise else None)
    room = Room(config.reverb_s) if config.reverb_s else None
    spatialiser = Spatialiser(head, room, np.random.default_rng(config.seed))
    return Mixture.from_sources(list(zip(speech, azimuths, strict=True)), spatialiser, noise)


def _load_head(config: MixtureConfig) -> HrirSet:
    if config.rear_spacing_mm:
        azimuths = get_behind_the_ear_azimuths(config.rear_spacing_mm / 1000)
        return make_sphere_hrirs(config.sample_rate, HEAD_RADIUS_M, azimuths)
    head = read_sofa(config.sofa or DEFAULT_HEAD, all_receivers=True)
    if not is_reverberant(head):
        return head.equalise().resample(config.sample_rate)
    if config.reverb_s:
        raise InputError(f"{config.sofa} was measured in a room already: omit --reverb")
    return head.resample(config.sample_rate)


def _find_measured_azimuth(head: HrirSet, azimuth: float, warn: Callable[[str], None]) -> float:
    measured = float(head.azimuths[head.find_nearest(azimuth)])
    error_deg = abs((measured - azimuth + 180) % 360 - 180)
    message = f"the head has no response from {azimuth:g} degrees: the nearest is {measured:g}"
    if error_deg > MAX_AZIMUTH_ERROR_DEG:
        raise InputError(message)
    if round(error_deg):
        warn(f"{message}, which is used")
    return measured


def _read_mono(
    path: Path, sample_rate: int, max_duration_s: float, warn: Callable[[str], None]
) -> Float32Array:
    with open_audio(path) as reader:
        if not MIN_DURATION_S <= reader.frame_count / reader.sample_rate <= max_duration_s:
            raise InputError(
                f"{path} must last from {MIN_DURATION_S} to {max_duration_s:.0f} s for this mixture"
            )
        samples = soxr.resample(downmix(read_remaining(reader)), reader.sample_rate, sample_rate)
    if reader.warning:
        warn(reader.warning)
    if not 0 < np.abs(samples).max(initial=0) < np.inf:
        raise InputError(f"{path} is silent")
    return samples

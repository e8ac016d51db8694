"""The amplification for a hearing loss: WDRC, NAL-RP gains and output compression, for each ear."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, copy_as_float32
from ..constants import MIN_SAMPLE_RATE
from ..errors import InputError
from ..jit.compiler import realtime_helper
from ..realtime.plugin import Plugin, call_plugin, make_plugin, prepare_plugin_slot
from ..realtime.talker_table import prepare_talker_table
from .compressor import CENTRES_HZ, Compressor, apply_compressor, prepare_compressor
from .equaliser import Equaliser, apply_equaliser, prepare_equaliser
from .limiter import apply_limiter, prepare_limiter, sanitise_samples
from .output_compressor import (
    HEADROOM_DB,
    OutputCompressor,
    apply_output_compressor,
    prepare_output_compressor,
)
from .prescription import Audiogram, compute_compression_ratios, compute_nal_rp_gains

# A high default is the cautious one: the input counts as loud, and loud input gets less gain.
DEFAULT_CALIBRATION_DB = 110.0
CALIBRATION_RANGE_DB = (60, 140)
DEFAULT_CEILING_DB_SPL = 100.0  # near the loudness discomfort level, with or without a loss
MAX_DEFAULT_CEILING_DBFS = -1.0  # headroom for inter-sample peaks
CEILING_RANGE_DBFS = (-60, 0)

# Approximate octave-band levels of speech at 65 dB SPL, for predicting the output level.
SPEECH_SPECTRUM_DB_SPL = {250: 59, 500: 61, 1000: 56, 2000: 52, 4000: 48, 8000: 43}
SPEECH_CREST_DB = 11  # from the long-term level to that of a sine with the same peaks
MIN_REPORTED_SHORTFALL_DB = 1.0


@dataclass(frozen=True)
class Fitting:
    """A hearing-aid fitting, for `Listener(fitting=...)`.

    Args:
        audiogram: The wearer's thresholds.
        compression: Whether to apply WDRC. Output compression applies in either case.
        calibration_db: The level of a full-scale sine in dB SPL, for both input and output.
        ceiling_db: The highest output peak in dBFS, or None for 100 dB SPL.
    """

    audiogram: Audiogram
    compression: bool = True
    calibration_db: float = DEFAULT_CALIBRATION_DB
    ceiling_db: float | None = None

    def __post_init__(self) -> None:
        for name, value, (low, high), unit in (
            ("calibration", self.calibration_db, CALIBRATION_RANGE_DB, "dB SPL"),
            ("ceiling", self.ceiling_db or 0, CEILING_RANGE_DBFS, "dBFS"),
        ):
            if not low <= value <= high:
                raise InputError(f"The {name} must be from {low} to {high} {unit}, got {value:g}.")

    @property
    def ceiling_dbfs(self) -> float:
        """The highest output peak, which the audio chain's limiter enforces."""
        if self.ceiling_db is not None:
            return self.ceiling_db
        return min(DEFAULT_CEILING_DB_SPL - self.calibration_db, MAX_DEFAULT_CEILING_DBFS)

    @property
    def shortfall_db(self) -> tuple[float, float]:
        """Each ear's predicted loss of gain to output compression, for speech at 65 dB SPL."""
        frequencies, levels_db = np.array(list(SPEECH_SPECTRUM_DB_SPL.items())).T
        powers = 10 ** ((levels_db + self.gains_db(frequencies)) / 10)
        peak_db_spl = 10 * np.log10(powers.sum(axis=1)) + SPEECH_CREST_DB
        threshold_db_spl = self.calibration_db + self.ceiling_dbfs - HEADROOM_DB
        left, right = np.maximum(peak_db_spl - threshold_db_spl, 0).tolist()
        return left, right

    @property
    def warnings(self) -> tuple[str, ...]:
        """The audiogram's notes, and any shortfall, as sentences for the user."""
        shortfalls = [
            f"{shortfall_db:.0f} dB in the {ear} ear"
            for ear, shortfall_db in zip(("left", "right"), self.shortfall_db, strict=True)
            if shortfall_db >= MIN_REPORTED_SHORTFALL_DB
        ]
        if not shortfalls:
            return self.audiogram.notes
        return (
            *self.audiogram.notes,
            "The prescribed gain cannot be reached under the ceiling of "
            f"{self.calibration_db + self.ceiling_dbfs:.0f} dB SPL: speech at 65 dB SPL falls "
            f"short by about {' and '.join(shortfalls)}.",
        )

    def gains_db(self, frequencies: np.ndarray) -> np.ndarray:
        """The prescribed gains for speech at 65 dB SPL, shaped (ear, frequency)."""
        return compute_nal_rp_gains(self.audiogram, frequencies)

    def apply(self, signal: np.ndarray, sample_rate: int) -> Float32Array:
        """Amplify and limit a whole (frame_count, 2) signal, as the audio chain would."""
        if signal.shape[1:] != (2,) or sample_rate < MIN_SAMPLE_RATE:
            raise InputError(
                f"A fitting needs two channels at {MIN_SAMPLE_RATE} Hz or more, "
                f"got shape {signal.shape} at {sample_rate} Hz."
            )
        output = copy_as_float32(signal)
        sanitise_samples(output, output)
        slot = prepare_plugin_slot(self.create_plugin(sample_rate))
        call_plugin(slot, output, prepare_talker_table())
        limiter = prepare_limiter(sample_rate, 10 ** (self.ceiling_dbfs / 20))
        limiter.is_linked[0] = False
        apply_limiter(limiter, output)
        return output

    def create_plugin(self, sample_rate: int) -> Plugin:
        ratios = compute_compression_ratios(self.audiogram, CENTRES_HZ)
        state = _FittingState(
            self.compression,
            prepare_compressor(sample_rate, ratios, self.calibration_db),
            prepare_equaliser(sample_rate, self.gains_db),
            prepare_output_compressor(sample_rate, self.ceiling_dbfs),
        )
        return make_plugin(_apply_fitting, state)


class _FittingState(NamedTuple):
    compression: bool
    compressor: Compressor
    equaliser: Equaliser
    output_compressor: OutputCompressor


@realtime_helper
def _apply_fitting(state: _FittingState, block: Float32Array) -> None:
    if state.compression:
        apply_compressor(state.compressor, block)
    apply_equaliser(state.equaliser, block)
    apply_output_compressor(state.output_compressor, block)

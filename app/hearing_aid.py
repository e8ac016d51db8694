"""Creates a hearing-aid fitting from an audiogram file."""

from pathlib import Path

from ..dsp.formats.audiogram import read_audiogram
from ..dsp.hearing_aid.fitting import DEFAULT_CALIBRATION_DB, Fitting


def load_fitting(
    audiogram: Path | str | None,
    compression: bool = True,
    calibration_db: float | None = None,
    ceiling_db: float | None = None,
    listener_id: str | None = None,
) -> Fitting | None:
    """Create the fitting for `Listener(fitting=...)`. Its `warnings` are meant for the user.

    Args:
        audiogram: The file's path. None gives no fitting.
        compression: Whether to apply wide dynamic range compression (WDRC).
        calibration_db: The level of a full-scale sine in dB SPL. The default is 110.
        ceiling_db: The highest output peak in dBFS. The default corresponds to 100 dB SPL.
        listener_id: Selects one listener from a file that holds several.
    """
    if audiogram is None:
        return None
    calibration_db = DEFAULT_CALIBRATION_DB if calibration_db is None else calibration_db
    return Fitting(read_audiogram(audiogram, listener_id), compression, calibration_db, ceiling_db)

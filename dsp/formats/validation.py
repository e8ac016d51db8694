"""Checks that every reader applies to a file."""

import stat
from pathlib import Path

from ..errors import InputError

MIN_FILE_SAMPLE_RATE, MAX_FILE_SAMPLE_RATE = 8_000, 384_000


def read_signature(path: Path, byte_count: int) -> bytes:
    """Read the first bytes of a regular, non-empty file, which identify its format."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is a directory, pipe or device, not a file")
        with path.open("rb") as file:
            signature = file.read(byte_count)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not signature:
        raise InputError(f"{path} is empty")
    return signature


def check_sample_rate(subject: Path | str, sample_rate: float) -> None:
    """Reject a rate, in Hz, outside the range for files. `subject` starts the message."""
    if not MIN_FILE_SAMPLE_RATE <= sample_rate <= MAX_FILE_SAMPLE_RATE:
        raise InputError(
            f"{subject} is at {sample_rate:.0f} Hz: "
            f"the limits are {MIN_FILE_SAMPLE_RATE} and {MAX_FILE_SAMPLE_RATE}"
        )

"""Writes a rendered widget to a PNG file."""

from pathlib import Path

from PyQt6.QtGui import QPixmap

from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import atomic_write, check_extension


def save_png(pixmap: QPixmap, path: Path) -> None:
    check_extension(path, "a picture", [".png"])
    with atomic_write(path) as temporary_path:
        if not pixmap.save(str(temporary_path), "PNG"):
            raise InputError(f"cannot write {path}")

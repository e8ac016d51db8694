"""The system's file dialogs."""

from datetime import datetime
from pathlib import Path

from PyQt6.QtWidgets import QFileDialog, QWidget

AUDIOGRAM_EXTENSIONS = (".csv", ".tsv", ".json", ".xml")
AUDIOGRAM_FILTER = f"Audiograms (*{' *'.join(AUDIOGRAM_EXTENSIONS)})"
AUDIO_FILTER = "Sound (*.wav *.flac *.ogg *.opus *.mp3 *.aif *.aiff *.m4a *.mp4 *.mov)"


def ask_open_path(parent: QWidget, title: str, name_filter: str = AUDIO_FILTER) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, "", f"{name_filter};;Any file (*)")
    return Path(name) if name else None


def ask_save_path(parent: QWidget, title: str, suffix: str, *, may_overwrite: bool) -> Path | None:
    """Suggest a timestamped name that ends in `suffix`."""
    suggestion = Path(f"cocktail-{datetime.now():%Y%m%d-%H%M%S}{suffix}")
    extension = suggestion.suffix
    name, _ = QFileDialog.getSaveFileName(
        parent,
        title,
        str(suggestion),
        f"{extension[1:].upper()} (*{extension})",
        options=QFileDialog.Option(0) if may_overwrite else QFileDialog.Option.DontConfirmOverwrite,
    )
    return Path(name) if name else None

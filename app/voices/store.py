"""Persistent storage of enrolled voices, in priority order."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_data_path

from ...dsp.errors import InputError
from .enrolment import Voice, is_same_name, validate_name
from .file_format import read_voice, write_private_file, write_voice

ORDER_FILE = "order.json"
LOCK_FILE = ".lock"
VOICE_PATTERN = "[!.]*.voice"
TEMPORARY_PATTERN = ".cocktail-*.voice"  # left by a process that was killed while writing


class DamagedFile(NamedTuple):
    path: Path
    reason: str


class VoiceStore:
    """A directory with a file for each voice, and a list of the files in priority order.

    Every change replaces or deletes whole files atomically, so a crash loses no saved voice. Every
    call reads the directory again, so several processes can share it.
    """

    def __init__(self, directory: Path | str | None = None) -> None:
        default = user_data_path("cocktail-listener", appauthor=False) / "voices"
        self.directory = default if directory is None else Path(directory)
        self.damaged: list[DamagedFile] = []  # the files that the last call could not read

    def load(self, *, refresh: bool = True) -> list[Voice]:
        """Return the voices, highest priority first.

        Stale embeddings are recomputed and saved, unless `refresh` is false.
        """
        voices = self._read_voices()
        if refresh and any(voice.is_stale for voice in voices.values()):
            # A read-only store must still load.
            with suppress(InputError), self._lock_and_read() as latest:
                for path, voice in latest.items():
                    write_voice(path, voice.with_current_embedding())
                voices = self._read_voices()
        return [voice.with_current_embedding() if refresh else voice for voice in voices.values()]

    def add(self, voice: Voice, *, overwrite: bool = False) -> None:
        """Add at the lowest priority. An overwritten voice keeps its priority and wearer flag."""
        with self._lock_and_read() as voices:
            if overwrite and (path := _find_path(voices, voice.name)):
                write_voice(path, replace(voice, wearer=voice.wearer or voices[path].wearer))
            else:
                _check_name_is_unused(voices, voice.name)
                write_voice(self.directory / f"{time.time_ns()}.voice", voice)

    def rename(self, name: str, new_name: str) -> None:
        with self._lock_and_read() as voices:
            path = _get_path(voices, name)
            voice = voices.pop(path)
            _check_name_is_unused(voices, new_name)
            write_voice(path, replace(voice, name=validate_name(new_name)))

    def mark_wearer(self, name: str, wearer: bool = True) -> None:
        with self._lock_and_read() as voices:
            path = _get_path(voices, name)
            write_voice(path, replace(voices[path], wearer=wearer))

    def reorder(self, names: Sequence[str]) -> None:
        """Move `names` to the front, in this order. The other voices keep their order."""
        with self._lock_and_read() as voices:
            ranked = dict.fromkeys([*(_get_path(voices, name) for name in names), *voices])
            write_private_file(
                self.directory / ORDER_FILE, json.dumps([path.name for path in ranked]).encode()
            )

    def remove(self, name: str) -> None:
        """Delete a voice and its speech. For a damaged voice, `name` is the file name."""
        with self._lock_and_read() as voices:
            damaged = {path.name: path for path, _ in self.damaged}
            (damaged.get(name) or _get_path(voices, name)).unlink()

    def _read_voices(self) -> dict[Path, Voice]:
        if self.directory.is_file():
            raise InputError(f"{self.directory} is a file, not a directory of voices")
        ranks = self._read_ranks()
        paths = sorted(
            self.directory.glob(VOICE_PATTERN), key=lambda p: (ranks.get(p.name, len(ranks)), p)
        )
        voices: dict[Path, Voice] = {}
        self.damaged = []
        for path in paths:
            try:
                voice = read_voice(path)
                _check_name_is_unused(voices, voice.name)
                voices[path] = voice
            except InputError as error:
                self.damaged.append(DamagedFile(path, str(error)))
        return voices

    def _read_ranks(self) -> dict[str, int]:
        """Return each file's rank. Unlisted files sort last, so a corrupt list loses no voice."""
        with suppress(OSError, ValueError, TypeError):
            names = json.loads((self.directory / ORDER_FILE).read_bytes())
            return {name: rank for rank, name in enumerate(names)}
        return {}

    @contextmanager
    def _lock_and_read(self) -> Iterator[dict[Path, Voice]]:
        try:
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.directory / LOCK_FILE, mode=0o600):
                for path in self.directory.glob(TEMPORARY_PATTERN):
                    path.unlink()
                yield self._read_voices()
        except OSError as error:
            raise InputError(
                f"cannot store voices in {self.directory}: {error.strerror}"
            ) from error


def _find_path(voices: dict[Path, Voice], name: str) -> Path | None:
    return next((path for path, voice in voices.items() if is_same_name(voice.name, name)), None)


def _get_path(voices: dict[Path, Voice], name: str) -> Path:
    if path := _find_path(voices, name):
        return path
    enrolled_names = ", ".join(voice.name for voice in voices.values()) or "nobody"
    raise InputError(f"no voice is called {name!r} (enrolled: {enrolled_names})")


def _check_name_is_unused(voices: dict[Path, Voice], name: str) -> None:
    if _find_path(voices, name):
        raise InputError(f"another voice is already called {name!r}")

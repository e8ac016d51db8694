"""Writes outputs atomically, and checks that they overwrite no input."""

import os
import secrets
import shutil
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError


@contextmanager
def atomic_write(path: Path | str) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and is else deleted."""
    target = Path(os.path.realpath(path))  # preserves a symbolic link
    temporary_path = target.parent / f".cocktail-{secrets.token_hex(6)}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is a directory, pipe or device")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        temporary_path.touch(exist_ok=False)
        if target.exists():
            with suppress(PermissionError):  # a memory card's file system has no modes
                shutil.copymode(target, temporary_path)
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


@contextmanager
def create_output_directory(path: Path) -> Iterator[None]:
    """Create the directory if it is missing, and remove it again if the block leaves it empty."""
    try:
        missing = [directory for directory in (path, *path.parents) if not directory.exists()]
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the directory {path}: {error.strerror}") from error
    try:
        yield
    finally:
        with suppress(OSError):
            for directory in missing:
                directory.rmdir()


def check_extension(path: Path | None, content: str, extensions: Collection[str]) -> None:
    """Reject an output whose extension does not match what it will hold.

    Args:
        path: The output. None is skipped.
        content: What it will hold, for the error message.
        extensions: The valid ones, each with its dot, in any case.
    """
    if path is None or path.suffix.lower() in map(str.lower, extensions):
        return
    *others, last = filter(None, extensions)
    choices = f"{', '.join(others)} or {last}" if others else last
    raise InputError(f"cannot write {path}: the extension for {content} must be {choices}")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Reject an output that is an input or another output, under any name. None is skipped."""
    descriptions = {_get_identity(path): f"the input {path}" for path in inputs if path}
    for path in filter(None, outputs):
        identity = _get_identity(path)
        if identity in descriptions:
            raise InputError(f"writing {path} would overwrite {descriptions[identity]}")
        descriptions[identity] = f"the other output {path}"


def _get_identity(path: Path) -> Hashable:
    """A key that is equal for all links to a file, whether or not it exists yet."""
    target = Path(os.path.realpath(path))
    try:
        status = target.stat()
    except OSError:
        return target
    return status.st_dev, status.st_ino

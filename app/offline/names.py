"""Escapes speaker names for formats that restrict them, and keeps them distinct."""

import ntpath
import re
import unicodedata
from collections.abc import Callable, Iterable

MAX_FILE_NAME_BYTES = 200  # most file systems allow 255, with the extension


def escape_names(
    names: Iterable[str], escape: Callable[[str], str], reserved: Iterable[str] = ()
) -> dict[str, str]:
    """Map each name to its escaped form, numbered if that collides with another or `reserved`.

    Collisions ignore case and Unicode normalisation, as the file systems of macOS and Windows do.
    """
    escaped_names, used = {}, set(map(_fold, reserved))
    for name in names:
        escaped, number = escape(name), 1
        while _fold(escaped) in used:
            number += 1
            escaped = f"{escape(name)}-{number}"
        used.add(_fold(escaped))
        escaped_names[name] = escaped
    return escaped_names


def escape_file_name(name: str) -> str:
    """Return a name that is valid, and not hidden, on Linux, macOS and Windows."""
    shortened = name.encode()[:MAX_FILE_NAME_BYTES].decode(errors="ignore")
    escaped = re.sub(r'[<>:"/\\|?*]|^\.', "_", shortened)
    return f"_{escaped}" if ntpath.isreserved(f"{escaped}.wav") else escaped


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

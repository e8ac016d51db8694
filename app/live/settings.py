"""Device settings that persist between runs. Devices are stored by label, never by index."""

from pathlib import Path

import msgspec
from platformdirs import user_config_path

from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import atomic_write

FORMAT_VERSION = 1


class ChannelMap(msgspec.Struct, frozen=True):
    """The device channels of the left and right ears, counted from 0."""

    channels: tuple[int, int] = (0, 1)
    swap_ears: bool = False


class _Header(msgspec.Struct, frozen=True):
    version: int = FORMAT_VERSION


class Settings(_Header, frozen=True, kw_only=True):
    """The schema of settings.json. Channel maps are keyed by `Device.label`."""

    input: str | None = None  # None until the user has chosen one
    output: str | None = None
    input_maps: dict[str, ChannelMap] = msgspec.field(default_factory=dict, name="input_wirings")
    output_maps: dict[str, ChannelMap] = msgspec.field(default_factory=dict, name="output_wirings")
    confirmed: tuple[tuple[str, str], ...] = ()  # (input, output) pairs that may start unmuted


def get_config_directory() -> Path:
    return user_config_path("cocktail-listener", appauthor=False)


class SettingsStore:
    """settings.json. Listening works without it, so errors go to `error_message`, unraised."""

    def __init__(self) -> None:
        self.path = get_config_directory() / "settings.json"
        self.settings = Settings()
        self.error_message: str | None = None
        try:
            self._load()
        except FileNotFoundError:
            pass
        except (OSError, ValueError, msgspec.DecodeError) as error:
            self._disable(f"cannot be read ({error}): correct it or delete it.")

    def save(self, settings: Settings) -> None:
        """Update `settings`, and write them unless the existing file could not be read."""
        changed, self.settings = settings != self.settings, settings
        if self.error_message or not changed:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self.path) as temporary_path:
                encoded = msgspec.json.format(msgspec.json.encode(settings))
                temporary_path.write_bytes(encoded + b"\n")
        except OSError, InputError:
            self._disable("cannot be written.")

    def _load(self) -> None:
        encoded = self.path.read_text("utf-8-sig")  # Notepad adds a byte order mark
        if msgspec.json.decode(encoded, type=_Header).version > FORMAT_VERSION:
            self._disable("was written by a newer version of this program.")
        else:
            self.settings = msgspec.json.decode(encoded, type=Settings)

    def _disable(self, reason: str) -> None:
        self.error_message = f"Device settings are not being saved. {self.path} {reason}"

"""Audio devices: enumeration, and selection by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

from ...dsp.errors import InputError
from .portaudio import call_portaudio
from .source import STREAM_DIRECTIONS, StreamDirection

ASIO, JACK, WASAPI = "ASIO", "JACK Audio Connection Kit", "Windows WASAPI"
# In order of preference. Windows exposes each device through several, and defaults to MME.
HOST_APIS = (
    ASIO,
    WASAPI,
    "Core Audio",
    JACK,
    "PulseAudio",
    "ALSA",
    "OSS",
    "Windows WDM-KS",
    "Windows DirectSound",
    "MME",
)
HOST_APIS_WITHOUT_DEFAULT = (ASIO, JACK)  # PortAudio reports their first device as the default


@dataclass(frozen=True)
class Device:
    index: int  # PortAudio's; invalid after a rescan
    name: str
    host_api: str
    input_channel_count: int
    output_channel_count: int
    sample_rate: int  # native
    default_for: tuple[StreamDirection, ...] = ()  # within its host API

    @property
    def label(self) -> str:
        """A persistent identifier. ALSA's card number depends on connection order, so is masked."""
        return f"{re.sub(r'(?<=[(]hw:)[0-9]+', '*', self.name)} [{self.host_api}]"

    def get_channel_count(self, direction: StreamDirection) -> int:
        return self.input_channel_count if direction == "input" else self.output_channel_count

    def is_system_default(self, direction: StreamDirection) -> bool:
        return direction in self.default_for and self.host_api not in HOST_APIS_WITHOUT_DEFAULT


def list_devices() -> list[Device]:
    """Return all devices, those of the preferred host APIs first."""
    return sorted(call_portaudio(_query_devices), key=_get_host_api_rank)


def select_output(devices: Sequence[Device], name: str | None) -> Device:
    """Return the output that `name` matches, or the system's default for None."""
    return _find_candidates(devices, name, "output")[0]


def select_pair(
    devices: Sequence[Device], input_name: str | None, output_name: str | None
) -> tuple[Device, Device]:
    """Return an input and an output of one host API. A name of None is the system's default."""
    inputs = _find_candidates(devices, input_name, "input")
    outputs = _find_candidates(devices, output_name, "output")
    pairs = _pair_by_host_api(inputs, outputs)
    if not pairs:
        raise _make_host_api_error(devices, inputs[0], outputs[0])
    if input_name and output_name:
        return pairs[0]
    return min(pairs, key=lambda pair: pair[0].host_api in HOST_APIS_WITHOUT_DEFAULT)


def _query_devices(sounddevice: ModuleType) -> list[Device]:
    devices = []
    for info in sounddevice.query_devices():
        host_api = sounddevice.query_hostapis(info["hostapi"])
        default_for = tuple(
            direction
            for direction in STREAM_DIRECTIONS
            if host_api[f"default_{direction}_device"] == info["index"]
        )
        devices.append(
            Device(
                index=info["index"],
                name=info["name"],
                host_api=host_api["name"],
                input_channel_count=info["max_input_channels"],
                output_channel_count=info["max_output_channels"],
                sample_rate=round(info["default_samplerate"]),
                default_for=default_for,
            )
        )
    return devices


def _find_candidates(
    devices: Sequence[Device], name: str | None, direction: StreamDirection
) -> list[Device]:
    """Return one device as each host API exposes it, in order of preference."""
    usable = [device for device in devices if device.get_channel_count(direction)]
    usable.sort(key=_get_host_api_rank)
    if name is None:
        defaults = [device for device in usable if direction in device.default_for]
        if not defaults:
            raise InputError(f"No sound {direction} device was found.")
        return sorted(defaults, key=lambda device: not device.is_system_default(direction))
    query = name.casefold()
    matches = [
        device for device in usable if query in (device.name.casefold(), device.label.casefold())
    ] or [device for device in usable if query in device.name.casefold()]
    if not matches:
        raise InputError(
            f'The {direction} device "{name}" was not found. Connect it, or choose another with '
            f"--{direction}; `cocktail devices` lists them."
        )
    ambiguous = [device.name for device in matches if device.host_api == matches[0].host_api]
    if len(ambiguous) > 1:
        raise InputError(f'Several {direction} devices match "{name}": {"; ".join(ambiguous)}.')
    return matches


def _pair_by_host_api(
    inputs: Sequence[Device], outputs: Sequence[Device]
) -> list[tuple[Device, Device]]:
    return [
        (input_device, output_device)
        for input_device in inputs
        for output_device in outputs
        if input_device.host_api == output_device.host_api
    ]


def _make_host_api_error(
    devices: Sequence[Device], input_device: Device, output_device: Device
) -> InputError:
    """Name both devices, and suggest the most similar pair that one stream can open."""
    cause = (
        f"The input {input_device.label} and the output {output_device.label} "
        "use different host APIs"
    )
    stereo_pairs = _pair_by_host_api(
        [device for device in devices if device.input_channel_count >= 2],
        [device for device in devices if device.output_channel_count >= 2],
    )
    if not stereo_pairs:
        return InputError(f"{cause}, and no host API has both a stereo input and a stereo output.")
    suggestion = max(
        stereo_pairs,
        key=lambda pair: (
            pair[0].name == input_device.name,
            pair[1].name == output_device.name,
            pair[1].is_system_default("output"),
        ),
    )
    return InputError(
        f'{cause}. Try --input "{suggestion[0].label}" --output "{suggestion[1].label}".'
    )


def _get_host_api_rank(device: Device) -> int:
    return HOST_APIS.index(device.host_api) if device.host_api in HOST_APIS else len(HOST_APIS)

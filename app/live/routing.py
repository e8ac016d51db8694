"""Resolves a source to devices and channels, from its fields and the stored settings."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

from ...dsp.constants import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from ...dsp.errors import InputError
from .devices import JACK, Device, list_devices, select_output, select_pair
from .settings import ChannelMap, Settings
from .source import ChannelPair, Source, StreamDirection


@dataclass(frozen=True)
class Endpoint:
    """The input or the output side of a stream."""

    device: Device
    channel_map: ChannelMap
    rear_pair: ChannelPair | None = None  # as requested, before `swap_ears` applies

    @property
    def ear_channels(self) -> ChannelPair:
        """The (left, right) channels; the front microphones' if there are rear ones."""
        return self._apply_swap(self.channel_map.channels)

    @property
    def rear_channels(self) -> ChannelPair | None:
        return self.rear_pair and self._apply_swap(self.rear_pair)

    @property
    def channel_count(self) -> int:
        """The number of channels to open: all up to the highest one used."""
        return max(self.ear_channels + (self.rear_pair or ())) + 1

    def _apply_swap(self, pair: ChannelPair) -> ChannelPair:
        return (pair[1], pair[0]) if self.channel_map.swap_ears else pair


@dataclass(frozen=True)
class Route:
    input: Endpoint | None = None  # None for a file
    output: Endpoint | None = None  # None for a file that no device can play
    no_output_reason: str | None = None

    @property
    def device_labels(self) -> tuple[str, str] | None:
        """The input and output of a duplex route, between which acoustic feedback can occur."""
        if self.input and self.output:
            return self.input.device.label, self.output.device.label
        return None


def resolve_route(source: Source, settings: Settings) -> Route:
    """Select devices and channels. A stored device that is missing is never substituted."""
    if source.file is None:
        return resolve_duplex_route(source, settings, list_devices())
    try:
        device = select_output(list_devices(), source.output or settings.output)
        return Route(output=_create_output_endpoint(device, source, settings))
    except InputError as error:
        if source.output:
            raise
        return Route(no_output_reason=str(error))


def resolve_duplex_route(source: Source, settings: Settings, devices: Sequence[Device]) -> Route:
    input_device, output_device = select_pair(
        devices, source.input or settings.input, source.output or settings.output
    )
    return Route(
        _create_input_endpoint(input_device, source, settings),
        _create_output_endpoint(output_device, source, settings),
    )


def update_settings(settings: Settings, source: Source, route: Route) -> Settings:
    """Store only devices that the user named, so that system defaults remain defaults."""
    if route.input:
        label = route.input.device.label
        settings = replace(
            settings,
            input=label if source.input else settings.input,
            input_maps=settings.input_maps | {label: route.input.channel_map},
        )
    if route.output:
        label = route.output.device.label
        settings = replace(
            settings,
            output=label if source.output else settings.output,
            output_maps=settings.output_maps | {label: route.output.channel_map},
        )
    labels = route.device_labels
    if source.confirmed and labels and labels not in settings.confirmed:
        settings = replace(settings, confirmed=(*settings.confirmed, labels))
    return settings


def _create_input_endpoint(device: Device, source: Source, settings: Settings) -> Endpoint:
    stored = settings.input_maps.get(device.label, ChannelMap())
    swap_ears = stored.swap_ears if source.swap_ears is None else source.swap_ears
    channel_map = ChannelMap(source.channels or stored.channels, swap_ears)
    return _validate_endpoint(Endpoint(device, channel_map, source.rear_channels), "input")


def _create_output_endpoint(device: Device, source: Source, settings: Settings) -> Endpoint:
    stored = settings.output_maps.get(device.label, ChannelMap())
    channel_map = replace(stored, channels=source.output_channels or stored.channels)
    return _validate_endpoint(Endpoint(device, channel_map), "output")


def _validate_endpoint(endpoint: Endpoint, direction: StreamDirection) -> Endpoint:
    device = endpoint.device
    available_count = device.get_channel_count(direction)
    if available_count < 2:
        raise InputError(f"The {direction} {device.label} is mono, and two channels are required.")
    channels = endpoint.ear_channels + (endpoint.rear_channels or ())
    if len(set(channels) & set(range(available_count))) < len(channels):
        raise InputError(
            f"Choose {'four' if endpoint.rear_channels else 'two'} different channels of the "
            f"{direction} {device.label}, from 1 to {available_count}."
        )
    # Other host APIs resample, or switch the hardware's rate.
    if device.host_api == JACK and not MIN_SAMPLE_RATE <= device.sample_rate <= MAX_SAMPLE_RATE:
        raise InputError(
            f"The JACK server runs at {device.sample_rate} Hz, and accepts no other sample rate. "
            f"Restart it at {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz."
        )
    return endpoint

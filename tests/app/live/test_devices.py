"""Device selection, on device lists typical of other machines."""

import pytest

from cocktail_listener.app.live.devices import ASIO, JACK, Device, select_output, select_pair
from cocktail_listener.app.live.routing import resolve_duplex_route, update_settings
from cocktail_listener.app.live.settings import Settings
from cocktail_listener.app.live.source import Source
from cocktail_listener.dsp.errors import InputError

WINDOWS_DEVICES = [
    Device(0, "Microphone (Realtek)", "MME", 2, 0, 44_100, ("input",)),
    Device(1, "Speakers (Realtek)", "MME", 0, 2, 44_100, ("output",)),
    Device(2, "Microphone (Realtek)", "Windows WASAPI", 2, 0, 48_000, ("input",)),
    Device(3, "Speakers (Realtek)", "Windows WASAPI", 0, 2, 48_000, ("output",)),
    Device(4, "Headphones", "Windows WASAPI", 0, 2, 48_000),
    Device(5, "USB Headphones", "Windows WASAPI", 0, 2, 48_000),
    Device(6, "Old radio", "MME", 0, 2, 44_100),
    Device(7, "Studio", "Windows WDM-KS", 8, 0, 96_000),
    Device(8, "Webcam", "Windows WASAPI", 1, 0, 16_000),
    Device(9, "Monitors", "Windows WDM-KS", 0, 2, 96_000),
]


@pytest.mark.parametrize(
    ("names", "indices"),
    [
        ((None, None), (2, 3)),
        (("realtek", "usb"), (2, 5)),
        ((None, "headphones"), (2, 4)),
        (("Microphone (Realtek) [MME]", None), (0, 1)),
        (("microphone", "radio"), (0, 6)),
    ],
)
def test_select_pair_prefers_low_latency_host_api(names, indices):
    assert tuple(device.index for device in select_pair(WINDOWS_DEVICES, *names)) == indices


def test_host_api_mismatch_suggests_valid_pair():
    with pytest.raises(InputError) as error:
        select_pair(WINDOWS_DEVICES, "Studio", "radio")
    cause, suggestion = str(error.value).split("Try")
    assert "Studio [Windows WDM-KS]" in cause
    assert "Old radio [MME]" in cause
    assert [
        device.index for device in select_pair(WINDOWS_DEVICES, *suggestion.split('"')[1::2])
    ] == [7, 9]


@pytest.mark.parametrize("host_api", [ASIO, JACK])
def test_default_device_is_not_taken_from_asio_or_jack(host_api):
    first_device = Device(10, "Microphone (Realtek)", host_api, 2, 2, 48_000, ("input", "output"))
    devices = [first_device, *WINDOWS_DEVICES]
    assert select_output(devices, None).index == 3
    for input_name in (None, "realtek"):
        assert [device.index for device in select_pair(devices, input_name, None)] == [2, 3]
    assert select_pair(devices, first_device.label, None) == (first_device, first_device)
    assert select_output([first_device], None) == first_device


def test_pulseaudio_is_preferred_to_alsa():
    alsa = Device(0, "default", "ALSA", 2, 2, 48_000, ("output",))
    pulseaudio = Device(1, "Default Sink", "PulseAudio", 0, 2, 48_000, ("output",))
    assert select_output([alsa, pulseaudio], None) == pulseaudio


def test_ambiguous_name_is_rejected():
    with pytest.raises(InputError, match="Headphones; USB Headphones"):
        select_output(WINDOWS_DEVICES, "phones")


def test_missing_stored_device_is_not_substituted():
    source = Source(output="Headphones")
    settings = update_settings(
        Settings(), source, resolve_duplex_route(source, Settings(), WINDOWS_DEVICES)
    )
    with pytest.raises(InputError, match="was not found"):
        resolve_duplex_route(Source(), settings, WINDOWS_DEVICES[:4] + WINDOWS_DEVICES[5:])


def test_stored_device_survives_renumbering():
    before = [Device(0, "Scarlett: USB Audio (hw:1,0)", "ALSA", 4, 4, 48_000)]
    after = [
        Device(0, "Laptop (hw:1,0)", "ALSA", 2, 2, 48_000, ("input", "output")),
        Device(1, "Scarlett: USB Audio (hw:2,0)", "ALSA", 4, 4, 48_000),
    ]
    source = Source(input="scarlett", output="scarlett", channels=(2, 3), swap_ears=True)
    settings = update_settings(Settings(), source, resolve_duplex_route(source, Settings(), before))
    route = resolve_duplex_route(Source(), settings, after)
    assert (route.input.device.index, route.output.device.index, route.input.ear_channels) == (
        1,
        1,
        (3, 2),
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Source(input="Webcam"), "is mono"),
        (Source(channels=(2, 3)), "from 1 to 2"),
        (Source(output_channels=(1, 1)), "two different channels"),
        (Source(input="Studio", output="Monitors", rear_channels=(1, 2)), "four different"),
    ],
)
def test_invalid_channels_are_rejected(source, message):
    with pytest.raises(InputError, match=message):
        resolve_duplex_route(source, Settings(), WINDOWS_DEVICES)

import json
from pathlib import Path

import pytest

from cocktail_listener.app.live.settings import ChannelMap, Settings, SettingsStore

RELEASED_FILE = Path(__file__).parents[2] / "data" / "released" / "settings.json"
INPUT, OUTPUT = "Dummy head [ALSA]", "Kopfhörer [ALSA]"
RELEASED_SETTINGS = Settings(
    input=INPUT,
    output=OUTPUT,
    input_maps={INPUT: ChannelMap((2, 3), swap_ears=True)},
    output_maps={OUTPUT: ChannelMap()},
    confirmed=((INPUT, OUTPUT),),
)


def write_settings_file(content):
    path = SettingsStore().path
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    return path


def test_store_loads_every_field_of_released_file():
    write_settings_file(RELEASED_FILE.read_bytes())
    store = SettingsStore()
    assert (store.settings, store.error_message) == (RELEASED_SETTINGS, None)


def test_store_saves_released_format():
    store = SettingsStore()
    assert store.settings == Settings()
    store.save(RELEASED_SETTINGS)
    assert json.loads(store.path.read_bytes()) == json.loads(RELEASED_FILE.read_bytes())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"version": 2, "input": 3}', "newer version"),
        (b'{"vers', "cannot be read"),
        (b"[]", "cannot be read"),
        (b"\xff\xfe", "cannot be read"),
        (b'{"version": 1, "input_wirings": {"a": {"channels": [1]}}}', "$.input_wirings"),
    ],
)
def test_invalid_file_is_reported_and_preserved(content, message):
    path = write_settings_file(content)
    store = SettingsStore()
    store.save(RELEASED_SETTINGS)
    assert message in store.error_message
    assert store.settings == RELEASED_SETTINGS
    assert path.read_bytes() == content

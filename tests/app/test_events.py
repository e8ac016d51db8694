import json
import math
from pathlib import Path

import numpy as np
import pytest

from cocktail_listener.app.events import EventLog, EventPlayer
from cocktail_listener.app.listener import Listener
from cocktail_listener.dsp.constants import FRAME_LENGTH
from cocktail_listener.dsp.errors import InputError

SAMPLE_RATE = 16_000
RELEASED_LOG = Path(__file__).parents[1] / "data/released/events.jsonl"


@pytest.fixture(scope="module")
def mixture(clips, spatialise):
    return (spatialise(clips[0], 45) + spatialise(clips[1], -25))[: 200 * FRAME_LENGTH]


def test_event_player_reproduces_logged_run(mixture, tmp_path):
    path, listener, outputs = tmp_path / "events.jsonl", Listener(SAMPLE_RATE, geometry="head"), []
    with EventLog(path) as log:
        for index, block in enumerate(np.split(mixture, 200)):
            if index == 110:
                listener.attend([45, -25])
                listener.set_gain(45, 6)
            if index == 160:
                listener.set_gain(-25, -math.inf)
                listener.focus = 0.5
            listener.analyse_pending_frames()
            log.write(listener.scene, listener)
            outputs.append(listener.process(block))

    events = [
        json.loads(line, parse_constant=pytest.fail) for line in path.read_text().splitlines()
    ]
    talkers = sorted(events[-1]["talkers"], key=lambda talker: talker["azimuth"])
    assert [(t["attended"], t["muted"], t["gain_db"]) for t in talkers] == [
        (False, True, None),
        (True, False, 6),
    ]
    assert "competitor" in {talker["role"] for event in events for talker in event["talkers"]}

    player, listener = EventPlayer(path), Listener(SAMPLE_RATE, geometry="head")
    replayed = [player.process(listener, block) for block in np.array_split(mixture, 7)]
    np.testing.assert_allclose(np.concatenate(replayed), np.concatenate(outputs), atol=1e-5)


def test_event_player_steers_by_released_log(mixture):
    listener, expected, position = Listener(SAMPLE_RATE, focus=0, geometry="head"), [], 0
    for event in map(json.loads, RELEASED_LOG.read_text().splitlines()):
        stop = round(event["time"] * SAMPLE_RATE)
        expected.append(listener.process(mixture[position:stop]))
        listener.attend(event["direction"])
        listener.focus = 0 if event["direction"] is None else event["focus"]
        listener.bypass, position = event["bypass"], stop
    expected.append(listener.process(mixture[position:]))

    player = EventPlayer(RELEASED_LOG)
    actual = player.process(Listener(SAMPLE_RATE, geometry="head"), mixture)
    assert not player.warnings
    np.testing.assert_allclose(actual, np.concatenate(expected), atol=1e-5)
    assert actual[SAMPLE_RATE:].std() < mixture[SAMPLE_RATE:].std() / 1.2


def test_event_player_passes_input_for_null_direction(mixture, tmp_path):
    (path := tmp_path / "events.jsonl").write_text('{"time": 0, "direction": null}')
    output = EventPlayer(path).process(listener := Listener(SAMPLE_RATE), mixture)
    np.testing.assert_allclose(output[listener.delay :], mixture[: -listener.delay], atol=1e-5)


def test_event_log_keeps_existing_log(tmp_path):
    (path := tmp_path / "events.jsonl").write_text("existing")
    with pytest.raises(InputError, match="already exists"):
        EventLog(path)
    assert path.read_text() == "existing"


def test_event_log_rejects_extension_of_another_format(tmp_path):
    with pytest.raises(InputError, match=r"extension .* must be \.jsonl"):
        EventLog(tmp_path / "events.TextGrid")
    assert not list(tmp_path.iterdir())

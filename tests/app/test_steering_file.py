import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from cocktail_listener.app.steering_file import EVENT_KEYS, ControlEvent, read_steering_file
from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.extraction.steering import PASS_THROUGH, Steering, Target

FIRST_LINE = '{"time": 1, "direction": 30}\n'
FIRST_EVENT = ControlEvent(1, Steering((Target(30),)), None, False)
LOGGED_LINE = json.dumps(
    {"time": 2.5, "direction": None, "bypass": False, "talkers": [{"id": 1, "name": 'A}}"}'}]}
)

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.floats(0, 1) | st.text(max_size=5),
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(st.sampled_from([*EVENT_KEYS, *Target._fields]), values, max_size=4)
    ),
    max_leaves=8,
)
EVENTS = st.fixed_dictionaries(
    {"time": st.floats(0, 9), "direction": st.floats(-99, 99)},
    optional=dict.fromkeys(EVENT_KEYS[2:], JSON_VALUES),
)
LINES = st.text() | (JSON_VALUES | EVENTS).map(json.dumps)


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("steering") / "events.jsonl"

    def read_content(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_steering_file(path)

    return read_content


def test_reader_accepts_windows_text_blank_lines_and_extra_keys(read_content):
    text = '\ufeff{"time":1,"direction":30,"note":"Ada"}\r\n\r\n {"direction":null,"time":2e0}'
    assert read_content(text) == ([FIRST_EVENT, ControlEvent(2, PASS_THROUGH, None, False)], [])


def test_reader_prefers_targets_to_direction(read_content):
    text = '{"time":0,"direction":5,"targets":[{"azimuth":30},{"azimuth":-40,"gain":0.5}]}'
    assert read_content(text)[0][0].steering == Steering((Target(30), Target(-40, 0.5)), 0)


def test_reader_warns_of_log_truncated_at_any_character(read_content):
    for length in range(1, len(LOGGED_LINE)):
        events, (warning,) = read_content(FIRST_LINE + LOGGED_LINE[:length])
        assert events == [FIRST_EVENT]
        assert "line 2 is incomplete" in warning


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nonsense", " is not JSON"),
        ('{"time":4,"direction":+45}', " is not JSON"),
        ('{"time":4,"direction":45\n', " is not JSON"),
        ('{"time":2}', ': an event needs a "time", and a "direction"'),
        ('{"time":2,"direction":120}', ': "direction" must be a number from -90 to 90'),
        ('{"time":2,"direction":true}', ': "direction" must be a number'),
        ('{"time":0.5,"direction":0}', ': "time" must be a number from 1 '),
        ('{"time":2,"direction":0,"bypass":1}', ': "bypass" must be true or false, got 1'),
        ('{"time":2,"direction":0,"bypass":"true"}', ': "bypass" must be true or false'),
        ('{"time":2,"direction":0,"Focus":0.5}', ': unknown key "Focus". Did you mean "focus"'),
        ('{"time":2,"targets":[{"azimuth":0,"gain":-6}]}', ': "gain" must be a number from 0'),
    ],
)
def test_reader_names_line_and_cause(read_content, line, message):
    with pytest.raises(InputError, match=f"line 2{message}"):
        read_content(FIRST_LINE + line)


@seed(0)
@settings(max_examples=200, deadline=None, database=None)
@given(st.binary() | st.lists(LINES, max_size=3).map("\n".join))
def test_reader_returns_valid_events_or_raises_input_error(read_content, content):
    try:
        events, _ = read_content(content)
    except InputError:
        return
    assert [event.time_s for event in events] == sorted(event.time_s for event in events) != []
    for event in events:
        assert event.focus is None or 0 <= event.focus <= 1
        assert 0 <= event.steering.background_gain <= 1
        assert all(
            abs(azimuth) <= 90 and 0 <= gain <= 4 for azimuth, gain in event.steering.targets
        )

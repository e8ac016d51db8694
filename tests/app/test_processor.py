from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

from cocktail_listener.app.listener import Listener
from cocktail_listener.app.processor import Processor
from cocktail_listener.dsp.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "turn_towards.py"
SAMPLE_RATE = 16_000
HEADER = "import numpy as np\ndef prepare(rate):\n    return np.zeros(1)\n"
NOISE = np.random.default_rng(0).normal(0, 0.05, (SAMPLE_RATE // 2, 2)).astype(np.float32)


@pytest.fixture
def write_processor(tmp_path):
    def write_processor(body, header=HEADER):
        """The body starts on line 5."""
        lines = "".join(f"    {line}\n" for line in dedent(body).strip().splitlines())
        (tmp_path / "mine.py").write_text(f"{header}def process(state, block, talkers):\n{lines}")
        return tmp_path / "mine.py"

    return write_processor


def run_listener(processor, samples):
    return Listener(SAMPLE_RATE, focus=0, processor=processor).process(samples)


def test_example_processor_attenuates_far_ear(clips, spatialise):
    scene = spatialise(clips[0], 60)[: 4 * SAMPLE_RATE]
    plain, processed = (
        run_listener(each, scene)[2 * SAMPLE_RATE :] for each in (None, Processor(EXAMPLE))
    )
    left, right = processed.std(axis=0) / plain.std(axis=0)
    assert right / left == pytest.approx(1 - 0.5 * 60 / 90, abs=0.08)


def test_processor_supports_helpers_named_tuples_and_slice_arithmetic(write_processor):
    header = dedent("""
        from typing import NamedTuple
        class State(NamedTuple):
            gain: float
        def prepare(rate):
            print("plain Python may print")
            return State(half(1.0))
        def half(value):
            return value / 2
    """)
    output = run_listener(
        Processor(write_processor("block *= state.gain\nblock[:, 0] *= half(1)", header)), NOISE
    )
    assert output == pytest.approx(run_listener(None, NOISE) * [0.25, 0.5])


def test_processor_output_is_sanitised_and_limited(write_processor):
    path = write_processor("""
        for n in range(len(block)):
            block[n, 0] *= 1e6
            block[n, 1] = np.nan
    """)
    output = run_listener(Processor(path), NOISE)
    assert abs(output[:, 0]).max() == pytest.approx(1)
    assert not output[:, 1].any()


def test_processor_exception_silences_block_and_is_reported(write_processor):
    processor = Processor(write_processor("if block.max() > 0:\n    state[5] = 1"))
    assert not run_listener(processor, NOISE).any()
    assert "raised an exception" in processor.error_message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass\nblock +* 2 2", "line 6: invalid syntax"),
        ("pass\nblock[0, 0] = missing", "line 6: .*missing"),
        ("pass\nblock.nonsense()", "line 6: .*nonsense"),
        ("pass\nblock[0, 0] = np.zeros(len(block))[0]", "line 6: .*new array"),
        ("pass\nblock[0, 0] = (block * 2)[0, 0]", "line 6: .*new array"),
        ("pass\nblock[:] = block[::-1]", "line 6: .*new array"),
        ("pass\nimport os", "line .: numba cannot compile"),
        ("pass\nstate[0] = len(repr(object()))", "line 6: numba cannot compile"),
        ("pass\nprint(len(block))", "line 6: print .* block the audio"),
        ("pass\nstate[0] = talkers[0, 1]", "line 6: IndexError"),
    ],
)
def test_processor_rejects_unsafe_code_with_line_number(write_processor, body, message):
    with pytest.raises(InputError, match=f"mine.py, {message}") as error:
        Processor(write_processor(body)).create_plugin(SAMPLE_RATE)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("", r"must define prepare\(rate\)"),
        ("def prepare(rate):\n    return 1 / 0\n", "line 2: ZeroDivisionError"),
        ("def prepare(rate):\n    return {'gain': 1}\n", "must return arrays, numbers"),
        ("def prepare(rate):\n    return [1.0, 2.0]\n", "must return arrays, numbers"),
    ],
)
def test_processor_rejects_invalid_prepare(write_processor, header, message):
    with pytest.raises(InputError, match=message):
        Processor(write_processor("pass", header)).create_plugin(SAMPLE_RATE)

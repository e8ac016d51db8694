import subprocess
import sys

import pytest

SCRIPT = """
import os, sys
from threadpoolctl import threadpool_info
import numba, numpy, soundfile

def get_thread_settings():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    return pools, {name: value for name, value in os.environ.items() if "THREADS" in name}

pools, variables = get_thread_settings()
from cocktail_listener.app import enroll, hear
from cocktail_listener.assets import DEMO

samples, sample_rate = soundfile.read(DEMO, frames=8 * 48_000)
hear(samples, sample_rate, plot=False, voices=[enroll("Ada", samples, sample_rate)])
assert "onnxruntime" in sys.modules and "torch" not in sys.modules
later_pools, later_variables = get_thread_settings()
assert pools.items() <= later_pools.items() and variables == later_variables
"""


def test_listening_loads_no_torch_and_changes_no_thread_setting():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)


@pytest.mark.parametrize(
    ("arguments", "extra"), [("train naming", "train"), ("reproduce count", "papers")]
)
def test_command_names_its_missing_extra(arguments, extra):
    program = "import sys; sys.modules['torch'] = None\n"
    program += "from cocktail_listener.app.cli import main; main()"
    command = [sys.executable, "-c", program, *arguments.split(), "--corpus", "."]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert f'pip install ".[{extra}]"' in result.stderr

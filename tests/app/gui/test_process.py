"""Startup and shutdown. Each test starts a process, since Qt selects its platform once."""

import os
import pickle
import signal
import subprocess
import sys

import pytest
import soundfile

from cocktail_listener.app.gui.relaunch import COMMAND
from cocktail_listener.app.live.source import Setup, Source
from cocktail_listener.assets import DEMO

from ..live.fixtures import TIMEOUT_S, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests X11 and POSIX signals")


def run_window_without_display(**variables):
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY")
    environment = {key: value for key, value in os.environ.items() if key not in display_variables}
    environment |= {"QT_QPA_PLATFORM": "xcb", **variables}
    result = subprocess.run(
        COMMAND, input=pickle.dumps(Setup()), env=environment, capture_output=True
    )
    assert result.returncode == 1
    (line,) = result.stderr.decode().splitlines()
    return line


def test_missing_display_is_reported_in_one_line():
    assert "no display" in run_window_without_display()


def test_unloadable_library_is_reported_with_system_packages(tmp_path):
    (tmp_path / "libxcb-cursor.so.0").write_text("not a library")
    line = run_window_without_display(LD_LIBRARY_PATH=str(tmp_path))
    assert "libxcb-cursor.so.0" in line
    assert "libxcb-cursor0" in line


def test_relaunched_window_ignores_working_directory_and_closes_on_sighup(tmp_path):
    (tmp_path / "wave.py").write_text("raise SystemExit('imported from the working directory')")
    path = tmp_path / "input.wav"
    setup = Setup(Source(DEMO, loop=True), volume_db=-60, record=path)
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    with subprocess.Popen(
        COMMAND,
        stdin=subprocess.PIPE,
        cwd=tmp_path,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # also under nohup
    ) as process:
        try:
            pickle.dump(setup, process.stdin)
            process.stdin.close()
            wait_until(lambda: path.exists() and path.stat().st_size > 10_000)
            process.send_signal(signal.SIGHUP)
            assert process.wait(TIMEOUT_S) == 0
        finally:
            process.kill()
    assert len(soundfile.read(path)[0]) > 1000

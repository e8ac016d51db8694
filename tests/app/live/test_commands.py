"""`cocktail listen` and `cocktail devices`, mostly as subprocesses."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from typer.testing import CliRunner

from cocktail_listener.app import gui
from cocktail_listener.app.cli import commands, listen
from cocktail_listener.app.live.devices import list_devices
from cocktail_listener.assets import DEMO
from cocktail_listener.dsp.errors import InputError

from .fixtures import COCKTAIL_COMMAND, SAMPLE_RATE, TIMEOUT_S, wait_until

LISTEN_ON_JACK = (*COCKTAIL_COMMAND, "listen", "--headless", "--input=system", "--output=system")


def invoke_command(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def start_recording(tmp_path):
    """Starts a headless run, and returns its process once half a second is on disk."""
    processes, path = [], tmp_path / "input.wav"

    def start_recording():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen([*LISTEN_ON_JACK, "--record", path], text=True, **pipes)
        processes.append(process)
        assert process.stdout.readline().startswith("Listening to system")
        wait_until(lambda: soundfile.info(path).duration > 0.5)
        return process

    yield start_recording
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def window_setups(no_devices, monkeypatch):
    """Collects each `Setup` for which `listen` would open a window."""
    setups = []
    monkeypatch.setattr(listen, "_run_window", setups.append)
    return setups


def test_devices_lists_channel_counts_and_sample_rate(loopback):
    rows = [line.split()[:4] for line in invoke_command("devices").stdout.splitlines()]
    assert ["4", "0", "48000", "mics"] in rows
    assert ["0", "4", "48000", "phones"] in rows


def test_headless_run_loads_no_qt_and_exits_cleanly_on_sigint(jack_server, start_recording):
    process = start_recording()
    assert "Qt6" not in Path(f"/proc/{process.pid}/maps").read_text()
    process.send_signal(signal.SIGINT)
    stdout, stderr = process.communicate(timeout=TIMEOUT_S)
    assert process.returncode == 0
    assert stdout.startswith("Listened for")
    assert "Traceback" not in stderr


def test_recording_is_readable_after_crash(disposable_server, start_recording, tmp_path):
    start_recording().kill()  # the synchronous server then waits for it
    assert len(soundfile.read(tmp_path / "input.wav")[0]) > SAMPLE_RATE // 2


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_lost_server_is_reported_and_recording_is_intact(
    disposable_server, start_recording, tmp_path, signal_number
):
    process = start_recording()
    disposable_server.process.send_signal(signal_number)
    assert "Lost system" in next(line for line in process.stderr if line.startswith("Error"))
    assert process.wait(TIMEOUT_S) == 1
    assert len(soundfile.read(tmp_path / "input.wav")[0]) > SAMPLE_RATE // 2


@pytest.mark.parametrize("disposable_server", [192_000], indirect=True)
def test_unsupported_jack_rate_is_named(disposable_server):
    result = subprocess.run(LISTEN_ON_JACK, capture_output=True, text=True)
    assert result.returncode == 1
    assert "JACK server runs at 192000 Hz" in result.stderr


def test_seconds_ends_run_and_unnamed_output_is_muted(loopback):
    result = invoke_command("listen", "--headless", "--seconds", 0.3, "--input", "mics")
    assert result.exit_code == 0
    assert "Listened for" in result.stdout
    assert "The output is muted" in result.stderr


def test_portaudio_error_at_import_plays_file_silently(tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text(
        "class PortAudioError(Exception): ...\nraise PortAudioError('No PulseAudio server')\n"
    )
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    soundfile.write(tmp_path / "short.wav", [[0.1, 0.2]] * 4000, 16_000)
    result = invoke_command("listen", "--headless", tmp_path / "short.wav")
    assert result.exit_code == 0
    assert "Playing silently" in result.stderr
    with pytest.raises(InputError, match="No PulseAudio server"):
        invoke_command("listen")


def test_live_input_without_device_is_rejected(no_devices):
    with pytest.raises(InputError, match="No sound input device"):
        invoke_command("listen")


def test_missing_portaudio_names_system_package(monkeypatch):
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    with pytest.raises(InputError, match="libportaudio2"):
        list_devices()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--events", "a.wav", "--record", "a.wav"], "would overwrite"),
        (["--record", "input.mp3"], r"\.wav"),
        (["--events", "a.TextGrid"], "JSON Lines"),
        (["--rear-channels", "1,2"], "four different channels"),
        (["--mute", "Nobody"], "Nobody"),
        (["--geometry", "sphere"], "sphere"),
        (["--seconds", 1], "goes with --headless"),
        (["--osc-listen", 99_999], "PORT or HOST:PORT"),
        (["--volume", 40], "from -60 to 20"),
        (["--attend", "Nobody"], "Nobody"),
        (["--audiogram", "missing.csv"], "missing.csv"),
        (["--output", "nowhere"], "nowhere"),
    ],
)
def test_invalid_option_is_rejected_before_window_opens(
    no_devices, monkeypatch, arguments, message
):
    monkeypatch.setattr(gui, "show_window", pytest.fail)
    with pytest.raises(InputError, match=message):
        invoke_command("listen", DEMO, *arguments)


@pytest.mark.parametrize(
    ("option", "name"),
    [("--events", "old.jsonl"), ("--record", "old.wav"), ("--record-output", "old.wav")],
)
def test_existing_output_file_is_preserved(no_devices, tmp_path, option, name):
    (path := tmp_path / name).write_text("earlier content")
    with pytest.raises(InputError, match="exists"):
        invoke_command("listen", DEMO, "--headless", option, path)
    assert path.read_text() == "earlier content"


def test_attend_and_mute_are_repeatable(no_devices, scene_file, tmp_path):
    options = "--headless --seconds 1 --attend 45 --attend 0 --attend -45 --mute 0"
    invoke_command("listen", scene_file, *options.split(), "--events", tmp_path / "log.jsonl")
    first_event = json.loads((tmp_path / "log.jsonl").read_text().splitlines()[0])
    assert {each["azimuth"] for each in first_event["targets"] if each["gain"]} == {45, -45}


def test_fitting_shortfall_is_reported_for_chosen_listener(no_devices, scene_file, tmp_path):
    frequencies = [250, 500, 1000, 2000, 4000, 6000]
    listeners = {
        name: {
            "name": name,
            "audiogram_cfs": frequencies,
            "audiogram_levels_l": [loss_db] * 6,
            "audiogram_levels_r": [loss_db] * 6,
        }
        for name, loss_db in (("L1", 20), ("L2", 110))
    }
    (path := tmp_path / "listeners.json").write_text(json.dumps(listeners))
    arguments = "listen", scene_file, "--headless", "--seconds", 0.1, "--audiogram", path
    assert "prescri" not in invoke_command(*arguments, "--listener", "L1").stderr
    assert "prescri" in invoke_command(*arguments, "--listener", "L2").stderr


def test_osc_host_defaults_to_loopback(window_setups):
    invoke_command("listen", DEMO, "--osc-listen", 9000, "--osc-send", "localhost:9001")
    (setup,) = window_setups
    assert (setup.osc_listen, setup.osc_send) == (("127.0.0.1", 9000), ("localhost", 9001))

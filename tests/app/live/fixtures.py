"""A JACK server with no hardware, and JACK clients that simulate microphones and earphones."""

import os
import shutil
import subprocess
import sys
import time
import uuid
from collections import deque

import numpy as np
import pytest
import soundfile

from cocktail_listener.app.live.engine import Engine
from cocktail_listener.app.live.portaudio import rescan_devices
from cocktail_listener.app.live.source import Setup, Source

SAMPLE_RATE, PERIOD_FRAMES, CHANNEL_COUNT = 48_000, 128, 4
TIMEOUT_S = 60  # generous, for a loaded machine
FADE_IN_S = 1.1
MAX_DELAY_PERIODS = 64
COCKTAIL_COMMAND = (sys.executable, "-c", "from cocktail_listener.app.cli import main; main()")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met within {TIMEOUT_S} s"
        time.sleep(0.02)
    return result


class JackServer:
    """Synchronous, so that on a loaded machine it waits for late clients and loses no samples."""

    def __init__(self, sample_rate=SAMPLE_RATE):
        if not shutil.which("jackd"):
            pytest.skip("requires jackd")
        self.name, self._sample_rate = f"cocktail-{uuid.uuid4().hex[:8]}", sample_rate
        self._start_process()

    def create_client(self, name):
        import jack

        return jack.Client(name, no_start_server=True, servername=self.name)

    def stop(self):
        self.process.terminate()
        if self.process.wait():
            # JACK's registry holds eight servers. A killed one's entry is freed only by its name.
            self._start_process()
            self.process.terminate()
            self.process.wait()

    def _start_process(self):
        driver = f"-d dummy -r {self._sample_rate} -p {PERIOD_FRAMES}"
        self.process = subprocess.Popen(
            f"jackd --name {self.name} --no-realtime --sync --timeout 5000 {driver}".split(),
            env=os.environ | {"JACK_NO_AUDIO_RESERVATION": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        # In another process: libjack crashes in one that connects to two servers.
        command = f"jack_wait --server {self.name} --wait --timeout {TIMEOUT_S}"
        subprocess.run(command.split(), check=True, capture_output=True)


class LoopbackDevices:
    """The devices "mics" and "phones", with four channels each, on one clock."""

    def __init__(self, server):
        self.feedback_gain = 0.0  # from the earphones to the microphones, for each echo
        self.feedback_delays = (1,)  # of the echoes, in periods
        self.output_blocks = []  # what the earphones have received since `start`
        self._playback, self._capture_list = (iter(()), None), None
        silence = np.zeros((PERIOD_FRAMES, CHANNEL_COUNT), np.float32)
        self._recent_output = deque([silence] * MAX_DELAY_PERIODS, MAX_DELAY_PERIODS)
        self._mics, self._phones = server.create_client("mics"), server.create_client("phones")
        for port_name in "abcd":
            self._mics.outports.register(port_name)
            self._phones.inports.register(port_name)
        self._mics.set_process_callback(self._write_input)
        self._phones.set_process_callback(self._read_output)
        self._mics.activate()
        self._phones.activate()

    @property
    def output(self):
        return np.concatenate(self.output_blocks)

    def start(self, audio):
        """Start playing (frames, up to 4 channels) into the microphones."""
        padding = (0, -len(audio) % PERIOD_FRAMES), (0, CHANNEL_COUNT - audio.shape[1])
        blocks = np.pad(audio, padding).reshape(-1, PERIOD_FRAMES, CHANNEL_COUNT)
        self.output_blocks = []
        self._playback = iter(blocks), self.output_blocks

    def play(self, audio):
        """Play `audio`, and return what the earphones received in the same periods."""
        # With no stream between them, the clients run in either order and can miss a period.
        self.start(np.pad(audio, ((0, 2 * PERIOD_FRAMES), (0, 0))))
        self.wait_for_output(len(audio) / SAMPLE_RATE)
        return self.output[: len(audio)]

    def wait_for_output(self, duration_s):
        wait_until(lambda: len(self.output_blocks) * PERIOD_FRAMES >= duration_s * SAMPLE_RATE)

    def close(self):
        self._mics.close()
        self._phones.close()

    def _write_input(self, _frame_count):
        blocks, output_blocks = self._playback
        block = next(blocks, None)
        self._capture_list = None if block is None else output_blocks
        echoes = sum(self._recent_output[-delay] for delay in self.feedback_delays)
        feedback = np.clip(self.feedback_gain * echoes, -1, 1)
        audio = feedback + (0 if block is None else block)
        for port, channel in zip(self._mics.outports, audio.T, strict=True):
            port.get_array()[:] = channel

    def _read_output(self, _frame_count):
        self._recent_output.append(np.stack([port.get_array() for port in self._phones.inports], 1))
        if self._capture_list is not None:
            self._capture_list.append(self._recent_output[-1])


@pytest.fixture(scope="module")
def jack_server():
    server = JackServer()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JACK_DEFAULT_SERVER", server.name)
        rescan_devices()
        yield server
        patch.setenv("JACK_DEFAULT_SERVER", f"{server.name}-absent")
        rescan_devices()  # disconnects PortAudio, which would hang if the server stopped first
    server.stop()


@pytest.fixture
def disposable_server(request, monkeypatch):
    """For subprocesses only, so a test may kill it. An indirect parameter sets its sample rate."""
    server = JackServer(getattr(request, "param", SAMPLE_RATE))
    monkeypatch.setenv("JACK_DEFAULT_SERVER", server.name)
    yield server
    server.process.kill()  # it may be suspended
    server.stop()


@pytest.fixture
def loopback(jack_server):
    devices = LoopbackDevices(jack_server)
    rescan_devices()
    yield devices
    devices.close()


@pytest.fixture
def open_engine():
    """`open_engine(source, **setup_fields)` returns an open Engine, closed after the test."""
    engines = []

    def open_engine(source, **setup_fields):
        engines.append(engine := Engine(Setup(source, **setup_fields)))
        engine.open(source)
        return engine

    yield open_engine
    for engine in engines:
        engine.close()


@pytest.fixture
def start_live(loopback, open_engine):
    """Like `open_engine`, on the loopback devices. Returns after the fade-in."""

    def start_live(source_fields=None, **setup_fields):
        defaults = {"input": "mics", "output": "phones", "confirmed": True}
        engine = open_engine(Source(**defaults | (source_fields or {})), **setup_fields)
        wait_until(lambda: engine.status.elapsed_s > FADE_IN_S)
        return engine

    return start_live


@pytest.fixture
def no_devices(monkeypatch):
    monkeypatch.setattr("cocktail_listener.app.live.routing.list_devices", list)


@pytest.fixture(scope="session")
def talker_signals(clips, spatialise):
    """4 s of two simultaneous talkers, at azimuths of 45 and -45 degrees."""
    return [
        spatialise(clip, azimuth, SAMPLE_RATE)[: 4 * SAMPLE_RATE]
        for clip, azimuth in zip(clips[:2], (45, -45), strict=True)
    ]


@pytest.fixture(scope="session")
def scene_file(talker_signals, tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.wav"
    soundfile.write(path, sum(talker_signals), SAMPLE_RATE, "FLOAT")
    return path

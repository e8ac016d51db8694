"""A JACK server with no hardware, and clients that stand in for microphones and earphones."""

import os
import shutil
import subprocess
import time
import uuid

import numpy as np
import pytest
import soundfile

from cocktail_listener.app.live import portaudio
from cocktail_listener.app.live.engine import Engine
from cocktail_listener.app.live.source import Setup, Source

RATE, PERIOD = 48_000, 128
PATIENCE_S = 60  # for anything at all, on a machine that is very busy


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Server:
    """Synchronous, so that on a busy machine it waits for a late client and loses no samples."""

    def __init__(self):
        if not shutil.which("jackd"):
            pytest.skip("needs jackd")
        self.name = f"cocktail-{uuid.uuid4().hex[:8]}"
        self._launch()

    def _launch(self):
        options = f"--no-realtime --sync --timeout 5000 -d dummy -r {RATE} -p {PERIOD}".split()
        self.process = subprocess.Popen(
            ["jackd", "--name", self.name, *options],
            env=os.environ | {"JACK_NO_AUDIO_RESERVATION": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        # Asked from another process: libjack crashes in one that speaks to two servers at once.
        wait = f"jack_wait --server {self.name} --wait --timeout {PATIENCE_S}"
        subprocess.run(wait.split(), check=True, capture_output=True)

    def client(self, name):
        import jack

        return jack.Client(name, no_start_server=True, servername=self.name)

    def stop(self):
        self.process.terminate()
        if self.process.wait():
            # JACK has room for eight servers, and only a namesake frees the place of a killed one.
            self._launch()
            self.process.terminate()
            self.process.wait()


class Rig:
    """The devices "mics" and "phones", with four channels each, which share one clock."""

    def __init__(self, server):
        self.leak = 0.0  # the gain from the earphones back to the microphones
        self.cycles = []  # what the earphones got, since `play`
        self._next, self._playing = (iter(()), None), None
        self._last = np.zeros((PERIOD, 4), np.float32)
        self._mics, self._phones = server.client("mics"), server.client("phones")
        for channel in "abcd":
            self._mics.outports.register(channel)
            self._phones.inports.register(channel)
        self._mics.set_process_callback(self._speak)
        self._phones.set_process_callback(self._listen)
        self._mics.activate()
        self._phones.activate()

    def play(self, sound):
        """Returns what the earphones got in the same cycles."""
        # With no stream between them the two clients run in either order, so a cycle can be missed.
        self.start(np.pad(sound, ((0, 2 * PERIOD), (0, 0))))
        wait_until(lambda: len(self.cycles) * PERIOD >= len(sound))
        return self.heard[: len(sound)]

    def start(self, sound):
        padded = np.pad(sound, ((0, -len(sound) % PERIOD), (0, 4 - sound.shape[1])))
        self.cycles = []
        self._next = iter(padded.reshape(-1, PERIOD, 4)), self.cycles

    @property
    def heard(self):
        return np.concatenate(self.cycles)

    def close(self):
        self._mics.close()
        self._phones.close()

    def _speak(self, _frames):
        blocks, cycles = self._next
        block = next(blocks, None)
        self._playing = None if block is None else cycles
        sound = np.clip(self.leak * self._last, -1, 1) + (0 if block is None else block)
        for port, channel in zip(self._mics.outports, sound.T, strict=True):
            port.get_array()[:] = channel

    def _listen(self, _frames):
        self._last = np.stack([port.get_array() for port in self._phones.inports], axis=1)
        if self._playing is not None:
            self._playing.append(self._last)


@pytest.fixture(scope="session")
def until():
    return wait_until


@pytest.fixture(scope="module")
def server():
    running = Server()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JACK_DEFAULT_SERVER", running.name)
        portaudio.rescan()
        yield running
        patch.setenv("JACK_DEFAULT_SERVER", f"{running.name}-gone")
        portaudio.rescan()  # lets go of the server, which must not die under it
    running.stop()


@pytest.fixture
def doomed_server(monkeypatch):
    """For other processes only: PortAudio never recovers in one whose server has died."""
    running = Server()
    monkeypatch.setenv("JACK_DEFAULT_SERVER", running.name)
    yield running
    running.process.kill()  # it may be frozen
    running.stop()


@pytest.fixture
def rig(server):
    devices = Rig(server)
    portaudio.rescan()
    yield devices
    devices.close()


@pytest.fixture
def engines():
    """`engines(source, **setup)` is an open Engine, which is closed after the test."""
    opened = []

    def start(source, **setup):
        opened.append(Engine(Setup(source, **setup)))
        opened[-1].open(source)
        return opened[-1]

    yield start
    for engine in opened:
        engine.close()


@pytest.fixture
def live(rig, engines):
    """`live(**setup)` listens on the rig, and returns once the gentle start is over."""

    def start(source=None, **setup):
        wiring = {"input": "mics", "output": "phones", "confirmed": True} | (source or {})
        engine = engines(Source(**wiring), **setup)
        wait_until(lambda: engine.status.elapsed_s > 1.1)
        return engine

    return start


@pytest.fixture
def no_devices(monkeypatch):
    monkeypatch.setattr("cocktail_listener.app.live.routing.list_devices", list)


@pytest.fixture(scope="session")
def talkers(clips, spatialise):
    """Two talkers at 48 kHz, to the left and to the right, for 4 s."""
    return [
        spatialise(clip, azimuth, RATE)[: 4 * RATE]
        for clip, azimuth in zip(clips[:2], (45, -45), strict=True)
    ]


@pytest.fixture(scope="session")
def scene_file(talkers, tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "scene.wav"
    soundfile.write(path, sum(talkers), RATE, "FLOAT")
    return path

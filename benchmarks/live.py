"""Callback time, dropouts, memory and latency over a live run with the window open.

    xvfb-run -a python benchmarks/live.py --seconds 600 --targets 4

The listener and an empty compiled callback run simultaneously, each on its own JACK dummy server,
since a server reports an xrun to all of its clients. The dummy driver's inputs are silent, so a
timing wrapper around the callback feeds it the demo in a loop. Linux only.
"""

import ctypes
import multiprocessing
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import numba
import numpy as np
import soxr
import typer
from PyQt6.QtCore import QEventLoop, QTimer
from scipy.signal import correlate

from cocktail_listener.app.gui.qt_startup import start_qt
from cocktail_listener.app.gui.window import Window
from cocktail_listener.app.live.callback import SIGNATURE, XRUN_FLAGS, Callback
from cocktail_listener.app.live.portaudio import rescan_devices
from cocktail_listener.app.live.routing import Route, resolve_route
from cocktail_listener.app.live.settings import Settings
from cocktail_listener.app.live.source import Setup, Source
from cocktail_listener.app.live.stream import DeviceStream
from cocktail_listener.assets import DEFAULT_EXTRACTOR, DEMO
from cocktail_listener.dsp.formats.audio_reader import read_audio
from cocktail_listener.dsp.jit.state_pointer import load_state, pack_state, view_as_matrix

SAMPLE_RATE, PERIOD_FRAMES = 48_000, 128
SOURCE = Source(input="system", output="system", confirmed=True)
TARGET_AZIMUTHS = (0.0, 40.0, -40.0, 80.0, -80.0, 20.0)
AUDIOGRAM = "frequency,left,right\n250,20,25\n1000,35,40\n4000,60,65\n"
CLOCK_IDS = (time.CLOCK_THREAD_CPUTIME_ID, time.CLOCK_MONOTONIC)
CALL_COUNT, DROPOUT_COUNT = range(2)
CORRELATION_WINDOW_S = 4


class ResourceSample(NamedTuple):
    memory_mb: float
    analysis_lag_ms: float


class TimedCallback:
    """Substitutes for a `Callback`, and times each call of the wrapped function."""

    def __init__(self, address: int, user_data: int, duration_s: float) -> None:
        demo, sample_rate = read_audio(DEMO)
        demo = soxr.resample(demo, sample_rate, SAMPLE_RATE)
        self._input = demo[: len(demo) // PERIOD_FRAMES * PERIOD_FRAMES]
        self._output = np.ones_like(self._input)  # ones, so that the pages are resident at once
        max_call_count = round(1.2 * duration_s * SAMPLE_RATE / PERIOD_FRAMES)
        self.durations_ns = np.ones((max_call_count, len(CLOCK_IDS)), np.int64)
        self.counters, timespec = np.zeros((2, 2), np.int64)
        blocks = (audio.reshape(-1, PERIOD_FRAMES, 2) for audio in (self._input, self._output))
        self.user_data = pack_state((*blocks, self.durations_ns, self.counters, timespec))
        self.function = compile_wrapper(self.user_data.type_key, address, user_data)

    @property
    def frame_count(self) -> int:
        return int(self.counters[CALL_COUNT]) * PERIOD_FRAMES

    def measure_latency_ms(self) -> float:
        """Cross-correlate the callback's most recent input and output."""
        end = self.frame_count
        indices = np.arange(end - CORRELATION_WINDOW_S * SAMPLE_RATE, end) % len(self._input)
        # Differencing emphasises high frequencies, where the fitting's group delay is smallest.
        late, early = (np.diff(audio[indices, 0], 2) for audio in (self._output, self._input))
        return 1000 * (correlate(late, early).argmax() - len(early) + 1) / SAMPLE_RATE


def compile_wrapper(type_key: str, address: int, user_data: int) -> Any:
    pointer, ulong = ctypes.c_void_p, ctypes.c_ulong
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer, ulong, pointer, ulong, pointer)
    wrapped, clock_gettime = prototype(address), ctypes.CDLL(None).clock_gettime
    clock_gettime.argtypes = ctypes.c_int, pointer

    def wrapper(_input: Any, output: Any, frames: int, times: Any, flags: int, data: Any) -> int:
        inputs, outputs, durations_ns, counters, timespec = load_state(data, type_key)
        index = counters[CALL_COUNT] % len(inputs)
        duration_ns = durations_ns[counters[CALL_COUNT] % len(durations_ns)]
        for clock in range(len(CLOCK_IDS)):
            clock_gettime(CLOCK_IDS[clock], timespec.ctypes.data)
            duration_ns[clock] = -(timespec[0] * 10**9 + timespec[1])
        wrapped(
            inputs[index].ctypes.data, outputs[index].ctypes.data, frames, times, flags, user_data
        )
        for clock in range(len(CLOCK_IDS)):
            clock_gettime(CLOCK_IDS[clock], timespec.ctypes.data)
            duration_ns[clock] += timespec[0] * 10**9 + timespec[1]
        view_as_matrix(output, frames, 2).fill(np.float32(0))
        counters[DROPOUT_COUNT] += flags & XRUN_FLAGS != 0
        counters[CALL_COUNT] += 1
        return 0

    return numba.cfunc(SIGNATURE, _nrt=False)(wrapper)


@contextmanager
def run_jack_server() -> Iterator[None]:
    name = os.environ["JACK_DEFAULT_SERVER"] = f"cocktail-{os.getpid()}"
    os.environ["JACK_NO_AUDIO_RESERVATION"] = "1"
    no_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = f"jackd --name {name} -d dummy -r {SAMPLE_RATE} -p {PERIOD_FRAMES}".split()
    with subprocess.Popen(command, **no_output) as server:
        try:
            subprocess.run(["jack_wait", "--wait", "--timeout", "30"], check=True, **no_output)
            yield
        finally:
            os.environ["JACK_DEFAULT_SERVER"] = f"{name}-absent"
            rescan_devices()  # disconnects PortAudio, which would hang if the server stopped first
            server.terminate()


def run_empty_callback(duration_s: float, connection: Connection) -> None:
    """Reply to each of three messages (ready, start and end) with the dropout count."""
    empty = numba.cfunc(SIGNATURE)(lambda inputs, outputs, frames, times, flags, data: 0)
    with run_jack_server():
        timed = TimedCallback(empty.address, 0, duration_s)
        stream = DeviceStream(timed, SAMPLE_RATE, resolve_route(SOURCE, Settings()))
        stream.start()
        for _ in range(3):
            connection.recv()
            connection.send(int(timed.counters[DROPOUT_COUNT]))
        stream.close()


def query_dropout_count(connection: Connection) -> int:
    connection.send(None)
    return connection.recv()


def run_event_loop(duration_s: float) -> None:
    QTimer.singleShot(round(1000 * duration_s), (loop := QEventLoop()).quit)
    loop.exec()


def sample_resources(window: Window) -> ResourceSample:
    page_count = int(Path("/proc/self/statm").read_text().split()[1])
    lag_s = window.controller.status.elapsed_s - window.controller.engine.scene.time
    return ResourceSample(page_count * os.sysconf("SC_PAGE_SIZE") / 1e6, 1000 * lag_s)


def measure_run(window: Window, timed: TimedCallback, baseline: Connection, seconds: int) -> None:
    def count_dropouts() -> np.ndarray:
        return np.array([timed.counters[DROPOUT_COUNT], query_dropout_count(baseline)])

    initial_latency_ms, initial_counts = timed.measure_latency_ms(), count_dropouts()
    deadline, samples = time.monotonic() + seconds, []
    while time.monotonic() < deadline:
        run_event_loop(1)
        samples.append(sample_resources(window))
    dropout_count, baseline_count = count_dropouts() - initial_counts
    final_latency_ms, status = timed.measure_latency_ms(), window.controller.status
    loads = timed.durations_ns[: timed.counters[CALL_COUNT]] * 1e-9 * SAMPLE_RATE / PERIOD_FRAMES

    print(f"load average {os.getloadavg()[0]:.1f} on {os.process_cpu_count()} cores")
    print(f"dropouts: {dropout_count}, and {baseline_count} for an empty callback")
    for name, load in zip(("CPU", "elapsed"), loads.T, strict=True):
        print(
            f"{name} time of {len(load)} callbacks: mean {load.mean():.1%} of the period, "
            f"99.9th percentile {np.percentile(load, 99.9):.1%}"
        )
    print(
        f"latency: {initial_latency_ms:.2f} ms at the start, {final_latency_ms:.2f} ms at the end"
    )
    medians = np.array([np.median(part, axis=0) for part in np.array_split(samples, 5)])
    for name, values in zip(("memory, MB", "analysis lag, ms"), medians.T, strict=True):
        print(f"{name}, in each fifth of the run:", *(f"{value:.0f}" for value in values))
    print(f"analysis skipped: {status.skipped_s:.1f} s; failure: {status.failure}")


def main(seconds: int = 600, targets: int = 4, extractor: str = DEFAULT_EXTRACTOR) -> None:
    """Attend TARGETS fixed azimuths, or the conversation for 0, with a fitting and a recording."""
    timed_callbacks: list[TimedCallback] = []

    def create_timed_stream(callback: Callback, sample_rate: int, route: Route) -> DeviceStream:
        addresses = callback.function.address, callback.user_data.address
        timed_callbacks.append(TimedCallback(*addresses, seconds))
        return DeviceStream(timed_callbacks[0], sample_rate, route)

    context = multiprocessing.get_context("spawn")
    baseline, child_connection = context.Pipe()
    context.Process(target=run_empty_callback, args=(seconds, child_connection)).start()
    child_connection.close()
    query_dropout_count(baseline)  # waits, since servers that start simultaneously can fail
    start_qt()
    with (
        TemporaryDirectory() as directory,
        run_jack_server(),
        patch("cocktail_listener.app.live.stream_session.DeviceStream", create_timed_stream),
    ):
        os.environ["XDG_CONFIG_HOME"] = directory  # leaves the user's settings unchanged
        (audiogram := Path(directory, "ears.csv")).write_text(AUDIOGRAM)
        files = {"audiogram": audiogram, "record": Path(directory, "input.wav")}
        window = Window(Setup(SOURCE, TARGET_AZIMUTHS[:targets], extractor=extractor, **files))
        window.show()
        try:
            while window.controller.status.elapsed_s < CORRELATION_WINDOW_S + 2:
                if not (window.controller.pending_job_count or window.controller.listener):
                    raise SystemExit(window.toast.label.text())
                run_event_loop(0.1)
            print(f"{seconds} s at {SAMPLE_RATE} Hz and {PERIOD_FRAMES} frames, {targets} targets")
            measure_run(window, timed_callbacks[0], baseline, seconds)
        finally:
            window.close()


if __name__ == "__main__":
    typer.run(main)

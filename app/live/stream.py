"""The drivers of the audio callback: a PortAudio stream, or a timer when there is no device."""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Thread
from types import ModuleType
from typing import Protocol

from ...dsp.arrays import zeros_float32
from ...dsp.errors import InputError
from .callback import Callback
from .devices import JACK, WASAPI
from .portaudio import CLOSE_TIMEOUT_S, abandon_portaudio, call_portaudio
from .routing import Route

# Consecutive polls with no callback, after which a stream that reports itself active is dead.
MAX_STALLED_POLLS = 15
MAX_STARTUP_POLLS = 60  # a wireless device takes seconds to start

PA_INVALID_SAMPLE_RATE, PA_DEVICE_UNAVAILABLE = -9997, -9985  # PaErrorCode

TIMER_PERIOD_S = 0.02
MAX_TIMER_BACKLOG_S = 0.2  # after a longer stall the timer drops the missed periods
LOAD_SMOOTHING = 0.1  # one-pole coefficient per period


class Stream(Protocol):
    latency_s: float  # of the devices and their buffers
    load: float  # the fraction of each period that the callback takes

    def start(self) -> None: ...

    def poll(self) -> None:
        """Call at 10 Hz. Raises InputError if the stream has died."""

    def close(self) -> None:
        """Idempotent, and bounded by a timeout."""


class DeviceStream:
    """A PortAudio stream that calls the compiled callback directly."""

    def __init__(self, callback: Callback, sample_rate: int, route: Route) -> None:
        self.latency_s = self.load = 0.0
        self._callback, self._sample_rate = callback, sample_rate
        self._endpoints = [endpoint for endpoint in (route.input, route.output) if endpoint]
        self._device_labels = " and ".join(
            dict.fromkeys(endpoint.device.label for endpoint in self._endpoints)
        )
        self._polled_frame_count = self._stalled_poll_count = 0
        self._closed = False
        self._lock = Lock()
        self._call_and_explain(self._open)

    def start(self) -> None:
        self._call_and_explain(lambda _: self._stream.start())

    def poll(self) -> None:
        """PortAudio signals nothing when its server dies, and some devices just stop calling."""
        with self._lock:
            if self._closed or (call_portaudio(self._poll_active) and not self._poll_stalled()):
                return
            self._closed = True
            abandon_portaudio(self)
        raise InputError(
            f"Lost {self._device_labels}: it was unplugged, or the sound server stopped."
        )

    def close(self) -> None:
        with self._lock, suppress(InputError):
            if not self._closed:
                self._closed = True
                call_portaudio(lambda _: self._stream.close(), CLOSE_TIMEOUT_S)

    def _open(self, sounddevice: ModuleType) -> None:
        first, last = self._endpoints[0], self._endpoints[-1]
        is_duplex, host_api = len(self._endpoints) == 2, first.device.host_api
        # Without conversion, WASAPI rejects an input and an output whose sample rates differ.
        extra_settings = (
            sounddevice.WasapiSettings(auto_convert=True) if host_api == WASAPI else None
        )
        self._stream = sounddevice._StreamBase(  # the public classes take only Python callbacks
            kind="duplex" if is_duplex else "output",
            samplerate=self._sample_rate,
            device=(first.device.index, last.device.index),
            channels=(first.channel_count, last.channel_count),
            dtype="float32",
            latency="low" if is_duplex else "high",
            extra_settings=extra_settings,
            callback=self._callback.function.address,
            userdata=sounddevice._ffi.cast("void *", self._callback.user_data.address),
        )
        if host_api == JACK:
            # PortAudio's stream latency subtracts a period from each port's, and can underflow.
            input_info, output_info = (
                sounddevice.query_devices(endpoint.device.index) for endpoint in (first, last)
            )
            self.latency_s = output_info["default_low_output_latency"]
            self.latency_s += input_info["default_low_input_latency"] if is_duplex else 0
        else:
            self.latency_s = sum(self._stream.latency) if is_duplex else self._stream.latency

    def _poll_active(self, sounddevice: ModuleType) -> bool:
        try:
            self.load = self._stream.cpu_load
            return self._stream.active
        except sounddevice.PortAudioError:
            return False

    def _poll_stalled(self) -> bool:
        frame_count = self._callback.frame_count
        is_stalled = frame_count == self._polled_frame_count
        self._stalled_poll_count = self._stalled_poll_count + 1 if is_stalled else 0
        self._polled_frame_count = frame_count
        return self._stalled_poll_count >= (MAX_STALLED_POLLS if frame_count else MAX_STARTUP_POLLS)

    def _call_and_explain(self, function: Callable[[ModuleType], None]) -> None:
        """Call PortAudio, and convert its error to an InputError that names the cause."""

        def call(sounddevice: ModuleType) -> None:
            try:
                function(sounddevice)
            except sounddevice.PortAudioError as error:
                raise self._make_open_error(*error.args[:2]) from error

        call_portaudio(call)

    def _make_open_error(self, message: str, error_code: int = 0) -> InputError:
        advice = {
            PA_INVALID_SAMPLE_RATE: f" Both devices must support {self._sample_rate} Hz.",
            PA_DEVICE_UNAVAILABLE: " Is another program using it?",
        }.get(error_code, "")
        cause = message.rpartition(": ")[2]
        return InputError(f"Cannot open {self._device_labels}: {cause}.{advice}")


class TimerStream:
    """Runs the callback in real time on a thread, and discards its output."""

    def __init__(self, callback: Callback, sample_rate: int) -> None:
        self.latency_s = self.load = 0.0
        self._callback, self._sample_rate = callback, sample_rate
        self._closing = Event()
        self._thread = Thread(target=self._run, name="timer", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def poll(self) -> None:
        """A timer cannot fail."""

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        function, user_data = self._callback.function.ctypes, self._callback.user_data.address
        frame_count = round(TIMER_PERIOD_S * self._sample_rate)
        period_s = frame_count / self._sample_rate
        output = zeros_float32(frame_count, self._callback.output_channel_count)
        output_pointer = output.ctypes.data_as(function.argtypes[1])
        deadline = time.monotonic()
        while not self._closing.wait(deadline - time.monotonic()):
            start_time = time.thread_time()
            function(None, output_pointer, frame_count, None, 0, user_data)
            load = (time.thread_time() - start_time) / period_s
            self.load += LOAD_SMOOTHING * (load - self.load)
            deadline = max(deadline + period_s, time.monotonic() - MAX_TIMER_BACKLOG_S)

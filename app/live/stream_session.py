"""One playing source: its stream, and the analysis, I/O and feedback-control threads.

The I/O thread reads the file, writes the recordings and polls the stream, so that slow analysis
delays none of those. The audio callback waits for no thread.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Event, Thread

from ...assets import DEMO
from ...dsp.constants import FRAME_S
from ...dsp.errors import InputError
from ...dsp.formats.audio_reader import AudioReader, open_stereo_audio
from ...dsp.realtime.meters import get_peaks_db
from ..events import EventLog
from ..listener import Listener
from ..scene import Scene
from .callback import Callback
from .file_player import FilePlayer
from .monitor import Monitor
from .recorder import Recorder
from .routing import Route
from .source import Source, StreamDirection
from .status import Status, collect_problems
from .stream import DeviceStream, Stream, TimerStream

ANALYSIS_PERIOD_S = FRAME_S / 4
IO_PERIOD_S = 0.1
FEEDBACK_PERIOD_S = 0.02
WARM_UP_S = 2  # of the demo: enough to detect a talker, so that every stage runs


class StreamSession:
    """Call `open_devices`, then `start`, and in every case `close`."""

    def __init__(
        self, listener: Listener, source: Source, route: Route, reader: AudioReader | None
    ) -> None:
        """Compiles the kernels if necessary, but opens no device."""
        _warm_up_analysis()
        sample_rate = listener.rate
        self.listener, self.source, self.route = listener, source, route
        self.callback = Callback(listener.audio_chain, route)
        queue = self.callback.playback_queue
        self.file_player = FilePlayer(reader, source, queue, sample_rate) if reader else None
        self.recorders: dict[StreamDirection, Recorder] = {
            "input": Recorder(listener.audio_chain.ring, sample_rate),
            "output": Recorder(listener.audio_chain.output_ring, sample_rate),
        }
        self.failure: str | None = None
        self._stream: Stream = TimerStream(self.callback, sample_rate)
        self._monitor = Monitor(self.callback, listener, is_live=reader is None)
        self._event_log: EventLog | None = None
        self._event_log_error: str | None = None
        self._published_scene: Scene | None = None
        self._stopping = Event()
        self._threads: list[Thread] = []

    def open_devices(self) -> None:
        """If the output cannot be opened, a file plays silently unless that output was named."""
        try:
            if self.route.output:
                self._stream = DeviceStream(self.callback, self.listener.rate, self.route)
        except InputError as error:
            if self.route.input or self.source.output:
                raise
            self.route = Route(no_output_reason=str(error))

    def start(self, on_scene: Callable[[Scene], None], events_path: Path | None) -> None:
        """Start the stream. The analysis thread calls `on_scene` with each new scene."""
        self._event_log = EventLog(events_path) if events_path else None
        self.listener.audio_chain.fade_in()
        self._run_analysis(on_scene)  # so that the first sample is already steered
        self._stream.start()
        self._start_thread("analysis", lambda: self._run_analysis(on_scene), ANALYSIS_PERIOD_S)
        self._start_thread("io", self._run_io, IO_PERIOD_S)
        if feedback := self.callback.feedback:
            self._start_thread("feedback", feedback.update, FEEDBACK_PERIOD_S)

    def close(self) -> None:
        self._stopping.set()
        self._stream.close()
        for thread in self._threads:
            thread.join()
        self._stop_recorders()
        if self._event_log:
            self._event_log.close()
        if self.file_player:
            self.file_player.close()

    @property
    def stopped(self) -> bool:
        return self._stopping.is_set()

    @property
    def scene(self) -> Scene:
        scene = self.listener.scene
        # Dual mono would otherwise appear as a talker straight ahead.
        return replace(scene, talkers=()) if self.listener.channel_state.fault else scene

    @property
    def resolved_source(self) -> Source:
        source = self.source
        if endpoint := self.route.input:
            channels, swap_ears = endpoint.channel_map.channels, endpoint.channel_map.swap_ears
            label = endpoint.device.label
            source = replace(source, input=label, channels=channels, swap_ears=swap_ears)
        if endpoint := self.route.output:
            channels = endpoint.channel_map.channels
            source = replace(source, output=endpoint.device.label, output_channels=channels)
        if self.file_player:
            source = replace(source, loop=self.file_player.transport.loop)
        return source

    @property
    def status(self) -> Status:
        no_output_reason, feedback = self.route.no_output_reason, self.callback.feedback
        problems = collect_problems(
            *(("recording", recorder.error_message) for recorder in self.recorders.values()),
            ("events", self._event_log_error),
            ("no output", no_output_reason and f"Playing silently. {no_output_reason}"),
            ("file", self.file_player.warning if self.file_player else None),
        )
        input_peaks_db, output_peaks_db = get_peaks_db(self.callback.meters)
        return Status(
            source=self.resolved_source,
            failure=self.failure,
            problems=problems + self._monitor.problems,
            transport=self.file_player.transport if self.file_player else None,
            sample_rate=self.listener.rate,
            elapsed_s=self.callback.frame_count / self.listener.rate,
            latency_ms=self._latency_ms,
            load=self._stream.load,
            dropout_count=self.callback.dropout_count,
            skipped_s=self.listener.skipped_frames * FRAME_S,
            input_peaks_db=input_peaks_db,
            output_peaks_db=output_peaks_db,
            recordings={side: path for side, each in self.recorders.items() if (path := each.path)},
            feedback_latency_ms=feedback.latency_ms if feedback else None,
        )

    @property
    def _latency_ms(self) -> float:
        return 1000 * (self._stream.latency_s + self.listener.delay / self.listener.rate)

    def _start_thread(self, name: str, step: Callable[[], None], period_s: float) -> None:
        def run_loop() -> None:
            try:
                while not self._stopping.wait(period_s):
                    step()
            except InputError as error:
                self._stop_on_failure(str(error))
            except Exception as error:
                logging.getLogger(__name__).exception("The %s thread failed.", name)
                self._stop_on_failure(f"Listening stopped on an internal error: {error!r}")

        self._threads.append(Thread(target=run_loop, name=name, daemon=True))
        self._threads[-1].start()

    def _run_analysis(self, on_scene: Callable[[Scene], None]) -> None:
        self.listener.analyse_pending_frames()
        if self.listener.scene is self._published_scene:
            return
        self._published_scene, scene = self.listener.scene, self.scene
        on_scene(scene)
        try:
            if self._event_log and not self._event_log_error:
                self._event_log.write(scene, self.listener)
        except InputError as error:
            self._event_log_error = f"The event log has stopped. {error}"

    def _run_io(self) -> None:
        if self.file_player:
            self.file_player.fill_queue()
        for recorder in self.recorders.values():
            recorder.write_pending_frames()
        self._monitor.update(self._latency_ms)
        self._stream.poll()

    def _stop_recorders(self) -> None:
        for recorder in self.recorders.values():
            recorder.stop()

    def _stop_on_failure(self, message: str) -> None:
        """Silence the output permanently: the callback may still run, with nothing steering it."""
        self._stopping.set()
        self.listener.audio_chain.silence()
        self._stop_recorders()
        self.failure = message


@cache
def _warm_up_analysis() -> None:
    """Compile or load the analysis kernels before the stream starts, so no frame is skipped."""
    with open_stereo_audio(DEMO) as demo:
        Listener(demo.sample_rate).process(demo.read(WARM_UP_S * demo.sample_rate))

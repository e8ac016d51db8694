"""The window's frame rate and painting time, and whether the live analysis skips frames.

    xvfb-run -a -s "-screen 0 1920x1080x24" python benchmarks/window.py [FILE]

The default is the demo. Any other file is also diarised in the background during the measurement.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer
from PyQt6.QtCore import QEvent, QEventLoop, QObject, QTimer
from PyQt6.QtWidgets import QWidget

from cocktail_listener.app.gui.qt_startup import start_qt
from cocktail_listener.app.gui.window import Window
from cocktail_listener.app.live.source import Setup, Source
from cocktail_listener.assets import DEMO
from cocktail_listener.dsp.constants import FRAME_S


class PaintLog(QObject):
    """Records the time of each paint event of a widget."""

    def __init__(self, widget: QWidget) -> None:
        super().__init__(widget)
        self.times_s: list[float] = []
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            self.times_s.append(time.perf_counter())
        return False


def run_event_loop(duration_s: float) -> None:
    QTimer.singleShot(round(1000 * duration_s), (loop := QEventLoop()).quit)
    loop.exec()


def measure_window(window: Window, duration_s: float) -> None:
    controller = window.controller
    while not (window.scene and window.scene.talkers):
        if not (controller.pending_job_count or controller.listener):
            raise SystemExit(window.toast.label.text())
        run_event_loop(0.1)
    room_log, image_log = PaintLog(window.room.view), PaintLog(window.image.heatmap.viewport())
    clocks = time.perf_counter, time.thread_time, time.process_time
    start_times_s = np.array([clock() for clock in clocks])
    run_event_loop(duration_s)
    elapsed_s, gui_cpu_s, total_cpu_s = [clock() for clock in clocks] - start_times_s
    frame_count, gaps_ms = len(room_log.times_s), 1000 * np.diff(room_log.times_s)
    print(f"size                 {window.width()} by {window.height()}")
    print(f"frames per second    {frame_count / elapsed_s:.1f}")
    print(f"frame interval       median {np.median(gaps_ms):.0f} ms, max {max(gaps_ms):.0f} ms")
    print(f"images per second    {len(image_log.times_s) / elapsed_s:.1f} of {1 / FRAME_S}")
    print(f"analysis skipped     {controller.status.skipped_s:.2f} s of {elapsed_s:.0f} s")
    print(f"GUI thread           {1000 * gui_cpu_s / frame_count:.1f} ms per frame")
    print(f"whole process        {total_cpu_s / elapsed_s:.0%} of a core")


def main(
    file: Annotated[Path, typer.Argument()] = DEMO,
    seconds: float = 15,
    size: Annotated[tuple[int, int], typer.Option(metavar="WIDTH HEIGHT")] = (1280, 720),
) -> None:
    start_qt()
    with TemporaryDirectory() as voice_directory:
        window = Window(Setup(Source(file, loop=True), voices=Path(voice_directory)))
        window.resize(*size)
        window.show()
        try:
            measure_window(window, seconds)
        finally:
            window.close()
            window.wait_for_jobs()


if __name__ == "__main__":
    typer.run(main)

"""The window. It reads scenes and sends commands, and contains no signal processing."""

import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from .qt_startup import start_qt

if TYPE_CHECKING:
    from ..live.source import Setup
    from ..offline.segments import Diarisation
    from .summary_plot import SummaryPlot

STOP_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")  # Windows has no SIGHUP


def show_window(setup: Setup) -> None:
    """Open the window, start the engine in the background, and return once the window closes."""
    application = start_qt()
    from PyQt6.QtCore import QTimer

    from .window import Window

    window = Window(setup)
    # With the default hook, PyQt aborts the process on an exception in a slot.
    sys.excepthook = lambda _type, error, _traceback: window.controller.report_error(error)
    stop_signals = [
        number
        for number in signal.Signals
        if number.name in STOP_SIGNAL_NAMES and signal.getsignal(number) != signal.SIG_IGN
    ]
    for number in stop_signals:
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    window.show()
    application.exec()
    for number in (signal.SIGINT, signal.SIGTERM):  # a closing terminal may repeat SIGHUP
        signal.signal(number, signal.SIG_DFL)
    if window.controller.pending_job_count:
        with suppress(OSError):  # the terminal may have closed
            print("Finishing pending work. Ctrl-C stops at once.", file=sys.stderr)
    window.wait_for_jobs()


def create_summary_plot(title: str, diarisation: Diarisation | None = None) -> SummaryPlot:
    """Return a `SummaryPlot` of a recording. It needs no display."""
    start_qt(offscreen=True)
    from .summary_plot import SummaryPlot

    return SummaryPlot(title, diarisation)

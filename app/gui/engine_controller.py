"""The window's interface to the engine. Calls that may block run on a worker thread."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from PyQt6.QtCore import QObject, Qt, pyqtSignal

from ...dsp.errors import InputError
from ..live.source import Setup, Source
from ..live.status import Status
from ..live.targets import toggle_target
from ..scene import AttentionTarget, Talker
from .formatting import format_sentence

if TYPE_CHECKING:
    from ..listener import Listener
    from ..live.engine import Engine
    from ..voices import Voice

STARTUP_MESSAGE = "Getting ready. The first start compiles the listener, and takes the longest."


class EngineController(QObject):
    """Commands are ignored until the engine and its listener exist."""

    busy = pyqtSignal(str)  # a description of the job
    idle = pyqtSignal()
    failed = pyqtSignal(str)  # a message for the user
    _job_finished = pyqtSignal(object, object)  # the future and its result callback

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup
        self.engine: Engine | None = None  # created by the first job
        self.pending_job_count = 0
        self._closed = False
        self._executor = ThreadPoolExecutor(1, "controller")
        self._job_finished.connect(self._handle_result, Qt.ConnectionType.QueuedConnection)

    @property
    def listener(self) -> Listener | None:
        return self.engine.listener if self.engine else None

    @property
    def status(self) -> Status:
        return self.engine.status if self.engine else Status()

    # Immediate commands.

    def run_command(self, command: Callable[[Engine], object]) -> None:
        """Run a non-blocking engine call, and report its InputError."""
        try:
            if self.engine:
                command(self.engine)
        except InputError as error:
            self.report_error(error)

    def attend(self, targets: AttentionTarget | Iterable[AttentionTarget] | None) -> None:
        self._run_listener_command(lambda listener: listener.attend(targets))

    def toggle_target(self, target: Talker | float) -> None:
        """Add `target` to what is passed now, or remove it."""
        self._run_listener_command(lambda listener: toggle_target(listener, target))

    def set_gain(self, talker: Talker, gain_db: float) -> None:
        self._run_listener_command(lambda listener: listener.set_gain(talker, gain_db))

    def clear_gains(self) -> None:
        self._run_listener_command(lambda listener: listener.clear_gains())

    def set_focus(self, focus: float) -> None:
        if listener := self.listener:
            listener.focus = focus

    def set_bypass(self, bypass: bool) -> None:
        if listener := self.listener:
            listener.bypass = bypass

    def set_image_of_input(self, image_of_input: bool) -> None:
        if listener := self.listener:
            listener.image_of_input = image_of_input

    def set_voices(self, voices: Iterable[Voice]) -> None:
        if listener := self.listener:
            listener.voices = voices

    # Jobs.

    def open_source(self, source: Source) -> None:
        name = source.file.name if source.file else "the live input"
        message = f"Opening {name}" if self.listener else STARTUP_MESSAGE
        self.submit_job(lambda: self.get_or_create_engine().open(source), message=message)

    def submit_job[Result](
        self,
        job: Callable[[], Result],
        on_result: Callable[[Result], object] = lambda result: None,
        message: str = "",
    ) -> None:
        """Queue `job`. If it succeeds, `on_result` is called on the GUI thread."""
        if self._closed:
            return
        self.pending_job_count += 1
        if message:
            self.busy.emit(message)
        future = self._executor.submit(job)
        future.add_done_callback(lambda _: self._job_finished.emit(future, on_result))

    def get_or_create_engine(self) -> Engine:
        """For jobs only: the first call imports numba."""
        if self.engine is None:
            from ..live.engine import Engine

            self.engine = Engine(self.setup)
            if self._closed:
                self.engine.close()
        return self.engine

    def report_error(self, error: BaseException) -> None:
        if isinstance(error, InputError):
            self.failed.emit(format_sentence(str(error)))
        else:
            logging.getLogger(__name__).error("Internal error in the window.", exc_info=error)
            self.failed.emit(f"That failed on an internal error: {error!r}")

    def close(self) -> None:
        """Stop the engine. Queued jobs still run, since one may be saving a voice."""
        self._closed = True
        self.run_command(lambda engine: engine.close())

    def wait_for_jobs(self) -> None:
        self._executor.shutdown()

    def _run_listener_command(self, command: Callable[[Listener], object]) -> None:
        self.run_command(lambda engine: engine.listener and command(engine.listener))

    def _handle_result[Result](
        self, future: Future[Result], on_result: Callable[[Result], object]
    ) -> None:
        self.pending_job_count -= 1
        if self._closed:
            return
        if not self.pending_job_count:
            self.idle.emit()
        if error := future.exception():
            self.report_error(error)
        else:
            on_result(future.result())

"""Runs a function in a child process, so that it cannot take the GIL from the live analysis.

The parent writes the pickled function to the child's stdin. The child writes pickled `Progress`
messages to its stdout, and then the return value or the exception. `multiprocessing` is not used,
since it puts the working directory on the child's import path and imports `__main__` again.
"""

import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import redirect_stdout
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from ...dsp.errors import InputError

if TYPE_CHECKING:
    from ..offline.source import ProgressCallback

COMMAND = (sys.executable, "-P", "-c", f"from {__name__} import serve_job; serve_job()")


class Progress(NamedTuple):
    stage: str = "Starting"
    fraction: float = 0.0  # of the stage


class SubprocessJob:
    """One thread calls `run`. Any thread may call `cancel` and read the attributes."""

    def __init__(self) -> None:
        self.progress = Progress()
        self.is_cancelled = False
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = Lock()

    def run[Result](self, function: Callable[[ProgressCallback], Result]) -> Result:
        """Return `function(on_progress)`, or raise its exception, or CancelledError."""
        try:
            with self._start_process() as process:
                assert process.stdin and process.stdout
                with process.stdin as pipe:
                    pipe.write(pickle.dumps(function))
                while isinstance(message := pickle.load(process.stdout), Progress):
                    self.progress = message
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            if self.is_cancelled:
                raise CancelledError from error
            raise InputError("The background process ended unexpectedly.") from error
        if isinstance(message, Exception):
            raise message
        return message

    def cancel(self) -> None:
        with self._lock:
            self.is_cancelled = True
            if self._process:
                self._process.kill()

    def _start_process(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self.is_cancelled:
                raise CancelledError
            # In its own session, the child does not receive the terminal's Ctrl-C.
            self._process = subprocess.Popen(
                COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
            return self._process


def serve_job() -> None:
    """The child's entry point. It exits with BrokenPipeError if the parent has died."""
    pipe = sys.stdout.buffer

    def send_message(message: object) -> None:
        pipe.write(pickle.dumps(message))
        pipe.flush()

    def send_progress(stage: str, fraction: float) -> None:
        send_message(Progress(stage, fraction))

    with redirect_stdout(sys.stderr):  # a user's processor may print
        try:
            send_message(pickle.load(sys.stdin.buffer)(send_progress))
        except Exception as error:
            error.add_note(traceback.format_exc())
            send_message(error)

"""The one thread that calls PortAudio.

WASAPI and ASIO need COM on the thread that opens a stream, and PortAudio initialises COM only on
the thread that calls `Pa_Initialize`. Every call therefore goes through `call_portaudio`. The
thread is a daemon, not an executor's, because a call blocks forever once a JACK server has died.
"""

import atexit
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from threading import Thread
from types import ModuleType

from ...dsp.errors import InputError

OPEN_TIMEOUT_S = 30.0  # a device scan or a Bluetooth connection takes seconds
CLOSE_TIMEOUT_S = 2.0  # closing takes milliseconds on a working device
UNUSABLE_MESSAGE = "The sound system was lost. Restart the program to use it."

_pending_calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
_abandoned: list[object] = []  # objects that PortAudio's own threads may still dereference


def call_portaudio[Result](
    function: Callable[[ModuleType], Result], timeout_s: float = OPEN_TIMEOUT_S
) -> Result:
    """Run `function(sounddevice)` on the PortAudio thread, and return its result.

    Raises:
        InputError: PortAudio cannot be loaded, cannot be initialised, or has stopped responding.
    """
    return _call_on_thread(lambda: function(_initialise()), timeout_s)


def rescan_devices() -> None:
    """Reinitialise PortAudio, which enumerates devices only then. No stream may be open."""
    call_portaudio(_terminate, CLOSE_TIMEOUT_S)
    _call_on_thread(_initialise, OPEN_TIMEOUT_S)


def abandon_portaudio(in_use: object) -> None:
    """Reject all further calls, including the one at exit, and keep `in_use` alive."""
    _abandoned.append(in_use)


def _call_on_thread[Result](function: Callable[[], Result], timeout_s: float) -> Result:
    if _abandoned:
        raise InputError(UNUSABLE_MESSAGE)
    future: Future[Result] = Future()

    def run_call() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    _pending_calls.put(run_call)
    try:
        return future.result(timeout_s)
    except TimeoutError:
        abandon_portaudio(function)
        raise InputError(UNUSABLE_MESSAGE) from None


def _initialise() -> ModuleType:
    """Import sounddevice, which initialises PortAudio, or initialise it again after a rescan."""
    try:
        import sounddevice

        if not sounddevice._initialized:
            sounddevice._initialize()
    except OSError as error:
        raise InputError(
            "The PortAudio library is missing. Install it: libportaudio2 on Debian and Ubuntu, "
            "portaudio elsewhere."
        ) from error
    except Exception as error:  # PortAudioError, which a failed import leaves undefined
        raise InputError(f"The sound system is unavailable. {error}") from error
    _replace_exit_handler(sounddevice)
    return sounddevice


@cache
def _replace_exit_handler(sounddevice: ModuleType) -> None:
    """The module's own handler would terminate PortAudio on the main thread, with no timeout."""
    atexit.unregister(sounddevice._exit_handler)
    atexit.register(_terminate_at_exit)


def _terminate(sounddevice: ModuleType) -> None:
    sounddevice._terminate()


def _terminate_at_exit() -> None:
    with suppress(InputError):
        call_portaudio(_terminate, CLOSE_TIMEOUT_S)


def _run_pending_calls() -> None:
    while True:
        _pending_calls.get()()


Thread(target=_run_pending_calls, name="portaudio", daemon=True).start()

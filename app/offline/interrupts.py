"""Keeps Ctrl-C and SIGTERM working during compiled code that may never return."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

SIGNAL_POLL_S = 0.2  # Windows delivers Ctrl-C only between waits


def call_interruptibly[**Parameters, Result](
    function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Result:
    """Call `function` on a daemon thread, and wait for its result.

    Python runs signal handlers only on the main thread, between bytecodes, so a user's processor
    that loops for ever would block them. An interrupted call is abandoned, not stopped. Unlike an
    executor's thread, a daemon thread is not joined at exit.
    """
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    thread = Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(SIGNAL_POLL_S)
    return future.result()

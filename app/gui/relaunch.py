"""Opens the window in a new process, since PortAudio is unusable once a stream has died."""

import pickle
import subprocess
import sys
from dataclasses import replace

from ..live.source import Setup
from . import show_window

# -P keeps the working directory off the import path, where a stray wave.py would be executed.
COMMAND = (sys.executable, "-P", "-m", "cocktail_listener.app.gui.relaunch")


def relaunch_window(setup: Setup) -> None:
    """Pass `setup` on standard input. The user must confirm any new pair of devices again."""
    process = subprocess.Popen(COMMAND, stdin=subprocess.PIPE)
    assert process.stdin is not None
    with process.stdin as pipe:
        pickle.dump(replace(setup, source=replace(setup.source, confirmed=False)), pipe)


if __name__ == "__main__":
    show_window(pickle.load(sys.stdin.buffer))

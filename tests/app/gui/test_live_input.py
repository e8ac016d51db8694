"""The window on a real PortAudio stream, on JACK's dummy driver."""

import subprocess
import sys
from textwrap import dedent

from PyQt6.QtCore import Qt

from cocktail_listener.app.live.source import Source
from cocktail_listener.assets import DEMO


def test_devices_dialog_opens_live_input_muted_until_confirmed(
    loopback, wait_until, open_window, press_key
):
    window = open_window(Source(file=DEMO, output="phones"))
    dialog = window.source_bar.devices_dialog
    press_key(window, Qt.Key.Key_I)
    wait_until(dialog.isVisible)
    dialog.input_box.setCurrentIndex(
        dialog.input_box.findText("mics", Qt.MatchFlag.MatchStartsWith)
    )
    dialog.fields.channels.show_pair((2, 3), 4)
    dialog.fields.rear_channels.show_pair((0, 1), 4)
    dialog.fields.swap_box.click()
    dialog.listen_button.click()
    wait_until(lambda: window.toast.isVisible() and "muted" in window.toast.label.text())
    source = window.controller.status.source
    assert (source.file, source.swap_ears) == (None, True)
    assert (source.channels, source.rear_channels) == ((2, 3), (0, 1))
    assert source.input.startswith("mics")
    assert source.output.startswith("phones")
    assert not window.source_bar.play_action.isEnabled()

    window.toast.accept_action.trigger()
    wait_until(lambda: not window.controller.status.has_problem("unconfirmed"))
    wait_until(lambda: "The input is silent" in window.status_bar.problems_label.text())
    assert not window.toast.isVisible()


def test_window_survives_lost_server_and_relaunches_with_current_setup(disposable_server):
    script = dedent("""
        import os, signal, sys, time
        from cocktail_listener.app.gui import relaunch, start_qt
        application = start_qt(offscreen=True)
        from cocktail_listener.app.gui.window import Window
        from cocktail_listener.app.live.source import Setup, Source

        def wait_until(condition):
            while not condition():
                application.processEvents()
                time.sleep(0.05)

        print_setup = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
        relaunch.COMMAND = (sys.executable, "-c", print_setup)
        window = Window(Setup(Source(input="system", output="system", confirmed=True)))
        window.show()
        wait_until(lambda: window.controller.status.elapsed_s)
        window.controller.set_bypass(True)
        os.kill(int(sys.argv[1]), signal.SIGKILL)
        wait_until(lambda: "Lost system" in window.toast.label.text())
        window.toast.accept_action.trigger()
        wait_until(lambda: not window.isVisible())
    """)
    command = [sys.executable, "-c", script, str(disposable_server.process.pid)]
    setup = subprocess.check_output(command, text=True, timeout=600)
    assert "bypass=True" in setup
    assert "confirmed=False" in setup

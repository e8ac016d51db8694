"""The engine's problems and performance figures."""

from html import escape

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QWidget

from ...live.status import Status
from ..engine_controller import EngineController
from ..formatting import format_sentence
from ..widgets.actions import create_action, create_button
from ..widgets.basic import Label, create_row, set_scaled_size
from ..widgets.toast import Toast, ToastAction

HEIGHT_PX = 30  # two lines of text
VISIBLE_LINE_COUNT = 1.9  # slightly under two, since word wrapping wastes some width


class StatusBar(QWidget):
    restart_requested = pyqtSignal()

    def __init__(self, controller: EngineController, toast: Toast) -> None:
        super().__init__()
        self.setAccessibleName("Status")
        self._controller, self._toast = controller, toast
        self.problems_label, self.figures_label = Label("", "warning", wrap=True), Label("", "hint")
        self._confirm_action = create_action(
            self, "I wear headphones", "H", "Unmute new devices", self._confirm_output
        )
        self._restart_action = create_action(
            self, "Start again", "F5", "Start again if stopped", self.restart_requested.emit
        )
        self._buttons = {
            action: create_button(action) for action in (self._confirm_action, self._restart_action)
        }
        self._toast_text: str | None = None
        self.setLayout(
            create_row(
                (self.problems_label, 1), *self._buttons.values(), self.figures_label, spacing_px=16
            )
        )
        set_scaled_size(self, height_px=HEIGHT_PX)

    def show_status(self, status: Status) -> None:
        texts = [status.failure] if status.failure else [each.text for each in status.problems]
        self._show_problems(list(map(format_sentence, texts)))
        self.figures_label.setText(_format_figures(status) if status.source else "")
        self._restart_action.setEnabled(status.failure is not None)
        self._confirm_action.setEnabled(status.has_problem("unconfirmed") and not status.failure)
        toast_action = None
        for action, button in self._buttons.items():
            button.setVisible(action.isEnabled())
            if action.isEnabled():
                toast_action = ToastAction(action.text(), action.trigger)
        self._update_toast(texts[0] if toast_action else None, toast_action)

    def _show_problems(self, texts: list[str]) -> None:
        label = self.problems_label
        width = int(VISIBLE_LINE_COUNT * label.width())
        elide_mode = Qt.TextElideMode.ElideRight
        label.setText(label.fontMetrics().elidedText(" ".join(texts), elide_mode, width))
        label.setToolTip("".join(f"<p>{escape(text)}</p>" for text in texts))

    def _update_toast(self, text: str | None, action: ToastAction | None) -> None:
        """A problem that silences the output is also shown prominently, once."""
        if text == self._toast_text:
            return
        if text:
            self._toast.show_error(text, action)
        elif self._toast.label.text() == self._toast_text:
            self._toast.hide()
        self._toast_text = text

    def _confirm_output(self) -> None:
        controller = self._controller
        controller.submit_job(lambda: controller.get_or_create_engine().confirm_output())


def _format_figures(status: Status) -> str:
    figures = [
        f"{status.sample_rate / 1000:g} kHz",
        f"latency {status.latency_ms:.1f} ms",
        f"load {status.load:.0%}",
        f"{status.dropout_count} dropout{'' if status.dropout_count == 1 else 's'}",
    ]
    if status.skipped_s:
        figures.append(f"{status.skipped_s:.1f} s not analysed")
    if status.feedback_latency_ms is not None:
        figures.insert(0, f"cancelling feedback ({status.feedback_latency_ms:.0f} ms loop)")
    return "  ·  ".join(figures)

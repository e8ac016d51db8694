"""The layout that the dialogs share."""

from PyQt6.QtWidgets import QDialog, QFormLayout, QPushButton, QWidget

from ..widgets.basic import STRETCH, Label, create_column, create_row


class FormDialog(QDialog):
    """A hint, a form, and a row of buttons whose last is the default."""

    def __init__(self, parent: QWidget, title: str, hint: str, *buttons: QPushButton) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.form = QFormLayout()
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        cancel_button = QPushButton("Cancel")
        cancel_button.clicked.connect(self.reject)
        button_row = create_row(STRETCH, cancel_button, *buttons)
        hint_label = Label(hint, "hint")
        self.setLayout(
            create_column(
                hint_label,
                self.form,
                STRETCH,
                button_row,
                spacing_px=14,
                margins_px=(18, 16, 18, 16),
            )
        )
        buttons[-1].setDefault(True)

"""The enrolled voices in priority order. A voice that is present shows its talker's badge."""

from collections.abc import Mapping, Sequence
from typing import cast

from PyQt6.QtCore import QAbstractItemModel, QPointF, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QIcon, QPainter, QPaintEvent
from PyQt6.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from ...voices import Voice
from ..theme import Theme, Themed
from .painting import draw_badge, draw_disc, render_pixmap

BADGE_PX = 18
VOICE_ROLE = Qt.ItemDataRole.UserRole
PLACEHOLDER_TEXT = (
    "Nobody is enrolled yet.\nName a talker, and the listener\nwill know them next time."
)


class VoiceList(QListWidget, Themed):
    reordered = pyqtSignal()  # by the user

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Voices, the highest priority first")
        self.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._model = cast(QAbstractItemModel, self.model())
        self._model.rowsMoved.connect(self.reordered)
        self._slots: Mapping[str | None, int] = {}
        self.set_theme(self.theme)

    @property
    def current_voice(self) -> Voice | None:
        item = self.currentItem()
        return item.data(VOICE_ROLE) if item else None

    @property
    def names(self) -> list[str]:
        return [item.data(VOICE_ROLE).name for item in self._get_items()]

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        self.setIconSize(QSize(theme.scale_px(BADGE_PX), theme.scale_px(BADGE_PX)))
        self._update_icons()

    def show_voices(self, voices: Sequence[Voice]) -> None:
        index = max(self.currentRow(), 0)
        self.clear()
        for voice in voices:
            item = QListWidgetItem(f"{voice.name} (you)" if voice.wearer else voice.name, self)
            item.setData(VOICE_ROLE, voice)
        self.setCurrentRow(min(index, len(voices) - 1))
        self._update_icons()

    def show_present_voices(self, slots: Mapping[str | None, int]) -> None:
        if slots != self._slots:
            self._slots = slots
            self._update_icons()

    def select_voice(self, name: str) -> None:
        if name in self.names:
            self.setCurrentRow(self.names.index(name))

    def move_current_voice(self, offset: int) -> None:
        old_index, new_index = self.currentRow(), self.currentRow() + offset
        if old_index >= 0 and 0 <= new_index < self.count():
            # Qt's destination is the row before which the moved row is inserted.
            self._model.moveRow(
                self.rootIndex(), old_index, self.rootIndex(), new_index + (new_index > old_index)
            )

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if not self.count():
            with QPainter(self.viewport()) as painter:
                painter.setFont(self.theme.get_font())
                painter.setPen(QColor(self.theme.muted))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, PLACEHOLDER_TEXT)

    def _get_items(self) -> list[QListWidgetItem]:
        return [item for index in range(self.count()) if (item := self.item(index))]

    def _update_icons(self) -> None:
        for item in self._get_items():
            item.setIcon(self._create_icon(self._slots.get(item.data(VOICE_ROLE).name)))

    def _create_icon(self, slot: int | None) -> QIcon:
        radius = self.theme.scale_px(BADGE_PX) / 2

        def draw_icon(painter: QPainter) -> None:
            if slot is None:
                draw_disc(painter, QPointF(radius, radius), radius / 3, self.theme.muted)
            else:
                draw_badge(painter, self.theme, QPointF(radius, radius), radius, slot)

        pixmap = render_pixmap(self, self.iconSize(), "transparent", draw_icon)
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)  # which Qt would otherwise tint
        return icon

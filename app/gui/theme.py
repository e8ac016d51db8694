"""Colours and sizes. Hue identifies a talker, so all other colours are neutral."""

from dataclasses import dataclass
from functools import cache

from PyQt6.QtGui import QColor, QFont, QPalette
from PyQt6.QtWidgets import QLayout, QWidget

TEXT_PX, SMALL_TEXT_PX = 13, 11


@dataclass(frozen=True)
class Theme:
    name: str
    background: str
    card: str
    control: str
    border: str
    muted: str
    foreground: str
    alert: str
    talkers: tuple[str, ...]  # distinct under protanopia, deuteranopia and tritanopia
    scale: float = 1.0

    def scale_px(self, length_px: float) -> int:
        """Convert a length chosen for the default window size to the current size."""
        return round(length_px * self.scale)

    def get_font(self, size_px: float = SMALL_TEXT_PX, *, bold: bool = False) -> QFont:
        return _get_font(self.scale_px(size_px), bold)

    def get_talker_colour(self, slot: int | None) -> str:
        """Return a slot's colour, or a neutral one for None."""
        return self.muted if slot is None else self.talkers[slot % len(self.talkers)]


DARK = Theme(
    name="dark",
    background="#0e1217",
    card="#171c24",
    control="#252d38",
    border="#323c4a",
    muted="#98a5b6",
    foreground="#e9edf2",
    alert="#ff9d87",
    talkers=("#5cb4f5", "#f5a031", "#b5f0d5", "#d9668f", "#8f6ff0", "#f2ea6b"),
)
LIGHT = Theme(
    name="light",
    background="#edf0f4",
    card="#ffffff",
    control="#e0e5ed",
    border="#ccd4df",
    muted="#586577",
    foreground="#18202b",
    alert="#b3261e",
    talkers=("#1672cf", "#c96f00", "#12917d", "#7d1d4f", "#4a22a8", "#5f5a00"),
)
THEMES = {theme.name: theme for theme in (DARK, LIGHT)}


class Themed:
    """Mixin for widgets with colours or sizes that the style sheet cannot set."""

    theme = DARK

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme


def apply_theme(root: QWidget, theme: Theme) -> None:
    root.setPalette(QPalette(QColor(theme.control), QColor(theme.background)))
    root.setStyleSheet(_make_style_sheet(theme))
    for layout in root.findChildren(QLayout):
        if (spacing_px := layout.property("spacing_px")) is not None:
            layout.setSpacing(theme.scale_px(spacing_px))
            layout.setContentsMargins(*map(theme.scale_px, layout.property("margins_px")))
    for child in root.findChildren(QWidget):
        if width_px := child.property("width_px"):
            child.setFixedWidth(theme.scale_px(width_px))
        if height_px := child.property("height_px"):
            child.setFixedHeight(theme.scale_px(height_px))
        if isinstance(child, Themed):
            child.set_theme(theme)
    root.update()


def with_alpha(colour: str, alpha: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(alpha)
    return result


@cache
def _get_font(size_px: int, bold: bool) -> QFont:
    """Cached, because Qt repeats the font lookup for each new QFont."""
    font = QFont()
    font.setPixelSize(size_px)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def _make_style_sheet(theme: Theme) -> str:
    px = theme.scale_px
    disabled = with_alpha(theme.muted, 0.55).name(QColor.NameFormat.HexArgb)
    return f"""
    QWidget {{ color: {theme.foreground}; font-size: {px(TEXT_PX)}px; }}
    #page, QDialog {{ background: {theme.background}; }}
    #card {{ background: {theme.card}; border-radius: {px(10)}px; }}
    #toast {{
        background: {theme.background}; border: 1px solid {theme.muted}; border-radius: {px(8)}px;
    }}
    #toast[alert="true"] {{ border: 2px solid {theme.alert}; }}
    #title {{ font-weight: 600; }}
    #headline {{ font-size: {px(18)}px; font-weight: 600; }}
    #hint {{ color: {theme.muted}; font-size: {px(SMALL_TEXT_PX)}px; }}
    #warning {{ color: {theme.alert}; font-size: {px(SMALL_TEXT_PX)}px; }}
    QWidget:disabled {{ color: {disabled}; }}
    QToolButton, QPushButton {{
        background: {theme.control}; border: none; border-radius: {px(6)}px;
        padding: {px(4)}px {px(2)}px; font-size: {px(12)}px;
    }}
    QToolButton#compact {{ padding: 0 {px(2)}px; font-size: {px(SMALL_TEXT_PX)}px; }}
    QPushButton {{ padding: {px(6)}px {px(14)}px; }}
    QToolButton:hover, QPushButton:hover, QPushButton:focus {{ background: {theme.border}; }}
    QToolButton:checked:enabled, QPushButton:default:enabled {{
        background: {theme.foreground}; color: {theme.card};
    }}
    QComboBox, QAbstractSpinBox {{ background-color: {theme.control}; min-height: {px(22)}px; }}
    QCheckBox {{ background-color: {theme.background}; }}
    QCheckBox::indicator:unchecked {{ border: 1px solid {theme.muted}; }}
    QLineEdit {{
        background: {theme.background}; border: 1px solid {theme.muted}; border-radius: {px(6)}px;
        padding: {px(3)}px; placeholder-text-color: {theme.muted};
    }}
    QAbstractItemView {{
        background: {theme.card}; border: none; outline: none;
        selection-background-color: {theme.control}; selection-color: {theme.foreground};
    }}
    QListWidget::item {{ padding: {px(3)}px; border-radius: {px(6)}px; }}
    QListWidget::item:selected {{ background: {theme.control}; color: {theme.foreground}; }}
    QSlider {{ min-height: {px(16)}px; }}
    QSlider::groove {{ height: {px(4)}px; background: {theme.border}; border-radius: {px(2)}px; }}
    QSlider::sub-page {{ background: {theme.muted}; border-radius: {px(2)}px; }}
    QSlider::handle {{
        width: {3 * px(4)}px; margin: -{px(4)}px 0; background: {theme.foreground};
        border-radius: {3 * px(4) // 2}px;
    }}
    QSlider::handle:disabled, QSlider::sub-page:disabled {{ background: {theme.border}; }}
    QProgressBar {{ background: {theme.border}; border: none; max-height: {px(4)}px; }}
    QProgressBar::chunk {{ background: {theme.foreground}; }}
    QToolTip {{
        background: {theme.foreground}; color: {theme.card}; border: none; padding: {px(4)}px;
    }}
    """

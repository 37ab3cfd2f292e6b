"""The dark theme: colours, style sheet and icons."""

import qtawesome
from PyQt5.QtCore import QRectF, QSize
from PyQt5.QtGui import QColor, QIcon, QPainter, QPalette, QPen
from PyQt5.QtWidgets import QApplication

from foveate import CUES
from foveate.io.assets import get_asset_path
from foveate_app.window.widgets.images import create_transparent_pixmap

BACKGROUND_COLOUR = "#111317"
PANEL_COLOUR = "#20242b"
CONTROL_COLOUR = "#2e343e"
HOVER_COLOUR = "#3b4350"
# Light enough for the black of the intensity cue to be visible on it.
PLOT_COLOUR = "#4d5666"
TEXT_COLOUR = "#e8eaee"
MUTED_COLOUR = "#a2aab8"
DISABLED_COLOUR = "#666e7b"
ACCENT_COLOUR = "#4fd1c5"
SELECTED_COLOUR = "#1d6f69"
ALERT_COLOUR = "#d93f3f"

_STYLE_SHEET = f"""
QMainWindow::separator {{ background: {BACKGROUND_COLOUR}; width: 4px; height: 4px; }}
QToolTip {{
    background: {CONTROL_COLOUR}; color: {TEXT_COLOUR};
    border: 1px solid {PLOT_COLOUR}; padding: 4px;
}}
QMenu {{ background: {CONTROL_COLOUR}; }}
QMenu::item:selected {{ background: {SELECTED_COLOUR}; }}
QMenu::item:disabled {{ color: {DISABLED_COLOUR}; }}
QToolBar {{ border: none; spacing: 2px; padding: 2px 4px; }}
QToolBar::separator {{ background: {HOVER_COLOUR}; width: 1px; margin: 5px 6px; }}
QToolButton, QPushButton {{ border: none; border-radius: 4px; padding: 4px 8px; }}
QToolBar QToolButton {{ padding: 2px 6px; }}
QToolBarExtension {{ background: {MUTED_COLOUR}; padding: 0; }}
QPushButton {{ background: {CONTROL_COLOUR}; }}
QDialog QPushButton {{ min-width: 64px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QFileDialog QToolButton {{ padding: 2px; }}
QPushButton:default:enabled {{ background: {SELECTED_COLOUR}; }}
QToolButton[framed="true"] {{ background: {CONTROL_COLOUR}; }}
QToolButton[suggested="true"] {{ background: {SELECTED_COLOUR}; }}
QToolButton:hover, QPushButton:hover, QToolButton:focus, QPushButton:focus {{
    background: {HOVER_COLOUR};
}}
QToolButton:checked, QPushButton:checked {{ background: {SELECTED_COLOUR}; }}
QToolButton:disabled, QPushButton:disabled {{ color: {DISABLED_COLOUR}; }}
QToolButton::menu-indicator {{ image: none; }}
QDockWidget::title {{ background: {CONTROL_COLOUR}; padding: 1px 8px; }}
QTabBar {{ qproperty-drawBase: 0; }}
QTabBar::tab {{ padding: 6px 3px; color: {MUTED_COLOUR}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {TEXT_COLOUR}; border-bottom-color: {ACCENT_COLOUR}; }}
QCheckBox::indicator:unchecked {{ border: 1px solid {DISABLED_COLOUR}; border-radius: 2px; }}
QMenuBar::item {{ padding: 2px 8px; }}
QMenuBar::item:selected {{ background: {HOVER_COLOUR}; }}
QScrollArea QScrollBar:vertical {{ background: {PANEL_COLOUR}; width: 7px; }}
QScrollArea QScrollBar::handle {{
    background: {DISABLED_COLOUR}; border-radius: 3px; min-height: 30px;
}}
QScrollArea QScrollBar::handle:disabled {{ background: {PANEL_COLOUR}; }}
QScrollArea QScrollBar::add-line, QScrollArea QScrollBar::sub-line {{ height: 0; }}
QScrollArea QScrollBar::add-page, QScrollArea QScrollBar::sub-page {{ background: none; }}
QStatusBar::item {{ border: none; }}
QLabel[muted="true"] {{ color: {MUTED_COLOUR}; }}
QLabel[heading="true"] {{ font-weight: bold; }}
"""

# Material Design Icons, by the name of the command.
ICONS = {
    "open": "folder-open-outline",
    "camera": "webcam",
    "faces": "face-recognition",
    "compare": "compare",
    "teach": "target",
    "gauge": "gauge",
    "snapshot": "camera-outline",
    "record": "record-circle-outline",
    "tour": "presentation-play",
    "full screen": "fullscreen",
    "help": "help-circle-outline",
    "play": "play",
    "pause": "pause",
    "step back": "skip-previous",
    "step forward": "skip-next",
    "repeat": "repeat",
    "loop start": "ray-start",
    "loop end": "ray-end",
    "loop all": "close",
    "scan": "chart-timeline-variant",
}

# The features that do not take their cue's colour.
_FEATURE_COLOURS = {
    "bright": "#ffffff",
    "red": "#e62828",
    "green": "#35b84a",
    "blue": "#4666ff",
    "yellow": "#f2dc2e",
}
# A swatch that is darker than this, on a scale of 0 to 255, gets a light outline.
_MIN_VISIBLE_LIGHTNESS = 40


def apply_theme(application: QApplication) -> None:
    """Set the style, palette, style sheet and window icon of `application`."""
    application.setStyle("Fusion")
    role = QPalette.ColorRole
    palette = QPalette(QColor(CONTROL_COLOUR), QColor(PANEL_COLOUR))
    palette.setColor(role.Base, QColor(BACKGROUND_COLOUR))
    palette.setColor(role.Highlight, QColor(SELECTED_COLOUR))
    palette.setColor(role.PlaceholderText, QColor(DISABLED_COLOUR))
    for text_role in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(text_role, QColor(TEXT_COLOUR))
        palette.setColor(QPalette.ColorGroup.Disabled, text_role, QColor(DISABLED_COLOUR))
    application.setPalette(palette)
    application.setStyleSheet(_STYLE_SHEET)
    application.setWindowIcon(QIcon(str(get_asset_path("icon.svg"))))


def get_cue_colour(name: str) -> QColor:
    """Return the display colour of the cue or feature `name`, or the accent colour if unknown."""
    if name in _FEATURE_COLOURS:
        return QColor(_FEATURE_COLOURS[name])
    for cue in CUES.values():
        if name in (
            cue.name,
            *cue.get_feature_names(split=True),
            *cue.get_feature_names(split=False),
        ):
            return QColor(*cue.rgb)
    return QColor(ACCENT_COLOUR)


def paint_swatch(painter: QPainter, rect: QRectF, colour: QColor) -> None:
    """Fill `rect` with `colour`, using `painter`."""
    outline_colour = QColor(TEXT_COLOUR) if colour.lightness() < _MIN_VISIBLE_LIGHTNESS else colour
    painter.setPen(QPen(outline_colour, 1))
    painter.setBrush(colour)
    painter.drawRoundedRect(rect, 2, 2)


def create_swatch_icon(cue: str) -> QIcon:
    """Return a square icon in the colour of `cue`."""
    pixmap = create_transparent_pixmap(QSize(16, 16), 4)  # Enough pixels for any screen.
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        paint_swatch(painter, QRectF(2.5, 2.5, 11, 11), get_cue_colour(cue))
    return QIcon(pixmap)


def create_icon(name: str) -> QIcon:
    """Return the icon of the command `name`, which must be a key of `ICONS`."""
    return QIcon(
        qtawesome.icon(f"mdi6.{ICONS[name]}", color=TEXT_COLOUR, color_disabled=DISABLED_COLOUR)
    )

"""The help dialog."""

from html import escape

from PyQt5.QtWidgets import QDialog, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from foveate import CUES
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.actions import Command
from foveate_app.window.widgets.factories import create_label, create_row_layout

_INTRODUCTION_TEXT = (
    "foveate marks what stands out in each frame, as early vision does before you know what you "
    "are looking at. Each ring is a spot, and weaker spots are fainter.\n\n"
    "The pie beside a ring says why it stands out. Its number is the rank: 1 is the strongest, and "
    "has the largest pie. A slice is one cue's share:"
)
_USAGE_TEXT = (
    "A dashed ring is a transient spot. One that persists gets a solid ring and a trail.\n\n"
    "Click a spot to see its shares. Press T and click an object to teach the model that it "
    "matters, or A to let the model learn the scene by itself. P starts a short tour."
)


class HelpDialog(QDialog):
    """A dialog over `parent` that explains the overlay and lists the shortcuts of `commands`."""

    def __init__(self, parent: QWidget, commands: list[Command]) -> None:
        super().__init__(parent)
        self.setWindowTitle("What am I looking at?")
        guide_widget = QWidget()
        guide_widget.setFixedWidth(self.fontMetrics().horizontalAdvance("n") * 52)
        column = QVBoxLayout(guide_widget)
        column.addWidget(create_label(_INTRODUCTION_TEXT, wrap=True))
        for cue in CUES.values():
            swatch = QLabel()
            swatch.setPixmap(theme.create_swatch_icon(cue.name).pixmap(18, 18))
            text = create_label(f"{cue.name}: {cue.description}", wrap=True)
            column.addLayout(create_row_layout(swatch, text, stretched=text))
        column.addSpacing(6)
        column.addWidget(create_label(_USAGE_TEXT, wrap=True))
        column.addStretch()

        shortcut_commands = [command for command in commands if command.shortcut]
        split_index = (len(shortcut_commands) + 1) // 2
        self.shortcut_labels = [
            QLabel(_format_shortcut_table(shortcut_commands[:split_index])),
            QLabel(_format_shortcut_table(shortcut_commands[split_index:])),
        ]
        layout = QHBoxLayout(self)
        layout.setSpacing(18)
        for widget in (guide_widget, *self.shortcut_labels):
            layout.addWidget(widget)


def _format_shortcut_table(commands: list[Command]) -> str:
    """Return an HTML table with the shortcut and title of each of `commands`."""
    rows = []
    for command in commands:
        shortcut = f'<b style="color: {theme.ACCENT_COLOUR}">{escape(command.shortcut_text)}</b>'
        title = escape(command.title.rstrip("…"))
        rows.append(f'<tr><td align="right">{shortcut}</td><td>{title}</td></tr>')
    return f'<table cellpadding="3">{"".join(rows)}</table>'

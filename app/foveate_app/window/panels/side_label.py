"""The label above a panel that says which side of a comparison the panel describes."""

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QLabel

from foveate_app.window.panels.base import Panel
from foveate_app.window.widgets import theme


class SideLabel(QLabel):
    """Displays the `describe_side` of `panel`, and is hidden while that is empty."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._panel = panel
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setStyleSheet(f"color: {theme.ACCENT_COLOUR}; padding: 2px 7px 0;")
        # A long caption must not widen the dock.
        self.setMinimumWidth(1)
        self.hide()
        display = panel.display
        for signal in (display.rendered_frame_changed, display.frame_cleared, panel.side_changed):
            signal.connect(self._update_text)

    def _update_text(self) -> None:
        text = self._panel.describe_side()
        if text != self.text():
            self.setText(text)
            self.setVisible(bool(text))

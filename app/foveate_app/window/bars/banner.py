"""A banner above the video for errors and source warnings."""

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QFrame, QPushButton

from foveate_app.window.widgets.factories import create_label, create_row_layout

_ERROR_COLOUR = "#7a2626"
_WARNING_COLOUR = "#6b5210"


class Banner(QFrame):
    """Shows an error until the user's next request, and a source's warning while it applies."""

    def __init__(self) -> None:
        super().__init__()
        self.message_label = create_label(wrap=True)
        self.message_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message_label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.message_label.setMinimumWidth(200)
        self.dismiss_button = QPushButton("Dismiss")
        self.dismiss_button.clicked.connect(self.hide)
        self._source_warning: str | None = None
        self.setLayout(
            create_row_layout(
                self.message_label,
                self.dismiss_button,
                margins=(12, 5, 6, 5),
                stretched=self.message_label,
            )
        )
        self.hide()

    def show_error(self, message: str) -> None:
        """Show `message`, in place of any current one."""
        self._show_message(message, _ERROR_COLOUR)

    def clear_error(self) -> None:
        """Remove the current error, and show the source's warning again if there is one."""
        if self.isHidden() or self.message_label.text() == self._source_warning:
            return
        self.hide()
        warning = self._source_warning
        self._source_warning = None
        self.set_source_warning(warning)

    def set_source_warning(self, warning: str | None) -> None:
        """Show the source's current `warning`, such as a stall. None removes it."""
        if warning == self._source_warning:
            return
        if warning:
            self._show_message(warning, _WARNING_COLOUR)
        elif self.message_label.text() == self._source_warning:
            self.hide()
        self._source_warning = warning

    def _show_message(self, message: str, colour: str) -> None:
        self.setStyleSheet(f"Banner {{ background: {colour}; }}")
        self.message_label.setText(message)
        self.show()

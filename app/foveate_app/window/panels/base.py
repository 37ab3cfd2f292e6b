"""The base class of the panels, which refresh a few times a second and only while visible."""

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QAction, QWidget

from foveate_app.player.background.throttle import Throttle
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.widgets.factories import (
    create_button,
    create_column_layout,
    create_row_layout,
)


class Panel(QWidget):
    """A subclass sets `title`, fills `column_layout` and implements `refresh_contents`.

    Attributes:
        title: The dock's title, and its key in the saved layout.
        refresh_interval_ms: The minimum time between two refreshes. It differs slightly between
            panels, so that they do not all refresh on the same frame.
        display: Provides the displayed frame.
        column_layout: The panel's vertical layout.

    Signals:
        scroll_requested: The dock should scroll to this y coordinate of the panel, in pixels.
        side_changed: `describe_side` may have changed, although the frame has not.
    """

    title: str
    refresh_interval_ms = 250
    scroll_requested = pyqtSignal(int)
    side_changed = pyqtSignal()

    def __init__(self, display: DisplayController, *, follows_frames: bool = True) -> None:
        """Create an empty panel. If `follows_frames`, each frame of `display` refreshes it."""
        super().__init__()
        self.display = display
        self._is_in_view = False
        self.column_layout = create_column_layout(spacing=5, margins=(10, 8, 5, 8))
        self.setLayout(self.column_layout)
        self._refresh_throttle = Throttle(self, self.refresh_interval_ms, self.refresh_contents)
        display.frame_cleared.connect(self.request_refresh)
        if follows_frames:
            display.rendered_frame_changed.connect(self.request_refresh)

    def add_row(self, *widgets: QWidget) -> None:
        """Append `widgets` to `column_layout`, side by side."""
        self.column_layout.addLayout(create_row_layout(*widgets))

    def add_button_row(self, *actions: QAction) -> None:
        """Append a row with a button for each of `actions`."""
        self.add_row(*map(create_button, actions))

    def refresh_contents(self) -> None:
        """Update the widgets for the displayed frame, which may be None."""
        raise NotImplementedError

    def describe_side(self) -> str:
        """Return which side of a comparison the panel describes, or "" if there is none."""
        rendered_frame = self.display.rendered_frame
        return rendered_frame.describe_side() if rendered_frame else ""

    def request_refresh(self) -> None:
        """Schedule a throttled call of `refresh_contents`, if the panel is in view."""
        if self._is_in_view:
            self._refresh_throttle.schedule_call()

    def set_in_view(self, is_in_view: bool) -> None:
        """Enable refreshes if `is_in_view`, and disable them otherwise.

        The dock calls this, since `isVisible` is also true for a panel behind another tab.
        """
        self._is_in_view = is_in_view
        self.request_refresh()

"""Simulates a user of the real window: keyboard, mouse, menus and dialogs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PyQt5.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PyQt5.QtGui import QKeySequence, QMouseEvent, QWheelEvent
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import (
    QApplication,
    QFileDialog,
    QInputDialog,
    QLineEdit,
    QMessageBox,
    QToolButton,
    QWidget,
)

from foveate_app.player.rendering.renderer import RenderedFrame
from foveate_app.window.main_window import MainWindow
from foveate_app.window.panels.base import Panel
from foveate_app.window.widgets.wheel import WHEEL_UNITS_PER_NOTCH
from scripts.support.window_driver import run_event_loop, wait_until, wait_until_idle

# A prefix of a button's text, the text or path to type, a function that operates the dialog, or
# None to cancel it.
type DialogResponse = str | Path | Callable[[Any], object] | None

_DIALOG_POLL_INTERVAL_MS = 2
_NO_MODIFIERS = Qt.KeyboardModifiers()


class SimulatedUser:
    """Sends input events to a window, and reads what it displays.

    Attributes:
        window: The window under test.
        player: Its player.
        model: The player's model controller.
        teaching: The player's teaching controller.
    """

    def __init__(self, window: MainWindow) -> None:
        """Operate `window`, which must be visible."""
        self.window = window
        self.player = window.player
        self.model = window.player.model
        self.teaching = window.player.teaching

    @property
    def rendered_frame(self) -> RenderedFrame:
        """The displayed frame. Reading it waits until the window has handled every request."""
        wait_until_idle(self.window)
        rendered_frame = self.player.display.rendered_frame
        assert rendered_frame is not None
        return rendered_frame

    @property
    def error_message(self) -> str:
        """The banner's text. Reading it waits until the banner is visible."""
        wait_until(self.window.banner.isVisible)
        return self.window.banner.message_label.text()

    def press_keys(self, *shortcuts: str) -> None:
        """Press each of `shortcuts` in turn, such as "Space" or "Ctrl+Z"."""
        # Shortcuts go to the active window, which a dialog may have changed.
        QApplication.setActiveWindow(self.window)
        for shortcut in shortcuts:
            QTest.keySequence(self.window, QKeySequence(shortcut))

    def trigger_command(self, command_name: str) -> None:
        """Select the menu entry of `command_name`, which must be enabled."""
        action = self.window.action_registry[command_name]
        assert action.isEnabled(), f"command_name={command_name!r} is disabled"
        action.trigger()

    def click_button(self, command_name: str) -> None:
        """Click the first visible button of `command_name`."""
        widgets = self.window.action_registry[command_name].associatedWidgets()
        buttons = [
            widget for widget in widgets if isinstance(widget, QToolButton) and widget.isVisible()
        ]
        QTest.mouseClick(buttons[0], Qt.MouseButton.LeftButton)

    def pause_at(self, frame_index: int) -> RenderedFrame:
        """Pause at `frame_index`, and return that frame once it is displayed."""
        self.player.playback.pause_at_frame(frame_index)
        return self.rendered_frame

    def to_widget_point(self, x: float, y: float, pane: int = 0) -> QPoint:
        """Return the video view's pixel at frame point (`x`, `y`) in the pane with index `pane`."""
        point = self.window.video.get_viewports()[pane].to_screen_point(x, y)
        return QPoint(int(point.x()), int(point.y()))

    def click_pixel(
        self, x: float, y: float, modifiers: Qt.KeyboardModifiers = _NO_MODIFIERS, pane: int = 0
    ) -> None:
        """Click frame point (`x`, `y`) in the pane with index `pane`, holding `modifiers`."""
        point = self.to_widget_point(x, y, pane)
        QTest.mouseClick(self.window.video, Qt.MouseButton.LeftButton, modifiers, point)

    def drag_mouse(
        self, widget: QWidget, *points: QPoint, modifiers: Qt.KeyboardModifiers = _NO_MODIFIERS
    ) -> None:
        """Drag with the left button through `points` of `widget`, holding `modifiers`."""
        button = Qt.MouseButton.LeftButton
        QTest.mousePress(widget, button, modifiers, points[0])
        for point in points[1:]:
            move_event = QMouseEvent(
                QEvent.Type.MouseMove, QPointF(point), Qt.MouseButton.NoButton, button, modifiers
            )
            QApplication.sendEvent(widget, move_event)
        QTest.mouseRelease(widget, button, modifiers, points[-1])

    def turn_wheel(
        self,
        widget: QWidget,
        point: QPoint,
        notch_count: int,
        modifiers: Qt.KeyboardModifiers = _NO_MODIFIERS,
    ) -> None:
        """Turn the wheel up by `notch_count` over `point` of `widget`, holding `modifiers`."""
        event = QWheelEvent(
            QPointF(point),
            QPointF(widget.mapToGlobal(point)),
            QPoint(),
            QPoint(0, notch_count * WHEEL_UNITS_PER_NOTCH),
            Qt.MouseButton.NoButton,
            modifiers,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(widget, event)

    def drag_pixels(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        """Drag in the first pane from frame point `start` to frame point `end`."""
        self.drag_mouse(self.window.video, self.to_widget_point(*start), self.to_widget_point(*end))

    def show_panel[P: Panel](self, panel: P) -> P:
        """Raise `panel`, wait until the window is idle, and return `panel`."""
        self.window.docks.raise_panel(panel)
        wait_until_idle(self.window)
        return panel

    def make_delayed_response(
        self, location: str | Path, response: DialogResponse
    ) -> DialogResponse:
        """Return a response that opens `location` behind the dialog, and then gives `response`."""

        def respond_after_opening(dialog: QWidget) -> None:
            self.window.open_commands.open_location(location)
            wait_until(
                lambda: all(thread.name != "foveate open" for thread in threading.enumerate())
            )
            run_event_loop(0)
            respond_to_dialog(dialog, response)

        return respond_after_opening

    @contextmanager
    def expect_dialogs(self, *responses: DialogResponse) -> Iterator[None]:
        """Give `responses` to the block's dialogs in order, and assert that their counts match."""
        remaining_responses = list(responses)

        def give_next_response(dialog: QWidget) -> None:
            response = remaining_responses.pop(0) if remaining_responses else None
            respond_to_dialog(dialog, response)

        with handle_dialogs(give_next_response) as dialog_titles:
            yield
            wait_until(lambda: not remaining_responses)
        assert len(dialog_titles) == len(responses), (
            f"expected {len(responses)} dialogs, but dialog_titles={dialog_titles}"
        )


@contextmanager
def handle_dialogs(handler: Callable[[QWidget], object]) -> Iterator[list[str]]:
    """Call `handler` with each modal dialog that opens. Yield the growing list of their titles."""
    dialog_titles: list[str] = []

    def poll_for_dialog() -> None:
        if dialog := QApplication.activeModalWidget():
            dialog_titles.append(dialog.windowTitle())
            handler(dialog)

    timer = QTimer()
    timer.timeout.connect(poll_for_dialog)
    timer.start(_DIALOG_POLL_INTERVAL_MS)
    try:
        yield dialog_titles
    finally:
        timer.stop()


def respond_to_dialog(dialog: QWidget, response: DialogResponse) -> None:
    """Close `dialog` by applying `response`."""
    if response is None:
        dialog.close()
    elif callable(response):
        response(dialog)
    elif isinstance(dialog, QMessageBox):
        buttons = [button for button in dialog.buttons() if button.text().startswith(str(response))]
        buttons[0].click()
    elif isinstance(dialog, QInputDialog):
        dialog.setTextValue(str(response))
        dialog.accept()
    else:
        assert isinstance(dialog, QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(response))
        dialog.accept()

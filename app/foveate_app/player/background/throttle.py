"""Rate limiting for callbacks on the GUI thread."""

from collections.abc import Callable

from PyQt5.QtCore import QObject, QTimer


class Throttle(QObject):
    """Coalesces requests into at most one call per interval. Its timer stops while idle."""

    def __init__(self, parent: QObject, interval_ms: int, callback: Callable[[], None]) -> None:
        """Call `callback` at most once every `interval_ms`, for the lifetime of `parent`."""
        super().__init__(parent)
        self._callback = callback
        self._interval_ms = interval_ms
        self._is_call_pending = False
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._handle_timeout)

    def schedule_call(self) -> None:
        """Request a call: on the next pass of the event loop, or when the interval has elapsed."""
        self._is_call_pending = True
        if not self._timer.isActive():
            self._timer.start(0)

    def _handle_timeout(self) -> None:
        if self._is_call_pending:
            self._is_call_pending = False
            self._timer.start(self._interval_ms)
            self._callback()

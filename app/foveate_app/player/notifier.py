"""Informational messages for the user."""

from PyQt5.QtCore import QObject, pyqtSignal


class Notifier(QObject):
    """Carries messages from any component to the widgets that display them.

    Errors go through `ThreadManager.report_error` instead.

    Signals:
        status_message: One line for the status bar.
        caption_requested: A title and an explanation, to display briefly over the video.
    """

    status_message = pyqtSignal(str)
    caption_requested = pyqtSignal(str, str)

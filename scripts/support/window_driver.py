"""Runs the real window from a script: for the benchmarks, the docs' screenshots and the tests."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from PyQt5.QtCore import QEvent, QEventLoop, Qt, QTimer
from PyQt5.QtGui import QFont
from PyQt5.QtWidgets import QApplication

from foveate import Attention
from foveate_app.player.inspection.analysis_controller import ANALYSIS_JOB_TITLE
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.project.launch_options import LaunchOptions
from foveate_app.window.application import create_application
from foveate_app.window.main_window import MainWindow
from foveate_app.window.preferences import Preferences
from foveate_app.window.qt_environment import prepare_environment
from scripts.support import waiting

# Longer than the first compilation on a heavily loaded machine, so only a failure reaches it.
DEFAULT_TIMEOUT_SECONDS = 180.0
_POLL_INTERVAL_SECONDS = 0.003


@cache
def get_application() -> QApplication:
    """Return the process's QApplication, which the first call creates."""
    prepare_environment()
    application = create_application()
    if QApplication.platformName() == "offscreen":
        # This platform's default font is much larger than a desktop's.
        QApplication.setFont(QFont("Sans Serif", 9))
    return application


@contextmanager
def start_virtual_display(width: int, height: int) -> Iterator[dict[str, str]]:
    """Run Xvfb at `width` by `height` pixels, and yield the environment for its clients."""
    # Without -noreset, the server restarts when its last client exits, and refuses the next one.
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp"]
    command += ["-screen", "0", f"{width}x{height}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            display_number = int(server.stdout.readline())
            yield {**os.environ, "DISPLAY": f":{display_number}", "QT_QPA_PLATFORM": "xcb"}
        finally:
            server.terminate()


def run_event_loop(seconds: float) -> None:
    """Process Qt events for `seconds`, exactly as `QApplication.exec` would."""
    event_loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), event_loop.quit)
    event_loop.exec()


def wait_until(condition: Callable[[], object], timeout: float = DEFAULT_TIMEOUT_SECONDS) -> None:
    """Process Qt events until `condition` is true. Raise TimeoutError after `timeout` seconds."""
    waiting.wait_until(
        condition, timeout, poll_interval=_POLL_INTERVAL_SECONDS, sleep=run_event_loop
    )


def is_settled(window: MainWindow) -> bool:
    """Return whether the frame that `window` displays reflects every request made so far."""
    player = window.player
    rendered_frame = player.display.rendered_frame
    if rendered_frame is None:
        return False
    if player.sources.pending_factory or player.model.is_busy:
        return False
    # The background analysis continues during playback, and need not be awaited until a pause.
    ignored_title = ANALYSIS_JOB_TITLE if player.playback.is_playing else None
    if any(job.title != ignored_title for job in player.jobs.running_jobs):
        return False
    expected_pane_count = 2 if player.comparison.is_comparing else 1
    if (
        rendered_frame.render_options != player.display.render_options
        or rendered_frame.result.settings != player.model.settings
        or len(rendered_frame.panes) != expected_pane_count
    ):
        return False
    if player.playback.is_playing:
        return True
    if rendered_frame.model_revision != player.model_worker.model_revision:
        return False
    if player.analyser.are_ids_stale:
        return False
    playhead = player.playback.playhead
    if playhead is None:
        return player.playback.position_time == rendered_frame.frame.time
    return playhead.position == rendered_frame.frame.index and rendered_frame.has_complete_history


def wait_until_idle(window: MainWindow) -> None:
    """Process the posted events, and then wait until `is_settled` is true of `window`."""
    run_event_loop(0)
    wait_until(lambda: is_settled(window))


@contextmanager
def open_window(
    source_factory: SourceFactory | None,
    size: tuple[int, int] = (1366, 768),
    attention: Attention | None = None,
    preferences: Preferences | None = None,
    launch_options: LaunchOptions | None = None,
) -> Iterator[MainWindow]:
    """Yield a window that displays its first frame. On exit, close it and wait for its threads.

    Args:
        source_factory: The source to open, or None for an empty window.
        size: The (width, height) in logical pixels, unless `preferences` has a saved layout.
        attention: The model. The default is `Attention()`.
        preferences: The default is a temporary file, so the user's preferences and sessions
            are not touched.
        launch_options: The command-line options that override a session.
    """
    get_application()
    with TemporaryDirectory() as config_directory:
        preferences = preferences or Preferences(Path(config_directory, "window.ini"))
        window = MainWindow(attention or Attention(), preferences)
        if not preferences.load_layout():
            window.setWindowState(Qt.WindowState.WindowNoState)
            window.setGeometry(0, 0, *size)
            window.docks.reset_layout()
        window.show()
        window.activateWindow()
        try:
            window.start(source_factory, launch_options)
            if source_factory:
                wait_until_idle(window)
            yield window
        finally:
            window.force_close()
            wait_until(lambda: not window.player.threads.is_busy)
            window.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

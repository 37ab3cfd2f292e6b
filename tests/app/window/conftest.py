"""Fixtures that open the real window, and the synthetic clip that it plays."""

import sys
import threading
from contextlib import ExitStack

import pytest

pytest.importorskip("PyQt5")

from PyQt5.QtCore import QEvent, QSettings, Qt
from PyQt5.QtWidgets import QApplication

from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.bars import status_bar
from scripts.support import window_driver
from scripts.support.window_user import SimulatedUser
from tests.app.window.helpers import make_disc_image
from tests.support.synthetic_video import write_video

# Widgets that Qt creates for itself, and that outlive every window.
QT_GLOBAL_WIDGET_CLASSES = ("QDesktopWidget", "QDesktopScreenWidget", "QTipLabel")


@pytest.fixture(scope="session")
def qapp(tmp_path_factory):
    """Override pytest-qt's fixture with the program's QApplication, which needs no display."""
    with pytest.MonkeyPatch.context() as patch:
        # On Windows, Qt's offscreen platform has no fonts, and crashes on a message box.
        patch.setenv("QT_QPA_PLATFORM", "windows" if sys.platform == "win32" else "offscreen")
        application = window_driver.get_application()
    application.setAttribute(Qt.AA_DontUseNativeDialogs)
    # Qt's file dialog saves its history, which must not reach the user's settings.
    settings_directory = tmp_path_factory.mktemp("qt")
    QSettings.setPath(QSettings.NativeFormat, QSettings.UserScope, str(settings_directory))
    return application


@pytest.fixture
def check_for_leaks(qtbot):
    """Fail the test if it leaves a thread or a widget behind."""
    initial_threads = set(threading.enumerate())
    yield
    window_driver.wait_until(lambda: set(threading.enumerate()) <= initial_threads, timeout=30)
    QApplication.sendPostedEvents(None, QEvent.DeferredDelete)
    leaked_widgets = [
        widget
        for widget in QApplication.allWidgets()
        if widget.metaObject().className() not in QT_GLOBAL_WIDGET_CLASSES
    ]
    assert leaked_widgets == []


@pytest.fixture
def open_window(check_for_leaks, monkeypatch):
    """Yield a function that opens a window, and returns its `SimulatedUser`.

    The function takes a path, a URL, a `SourceFactory` or None, and the keyword arguments of
    `window_driver.open_window`. Every window is closed after the test.
    """
    # Status messages must not expire before the test reads them, even on a slow machine.
    monkeypatch.setattr(status_bar, "MESSAGE_TIMEOUT_MS", 3_600_000)
    with ExitStack() as exit_stack:

        def open_source_in_window(source, **options):
            if source is not None and not isinstance(source, SourceFactory):
                source = SourceFactory.from_spec(str(source))
            window = exit_stack.enter_context(window_driver.open_window(source, **options))
            return SimulatedUser(window)

        yield open_source_in_window


@pytest.fixture(scope="session")
def disc_images():
    """Return the 200 BGR frames of the test clip, each 320 x 180 pixels."""
    return [make_disc_image(frame_index) for frame_index in range(200)]


@pytest.fixture(scope="session")
def clip_path(tmp_path_factory, disc_images):
    """Return the path of the test clip: `disc_images` at 25 frames per second."""
    return write_video(tmp_path_factory.mktemp("clip") / "discs.mp4", disc_images)


@pytest.fixture
def user(open_window, clip_path):
    """Return the user of a window that is paused at frame 10 of the test clip."""
    user = open_window(clip_path)
    user.pause_at(10)
    return user

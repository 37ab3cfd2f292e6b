"""Creates the QApplication, runs the main window, and ends the process."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from types import TracebackType

from PyQt5.QtCore import Qt, QTimer
from PyQt5.QtWidgets import QApplication

from foveate import Attention, warm_up
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.player import Player
from foveate_app.player.project.launch_options import LaunchOptions
from foveate_app.window.allocator import configure_allocator, start_heap_trimming
from foveate_app.window.main_window import MainWindow
from foveate_app.window.preferences import Preferences
from foveate_app.window.qt_environment import find_qt_plugin_directory
from foveate_app.window.widgets import theme

# A thread that waits for the GIL gets it within this time. The GUI thread waits again at
# each call from Qt into Python, so the default of 5 ms adds up to a stall.
SWITCH_INTERVAL_SECONDS = 0.0005
_SIGNAL_POLL_INTERVAL_MS = 250


def create_application() -> QApplication:
    """Return a themed QApplication, and configure the process for a responsive GUI thread."""
    configure_allocator()
    # Qt does not find its plugins by itself under a path that is not ASCII.
    if plugin_directory := find_qt_plugin_directory():
        QApplication.addLibraryPath(str(plugin_directory))
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_EnableHighDpiScaling)
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_UseHighDpiPixmaps)
    # Qt 5 paints with seams at fractional scales. The layout still scales with the fonts.
    QApplication.setHighDpiScaleFactorRoundingPolicy(
        Qt.HighDpiScaleFactorRoundingPolicy.RoundPreferFloor
    )
    application = QApplication(["foveate"])
    start_heap_trimming(application)
    theme.apply_theme(application)
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    return application


def freeze_gc_after_first_frame(player: Player) -> None:
    """Exclude start-up objects from garbage collection once `player` has rendered a frame.

    A full collection pauses every thread, for a time that grows with the number of objects.
    """
    _call_after_first_frame(player, gc.freeze)


def _call_after_first_frame(player: Player, callback: Callable[[], None]) -> None:
    def call_once() -> None:
        player.display.rendered_frame_changed.disconnect(call_once)
        callback()

    player.display.rendered_frame_changed.connect(call_once)


def warm_up_kernels() -> None:
    """Compile the kernels of adaptation, inspection and teaching, so that no click stalls video."""
    warm_up.warm_up_kernels(Attention(adaptation="robust"), interactive=True)


def run_application(
    source: str | None,
    attention: Attention,
    depth: str | None,
    view: str | None,
    mark_scale: float | None,
    launch_options: LaunchOptions | None,
) -> int:
    """Run the event loop until the window closes, and return the exit status.

    `source`, `attention`, `depth`, `view`, `mark_scale` and `launch_options` are as for
    `launch_window`.
    """
    application = create_application()
    window = MainWindow(attention, Preferences.from_user_config(), view, mark_scale)

    def report_exception(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        sys.__excepthook__(error_type, error, traceback)
        window.banner.show_error(f"Something went wrong inside foveate: {error!r}")

    # Without a hook, PyQt aborts on an exception in a slot, and unsaved work would be lost.
    sys.excepthook = report_exception
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: QTimer.singleShot(0, window.force_close))
    # Python handles signals only while it runs, and a paused window would never run it.
    signal_timer = QTimer()
    signal_timer.timeout.connect(lambda: None)
    signal_timer.start(_SIGNAL_POLL_INTERVAL_MS)

    freeze_gc_after_first_frame(window.player)
    _call_after_first_frame(
        window.player, lambda: window.player.threads.start_thread("kernel warm-up", warm_up_kernels)
    )
    window.show()
    factory = SourceFactory.from_demo_clip() if source is None else SourceFactory.from_spec(source)
    if depth is not None:
        factory = factory.with_depth(depth)
    window.start(factory, launch_options)
    exit_status = application.exec()
    if window.player.threads.is_busy:
        # Every file is closed by now. A thread that is still compiling, or waiting for a camera,
        # cannot be stopped, and would crash the interpreter's shutdown.
        sys.stdout.flush()
        os._exit(exit_status)
    return exit_status

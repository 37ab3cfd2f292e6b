"""Measurements of a running window, which its benchmarks and the soak test share."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from time import perf_counter

import click
from PyQt5.QtCore import Qt, QTimer

from foveate import Frame
from foveate_app.window.main_window import MainWindow
from scripts.support.window_driver import start_virtual_display

SCREEN_SIZE = (1920, 1080)  # (width, height) in pixels
# Tells a module that it is already running on the virtual display.
ON_SCREEN_OPTION = "--on-screen"

_TIMER_INTERVAL_MILLISECONDS = 4


def rerun_on_virtual_display(module: str, *arguments: str) -> None:
    """Run `module` under Xvfb, with `ON_SCREEN_OPTION` and `arguments`.

    This makes the measurements independent of the user's desktop.
    """
    with start_virtual_display(*SCREEN_SIZE) as environment:
        command = [sys.executable, "-m", module, ON_SCREEN_OPTION, *arguments]
        subprocess.run(command, env=environment, check=True)


def run_command_line(
    description: str | None, main: Callable[[], None], run_on_screen: Callable[[], None]
) -> None:
    """Call `run_on_screen` if the command line has `ON_SCREEN_OPTION`, and otherwise `main`.

    `--help` prints `description` instead.
    """

    @click.command(help=description)
    @click.option(ON_SCREEN_OPTION, is_flag=True, hidden=True)
    def run_benchmark(on_screen: bool) -> None:
        if on_screen:
            run_on_screen()
        else:
            main()

    run_benchmark()


@contextmanager
def record_paint_latencies(window: MainWindow) -> Iterator[list[float]]:
    """Yield a list that gains one item for each new frame that `window` paints.

    For a live source, the item is the seconds from the frame's arrival to the screen. For other
    sources, only the number of items is meaningful.
    """
    latencies: list[float] = []
    previous_frame: Frame | None = None

    def record_paint() -> None:
        nonlocal previous_frame
        rendered_frame = window.player.display.rendered_frame
        if rendered_frame is None or rendered_frame.frame is previous_frame:
            return
        previous_frame = rendered_frame.frame
        arrival_time = getattr(rendered_frame.frame, "arrival_time", 0.0)
        # Qt sends the pixels to the display after the paint event, and before this timer fires.
        QTimer.singleShot(0, lambda: latencies.append(perf_counter() - arrival_time))

    window.video.painted.connect(record_paint)
    try:
        yield latencies
    finally:
        window.video.painted.disconnect(record_paint)


@contextmanager
def record_event_loop_gaps() -> Iterator[list[float]]:
    """Yield a list that, on exit, receives the seconds between the ticks of a GUI-thread timer."""
    tick_times = [perf_counter()]
    gaps: list[float] = []
    timer = QTimer()
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: tick_times.append(perf_counter()))
    timer.start(_TIMER_INTERVAL_MILLISECONDS)
    try:
        yield gaps
    finally:
        timer.stop()
        gaps += [later - earlier for earlier, later in pairwise(tick_times)]

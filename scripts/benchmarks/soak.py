"""A soak test: the window plays a live stream while a simulated user acts at random.

It prints memory use and latency at intervals, and finally reads every file that was saved. It needs
Linux and the network of `gaze`, and is not part of scripts/bench.

Usage: python -m scripts.benchmarks.soak [MINUTES]
"""

import random
import resource
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any

import click
import numpy as np
from PyQt5.QtCore import QPoint, Qt
from PyQt5.QtWidgets import QMessageBox, QWidget

from foveate import Attention, open_source
from foveate.io.assets import get_asset_path
from foveate.overlay import VIEWS
from foveate_app.player.inference.comparison import MODEL_COMPARISONS
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.project.launch_options import PROJECT_SUFFIX
from foveate_app.player.project.reader import read_project
from foveate_app.window.allocator import measure_resident_bytes
from foveate_app.window.application import freeze_gc_after_first_frame, warm_up_kernels
from foveate_app.window.main_window import MainWindow
from scripts.benchmarks.probes import (
    ON_SCREEN_OPTION,
    SCREEN_SIZE,
    record_paint_latencies,
    rerun_on_virtual_display,
)
from scripts.benchmarks.timing import read_demo_frames
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import (
    get_application,
    open_window,
    run_event_loop,
    wait_until,
    wait_until_idle,
)
from scripts.support.window_user import SimulatedUser, handle_dialogs, respond_to_dialog

MAX_INTERVAL_COUNT = 15  # One row is printed at the start, and one after each interval.
ACTION_INTERVAL_SECONDS = 0.4
MEASURED_SECONDS = 4  # for each row
STREAM_TIMEOUT_SECONDS = 30  # for the window to report an interruption, and to recover
MAX_DRAG_DISTANCE = 200  # pixels along each axis
# The relative frequency of each group of commands. A repeated name is drawn more often.
COMMAND_WEIGHTS = {
    tuple(f"view {name}" for name in VIEWS): 8,
    ("clean", "gauge", "ids", "mirror", "large markers", "full screen", "escape"): 12,
    ("zoom in", "zoom in", "zoom out", "zoom fit"): 6,
    ("profile live", "profile live", "profile gaze", "profile classic", "faces", "faces"): 6,
    ("normalization", "adaptation", "adaptation", "undo", "undo", "reset", "ignore nothing"): 12,
    ("target absent",): 3,
    ("compare",): 3,
    tuple(comparison.title for comparison in MODEL_COMPARISONS): 2,
    ("record", "record", "snapshot", "copy"): 6,
    ("play", "play", "step back", "step forward", "skip back", "skip forward"): 5,
    ("next peak", "previous peak", "next cut", "next appearance", "tracks", "scan"): 4,
    ("time zoom in", "time zoom in", "time zoom out", "time zoom fit"): 2,
    ("export plots", "export track", "export marks"): 1,
    ("save project", "save project", "start afresh"): 2,
}
SETTING_VALUES: dict[str, Sequence[Any]] = {
    "competition": ("relative", "absolute", "iterative", "none"),
    "detail": ("normal", "low", "high"),
    "top": (1, 6, 20),
    "cues": ("intensity,chromaticity,orientation", "chromaticity,motion", "intensity,motion"),
}
HEADER = "minute  memory MB  peak MB  threads  files  frames/s  median ms  95% ms  actions  errors"


class RandomUser(SimulatedUser):
    """Performs random actions on `window`, and answers its dialogs.

    `server` is the stream that it opens and interrupts. It saves files in `output_directory`.
    """

    def __init__(self, window: MainWindow, server: MjpegServer, output_directory: Path) -> None:
        super().__init__(window)
        self.action_count = 0
        self._server = server
        self._output_directory = output_directory
        self._rng = random.Random(0)
        self._file_indices = count()
        self._action_weights: dict[Callable[[], object], float] = {
            partial(self._trigger_random_command, names): weight
            for names, weight in COMMAND_WEIGHTS.items()
        }
        self._action_weights |= {
            self._change_random_setting: 6,
            self._raise_random_panel: 6,
            partial(self._use_tool, "teach"): 12,
            partial(self._use_tool, "inspect"): 4,
            partial(self._use_tool, "region"): 4,
            partial(self._use_tool, "ignore"): 1,
            self._open_stream: 3,
            partial(window.open_commands.open_location, get_asset_path("demo.mp4")): 1,
            self._save_or_open_project: 1,
            self._click_plots: 3,
            self._interrupt_stream: 1,
            self._advance_tour: 0.5,
        }

    def perform_random_action(self) -> None:
        """Perform one action, and run the event loop until the next is due."""
        actions = list(self._action_weights)
        weights = list(self._action_weights.values())
        [action] = self._rng.choices(actions, weights)
        action()
        self.action_count += 1
        run_event_loop(ACTION_INTERVAL_SECONDS)

    def answer_dialog(self, dialog: QWidget) -> None:
        """Click a random button of `dialog`, or give it a new file name."""
        if isinstance(dialog, QMessageBox):
            self._rng.choice(dialog.buttons()).click()
        else:
            respond_to_dialog(dialog, self._output_directory / f"saved{next(self._file_indices)}")

    def restore_initial_state(self) -> None:
        """Play the stream with the initial settings, so that measurements are comparable."""
        player = self.player
        self.window.tour.end_tour()
        self.window.docks.reset_layout()
        player.recording.stop_recording()
        self._open_stream()
        player.comparison.set_model_comparison(None)
        player.model.update_settings(ignore=())
        player.model.load_profile("live")
        player.display.update_render_options(
            view="spots", mirror=False, mark_scale=1, clean=False, gauge=False
        )
        wait_until_idle(self.window)
        for region in player.regions.active_regions:
            player.regions.replace_region(region, None)
        player.playback.set_playing(True)
        self.window.action_registry["zoom fit"].trigger()

    def _trigger_random_command(self, names: tuple[str, ...]) -> None:
        self.window.action_registry[self._rng.choice(names)].trigger()

    def _change_random_setting(self) -> None:
        name = self._rng.choice(list(SETTING_VALUES))
        self.player.model.update_settings(**{name: self._rng.choice(SETTING_VALUES[name])})

    def _raise_random_panel(self) -> None:
        panels = self.window.panels
        self.window.docks.raise_panel(self._rng.choice([*panels.side_panels, panels.plots]))

    def _use_tool(self, tool: str) -> None:
        """Select `tool`, and click or drag on the video. Shift makes a teaching mark negative."""
        rng = self._rng
        video = self.window.video
        active_tool = self.window.annotations.active_tool
        if active_tool != tool:
            # "inspect" has no command: it is the state in which every other tool is toggled off.
            self.window.action_registry[active_tool if tool == "inspect" else tool].trigger()
        start = QPoint(rng.randrange(video.width()), rng.randrange(video.height()))
        offset = QPoint(rng.randrange(MAX_DRAG_DISTANCE), rng.randrange(MAX_DRAG_DISTANCE))
        is_drag = rng.choice((False, True))
        end = start + offset if is_drag else start
        modifiers = rng.choice([Qt.NoModifier, Qt.NoModifier, Qt.ShiftModifier])
        self.drag_mouse(video, start, end, modifiers=Qt.KeyboardModifiers(modifiers))

    def _click_plots(self) -> None:
        """Seek, or rewind the stream, and select any track at a random point of the plots."""
        plots = self.window.panels.plots
        point = QPoint(self._rng.randrange(plots.width()), self._rng.randrange(plots.height()))
        self.drag_mouse(plots, point)

    def _save_or_open_project(self) -> None:
        """Open a saved project. If there is none yet, open a file and save one."""
        project_paths = sorted(self._output_directory.glob(f"*{PROJECT_SUFFIX}"))
        if project_paths:
            self.window.open_commands.open_location(self._rng.choice(project_paths))
            return
        self.window.open_commands.open_location(get_asset_path("demo.mp4"))
        wait_until(lambda: self.player.sources.pending_factory is None)
        self.window.action_registry["save project"].trigger()

    def _open_stream(self) -> None:
        sources = self.player.sources
        if not sources.is_live or sources.pending_factory:
            self.window.open_commands.open_location(self._server.url)
            wait_until(lambda: sources.pending_factory is None)

    def _interrupt_stream(self) -> None:
        """Stall or drop the stream. The window must report it, stay responsive, and recover."""
        self._open_stream()
        reader = self.player.sources.frame_reader
        assert reader is not None
        self.player.playback.set_playing(True)
        interrupt = self._rng.choice([self._server.stall, self._server.drop])
        interrupt()
        wait_until(
            lambda: reader.warning_message and self.window.banner.isVisible(),
            STREAM_TIMEOUT_SECONDS,
        )
        actions: list[Callable[[], None]] = [
            self._change_random_setting,
            partial(self._use_tool, "teach"),
        ]
        for _ in range(self._rng.randrange(12)):
            action = self._rng.choice(actions)
            action()
            run_event_loop(ACTION_INTERVAL_SECONDS)
        self._server.resume()
        resume_time = time.perf_counter()

        def has_recovered() -> bool:
            rendered_frame = self.player.display.rendered_frame
            if rendered_frame is None or reader.warning_message:
                return False
            return getattr(rendered_frame.frame, "arrival_time", 0.0) > resume_time

        wait_until(has_recovered, STREAM_TIMEOUT_SECONDS)

    def _advance_tour(self) -> None:
        for _ in range(self._rng.randrange(1, 9)):
            self.window.action_registry["tour"].trigger()
            run_event_loop(1)


def measure_resources(window: MainWindow) -> str:
    """Measure this process and `window`, and format the middle columns of `HEADER`."""
    with record_paint_latencies(window) as latencies:
        run_event_loop(MEASURED_SECONDS)
    frame_rate = len(latencies) / MEASURED_SECONDS
    median_milliseconds, p95_milliseconds = 1000 * np.percentile(latencies, [50, 95])
    resident_bytes = measure_resident_bytes()
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    # The kernel's count, which includes the threads of the codecs and of Qt.
    thread_count = len(list(Path("/proc/self/task").iterdir()))
    open_file_count = len(list(Path("/proc/self/fd").iterdir()))
    return (
        f"{resident_bytes / 1e6:10.0f} {peak_bytes / 1e6:8.0f} {thread_count:8} {open_file_count:6}"
        f" {frame_rate:9.1f} {median_milliseconds:10.1f} {p95_milliseconds:7.1f}"
    )


def verify_saved_files(directory: Path) -> None:
    """Check that every recording, snapshot, profile and project in `directory` can be read."""
    temporary_paths = list(directory.glob(".*"))
    assert not temporary_paths, f"Temporary files remain: {temporary_paths}"
    recording_paths = list(directory.glob("*.mp4"))
    snapshot_paths = list(directory.glob("*.png"))
    profile_paths = list(directory.glob("*.json"))
    project_paths = list(directory.glob(f"*{PROJECT_SUFFIX}"))
    for path in recording_paths + snapshot_paths:
        with open_source(path) as source:
            assert sum(1 for _ in source) == source.frame_count, path
            assert not source.problem, source.problem
    for path in profile_paths:
        Attention(path)
    for path in project_paths:
        read_project(path)
    print(
        f"Read back {len(recording_paths)} recordings, {len(snapshot_paths)} snapshots,"
        f" {len(profile_paths)} profiles and {len(project_paths)} projects"
    )


class ErrorCounter:
    """Prints and counts the window's error messages and the uncaught exceptions."""

    def __init__(self) -> None:
        self.error_count = 0

    def record_message(self, message: str) -> None:
        """Count and print `message`."""
        self.error_count += 1
        print(message)

    def record_exception(
        self, error_type: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        """Count and print `error`, with its `error_type` and `trace`, as `sys.excepthook`."""
        self.error_count += 1
        traceback.print_exception(error_type, error, trace)


def run_soak(minutes: float, output_directory: Path, errors: ErrorCounter) -> None:
    """Drive a window for `minutes`, saving to `output_directory` and counting in `errors`."""
    interval_count = min(MAX_INTERVAL_COUNT, round(2 * minutes + 0.5))
    with (
        MjpegServer(read_demo_frames((1280, 720), 40)) as server,
        open_window(SourceFactory.from_spec(server.url), SCREEN_SIZE, Attention("live")) as window,
    ):
        freeze_gc_after_first_frame(window.player)
        window.player.threads.start_thread("kernel warm-up", warm_up_kernels)
        window.player.threads.error_reported.connect(errors.record_message)
        user = RandomUser(window, server, output_directory)
        start_time = time.monotonic()
        print(HEADER)
        for row_index in range(interval_count + 1):
            row_time = start_time + minutes * 60 * row_index / interval_count
            with handle_dialogs(user.answer_dialog):
                while time.monotonic() < row_time - MEASURED_SECONDS:
                    user.perform_random_action()
            user.restore_initial_state()
            measurements = measure_resources(window)
            elapsed_minutes = (time.monotonic() - start_time) / 60
            counts = f"{user.action_count:8} {errors.error_count:7}"
            print(f"{elapsed_minutes:6.1f} {measurements} {counts}", flush=True)


@click.command()
@click.argument("minutes", type=click.FloatRange(min=0.1), default=30)
@click.option(ON_SCREEN_OPTION, is_flag=True, hidden=True)
def main(minutes: float, on_screen: bool) -> None:
    """Run the soak test for MINUTES. The exit status is 1 if any error occurred."""
    if not on_screen:
        rerun_on_virtual_display("scripts.benchmarks.soak", str(minutes))
        return
    # As in the program, this comes before any thread starts: it configures the malloc arenas.
    get_application()
    errors = ErrorCounter()
    sys.excepthook = errors.record_exception
    with TemporaryDirectory() as directory:
        run_soak(minutes, Path(directory), errors)
        verify_saved_files(Path(directory))
    sys.exit(1 if errors.error_count else 0)


if __name__ == "__main__":
    main()

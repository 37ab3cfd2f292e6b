"""Benchmark the window at 1920x1080: frame rate, latency, stalls, seeking, idling and start-up."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import av
import numpy as np
from PIL import ImageGrab

from foveate import Attention, Frame, Result, open_source
from foveate.overlay import VIEWS
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.application import freeze_gc_after_first_frame, warm_up_kernels
from foveate_app.window.main_window import MainWindow
from scripts.benchmarks.clips import CLIP_FRAME_RATE, decode_with_pyav, write_clip
from scripts.benchmarks.probes import (
    SCREEN_SIZE,
    record_event_loop_gaps,
    record_paint_latencies,
    rerun_on_virtual_display,
    run_command_line,
)
from scripts.benchmarks.timing import Job, print_table, read_demo_frames, time_interleaved
from scripts.support import waiting
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import (
    DEFAULT_TIMEOUT_SECONDS,
    open_window,
    run_event_loop,
    wait_until,
    wait_until_idle,
)

ENCODED_SECONDS = 8  # The clip's duration at `CLIP_FRAME_RATE`, before it is retimed.
FRAME_COUNT = ENCODED_SECONDS * CLIP_FRAME_RATE
PLAYBACK_FRAME_RATE = 60  # frames per second
# Each rate is measured over whole loops of the clip, because returning to its start costs frames.
LOOP_SECONDS = FRAME_COUNT / PLAYBACK_FRAME_RATE
SLOW_MODEL_SECONDS = 0.1  # per frame
LATENCY_SECONDS = 5  # The duration of each latency measurement.
IDLE_SECONDS = 3
# An area of the screen inside the video, as (left, top, right, bottom). It is dark until the
# first frame is painted.
VIDEO_PROBE_BOX = (500, 300, 800, 400)
MIN_VIDEO_GREY_LEVEL = 60  # The area's mean, from 0 to 255, once the video is visible.


def _time_job(job: Job, run_count: int) -> float:
    return time_interleaved({"job": job}, run_count)["job"]


def _retime_clip(input_path: Path, output_path: Path) -> Path:
    """Remux a clip from `CLIP_FRAME_RATE` to `PLAYBACK_FRAME_RATE`, and return `output_path`."""
    with av.open(input_path) as source, av.open(output_path, "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.dts is not None:
                packet.time_base = packet.time_base * CLIP_FRAME_RATE / PLAYBACK_FRAME_RATE
                packet.stream = stream
                container.mux(packet)
    return output_path


def _measure_frame_rate(window: MainWindow, *commands: str, loop_count: int = 1) -> float:
    """Trigger `commands`, and return the frames painted per second over `loop_count` loops."""
    for command in commands:
        window.action_registry[command].trigger()
    wait_until_idle(window)
    run_event_loop(0.3)
    with record_paint_latencies(window) as latencies:
        start_time = time.perf_counter()
        run_event_loop(loop_count * LOOP_SECONDS)
        return len(latencies) / (time.perf_counter() - start_time)


def benchmark_playback(window: MainWindow, clip_path: Path) -> None:
    """Measure the frame rate of each view and panel, while `window` plays `clip_path`."""
    rates = {"default panels": _measure_frame_rate(window, loop_count=3)}
    for view in VIEWS:
        if view != "spots":
            rates[f"view: {view}"] = _measure_frame_rate(window, f"view {view}")
    rates["compare"] = _measure_frame_rate(window, "view spots", "compare")
    rates["robust adaptation"] = _measure_frame_rate(window, "compare", "adaptation robust")
    _measure_frame_rate(window, "adaptation off", "reset", "gauge")  # Set up for the panels.
    for panel in (window.panels.explanation, window.panels.learning, window.panels.regions):
        window.docks.raise_panel(panel)
        title = window.docks.dock_by_panel[panel].windowTitle()
        rates[f"panel: {title}"] = _measure_frame_rate(window)
    window.docks.reset_layout()
    window.player.playback.set_playing(False)
    decode_rate = FRAME_COUNT / _time_job(lambda _: decode_with_pyav(clip_path), 1)
    print_table(
        f"1080p H.264 at {PLAYBACK_FRAME_RATE} frames/s (PyAV decodes {decode_rate:.0f} frames/s)",
        ("", "frames/s shown", "of the clip's"),
        [(label, rate, rate / PLAYBACK_FRAME_RATE) for label, rate in rates.items()],
    )


def _measure_latency(window: MainWindow) -> tuple[float, float, float, float]:
    """Return the frame rate; and the median, 95th percentile and final median latency in ms.

    The final median is that of the last second. It exceeds the overall one if frames queue up.
    """
    run_event_loop(0.5)
    with record_paint_latencies(window) as latencies:
        run_event_loop(LATENCY_SECONDS)
    milliseconds = [1000 * latency for latency in latencies]
    last_second = milliseconds[-len(milliseconds) // LATENCY_SECONDS :]
    return (
        len(milliseconds) / LATENCY_SECONDS,
        median(milliseconds),
        float(np.percentile(milliseconds, 95)),
        median(last_second),
    )


def benchmark_live_latency(window: MainWindow) -> None:
    """Measure the latency of `window` on a loopback stream, with a fast and a slow model."""
    original_process = Attention.process

    def process_slowly(attention: Attention, frame: Frame) -> Result:
        time.sleep(SLOW_MODEL_SECONDS)
        return original_process(attention, frame)

    with MjpegServer(read_demo_frames((1280, 720), 30)) as server:
        window.open_commands.open_location(server.url)
        wait_until_idle(window)
        rows = [("default", *_measure_latency(window))]
        with patch.object(Attention, "process", process_slowly):
            label = f"a model that takes {1000 * SLOW_MODEL_SECONDS:.0f} ms"
            rows.append((label, *_measure_latency(window)))
        window.action_registry["demo"].trigger()
        wait_until_idle(window)
    header = ("", "frames/s shown", "median, ms", "95%, ms", "median of the last second, ms")
    print_table("720p live at 30 frames/s: from a frame's arrival to the screen", header, rows)


def benchmark_gui_stalls(window: MainWindow, clip_path: Path, output_directory: Path) -> None:
    """Measure how long each activity blocks the GUI thread of `window`.

    The activities use `clip_path`, and export to `output_directory`.
    """
    player = window.player
    rng = random.Random(0)
    clip_factory = SourceFactory.from_spec(str(clip_path))
    source_factories = [
        SourceFactory.from_demo_clip(),
        SourceFactory.from_gallery("Red among green"),
        clip_factory,
    ]

    def seek_randomly() -> None:
        for _ in range(150):
            player.playback.seek_frame(rng.randrange(FRAME_COUNT))
            run_event_loop(0.016)

    def export_overlay() -> None:
        output_path = output_directory / "overlay.mp4"
        with patch.object(window.dialogs, "ask_save_path", return_value=output_path):
            window.action_registry["export overlay"].trigger()

    def switch_settings() -> None:
        for _ in range(30):
            command = rng.choice(("normalization", "adaptation", "view", "compare"))
            window.action_registry[command].trigger()
            run_event_loop(0.1)

    def switch_sources() -> None:
        for _ in range(12):
            player.sources.open_source(rng.choice(source_factories))
            run_event_loop(0.3)

    activities: dict[str, Callable[[], object]] = {
        "playing (the baseline)": lambda: run_event_loop(3),
        "seeking": seek_randomly,
        "exporting": export_overlay,
        # A change of the model starts the background analysis again.
        "analysing": window.action_registry["normalization"].trigger,
        "switching settings and views": switch_settings,
        "switching sources": switch_sources,
    }
    player.sources.open_source(clip_factory)
    wait_until_idle(window)
    rows = []
    for label, run_activity in activities.items():
        with record_event_loop_gaps() as gaps:
            run_activity()
            wait_until_idle(window)
        rows.append((label, 1000 * max(gaps), 1000 * float(np.percentile(gaps, 99))))
    print_table("Stalls of the GUI thread, at 1080p", ("", "longest, ms", "99%, ms"), rows)


def _time_drag(window: MainWindow, end_index: int) -> float:
    """Drag the playhead from 0 to `end_index`. Return the seconds until that frame is shown."""
    player = window.player
    for frame_index in np.linspace(0, end_index, 20).astype(int):
        run_event_loop(0.008)
        player.playback.seek_frame(int(frame_index))

    def is_end_frame_shown() -> bool:
        rendered_frame = player.display.rendered_frame
        return rendered_frame is not None and rendered_frame.frame.index == end_index

    start_time = time.perf_counter()
    wait_until(is_end_frame_shown)
    return time.perf_counter() - start_time


def benchmark_paused_window(window: MainWindow, clip_path: Path) -> None:
    """Measure seek latency and idle CPU use, with `window` paused on `clip_path`."""
    player = window.player
    player.comparison.set_model_comparison(None)
    player.display.update_render_options(view="spots")
    window.open_commands.open_location(clip_path)
    wait_until_idle(window)
    player.playback.set_playing(False)

    end_indices = random.Random(1).sample(range(FRAME_COUNT), 9)
    drag_seconds = median(_time_drag(window, end_index) for end_index in end_indices)
    with open_source(clip_path) as source:
        seek_seconds = _time_job(
            lambda run_index: source.frame_at(end_indices[run_index]), len(end_indices) - 1
        )

    run_event_loop(1)
    start_cpu_time = time.process_time()
    run_event_loop(IDLE_SECONDS)
    cpu_fraction = (time.process_time() - start_cpu_time) / IDLE_SECONDS
    rows = [
        ("from a drag's end to its frame, ms", 1000 * drag_seconds, 1000 * seek_seconds),
        ("paused, % of a core", 100 * cpu_fraction, 0),
    ]
    print_table("Paused (a drag's baseline is one seek)", ("", "measured", "baseline"), rows)


def _time_first_frame(environment: dict[str, str]) -> float:
    """Start the real program, and return the seconds until the demo appears on the screen."""

    def is_video_visible() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"The window exited with status {process.returncode} at start-up")
        return bool(np.asarray(ImageGrab.grab(VIDEO_PROBE_BOX)).mean() >= MIN_VIDEO_GREY_LEVEL)

    start_time = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "foveate_app"], env=environment) as process:
        try:
            waiting.wait_until(is_video_visible, DEFAULT_TIMEOUT_SECONDS, poll_interval=0.05)
        except TimeoutError:
            process.kill()
            raise
        seconds = time.perf_counter() - start_time
        process.terminate()
    return seconds


def benchmark_start_up(directory: Path) -> None:
    """Time start-up against importing the libraries. Preferences and caches go in `directory`."""
    # A warm cache includes Python's byte code, which the first run writes.
    environment = os.environ | {
        "XDG_CONFIG_HOME": str(directory),
        "PYTHONPYCACHEPREFIX": str(directory / "byte code"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    import_command = [sys.executable, "-c", "import cv2, av, numba, PyQt5.QtWidgets, pyqtgraph"]
    import_seconds = _time_job(
        lambda _: subprocess.run(import_command, env=environment, check=True), 3
    )
    _time_first_frame(environment)  # Warm up.
    seconds = median(_time_first_frame(environment) for _ in range(5))
    print_table(
        "Start-up, warm cache",
        ("", "seconds", "importing the libraries", "ratio"),
        [("first overlay", seconds, import_seconds, seconds / import_seconds)],
    )


def run_on_screen() -> None:
    """Print every table, using the current display."""
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        encoded_path = write_clip(directory / "encoded.mp4", ENCODED_SECONDS)
        clip_path = _retime_clip(encoded_path, directory / "clip.mp4")
        source_factory = SourceFactory.from_spec(str(clip_path))
        warm_up_kernels()  # The program does this after its first frame.
        with open_window(source_factory, SCREEN_SIZE, Attention("live")) as window:
            freeze_gc_after_first_frame(window.player)
            benchmark_playback(window, clip_path)
            benchmark_live_latency(window)
            benchmark_gui_stalls(window, clip_path, directory)
            benchmark_paused_window(window, clip_path)
        benchmark_start_up(directory)


def main() -> None:
    """Run the benchmarks on a virtual display."""
    rerun_on_virtual_display("scripts.benchmarks.window")


if __name__ == "__main__":
    run_command_line(__doc__, main, run_on_screen)

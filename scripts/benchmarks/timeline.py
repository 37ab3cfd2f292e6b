"""Benchmark the window's background analysis, its timeline on an hour of video, and live rewind."""

import random
import resource
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from foveate import Attention, media
from foveate_app.player.inspection.analysis_controller import ANALYSIS_JOB_TITLE
from foveate_app.player.inspection.timeline_data import TimelineData
from foveate_app.player.playback.frame_reader import LiveFrameReader
from foveate_app.player.playback.rewind_buffer import REWIND_SECONDS
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.application import freeze_gc_after_first_frame
from foveate_app.window.main_window import MainWindow
from foveate_app.window.panels.strips import render_strip_chart
from scripts.benchmarks.clips import CLIP_FRAME_RATE, CLIP_SECONDS, repeat_clip, write_clip
from scripts.benchmarks.probes import (
    SCREEN_SIZE,
    record_event_loop_gaps,
    record_paint_latencies,
    rerun_on_virtual_display,
    run_command_line,
)
from scripts.benchmarks.timing import MAXRSS_UNIT_BYTES, print_table, read_demo_frames
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.window_driver import open_window, run_event_loop, wait_until, wait_until_idle

HOUR_SECONDS = 3600
# The hour repeats a shot of discs that cross a small frame, each for about two seconds.
SHOT_SECONDS = 20
SHOT_SIZE = (160, 90)  # (width, height) in pixels
SHOT_FRAME_RATE = 25
DISC_COUNT = 4
# The frame rate is measured this many times with the analysis and without it, in alternation.
RATE_RUN_COUNT = 3
RATE_SECONDS = 4
# The 1080p clip is long enough that its analysis outlasts a measurement.
PLAYBACK_CLIP_SECONDS = 120
# The stream repeats so few images that they add little to the measured memory.
STREAM_IMAGE_COUNT = 5


def write_shot(path: Path) -> Path:
    """Write `SHOT_SECONDS` of coloured discs that cross the frame to `path`, and return `path`."""
    rng = np.random.default_rng(0)
    width, height = SHOT_SIZE
    speeds = rng.uniform(60, 100, DISC_COUNT)  # pixels per second
    colours = rng.integers(0, 256, (DISC_COUNT, 3)).tolist()
    with media.VideoWriter(path, rate=SHOT_FRAME_RATE) as writer:
        for index in range(SHOT_SECONDS * SHOT_FRAME_RATE):
            seconds = index / SHOT_FRAME_RATE
            image = np.full((height, width, 3), 110, np.uint8)
            for lane, (speed, colour) in enumerate(zip(speeds, colours, strict=True)):
                centre = (
                    round(speed * seconds) % width,
                    height * (2 * lane + 1) // (2 * DISC_COUNT),
                )
                cv2.circle(image, centre, 6, colour, -1)
            writer.write(image, seconds)
    return path


def _get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT_BYTES / 1e6


def _measure_frame_rate(window: MainWindow) -> float:
    with record_paint_latencies(window) as latencies:
        start_time = time.perf_counter()
        run_event_loop(RATE_SECONDS)
        return len(latencies) / (time.perf_counter() - start_time)


def benchmark_playback(window: MainWindow, clip_path: Path) -> None:
    """Compare the frame rate of `window` on `clip_path`, during the analysis and without it."""
    player = window.player
    window.open_commands.open_location(clip_path)
    wait_until_idle(window)
    analysis = player.analyser.analysis
    assert analysis is not None
    idle_rates = []
    busy_rates = []
    analysis_rates = []
    for _ in range(RATE_RUN_COUNT):
        player.jobs.cancel_jobs(ANALYSIS_JOB_TITLE)
        wait_until(lambda: not player.jobs.running_jobs)
        idle_rates.append(_measure_frame_rate(window))
        player.analyser.start_scan()
        start_revision = analysis.revision
        busy_rates.append(_measure_frame_rate(window))
        assert player.jobs.has_job(ANALYSIS_JOB_TITLE)
        analysis_rates.append((analysis.revision - start_revision) / RATE_SECONDS)
    rows = [
        ("shown, without the analysis", median(idle_rates)),
        ("shown, during the analysis", median(busy_rates)),
        ("analysed meanwhile", median(analysis_rates)),
    ]
    print_table(f"1080p H.264 at {CLIP_FRAME_RATE} frames/s", ("", "frames/s"), rows)


def _time_chart(window: MainWindow) -> float:
    """Return the processor milliseconds to sample and paint the visible span of the plots."""
    player = window.player
    plots = window.panels.plots
    assert player.analyser.analysis is not None
    edges = np.linspace(*player.timeline.visible_span, plots.width())
    start_time = time.thread_time()
    data = TimelineData.from_analysis(
        player.analyser.analysis, edges, player.selected_track.history, ()
    )
    render_strip_chart(data, plots.size(), 1.0, plots.font())
    return 1000 * (time.thread_time() - start_time)


def benchmark_hour(window: MainWindow, clip_path: Path) -> None:
    """Analyse the hour of video at `clip_path` in `window`, then zoom, seek, select and sort."""
    player = window.player
    rng = random.Random(0)
    initial_megabytes = _get_peak_megabytes()
    start_time = time.process_time()
    window.open_commands.open_location(clip_path)
    wait_until_idle(window)
    player.playback.set_playing(False)
    window.docks.raise_panel(window.panels.explanation)
    analysis = player.analyser.analysis
    assert analysis is not None
    while not analysis.is_complete:
        run_event_loop(1)
    analysis_seconds = time.process_time() - start_time
    entries = analysis.catalogue.list_entries()
    hour_milliseconds = median(_time_chart(window) for _ in range(9))
    player.timeline.show_span(HOUR_SECONDS / 2, 60)
    minute_milliseconds = median(_time_chart(window) for _ in range(9))

    actions = (
        lambda: player.timeline.zoom_by(10 ** rng.uniform(-2, 2)),
        lambda: player.playback.seek_time(rng.uniform(0, HOUR_SECONDS)),
        lambda: player.timeline.seek_event("peak", 1),
        lambda: player.selected_track.seek_track(rng.choice(entries).track_id),
        lambda: window.panels.explanation.track_list.sortByColumn(rng.randrange(4), 0),  # type: ignore[arg-type]
    )
    action_milliseconds = []
    with record_event_loop_gaps() as gaps:
        for action in actions * 20:
            start_time = time.thread_time()
            action()
            action_milliseconds.append(1000 * (time.thread_time() - start_time))
            run_event_loop(0.05)
    rows = [
        ("listed tracks", len(entries)),
        ("analysis, processor seconds", analysis_seconds),
        ("plots of the hour, processor ms", hour_milliseconds),
        ("plots of a minute, processor ms", minute_milliseconds),
        ("slowest zoom, seek, selection or sort, processor ms", max(action_milliseconds)),
        ("stall of the GUI thread, 99%, ms", 1000 * float(np.percentile(gaps, 99))),
        ("peak memory before, MB", initial_megabytes),
        ("peak memory after, MB", _get_peak_megabytes()),
    ]
    print_table(f"An hour at {SHOT_FRAME_RATE} frames/s", ("", "measured"), rows)


def benchmark_rewind(window: MainWindow) -> None:
    """Fill the rewind buffer of `window` from a 720p loopback stream, and report its size."""
    with MjpegServer(read_demo_frames((1280, 720), STREAM_IMAGE_COUNT)) as server:
        window.open_commands.open_location(server.url)
        wait_until_idle(window)
        run_event_loop(REWIND_SECONDS + 2)
        reader = window.player.sources.frame_reader
        assert isinstance(reader, LiveFrameReader)
        start_time, end_time = window.player.playback.seekable_span
        rows = [
            ("seconds", end_time - start_time),
            ("frames", len(reader.rewind_buffer.list_frames())),
            ("buffer, MB", reader.rewind_buffer.byte_count / 1e6),
            ("peak memory, MB", _get_peak_megabytes()),
        ]
    print_table("Rewind buffer of a 720p stream at 30 frames/s", ("", "measured"), rows)


def run_on_screen() -> None:
    """Print every table, using the current display."""
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        shot_path = write_shot(directory / "shot.mp4")
        hour_path = repeat_clip(shot_path, directory / "hour.mp4", HOUR_SECONDS // SHOT_SECONDS)
        source_factory = SourceFactory.from_spec(str(shot_path))
        with open_window(source_factory, SCREEN_SIZE, Attention("live")) as window:
            freeze_gc_after_first_frame(window.player)
            benchmark_hour(window, hour_path)
            benchmark_rewind(window)
            clip_path = write_clip(directory / "clip.mp4")
            repeat_count = PLAYBACK_CLIP_SECONDS // CLIP_SECONDS
            benchmark_playback(window, repeat_clip(clip_path, directory / "long.mp4", repeat_count))


def main() -> None:
    """Run the benchmarks on a virtual display."""
    rerun_on_virtual_display("scripts.benchmarks.timeline")


if __name__ == "__main__":
    run_command_line(__doc__, main, run_on_screen)

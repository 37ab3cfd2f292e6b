"""Benchmark the window's frame rate while it shows the gaze of all 32 viewers of a clip."""

import time

from foveate import Attention
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.window.application import freeze_gc_after_first_frame
from foveate_app.window.main_window import MainWindow
from scripts.benchmarks.probes import (
    SCREEN_SIZE,
    record_paint_latencies,
    rerun_on_virtual_display,
    run_command_line,
)
from scripts.benchmarks.timing import print_table
from scripts.support.datasets import DATA_DIRECTORY
from scripts.support.window_driver import open_window, run_event_loop, wait_until, wait_until_idle

DATASET_DIRECTORY = DATA_DIRECTORY / "gaze" / "hevc-test"
CLIP_PATH = DATASET_DIRECTORY / "stimuli" / "BasketballDrive.mp4"
WARM_UP_SECONDS = 0.3
MEASURED_SECONDS = 4


def measure_playback(window: MainWindow, *commands: str) -> tuple[float, float, float]:
    """Trigger `commands` in `window`, and play the clip from its start.

    Returns the frames painted per second, that rate as a fraction of the clip's, and the CPU
    milliseconds per frame.
    """
    for command in commands:
        window.action_registry[command].trigger()
    window.player.playback.seek_frame(0)
    wait_until_idle(window)
    run_event_loop(WARM_UP_SECONDS)
    with record_paint_latencies(window) as latencies:
        start_time = time.perf_counter()
        start_cpu_time = time.process_time()
        run_event_loop(MEASURED_SECONDS)
        frame_rate = len(latencies) / (time.perf_counter() - start_time)
    cpu_milliseconds = 1000 * (time.process_time() - start_cpu_time) / len(latencies)
    reader = window.player.sources.frame_reader
    assert reader is not None
    assert reader.source.rate is not None
    return frame_rate, frame_rate / reader.source.rate, cpu_milliseconds


def run_on_screen() -> None:
    """Measure each way of showing the viewers on the current display, and print the table."""
    source_factory = SourceFactory.from_spec(str(CLIP_PATH))
    with open_window(source_factory, SCREEN_SIZE, Attention("live")) as window:
        freeze_gc_after_first_frame(window.player)
        rows = [("no viewers", *measure_playback(window))]
        window.gaze_state.load_table(DATASET_DIRECTORY / "fixations.csv")
        wait_until(lambda: len(window.nss_series.frame_indices))
        commands_by_label = {
            "dots": [],
            "dots, zoomed 4 times": ["zoom in"] * 4,
            "heat": ["zoom fit", "gaze heat"],
            "heat, beside the model": ["gaze beside"],
        }
        for label, commands in commands_by_label.items():
            rows.append((label, *measure_playback(window, *commands)))
    header = ("", "frames/s shown", "of the clip's", "CPU ms per frame")
    print_table(f"{CLIP_PATH.name}, with 32 viewers", header, rows)


def main() -> None:
    """Run the benchmark on a virtual display."""
    rerun_on_virtual_display("scripts.benchmarks.viewers")


if __name__ == "__main__":
    run_command_line(__doc__, main, run_on_screen)

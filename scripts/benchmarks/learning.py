"""Benchmark teaching, offline learning and calibration, against processing the frames once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2

from foveate import Attention
from foveate.frame import Image
from scripts.benchmarks.timing import (
    Job,
    format_size,
    measure_cpu_time,
    print_table,
    read_demo_frames,
    time_interleaved,
)

type Operation = Callable[[Sequence[Image]], object]

FRAME_COUNT = 100


def _process_frames(frames: Sequence[Image]) -> None:
    attention = Attention()
    for frame in frames:
        attention.process(frame)


def _teach_frames(frames: Sequence[Image]) -> None:
    """Mark the third spot of each frame: a real object that is not yet ranked first."""
    examples = []
    for frame in frames:
        spot = Attention().look(frame).spots[2]
        examples.append((frame, [(spot.x, spot.y)]))
    Attention().teach(examples)


def _time_operation(operation: Operation, frames: Sequence[Image]) -> tuple[float, float]:
    """Return the seconds of `operation` on `frames`, and of processing them once."""
    jobs: dict[str, Job] = {
        "baseline": lambda _: _process_frames(frames),
        "operation": lambda _: operation(frames),
    }
    seconds = measure_cpu_time(jobs, 3)
    return seconds["operation"], seconds["baseline"]


def _time_two_clips(frames: Sequence[Image], executor: ThreadPoolExecutor) -> tuple[float, float]:
    """Return the seconds to process `frames` twice: serially, and on the threads of `executor`."""
    clips = [frames, frames]
    jobs: dict[str, Job] = {
        "serial": lambda _: list(map(_process_frames, clips)),
        "threaded": lambda _: list(executor.map(_process_frames, clips)),
    }
    seconds = time_interleaved(jobs, 9)
    return seconds["serial"], seconds["threaded"]


def benchmark_learning() -> None:
    """Time `teach`, `calibrate` and `learn` at two frame sizes."""
    rows = []
    for size in ((640, 480), (1920, 1080)):
        clip = read_demo_frames(size, FRAME_COUNT)
        cases: dict[str, tuple[Operation, Sequence[Image]]] = {
            "teach, 5 marks": (_teach_frames, clip[::20]),
            "teach, 50 marks": (_teach_frames, clip[::2]),
            "calibrate, 100 frames": (lambda frames: Attention().calibrate(frames), clip),
            "learn, 100 frames": (lambda frames: Attention().learn([frames]), clip),
        }
        for name, (operation, frames) in cases.items():
            seconds, baseline_seconds = _time_operation(operation, frames)
            ratio = seconds / baseline_seconds
            rows.append((name, format_size(size), seconds, baseline_seconds, ratio))
    print_table("Learning", ("job", "frame", "s", "process once, s", "ratio"), rows)


def benchmark_two_threads() -> None:
    """Measure the speed-up of two models on two threads, which shows that the GIL is released."""
    rows = []
    with ThreadPoolExecutor(2) as executor:
        for size in ((640, 480), (1280, 720), (1920, 1080)):
            frames = read_demo_frames(size, FRAME_COUNT)
            serial_seconds, threaded_seconds = _time_two_clips(frames, executor)
            speed_up = serial_seconds / threaded_seconds
            rows.append((format_size(size), serial_seconds, threaded_seconds, speed_up))
    header = ("frame", "one thread, s", "two threads, s", "speed-up")
    print_table("Two sequences of arrays", header, rows)


def main() -> None:
    """Print every table."""
    cv2.setNumThreads(1)
    benchmark_learning()
    benchmark_two_threads()

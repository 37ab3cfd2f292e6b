"""Utilities that the benchmarks share: timing, demo frames and table output."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from time import perf_counter, process_time
from typing import cast

import cv2
from rich.console import Console
from rich.table import Table

from foveate import open_source
from foveate.frame import Image
from foveate.io.assets import get_asset_path

# A timed operation. It is passed the index of the run, with which it can vary its input.
type Job = Callable[[int], object]

# `getrusage` reports peak memory in bytes on macOS, and in kibibytes on Linux.
MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
_TABLE_WIDTH_CHARACTERS = 120


def _record_durations(
    jobs: Mapping[str, Job], run_count: int, clock: Callable[[], float]
) -> dict[str, list[float]]:
    """Call `jobs` in turn, so that a change in the machine's load affects them all equally."""
    durations: dict[str, list[float]] = {name: [] for name in jobs}
    for run_index in range(run_count):
        for name, job in jobs.items():
            start_time = clock()
            job(run_index)
            durations[name].append(clock() - start_time)
    return durations


def time_interleaved(jobs: Mapping[str, Job], run_count: int = 200) -> dict[str, float]:
    """Return the median wall-clock seconds per call of each of `jobs`, by name.

    The jobs run in turn, with the run indices 0 to `run_count`. Run 0 is an untimed warm-up.
    """
    durations = _record_durations(jobs, run_count + 1, perf_counter)
    return {name: median(seconds[1:]) for name, seconds in durations.items()}


def measure_cpu_time(jobs: Mapping[str, Job], run_count: int = 200) -> dict[str, float]:
    """Return the mean CPU seconds per call of each of `jobs`, by name, over `run_count` runs.

    The jobs run in turn, after a warm-up of a fifth as many runs. Unlike a median, the mean
    includes the work that tracking does only on every few frames.
    """
    warm_up_count = run_count // 5 + 1
    durations = _record_durations(jobs, warm_up_count + run_count, process_time)
    return {name: fmean(seconds[warm_up_count:]) for name, seconds in durations.items()}


def read_frames(path: Path, size: tuple[int, int], frame_count: int) -> list[Image]:
    """Return the first `frame_count` images of the video `path`, resized to `size`.

    `size` is (width, height). Each image is uint8 BGR, of shape (height, width, 3).
    """
    with open_source(path) as source:
        return [cast(Image, cv2.resize(frame.image, size)) for frame in islice(source, frame_count)]


def read_demo_frames(size: tuple[int, int], frame_count: int) -> list[Image]:
    """Return `read_frames` of the demo clip, with `size` and `frame_count`."""
    return read_frames(get_asset_path("demo.mp4"), size, frame_count)


def format_size(size: tuple[int, int]) -> str:
    """Format `size`, (width, height), as in "640x480"."""
    width, height = size
    return f"{width}x{height}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` under `title` and `header`, with floats to three significant digits."""
    table = Table(*header, title=title, title_justify="left", box=None)
    for row in rows:
        table.add_row(
            *(f"{value:.3g}" if isinstance(value, float) else str(value) for value in row)
        )
    Console(markup=False, width=_TABLE_WIDTH_CHARACTERS).print(table, "")

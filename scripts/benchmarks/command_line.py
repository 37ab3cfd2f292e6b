"""Benchmark the command line: start-up time, throughput, scaling over cores, and peak memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from foveate import media, open_source
from scripts.benchmarks.clips import (
    CLIP_FRAME_RATE,
    CLIP_SECONDS,
    decode_with_pyav,
    repeat_clip,
    transcode_with_pyav,
    write_clip,
)
from scripts.benchmarks.timing import MAXRSS_UNIT_BYTES, print_table

_RUN_COUNT = 3
_START_UP_RUN_COUNT = 7
_IMAGE_COUNT = 5000
_UNIQUE_IMAGE_COUNT = 100  # The other images are hard links to these.
_TABLE_OPTIONS = ("--spots=s.csv", "--tracks=t.csv", "--frames=f.csv")
_ALL_OUTPUT_OPTIONS = (
    *_TABLE_OPTIONS,
    "--overlay=o.mp4",
    "--report=r.html",
    "--maps=maps",
    "--region=a=0,0,9,9",
)
# A child's peak memory starts at its parent's, so this small process launches the measured one.
_LAUNCHER_CODE = """
import resource, subprocess, sys, time

start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds = time.perf_counter() - start_time
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


class ProcessMeasurement(NamedTuple):
    """The output and the cost of one process."""

    stdout: str
    wall_seconds: float
    peak_megabytes: float

    @property
    def processing_seconds(self) -> float:
        """The time that `analyze --json` reports, which excludes start-up."""
        return float(json.loads(self.stdout)["seconds"])


def _run_python(*arguments: object, core_count: int | None = None) -> ProcessMeasurement:
    """Run Python with `arguments` in an empty directory, on `core_count` cores or on all."""

    def set_affinity() -> None:
        if core_count:
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:core_count])

    command = [sys.executable, "-c", _LAUNCHER_CODE, sys.executable, *map(str, arguments)]
    with TemporaryDirectory() as directory:
        process = subprocess.run(
            command,
            cwd=directory,
            capture_output=True,
            text=True,
            check=True,
            preexec_fn=set_affinity,
        )
    wall_seconds, max_rss = map(float, process.stderr.split()[-2:])
    return ProcessMeasurement(process.stdout, wall_seconds, max_rss * MAXRSS_UNIT_BYTES / 1e6)


def _run_analyze(*arguments: object, core_count: int | None = None) -> ProcessMeasurement:
    return _run_python("-m", "foveate_app", "analyze", "--json", *arguments, core_count=core_count)


def _measure_median_wall_seconds(*arguments: object) -> float:
    return median(_run_python(*arguments).wall_seconds for _ in range(_START_UP_RUN_COUNT))


def _time_call(function: Callable[[], None]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def _write_images(clip_path: Path, directory: Path) -> Path:
    """Fill the new `directory` with 800x600 JPEG frames of `clip_path`, and return it."""
    directory.mkdir()
    with open_source(clip_path) as source:
        for frame in source.frames(0, _UNIQUE_IMAGE_COUNT):
            image = media.scaled_image(frame, (800, 600))
            media.write_image(directory / f"{frame.index}.jpg", image)
    for index in range(_UNIQUE_IMAGE_COUNT, _IMAGE_COUNT):
        (directory / f"{index}.jpg").hardlink_to(directory / f"{index % _UNIQUE_IMAGE_COUNT}.jpg")
    return directory


def benchmark_start_up(image_path: Path) -> None:
    """Time `--help`, and `analyze` on `image_path`, against importing their dependencies."""
    _run_analyze(image_path)  # Fill the kernel cache.
    cases = (
        ("--help", ("--help",), "0.3", "import click"),
        ("analyze one image", ("analyze", image_path), "1.5", "import cv2, numba, PIL.Image"),
    )
    rows = []
    for name, arguments, target_seconds, baseline_code in cases:
        seconds = _measure_median_wall_seconds("-m", "foveate_app", *arguments)
        baseline_seconds = _measure_median_wall_seconds("-c", baseline_code)
        rows.append(
            [name, f"{seconds:.2f}", target_seconds, baseline_code, f"{baseline_seconds:.2f}"]
        )
    print_table("Start to exit", ["call", "s", "target", "baseline", "s"], rows)


def benchmark_first_run(image_path: Path) -> None:
    """Time `analyze` on `image_path` with an empty kernel cache, and then with a full one."""
    cold_durations = []
    warm_durations = []
    for _ in range(_RUN_COUNT):
        with TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            cold_durations.append(_run_analyze(image_path).wall_seconds)
            warm_durations.append(_run_analyze(image_path).wall_seconds)
    cold_seconds = median(cold_durations)
    warm_seconds = median(warm_durations)
    print_table(
        "One image, with an empty cache",
        ["first s", "later s", "ratio", "target"],
        [[cold_seconds, warm_seconds, cold_seconds / warm_seconds, 8]],
    )


def benchmark_video_throughput(video_path: Path, output_directory: Path) -> None:
    """Time each output of `analyze` on `video_path`. The baseline writes to `output_directory`."""
    baseline_path = output_directory / "baseline.mp4"
    baselines: dict[str, Callable[[], None]] = {
        "decode": lambda: decode_with_pyav(video_path),
        "decode and encode": lambda: transcode_with_pyav(video_path, baseline_path),
    }
    cases = (
        ("summary only", (), "decode", "75%"),
        ("summary only, live", ("--profile=live",), "decode", "75%"),
        ("--spots", ("--spots=s.csv",), "decode", "75%"),
        ("three tables, robust", (*_TABLE_OPTIONS, "--adaptation=robust"), "decode", ""),
        ("--report", ("--report=r.html",), "decode", ""),
        ("--maps, floats", ("--maps=maps", "--map-format=npy"), "decode", ""),
        ("--overlay", ("--overlay=o.mp4",), "decode and encode", "70%"),
        ("--overlay, heat", ("--overlay=o.mp4", "--view=heat"), "decode and encode", ""),
    )
    with open_source(video_path) as source:
        frame_count = source.frame_count or 0
    rows = []
    for name, options, baseline_name, target_ratio in cases:
        durations = []
        baseline_durations = []
        for _ in range(_RUN_COUNT):
            durations.append(_run_analyze(video_path, *options).processing_seconds)
            baseline_durations.append(_time_call(baselines[baseline_name]))
        rate = frame_count / median(durations)
        baseline_rate = frame_count / median(baseline_durations)
        ratio = f"{rate / baseline_rate:.0%}"
        rows.append(
            [name, f"{rate:.0f}", baseline_name, f"{baseline_rate:.0f}", ratio, target_ratio]
        )
    header = ["outputs", "frames/s", "baseline", "frames/s", "of the baseline", "target"]
    print_table("analyze on 1080p H.264, excluding start-up", header, rows)


def benchmark_two_cores(image_directory: Path, clip_path: Path) -> None:
    """Time a batch on one core and on two: `image_directory`, and four copies of `clip_path`."""
    batches = {
        f"{_IMAGE_COUNT:,} images, 800x600": [image_directory],
        "four videos": [clip_path] * 4,
    }
    rows = []
    for name, sources in batches.items():
        arguments = (*sources, "--folders=separate", "--spots=s.csv")
        one_core_seconds = _run_analyze(*arguments, core_count=1).processing_seconds
        two_core_seconds = _run_analyze(*arguments, core_count=2).processing_seconds
        measured = (one_core_seconds, two_core_seconds, one_core_seconds / two_core_seconds)
        rows.append([name, *(f"{value:.2f}" for value in measured), "1.7"])
    print_table("A batch on two cores", ["sources", "one, s", "two, s", "speed-up", "target"], rows)


def benchmark_peak_memory(clip_path: Path, output_directory: Path, frame_step: int) -> None:
    """Measure the peak memory with every output, on one frame in `frame_step`.

    `clip_path` is repeated to one and to ten minutes, in `output_directory`.
    """
    rows = []
    for minutes in (1, 10):
        repeat_count = 60 * minutes // CLIP_SECONDS
        long_path = repeat_clip(clip_path, output_directory / "long.mp4", repeat_count)
        measurement = _run_analyze(long_path, *_ALL_OUTPUT_OPTIONS, f"--every={frame_step}")
        seconds_per_minute = measurement.processing_seconds / minutes
        rows.append(
            [f"{minutes} min", f"{measurement.peak_megabytes:.0f}", f"{seconds_per_minute:.1f}"]
        )
    title = f"Every output at 1080p, --every {frame_step} (target: 400 MB, and the two within 10%)"
    print_table(title, ["clip", "peak MB", "seconds per minute"], rows)


def main() -> None:
    """Generate the input files, and print every table."""
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        clip_path = write_clip(directory / "clip.mp4")
        image_directory = _write_images(clip_path, directory / "images")
        image_path = next(image_directory.iterdir())
        benchmark_start_up(image_path)
        benchmark_first_run(image_path)
        benchmark_video_throughput(repeat_clip(clip_path, directory / "video.mp4", 4), directory)
        if hasattr(os, "sched_setaffinity") and (os.process_cpu_count() or 1) > 1:
            benchmark_two_cores(image_directory, clip_path)
        # Full-size maps of all 18,000 frames would take many minutes and gigabytes.
        benchmark_peak_memory(clip_path, directory, frame_step=CLIP_FRAME_RATE)

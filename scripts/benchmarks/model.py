"""Benchmark `Attention.process` on one core.

The baselines are a Gaussian blur of the frame (the reference operation), and one read of the
frame's memory.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image as PilImage

from foveate import Attention, Result
from foveate.frame import Image
from foveate.model.inputs import ImageLike
from scripts.benchmarks.timing import (
    Job,
    format_size,
    measure_cpu_time,
    print_table,
    read_demo_frames,
)

# Sizes are (width, height) in pixels.
FRAME_SIZES = [(176, 144), (640, 480), (1280, 720), (1920, 1080), (1080, 1920), (3840, 2160)]
HD_SIZE = (1280, 720)
FRAME_COUNT = 25
REFERENCE_BLUR_SIGMA = 2.0  # pixels
# The arguments of `Attention` for each column of the table of sizes.
MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "classic": {},
    "with robust": {"adaptation": "robust"},
    "live": {"profile": "live"},
    "gaze": {"profile": "gaze"},
}
# Each value is timed by itself, against the default settings.
SETTING_VALUES: dict[str, Sequence[Any]] = {
    "normalization": ["instantaneous"],
    "competition": ["absolute", "none", "iterative"],
    "detail": ["low", "high"],
    "cues": ["intensity", "chromaticity", "orientation", "motion", "objects"],
    "top": [1, 100],
    "ignore": [[(20, 20, 200, 80)]],
    "profile": ["live", "gaze", "paper"],
}
# Each converts an 8-bit BGR image to another type or memory layout.
INPUT_CONVERTERS: dict[str, Callable[[Image], ImageLike]] = {
    "grey": lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY),
    "BGRA": lambda bgr: cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
    "uint16": lambda bgr: bgr * np.uint16(257),
    "float32": lambda bgr: bgr / np.float32(255),
    "float64": lambda bgr: bgr / 255,
    "reversed channels": lambda bgr: bgr[..., ::-1].copy()[..., ::-1],
    "cropped": lambda bgr: np.pad(bgr, ((0, 0), (8, 8), (0, 0)))[:, 8:-8],
    "mirrored": lambda bgr: bgr[:, ::-1].copy()[:, ::-1],
    "every second pixel": lambda bgr: bgr.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "channels first": lambda bgr: bgr.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "PIL": lambda bgr: PilImage.fromarray(bgr[..., ::-1]),
}


def _make_job[T](inputs: Sequence[T], operation: Callable[[T], object]) -> Job:
    """Return a job that applies `operation` to `inputs` backwards and forwards in turn.

    In that order no frame repeats the previous one, and none is a cut.
    """
    last_index = len(inputs) - 1
    # The index is a triangle wave: last_index, ..., 1, 0, 1, ..., last_index, and so on.
    return lambda run_index: operation(inputs[abs(run_index % (2 * last_index) - last_index)])


def _make_process_job(frames: Sequence[ImageLike], attention: Attention) -> Job:
    return _make_job(frames, lambda frame: attention.process(frame).spots)


def _make_reference_job(frames: Sequence[Image]) -> Job:
    return _make_job(frames, lambda frame: cv2.GaussianBlur(frame, (0, 0), REFERENCE_BLUR_SIGMA))


def _read_frame_memory(frame: ImageLike) -> object:
    """Read every byte of the buffer that underlies `frame`."""
    array = np.asarray(frame)
    buffer = array.base if isinstance(array.base, np.ndarray) else array
    return buffer.reshape(-1).view(np.uint8).max()


def _time_with_default(frames: Sequence[Image], jobs: Mapping[str, Job]) -> dict[str, float]:
    """Time `jobs`, and the default model on `frames` under the key "default"."""
    return measure_cpu_time({"default": _make_process_job(frames, Attention()), **jobs}, 100)


def benchmark_frame_sizes() -> None:
    """Time each model at each frame size, as a multiple of the reference operation."""
    rows = []
    for size in FRAME_SIZES:
        frames = read_demo_frames(size, FRAME_COUNT)
        ratios = []
        for options in MODEL_OPTIONS.values():
            jobs = {
                "reference": _make_reference_job(frames),
                "process": _make_process_job(frames, Attention(**options)),
            }
            seconds = measure_cpu_time(jobs)
            ratios.append(seconds["process"] / seconds["reference"])
        read_seconds = measure_cpu_time({"read": _make_job(frames, _read_frame_memory)}, 50)["read"]
        rows.append((format_size(size), seconds["reference"] * 1e3, read_seconds * 1e3, *ratios))
    header = ("frame", "reference ms", "one read ms", *MODEL_OPTIONS)
    print_table("process, in multiples of the reference blur", header, rows)


def benchmark_settings(frames: Sequence[Image]) -> None:
    """Time each of `SETTING_VALUES` on `frames`."""
    rows = []
    for name, values in SETTING_VALUES.items():
        for value in values:
            job = _make_process_job(frames, Attention(**{name: value}))
            seconds = _time_with_default(frames, {"changed": job})
            ratio = seconds["changed"] / seconds["default"]
            rows.append((f"{name}={value}", seconds["changed"] * 1e3, ratio))
    print_table("Settings at 720p", ("setting", "ms", "x default"), rows)


def _time_taught_profile(frames: Sequence[Image], profile: str) -> dict[str, float]:
    """Return the seconds per frame when "untaught" and "taught", and those of one "click"."""

    def teach_frame_centre(frame: Image) -> Attention:
        height, width = frame.shape[:2]
        attention = Attention(profile)
        attention.teach([(frame, [(width // 2, height // 2)])])
        return attention

    jobs = {
        "untaught": _make_process_job(frames, Attention(profile)),
        "taught": _make_process_job(frames, teach_frame_centre(frames[0])),
    }
    seconds = measure_cpu_time(jobs, 100)
    return seconds | measure_cpu_time({"click": _make_job(frames, teach_frame_centre)}, 10)


def benchmark_taught_models(frames: Sequence[Image]) -> None:
    """Time taught profiles on `frames`, and teaching itself."""
    rows = []
    for profile in ("classic", "gaze"):
        seconds = _time_taught_profile(frames, profile)
        ratio = seconds["taught"] / seconds["untaught"]
        rows.append((profile, seconds["taught"] * 1e3, ratio, seconds["click"] * 1e3))
    print_table("Taught, at 720p", ("profile", "ms", "x untaught", "loading and a click, ms"), rows)


def benchmark_input_types(frames: Sequence[Image]) -> None:
    """Time `frames` in each type and layout of `INPUT_CONVERTERS`."""
    rows = []
    for name, convert in INPUT_CONVERTERS.items():
        # Each job has its own copies, so that none finds its frame in the CPU cache.
        jobs = {
            "process": _make_process_job(list(map(convert, frames)), Attention()),
            "read": _make_job(list(map(convert, frames)), _read_frame_memory),
        }
        seconds = _time_with_default(frames, jobs)
        added_reads = (seconds["process"] - seconds["default"]) / seconds["read"]
        rows.append((name, seconds["process"] * 1e3, seconds["read"] * 1e3, added_reads))
    print_table("Input types at 720p", ("type", "ms", "one read ms", "added, in reads"), rows)


def benchmark_result_methods(frames: Sequence[Image]) -> None:
    """Time the methods of `Result` that compute on demand, on the results of `frames`."""
    attention = Attention()
    results = [attention.process(frame) for frame in frames]
    methods: dict[str, Callable[[Result], object]] = {
        "maps": lambda result: result.maps(),
        "explain": lambda result: result.explain(300, 200),
        "box": lambda result: result.box(result.spots[0]),
        "mask": lambda result: result.mask(result.spots[0]),
    }
    jobs = {name: _make_job(results, method) for name, method in methods.items()}
    seconds = _time_with_default(frames, jobs)
    rows = [(name, seconds[name] * 1e3, seconds[name] / seconds["default"]) for name in methods]
    print_table("Methods of a Result at 720p", ("method", "ms", "x process"), rows)


def main() -> None:
    """Print every table."""
    cv2.setNumThreads(1)
    benchmark_frame_sizes()
    frames = read_demo_frames(HD_SIZE, FRAME_COUNT)
    benchmark_settings(frames)
    benchmark_taught_models(frames)
    benchmark_input_types(frames)
    benchmark_result_methods(frames)

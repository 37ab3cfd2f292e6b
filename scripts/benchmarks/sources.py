"""Benchmark reading, seeking and colour conversion, against plain PyAV or OpenCV calls."""

import random
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import cv2

from foveate import media, open_source
from scripts.benchmarks.clips import (
    CLIP_FRAME_RATE,
    CLIP_SECONDS,
    decode_with_foveate,
    decode_with_pyav,
    repeat_clip,
    write_clip,
)
from scripts.benchmarks.timing import Job, format_size, print_table, time_interleaved

_DISPLAY_SIZE = (1400, 788)  # (width, height) in pixels
_BACKWARD_STEP_COUNT = 30
_CLIP_FRAME_COUNT = CLIP_SECONDS * CLIP_FRAME_RATE
_CONVERTED_FRAME_COUNT = 8


class BenchmarkCase(NamedTuple):
    """One row of the table."""

    name: str
    job: Job
    baseline_name: str
    baseline_job: Job
    run_count: int


def _choose_seek_index(run_index: int) -> int:
    """Return a random frame index, which is the same for every job of one run."""
    return random.Random(run_index).randrange(_BACKWARD_STEP_COUNT, _CLIP_FRAME_COUNT)


def _seek_with_foveate(path: Path, run_index: int, backward_step_count: int = 0) -> None:
    frame_index = _choose_seek_index(run_index)
    with open_source(path) as source:
        for step in range(backward_step_count + 1):
            source.frame_at(frame_index - step)


def _seek_with_pyav(path: Path, run_index: int) -> None:
    frame_index = _choose_seek_index(run_index)
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        container.seek(frame_index * av.time_base // CLIP_FRAME_RATE)
        for frame in container.decode(video=0):
            assert frame.time is not None
            if round(frame.time * CLIP_FRAME_RATE) >= frame_index:
                break


def _demux_with_pyav(path: Path) -> None:
    with av.open(path) as container:
        for _ in container.demux():
            pass


def build_cases(directory: Path) -> list[BenchmarkCase]:
    """Write the input files to `directory`, and return the cases that read them."""
    clip_path = write_clip(directory / "clip.mp4")
    long_path = repeat_clip(clip_path, directory / "long.mp4", 60 // CLIP_SECONDS)
    jpeg_path = directory / "photo.jpg"
    with open_source(clip_path) as source:
        frames = list(source.frames(0, _CONVERTED_FRAME_COUNT))
        media.write_image(jpeg_path, frames[0].image)
    with av.open(clip_path) as container:
        av_frame = next(container.decode(video=0))

    return [
        BenchmarkCase(
            name=f"read {_CLIP_FRAME_COUNT} frames",
            job=lambda _: decode_with_foveate(clip_path),
            baseline_name="PyAV decoding",
            baseline_job=lambda _: decode_with_pyav(clip_path),
            run_count=7,
        ),
        BenchmarkCase(
            name="open a one-minute file",
            job=lambda _: open_source(long_path).close(),
            baseline_name="demuxing",
            baseline_job=lambda _: _demux_with_pyav(long_path),
            run_count=7,
        ),
        BenchmarkCase(
            name="open and seek",
            job=lambda run_index: _seek_with_foveate(clip_path, run_index),
            baseline_name="PyAV seek and decode",
            baseline_job=lambda run_index: _seek_with_pyav(clip_path, run_index),
            run_count=15,
        ),
        BenchmarkCase(
            name=f"the same, then {_BACKWARD_STEP_COUNT} steps back",
            job=lambda run_index: _seek_with_foveate(clip_path, run_index, _BACKWARD_STEP_COUNT),
            baseline_name="",
            baseline_job=lambda run_index: _seek_with_pyav(clip_path, run_index),
            run_count=15,
        ),
        BenchmarkCase(
            name="planes for the model",
            job=lambda run_index: frames[run_index % len(frames)].pixels,
            baseline_name="full-size colour",
            baseline_job=lambda _: av_frame.to_ndarray(format="bgra", threads=1),
            run_count=50,
        ),
        BenchmarkCase(
            name=f"BGRA at {format_size(_DISPLAY_SIZE)}",
            job=lambda run_index: media.scaled_image(
                frames[run_index % len(frames)], _DISPLAY_SIZE, bgra=True
            ),
            baseline_name="convert, then resize",
            baseline_job=lambda _: cv2.resize(
                av_frame.to_ndarray(format="bgra", threads=1), _DISPLAY_SIZE
            ),
            run_count=50,
        ),
        BenchmarkCase(
            name="read a JPEG",
            job=lambda _: open_source(jpeg_path),
            baseline_name="cv2.imread",
            baseline_job=lambda _: cv2.imread(str(jpeg_path)),
            run_count=30,
        ),
    ]


def main() -> None:
    """Time every case, and print the table."""
    rows = []
    with TemporaryDirectory() as directory:
        for case in build_cases(Path(directory)):
            jobs = {"foveate": case.job, "baseline": case.baseline_job}
            seconds = time_interleaved(jobs, case.run_count)
            rows.append(
                (
                    case.name,
                    f"{seconds['foveate'] * 1e3:.1f}",
                    case.baseline_name,
                    f"{seconds['baseline'] * 1e3:.1f}",
                    f"{seconds['foveate'] / seconds['baseline']:.2f}",
                )
            )
    print_table("Sources, at 1080p", ("job", "ms", "baseline", "ms", "ratio"), rows)

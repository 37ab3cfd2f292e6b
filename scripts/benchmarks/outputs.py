"""Benchmark overlay drawing and each export, against the minimum work that each needs."""

from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import cv2
import numpy as np

from foveate import Attention, Frame, open_source
from foveate.export import Export, Outputs
from foveate.export.images import write_maps
from foveate.frame import Image
from foveate.media import VideoWriter
from foveate.overlay import VIEWS, paint
from scripts.benchmarks.clips import FULL_HD, decode_with_foveate
from scripts.benchmarks.timing import Job, print_table, read_demo_frames, time_interleaved
from scripts.support.datasets import read_dataset_image

DEMO_FRAME_RATE = 10  # frames per second
DEMO_FRAME_COUNT = 40
CLIP_FRAME_COUNT = 120
EXPORT_RUN_COUNT = 3


def benchmark_views(images: list[Image]) -> None:
    """Time each view of `images` on one core, painted in place as the window does."""
    attention = Attention()
    results = [
        attention.process(Frame(image, index, index / DEMO_FRAME_RATE))
        for index, image in enumerate(images)
    ]
    del results[:DEMO_FRAME_RATE]  # In the first second, tracks are too young to have trails.
    bgra = cast(Image, cv2.cvtColor(images[0], cv2.COLOR_BGR2BGRA))
    canvas = bgra.copy()

    def paint_view(view: str, run_index: int) -> None:
        paint(canvas, results[run_index % len(results)], view)

    jobs: dict[str, Job] = {"copy": lambda _: np.copyto(canvas, bgra)}
    jobs |= {view: partial(paint_view, view) for view in VIEWS}
    thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    seconds_by_view = time_interleaved(jobs, 120)
    cv2.setNumThreads(thread_count)
    copy_seconds = seconds_by_view.pop("copy")
    rows = [
        (view, f"{1e3 * seconds:.2f}", f"{1e3 * copy_seconds:.2f}", f"{seconds / copy_seconds:.1f}")
        for view, seconds in seconds_by_view.items()
    ]
    print_table("Painting a view at 1080p", ("view", "ms", "one copy, ms", "ratio"), rows)


def benchmark_png_maps(image: Image, output_directory: Path) -> None:
    """Time writing the maps of `image` to `output_directory`, against encoding them alone."""
    result = Attention().process(image)
    write_png_maps = partial(write_maps, output_directory, "frame", True, "png", result)
    write_png_maps()
    map_images = [
        read_dataset_image(path, cv2.IMREAD_GRAYSCALE) for path in output_directory.rglob("*.png")
    ]
    jobs: dict[str, Job] = {
        "write": lambda _: write_png_maps(),
        "encode": lambda _: [cv2.imencode(".png", map_image) for map_image in map_images],
    }
    seconds = time_interleaved(jobs, 15)
    row = (1e3 * seconds["write"], 1e3 * seconds["encode"], seconds["write"] / seconds["encode"])
    header = ("ms", "encoding alone on one core, ms", "ratio")
    print_table("A 1080p frame's maps as PNG", header, [row])


def _transcode_clip(clip_path: Path) -> None:
    """Use the export's decoder, colour conversion and encoder, without the model or overlay."""
    output_path = clip_path.with_name("baseline.mp4")
    with open_source(clip_path) as source, VideoWriter(output_path) as writer:
        for frame in source:
            writer.write(frame.image, frame.time)


def _export_clip(clip_path: Path, outputs: Outputs, _run_index: int) -> None:
    attention = Attention()
    with (
        open_source(clip_path) as source,
        Export(outputs, [source.name], attention) as export,
        export.source(rate=source.rate) as writer,
    ):
        for frame in source:
            writer.write(frame, attention.process(frame))


def benchmark_exports(clip_path: Path) -> None:
    """Time decoding, processing and exporting `clip_path`, for each set of outputs."""
    # By row label: the file name of each output, and the baseline.
    cases = {
        "summary only": ({}, "decode"),
        "three tables": ({"spots": "s.csv", "tracks": "t.csv", "frames": "f.jsonl"}, "decode"),
        "report": ({"report": "r.html"}, "decode"),
        "maps as floats": ({"maps": "maps"}, "decode"),
        "overlay video": ({"overlay": "o.mp4"}, "decode and encode"),
    }
    output_directory = clip_path.with_name("out")
    output_directory.mkdir()
    jobs: dict[str, Job] = {
        "decode": lambda _: decode_with_foveate(clip_path),
        "decode and encode": lambda _: _transcode_clip(clip_path),
    }
    for label, (file_names, _) in cases.items():
        paths: dict[str, Any] = {key: output_directory / name for key, name in file_names.items()}
        outputs = Outputs(**paths, map_format="npy", overwrite=True)
        jobs[label] = partial(_export_clip, clip_path, outputs)
    seconds = time_interleaved(jobs, EXPORT_RUN_COUNT)

    rows = []
    for label, (_, baseline_name) in cases.items():
        rate = CLIP_FRAME_COUNT / seconds[label]
        baseline_rate = CLIP_FRAME_COUNT / seconds[baseline_name]
        baseline = f"{baseline_name}: {baseline_rate:.0f}"
        rows.append((label, f"{rate:.0f}", baseline, f"{rate / baseline_rate:.0%}"))
    header = ("export", "frames/s", "baseline", "of the baseline's speed")
    print_table("Decoding, processing and exporting 1080p H.264", header, rows)


def main() -> None:
    """Generate the input clip, and print every table."""
    images = read_demo_frames(FULL_HD, DEMO_FRAME_COUNT)
    with TemporaryDirectory() as directory:
        benchmark_views(images)
        benchmark_png_maps(images[0], Path(directory, "maps"))
        clip_path = Path(directory, "clip.mp4")
        with VideoWriter(clip_path) as writer:
            for image in islice(cycle([*images, *reversed(images)]), CLIP_FRAME_COUNT):
                writer.write(image)
        benchmark_exports(clip_path)

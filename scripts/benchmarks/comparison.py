"""Compare the library's speed with that of another checkout, such as the previous release.

Each checkout runs in a worker process. The two alternate on one core, frame by frame, so both start
each frame with cold caches, and a change in the machine's load affects them equally.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from scripts.benchmarks.timing import format_size, print_table, read_frames

FRAME_SIZES = [(640, 480), (1280, 720), (1920, 1080)]  # (width, height) in pixels
FRAME_COUNT = 60
# A pass plays the frames forwards and then backwards, so that no frame is a cut or a repeat.
PASS_COUNT = 5

_WORKER_PATH = Path(__file__).with_name("comparison_worker.py")


class Workload(NamedTuple):
    """The options of `Attention`, and the outputs that are computed beside the spots."""

    options: Mapping[str, str]
    draws: bool = False
    computes_boxes: bool = False


WORKLOADS = {
    "classic with robust": Workload({"adaptation": "robust"}),
    "live": Workload({"profile": "live"}),
    "live, draw": Workload({"profile": "live"}, draws=True),
    "live, draw, boxes": Workload({"profile": "live"}, draws=True, computes_boxes=True),
}

type Worker = subprocess.Popen[str]


@contextmanager
def _start_worker(interpreter: Path, environment: Mapping[str, str]) -> Iterator[Worker]:
    """Run the worker under `interpreter`, on the first core that this process may use."""
    # With -P, the modules beside the worker cannot shadow others.
    with subprocess.Popen(
        [interpreter, "-P", _WORKER_PATH],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
    ) as worker:
        os.sched_setaffinity(worker.pid, {min(os.sched_getaffinity(0))})
        yield worker


def _send_request(worker: Worker, request: int | dict[str, Any]) -> float:
    """Send `request` to `worker`, and return the CPU seconds that it took."""
    assert worker.stdin is not None
    assert worker.stdout is not None
    print(json.dumps(request), file=worker.stdin, flush=True)
    reply = worker.stdout.readline()
    if not reply:
        raise ChildProcessError(f"The worker {worker.args!r} exited with status {worker.wait()}")
    return float(reply)


def _time_pass(workers: Sequence[Worker], frame_count: int) -> list[float]:
    """Return the mean seconds per frame of each of `workers` over one pass.

    A median would hide the work that tracking does only on every few frames.
    """
    indices = [*range(frame_count - 1), *range(frame_count - 1, 0, -1)]
    durations = [[_send_request(worker, index) for worker in workers] for index in indices]
    return [fmean(seconds) for seconds in zip(*durations, strict=True)]


def _compare_workload(
    workers: Sequence[Worker], workload: Workload, frames_path: Path, frame_count: int
) -> tuple[float, ...]:
    """Return the median ms per frame of both `workers`, and the median, min and max speed-up."""
    for worker in workers:
        _send_request(worker, {"frames_path": str(frames_path), **workload._asdict()})
    _time_pass(workers, frame_count)  # The warm-up compiles or loads the kernels.
    passes = [_time_pass(workers, frame_count) for _ in range(PASS_COUNT)]
    speed_ups = [baseline / current for baseline, current in passes]
    milliseconds = (median(seconds) * 1e3 for seconds in zip(*passes, strict=True))
    return *milliseconds, median(speed_ups), min(speed_ups), max(speed_ups)


def compare_checkouts(baseline_directory: Path, clip_path: Path) -> None:
    """Print the speed-up of each workload at each frame size.

    Args:
        baseline_directory: The other checkout, which is installed in its `.venv`.
        clip_path: The video whose first frames are processed.
    """
    baseline_environment = dict(os.environ)
    baseline_environment.pop("PYTHONPATH", None)
    rows = []
    with (
        TemporaryDirectory() as directory,
        _start_worker(baseline_directory / ".venv/bin/python", baseline_environment) as baseline,
        _start_worker(Path(sys.executable), os.environ) as current,
    ):
        frames_path = Path(directory, "frames.npy")
        for size in FRAME_SIZES:
            frames = read_frames(clip_path, size, FRAME_COUNT)
            np.save(frames_path, frames)
            for name, workload in WORKLOADS.items():
                figures = _compare_workload([baseline, current], workload, frames_path, len(frames))
                rows.append((format_size(size), name, *figures))
    header = ("frame", "workload", "baseline ms", "ms", "speed-up", "min", "max")
    print_table(f"Against {baseline_directory}, on {clip_path.name}", header, rows)

"""Count the frames that a live recording loses when the program is terminated abnormally.

The real program records a loopback stream, each frame of which shows its own index as a bar code.
This needs Linux.
"""

import csv
import fcntl
import os
import resource
import signal
import subprocess
import sys
import termios
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np

from foveate import open_source
from foveate.frame import Image
from scripts.benchmarks.timing import print_table
from scripts.support.mjpeg_server import MjpegServer
from scripts.support.waiting import wait_until
from scripts.support.window_driver import DEFAULT_TIMEOUT_SECONDS, start_virtual_display
from scripts.support.xdotool import find_window, focus_window, run_xdotool

STREAM_FRAME_RATE = 25  # frames per second
# By program. A limit on file size simulates the full disk.
TERMINATION_MODES = {
    "analyze": ("closed terminal", "SIGKILL", "full disk"),
    "window": ("closed terminal", "end of the X server", "SIGKILL", "full disk"),
}

_BAR_CODE_BIT_COUNT = 12
_BAR_WIDTH = 32  # pixels
_IMAGE_HEIGHT = 240  # pixels
# The file size limit exceeds the recording's current size by this much.
_FULL_DISK_FREE_BYTES = 50
_POLL_INTERVAL_SECONDS = 0.05


class RecordingOutcome(NamedTuple):
    """What the output files hold after the program has ended."""

    frame_count: int
    lost_frame_count: int  # sent before the termination, and after the video's last frame
    row_count: int | None  # of the frames table; None for the window, which writes none


class _CountedFrames(list[bytes]):
    """The JPEG frames of an `MjpegServer`, which records the index of the last one sent."""

    last_sent_index = 0

    def __iter__(self) -> Iterator[bytes]:
        for index, jpeg in enumerate(super().__iter__()):
            self.last_sent_index = index
            yield jpeg


class _PseudoTerminal:
    """A terminal for a child process, which can be closed as a user closes its window."""

    def __init__(self) -> None:
        self._master_fd, self.slave_fd = os.openpty()
        os.set_blocking(self._master_fd, False)
        self._is_connected = True

    def discard_output(self) -> None:
        """Empty the terminal's buffer, so that the child does not block on writing."""
        if self._is_connected:
            with suppress(BlockingIOError):
                os.read(self._master_fd, 1 << 16)

    def hang_up(self) -> None:
        """Close the master side, which sends SIGHUP to the child."""
        if self._is_connected:
            self._is_connected = False
            os.close(self._master_fd)

    def close(self) -> None:
        """Close both sides."""
        os.close(self.slave_fd)
        self.hang_up()


def _acquire_controlling_terminal() -> None:
    """Make stdin the controlling terminal. This runs in the child process."""
    fcntl.ioctl(0, termios.TIOCSCTTY)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, it would inherit SIG_IGN.


def _encode_bar_code(frame_index: int) -> Image:
    """Return an image with one black or white bar for each bit, the lowest on the left."""
    bits = (frame_index >> np.arange(_BAR_CODE_BIT_COUNT)) & 1
    row = np.repeat(bits * 255, _BAR_WIDTH).astype(np.uint8)
    return np.tile(row[:, None], (_IMAGE_HEIGHT, 1, 3))


def _decode_bar_code(image: Image) -> int:
    """Invert `_encode_bar_code`. The median makes it robust to the overlay."""
    bars = image.reshape(len(image), _BAR_CODE_BIT_COUNT, -1)
    bits = np.median(bars, axis=(0, 2)) > 128
    return int(bits @ (1 << np.arange(_BAR_CODE_BIT_COUNT)))


def _start_window_recording(environment: dict[str, str], video_path: Path) -> None:
    """Press Ctrl+R in the window, accept the first dialog, and enter `video_path` in the second."""
    xdotool = partial(run_xdotool, environment=environment)

    def wait_and_focus(title_pattern: str) -> None:
        wait_until(
            lambda: find_window(title_pattern, environment),
            DEFAULT_TIMEOUT_SECONDS,
            poll_interval=_POLL_INTERVAL_SECONDS,
        )
        focus_window(title_pattern, environment)

    wait_and_focus(".+ - foveate$")
    xdotool("key", "ctrl+r")
    wait_and_focus("^foveate$")
    xdotool("key", "Return")
    wait_and_focus("^Record$")
    xdotool("type", str(video_path))
    xdotool("key", "Return")


def _read_outcome(video_path: Path, table_path: Path, last_sent_index: int) -> RecordingOutcome:
    with open_source(video_path) as source:
        frame_indices = [_decode_bar_code(frame.image) for frame in source]
    row_count = None
    if table_path.exists():
        row_count = len(list(csv.DictReader(table_path.read_text().splitlines())))
    lost_frame_count = max(last_sent_index - frame_indices[-1], 0)
    return RecordingOutcome(len(frame_indices), lost_frame_count, row_count)


def record_and_terminate(
    program: str, termination_mode: str, output_directory: Path, seconds: float
) -> RecordingOutcome:
    """Record the stream, terminate the program, and read its files.

    Args:
        program: A key of `TERMINATION_MODES`.
        termination_mode: One of that program's modes.
        output_directory: An empty directory for the program's files.
        seconds: How long to record before the termination.
    """
    video_path = output_directory / "recording.mp4"
    table_path = output_directory / "frames.csv"
    images = [_encode_bar_code(index) for index in range(1 << _BAR_CODE_BIT_COUNT)]
    with (
        MjpegServer(images, STREAM_FRAME_RATE) as server,
        ExitStack() as display_stack,
        closing(_PseudoTerminal()) as terminal,
        ExitStack() as process_stack,
    ):
        frames = _CountedFrames(server.jpeg_frames)
        server.jpeg_frames = frames

        def drain_until(condition: Callable[[], object]) -> None:
            def drain_and_check() -> object:
                terminal.discard_output()
                return condition()

            wait_until(
                drain_and_check, DEFAULT_TIMEOUT_SECONDS, poll_interval=_POLL_INTERVAL_SECONDS
            )

        command = [sys.executable, "-m", "foveate_app"]
        if program == "window":
            environment = display_stack.enter_context(start_virtual_display(1366, 768))
            environment["XDG_CONFIG_HOME"] = str(output_directory / "config")
        else:
            environment = dict(os.environ)
            command += ["analyze", f"--overlay={video_path}", f"--frames={table_path}"]
        process = subprocess.Popen(
            [*command, server.url],
            env=environment,
            stdin=terminal.slave_fd,
            stdout=terminal.slave_fd,
            stderr=terminal.slave_fd,
            start_new_session=True,
            preexec_fn=_acquire_controlling_terminal,
        )
        process_stack.enter_context(process)
        process_stack.callback(process.kill)

        if program == "window":
            _start_window_recording(environment, video_path)
        drain_until(video_path.exists)
        end_index = frames.last_sent_index + seconds * STREAM_FRAME_RATE
        drain_until(lambda: frames.last_sent_index >= end_index)

        termination_index = frames.last_sent_index
        match termination_mode:
            case "full disk":
                max_bytes = video_path.stat().st_size + _FULL_DISK_FREE_BYTES
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
                # The window survives a failed write, so it is stopped a second later.
                stop_index = termination_index + STREAM_FRAME_RATE
                drain_until(
                    lambda: process.poll() is not None or frames.last_sent_index > stop_index
                )
                process.terminate()
            case "SIGKILL":
                process.kill()
            case "closed terminal":
                terminal.hang_up()
            case "end of the X server":
                display_stack.close()
            case _:
                raise ValueError(
                    f"termination_mode={termination_mode!r} is not in {TERMINATION_MODES[program]}"
                )
        drain_until(lambda: process.poll() is not None)
    return _read_outcome(video_path, table_path, termination_index)


@click.command(help=__doc__)
def main() -> None:
    """Run every termination mode, and print the table."""
    rows = []
    for program, termination_modes in TERMINATION_MODES.items():
        for termination_mode in termination_modes:
            with TemporaryDirectory() as directory:
                outcome = record_and_terminate(program, termination_mode, Path(directory), 5)
            rows.append((program, termination_mode, *outcome))
    header = ("program", "termination", "frames kept", "frames lost", "rows kept")
    print_table(f"About five seconds at {STREAM_FRAME_RATE} frames per second", header, rows)


if __name__ == "__main__":
    main()

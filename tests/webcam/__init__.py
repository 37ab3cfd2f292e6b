"""Builds and controls the simulated V4L2 cameras of device.c, which documents their files."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tests.support.synthetic_video import make_scene_image


class CaptureMode(NamedTuple):
    """A pixel format, a (width, height) and the maximum frames per second for them."""

    fourcc: str
    size: tuple[int, int]
    max_rate: int


SIZES = [(640, 480), (1280, 720), (1920, 1080)]
# USB 2 carries large frames at the full rate only if they are compressed.
UNCOMPRESSED_MODES = [
    CaptureMode("YUYV", size, rate) for size, rate in zip(SIZES, (30, 10, 5), strict=True)
]
USB_WEBCAM_MODES = UNCOMPRESSED_MODES + [CaptureMode("MJPG", size, 30) for size in SIZES]
# Wine's DirectShow accepts only this format.
WINE_WEBCAM_MODES = [CaptureMode("BGR3", size, 30) for size in SIZES]


def build_device_library(directory, compiler="cc"):
    """Compile device.c with `compiler` into `directory`, and return the library's path."""
    # Wine loads libv4l2 by this name.
    library_path = Path(directory, "libv4l2.so.0")
    source_path = Path(__file__).with_name("device.c")
    flags = ["-shared", "-fPIC", "-U_FORTIFY_SOURCE", f"-Wl,-soname,{library_path.name}"]
    subprocess.run([compiler, *flags, "-o", library_path, source_path, "-ldl"], check=True)
    return library_path


def prepare_device_environment(library_path, directory):
    """Return environment variables that preload `library_path` into a new process.

    That process sees the cameras in `directory` and no others.
    """
    Path(directory, "dev").mkdir(parents=True, exist_ok=True)
    return {"LD_PRELOAD": str(library_path), "WEBCAMS": str(directory)}


def encode_frame(image, fourcc):
    """Return the bytes that a camera sends for the BGR `image` in the format `fourcc`."""
    if fourcc == "MJPG":
        return cv2.imencode(".jpg", image)[1].tobytes()
    if fourcc == "YUYV":
        y, cr, cb = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb) / 255)
        chroma = np.dstack([cb[:, ::2], cr[:, ::2]]).reshape(y.shape)
        limited_range = np.dstack([16 + 219 * y, 16 + 224 * chroma])
        return limited_range.round().astype(np.uint8).tobytes()
    return image.tobytes()


class Webcam:
    """Plugs in a simulated camera that streams a constant image.

    Args:
        number: The N of /dev/videoN.
        name: The device name.
        modes: The supported capture modes. The first is the default.
        directory: The simulation's directory; by default, the one in the variable WEBCAMS.
    """

    def __init__(self, number=0, name="Desk camera", modes=USB_WEBCAM_MODES, directory=None):
        directory = Path(directory or os.environ["WEBCAMS"])
        self._device_node = directory / "dev" / f"video{number}"
        self._state_directory = directory / f"video{number}"
        self._modes = modes
        self._state_directory.mkdir(exist_ok=True)
        (self._state_directory / "name").write_text(name)
        (self._state_directory / "log").write_text("")
        self.set_image(make_scene_image())
        mode_lines = [
            f"{fourcc} {width}x{height} {rate}\n" for fourcc, (width, height), rate in modes
        ]
        self._write_atomically(self._device_node, "".join(mode_lines).encode())

    @property
    def streamed_modes(self):
        """The mode at each start of streaming, as text such as "MJPG 1280x720 30"."""
        return (self._state_directory / "log").read_text().splitlines()

    def set_image(self, image):
        """Stream the BGR `image` in every mode."""
        for fourcc, (width, height), _ in self._modes:
            frame = encode_frame(cv2.resize(image, (width, height)), fourcc)
            self._write_atomically(self._state_directory / f"{fourcc}-{width}x{height}", frame)

    def stop_frames(self):
        """Send no frames until the next `set_image`."""
        for frame_path in self._state_directory.glob("????-*"):
            frame_path.unlink()

    def inject_fault(self, fault):
        """Activate `fault`: "empty_frame", "start_fails" or "slow_stop"."""
        (self._state_directory / fault).touch()

    def has_fault(self, fault):
        """Return whether `fault` is still active."""
        return (self._state_directory / fault).exists()

    def unplug(self):
        """Remove the device node, so that reads fail and the camera is not listed."""
        self._device_node.unlink()

    def _write_atomically(self, path, data):
        temporary_path = self._state_directory / "temporary"
        temporary_path.write_bytes(data)
        temporary_path.replace(path)

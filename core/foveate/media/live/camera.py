"""Lists cameras, and captures from them with OpenCV."""

import os
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import cast
from weakref import WeakValueDictionary

import cv2
lazy from cv2_enumerate_cameras import enumerate_cameras

from foveate.errors import SourceError
from foveate.frame import Frame, Image
from foveate.media.live.base import LiveSource
from foveate.media.spec import SourceSpec, parse_camera_spec
from foveate.optional_packages import explain_missing_package

# Camera numbers differ between backends, so listing and opening must use the same one.
_BACKEND = {"win32": cv2.CAP_DSHOW, "darwin": cv2.CAP_AVFOUNDATION}.get(sys.platform, cv2.CAP_V4L2)
# Whether the system asks the user for permission when a camera is first opened.
_NEEDS_PERMISSION_PROMPT = sys.platform == "darwin"
# OpenCV interprets the hundreds of a camera number as a backend.
_MAX_CAMERA_NUMBER = 99
_MJPEG_FOURCC = cv2.VideoWriter.fourcc(*"MJPG")
# Frames per second to request if only a size is specified.
_DEFAULT_REQUESTED_RATE = 30.0

# Some cameras fail their first reads while they start. A read fails either at once or after a
# timeout, so a camera counts as lost after a number of failures or after a time.
_MAX_FAILED_READS = 20
_MAX_FAILURE_SECONDS = 5.0
_READ_RETRY_INTERVAL_SECONDS = 0.05
# The longest time for which a V4L2 read blocks.
_V4L2_READ_TIMEOUT_SECONDS = 10.0
# How long `close` waits for the device to be released.
_RELEASE_TIMEOUT_SECONDS = 3.0

# A frame is black if no value exceeds this level of 255; a covered sensor still gives noise.
_MAX_BLACK_LEVEL = 16
# Black frames are reported only after this time, because many cameras start with them.
_BLACK_SECONDS = 2.0
# Pixel stride of the quick test that shows most frames not to be black.
_BLACK_TEST_STRIDE = 32

# Appended to the error of a camera that opens but gives no frames, by backend.
_NO_FRAMES_HINTS = {
    cv2.CAP_V4L2: ". A Raspberry Pi's ribbon camera needs Picamera2: see docs/cameras.md",
    cv2.CAP_DSHOW: ". Another program may have it",
}

# The source that last opened each camera number.
_source_by_number: WeakValueDictionary[int, CameraSource] = WeakValueDictionary()


@dataclass(frozen=True, slots=True)
class CameraInfo:
    """A connected camera.

    Attributes:
        number: The number by which `open_source` opens it.
        name: The device name. Cameras of the same model share it.
    """

    number: int
    name: str


@explain_missing_package()
def list_cameras() -> list[CameraInfo]:
    """Return the connected cameras in order of number, without starting any of them."""
    cameras = (CameraInfo(device.index, device.name) for device in enumerate_cameras(_BACKEND))
    return sorted(cameras, key=lambda camera: camera.number)


def request_camera_access(spec: SourceSpec = 0) -> None:
    """On macOS, trigger the permission prompt for the camera `spec`.

    The system shows the prompt only for the main thread, so call this there before another thread
    opens `spec`. It does nothing on other systems, or if `spec` is not a camera.
    """
    if not _NEEDS_PERMISSION_PROMPT:
        return
    camera = parse_camera_spec(spec)
    if camera is not None:
        with suppress(SourceError):  # Opening the source will report the error.
            _open_capture(_resolve_camera_number(camera, list_cameras())).release()


class CameraSource(LiveSource):
    """A camera. If it is unplugged, it is reopened when it returns, even under another number.

    Args:
        camera: The camera's number, or a substring of its name.
        size: The (width, height) to request, in pixels. The driver selects the nearest mode.
        rate: The frame rate to request, in frames per second.

    Raises:
        SourceError: The camera is absent, busy or not permitted, or it gives no frames.
    """

    _connect_timeout_seconds = 10.0
    # Python aborts if a thread returns from OpenCV while the interpreter exits.
    _exit_timeout_seconds = _V4L2_READ_TIMEOUT_SECONDS + _RELEASE_TIMEOUT_SECONDS

    def __init__(
        self, camera: int | str, size: tuple[int, int] | None = None, rate: float | None = None
    ) -> None:
        cameras = list_cameras()
        self._number = _resolve_camera_number(camera, cameras)
        self._device_name = {info.number: info.name for info in cameras}.get(self._number)
        # The other cameras of the same model, which must not be mistaken for this one.
        self._same_name_cameras = [
            info
            for info in cameras
            if info.name == self._device_name and info.number != self._number
        ]
        self._properties = _build_capture_properties(size, rate)
        self._is_opened = False
        self._black_start_time: float | None = None
        # macOS prompts for permission only on the main thread, which may be the calling one.
        # Elsewhere the capture thread opens: DirectShow initializes COM only on the opening thread.
        self._initial_capture = _open_capture(self._number) if _NEEDS_PERMISSION_PROMPT else None
        super().__init__(self._device_name or f"camera {self._number}")

    def close(self) -> None:
        """Stop capturing, and wait until the device is released, unless a read is blocked."""
        super().close()
        latest_frame = self._latest_frame.value
        if latest_frame and not self._is_stalled(latest_frame):
            self._wait_for_thread(_RELEASE_TIMEOUT_SECONDS)

    @property
    def _has_received_frame(self) -> bool:
        return self._latest_frame.value is not None

    def _capture_frames(self) -> Generator[Frame]:
        capture = self._initial_capture or self._open_device()
        self._initial_capture = None
        try:
            self._is_opened = capture.isOpened()
            if self._is_opened:
                _source_by_number[self._number] = self
                # DirectShow restarts the camera for every property, so each gets a full timeout.
                for property_id, value in self._properties:
                    self._reset_connect_deadline()
                    capture.set(property_id, value)
                self._reset_connect_deadline()
                yield from self._read_until_lost(capture)
        finally:
            capture.release()
        raise self._diagnose_failure()

    def _open_device(self) -> cv2.VideoCapture:
        """Open the camera, after any closed source of this process has released it."""
        if self._has_received_frame and self._device_name is not None:
            # It may return under another number, and another camera may take its previous one.
            camera = self._find_device(list_cameras())
            if camera is None:
                raise SourceError(f"{self.name} is unplugged")
            self._number = camera.number
        previous_source = _source_by_number.get(self._number)
        if previous_source is not None and previous_source.closed:
            previous_source._wait_for_thread(self._exit_timeout_seconds)
        return _open_capture(self._number)

    def _find_device(self, cameras: list[CameraInfo]) -> CameraInfo | None:
        """Return this camera's entry in `cameras`, or None if it is unplugged.

        Windows and macOS renumber the cameras when one is removed, so another camera of the same
        model may have this one's number. Only their count shows whether this one is present.
        """
        candidates = [info for info in cameras if info.name == self._device_name]
        if len(candidates) <= len(self._same_name_cameras):
            return None
        return next(info for info in candidates if info not in self._same_name_cameras)

    def _read_until_lost(self, capture: cv2.VideoCapture) -> Generator[Frame]:
        """Yield frames from `capture` until the source is closed or its reads keep failing."""
        failure_count = 0
        last_success_time = time.perf_counter()
        while not self.closed:
            image = _read_image(capture)
            if image is not None:
                failure_count = 0
                last_success_time = time.perf_counter()
                self._update_black_warning(image, last_success_time)
                yield Frame(image)
                continue
            failure_count += 1
            failure_seconds = time.perf_counter() - last_success_time
            if failure_count >= _MAX_FAILED_READS or failure_seconds > _MAX_FAILURE_SECONDS:
                return
            self._sleep_unless_closed(_READ_RETRY_INTERVAL_SECONDS)

    def _update_black_warning(self, image: Image, arrival_time: float) -> None:
        sample = image[::_BLACK_TEST_STRIDE, ::_BLACK_TEST_STRIDE]
        if sample.max() > _MAX_BLACK_LEVEL or image.max() > _MAX_BLACK_LEVEL:
            self._black_start_time = None
            self._warning_status = None
        elif self._black_start_time is None:
            self._black_start_time = arrival_time
        elif arrival_time - self._black_start_time > _BLACK_SECONDS:
            self._warning_status = (
                f"{self.name} gives only black frames: open its shutter, or close any other"
                " program that has it"
            )

    def _make_no_frames_error(self) -> SourceError:
        if not self._is_opened:
            return SourceError(f"{self.name} does not answer")
        hint = "" if self._has_received_frame else _NO_FRAMES_HINTS.get(_BACKEND, "")
        return SourceError(f"{self.name} opens, but gives no frames{hint}")

    def _diagnose_failure(self) -> SourceError:
        """Return the most likely cause of a failure to open or to read. OpenCV reports none."""
        cameras = list_cameras()
        is_listed = any(info.number == self._number for info in cameras)
        is_connected = self._find_device(cameras) is not None if self._device_name else is_listed
        if self._has_received_frame and not is_connected:
            return SourceError(f"{self.name} is unplugged")
        if self._is_opened:
            return self._make_no_frames_error()
        if not is_listed:
            return _make_not_found_error(self._number, cameras)
        device_path = f"/dev/video{self._number}"
        if os.path.lexists(device_path) and not os.access(device_path, os.R_OK | os.W_OK):
            return SourceError(
                f"You may not use {self.name}: join the group that owns {device_path}"
            )
        message = f"{self.name} is busy: another program has it, or the privacy settings forbid it"
        if _NEEDS_PERMISSION_PROMPT:  # OpenCV fails without waiting for the user's response.
            message += ". If macOS has just asked for your consent, try again"
        return SourceError(message)


def _open_capture(number: int) -> cv2.VideoCapture:
    return cv2.VideoCapture(number, _BACKEND)


def _build_capture_properties(
    size: tuple[int, int] | None, rate: float | None
) -> list[tuple[int, float]]:
    """Return the (property id, value) pairs for `size` and `rate`, in the order to set them."""
    if not size and not rate:
        return []
    properties: list[tuple[int, float]] = []
    if size:
        properties.append((cv2.CAP_PROP_FRAME_WIDTH, size[0]))
        properties.append((cv2.CAP_PROP_FRAME_HEIGHT, size[1]))
    # USB carries large frames at the full rate only as MJPEG.
    mjpeg_property = (cv2.CAP_PROP_FOURCC, _MJPEG_FOURCC)
    if _BACKEND == cv2.CAP_V4L2:
        # The rate is set last; V4L2 would keep the low rate of this size without MJPEG.
        properties.append(mjpeg_property)
        properties.append((cv2.CAP_PROP_FPS, rate or _DEFAULT_REQUESTED_RATE))
    else:
        # The format is set last; DirectShow resets it when the size or the rate is set.
        if rate:
            properties.append((cv2.CAP_PROP_FPS, rate))
        properties.append(mjpeg_property)
    return properties


def _read_image(capture: cv2.VideoCapture) -> Image | None:
    """Return the next BGR image of `capture`, or None if the read fails."""
    # `capture.read` would return uninitialized memory when DirectShow has no frame.
    try:
        if not capture.grab():
            return None
        is_retrieved, image = capture.retrieve()
    except cv2.error:  # An empty MJPEG frame.
        return None
    if not is_retrieved or image is None:
        return None
    # DirectShow returns one channel for a monochrome camera.
    return cast(Image, cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image)


def _resolve_camera_number(camera: int | str, cameras: list[CameraInfo]) -> int:
    """Return the number of `camera`, which is a number or a substring of a name in `cameras`."""
    number = camera if isinstance(camera, int) else _find_camera_by_name(camera, cameras).number
    if not 0 <= number <= _MAX_CAMERA_NUMBER:
        raise _make_not_found_error(camera, cameras)
    return number


def _find_camera_by_name(substring: str, cameras: list[CameraInfo]) -> CameraInfo:
    """Return the one camera whose name equals `substring`, or else contains it, in any case."""
    matches = [camera for camera in cameras if camera.name.casefold() == substring.casefold()]
    if not matches:
        matches = [camera for camera in cameras if substring.casefold() in camera.name.casefold()]
    if not matches:
        raise _make_not_found_error(substring, cameras)
    if len(matches) > 1:
        raise SourceError(
            f"Several cameras match {substring!r}; give a number: {_format_cameras(matches)}"
        )
    return matches[0]


def _make_not_found_error(camera: int | str, cameras: list[CameraInfo]) -> SourceError:
    available = f"the cameras are {_format_cameras(cameras)}" if cameras else "none is plugged in"
    return SourceError(f"There is no camera {camera!r}: {available}")


def _format_cameras(cameras: list[CameraInfo]) -> str:
    return ", ".join(f"{camera.number} ({camera.name})" for camera in cameras)

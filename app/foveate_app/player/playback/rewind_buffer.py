"""The last seconds of a live source, with the results that were displayed."""

import threading
from collections import deque
from functools import reduce
from typing import NamedTuple, cast, override

import cv2
import numpy as np

from foveate import Frame, Result, media
from foveate.frame import DEFERRED_IMAGE, MAX_HISTORY_FRAMES, Image
from foveate.imaging.resize import ScalableFrame, fit_size, resize_image

REWIND_SECONDS = 10.0
# If `REWIND_SECONDS` of frames would exceed this, evenly spaced frames are omitted.
MAX_BUFFER_BYTES = 48 * 2**20
# A larger frame is stored at this long side, which bounds the time to encode it.
_MAX_STORED_SIDE_PIXELS = 960
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 85)


class CompressedFrame(ScalableFrame):
    """A copy of `frame` as a JPEG, which is decoded at each use so that its memory stays constant.

    Attributes:
        jpeg: The encoded image.
    """

    def __init__(self, frame: Frame) -> None:
        super().__init__(DEFERRED_IMAGE, frame.index, frame.time)
        self._size = frame.size
        side = min(max(frame.size), _MAX_STORED_SIDE_PIXELS)
        image = media.scaled_image(frame, fit_size(frame.size, (side, side)))
        self.jpeg = cv2.imencode(".jpg", image, _JPEG_OPTIONS)[1].tobytes()

    @property
    @override
    def image(self) -> Image:
        return self.render_at_size(self._size, bgra=False)

    @property
    @override
    def size(self) -> tuple[int, int]:
        return self._size

    @override
    def render_at_size(self, size: tuple[int, int], *, bgra: bool) -> Image:
        decoded_image = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR)
        image = resize_image(cast(Image, decoded_image), size)
        return cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)) if bgra else image


class BufferedFrame(NamedTuple):
    """A past `frame`, with the `result` that the model of `model_version` computed for it."""

    frame: CompressedFrame
    result: Result
    model_version: object

    @property
    def byte_count(self) -> int:
        """The memory of the image and of the result's arrays."""
        return len(self.frame.jpeg) + self.result.nbytes


class RewindBuffer:
    """Holds `REWIND_SECONDS` within `MAX_BUFFER_BYTES`. All methods are thread-safe.

    Attributes:
        byte_count: The memory of the buffered frames.
    """

    def __init__(self) -> None:
        self.byte_count = 0
        self._lock = threading.Lock()
        self._entries: deque[BufferedFrame] = deque()
        # The earliest time of the next frame to store, in seconds.
        self._next_time = 0.0

    def add_frame(self, frame: Frame, result: Result, model_version: object) -> None:
        """Store `frame` with its `result` from `model_version`, unless that exceeds the budget."""
        if frame.time < self._next_time:
            return
        entry = BufferedFrame(CompressedFrame(frame), result, model_version)
        # Each frame uses up its fraction of the budget as the same fraction of the time span.
        interval = REWIND_SECONDS * entry.byte_count / MAX_BUFFER_BYTES
        self._next_time = max(self._next_time + interval, frame.time)
        with self._lock:
            self._entries.append(entry)
            self.byte_count += entry.byte_count
            while len(self._entries) > 1 and (
                self.byte_count > MAX_BUFFER_BYTES
                or frame.time - self._entries[1].frame.time >= REWIND_SECONDS
            ):
                self.byte_count -= self._entries.popleft().byte_count

    def list_frames(self) -> list[BufferedFrame]:
        """Return the buffered frames, oldest first."""
        with self._lock:
            return list(self._entries)


def build_lead_in(earlier_frames: list[BufferedFrame]) -> tuple[Frame, ...]:
    """Return the lead-in of the frame that follows `earlier_frames`, oldest first."""
    frames = [entry.frame for entry in earlier_frames[-MAX_HISTORY_FRAMES:]]
    return reduce(media.advance_lead_in, frames, cast(tuple[Frame, ...], ()))

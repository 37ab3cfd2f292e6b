"""`Frame`, one image of a source with its index and time, and the constants of frame timing."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.errors import ImageError

type Image = NDArray[np.uint8]

#: Frames per second of a source that states no rate, and of arrays passed without a time.
DEFAULT_FRAME_RATE = 25.0
#: Seconds between two frames at `DEFAULT_FRAME_RATE`.
DEFAULT_FRAME_DURATION_SECONDS = 1 / DEFAULT_FRAME_RATE
#: Tolerance of time comparisons, so that a time printed to the microsecond selects its frame.
TIME_TOLERANCE_SECONDS = 1e-6
#: The time over which cues average their maps. It is just under 0.2 s, because 0.2 s is an
#: integer number of frames at most rates, where rounding would decide the frame count.
AVERAGING_SECONDS = 0.195
#: Length of the frame history. It spans the duplicates of a frame in a video with two distinct
#: frames a second, and is no integer number of frames at common rates.
HISTORY_SECONDS = 0.555
#: Upper limit of that history in frames, for high frame rates.
MAX_HISTORY_FRAMES = 32

#: The `image` argument of `Frame.__init__` for a subclass that converts its image on first use.
DEFERRED_IMAGE: Image = np.empty((0, 0, 3), np.uint8)


@dataclass(frozen=True, slots=True)
class YuvPlanes:
    """An image as decoded, which saves the model a full-size colour conversion.

    Each plane is an upright 2-D view, of any size and strides, that covers the full image.

    Attributes:
        y: The luma plane.
        u: The blue-difference chroma plane.
        v: The red-difference chroma plane.
        to_bgr: A (3, 4) matrix that maps (y, u, v, 1) to (b, g, r), all on a scale of 0 to 255.
    """

    y: Image
    u: Image
    v: Image
    to_bgr: NDArray[np.float32]


class Frame:
    """One image of a source.

    Args:
        image: The upright uint8 BGR image, of shape (height, width, 3).
        index: The frame's index in its source, from 0.
        time: Seconds from the start of the source.
        inputs: The input map of each cue that needs one, such as depth, by cue name.
        values: The stored values of a greyscale image with more than 8 bits per sample.

    Attributes:
        path: The frame's file, if several files are read as one sequence.
        arrival_time: When a live frame was received, in seconds of `time.perf_counter`.
    """

    def __init__(
        self,
        image: NDArray[Any],
        index: int = 0,
        time: float = 0.0,
        inputs: Mapping[str, Any] | None = None,
        *,
        values: NDArray[Any] | None = None,
    ) -> None:
        self._image: Image = image
        self._values = values
        self.index = index
        self.time = time
        self.inputs: Mapping[str, Any] = inputs or {}
        self.path: Path | None = None
        self.arrival_time = 0.0

    @property
    def image(self) -> Image:
        """The upright image: uint8 BGR of shape (height, width, 3), with square pixels."""
        return self._image

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) of `image` in pixels. Reading it does not convert the image."""
        return self.image.shape[1], self.image.shape[0]

    @property
    def pixels(self) -> Image | YuvPlanes:
        """The image in the format that needs the least conversion. The model reads this."""
        return self.image

    @property
    def values(self) -> NDArray[Any] | None:
        """The upright, unscaled 2-D values of a greyscale image of more than 8 bits, or None."""
        return self._values


def validate_point(x: float, y: float, size: tuple[int, int]) -> None:
    """Raise `ImageError` unless the pixel (`x`, `y`) is in an image of `size` (width, height)."""
    width, height = size
    if not (-0.5 <= x <= width and -0.5 <= y <= height):
        raise ImageError(f"The point ({x:g}, {y:g}) is not on the {width}x{height} image")

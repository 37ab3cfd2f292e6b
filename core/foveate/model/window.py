"""`Window`: a rectangle of a frame, from which colours and maps are sampled at a fixed size."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import INTENSITY_WEIGHTS, Float32Array
from foveate.model.inputs import PreprocessedFrame
lazy from foveate.kernels.window import sample_bgr_window, sample_map_window

#: The rows give intensity, red-green and blue-yellow.
BGR_TO_OPPONENT = np.array([INTENSITY_WEIGHTS, [0, -0.5, 0.5], [0.5, -0.25, -0.25]], np.float32)


def convert_to_opponent_planes(bgr_planes: Float32Array) -> Float32Array:
    """Convert `bgr_planes` (3, height, width) in 0..1 to intensity and two opponencies.

    The opponencies, red-green and blue-yellow, are in -0.5..0.5.
    """
    return (BGR_TO_OPPONENT @ bgr_planes.reshape(3, -1)).reshape(bgr_planes.shape)


class Window(NamedTuple):
    """A rectangle in frame pixels. Where it extends beyond the frame, the edges are replicated.

    Attributes:
        x: The horizontal position of its centre. 0 is the centre of the first pixel.
        y: The vertical position of its centre.
        width: Its width.
        height: Its height.
    """

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def from_box(cls, left: float, top: float, width: float, height: float) -> Window:
        """Return the window of `width` by `height` pixels whose first pixel is (`left`, `top`)."""
        return cls(left + (width - 1) / 2, top + (height - 1) / 2, width, height)

    def scale(self, factor: float, min_side: float = 0.0) -> Window:
        """Return the window scaled by `factor` about its centre. No side is below `min_side`."""
        width = max(self.width * factor, min_side)
        height = max(self.height * factor, min_side)
        return Window(self.x, self.y, width, height)

    def clip(self, frame_size: tuple[int, int]) -> Window:
        """Return the intersection with a frame of `frame_size` (width, height): 1 pixel or more."""
        left, right = clip_interval(self.x, self.width, frame_size[0])
        top, bottom = clip_interval(self.y, self.height, frame_size[1])
        x = (left + right) / 2 - 0.5
        y = (top + bottom) / 2 - 0.5
        return Window(x, y, right - left, bottom - top)

    def compute_lattice(
        self, side: int, frame_size: tuple[int, int], image_size: tuple[int, ...]
    ) -> tuple[tuple[float, float], tuple[float, float]]:
        """Return the (x, y) origin and step of `side` by `side` samples that tile the window.

        Both are in cells of an image of `image_size` that covers a frame of `frame_size`. The
        sizes are (width, height).
        """
        scale_x = image_size[0] / frame_size[0]
        scale_y = image_size[1] / frame_size[1]
        step_x = self.width * scale_x / side
        step_y = self.height * scale_y / side
        origin_x = (self.x + 0.5) * scale_x - 0.5 - step_x * (side - 1) / 2
        origin_y = (self.y + 0.5) * scale_y - 0.5 - step_y * (side - 1) / 2
        return (origin_x, origin_y), (step_x, step_y)

    def sample_colours(self, frame: PreprocessedFrame, side: int) -> Float32Array:
        """Return the opponent planes of `frame` in the window, of shape (3, `side`, `side`)."""
        cells, to_bgr = frame.downsampled
        origin, step = self.compute_lattice(side, frame.size, (cells.shape[1], cells.shape[0]))
        bgr_planes = np.empty((3, side, side), np.float32)
        sample_bgr_window(cells, to_bgr, origin, step, bgr_planes)
        return convert_to_opponent_planes(bgr_planes)

    def sample_map(
        self, values: NDArray[Any], frame_size: tuple[int, int], side: int
    ) -> Float32Array:
        """Interpolate the map `values` at `side` by `side` points of the window.

        The map covers a frame of `frame_size` (width, height).
        """
        origin, step = self.compute_lattice(side, frame_size, (values.shape[1], values.shape[0]))
        samples = np.empty((side, side), np.float32)
        sample_map_window(np.ascontiguousarray(values, np.float32), origin, step, samples)
        return samples


def clip_interval(centre: float, length: float, pixel_count: int) -> tuple[float, float]:
    """Return the start and stop of `length` pixels around `centre`, within 0..`pixel_count`."""
    start = min(max(centre + 0.5 - length / 2, 0.0), pixel_count - 1)
    stop = max(min(centre + 0.5 + length / 2, pixel_count), start + 1)
    return start, stop

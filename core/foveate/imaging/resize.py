"""Resizing images and frames for display. Every size is (width, height) in pixels."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.errors import ImageError
from foveate.frame import Frame, Image
from foveate.imaging.size_limits import MAX_OUTPUT_PIXELS, MAX_SIDE_PIXELS


class ScalableFrame(Frame):
    """A frame that can be rendered at another size without a full-size colour conversion."""

    def render_at_size(self, size: tuple[int, int], *, bgra: bool) -> Image:
        """Return a new uint8 image of `size`: BGRA if `bgra`, otherwise BGR."""
        raise NotImplementedError


def scaled_image(frame: Frame, size: tuple[int, int], *, bgra: bool = False) -> Image:
    """Return `frame` as a new, contiguous uint8 image of `size`: BGRA if `bgra`, otherwise BGR.

    Raises:
        ImageError: `size` is not a valid (width, height).
    """
    check_output_size(size)
    if isinstance(frame, ScalableFrame):
        return frame.render_at_size(size, bgra=bgra)
    image = resize_image(frame.image, size)
    return cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)) if bgra else image


def resize_image(image: Image, size: tuple[int, int]) -> Image:
    """Return the uint8 `image` resampled to `size`, always as a new array."""
    return np.asarray(cv2.resize(downsample_by_halving(image, size), size), np.uint8)


def downsample_by_halving(array: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Halve the image or map `array` for as long as it stays at least as large as `size`.

    A bilinear resize of the result to `size` is both fast and free of aliasing: INTER_AREA is
    fast only at integer factors, and INTER_LINEAR aliases at factors below one half.
    """
    while array.shape[1] >= 2 * size[0] and array.shape[0] >= 2 * size[1]:
        array = cv2.resize(array, (array.shape[1] // 2, array.shape[0] // 2))
    return array


def fit_size(size: tuple[int, int], bounds: tuple[float, float]) -> tuple[int, int]:
    """Return the largest size within `bounds` that has the aspect ratio of `size`."""
    scale = min(bounds[0] / size[0], bounds[1] / size[1])
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def check_output_size(size: tuple[int, int]) -> None:
    """Raise ImageError unless a requested `size` is two integers within the size limits."""
    is_integer_pair = np.shape(size) == (2,) and all(
        isinstance(side, int | np.integer) for side in size
    )
    if not is_integer_pair or not 1 <= min(size) <= max(size) <= MAX_SIDE_PIXELS:
        raise ImageError(
            f"A size is (width, height), each 1 to {MAX_SIDE_PIXELS} pixels, not {size}"
        )
    if int(size[0]) * int(size[1]) > MAX_OUTPUT_PIXELS:
        raise ImageError(f"A size of {size} is over {MAX_OUTPUT_PIXELS // 10**6} megapixels")


def convert_to_bgr(array: NDArray[Any], *, rgb: bool) -> Image:
    """Return `array` as contiguous uint8 BGR. The result may share its memory.

    Args:
        array: A grey, three-channel or four-channel image of uint8, uint16 or floats in 0..1.
        rgb: Whether the channels of `array` are in RGB order instead of BGR.
    """
    if array.dtype != np.uint8:
        white_level = 65535 if array.dtype == np.uint16 else 1
        scaled = np.nan_to_num(array * (255 / white_level))
        array = np.rint(np.clip(scaled, 0, 255)).astype(np.uint8)
    if array.ndim == 2:
        array = cv2.cvtColor(array, cv2.COLOR_GRAY2BGR)
    elif rgb or array.shape[2] == 4:
        array = cv2.cvtColor(array, cv2.COLOR_RGBA2BGR if rgb else cv2.COLOR_BGRA2BGR)
    return np.ascontiguousarray(array)

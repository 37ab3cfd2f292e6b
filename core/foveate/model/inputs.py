"""The model's input: image validation, and the records that carry a frame through the pipeline."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foveate.errors import ImageError
from foveate.frame import Frame, YuvPlanes
from foveate.imaging.dynamic_range import StreamScaler
from foveate.kernels.grid import BoolArray, DownsampledImage, Float32Array, Grid, build_grid
from foveate.model.network_output import NetworkOutput, StageFeatureMap
lazy from foveate.imaging.pillow import convert_pil_to_array


class SupportsArray(Protocol):
    """A NumPy array, or an object that converts itself to one, such as a tensor."""

    def __array__(self) -> NDArray[Any]: ...


class SupportsArrayInterface(Protocol):
    """A PIL image. Its own class would be untyped, and match any value, without Pillow."""

    @property
    def __array_interface__(self) -> Mapping[str, Any]: ...


type ImageLike = Frame | SupportsArray | SupportsArrayInterface
type PixelData = NDArray[Any] | YuvPlanes

# A batch of images has the shape (images, height, width, channels).
_BATCH_AXIS_COUNT = 4
# The kernels read these without a conversion.
_NATIVE_DTYPES = frozenset(map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64)))


class FrameInput(NamedTuple):
    """A validated frame at full resolution, from which the cues extract their features.

    Attributes:
        image: The image as the caller passed it.
        pixels: Its validated pixels.
        is_rgb: Whether the channels of `pixels` are in RGB order instead of BGR.
        inputs: The maps that came with the frame, such as depth, by cue name.
        size: The frame's (width, height) in pixels.
        downsampled: The frame on the grid.
        network_output: The network's output, if an enabled cue sets `needs_network`.
    """

    image: ImageLike
    pixels: PixelData
    is_rgb: bool
    inputs: Mapping[str, ArrayLike]
    size: tuple[int, int]
    downsampled: DownsampledImage
    network_output: NetworkOutput | None


class PreprocessedFrame(NamedTuple):
    """All that the model retains of a frame. It holds no reference to the caller's pixels.

    Attributes:
        size: The frame's (width, height) in pixels.
        downsampled: The frame on the grid.
        ignored_mask: True at the grid cells that touch an ignored area, or None if none does.
        cue_maps: The result of `Cue.extract_features` or `Cue.aggregate_history`, by cue name.
        stages: The network's feature maps, if it ran and the likeness cue is enabled.
    """

    size: tuple[int, int]
    downsampled: DownsampledImage
    ignored_mask: BoolArray | None
    cue_maps: dict[str, Float32Array]
    stages: tuple[StageFeatureMap, ...] = ()

    @property
    def cell_side(self) -> float:
        """The side of a square with the area of one grid cell, in frame pixels."""
        row_count, column_count, _ = self.downsampled.cells.shape
        return math.sqrt(self.size[0] * self.size[1] / (row_count * column_count))

    @property
    def grid(self) -> Grid:
        """The grid that `downsampled` lies on."""
        return build_grid(*self.downsampled.cells.shape[:2])


def validate_image(
    image: ImageLike, *, rgb: bool, scaler: StreamScaler | None = None
) -> tuple[PixelData, tuple[int, int], bool]:
    """Check an image and convert it to a form that the kernels read.

    Args:
        image: A Frame, an array or a PIL image.
        rgb: Whether an array's channels are in RGB order. A Frame is always BGR, and a PIL image
            always RGB.
        scaler: Stretches a uint16 array of a narrow range. The default uses the array's own range.

    Returns:
        The pixels, the (width, height), and whether the channels are in RGB order. The pixels are
        YUV planes, or an array of shape (h, w), (h, w, 3) or (h, w, 4) that is a copy only if
        its type, range or alignment had to change.

    Raises:
        ImageError: `image` has an unsupported type, shape or dtype.
    """
    if isinstance(image, Frame):
        pixels = image.pixels
        if not isinstance(pixels, YuvPlanes):
            pixels = _convert_to_array(pixels)
        # A Frame's pixels may have a lower resolution than its `size`.
        return pixels, image.size, False
    array_like: Any = image
    is_pil_image = hasattr(array_like, "getbands")  # The lean install cannot import Pillow.
    if is_pil_image:
        array_like = convert_pil_to_array(array_like)
        rgb = True
    array = (scaler or StreamScaler()).scale_array(_convert_to_array(array_like))
    return array, (array.shape[1], array.shape[0]), rgb


def is_frame_iterable(frames: object) -> bool:
    """Return whether `frames` is an iterable of images, and not one image (an iterable of rows)."""
    is_single_array = getattr(frames, "ndim", _BATCH_AXIS_COUNT) < _BATCH_AXIS_COUNT
    return isinstance(frames, Iterable) and not is_single_array


def _get_shape_advice(shape: tuple[int, ...]) -> str:
    """Return how to convert an array of the invalid `shape` to an image."""
    is_channels_first = len(shape) in (3, 4) and shape[-3] in (1, 3, 4) and min(shape[-2:]) > 4
    if len(shape) == _BATCH_AXIS_COUNT:
        conversion = ".transpose(1, 2, 0), with its channels last" if is_channels_first else ""
        return f"it is a batch, so pass one image at a time, as array[index]{conversion}"
    if is_channels_first:
        return "it has its channels first, so pass array.transpose(1, 2, 0)"
    return "the shape must be (height, width), (height, width, 3) or (height, width, 4)"


def _convert_to_array(image: object) -> NDArray[Any]:
    """Return `image` as an aligned array of one of `_NATIVE_DTYPES`, or raise ImageError."""
    if image is None:
        raise ImageError("The image is None; cv2.imread returns that for a file it cannot read")
    if not hasattr(image, "__array__") and not hasattr(image, "__array_interface__"):
        raise ImageError(
            f"A value of type {type(image).__name__} is not an image; pass an array, a PIL image, "
            "or a Frame from foveate.open_source"
        )
    array = np.asarray(image)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    is_colour = array.ndim == 3 and array.shape[2] in (3, 4)
    if array.size == 0 or not (array.ndim == 2 or is_colour):
        advice = _get_shape_advice(array.shape)
        raise ImageError(f"An array of shape {array.shape} is not an image; {advice}")
    if array.dtype in _NATIVE_DTYPES and array.flags.aligned:
        return array
    if array.dtype.kind in "fb":
        return array.astype(np.float32)
    if array.dtype.kind == "u" and array.itemsize == 2:
        return array.astype(np.uint16)
    raise ImageError(
        f"An array of {array.dtype} is not an image; use uint8, uint16, or floats from 0 to 1"
    )

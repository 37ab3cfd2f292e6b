"""Rendering decoded images of any bit depth, colour space and transparency as opaque 8-bit sRGB.

Image files, videos and PIL images all go through this module, so they render identically.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.frame import Frame, Image
from foveate.imaging.colour_spaces import ColourTags, apply_colour_tags
from foveate.imaging.dynamic_range import DisplayRange, estimate_display_range

# Only images and videos with an ICC profile need Pillow.
lazy from foveate.imaging.icc import apply_icc_profile

#: Returns the frame at an index, or None if it cannot be read.
type RawImageReader = Callable[[int], RawImage | None]

#: A long source's display range is estimated from this many pixels, in at least this many frames.
_MAX_SAMPLED_PIXELS = 200_000_000
_MIN_SAMPLED_FRAMES = 8
#: The 8-bit levels behind transparent pixels. Black and white contrast equally with mid grey.
_GREY_MATTE = 128
_WHITE_MATTE = 255
#: A colour within this many levels of the grey matte, in every channel, blends into it.
_GREY_TOLERANCE = 40

#: Set to False while opening a source of which only `Frame.values` is read, such as depth, so
#: that no frames are sampled for a display range.
display_range_enabled = ContextVar("display_range_enabled", default=True)


@dataclass(frozen=True, slots=True)
class RawImage:
    """A decoded, upright image at its stored bit depth and in its stored colour space."""

    #: Grey (height, width) or BGR (height, width, 3), of any numeric type.
    pixels: NDArray[Any]
    #: Shape (height, width). None if the image is opaque.
    alpha: Image | None = None
    #: An ICC profile or colour tags. None means sRGB.
    colour_space: bytes | ColourTags | None = None
    #: The value that the format defines as white.
    white_level: float = 255

    @classmethod
    def from_array(
        cls,
        array: NDArray[Any],
        colour_space: bytes | ColourTags | None = None,
        white_level: float | None = None,
    ) -> Self:
        """Wrap a grey, BGR or BGRA `array` that is in `colour_space`.

        `white_level` defaults to 255 for uint8, 1 for floats and 65535 for other types.
        """
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        if array.dtype == np.float16:
            array = array.astype(np.float32)
        white_level = white_level or _get_default_white_level(array.dtype)
        if array.ndim == 2 or array.shape[2] == 3:
            return cls(array, None, colour_space, white_level)
        alpha = cv2.extractChannel(array, 3)
        if array.dtype == np.uint8:
            pixels = cv2.cvtColor(array, cv2.COLOR_BGRA2BGR)
        else:
            pixels = array[..., :3].copy()
            alpha = DisplayRange(0, white_level).scale_to_uint8(alpha)
        is_opaque = alpha.min() == 255
        return cls(pixels, None if is_opaque else cast(Image, alpha), colour_space, white_level)

    @property
    def is_high_bit_depth(self) -> bool:
        """Whether `pixels` has any type other than uint8."""
        return self.pixels.dtype != np.uint8

    @property
    def values(self) -> NDArray[Any] | None:
        """`pixels` if it is high-bit-depth grey, which may hold measurements; otherwise None."""
        return self.pixels if self.is_high_bit_depth and self.pixels.ndim == 2 else None

    @property
    def is_fully_transparent(self) -> bool:
        """Whether alpha is 0 everywhere."""
        return self.alpha is not None and not self.alpha.any()


@dataclass(frozen=True, slots=True)
class DisplayTransform:
    """Rendering parameters that all frames of a source share, so that they do not flicker."""

    #: None if high-bit-depth pixels are scaled by the range of their format.
    display_range: DisplayRange | None = None
    #: The 8-bit grey level behind transparent pixels. None if alpha is ignored.
    matte_level: int | None = _GREY_MATTE

    @classmethod
    def from_raw_images(
        cls,
        first: RawImage,
        frame_count: int = 1,
        read_frame: RawImageReader = lambda index: None,
        *,
        ignore_zero_alpha: bool = False,
    ) -> Self:
        """Choose the transform for a source.

        Args:
            first: The source's first frame.
            frame_count: The number of frames in the source.
            read_frame: Reads later frames. It is called only if they can affect the result.
            ignore_zero_alpha: Treat alpha that is 0 in all frames as padding, which is how
                screen recorders leave it.
        """
        transform = cls()
        if first.is_high_bit_depth and display_range_enabled.get():
            samples = _sample_frames(first, frame_count, read_frame)
            arrays = (sample.pixels for sample in samples if sample.is_high_bit_depth)
            transform = cls(estimate_display_range(arrays, first.white_level))

        samples = _sample_frames(first, frame_count, read_frame)
        visible = next((sample for sample in samples if not sample.is_fully_transparent), None)
        if visible is None:
            return replace(transform, matte_level=None) if ignore_zero_alpha else transform
        if visible.alpha is None:
            return transform
        matte_level = _choose_matte_level(transform._convert_to_srgb(visible), visible.alpha)
        return replace(transform, matte_level=matte_level)

    def render_image(self, raw_image: RawImage) -> Image:
        """Return `raw_image` as opaque uint8 BGR in sRGB, of shape (height, width, 3)."""
        image = self._convert_to_srgb(raw_image)
        if raw_image.alpha is None or self.matte_level is None:
            return image
        return _composite_over_matte(image, raw_image.alpha, self.matte_level)

    def render_frame(self, raw_image: RawImage, index: int, time: float) -> Frame:
        """Return `raw_image`, rendered, as the frame at `index` and `time` (seconds)."""
        return Frame(self.render_image(raw_image), index, time, values=raw_image.values)

    def _convert_to_srgb(self, raw_image: RawImage) -> Image:
        """Return the colour channels of `raw_image` as uint8 BGR in sRGB, ignoring alpha."""
        image = raw_image.pixels
        if raw_image.is_high_bit_depth:
            display_range = self.display_range or DisplayRange(0, raw_image.white_level)
            image = display_range.scale_to_uint8(image)
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        colour_space = raw_image.colour_space
        if isinstance(colour_space, bytes):
            return apply_icc_profile(image, colour_space)
        if colour_space is None or colour_space.is_srgb_compatible:
            return image
        return apply_colour_tags(image, colour_space)


def render_raw_image(raw_image: RawImage) -> Image:
    """Return `raw_image` as opaque uint8 BGR in sRGB, with a transform chosen for it alone."""
    return DisplayTransform.from_raw_images(raw_image).render_image(raw_image)


def _get_default_white_level(dtype: np.dtype[Any]) -> float:
    if dtype == np.uint8:
        return 255
    return 1 if dtype.kind == "f" else 65535


def _sample_frames(
    first: RawImage, frame_count: int, read_frame: RawImageReader
) -> Iterator[RawImage]:
    """Yield `first`, then evenly spaced later frames, which are read on demand."""
    yield first
    height, width = first.pixels.shape[:2]
    max_samples = max(_MAX_SAMPLED_PIXELS // (width * height), _MIN_SAMPLED_FRAMES)
    indices = np.linspace(0, frame_count - 1, min(max_samples, frame_count)).round().astype(int)
    for index in indices[1:].tolist():
        sample = read_frame(index)
        if sample is not None:
            yield sample


def _choose_matte_level(image: Image, alpha: Image) -> int:
    """Return mid grey, or white if over half of the visible content is itself near mid grey."""
    grey_mask = cv2.inRange(
        image, np.full(3, _GREY_MATTE - _GREY_TOLERANCE), np.full(3, _GREY_MATTE + _GREY_TOLERANCE)
    )
    grey_coverage = cv2.sumElems(cv2.bitwise_and(alpha, grey_mask))[0]
    total_coverage = cv2.sumElems(alpha)[0]
    return _WHITE_MATTE if grey_coverage > total_coverage / 2 else _GREY_MATTE


def _composite_over_matte(image: Image, alpha: Image, matte_level: int) -> Image:
    coverage = cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR)
    background = cv2.convertScaleAbs(coverage, alpha=-matte_level / 255, beta=matte_level)
    return cast(Image, cv2.add(cv2.multiply(image, coverage, scale=1 / 255), background))

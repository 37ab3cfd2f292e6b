"""Decoded video frames, which are converted on demand and only to the format that is requested."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import cv2
import numpy as np
from av import VideoFormat, VideoFrame
from numpy.typing import NDArray

from foveate.frame import DEFERRED_IMAGE, Frame, Image, YuvPlanes
from foveate.imaging.colour_spaces import UNSPECIFIED_COLOUR_TAG, ColourTags, resolve_matrix_tag
from foveate.imaging.display import DisplayTransform, RawImage
from foveate.imaging.resize import ScalableFrame, fit_size, resize_image
from foveate.media.video.conversion import (
    convert_frame,
    convert_yuv_to_bgr,
    convert_yuv_to_screen_bgra,
    extract_yuv_planes,
    is_yuv_format,
)
from foveate.media.video.side_data import DisplayMetadata

# Long side, in pixels, at which HDR and wide-gamut frames are converted for the model. It is at
# least twice that of the model's finest grid.
_MODEL_INPUT_SIDE = 768


class DecodedImage:
    """A decoder's output `frame` with its display `metadata`.

    It caches no conversion, so any thread may read it. The colour tags of `frame` are modified.

    Attributes:
        geometry: The transform from the stored image to the displayed one.
        size: The displayed (width, height) in pixels.
    """

    def __init__(self, frame: VideoFrame, metadata: DisplayMetadata) -> None:
        self.geometry = metadata.geometry
        self.size = self.geometry.compute_display_size(frame.width, frame.height)
        self._frame = frame
        self._pixel_format = frame.format.name
        tags = ColourTags(frame.color_primaries, frame.color_trc)
        # An ICC profile, colour tags, or None for sRGB.
        self._colour_space = metadata.icc_profile or (None if tags.is_srgb_compatible else tags)
        # swscale rejects a frame with a tag that it does not support.
        frame.color_trc = UNSPECIFIED_COLOUR_TAG
        frame.color_primaries = UNSPECIFIED_COLOUR_TAG
        if is_yuv_format(self._pixel_format):
            frame.colorspace = resolve_matrix_tag(frame.colorspace, frame.width, frame.height)

    @property
    def nbytes(self) -> int:
        """The size of the decoded planes in bytes."""
        return sum(plane.buffer_size for plane in self._frame.planes)

    @property
    def is_corrupt(self) -> bool:
        """Whether the decoder concealed errors in the image."""
        return self._frame.is_corrupt

    def choose_display_transform(
        self,
        frame_count: int = 1,
        read_image: Callable[[int], DecodedImage | None] = lambda _: None,
    ) -> DisplayTransform:
        """Return the conversion to 8-bit sRGB for the video that starts with this image.

        Args:
            frame_count: The number of frames in the video.
            read_image: Returns the image with a frame index, or None if it is unreadable. It is
                called only for video with alpha or a high bit depth, to sample its values.
        """
        if not (_has_alpha(self._pixel_format) or _is_high_bit_depth(self._pixel_format)):
            return DisplayTransform()

        def read_raw_image(index: int) -> RawImage | None:
            image = read_image(index)
            return image._convert_to_raw_image() if image else None

        return DisplayTransform.from_raw_images(
            self._convert_to_raw_image(), frame_count, read_raw_image, ignore_zero_alpha=True
        )

    def get_raw_values(self) -> NDArray[Any] | None:
        """Return the upright, unscaled 2-D values of high-bit-depth greyscale, otherwise None."""
        if not (self._pixel_format.startswith("gray") and _is_high_bit_depth(self._pixel_format)):
            return None
        return np.array(self.geometry.orient_plane(self._convert_to_raw_image().pixels))

    def get_model_pixels(self, display_transform: DisplayTransform) -> Image | YuvPlanes | None:
        """Return a model input that costs less than the full BGR image, or None if there is none.

        That is the upright YUV planes or, for HDR and wide gamuts, a downscaled BGR image with
        `display_transform` applied.
        """
        if display_transform.display_range or _has_alpha(self._pixel_format):
            return None
        if self._colour_space:
            side = min(_MODEL_INPUT_SIDE, max(self.size))
            return self.render_at_size(fit_size(self.size, (side, side)), display_transform)
        if not self._pixel_format.startswith("yuv"):
            return None
        planes = extract_yuv_planes(self._frame)
        orient = self.geometry.orient_plane
        return YuvPlanes(orient(planes.y), orient(planes.u), orient(planes.v), planes.to_bgr)

    def render_at_size(
        self, size: tuple[int, int], display_transform: DisplayTransform, *, bgra: bool = False
    ) -> Image:
        """Return a new, upright, contiguous sRGB image.

        Args:
            size: The (width, height) of the result in pixels.
            display_transform: The video's conversion to 8-bit sRGB.
            bgra: Whether to return opaque BGRA for the screen, which favours speed over exact
                rounding. Otherwise the result is BGR.
        """
        stored_size = self.geometry.orient_size(size)
        if display_transform.display_range or _has_alpha(self._pixel_format):
            image = display_transform.render_image(self._convert_to_raw_image())
            if image.shape[1::-1] != stored_size:
                image = resize_image(image, stored_size)
        elif self._colour_space:
            raw_image = RawImage(self._convert_to_bgr(stored_size), None, self._colour_space)
            image = display_transform.render_image(raw_image)
        else:
            image = self._convert_to_bgr(stored_size, bgra=bgra)
        image = self.geometry.orient_image(image)
        if bgra and image.shape[2] == 3:
            return cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2BGRA))
        return image

    def _convert_to_raw_image(self) -> RawImage:
        """Return the image in its stored size and orientation, with its bit depth and alpha."""
        frame = self._frame
        has_alpha = _has_alpha(self._pixel_format)
        is_grey = self._pixel_format.startswith("gray")
        white_level = None
        if not _is_high_bit_depth(self._pixel_format):
            target_format = "bgra"
        elif re.search(r"f(16|32)", self._pixel_format):
            colour_format = "gbrapf32le" if has_alpha else "gbrpf32le"
            target_format = "grayf32le" if is_grey else colour_format
        elif is_grey:
            bit_depth = min(frame.format.components[0].bits, 16)
            target_format = f"gray{bit_depth}le"
            white_level = 2**bit_depth - 1
        else:
            target_format = "rgba64le" if has_alpha else "rgb48le"
        array: NDArray[Any] = convert_frame(
            frame, target_format, frame.width, frame.height
        ).to_ndarray()
        if target_format != "bgra" and array.ndim == 3:
            array = cv2.cvtColor(array, cv2.COLOR_RGBA2BGRA if has_alpha else cv2.COLOR_RGB2BGR)
        return RawImage.from_array(array, self._colour_space, white_level)

    def _convert_to_bgr(self, size: tuple[int, int], *, bgra: bool = False) -> Image:
        """Return a new 8-bit image of `size`, in the stored orientation and colour space."""
        if self._pixel_format.startswith("yuv"):
            if bgra:
                return convert_yuv_to_screen_bgra(self._frame, size)
            return convert_yuv_to_bgr(extract_yuv_planes(self._frame, size))
        converted = convert_frame(self._frame, "bgra" if bgra else "bgr24", *size)
        image = cast(Image, converted.to_ndarray())
        return image.copy() if converted is self._frame else image


class DecodedFrame(ScalableFrame):
    """A video frame whose `image` is converted on first use.

    Args:
        decoded_image: The decoder's output.
        display_transform: The video's conversion to 8-bit sRGB.
        index: The frame's index in its source.
        time: Seconds from the first frame.
    """

    def __init__(
        self,
        decoded_image: DecodedImage,
        display_transform: DisplayTransform,
        index: int,
        time: float,
    ) -> None:
        super().__init__(DEFERRED_IMAGE, index, time)
        self._decoded_image = decoded_image
        self._display_transform = display_transform

    @property
    def image(self) -> Image:
        """The upright BGR image, which is cached."""
        if self._image is DEFERRED_IMAGE:
            self._image = self.render_at_size(self.size, bgra=False)
        return self._image

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) of `image` in pixels."""
        return self._decoded_image.size

    @property
    def pixels(self) -> Image | YuvPlanes:
        """The model's input: the decoder's YUV planes where possible, otherwise BGR."""
        pixels = self._decoded_image.get_model_pixels(self._display_transform)
        return self.image if pixels is None else pixels

    @property
    def values(self) -> NDArray[Any] | None:
        """The upright, unscaled 2-D values of high-bit-depth greyscale, otherwise None."""
        return self._decoded_image.get_raw_values()

    def render_at_size(self, size: tuple[int, int], *, bgra: bool) -> Image:
        """Return a new image of `size` (width, height): BGRA if `bgra` is set, otherwise BGR."""
        return self._decoded_image.render_at_size(size, self._display_transform, bgra=bgra)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the converted arrays, because FFmpeg's frames cannot be pickled."""
        arguments = self.image, self.index, self.time, dict(self.inputs)
        state = {"_pixels": self.pixels, "_values": self.values, "arrival_time": self.arrival_time}
        return _UnpickledFrame, arguments, state


class _UnpickledFrame(Frame):
    """A copy of a `DecodedFrame` that gives the model the same pixels as the original."""

    _pixels: Image | YuvPlanes

    @property
    def pixels(self) -> Image | YuvPlanes:
        """The `pixels` of the original frame."""
        return self._pixels


@cache
def _has_alpha(pixel_format: str) -> bool:
    components = VideoFormat(pixel_format).components
    return pixel_format == "pal8" or any(component.is_alpha for component in components)


@cache
def _is_high_bit_depth(pixel_format: str) -> bool:
    """Return whether `pixel_format` is grey or RGB of more than 8 bits, or YUV of 16.

    YUV of fewer than 16 bits is ordinary video, and is not rescaled even if it is dark.
    """
    max_ordinary_bits = 15 if is_yuv_format(pixel_format) else 8
    return VideoFormat(pixel_format).components[0].bits > max_ordinary_bits

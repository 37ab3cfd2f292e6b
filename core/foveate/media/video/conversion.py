"""Pixel format conversion and scaling of decoded frames.

swscale's fast YUV-to-RGB path truncates each term of the colour matrix, which makes an image up to
3 levels too dark, and its exact path takes ten times as long. So planar YUV, the format of nearly
all video, is converted here with OpenCV, and only the rare formats take swscale's exact path.
"""

import math
from functools import cache
from typing import cast

import cv2
import numpy as np
from av import VideoFormat, VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from foveate.frame import Image, YuvPlanes
from foveate.imaging.colour_spaces import build_yuv_to_bgr_matrix
from foveate.media.video.container import wrap_ffmpeg_errors

_PLANAR_8_BIT_FORMATS = frozenset(
    f"{family}{subsampling}p"
    for family in ("yuv", "yuvj")
    for subsampling in ("411", "420", "422", "440", "444")
)
_EXACT_BILINEAR = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# Strips keep the temporary arrays small. Full-size ones cause page faults on every frame.
_STRIP_CHROMA_ROWS = 64


@cache
def is_yuv_format(pixel_format: str) -> bool:
    """Return whether the FFmpeg `pixel_format` has luma and chroma components."""
    is_grey_or_indexed = pixel_format.startswith(("gray", "ya", "pal", "mono"))
    return not (is_grey_or_indexed or VideoFormat(pixel_format).is_rgb)


def convert_frame(
    frame: VideoFrame, pixel_format: str, width: int, height: int, *, exact: bool = True
) -> VideoFrame:
    """Return `frame` in the FFmpeg `pixel_format`, scaled to `width` x `height` pixels.

    The result is `frame` itself if it needs no conversion. Threads may share a frame. `exact`
    selects swscale's exact path for a conversion from YUV to RGB.
    """
    source_format = frame.format.name
    if (source_format, frame.width, frame.height) == (pixel_format, width, height):
        return frame
    is_yuv_to_rgb = is_yuv_format(source_format) and not is_yuv_format(pixel_format)
    interpolation = _EXACT_BILINEAR if exact and is_yuv_to_rgb else Interpolation.BILINEAR
    # `frame.reformat` caches its scaler on the frame, where threads would share it.
    with wrap_ffmpeg_errors(f"a {source_format} frame"):
        return VideoReformatter().reformat(
            frame, width, height, pixel_format, interpolation=interpolation, threads=1
        )


def extract_yuv_planes(frame: VideoFrame, size: tuple[int, int] | None = None) -> YuvPlanes:
    """Return the 8-bit planes of the YUV `frame`, in their stored orientation.

    `size` is the (width, height) of the luma plane, by default that of `frame`. An 8-bit planar
    frame of that size is not copied. Any other frame is converted to 4:2:0.
    """
    size = size or (frame.width, frame.height)
    if frame.format.name not in _PLANAR_8_BIT_FORMATS or size != (frame.width, frame.height):
        frame = convert_frame(frame, "yuv420p", *size)
    y, u, v = map(_view_plane, frame.planes)
    full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")
    return YuvPlanes(y, u, v, build_yuv_to_bgr_matrix(frame.colorspace, full_range=full_range))


def convert_yuv_to_bgr(planes: YuvPlanes) -> Image:
    """Return `planes` as a new BGR image with the size of the luma plane.

    Chroma is upsampled by repetition, and the values are rounded to the nearest level.
    """
    height, width = planes.y.shape
    image = np.empty((height, width, 3), np.uint8)
    row_step = math.ceil(height / len(planes.u))
    for top in range(0, len(planes.u), _STRIP_CHROMA_ROWS):
        bottom = top + _STRIP_CHROMA_ROWS
        u = _repeat_columns(planes.u[top:bottom], width)
        v = _repeat_columns(planes.v[top:bottom], width)
        # With 4:2:0, the same chroma rows serve the even and then the odd rows of the strip.
        for row_offset in range(row_step):
            rows = slice(top * row_step + row_offset, bottom * row_step, row_step)
            y = planes.y[rows]
            if not len(y):
                break
            yuv = cv2.merge((y, u[: len(y)], v[: len(y)]))
            cv2.transform(yuv, planes.to_bgr, dst=image[rows])
    return image


def convert_yuv_to_screen_bgra(frame: VideoFrame, size: tuple[int, int]) -> Image:
    """Return the YUV `frame` as a BGRA image of `size` (width, height), for the screen only.

    This takes swscale's fast path. Its bias of about one level is invisible, whereas
    `convert_yuv_to_bgr` would add over 1 ms to the latency of each displayed 720p frame.
    """
    width, height = size
    # The fast path does not scale, and needs 8-bit planes.
    if size != (frame.width, frame.height):
        # It also needs an even size; the additional row or column is cropped below.
        frame = convert_frame(frame, "yuv420p", width + width % 2, height + height % 2)
    elif frame.format.name not in _PLANAR_8_BIT_FORMATS:
        frame = convert_frame(frame, "yuv420p", width, height)
    frame = convert_frame(frame, "bgra", frame.width, frame.height, exact=False)
    return cast(Image, frame.to_ndarray())[:height, :width]


def _repeat_columns(plane: Image, width: int) -> Image:
    """Upsample the subsampled chroma `plane` to `width` columns."""
    factor = math.ceil(width / plane.shape[1])
    if factor == 1:
        return plane
    # Interleaving copies of the plane is several times faster than `cv2.resize` or `np.repeat`.
    return cast(Image, cv2.merge([plane] * factor)).reshape(len(plane), -1)[:, :width]


def _view_plane(plane: VideoPlane) -> Image:
    """Return an 8-bit `plane` as a 2-D array without its row padding, and without copying."""
    rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)
    return rows[:, : plane.width]

"""Conversion of images with an embedded ICC profile to sRGB, using LittleCMS through Pillow.

A profile that is corrupt, or that describes other channels than the image has, is ignored.
"""

import io
from functools import lru_cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.frame import Image
from foveate.imaging.colour_spaces import SRGB_TO_LINEAR, apply_curve_and_matrix
from foveate.optional_packages import explain_missing_package

with explain_missing_package():
    import PIL.Image
    from PIL import ImageCms

#: The bytes of a profile's header that name its data colour space, such as b"GRAY".
_COLOUR_SPACE_FIELD = slice(16, 20)
#: The largest error of the fast path, in linear intensity: two 8-bit levels near white.
_MAX_LINEAR_ERROR = 0.02
#: Test images: all 256 grey levels, shape (1, 256), and a 6x6x6 colour cube, shape (216, 1, 3).
#: The cube's step of 51 spans 0..255 in six values.
_GREY_RAMP = np.arange(256, dtype=np.uint8)[None]
_COLOUR_CUBE = (np.indices((6, 6, 6)).reshape(3, 1, -1).T * 51).astype(np.uint8)


def apply_icc_profile(image: Image, profile: bytes) -> Image:
    """Return the BGR `image` converted from `profile` to sRGB; itself if they are equivalent."""
    if is_srgb_profile(profile):
        return image
    if _is_grey_profile(profile):
        lookup_table = _convert_array_to_srgb(_GREY_RAMP, profile)[..., 1].copy()
        return cast(Image, cv2.LUT(image, lookup_table))
    if curve_and_matrix := _extract_curve_and_matrix(profile):
        return apply_curve_and_matrix(image, *curve_and_matrix)
    rgb = _convert_array_to_srgb(cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)), profile)
    return cast(Image, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))


def convert_pil_to_srgb(image: PIL.Image.Image, profile: bytes) -> PIL.Image.Image:
    """Return the grey, RGB or CMYK `image` converted from `profile` to sRGB, in mode RGB."""
    transform = _build_transform(profile, image.mode)
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(16)
def is_srgb_profile(profile: bytes) -> bool:
    """Return whether `profile` changes no colour by more than one level, as is true of most."""
    colours = _GREY_RAMP if _is_grey_profile(profile) else _COLOUR_CUBE
    converted = _convert_array_to_srgb(colours, profile)
    return bool(np.abs(converted - np.atleast_3d(colours).astype(int)).max() <= 1)


def _is_grey_profile(profile: bytes) -> bool:
    return profile[_COLOUR_SPACE_FIELD] == b"GRAY"


@lru_cache(16)
def _extract_curve_and_matrix(
    profile: bytes,
) -> tuple[NDArray[np.float32], NDArray[np.float32]] | None:
    """Return the arguments of `apply_curve_and_matrix`, or None if they cannot replace `profile`.

    This fast path covers the profiles of phones and displays, such as Display P3. Video needs it
    to play in real time. On an AMD EPYC, converting a 1080p frame takes 10 ms instead of 56 ms
    through LittleCMS. Decoding and processing it and rendering it at 720p takes 24 ms of CPU time
    instead of 38 ms, which is over the 33 ms that 30 frames a second allow.
    """
    source_profile = ImageCms.getOpenProfile(io.BytesIO(profile)).profile
    if not source_profile.is_matrix_shaper:
        return None
    srgb_to_xyz = _get_xyz_matrix(ImageCms.createProfile("sRGB"))
    matrix = np.linalg.solve(srgb_to_xyz, _get_xyz_matrix(source_profile)).astype(np.float32)
    converted_ramp = _convert_array_to_srgb(np.dstack([_GREY_RAMP] * 3), profile)
    curve = SRGB_TO_LINEAR[converted_ramp[0, :, 1]]

    # The check is in linear intensity, because errors in a dark channel are invisible beside a
    # bright one.
    approximate = apply_curve_and_matrix(_COLOUR_CUBE, curve, matrix)
    reference = _convert_array_to_srgb(_COLOUR_CUBE[..., ::-1], profile)[..., ::-1]
    max_error = np.abs(SRGB_TO_LINEAR[approximate] - SRGB_TO_LINEAR[reference]).max()
    return (curve, matrix) if max_error < _MAX_LINEAR_ERROR else None


def _get_xyz_matrix(profile: Any) -> NDArray[np.float64]:
    """Return the (3, 3) matrix from the linear BGR of the LittleCMS `profile` to CIE XYZ."""
    # Each colorant is the pair (XYZ, xyY).
    colorants = np.array([profile.blue_colorant, profile.green_colorant, profile.red_colorant])
    return colorants[:, 0].T


def _convert_array_to_srgb(array: Image, profile: bytes) -> Image:
    """Return the grey or RGB `array` converted by LittleCMS, as RGB."""
    return np.asarray(convert_pil_to_srgb(PIL.Image.fromarray(array), profile))


@lru_cache(16)
def _build_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform to sRGB, or None if `profile` is corrupt or does not fit `mode`."""
    try:
        source_profile = ImageCms.getOpenProfile(io.BytesIO(profile))
        return ImageCms.buildTransform(source_profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None

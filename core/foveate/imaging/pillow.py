"""Conversion of PIL images, whether foveate decoded them or the user passed them in."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.imaging.colour_spaces import PRIMARIES_ADOBE_RGB, ColourTags
from foveate.imaging.display import RawImage, render_raw_image
from foveate.optional_packages import explain_missing_package
lazy from foveate.imaging.icc import convert_pil_to_srgb

with explain_missing_package():
    import PIL.Image
    from PIL import ExifTags

#: The EXIF ColorSpace value for anything other than sRGB.
_EXIF_UNCALIBRATED = 0xFFFF


def convert_pil_to_array(image: PIL.Image.Image) -> NDArray[Any]:
    """Return `image` as a uint8 grey or RGB array, rendered as its file would be."""
    is_plain = image.mode in ("L", "RGB") and not image.has_transparency_data
    if is_plain and not get_colour_space(image):
        return np.asarray(image)
    return cv2.cvtColor(render_raw_image(convert_pil_to_raw_image(image)), cv2.COLOR_BGR2RGB)


def convert_pil_to_raw_image(image: PIL.Image.Image) -> RawImage:
    """Return the pixels, alpha and colour space of `image`, which may have any mode."""
    colour_space = get_colour_space(image)
    if image.mode.startswith(("I", "F")):  # High-bit-depth grey.
        raw_image = RawImage.from_array(np.asarray(image), colour_space)
        transparent_value = image.info.get("transparency")
        if transparent_value is None:
            return raw_image
        is_opaque = raw_image.pixels != transparent_value
        return replace(raw_image, alpha=np.where(is_opaque, np.uint8(255), np.uint8(0)))
    if image.mode == "CMYK" and isinstance(colour_space, bytes):
        image = convert_pil_to_srgb(image, colour_space)
        colour_space = None
    if image.mode == "La":  # Pillow converts this mode only to LA.
        image = image.convert("LA")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    array = np.asarray(image if image.mode == mode else image.convert(mode))
    conversion = cv2.COLOR_RGBA2BGRA if mode == "RGBA" else cv2.COLOR_RGB2BGR
    return RawImage.from_array(cv2.cvtColor(array, conversion), colour_space)


def get_colour_space(image: PIL.Image.Image) -> bytes | ColourTags | None:
    """Return the ICC profile or the colour tags of `image`, or None if it declares neither."""
    profile = image.info.get("icc_profile")
    if isinstance(profile, bytes) and profile:
        return profile
    if tags := image.info.get("nclx_profile"):
        return ColourTags(tags["color_primaries"], tags["transfer_characteristics"])
    if _is_exif_adobe_rgb(image):
        return ColourTags(PRIMARIES_ADOBE_RGB, 0)
    return None


def _is_exif_adobe_rgb(image: PIL.Image.Image) -> bool:
    """Return whether EXIF declares Adobe RGB, as cameras do instead of embedding a profile."""
    # "R03" is the interoperability index of Adobe RGB.
    if b"R03\0" not in (image.info.get("exif") or b""):  # This avoids parsing most EXIF data.
        return False
    exif = image.getexif()
    exif_tags = exif.get_ifd(ExifTags.IFD.Exif)
    return (
        exif_tags.get(ExifTags.Base.ColorSpace) == _EXIF_UNCALIBRATED
        and ExifTags.IFD.Interop in exif_tags
        and exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03"
    )

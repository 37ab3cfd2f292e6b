"""Reading image files that hold data, such as masks and saliency maps, without colour management.

OpenCV decodes them, so they also load on the lean install.
"""

import io
import stat
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
lazy import PIL.ExifTags
lazy import PIL.Image

from foveate.errors import SourceError
from foveate.imaging.orientation import apply_orientation
from foveate.imaging.size_limits import MAX_IMAGE_PIXELS, check_size_limit, format_size_limit


def read_image_values(path: Path, description: str, *, keep_alpha: bool = False) -> NDArray[Any]:
    """Return the stored values of an image file, upright and at the file's bit depth.

    Args:
        path: The image file.
        description: What the file is, such as "mask", for error messages.
        keep_alpha: Return the channels as stored: grey (height, width), BGR or BGRA. Otherwise
            the result is BGR of shape (height, width, 3).

    Raises:
        SourceError: The file cannot be read or decoded, or exceeds the size limit.
    """
    name = f"The {description} {path}"
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # A device may never end.
            raise ValueError("it is not a regular file")
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise SourceError(f"Cannot read the {description} {path}: {reason}") from None
    orientation = _inspect_header(data, name)
    flags = cv2.IMREAD_UNCHANGED if keep_alpha else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    try:
        values = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        values = None
    if values is None:
        raise SourceError(f"Cannot read the {description} {path}: it is not an image")
    check_size_limit(name, (values.shape[1], values.shape[0]), MAX_IMAGE_PIXELS)
    # With IMREAD_UNCHANGED, OpenCV ignores the EXIF orientation.
    return apply_orientation(values, orientation) if keep_alpha else values


def _inspect_header(data: bytes, name: str) -> int:
    """Check the size of a file before it is decoded, and return its EXIF orientation.

    Both need Pillow to be installed and to know the format. The orientation is otherwise 1.

    OpenCV cannot read a header alone. Its own limit, of 2**30 pixels, bounds the other cases.
    """
    try:
        size_error = PIL.Image.DecompressionBombError
    except ImportError:
        return 1
    try:
        image = PIL.Image.open(io.BytesIO(data))
        # Without the test, Pillow would decode a whole PNG to search it for EXIF data.
        exif = image.getexif() if "exif" in image.info else PIL.Image.Exif()
        orientation = int(exif.get(PIL.ExifTags.Base.Orientation, 1))
    except size_error:
        raise SourceError(f"{name} is too large; {format_size_limit(MAX_IMAGE_PIXELS)}") from None
    except Exception:  # Pillow's parsers raise many types. OpenCV decides whether it is an image.
        return 1
    check_size_limit(name, image.size, MAX_IMAGE_PIXELS)
    return orientation

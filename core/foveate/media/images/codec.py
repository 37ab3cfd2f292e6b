"""Decoding and encoding image files. A file's format is detected from its content."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
lazy from pillow_heif import register_heif_opener

from foveate.errors import OutputError, SourceError
from foveate.frame import Image
from foveate.imaging.colour_spaces import ColourTags
from foveate.imaging.display import RawImage, render_raw_image
from foveate.imaging.orientation import TRANSPOSED_ORIENTATIONS
from foveate.imaging.pillow import convert_pil_to_raw_image, get_colour_space
from foveate.imaging.size_limits import MAX_IMAGE_PIXELS, check_size_limit, format_size_limit
from foveate.io.atomic import atomic_write
from foveate.io.paths import PathLike
from foveate.media import formats
from foveate.media.images.containers import read_png_colour_tags, repair_truncated_webp
from foveate.optional_packages import explain_missing_package
lazy from foveate.media.images.tiff import TiffImageFile

with explain_missing_package():
    import PIL.Image
    from PIL import ExifTags, ImageOps, ImageSequence, UnidentifiedImageError

type ImageFile = PillowImageFile | TiffImageFile

#: An allowlist, because Pillow would pass a PostScript file to an external program.
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "JPEG2000", "TGA")
#: The primaries and the transfer curve of an AVIF, which Pillow does not expose.
_AVIF_COLOUR_TAGS_PATTERN = re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL)
#: What the decoders raise for a malformed file.
_DECODING_ERRORS = (
    ArithmeticError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    cv2.error,
    struct.error,
)


class UnknownImageFormatError(SourceError):
    """Pillow does not recognize the file's format. FFmpeg may."""


class ImageHeader(NamedTuple):
    """An image file's upright (width, height) `size`, and its `page_count`."""

    size: tuple[int, int]
    page_count: int


def read_image(path: PathLike) -> Image:
    """Return the image file at `path` as a viewer shows it: upright, opaque, uint8 BGR in sRGB.

    Raises:
        SourceError: The file cannot be read or decoded, or exceeds the size limit.
    """
    return render_raw_image(read_raw_image(path))


def read_raw_image(path: PathLike) -> RawImage:
    """Return the main image of the file at `path`, at its stored bit depth."""
    with wrap_image_errors(path), closing(open_image_file(Path(path), str(path))) as file:
        return file.read_page()


def read_image_header(path: PathLike) -> ImageHeader:
    """Return the size and the page count of the file at `path`, without decoding it."""
    with wrap_image_errors(path), closing(open_image_file(Path(path), str(path))) as file:
        return ImageHeader(file.size, file.page_count)


def write_image(path: PathLike, image: NDArray[Any]) -> None:
    """Write the BGR or grey `image` atomically, in the format that the suffix of `path` names.

    Raises:
        OutputError: The format is unknown or cannot hold the image, or the write fails.
    """
    suffix = Path(path).suffix
    if not cv2.haveImageWriter(f"image{suffix}"):
        raise OutputError(f"Cannot write {path}: end an image's name with .png or .jpg")
    # cv2.imwrite fails on non-ASCII paths on Windows, and does not report why a write failed.
    try:
        is_encoded, data = cv2.imencode(suffix, image)
    except cv2.error:
        raise OutputError(
            f"Cannot write {path}: image must be a non-empty array with 1, 3 or 4 channels, "
            f"not a {type(image).__name__} of shape {np.shape(image)}"
        ) from None
    if not is_encoded:
        raise OutputError(f"Cannot write {path}: the image does not fit the {suffix} format")
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(data.data)


def open_image_file(path: Path, name: str) -> ImageFile:
    """Parse the header of the file at `path`, which errors call `name`, and check its size.

    Call this within `wrap_image_errors`, and close the result.

    Raises:
        UnknownImageFormatError: The format is not recognized.
        SourceError: The format is recognized but unsupported, or the image is too large.
    """
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        header = file.read(formats.HEADER_BYTES)
        formats.check_supported_format(header, name)
        if formats.TIFF_SIGNATURE_PATTERN.match(header):
            return TiffImageFile(path, name)
        repaired_data = repair_truncated_webp(file)
        image = _open_with_pillow(
            io.BytesIO(repaired_data) if repaired_data else file, header, name
        )
        check_size_limit(name, image.size, MAX_IMAGE_PIXELS)
        stack.pop_all()
    return PillowImageFile(image, file, name, is_truncated=repaired_data is not None)


@contextmanager
def wrap_image_errors(name: PathLike) -> Iterator[None]:
    """Report any decoder's error in the block as a SourceError about the file `name`."""
    try:
        yield
    except PIL.Image.DecompressionBombError:
        raise SourceError(f"{name} is too large; {format_size_limit(MAX_IMAGE_PIXELS)}") from None
    except MemoryError:
        raise SourceError(f"Cannot read {name}: there is not enough memory") from None
    except _DECODING_ERRORS as error:
        # Only truncation proves damage. A valid file may use a feature that the decoder lacks.
        is_truncated = re.search("truncated|failed to read", str(error), re.IGNORECASE)
        summary = "it is damaged" if is_truncated else "it cannot be decoded"
        reason = getattr(error, "strerror", None) or f"{summary} ({str(error).strip()})"
        raise SourceError(f"Cannot read {name}: {reason}") from error


class PillowImageFile:
    """An open image file of any format but TIFF. Use it within `wrap_image_errors`.

    Args:
        image: The result of `PIL.Image.open`.
        file: The file that `image` reads from. `close` closes both.
        name: The file's name in error messages.
        is_truncated: Whether pages are known to be missing. `read_page_durations` may set it too.
    """

    def __init__(
        self, image: PIL.Image.Image, file: BinaryIO, name: str, *, is_truncated: bool
    ) -> None:
        self.is_truncated = is_truncated
        self._image = image
        self._file = file
        self._name = name
        #: Pillow's name for the format, such as "PNG".
        self.format = image.format

    @property
    def size(self) -> tuple[int, int]:
        """The upright (width, height)."""
        width, height = self._image.size
        # Without the first test, Pillow would decode a whole PNG to search it for EXIF data.
        if "exif" in self._image.info and self._read_orientation() in TRANSPOSED_ORIENTATIONS:
            return height, width
        return width, height

    @property
    def page_count(self) -> int:
        """The number of frames. The previews and depth maps in a camera's JPEG do not count."""
        return 1 if self.format == "MPO" else getattr(self._image, "n_frames", 1)

    def read_page_durations(self) -> dict[int, float]:
        """Return each readable page's duration in milliseconds, by page index; 0 if unstated."""
        durations = {}
        try:
            for page_index, page in enumerate(ImageSequence.Iterator(self._image)):
                check_size_limit(self._name, page.size, MAX_IMAGE_PIXELS)
                page.load()  # The duration is known only after decoding.
                durations[page_index] = page.info.get("duration", 0)
        except _DECODING_ERRORS:
            if not durations:
                raise
        self.is_truncated |= len(durations) < self.page_count
        return durations

    def read_page(self, page_index: int | None = None) -> RawImage:
        """Decode the page at `page_index` or, by default, the main image. The result is upright."""
        image = self._image
        if page_index is not None:
            image.seek(page_index)
            return convert_pil_to_raw_image(ImageOps.exif_transpose(image))
        array = self._decode_with_opencv()
        if array is not None:
            return RawImage.from_array(array, get_colour_space(image))
        ImageOps.exif_transpose(image, in_place=True)
        return convert_pil_to_raw_image(image)

    def close(self) -> None:
        """Release the decoder and close the file."""
        self._image.close()
        self._file.close()

    def _read_orientation(self) -> int:
        return int(self._image.getexif().get(ExifTags.Base.Orientation, 1))

    def _decode_with_opencv(self) -> NDArray[Any] | None:
        """Return the main image where OpenCV decodes it better than Pillow, and otherwise None.

        OpenCV decodes a JPEG directly into an array, whereas Pillow copies twice and holds the
        GIL. It also keeps all 16 bits of a colour PNG or JPEG 2000, and does not rescale a PPM.
        """
        flags = self._choose_opencv_flags()
        if flags is None:
            return None
        self._file.seek(0)
        return cv2.imdecode(np.frombuffer(self._file.read(), np.uint8), flags)

    def _choose_opencv_flags(self) -> int | None:
        """Return the flags for `cv2.imdecode`, or None if Pillow should decode the image."""
        image: Any = self._image  # `tile` describes the stored samples, and is untyped.
        if self.format == "JPEG" and image.mode != "CMYK" and self._read_orientation() == 1:
            return cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        if self.format == "PNG" and image.mode != "I;16" and ";16" in image.tile[0].args:
            if "exif" not in image.info or self._read_orientation() == 1:
                return cv2.IMREAD_UNCHANGED
            # OpenCV applies the orientation only when it discards alpha.
            return None if image.has_transparency_data else cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        if self.format == "PPM" and image.tile[0].codec_name != "raw":
            max_value = image.tile[0].args[-1]
            return cv2.IMREAD_UNCHANGED if isinstance(max_value, int) and max_value > 255 else None
        if self.format == "JPEG2000" and image.mode == "RGB":
            return cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        return None


def _open_with_pillow(file: BinaryIO, header: bytes, name: str) -> PIL.Image.Image:
    """Open `file`, whose first bytes are `header`, and record its colour tags in `info`."""
    allowed_formats = list(_PILLOW_FORMATS)
    if formats.HEIF_SIGNATURE_PATTERN.match(header):
        with explain_missing_package():
            register_heif_opener()
        allowed_formats.append("HEIF")
    try:
        image = PIL.Image.open(file, formats=allowed_formats)
    except UnidentifiedImageError:
        raise UnknownImageFormatError(
            f"Cannot read {name}: {formats.UNKNOWN_FORMAT_MESSAGE}"
        ) from None
    tags = None
    if image.format == "AVIF" and (match := _AVIF_COLOUR_TAGS_PATTERN.search(header)):
        tags = ColourTags(primaries=ord(match[1]), transfer=ord(match[2]))
    elif image.format == "PNG" and (tags := read_png_colour_tags(file)):
        image.info.pop("icc_profile", None)  # The PNG specification ranks cICP above iCCP.
    if tags:
        # This is the form in which pillow-heif reports the tags of a HEIF file.
        image.info["nclx_profile"] = {
            "color_primaries": tags.primaries,
            "transfer_characteristics": tags.transfer,
        }
    return image

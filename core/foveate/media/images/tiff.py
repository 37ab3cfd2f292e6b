"""Reading TIFF files. tifffile parses every file and decodes the high-bit-depth pages.

Pillow decodes the other pages, because it also converts palettes, CMYK, YCbCr and Lab to RGB.
"""

import logging
import struct
from contextlib import ExitStack, suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageOps, UnidentifiedImageError

from foveate.errors import SourceError
from foveate.imaging.display import RawImage
from foveate.imaging.orientation import TRANSPOSED_ORIENTATIONS, apply_orientation
from foveate.imaging.pillow import convert_pil_to_raw_image
from foveate.imaging.size_limits import MAX_IMAGE_PIXELS, check_size_limit
from foveate.media.formats import CAMERA_RAW_MESSAGE
from foveate.optional_packages import explain_missing_package

with explain_missing_package():
    import imagecodecs
    import tifffile
    from tifffile import PHOTOMETRIC, TiffPage

# Without a handler, Python prints tifffile's remarks on non-standard tags to stderr.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_GREY_OR_RGB = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
_LOG_ENCODED = (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
#: Writers align a page's directory to at most this many bytes.
_DIRECTORY_ALIGNMENT_BYTES = 16


class TiffImageFile:
    """An open TIFF file, with the interface of PillowImageFile. Use it in `wrap_image_errors`.

    Args:
        path: The file.
        name: Its name in error messages.

    Raises:
        SourceError: It is a camera raw file, or exceeds the size limit.
    """

    format = "TIFF"

    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._name = name
        with ExitStack() as stack:
            tiff = stack.enter_context(tifffile.TiffFile(path))
            self._pages = _list_pages(tiff)
            if not self._pages:
                raise ValueError("it is truncated before its first page")
            if _is_camera_raw(self._pages[0]):
                raise SourceError(f"Cannot read {name}: {CAMERA_RAW_MESSAGE}")
            for page in self._pages:
                check_size_limit(name, (page.imagewidth, page.imagelength), MAX_IMAGE_PIXELS)
                check_size_limit(name, (page.tilewidth, page.tilelength), MAX_IMAGE_PIXELS)
            #: Whether the file ends before its last page does.
            self.is_truncated = _read_next_page_offset(self._pages[-1]) != 0
            while len(self._pages) > 1 and not _has_all_data(self._pages[-1]):
                self._pages.pop()
                self.is_truncated = True
            #: The number of pages that have a directory, which Pillow needs.
            self._listed_page_count = len(self._pages)
            if self.is_truncated:
                self._pages += _list_contiguous_pages(self._pages[0])[len(self._pages) :]
            self._open_files = stack.pop_all()

    @property
    def size(self) -> tuple[int, int]:
        """The upright (width, height) of the first page."""
        page = self._pages[0]
        if _get_orientation(page) in TRANSPOSED_ORIENTATIONS:
            return page.imagelength, page.imagewidth
        return page.imagewidth, page.imagelength

    @property
    def page_count(self) -> int:
        """The number of pages, including thumbnails and masks."""
        return len(self._pages)

    def read_page_durations(self) -> dict[int, float]:
        """Return 0 for the index of each page that is a frame, since TIFF has no timing."""
        return {index: 0 for index, page in enumerate(self._pages) if _is_frame(page)}

    def read_page(self, page_index: int = 0) -> RawImage:
        """Decode the page at `page_index`, upright."""
        page = self._pages[page_index]
        if page_index < self._listed_page_count and not _needs_full_precision(page):
            with suppress(UnidentifiedImageError):  # tifffile supports more compressions.
                self._pillow_image.seek(page_index)
                return convert_pil_to_raw_image(ImageOps.exif_transpose(self._pillow_image))
        array = apply_orientation(self._decode_page(page_index), _get_orientation(page))
        if array.shape[2] == 1:
            return RawImage.from_array(array[..., 0], page.iccprofile)
        # A fourth sample that is not marked as alpha is another band, such as infrared.
        has_alpha = array.shape[2] == 4 and (not page.extrasamples or any(page.extrasamples))
        channel_order = [2, 1, 0, 3] if has_alpha else [2, 1, 0]
        return RawImage.from_array(array[..., channel_order], page.iccprofile)

    def close(self) -> None:
        """Close the file."""
        self._open_files.close()

    @cached_property
    def _pillow_image(self) -> PIL.Image.Image:
        with ExitStack() as stack:
            image = PIL.Image.open(stack.enter_context(self._path.open("rb")), formats=["TIFF"])
            self._open_files.push(stack.pop_all())
        return image

    def _decode_page(self, page_index: int) -> NDArray[Any]:
        """Return a page as stored, with shape (height, width, samples): grey, RGB or RGBA."""
        page = self._pages[page_index]
        if page.photometric in _LOG_ENCODED:
            # Only libtiff decodes this HDR encoding, in which OpenCV 4 writes float colour.
            xyz = imagecodecs.tiff_decode(self._path.read_bytes(), index=page_index)
            return cv2.cvtColor(xyz, cv2.COLOR_XYZ2RGB) if xyz.ndim == 3 else xyz[..., None]
        is_supported = (
            page.photometric in _GREY_OR_RGB
            and page.samplesperpixel in (1, 3, 4)
            and page.imagedepth == 1
            and page.dtype is not None
            and page.dtype.kind in "uif"
        )
        if not is_supported:
            raise SourceError(
                f"Cannot read {self._name}: foveate cannot decode this TIFF "
                f"({page.samplesperpixel} x {page.bitspersample} bits, compression "
                f"{int(page.compression)}); save it as plain grey or RGB"
            )
        # The axes are (separate samples, depth, height, width, interleaved samples).
        planes = page.asarray(squeeze=False)[:, 0]
        return np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def _list_pages(tiff: tifffile.TiffFile) -> list[TiffPage]:
    """Return the pages of `tiff`, up to the first whose directory is incomplete."""
    pages = []
    with suppress(tifffile.TiffFileError, struct.error):
        for page in tiff.pages:
            pages.append(page.aspage())
    return pages


def _read_next_page_offset(page: TiffPage) -> int | None:
    """Return the offset of the directory after `page`: 0 if there is none, None if truncated."""
    layout = page.parent.tiff
    file = page.parent.filehandle
    file.seek(page.offset)
    (tag_count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    file.seek(page.offset + layout.tagnosize + tag_count * layout.tagsize)
    with suppress(struct.error):
        return int(struct.unpack(layout.offsetformat, file.read(layout.offsetsize))[0])
    return None


def _has_all_data(page: TiffPage) -> bool:
    segment_ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    return 0 < max(segment_ends, default=0) <= page.parent.filehandle.size


def _list_contiguous_pages(first_page: TiffPage) -> list[TiffPage]:
    """Return the complete pages of a truncated stack that is stored as one block, or none.

    ImageJ and tifffile write the first directory, all pixels, and then the other directories. So
    truncation removes the directories of pages whose pixels remain.
    """
    is_plain = first_page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
    if not (is_plain and first_page.is_final and first_page.offset < first_page.dataoffsets[0]):
        return []
    start = first_page.dataoffsets[0]
    block_end = _read_next_page_offset(first_page) or start
    if (block_end - start) % first_page.nbytes >= _DIRECTORY_ALIGNMENT_BYTES:
        return []
    readable_bytes = min(block_end, first_page.parent.filehandle.size) - start
    pages = []
    for index in range(readable_bytes // first_page.nbytes):
        page = copy(first_page)
        page.dataoffsets = tuple(offset + index * page.nbytes for offset in page.dataoffsets)
        pages.append(page)
    return pages


def _is_frame(page: TiffPage) -> bool:
    """Return whether `page` is neither a reduced copy of another page nor a mask."""
    return not (page.is_reduced or page.is_mask)


def _is_camera_raw(first_page: TiffPage) -> bool:
    """Recognize camera raw files, most of which are TIFFs that start with a small preview."""
    is_preview = "SubIFDs" in first_page.tags and not _is_frame(first_page)
    return is_preview or "DNGVersion" in first_page.tags or first_page.photometric in _SENSOR_DATA


def _needs_full_precision(page: TiffPage) -> bool:
    """Return whether `page` is grey or RGB with samples that uint8 cannot hold."""
    if page.photometric in _LOG_ENCODED:
        return True
    return page.photometric in _GREY_OR_RGB and page.dtype not in (np.bool_, np.uint8)


def _get_orientation(page: TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1))

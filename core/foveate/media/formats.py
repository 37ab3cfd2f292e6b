"""Detecting a file's media type from its signature, and rejecting known unsupported formats.

The file name's suffix is used only if the signature is not recognized.
"""

import re
from enum import Enum, auto
from pathlib import Path

from foveate.errors import SourceError
from foveate.media.spec import IMAGE_SUFFIXES

#: How much of a file is read to detect its format.
HEADER_BYTES = 4096

JPEG_SIGNATURE = b"\xff\xd8\xff"
PNG_SIGNATURE = b"\x89PNG"
MP4_FIRST_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide")
TIFF_SIGNATURE_PATTERN = re.compile(rb"II[*+]\0|MM\0[*+]")
#: The brands of HEIF and AVIF, which use the same container as MP4.
HEIF_SIGNATURE_PATTERN = re.compile(rb"....ftyp(?:he[iv][cxms]|mif[12]|msf1|avi[fs])", re.DOTALL)
#: The length and the type of the chunk that marks a PNG as animated.
_ANIMATED_PNG_CHUNK = b"\0\0\0\x08acTL"

#: Each message follows "Cannot read NAME: ".
UNKNOWN_FORMAT_MESSAGE = "it is not a video or an image in a format that foveate reads"
CAMERA_RAW_MESSAGE = "it is a camera's raw file; export it as a JPEG or a TIFF"
_EXPORT_HINT = "export the page as an image, such as a PNG"


def _compile_signatures(*patterns: bytes) -> re.Pattern[bytes]:
    """Return a pattern that matches any of `patterns`, in which "." is any byte."""
    return re.compile(b"|".join(patterns), re.DOTALL)


IMAGE_SIGNATURES = _compile_signatures(
    JPEG_SIGNATURE,
    PNG_SIGNATURE,
    rb"RIFF....WEBP",
    rb"BM....\0\0\0\0",  # BMP
    rb"P[1-6f]\s+[\d#]",  # Netpbm
    rb"\0\0\0\x0cjP  .{12}jp[2x]",  # JPEG 2000
    rb"\xff\x4f\xff\x51",  # JPEG 2000 codestream
    TIFF_SIGNATURE_PATTERN.pattern,
    HEIF_SIGNATURE_PATTERN.pattern,
)
_VIDEO_SIGNATURES = _compile_signatures(
    rb"....(?:%b)" % b"|".join(MP4_FIRST_BOX_TYPES),  # MP4 and QuickTime
    rb"\x1aE\xdf\xa3",  # Matroska and WebM
    rb"RIFF....AVI ",
    rb"GIF8",
    rb"FLV\x01",
)
_DOCUMENT_SIGNATURES = _compile_signatures(
    rb"(?:[\s\w\xef\xbb\xbf:/.;=-]{0,1024})%PDF-",
    rb"%!PS",  # PostScript
    rb"\xc5\xd0\xd3\xc6",  # Binary EPS
    rb"\{\\rtf",
    rb"AT&TFORM",  # DjVu
    rb"\xd0\xcf\x11\xe0",  # Binary Microsoft Office
    rb"\x06\x06\xed\xf5",  # InDesign
)
_CAMERA_RAW_SIGNATURES = _compile_signatures(
    rb"....ftypcrx ",  # Canon CR3
    rb"II\*\0....CR\x02",  # Canon CR2
    rb"FUJIFILMCCD",
    rb"IIR[OS]",  # Olympus
    rb"IIU\0",  # Panasonic
)
#: An XML prolog, up to the name of the root element.
_XML_PREFIX = rb"[\s\xef\xbb\xbf]*<(?:[?!].*<)?"
#: FFmpeg would play the images embedded in some of these, and report the others as damaged.
_UNSUPPORTED_FORMAT_MESSAGES = {
    _DOCUMENT_SIGNATURES: f"it is a document; {_EXPORT_HINT}",
    _compile_signatures(rb"PK\x03\x04"): (
        f"it is a document or an archive; {_EXPORT_HINT}, or unpack it"
    ),
    _compile_signatures(rb"Rar!", rb"7z\xbc\xaf", rb"\x1f\x8b\x08", rb".{257}ustar"): (
        "it is an archive; unpack it"
    ),
    _compile_signatures(_XML_PREFIX + rb"MPD\b"): (
        "it is a DASH manifest, which foveate does not read"
    ),
    _compile_signatures(_XML_PREFIX + rb"(?i:svg|html)\b"): (
        f"it is a drawing or a web page; {_EXPORT_HINT}"
    ),
    _compile_signatures(rb"\xff\x0a", rb"\0\0\0\x0cJXL "): (
        "foveate does not read JPEG XL; export it as a PNG"
    ),
    _CAMERA_RAW_SIGNATURES: CAMERA_RAW_MESSAGE,
}

_JPEG_START_OF_SCAN = 0xDA
#: How much of a JPEG file is searched for a second frame.
_MJPEG_SEARCH_BYTES = 32_000_000


class MediaType(Enum):
    """Which decoder a file goes to. FFmpeg is tried for UNKNOWN."""

    IMAGE = auto()
    VIDEO = auto()
    UNKNOWN = auto()


def read_header_bytes(path: Path) -> bytes:
    """Return the first HEADER_BYTES of `path`; none if it is unreadable, which opening reports."""
    try:
        if not path.is_file():  # Reading a pipe would block.
            return b""
        with path.open("rb") as file:
            return file.read(HEADER_BYTES)
    except OSError, ValueError:
        return b""


def check_supported_format(header: bytes, name: str) -> None:
    """Raise SourceError, with advice, if `header` shows that the file `name` is unsupported."""
    # This early return keeps long image sequences fast.
    if header.startswith((JPEG_SIGNATURE, PNG_SIGNATURE)):
        return
    for signatures, message in _UNSUPPORTED_FORMAT_MESSAGES.items():
        if signatures.match(header):
            raise SourceError(f"Cannot read {name}: {message}")


def detect_media_type(path: Path) -> MediaType:
    """Return the type of the file at `path`. Animated PNG, GIF and raw MJPEG count as video."""
    header = read_header_bytes(path)
    has_image_suffix = path.suffix.lower() in IMAGE_SUFFIXES
    if header.startswith(PNG_SIGNATURE) and _ANIMATED_PNG_CHUNK in header:
        return MediaType.VIDEO
    if header.startswith(JPEG_SIGNATURE) and not has_image_suffix and _is_raw_mjpeg(path):
        return MediaType.VIDEO
    if IMAGE_SIGNATURES.match(header):
        return MediaType.IMAGE
    if _VIDEO_SIGNATURES.match(header):
        return MediaType.VIDEO
    return MediaType.IMAGE if has_image_suffix else MediaType.UNKNOWN


def _is_raw_mjpeg(path: Path) -> bool:
    with path.open("rb") as file:
        return has_second_jpeg(file.read(_MJPEG_SEARCH_BYTES))


def has_second_jpeg(data: bytes) -> bool:
    """Return whether a second JPEG follows the one with which `data` starts.

    A photograph's thumbnail is inside its header segments, and any images after it are declared
    in a Multi-Picture Format (MPF) segment. Neither counts.
    """
    # Each segment is a two-byte marker, a two-byte length that includes itself, and a payload.
    offset = 2
    while offset + 4 < len(data) and data[offset + 1] != _JPEG_START_OF_SCAN:
        if data.startswith(b"MPF\0", offset + 4):
            return False
        offset += 2 + int.from_bytes(data[offset + 2 : offset + 4])
    return data.find(data[:4], offset) > 0

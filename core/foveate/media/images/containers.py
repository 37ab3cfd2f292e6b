"""The block structure of PNG, GIF and WebP files, for what their decoders do not report."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from foveate.imaging.colour_spaces import UNSPECIFIED_COLOUR_TAG, ColourTags

_PNG_SIGNATURE_BYTES = 8
#: A PNG chunk starts with its length and type, and ends with a checksum of 4 bytes.
_PNG_CHUNK_HEADER = struct.Struct(">I4s")
_PNG_CHECKSUM_BYTES = 4
#: A RIFF chunk starts with its type and length, and is padded to an even length.
_RIFF_CHUNK_HEADER = struct.Struct("<4sI")
_WEBP_HEADER_BYTES = 12
#: The signature and the logical screen descriptor of a GIF, and the offset of the latter's flags.
_GIF_HEADER_BYTES = 13
_GIF_FLAGS_OFFSET = 10
#: The size of a GIF image descriptor, whose last byte holds its flags.
_GIF_DESCRIPTOR_BYTES = 10


def read_png_colour_tags(file: BinaryIO) -> ColourTags | None:
    """Return the tags in the cICP chunk of the PNG `file`, or None if it specifies none."""
    for chunk_type in _iter_png_chunks(file):
        if chunk_type == b"cICP":
            tags = ColourTags(*struct.unpack("BB", file.read(2)))
            return None if UNSPECIFIED_COLOUR_TAG in tags else tags
        if chunk_type == b"IDAT":
            break
    return None


def count_frames_before_truncation(path: Path) -> int | None:
    """Return the number of complete frames if `path` is a truncated GIF or PNG, and else None.

    FFmpeg reads these formats to the end of the file, without checking for their end marker.
    """
    with path.open("rb") as file:
        signature = file.read(4)
        if signature == b"\x89PNG":
            chunk_types = list(_iter_png_chunks(file))
            # Each frame starts with an fcTL chunk, so the last of those is incomplete.
            return None if b"IEND" in chunk_types else max(chunk_types.count(b"fcTL") - 1, 0)
        if signature != b"GIF8":
            return None
        # Nearly every complete file ends in a block terminator and the trailer.
        file.seek(-2, os.SEEK_END)
        return None if file.read() == b"\0;" else _count_truncated_gif_frames(path.read_bytes())


def repair_truncated_webp(file: BinaryIO) -> bytes | None:
    """Return the complete frames of a truncated WebP animation as a valid file.

    libwebp rejects a truncated file. The result is None if `file` is anything else.
    """
    file.seek(0)
    header = file.read(_WEBP_HEADER_BYTES)
    if not (header.startswith(b"RIFF") and header.endswith(b"WEBP")):
        return None
    _, riff_length = _RIFF_CHUNK_HEADER.unpack_from(header)
    if file.seek(0, os.SEEK_END) >= _RIFF_CHUNK_HEADER.size + riff_length:
        return None
    file.seek(0)
    data = file.read()
    frames_end = None
    offset = _WEBP_HEADER_BYTES
    while offset + _RIFF_CHUNK_HEADER.size <= len(data):
        chunk_type, length = _RIFF_CHUNK_HEADER.unpack_from(data, offset)
        offset += _RIFF_CHUNK_HEADER.size + length + length % 2
        if chunk_type == b"ANMF" and offset <= len(data):
            frames_end = offset
    if frames_end is None:
        return None
    content = data[_RIFF_CHUNK_HEADER.size : frames_end]
    return _RIFF_CHUNK_HEADER.pack(b"RIFF", len(content)) + content


def _iter_png_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Yield the type of each chunk, with `file` positioned at that chunk's data."""
    offset = file.seek(_PNG_SIGNATURE_BYTES)
    while len(header := file.read(_PNG_CHUNK_HEADER.size)) == _PNG_CHUNK_HEADER.size:
        length, chunk_type = _PNG_CHUNK_HEADER.unpack(header)
        yield chunk_type
        offset = file.seek(offset + _PNG_CHUNK_HEADER.size + length + _PNG_CHECKSUM_BYTES)


def _count_truncated_gif_frames(data: bytes) -> int | None:
    """Return the number of complete images in the GIF `data`, or None if it has its trailer."""
    frame_count = 0
    try:
        offset = _GIF_HEADER_BYTES + _get_gif_palette_bytes(data[_GIF_FLAGS_OFFSET])
        while data[offset] != ord(";"):
            is_image = data[offset] == ord(",")
            if is_image:  # Skip its descriptor, palette and LZW code size.
                offset += _GIF_DESCRIPTOR_BYTES
                offset += _get_gif_palette_bytes(data[offset - 1]) + 1
            else:  # Skip an extension's introducer and label.
                offset += 2
            while data[offset]:  # Each sub-block starts with its length.
                offset += data[offset] + 1
            offset += 1
            if is_image:
                frame_count += 1
    except IndexError:
        return frame_count
    return None


def _get_gif_palette_bytes(flags: int) -> int:
    """Return the size of the RGB palette that a descriptor's `flags` declare."""
    has_palette = flags & 0x80
    return 3 * 2 ** ((flags & 0x07) + 1) if has_palette else 0

"""Detects from its structure that a video file ends prematurely.

Most of FFmpeg's demuxers treat an incomplete last element as the normal end of the file.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

#: The first byte of each MPEG-TS packet.
TS_SYNC_BYTE = 0x47
_TS_PACKET_BYTES = 188
# The distance between packets: plain, with a timecode (M2TS), and with parity bytes.
_TS_PACKET_STRIDES = (_TS_PACKET_BYTES, 192, 204)
# This much of the end of a file contains its last Ogg page, MPEG pack or JPEG end marker.
_TAIL_BYTES = 1 << 17
# An Ogg page: its fixed header, and the flag of a stream's last page.
_OGG_HEADER_BYTES = 27
_OGG_END_OF_STREAM = 0x04
# The flags are this byte of that header.
_OGG_FLAGS_OFFSET = 5
_FLV_TAG_HEADER_BYTES = 11
_JPEG_START_MARKER = b"\xff\xd8"
_JPEG_END_MARKER = b"\xff\xd9"
_PACK_START_CODE = b"\0\0\1\xba"
_PROGRAM_END_CODE = b"\0\0\1\xb9"
_NUT_INDEX_START_CODE = b"NX\xddg/#\xe6N"
_EBML_SEGMENT_ID = b"\x18S\x80g"
# The header of a Matroska element is its ID and its size, each of variable length.
_MAX_EBML_ID_BYTES = 4
_MAX_EBML_SIZE_BYTES = 8
# Other top-level boxes, and any data that a camera appends, hold no frames.
_MP4_MEDIA_BOX_TYPES = (b"moov", b"moof", b"mdat")
# A muxer that cannot seek leaves this in a 32-bit size field.
_UNKNOWN_SIZE = 0xFFFF_FFFF


class Mp4Box(NamedTuple):
    """A top-level box of an MP4 file: its four-byte `type`, and its `start` and `end` offsets."""

    type: bytes
    start: int
    end: int


def is_file_truncated(path: Path, format_name: str) -> bool:
    """Return `is_data_truncated` for `path` and `format_name`, or False if unreadable."""
    with suppress(OSError), path.open("rb") as file:
        return is_data_truncated(file, format_name)
    return False


def is_data_truncated(file: BinaryIO, format_name: str) -> bool:
    """Return whether `file`, whose FFmpeg demuxer is `format_name`, ends within its structure.

    The result is False for a format that has no structure to check, such as raw H.264.
    """
    is_truncated = _TRUNCATION_TESTS.get(format_name.partition(",")[0])
    return is_truncated is not None and is_truncated(file, file.seek(0, os.SEEK_END))


def iter_mp4_boxes(file: BinaryIO) -> Iterator[Mp4Box]:
    """Yield the top-level boxes of `file`. The last one may end beyond the file."""
    file_size = file.seek(0, os.SEEK_END)
    start = 0
    while len(header := _read_at(file, start, 16)) >= 8:
        size = int.from_bytes(header[:4])
        if size == 1:  # A 64-bit size follows the type.
            size = int.from_bytes(header[8:])
        # A box of size 0 extends to the end of the file.
        end = start + size if size else file_size
        yield Mp4Box(header[4:8], start, end)
        if end >= file_size:
            return
        start = end


def find_incomplete_fragment(path: Path) -> int | None:
    """Return the offset of the `moof` box within which the MP4 file `path` ends, or None."""
    with suppress(OSError), path.open("rb") as file:
        for box in iter_mp4_boxes(file):
            if box.type == b"moof" and box.end > path.stat().st_size:
                return box.start
    return None


def read_matroska_size(file: BinaryIO) -> int | None:
    """Return the size in bytes that the Matroska `file` declares. A live stream declares none."""
    for element_id, end in _iter_ebml_elements(file):
        if element_id == _EBML_SEGMENT_ID:
            return end
    return None


def read_riff_size(file: BinaryIO, offset: int = 0) -> int | None:
    """Return the bytes in the RIFF chunk at `offset` of `file`, or None if it declares no size."""
    header = _read_at(file, offset, 8)
    size = int.from_bytes(header[4:], "little")
    if not header.startswith(b"RIFF") or size in (0, _UNKNOWN_SIZE):
        return None
    return len(header) + size


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(max(offset, 0))
    return file.read(size)


def _read_tail(file: BinaryIO, file_size: int) -> bytes:
    return _read_at(file, file_size - _TAIL_BYTES, _TAIL_BYTES)


def _iter_ebml_elements(file: BinaryIO) -> Iterator[tuple[bytes, int | None]]:
    """Yield (ID, end offset) of the top-level elements, and of those in one of unknown size."""
    file_size = file.seek(0, os.SEEK_END)
    offset = 0
    while offset < file_size:
        header = _read_at(file, offset, _MAX_EBML_ID_BYTES + _MAX_EBML_SIZE_BYTES)
        # The leading zero bits of the ID, and of the size, count its additional bytes.
        id_length = 9 - header[0].bit_length()
        # A complete recording from Chrome can end with the ID of a block that it never wrote.
        if id_length > _MAX_EBML_ID_BYTES or id_length >= len(header):
            return
        size_length = 9 - header[id_length].bit_length()
        if size_length > _MAX_EBML_SIZE_BYTES:
            return
        size_mask = (1 << 7 * size_length) - 1
        size = int.from_bytes(header[id_length : id_length + size_length]) & size_mask
        offset += id_length + size_length
        if size == size_mask:
            yield header[:id_length], None
        else:
            offset += size
            yield header[:id_length], offset


def _is_matroska_truncated(file: BinaryIO, file_size: int) -> bool:
    if declared_size := read_matroska_size(file):
        return declared_size > file_size
    return any(end is not None and end > file_size for _, end in _iter_ebml_elements(file))


def _is_mp4_truncated(file: BinaryIO, file_size: int) -> bool:
    boxes = [box for box in iter_mp4_boxes(file) if box.type in _MP4_MEDIA_BOX_TYPES]
    # The frames of a fragment follow its `moof` box.
    return bool(boxes) and (boxes[-1].end > file_size or boxes[-1].type == b"moof")


def _is_avi_truncated(file: BinaryIO, file_size: int) -> bool:
    end = 0
    while size := read_riff_size(file, end):  # A file of over 1 GB has several chunks.
        end += size
    return end > file_size


def _is_asf_truncated(file: BinaryIO, file_size: int) -> bool:
    # The header object and then the data object each start with a GUID and a 64-bit size.
    header_size = min(int.from_bytes(_read_at(file, 16, 8), "little"), file_size)
    data_size = int.from_bytes(_read_at(file, header_size + 16, 8), "little")
    return header_size + data_size > file_size


def _is_flv_truncated(file: BinaryIO, file_size: int) -> bool:
    # Each tag is followed by its size, and also has the size of its payload in its header.
    tag_end = file_size - 4
    tag_size = int.from_bytes(_read_at(file, tag_end, 4))
    size_field_offset = tag_end - tag_size + 1  # It follows the tag's one-byte type.
    payload_size = int.from_bytes(_read_at(file, size_field_offset, 3))
    # Some muxers omit the header from the trailing size.
    short_payload_size = int.from_bytes(
        _read_at(file, size_field_offset - _FLV_TAG_HEADER_BYTES, 3)
    )
    return tag_size not in (payload_size + _FLV_TAG_HEADER_BYTES, short_payload_size)


def _is_transport_stream_truncated(file: BinaryIO, file_size: int) -> bool:
    tail = _read_tail(file, file_size)
    data_end = len(tail.rstrip(b"\0"))  # A recorder may pad the file with zeros.
    max_packet_start = min(data_end - 1, len(tail) - _TS_PACKET_BYTES)
    for stride in _TS_PACKET_STRIDES:
        for packet_start in range(max(data_end - stride, 0), max_packet_start + 1):
            # The last packet is complete if it and the two before it start with a sync byte.
            if set(tail[packet_start::-stride][:3]) == {TS_SYNC_BYTE}:
                return False
    return True


def _is_program_stream_truncated(file: BinaryIO, file_size: int) -> bool:
    tail = _read_tail(file, file_size)
    pack_offset = tail.rfind(_PACK_START_CODE)
    if pack_offset < 0:
        return False
    offset = tail.find(b"\0\0\1", pack_offset + len(_PACK_START_CODE))
    if offset < 0:
        return True
    # Each packet of the pack has a 4-byte start code and a 2-byte length.
    while tail.startswith(b"\0\0\1", offset) and not tail.startswith(_PROGRAM_END_CODE, offset):
        offset += 6 + int.from_bytes(tail[offset + 4 : offset + 6])
    return offset > len(tail)


def _is_ogg_truncated(file: BinaryIO, file_size: int) -> bool:
    tail = _read_tail(file, file_size)
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEADER_BYTES:
        return True
    # The header ends with the length of a table, whose entries sum to the size of the payload.
    table_end = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    page_size = table_end + sum(page[_OGG_HEADER_BYTES:table_end])
    return page_size > len(page) or not page[_OGG_FLAGS_OFFSET] & _OGG_END_OF_STREAM


def _is_mxf_truncated(file: BinaryIO, file_size: int) -> bool:
    # The header partition has a 16-byte key and a BER length. Its value has the offset of the
    # footer partition at byte 24.
    header = _read_at(file, 16, 64)
    value_offset = 1 + (header[0] & 0x7F if header[0] & 0x80 else 0)
    return int.from_bytes(header[value_offset + 24 : value_offset + 32]) >= file_size


def _is_nut_truncated(file: BinaryIO, file_size: int) -> bool:
    # A finished file ends with the size of its index, and a 4-byte checksum.
    index_size = int.from_bytes(_read_at(file, file_size - 12, 8))
    return _read_at(file, file_size - index_size, 8) != _NUT_INDEX_START_CODE


def _is_mjpeg_truncated(file: BinaryIO, file_size: int) -> bool:
    tail = _read_tail(file, file_size)
    return tail.rfind(_JPEG_END_MARKER) <= tail.rfind(_JPEG_START_MARKER)


# By the first name of FFmpeg's demuxer. Each takes the file and its size in bytes.
_TRUNCATION_TESTS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "asf": _is_asf_truncated,
    "avi": _is_avi_truncated,
    "flv": _is_flv_truncated,
    "jpeg_pipe": _is_mjpeg_truncated,
    "matroska": _is_matroska_truncated,
    "mjpeg": _is_mjpeg_truncated,
    "mov": _is_mp4_truncated,
    "mpeg": _is_program_stream_truncated,
    "mpegts": _is_transport_stream_truncated,
    "mxf": _is_mxf_truncated,
    "nut": _is_nut_truncated,
    "ogg": _is_ogg_truncated,
}

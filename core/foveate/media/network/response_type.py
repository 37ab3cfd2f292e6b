"""Determines whether an HTTP response is a file or a live stream."""

import io
import time

from foveate.media import formats
from foveate.media.network.http import ResponseStream
from foveate.media.video.truncation import iter_mp4_boxes, read_matroska_size, read_riff_size

# At most this much of a response is inspected.
_MAX_PROBE_BYTES = 32_000_000
# A chunked response that is complete within this time is a file, whatever its format.
_PROBE_SECONDS = 0.5
# The end of one PNG file and the start of the next.
_PNG_BOUNDARY = b"IEND\xaeB`\x82\x89PNG"


def is_live_response(response: ResponseStream, header: bytes) -> bool:
    """Return whether `response`, whose body starts with `header`, is a stream and not a file.

    This consumes none of the body. A missing length proves nothing, as servers also send files in
    chunks, so the content decides.
    """
    # Some MJPEG cameras declare an arbitrary length, so the multipart boundary is checked too.
    if response.is_multipart or header.lstrip().startswith(b"--"):
        return True
    if response.content_length is not None:
        return False
    if header.startswith((formats.JPEG_SIGNATURE, formats.PNG_SIGNATURE)):
        is_file = not _has_second_image(response, len(header))
    elif header[4:8] in formats.MP4_FIRST_BOX_TYPES:
        is_file = not _is_fragmented_mp4(response, len(header))
    else:
        is_file = _has_file_header(header)
    return not (is_file or (response.is_chunked and _ends_promptly(response)))


def _has_file_header(header: bytes) -> bool:
    """Return whether `header` is that of an image, or of a video that declares its size."""
    if formats.IMAGE_SIGNATURES.match(header) or header.startswith(b"GIF8"):
        return True
    file = io.BytesIO(header)
    return bool(read_riff_size(file) or read_matroska_size(file))


def _has_second_image(response: ResponseStream, size: int) -> bool:
    """Return whether a second JPEG or PNG follows the first, which is over `size` bytes long."""
    while size < _MAX_PROBE_BYTES:
        size *= 2
        data = response.peek_bytes(size)
        if data.startswith(formats.JPEG_SIGNATURE) and formats.has_second_jpeg(data):
            return True
        if data.startswith(formats.PNG_SIGNATURE) and _PNG_BOUNDARY in data:
            return True
        if len(data) < size:
            break
    return False


def _is_fragmented_mp4(response: ResponseStream, size: int) -> bool:
    """Return whether the MP4 in `response` announces fragments. Reading starts at `size` bytes."""
    while size < _MAX_PROBE_BYTES:
        data = response.peek_bytes(size)
        for box in iter_mp4_boxes(io.BytesIO(data)):
            if box.type == b"mdat":
                return False
            if box.type == b"moov" and box.end <= len(data):
                return b"mvex" in data[box.start : box.end]
        if len(data) < size:
            break
        size *= 2
    return False


def _ends_promptly(response: ResponseStream) -> bool:
    """Buffer `response` for a moment, and return whether the server has completed it."""
    deadline = time.monotonic() + _PROBE_SECONDS
    while time.monotonic() < deadline and response.buffered_bytes < _MAX_PROBE_BYTES:
        if not response.receive_chunk():
            return response.last_error is None
    return False

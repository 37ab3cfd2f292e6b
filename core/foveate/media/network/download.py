"""Downloads a file, and resumes an interrupted transfer without mixing versions of the file."""

import errno
import shutil
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from foveate.errors import ServerUnavailableError, SourceError
from foveate.media.network.http import HttpClient, ResponseStream

# A resumed transfer repeats up to this much data, which must match. That detects a changed file on
# a server that sends no validator, or ignores If-Range.
_OVERLAP_BYTES = 1 << 16
# The maximum number of times that a download starts again from the first byte.
_MAX_RESTART_COUNT = 2


def download_to_file(
    client: HttpClient, response: ResponseStream, path: Path
) -> SourceError | None:
    """Write the body of `response` to `path`, with `client` for further requests.

    An interrupted transfer is resumed as long as each attempt makes progress. It starts again if
    the file has changed, or if the server cannot resume it.

    Returns:
        None if the file is complete. Otherwise the last error; `path` then holds the start of one
        version of the file.

    Raises:
        SourceError: `path` cannot be written, or its disk has too little space.
    """
    try:
        with path.open("w+b") as file:
            error = _transfer_file(client, response, file, is_first_attempt=True)
            for _ in range(_MAX_RESTART_COUNT):
                if error is None or isinstance(error, ServerUnavailableError):
                    break
                try:
                    response = client.get(response.url)
                except SourceError as request_error:
                    return request_error
                error = _transfer_file(client, response, file, is_first_attempt=False)
            return error
    except OSError as error:
        raise SourceError(
            f"Cannot store {client.name} in {path.parent.parent} (see TMPDIR): {error.strerror}"
        ) from None


def _transfer_file(
    client: HttpClient, response: ResponseStream, file: BinaryIO, *, is_first_attempt: bool
) -> SourceError | None:
    """Replace the content of `file` by the body of `response`. Return the error that ends it."""
    file.seek(0)
    file.truncate()
    with closing(response):
        total_bytes = response.content_length or 0
        if total_bytes > shutil.disk_usage(file.name).free:
            raise OSError(errno.ENOSPC, f"its {total_bytes / 1e9:.1f} GB do not fit")
        shutil.copyfileobj(response, file)
    error = response.last_error
    # Only a strong validator proves that two responses are parts of one file (RFC 9110, 15.3.7.3),
    # so without one, starting again comes first.
    if is_first_attempt and response.version.strong_validator is None:
        return error
    previous_size = 0
    while error and file.tell() > previous_size:
        previous_size = file.tell()
        error = _append_remainder(client, response, file)
    return error


def _append_remainder(
    client: HttpClient, first_response: ResponseStream, file: BinaryIO
) -> SourceError | None:
    """Append to `file` the data that `first_response` did not deliver. Return any error."""
    overlap_size = min(_OVERLAP_BYTES, file.tell() // 2)
    start = file.seek(file.tell() - overlap_size)
    overlap = file.read()
    version = first_response.version
    try:
        response = client.get(first_response.url, start, if_range=version.strong_validator)
    except SourceError as error:
        return error
    with closing(response):
        if version.conflicts_with(response.version) or response.peek_bytes(overlap_size) != overlap:
            reason = "it changed on the server during the download"
            return response.last_error or SourceError(f"Cannot read {client.name}: {reason}")
        file.seek(start)
        shutil.copyfileobj(response, file)
    if file.tell() < (version.size or 0) and response.last_error is None:
        return SourceError(f"Cannot read {client.name}: the server sent only a part of it")
    return response.last_error

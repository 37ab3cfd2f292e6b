"""Fetches the playlists, segments and keys that FFmpeg's HLS demuxer requests.

FFmpeg 9.1 can fetch them itself and verifies their certificates, but on a local HTTPS server:

- It ignores SSL_CERT_FILE, and its `ca_file` option applies to the playlist but not to the
  segments. A camera with a self-signed certificate therefore gives no frames.
- It skips a missing segment without an error: 16 of 24 frames were read, with nothing to report.

It also has no cache, so a finished stream would be transferred twice, to index and to decode it.
"""

import base64
import io
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from urllib.parse import urljoin
from urllib.request import urlopen

import av
from av.container import InputContainer

from foveate.errors import ServerUnavailableError, SourceError
from foveate.media.network.http import HttpClient, ResponseStream
from foveate.media.network.segment_cache import SegmentCache
from foveate.media.video.container import (
    get_video_stream,
    open_network_container,
    wrap_ffmpeg_errors,
)
from foveate.media.video.truncation import TS_SYNC_BYTE, is_data_truncated

#: The first bytes of an HLS playlist.
PLAYLIST_SIGNATURE = b"#EXTM3U"

# The tag of a finished playlist, to which no segments will be added.
_END_TAG = b"#EXT-X-ENDLIST"
# A playlist of this type cannot change (RFC 8216, 4.3.3.5), but FFmpeg requires the end tag.
_VOD_TAG = b"#EXT-X-PLAYLIST-TYPE:VOD"
# FFmpeg puts this prefix before the URL of an encrypted segment.
_CRYPTO_PREFIX_PATTERN = re.compile(r"^crypto[+:]")
# A URL in a playlist: a line that is not a tag, or the URI attribute of a tag.
_URL_PATTERN = re.compile(r'^[^#\s].*?(?=\s*$)|(?<=URI=")[^"]+', re.MULTILINE)
# A resource is held in memory, so an endless response must be refused.
_MAX_RESOURCE_BYTES = 1_000_000_000
# A live playlist gives no data until its next segment exists.
_TIMEOUT_SECONDS = 30.0
_DEMUXER_OPTIONS = {
    # With persistent connections, FFmpeg would treat our file objects as its own sockets.
    "http_persistent": "0",
    "http_multiple": "0",
    # RFC 8216 prescribes no suffix. FFmpeg's check of it protects local files, which it cannot open
    # here.
    "extension_picky": "0",
}
# A resource that fails or is incomplete is requested this many times.
_MAX_ATTEMPT_COUNT = 3
# After this many consecutive resources have failed, none is retried until one succeeds. Opening a
# long stream would otherwise wait for each of its segments.
_MAX_CONSECUTIVE_FAILURES = 3
_AES_BLOCK_BYTES = 16
# An MP4 segment starts with one of these boxes.
_MP4_SEGMENT_BOX_TYPES = (b"ftyp", b"styp", b"sidx", b"moof", b"emsg", b"prft")


class HlsPlaylist:
    """The HLS stream whose playlist is `response`, with `client` for all further requests.

    The resources of a finished stream are cached in a temporary directory until `close`. So are
    its failures, because the frames that are decoded must be those that were indexed.

    Attributes:
        last_error: The error of the last resource that failed. FFmpeg continues with the next one.
    """

    def __init__(self, client: HttpClient, response: ResponseStream) -> None:
        self.last_error: SourceError | None = None
        self._client = client
        self._url = response.url
        self._cache: SegmentCache | None = None
        self._consecutive_failure_count = 0
        self._pending_exception: BaseException | None = None
        playlist_data = self._read_body(response)
        if response.last_error:
            raise response.last_error
        self._playlist_data = self._prepare_playlist(playlist_data, response.url)

    @property
    def has_ended(self) -> bool:
        """Whether the server has declared that it will add no more segments."""
        return self._cache is not None

    def open_container(self) -> InputContainer:
        """Open the stream from its start, with only its main video stream enabled."""
        playlist_file = io.BytesIO(self._playlist_data)
        playlist_file.name = self._url
        try:
            container = open_network_container(
                playlist_file,
                self._client.name,
                container_format="hls",
                options=_DEMUXER_OPTIONS,
                timeout=_TIMEOUT_SECONDS,
                open_resource=self._open_resource,
            )
        except SourceError as error:
            raise self.last_error or error from None
        video_stream = get_video_stream(container)
        for stream in container.streams:  # Otherwise every variant would be fetched.
            if stream is not video_stream:
                stream.discard = av.stream.Discard.all
        return container

    def raise_pending_exception(self) -> None:
        """Raise any exception that could not pass through FFmpeg, such as `KeyboardInterrupt`."""
        if self._pending_exception:
            raise self._pending_exception from None

    def close(self) -> None:
        """Delete the cache."""
        if self._cache:
            self._cache.close()

    def _open_resource(self, url: str, _flags: int, options: Mapping[str, str]) -> io.BytesIO:
        """FFmpeg's `io_open` callback. PyAV cannot propagate an error, so that gives no data."""
        try:
            start = int(options.get("offset", 0))
            end = int(options.get("end_offset", 0))
            data = self._fetch_resource(url, start, end)
            if data and _CRYPTO_PREFIX_PATTERN.match(url):
                with wrap_ffmpeg_errors(self._client.name):
                    data = _decrypt_segment(data, options["key"], options["iv"])
            return io.BytesIO(data)
        except SourceError as error:
            self.last_error = error
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", "its playlist is not valid")
            self.last_error = SourceError(f"Cannot read {self._client.name}: {reason}")
        except BaseException as error:
            self._pending_exception = error
        return io.BytesIO()

    def _fetch_resource(self, url: str, start: int, end: int) -> bytes:
        """Return the bytes of `url` from `start` to `end` (0 for all), from the cache if it can."""
        if url.startswith("data:"):  # A key that is embedded in the playlist.
            with urlopen(url) as embedded_file:
                return bytes(embedded_file.read())
        if self._cache and (data := self._cache.read_range(url, start, end)) is not None:
            return data
        if self._pending_exception:
            return b""
        data = self._download_resource(url, start, end)
        is_live_playlist = data.startswith(PLAYLIST_SIGNATURE) and _END_TAG not in data
        if self._cache and not is_live_playlist:
            self._cache.store_range(url, start, end, data)
        return data

    def _download_resource(self, url: str, start: int, end: int) -> bytes:
        """Request a resource until it is complete, or set `last_error` and return what there is."""
        is_encrypted = _CRYPTO_PREFIX_PATTERN.match(url) is not None
        url = _CRYPTO_PREFIX_PATTERN.sub("", url)
        retry = self._consecutive_failure_count < _MAX_CONSECUTIVE_FAILURES
        partial_data = b""
        error = None
        for _ in range(_MAX_ATTEMPT_COUNT if retry else 1):
            try:
                response = self._client.get(url, start, end, retry=retry)
                data = self._read_body(response)
            except SourceError as request_error:
                error = request_error
                if isinstance(error, ServerUnavailableError):  # The client has retried already.
                    break
                continue
            error = response.last_error
            if data.startswith(PLAYLIST_SIGNATURE):
                data = b"" if error else self._prepare_playlist(data, response.url)
            elif not _is_segment_complete(data, end - start if end else None, is_encrypted):
                error = SourceError(f"Cannot read {self._client.name}: a segment is incomplete")
            if error is None:
                self._consecutive_failure_count = 0
                return data
            partial_data = max(partial_data, data, key=len)
        self._consecutive_failure_count += 1
        self.last_error = error
        return partial_data

    def _read_body(self, response: ResponseStream) -> bytes:
        """Return as much of the body of `response` as arrives, and close it."""
        with closing(response):
            data = response.peek_bytes(_MAX_RESOURCE_BYTES + 1)
        if len(data) > _MAX_RESOURCE_BYTES:
            raise SourceError(
                f"Cannot read {self._client.name}: a segment is larger than"
                f" {_MAX_RESOURCE_BYTES / 1e9:g} GB"
            )
        return data

    def _prepare_playlist(self, data: bytes, url: str) -> bytes:
        """Return the playlist `data` from `url` for FFmpeg. A finished one starts the cache."""
        if _VOD_TAG in data and _END_TAG not in data:
            data += b"\n" + _END_TAG + b"\n"
        if _END_TAG in data and not self._cache:
            self._cache = SegmentCache()
        return _resolve_playlist_urls(data.decode(errors="replace"), url).encode()


def _is_segment_complete(data: bytes, expected_size: int | None, is_encrypted: bool) -> bool:
    """Return whether `data` has `expected_size` bytes or, without that, a valid ending."""
    if expected_size is not None:
        return len(data) >= expected_size
    if not data:
        return False
    if is_encrypted or len(data) == _AES_BLOCK_BYTES:  # The latter is a key, with arbitrary bytes.
        return len(data) % _AES_BLOCK_BYTES == 0
    if data[4:8] in _MP4_SEGMENT_BOX_TYPES:
        return not is_data_truncated(io.BytesIO(data), "mov")
    return data[0] != TS_SYNC_BYTE or not is_data_truncated(io.BytesIO(data), "mpegts")


def _resolve_playlist_urls(playlist: str, base_url: str) -> str:
    """Make the URLs in `playlist` absolute. FFmpeg would use the base URL before redirects."""
    with suppress(ValueError):
        return _URL_PATTERN.sub(lambda match: urljoin(base_url, match[0]), playlist)
    return playlist


def _decrypt_segment(data: bytes, key: str, iv: str) -> bytes:
    """Decrypt AES-128 `data` with the hexadecimal `key` and `iv`. Python has no AES; FFmpeg has."""
    url = f"crypto:data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
    options = {"key": key, "iv": iv, "raw_packet_size": "1000000"}
    with av.open(url, format="data", container_options=options) as container:
        return b"".join(map(bytes, container.demux()))

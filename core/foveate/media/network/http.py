"""The HTTP and HTTPS client for files, streams and HLS playlists.

FFmpeg's client is not used. It would transfer a file twice, to index its frames and to decode
them, and it cannot be given a certificate to trust for HLS segments.

No message or log record contains a URL, because its credentials, path and query can be secret.
"""

import logging
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from foveate.errors import ServerUnavailableError, SourceError
from foveate.media.spec import format_source_name
from foveate.optional_packages import explain_missing_package

with explain_missing_package():
    import httpx2

_CHUNK_BYTES = 1 << 20
_MAX_REDIRECTS = 10
# A request with one of these statuses may succeed later.
_TEMPORARY_STATUSES = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
# The delay before each retry of such a request, unless Retry-After asks for a longer one.
_RETRY_DELAYS_SECONDS = (0.1, 0.3, 0.9)
# The total wait for one request. It is less than the time that FFmpeg allows for an HLS segment.
_MAX_RETRY_WAIT_SECONDS = 15.0
_CONTENT_RANGE_PATTERN = re.compile(r"bytes (?P<start>\d+)-\d+/(?:(?P<size>\d+)|\*)")
# Byte ranges and Content-Length must refer to the uncompressed file.
_DEFAULT_HEADERS = {"User-Agent": "foveate", "Accept-Encoding": "identity"}
_REQUEST_ERRORS = (
    httpx2.HTTPError,
    httpx2.InvalidURL,
    httpx2.StreamError,
    NotImplementedError,  # An unsupported variant of Digest authentication.
    OSError,
    ValueError,
)

# httpx2 logs the URL of each request, and httpcore2 the response headers. These filters drop the
# records of this module's requests only.
_is_sending = ContextVar("is_sending", default=False)
for _logger_name in ("httpx2", "httpcore2.http11"):
    logging.getLogger(_logger_name).addFilter(lambda _: not _is_sending.get())


class FileVersion(NamedTuple):
    """What a response states about its whole file. A field is None if it is not stated.

    Attributes:
        etag: The ETag header.
        last_modified: The Last-Modified header.
        size: The size of the file in bytes.
    """

    etag: str | None
    last_modified: str | None
    size: int | None

    @property
    def strong_validator(self) -> str | None:
        """The value for If-Range, which must not be a weak ETag (RFC 9110, 13.1.5), or None."""
        return None if self.etag is None or self.etag.startswith("W/") else self.etag

    def conflicts_with(self, other: FileVersion) -> bool:
        """Return whether `other` states a different value for any field."""
        return any(
            None not in pair and pair[0] != pair[1] for pair in zip(self, other, strict=True)
        )


class ResponseStream:
    """The body of `response` as a file object for FFmpeg. `source_name` is used in messages.

    PyAV would discard an exception from `read`, so an error ends the stream and is stored.

    Attributes:
        url: The URL after any redirects.
        content_length: The declared size of the body in bytes, or None.
        version: Identifies the version of the file.
        is_chunked: Whether the body has the chunked coding, which marks its end.
        is_multipart: Whether the content type is multipart, as for an MJPEG stream.
        last_error: The error that ended the stream, or None.
    """

    def __init__(self, response: httpx2.Response, source_name: str) -> None:
        headers = response.headers
        self.url = str(response.url)
        self.content_length: int | None = None
        if "Content-Length" in headers and "Transfer-Encoding" not in headers:
            self.content_length = int(headers["Content-Length"])
        file_size = self.content_length
        if response.status_code == HTTPStatus.PARTIAL_CONTENT:
            content_range = _match_content_range(response)
            size_text = content_range["size"] if content_range else None
            file_size = int(size_text) if size_text else None
        self.version = FileVersion(headers.get("ETag"), headers.get("Last-Modified"), file_size)
        self.is_chunked = "Transfer-Encoding" in headers
        self.is_multipart = headers.get("Content-Type", "").lower().startswith("multipart/")
        self.last_error: SourceError | None = None
        self._response = response
        self._source_name = source_name
        self._chunks: Iterator[bytes] = response.iter_raw()
        self._buffer = bytearray()

    @property
    def buffered_bytes(self) -> int:
        """The number of bytes that have arrived and have not been read."""
        return len(self._buffer)

    def peek_bytes(self, size: int) -> bytes:
        """Return the next `size` bytes, or fewer at the end, without consuming them."""
        while len(self._buffer) < size and self.receive_chunk():
            pass
        return bytes(self._buffer[:size])

    def read(self, size: int = _CHUNK_BYTES) -> bytes:
        """Return up to `size` bytes, or no bytes at the end or after an error.

        It returns as soon as any data has arrived, so a live frame does not wait for the next one.
        """
        if not self._buffer:
            self.receive_chunk()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def close(self) -> None:
        """Release the connection."""
        self._response.close()

    def receive_chunk(self) -> bool:
        """Wait for more data and buffer it. Return False at the end or after an error."""
        try:
            chunk = next(self._chunks, b"")
        except _REQUEST_ERRORS as error:
            self.last_error = _convert_error(error, self._source_name)
            return False
        self._buffer += chunk
        return bool(chunk)


class HttpClient:
    """Sends the requests of one source. They share cookies and connections.

    Args:
        url: The source's URL. Credentials in it are sent only to its own host, and only after
            that host has requested Basic or Digest authentication.
        response_timeout: Seconds to wait for a connection and for the response headers.
        read_timeout: Seconds to wait for more data of a response body.

    Attributes:
        name: The source's name for messages, without secrets.
        url: `url` without its credentials.

    Raises:
        SourceError: `url` or the environment's proxy setting is invalid.
    """

    def __init__(self, url: str, response_timeout: float, read_timeout: float) -> None:
        self.name = format_source_name(url)
        self._read_timeout = read_timeout
        try:
            components = urlsplit(url.strip())
            self.url = components._replace(netloc=components.netloc.rpartition("@")[2]).geturl()
            self._source_url = httpx2.URL(self.url)
        except _REQUEST_ERRORS as error:
            raise _convert_error(error, self.name) from None
        self._credentials: tuple[str, str] | None = None
        if components.username is not None:
            self._credentials = unquote(components.username), unquote(components.password or "")
        self._auth: httpx2.Auth | None = None
        try:
            self._client = httpx2.Client(
                headers=_DEFAULT_HEADERS,
                timeout=response_timeout,
                # This context trusts SSL_CERT_FILE together with the system's certificate
                # directory or store. With httpx2's default context, the file would replace them.
                verify=ssl.create_default_context(),
            )
        except ImportError, ValueError, httpx2.InvalidURL:
            raise SourceError(
                f"Cannot read {self.name}: the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is"
                " not supported"
            ) from None

    def get(
        self,
        url: str,
        start: int = 0,
        end: int | None = None,
        *,
        if_range: str | None = None,
        retry: bool = True,
    ) -> ResponseStream:
        """Request `url`, and return the response once its headers have arrived.

        Args:
            url: The resource.
            start: The offset of the first byte.
            end: The offset after the last byte. None or 0 requests all.
            if_range: A strong validator that the file must still have, if a range is requested.
            retry: Whether to wait and repeat the request while the server is unavailable.

        Raises:
            ServerUnavailableError: The server reports a temporary failure to the last attempt.
            SourceError: The request fails, or the server does not send the byte range.
        """
        headers = {}
        if start or end:
            headers["Range"] = f"bytes={start}-{end - 1 if end else ''}"
            if if_range:
                headers["If-Range"] = if_range
        deadline = time.monotonic() + _MAX_RETRY_WAIT_SECONDS
        for min_delay in _RETRY_DELAYS_SECONDS if retry else ():
            try:
                return self._open_response(url, headers, start)
            except ServerUnavailableError as error:
                delay = max(min_delay, error.retry_delay)
                if time.monotonic() + delay > deadline:
                    raise
            time.sleep(delay)
        return self._open_response(url, headers, start)

    def close(self) -> None:
        """Close all connections."""
        self._client.close()

    def _open_response(self, url: str, headers: dict[str, str], start: int) -> ResponseStream:
        """Request `url` with `headers`, and check that the body begins at the offset `start`."""
        try:
            with _is_sending.set(True):
                response = self._follow_redirects(httpx2.URL(url), headers)
        except _REQUEST_ERRORS as error:
            raise _convert_error(error, self.name) from None

        content_range = _match_content_range(response)
        has_wrong_start = content_range is not None and int(content_range["start"]) != start
        is_partial = response.status_code == HTTPStatus.PARTIAL_CONTENT
        if response.is_success and not has_wrong_start and (is_partial or "Range" not in headers):
            # httpx2 has one read timeout, which it looks up again when it starts on the body.
            response.request.extensions["timeout"]["read"] = self._read_timeout
            return ResponseStream(response, self.name)
        response.close()
        raise _make_status_error(response, self.name)

    def _follow_redirects(self, url: httpx2.URL, headers: dict[str, str]) -> httpx2.Response:
        """Return the final response. Unlike in httpx2's loop, each URL is authenticated anew."""
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send_request(url, headers)
            if response.next_request is None:
                break
            response.close()
            url = response.next_request.url
        return response

    def _send_request(self, url: httpx2.URL, headers: dict[str, str]) -> httpx2.Response:
        """Request `url`, and repeat the request if the source's host asks for credentials."""
        request = self._client.build_request("GET", url, headers=headers)
        if self._credentials is None or not self._is_source_host(url):
            return self._client.send(request, stream=True)
        response = self._client.send(request, stream=True, auth=self._auth)
        if response.status_code != HTTPStatus.UNAUTHORIZED or self._auth:
            return response
        self._auth = _select_auth(response, *self._credentials)
        if self._auth is None:
            return response
        response.close()
        return self._send_request(url, headers)

    def _is_source_host(self, url: httpx2.URL) -> bool:
        """Return whether `url` has the source's origin, or is its upgrade from HTTP to HTTPS."""
        source_url = self._source_url
        if url.host != source_url.host or url.port != source_url.port:
            return False
        # A port of None is the default port of the scheme.
        return url.scheme == source_url.scheme or (url.scheme == "https" and url.port is None)


def _select_auth(response: httpx2.Response, username: str, password: str) -> httpx2.Auth | None:
    """Return the strongest supported authentication that a 401 `response` offers, or None."""
    challenges = response.headers.get_list("WWW-Authenticate", split_commas=True)
    schemes = {challenge.partition(" ")[0].lower() for challenge in challenges}
    if "digest" in schemes:
        return httpx2.DigestAuth(username, password)
    if "basic" in schemes:
        return httpx2.BasicAuth(username, password)
    return None


def _match_content_range(response: httpx2.Response) -> re.Match[str] | None:
    return _CONTENT_RANGE_PATTERN.match(response.headers.get("Content-Range", ""))


def _read_retry_delay(response: httpx2.Response) -> float:
    """Return the seconds that Retry-After, a number or a date, asks to wait; 0 if it is invalid."""
    value = response.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    with suppress(ValueError, OverflowError):
        if retry_date := parsedate_tz(value):
            # The server's own date makes the delay independent of the local clock.
            server_date = parsedate_tz(response.headers.get("Date", ""))
            now = mktime_tz(server_date) if server_date else time.time()
            return max(mktime_tz(retry_date) - now, 0.0)
    return 0.0


def _make_status_error(response: httpx2.Response, source_name: str) -> SourceError:
    """Describe why `response` does not contain the requested data."""
    if response.is_success:
        return SourceError(
            f"Cannot read {source_name}: the server did not send the requested range"
        )
    message = f"Cannot read {source_name}: the server answered with status {response.status_code}"
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        message += "; a login in the URL must be correct, and works only with Basic or Digest"
    if response.status_code not in _TEMPORARY_STATUSES:
        return SourceError(message)
    retry_delay = _read_retry_delay(response)
    if retry_delay:
        message += f", and asks for a retry after {retry_delay:.0f} s"
    return ServerUnavailableError(message, retry_delay)


def _convert_error(error: Exception, source_name: str) -> SourceError:
    """Describe `error` without its own message, which may quote the URL."""
    # httpx2 and httpcore2 each wrap the socket's error.
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__

    if isinstance(error, httpx2.TimeoutException):
        reason = "it did not answer in time"
    elif isinstance(cause, ssl.SSLCertVerificationError):
        reason = "a server's certificate is not trusted (see SSL_CERT_FILE)"
    elif isinstance(error, httpx2.NetworkError | OSError):
        reason = (cause and cause.strerror) or "the connection was lost"
    elif isinstance(error, httpx2.RemoteProtocolError):
        reason = "the connection was lost, or the response is not valid HTTP"
    elif isinstance(error, httpx2.ProxyError):
        reason = "the proxy refused the request"
    else:
        reason = "the URL or the response is not valid HTTP"
    return SourceError(f"Cannot read {source_name}: {reason}")

"""Connects to a URL, and determines whether it is a file, an HLS playlist or a live stream."""

from contextlib import ExitStack, closing
from pathlib import Path, PurePosixPath

lazy from av.container import InputContainer

from foveate.errors import SourceError
from foveate.media import formats
from foveate.media.fork_safety import ProcessTemporaryDirectory
from foveate.media.spec import format_source_name
from foveate.media.video import container as containers
lazy from foveate.media.network.download import download_to_file
lazy from foveate.media.network.hls import PLAYLIST_SIGNATURE, HlsPlaylist
lazy from foveate.media.network.http import HttpClient, ResponseStream
lazy from foveate.media.network.response_type import is_live_response

_HTTP_SCHEMES = ("http", "https")
_SUPPORTED_SCHEMES = (*_HTTP_SCHEMES, "rtsp", "rtsps", "rtmp", "rtmps", "rtp", "tcp", "udp")
# Enough to identify a playlist, a web page or a manifest, and too little to delay a frame.
_HEADER_BYTES = 512


class Connection:
    """The open resource at `url`: either a downloaded file or a container.

    Args:
        url: An HTTP, RTSP, RTMP, RTP, TCP or UDP URL, which may contain credentials.
        live: Whether to stream the response even if it looks like a file, as on a reconnect. The
            caller then schedules any retry.

    Attributes:
        name: The source's name for messages, without secrets.
        download_path: The temporary copy of a remote file, or None.
        download_error: Why that copy is incomplete, or None.
        container: The open container. It is set only if `download_path` is None.
        playlist: The HLS playlist that `container` reads, or None.

    Raises:
        SourceError: The connection fails, or the resource is in an unsupported format.
    """

    container: InputContainer

    def __init__(self, url: str, *, live: bool = False) -> None:
        self.name = format_source_name(url)
        self.download_path: Path | None = None
        self.download_error: SourceError | None = None
        self.playlist: HlsPlaylist | None = None
        self._response: ResponseStream | None = None
        scheme, _, address = url.strip().partition("://")
        scheme = scheme.lower()
        if scheme not in _SUPPORTED_SCHEMES:
            schemes = ", ".join(_SUPPORTED_SCHEMES)
            raise SourceError(f"Cannot read {self.name}: a URL must start with one of {schemes}")

        with ExitStack() as resources:
            if scheme in _HTTP_SCHEMES:
                self._open_http(url, resources, live=live)
            else:
                self.container = containers.open_network_container(
                    f"{scheme}://{address}", self.name
                )
            if self.download_path is None:
                resources.enter_context(self.container)
            self._resources = resources.pop_all()

    @property
    def last_error(self) -> SourceError | None:
        """The last HTTP error, which FFmpeg sees only as the end of the data."""
        reader = self.playlist or self._response
        return reader.last_error if reader else None

    def close(self) -> None:
        """Close the container and the connection, and delete the temporary files."""
        self._resources.close()

    def _open_http(self, url: str, resources: ExitStack, *, live: bool) -> None:
        """Request `url` and open it by its type. `resources` receives all that must be closed."""
        client = HttpClient(url, containers.OPEN_TIMEOUT_SECONDS, containers.READ_TIMEOUT_SECONDS)
        resources.callback(client.close)
        response = resources.enter_context(closing(client.get(client.url, retry=not live)))
        self._response = response
        header = response.peek_bytes(_HEADER_BYTES)
        formats.check_supported_format(header, self.name)

        if header.startswith(PLAYLIST_SIGNATURE):
            self.playlist = resources.enter_context(closing(HlsPlaylist(client, response)))
            try:
                self.container = self.playlist.open_container()
            finally:
                self.playlist.raise_pending_exception()
        elif live or is_live_response(response, header):
            self.container = _open_live_response(response, self.name)
        else:
            directory = resources.enter_context(closing(ProcessTemporaryDirectory()))
            self.download_path = directory.path / _get_file_name(self.name)
            self.download_error = download_to_file(client, response, self.download_path)


def _open_live_response(response: ResponseStream, name: str) -> InputContainer:
    container_format = "mpjpeg" if response.is_multipart else None
    try:
        return containers.open_network_container(response, name, container_format=container_format)
    except SourceError as error:
        raise response.last_error or error from None


def _get_file_name(source_name: str) -> str:
    """Return a safe local file name, with the suffix of `source_name` as a format hint."""
    suffix = PurePosixPath(source_name).suffix
    return f"file{suffix}" if suffix[1:].isalnum() else "file"

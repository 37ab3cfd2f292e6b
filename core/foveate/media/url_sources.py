"""Opens a URL as a seekable source if it has an end, and as a live source otherwise."""

from contextlib import ExitStack, closing
from pathlib import Path

lazy from av.container import InputContainer

from foveate.errors import SourceError
from foveate.media.file_sources import open_file_source
from foveate.media.fork_safety import bind_to_process
from foveate.media.live.stream import StreamSource
from foveate.media.network.connection import Connection
from foveate.media.source import Source, logger
from foveate.media.video.source import VideoSource
lazy from foveate.media.network.hls import HlsPlaylist


def open_url_source(url: str, rate: float | None = None) -> Source:
    """Open `url`. `rate`, in frames per second, applies to a multi-page image file.

    A remote file and a finished HLS playlist are seekable. Any other URL is a live stream.
    """
    with ExitStack() as resources:
        connection = resources.enter_context(closing(Connection(url)))
        if connection.download_path:
            source = _open_download(connection, connection.download_path, rate)
        elif connection.playlist and connection.container.duration:
            source = _PlaylistSource(connection.name, connection.playlist, connection.container)
        else:
            resources.pop_all()  # The stream's capture thread closes the connection.
            return StreamSource(url, connection)
        source.on_close = bind_to_process(resources.pop_all().close)
        return source


def _open_download(connection: Connection, path: Path, rate: float | None) -> Source:
    """Open the file `path` of `connection`. A failed download is reported as the cause."""
    try:
        source = open_file_source(path, rate, connection.name)
    except SourceError as error:
        raise connection.download_error or error from None
    source.paths = ()
    if connection.download_error:
        source.problem = (
            f"{source.name} breaks off after {source.frame_count} frames, because its download"
            f" failed. {connection.download_error}"
        )
        logger.warning("%s", source.problem)
    return source


class _PlaylistSource(VideoSource):
    """A finished HLS stream, which reports a missing segment as its `problem`."""

    def __init__(self, name: str, playlist: HlsPlaylist, container: InputContainer) -> None:
        self._playlist = playlist
        try:
            super().__init__(name, playlist.open_container, container)
        except SourceError:
            playlist.raise_pending_exception()
            raise
        with ExitStack() as on_error:
            # The decoder thread must end before the caller closes `container`.
            on_error.callback(self.close)
            playlist.raise_pending_exception()
            on_error.pop_all()
        if playlist.last_error:
            self._report_problem(str(playlist.last_error))

    def _report_problem(self, message: str) -> None:
        """Report a failed request in preference to `message`, which describes its consequence."""
        if self._playlist.last_error:
            message = f"{self._playlist.last_error}; frames are missing"
        super()._report_problem(message)

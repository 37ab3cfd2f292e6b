"""Opens and validates FFmpeg containers, and configures their video decoders."""

import errno
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, cast
lazy import ssl

import av
from av.container import InputContainer
from av.stream import Disposition

from foveate.errors import SourceError
from foveate.imaging.size_limits import MAX_VIDEO_PIXELS, check_size_limit, format_size_limit
from foveate.media import formats
from foveate.media.spec import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from foveate.media.threads import get_cpu_count
from foveate.media.video.truncation import find_incomplete_fragment

#: Time limit for connecting to a network source.
OPEN_TIMEOUT_SECONDS = 10.0
#: Time limit for each read from a network source.
READ_TIMEOUT_SECONDS = 5.0

# Each frame thread holds a frame, so more threads cost memory and lengthen a seek.
_MAX_DECODER_THREADS = 8
# Decoders enforce this limit too, in case the size changes mid-stream. It allows for padding.
_PIXEL_LIMIT_OPTIONS = {"max_pixels": str(MAX_VIDEO_PIXELS * 17 // 16)}
_NETWORK_OPTIONS = {
    # Over UDP, large frames lose packets and decode with artefacts.
    "rtsp_flags": "prefer_tcp",
    # Probing the frame rate would delay the first frame.
    "fpsprobesize": "0",
    # Without verification, FFmpeg would send a password to any server that claims the host name.
    "tls_verify": "1",
}
# Reads at most 64 KiB to identify a format.
_QUICK_PROBE_OPTIONS = {"formatprobesize": "65536"}
# FFmpeg would render these text files as video.
_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")
# These formats only refer to other files.
_PLAYLIST_FORMATS = ("hls", "concat")
# FFmpeg's native decoders for these codecs drop the alpha channel.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


class ReadableFile(Protocol):
    """A binary file object from which FFmpeg can read."""

    def read(self, size: int, /) -> bytes:
        """Return up to `size` bytes, or no bytes at the end."""


@contextmanager
def wrap_ffmpeg_errors(
    name: str, invalid_data_reason: str = formats.UNKNOWN_FORMAT_MESSAGE
) -> Iterator[None]:
    """Convert FFmpeg's errors to `SourceError`, without their messages, which quote the URL.

    Args:
        name: The source's name for the message.
        invalid_data_reason: The reason to state if FFmpeg finds the data invalid or incomplete.
    """
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, av.ExitError | TimeoutError):
            reason = "it did not answer in time"
        elif isinstance(error, av.InvalidDataError | EOFError):
            reason = invalid_data_reason
        elif error.errno == errno.EIO and name.lower().startswith(("rtsps:", "rtmps:")):
            reason = "the host is unknown, or its certificate is not trusted (see SSL_CERT_FILE)"
        else:
            reason = str(error.strerror)
        raise SourceError(f"Cannot read {name}: {reason}") from None


def open_container(path: Path, name: str, options: Mapping[str, str] = {}) -> InputContainer:
    """Open the video file `path` with the FFmpeg `options`. Messages call it `name`.

    Raises:
        SourceError: The file has no decodable video, or its frames exceed the size limit.
    """
    header = formats.read_header_bytes(path)
    formats.check_supported_format(header, name)
    if formats.detect_media_type(path) is formats.MediaType.VIDEO:
        invalid_data_reason = "it is damaged or was never finished"
    else:
        invalid_data_reason = formats.UNKNOWN_FORMAT_MESSAGE
    # The prefix keeps a colon in the file name from being parsed as a protocol.
    url = f"file:{path}"
    # FFmpeg refuses a whole MP4 file if it ends within the header of a fragment.
    if header[4:8] == b"ftyp" and (end := find_incomplete_fragment(path)):
        url = f"subfile,,start,0,end,{end},,:{url}"
    with wrap_ffmpeg_errors(name, invalid_data_reason):
        container = av.open(url, options={**_PIXEL_LIMIT_OPTIONS, **options})
    with _close_on_error(container):
        if _is_misidentified(container, path, header):
            raise SourceError(f"Cannot read {name}: {formats.UNKNOWN_FORMAT_MESSAGE}")
        _validate_video_stream(container, name)
    return container


def open_network_container(
    url_or_file: str | ReadableFile,
    name: str,
    *,
    container_format: str | None = None,
    options: Mapping[str, str] = {},
    timeout: float | None = None,
    open_resource: Callable[[str, int, dict[str, str]], ReadableFile] | None = None,
) -> InputContainer:
    """Open a video from the network.

    Args:
        url_or_file: A URL that FFmpeg connects to, or a file object with a server's response.
        name: The source's name for messages.
        container_format: The name of an FFmpeg demuxer, or None to detect the format.
        options: Additional FFmpeg options.
        timeout: Seconds to wait, for opening and for each read. None selects the defaults.
        open_resource: Opens a URL that a playlist refers to, given FFmpeg's flags and options.

    Raises:
        SourceError: There is no decodable video, or its frames exceed the size limit.
    """
    options = {**_PIXEL_LIMIT_OPTIONS, **_NETWORK_OPTIONS, **options}
    ca_file = ssl.get_default_verify_paths().cafile
    if ca_file:
        options["ca_file"] = ca_file
    if not isinstance(url_or_file, str):
        # FFmpeg must open nothing itself: a server's data could refer to any file or host.
        options["protocol_whitelist"] = "none"
    with wrap_ffmpeg_errors(name):
        container = av.open(
            url_or_file,
            "r",
            container_format,
            options,
            timeout=(timeout or OPEN_TIMEOUT_SECONDS, timeout or READ_TIMEOUT_SECONDS),
            io_open=open_resource,
        )
    with _close_on_error(container):
        _validate_video_stream(container, name)
    return container


def is_video_file(path: Path) -> bool:
    """Return True if `path` is a video and False if it is a playlist; else raise `SourceError`."""
    with open_container(path, str(path), _QUICK_PROBE_OPTIONS) as container:
        return container.format.name not in _PLAYLIST_FORMATS


def get_video_stream(container: InputContainer) -> av.VideoStream:
    """Return the main video stream of `container`, never the cover art of an audio file."""
    best_stream = container.streams.best("video")
    streams = _list_video_streams(container)
    return next((stream for stream in streams if stream is best_stream), streams[0])


def configure_decoder(stream: av.VideoStream, *, live: bool = False) -> av.VideoCodecContext:
    """Return the decoder for `stream`, with its threads and size limit set.

    Frame threads are faster than slice threads, but each adds a frame of latency, so a `live`
    stream uses only slice threads.
    """
    codec = stream.cctx
    has_alpha = "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE"))
    if has_alpha and codec.name in _ALPHA_DECODERS:
        codec = cast(av.VideoCodecContext, av.CodecContext.create(_ALPHA_DECODERS[codec.name], "r"))
    codec.thread_type = "SLICE" if live else "AUTO"
    codec.thread_count = min(get_cpu_count() + 1, _MAX_DECODER_THREADS)
    codec.options = dict(_PIXEL_LIMIT_OPTIONS)
    return codec


@contextmanager
def _close_on_error(container: InputContainer) -> Iterator[None]:
    try:
        yield
    except SourceError:
        container.close()
        raise


def _is_misidentified(container: InputContainer, path: Path, header: bytes) -> bool:
    """Return whether FFmpeg chose the format only from the suffix, or from embedded JPEGs."""
    if header.startswith(formats.JPEG_SIGNATURE) or b"image/jpeg" in header:
        return False
    if container.format.name == "image2":
        return path.suffix.lower() in IMAGE_SUFFIXES
    return container.format.name == "mjpeg" and path.suffix.lower() not in VIDEO_SUFFIXES


def _list_video_streams(container: InputContainer) -> list[av.VideoStream]:
    """Return the video streams of `container`, without cover art and rendered text."""
    if container.format.name in _TEXT_FORMATS:
        return []
    streams = container.streams.video
    return [stream for stream in streams if not stream.disposition & Disposition.attached_pic]


def _validate_video_stream(container: InputContainer, name: str) -> None:
    if not _list_video_streams(container):
        detail = ", only audio" if container.streams.audio else ""
        raise SourceError(f"{name} has no video{detail}")
    stream = get_video_stream(container)
    codec = stream.cctx
    if codec is None:
        raise SourceError(f"{name} is in a video format that FFmpeg cannot decode")
    if not codec.width or not codec.height:
        limit = format_size_limit(MAX_VIDEO_PIXELS)
        raise SourceError(f"{name} has no frames that can be decoded, or too large ones ({limit})")
    display_width = round(codec.width * max(stream.sample_aspect_ratio or 1, 1))
    check_size_limit(name, (display_width, codec.height), MAX_VIDEO_PIXELS)

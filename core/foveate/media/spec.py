"""Parses a source specification (a path, a URL or a camera), and redacts it for display."""

import os
import re
from pathlib import Path

#: A path, a glob pattern, a URL, a camera number, or "camera:" and a substring of its name.
type SourceSpec = str | int | os.PathLike[str]

# fmt: off
#: File suffixes by which a directory's files are recognized as images and as videos.
IMAGE_SUFFIXES = (
    ".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pbm", ".pgm",
    ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp",
)
VIDEO_SUFFIXES = (
    ".264", ".3gp", ".apng", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".h265", ".hevc",
    ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m",
)
# fmt: on
MEDIA_SUFFIXES = IMAGE_SUFFIXES + VIDEO_SUFFIXES

_CAMERA_PREFIX = "camera:"
_DEVICE_PATTERN = re.compile(r"/dev/video(\d+)")
_URL_SCHEME_PATTERN = re.compile(r"\s*[a-zA-Z][\w+.-]+://")
# What follows "://". Unlike `urlsplit`, this accepts any text. The query includes the fragment.
_ADDRESS_PATTERN = re.compile(r"(?P<authority>[^/?#]*)(?P<path>[^?#]*)(?P<query>.*)", re.DOTALL)
# A host name or an IP address, with an optional port.
_HOST_PATTERN = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\])(?::\d+)?")
# Live streams are served in these formats, and their file name is often the secret stream key.
_STREAM_SUFFIXES = (".flv", ".mjpeg", ".mjpg", ".ts")
_REDACTED = "..."


def is_url(spec: SourceSpec) -> bool:
    """Return whether `spec` is a string that starts with a URL scheme and "://"."""
    return isinstance(spec, str) and _URL_SCHEME_PATTERN.match(spec) is not None


def parse_camera_spec(spec: SourceSpec) -> int | str | None:
    """Return the camera number or name substring in `spec`, or None if `spec` is not a camera.

    An existing file or directory takes precedence, even if its name is a number.
    """
    if isinstance(spec, int):
        return spec
    if not isinstance(spec, str):
        return None
    if device_match := _DEVICE_PATTERN.fullmatch(spec):
        return int(device_match[1])
    if os.path.lexists(spec):
        return None
    camera = spec.removeprefix(_CAMERA_PREFIX).strip()
    if camera.isdecimal():
        return int(camera)
    return camera if spec.startswith(_CAMERA_PREFIX) else None


def format_source_name(spec: SourceSpec) -> str:
    """Return `spec` as text that is safe to display and to store.

    A URL's credentials, path and query can all contain a secret. So only its scheme and host are
    retained and, over HTTP, the name of a media file.
    """
    text = str(spec) if isinstance(spec, int) else os.fspath(spec)
    scheme, separator, address = text.partition("://")
    if not separator or scheme.lower() == "file":
        return text
    address_match = _ADDRESS_PATTERN.fullmatch(address.strip())
    assert address_match is not None
    authority, path, query = address_match.groups()
    directory, _, file_name = path.rpartition("/")
    if not (scheme.lower().endswith(("http", "https")) and _is_media_file_name(file_name)):
        directory = path.rstrip("/")
        file_name = ""

    host = authority.rpartition("@")[2]
    # An unescaped "/", "?" or "#" in a password ends the authority, so that the start of the
    # password is parsed as the host and port.
    may_be_password = ":" in authority and "@" in directory + query
    if may_be_password or not _HOST_PATTERN.fullmatch(host):
        components = [_REDACTED]
        if "@" in query:
            file_name = ""
    else:
        components = [host]
        if directory or (query and not file_name):
            components.append(_REDACTED)
    if file_name:
        components.append(file_name)
    return f"{scheme}://{'/'.join(components)}"


def make_natural_sort_key(path: Path) -> tuple[list[str | int], str]:
    """Return a case-insensitive sort key for `path` that orders "frame2" before "frame10"."""
    # The split alternates between text, at even indices, and digits.
    tokens = re.split(r"(\d+)", str(path).casefold())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)], str(path)


def _is_media_file_name(name: str) -> bool:
    """Return whether `name`, the last segment of a URL's path, is safe to display."""
    suffix = Path(name).suffix.lower()
    has_parameters = re.search("[;=&:]", name) is not None
    return suffix in MEDIA_SUFFIXES and suffix not in _STREAM_SUFFIXES and not has_parameters

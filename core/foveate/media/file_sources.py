"""Opening one file as a source. Its content, not its name, selects the decoder."""

from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from foveate.errors import SourceError
from foveate.media.formats import MediaType, detect_media_type
from foveate.media.images.containers import count_frames_before_truncation
from foveate.media.images.sequence import SingleImageSource
from foveate.media.source import Source

# Images need only Pillow, and videos only av.
lazy from foveate.media.images.codec import (
    UnknownImageFormatError,
    open_image_file,
    read_image_header,
    wrap_image_errors,
)
lazy from foveate.media.images.pages import MultiPageSource
lazy from foveate.media.video.container import is_video_file, open_container
lazy from foveate.media.video.source import VideoSource


def open_file_source(path: Path, rate: float | None, name: str) -> Source:
    """Open an image file or a video file.

    Args:
        path: The file.
        rate: Frames per second for a stack of images, or None for the default.
        name: The source's name, which error messages use too.

    Raises:
        SourceError: The file is missing, empty, not a regular file, or cannot be decoded.
    """
    try:
        byte_count = path.stat().st_size
    except FileNotFoundError:
        raise SourceError(f"There is no file or directory {name}") from None
    except (OSError, ValueError) as error:
        raise SourceError(f"Cannot read {name}: {getattr(error, 'strerror', error)}") from None
    if not path.is_file():
        raise SourceError(f"{name} is a pipe or a device; give a file, a camera or a URL")
    if byte_count == 0:
        raise SourceError(f"{name} is empty")
    source = None
    if detect_media_type(path) is MediaType.IMAGE:
        source = _open_image_source(path, rate, name)
    if source is None:
        source = VideoSource(name, partial(open_container, path, name), path=path)
        complete_count = count_frames_before_truncation(path)
        if complete_count is not None:
            source.times = source.times[: max(complete_count, 1)]
            source.report_truncation()
    source.paths = (path,)
    return source


def is_readable_media_file(path: Path) -> bool:
    """Return whether `path` has the header of a supported image or video."""
    try:
        if detect_media_type(path) is not MediaType.IMAGE:
            return is_video_file(path)
        read_image_header(path)
    except SourceError:
        return False
    return True


def _open_image_source(path: Path, rate: float | None, name: str) -> Source | None:
    """Return None for a file that is left to FFmpeg: an animated PNG, or an unknown format."""
    with suppress(UnknownImageFormatError), wrap_image_errors(name), ExitStack() as stack:
        file = stack.enter_context(closing(open_image_file(path, name)))
        source: Source
        if file.page_count == 1:
            source = SingleImageSource(file.read_page(), name)
        elif file.format == "PNG":
            return None
        else:
            source = MultiPageSource(file, name, rate)
            stack.pop_all()  # The source now owns the file.
        if file.is_truncated:
            source.report_truncation()
        return source
    return None

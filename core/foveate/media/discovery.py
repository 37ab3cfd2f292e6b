"""Turning what a user types (a path, directory, glob, URL or camera) into sources."""

import glob
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
lazy from urllib.request import url2pathname

from foveate.errors import SourceError, format_name_list
from foveate.media.file_sources import is_readable_media_file, open_file_source
from foveate.media.formats import MediaType, detect_media_type
from foveate.media.images.sequence import ImageSequenceSource
from foveate.media.source import Source
from foveate.media.spec import (
    MEDIA_SUFFIXES,
    SourceSpec,
    format_source_name,
    is_url,
    make_natural_sort_key,
    parse_camera_spec,
)
lazy from foveate.media.images.sequence_detection import get_non_sequence_reason
lazy from foveate.media.live import camera
lazy from foveate.media.url_sources import open_url_source

type DirectoryMode = Literal["auto", "sequence", "separate"]

#: A message about skipped files names at most this many.
_MAX_LISTED_FILES = 8


@dataclass(frozen=True, slots=True)
class SourceDescriptor:
    """A source that has not been opened yet."""

    #: Safe to display: it contains no credentials.
    name: str
    #: Its files. A camera or a URL has none.
    paths: tuple[Path, ...]
    #: What `open_source` takes. It may contain a password.
    spec: SourceSpec = field(repr=False)

    def open(self, *, size: tuple[int, int] | None = None, rate: float | None = None) -> Source:
        """Open the source, with `size` and `rate` as for `open_source`."""
        if len(self.paths) > 1:
            return ImageSequenceSource(self.name, self.paths, rate)
        return open_source(self.spec, size=size, rate=rate)


@dataclass(slots=True)
class DiscoveredSources:
    """The result of `find_sources`."""

    inputs: list[SourceDescriptor] = field(default_factory=list)
    #: Sentences for the user on how each directory or glob was interpreted.
    notes: list[str] = field(default_factory=list)
    #: The files that `attach_depth_sources` added.
    depth_paths: list[Path] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        """Every file that will be read, which no output may overwrite."""
        return [path for source in self.inputs for path in source.paths] + self.depth_paths


@dataclass(slots=True)
class _FileListing:
    """The files of a directory or a glob, in natural order."""

    media_paths: list[Path] = field(default_factory=list)
    #: The subset of `media_paths` that are images.
    image_paths: list[Path] = field(default_factory=list)
    skipped_paths: list[Path] = field(default_factory=list)


def open_source(
    spec: SourceSpec, *, size: tuple[int, int] | None = None, rate: float | None = None
) -> Source:
    """Open a video, an image, a directory or glob of frames, a URL, or a camera.

    Args:
        spec: A path or a URL; or a camera's number, or "camera:" followed by part of its name.
        size: The (width, height) in pixels to request from a camera.
        rate: The frames per second to request from a camera, or to give to a directory or a
            stack of frames.

    Raises:
        SourceError: The source does not exist or cannot be read.

    Examples:
        >>> from foveate import stimuli
        >>> from foveate.media import write_image
        >>> write_image("discs.png", stimuli.two_discs())
        >>> with open_source("discs.png") as source:
        ...     [(frame.index, frame.size) for frame in source]
        [(0, (1280, 720))]
    """
    camera_id = parse_camera_spec(spec)
    if camera_id is not None:
        return camera.CameraSource(camera_id, size, rate)
    path = _parse_local_path(spec)
    if path is None:
        return open_url_source(str(spec), rate)
    listing = _classify_files(path)
    if listing is None:
        return open_file_source(path, rate, str(path))

    name = format_source_name(spec)
    media_paths = listing.media_paths
    if len(media_paths) == 1:
        return open_file_source(media_paths[0], rate, str(media_paths[0]))
    if len(listing.image_paths) > 1:
        return ImageSequenceSource(name, listing.image_paths, rate)
    if media_paths:
        raise SourceError(f"{name} has {len(media_paths)} separate files; open one of them")
    message = f"{name} {'has' if path.is_dir() else 'matches'} no videos or images"
    if listing.skipped_paths:
        message += f", only {_format_file_examples(listing.skipped_paths)}"
    raise SourceError(message)


def find_sources(specs: Iterable[SourceSpec], folders: DirectoryMode = "auto") -> DiscoveredSources:
    """Expand directories and globs into sources. A missing source raises only when it is opened.

    Args:
        specs: Values that `open_source` takes.
        folders: Whether the images of a directory or a glob are one "sequence" or "separate"
            sources. With "auto" they are a sequence if numbered, equal in size and similar.
    """
    discovered = DiscoveredSources()
    url_name_counts = Counter[str]()
    for spec in specs:
        name = format_source_name(spec)
        path = None if parse_camera_spec(spec) is not None else _parse_local_path(spec)
        listing = None if path is None else _classify_files(path)
        if listing and listing.media_paths:
            _add_listed_sources(discovered, name, listing, folders)
            continue
        if is_url(name):  # Two URLs may differ only in the part that is redacted.
            url_name_counts[name] += 1
            if url_name_counts[name] > 1:
                name = f"{name} ({url_name_counts[name]})"
        paths = (path,) if path and listing is None else ()
        discovered.inputs.append(SourceDescriptor(name, paths, spec))
    return discovered


def _add_listed_sources(
    discovered: DiscoveredSources, name: str, listing: _FileListing, mode: DirectoryMode
) -> None:
    """Add the sources and notes for the directory or glob `name` to `discovered`."""
    separate_paths = listing.media_paths
    image_paths = listing.image_paths
    may_be_sequence = len(image_paths) > 1 and mode != "separate"
    non_sequence_reason = None
    if may_be_sequence and mode != "sequence":
        non_sequence_reason = get_non_sequence_reason(image_paths)
    if may_be_sequence and non_sequence_reason is None:
        discovered.inputs.append(SourceDescriptor(name, tuple(image_paths), name))
        discovered.notes.append(f"{name}: {len(image_paths)} images, read as one sequence")
        separate_paths = sorted(set(separate_paths) - set(image_paths), key=make_natural_sort_key)
    if separate_paths:
        discovered.inputs += [SourceDescriptor(str(path), (path,), path) for path in separate_paths]
        count = len(separate_paths)
        summary = f"{count} separate sources" if count > 1 else "1 source"
        if non_sequence_reason:
            summary += f", since {non_sequence_reason}"
        discovered.notes.append(f"{name}: read as {summary}")
    if listing.skipped_paths:
        examples = _format_file_examples(listing.skipped_paths)
        discovered.notes.append(f"{name}: left out what is no readable video or image: {examples}")


def _parse_local_path(spec: SourceSpec) -> Path | None:
    """Return the path that `spec` names, or None for a network URL."""
    text = str(spec) if isinstance(spec, int) else os.fspath(spec)
    if not text:
        raise SourceError("The source's name is empty")
    if text.lower().startswith("file://"):
        return Path(url2pathname(urlsplit(text).path))
    if is_url(text):
        return None
    if os.path.lexists(text):
        return Path(text)
    if "://" in text:
        raise SourceError(f"{format_source_name(text)} is neither a file nor a URL")
    return Path(os.path.expanduser(text))  # noqa: PTH111  Path.expanduser raises for unknown users.


def _classify_files(path: Path) -> _FileListing | None:
    """Classify the files of a directory or a glob. Return None if `path` is neither."""
    if path.is_dir():
        # Unlike Path.glob, glob.glob skips hidden files.
        entries = [path / name for name in glob.glob("*", root_dir=path)]  # noqa: PTH207
    elif not os.path.lexists(path) and any(wildcard in str(path) for wildcard in "*?["):
        entries = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    else:
        return None
    listing = _FileListing()
    file_paths = (entry for entry in entries if not entry.is_dir())
    for file_path in sorted(file_paths, key=make_natural_sort_key):
        # A file with a media suffix is kept even if it is unreadable, so that this is reported.
        if file_path.suffix.lower() in MEDIA_SUFFIXES or is_readable_media_file(file_path):
            listing.media_paths.append(file_path)
            if detect_media_type(file_path) is MediaType.IMAGE:
                listing.image_paths.append(file_path)
        else:
            listing.skipped_paths.append(file_path)
    return listing


def _format_file_examples(paths: list[Path]) -> str:
    """Name the first file of each suffix, so that a thousand label files hide no other type."""
    first_name_by_suffix: dict[str, str] = {}
    for path in paths:
        first_name_by_suffix.setdefault(path.suffix.lower(), path.name)
    return format_name_list(sorted(first_name_by_suffix.values()), _MAX_LISTED_FILES, len(paths))

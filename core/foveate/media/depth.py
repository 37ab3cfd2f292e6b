"""Pairing a colour source with a second source that holds its depth maps, frame by frame."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from foveate.errors import SourceError
from foveate.frame import Frame
from foveate.imaging.display import display_range_enabled
from foveate.media.discovery import DiscoveredSources, SourceDescriptor, find_sources, open_source
from foveate.media.source import Source
from foveate.media.spec import SourceSpec, format_source_name, parse_camera_spec

#: The words and numbers that distinguish a path from the others of its source.
type _MatchKey = tuple[str, ...]

#: A number without its leading zeros, or a word.
_TOKEN_PATTERN = re.compile(r"0*(\d+)|([^\W\d_]+)")


def with_depth(colour: Source | SourceSpec, depth: SourceSpec) -> Source:
    """Return a source whose frames have a depth map in `inputs["depth"]`.

    Args:
        colour: The source of the frames. If it is open, it is closed with the result, or
            immediately on an error.
        depth: High-bit-depth grey: an image, a directory or glob of images, or a video. Its
            frames are paired with those of `colour` by index.

    Raises:
        SourceError: Either source is live or unreadable, or the two do not match.
    """
    with ExitStack() as stack:
        colour_source = colour if isinstance(colour, Source) else _open_recording(colour)
        stack.enter_context(colour_source)
        if colour_source.live:
            raise _make_live_source_error(colour_source.name)
        with display_range_enabled.set(False):
            depth_source = stack.enter_context(_open_recording(depth))
        source = _SourceWithDepth(colour_source, depth_source)
        stack.pop_all()
    return source


def attach_depth_sources(discovered: DiscoveredSources, depth: SourceSpec) -> DiscoveredSources:
    """Return the sources of `discovered`, changed so that each opens `with_depth`.

    A single source gets all of `depth`. Each of several gets the file of `depth` named like it.
    """
    for source in discovered.inputs:
        if parse_camera_spec(source.spec) is not None:
            raise _make_live_source_error(source.name)
    depth_paths = find_sources([depth], "separate").paths
    depth_specs: Sequence[SourceSpec] = [depth]
    if len(discovered.inputs) != 1:
        depth_specs = _match_by_name(discovered.inputs, depth_paths, format_source_name(depth))
    inputs: list[SourceDescriptor] = [
        _DescriptorWithDepth(source.name, source.paths, source.spec, depth_spec)
        for source, depth_spec in zip(discovered.inputs, depth_specs, strict=True)
    ]
    return DiscoveredSources(inputs, discovered.notes, depth_paths)


@dataclass(frozen=True, slots=True, repr=False)
class _DescriptorWithDepth(SourceDescriptor):
    depth: SourceSpec

    def open(self, *, size: tuple[int, int] | None = None, rate: float | None = None) -> Source:
        """Open the source with its depth, with `size` and `rate` as for `open_source`."""
        return with_depth(SourceDescriptor.open(self, size=size, rate=rate), self.depth)


class _SourceWithDepth(Source):
    """The frames of `colour`, each with the values of the same frame of `depth`. It owns both."""

    def __init__(self, colour: Source, depth: Source) -> None:
        _check_sources_match(colour, depth)
        self._colour = colour
        self._depth = depth
        self.name = colour.name
        self.size = colour.size
        self.rate = colour.rate
        self.levels = colour.levels
        self.sound = colour.sound
        self.paths = (*colour.paths, *depth.paths)
        self._sync_from_sources()

    @property
    def duration(self) -> float | None:
        """The duration of the colour source, in seconds."""
        return self._colour.duration

    def frames(self, start: int = 0, stop: int | None = None, every: int = 1) -> Iterator[Frame]:
        """Yield the frames at indices `range(start, stop, every)` that both sources can read."""
        indices = self._resolve_indices(start, stop, every)
        depth_frames = self._depth.frames(indices.start, indices.stop, every)
        try:
            depth_frame = next(depth_frames, None)
            for frame in self._colour.frames(indices.start, indices.stop, every):
                while depth_frame and depth_frame.index < frame.index:
                    depth_frame = next(depth_frames, None)
                if depth_frame is None:
                    return
                if depth_frame.index == frame.index:
                    yield self._attach_depth(frame, depth_frame)
        finally:
            self._sync_from_sources()

    def frame_at(self, index: int) -> Frame:
        """Return the frame at `index`, with its depth."""
        try:
            return self._attach_depth(self._colour.frame_at(index), self._depth.frame_at(index))
        finally:
            self._sync_from_sources()

    def close(self) -> None:
        """Close both sources."""
        super().close()
        self._colour.close()
        self._depth.close()

    def _attach_depth(self, frame: Frame, depth_frame: Frame) -> Frame:
        depth_map = depth_frame.values
        if depth_map is None:
            raise _make_depth_format_error(depth_frame.path or self._depth.name)
        frame.inputs = {**frame.inputs, "depth": depth_map}
        return frame

    def _sync_from_sources(self) -> None:
        """Update `times` and `problem`: reading may show that either source is short or damaged."""
        self.times = self._colour._require_times()[: self._depth.frame_count]
        self.problem = self._colour.problem or self._depth.problem


def _open_recording(spec: SourceSpec) -> Source:
    """Open `spec`, but reject a camera before it is switched on."""
    if parse_camera_spec(spec) is not None:
        raise _make_live_source_error(format_source_name(spec))
    return open_source(spec)


def _check_sources_match(colour: Source, depth: Source) -> None:
    """Raise SourceError unless `depth` has a depth map for each frame of `colour`."""
    if depth.live:
        raise _make_live_source_error(depth.name)
    first_frame = next(depth.frames(), None)
    if first_frame is None:
        raise _make_depth_format_error(depth.name)
    if first_frame.values is None:
        raise _make_depth_format_error(first_frame.path or depth.name)
    if colour.frame_count != depth.frame_count:
        colour_length = "1 frame" if colour.still else f"{colour.frame_count} frames"
        read_error = colour.problem or depth.problem
        detail = f" ({read_error})" if read_error else ""
        raise SourceError(
            f"{colour.name} has {colour_length}, and its depth {depth.name} has "
            f"{depth.frame_count}; each frame needs its own{detail}"
        )
    width, height = colour.size
    depth_width, depth_height = depth.size
    if (width - height) * (depth_width - depth_height) < 0:  # One landscape, and one portrait.
        raise SourceError(
            f"{colour.name} is {width}x{height}, and its depth {depth.name} is "
            f"{depth_width}x{depth_height}; turn them the same way up"
        )
    if len(colour.paths) == len(depth.paths) > 1:
        _check_file_order(colour.paths, depth.paths)


def _check_file_order(colour_paths: Sequence[Path], depth_paths: Sequence[Path]) -> None:
    """Check that pairing by index agrees with pairing by name.

    The counts are also equal if each sequence lacks a different file.
    """
    colour_keys = _compute_match_keys(colour_paths)
    depth_path_by_key = dict(zip(_compute_match_keys(depth_paths), depth_paths, strict=True))
    if 2 * len(depth_path_by_key.keys() & colour_keys) < len(colour_keys):
        return  # The naming schemes differ, such as index and timestamp. Matches are coincidences.
    for key, colour_path, depth_path in zip(colour_keys, colour_paths, depth_paths, strict=True):
        if depth_path_by_key.get(key, depth_path) != depth_path:
            raise SourceError(
                f"{colour_path} would get the depth {depth_path} by its index, and "
                f"{depth_path_by_key[key]} by its name; a file is missing, or they are numbered "
                "differently"
            )


def _match_by_name(
    sources: Sequence[SourceDescriptor], depth_paths: Sequence[Path], depth_name: str
) -> list[Path]:
    """Return each source's depth file. Order is unreliable: a shell puts 10.jpg before 2.jpg."""
    if len(depth_paths) != len(sources):
        existing_count = sum(map(os.path.lexists, depth_paths))
        raise SourceError(
            f"{len(sources)} separate sources need a depth file each, and {depth_name} has "
            f"{existing_count}"
        )
    unmatched = dict(zip(_compute_match_keys(depth_paths), depth_paths, strict=True))
    source_keys = _compute_match_keys([Path(source.name) for source in sources])
    matches = []
    for source, key in zip(sources, source_keys, strict=True):
        if key not in unmatched:
            raise SourceError(
                f"No depth file of {depth_name} is named like {source.name}; "
                "name them alike, or read the images as one sequence"
            )
        matches.append(unmatched.pop(key))
    return matches


def _compute_match_keys(paths: Sequence[Path]) -> list[_MatchKey]:
    """Return each path's tokens, less those that all share: ("7",) for rgb/007_left.png."""
    keys = []
    for path in paths:
        text = os.path.splitext(path.absolute())[0].casefold()  # noqa: PTH122
        keys.append(tuple(number or word for number, word in _TOKEN_PATTERN.findall(text)))
    keys = _strip_common_prefix(keys)
    # Stripping the prefix of the reversed keys strips the common suffix.
    reversed_keys = _strip_common_prefix([key[::-1] for key in keys])
    return [key[::-1] for key in reversed_keys]


def _strip_common_prefix(keys: list[_MatchKey]) -> list[_MatchKey]:
    prefix_length = 0
    for tokens in zip(*keys, strict=False):
        if len(set(tokens)) > 1:
            break
        prefix_length += 1
    return [key[prefix_length:] for key in keys]


def _make_live_source_error(name: str) -> SourceError:
    return SourceError(f"{name} is live, and depth is matched only between recordings")


def _make_depth_format_error(name: str | Path) -> SourceError:
    return SourceError(
        f"{name} is 8-bit or in colour, so it only visualizes depth; give the distances "
        "themselves, as 16-bit or floating-point grey"
    )

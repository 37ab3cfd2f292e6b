"""The paths of mask images in a profile file: how they are stored, and how they are resolved.

A mask image marks an area that the model ignores (see `Settings.ignore`).
"""

import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath


def format_stored_mask_path(mask_path: Path, index: int, profile_directory: Path | None) -> str:
    """Return what a profile stores for the absolute `mask_path`, the ignored area at `index`.

    That is the path relative to `profile_directory`. If there is no such directory, or the
    relative path would spell out the absolute one, it is a placeholder with only the file name.
    """
    mask_path = Path(os.path.normpath(mask_path))
    if profile_directory is not None:
        directory = Path(os.path.abspath(profile_directory))  # noqa: PTH100  This removes "..".
        for ancestor in (directory, *directory.parents):
            is_top_level = ancestor == ancestor.parent or ancestor in Path.home().parents
            if mask_path.is_relative_to(ancestor) and not is_top_level:
                return mask_path.relative_to(directory, walk_up=True).as_posix()
    return f"embedded-{index}/{mask_path.name}"


def find_mask(stored_path: str, saved_directory: str | None, profile_directory: Path) -> str:
    """Return the current location of a mask that is not embedded, or else `stored_path`.

    Args:
        stored_path: The mask's path in the profile, which formats 1 and 2 store as absolute.
        saved_directory: The directory in which the profile was saved, if the profile states it.
        profile_directory: The directory that holds the profile now.
    """
    for candidate in _iter_mask_candidates(stored_path, saved_directory, profile_directory):
        if candidate.is_file():
            return os.path.normpath(candidate)
    return stored_path


def _iter_mask_candidates(
    mask_path: str, saved_directory: str | None, profile_directory: Path
) -> Iterator[Path]:
    """Yield the possible locations of a mask, for a profile that may have moved since its save."""
    mask_segments = PureWindowsPath(mask_path).parts  # This class splits at both / and \.
    if saved_directory:
        # The mask moved with the profile, so its relative path still holds.
        saved_segments = PureWindowsPath(saved_directory).parts
        common_count = 0
        for mask_segment, saved_segment in zip(mask_segments, saved_segments, strict=False):
            if mask_segment != saved_segment:
                break
            common_count += 1
        parent_segments = [".."] * (len(saved_segments) - common_count)
        yield profile_directory.joinpath(*parent_segments, *mask_segments[common_count:])
    # The mask did not move.
    yield Path(mask_path)
    # A suffix of the mask's path exists under the profile's directory.
    for start in range(len(mask_segments)):
        yield profile_directory.joinpath(*mask_segments[start:])

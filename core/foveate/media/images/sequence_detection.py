"""Deciding whether some image files are the frames of one video, or unrelated images."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.errors import SourceError
from foveate.frame import Image
from foveate.imaging.resize import resize_image
from foveate.media.images.codec import read_image, read_image_header

#: The number of pairs of consecutive images that are compared.
_MAX_SAMPLED_PAIRS = 12
#: (width, height) in pixels.
_THUMBNAIL_SIZE = (32, 24)
#: Two thumbnails are similar if they differ by fewer 8-bit levels, or correlate more strongly.
_MAX_MEAN_DIFFERENCE = 8
_MIN_CORRELATION = 0.8
#: Over this fraction of a sequence's pairs are similar. The others may straddle cuts.
_MIN_SIMILAR_FRACTION = 0.6
#: A file stem whose last number counts versions.
_VERSION_STEM_PATTERN = re.compile(
    r"(?<![a-z])(v|ver|version|variant|rev|revision|draft|option|design)[\W_]*\d+$", re.IGNORECASE
)
#: More images than this, two seconds at the default rate, are not taken for versions of one.
_MAX_VERSION_COUNT = 50
#: (width, height) in pixels of the previews in which changes are located.
_PREVIEW_SIZE = (320, 240)
#: A pixel has changed if a channel differs by more 8-bit levels, which is above sensor noise.
_MAX_NOISE_LEVELS = 16
#: In motion, the area that changes over two steps is at least this many times that of one step.
_MIN_AREA_GROWTH = 1.1
#: In motion, over this fraction of one step's change is next to that of the adjacent step.
_MIN_ADJACENT_FRACTION = 0.5
_ADJACENCY_KERNEL = np.ones((9, 9), np.uint8)
#: Over this fraction of a sequence's changes are motion. Pauses, cuts and flashes are not.
_MIN_MOTION_FRACTION = 0.25

#: Returns the preview of the image at an index, or raises SourceError.
type _PreviewReader = Callable[[int], Image]


def get_non_sequence_reason(paths: Sequence[Path]) -> str | None:
    """Return why the naturally sorted image files `paths` are not a sequence; None if they are."""
    name_patterns = {re.sub(r"\d+", "0", str(path).casefold()) for path in paths}
    if len(name_patterns) > 1 or not re.search(r"\d", paths[0].stem):
        return "they are not numbered alike"
    if _VERSION_STEM_PATTERN.search(paths[0].stem):
        return "they are named as versions"
    may_be_versions = len(paths) <= _MAX_VERSION_COUNT
    preview_size = _PREVIEW_SIZE if may_be_versions else _THUMBNAIL_SIZE
    read_preview = cache(lambda index: resize_image(read_image(paths[index]), preview_size))
    if not _are_neighbours_similar(read_preview, len(paths)):
        return "neighbours do not look alike"
    headers = []
    for path in paths:
        with suppress(SourceError):
            headers.append(read_image_header(path))
    if len({header.size for header in headers}) > 1:
        return "their sizes differ"
    if any(header.page_count > 1 for header in headers):
        return "some hold several images"
    if may_be_versions and _are_changes_edits(read_preview, len(paths)):
        return "they differ as versions of one image do, without continuous motion"
    return None


def _are_neighbours_similar(read_preview: _PreviewReader, image_count: int) -> bool:
    """Compare evenly spaced pairs of consecutive images. Unreadable pairs do not count."""
    pair_starts = _sample_indices(image_count - 1)
    similar_count = 0
    dissimilar_count = 0
    for index in pair_starts:
        try:
            first = _make_thumbnail(read_preview(index))
            second = _make_thumbnail(read_preview(index + 1))
        except SourceError:
            continue
        if _are_thumbnails_similar(first, second):
            similar_count += 1
        else:
            dissimilar_count += 1
        is_accepted = similar_count / _MIN_SIMILAR_FRACTION > len(pair_starts)
        is_rejected = dissimilar_count / (1 - _MIN_SIMILAR_FRACTION) > len(pair_starts)
        if is_accepted or is_rejected:
            break  # The remaining pairs cannot change the result.
    return similar_count > _MIN_SIMILAR_FRACTION * (similar_count + dissimilar_count)


def _are_changes_edits(read_preview: _PreviewReader, image_count: int) -> bool:
    """Return whether most neighbours differ, but too few of them by continuous motion.

    A moving object changes a growing, connected area. An edit replaces one area repeatedly, or
    changes unrelated areas. Two images cannot show that motion continues.
    """
    starts = _sample_indices(max(image_count - 2, 1))
    change_count = 0
    motion_count = 0
    for start in starts:
        try:
            first = read_preview(start)
            second_index = _find_next_change(read_preview, start, image_count)
            second = read_preview(second_index)
            third = read_preview(_find_next_change(read_preview, second_index, image_count))
        except SourceError:
            continue
        first_change = _find_changed_pixels(first, second)
        second_change = _find_changed_pixels(second, third)
        smaller, larger = sorted((first_change, second_change), key=np.count_nonzero)
        if not larger.any():
            continue
        change_count += 1
        has_grown = _find_changed_pixels(first, third).sum() >= _MIN_AREA_GROWTH * larger.sum()
        adjacent_area = np.count_nonzero(smaller[cv2.dilate(larger, _ADJACENCY_KERNEL) > 0])
        if has_grown and adjacent_area > _MIN_ADJACENT_FRACTION * smaller.sum():
            motion_count += 1
        if motion_count > _MIN_MOTION_FRACTION * len(starts):
            return False  # The remaining images cannot change the result.
    return 2 * change_count > len(starts) and motion_count <= _MIN_MOTION_FRACTION * change_count


def _find_next_change(read_preview: _PreviewReader, index: int, image_count: int) -> int:
    """Return the index after `index`, skipping one duplicate, as a frame rate conversion makes."""
    next_index = min(index + 1, image_count - 1)
    if _find_changed_pixels(read_preview(index), read_preview(next_index)).any():
        return next_index
    return min(index + 2, image_count - 1)


def _find_changed_pixels(first: Image, second: Image) -> Image:
    """Return a mask that is 1 where two BGR images differ by more than noise, and else 0."""
    unchanged = cv2.inRange(cv2.absdiff(first, second), (0, 0, 0), (_MAX_NOISE_LEVELS,) * 3)
    return np.asarray(unchanged == 0, np.uint8)


def _sample_indices(count: int) -> list[int]:
    """Return up to `_MAX_SAMPLED_PAIRS` evenly spaced indices below `count`."""
    return sorted({int(index) for index in np.linspace(0, count - 1, _MAX_SAMPLED_PAIRS)})


def _make_thumbnail(preview: Image) -> NDArray[np.float32]:
    return resize_image(preview, _THUMBNAIL_SIZE).astype(np.float32)


def _are_thumbnails_similar(first: NDArray[np.float32], second: NDArray[np.float32]) -> bool:
    if np.abs(first - second).mean() < _MAX_MEAN_DIFFERENCE:
        return True
    first = first - first.mean(axis=(0, 1))
    second = second - second.mean(axis=(0, 1))
    threshold = _MIN_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second)
    return bool((first * second).sum() > threshold)

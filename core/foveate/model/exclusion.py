"""Exclusion of the user's ignored areas and of letterbox bars, so that their edges are not salient.

Excluded cells are inpainted before contrast is computed, and are 0 in the saliency map.
"""

import math
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from foveate.errors import SettingsError, SourceError
from foveate.imaging.value_reader import read_image_values
from foveate.kernels.grid import BoolArray, Float32Array, Grid
from foveate.settings import Rectangle
lazy from foveate.kernels.masking import build_validity_pyramid, inpaint_pyramid

# Mask images are kept at this (height, width) in pixels, whatever their size in the file.
_STORED_MASK_SHAPE = (768, 768)
_NEIGHBOURHOOD_3X3 = np.ones((3, 3), np.uint8)

# The frame's (width, height) and the grid's (height, width).
type _MaskCacheKey = tuple[tuple[int, int], tuple[int, int]]


class IgnoredAreas:
    """The areas of the `ignore` setting.

    Args:
        areas: Rectangles (x, y, width, height) in frame pixels, and paths of mask images. The
            images are read once, by the constructor.
        embedded_masks: A value of `encoded_masks`, which replaces any mask file that is missing.

    Raises:
        SettingsError: A mask image cannot be read.
    """

    def __init__(
        self, areas: tuple[Rectangle | str, ...], embedded_masks: Mapping[str, bytes] | None = None
    ) -> None:
        self.areas = areas
        self._image_masks: dict[str, BoolArray] = {}
        for path in (area for area in areas if isinstance(area, str)):
            if embedded_masks and path in embedded_masks and not Path(path).is_file():
                self._image_masks[path] = _decode_mask(embedded_masks[path], path)
            else:
                self._image_masks[path] = _read_mask(Path(path))
        self._rectangles = [area for area in areas if not isinstance(area, str)]
        self._cache: tuple[_MaskCacheKey | None, BoolArray | None] = (None, None)

    @cached_property
    def encoded_masks(self) -> dict[str, bytes]:
        """Each mask as zlib-compressed bits of `_STORED_MASK_SHAPE`, by its path."""
        return {
            path: zlib.compress(np.packbits(mask).tobytes())
            for path, mask in self._image_masks.items()
        }

    def rasterize_mask(
        self, frame_size: tuple[int, int], grid_shape: tuple[int, int]
    ) -> BoolArray | None:
        """Return a mask that is True at the grid cells that touch an area, or None if none does.

        `frame_size` is (width, height) and `grid_shape` is (height, width). Consecutive calls with
        equal arguments return the same array.
        """
        cached_key, mask = self._cache
        if self.areas and cached_key != (frame_size, grid_shape):
            mask = self._draw_areas(frame_size, grid_shape)
            if not mask.any():
                mask = None
            self._cache = ((frame_size, grid_shape), mask)
        return mask

    def _draw_areas(self, frame_size: tuple[int, int], grid_shape: tuple[int, int]) -> BoolArray:
        mask = np.zeros(grid_shape, bool)
        for image_mask in self._image_masks.values():
            mask |= _resize_mask(image_mask, grid_shape)
        cells_per_pixel = np.array(grid_shape[::-1]) / frame_size
        for rectangle in self._rectangles:
            top_left = np.array(rectangle[:2])
            bottom_right = top_left + rectangle[2:]
            left, top = np.floor(top_left * cells_per_pixel).clip(0).astype(int)
            right, bottom = np.ceil(bottom_right * cells_per_pixel).clip(0).astype(int)
            mask[top:bottom, left:right] = True
        return mask


class ExclusionMask:
    """The excluded cells of one grid, in each form that the pipeline needs.

    Args:
        grid: The working grid.
        ignored_mask: True at the grid cells that the user ignores, or None.
        letterbox: The thickness of each horizontal and of each vertical bar, in grid cells.

    Attributes:
        grid_mask: True at the excluded grid cells.
        saliency_mask: True at the excluded map cells.
        spot_suppression_mask: True at the map cells where no spot may peak.
        border_map: The result of `compute_border_map`.
    """

    def __init__(
        self, grid: Grid, ignored_mask: BoolArray | None, letterbox: tuple[int, int]
    ) -> None:
        self.ignored_mask = ignored_mask
        self.letterbox = letterbox
        bar_height, bar_width = letterbox
        interior = np.s_[bar_height : grid.height - bar_height, bar_width : grid.width - bar_width]
        self.grid_mask = np.ones((grid.height, grid.width), bool)
        self.grid_mask[interior] = False if ignored_mask is None else ignored_mask[interior]
        self.saliency_mask = downsample_mask(self.grid_mask)
        # A peak that an excluded area truncates has its maximum adjacent to the area.
        dilated = cv2.dilate(self.saliency_mask.view(np.uint8), _NEIGHBOURHOOD_3X3)
        self.spot_suppression_mask: BoolArray = dilated > 0
        self.border_map = compute_border_map(self.saliency_mask)
        self._validity_pyramid = build_validity_pyramid(grid, self.grid_mask)
        self._levels = grid.levels

    def inpaint_pyramids(self, pyramids: Float32Array) -> None:
        """Fill the excluded cells in the first level of `pyramids` from their surroundings."""
        inpaint_pyramid(pyramids, self._validity_pyramid, self._levels)


def compute_border_map(excluded: BoolArray) -> Float32Array:
    """Classify the cells of the second scale, from the mask `excluded` of the saliency map.

    Returns:
        2 at excluded cells, 1 next to those and along the frame's edge, and 0 elsewhere.
    """
    even_height_mask = np.pad(excluded, ((0, len(excluded) % 2), (0, 0)), "edge")
    is_excluded = downsample_mask(even_height_mask)
    padded = np.pad(is_excluded, 1, constant_values=True)
    dilated = cv2.dilate(padded.view(np.uint8), _NEIGHBOURHOOD_3X3)
    return np.add(dilated[1:-1, 1:-1], is_excluded, dtype=np.float32)


def downsample_mask(mask: BoolArray) -> BoolArray:
    """Halve `mask`, whose sides are even. A cell is True if any of its four source cells is."""
    return mask[::2, ::2] | mask[1::2, ::2] | mask[::2, 1::2] | mask[1::2, 1::2]


def _resize_mask(mask: BoolArray, shape: tuple[int, int]) -> BoolArray:
    """Resize `mask` to `shape`. A cell is True if the mask covers any of it."""
    coverage = cv2.resize(mask * np.uint8(255), shape[::-1], interpolation=cv2.INTER_AREA)
    return np.asarray(coverage > 0)


def _decode_mask(data: bytes, path: str) -> BoolArray:
    """Return the mask for `path` from its `data` in `IgnoredAreas.encoded_masks`."""
    with suppress(zlib.error, ValueError):
        packed_bits = zlib.decompressobj().decompress(data, math.prod(_STORED_MASK_SHAPE) // 8)
        return np.unpackbits(np.frombuffer(packed_bits, np.uint8)).reshape(_STORED_MASK_SHAPE) > 0
    raise SettingsError(f"The mask {path} is missing, and the profile's copy of it is damaged")


def _read_mask(path: Path) -> BoolArray:
    """Return the opaque pixels of the image at `path` if its alpha varies, else the bright ones."""
    try:
        channels = np.atleast_3d(read_image_values(path, "mask", keep_alpha=True))
    except SourceError as error:
        raise SettingsError(str(error)) from None
    has_transparency = channels.shape[2] == 4 and np.ptp(channels[..., 3]) > 0
    values = channels[..., 3] if has_transparency else channels[..., :3].max(axis=2)
    return _resize_mask(values > values.max() / 2, _STORED_MASK_SHAPE)

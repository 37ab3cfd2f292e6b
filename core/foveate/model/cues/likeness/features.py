"""Appearance features: colour bins, texture bands and the network's stages.

Profiles store sums over these features. So their definitions must not change, and they depend on
no setting.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import Float32Array, UInt16Array, compute_grid_shape
from foveate.model.inputs import FrameInput
from foveate.model.network_output import StageFeatureMap
from foveate.model.window import convert_to_opponent_planes
lazy from foveate.kernels import texture
lazy from foveate.kernels.colour import convert_to_bgr_planes
lazy from foveate.kernels.downsample import downsample_area

# A float32 array. OpenCV's annotations do not preserve the dtype.
type FloatMap = NDArray[Any]

# The histogram's bins along intensity, red-green and blue-yellow.
COLOUR_BIN_COUNTS = (8, 32, 32)
TEXTURE_LEVEL_COUNT = 4
TEXTURE_BAND_COUNT = 10

# Box filter sizes, in cells of the level that is filtered.
_SURROUND_FILTER_SIZE = (5, 5)
_POOLING_FILTER_SIZE = (3, 3)


class AppearanceFeatures(NamedTuple):
    """The classifier's input for one frame.

    Attributes:
        opponent_planes: Intensity, red-green and blue-yellow on the grid of the "normal" detail,
            of shape (3, height, width).
        frame_size: The frame's (width, height) in pixels.
        stages: The network's feature maps. It is empty unless the objects cue is enabled.
    """

    opponent_planes: Float32Array
    frame_size: tuple[int, int]
    stages: Sequence[StageFeatureMap]

    @property
    def map_size(self) -> tuple[int, int]:
        """The (width, height) of a score map: half that of `opponent_planes`."""
        _, height, width = self.opponent_planes.shape
        return width // 2, height // 2


def extract_appearance_features(frame_input: FrameInput) -> AppearanceFeatures:
    """Return the appearance features of `frame_input`, whatever its grid's detail."""
    grid_shape = compute_grid_shape(frame_input.size, "normal")
    downsampled = frame_input.downsampled
    if downsampled.cells.shape[:2] != grid_shape:
        downsampled = downsample_area(frame_input.pixels, grid_shape, rgb=frame_input.is_rgb)
    opponent_planes = convert_to_opponent_planes(convert_to_bgr_planes(downsampled))
    stages = frame_input.network_output.stages if frame_input.network_output else ()
    return AppearanceFeatures(opponent_planes, frame_input.size, stages)


def compute_colour_bins(opponent_planes: Float32Array) -> UInt16Array:
    """Return the flat histogram index of each cell of `opponent_planes`, as (height, width)."""
    intensity_bin_count, opponency_bin_count, _ = COLOUR_BIN_COUNTS
    bins = np.empty(opponent_planes.shape[1:], np.uint16)
    texture.compute_colour_bins(
        opponent_planes.reshape(3, -1), intensity_bin_count, opponency_bin_count, bins.reshape(-1)
    )
    return bins


def compute_texture_bands(opponent_planes: FloatMap) -> Iterator[Float32Array]:
    """Yield (bands, height, width) for each pyramid level of `opponent_planes`, finest first."""
    planes = opponent_planes
    for level in range(TEXTURE_LEVEL_COUNT):
        if level > 0:
            planes = np.array([halve_plane(plane) for plane in planes])
        surrounds = np.empty(planes.shape, np.float32)
        for plane, surround in zip(planes, surrounds, strict=True):
            cv2.blur(plane, _SURROUND_FILTER_SIZE, surround, borderType=cv2.BORDER_REPLICATE)
        padded_intensity = cv2.copyMakeBorder(planes[0], 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        bands = np.empty((TEXTURE_BAND_COUNT, *planes.shape[1:]), np.float32)
        texture.compute_texture_bands(planes, padded_intensity, surrounds, bands)
        yield bands


def pool_texture_maps(
    narrow_input: FloatMap, wide_input: FloatMap, level: int, map_size: tuple[int, int]
) -> tuple[FloatMap, FloatMap]:
    """Average two maps, one over a narrow receptive field and one over a wide one.

    Args:
        narrow_input: A map of shape (height, width) or (height, width, channels).
        wide_input: Another map of that shape.
        level: The texture level of both maps.
        map_size: The (width, height) of both results.
    """
    narrow = halve_plane(narrow_input)
    if level > 0:
        narrow = cv2.blur(narrow, _POOLING_FILTER_SIZE, borderType=cv2.BORDER_REPLICATE)
    wide = halve_plane(halve_plane(wide_input))
    wide = cv2.blur(wide, _POOLING_FILTER_SIZE, borderType=cv2.BORDER_REPLICATE)
    return cv2.resize(narrow, map_size), cv2.resize(wide, map_size)


def halve_plane(plane: FloatMap) -> FloatMap:
    """Return `plane` at half its width and height, rounded up."""
    return cv2.resize(plane, ((plane.shape[1] + 1) // 2, (plane.shape[0] + 1) // 2))

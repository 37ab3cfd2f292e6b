"""The depth cue: how much nearer a cell is than its neighbours on opposite sides.

It follows [A] 2.1 (see docs/papers.md).

On any plane, such as a floor, inverse depth is linear across the image. So a cell on a plane equals
the mean of two opposite neighbours. So does a cell on a straight step, for the pair of neighbours
along the step. Only an object that is nearer in every direction remains. A pair with a missing
measurement is skipped.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import Float32Array, Grid
from foveate.model.cues.base import Feature
from foveate.model.cues.map_cue import MapCue

# The distances from a cell to its neighbours, in map cells.
_SURROUND_RADII = (3, 6, 12, 24)
# Approximate unit vectors (y, x) from a cell to one neighbour of each pair.
_DIRECTIONS = ((0, 1), (1, 0), (0.7, 0.7), (0.7, -0.7))
# A radius with fewer valid pairs is skipped.
_MIN_VALID_PAIRS = 2


class Depth(MapCue):
    """Relative nearness, from `inputs={"depth": distances}` in any unit.

    A distance that is not positive and finite is a missing measurement.
    """

    def __init__(self) -> None:
        super().__init__("depth", rgb=(40, 200, 170), description="nearer than its surroundings")
        self.features = (Feature("near"),)

    def resample_to_grid(self, values: NDArray[Any], grid: Grid) -> Float32Array:
        """Convert the distances `values` to relative nearness in 0..1, at the size of `grid`."""
        # An average across an edge or a hole would be a distance at which there is no surface.
        samples = cv2.resize(
            values.astype(np.float32, copy=False), grid.size, interpolation=cv2.INTER_NEAREST_EXACT
        )
        samples[~(samples > 0)] = np.inf
        # Sensors give outliers along edges, and most of all around holes.
        is_missing = np.isinf(samples).view(np.uint8)
        is_near_hole = cv2.dilate(is_missing, np.ones((3, 3), np.uint8))[::2, ::2]
        distances = cv2.medianBlur(samples, 3)[::2, ::2]
        inverse_depth = np.where(is_near_hole, np.nan, 1 / distances)
        return np.asarray(cv2.resize(_compute_relative_nearness(inverse_depth), grid.size))

    def compute_value_range(self, values: Float32Array) -> tuple[float, float]:
        """Return an offset of 0 and a unit of 1, since `values` is already in 0..1."""
        return 0.0, 1.0


def _compute_relative_nearness(inverse_depth: Float32Array) -> Float32Array:
    """Return the fraction by which each cell is nearer than its surround, at the best radius."""
    height, width = inverse_depth.shape
    padding = max(_SURROUND_RADII)
    # Odd reflection extrapolates a plane.
    padded = np.pad(inverse_depth, padding, "reflect", reflect_type="odd")

    def get_neighbours(offset_y: float, offset_x: float) -> Float32Array:
        """Return each cell's neighbour at (`offset_y`, `offset_x`), in map cells."""
        top = padding + round(offset_y)
        left = padding + round(offset_x)
        return padded[top : top + height, left : left + width]

    # Of shape (radii, directions, height, width).
    pair_sums = np.array(
        [
            [
                get_neighbours(radius * y, radius * x) + get_neighbours(-radius * y, -radius * x)
                for y, x in _DIRECTIONS
            ]
            for radius in _SURROUND_RADII
        ]
    )
    has_enough_pairs = np.isfinite(pair_sums).sum(axis=1) >= _MIN_VALID_PAIRS
    nearest_pair_sums = np.where(has_enough_pairs, np.fmax.reduce(pair_sums, axis=1), np.nan)
    # Larger inverse depth is nearer. The surround is the nearest pair at each radius, and then the
    # farthest of those. The result is max(1 - surround / inverse_depth, 0), with 0 for NaN.
    surround = np.fmin.reduce(nearest_pair_sums) / 2
    return np.asarray(np.fmax(1 - surround / inverse_depth, 0), np.float32)

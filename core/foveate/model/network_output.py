"""The output of the neural network in `cues/objects/`, which the likeness cue reads too."""

from typing import NamedTuple

import numpy as np

from foveate.kernels.grid import Float32Array, Float64Array


class StageFeatureMap(NamedTuple):
    """The output of one stage of the backbone, over the whole frame.

    Cell (row, column) lies at `origin + (column, row) * spacing`. That is the first input pixel
    of the cell's block, not the block's centre.

    Attributes:
        values: The activations, of shape (channels, rows, columns).
        origin: The (x, y) of cell (0, 0) in frame pixels. (0, 0) is the top left pixel's centre.
        spacing: The (x, y) distance between adjacent cells, in frame pixels.
    """

    values: Float32Array
    origin: tuple[float, float]
    spacing: tuple[float, float]

    def compute_cell_coordinates(self) -> tuple[Float64Array, Float64Array]:
        """Return the x of each column and the y of each row, in frame pixels."""
        _, row_count, column_count = self.values.shape
        xs = self.origin[0] + self.spacing[0] * np.arange(column_count, dtype=np.float64)
        ys = self.origin[1] + self.spacing[1] * np.arange(row_count, dtype=np.float64)
        return xs, ys


class NetworkOutput(NamedTuple):
    """The network's output for one frame.

    Attributes:
        density: The predicted fixation density, of shape (rows, columns), with a mean of 1 and
            no centre prior. Its cells tile the frame, as pixels do.
        stages: Stages 1 to 4, with 24, 40, 48 and 96 channels at strides of 8, 16, 16 and 32.
    """

    density: Float32Array
    stages: tuple[StageFeatureMap, ...]

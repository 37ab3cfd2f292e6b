"""Custom cues, which are computed from a 2-D map that the caller supplies."""

import colorsys
import re
import zlib
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from foveate.errors import ImageError, SettingsError
from foveate.frame import Frame
from foveate.imaging.resize import downsample_by_halving
from foveate.kernels.grid import Float32Array, Grid, get_level
from foveate.model.cues.base import Cue, Feature
from foveate.model.features import FeaturePyramids
from foveate.model.inputs import FrameInput, PreprocessedFrame
lazy from foveate.kernels.masking import build_validity_pyramid, inpaint_pyramid

# A cue's name becomes a column name and a directory name.
_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_-]{0,31}")
# The HSV saturation (0..1) and value (0..255) of the default colour.
_DEFAULT_SATURATION = 0.7
_DEFAULT_BRIGHTNESS = 230
# A map's unit is at least this fraction of its maximum, so that the rounding error of a flat map
# is not amplified into contrast.
_MIN_RELATIVE_RANGE = 1e-3


class MapCue(Cue):
    """A cue that responds where a 2-D map is higher than its surround.

    The map covers the whole frame, at any size and in any unit. NaN marks a missing value.

    Args:
        name: Up to 32 lower-case letters, digits, hyphens and underscores, starting with a letter.
        function: Computes the map from the image array. Without it, the map must come with each
            frame, as `inputs={name: map}`.
        rgb: The cue's colour, with values from 0 to 255. The default depends on `name`.
        description: A phrase that says what the cue responds to, for the user.

    Raises:
        SettingsError: `name`, `function` or `rgb` is invalid.

    Examples:
        >>> import numpy as np
        >>> from foveate import Attention
        >>> temperatures = np.full((90, 160), 20.0)
        >>> temperatures[40:50, 100:110] = 37.0
        >>> attention = Attention(cues=[MapCue("heat")], normalization="instantaneous")
        >>> image = np.full((90, 160), 128, np.uint8)
        >>> spot = attention.look(image, inputs={"heat": temperatures}).spots[0]
        >>> 100 < spot.x < 110, spot.shares
        (True, {'heat': 1.0})
    """

    def __init__(
        self,
        name: str,
        function: Callable[[NDArray[Any]], ArrayLike] | None = None,
        *,
        rgb: tuple[int, int, int] | None = None,
        description: str = "higher than its surroundings",
    ) -> None:
        if not isinstance(name, str) or not _NAME_PATTERN.fullmatch(name):
            raise SettingsError(f"A cue's name must be a short word in lower case, not {name!r}")
        if function is not None and not callable(function):
            raise SettingsError(
                f"The cue {name} takes a function, not a value of type {type(function).__name__}; "
                "pass a map with each frame as inputs"
            )
        self.name = name
        self.function = function
        self.rgb = _derive_colour(name) if rgb is None else _validate_colour(rgb)
        self.description = description
        self.features = (Feature(name),)

    def extract_features(self, frame_input: FrameInput, grid: Grid) -> Float32Array:
        """Return the cue's map of `frame_input`, of shape (`grid.height`, `grid.width`).

        Raises:
            ImageError: The map is missing, or is not a 2-D array of numbers.
        """
        values = self._get_map(frame_input)
        array = np.asarray(values)
        if array.shape[2:] == (1,):
            array = array[..., 0]
        if array.ndim != 2 or not array.size or array.dtype.kind not in "fiub":
            raise ImageError(
                f"The map of {self.name} must be a 2-D array of numbers, "
                f"not {array.dtype} of shape {array.shape}"
            )
        if isinstance(values, np.ma.MaskedArray):
            array = np.where(np.ma.getmaskarray(values).reshape(array.shape), np.nan, array)
        return self.resample_to_grid(array, grid)

    def _get_map(self, frame_input: FrameInput) -> ArrayLike:
        if self.function:
            image = frame_input.image
            return self.function(image.image if isinstance(image, Frame) else np.asarray(image))
        values = frame_input.inputs.get(self.name)
        if values is None:
            raise ImageError(
                f"The cue {self.name} needs a map with each frame: inputs={{{self.name!r}: map}}"
            )
        return values

    def resample_to_grid(self, values: NDArray[Any], grid: Grid) -> Float32Array:
        """Return the 2-D map `values` at the size of `grid`."""
        if values.dtype not in (np.uint8, np.uint16, np.float64):
            values = values.astype(np.float32, copy=False)
        values = downsample_by_halving(values, grid.size)
        return np.asarray(cv2.resize(values.astype(np.float32), grid.size))

    def compute_scale_maps(
        self, feature_pyramids: FeaturePyramids, frame: PreprocessedFrame, scale_maps: Float32Array
    ) -> float:
        """Write the contrast of the cue's map in `frame` to `scale_maps`, and return their unit.

        Missing values, and the cells that `feature_pyramids` excludes, are inpainted first.
        """
        grid = feature_pyramids.grid
        values = frame.cue_maps[self.name]
        missing_mask = ~np.isfinite(values)
        if feature_pyramids.exclusion_mask:
            missing_mask |= feature_pyramids.exclusion_mask.grid_mask
        has_missing_values = missing_mask.any()
        valid_values = values[~missing_mask] if has_missing_values else values
        offset, unit = self.compute_value_range(valid_values) if valid_values.size else (0.0, 1.0)

        first_level = get_level(feature_pyramids.scratch_pyramid[0], grid.levels[0])
        np.divide(values - offset, unit, out=first_level)
        if has_missing_values:
            first_level[missing_mask] = 0
            validity_pyramid = build_validity_pyramid(grid, missing_mask)
            inpaint_pyramid(feature_pyramids.scratch_pyramid[:1], validity_pyramid, grid.levels)
        feature_pyramids.compute_scratch_contrast(self.name, scale_maps)
        return unit

    def compute_value_range(self, values: Float32Array) -> tuple[float, float]:
        """Return the offset and the unit that scale `values` to 0..1, as the kernels expect."""
        minimum = float(values.min())
        maximum = float(values.max())
        unit = max(maximum - minimum, _MIN_RELATIVE_RANGE * abs(maximum))
        return minimum, unit or 1.0


def _derive_colour(name: str) -> tuple[int, int, int]:
    """Return an RGB colour whose hue is a hash of `name`."""
    hue = zlib.crc32(name.encode()) / 2**32
    red, green, blue = colorsys.hsv_to_rgb(hue, _DEFAULT_SATURATION, _DEFAULT_BRIGHTNESS)
    return int(red), int(green), int(blue)


def _validate_colour(rgb: ArrayLike) -> tuple[int, int, int]:
    """Return `rgb` as three integers. Each value must be within rounding distance of 0..255."""
    values = np.array(rgb)
    is_number_triple = values.shape == (3,) and values.dtype.kind in "fiu"
    if not (is_number_triple and values.min() >= -0.5 and values.max() <= 255.5):
        raise SettingsError(f"A cue's rgb must be three numbers from 0 to 255, not {rgb!r}")
    red, green, blue = values.astype(int).tolist()
    return red, green, blue

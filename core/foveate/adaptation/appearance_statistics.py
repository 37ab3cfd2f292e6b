"""The sufficient statistics from which the likeness cue's classifier is fitted.

All are sums, so new marks add to those of a stored profile. Their keys are part of the profile
format:

- `colour_scene`, `colour_marked`: colour histograms of the background and of the target. The
  background is each full frame, together with the negative marks.
- `texture_scene`, `stage0_scene` to `stage3_scene`: the upper triangle of the background's second
  moments, of the texture features or of one stage of the `objects` network.
- `texture_marked`, `stage0_marked` to `stage3_marked`: the sum of the target's feature vectors.
- `box_size`, `hill_size`: (sum of log widths, sum of log heights, count) of the target, relative
  to the frame's equivalent side; from box marks, and from the score map's blob at point marks.
- `box_regressor`: the sum of `box_regression.measure_box_statistic` over the box marks.

Each feature vector ends with a constant 1, so the last element of a sum is its sample count.
"""

import math

import numpy as np

from foveate.adaptation.box_regression import BOX_STATISTIC_LENGTH
from foveate.kernels.grid import Float32Array
from foveate.model.cues.likeness.descriptor import STAGE_CHANNEL_COUNTS
from foveate.model.cues.likeness.features import (
    COLOUR_BIN_COUNTS,
    TEXTURE_BAND_COUNT,
    TEXTURE_LEVEL_COUNT,
)

#: The sums over all taught frames and marks, by the keys above.
type AppearanceStatistics = dict[str, Float32Array]

# The number of channels of each feature set.
_STAGE_CHANNEL_COUNTS = {f"stage{index}": count for index, count in enumerate(STAGE_CHANNEL_COUNTS)}
_CHANNEL_COUNTS = {"texture": 2 * TEXTURE_LEVEL_COUNT * TEXTURE_BAND_COUNT, **_STAGE_CHANNEL_COUNTS}
#: The length of a flat colour histogram.
COLOUR_BIN_COUNT = math.prod(COLOUR_BIN_COUNTS)
#: The number of values in each statistic.
STATISTIC_LENGTHS = {
    "colour_scene": COLOUR_BIN_COUNT,
    "colour_marked": COLOUR_BIN_COUNT,
    **{f"{name}_scene": (count + 1) * (count + 2) // 2 for name, count in _CHANNEL_COUNTS.items()},
    **{f"{name}_marked": count + 1 for name, count in _CHANNEL_COUNTS.items()},
    "box_size": 3,
    "hill_size": 3,
    "box_regressor": BOX_STATISTIC_LENGTH,
}


def add_statistics(
    statistics: AppearanceStatistics, increment: AppearanceStatistics
) -> AppearanceStatistics:
    """Return the sum of `statistics` and `increment` by key. Neither is modified."""
    return statistics | {key: statistics.get(key, 0) + sums for key, sums in increment.items()}


def get_stage_names(statistics: AppearanceStatistics) -> list[str]:
    """Return the names of the stages for which `statistics` has a positive mark."""
    return [name for name in _STAGE_CHANNEL_COUNTS if np.any(statistics.get(f"{name}_marked", 0))]

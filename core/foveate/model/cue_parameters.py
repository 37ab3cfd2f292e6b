"""The constants of each cue that scripts/fit_model.py fits to data."""

from functools import cache

import msgspec

from foveate.io.assets import get_asset_path
from foveate.kernels.grid import SCALE_COUNT

CUE_PARAMETERS_PATH = get_asset_path("profiles/fitted.json")


class CueParameters(msgspec.Struct, frozen=True, omit_defaults=True):
    """One cue's fitted constants, all dimensionless. The defaults give the papers' model.

    Attributes:
        gain: The factor on the cue's map under long-term normalization.
        features: The same factor for each feature, by name. The default is 1.
        scales: The factor on each scale, from fine to coarse.
        detail: The weight with which all-sides contrast is added to surroundedness in the second
            scale, from which the coarser ones are reduced.
        tolerances: The half-saturation counts of the competition among scales, among features
            and among cues; see `competition`.
    """

    gain: float = 1.0
    features: dict[str, float] = {}
    scales: tuple[float, ...] = (1.0,) * SCALE_COUNT
    detail: float = 0.0
    tolerances: tuple[float, float, float] = (8.0, 8.0, 8.0)


@cache
def load_default_parameters() -> dict[str, CueParameters]:
    """Return the built-in parameters by cue name. The result is cached, so do not modify it."""
    return msgspec.json.decode(CUE_PARAMETERS_PATH.read_bytes(), type=dict[str, CueParameters])

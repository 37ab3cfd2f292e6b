"""The constants that all taught targets share. `scripts/fit_target.py` fits them."""

from functools import cache

import numpy as np

from foveate.io.assets import get_asset_path
from foveate.kernels.grid import Float32Array

TARGET_PARAMETERS_PATH = get_asset_path("target.npz")


@cache
def load_target_parameters() -> dict[str, Float32Array]:
    """Return the weights by name. The result is cached, so a change to it affects the model.

    `box` is the generic box regressor, and each row of `noise` has the histograms of a typical blob
    of noise. The others are the verifier's weights, by the `name` of each `VerifierVariant`.
    """
    with np.load(TARGET_PARAMETERS_PATH) as archive:
        return dict(archive)

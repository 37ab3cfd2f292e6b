"""The final blur and the centre prior, which are applied to the fused saliency map."""

from functools import lru_cache

import cv2
import numpy as np

from foveate.kernels.grid import Float32Array, Float64Array
from foveate.settings import Settings


def postprocess_saliency(saliency: Float32Array, settings: Settings) -> Float32Array:
    """Return the 2-D map `saliency` with the blur and centre prior that `settings` enables.

    The input is not modified, and is returned as it is if neither step is enabled.
    """
    if settings.blur:
        sigma = settings.blur * max(saliency.shape)
        blurred = cv2.GaussianBlur(saliency, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
        saliency = np.asarray(blurred)
    if settings.centre_prior:
        prior = compute_centre_prior(saliency.shape, settings.centre_spread, settings.centre_floor)
        saliency = saliency * prior
    return saliency


@lru_cache(maxsize=8)
def compute_centre_prior(
    shape: tuple[int, int], sigmas: tuple[float, float], minimum_value: float
) -> Float32Array:
    """Return `compute_centred_gaussian(shape, sigmas)`, rescaled to span `minimum_value` to 1.

    The result is cached, so the caller must not modify it.
    """
    gaussian = compute_centred_gaussian(shape, sigmas)
    return np.asarray(minimum_value + (1 - minimum_value) * gaussian, np.float32)


def compute_centred_gaussian(shape: tuple[int, ...], sigmas: tuple[float, float]) -> Float64Array:
    """Return a Gaussian with a peak of 1 at the centre of a map.

    Args:
        shape: The map's (height, width).
        sigmas: The standard deviations (x, y), as fractions of the width and of the height.
    """
    height, width = shape
    sigma_x, sigma_y = sigmas
    return np.outer(_sample_gaussian(height, sigma_y), _sample_gaussian(width, sigma_x))


def _sample_gaussian(length: int, sigma: float) -> Float64Array:
    """Sample a centred 1-D Gaussian at `length` cell centres. `sigma` is a fraction of `length`."""
    offsets = (np.arange(length) + 0.5) / length - 0.5
    return np.asarray(np.exp(-0.5 * (offsets / sigma) ** 2))

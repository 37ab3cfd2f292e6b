"""Detection of a disc that is visible only in depth, on a sloping floor with sensor dropouts."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate import Attention, Settings
from scripts.support.synthetic_scenes import SCENE_SIZE, add_noise, make_texture_image

CUES = (*Settings().cues, "depth")
_DISC_MARGIN = 60  # pixels from the disc's centre to the image's border, at least
_VALID_PIXEL_PERCENT = 70


def make_floor_depth_map(
    seed: int, *, with_disc: bool = True
) -> tuple[NDArray[np.uint16], tuple[int, int, int]]:
    """Simulate a depth sensor's view of a floor.

    Args:
        seed: Selects the slope, the disc, the noise and the holes.
        with_disc: Whether a disc stands out from the floor.

    Returns:
        The distances in millimetres, shape (height, width), with 0 in the holes that cover 30% of
        the pixels; and the disc's (x, y, radius) in pixels.
    """
    rng = np.random.default_rng(seed)
    width, height = SCENE_SIZE
    shape = (height, width)
    rows, columns = np.indices(shape)
    slope_y = rng.uniform(0.3, 0.9)
    slope_x = rng.uniform(-0.1, 0.3)
    # On a plane, inverse depth is linear in the image coordinates.
    distances = 1000 / (0.3 + slope_y * (rows / height) + slope_x * (columns / width))

    x, y = rng.integers(_DISC_MARGIN, np.subtract(SCENE_SIZE, _DISC_MARGIN)).tolist()
    radius = int(rng.integers(14, 40))
    disc_mask = cv2.circle(np.zeros(shape, np.uint8), (x, y), radius, 1, cv2.FILLED) > 0
    if with_disc:
        distances[disc_mask] = rng.uniform(0.7, 0.85) * distances[y, x]
    distances *= rng.normal(1, 0.005, shape)

    smooth_noise = cv2.GaussianBlur(rng.random(shape), (0, 0), rng.uniform(3, 12))
    hole_mask = (smooth_noise > np.percentile(smooth_noise, _VALID_PIXEL_PERCENT)) & ~disc_mask
    # Along the border of a hole, a sensor reports outliers.
    outlier_mask = cv2.dilate(hole_mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    distances[outlier_mask] *= rng.uniform(0.7, 1.3, outlier_mask.sum())
    return np.where(hole_mask, 0, distances).astype(np.uint16), (x, y, radius)


def count_depth_hits(scene_count: int) -> int:
    """Return in how many of `scene_count` random scenes the first spot is on the disc."""
    attention = Attention(cues=CUES)
    hit_count = 0
    for seed in range(scene_count):
        distances, (x, y, radius) = make_floor_depth_map(seed)
        image = add_noise(make_texture_image(SCENE_SIZE, seed), 2, seed)
        first_spot = attention.look(image, inputs={"depth": distances}).spots[0]
        if np.hypot(first_spot.x - x, first_spot.y - y) < radius:
            hit_count += 1
    return hit_count

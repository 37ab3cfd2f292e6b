"""A synthetic test image, and queries on the spots that the model finds."""

import cv2
import numpy as np

from scripts.support.synthetic_scenes import add_noise


def make_ellipse_image(size=(640, 360), seed=0):
    """Return random ellipses on a smooth background, with noise so that no two peaks are equal."""
    rng = np.random.default_rng(seed)
    image = cv2.resize(rng.integers(70, 180, (4, 6, 3), np.uint8), size)
    for _ in range(14):
        centre = rng.uniform(0, size).tolist()
        axes = (rng.uniform(0.02, 0.12, 2) * size[0]).tolist()
        angle = rng.uniform(0, 180)
        colour = rng.integers(0, 256, 3).tolist()
        cv2.ellipse(image, (centre, axes, angle), colour, cv2.FILLED, cv2.LINE_AA)
    return add_noise(image, 2, seed)


def get_spot_positions(spots):
    """Return the (x, y) of each of `spots` in pixels, shape (n, 2)."""
    return np.array([(spot.x, spot.y) for spot in spots])


def find_spots_near(spots, x, y, distance=20):
    """Return the `spots` that are within `distance` pixels of (`x`, `y`)."""
    return [spot for spot in spots if np.hypot(spot.x - x, spot.y - y) <= distance]

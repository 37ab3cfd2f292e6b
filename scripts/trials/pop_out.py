"""Pop-out of the odd bar, in arrays of random bar size, colour, angle and image size."""

from typing import Any

import numpy as np

from foveate import Attention
from foveate.stimuli import BarArray, Colour, PopOutCondition, bar_array

IMAGE_SIZES = ((640, 480), (1280, 720), (800, 800), (1920, 1080), (320, 240))  # (width, height)
FIRST_TEST_SEED = 1000  # `scripts.fit_model` trains on lower seeds.
HIT_RADIUS = 0.6  # bar lengths


def _jitter_colour(colour: Colour, rng: np.random.Generator) -> Colour:
    """Return `colour` with a random gain, and a random offset in each channel."""
    jittered = np.multiply(colour, rng.uniform(0.85, 1.1)) + rng.uniform(-15, 15, 3)
    blue, green, red = jittered.clip(0, 255).astype(int).tolist()
    return blue, green, red


def make_random_bar_array(condition: PopOutCondition, seed: int) -> BarArray:
    """Return a bar array for `condition`, with its appearance drawn from `seed`."""
    rng = np.random.default_rng(seed)
    target_colour = _jitter_colour(condition.target_colour, rng)
    if condition.rotation_degrees:
        distractor_colour = target_colour  # The target must differ in orientation alone.
    else:
        distractor_colour = _jitter_colour(condition.distractor_colour, rng)
    return bar_array(
        PopOutCondition(target_colour, distractor_colour, condition.rotation_degrees),
        seed=seed,
        size=IMAGE_SIZES[seed % len(IMAGE_SIZES)],
        length=rng.uniform(0.35, 0.7),
        thickness=rng.uniform(0.15, 0.35),
        angle=int(rng.choice([0, 45, 90, 135])),
        background=int(rng.choice([0, 30, 60, 90])),
    )


def count_pop_out_hits(
    condition: PopOutCondition, array_count: int, profile: str = "classic", **settings: Any
) -> int:
    """Return in how many of `array_count` arrays for `condition` the odd bar is the first spot.

    `profile` and `settings` are passed to `Attention`.
    """
    attention = Attention(profile, **settings)
    hit_count = 0
    for seed in range(FIRST_TEST_SEED, FIRST_TEST_SEED + array_count):
        bars = make_random_bar_array(condition, seed)
        first_spot = attention.look(bars.image).spots[0]
        if np.hypot(first_spot.x - bars.x, first_spot.y - bars.y) < HIT_RADIUS * bars.length:
            hit_count += 1
    return hit_count

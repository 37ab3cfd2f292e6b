"""Synthetic images and clips with known ground truth, and measurements of adaptation on clips.

Images are 8-bit BGR. Sizes are (width, height) and positions are (x, y), in pixels.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from foveate import Attention, Result, Weights, open_source
from foveate.frame import Image
from foveate.stimuli import BLUE, GREEN, RED, YELLOW, Colour

type Disc = tuple[float, float, Colour]  # The centre's x and y, and the colour.

SCENE_SIZE = (640, 360)
ADAPTIVE_MODES = ("unsupervised", "robust")

_PATCH_CLIP_FRAME_RATE = 25  # frames per second
_PATCH_HALF_SIZE = 20  # pixels
_PATCH_HIT_RADIUS = 30  # pixels
_DISTRACTOR_COLOURS = (RED, GREEN, BLUE, YELLOW)
_DISTRACTOR_MARGIN = 30  # pixels from the image's border
_MIN_DISTRACTOR_DISTANCE = 60  # pixels from the patch's centre
_ADAPTATION_SECONDS = 10
_SCORED_SECONDS = 4


def make_uniform_image(level: int = 128, size: tuple[int, int] = SCENE_SIZE) -> Image:
    """Return an image of `size` filled with the grey `level`, 0 to 255."""
    width, height = size
    return np.full((height, width, 3), level, np.uint8)


def make_texture_image(size: tuple[int, int], seed: int = 0) -> Image:
    """Return smooth grey noise of `size`, drawn from `seed`, on which camera motion is visible."""
    rng = np.random.default_rng(seed)
    width, height = size
    texture = np.zeros((height, width))
    for cell_size in (8, 24, 60):
        noise = rng.normal(0, 9, (height // cell_size, width // cell_size))
        texture += cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
    grey = (128 + texture).clip(0, 255).astype(np.uint8)
    return cast(Image, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR))


def draw_discs(background: Image, discs: Sequence[Disc], radius: int = 16) -> Image:
    """Return a copy of `background` with anti-aliased `discs` of `radius` pixels."""
    image = background.copy()
    for x, y, colour in discs:
        cv2.circle(image, (round(x), round(y)), radius, colour, cv2.FILLED, cv2.LINE_AA)
    return image


def add_noise(image: Image, sigma: float, seed: int) -> Image:
    """Return `image` plus Gaussian noise of `sigma` grey levels, drawn from `seed`."""
    noise = np.empty(image.shape, np.int16)
    cv2.setRNGSeed(seed + 1)
    cv2.randn(noise, (0,) * 3, (sigma,) * 3)  # type: ignore[call-overload]
    return cast(Image, cv2.add(image, noise, dtype=cv2.CV_8U))


def _sample_distractors(rng: np.random.Generator, patch_centre: tuple[int, int]) -> list[Disc]:
    """Return one disc of each distractor colour, at random positions clear of the patch."""
    discs: list[Disc] = []
    while len(discs) < len(_DISTRACTOR_COLOURS):
        position = rng.uniform(_DISTRACTOR_MARGIN, np.subtract(SCENE_SIZE, _DISTRACTOR_MARGIN))
        if np.hypot(*(position - patch_centre)) > _MIN_DISTRACTOR_DISTANCE:
            x, y = position
            discs.append((x, y, _DISTRACTOR_COLOURS[len(discs)]))
    return discs


def generate_patch_clip(seconds: float, seed: int) -> Iterator[tuple[Image, tuple[int, int]]]:
    """Yield each image of a clip that lasts `seconds`, and the centre of its striped patch.

    The patch drifts smoothly. Four more salient discs move to random positions, drawn from
    `seed`, on every second frame.
    """
    rng = np.random.default_rng(seed)
    half_size = _PATCH_HALF_SIZE
    stripes = np.where(np.arange(2 * half_size) // 5 % 2, 88, 168)[:, None]
    discs: list[Disc] = []
    for index in range(round(seconds * _PATCH_CLIP_FRAME_RATE)):
        x = round(320 + 200 * np.sin(index / 90))
        y = round(180 + 90 * np.sin(index / 55))
        if index % 2 == 0:
            discs = _sample_distractors(rng, (x, y))
        image = draw_discs(make_uniform_image(), discs)
        image[y - half_size : y + half_size, x - half_size : x + half_size] = stripes
        yield add_noise(image, 2, index), (x, y)


def measure_patch_hit_rate(adaptation: str, seed: int = 0) -> float:
    """Return the fraction of frames whose first spot is on the patch of `generate_patch_clip`.

    The model adapts in the mode `adaptation` for ten seconds, and the next four are scored.
    `seed` selects the clip.
    """
    attention = Attention(adaptation=adaptation)
    hits = []
    for image, (x, y) in generate_patch_clip(_ADAPTATION_SECONDS + _SCORED_SECONDS, seed):
        first_spot = attention.process(image).spots[0]
        hits.append(np.hypot(first_spot.x - x, first_spot.y - y) < _PATCH_HIT_RADIUS)
    return float(np.mean(hits[_ADAPTATION_SECONDS * _PATCH_CLIP_FRAME_RATE :]))


def process_clip(attention: Attention, path: Path) -> list[Result]:
    """Return the result of `attention` for every frame of the video at `path`."""
    with open_source(path) as source:
        return [attention.process(frame) for frame in source]


def learn_weights_at_rate(path: Path, adaptation: str, frame_rate: int) -> Weights:
    """Return the weights that the mode `adaptation` learns from the video at `path`.

    The video is resampled to `frame_rate` frames per second. It is cut to whole seconds, so that
    every rate ends on the same frame.
    """
    attention = Attention(adaptation=adaptation)
    with open_source(path) as source:
        if source.duration is None:
            raise ValueError(f"path={path} has no duration; expected a video file")
        whole_seconds = int(source.duration - 0.1)
        for index in range(whole_seconds * frame_rate + 1):
            time = index / frame_rate
            attention.process(source.frame_at(source.index_at(time)), time=time)
    return attention.weights

"""Training images with exact masks: pasted objects and random synthetic scenes."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.frame import Image
from foveate.kernels.grid import BoolArray
from scripts.support.datasets import list_data_files, read_dataset_image
from scripts.trials.photographs import MaskedImage

COMPOSITE_SIZE = (640, 400)  # pixels
# The range of a pasted object's centre, as fractions of the image's size.
_CENTRE_RANGE = (0.18, 0.82)
_MAX_SHAPE_SPEED = 5  # pixels per frame along each axis


def read_random_background(rng: np.random.Generator) -> Image:
    """Return a photograph of the corpus, chosen by `rng`, at `COMPOSITE_SIZE`."""
    paths = list_data_files("corpus")
    image = read_dataset_image(paths[rng.integers(len(paths))])
    return np.asarray(cv2.resize(image, COMPOSITE_SIZE), np.uint8)


def paste_object(
    source: MaskedImage, background: Image, side: float, angle: float, rng: np.random.Generator
) -> MaskedImage:
    """Paste the object of `source` on a copy of `background`, at a position chosen by `rng`.

    Its box is scaled to an area of `side` squared pixels, and rotated by `angle` degrees.
    """
    image, object_mask = source
    mask = object_mask.view(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    centre = (left + width / 2, top + height / 2)
    transform = cv2.getRotationMatrix2D(centre, angle, side / np.sqrt(width * height))
    transform[:, 2] += rng.uniform(*_CENTRE_RANGE, 2) * COMPOSITE_SIZE - centre
    new_mask = cv2.warpAffine(mask, transform, COMPOSITE_SIZE)
    foreground = cv2.warpAffine(image, transform, COMPOSITE_SIZE)
    composite = cv2.copyTo(foreground, new_mask, background.copy())
    return np.asarray(composite, np.uint8), new_mask > 0


def sample_colour(rng: np.random.Generator) -> NDArray[Any]:
    """Return a random BGR colour from `rng`: grey, tinted or saturated. It may exceed 0..255."""
    return np.asarray(rng.uniform(0, 255) + rng.normal(0, rng.choice([3, 20, 60]), 3))


def draw_smooth_background(rng: np.random.Generator) -> NDArray[Any]:
    """Return a float32 BGR image of `COMPOSITE_SIZE` that is nearly uniform, drawn by `rng`."""
    colours = sample_colour(rng) + rng.normal(0, rng.uniform(0, 8), (3, 4, 3))
    return cv2.resize(colours.astype(np.float32), COMPOSITE_SIZE)


def draw_shape_mask(
    centre: NDArray[Any], size: NDArray[Any], angle: float, *, is_round: bool
) -> BoolArray:
    """Return the mask of an ellipse if `is_round`, or else of a rectangle, at `COMPOSITE_SIZE`.

    `centre` and `size` are in pixels, and `angle` is in degrees.
    """
    mask = np.zeros(COMPOSITE_SIZE[::-1], np.uint8)
    rectangle = (centre.tolist(), size.tolist(), angle)
    if is_round:
        cv2.ellipse(mask, rectangle, 1, cv2.FILLED)
    else:
        cv2.fillPoly(mask, [cv2.boxPoints(rectangle).astype(np.int32)], 1)
    return mask > 0


def add_sensor_noise(image: NDArray[Any], rng: np.random.Generator) -> Image:
    """Return the float `image` as uint8, with noise of a random strength from `rng`."""
    noise = rng.uniform(0, 6) * rng.standard_normal((*image.shape[:2], 1), np.float32)
    return np.asarray((image + noise).clip(0, 255), np.uint8)


def draw_random_shapes(rng: np.random.Generator) -> tuple[Image, list[BoolArray]]:
    """Return an image of up to four uniform shapes drawn by `rng`, and their visible masks."""
    image = draw_smooth_background(rng)
    masks: list[BoolArray] = []
    for _ in range(rng.integers(1, 5)):
        size = np.exp(rng.uniform(np.log(16), np.log(220)) + rng.normal(0, 0.3, 2))
        centre = rng.uniform(0.1, 0.9, 2) * COMPOSITE_SIZE
        angle = rng.choice([0, rng.uniform(0, 180)])
        mask = draw_shape_mask(centre, size, angle, is_round=rng.random() < 0.5)
        image[mask] = sample_colour(rng)
        masks = [earlier_mask & ~mask for earlier_mask in masks] + [mask]
    return add_sensor_noise(image, rng), masks


def draw_row_of_objects(rng: np.random.Generator) -> tuple[Image, list[BoolArray]]:
    """Return an image of similar objects that overlap a textured band, and their masks.

    The band, like a hedge or a crowd, has nearly the objects' main colour. `rng` draws all of it.
    """
    image = draw_smooth_background(rng)
    if rng.random() < 0.5:
        image[: rng.integers(len(image))] = sample_colour(rng)
    angle = rng.choice([0, 90, rng.uniform(0, 180)])
    direction = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    normal = direction[::-1] * (-1, 1) * rng.choice([-1, 1])
    object_size = rng.uniform(22, 70) * np.exp(rng.normal(0, 0.3, 2))
    object_count = rng.integers(2, 5)
    spacing = object_size[0] * rng.uniform(1.4, 2.6)
    band_centre = rng.uniform(0.25, 0.75, 2) * COMPOSITE_SIZE
    band_size = np.array(
        [spacing * (object_count + rng.uniform(0, 2)), object_size[1] * rng.uniform(0.7, 2)]
    )
    main_colour = sample_colour(rng)
    texture = cv2.resize(rng.normal(0, rng.uniform(2, 20), (50, 80)), COMPOSITE_SIZE)
    band_mask = draw_shape_mask(band_centre, band_size, angle, is_round=False)
    image[band_mask] = main_colour + rng.normal(0, 12, 3) + texture[band_mask, None]

    part_colours = [main_colour, main_colour + rng.normal(0, 50, 3), sample_colour(rng)]
    part_scales = [np.ones(2), rng.uniform(0.3, 1, 2), rng.uniform(0.1, 0.4, 2)]
    row_centre = band_centre + normal * (band_size[1] / 2 + rng.uniform(-0.2, 0.4) * object_size[1])
    is_round = rng.random() < 0.5
    masks = []
    for index in range(object_count):
        centre = row_centre + direction * spacing * (index - (object_count - 1) / 2)
        size = object_size * rng.uniform(0.75, 1.1)
        for colour, scale in zip(part_colours, part_scales, strict=True):
            image[draw_shape_mask(centre, size * scale, angle, is_round=is_round)] = colour
        masks.append(draw_shape_mask(centre, size, angle, is_round=is_round))
    return add_sensor_noise(image, rng), masks


def move_objects(
    image: Image,
    masks: Sequence[BoolArray],
    background: Image,
    frame_count: int,
    rng: np.random.Generator,
) -> tuple[list[Image], NDArray[np.uint8]]:
    """Render `frame_count` frames in which the `masks` of `image` cross `background`.

    Each object ends at its position in `image`, at a velocity that `rng` draws.

    Returns:
        The frames, and for each a map of its pixels' index in `masks` plus 1, or 0.
    """
    frames = [background.copy() for _ in range(frame_count)]
    id_maps = np.zeros((frame_count, *background.shape[:2]), np.uint8)
    for object_id, mask in enumerate(masks, 1):
        points = np.argwhere(mask)
        colours = image[mask]
        velocity = rng.uniform(-_MAX_SHAPE_SPEED, _MAX_SHAPE_SPEED, 2)
        for index, frame in enumerate(frames):
            moved = points + np.rint(velocity * (index + 1 - frame_count)).astype(int)
            is_visible = ((moved >= 0) & (moved < mask.shape)).all(axis=1)
            rows, columns = moved[is_visible].T
            frame[rows, columns] = colours[is_visible]
            id_maps[index, rows, columns] = object_id
    return frames, id_maps

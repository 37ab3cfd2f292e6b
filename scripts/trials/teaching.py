"""Teaching on synthetic objects that are pasted into photographs.

Every image holds all five objects. A model is taught one of them with five marks, and must find it
in the other images.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from foveate import Attention
from foveate.frame import Image
from foveate.stimuli import Colour
from scripts.support.datasets import read_dataset_image


class ObjectStyle(NamedTuple):
    """The appearance of a pasted object."""

    radius: int  # pixels; half the side of the striped patch
    colour: Colour  # BGR


IMAGE_SIZE = (480, 360)  # (width, height) in pixels
STRIPED_PATCH = "striped patch"
OBJECT_STYLES = {
    "green disc": ObjectStyle(14, (40, 190, 40)),
    "red disc": ObjectStyle(14, (40, 40, 220)),
    "large pale blue disc": ObjectStyle(34, (235, 200, 160)),
    "small white dot": ObjectStyle(5, (255, 255, 255)),
    STRIPED_PATCH: ObjectStyle(18, (200, 200, 200)),
}
TRAINING_IMAGE_COUNT = 5
TEST_IMAGE_COUNT = 50
# The seeds that are reported. The method's constants were chosen on others.
SEEDS = range(6)

_DARK_STRIPE_COLOUR = (55, 55, 55)
_STRIPE_WIDTH = 4  # pixels
_BORDER_MARGIN = 40  # pixels from an object's centre to the image's border, at least
_MIN_OBJECT_DISTANCE = 75  # pixels between centres
_HIT_TOLERANCE = 5  # pixels beyond an object's radius
_TEMPLATE_PADDING = 3  # pixels beyond an object's radius


@dataclass(frozen=True)
class CompositeImage:
    """A BGR `image` with pasted objects, and their `centres`: (x, y) in pixels, by name."""

    image: Image
    centres: dict[str, tuple[int, int]]

    def is_on_object(self, object_name: str, x: float, y: float) -> bool:
        """Return whether (`x`, `y`) counts as a hit on the object `object_name`."""
        centre_x, centre_y = self.centres[object_name]
        distance = np.hypot(centre_x - x, centre_y - y)
        return bool(distance <= OBJECT_STYLES[object_name].radius + _HIT_TOLERANCE)


def _draw_object(image: Image, object_name: str, x: int, y: int) -> None:
    radius, colour = OBJECT_STYLES[object_name]
    if object_name == STRIPED_PATCH:
        is_light_column = np.arange(2 * radius) // _STRIPE_WIDTH % 2 == 0
        stripes = np.where(is_light_column[:, None], colour, _DARK_STRIPE_COLOUR)
        image[y - radius : y + radius, x - radius : x + radius] = stripes
    else:
        cv2.circle(image, (x, y), radius, colour, cv2.FILLED, cv2.LINE_AA)


def _sample_free_position(
    rng: np.random.Generator, occupied: Sequence[tuple[int, int]]
) -> tuple[int, int]:
    """Return a random (x, y) that is clear of the border and of the `occupied` positions."""
    while True:
        position = rng.integers(_BORDER_MARGIN, np.subtract(IMAGE_SIZE, _BORDER_MARGIN))
        if all(np.hypot(*(position - other)) >= _MIN_OBJECT_DISTANCE for other in occupied):
            return int(position[0]), int(position[1])


def make_composite_images(paths: Sequence[Path], seed: int) -> list[CompositeImage]:
    """Paste every object into a sample of the photographs at `paths`, drawn from `seed`.

    Returns `TRAINING_IMAGE_COUNT` training images, followed by `TEST_IMAGE_COUNT` test images.
    """
    rng = np.random.default_rng(seed)
    composites = []
    for index in rng.choice(len(paths), TRAINING_IMAGE_COUNT + TEST_IMAGE_COUNT, replace=False):
        image = cast(Image, cv2.resize(read_dataset_image(paths[index]), IMAGE_SIZE))
        centres: dict[str, tuple[int, int]] = {}
        for object_name in OBJECT_STYLES:
            x, y = _sample_free_position(rng, list(centres.values()))
            centres[object_name] = (x, y)
            _draw_object(image, object_name, x, y)
        composites.append(CompositeImage(image, centres))
    return composites


def measure_hit_rate(
    attention: Attention, composites: Sequence[CompositeImage], object_name: str
) -> float:
    """Return the fraction of `composites` where the first spot of `attention` is `object_name`."""
    hits = []
    for composite in composites:
        first_spot = attention.look(composite.image).spots[0]
        hits.append(composite.is_on_object(object_name, first_spot.x, first_spot.y))
    return float(np.mean(hits))


def measure_taught_hit_rate(
    composites: Sequence[CompositeImage], object_name: str, click_error: int = 0, **settings: Any
) -> float:
    """Teach one object on the training images, and return its hit rate on the test images.

    Args:
        composites: The result of `make_composite_images`.
        object_name: A key of `OBJECT_STYLES`.
        click_error: How many pixels outside the object each click is; 0 clicks its centre.
        **settings: Passed to `Attention`.
    """
    attention = Attention(**settings)
    offset_x = OBJECT_STYLES[object_name].radius + click_error if click_error else 0
    examples = []
    for composite in composites[:TRAINING_IMAGE_COUNT]:
        x, y = composite.centres[object_name]
        examples.append((composite.image, [(x + offset_x, y)]))
    attention.teach(examples)
    return measure_hit_rate(attention, composites[TRAINING_IMAGE_COUNT:], object_name)


def measure_template_hit_rate(composites: Sequence[CompositeImage], object_name: str) -> float:
    """Return the hit rate of `cv2.matchTemplate` for `object_name` on the test `composites`.

    The template is the mean of the training images' patches, cropped at the object's true size.
    """
    half_size = OBJECT_STYLES[object_name].radius + _TEMPLATE_PADDING
    size = 2 * half_size + 1
    patches = [
        cv2.getRectSubPix(composite.image, (size, size), composite.centres[object_name])
        for composite in composites[:TRAINING_IMAGE_COUNT]
    ]
    template = np.stack(patches).mean(axis=0).astype(np.uint8)
    hits = []
    for composite in composites[TRAINING_IMAGE_COUNT:]:
        squared_errors = cv2.matchTemplate(composite.image, template, cv2.TM_SQDIFF)
        _, _, (left, top), _ = cv2.minMaxLoc(squared_errors)
        hits.append(composite.is_on_object(object_name, left + half_size, top + half_size))
    return float(np.mean(hits))


def count_displaced_spots(paths: Sequence[Path]) -> int:
    """Count the images at `paths` where teaching the first spot moves it beyond its radius."""
    displaced_count = 0
    for path in paths:
        image = read_dataset_image(path)
        attention = Attention()
        untaught = attention.look(image).spots[0]
        attention.teach([(image, [(untaught.x, untaught.y)])])
        taught = attention.look(image).spots[0]
        if np.hypot(taught.x - untaught.x, taught.y - untaught.y) > untaught.radius:
            displaced_count += 1
    return displaced_count

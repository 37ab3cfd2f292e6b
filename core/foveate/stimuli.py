"""Synthetic images whose most salient position is known, for demonstrations and tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from foveate.frame import Image

#: (blue, green, red), each from 0 to 255.
type Colour = tuple[int, int, int]

RED: Colour = (40, 40, 220)
GREEN: Colour = (40, 180, 40)
BLUE: Colour = (230, 60, 40)
YELLOW: Colour = (40, 210, 220)
BRIGHT: Colour = (240, 240, 240)
DIM: Colour = (130, 130, 130)

# The approximate number of bars in an array.
_BAR_COUNT = 50
# The maximum offset of a bar from its grid position, as a fraction of the grid's spacing.
_MAX_JITTER = 0.13
# The fractional bits of the fixed-point vertices that OpenCV draws.
_SUBPIXEL_BITS = 4
# A gallery array's target is at least this fraction of the height from the top and the bottom.
_GALLERY_MARGIN_FRACTION = 0.2


@dataclass(frozen=True, slots=True)
class PopOutCondition:
    """How the target of a bar array differs from the distractors.

    Attributes:
        target_colour: The target's BGR colour.
        distractor_colour: The BGR colour of the other bars.
        rotation_degrees: The target's anticlockwise rotation relative to the other bars.
    """

    target_colour: Colour
    distractor_colour: Colour
    rotation_degrees: float = 0


#: The standard pop-out conditions, by title.
POP_OUTS = {
    "Red among green": PopOutCondition(RED, GREEN),
    "Green among red": PopOutCondition(GREEN, RED),
    "Blue among yellow": PopOutCondition(BLUE, YELLOW),
    "Bright among dim": PopOutCondition(BRIGHT, DIM),
    "Turned by 90 degrees": PopOutCondition(BRIGHT, BRIGHT, 90),
    "Turned by 45 degrees": PopOutCondition(BRIGHT, BRIGHT, 45),
}


@dataclass(frozen=True, slots=True)
class BarArray:
    """An image of bars, with its ground truth.

    Attributes:
        image: The image: uint8 BGR of shape (height, width, 3).
        x: The horizontal position of the target's centre, in pixels.
        y: The vertical position of the target's centre, in pixels.
        length: The length of each bar, in pixels.
    """

    image: Image
    x: float
    y: float
    length: float


def bar_array(
    condition: PopOutCondition,
    *,
    seed: int | None = None,
    size: tuple[int, int] = (1280, 720),
    length: float = 0.55,
    thickness: float = 0.25,
    angle: float = 90,
    background: int = 40,
) -> BarArray:
    """Draw about 50 bars on a jittered grid, of which a random one is the target.

    Args:
        condition: How the target differs from the distractors.
        seed: The seed of the jitter and of the target's choice. None gives a new array each time.
        size: The image's (width, height) in pixels.
        length: The bars' length, as a fraction of their spacing.
        thickness: The bars' thickness, as a fraction of their length.
        angle: The distractors' orientation, in degrees anticlockwise from horizontal.
        background: The background's grey level, from 0 to 255.

    Returns:
        The image and the target's position.
    """
    rng = np.random.default_rng(seed)
    width, height = size
    column_count = round((_BAR_COUNT * width / height) ** 0.5)
    row_count = round(_BAR_COUNT / column_count)
    spacing = min(width / column_count, height / row_count)
    cells = np.stack(np.meshgrid(range(column_count), range(row_count)), axis=-1).reshape(-1, 2)
    jitter = rng.uniform(-_MAX_JITTER, _MAX_JITTER, cells.shape)
    centres = (cells + 0.5 + jitter) * size / (column_count, row_count)
    target_index = rng.integers(len(centres))
    bar_length = length * spacing
    bar_size = (bar_length, bar_length * thickness)

    image = np.full((height, width, 3), background, np.uint8)
    for index, centre in enumerate(centres):
        if index == target_index:
            colour = condition.target_colour
            bar_angle = angle + condition.rotation_degrees
        else:
            colour = condition.distractor_colour
            bar_angle = angle
        corners = cv2.boxPoints((tuple(centre), bar_size, -float(bar_angle)))
        vertices = np.rint(corners * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillConvexPoly(image, vertices, colour, cv2.LINE_AA, _SUBPIXEL_BITS)
    target_x, target_y = centres[target_index].tolist()
    return BarArray(image, target_x, target_y, bar_length)


def two_discs(size: tuple[int, int] = (1280, 720)) -> Image:
    """Draw Figure 1 of [N] (see docs/papers.md) as a BGR image of `size` (width, height).

    The left disc has a strong red-green contrast, and the right one a faint blue-yellow contrast.
    """
    width, height = size
    image = np.full((height, width, 3), 128, np.uint8)
    # Each colour is neutral in the other opponency, and has the background's intensity to 0.05 of
    # a level. Instantaneous normalization would stretch a larger difference to full scale.
    for x, colour in ((width // 3, (148, 79, 217)), (2 * width // 3, (160, 124, 124))):
        cv2.circle(image, (x, height // 2), height // 12, colour, cv2.FILLED, cv2.LINE_AA)
    return image


def disc_among_flashes(size: tuple[int, int] = (800, 600)) -> list[Image]:
    """Draw 500 BGR frames of `size` (width, height) that demonstrate robust adaptation.

    A dull red disc is always present, while pairs of white discs flash for 4 frames each.
    """
    frame_count = 500
    frames_per_flash = 4
    width, height = size
    # Positions are fractions of the size. The flashes are far apart, and each position is dark
    # for most of the time, so that no flash appears to move or to persist.
    images = []
    for flash_x in (0.12, 0.88, 0.5):
        image = np.full((height, width, 3), 90, np.uint8)
        discs = [(0.72, 0.22, (78, 78, 114)), (flash_x, 0.52, BRIGHT), (flash_x, 0.8, BRIGHT)]
        for x, y, colour in discs:
            centre = (round(x * width), round(y * height))
            cv2.circle(image, centre, height // 18, colour, cv2.FILLED, cv2.LINE_AA)
        images.append(image)
    return [images[index // frames_per_flash % len(images)] for index in range(frame_count)]


def _draw_gallery_array(condition: PopOutCondition) -> Image:
    """Draw a random array whose target is clear of the caption (top) and the legend (bottom)."""
    while True:
        bars = bar_array(condition)
        y_fraction = bars.y / bars.image.shape[0]
        if _GALLERY_MARGIN_FRACTION < y_fraction < 1 - _GALLERY_MARGIN_FRACTION:
            return bars.image


#: By title, a function that draws each stimulus that the window offers.
GALLERY: dict[str, Callable[[], Image]] = {
    **{title: partial(_draw_gallery_array, condition) for title, condition in POP_OUTS.items()},
    "Strong and faint discs": two_discs,
}

"""Sprites: small anti-aliased images with transparency, rendered once and blitted many times."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from foveate.frame import Image
from foveate.overlay.raster.palette import NEAR_BLACK, BgrColour

# The fraction of each pixel that a shape covers, from 0 to 1; shape (height, width).
type CoverageMask = NDArray[np.float32]

_LABEL_BACKGROUND_OPACITY = 0.82
# A disc's diameter divided by the width of its border.
_DIAMETER_TO_BORDER_RATIO = 9


class Sprite:
    """An image with transparency that is built up in layers.

    Args:
        pixels: Premultiplied uint8 BGRA of shape (height, width, 4).
    """

    def __init__(self, pixels: Image) -> None:
        self.pixels = pixels
        self.height, self.width = pixels.shape[:2]

    @classmethod
    def create_transparent(cls, width: int, height: int) -> Self:
        """Return a fully transparent sprite of `width` by `height` pixels."""
        return cls(np.zeros((height, width, 4), np.uint8))

    def composite_layer(
        self, coverage: CoverageMask, colour: BgrColour | Image, x: int = 0, y: int = 0
    ) -> Self:
        """Blend `colour`, or a BGR image, through the mask `coverage`, and return this sprite.

        The mask's top left corner is at (`x`, `y`), and the mask must lie within the sprite.
        """
        height, width = coverage.shape
        destination = self.pixels[y : y + height, x : x + width]
        source = np.full(destination.shape, 255, np.float32)
        source[..., :3] = colour
        destination[:] = np.rint(destination + coverage[..., None] * (source - destination))
        return self


def rasterize_rounded_box(
    width: int, height: int, corner_radius: float, inset: float = 0.0
) -> CoverageMask:
    """Return the coverage of a rounded box that fills `width` by `height`, shrunk by `inset`.

    All lengths are in pixels. A square with a `corner_radius` of half its side is a disc.
    """
    x, y = build_centred_coordinates(width, height)
    corner_x = np.maximum(np.abs(x) - (width / 2 - corner_radius), 0)
    corner_y = np.maximum(np.abs(y) - (height / 2 - corner_radius), 0)
    corner_distance = np.hypot(corner_x, corner_y)
    coverage: CoverageMask = np.clip(corner_radius - inset + 0.5 - corner_distance, 0, 1)
    return coverage


def render_label_background(
    width: int, height: int, corner_radius: float, colour: BgrColour = NEAR_BLACK
) -> Sprite:
    """Return a nearly opaque box of `colour`; `width`, `height` and `corner_radius` are pixels."""
    coverage = rasterize_rounded_box(width, height, corner_radius)
    alpha = coverage * np.float32(_LABEL_BACKGROUND_OPACITY)
    return Sprite.create_transparent(width, height).composite_layer(alpha, colour)


def rasterize_bordered_disc(diameter: int) -> tuple[CoverageMask, CoverageMask]:
    """Return the coverage of a disc of `diameter` pixels, and that of its area inside the border.

    A white border keeps a black disc visible on a black image.
    """
    border_width = max(1.0, diameter / _DIAMETER_TO_BORDER_RATIO)
    disc = rasterize_rounded_box(diameter, diameter, diameter / 2)
    interior = rasterize_rounded_box(diameter, diameter, diameter / 2, inset=border_width)
    return disc, interior


def build_centred_coordinates(
    width: int, height: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return x of shape (1, `width`) and y of shape (`height`, 1), both 0 at the centre."""
    x = np.arange(width, dtype=np.float32) - np.float32((width - 1) / 2)
    y = np.arange(height, dtype=np.float32) - np.float32((height - 1) / 2)
    return x[None, :], y[:, None]

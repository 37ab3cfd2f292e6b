"""Alpha compositing over an image, in place: of vectors, a sprite and a colour-mapped layer."""

from numpy import uint16, uint32, uint64
from numpy.typing import NDArray

from foveate.frame import Image
from foveate.kernels.jit.decorators import inline_function, kernel, monomorphic_kernel
from foveate.kernels.simd.float32 import FLOAT_LANE_COUNT
from foveate.kernels.simd.pixels import PixelVectors, load_pixels, store_pixels

# Numba widens every result to 64 bits. Cast back to 16, four times as many fit in a vector.
_MAX_BYTE_VALUE = uint16(255)
_HALF = uint16(128)
_BYTE_BITS = uint16(8)


@inline_function
def composite_vectors(pixels: Image, y: int, x: int, source: PixelVectors, opacity: float) -> None:
    """Apply the Porter-Duff "over" operator to the vector of `pixels` that starts at (`x`, `y`).

    `source` has premultiplied colours, and `opacity` is a further factor on it, from 0 to 1.
    """
    source_blue, source_green, source_red, source_alpha = source
    blue, green, red, alpha = load_pixels(pixels, y, x)
    gain = 1 - source_alpha * (opacity / 255)
    # The store truncates, so adding 0.5 rounds.
    blue = blue * gain + (source_blue * opacity + 0.5)
    green = green * gain + (source_green * opacity + 0.5)
    red = red * gain + (source_red * opacity + 0.5)
    alpha = alpha * gain + (source_alpha * opacity + 0.5)
    store_pixels(pixels, y, x, (blue, green, red, alpha))


@monomorphic_kernel
def composite_sprite(pixels: Image, left: int, top: int, sprite: Image, opacity: float) -> None:
    """Apply the Porter-Duff "over" operator to a sprite, clipped to the image.

    Args:
        pixels: A BGR or BGRA image of shape (height, width, channels).
        left: The column at which the sprite starts; `top` is the row. Both may be outside.
        sprite: Premultiplied BGRA of shape (height, width, 4).
        opacity: A further factor on the sprite's opacity, from 0 to 1.
    """
    height, width, _ = pixels.shape
    sprite_height, sprite_width, _ = sprite.shape
    for y in range(max(top, 0), min(top + sprite_height, height)):
        for x in range(max(left, 0), min(left + sprite_width, width), FLOAT_LANE_COUNT):
            composite_vectors(pixels, y, x, load_pixels(sprite, y - top, x - left), opacity)


@kernel
def composite_indexed_layer(
    rows: Image, indices: Image, colour_table: NDArray[uint32], row_colours: NDArray[uint32]
) -> None:
    """Apply the Porter-Duff "over" operator to a layer of indexed colours.

    Args:
        rows: Shape (height, width * channels): a BGR or BGRA image with flattened channels.
        indices: Shape (height, width): each pixel's index in `colour_table`.
        colour_table: 256 premultiplied colours, as BGRA from the lowest byte to the highest.
        row_colours: A scratch buffer of shape (width,).
    """
    height, width = indices.shape
    for y in range(height):
        # The lookup has a loop of its own, because it would keep the blend from being vectorized.
        for x in range(width):
            row_colours[x] = colour_table[indices[y, x]]
        if rows.shape[1] == 3 * width:
            _composite_row(rows[y], row_colours, 3)
        else:
            _composite_row(rows[y], row_colours, 4)


@inline_function
def _composite_row(row: Image, colours: NDArray[uint32], channel_count: int) -> None:
    """Blend the packed `colours` over `row`. A constant `channel_count` lets this vectorize."""
    for x in range(len(colours)):
        colour = colours[x]
        alpha = uint16(colour >> 24)
        inverse_alpha = uint16(_MAX_BYTE_VALUE - alpha)
        # Unsigned indices have no test for negative values.
        blue = uint64(channel_count * x)
        row[blue] = _multiply_bytes(row[blue], inverse_alpha) + uint16(colour)
        green = blue + uint64(1)
        row[green] = _multiply_bytes(row[green], inverse_alpha) + uint16(colour >> 8)
        red = blue + uint64(2)
        row[red] = _multiply_bytes(row[red], inverse_alpha) + uint16(colour >> 16)
        if channel_count == 4:
            opacity = blue + uint64(3)
            row[opacity] = _multiply_bytes(row[opacity], inverse_alpha) + alpha


@inline_function
def _multiply_bytes(first: int, second: int | uint16) -> uint16:
    """Return `first * second / 255`, rounded, for two values from 0 to 255."""
    # With p = first * second + 128, (p + (p >> 8)) >> 8 is exact and needs no division.
    product = uint16(uint16(first) * uint16(second) + _HALF)
    return uint16(uint16(product + uint16(product >> _BYTE_BITS)) >> _BYTE_BITS)

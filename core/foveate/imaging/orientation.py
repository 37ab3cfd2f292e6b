"""The EXIF orientation of an image: how its stored pixels are turned to make it upright."""

from typing import Any

from numpy.typing import NDArray

#: Values of the Orientation tag, by the operations that make the image upright, in this order.
TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
_HORIZONTALLY_FLIPPED_ORIENTATIONS = (2, 3, 6, 7)
_VERTICALLY_FLIPPED_ORIENTATIONS = (3, 4, 7, 8)


def apply_orientation(array: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Return an upright view of `array`, which is stored with the EXIF `orientation`."""
    if orientation in TRANSPOSED_ORIENTATIONS:
        array = array.swapaxes(0, 1)
    if orientation in _HORIZONTALLY_FLIPPED_ORIENTATIONS:
        array = array[:, ::-1]
    if orientation in _VERTICALLY_FLIPPED_ORIENTATIONS:
        array = array[::-1]
    return array

"""Display metadata of a video: pixel aspect ratio, orientation and ICC profile."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self, cast

import cv2
import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import SideDataContainer

from foveate.frame import Image
lazy from foveate.imaging.icc import is_srgb_profile

# Values of `flipCode` in `cv2.flip`.
_FLIP_Y = 0
_FLIP_X = 1
_FLIP_BOTH = -1


@dataclass(frozen=True, slots=True)
class DisplayGeometry:
    """The transform from a stored image to the displayed one. The fields apply in this order.

    Attributes:
        pixel_aspect_ratio: Width of a stored pixel divided by its height.
        transpose: Whether to swap the x and y axes.
        flip_x: Whether to reverse the order of the columns.
        flip_y: Whether to reverse the order of the rows.
    """

    pixel_aspect_ratio: float = 1.0
    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_display_matrix(cls, matrix: bytes, pixel_aspect_ratio: float) -> Self:
        """Return the axis-aligned transform nearest to `matrix`, with `pixel_aspect_ratio`.

        `matrix` is FFmpeg's 3x3 int32 display matrix. Its top left block [[a, b], [c, d]] maps
        (x, y) to (ax + cy, bx + dy).
        """
        (a, b), (c, d) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
        if abs(b) > abs(a):
            return cls(pixel_aspect_ratio, transpose=True, flip_x=c < 0, flip_y=b < 0)
        return cls(pixel_aspect_ratio, transpose=False, flip_x=a < 0, flip_y=d < 0)

    def compute_display_size(self, width: int, height: int) -> tuple[int, int]:
        """Return the displayed (width, height) of an image stored as `width` x `height` pixels."""
        return self.orient_size((max(round(width * self.pixel_aspect_ratio), 1), height))

    def orient_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Convert `size` from stored to displayed axis order, or back."""
        return (size[1], size[0]) if self.transpose else size

    def orient_plane(self, plane: Image) -> Image:
        """Return an upright view of the 2-D array `plane`, without copying."""
        if self.transpose:
            plane = plane.T
        return plane[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    def orient_image(self, image: Image) -> Image:
        """Return `image`, of shape (height, width, channels), upright and contiguous."""
        # OpenCV reorients a colour image several times faster than NumPy copies a strided view.
        if self.transpose:
            image = cast(Image, cv2.transpose(image))
        if self.flip_x and self.flip_y:
            image = cast(Image, cv2.flip(image, _FLIP_BOTH))
        elif self.flip_x or self.flip_y:
            image = cast(Image, cv2.flip(image, _FLIP_X if self.flip_x else _FLIP_Y))
        return np.ascontiguousarray(image)


class DisplayMetadata(NamedTuple):
    """How a decoded frame is to be displayed.

    Attributes:
        geometry: Its pixel aspect ratio and orientation.
        icc_profile: Its embedded ICC profile; None if it has none, or one equivalent to sRGB.
    """

    geometry: DisplayGeometry
    icc_profile: bytes | None


def apply_side_data(metadata: DisplayMetadata, frame: VideoFrame) -> DisplayMetadata:
    """Return `metadata` with the orientation and the ICC profile of `frame`, where it has them."""
    # `frame.side_data` makes a reference cycle, which delays freeing the frame's pixels.
    side_data = SideDataContainer(frame)  # type: ignore[call-arg]  # The stub omits this.
    if not side_data:
        return metadata
    geometry, icc_profile = metadata
    # `frame.rotation` would lose a mirror flip, so the matrix is read.
    if matrix := side_data.get("DISPLAYMATRIX"):
        geometry = DisplayGeometry.from_display_matrix(bytes(matrix), geometry.pixel_aspect_ratio)
    if profile_data := side_data.get("ICC_PROFILE"):
        icc_profile = _discard_srgb_profile(bytes(profile_data))
    return DisplayMetadata(geometry, icc_profile)


@lru_cache(maxsize=1)  # Each frame of a video repeats the profile.
def _discard_srgb_profile(icc_profile: bytes) -> bytes | None:
    return None if not icc_profile or is_srgb_profile(icc_profile) else icc_profile

"""`DownsampledFrame`: a small copy of a frame, with all that teaching reads."""

import numpy as np

from foveate.frame import Frame
from foveate.kernels.grid import compute_grid_shape
from foveate.model.inputs import ImageLike, validate_image
lazy from foveate.kernels.colour import convert_to_bgr_planes
lazy from foveate.kernels.downsample import downsample_area


class DownsampledFrame(Frame):
    """A frame stored at twice the resolution of the normal grid, which is its exact 2x2 average.

    `size` remains that of the original `image`, to which the marks refer. An array is RGB if
    `is_rgb`, and else BGR. Teaching on this frame equals teaching on the original.
    """

    def __init__(self, image: ImageLike, is_rgb: bool = False) -> None:
        pixels, self._original_size, is_rgb = validate_image(image, rgb=is_rgb)
        grid_height, grid_width = compute_grid_shape(self._original_size, "normal")
        downsampled = downsample_area(pixels, (2 * grid_height, 2 * grid_width), rgb=is_rgb)
        planes = (convert_to_bgr_planes(downsampled) * 255 + 0.5).astype(np.uint8)
        inputs = image.inputs if isinstance(image, Frame) else None
        super().__init__(np.dstack(list(planes)), inputs=inputs)

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) of the original image, in pixels."""
        return self._original_size

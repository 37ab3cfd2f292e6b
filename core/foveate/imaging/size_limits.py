"""The largest images and video frames that are read or produced, which bound memory use."""

from foveate.errors import SourceError

#: Limits on width x height, in pixels.
MAX_VIDEO_PIXELS = 8192 * 8192
MAX_IMAGE_PIXELS = 150_000_000
MAX_OUTPUT_PIXELS = 16_384**2
#: The limit on the width and on the height, in pixels.
MAX_SIDE_PIXELS = 32_000


def check_size_limit(name: str, size: tuple[int, int], max_pixels: int) -> None:
    """Raise SourceError, naming the file `name`, if its (width, height) `size` is too large.

    The limits are `max_pixels` in total and MAX_SIDE_PIXELS for each side.
    """
    width, height = size
    if width * height > max_pixels or max(size) > MAX_SIDE_PIXELS:
        raise SourceError(
            f"{name} is too large at {width}x{height}; {format_size_limit(max_pixels)}"
        )


def format_size_limit(max_pixels: int) -> str:
    """Return the clause of an error message that states `max_pixels` and MAX_SIDE_PIXELS."""
    return f"the limit is {max_pixels // 10**6} megapixels, and {MAX_SIDE_PIXELS} pixels a side"

"""The marks that `Attention.teach` takes, and the `Teaching` record that it returns."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from foveate.errors import ImageError
from foveate.frame import validate_point

#: A point (x, y), a box (x, y, width, height) or a `NotThis`, in frame pixels.
type MarkCoordinates = Iterable[float | None]


class NotThis(NamedTuple):
    """A negative mark, on an object that resembles the target. All values are frame pixels.

    Attributes:
        x: The point's horizontal position, or the box's left edge.
        y: The point's vertical position, or the box's top edge.
        width: The box's width, or None for a point.
        height: The box's height, or None for a point.
    """

    x: float
    y: float
    width: float | None = None
    height: float | None = None


class ValidatedMark(NamedTuple):
    """A mark that is known to be inside its frame. All values are frame pixels.

    Attributes:
        x: The horizontal position of the point, or of the box's centre.
        y: The vertical position of the point, or of the box's centre.
        size: The box's (width, height), or None for a point.
        is_positive: Whether the mark is on the target, and not a `NotThis`.
    """

    x: float
    y: float
    size: tuple[float, float] | None
    is_positive: bool

    @property
    def position(self) -> tuple[float, float]:
        """The pair (`x`, `y`)."""
        return self.x, self.y

    @classmethod
    def from_coordinates(
        cls, coordinates: MarkCoordinates, frame_size: tuple[int, int]
    ) -> ValidatedMark:
        """Validate `coordinates`, and clip a box to `frame_size` (width, height).

        Raises:
            ImageError: The mark is outside the frame.
            ValueError: `coordinates` does not have two or four numbers.
        """
        x, y, *box_size = (float(value) for value in coordinates if value is not None)
        is_positive = not isinstance(coordinates, NotThis)
        if not box_size:
            validate_point(x, y, frame_size)
            return cls(x, y, None, is_positive)
        width, height = box_size
        frame_width, frame_height = frame_size
        left = max(x, 0)
        right = min(x + width, frame_width)
        top = max(y, 0)
        bottom = min(y + height, frame_height)
        if not (left < right and top < bottom and width > 0 and height > 0):
            raise ImageError(
                f"The box (x, y, width, height) = ({x:g}, {y:g}, {width:g}, {height:g}) covers "
                f"nothing of the {frame_width}x{frame_height} image"
            )
        clipped_size = (right - left, bottom - top)
        return cls((left + right) / 2, (top + bottom) / 2, clipped_size, is_positive)


class Teaching:
    """The outcome of `Attention.teach`.

    A positive mark is hit if it is on the strongest spot of its frame or, in a frame with n
    positive marks, on one of the n strongest. Each hit rate runs the model on every marked frame,
    so it is measured when it is first read.

    Args:
        mark_count: The number of marks so far, as in `Attention.mark_count`.
        measure_hits_before: Returns `hits_before`.
        measure_hits_after: Returns `hits_after`.
    """

    def __init__(
        self,
        mark_count: int,
        measure_hits_before: Callable[[], float],
        measure_hits_after: Callable[[], float],
    ) -> None:
        self.mark_count = mark_count
        self._measure_hits_before = measure_hits_before
        self._measure_hits_after = measure_hits_after

    def __repr__(self) -> str:
        return (
            f"Teaching(mark_count={self.mark_count}, hits_before={self.hits_before}, "
            f"hits_after={self.hits_after})"
        )

    @cached_property
    def hits_before(self) -> float:
        """The fraction of the positive marks so far that were hit before the call."""
        return self._measure_hits_before()

    @cached_property
    def hits_after(self) -> float:
        """The fraction of them that are hit after it."""
        return self._measure_hits_after()

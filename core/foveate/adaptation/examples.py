"""Teaching examples: marked frames, validated and downsampled independently of the settings."""

import hashlib
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from foveate.adaptation.marks import MarkCoordinates, ValidatedMark
from foveate.downsampled_frame import DownsampledFrame
from foveate.errors import ImageError
from foveate.frame import Frame
from foveate.model.inputs import ImageLike

#: (frame, marks), or (frame, marks, the previous frame or frames), as `Attention.teach` takes it.
type ExampleTuple = (
    tuple[ImageLike, Iterable[MarkCoordinates]]
    | tuple[ImageLike, Iterable[MarkCoordinates], ImageLike | Sequence[ImageLike] | None]
)
#: The original size of an image, and a digest of its downsampled pixels.
type ImageKey = tuple[tuple[int, int], bytes]


@dataclass(frozen=True, slots=True)
class TeachingExample:
    """A downsampled frame with its marks.

    Attributes:
        frame: The marked frame.
        previous_frame: The frame before it, for the motion cue, or None.
        marks: The marks, in pixels of the original frame. A negative example has none.
    """

    frame: Frame
    previous_frame: Frame | None
    marks: tuple[ValidatedMark, ...]

    def compute_image_key(self) -> ImageKey:
        """Return a key that is equal for examples with identical images."""
        return self.frame.size, hashlib.sha256(self.frame.image.tobytes()).digest()

    @classmethod
    def from_tuple(cls, example: ExampleTuple, *, is_rgb: bool) -> TeachingExample:
        """Validate and downsample `example`, whose arrays are RGB if `is_rgb`, and else BGR.

        Raises `ImageError` if the tuple, a frame or a mark is invalid.
        """
        try:
            if len(example) == 3:
                image, coordinates, previous_image = example
            else:
                image, coordinates = example
                previous_image = None
            frame = DownsampledFrame(image, is_rgb)
            marks = tuple(ValidatedMark.from_coordinates(mark, frame.size) for mark in coordinates)
        except ImageError:
            raise
        except TypeError, ValueError:
            raise ImageError(
                "Each example must be (frame, marks), and each mark (x, y), "
                f"(x, y, width, height) or a NotThis; got {reprlib.repr(example)}"
            ) from None
        if isinstance(previous_image, list | tuple):
            previous_image = previous_image[-1] if previous_image else None
        if previous_image is None:
            return cls(frame, None, marks)
        return cls(frame, DownsampledFrame(cast(ImageLike, previous_image), is_rgb), marks)


def validate_examples(
    examples: Iterable[ExampleTuple], is_rgb: bool
) -> tuple[TeachingExample, ...]:
    """Convert `examples`. Their arrays are RGB if `is_rgb`, and else BGR.

    Raises `ImageError` if an example is invalid, or if there is none.
    """
    if not isinstance(examples, Iterable):
        raise ImageError(
            f"teach takes a list of examples, each (frame, marks), not {reprlib.repr(examples)}"
        )
    converted = tuple(TeachingExample.from_tuple(example, is_rgb=is_rgb) for example in examples)
    if not converted:
        raise ImageError("examples is empty, so there are no marks to teach from")
    return converted


def merge_examples(examples: Iterable[TeachingExample]) -> dict[ImageKey, TeachingExample]:
    """Merge the `examples` that have identical images, so that each image counts once."""
    examples_by_image: dict[ImageKey, TeachingExample] = {}
    for example in examples:
        key = example.compute_image_key()
        earlier_marks = examples_by_image[key].marks if key in examples_by_image else ()
        examples_by_image[key] = replace(example, marks=earlier_marks + example.marks)
    return examples_by_image

"""Compile or load the Numba kernels ahead of their first use."""

from typing import TYPE_CHECKING

import numpy as np

from foveate.frame import DEFAULT_FRAME_DURATION_SECONDS, Frame
from foveate.model.cues.likeness.cue import Likeness
lazy from foveate.adaptation.rule import compute_discriminative_contributions

if TYPE_CHECKING:  # `Attention.prepare` calls this module.
    from foveate.attention import Attention

_SECOND_FRAME_SECONDS = 0.2  # over the interval between the tracker's keyframes
_DRAWING_SIZE = (480, 480)  # pixels: large enough for the legend and the pie charts


def warm_up_kernels(attention: Attention, *, interactive: bool = False) -> None:
    """Process synthetic frames, which compiles the kernels that a model's settings need.

    Args:
        attention: A disposable model with those settings. Its tracks and weights are modified.
        interactive: Whether to compile the kernels of drawing, inspection and teaching too, so
            that a user's first click does not stall playback.
    """
    image = np.zeros((64, 64, 3), np.uint8)
    image[8:24, 8:24] = 255
    square_centre = (16, 16)
    cue_names = attention.settings.cues
    frame = Frame(image, inputs=dict.fromkeys(cue_names, image[..., 0]))
    if Likeness.name in cue_names:
        attention.teach([(frame, [square_centre])])
    attention.process(frame)
    # Some kernels run only when there are previous frames, or a previous keyframe.
    attention.process(frame, time=_SECOND_FRAME_SECONDS)
    result = attention.process(frame, time=_SECOND_FRAME_SECONDS + DEFAULT_FRAME_DURATION_SECONDS)
    # A letterbox is inpainted, as ignored areas are. A video's channels are separate planes.
    planes = np.zeros((3, *image.shape[:2]), np.uint8)
    planes[:, 8:-8] = 128
    attention.look(Frame(np.moveaxis(planes, 0, -1), inputs=frame.inputs))
    if attention.settings.adaptation == "robust":
        # A stream needs this only after transient peaks have dominated it for about a second.
        weights = attention.weights
        compute_discriminative_contributions(weights.hierarchy, weights.values, weights.values)
    if interactive:
        result.draw(image, "heat", size=_DRAWING_SIZE)
        result.outline(result.spots[0])
        result.explain(*square_centre)
        result.maps()
        attention.teach([(frame, [square_centre], frame)])

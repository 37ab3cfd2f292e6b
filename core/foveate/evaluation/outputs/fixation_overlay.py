"""Drawing fixations over the saliency overlay, to verify that a table aligns with its stimuli."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from foveate import media
from foveate.evaluation.dataset import FrameSample, Stimulus
from foveate.evaluation.predictors import Prediction
from foveate.frame import Image
from foveate.io.write_errors import wrap_write_errors

#: BGR.
_DOT_COLOUR = (255, 255, 80)
_OUTLINE_COLOUR = (20, 20, 20)
#: A dot's radius is the frame's longer side divided by this, and at least the minimum.
_SIDE_TO_RADIUS_RATIO = 200
_MIN_RADIUS_PIXELS = 2


@contextmanager
def open_fixation_overlay_writer(
    path: Path, stimulus: Stimulus
) -> Iterator[Callable[[FrameSample, Prediction], None]]:
    """Yield a function that draws a scored frame of `stimulus` and writes it to `path`.

    An image gives a PNG, and a video an MP4. That suffix is appended if `path` has another.
    """
    is_image = stimulus.frame_count == 1
    suffix = ".png" if is_image else ".mp4"
    if path.suffix != suffix:
        path = path.with_name(path.name + suffix)
    with wrap_write_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    if is_image:
        yield lambda sample, prediction: media.write_image(
            path, _draw_fixations(stimulus, sample, prediction)
        )
        return
    with media.VideoWriter(path) as video:
        yield lambda sample, prediction: video.write(
            _draw_fixations(stimulus, sample, prediction), sample.frame.time
        )


def _draw_fixations(stimulus: Stimulus, sample: FrameSample, prediction: Prediction) -> Image:
    frame = sample.frame
    image = prediction.result.draw(frame, "heat") if prediction.result else frame.image.copy()
    radius = max(_MIN_RADIUS_PIXELS, round(max(frame.size) / _SIDE_TO_RADIUS_RATIO))
    # From fractions of the frame to pixels, whose origin is the first pixel's centre.
    centres = np.rint(stimulus.fixations.points[sample.rows] * frame.size - 0.5).astype(int)
    for x, y in centres:
        cv2.circle(image, (x, y), radius + 1, _OUTLINE_COLOUR, cv2.FILLED, cv2.LINE_AA)
        cv2.circle(image, (x, y), radius, _DOT_COLOUR, cv2.FILLED, cv2.LINE_AA)
    return image

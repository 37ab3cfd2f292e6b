"""A tiny gaze data set: two 200x100 images with a red disc each, and a clip of 20 frames."""

import cv2
import numpy as np

from tests.support.synthetic_video import make_scene_images, write_video

#: (x, y) in pixels, by image name.
DISC_CENTRES = {"a.png": (50, 30), "b.png": (150, 70)}
#: Two viewers, each with two fixations on each disc.
DISC_FIXATIONS_CSV = "image,subject,index,x,y\n" + "".join(
    f"{name},{viewer},0,{x},{y}\n{name},{viewer},1,{x + 1},{y}\n"
    for name, (x, y) in DISC_CENTRES.items()
    for viewer in ("ann", "bo")
)


def write_gaze_dataset(directory, table=DISC_FIXATIONS_CSV, *, with_clip=False):
    """Write the images, the text `table` and, if `with_clip`, clip.mp4. Return `directory`."""
    stimuli_directory = directory / "stimuli"
    stimuli_directory.mkdir(parents=True, exist_ok=True)
    for name, centre in DISC_CENTRES.items():
        image = np.full((100, 200, 3), 110, np.uint8)
        cv2.circle(image, centre, 6, (0, 0, 255), cv2.FILLED)
        (stimuli_directory / name).write_bytes(cv2.imencode(".png", image)[1])
    if with_clip:
        write_video(stimuli_directory / "clip.mp4", make_scene_images(20))
    (directory / "fixations.csv").write_text(table, encoding="utf-8")
    return directory

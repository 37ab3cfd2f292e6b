"""Pack the training images and their fixations into one file.

Training then needs neither foveate nor the data sets, so it can run on any machine with a GPU.
"""

from collections.abc import Iterator
from typing import NamedTuple

import click
import cv2
import numpy as np
from numpy.typing import NDArray

from foveate import Frame, open_source
from foveate.evaluation.metrics import FloatArray
from foveate.model.cues.objects.tiling import compute_window_layout
from scripts.support.datasets import (
    TRAINING_SETS,
    list_data_files,
    load_gaze_dataset,
    select_held_out_stimuli,
)

IMAGE_SIZE = (512, 384)  # (width, height) in pixels
JPEG_QUALITY_BY_CATEGORY = {"pictures": 85, "snapshots": 85, "clips": 80, "unlabelled": 75}
FRAMES_PER_LABELLED_CLIP = 24
FRAMES_PER_UNLABELLED_CLIP = 10


class PackedImage(NamedTuple):
    """One training image."""

    category: str  # a key of `JPEG_QUALITY_BY_CATEGORY`
    jpeg: NDArray[np.uint8]  # the image at `IMAGE_SIZE`
    input_size: tuple[int, int]  # the (width, height) to which foveate scales it for the network
    points: FloatArray  # (n, 2): the fixations' x and y, from -1 to 1
    stimulus_name: str = ""
    is_held_out: bool = False


def pack_frame(frame: Frame, category: str, points: FloatArray) -> PackedImage:
    """Resize and encode `frame` for `category`, with its fixation `points`, from 0 to 1."""
    image = cv2.resize(frame.image, IMAGE_SIZE, interpolation=cv2.INTER_AREA)
    quality = JPEG_QUALITY_BY_CATEGORY[category]
    _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    input_size = compute_window_layout(frame.size).scaled_size
    return PackedImage(category, jpeg, input_size, points * 2 - 1)


def generate_labelled_images() -> Iterator[PackedImage]:
    """Yield every image of the training sets, and evenly spaced frames of their clips."""
    for category, dataset_name in TRAINING_SETS.items():
        dataset = load_gaze_dataset(dataset_name)
        held_out_paths = {stimulus.path for stimulus in select_held_out_stimuli(dataset)}
        for stimulus in dataset.stimuli:
            step = max(1, stimulus.frame_count // FRAMES_PER_LABELLED_CLIP)
            for frame, rows in stimulus.iter_frame_samples(every=1):
                if len(rows) and frame.index % step == step // 2:
                    yield pack_frame(frame, category, stimulus.fixations.points[rows])._replace(
                        stimulus_name=stimulus.path.name,
                        is_held_out=stimulus.path in held_out_paths,
                    )


def generate_unlabelled_images() -> Iterator[PackedImage]:
    """Yield the photographs and video frames that have no fixations, for the teacher to label."""
    for path in list_data_files("corpus") + list_data_files("video"):
        with open_source(path) as source:
            step = max(1, (source.frame_count or 0) // FRAMES_PER_UNLABELLED_CLIP)
            for frame in source.frames(step // 2, every=step):
                yield pack_frame(frame, "unlabelled", np.empty((0, 2)))


@click.command(help=__doc__)
@click.argument("output_path", metavar="FILE.npz", type=click.Path(dir_okay=False))
def main(output_path: str) -> None:
    """Write every training image to `output_path`, as the arrays that `PackedDataset` reads."""
    images = [*generate_labelled_images(), *generate_unlabelled_images()]
    max_point_count = max(len(image.points) for image in images)
    padded_points = np.full((len(images), max_point_count, 2), np.nan, np.float32)
    for index, image in enumerate(images):
        padded_points[index, : len(image.points)] = image.points
    np.savez_compressed(
        output_path,
        jpegs=np.concatenate([image.jpeg for image in images]),
        ends=np.cumsum([len(image.jpeg) for image in images]),
        points=padded_points,
        kinds=[image.category for image in images],
        groups=[image.stimulus_name for image in images],
        held_out=[image.is_held_out for image in images],
        input_sizes=[image.input_size for image in images],
    )


if __name__ == "__main__":
    main()

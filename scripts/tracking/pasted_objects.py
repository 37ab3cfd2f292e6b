"""Synthetic clips in which objects cut from photographs cross another photograph.

The objects are animals, vehicles and other subjects of any shape, so these clips complement the
annotated sequences, which show only pedestrians.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.frame import Image
from foveate.kernels.grid import Float64Array
from scripts.support.datasets import MASK_THRESHOLD, list_data_files, read_dataset_image
from scripts.support.synthetic_scenes import SCENE_SIZE, add_noise

FRAME_RATE = 25
_SPEED_RANGE = (1.5, 4.0)  # pixels per frame
_PAN_SPEED = 2  # pixels per frame
_STOP_FRAME_COUNT = 20  # Each object stops once, for this long.


class PastedClip(NamedTuple):
    """A clip and its ground truth.

    Attributes:
        frames: The BGR frames.
        ground_truth: Each frame's rows of (id, left, top, width, height).
        id_maps: Shape (frames, height, width): the id of each pixel's object, or 0.
    """

    frames: list[Image]
    ground_truth: list[Float64Array]
    id_maps: NDArray[np.uint8]


def render_pasted_objects(
    split: str,
    seed: int,
    *,
    is_panning: bool,
    frame_count: int = 125,
    object_count: int = 3,
    long_side_range: tuple[int, int] = (40, 130),
) -> PastedClip:
    """Return one clip.

    Args:
        split: The set of `objects` to cut from: "train" or "test".
        seed: Selects the photographs, the sizes and the paths.
        is_panning: Whether the camera pans.
        frame_count: The clip's length, which exceeds `FRAME_RATE`.
        object_count: The number of objects.
        long_side_range: The range of an object's longer side, in pixels.
    """
    rng = np.random.default_rng(seed)
    width, height = SCENE_SIZE
    backgrounds = list_data_files("corpus")
    background = read_dataset_image(backgrounds[rng.integers(len(backgrounds))])
    background = cv2.resize(background, (width + _PAN_SPEED * frame_count, height))
    offsets = np.arange(frame_count) * (_PAN_SPEED if is_panning else 0)
    frames = [background[:, offset : offset + width].copy() for offset in offsets]
    rows: list[list[tuple[int, ...]]] = [[] for _ in frames]
    id_maps = np.zeros((frame_count, height, width), np.uint8)

    for object_id in range(1, object_count + 1):
        pixels, mask = _cut_object(split, long_side_range, rng)
        size = np.array(mask.shape[::-1])
        limits = np.array(SCENE_SIZE) - size
        velocity = rng.uniform(*_SPEED_RANGE) * np.array([rng.choice([-1, 1]), rng.normal(0, 0.3)])
        steps = np.tile(velocity, (frame_count, 1))
        stop_index = rng.integers(FRAME_RATE, frame_count)
        steps[stop_index : stop_index + _STOP_FRAME_COUNT] = 0
        path = rng.uniform(0, limits) + steps.cumsum(axis=0)
        path[:, 0] -= offsets
        reflected_path = limits - np.abs(path % (2 * limits) - limits)
        for frame, id_map, frame_rows, (left, top) in zip(
            frames, id_maps, rows, reflected_path.astype(int), strict=True
        ):
            region = np.s_[top : top + size[1], left : left + size[0]]
            frame[region][mask] = pixels[mask]
            id_map[region][mask] = object_id
            frame_rows.append((object_id, left, top, *size))
    noisy_frames = [add_noise(frame, 2, index) for index, frame in enumerate(frames)]
    return PastedClip(noisy_frames, [np.array(frame_rows, float) for frame_rows in rows], id_maps)


def _cut_object(
    split: str, long_side_range: tuple[int, int], rng: np.random.Generator
) -> tuple[Image, np.ndarray]:
    """Return the pixels and the boolean mask of a random object, cropped and scaled."""
    image_paths = list_data_files("objects", split, "images")
    index = rng.integers(len(image_paths))
    mask_path = list_data_files("objects", split, "masks")[index]
    mask = read_dataset_image(mask_path, cv2.IMREAD_GRAYSCALE)
    left, top, width, height = cv2.boundingRect((mask > MASK_THRESHOLD).view(np.uint8))
    scale = rng.uniform(*long_side_range) / max(width, height)
    pixels, mask = (
        cv2.resize(
            image[top : top + height, left : left + width],
            None,
            fx=scale,
            fy=scale,
            interpolation=cv2.INTER_AREA,
        )
        for image in (read_dataset_image(image_paths[index]), mask)
    )
    return pixels, mask > MASK_THRESHOLD

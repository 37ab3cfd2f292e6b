"""The training examples of `scripts.fit_segmentation`: spots on objects whose extent is known."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate import Attention, Result, Spot
from foveate.frame import Image
from foveate.kernels.grid import BoolArray, rescale_points
from foveate.model.segmentation import (
    MotionBox,
    SpotSegmenter,
    compute_box_outline,
    find_motion_box,
    rasterize_contour,
)
from foveate.model.window import Window
from foveate.settings import BUILT_IN_PROFILES
from scripts.support.datasets import DATA_DIRECTORY
from scripts.tracking import pasted_objects
from scripts.tracking.objects import TRAINING_SEQUENCE_NAMES, read_sequence
from scripts.trials import composites
from scripts.trials.photographs import MaskedImage, read_masked_images
from scripts.trials.targets import read_targets

_MAX_SPOTS_PER_OBJECT = 2
# Each photograph is analysed by `classic`, by one of these, and by `classic` after augmentation.
_SECOND_PROFILES = ("gaze", "paper", "live", "paper")
_AUGMENTATION_COUNT = 3
_MAX_CROP_FRACTION = 0.15  # of each side
_PASTED_SIDE_RANGE = (25, 130)  # pixels
_SYNTHETIC_IMAGE_COUNT = 400  # of each type

_CLIP_PROFILES = ("classic", "live")
_ANNOTATED_CLIP_SAMPLE_COUNT = 60  # frames of each clip
_PASTED_CLIP_COUNT = 150
_SHAPE_CLIP_COUNT = 180
_RENDERED_CLIP_FRAME_COUNT = 40
_RENDERED_CLIP_SAMPLE_COUNT = 4
# The object count, and the range of their longer side in pixels. The clips use these in turn.
_PASTED_CLIP_LAYOUTS = ((5, (25, 110)), (14, (50, 150)), (2, (100, 300)))

# A spot on no annotated object is labelled as foreground within the first distance, and as
# background beyond the second, in spot radii. Without such examples, a weak spot on scenery would
# be expected to lie on a large object.
_UNANNOTATED_RADIUS_RANGE = (0.8, 2.5)


class Example(NamedTuple):
    """A spot on an object.

    Attributes:
        source: The type of its image.
        name: Identifies its photograph or clip within `source`.
        segmenter: The segmenter of the spot.
        motion_box: The box of the moving track that contains the spot, if there is one.
        coverage: The fraction of each grid cell that the object covers, or NaN if unknown.
        frame_size: The frame's (width, height) in pixels.
    """

    source: str
    name: str | int
    segmenter: SpotSegmenter
    motion_box: MotionBox | None
    coverage: NDArray[Any]
    frame_size: tuple[int, int]


def build_example(
    source: str, name: str | int, result: Result, spot: Spot, coverage: NDArray[Any]
) -> Example:
    """Return the example of `spot` in `result`, with that `source`, `name` and `coverage`."""
    frame = result._preprocessed_frame
    segmenter = SpotSegmenter(frame, result.saliency, spot.x, spot.y, spot.radius)
    motion_box = find_motion_box(result._motion_boxes, spot.x, spot.y)
    return Example(source, name, segmenter, motion_box, coverage, frame.size)


def select_examples(
    source: str, name: str | int, result: Result, masks: Sequence[BoolArray]
) -> Iterator[Example]:
    """Yield examples of `source` and `name` for the first spots of `result` on each of `masks`."""
    grid_size = result._preprocessed_frame.grid.size
    for mask in masks:
        spots = [spot for spot in result.spots if mask[round(spot.y), round(spot.x)]]
        for spot in spots[:_MAX_SPOTS_PER_OBJECT]:
            coverage = cv2.resize(mask.astype(np.float32), grid_size, interpolation=cv2.INTER_AREA)
            yield build_example(source, name, result, spot, coverage)


def select_unannotated_example(
    name: str | int, result: Result, masks: Sequence[BoolArray], rng: np.random.Generator
) -> Iterator[Example]:
    """Yield at most one example of `name`: a spot of `result` far from `masks`, chosen by `rng`."""
    if not result.spots:
        return
    spot = result.spots[rng.integers(len(result.spots))]
    centre = np.array((spot.x, spot.y))
    left, top = np.maximum(centre - spot.radius, 0).astype(int)
    right, bottom = (centre + spot.radius + 1).astype(int)
    if any(mask[top:bottom, left:right].any() for mask in masks):
        return
    grid = result._preprocessed_frame.grid
    cells = np.dstack(np.meshgrid(np.arange(grid.width), np.arange(grid.height)))
    offsets = rescale_points(cells, grid.size, result.size) - centre
    distances = np.linalg.norm(offsets, axis=2) / spot.radius
    inner_radius, outer_radius = _UNANNOTATED_RADIUS_RANGE
    coverage = np.select([distances < inner_radius, distances > outer_radius], [1, 0], np.nan)
    yield build_example("unannotated", name, result, spot, coverage.astype(np.float32))


def augment_photograph(photograph: MaskedImage, rng: np.random.Generator) -> MaskedImage:
    """Return `photograph` with a crop, a channel order and a gamma that `rng` draws."""
    image, mask = photograph
    top, left, bottom, right = rng.uniform(0, _MAX_CROP_FRACTION, 4) * (2 * mask.shape)
    region = np.s_[int(top) : -1 - int(bottom), int(left) : -1 - int(right)]
    levels = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    return levels.astype(np.uint8)[image[region][..., rng.permutation(3)]], mask[region]


def collect_image_examples() -> Iterator[Example]:
    """Yield the examples from photographs, pasted objects and synthetic scenes."""
    rng = np.random.default_rng(0)
    models = {profile: Attention(profile) for profile in BUILT_IN_PROFILES}
    for index, photograph in enumerate(read_masked_images("train")):
        variants = [
            ("classic", photograph),
            (_SECOND_PROFILES[index % len(_SECOND_PROFILES)], photograph),
            *(("classic", augment_photograph(photograph, rng)) for _ in range(_AUGMENTATION_COUNT)),
        ]
        for profile, (image, mask) in variants:
            result = models[profile].look(image)
            yield from select_unannotated_example(index, result, [mask], rng)
            for rank, example in enumerate(select_examples("photograph", index, result, [mask])):
                yield example._replace(source="photograph, later spot") if rank else example
        background = composites.read_random_background(rng)
        side = rng.uniform(*_PASTED_SIDE_RANGE)
        image, mask = composites.paste_object(photograph, background, side, 0, rng)
        yield from select_examples("pasted", index, models["classic"].look(image), [mask])
    for index in range(_SYNTHETIC_IMAGE_COUNT):
        image, masks = composites.draw_row_of_objects(rng)
        yield from select_examples("row", index, models["classic"].look(image), masks)
        image, masks = composites.draw_random_shapes(rng)
        yield from select_examples("shape", index, models["classic"].look(image), masks)


def sample_clip_results(
    frames: Sequence[Image], frame_rate: float | None, sample_count: int
) -> Iterator[tuple[int, Result]]:
    """Yield the index and the result of `sample_count` of `frames`, for each clip profile.

    `frame_rate` is per second, or None if `frames` are unrelated photographs.
    """
    indices = set(np.linspace(len(frames) - 1, 0, sample_count, endpoint=False).astype(int))
    for profile in _CLIP_PROFILES:
        attention = Attention(profile)
        for index, frame in enumerate(frames):
            if frame_rate is None:
                result = attention.look(frame)
            else:
                result = attention.process(frame, index / frame_rate)
            if index in indices:
                yield index, result


def rasterize_boxes(boxes: NDArray[Any], size: tuple[int, int]) -> list[BoolArray]:
    """Return a rounded mask of `size` for each row (left, top, width, height) of `boxes`."""
    return [rasterize_contour(compute_box_outline(Window.from_box(*box)), size) for box in boxes]


def collect_annotated_clip_examples() -> Iterator[Example]:
    """Yield the examples from the clips and photographs that have annotated boxes."""
    rng = np.random.default_rng(0)
    sample_count = _ANNOTATED_CLIP_SAMPLE_COUNT
    for target in read_targets(DATA_DIRECTORY / "targets" / "train"):
        for index, result in sample_clip_results(target.images, target.frame_rate, sample_count):
            masks = rasterize_boxes(target.boxes.get(index, np.empty((0, 4))), result.size)
            yield from select_examples("target", target.name, result, masks)
    for name in TRAINING_SEQUENCE_NAMES:
        frames, ground_truth, frame_rate = read_sequence(name)
        for index, result in sample_clip_results(frames, frame_rate, sample_count):
            masks = rasterize_boxes(ground_truth[index][:, 1:], result.size)
            yield from select_examples("crowd", name, result, masks)
            yield from select_unannotated_example(name, result, masks, rng)


def select_rendered_clip_examples(
    source: str, name: int, frames: Sequence[Image], id_maps: NDArray[np.uint8]
) -> Iterator[Example]:
    """Yield examples of `source` and `name` from `frames`, whose labels are `id_maps`."""
    sample_count = _RENDERED_CLIP_SAMPLE_COUNT
    for index, result in sample_clip_results(frames, pasted_objects.FRAME_RATE, sample_count):
        masks = [id_maps[index] == object_id for object_id in range(1, id_maps[index].max() + 1)]
        yield from select_examples(source, name, result, masks)


def collect_rendered_clip_examples() -> Iterator[Example]:
    """Yield the examples from clips of moving shapes, and of pasted objects."""
    rng = np.random.default_rng(0)
    scene_generators = (composites.draw_random_shapes, composites.draw_row_of_objects)
    for index in range(_SHAPE_CLIP_COUNT):
        image, masks = scene_generators[index % 2](rng)
        backgrounds = [draw_scene(rng)[0] for draw_scene in scene_generators]
        backgrounds.append(composites.read_random_background(rng))
        background = backgrounds[index % len(backgrounds)]
        frames, id_maps = composites.move_objects(
            image, masks, background, _RENDERED_CLIP_FRAME_COUNT, rng
        )
        yield from select_rendered_clip_examples("shape clip", index, frames, id_maps)
    for seed in range(_PASTED_CLIP_COUNT):
        object_count, side_range = _PASTED_CLIP_LAYOUTS[seed % len(_PASTED_CLIP_LAYOUTS)]
        clip = pasted_objects.render_pasted_objects(
            "train",
            seed,
            is_panning=seed % 2 == 1,
            frame_count=_RENDERED_CLIP_FRAME_COUNT,
            object_count=object_count,
            long_side_range=side_range,
        )
        yield from select_rendered_clip_examples("pasted clip", seed, clip.frames, clip.id_maps)


def collect_examples() -> list[Example]:
    """Return the examples of all sources."""
    return [
        *collect_image_examples(),
        *collect_annotated_clip_examples(),
        *collect_rendered_clip_examples(),
    ]

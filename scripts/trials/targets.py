"""Teaching on real clips and photographs with ground-truth boxes, against two baselines.

A model is taught with a few clicks on a target, and scored on the images that follow.
"""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike, NDArray

from foveate import Attention, Result, open_source
from foveate.frame import Image
from scripts.support.datasets import read_dataset_image
from scripts.tracking.metrics import compute_iou_matrix

TRAINING_IMAGE_COUNT = 5
MAX_TEST_IMAGE_COUNT = 40
SMALL_TARGET_AREA_FRACTION = 0.05  # of the image's area
PATCH_SIZE = 33  # pixels: the side of the square that the baselines crop at a click

_BINS_PER_CHANNEL = 16  # of the back-projection's colour histogram
_HISTOGRAM_EPSILON = 1e-3  # added to the divisor of the ratio histogram
_BACK_PROJECTION_BLUR_SIZE = (17, 17)  # pixels


@dataclass(frozen=True)
class Target:
    """The images of one target, with its ground truth.

    Attributes:
        name: The name of its directory.
        images: BGR photographs, or every frame of a clip.
        boxes: By the index of each image that shows the target, an array (n, 4) of x, y, width
            and height in pixels, with the largest box first.
        frame_rate: Frames per second; None for photographs.
    """

    name: str
    images: list[Image]
    boxes: dict[int, NDArray[np.float64]]
    frame_rate: float | None

    @property
    def training_indices(self) -> list[int]:
        """Five frames evenly spaced over a clip's first fifth, or the first five photographs."""
        annotated = sorted(self.boxes)
        candidate_count = len(annotated) // 5 + 1 if self.frame_rate else TRAINING_IMAGE_COUNT
        return _sample_evenly(annotated[:candidate_count], TRAINING_IMAGE_COUNT)

    @property
    def held_out_indices(self) -> list[int]:
        """Every annotated image after the last training image."""
        last_training_index = self.training_indices[-1]
        return [index for index in sorted(self.boxes) if index > last_training_index]

    @property
    def test_indices(self) -> list[int]:
        """The evenly spaced held-out images on which hits are counted."""
        return _sample_evenly(self.held_out_indices, MAX_TEST_IMAGE_COUNT)

    @property
    def is_small(self) -> bool:
        """Whether the median area of the largest box is under `SMALL_TARGET_AREA_FRACTION`."""
        area_fractions = [
            boxes[0, 2:].prod() / self.images[index][..., 0].size
            for index, boxes in self.boxes.items()
        ]
        return bool(np.median(area_fractions) < SMALL_TARGET_AREA_FRACTION)

    def simulate_clicks(
        self, click_count: int, click_error: float
    ) -> dict[int, NDArray[np.float64]]:
        """Return an (x, y) click for each of the first `click_count` training images, by index.

        A click is at the centre of the largest box, plus a uniform random offset of up to
        `click_error` times the box's width and height.
        """
        offsets = np.random.default_rng(0).uniform(-click_error, click_error, (click_count, 2))
        clicks = {}
        for index, offset in zip(self.training_indices, offsets, strict=False):
            corner, size = self.boxes[index][0].reshape(2, 2)
            clicks[index] = corner + size * (0.5 + offset)
        return clicks

    def contains_point(self, index: int, x: float, y: float) -> bool:
        """Return whether (`x`, `y`) is inside a box of the image at `index`."""
        corners = self.boxes[index][:, :2]
        sizes = self.boxes[index][:, 2:]
        is_within_axis = (corners <= (x, y)) & (corners + sizes >= (x, y))
        return bool(is_within_axis.all(axis=1).any())


class Score(NamedTuple):
    """A method's score on one target, or its average. A value that does not apply is NaN."""

    hit_rate: float  # the fraction of test images in which the first spot is inside a box
    small_target_hit_rate: float  # `hit_rate` if the target is small
    box_iou: float = np.nan  # the mean IoU of the first spot's box, over the hits
    id_switch_rate: float = np.nan  # per second
    seconds: float = np.nan  # the duration over which id switches were counted


def _sample_evenly(indices: list[int], max_count: int) -> list[int]:
    positions = np.linspace(0, len(indices) - 1, min(max_count, len(indices)))
    return [indices[round(position)] for position in positions]


def read_target(directory: Path) -> Target:
    """Read `directory`, which holds boxes.csv and either images/ or video.mp4."""
    image_paths = sorted(directory.glob("images/*"))
    if image_paths:
        images = [read_dataset_image(path) for path in image_paths]
        frame_rate = None
    else:
        with open_source(directory / "video.mp4") as source:
            images = [frame.image for frame in source]
            frame_rate = source.rate

    file_names = [path.name for path in image_paths]
    boxes_by_index = defaultdict(list)
    with (directory / "boxes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            index = file_names.index(row["image"]) if image_paths else int(row["frame"])
            boxes_by_index[index].append([float(row[key]) for key in ("x", "y", "width", "height")])
    sorted_boxes = {
        index: np.array(sorted(boxes, key=lambda box: box[2] * box[3], reverse=True))
        for index, boxes in boxes_by_index.items()
    }
    return Target(directory.name, images, sorted_boxes, frame_rate)


def read_targets(directory: Path) -> Iterator[Target]:
    """Read the subdirectories of `directory` lazily, since a target holds all of its frames."""
    return map(read_target, sorted(directory.iterdir()))


def average_scores(scores: Sequence[Score]) -> Score:
    """Average each field over the `scores` that have it. Id switches are weighted by duration."""
    # Shape (fields of `Score`, scores), with NaN masked out.
    columns = np.ma.masked_invalid(scores).T
    hit_rates, small_target_hit_rates, box_ious, id_switch_rates, durations = columns
    total_seconds = durations.sum()
    averages = (
        hit_rates.mean(),
        small_target_hit_rates.mean(),
        box_ious.mean(),
        (id_switch_rates * durations).sum() / total_seconds,
        total_seconds,
    )
    return Score._make(float(np.ma.filled(average, np.nan)) for average in averages)


def compute_max_iou(box: ArrayLike, boxes: NDArray[np.float64]) -> float:
    """Return the highest intersection over union of `box` with any row of `boxes`.

    A box is (x, y, width, height).
    """
    return float(compute_iou_matrix(np.array([box], float), boxes).max())


def _score_hit_count(target: Target, hit_count: int) -> Score:
    hit_rate = hit_count / len(target.test_indices)
    return Score(hit_rate, hit_rate if target.is_small else np.nan)


def teach_target(
    attention: Attention,
    target: Target,
    click_count: int = TRAINING_IMAGE_COUNT,
    click_error: float = 0,
) -> Attention:
    """Teach `target` to `attention`, and return `attention`.

    `click_count` and `click_error` are those of `Target.simulate_clicks`.
    """
    clicks = target.simulate_clicks(click_count, click_error)
    attention.teach(_make_example(target, index, click) for index, click in clicks.items())
    return attention


def teach_target_boxes(attention: Attention, target: Target) -> Attention:
    """Teach `attention` the largest box of each training image of `target`, and return it."""
    attention.teach(
        _make_example(target, index, target.boxes[index][0]) for index in target.training_indices
    )
    return attention


def _make_example(target: Target, index: int, mark: NDArray[np.float64]) -> Any:
    """Return the example with `mark` on the image at `index`, after its previous frame if any."""
    previous_image = target.images[index - 1] if target.frame_rate and index > 0 else None
    return target.images[index], [mark], previous_image


def process_held_out_images(attention: Attention, target: Target) -> Iterator[tuple[int, Result]]:
    """Yield (image index, result of `attention`) for the held-out images of `target`.

    A clip is played from its last training frame.
    """
    if not target.frame_rate:
        for index in target.test_indices:
            yield index, attention.look(target.images[index])
        return
    attention.restart()
    held_out_indices = set(target.held_out_indices)
    for index in range(target.training_indices[-1], max(held_out_indices) + 1):
        result = attention.process(target.images[index], index / target.frame_rate)
        if index in held_out_indices:
            yield index, result


def score_attention(attention: Attention, target: Target) -> Score:
    """Score `attention` on the held-out images of `target`.

    An id switch is counted when the track that was last on the target is not, and another is.
    """
    test_indices = target.test_indices
    ious = []
    target_track_id = None
    id_switch_count = 0
    for index, result in process_held_out_images(attention, target):
        hits = [spot for spot in result.spots if target.contains_point(index, spot.x, spot.y)]
        if not hits:
            continue
        if target_track_id not in [spot.track_id for spot in hits]:
            if target_track_id is not None:
                id_switch_count += 1
            target_track_id = hits[0].track_id
        if index in test_indices and hits[0] == result.spots[0]:
            ious.append(compute_max_iou(result.box(hits[0]), target.boxes[index]))
    seconds = len(target.held_out_indices) / target.frame_rate if target.frame_rate else np.nan
    return _score_hit_count(target, len(ious))._replace(
        box_iou=float(np.mean(ious)) if ious else np.nan,
        id_switch_rate=id_switch_count / seconds,
        seconds=seconds,
    )


def _crop_clicked_patches(target: Target, click_count: int, click_error: float) -> list[MatLike]:
    return [
        cv2.getRectSubPix(target.images[index], (PATCH_SIZE, PATCH_SIZE), tuple(click))
        for index, click in target.simulate_clicks(click_count, click_error).items()
    ]


def _score_map_peaks(
    target: Target, compute_map: Callable[[Image], MatLike], offset: int = 0
) -> Score:
    """Score the maximum of each test image's map, whose origin is at (`offset`, `offset`)."""
    hit_count = 0
    for index in target.test_indices:
        _, _, _, (x, y) = cv2.minMaxLoc(compute_map(target.images[index]))
        if target.contains_point(index, x + offset, y + offset):
            hit_count += 1
    return _score_hit_count(target, hit_count)


def score_template_matching(
    target: Target, click_count: int = TRAINING_IMAGE_COUNT, click_error: float = 0
) -> Score:
    """Score `cv2.matchTemplate` on `target`: the best correlation with any clicked patch.

    `click_count` and `click_error` are those of `Target.simulate_clicks`.
    """
    patches = _crop_clicked_patches(target, click_count, click_error)

    def compute_correlation_map(image: Image) -> MatLike:
        maps = [cv2.matchTemplate(image, patch, cv2.TM_CCOEFF_NORMED) for patch in patches]
        return np.stack(maps).max(axis=0)

    return _score_map_peaks(target, compute_correlation_map, offset=PATCH_SIZE // 2)


def _compute_colour_bins(image: MatLike) -> NDArray[np.intp]:
    """Return the index of each pixel's bin in the flattened colour histogram."""
    channel_bins = np.moveaxis(image // (256 // _BINS_PER_CHANNEL), 2, 0).astype(np.intp)
    return np.ravel_multi_index(tuple(channel_bins), (_BINS_PER_CHANNEL,) * 3)


def _sum_colour_histograms(images: Sequence[MatLike]) -> NDArray[np.float64]:
    """Return the sum of the images' histograms, each of which is normalized to 1."""
    histogram = np.zeros(_BINS_PER_CHANNEL**3)
    for image in images:
        bins = _compute_colour_bins(image)
        histogram += np.bincount(bins.ravel(), minlength=len(histogram)) / bins.size
    return histogram


def score_back_projection(
    target: Target, click_count: int = TRAINING_IMAGE_COUNT, click_error: float = 0
) -> Score:
    """Score Swain and Ballard's histogram back-projection on `target`.

    The ratio histogram is that of the clicked patches over that of their images. `click_count`
    and `click_error` are those of `Target.simulate_clicks`.
    """
    images = [target.images[index] for index in target.training_indices[:click_count]]
    patches = _crop_clicked_patches(target, click_count, click_error)
    image_histogram = _sum_colour_histograms(images)
    patch_histogram = _sum_colour_histograms(patches)
    ratios = (patch_histogram / (image_histogram + _HISTOGRAM_EPSILON)).astype(np.float32)

    def compute_back_projection(image: Image) -> MatLike:
        return cv2.blur(ratios[_compute_colour_bins(image)], _BACK_PROJECTION_BLUR_SIZE)

    return _score_map_peaks(target, compute_back_projection)

"""Accuracy and robustness of the first spot, on photographs with a salient-object mask."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate import Attention
from foveate.frame import Image
from scripts.support.datasets import MASK_THRESHOLD, list_data_files, read_dataset_image
from scripts.support.synthetic_scenes import add_noise

type MaskedImage = tuple[Image, NDArray[np.bool_]]

# Lines of 2 pixels along the top, bottom, left and right edges.
EDGE_SLICES = (np.s_[:2], np.s_[-2:], np.s_[:, :2], np.s_[:, -2:])
EDGE_DISTANCE_FRACTION = 0.05  # of the longer side: a nearer spot is on the edge
NOISE_SIGMA = 2  # grey levels
JPEG_QUALITY = 95


def read_masked_images(split: str) -> Iterator[MaskedImage]:
    """Yield each BGR image of `split`, "train" or "test", with its (height, width) object mask."""
    image_paths = list_data_files("objects", split, "images")
    mask_paths = list_data_files("objects", split, "masks")
    for image_path, mask_path in zip(image_paths, mask_paths, strict=True):
        mask = read_dataset_image(mask_path, cv2.IMREAD_GRAYSCALE) > MASK_THRESHOLD
        yield read_dataset_image(image_path), mask


def measure_pointing_accuracy(
    attention: Attention, masked_images: Sequence[MaskedImage]
) -> tuple[float, float]:
    """Score the first spot of `attention` on `masked_images`.

    Returns the fraction of images in which it is on the object, and, over those images, the mean
    intersection over union of its mask with the object's.
    """
    ious = []
    for image, true_mask in masked_images:
        result = attention.look(image)
        if not result.spots:
            continue
        first_spot = result.spots[0]
        if true_mask[round(first_spot.y), round(first_spot.x)]:
            mask = result.mask(first_spot)
            ious.append((mask & true_mask).sum() / (mask | true_mask).sum())
    return len(ious) / len(masked_images), float(np.mean(ious))


def measure_noise_sensitivity(attention: Attention, images: Sequence[Image]) -> tuple[float, float]:
    """Measure how noise or JPEG compression of `images` changes `overall` under `attention`.

    `overall` is the maximum of the saliency map. Returns the 95th percentile and the maximum of
    its relative change, where 0.1 is 10%.
    """
    changes = []
    for seed, image in enumerate(images):
        _, jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))
        compressed = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
        assert compressed is not None
        clean_overall = attention.look(image).overall
        for degraded in (add_noise(image, NOISE_SIGMA, seed), compressed):
            changes.append(abs(attention.look(degraded).overall / clean_overall - 1))
    return float(np.percentile(changes, 95)), max(changes)


def measure_edge_distraction_rate(attention: Attention, images: Sequence[Image]) -> float:
    """Return the fraction of `images` in which a black edge attracts the first spot of `attention`.

    Successive images get the line along successive edges.
    """

    def is_first_spot_at_edge(image: Image, edge_index: int) -> bool:
        spot = attention.look(image).spots[0]
        height, width = image.shape[:2]
        edge_distances = (spot.y, height - spot.y, spot.x, width - spot.x)
        return bool(edge_distances[edge_index] < EDGE_DISTANCE_FRACTION * max(width, height))

    distracted_count = 0
    for index, image in enumerate(images):
        edge_index = index % len(EDGE_SLICES)
        image_with_line = image.copy()
        image_with_line[EDGE_SLICES[edge_index]] = 0
        is_at_line = is_first_spot_at_edge(image_with_line, edge_index)
        if is_at_line and not is_first_spot_at_edge(image, edge_index):
            distracted_count += 1
    return distracted_count / len(images)

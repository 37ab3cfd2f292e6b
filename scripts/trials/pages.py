"""Consistency of the `gaze` map between a photograph alone and in a long page or row of them."""

from collections.abc import Sequence
from pathlib import Path

import click
import cv2
import numpy as np

from foveate import Attention
from scripts.support.datasets import list_data_files, read_dataset_image

CONCATENATION_AXES = {"page": 0, "row": 1}
PAGE_COUNT = 5
IMAGES_PER_PAGE = 8
IMAGE_SIZE = (640, 480)  # (width, height) in pixels


def measure_map_correlation(paths: Sequence[Path], axis: int, page_count: int) -> float:
    """Return the mean correlation of an image's saliency map with its section of the page's map.

    Each of `page_count` pages is a random sample of the images at `paths`, concatenated along the
    array `axis`.
    """
    # A centre prior would rightly differ between the two maps.
    attention = Attention("gaze", centre_prior=False)
    correlations = []
    for seed in range(page_count):
        indices = np.random.default_rng(seed).choice(len(paths), IMAGES_PER_PAGE, replace=False)
        images = [cv2.resize(read_dataset_image(paths[index]), IMAGE_SIZE) for index in indices]
        page = np.concatenate(images, axis)
        page_height, page_width = page.shape[:2]
        page_map = cv2.resize(attention.look(page).saliency, (page_width, page_height))
        sections = np.split(page_map, IMAGES_PER_PAGE, axis)
        for image, section in zip(images, sections, strict=True):
            image_map = cv2.resize(attention.look(image).saliency, IMAGE_SIZE)
            correlations.append(np.corrcoef(section.ravel(), image_map.ravel())[0, 1])
    return float(np.mean(correlations))


@click.command()
def main() -> None:
    """Print the correlation for pages and for rows of the photographs of `corpus`."""
    for name, axis in CONCATENATION_AXES.items():
        print(f"{name}: {measure_map_correlation(list_data_files('corpus'), axis, PAGE_COUNT):.2f}")


if __name__ == "__main__":
    main()

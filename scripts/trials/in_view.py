"""Measure `result.in_view` and the taught target's box on `targets/test`, for docs/teaching.md."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path

import click
import cv2
import numpy as np

from foveate import Attention
from foveate.frame import Image
from scripts.support.datasets import DATA_DIRECTORY
from scripts.support.doc_tables import format_markdown_table, update_doc_sections
from scripts.trials import targets

PROFILES = ("classic", "gaze")
NEGATIVE_IMAGE_STEP = 8  # One in this many of a target's test images is used as a negative.
NOISE_SHAPE = (360, 640)  # pixels
NOISE_BLUR_SIGMAS = (0.5, 2, 4, 8, 16)  # pixels
NOISE_SIGMAS = (25, 60)  # grey levels
# An erased box is enlarged by this fraction on each side, and inpainted at this scale.
ERASED_MARGIN = 0.1
INPAINTING_SCALE = 1 / 8
INPAINTING_RADIUS = 2  # pixels at that scale


def make_noise_images(rng: np.random.Generator) -> list[Image]:
    """Return grey and coloured Gaussian noise from `rng`, at each blur and amplitude."""
    images = []
    for blur_sigma, channel_count in product(NOISE_BLUR_SIGMAS, (1, 3)):
        for sigma in NOISE_SIGMAS:
            white_noise = rng.standard_normal((*NOISE_SHAPE, channel_count), np.float32)
            noise = cv2.GaussianBlur(white_noise, (0, 0), blur_sigma)
            images.append((128 + sigma * noise / noise.std()).clip(0, 255).astype(np.uint8))
    return images


def erase_target(target: targets.Target, index: int) -> Image:
    """Return the image of `target` at `index`, with each of its boxes inpainted."""
    image = target.images[index]
    mask = np.zeros(image.shape[:2], np.uint8)
    for corner, size in target.boxes[index].reshape(-1, 2, 2):
        box = np.concatenate([corner - ERASED_MARGIN * size, (1 + 2 * ERASED_MARGIN) * size])
        cv2.rectangle(mask, np.rint(box).astype(int).tolist(), 255, cv2.FILLED)
    small_image, small_mask = (
        cv2.resize(array, None, None, INPAINTING_SCALE, INPAINTING_SCALE, cv2.INTER_AREA)
        for array in (image, mask)
    )
    inpainted = cv2.inpaint(small_image, small_mask, INPAINTING_RADIUS, cv2.INPAINT_TELEA)
    erased = cv2.copyTo(cv2.resize(inpainted, mask.shape[::-1]), mask, image.copy())
    return np.asarray(erased, np.uint8)


def remove_exemplars(attention: Attention) -> Attention:
    """Return a model with only the data of `attention` that a profile of format 2 holds."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "profile.json")
        attention.save_profile(path)
        document = json.loads(path.read_text())
        del document["exemplars"]
        path.write_text(json.dumps(document))
        return Attention(path)


def measure_in_view_rate(attention: Attention, images: Sequence[Image]) -> float:
    """Return the fraction of `images` in which `attention.look` reports its taught target."""
    return float(np.mean([attention.look(image).in_view for image in images]))


def measure_clip(attention: Attention, target: targets.Target) -> tuple[float, ...]:
    """Play the clip `target` through `attention`, and score its held-out frames.

    Returns the first spot's hit rate, the mean IoU of its box, the fraction of frames that are
    `in_view`, and the number of changes of `in_view` per second.
    """
    test_indices = target.test_indices
    hits = []
    ious = []
    decisions = []
    for index, result in targets.process_held_out_images(attention, target):
        decisions.append(result.in_view)
        if index in test_indices:
            spot = result.spots[0]
            hits.append(target.contains_point(index, spot.x, spot.y))
            ious.append(targets.compute_max_iou(result.box(spot), target.boxes[index]))
    assert target.frame_rate
    change_rate = np.mean([first != second for first, second in pairwise(decisions)])
    return tuple(
        map(
            float,
            (np.mean(hits), np.mean(ious), np.mean(decisions), change_rate * target.frame_rate),
        )
    )


@click.command(help=__doc__)
def main() -> None:
    """Teach each test target, score it on its images and on the others', and update the page."""
    image_sets = []
    erased_sets = []
    models = defaultdict(list)
    clip_scores = defaultdict(list)
    for target in targets.read_targets(DATA_DIRECTORY / "targets" / "test"):
        indices = target.test_indices
        image_sets.append([target.images[index] for index in indices])
        erased_sets.append(
            [erase_target(target, index) for index in indices[::NEGATIVE_IMAGE_STEP]]
        )
        for profile in PROFILES:
            attention = targets.teach_target(Attention(profile), target)
            models[f"`{profile}`"].append(attention)
            models[f"`{profile}`, format 2"].append(remove_exemplars(attention))
            if target.frame_rate:
                box_model = targets.teach_target_boxes(Attention(profile), target)
                clip_scores[f"`{profile}`, five boxes"].append(measure_clip(box_model, target))
                clip_scores[f"`{profile}`, five clicks"].append(measure_clip(attention, target))

    noise_images = make_noise_images(np.random.default_rng(1))
    presence_rows = []
    for label, attentions in models.items():
        rates = []
        for positives, erased, attention in zip(image_sets, erased_sets, attentions, strict=True):
            unrelated = []
            for images in image_sets:
                if images is not positives:
                    unrelated += images[::NEGATIVE_IMAGE_STEP]
            groups = (positives, unrelated, noise_images, erased)
            rates.append([measure_in_view_rate(attention, images) for images in groups])
        presence_rows.append((label, *(f"{rate:.1%}" for rate in np.mean(rates, axis=0))))
    presence_header = (
        "`in_view` is true",
        "With the target",
        "Other sets",
        "Noise",
        "Target erased",
    )

    clip_rows = []
    for label, scores in clip_scores.items():
        hit_rate, iou, in_view_rate, change_rate = np.mean(scores, axis=0)
        clip_rows.append(
            (label, f"{hit_rate:.1%}", f"{iou:.2f}", f"{in_view_rate:.1%}", f"{change_rate:.2f}")
        )
    clip_header = ("", "First spot on the target", "Box IoU", "`in_view`", "Toggles per second")
    sections = {
        "in view": format_markdown_table(presence_header, presence_rows),
        "clips": format_markdown_table(clip_header, clip_rows),
    }
    update_doc_sections("teaching.md", sections)


if __name__ == "__main__":
    main()

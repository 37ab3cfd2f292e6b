"""Fit the taught target's verifier and generic box regressor, and write them to the assets.

The targets are those of `targets/train`, objects of `objects/train` pasted on photographs, and
uniform shapes on smooth backgrounds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import click
import cv2
import numpy as np
from numpy.typing import NDArray

from foveate import Attention
from foveate.frame import Image
from foveate.model.cues.likeness.box import GENERIC_MAPS, compute_layout, perturb_box
from foveate.model.cues.likeness.classifier import find_peak
from foveate.model.cues.likeness.cue import compute_likeness_map, find_verifier
from foveate.model.cues.likeness.descriptor import STAGE_SLICE, describe_candidate
from foveate.model.cues.likeness.features import AppearanceFeatures, extract_appearance_features
from foveate.model.cues.likeness.parameters import TARGET_PARAMETERS_PATH, load_target_parameters
from foveate.model.cues.likeness.verifier import TargetVerifier
from foveate.model.inputs import PreprocessedFrame
from foveate.model.pipeline import build_frame_input
from foveate.model.window import Window
from scripts.support.datasets import DATA_DIRECTORY
from scripts.trials import composites, in_view, targets
from scripts.trials.photographs import read_masked_images

PASTED_TARGET_COUNT = 10
SHAPE_TARGET_COUNT = 12
SHAPE_SIDE_RANGE = (15, 70)  # pixels
PASTED_IMAGE_COUNT = 15  # for each target, including the taught images
PASTED_SIDE_RANGE = (50, 130)  # pixels
PASTED_LOG_SCALE_SIGMA = 0.2
PASTED_ANGLE_SIGMA = 10  # degrees
POSITIVE_IMAGE_STEP = 2
ERASED_IMAGE_STEP = 8
CORPUS_IMAGE_COUNT = 100
CORPUS_IMAGES_PER_MODEL = 14
NOISE_IMAGES_PER_MODEL = 10

# The threshold accepts this fraction of the images that are unrelated to a real target.
FALSE_POSITIVE_RATE = 0.02
# The weight of an image in the loss, by its group. Noise should be rejected by a wide margin.
GROUP_WEIGHTS = {
    "positive": 1,
    "unrelated": 1,
    "unrelated to synthetic": 1,
    "erased": 1,
    "noise": 20,
}
LOGISTIC_RIDGE = 2e-3
MIN_VARIANCE = 1e-6  # It keeps the system regular when an input is constant.
NEWTON_ITERATION_COUNT = 14
NOISE_PROTOTYPE_COUNT = 64
BLOBS_PER_NOISE_IMAGE = 60
BOX_RIDGE = 5e-3
PERTURBATIONS_PER_IMAGE = 6


class Sample(NamedTuple):
    """An image after the work that does not depend on teaching.

    Attributes:
        frame: Its grid and network stages.
        features: Its appearance features.
        boxes: The (x, y, width, height) of each instance of its target, one per row.
    """

    frame: PreprocessedFrame
    features: AppearanceFeatures
    boxes: NDArray[Any]


class TaughtTarget(NamedTuple):
    """The verifiers of one target under each way of teaching, and its images.

    Attributes:
        verifiers: Taught by points and by boxes or one point, each without and with the network.
        positives: Held-out images with the target.
        erased: Images of its scene without it.
        is_synthetic: Whether its images are synthetic.
    """

    verifiers: list[TargetVerifier]
    positives: list[Sample]
    erased: list[Sample]
    is_synthetic: bool


def prepare_sample(image: Image, boxes: NDArray[Any] | None = None) -> Sample:
    """Downsample `image` and run the network on it. `boxes` are those of its target, if any."""
    frame_input = build_frame_input(image, False, None, Attention("gaze")._config)
    features = extract_appearance_features(frame_input)
    stages = tuple(features.stages)
    frame = PreprocessedFrame(frame_input.size, frame_input.downsampled, None, {}, stages=stages)
    return Sample(frame, features, np.empty((0, 4)) if boxes is None else boxes)


def make_pasted_targets(rng: np.random.Generator) -> Iterator[targets.Target]:
    """Yield targets whose background changes in all or half of their images, drawn by `rng`."""
    sources = islice(read_masked_images("train"), PASTED_TARGET_COUNT)
    for target_index, source in enumerate(sources):
        side = rng.uniform(*PASTED_SIDE_RANGE)
        first_background = composites.read_random_background(rng)
        images = []
        boxes = {}
        for index in range(PASTED_IMAGE_COUNT):
            background = first_background
            is_taught = index < targets.TRAINING_IMAGE_COUNT
            if target_index % 2 or (index % 2 and not is_taught):
                background = composites.read_random_background(rng)
            scale = np.exp(rng.normal(0, PASTED_LOG_SCALE_SIGMA))
            angle = rng.normal(0, PASTED_ANGLE_SIGMA)
            image, mask = composites.paste_object(source, background, side * scale, angle, rng)
            images.append(image)
            boxes[index] = np.array([cv2.boundingRect(mask.view(np.uint8))], float)
        yield targets.Target(f"pasted {target_index}", images, boxes, None)


def make_shape_targets(rng: np.random.Generator) -> Iterator[targets.Target]:
    """Yield uniform shapes drawn by `rng`. Every third is dark grey, and every third light grey.

    Such a target has no distinctive colour, so that many images contain a rough match.
    """
    for target_index in range(SHAPE_TARGET_COUNT):
        background = composites.draw_smooth_background(rng)
        colours = (rng.uniform(0, 60), rng.uniform(200, 255), composites.sample_colour(rng))
        colour = colours[target_index % len(colours)]
        size = rng.uniform(*SHAPE_SIDE_RANGE, 2)
        images = []
        boxes = {}
        for index in range(PASTED_IMAGE_COUNT):
            centre = rng.uniform(0.15, 0.85, 2) * composites.COMPOSITE_SIZE
            scale = np.exp(rng.normal(0, PASTED_LOG_SCALE_SIGMA))
            mask = composites.draw_shape_mask(
                centre, size * scale, 0, is_round=target_index % 2 == 0
            )
            image = background.copy()
            image[mask] = colour
            images.append(composites.add_sensor_noise(image, rng))
            boxes[index] = np.array([cv2.boundingRect(mask.view(np.uint8))], float)
        yield targets.Target(f"shape {target_index}", images, boxes, None)


def teach_verifiers(target: targets.Target, index: int, *, is_synthetic: bool) -> TaughtTarget:
    """Teach `target` in each way. Its `index` selects boxes or one point as the second way."""
    verifiers = []
    for profile in ("classic", "gaze"):
        five_points = targets.teach_target(Attention(profile), target)
        if index % 3:
            other = targets.teach_target_boxes(Attention(profile), target)
        else:
            other = targets.teach_target(Attention(profile), target, click_count=1)
        verifiers += filter(
            None, (find_verifier(model._config.cues) for model in (five_points, other))
        )
    indices = target.test_indices[:: 1 if is_synthetic else POSITIVE_IMAGE_STEP]
    positives = [prepare_sample(target.images[index], target.boxes[index]) for index in indices]
    erased = [
        prepare_sample(in_view.erase_target(target, index))
        for index in target.test_indices[::ERASED_IMAGE_STEP]
    ]
    return TaughtTarget(verifiers, positives, erased, is_synthetic)


def score_sample(verifier: TargetVerifier, sample: Sample) -> tuple[NDArray[Any], Window | None]:
    """Return the likeness map of `sample` under `verifier`, and any true box at its peak."""
    likeness_map = compute_likeness_map(verifier.classifier, sample.features, sample.frame.grid)
    _, x, y = find_peak(likeness_map, sample.frame.size)
    for left, top, width, height in sample.boxes.tolist():
        if left <= x <= left + width and top <= y <= top + height:
            return likeness_map, Window.from_box(left, top, width, height)
    return likeness_map, None


def collect_evidence(
    taught_targets: Sequence[TaughtTarget], rng: np.random.Generator
) -> dict[str, dict[str, list[list[float]]]]:
    """Return the evidence of `taught_targets` by variant name, then by image group.

    The groups are the keys of `GROUP_WEIGHTS`. A positive counts only if the peak is on the target.
    `rng` samples the negatives.
    """
    corpus = [
        prepare_sample(composites.read_random_background(rng)) for _ in range(CORPUS_IMAGE_COUNT)
    ]
    noise = list(map(prepare_sample, in_view.make_noise_images(rng)))
    evidence_by_variant: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    for taught in taught_targets:
        for verifier in taught.verifiers:
            others = [
                other for other in taught_targets if other is not taught and not other.is_synthetic
            ]
            unrelated = [other.positives[rng.integers(len(other.positives))] for other in others]
            unrelated += [
                corpus[index] for index in rng.permutation(len(corpus))[:CORPUS_IMAGES_PER_MODEL]
            ]
            noise_samples = [
                noise[index] for index in rng.permutation(len(noise))[:NOISE_IMAGES_PER_MODEL]
            ]
            groups = {
                "positive": taught.positives,
                "unrelated to synthetic" if taught.is_synthetic else "unrelated": unrelated,
                "erased": taught.erased,
                "noise": noise_samples,
            }
            format_2_verifier = replace(verifier, exemplar_model=None, network_exemplar_model=None)
            for group, samples in groups.items():
                for sample in samples:
                    likeness_map, true_box = score_sample(verifier, sample)
                    if group == "positive" and true_box is None:
                        continue
                    for variant_verifier in (verifier, format_2_verifier):
                        variant, values, _ = variant_verifier.measure_evidence(
                            sample.frame, likeness_map
                        )
                        evidence_by_variant[variant.name][group].append(values)
    return evidence_by_variant


def fit_verifier_weights(
    evidence: dict[str, list[list[float]]], false_positive_rate: float
) -> NDArray[Any]:
    """Fit a logistic regression to `evidence`, and set its bias to give `false_positive_rate`."""
    inputs = np.vstack([evidence[group] for group in GROUP_WEIGHTS])
    group_sizes = [len(evidence[group]) for group in GROUP_WEIGHTS]
    sample_weights = np.repeat(list(GROUP_WEIGHTS.values()), group_sizes)
    labels = np.arange(len(inputs)) < len(evidence["positive"])
    penalty = LOGISTIC_RIDGE * len(inputs) * np.diag(inputs.var(axis=0) + MIN_VARIANCE)
    weights = np.zeros(inputs.shape[1])
    for _ in range(NEWTON_ITERATION_COUNT):
        probabilities = 0.5 + 0.5 * np.tanh(0.5 * inputs @ weights)
        residuals = sample_weights * (labels - probabilities)
        hessian = (
            inputs.T * sample_weights * probabilities * (1 - probabilities)
        ) @ inputs + penalty
        weights += np.linalg.solve(hessian, inputs.T @ residuals - penalty @ weights)
    weights[-1] -= np.quantile(evidence["unrelated"] @ weights, 1 - false_positive_rate)
    return weights.astype(np.float32)


def fit_generic_box_regressor(
    taught_targets: Sequence[TaughtTarget], rng: np.random.Generator
) -> NDArray[Any]:
    """Fit a ridge regression to boxes of `taught_targets` that `rng` perturbs.

    The examples are mirrored and transposed, so that no orientation of a target is favoured.
    """
    layouts = []
    correction_blocks = []
    for taught in taught_targets:
        for sample in taught.positives:
            verifier = taught.verifiers[rng.integers(len(taught.verifiers))]
            likeness_map, true_box = score_sample(verifier, sample)
            if true_box is not None:
                boxes, box_corrections = perturb_box(true_box, PERTURBATIONS_PER_IMAGE, rng)
                correction_blocks.append(box_corrections)
                for box in boxes:
                    layouts.append(
                        compute_layout(verifier.classifier, sample.frame, likeness_map, box)
                    )
    maps = np.array(layouts)[:, GENERIC_MAPS]
    corrections = np.vstack(correction_blocks)
    maps = np.vstack([maps, maps[..., ::-1], maps[:, :, ::-1], maps[:, :, ::-1, ::-1]])
    signs = [(x_sign, y_sign, 1, 1) for y_sign in (1, -1) for x_sign in (1, -1)]
    corrections = np.vstack([corrections * sign for sign in signs])
    maps = np.vstack([maps, maps.swapaxes(2, 3)])
    corrections = np.vstack([corrections, corrections[:, [1, 0, 3, 2]]])
    inputs = np.column_stack([maps.reshape(len(maps), -1), np.ones(len(maps))])
    gram = inputs.T @ inputs + BOX_RIDGE * len(inputs) * np.eye(inputs.shape[1])
    return np.asarray(np.linalg.solve(gram, inputs.T @ corrections), np.float32)


def fit_noise_prototypes(rng: np.random.Generator) -> NDArray[Any]:
    """Return the k-means centres of the histograms of extreme blobs in noise drawn by `rng`."""
    histograms = []
    for image in in_view.make_noise_images(rng):
        frame, features, _ = prepare_sample(image)
        for _ in range(BLOBS_PER_NOISE_IMAGE):
            size = rng.uniform(*SHAPE_SIDE_RANGE, 2)
            # The blob of that size that is most extreme along a random colour axis.
            direction = rng.normal(0, (1, 2, 2)).astype(np.float32)
            plane = np.tensordot(direction, features.opponent_planes, 1)
            blurred = cv2.blur(plane, np.ceil(size / frame.cell_side / 2).astype(int).tolist())
            _, x, y = find_peak(blurred, frame.size)
            descriptor, _ = describe_candidate(frame._replace(stages=()), Window(x, y, *size))
            histograms.append(descriptor[: STAGE_SLICE.start])
    cv2.setRNGSeed(0)
    criteria = (cv2.TERM_CRITERIA_MAX_ITER, 20, 0)
    labels = np.empty((len(histograms), 1), np.int32)
    _, _, centres = cv2.kmeans(
        np.array(histograms), NOISE_PROTOTYPE_COUNT, labels, criteria, 1, cv2.KMEANS_PP_CENTERS
    )
    return centres


@click.command(help=__doc__)
def main() -> None:
    """Fit all weights, print the verifier's true positive rates, and replace the asset."""
    rng = np.random.default_rng(0)
    real_targets = targets.read_targets(DATA_DIRECTORY / "targets" / "train")
    taught_targets = [
        teach_verifiers(target, index, is_synthetic=is_synthetic)
        for is_synthetic, target_set in (
            (False, real_targets),
            (True, chain(make_pasted_targets(rng), make_shape_targets(rng))),
        )
        for index, target in enumerate(target_set)
    ]
    parameters: dict[str, Any] = {
        "box": fit_generic_box_regressor(taught_targets, rng),
        "noise": fit_noise_prototypes(rng),
    }
    load_target_parameters().update(parameters)  # The evidence depends on the prototypes.
    for name, evidence in collect_evidence(taught_targets, rng).items():
        weights = fit_verifier_weights(evidence, FALSE_POSITIVE_RATE)
        parameters[name] = weights
        print(f"{name}: accepts {np.mean(evidence['positive'] @ weights > 0):.1%} of the hits")
    np.savez(TARGET_PARAMETERS_PATH, **parameters)


if __name__ == "__main__":
    main()

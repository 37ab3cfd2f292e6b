"""Train the cell classifiers of `foveate.model.segmentation`, and write them to the assets.

`scripts.trials.segmentation_examples` collects the examples. The loss is the negative logarithm of
a soft IoU.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import click
import numpy as np
from numpy.typing import NDArray

from foveate.kernels.grid import Float32Array
from foveate.kernels.segmentation import CELL_FEATURE_COUNT
from foveate.model.cell_classifier import WEIGHTS_SHAPE, WINDOW_FEATURE_COUNT, WINDOW_SIDE
from foveate.model.segmentation import CLASSIFIERS_PATH, Classifiers, Segmentation
from scripts.trials.segmentation_examples import Example, collect_examples

# The sampling weight of an example, by its source. The photographs show large objects and most
# other sources small ones, so their ratio sets the size that an ambiguous object gets.
SOURCE_WEIGHTS = {
    "photograph": 2.3,
    "photograph, later spot": 0.3,
    "pasted": 3.0,
    "shape": 1.0,
    "row": 2.2,
    "target": 1.5,
    "crowd": 1.5,
    "pasted clip": 0.4,
    "shape clip": 0.4,
    "unannotated": 0.15,
}
# The fine pass must follow edges, which exact masks show and annotated boxes do not.
FINE_SOURCE_WEIGHTS = SOURCE_WEIGHTS | {"shape": 3.0, "target": 0.5, "crowd": 0.5}

STEP_COUNT = 8000
BATCH_SIZE = 24  # windows
CELL_STRIDE = 5  # A step uses one in this many cells of each window.
LEARNING_RATE = 0.01
WEIGHT_DECAY = 1e-4
# A window's features identify its scene, so their weights overfit most.
WINDOW_WEIGHT_DECAY = 0.01
CROSS_ENTROPY_WEIGHT = 0.25  # It keeps the gradient of saturated cells.
IOU_OFFSET = 0.02  # It bounds the gradient of the logarithm.

# A pass with these weights yields its features.
_UNTRAINED_WEIGHTS = np.zeros(WEIGHTS_SHAPE, np.float32)


class TrainingSet(NamedTuple):
    """The windows of one pass.

    Attributes:
        cell_inputs: Shape (windows, cells, CELL_FEATURE_COUNT).
        window_inputs: Shape (windows, WINDOW_FEATURE_COUNT).
        labels: Shape (windows, cells): the fraction of each cell that the object covers, or NaN.
        weights: Shape (windows,): the sampling weights.
    """

    cell_inputs: Float32Array
    window_inputs: Float32Array
    labels: Float32Array
    weights: NDArray[Any]


def build_training_set(
    examples: Sequence[Example],
    source_weights: Mapping[str, float],
    run_pass: Callable[[Example], Segmentation],
) -> TrainingSet:
    """Return the window that `run_pass` samples for each of `examples`, with `source_weights`."""
    cell_inputs = np.empty((len(examples), WINDOW_SIDE**2, CELL_FEATURE_COUNT), np.float32)
    window_inputs = np.empty((len(examples), WINDOW_FEATURE_COUNT), np.float32)
    labels = np.empty((len(examples), WINDOW_SIDE**2), np.float32)
    for index, example in enumerate(examples):
        window, buffers, _, _ = run_pass(example)
        cell_inputs[index] = buffers.cell_features.reshape(CELL_FEATURE_COUNT, -1).T
        window_inputs[index] = buffers.window_features
        labels[index] = window.sample_map(example.coverage, example.frame_size, WINDOW_SIDE).ravel()
    weights = np.array([source_weights[example.source] for example in examples])
    return TrainingSet(cell_inputs, window_inputs, labels, weights)


def split_weights(matrix: Float32Array) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Return copies of the cell weights, the window weights and the output weights in `matrix`."""
    cell_weights = matrix[:, :CELL_FEATURE_COUNT].copy()
    return cell_weights, matrix[:, CELL_FEATURE_COUNT:-1].copy(), matrix[:, -1].copy()


def compute_logit_gradient(logits: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """Return the loss's gradient by `logits`, for `labels` in 0..1. Both are (windows, cells).

    A cell whose label is NaN is ignored.
    """
    is_labelled = ~np.isnan(labels)
    labels = np.where(is_labelled, labels, 0)
    probabilities = np.where(is_labelled, 0.5 + 0.5 * np.tanh(0.5 * logits), 0)
    intersections = (probabilities * labels).sum(axis=1, keepdims=True)
    unions = (probabilities + labels).sum(axis=1, keepdims=True) - intersections + 1
    ious = intersections / unions
    iou_gradient = (labels - ious * (1 - labels)) * probabilities * (1 - probabilities)
    gradient = CROSS_ENTROPY_WEIGHT * (probabilities - labels) - iou_gradient / (ious + IOU_OFFSET)
    return np.asarray(gradient / unions / len(logits))


def compute_weight_gradient(
    matrix: Float32Array,
    cell_inputs: Float32Array,
    window_inputs: Float32Array,
    labels: Float32Array,
) -> Float32Array:
    """Return the loss's gradient by `matrix`. The other arguments are as in `TrainingSet`."""
    cell_weights, window_weights, output_weights = split_weights(matrix)
    hidden = cell_inputs @ cell_weights.T
    hidden += (window_inputs @ window_weights.T)[:, None]
    is_active = (hidden > 0).astype(np.float32)
    hidden *= is_active
    logit_gradient = compute_logit_gradient(hidden @ output_weights, labels)
    cell_gradient = np.tensordot(
        is_active, cell_inputs * logit_gradient[..., None], ((0, 1), (0, 1))
    )
    window_gradient = (logit_gradient[:, None] @ is_active)[:, 0].T @ window_inputs
    input_gradient = output_weights[:, None] * np.hstack([cell_gradient, window_gradient])
    return np.column_stack([input_gradient, np.tensordot(logit_gradient, hidden, 2)])


def train_classifier(training_set: TrainingSet) -> Float32Array:
    """Train one pass on `training_set` with Adam, and return its weights."""
    cell_inputs, window_inputs, labels, weights = training_set
    # Standardize the inputs, except for the last one of a window, which is the constant 1.
    cell_samples = cell_inputs[:, :: CELL_STRIDE**2]
    cell_means = cell_samples.mean(axis=(0, 1), dtype=float).astype(np.float32)
    cell_scales = cell_samples.std(axis=(0, 1), dtype=float).astype(np.float32)
    window_means = np.append(window_inputs[:, :-1].mean(axis=0), np.float32(0))
    window_scales = window_inputs.std(axis=0)
    window_scales[np.ptp(window_inputs, axis=0) == 0] = 1
    cell_inputs = (cell_inputs - cell_means) / cell_scales
    window_inputs = (window_inputs - window_means) / window_scales

    rng = np.random.default_rng(0)
    matrix = rng.standard_normal(WEIGHTS_SHAPE, np.float32) / WEIGHTS_SHAPE[1] ** 0.5
    first_moment = np.zeros_like(matrix)
    second_moment = np.zeros_like(matrix)
    decays = np.full(WEIGHTS_SHAPE[1], WEIGHT_DECAY, np.float32)
    decays[CELL_FEATURE_COUNT:-2] = WINDOW_WEIGHT_DECAY
    batches = rng.choice(len(weights), (STEP_COUNT, BATCH_SIZE), p=weights / weights.sum())
    for step, batch in enumerate(batches):
        cells = slice(step % CELL_STRIDE, None, CELL_STRIDE)
        gradient = decays * matrix + compute_weight_gradient(
            matrix, cell_inputs[batch, cells], window_inputs[batch], labels[batch, cells]
        )
        first_moment += 0.1 * (gradient - first_moment)
        second_moment += 0.01 * (gradient**2 - second_moment)
        learning_rate = LEARNING_RATE * (1 - step / STEP_COUNT)
        matrix -= learning_rate * first_moment / (np.sqrt(second_moment) + 1e-7)

    # Fold the standardization into the weights.
    cell_weights, window_weights, output_weights = split_weights(matrix)
    cell_weights /= cell_scales
    window_weights /= window_scales
    window_weights[:, -1] -= cell_weights @ cell_means + window_weights @ window_means
    return np.column_stack([cell_weights, window_weights, output_weights])


def train_coarse_pass(examples: Sequence[Example]) -> Float32Array:
    """Return the weights of the coarse pass, trained on `examples`."""

    def run_pass(example: Example) -> Segmentation:
        return example.segmenter.run_coarse_pass(_UNTRAINED_WEIGHTS)

    return train_classifier(build_training_set(examples, SOURCE_WEIGHTS, run_pass))


def train_fine_pass(examples: Sequence[Example], coarse_weights: Float32Array) -> Float32Array:
    """Return the weights of the pass after that of `coarse_weights`, trained on `examples`."""

    def run_pass(example: Example) -> Segmentation:
        coarse = example.segmenter.run_coarse_pass(coarse_weights)
        return example.segmenter.run_fine_pass(_UNTRAINED_WEIGHTS, coarse)

    return train_classifier(build_training_set(examples, FINE_SOURCE_WEIGHTS, run_pass))


def train_moving_pass(examples: Sequence[Example]) -> Float32Array:
    """Return the weights of the moving pass, trained on `examples`, which have a `motion_box`."""

    def run_pass(example: Example) -> Segmentation:
        assert example.motion_box is not None
        return example.segmenter.run_moving_pass(_UNTRAINED_WEIGHTS, example.motion_box)

    return train_classifier(build_training_set(examples, SOURCE_WEIGHTS, run_pass))


def train_classifiers(examples: Sequence[Example]) -> Classifiers:
    """Train each pass on those of `examples` that take it."""
    static_examples = [example for example in examples if example.motion_box is None]
    moving_examples = [example for example in examples if example.motion_box is not None]
    coarse_weights = train_coarse_pass(static_examples)
    fine_weights = train_fine_pass(static_examples, coarse_weights)
    return Classifiers(coarse_weights, fine_weights, train_moving_pass(moving_examples))


@click.command(help=__doc__)
def main() -> None:
    """Train the classifiers, and replace the asset."""
    np.save(CLASSIFIERS_PATH, train_classifiers(collect_examples()))


if __name__ == "__main__":
    main()

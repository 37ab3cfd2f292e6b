"""Supervised learning ([A] 4.1): fit the weights and the target's appearance to marked frames."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foveate.adaptation import rule
from foveate.adaptation.appearance import MarkedFeatures, accumulate_statistics
from foveate.adaptation.appearance_fit import fit_classifier
from foveate.adaptation.appearance_statistics import add_statistics
from foveate.adaptation.box_regression import measure_box_statistic
from foveate.adaptation.examples import ImageKey, TeachingExample, merge_examples
from foveate.adaptation.exemplars import collect_exemplars
from foveate.adaptation.marks import ValidatedMark
from foveate.adaptation.trained_state import TrainedState
from foveate.kernels.grid import Float32Array, Float64Array, rescale_points
from foveate.model.attribution import compute_shares_at
from foveate.model.config import ModelConfig
from foveate.model.cues.likeness.cue import Likeness, compute_likeness_map, get_visible_likeness
from foveate.model.cues.likeness.features import AppearanceFeatures, extract_appearance_features
from foveate.model.exclusion import IgnoredAreas
from foveate.model.inputs import PreprocessedFrame
from foveate.model.pipeline import (
    build_frame_input,
    compute_saliency,
    detect_spots,
    extract_frame_features,
    preprocess_frame,
)
from foveate.model.weights import Weights
from foveate.model.window import Window
from foveate.tracking.temporal_pipeline import TemporalPipeline

# The distance by which a point mark may miss its object, in cells of the saliency map.
_MARK_TOLERANCE_CELLS = 2.2
# A point mark snaps to a nearby maximum whose saliency exceeds this multiple of that at the mark.
_SNAP_SALIENCY_RATIO = 1.5
# The step size and the factor on `leak` when only weights are taught. The weights alone must then
# find the target, so less is reserved for the other maps.
_WEIGHTS_ONLY_STEP_SIZE = 0.7
_WEIGHTS_ONLY_LEAK_FACTOR = 0.05


class FrameMeasurement(NamedTuple):
    """What later steps need from one example, so that they need not process it again.

    Attributes:
        image_key: Identifies its image.
        marks: Its marks.
        share_sums: Each node's share under uniform weights, summed over the positive marks.
    """

    image_key: ImageKey
    marks: tuple[ValidatedMark, ...]
    share_sums: Float64Array


class TrainingProgress(NamedTuple):
    """The result of training on some examples.

    Attributes:
        profile_state: The state before the first example, such as a profile's.
        state: The state after the last.
        measurements: One for each example.
    """

    profile_state: TrainedState
    state: TrainedState
    measurements: tuple[FrameMeasurement, ...]


class _PreparedExample(NamedTuple):
    """An example after preprocessing.

    Attributes:
        frame: The frame, with its cue maps.
        features: The inputs of the appearance classifier.
        marks: The marks, as the user placed them.
    """

    frame: PreprocessedFrame
    features: AppearanceFeatures
    marks: tuple[ValidatedMark, ...]


def train_on_examples(
    progress: TrainingProgress,
    examples: Mapping[ImageKey, TeachingExample],
    config: ModelConfig,
    ignored_areas: IgnoredAreas,
) -> TrainingProgress:
    """Return `progress` extended by `examples`, which are keyed by their images.

    They are preprocessed under `config`, with `ignored_areas` excluded.
    """
    prepared = {
        key: _prepare_example(example, config, ignored_areas) for key, example in examples.items()
    }
    uniform_weights = config.hierarchy.uniform_weights
    measurements = progress.measurements + tuple(
        FrameMeasurement(key, example.marks, _sum_shares(example, config, uniform_weights))
        for key, example in prepared.items()
    )
    mark_count = progress.state.mark_count + sum(
        len(example.marks) for example in examples.values()
    )
    state = replace(progress.state, mark_count=mark_count)
    has_positive_mark = any(_select_positive(example.marks) for example in examples.values())

    if config.settings.weigh_rivals:
        earlier_marks = _group_marks_by_image(progress.measurements)
        state = _train_appearance(state, prepared, earlier_marks, config)
        if has_positive_mark:
            weights = _step_weights(measurements, config)
            state = _blend_weights(state, weights, progress.profile_state)
    elif has_positive_mark:
        weights = _converge_weights(list(prepared.values()), config)
        state = _blend_weights(state, weights, progress.state)
    return TrainingProgress(progress.profile_state, state, measurements)


def measure_hit_rate(
    examples: Iterable[TeachingExample],
    config: ModelConfig,
    weights: Weights,
    ignored_areas: IgnoredAreas,
) -> float:
    """Return the fraction of the positive marks of `examples` that are hit (see `Teaching`).

    The model runs with `config`, `weights` and `ignored_areas`.
    """
    hits = []
    for example in merge_examples(examples).values():
        frame = _prepare_example(example, config, ignored_areas).frame
        marks = _select_positive(example.marks)
        workspace = compute_saliency(frame, config, weights.values)
        spots = detect_spots(workspace, frame.size, config, len(marks)).spots
        tolerance_pixels = _MARK_TOLERANCE_CELLS * frame.size[0] / frame.grid.map_size[0]
        for mark in marks:
            # The distance from each spot to the mark's point, or to the edge of its box.
            half_width, half_height = np.divide(mark.size or (0, 0), 2)
            distances = np.hypot(
                np.maximum(np.abs(spots["x"] - mark.x) - half_width, 0),
                np.maximum(np.abs(spots["y"] - mark.y) - half_height, 0),
            )
            hits.append(bool(np.any(distances <= spots["radius"] + tolerance_pixels)))
    return float(np.mean(hits)) if hits else 0.0


def _select_positive(marks: Iterable[ValidatedMark]) -> list[ValidatedMark]:
    return [mark for mark in marks if mark.is_positive]


def _group_marks_by_image(
    measurements: Iterable[FrameMeasurement],
) -> dict[ImageKey, list[ValidatedMark]]:
    marks_by_image: dict[ImageKey, list[ValidatedMark]] = defaultdict(list)
    for measurement in measurements:
        marks_by_image[measurement.image_key] += measurement.marks
    return dict(marks_by_image)


def _train_appearance(
    state: TrainedState,
    examples: Mapping[ImageKey, _PreparedExample],
    earlier_marks: Mapping[ImageKey, Sequence[ValidatedMark]],
    config: ModelConfig,
) -> TrainedState:
    """Return `state` with the statistics and exemplars of `examples` added.

    `earlier_marks` has the marks of each image that `state` has been trained on.
    """
    marked_frames = [
        MarkedFeatures(
            example.features, _snap_marks_to_peaks(example, config), earlier_marks.get(key)
        )
        for key, example in examples.items()
    ]
    statistics = accumulate_statistics(state.appearance_statistics, marked_frames)
    classifier = fit_classifier(statistics)
    if classifier is None:
        return replace(state, appearance_statistics=statistics)
    exemplars = state.exemplars
    for example, marked_frame in zip(examples.values(), marked_frames, strict=True):
        features, marks, image_marks = marked_frame
        cue_maps = {Likeness.name: compute_likeness_map(classifier, features, example.frame.grid)}
        frame = example.frame._replace(cue_maps=cue_maps, stages=tuple(features.stages))
        likeness_map = get_visible_likeness(frame)
        exemplars = exemplars.merge(
            collect_exemplars(classifier, frame, likeness_map, marks, image_marks or ())
        )
        for mark in _select_positive(marks):
            if mark.size:
                box = Window(mark.x, mark.y, *mark.size)
                sums = measure_box_statistic(classifier, frame, likeness_map, box)
                statistics = add_statistics(statistics, {"box_regressor": sums})
    return replace(state, appearance_statistics=statistics, exemplars=exemplars)


def _snap_marks_to_peaks(example: _PreparedExample, config: ModelConfig) -> list[ValidatedMark]:
    """Move each point mark that narrowly misses a salient object onto that object.

    Temporal cues are excluded: motion extends beyond a moving object, and would attract a mark
    from a static neighbour.
    """
    frame = example.frame
    map_size = frame.grid.map_size
    temporal_cue_names = [cue.name for cue in config.cues if cue.is_temporal]
    static_maps = {
        name: cue_map for name, cue_map in frame.cue_maps.items() if name not in temporal_cue_names
    }
    static_frame = frame._replace(cue_maps=static_maps)
    workspace = compute_saliency(static_frame, config, config.hierarchy.uniform_weights)
    saliency = workspace.fusion.saliency

    marks = []
    for mark in example.marks:
        peak_column, peak_row = _find_peak_near_mark(saliency, frame, mark)
        column, row = np.rint(rescale_points(mark.position, frame.size, map_size)).astype(int)
        snap_threshold = _SNAP_SALIENCY_RATIO * saliency[row, column]
        if mark.size is None and saliency[peak_row, peak_column] > snap_threshold:
            x, y = rescale_points((peak_column, peak_row), map_size, frame.size).tolist()
            marks.append(mark._replace(x=x, y=y))
        else:
            marks.append(mark)
    return marks


def _step_weights(measurements: Sequence[FrameMeasurement], config: ModelConfig) -> Weights:
    """Take one step of the rule from uniform weights, so that the order of marks has no effect.

    The likeness cue finds the target. More than one step would suppress the other cues.
    """
    hierarchy = config.hierarchy
    positive_counts = {
        key: len(_select_positive(marks))
        for key, marks in _group_marks_by_image(measurements).items()
    }
    # The shares are averaged over each image's marks, and summed over the images.
    contributions = np.sum(
        [sums / max(positive_counts[key], 1) for key, _, sums in measurements], axis=0
    )
    values = rule.update_weights(
        hierarchy,
        hierarchy.uniform_weights,
        contributions,
        step_size=1.0,
        leak=config.settings.leak,
    )
    return Weights(hierarchy, values)


def _converge_weights(examples: Sequence[_PreparedExample], config: ModelConfig) -> Weights:
    """Repeat the rule on `examples`, from uniform weights until they are stable."""

    def measure_contributions(weights: Float64Array) -> Float64Array:
        contributions = np.zeros(len(weights))
        for example in examples:
            positive_count = len(_select_positive(example.marks))
            contributions += _sum_shares(example, config, weights) / max(positive_count, 1)
        return contributions

    values = rule.iterate_until_converged(
        config.hierarchy,
        config.hierarchy.uniform_weights,
        measure_contributions,
        leak=config.settings.leak * _WEIGHTS_ONLY_LEAK_FACTOR,
        step_size=_WEIGHTS_ONLY_STEP_SIZE,
    )
    return Weights(config.hierarchy, values)


def _blend_weights(state: TrainedState, weights: Weights, earlier: TrainedState) -> TrainedState:
    """Return `state` with the mean of `weights` and those of `earlier`, by their mark counts.

    `weights` were fitted to the marks of `state` that `earlier` lacks.
    """
    if earlier.weights is None:
        return replace(state, weights=weights)
    earlier_values = earlier.weights.remap_to_hierarchy(weights.hierarchy).values
    earlier_fraction = earlier.mark_count / state.mark_count
    values = weights.values + earlier_fraction * (earlier_values - weights.values)
    return replace(state, weights=Weights(weights.hierarchy, values))


def _sum_shares(
    example: _PreparedExample, config: ModelConfig, weights: Float64Array
) -> Float64Array:
    """Return each node's share under `weights`, summed over the positive marks of `example`."""
    fusion = compute_saliency(example.frame, config, weights).fusion
    share_sums = np.zeros(len(weights))
    for mark in _select_positive(example.marks):
        column, row = _find_peak_near_mark(fusion.saliency, example.frame, mark)
        share_sums += compute_shares_at(fusion, config.hierarchy, column, row)
    return share_sums


def _prepare_example(
    example: TeachingExample, config: ModelConfig, ignored_areas: IgnoredAreas
) -> _PreparedExample:
    """Extract the cue maps of `config` and the appearance features from `example`."""
    frame_input = build_frame_input(example.frame, False, None, config)
    frame = extract_frame_features(frame_input, config, ignored_areas)
    if example.previous_frame is not None and any(cue.is_temporal for cue in config.cues):
        previous_frame = preprocess_frame(
            example.previous_frame, False, None, replace(config, cues=()), ignored_areas
        )
        pipeline = TemporalPipeline()
        pipeline.reset_history([(previous_frame, None)])
        frame = pipeline.update_history(frame, 0.0, config).preprocessed_frame
    return _PreparedExample(frame, extract_appearance_features(frame_input), example.marks)


def _find_peak_near_mark(
    saliency: Float32Array, frame: PreprocessedFrame, mark: ValidatedMark
) -> tuple[int, int]:
    """Return the (column, row) of the most salient cell within the tolerance of `mark`."""
    column, row = rescale_points(mark.position, frame.size, frame.grid.map_size)
    rows, columns = np.indices(saliency.shape)
    is_near = np.hypot(rows - row, columns - column) <= _MARK_TOLERANCE_CELLS
    peak_index = np.argmax(np.where(is_near, saliency, -1))
    return int(columns.flat[peak_index]), int(rows.flat[peak_index])

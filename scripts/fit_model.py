"""Fit the cue parameters of `classic` and `live`, and rewrite fitted.json and live.json.

A coordinate search runs the model itself on the training sets. "still" fits intensity,
chromaticity and orientation; "live" fits motion and objects. Run `scripts.calibrate_profiles`
afterwards.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import click
import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from foveate import Attention, Frame
from foveate.adaptation.calibration import measure_calibration
from foveate.evaluation import Stimulus
from foveate.evaluation.metrics import (
    SCORING_WIDTH_PIXELS,
    FloatArray,
    compute_cell_indices,
    compute_z_scores,
)
from foveate.kernels.grid import Float32Array
from foveate.model.config import ModelConfig
from foveate.model.cue_parameters import CUE_PARAMETERS_PATH, CueParameters, load_default_parameters
from foveate.model.exclusion import IgnoredAreas
from foveate.model.inputs import ImageLike, PreprocessedFrame
from foveate.model.pipeline import Workspace, compute_saliency, detect_spots, preprocess_frame
from foveate.profile import get_built_in_profile_path
from foveate.stimuli import POP_OUTS
from scripts.calibrate_profiles import load_calibration_frames
from scripts.support.coordinate_search import ParameterRange, ParameterValues, run_coordinate_search
from scripts.support.datasets import (
    DATA_DIRECTORY,
    SCORING_BLUR_PIXELS,
    load_gaze_dataset,
    read_dataset_image,
    select_held_out_stimuli,
)
from scripts.support.synthetic_scenes import draw_discs, make_uniform_image
from scripts.trials.photographs import read_masked_images
from scripts.trials.pop_out import make_random_bar_array
from scripts.trials.targets import Target, read_targets

type ParametersByCue = dict[str, CueParameters]

STAGES = ("still", "live")
STATIC_CUES = Attention().settings.cues
# The mean over photographs of `overall`, the saliency map's maximum, which the overlay's fixed
# colour scale assumes.
TYPICAL_OVERALL = 0.6
BLUR_SIGMA = SCORING_BLUR_PIXELS / SCORING_WIDTH_PIXELS  # a fraction of the width
# The gains of the two coarsest scales. Like the lower bounds below, they leave every map enough
# weight for adaptation and teaching to raise it.
COARSE_SCALE_GAINS = (0.1, 0.1)
# Motion's gain in fitted.json. With it, a `cue_gains` value of 1 gives a moderate modulation.
MOTION_GAIN = 2.67
# The pointing score counts saliency above this fraction of the maximum.
POINTING_THRESHOLD = 0.75
# A higher share of intensity in a grey disc's spot is not rewarded.
MAX_INTENSITY_SHARE = 0.55
# The weights in the objectives, relative to the mean NSS of gaze, of the pointing scores on
# objects in photographs, on pop-out arrays and on the targets in clips.
OBJECT_SCORE_WEIGHT = 4
POP_OUT_SCORE_WEIGHT = 5
TARGET_SCORE_WEIGHT = 2.5
ARRAYS_PER_POP_OUT_CONDITION = 40
FRAMES_PER_GAZE_CLIP = 25
FRAMES_PER_FLICKER_CLIP = 40

# A parameter whose name ends in "saturation" is a half-saturation count of competing peaks: among
# the scales, among the features of a cue, or among the cues.
STATIC_PARAMETER_RANGES = {
    "dark": ParameterRange(1.3, 0.7, 2),
    "chromaticity": ParameterRange(0.8, 0.3, 3),
    "red": ParameterRange(1.8, 0.7, 3),
    # With higher bounds, the fit stabilizes `overall` by ranking grass and sky first.
    "green": ParameterRange(1, 0.7, 1.25),
    "blue": ParameterRange(1, 0.7, 1.25),
    "intensity detail": ParameterRange(9, 1, 20),
    "chromaticity detail": ParameterRange(4, 1, 20),
    "scale 0": ParameterRange(0.2, 0.2, 3),
    "intensity scale 1": ParameterRange(0.2, 0.1, 3),
    "chromaticity scale 1": ParameterRange(0.15, 0.1, 3),
    "scale 3": ParameterRange(0.15, 0.1, 3),
    "scale saturation": ParameterRange(20, 2, 100),
    "intensity saturation": ParameterRange(50, 2, 100),
    "chromaticity saturation": ParameterRange(50, 2, 100),
    "orientation": ParameterRange(1, 0.3, 3),
    "orientation detail": ParameterRange(0.5, 0.1, 20),
    "orientation scale 1": ParameterRange(0.15, 0.1, 3),
    "orientation scale 3": ParameterRange(0.1, 0.1, 3),
    "orientation scale saturation": ParameterRange(16, 2, 100),
    "orientation saturation": ParameterRange(16, 2, 100),
    "cue saturation": ParameterRange(100, 2, 100),
}
MOTION_PARAMETER_RANGES = {
    # The upper bound keeps the static cues' weights effective.
    "gain": ParameterRange(3, 1, 3),
    "detail": ParameterRange(2, 0.2, 20),
    "scale 1": ParameterRange(1.2, 0.1, 3),
    "scale 3": ParameterRange(0.5, 0.1, 3),
    # Below the lower bound, a few pedestrians suppress each other.
    "saturation": ParameterRange(5, 5, 100),
}
OBJECTS_PARAMETER_RANGES = {
    "gain": ParameterRange(36, 1, 60),
    "saturation": ParameterRange(16, 1, 100),
}


@dataclass
class Sample:
    """A training frame and its ground truth."""

    frame: PreprocessedFrame
    # In the saliency map's shape: each cell's fraction of the fixations, or the target's coverage.
    ground_truth: Float32Array


class CueFit(NamedTuple):
    """The result of fitting one cue of `live`."""

    parameters: CueParameters  # for fitted.json
    profile_gain: float  # for `cue_gains` in live.json


# From search values to a model


def build_static_parameters(values: ParameterValues) -> ParametersByCue:
    """Return the static cues' parameters for `values`, keyed as `STATIC_PARAMETER_RANGES`."""
    feature_gains_by_cue = {
        "intensity": {"bright": 1.0, "dark": values["dark"]},
        "chromaticity": {
            "red": values["red"],
            "green": values["green"],
            "blue": values["blue"],
            "yellow": 1.0,
        },
    }
    parameters = {}
    for cue, feature_gains in feature_gains_by_cue.items():
        fine_gains = (values["scale 0"], values[f"{cue} scale 1"], 0.6, values["scale 3"])
        parameters[cue] = CueParameters(
            gain=values.get(cue, 1.0),
            features=feature_gains,
            scales=(*fine_gains, *COARSE_SCALE_GAINS),
            detail=values[f"{cue} detail"],
            tolerances=(
                values["scale saturation"],
                values[f"{cue} saturation"],
                values["cue saturation"],
            ),
        )
    fine_gains = (0.1, values["orientation scale 1"], 0.8, values["orientation scale 3"])
    parameters["orientation"] = CueParameters(
        gain=4 * values["orientation"],
        scales=(*fine_gains, *COARSE_SCALE_GAINS),
        detail=values["orientation detail"],
        tolerances=(
            values["orientation scale saturation"],
            values["orientation saturation"],
            values["cue saturation"],
        ),
    )
    return parameters


def build_motion_parameters(values: ParameterValues) -> CueParameters:
    """Return motion's parameters for `values`, keyed as `MOTION_PARAMETER_RANGES`."""
    return CueParameters(
        gain=MOTION_GAIN,
        scales=(0.02, values["scale 1"], 0.7, values["scale 3"], *COARSE_SCALE_GAINS),
        detail=values["detail"],
        tolerances=(values["saturation"],) * 3,
    )


def build_objects_parameters(values: ParameterValues) -> CueParameters:
    """Return the objects cue's parameters for `values`, keyed as `OBJECTS_PARAMETER_RANGES`."""
    return CueParameters(tolerances=(values["saturation"],) * 3)


def build_config(
    parameters: ParametersByCue,
    averages: dict[str, float],
    cue_gains: dict[str, float] | None = None,
) -> ModelConfig:
    """Return a model with `parameters` and `cue_gains`.

    `averages` holds the average of maxima of each cue to enable.
    """
    attention = Attention(cues=list(averages), cue_gains=cue_gains)
    return ModelConfig.from_settings(attention.settings, attention.cues, averages, parameters)


def measure_averages(
    parameters: ParametersByCue, cue_names: Iterable[str], dataset_name: str
) -> dict[str, float]:
    """Return the averages of maxima of `cue_names` with `parameters`, on `dataset_name`."""
    config = build_config(parameters, dict.fromkeys(cue_names, 1.0))
    ignored_areas = IgnoredAreas(())
    rgb = False
    calibration = measure_calibration(
        load_calibration_frames(dataset_name),
        lambda image: preprocess_frame(image, rgb, None, config, ignored_areas),
        config,
        {},
    )
    return calibration.averages


# Terms of the objectives


def _run_model(frame: PreprocessedFrame, config: ModelConfig) -> Workspace:
    """Fuse `frame` with uniform weights. The next call overwrites the returned workspace."""
    return compute_saliency(frame, config, config.hierarchy.uniform_weights)


def compute_mean_nss(samples: list[Sample], config: ModelConfig) -> float:
    """Return the mean NSS of the blurred saliency maps of `samples` under `config`."""
    scores = []
    for sample in samples:
        saliency = _run_model(sample.frame, config).fusion.saliency
        sigma = BLUR_SIGMA * saliency.shape[1]
        blurred = np.asarray(cv2.GaussianBlur(saliency, (0, 0), sigma), np.float32)
        scores.append(compute_z_scores(blurred).ravel() @ sample.ground_truth.ravel())
    return float(np.mean(scores))


def compute_pointing_score(samples: list[Sample], config: ModelConfig) -> float:
    """Return a continuous hit rate on `samples` under `config`, from 0 to 1.

    It is the mean fraction of the saliency above `POINTING_THRESHOLD` that is on the target.
    """
    scores = []
    for sample in samples:
        saliency = _run_model(sample.frame, config).fusion.saliency
        normalized = saliency / (saliency.max() or 1)
        peak_weights = np.maximum(normalized - POINTING_THRESHOLD, 1e-9) ** 2
        scores.append(np.vdot(peak_weights, sample.ground_truth) / peak_weights.sum())
    return float(np.mean(scores))


def compute_intensity_share(disc_frames: list[PreprocessedFrame], config: ModelConfig) -> float:
    """Return intensity's mean share of the first spot in `disc_frames` under `config`.

    The frames show grey discs, which the overlay must attribute mainly to intensity.
    """
    intensity_shares = []
    for frame in disc_frames:
        first_spot_shares = detect_spots(_run_model(frame, config), frame.size, config, 1).shares[0]
        intensity_shares.append(min(first_spot_shares[0], MAX_INTENSITY_SHARE))
    return float(np.mean(intensity_shares))


def compute_overall(frame: PreprocessedFrame, config: ModelConfig) -> float:
    """Return the maximum saliency of `frame` under `config`."""
    fusion = _run_model(frame, config).fusion
    return float(fusion.saliency.max() * fusion.units[-1])


def compute_flicker(clips: list[list[PreprocessedFrame]], config: ModelConfig) -> float:
    """Return the mean absolute change of log(`overall`) per frame of `clips`, under `config`."""
    mean_changes = []
    for frames in clips:
        log_overall = np.log([compute_overall(frame, config) for frame in frames])
        mean_changes.append(abs(np.diff(log_overall)).mean())
    return float(np.mean(mean_changes))


# Training samples


def preprocess_image(image: ImageLike) -> PreprocessedFrame:
    """Preprocess `image` by itself, for the static cues."""
    return Attention().look(image)._preprocessed_frame


def preprocess_clip_frame(frame: Frame, attention: Attention) -> PreprocessedFrame:
    """Preprocess `frame`, with the motion since the previous frame that `attention` processed."""
    return attention.process(frame)._preprocessed_frame


def make_fixation_sample(frame: PreprocessedFrame, points: FloatArray) -> Sample:
    """Pair `frame` with the histogram of its fixation `points`: (n, 2), from 0 to 1."""
    width, height = frame.grid.map_size
    histogram = np.zeros((height, width), np.float32)
    np.add.at(histogram, compute_cell_indices(histogram.shape, points), 1 / len(points))
    return Sample(frame, histogram)


def make_mask_sample(frame: PreprocessedFrame, mask: NDArray[Any]) -> Sample:
    """Pair `frame` with the target's `mask`, which has the image's size and is 1 on the target."""
    size = frame.grid.map_size
    coverage = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return Sample(frame, np.asarray(coverage, np.float32))


def generate_pop_out_samples(attention: Attention) -> Iterator[Sample]:
    """Yield bar arrays, preprocessed by `attention`, with a disc on the odd bar as the target."""
    for condition, seed in product(POP_OUTS.values(), range(ARRAYS_PER_POP_OUT_CONDITION)):
        bars = make_random_bar_array(condition, seed)
        mask = np.zeros(bars.image.shape[:2], np.uint8)
        cv2.circle(mask, (round(bars.x), round(bars.y)), round(0.7 * bars.length), 1, cv2.FILLED)
        yield make_mask_sample(attention.look(bars.image)._preprocessed_frame, mask)


def generate_gaze_clip_samples(
    stimuli: Iterable[Stimulus], attention: Attention
) -> Iterator[Sample]:
    """Yield evenly spaced frames of `stimuli`, preprocessed by `attention`, with fixations."""
    for stimulus in stimuli:
        attention.restart()
        frame_step = max(stimulus.frame_count // FRAMES_PER_GAZE_CLIP, 1)
        for frame, rows in stimulus.iter_frame_samples(frame_step):
            # A frame without fixations is still needed for the next one's motion.
            preprocessed = preprocess_clip_frame(frame, attention)
            if len(rows):
                yield make_fixation_sample(preprocessed, stimulus.fixations.points[rows])


def generate_target_clip_samples(target: Target) -> Iterator[Sample]:
    """Yield the test frames of the clip `target`, preprocessed by `live`, with their boxes."""
    assert target.frame_rate
    attention = Attention("live")
    test_indices = target.test_indices
    for index, image in enumerate(target.images):
        frame = preprocess_clip_frame(Frame(image, index, index / target.frame_rate), attention)
        if index in test_indices:
            mask = np.zeros(image.shape[:2], np.uint8)
            for box in target.boxes[index]:
                cv2.rectangle(mask, np.rint(box).astype(int), 1, cv2.FILLED)
            yield make_mask_sample(frame, mask)


def _read_target_clips() -> Iterator[Target]:
    targets = read_targets(DATA_DIRECTORY / "targets" / "train")
    return (target for target in targets if target.frame_rate)


# The three fits


def fit_static_cues() -> ParametersByCue:
    """Return the fitted parameters of intensity, chromaticity and orientation."""
    stimuli = load_gaze_dataset("osie-train").stimuli + load_gaze_dataset("mit-train").stimuli[::4]
    gaze_samples = []
    for stimulus in stimuli:
        frame = preprocess_image(read_dataset_image(stimulus.path))
        gaze_samples.append(make_fixation_sample(frame, stimulus.fixations.points))
    object_samples = [
        make_mask_sample(preprocess_image(image), mask)
        for image, mask in read_masked_images("train")
    ]
    pop_out_samples = list(generate_pop_out_samples(Attention()))
    clips = [
        [preprocess_image(image) for image in target.images[:FRAMES_PER_FLICKER_CLIP]]
        for target in _read_target_clips()
    ]
    disc_frames = [
        preprocess_image(draw_discs(make_uniform_image(), [(300, 180, (level,) * 3)], radius))
        for level, radius in product((255, 20), (10, 16, 30))
    ]
    unit_averages = dict.fromkeys(STATIC_CUES, 1.0)

    def compute_objective(values: ParameterValues) -> float:
        config = build_config(build_static_parameters(values), unit_averages)
        object_score = compute_pointing_score(object_samples, config)
        pop_out_score = compute_pointing_score(pop_out_samples, config)
        return (
            compute_mean_nss(gaze_samples, config)
            + (OBJECT_SCORE_WEIGHT * object_score + POP_OUT_SCORE_WEIGHT * pop_out_score)
            + compute_intensity_share(disc_frames, config)
            - compute_flicker(clips, config)
        )

    best_values = run_coordinate_search(compute_objective, STATIC_PARAMETER_RANGES)
    parameters = build_static_parameters(best_values)

    # The search used averages of 1, so each fitted gain is the true gain over the cue's average of
    # maxima. Undo that, and scale all gains so that `overall` has its typical value.
    averages = measure_averages(parameters, STATIC_CUES, "corpus")
    config = build_config(parameters, unit_averages)
    corpus_frames = map(preprocess_image, load_calibration_frames("corpus"))
    scale = TYPICAL_OVERALL / np.mean([compute_overall(frame, config) for frame in corpus_frames])
    return {
        cue: msgspec.structs.replace(fitted, gain=fitted.gain * averages[cue] * scale)
        for cue, fitted in parameters.items()
    }


def fit_motion_cue(parameters: ParametersByCue) -> CueFit:
    """Fit motion, beside the static cues with their `parameters`."""
    stimuli = load_gaze_dataset("hevc-train").stimuli
    gaze_samples = list(generate_gaze_clip_samples(stimuli, Attention("live")))
    target_samples = [
        sample for target in _read_target_clips() for sample in generate_target_clip_samples(target)
    ]
    static_averages = measure_averages(parameters, STATIC_CUES, "corpus")
    attention = Attention("live")
    calibration_frames = [
        preprocess_clip_frame(frame, attention) for frame in load_calibration_frames("clips")
    ][::5]

    def compute_objective(values: ParameterValues) -> float:
        candidate = parameters | {"motion": build_motion_parameters(values)}
        # Motion's average of maxima depends on the candidate, so it is measured again.
        motion_config = build_config(candidate, {"motion": 1.0})
        motion_maxima = [
            _run_model(frame, motion_config).fusion.get_cue_maxima(motion_config.hierarchy)
            for frame in calibration_frames
        ]
        averages = static_averages | {"motion": np.mean(motion_maxima)}
        config = build_config(candidate, averages, {"motion": values["gain"]})
        pointing_score = compute_pointing_score(target_samples, config)
        return compute_mean_nss(gaze_samples, config) + TARGET_SCORE_WEIGHT * pointing_score

    best_values = run_coordinate_search(compute_objective, MOTION_PARAMETER_RANGES)
    return CueFit(build_motion_parameters(best_values), best_values["gain"])


def fit_objects_cue(parameters: ParametersByCue, cue_gains: dict[str, float]) -> CueFit:
    """Fit the objects cue, beside the other cues with their `parameters` and `cue_gains`.

    It is fitted on clips that the network was not trained on. An odd bar must still pop out.
    """
    attention = Attention("live", cues=[*STATIC_CUES, "motion", "objects"])
    stimuli = select_held_out_stimuli(load_gaze_dataset("hevc-train"))
    gaze_samples = list(generate_gaze_clip_samples(stimuli, attention))
    pop_out_samples = list(generate_pop_out_samples(attention))
    averages = measure_averages(parameters, [*STATIC_CUES, "objects"], "corpus")
    averages |= measure_averages(parameters, ["motion"], "clips")

    def compute_objective(values: ParameterValues) -> float:
        candidate = parameters | {"objects": build_objects_parameters(values)}
        config = build_config(candidate, averages, cue_gains | {"objects": values["gain"]})
        pop_out_score = compute_pointing_score(pop_out_samples, config)
        return compute_mean_nss(gaze_samples, config) + POP_OUT_SCORE_WEIGHT * pop_out_score

    best_values = run_coordinate_search(compute_objective, OBJECTS_PARAMETER_RANGES)
    return CueFit(build_objects_parameters(best_values), best_values["gain"])


def write_rounded_json(path: Path, document: object) -> None:
    """Write `document` to `path` as JSON, with floats rounded to three significant digits."""
    encoded = msgspec.json.encode(document, enc_hook=lambda numpy_scalar: numpy_scalar.item())
    rounded = json.loads(encoded, parse_float=lambda text: float(f"{float(text):.3g}"))
    path.write_text(json.dumps(rounded, indent=2) + "\n")


@click.command(help=__doc__)
@click.argument("stages", nargs=-1, type=click.Choice(STAGES))
def main(stages: tuple[str, ...]) -> None:
    """Run the fits `stages`, or both, and write the results."""
    cv2.setNumThreads(1)
    stages = stages or STAGES
    parameters = dict(load_default_parameters())
    if "still" in stages:
        parameters |= fit_static_cues()
    if "live" in stages:
        cue_gains: dict[str, float] = {}
        parameters["motion"], cue_gains["motion"] = fit_motion_cue(parameters)
        parameters["objects"], cue_gains["objects"] = fit_objects_cue(parameters, cue_gains)
        profile_path = get_built_in_profile_path("live")
        document = json.loads(profile_path.read_bytes())
        document["settings"]["cue_gains"] = list(cue_gains.items())
        write_rounded_json(profile_path, document)
    write_rounded_json(CUE_PARAMETERS_PATH, parameters)


if __name__ == "__main__":
    main()

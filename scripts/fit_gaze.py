"""Fit the cue gains, blur and centre prior of the `gaze` profile, and rewrite gaze.json.

The fit uses the held-out split of the training sets. On the rest, the objects network would look
better than it is, and the other cues useless. Run `scripts.calibrate_profiles` first.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

from foveate import Attention
from foveate.evaluation import Model, Stimulus, nss
from foveate.evaluation.metrics import FloatArray
from foveate.model.config import ModelConfig
from foveate.model.inputs import PreprocessedFrame
from foveate.model.pipeline import compute_saliency
from foveate.model.postprocessing import postprocess_saliency
from foveate.profile import get_built_in_profile_path
from scripts.support.coordinate_search import ParameterRange, ParameterValues, run_coordinate_search
from scripts.support.datasets import TRAINING_SETS, load_gaze_dataset, select_held_out_stimuli

PROFILE_PATH = get_built_in_profile_path("gaze")
FRAMES_PER_CLIP = 30
# The NSS that the objective trades for multiplying one cue's gain by e. Without it the fit would
# drop the contrast cues, which are all that remains in scenes unlike the held-out data.
LOG_GAIN_BONUS = 0.004
MIN_EFFECTIVE_BLUR = 0.003  # A lower `blur` has no effect on the working grid.

CUE_NAMES = Attention("gaze").settings.cues
# The gains of the contrast cues are relative to that of `objects`.
FITTED_CUE_NAMES = [name for name in CUE_NAMES if name != "objects"]
PARAMETER_RANGES = {
    **dict.fromkeys(FITTED_CUE_NAMES, ParameterRange(0.1, 0.001, 10)),
    "motion": ParameterRange(1, 0.01, 10),
    "blur": ParameterRange(0.005, 0.001, 0.1),
    "centre_sigma_x": ParameterRange(0.3, 0.05, 10),
    "centre_sigma_y": ParameterRange(0.3, 0.05, 10),
    # A lower floor gains almost nothing, and suppresses a face in a corner.
    "centre_floor": ParameterRange(0.2, 0.15, 1),
}


@dataclass
class Sample:
    """One frame and its fixations."""

    frame: PreprocessedFrame
    fixation_points: FloatArray  # (n, 2): x and y, from 0 to 1
    weight: float  # in the weighted mean over all samples


def collect_stimulus_samples(stimulus: Stimulus, total_weight: float) -> list[Sample]:
    """Return evenly spaced samples of `stimulus`, whose weights sum to `total_weight`."""
    attention = Attention("gaze")
    frame_step = max(1, stimulus.frame_count // FRAMES_PER_CLIP)
    frames_and_points = []
    with Model(attention).watching(stimulus) as predict:
        for frame_sample in stimulus.iter_frame_samples(frame_step):
            prediction = predict(frame_sample)
            if prediction is None:
                continue
            assert prediction.result is not None
            frame = prediction.result._preprocessed_frame
            frames_and_points.append((frame, stimulus.fixations.points[frame_sample.rows]))
    return [
        Sample(frame, points, total_weight / len(frames_and_points))
        for frame, points in frames_and_points
    ]


def collect_held_out_samples() -> list[Sample]:
    """Return samples with equal total weight for each data set, and for each stimulus in one."""
    samples = []
    for dataset_name in TRAINING_SETS.values():
        stimuli = select_held_out_stimuli(load_gaze_dataset(dataset_name))
        for stimulus in stimuli:
            samples += collect_stimulus_samples(stimulus, 1 / len(TRAINING_SETS) / len(stimuli))
    return samples


def _round_significant(value: float) -> float:
    """Round `value` to three significant digits."""
    return float(f"{value:.3g}")


def build_settings(values: ParameterValues, gain_scale: float = 1.0) -> dict[str, Any]:
    """Return the profile's JSON settings for `values`, with the gains times `gain_scale`.

    Motion's gain is not scaled, since motion multiplies the others.
    """
    gains = {name: gain_scale * values.get(name, 1.0) for name in CUE_NAMES}
    gains["motion"] = values["motion"]
    blur = values["blur"]
    return {
        "cues": list(CUE_NAMES),
        "cue_gains": [[name, _round_significant(gain)] for name, gain in gains.items()],
        "blur": _round_significant(blur) if blur >= MIN_EFFECTIVE_BLUR else 0.0,
        "centre_prior": True,
        "centre_spread": [
            _round_significant(values["centre_sigma_x"]),
            _round_significant(values["centre_sigma_y"]),
        ],
        "centre_floor": _round_significant(values["centre_floor"]),
    }


def compute_saliency_map(frame: PreprocessedFrame, config: ModelConfig) -> FloatArray:
    """Return the postprocessed saliency map of `frame` under `config`, with uniform weights."""
    fusion = compute_saliency(frame, config, config.hierarchy.uniform_weights).fusion
    saliency = fusion.saliency * np.float32(fusion.units[-1])
    return postprocess_saliency(saliency, config.settings)


def compute_mean_metric(
    metric: Callable[[FloatArray, FloatArray], float],
    samples: list[Sample],
    values: ParameterValues,
) -> float:
    """Return the weighted mean of `metric`(saliency, points) over `samples`, under `values`."""
    config = Attention("gaze", **build_settings(values))._config
    weighted_scores = []
    for sample in samples:
        saliency = compute_saliency_map(sample.frame, config)
        weighted_scores.append(sample.weight * metric(saliency, sample.fixation_points))
    return sum(weighted_scores)


def compute_gain_scale(samples: list[Sample], values: ParameterValues) -> float:
    """Return the factor on the gains in `values` that gives `samples` the mean peak of `classic`.

    The peaks must match because the overlay's colour scale is fixed.
    """
    classic_config = Attention(competition=Attention("gaze").settings.competition)._config
    classic_peak = sum(
        sample.weight * compute_saliency_map(sample.frame, classic_config).max()
        for sample in samples
    )
    fitted_peak = compute_mean_metric(lambda saliency, _: float(saliency.max()), samples, values)
    return float(classic_peak / fitted_peak)


@click.command(help=__doc__)
def main() -> None:
    """Fit the parameters, write them to the profile, and print the held-out NSS."""
    samples = collect_held_out_samples()

    def compute_objective(values: ParameterValues) -> float:
        log_gain_sum = sum(np.log(values[name]) for name in FITTED_CUE_NAMES)
        return compute_mean_metric(nss, samples, values) + LOG_GAIN_BONUS * log_gain_sum

    best_values = run_coordinate_search(compute_objective, PARAMETER_RANGES)
    document = json.loads(PROFILE_PATH.read_bytes())
    document["settings"] |= build_settings(best_values, compute_gain_scale(samples, best_values))
    PROFILE_PATH.write_text(json.dumps(document, indent=2) + "\n")
    print(document["settings"])
    print(f"Held-out NSS: {compute_mean_metric(nss, samples, best_values):.3f}")


if __name__ == "__main__":
    main()

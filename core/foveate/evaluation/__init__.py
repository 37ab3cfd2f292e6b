"""Scoring saliency maps against human fixations. docs/evaluation.md defines every metric."""

lazy from foveate.evaluation.dataset import Dataset, FrameSample, Stimulus, read_dataset
lazy from foveate.evaluation.gaze.fixations import Fixations
lazy from foveate.evaluation.gaze.table_format import (
    GAZE_COLUMNS,
    SECONDS_PER_TIME_UNIT,
    GazeTableFormat,
)
lazy from foveate.evaluation.metrics import (
    auc,
    build_fixation_map,
    cc,
    compute_chance_adjusted_score,
    compute_information_gain,
    compute_kl_divergence,
    compute_scoring_shape,
    compute_similarity,
    nss,
    scoring_map,
)
lazy from foveate.evaluation.outputs.score_plot import write_score_plot
lazy from foveate.evaluation.predictors import Centre, Model, Prediction, Predictor
lazy from foveate.evaluation.runner import evaluate
lazy from foveate.evaluation.saved_maps import SavedMaps
lazy from foveate.evaluation.scores import METRICS, Estimate, Scores

__all__ = [
    "GAZE_COLUMNS",
    "METRICS",
    "SECONDS_PER_TIME_UNIT",
    "Centre",
    "Dataset",
    "Estimate",
    "Fixations",
    "FrameSample",
    "GazeTableFormat",
    "Model",
    "Prediction",
    "Predictor",
    "SavedMaps",
    "Scores",
    "Stimulus",
    "auc",
    "build_fixation_map",
    "cc",
    "compute_chance_adjusted_score",
    "compute_information_gain",
    "compute_kl_divergence",
    "compute_scoring_shape",
    "compute_similarity",
    "evaluate",
    "nss",
    "read_dataset",
    "scoring_map",
    "write_score_plot",
]

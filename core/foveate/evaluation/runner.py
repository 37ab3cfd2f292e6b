"""Running predictors over a data set and scoring them, with one stimulus per thread.

A stimulus is an image or a video. A time bin is an interval of it in which one frame is displayed,
normally the whole frame (see `gaze/time_bins.py`). Scores are time-weighted means over bins.
"""

import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foveate.errors import SettingsError, TableError, format_name_list
from foveate.evaluation.dataset import Dataset, FrameSample, Stimulus
from foveate.evaluation.gaze.time_bins import IndexArray, iter_active_rows
from foveate.evaluation.metrics import FloatArray, build_centre_map, compute_scoring_shape
from foveate.evaluation.outputs.fixation_overlay import open_fixation_overlay_writer
from foveate.evaluation.outputs.sample_table import SAMPLE_COLUMNS, FixationSampleAccumulator
from foveate.evaluation.predictors import Model, Prediction, Predictor
from foveate.evaluation.scores import CEILING_PREDICTOR_NAME, METRICS, Scores
from foveate.evaluation.time_bin_scorer import MetricAverager, TimeBinScorer
from foveate.io.paths import PathLike
from foveate.io.progress import ProgressCallback
from foveate.io.table_writer import TableWriter
from foveate.media.threads import get_cpu_count, map_in_order

#: The shuffled AUC takes its negatives from a random sample of at most this many fixations.
_MAX_SHUFFLED_POINTS = 10_000
#: Enough queued stimuli that one long video does not leave the other threads idle.
_QUEUED_STIMULI_PER_THREAD = 8


def evaluate(
    dataset: Dataset,
    predictors: Mapping[str, Predictor],
    *,
    every: int | None = None,
    samples: PathLike | None = None,
    draw: PathLike | None = None,
    progress: ProgressCallback | None = None,
    ceiling: bool = False,
) -> Scores:
    """Score each predictor on each stimulus, with every metric.

    Args:
        dataset: The stimuli and their fixations.
        predictors: What to score, by name.
        every: The frame step. One video frame in this many is scored, plus the fewest others that
            give each fixation a scored frame. The default is `dataset.default_frame_step`.
        samples: The path of an output table, with a row for each fixation and predictor.
        draw: An output directory for images and videos of the fixations, drawn over the first
            predictor's overlay.
        progress: Called from worker threads with the completed and total frame counts.
        ceiling: Whether to add a last predictor, the inter-observer ceiling, which predicts each
            viewer's fixations from those of the other viewers.

    Returns:
        The scores by predictor, metric and stimulus.

    Raises:
        SettingsError: There is no predictor, or `every` is below 1.
        TableError: No fixation is on a readable frame.

    Examples:
        >>> from pathlib import Path
        >>> from foveate import Attention, stimuli
        >>> from foveate.evaluation import Model, read_dataset
        >>> from foveate.media import write_image
        >>> write_image("discs.png", stimuli.two_discs())
        >>> _ = Path("fixations.csv").write_text("stimulus,x,y\\ndiscs,426,360\\n")
        >>> dataset = read_dataset("fixations.csv", stimuli="discs.png")
        >>> scores = evaluate(dataset, {"classic": Model(Attention())})
        >>> bool(scores.values["classic"]["auc"][0] > 0.9)
        True
    """
    frame_step = dataset.default_frame_step if every is None else every
    if not predictors:
        raise SettingsError("predictors is empty; there must be a predictor to score")
    if frame_step < 1:
        raise SettingsError(f"every must be 1 or more, not {frame_step}")
    evaluator = _Evaluator(
        dataset.stimuli,
        predictors,
        frame_step=frame_step,
        overlay_directory=draw,
        progress=progress,
        has_ceiling=ceiling,
    )
    with ExitStack() as stack:
        if samples:
            writer = TableWriter(Path(samples), (*SAMPLE_COLUMNS, *evaluator.cue_names))
            evaluator.sample_writer = stack.enter_context(closing(writer))
        thread_count = get_cpu_count()
        stimulus_scores = map_in_order(
            evaluator.score_stimulus,
            range(len(dataset.stimuli)),
            worker_count=thread_count,
            prefetch_count=_QUEUED_STIMULI_PER_THREAD * thread_count,
            cancel_running_calls=evaluator.stop_requested.set,
        )
        stack.enter_context(closing(stimulus_scores))
        values = np.stack(list(stimulus_scores), axis=-1)  # (predictor, metric, stimulus)
        if np.isnan(values).all():
            table_names = format_name_list([str(path) for path in dataset.table_paths])
            raise TableError(f"No fixation of {table_names} is on a frame that can be read")
        if evaluator.sample_writer:
            evaluator.sample_writer.save_table()

    predictor_names = [*predictors, CEILING_PREDICTOR_NAME] if ceiling else list(predictors)
    values_by_predictor = {
        name: dict(zip(METRICS, predictor_values, strict=True))
        for name, predictor_values in zip(predictor_names, values, strict=True)
    }
    return Scores([stimulus.name for stimulus in dataset.stimuli], values_by_predictor)


class _ScoredBin(NamedTuple):
    """A time bin of one frame that is scored."""

    #: The fixations that are active in the bin, as indices into `FrameSample.rows`, whose values
    #: in turn index `Stimulus.fixations`.
    active_indices: IndexArray
    #: The seconds that the bin represents.
    weight: float
    scorer: TimeBinScorer


def _add_ceiling_scores(averager: MetricAverager, scored_bins: list[_ScoredBin]) -> None:
    for scored_bin in scored_bins:
        averager.add_scores(scored_bin.scorer.compute_ceiling_scores(), scored_bin.weight)


def _add_prediction_scores(
    averager: MetricAverager, scored_bins: list[_ScoredBin], prediction: Prediction
) -> None:
    for scored_bin in scored_bins:
        scores = scored_bin.scorer.compute_scores(prediction.saliency)
        averager.add_scores(scores, scored_bin.weight)


def _sum_row_weights(scored_bins: list[_ScoredBin], row_count: int) -> FloatArray:
    """Return the seconds for which each of a frame's `row_count` fixations is scored."""
    row_weights = np.zeros(row_count)
    for scored_bin in scored_bins:
        row_weights[scored_bin.active_indices] += scored_bin.weight
    return row_weights


class _Evaluator:
    """The state that the worker threads of one `evaluate` call share."""

    def __init__(
        self,
        stimuli: list[Stimulus],
        predictors: Mapping[str, Predictor],
        *,
        frame_step: int,
        overlay_directory: PathLike | None,
        progress: ProgressCallback | None,
        has_ceiling: bool,
    ) -> None:
        self._stimuli = stimuli
        self._predictors = predictors
        self._overlay_directory = overlay_directory
        self._progress = progress
        self._has_ceiling = has_ceiling
        models = [predictor for predictor in predictors.values() if isinstance(predictor, Model)]
        #: The cues of all models, each of which has a column in the sample table.
        self.cue_names = list(
            dict.fromkeys(cue for model in models for cue in model.attention.settings.cues)
        )
        self.sample_writer: TableWriter | None = None
        self.stop_requested = threading.Event()

        # By stimulus: the seconds that each time bin represents, or 0 if it is not scored.
        self._bin_weights = [
            stimulus.time_bins.compute_bin_weights(stimulus.bin_spans, frame_step)
            for stimulus in stimuli
        ]
        self._scored_frame_indices = [
            np.unique(stimulus.time_bins.frame_indices[weights > 0])
            for stimulus, weights in zip(stimuli, self._bin_weights, strict=True)
        ]
        # Every frame up to the last scored one is decoded and counted, since models have state.
        self._total_frame_count = sum(
            int(indices[-1]) + 1 for indices in self._scored_frame_indices
        )
        # Each stimulus has a counter, so that no two threads write to the same one.
        self._completed_frame_counts = np.zeros(len(stimuli), int)

        # Shape (n, 2): (x, y) as fractions of each stimulus's width and height.
        points = np.concatenate([stimulus.fixations.points for stimulus in stimuli])
        fixation_counts = [len(stimulus.fixations) for stimulus in stimuli]
        stimulus_indices = np.repeat(np.arange(len(stimuli)), fixation_counts)
        selection = np.random.default_rng(0).permutation(len(points))[:_MAX_SHUFFLED_POINTS]
        self._shuffled_points = points[selection]
        self._shuffled_stimulus_indices = stimulus_indices[selection]

    def score_stimulus(self, stimulus_index: int) -> FloatArray:
        """Return the time-weighted scores at `stimulus_index`, shape (predictor, metric)."""
        stimulus = self._stimuli[stimulus_index]
        centre_map = build_centre_map(compute_scoring_shape(stimulus.size))
        negative_points = self._shuffled_points[self._shuffled_stimulus_indices != stimulus_index]
        averagers = [MetricAverager() for _ in self._predictors]
        ceiling_averager = MetricAverager()
        accumulators = self._create_sample_accumulators(stimulus)
        with ExitStack() as stack:
            predict_functions = [
                stack.enter_context(predictor.watching(stimulus))
                for predictor in self._predictors.values()
            ]
            write_overlay = None  # Opened at the first prediction, so that no file is empty.
            frame_indices = self._scored_frame_indices[stimulus_index]
            for sample in stimulus.iter_frame_samples_at(frame_indices):
                if self.stop_requested.is_set():
                    raise CancelledError  # Unlike a return, this discards the partial overlay.
                scored_bins = self._find_scored_bins(
                    stimulus_index, sample, centre_map, negative_points
                )
                if self._has_ceiling:
                    _add_ceiling_scores(ceiling_averager, scored_bins)
                for predictor_index, predict_frame in enumerate(predict_functions):
                    prediction = predict_frame(sample)
                    if prediction is None or not len(sample.rows):
                        continue
                    _add_prediction_scores(averagers[predictor_index], scored_bins, prediction)
                    if accumulators:
                        row_weights = _sum_row_weights(scored_bins, len(sample.rows))
                        accumulators[predictor_index].add_prediction(
                            sample, prediction, row_weights
                        )
                    if self._overlay_directory and predictor_index == 0:
                        path = Path(self._overlay_directory, stimulus.name)
                        write_overlay = write_overlay or stack.enter_context(
                            open_fixation_overlay_writer(path, stimulus)
                        )
                        write_overlay(sample, prediction)
                self._report_completed_frame(stimulus_index)

        if self.sample_writer:
            for name, accumulator in zip(self._predictors, accumulators, strict=True):
                self.sample_writer.add_rows(stimulus_index, accumulator.iter_rows(name))
        if self._has_ceiling:
            averagers.append(ceiling_averager)
        return np.array([averager.compute_means() for averager in averagers])

    def _create_sample_accumulators(self, stimulus: Stimulus) -> list[FixationSampleAccumulator]:
        """Return an accumulator for each predictor, or none if no sample table is written."""
        if not self.sample_writer:
            return []
        return [
            FixationSampleAccumulator(
                stimulus, self.cue_names, predictor.blur if isinstance(predictor, Model) else 0
            )
            for predictor in self._predictors.values()
        ]

    def _find_scored_bins(
        self,
        stimulus_index: int,
        sample: FrameSample,
        centre_map: FloatArray,
        negative_points: FloatArray,
    ) -> list[_ScoredBin]:
        """Return the time bins of the frame of `sample` that have a weight."""
        if not len(sample.rows):
            return []
        stimulus = self._stimuli[stimulus_index]
        weights = self._bin_weights[stimulus_index]
        # The bins are sorted by frame, so those of this frame are the range start:stop.
        frame_range = (sample.frame.index, sample.frame.index + 1)
        start, stop = np.searchsorted(stimulus.time_bins.frame_indices, frame_range)
        bin_indices = start + np.flatnonzero(weights[start:stop])
        active_per_bin = iter_active_rows(stimulus.bin_spans[sample.rows], bin_indices)
        scored_bins = []
        for active_indices, weight in zip(active_per_bin, weights[bin_indices], strict=True):
            fixations = stimulus.fixations[sample.rows[active_indices]]
            scorer = TimeBinScorer(fixations, centre_map, negative_points)
            scored_bins.append(_ScoredBin(active_indices, weight, scorer))
        return scored_bins

    def _report_completed_frame(self, stimulus_index: int) -> None:
        self._completed_frame_counts[stimulus_index] += 1
        if self._progress:
            self._progress(int(self._completed_frame_counts.sum()), self._total_frame_count)

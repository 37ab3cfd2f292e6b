"""The sample table: a row for each fixation and predictor, for researchers' own statistics."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from foveate.evaluation.dataset import FrameSample, Stimulus
from foveate.evaluation.metrics import FloatArray, compute_z_scores, sample_map, scoring_map
from foveate.evaluation.predictors import Prediction
from foveate.evaluation.scores import nan_to_none
from foveate.io.table_writer import TableRow

#: The leading columns. One for each cue follows them.
SAMPLE_COLUMNS = (
    "model",
    "stimulus",
    "line",
    "viewer",
    "index",
    "time",
    "duration",
    "x",
    "y",
    "frames",
    "saliency",
    "z_score",
)


class FixationSampleAccumulator:
    """One predictor's map values at each fixation of a stimulus, averaged over the scored time.

    Args:
        stimulus: The stimulus.
        cue_names: The cues whose maps are sampled. A cue that the predictor lacks gives NaN.
        blur: The sigma of the predictor's blur, as for `scoring_map`. The cues' maps get it too.
    """

    def __init__(self, stimulus: Stimulus, cue_names: Sequence[str], blur: float) -> None:
        self._stimulus = stimulus
        self._cue_names = cue_names
        self._blur = blur
        fixation_count = len(stimulus.fixations)
        self._frame_counts = np.zeros(fixation_count, int)
        self._total_weights = np.zeros(fixation_count)
        #: The columns are saliency, z-score, and then the cues.
        self._weighted_sums = np.zeros((fixation_count, 2 + len(cue_names)))

    def add_prediction(
        self, sample: FrameSample, prediction: Prediction, weights: FloatArray
    ) -> None:
        """Add the values of `prediction` at the fixations of the frame `sample`.

        `weights` has the shape of `sample.rows`: the seconds for which each fixation is scored.
        """
        points = self._stimulus.fixations.points[sample.rows]
        maps = [prediction.saliency, compute_z_scores(prediction.saliency)]
        cue_maps = prediction.result.maps() if prediction.result else {}
        for cue_name in self._cue_names:
            cue_map = cue_maps.get(cue_name, np.full((1, 1), np.nan))
            maps.append(scoring_map(cue_map, self._stimulus.size, self._blur))
        for column_index, values in enumerate(maps):
            self._weighted_sums[sample.rows, column_index] += weights * sample_map(values, points)
        self._total_weights[sample.rows] += weights
        self._frame_counts[sample.rows[weights > 0]] += 1

    def iter_rows(self, predictor_name: str) -> Iterator[TableRow]:
        """Yield the table row of each fixation, with `predictor_name` in the column `model`."""
        fixations = self._stimulus.fixations
        pixel_points = fixations.points * self._stimulus.size - 0.5
        measurements = np.column_stack([fixations.times, fixations.durations, pixel_points])
        measurements = measurements.round(6)
        divisors = np.where(self._frame_counts, self._total_weights, np.nan)
        means = self._weighted_sums / divisors[:, None]
        for row_index, ordinal in enumerate(fixations.ordinals):
            yield (
                predictor_name,
                self._stimulus.name,
                int(fixations.line_numbers[row_index]),
                fixations.viewers[row_index],
                None if math.isnan(ordinal) else int(ordinal),
                *map(nan_to_none, measurements[row_index].tolist()),
                int(self._frame_counts[row_index]),
                *(nan_to_none(float(f"{mean:.6g}")) for mean in means[row_index]),
            )

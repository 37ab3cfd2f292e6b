"""The current analysis of an open source, and its contribution tables."""

import numpy as np
from numpy.typing import NDArray

from foveate.statistics import Contribution
from foveate_app.player.analysis.source_analysis import ModelVersion, SourceAnalysis

# The version of an analysis to which no model has written yet.
_NO_MODEL = ModelVersion(state=None, is_adaptive=False, description="")


class SourceStatistics:
    """Lasts as long as its source is open, so its identity identifies the source.

    Attributes:
        analysis: The results of the current model. Only the model thread replaces it.
    """

    def __init__(self, frame_times: NDArray[np.float64] | None) -> None:
        """Start empty. `frame_times` is in seconds, or None for a live source."""
        self.analysis = SourceAnalysis(frame_times, _NO_MODEL)
        self._frame_times = frame_times

    def set_model_version(self, model_version: ModelVersion) -> None:
        """Keep the results of `model_version` apart from those of any other model.

        A file starts a new analysis. A live source cannot be analysed again, so it keeps the
        earlier results, and marks the change.
        """
        if model_version is self.analysis.model_version:
            return
        if self.analysis.is_live:
            self.analysis.model_version = model_version
            self.analysis.series.start_segment()
        else:
            self.analysis = SourceAnalysis(self._frame_times, model_version)

    def compute_contribution_tables(
        self, frame_range: tuple[int, int] | None = None
    ) -> tuple[int, dict[str, dict[str, Contribution]]]:
        """Return the frame count, and the contributions by table title and then by cue or feature.

        They correspond to Tables 1 to 3 of Hügli and Bur (see docs/papers.md). `frame_range` is
        the first and last frame index to include, or None for all. Thread-safe.
        """
        summary = self.analysis.series.build_summary(frame_range)
        tables = {
            title: summary.contributions(cue_name)
            for title, cue_name in summary.get_table_groups().items()
        }
        return summary.frame_count, tables

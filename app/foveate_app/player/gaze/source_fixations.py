"""One source's fixations, aligned to its frames and filtered by viewer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate.evaluation.gaze.alignment import AlignedFixations, StimulusInfo


class GazeStyle(NamedTuple):
    """How fixations are displayed.

    Attributes:
        mode: A dot for each fixation, or a heat map of their density.
        side_by_side: Whether they have their own pane, instead of covering the model's pane.
    """

    mode: Literal["dots", "heat"] = "dots"
    side_by_side: bool = False


class FrameFixations(NamedTuple):
    """A set of fixations, usually those of one frame.

    Attributes:
        points: (x, y) as fractions of the frame's width and height, of shape (fixations, 2).
        viewer_indices: For each fixation, an index into `SourceFixations.viewer_names`.
    """

    points: NDArray[np.floating]
    viewer_indices: NDArray[np.intp]


@dataclass(frozen=True)
class SourceFixations:
    """The fixations on one source. It is immutable, so any thread may read it.

    Attributes:
        stimulus_info: The source's size and frame times.
        aligned_fixations: The fixations that fall within the source.
        viewer_names: Every viewer of the source in the table, even one with no aligned fixation.
        viewer_indices: For each of `aligned_fixations`, an index into `viewer_names`.
        hidden_viewers: The names of the viewers whose fixations are not displayed or scored.
    """

    stimulus_info: StimulusInfo
    aligned_fixations: AlignedFixations
    viewer_names: tuple[str, ...]
    viewer_indices: NDArray[np.intp]
    hidden_viewers: frozenset[str]

    def get_frame_fixations(self, frame_index: int) -> FrameFixations:
        """Return the visible fixations that overlap frame `frame_index` in time."""
        start_indices, stop_indices = self.frame_spans.T
        mask = (start_indices <= frame_index) & (frame_index < stop_indices)
        fixations = self.visible_fixations
        return FrameFixations(fixations.points[mask], fixations.viewer_indices[mask])

    @cached_property
    def visible_fixations(self) -> FrameFixations:
        """The fixations of all frames, except those of `hidden_viewers`."""
        points = self.aligned_fixations.fixations.points
        return FrameFixations(points[self._visible_mask], self.viewer_indices[self._visible_mask])

    @cached_property
    def frame_spans(self) -> NDArray[np.intp]:
        """The half-open range of frame indices of each visible fixation, as (fixations, 2)."""
        bin_spans = self.aligned_fixations.bin_spans[self._visible_mask]
        return self.stimulus_info.time_bins.to_frame_spans(bin_spans)

    @cached_property
    def _visible_mask(self) -> NDArray[np.bool_]:
        viewer_mask = np.array([name not in self.hidden_viewers for name in self.viewer_names])
        return viewer_mask[self.viewer_indices]

"""A selected position in a frame, and the explanation of its saliency."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from foveate import Explanation, Spot
from foveate_app.player.analysis.track_ids import is_provisional
from foveate_app.player.rendering.renderer import RenderedFrame


@dataclass(frozen=True)
class Selection:
    """A selected point, spot or fixation.

    Attributes:
        x: The horizontal position, in frame pixels.
        y: The vertical position, in frame pixels.
        pane_index: An index into `RenderedFrame.panes`.
        track_id: The track that the selection follows, or None if it is stationary.
        name: What the explanation panel calls it.
        frame_index: The only frame for which `name` is valid, or None if it is valid for all.
    """

    x: float
    y: float
    pane_index: int = 0
    track_id: int | None = None
    name: str = "The point"
    frame_index: int | None = None

    @classmethod
    def from_nearest_spot(cls, x: float, y: float, pane_index: int, spots: Sequence[Spot]) -> Self:
        """Select the nearest of `spots` that contains (`x`, `y`) in `pane_index`, or that point."""

        def get_distance(spot: Spot) -> float:
            return math.dist((x, y), (spot.x, spot.y))

        containing_spots = [spot for spot in spots if get_distance(spot) <= spot.radius]
        if not containing_spots:
            return cls(x, y, pane_index)
        nearest_spot = min(containing_spots, key=get_distance)
        return cls(nearest_spot.x, nearest_spot.y, pane_index, nearest_spot.track_id)

    @property
    def has_visible_id(self) -> bool:
        """Whether `track_id` is an id of the analysis, which stays valid across seeks."""
        is_tracked = self.track_id is not None and not is_provisional(self.track_id)
        return is_tracked and self.pane_index == 0

    def find_spot(self, spots: Sequence[Spot]) -> Spot | None:
        """Return the selected one of `spots`: by track id, or without one by exact position."""
        if self.track_id is None:
            return next((spot for spot in spots if (spot.x, spot.y) == (self.x, self.y)), None)
        return next((spot for spot in spots if spot.track_id == self.track_id), None)


def explain_selection(
    rendered_frame: RenderedFrame, selection: Selection | None
) -> tuple[Selection, Explanation] | None:
    """Explain the saliency of `rendered_frame` at `selection`, or at the top spot if None.

    Returns:
        The explained position with its display name, and the explanation. None if there is
        neither a selection nor a spot.
    """
    pane_index = selection.pane_index if selection else 0
    result = rendered_frame.panes[pane_index].result
    spots = rendered_frame.get_spots(pane_index)
    spot = selection.find_spot(spots) if selection else next(iter(spots), None)
    if spot:
        # Use the spot's values, so that they agree with its pie chart and its exported row.
        explanation = replace(
            result.explain(spot.x, spot.y),
            saliency=spot.saliency,
            cues=spot.shares,
            features=spot.feature_shares,
        )
        name = f"Spot {spots.index(spot) + 1}"
        return Selection(spot.x, spot.y, pane_index, name=name), explanation
    if selection and selection.has_visible_id:
        selection = replace(selection, name=f"No spot of #{selection.track_id}")
    if selection:
        return selection, result.explain(selection.x, selection.y)
    return None

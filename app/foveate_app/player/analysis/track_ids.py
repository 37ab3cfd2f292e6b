"""Gives a result of playback the track ids and `persistent` flags that the analysis stored.

The tracker of playback restarts at each seek, so its ids depend on how a frame was reached. They
are displayed nowhere. Where the analysis has none to replace them, they become provisional ids:
negative numbers, which still link a spot to its trail, its pie chart and the selection.
"""

import math
from collections.abc import Sequence

from foveate import Result, Spot
from foveate.result import TrackLabel
from foveate_app.player.analysis.track_store import StoredSpot


def is_provisional(track_id: int | None) -> bool:
    """Return whether `track_id` is valid only until the next seek, and must not be displayed."""
    return track_id is not None and track_id < 0


def make_ids_provisional(result: Result) -> Result:
    """Return a copy of `result` in which every track id is provisional."""
    spot_labels = [
        TrackLabel(-spot.track_id, spot.persistent) for spot in result.spots if spot.track_id
    ]
    return result.relabel_tracks(
        spot_labels, lambda label: label._replace(track_id=-label.track_id)
    )


class TrackIdMapper:
    """Relabels consecutive results, and retains a track's label through frames without its spot."""

    def __init__(self) -> None:
        # The stored label, by the track id in the results.
        self._labels: dict[int | None, TrackLabel] = {}

    def relabel_result(
        self, result: Result, stored_spots: Sequence[StoredSpot], *, in_view: bool | None = None
    ) -> Result:
        """Return a copy of `result` with the ids and flags of `stored_spots`, of the same frame.

        The two have identical spots, except after a dropped frame or under adaptation. Each spot
        therefore takes the label of the nearest stored spot within its radius. `in_view` is the
        stored decision on the taught target, which also depends on earlier frames, or None.
        """
        spots = result.spots[: len(stored_spots)]
        spot_labels = [_find_label(spot, stored_spots) for spot in spots]
        # The strongest spot of a track is inserted last.
        frame_labels = {
            spot.track_id: label
            for spot, label in zip(reversed(spots), reversed(spot_labels), strict=True)
        }
        previous_labels = self._labels | frame_labels
        # A retained label must not contradict this frame's flag for the same id.
        label_by_stored_id = {label.track_id: label for label in spot_labels}
        self._labels = {}

        def relabel_track(label: TrackLabel) -> TrackLabel:
            stored_label = previous_labels.get(label.track_id)
            if stored_label is None:
                return TrackLabel(-label.track_id, persistent=False)
            stored_label = label_by_stored_id.get(stored_label.track_id, stored_label)
            self._labels[label.track_id] = stored_label
            return stored_label

        return result.relabel_tracks(spot_labels, relabel_track, in_view=in_view)


def _find_label(spot: Spot, stored_spots: Sequence[StoredSpot]) -> TrackLabel:
    """Return the label of the stored spot at `spot`, or else a provisional and transient one."""

    def get_distance(stored_spot: StoredSpot) -> float:
        return math.hypot(stored_spot.x - spot.x, stored_spot.y - spot.y)

    nearest_spot = min(stored_spots, key=get_distance)
    if get_distance(nearest_spot) > spot.radius:
        return TrackLabel(-(spot.track_id or 1), persistent=False)
    return TrackLabel(nearest_spot.track_id, nearest_spot.persistent)

"""Collects the report's data for one shot: its regions' shares, and a heat map near its middle."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2

from foveate.export.images import render_overlay_image
from foveate.export.outputs import Outputs
from foveate.frame import Frame
from foveate.imaging.resize import fit_size
from foveate.result import Result
from foveate.statistics import RegionStatistics, get_latest_shares

# (width, height) in pixels; tall enough for a whole web page.
_MAX_HEAT_MAP_SIZE = (1100, 4400)
_JPEG_QUALITY = 85


class KeyFrame(NamedTuple):
    """A frame with its overlay, encoded for the report. `time` is in seconds."""

    frame_index: int
    time: float
    jpeg: bytes

    @classmethod
    def from_result(
        cls, frame: Frame, result: Result, outputs: Outputs, size: tuple[int, int]
    ) -> Self:
        """Render `frame` at `size` with the overlay of `result`, in the style of `outputs`."""
        image = render_overlay_image(frame, result, outputs, size)
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        return cls(result.index, result.time, jpeg.tobytes())


class ShotAccumulator:
    """The report's data for the frames between two cuts.

    The shot's length is unknown in advance, so a heat map is rendered whenever the frame count
    reaches a power of two. Of the last two, one is near the middle.

    Args:
        number: The shot's number in its source, from 1.
        start_time: The time of its first frame in seconds.
        outputs: The style and the regions of the heat map.
    """

    def __init__(self, number: int, start_time: float, outputs: Outputs) -> None:
        self.number = number
        self.start_time = start_time
        self.end_time = start_time
        self._outputs = outputs
        # By region name: the number of frames in which it is active, and the sum of its shares.
        self._region_totals: dict[str, tuple[int, float]] = {}
        # Only frames with the maximum number of active regions are eligible for the heat map, so
        # that it shows a region that starts late.
        self._max_region_count = 0
        self._eligible_frame_count = 0
        # The last two heat maps, each with `_eligible_frame_count` at its frame.
        self._heat_maps: list[tuple[int, KeyFrame]] = []

    def add(self, frame: Frame, result: Result, regions: Sequence[RegionStatistics]) -> None:
        """Accumulate `frame` and its `result`, which has already been added to `regions`."""
        self.end_time = result.time
        shares = get_latest_shares(regions)
        for region_name, share in shares.items():
            frame_count, share_sum = self._region_totals.get(region_name, (0, 0.0))
            self._region_totals[region_name] = frame_count + 1, share_sum + share
        if len(shares) < self._max_region_count:
            return
        if len(shares) > self._max_region_count:
            self._max_region_count = len(shares)
            self._eligible_frame_count = 0
            self._heat_maps = []
        self._eligible_frame_count += 1
        is_power_of_two = self._eligible_frame_count.bit_count() == 1
        if is_power_of_two:
            # Both sizes have one aspect ratio, so comparing the tuples selects the smaller one.
            size = min(frame.size, fit_size(frame.size, _MAX_HEAT_MAP_SIZE))
            heat_map = KeyFrame.from_result(frame, result, self._outputs, size)
            self._heat_maps = [*self._heat_maps[-1:], (self._eligible_frame_count, heat_map)]

    @property
    def heat_map(self) -> KeyFrame:
        """The stored heat map that is nearest to the middle of the eligible frames."""
        middle = self._eligible_frame_count / 2
        _, heat_map = min(self._heat_maps, key=lambda entry: abs(entry[0] - middle))
        return heat_map

    @property
    def region_shares(self) -> dict[str, float]:
        """Each region's mean saliency share, over the shot's frames in which it is active."""
        return {
            region_name: share_sum / frame_count
            for region_name, (frame_count, share_sum) in self._region_totals.items()
        }

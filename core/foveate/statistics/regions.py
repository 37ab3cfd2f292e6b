"""Regions of interest, and the running statistics of the saliency inside them."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foveate.errors import SettingsError
from foveate.frame import TIME_TOLERANCE_SECONDS
from foveate.result import Result, Spot
from foveate.settings import Rectangle

# The column names of `RegionStatistics.format_row`.
REGION_TABLE_HEADER = (
    "region",
    "of saliency",
    "of area",
    "ratio",
    "frames with a spot",
    "first spot",
)
_MAX_COORDINATE_PIXELS = 1e6


@dataclass(frozen=True, slots=True)
class Region:
    """A named rectangle in pixels of the upright frame.

    Attributes:
        name: Regions with the same name are compared across sources.
        x: The column of the top left pixel.
        y: The row of the top left pixel.
        width: In pixels.
        height: In pixels.
        source: The name of the source that the region applies to, or None for all sources.
        start: The time in seconds from which the region is active.
        end: The time in seconds at which it becomes inactive, or None for no limit.

    Raises:
        SettingsError: If the name is blank, or the rectangle or the time range is invalid.
    """

    name: str
    x: float
    y: float
    width: float
    height: float
    source: str | None = None
    start: float = 0.0
    end: float | None = None

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise SettingsError(
                f"A region needs a name, as in goal=40,60,200,120, but has name={self.name!r}"
            )
        if not all(abs(value) <= _MAX_COORDINATE_PIXELS for value in self.rectangle):
            raise SettingsError(
                f"The x, y, width and height of region {self.name!r} must be within "
                f"{_MAX_COORDINATE_PIXELS:,.0f} pixels of 0, not {self.rectangle}"
            )
        if min(self.width, self.height) <= 0:
            raise SettingsError(
                f"Region {self.name!r} needs a width and a height above 0, "
                f"not width={self.width:g} and height={self.height:g}"
            )
        if not 0 <= self.start < (math.inf if self.end is None else self.end):
            raise SettingsError(
                f"Region {self.name!r} must start at 0 s or later, and end after its start, "
                f"but has start={self.start} and end={self.end}"
            )

    @classmethod
    def from_string(cls, text: str) -> Self:
        """Parse `text` of the form "NAME=x,y,width,height", or raise SettingsError."""
        name, _, coordinates = text.rpartition("=")
        try:
            x, y, width, height = map(float, coordinates.split(","))
        except ValueError:
            raise SettingsError(f"A region is NAME=x,y,width,height, not {text!r}") from None
        return cls(name.strip(), x, y, width, height)

    @property
    def rectangle(self) -> Rectangle:
        """(x, y, width, height) in frame pixels."""
        return self.x, self.y, self.width, self.height

    @property
    def time_range_text(self) -> str:
        """The time range as text, such as "1.2 to 2 s"; empty if the region is always active."""
        if self.end is not None:
            return f"{round(self.start, 2):g} to {round(self.end, 2):g} s"
        return f"from {round(self.start, 2):g} s" if self.start else ""

    def is_active_at(self, time: float) -> bool:
        """Return whether `start <= time < end`, allowing for rounding of `time`, in seconds."""
        end = math.inf if self.end is None else self.end
        return self.start <= time + TIME_TOLERANCE_SECONDS < end

    def contains_spot(self, spot: Spot) -> bool:
        """Return whether the centre of `spot` is inside the rectangle."""
        # A spot's origin is the centre of the first pixel; the rectangle's is that pixel's corner.
        return 0 <= spot.x + 0.5 - self.x < self.width and 0 <= spot.y + 0.5 - self.y < self.height

    def compute_area_share(self, size: tuple[int, int]) -> float:
        """Return the fraction of a frame of `size` (width, height) that the region covers."""
        row_coverage, column_coverage = self._compute_coverage(size, (1, 1))
        return float(row_coverage[0] * column_coverage[0])

    def compute_saliency_share(self, result: Result) -> float:
        """Return the fraction of the sum of `result.saliency` in the region; 0 if the sum is 0."""
        row_coverage, column_coverage = self._compute_coverage(result.size, result.saliency.shape)
        saliency = result.saliency.astype(np.float64)
        total = saliency.sum()
        return float(row_coverage @ saliency @ column_coverage / total) if total > 0 else 0.0

    def _compute_coverage(
        self, frame_size: tuple[int, int], grid_shape: tuple[int, ...]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the covered fraction of each row, and of each column, of a grid over the frame."""
        frame_width, frame_height = frame_size
        row_count, column_count = grid_shape
        return (
            _compute_axis_coverage(self.y, self.height, frame_height, row_count),
            _compute_axis_coverage(self.x, self.width, frame_width, column_count),
        )


def _compute_axis_coverage(
    start: float, length: float, frame_length: int, cell_count: int
) -> NDArray[np.float64]:
    """Return the fraction of each cell along one axis that an interval in frame pixels covers."""
    # In units of cells, cell i spans i..i + 1. Its clipped edges bound the overlap.
    low, high = np.array([start, start + length]) * cell_count / frame_length
    return np.diff(np.clip(np.arange(cell_count + 1), low, high))


def validate_unique_names(regions: Iterable[Region]) -> None:
    """Raise SettingsError if two of `regions`, which belong to one source, have the same name."""
    for name, count in Counter(region.name for region in regions).items():
        if count > 1:
            raise SettingsError(f"Two regions are called {name!r}; give each a unique name")


@dataclass(slots=True)
class RegionStatistics:
    """Running statistics of one region, over the frames in which it is active.

    Attributes:
        region: The region.
        frame_count: The number of those frames.
        spot_frame_count: The number of those frames with a spot inside the region.
        first_spot_frame: The index of the first such frame, or None.
        first_spot_time: The time of that frame in seconds, or None.
        latest_share: The saliency share in the latest frame; None if the region was inactive.
    """

    region: Region
    frame_count: int = 0
    spot_frame_count: int = 0
    first_spot_frame: int | None = None
    first_spot_time: float | None = None
    latest_share: float | None = None
    _saliency_share_sum: float = 0.0
    _area_share_sum: float = 0.0

    def add(self, result: Result) -> None:
        """Accumulate `result`, the source's next frame."""
        if not self.region.is_active_at(result.time):
            self.latest_share = None
            return
        self.frame_count += 1
        self.latest_share = self.region.compute_saliency_share(result)
        self._saliency_share_sum += self.latest_share
        self._area_share_sum += self.region.compute_area_share(result.size)
        if any(map(self.region.contains_spot, result.spots)):
            self.spot_frame_count += 1
            if self.first_spot_time is None:
                self.first_spot_frame = result.index
                self.first_spot_time = result.time

    def merge_from(self, other: RegionStatistics) -> None:
        """Accumulate `other`, from another source. The first spot is the earlier of the two."""
        self.frame_count += other.frame_count
        self.spot_frame_count += other.spot_frame_count
        self._saliency_share_sum += other._saliency_share_sum
        self._area_share_sum += other._area_share_sum
        if other.first_spot_time is not None and (
            self.first_spot_time is None or other.first_spot_time < self.first_spot_time
        ):
            self.first_spot_frame = other.first_spot_frame
            self.first_spot_time = other.first_spot_time

    @property
    def saliency_share(self) -> float:
        """The mean fraction of a frame's saliency that is inside the region."""
        return self._saliency_share_sum / max(self.frame_count, 1)

    @property
    def area_share(self) -> float:
        """The mean fraction of a frame's area that is inside the region."""
        return self._area_share_sum / max(self.frame_count, 1)

    @property
    def ratio(self) -> float | None:
        """`saliency_share` divided by `area_share`, or None if the region was never visible.

        Above 1, the region gets more saliency than its size explains.
        """
        return self._saliency_share_sum / self._area_share_sum if self._area_share_sum else None

    def format_row(self) -> tuple[str, ...]:
        """Return the statistics as text, in the columns of `REGION_TABLE_HEADER`."""
        if self.ratio is not None:
            ratio_text = f"{self.ratio:.2f}"
        elif self.region.time_range_text and not self.frame_count:
            ratio_text = "outside its time"
        else:
            ratio_text = "off the frame"
        if self.first_spot_time is None:
            first_spot_text = "never"
        else:
            first_spot_text = f"{self.first_spot_time:.2f} s (frame {self.first_spot_frame})"
        return (
            self.region.name,
            f"{self.saliency_share:.1%}",
            f"{self.area_share:.1%}",
            ratio_text,
            f"{self.spot_frame_count} of {self.frame_count}",
            first_spot_text,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the region and its unrounded statistics in JSON types."""
        return {
            "rectangle": list(self.region.rectangle),
            "start": self.region.start,
            "end": self.region.end,
            "frames": self.frame_count,
            "saliency_share": self.saliency_share,
            "area_share": self.area_share,
            "ratio": self.ratio,
            "frames_with_spot": self.spot_frame_count,
            "first_spot_frame": self.first_spot_frame,
            "first_spot_time": self.first_spot_time,
        }


def get_latest_shares(region_statistics: Iterable[RegionStatistics]) -> dict[str, float]:
    """Return the latest saliency share of each active region of `region_statistics`, by name."""
    return {
        statistics.region.name: statistics.latest_share
        for statistics in region_statistics
        if statistics.latest_share is not None
    }

"""A summary and a thumbnail of each persistent track, for the list of tracks."""

import threading
from typing import NamedTuple

import cv2

from foveate import Frame, Result, Spot, media
from foveate.statistics import TrackLog

# The side of a square thumbnail. It is stored as a JPEG of about 1.5 kB.
THUMBNAIL_SIDE_PIXELS = 48
# This many tracks take about 20 MB. Beyond it, only the longest stay, up to the fraction below.
MAX_TRACK_COUNT = 10_000
_RETAINED_FRACTION = 0.9
# A thumbnail's side in the frame, in radii of its spot, and at least as a fraction of the frame.
_CROP_RADII = 4.0
_MIN_CROP_FRACTION = 1 / 6
# A thumbnail is replaced when the spot's saliency has grown by this factor.
_THUMBNAIL_SALIENCY_RATIO = 1.5
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 85)


class Thumbnail(NamedTuple):
    """A `jpeg` of a spot with this `saliency`, in the frame at `time` seconds."""

    jpeg: bytes
    saliency: float
    time: float


class TrackEntry(NamedTuple):
    """A track's row in the list. The values are those of the exported tracks table.

    Attributes:
        track_id: The track's id.
        start_time: The time of its first spot, in seconds.
        duration: The seconds from its first spot to its last.
        mean_saliency: The mean saliency of its spot.
        thumbnail: The track near its most salient.
    """

    track_id: int
    start_time: float
    duration: float
    mean_saliency: float
    thumbnail: Thumbnail


class TrackCatalogue:
    """Accumulates consecutive results on one thread. Any thread may read the entries."""

    def __init__(self) -> None:
        self._log = TrackLog()
        self._lock = threading.Lock()
        self._entries: dict[int, TrackEntry] = {}

    def add_result(self, frame: Frame, result: Result) -> None:
        """Update the entries of the persistent tracks of `result`, with thumbnails of `frame`."""
        self._log.add(result)
        # Of several spots with one id, the strongest is inserted last.
        spot_by_id = {spot.track_id: spot for spot in reversed(result.spots) if spot.persistent}
        for record in self._log.active_tracks:
            spot = spot_by_id.get(record.track_id)
            if spot is None:
                continue
            entry = self.get_entry(record.track_id)
            if entry and spot.saliency <= _THUMBNAIL_SALIENCY_RATIO * entry.thumbnail.saliency:
                thumbnail = entry.thumbnail
            else:
                thumbnail = Thumbnail(_encode_crop(frame, spot), spot.saliency, frame.time)
            with self._lock:
                self._entries[record.track_id] = TrackEntry(
                    record.track_id,
                    record.start_time,
                    record.duration,
                    record.mean_saliency,
                    thumbnail,
                )
        if len(self._entries) > MAX_TRACK_COUNT:
            entries = sorted(self.list_entries(), key=lambda entry: entry.duration, reverse=True)
            self._remove_entries(entries[round(_RETAINED_FRACTION * MAX_TRACK_COUNT) :])

    def end_active_tracks(self) -> None:
        """Start a new entry for any id that returns, because a seek has interrupted the time."""
        self._log.end_active_tracks()

    def remove_tracks_by_end_time(self, start_time: float, end_time: float) -> None:
        """Remove the tracks whose last spot is from `start_time` to `end_time`, in seconds."""
        self._remove_entries(
            [
                entry
                for entry in self.list_entries()
                if start_time <= entry.start_time + entry.duration <= end_time
            ]
        )

    def get_entry(self, track_id: int) -> TrackEntry | None:
        """Return the entry of `track_id`, or None if it is not listed."""
        with self._lock:
            return self._entries.get(track_id)

    def list_entries(self) -> list[TrackEntry]:
        """Return all entries, in the order in which their tracks became persistent."""
        with self._lock:
            return list(self._entries.values())

    def _remove_entries(self, entries: list[TrackEntry]) -> None:
        with self._lock:
            for entry in entries:
                del self._entries[entry.track_id]


def _encode_crop(frame: Frame, spot: Spot) -> bytes:
    """Return a JPEG of the square of `frame` around `spot`, shifted to lie inside the frame."""
    short_side = min(frame.size)
    crop_side = min(max(_CROP_RADII * spot.radius, _MIN_CROP_FRACTION * short_side), short_side)
    # Scaling the whole frame avoids a colour conversion at its full size.
    scale = min(THUMBNAIL_SIDE_PIXELS / crop_side, 1.0)
    side = max(round(scale * crop_side), 1)
    width, height = (max(round(scale * length), side) for length in frame.size)
    left = min(max(round(scale * spot.x - side / 2), 0), width - side)
    top = min(max(round(scale * spot.y - side / 2), 0), height - side)
    crop = media.scaled_image(frame, (width, height))[top : top + side, left : left + side]
    _, jpeg = cv2.imencode(".jpg", crop, _JPEG_OPTIONS)
    return jpeg.tobytes()

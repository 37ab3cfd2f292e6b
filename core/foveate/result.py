"""`Result`, the model's output for one frame, with its `Spot` and `Explanation` records."""

import copy
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack, get_args

import cv2
import numpy as np

from foveate.errors import SettingsError
from foveate.frame import Image, validate_point
from foveate.imaging.dynamic_range import DisplayRange
from foveate.kernels.grid import BoolArray, Float32Array, Float64Array, Int64Array, rescale_points
from foveate.model.config import MIN_TARGET_SHARE, ModelConfig
from foveate.model.cues.base import Cue
from foveate.model.cues.likeness.box import estimate_target_box
from foveate.model.cues.likeness.cue import Likeness, find_verifier, get_visible_likeness
from foveate.model.exclusion import downsample_mask
from foveate.model.inputs import ImageLike, PreprocessedFrame
from foveate.model.weights import Weights
from foveate.model.window import Window
from foveate.settings import Settings
from foveate.tracking.track_table import Box, Track, get_motion_box
lazy from foveate.model.attribution import compute_contribution_maps, compute_shares_at
lazy from foveate.model.pipeline import Workspace, compute_saliency
lazy from foveate.model.segmentation import (
    MotionBox,
    SpotSegmenter,
    compute_box_outline,
    find_motion_box,
    load_classifiers,
    rasterize_contour,
)
lazy from foveate.overlay import DrawOptions, ViewName
lazy from foveate.overlay import draw as draw_overlay
lazy from foveate.overlay.notebook import render_result_html
lazy from foveate.spot_table import build_spot_column_names, build_spot_rows

if TYPE_CHECKING:  # As field annotations, lazy imports would be resolved at once, and load Numba.
    from foveate.model.pipeline import SpotDetections
    from foveate.tracking.tracker import TrackingResult

BoxFormat = Literal["xywh", "xyxy"]


@dataclass(slots=True)
class Spot:
    """A peak of the saliency map: a position that attracts attention.

    Coordinates are pixels of the upright frame, where (0, 0) is the centre of the top left pixel.

    Attributes:
        x: The horizontal position, in pixels.
        y: The vertical position, in pixels.
        radius: The radius of the peak's region, in pixels.
        saliency: The peak's height, in the unit of `Result.saliency`.
        shares: The fraction of that saliency that each cue contributes, by name. They sum to 1.
        feature_shares: The fraction that each feature contributes, by name. They sum to 1.
        track_id: The id of the spot's track, or None if the spot is not tracked.
        persistent: Whether that track has been observed for `Settings.persistence` seconds.
    """

    x: float
    y: float
    radius: float
    saliency: float
    shares: dict[str, float]
    feature_shares: dict[str, float]
    track_id: int | None = None
    persistent: bool = False


class TrackLabel(NamedTuple):
    """The `track_id` and the `persistent` flag of a spot or a track."""

    track_id: int
    persistent: bool


@dataclass(frozen=True, slots=True)
class Explanation:
    """The saliency at one point, with its shares at each level of the model.

    The shares of each level sum to 1, or to 0 if `saliency` is 0.

    Attributes:
        saliency: The saliency at the point.
        cues: Each cue's share, by name.
        features: Each feature's share, by name.
        scales: By feature name, the shares of its scales, from fine to coarse.
    """

    saliency: float
    cues: dict[str, float]
    features: dict[str, float]
    scales: dict[str, tuple[float, ...]]


class FrameAnalysis(NamedTuple):
    """The model's inputs and raw outputs for one frame, from which a `Result` derives its values.

    Attributes:
        preprocessed_frame: The downsampled frame and its cue maps.
        config: The model configuration that was used.
        weights: The weights that were used.
        detections: The saliency map, the spots and their shares.
        tracking: The tracks after this frame, or None if it was not tracked.
        is_target_in_view: The decision over time, or None to decide from this frame alone.
    """

    preprocessed_frame: PreprocessedFrame
    config: ModelConfig
    weights: Weights
    detections: SpotDetections
    tracking: TrackingResult | None = None
    is_target_in_view: bool | None = None


class Result:
    """The saliency map, spots and tracks of one frame, from `Attention.process` or `look`.

    It stays valid after later frames, and can be pickled or used from any thread. Maps,
    explanations and outlines are computed on demand from the downsampled frame that it holds.

    Attributes:
        index: The frame's index in its source. For arrays, the count of earlier `process` calls.
        time: The frame's time in seconds.
        channel_order: `bgr` or `rgb`: the order of the arrays that `draw` takes and returns.
        levels: The values that were read as black and white, if the frame is a uint16 array of a
            narrow range; otherwise None.
        restarted: Whether tracking restarted at this frame: a first frame, a cut or a seek.
        path: The frame's file, if several files are read as one sequence; otherwise None.
    """

    def __init__(
        self,
        analysis: FrameAnalysis,
        index: int,
        time: float,
        channel_order: str,
        restarted: bool,
        levels: DisplayRange | None,
        path: Path | None = None,
    ) -> None:
        self._analysis = analysis
        self.index = index
        self.time = time
        self.channel_order = channel_order
        self.restarted = restarted
        self.levels = levels
        self.path = path

    def __repr__(self) -> str:
        return f"Result(index={self.index}, overall={self.overall:.3g}, spots={len(self.spots)})"

    def _repr_html_(self) -> str:
        """Return what a notebook shows: the pie charts, the saliency map and a table of spots."""
        return render_result_html(self, self._preprocessed_frame.downsampled)

    @property
    def settings(self) -> Settings:
        """The settings that produced this result."""
        return self._analysis.config.settings

    @property
    def weights(self) -> Weights:
        """The weights that produced this result, before any adaptation to its frame."""
        return self._analysis.weights

    @property
    def cues(self) -> tuple[Cue, ...]:
        """The enabled cues. Each has a `name`, an `rgb` colour and a `description`."""
        return self._analysis.config.cues

    @property
    def size(self) -> tuple[int, int]:
        """The frame's (width, height) in pixels."""
        return self._analysis.preprocessed_frame.size

    @property
    def saliency(self) -> Float32Array:
        """The saliency map of the full frame: float32, of shape (54, 96) for 16:9 by default."""
        return self._analysis.detections.saliency

    @property
    def nbytes(self) -> int:
        """The size in bytes of the arrays that this result holds of its frame."""
        analysis = self._analysis
        return _count_bytes((analysis.preprocessed_frame, analysis.detections, analysis.tracking))

    @cached_property
    def overall(self) -> float:
        """The maximum of `saliency`, which measures how salient the frame is ([N] Figure 2)."""
        return float(self.saliency.max())

    @property
    def ignored(self) -> BoolArray | None:
        """A mask of the cells of `saliency` that `Settings.ignore` excludes, or None."""
        ignored_mask = self._preprocessed_frame.ignored_mask
        return None if ignored_mask is None else downsample_mask(ignored_mask)

    @property
    def likeness(self) -> float | None:
        """The highest similarity to the taught target, about 1 on it. None if that cue is off."""
        if Likeness.name not in self._preprocessed_frame.cue_maps:
            return None
        return float(get_visible_likeness(self._preprocessed_frame).max())

    @cached_property
    def in_view(self) -> bool:
        """Whether the taught target is in the frame. It is false if the likeness cue is off.

        `look` decides from the one frame. `process` filters that decision over about 0.2 s.
        """
        if self._analysis.is_target_in_view is not None:
            return self._analysis.is_target_in_view
        frame = self._preprocessed_frame
        verifier = find_verifier(self.cues)
        return verifier is not None and verifier.score_frame(frame, get_visible_likeness(frame)) > 0

    @property
    def target(self) -> Spot | None:
        """The strongest of `spots` that is on the taught target. It is None unless `in_view`."""
        return next(filter(self._is_on_target, self.spots), None)

    @cached_property
    def spots(self) -> tuple[Spot, ...]:
        """At most `Settings.top` spots, strongest first."""
        top = self.settings.top
        detections = self._analysis.detections
        spots = self._build_spots(detections.spots[:top].tolist(), detections.shares[:top])
        tracking = self._analysis.tracking
        if tracking is not None:
            _assign_tracks(spots, tracking.track_ids, tracking.is_persistent)
        return spots

    @cached_property
    def steady_spots(self) -> tuple[Spot, ...]:
        """The spots that the overlay draws: positions, shares and order are smoothed over time."""
        tracking = self._analysis.tracking
        if tracking is None:
            return self.spots
        top = self.settings.top
        # The displayed tracks come first. Unlike a boolean index, a slice copies no records.
        displayed_count = tracking.tracks["is_displayed"].tolist().count(True)
        tracks = tracking.tracks[: min(displayed_count, top)]
        positions = tracks["display_position"].tolist()
        radii = tracks["display_radius"].tolist()
        saliencies = tracks["saliency"].tolist()
        peaks = [
            (position.real, position.imag, radii[index], saliencies[index])
            for index, position in enumerate(positions)
        ]
        smoothed_spots = self._build_spots(peaks, tracks["display_shares"])
        _assign_tracks(smoothed_spots, tracks["id"], tracks["is_persistent"])
        untracked_spots = self.spots[len(tracking.track_ids) :]
        return (smoothed_spots + untracked_spots)[:top]

    @cached_property
    def tracks(self) -> dict[int, Track]:
        """The active tracks by id, including those whose spot is missing or not in `spots`."""
        tracking = self._analysis.tracking
        if tracking is None:
            return {}
        records = tracking.tracks.compress(~tracking.tracks["is_dormant"])
        # The tracks refer to a copy, because a reference cycle would delay freeing this.
        source = copy.copy(self)
        tracks = (
            Track.from_record(record, partial(source._compute_track_box, record))
            for record in records
        )
        return {track.id: track for track in tracks}

    @cached_property
    def resumable_track_ids(self) -> frozenset[int]:
        """The ids that can return after they have left `tracks`, such as those of landmarks."""
        tracking = self._analysis.tracking
        if tracking is None:
            return frozenset()
        records = tracking.tracks
        object_ids = records["id"][records["is_dormant"] | records["is_target"]]
        return frozenset(object_ids.tolist() + tracking.landmark_ids.tolist()) - {0}

    def get_trails(self, track_ids: Container[int | None]) -> dict[int, Float32Array]:
        """Return a view of the `Track.trail` of each of `track_ids`, without building `tracks`."""
        tracking = self._analysis.tracking
        if tracking is None:
            return {}
        trails = tracking.tracks["trail"]
        point_counts = tracking.tracks["trail_point_count"].tolist()
        return {
            track_id: trails[index, : point_counts[index]]
            for index, track_id in enumerate(tracking.tracks["id"].tolist())
            if track_id in track_ids
        }

    def relabel_tracks(
        self,
        spot_labels: Sequence[TrackLabel],
        relabel_track: Callable[[TrackLabel], TrackLabel],
        *,
        in_view: bool | None = None,
    ) -> Result:
        """Return a copy with other track ids and flags, such as those of an earlier pass.

        Args:
            spot_labels: The label of each of the first `spots`. The others get no id.
            relabel_track: Returns the new label of a track, for `tracks` and `steady_spots`.
            in_view: The new value of `in_view`. None keeps it.
        """
        analysis = self._analysis
        if in_view is not None:
            analysis = analysis._replace(is_target_in_view=in_view)
        if analysis.tracking is not None:
            tracks = analysis.tracking.tracks.copy()
            labels = zip(tracks["id"].tolist(), tracks["is_persistent"].tolist(), strict=True)
            new_labels = [relabel_track(TrackLabel(*label)) for label in labels]
            tracks["id"] = [label.track_id for label in new_labels]
            tracks["is_persistent"] = [label.persistent for label in new_labels]
            analysis = analysis._replace(tracking=analysis.tracking._replace(tracks=tracks))
        result = Result(
            analysis,
            self.index,
            self.time,
            self.channel_order,
            self.restarted,
            self.levels,
            self.path,
        )
        result.spots = tuple(replace(spot, track_id=None, persistent=False) for spot in self.spots)
        for spot, label in zip(result.spots, spot_labels, strict=False):
            spot.track_id = label.track_id
            spot.persistent = label.persistent
        return result

    def maps(self) -> dict[str, Float32Array]:
        """Return each cue's contribution to `saliency`, then each feature's to its cue, by name.

        Each map has the shape of `saliency`.

        Examples:
            >>> from foveate import Attention, stimuli
            >>> import numpy as np
            >>> result = Attention().look(stimuli.two_discs())
            >>> maps = result.maps()
            >>> total = sum(maps[cue.name] for cue in result.cues)
            >>> np.allclose(total, result.saliency, atol=1e-4)
            True
        """
        workspace = self._recompute_saliency()
        exclusion_mask = workspace.feature_pyramids.exclusion_mask
        return compute_contribution_maps(workspace.fusion, self._analysis.config, exclusion_mask)

    def explain(self, x: float, y: float) -> Explanation:
        """Return the saliency at the frame pixel (`x`, `y`), split by cue, feature and scale.

        Raises `ImageError` if the point is outside the frame.

        Examples:
            >>> from foveate import Attention, stimuli
            >>> explanation = Attention().look(stimuli.two_discs()).explain(426, 360)
            >>> max(explanation.features, key=explanation.features.get)
            'red'
        """
        validate_point(x, y, self.size)
        column, row = rescale_points((x, y), self.size, self.saliency.shape[::-1])
        saliency = float(cv2.getRectSubPix(self.saliency, (1, 1), (column, row))[0, 0])
        fusion = self._recompute_saliency().fusion
        hierarchy = self._analysis.config.hierarchy
        shares = compute_shares_at(
            fusion, hierarchy, column, row, self.settings.blur, fusion.saliency
        )
        if saliency <= 0:
            shares = np.zeros_like(shares)
        return Explanation(saliency, *hierarchy.split_by_name(shares))

    def outline(self, spot: Spot) -> Float32Array:
        """Return the contour of the object at `spot`: shape (n, 2), as (x, y) in frame pixels.

        If `spot` is in the `Track.box` of a moving track, the segmentation starts from that box.
        For a spot on the taught target, while that is `in_view`, it is the target's rounded box.
        """
        frame = self._preprocessed_frame
        verifier = find_verifier(self.cues)
        if verifier and self._is_on_target(spot):
            likeness_map = get_visible_likeness(frame)
            box = estimate_target_box(verifier.classifier, frame, likeness_map, (spot.x, spot.y))
            return compute_box_outline(box)
        segmenter = SpotSegmenter(frame, self.saliency, spot.x, spot.y, spot.radius)
        motion_box = find_motion_box(self._motion_boxes, spot.x, spot.y)
        return segmenter.segment(load_classifiers(), motion_box).contour.copy()

    def mask(self, spot: Spot) -> BoolArray:
        """Return a mask of the object at `spot`, with the frame's shape (height, width)."""
        return rasterize_contour(self.outline(spot), self.size)

    def box(self, spot: Spot) -> tuple[int, int, int, int]:
        """Return the bounding box of `mask(spot)`: (left, top, width, height) in frame pixels."""
        left, top, width, height = cv2.boundingRect(np.rint(self.outline(spot)).astype(np.int32))
        return left, top, width, height

    def get_boxes(self, format: BoxFormat = "xywh") -> Int64Array:
        """Return the `box` of each of `spots` as an array of shape (N, 4), in frame pixels.

        Args:
            format: `xywh` for (left, top, width, height), or `xyxy` for (left, top, right,
                bottom), where right is left + width and bottom is top + height.

        Raises:
            SettingsError: `format` is neither of these.

        Examples:
            >>> from foveate import Attention, stimuli
            >>> image = stimuli.two_discs()
            >>> left, top, right, bottom = Attention().look(image).get_boxes("xyxy")[0]
            >>> print(image[(top + bottom) // 2, (left + right) // 2])  # The red disc, in BGR.
            [148  79 217]
        """
        if format not in get_args(BoxFormat):
            choices = " or ".join(get_args(BoxFormat))
            raise SettingsError(f"format must be {choices}, not {format!r}")
        boxes = np.array([self.box(spot) for spot in self.spots], np.int64).reshape(-1, 4)
        if format == "xyxy":
            boxes[:, 2:] += boxes[:, :2]
        return boxes

    def to_records(self, source: str | None = None, *, boxes: bool = False) -> list[dict[str, Any]]:
        """Return a flat dict for each of `spots`, with the keys and values of the spots table.

        `pandas.DataFrame` takes the list as it is. An empty field of the table is None.

        Args:
            source: The value of the key "source". A result does not know its source's name.
            boxes: Whether to add the keys `bbox_x`, `bbox_y`, `bbox_width` and `bbox_height`.

        Raises:
            OutputError: A custom cue has the name of another key.

        Examples:
            >>> from foveate import Attention, stimuli
            >>> record = Attention().process(stimuli.two_discs()).to_records("discs")[0]
            >>> record["source"], record["frame"], record["rank"], record["chromaticity"] > 0.5
            ('discs', 0, 1, True)
        """
        cue_names = self.settings.cues
        column_names = build_spot_column_names(cue_names, boxes=boxes)
        file_name = str(self.path) if self.path else None
        rows = build_spot_rows(source, file_name, self, cue_names, boxes=boxes)
        return [dict(zip(column_names, row, strict=True)) for row in rows]

    def draw(
        self, image: ImageLike, view: ViewName = "spots", **options: Unpack[DrawOptions]
    ) -> Image:
        """Return a new uint8 image with the overlay drawn on it.

        Args:
            image: The frame to draw on. It is not modified.
            view: What the overlay shows: one of `foveate.overlay.VIEWS`.
            **options: The keywords of `foveate.overlay.draw`.

        Examples:
            >>> from foveate import Attention, stimuli
            >>> image = stimuli.two_discs()
            >>> Attention().look(image).draw(image, "heat", opacity=0.5, size=(640, 360)).shape
            (360, 640, 3)
        """
        return draw_overlay(self, image, view, **options)

    @property
    def _preprocessed_frame(self) -> PreprocessedFrame:
        return self._analysis.preprocessed_frame

    @cached_property
    def _motion_boxes(self) -> list[MotionBox]:
        """The boxes of the moving tracks."""
        tracking = self._analysis.tracking
        if tracking is None:
            return []
        fields = ("is_moving", "is_dormant", "position", "half_size", "box_evidence")
        rows = zip(*(tracking.tracks[field].tolist() for field in fields), strict=True)
        return [
            MotionBox(Window(centre.real, centre.imag, 2 * half.real, 2 * half.imag), evidence)
            for is_moving, is_dormant, centre, half, evidence in rows
            if is_moving and not is_dormant
        ]

    def _is_on_target(self, spot: Spot) -> bool:
        return spot.shares.get(Likeness.name, 0) > MIN_TARGET_SHARE and self.in_view

    def _compute_track_box(self, record: np.void) -> Box:
        """Return the box of a track: from its motion if it moves, and else by segmentation."""
        if record["is_moving"] and not record["is_target"]:
            return get_motion_box(record, self.size)
        detections = self._analysis.detections
        index = record["spot_index"]
        if index >= 0:
            peak = detections.spots[index].tolist()
            shares = detections.shares[index]
        else:
            position = record["position"]
            x, y = np.clip((position.real, position.imag), 0, np.subtract(self.size, 1))
            peak = (x, y, record["radius"], record["saliency"])
            shares = record["display_shares"]
        return self.box(self._build_spots([peak], shares[None])[0])

    def _recompute_saliency(self) -> Workspace:
        """Run the model again for its intermediate maps, which are too large to store."""
        analysis = self._analysis
        return compute_saliency(analysis.preprocessed_frame, analysis.config, self.weights.values)

    def _build_spots(
        self, peaks: list[tuple[float, float, float, float]], shares: Float64Array
    ) -> tuple[Spot, ...]:
        """Build a spot from each (x, y, radius, saliency) of `peaks` and its row of `shares`."""
        hierarchy = self._analysis.config.hierarchy
        feature_nodes = hierarchy.feature_nodes
        share_rows = shares[:, : feature_nodes.stop].tolist()
        spots = []
        for (x, y, radius, saliency), row in zip(peaks, share_rows, strict=True):
            # Passing `strict` would double the cost of these calls.
            cue_shares = dict(zip(hierarchy.cue_names, row))  # noqa: B905
            feature_shares = dict(zip(hierarchy.feature_names, row[feature_nodes]))  # noqa: B905
            spots.append(Spot(x, y, radius, saliency, cue_shares, feature_shares))
        return tuple(spots)


def _count_bytes(value: object) -> int:
    """Return the total size of the arrays in `value`, which may be nested in tuples and dicts."""
    if isinstance(value, dict):
        value = tuple(value.values())
    if isinstance(value, tuple):
        return sum(map(_count_bytes, value))
    return value.nbytes if isinstance(value, np.ndarray) else 0


def _assign_tracks(
    spots: tuple[Spot, ...], track_ids: Int64Array, is_persistent: BoolArray
) -> None:
    """Set `track_id` and `persistent` of the first `spots`, for as many as have a track."""
    for spot, track_id, persistent in zip(
        spots, track_ids.tolist(), is_persistent.tolist(), strict=False
    ):
        spot.track_id = track_id
        spot.persistent = persistent

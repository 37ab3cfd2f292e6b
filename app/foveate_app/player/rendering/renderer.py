"""Renders results to images, at the size at which the window paints them.

A pane is one result drawn over its frame. Sizes are (width, height) in device pixels.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate import Frame, Result, Spot, media, overlay
from foveate.frame import Image
from foveate.imaging.resize import fit_size
from foveate.overlay.style import MARK_SCALE_RANGE, OverlayStyle
from foveate.statistics import Region
from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.analysis.statistics import SourceStatistics
from foveate_app.player.analysis.track_ids import is_provisional
from foveate_app.player.playback.frame_reader import FramePacket

PANE_GAP_PIXELS = 6
# The `mark_scale` of the "Large markers" command and of the tour.
LARGE_MARKER_SCALE = 1.7
SALIENCY_MAP_NAME = "saliency"
# By pane index, during a comparison.
SIDE_NAMES = ("Left", "Right")


@dataclass(frozen=True, kw_only=True)
class RenderOptions(OverlayStyle):
    """The overlay style, and the options that only the window has.

    Attributes:
        map_name: A key of `get_named_maps` whose map is displayed instead of `view`, or None.
        area: The size in which the panes must fit.
        magnification: The factor by which zoomed panes are rendered larger than fits in `area`.
            Markers keep their size on screen.
        zoomed: Whether the view is zoomed in, even if `magnification` is limited to 1.
        regions: The regions of the open sources.
        gauge: Whether to draw the saliency gauge and the weights.
        steady: Whether to draw smoothed spots, as during playback. A paused frame displays its
            own spots, with the values of the exported tables.
    """

    map_name: str | None = None
    area: tuple[int, int] = (960, 540)
    magnification: float = 1.0
    zoomed: bool = False
    regions: tuple[Region, ...] = ()
    gauge: bool = False
    steady: bool = False

    def get_visible_regions(self, source_id: str, time: float) -> list[Region]:
        """Return the regions of the source `source_id` that are active at `time`, in seconds."""
        return [
            region
            for region in self.regions
            if region.source == source_id and region.is_active_at(time)
        ]


@dataclass(frozen=True)
class RenderedPane:
    """One result drawn over its frame.

    Attributes:
        caption: The pane's title during a comparison, and otherwise empty.
        result: The model's output for `frame`.
        image: The rendered pixels: uint8 BGRA of shape (height, width, 4).
        frame: The source frame.
        source_id: The `SourceFactory.source_id` of the frame's source.
        gauge_image: While zoomed, the gauge as a separate layer of premultiplied BGRA, because
            the corner of `image` may be out of view. Otherwise None.
        marker_boxes: The areas of `image` with a ring, a pie chart, the gauge or the legend.
    """

    caption: str
    result: Result
    image: Image
    frame: Frame
    source_id: str
    gauge_image: Image | None
    marker_boxes: list[overlay.Box]


@dataclass(frozen=True)
class RenderedFrame:
    """A frame together with its overlay, so that the two are always displayed in sync.

    Attributes:
        frame: The frame of the primary source.
        previous_frames: The lead-in: the frames before `frame` that the model needs, oldest first.
        panes: One pane, or two during a comparison.
        render_options: The options with which `panes` were rendered.
        statistics: The source's statistics. The object's identity identifies the source.
        analysis: The results for this source of the model that processed the frame.
        has_stored_ids: Whether the first pane's track ids were read from `analysis`.
        model_revision: The value of `ModelWorker.model_revision` when it was rendered.
        has_complete_history: False while a dropped frame still affects the motion cue.
    """

    frame: Frame
    previous_frames: tuple[Frame, ...]
    panes: tuple[RenderedPane, ...]
    render_options: RenderOptions
    statistics: SourceStatistics
    analysis: SourceAnalysis
    has_stored_ids: bool
    model_revision: int
    has_complete_history: bool

    @property
    def result(self) -> Result:
        """The result of the first pane: the user's model on the primary source."""
        return self.panes[0].result

    def describe_side(self, pane_index: int = 0) -> str:
        """Return the side and caption of pane `pane_index` during a comparison, or else ""."""
        if len(self.panes) == 1:
            return ""
        return f"{SIDE_NAMES[pane_index]} side: {self.panes[pane_index].caption}"

    def get_spots(self, pane_index: int = 0) -> tuple[Spot, ...]:
        """Return the spots of pane `pane_index`, with the positions and order that were drawn."""
        result = self.panes[pane_index].result
        return result.steady_spots if self.render_options.steady else result.spots


def compute_pane_size(
    frame_size: tuple[int, int], area: tuple[int, int], pane_count: int
) -> tuple[int, int]:
    """Return `frame_size` scaled so that `pane_count` panes just fit side by side in `area`."""
    area_width, area_height = area
    max_pane_width = (area_width - PANE_GAP_PIXELS * (pane_count - 1)) // pane_count
    return fit_size(frame_size, (max_pane_width, area_height))


def fit_frame_to_pane(
    pane_size: tuple[int, int], frame: Frame, primary_frame: Frame
) -> tuple[int, int]:
    """Return the size of `frame` within `pane_size`, which was computed for `primary_frame`."""
    if frame.size == primary_frame.size:
        return pane_size
    return fit_size(frame.size, pane_size)


def get_named_maps(result: Result) -> dict[str, NDArray[np.float32]]:
    """Return the saliency map of `result`, followed by its cue and feature maps, by name."""
    return {SALIENCY_MAP_NAME: result.saliency, **result.maps()}


def render_frame_image(
    frame: Frame, size: tuple[int, int], mirror: bool, *, exact_colours: bool = False
) -> Image:
    """Return `frame` as a new BGRA image of `size`, flipped horizontally if `mirror`.

    A video's direct conversion to BGRA is fast, but up to 3 levels too dark. An image that is
    saved sets `exact_colours`, to have the colours of `frame.image` and of the exports.
    """
    if exact_colours:
        bgr_image = media.scaled_image(frame, size)
        image = np.asarray(cv2.cvtColor(bgr_image, cv2.COLOR_BGR2BGRA), np.uint8)
    else:
        image = media.scaled_image(frame, size, bgra=True)
    if mirror:
        cv2.flip(image, 1, dst=image)
    return image


def render_pane(
    frame: Frame,
    result: Result,
    size: tuple[int, int],
    options: RenderOptions,
    source_id: str,
    labels: overlay.Labels | None = None,
    *,
    exact_colours: bool = False,
    frame_image: Image | None = None,
) -> tuple[Image, list[overlay.Box]]:
    """Return a new BGRA image of one pane, and the bounding boxes of the overlay's markers.

    Args:
        frame: The source frame.
        result: The model's output for `frame`.
        size: The size of the image.
        options: How to render.
        source_id: Selects the regions to draw from `options`.
        labels: The label positions of the pane's previous frame, which keep labels from jumping.
        exact_colours: Whether to use the slower colour conversion, for an image that is saved.
        frame_image: The result of `render_frame_image`, if the caller has it. It is drawn on.
    """
    named_map = get_named_maps(result).get(options.map_name) if options.map_name else None
    if options.map_name and named_map is not None:
        map_image = overlay.draw_map(
            result, named_map, size, mirror=options.mirror, title=options.map_name
        )
        return np.asarray(cv2.cvtColor(map_image, cv2.COLOR_BGR2BGRA), np.uint8), []

    spots = result.steady_spots if options.steady else result.spots
    if any(spot.persistent and is_provisional(spot.track_id) for spot in spots):
        options = replace(options, ids=False)
    image = frame_image
    if options.view == "saliency":  # The map replaces the frame.
        image = np.empty((*size[::-1], 4), np.uint8)
    elif image is None:
        image = render_frame_image(frame, size, options.mirror, exact_colours=exact_colours)
    rectangle_by_label = {
        f"{region.name}  {region.compute_saliency_share(result):.0%}": region.rectangle
        for region in options.get_visible_regions(source_id, frame.time)
    }
    marker_boxes = overlay.paint_with_style(
        image,
        result,
        options,
        regions=rectangle_by_label,
        gauge=options.gauge,
        steady=options.steady,
        labels=labels,
    )
    return image, marker_boxes


def _apply_magnification(
    options: RenderOptions, pane_size: tuple[int, int]
) -> tuple[tuple[int, int], RenderOptions]:
    """Return the size and the options with which to render a pane that may be zoomed."""
    width, height = pane_size
    magnified_size = (round(width * options.magnification), round(height * options.magnification))
    mark_scale = max(options.mark_scale / options.magnification, MARK_SCALE_RANGE[0])
    has_embedded_gauge = options.gauge and not options.zoomed
    return magnified_size, replace(options, mark_scale=mark_scale, gauge=has_embedded_gauge)


def _render_detached_gauge(
    result: Result, pane_size: tuple[int, int], options: RenderOptions
) -> Image | None:
    """Return the gauge of a zoomed pane, at the size that it has when the pane is not zoomed."""
    if options.gauge and options.zoomed and not options.map_name:
        return overlay.render_gauge_image(result, pane_size, options.mark_scale)
    return None


class FrameRenderer:
    """Renders the panes of successive frames, keeping each pane's label positions stable."""

    def __init__(self) -> None:
        self._labels_by_pane = (overlay.Labels(), overlay.Labels())

    def render_panes(
        self,
        packet: FramePacket,
        results: list[Result],
        captions: list[str],
        options: RenderOptions,
    ) -> tuple[RenderedPane, ...]:
        """Render one or two panes, sized to fit side by side in the video view.

        Args:
            packet: The frame, and the second source's frame if there is one.
            results: The result of each pane.
            captions: The caption of each pane.
            options: How to render.
        """
        first_frame = packet.frame
        second_frame = packet.comparison_frame.frame if packet.comparison_frame else first_frame
        frames = (first_frame, second_frame)
        source_ids = (packet.frame_reader.source_ids[0], packet.frame_reader.source_ids[-1])
        pane_size = compute_pane_size(first_frame.size, options.area, len(results))
        magnified_size, magnified_options = _apply_magnification(options, pane_size)
        frame_images: list[Image | None] = [None, None]
        shows_frames = not options.map_name and options.view != "saliency"
        if shows_frames and len(results) > 1 and second_frame is first_frame:
            # Scaling a frame takes longer than the model, so two panes of one frame share that.
            shared_image = render_frame_image(first_frame, magnified_size, options.mirror)
            frame_images = [shared_image, shared_image.copy()]
        panes = []
        for index, result in enumerate(results):
            frame = frames[index]
            image, marker_boxes = render_pane(
                frame,
                result,
                fit_frame_to_pane(magnified_size, frame, first_frame),
                magnified_options,
                source_ids[index],
                self._labels_by_pane[index],
                frame_image=frame_images[index],
            )
            gauge_image = _render_detached_gauge(
                result, fit_frame_to_pane(pane_size, frame, first_frame), options
            )
            panes.append(
                RenderedPane(
                    captions[index],
                    result,
                    image,
                    frame,
                    source_ids[index],
                    gauge_image,
                    marker_boxes,
                )
            )
        return tuple(panes)

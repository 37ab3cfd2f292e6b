"""The user's annotations on the video: the active tool, the selection and the ignored areas."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from PyQt5.QtCore import QObject, pyqtSignal

from foveate.settings import Rectangle
from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.inspection.selected_track import SelectedTrack
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.renderer import RenderedFrame
from foveate_app.window.video.selection import Selection
from foveate_app.window.widgets.tooltips import TOOLTIPS

type ToolName = Literal["inspect", "teach", "ignore", "region"]
_TOOL_TITLES = {"teach": "Teach", "ignore": "Ignore an area", "region": "Measure a region"}


class AnnotationState(QObject):
    """Holds the active tool, the selection and the ignored areas that the user has drawn.

    The selection and the areas are in frame pixels. Another primary source clears them.

    Attributes:
        active_tool: The tool that receives the video view's mouse events.
        selection: The selected position, or None.

    Signals:
        changed: An attribute was set. It is not emitted while the selection follows a track.
    """

    changed = pyqtSignal()

    def __init__(
        self,
        sources: SourceManager,
        display: DisplayController,
        notifier: Notifier,
        model: ModelController,
        selected_track: SelectedTrack,
    ) -> None:
        """Start with the inspect tool and no selection.

        Args:
            sources: Reports changes of source.
            display: Provides the spots that the selection follows.
            notifier: Announces a change of tool.
            model: Receives the ignored areas.
            selected_track: Is kept equal to the track of the selection, in both directions.
        """
        super().__init__()
        self.active_tool: ToolName = "inspect"
        self.selection: Selection | None = None
        self._sources = sources
        self._display = display
        self._notifier = notifier
        self._model = model
        self._selected_track = selected_track
        # The previous frame's analysis, and whether its track ids were read from that.
        self._previous_analysis: SourceAnalysis | None = None
        self._had_stored_ids = False
        self._drawn_ignored_areas: list[Rectangle] = []
        self._source_factory: SourceFactory | None = None
        sources.source_changed.connect(self._reset_for_source)
        display.rendered_frame_changed.connect(self._update_selection)
        selected_track.selected.connect(self._sync_from_selected_track)

    def toggle_tool(self, tool: ToolName) -> None:
        """Activate `tool` and announce it, or return to the inspect tool if `tool` is active."""
        self.active_tool = "inspect" if self.active_tool == tool else tool
        self.changed.emit()
        if self.active_tool == tool:
            self._notifier.caption_requested.emit(_TOOL_TITLES[tool], TOOLTIPS[tool])

    def set_selection(self, selection: Selection | None) -> None:
        """Select `selection`, or nothing if it is None."""
        self._assign_selection(selection)
        self.changed.emit()

    def add_ignored_area(self, rectangle: Rectangle) -> None:
        """Make the model ignore `rectangle`, in frame pixels, until another source is opened."""
        self._drawn_ignored_areas.append(rectangle)
        self._model.add_ignored_area(rectangle)

    def register_ignored_areas(self, rectangles: Sequence[Rectangle]) -> None:
        """Treat `rectangles`, which a restored model ignores, as drawn on the current source."""
        self._drawn_ignored_areas += rectangles

    def _assign_selection(self, selection: Selection | None) -> None:
        self.selection = selection
        has_track = selection is not None and selection.has_visible_id
        self._selected_track.select_track(selection.track_id if selection and has_track else None)

    def _sync_from_selected_track(self) -> None:
        """Move the selection to a track that was selected on the timeline or in the list."""
        history = self._selected_track.history
        rendered_frame = self._display.rendered_frame
        selection = self.selection
        if history is None or rendered_frame is None:
            return
        if selection is None or (selection.pane_index, selection.track_id) != (0, history.track_id):
            selection = Selection(0, 0, track_id=history.track_id)
            self.set_selection(self._follow_track(selection, rendered_frame))

    def _update_selection(self) -> None:
        """Move the selection with its track, and clear it if its pane or position is gone."""
        selection = self.selection
        rendered_frame = self._display.rendered_frame
        if rendered_frame is None:
            return
        is_new_analysis = rendered_frame.analysis is not self._previous_analysis
        had_stored_ids = self._had_stored_ids
        self._previous_analysis = rendered_frame.analysis
        self._had_stored_ids = rendered_frame.has_stored_ids
        if selection is None:
            return
        if not _is_inside_frame(selection, rendered_frame):
            self.set_selection(None)
        elif selection.track_id is not None and (
            is_new_analysis or _has_lost_id(selection, rendered_frame, had_stored_ids)
        ):
            spots = rendered_frame.get_spots(selection.pane_index)
            self._assign_selection(
                Selection.from_nearest_spot(selection.x, selection.y, selection.pane_index, spots)
            )
        else:
            self._assign_selection(self._follow_track(selection, rendered_frame))

    def _follow_track(self, selection: Selection, rendered_frame: RenderedFrame) -> Selection:
        """Return `selection` at its position in `rendered_frame`, or nearest to that in time."""
        pane_index = selection.pane_index
        frame_index = rendered_frame.frame.index
        history = self._selected_track.history
        if spot := selection.find_spot(rendered_frame.get_spots(pane_index)):
            return Selection(spot.x, spot.y, pane_index, spot.track_id)
        if history and history.track_id == selection.track_id:
            x, y = history.positions[history.find_nearest_sample(frame_index)].tolist()
            return replace(selection, x=x, y=y)
        if selection.frame_index not in (None, frame_index):
            return Selection(selection.x, selection.y, pane_index)
        return selection

    def _reset_for_source(self) -> None:
        reader = self._sources.frame_reader
        factory = reader.source_factory if reader else None
        previous_factory = self._source_factory
        self._source_factory = factory
        if factory and factory.is_variant_of(previous_factory):
            # The primary source is the same, so the areas' coordinates are still valid.
            if not factory.has_depth:
                # The selection may be in a second pane that now shows another file.
                self.set_selection(None)
            return
        if self._drawn_ignored_areas:
            other_areas = [
                area
                for area in self._model.settings.ignore
                if area not in self._drawn_ignored_areas
            ]
            self._model.update_settings(ignore=other_areas)
        self._drawn_ignored_areas = []
        self.set_selection(None)


def _has_lost_id(selection: Selection, rendered_frame: RenderedFrame, had_stored_ids: bool) -> bool:
    """Return whether the object of `selection` may have another id in `rendered_frame`.

    `had_stored_ids` is the previous frame's `has_stored_ids`.
    """
    if selection.find_spot(rendered_frame.get_spots(selection.pane_index)):
        return False
    has_restarted = rendered_frame.panes[selection.pane_index].result.restarted
    if not selection.has_visible_id:
        return has_restarted or rendered_frame.has_stored_ids != had_stored_ids
    # Playback writes new ids when it leaves the stored frames, or after a seek.
    writes_ids = rendered_frame.analysis.is_from_playback and not rendered_frame.has_stored_ids
    return writes_ids and (has_restarted or had_stored_ids)


def _is_inside_frame(selection: Selection, rendered_frame: RenderedFrame) -> bool:
    if selection.pane_index >= len(rendered_frame.panes):
        return False
    width, height = rendered_frame.panes[selection.pane_index].frame.size
    return selection.x < width and selection.y < height

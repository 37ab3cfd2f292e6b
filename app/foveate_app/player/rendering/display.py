"""The frame on screen, and the options with which the next frames are rendered."""

from dataclasses import replace
from typing import Any

from PyQt5.QtCore import QObject, pyqtSignal

from foveate.media import LatestValue
from foveate.overlay import VIEWS
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.renderer import RenderedFrame, RenderOptions


class DisplayController(QObject):
    """Receives rendered frames from the model thread, and holds the latest for the widgets.

    Attributes:
        rendered_frame: The frame to display. None until the current source has produced one.
        render_options: The requested options. `rendered_frame` may still have earlier ones.

    Signals:
        rendered_frame_changed: `rendered_frame` is a new frame.
        frame_cleared: `rendered_frame` became None, because the source changed.
        options_changed: `render_options` changed.
    """

    rendered_frame_changed = pyqtSignal()
    frame_cleared = pyqtSignal()
    options_changed = pyqtSignal()

    def __init__(
        self,
        threads: ThreadManager,
        sources: SourceManager,
        playback: PlaybackController,
        notifier: Notifier,
    ) -> None:
        """Start with the default options and no frame.

        Args:
            threads: Delivers frames to the GUI thread.
            sources: Identifies the current source. Frames of any other are discarded.
            playback: Is started by a source's first frame.
            notifier: Announces a change of view.
        """
        super().__init__()
        self.rendered_frame: RenderedFrame | None = None
        self.render_options = RenderOptions()
        self._threads = threads
        self._sources = sources
        self._playback = playback
        self._notifier = notifier
        self._pending_frame = LatestValue[RenderedFrame]()

    def update_render_options(self, **changes: Any) -> None:
        """Replace the `RenderOptions` fields named in `changes`, and render the frame again."""
        render_options = replace(self.render_options, **changes)
        if render_options != self.render_options:
            self.render_options = render_options
            self.options_changed.emit()

    def set_view(self, view: str) -> None:
        """Display `view`, a key of `VIEWS`, and announce it in a caption."""
        self.update_render_options(view=view, map_name=None)
        self._notifier.caption_requested.emit(*VIEWS[view])

    def cycle_view(self) -> None:
        """Display the next entry of `VIEWS`, wrapping around after the last."""
        view_names = list(VIEWS)
        next_index = (view_names.index(self.render_options.view) + 1) % len(view_names)
        self.set_view(view_names[next_index])

    def clear_frame(self) -> None:
        """Discard the displayed frame."""
        self.rendered_frame = None
        self.frame_cleared.emit()

    def submit_frame(self, rendered_frame: RenderedFrame) -> None:
        """Queue `rendered_frame` for display, replacing any queued frame. Thread-safe."""
        was_empty = self._pending_frame.put(rendered_frame)
        # One posted call serves all the frames that arrive before it runs.
        if was_empty:
            self._threads.post_to_gui(self._display_pending_frame)

    def _display_pending_frame(self) -> None:
        rendered_frame = self._pending_frame.take()
        reader = self._sources.frame_reader
        if not rendered_frame or not reader or rendered_frame.statistics is not reader.statistics:
            return
        is_first_frame = self.rendered_frame is None
        self.rendered_frame = rendered_frame
        if is_first_frame:
            self._playback.start_pending_autoplay()
        if not rendered_frame.has_complete_history:
            self._reload_if_paused_at(rendered_frame.frame.index)
        self.rendered_frame_changed.emit()

    def _reload_if_paused_at(self, frame_index: int) -> None:
        """Seek to `frame_index` again, so that the model processes it with its full lead-in.

        Otherwise a pause just after a dropped frame would display other values than an export.
        """
        playhead = self._playback.playhead
        if not self._playback.is_playing and playhead and playhead.position == frame_index:
            self._playback.seek_frame(frame_index)

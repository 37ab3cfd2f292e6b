"""Constructs the playback components and connects their signals."""

from PyQt5.QtCore import QObject, pyqtSignal

from foveate import Attention
from foveate_app.player.analysis.regions import RegionStore
from foveate_app.player.background.jobs import JobManager
from foveate_app.player.background.panel_worker import PanelWorker
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.inference.comparison_controller import ComparisonController
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.inference.teaching import TeachingController
from foveate_app.player.inference.worker import ModelWorker
from foveate_app.player.inspection.analysis_controller import AnalysisController
from foveate_app.player.inspection.clip_tables import ClipTables
from foveate_app.player.inspection.selected_track import SelectedTrack
from foveate_app.player.inspection.timeline_state import TimelineState
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.recorder import RecordingController
from foveate_app.player.rendering.renderer import RenderedFrame
from foveate_app.player.tasks.runner import SourceTaskRunner


class Player(QObject):
    """Owns the components. The main window passes each widget the ones that it uses.

    The components' methods are for the GUI thread, unless they say otherwise, and do not block.

    Signals:
        state_changed: The source, playback, render options or recording changed.
    """

    state_changed = pyqtSignal()

    def __init__(self, attention: Attention) -> None:
        """Build the components around `attention`, which only the model thread uses from now on."""
        super().__init__()
        self.notifier = Notifier()
        self.threads = ThreadManager()
        self.jobs = JobManager(self.threads)
        self.panel_worker = PanelWorker(self.threads)
        self.model_worker = ModelWorker(
            attention,
            self.threads,
            on_frame_rendered=self._publish_frame,
            is_playing=lambda: self.playback.is_playing,
        )
        self.sources = SourceManager(self.threads, on_frame=self.model_worker.submit_frame)
        self.playback: PlaybackController = PlaybackController(self.sources)
        self.display = DisplayController(self.threads, self.sources, self.playback, self.notifier)
        self.recording = RecordingController(
            self.threads, self.sources, self.playback, self.notifier
        )
        self.model = ModelController(self.model_worker, self.threads, self.jobs, self.notifier)
        self.teaching = TeachingController(self.model, self.sources, self.notifier)
        self.comparison = ComparisonController(self.model, self.model_worker, self.sources)
        self.task_runner = SourceTaskRunner(self.jobs, self.sources, self.model)
        self.analyser = AnalysisController(
            self.display,
            self.playback,
            self.model_worker,
            self.task_runner,
            self.jobs,
            self.notifier,
        )
        self.selected_track = SelectedTrack(self.analyser, self.playback)
        self.timeline = TimelineState(self.display, self.playback, self.analyser, self.notifier)
        self.clip_tables = ClipTables(self.sources, self.playback)
        self.regions = RegionStore(
            on_change=lambda regions: self.display.update_render_options(regions=regions)
        )

        # Qt calls slots in connection order, so these run before the slots of any widget.
        self.sources.source_changed.connect(self._reset_for_source)
        self.playback.changed.connect(self._update_smoothing)
        for signal in (self.sources.source_changed, self.model.changed):
            signal.connect(self._update_frame_skipping)
        self.display.options_changed.connect(self._forward_render_options)
        for signal in (self.playback.changed, self.display.options_changed, self.recording.changed):
            signal.connect(self.state_changed)

    def start_model_thread(self) -> None:
        """Start processing frames and model requests. Earlier ones wait until this is called."""
        self.threads.start_thread("model", self.model_worker.run)

    def close(self) -> None:
        """Stop all threads. Files that are being written are finished or removed first."""
        self.jobs.cancel_all_jobs()
        self.recording.stop_recording()
        self.sources.close()
        self.model_worker.close()
        self.panel_worker.close()
        self.threads.join_threads()

    def _publish_frame(self, rendered_frame: RenderedFrame) -> None:
        """Pass `rendered_frame` to its two consumers. Runs on the model thread."""
        self.display.submit_frame(rendered_frame)
        self.recording.submit_frame(rendered_frame)

    def _reset_for_source(self) -> None:
        reader = self.sources.frame_reader
        self.playback.schedule_autoplay()
        self.display.clear_frame()
        self.recording.stop_recording()
        self.model.set_has_depth(reader is not None and reader.source_factory.has_depth)
        self.display.update_render_options(
            mirror=reader is not None and reader.source_factory.mirror
        )
        self.regions.set_active_sources(reader.source_ids if reader else ())

    def _update_frame_skipping(self) -> None:
        """Under adaptation, play every frame even above normal speed, as an export does."""
        if playhead := self.playback.playhead:
            playhead.may_skip_frames = not self.model.state.is_adaptive

    def _update_smoothing(self) -> None:
        self.display.update_render_options(steady=self.playback.is_playing)

    def _forward_render_options(self) -> None:
        self.model_worker.set_render_options(self.display.render_options)

"""Analyses a file in the background when it opens, and again whenever the model changes."""

import time
from functools import partial

from PyQt5.QtCore import QObject, pyqtSignal

from foveate import Attention
from foveate.processing import process_source
from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.background.jobs import BackgroundJob, JobManager
from foveate_app.player.background.throttle import Throttle
from foveate_app.player.inference.worker import ModelWorker
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.frame_reader import FrameReader
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.tasks.runner import SourceTaskRunner, TimeSpan, process_with_progress

ANALYSIS_JOB_TITLE = "Analysing"
SCAN_JOB_TITLE = "Scanning"
# The pass starts after this delay, so that dragging a slider does not reopen the file each step.
_START_DELAY_SECONDS = 0.1
_POLL_INTERVAL_MS = 250


class AnalysisController(QObject):
    """Runs the background pass and the scan, and announces their results.

    Attributes:
        analysis: The analysis of the displayed source and model, or None without a frame.

    Signals:
        changed: `analysis` was replaced, or has new results. It is emitted a few times a second
            at most while results arrive.
    """

    changed = pyqtSignal()

    def __init__(
        self,
        display: DisplayController,
        playback: PlaybackController,
        worker: ModelWorker,
        task_runner: SourceTaskRunner,
        jobs: JobManager,
        notifier: Notifier,
    ) -> None:
        """Start with no analysis.

        Args:
            display: Provides the displayed frame, which names its analysis.
            playback: Provides the loop range.
            worker: Renders a paused frame again, and has priority over the background pass.
            task_runner: Starts the jobs.
            jobs: Lists and cancels the jobs.
            notifier: Reports the end of a scan.
        """
        super().__init__()
        self.analysis: SourceAnalysis | None = None
        self._display = display
        self._playback = playback
        self._worker = worker
        self._task_runner = task_runner
        self._jobs = jobs
        self._notifier = notifier
        self._announced_revision = 0
        self._poll_throttle = Throttle(self, _POLL_INTERVAL_MS, self._poll_results)
        for signal in (display.rendered_frame_changed, display.frame_cleared):
            signal.connect(self._handle_displayed_frame)
        jobs.changed.connect(self._poll_throttle.schedule_call)

    @property
    def are_ids_stale(self) -> bool:
        """Whether the analysis has reached the displayed frame since that was rendered."""
        rendered_frame = self._display.rendered_frame
        if rendered_frame is None or rendered_frame.has_stored_ids:
            return False
        analysis = rendered_frame.analysis
        return not analysis.is_from_playback and analysis.has_tracks(rendered_frame.frame.index)

    def can_scan(self) -> bool:
        """Return whether a source with a timeline is displayed, and no scan is running."""
        has_timeline = self.analysis is not None and self._playback.playhead is not None
        return has_timeline and not self._jobs.has_job(SCAN_JOB_TITLE)

    def start_scan(self) -> None:
        """Fill the plots and tables of the loop range, without waiting for the background pass.

        If the user cancelled that pass, it starts again.
        """
        analysis = self.analysis
        playhead = self._playback.playhead
        if analysis is None or playhead is None:
            return
        is_analysing = self._jobs.has_job(ANALYSIS_JOB_TITLE)
        if not (analysis.is_from_playback or is_analysing or analysis.is_complete):
            self._start_background_pass(analysis)
        if playhead.has_loop_range or analysis.is_from_playback:
            scan = partial(_scan_time_span, analysis, playhead.loop_time_span)
            self._task_runner.start_task(SCAN_JOB_TITLE, scan, self._notifier.status_message.emit)
        elif analysis.is_complete:
            self._notifier.status_message.emit("The whole file is analysed")

    def _handle_displayed_frame(self) -> None:
        rendered_frame = self._display.rendered_frame
        analysis = rendered_frame.analysis if rendered_frame else None
        if analysis is not self.analysis:
            self.analysis = analysis
            self._jobs.cancel_jobs(ANALYSIS_JOB_TITLE, SCAN_JOB_TITLE)
            if analysis and not analysis.is_from_playback:
                self._start_background_pass(analysis)
            self.changed.emit()
        self._poll_throttle.schedule_call()

    def _start_background_pass(self, analysis: SourceAnalysis) -> None:
        def analyse_file(job: BackgroundJob, reader: FrameReader, attention: Attention) -> None:
            time.sleep(_START_DELAY_SECONDS)
            job.report_progress(0, 1)
            with reader.source_factory.open() as source:
                for frame, result in process_source(attention, source):
                    job.report_progress(frame.index, source.frame_count)
                    analysis.add_background_result(frame, result)
                    self._worker.wait_while_behind()
            analysis.is_complete = True

        # It yields by sleeping. On a busy machine, a thread of low priority would be descheduled
        # while it holds the GIL, and stall playback.
        self._task_runner.start_task(
            ANALYSIS_JOB_TITLE, analyse_file, lambda _: None, is_low_priority=False
        )

    def _poll_results(self) -> None:
        if self.are_ids_stale:
            self._worker.request_render()
        if self.analysis and self.analysis.revision != self._announced_revision:
            self._announced_revision = self.analysis.revision
            self.changed.emit()
        if self._jobs.has_job(ANALYSIS_JOB_TITLE) or self._jobs.has_job(SCAN_JOB_TITLE):
            self._poll_throttle.schedule_call()


def _scan_time_span(
    analysis: SourceAnalysis,
    time_span: TimeSpan,
    job: BackgroundJob,
    reader: FrameReader,
    attention: Attention,
) -> str:
    """Add the frames of `time_span` to `analysis`, with frozen weights. Return a status message."""
    attention.configure(frozen=True)
    analysis.start_scan()
    frame_count = 0
    with reader.source_factory.open() as source:
        for _frame, result in process_with_progress(job, source, attention, time_span):
            analysis.add_frame_values(result, is_cut=result.restarted and frame_count > 0)
            frame_count += 1
        return source.problem or f"Scanned {frame_count} frames"

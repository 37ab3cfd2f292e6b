"""The status bar: a hint or the latest message, background jobs, and the frame rate."""

import time

from PyQt5.QtCore import QTimer
from PyQt5.QtWidgets import QProgressBar, QPushButton, QSizePolicy, QStatusBar

from foveate.overlay import VIEWS
from foveate_app.player.background.jobs import JobManager
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.video.annotations import AnnotationState
from foveate_app.window.widgets.factories import create_label
from foveate_app.window.widgets.tooltips import TOOLTIPS

MESSAGE_TIMEOUT_MS = 8000
_FRAME_RATE_INTERVAL_MS = 1000


class StatusBar(QStatusBar):
    """The status bar of the main window.

    Args:
        sources: Gives the source that is open or opening.
        playback: Starts and stops the frame rate measurement.
        display: Gives the displayed frame and view.
        notifier: Sends temporary messages.
        jobs: Gives the background jobs, of which the newest is shown.
        annotations: Gives the active mouse tool, for the hint.
    """

    def __init__(
        self,
        sources: SourceManager,
        playback: PlaybackController,
        display: DisplayController,
        notifier: Notifier,
        jobs: JobManager,
        annotations: AnnotationState,
    ) -> None:
        super().__init__()
        self._sources = sources
        self._playback = playback
        self._display = display
        self._jobs = jobs
        self._annotations = annotations
        self.hint_label = create_label(style="muted")
        self.job_label = create_label()
        self.frame_rate_label = create_label(style="muted")
        self.hint_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.hint_label.setIndent(4)
        self.frame_rate_label.setToolTip(
            "The source's size, and the frames shown in the last second"
        )
        self.progress_bar = QProgressBar()
        self.progress_bar.setFixedSize(140, 16)
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.setStyleSheet("padding: 1px 8px")
        self.cancel_button.clicked.connect(self._cancel_newest_job)
        self.setSizeGripEnabled(False)
        self.addWidget(self.hint_label, 1)
        for widget in (
            self.job_label,
            self.progress_bar,
            self.cancel_button,
            self.frame_rate_label,
        ):
            self.addPermanentWidget(widget)

        self._painted_count = 0
        self._last_painted_index = 0
        self._interval_start_time = 0.0
        self._frame_rate_timer = QTimer(self)
        self._frame_rate_timer.timeout.connect(self._show_frame_rate)
        for signal in (jobs.changed, jobs.progress_changed):
            signal.connect(self._show_job)
        for signal in (sources.changed, display.options_changed, annotations.changed):
            signal.connect(self._show_hint)
        playback.changed.connect(self._update_frame_rate_timer)
        notifier.status_message.connect(
            lambda message: self.showMessage(message, MESSAGE_TIMEOUT_MS)
        )
        annotations.changed.connect(self.clearMessage)
        self._show_job()

    def count_painted_frame(self) -> None:
        """Count the displayed frame toward the frame rate, unless this is a repaint of it."""
        rendered = self._display.rendered_frame
        if rendered and rendered.frame.index != self._last_painted_index:
            self._painted_count += 1
            self._last_painted_index = rendered.frame.index

    def _show_hint(self) -> None:
        options = self._display.render_options
        tool = self._annotations.active_tool
        if factory := self._sources.pending_factory:
            hint = f"Opening {factory.name}…"
        elif tool != "inspect":
            hint = f"{TOOLTIPS[tool]}. Esc ends this."
        elif options.map_name:
            hint = (
                f"The {options.map_name} map: its part of the saliency. Click it again to go back."
            )
        else:
            hint = f"{VIEWS[options.view].description}. Click anywhere to see why."
        self.hint_label.setText(hint)

    def _show_job(self) -> None:
        jobs = self._jobs.running_jobs
        for widget in (self.job_label, self.progress_bar, self.cancel_button):
            widget.setVisible(bool(jobs))
        if not jobs:
            return
        newest_job = jobs[-1]
        suffix = f" (and {len(jobs) - 1} more)" if len(jobs) > 1 else ""
        self.job_label.setText(newest_job.title + suffix)
        # A maximum of 0 makes the bar a busy indicator.
        self.progress_bar.setMaximum(0 if newest_job.progress_percent is None else 100)
        self.progress_bar.setValue(newest_job.progress_percent or 0)

    def _cancel_newest_job(self) -> None:
        if jobs := self._jobs.running_jobs:
            jobs[-1].cancel()

    def _update_frame_rate_timer(self) -> None:
        if not self._playback.is_playing:
            self._frame_rate_timer.stop()
            self.frame_rate_label.setText(self._describe_frame_format())
        elif not self._frame_rate_timer.isActive():
            self._restart_frame_count()
            self._frame_rate_timer.start(_FRAME_RATE_INTERVAL_MS)

    def _restart_frame_count(self) -> None:
        self._painted_count = 0
        self._interval_start_time = time.perf_counter()

    def _show_frame_rate(self) -> None:
        frame_rate = self._painted_count / (time.perf_counter() - self._interval_start_time)
        self.frame_rate_label.setText(
            f"{self._describe_frame_format()}  {frame_rate:.0f} frames/s "
        )
        self._restart_frame_count()

    def _describe_frame_format(self) -> str:
        """Return the frame size as text, after the source's black and white points, if any."""
        rendered = self._display.rendered_frame
        reader = self._sources.frame_reader
        if rendered is None or reader is None:
            return ""
        width, height = rendered.frame.size
        size_text = f"{width} x {height} "
        if not reader.source.levels:
            return size_text
        black, white = reader.source.levels
        return f"Scaled by its own range: {black:g} is black, {white:g} white.  {size_text}"

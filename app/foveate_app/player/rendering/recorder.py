"""Records a live source to a video file, with each frame at its arrival time."""

import queue
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PyQt5.QtCore import QObject, pyqtSignal

from foveate import Frame, Result, overlay
from foveate.errors import OutputError
from foveate.frame import Image
from foveate.media import VideoWriter, scaled_image
from foveate_app.player.analysis.statistics import SourceStatistics
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.rewind_buffer import CompressedFrame
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.renderer import RenderedFrame, RenderOptions, render_pane

# A frame is dropped if this many are waiting for the encoder.
MAX_QUEUED_FRAMES = 8


class _QueuedFrame(NamedTuple):
    """What a recording needs of a `RenderedFrame`. It omits the large images of the panes."""

    frame: Frame
    result: Result
    render_options: RenderOptions
    source_id: str
    caption: str


class Recorder:
    """One recording. If encoding falls behind, it drops frames and keeps the timestamps.

    Attributes:
        path: The output file.
        duration_seconds: The time from the first frame written to the latest.
    """

    def __init__(self, path: Path, statistics: SourceStatistics, *, with_overlay: bool) -> None:
        """Prepare a recording. `run` creates the file.

        Args:
            path: The output file.
            statistics: Identifies the source. Frames of any other source are ignored.
            with_overlay: Whether to record the overlay too.
        """
        self.path = path
        self.duration_seconds = 0.0
        self._statistics = statistics
        self._with_overlay = with_overlay
        # None marks the end of the recording.
        self._queue: queue.SimpleQueue[_QueuedFrame | None] = queue.SimpleQueue()

    def submit_frame(self, rendered_frame: RenderedFrame) -> None:
        """Queue `rendered_frame`, or drop it if the queue is full. Thread-safe."""
        is_same_source = rendered_frame.statistics is self._statistics
        # A frame from the rewind buffer has been recorded already.
        is_new = not isinstance(rendered_frame.frame, CompressedFrame)
        if is_same_source and is_new and self._queue.qsize() < MAX_QUEUED_FRAMES:
            pane = rendered_frame.panes[0]
            options = rendered_frame.render_options
            caption = rendered_frame.describe_side()
            self._queue.put(_QueuedFrame(pane.frame, pane.result, options, pane.source_id, caption))

    def stop(self) -> None:
        """Make `run` return once it has written the queued frames. Thread-safe."""
        self._queue.put(None)

    def run(self) -> str:
        """Encode frames until `stop` is called, and return a status message.

        Raises:
            OutputError: Writing failed. The message names the partial recording, if one was saved.
        """
        first_frame = self._queue.get()
        if first_frame is None:
            return "No frame arrived, so nothing was recorded"
        writer = VideoWriter(self.path, live=True)
        try:
            with writer:
                self._write_frames(writer, first_frame)
        except OutputError as error:
            if writer.is_saved:
                raise OutputError(f"{error}. The recording so far is in {writer.path}") from error
            raise
        return f"Saved {self.duration_seconds:.1f} s as {self.path}"

    def _write_frames(self, writer: VideoWriter, first_frame: _QueuedFrame) -> None:
        previous_frame = None
        # The two-argument `iter` calls `get` until it returns None.
        for queued_frame in chain([first_frame], iter(self._queue.get, None)):
            frame = queued_frame.frame
            # A change of render options renders the same frame again.
            if frame is previous_frame:
                continue
            self.duration_seconds = frame.time - first_frame.frame.time
            if self._with_overlay:
                image = _render_full_size(queued_frame)
            else:  # `frame.image` would stay cached in each frame of the lead-in.
                image = scaled_image(frame, frame.size)
            writer.write(image, self.duration_seconds)
            previous_frame = frame


def _render_full_size(queued_frame: _QueuedFrame) -> Image:
    """Return `queued_frame` with its overlay at the source's resolution, in BGR."""
    frame, result, render_options, source_id, caption = queued_frame
    image, _ = render_pane(frame, result, frame.size, render_options, source_id, exact_colours=True)
    if caption:
        overlay.draw_caption(image, caption)
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGRA2BGR))


class RecordingController(QObject):
    """Starts and stops the recording of the current source.

    Attributes:
        recorder: The recording in progress, or None.

    Signals:
        changed: A recording started or stopped.
    """

    changed = pyqtSignal()

    def __init__(
        self,
        threads: ThreadManager,
        sources: SourceManager,
        playback: PlaybackController,
        notifier: Notifier,
    ) -> None:
        """Start with no recording.

        Args:
            threads: Runs the encoder.
            sources: Provides the source to record.
            playback: Is resumed when a recording starts.
            notifier: Reports the saved file.
        """
        super().__init__()
        self.recorder: Recorder | None = None
        self._threads = threads
        self._sources = sources
        self._playback = playback
        self._notifier = notifier

    def start_recording(self, path: Path, *, with_overlay: bool) -> None:
        """Record to `path`, including the overlay if `with_overlay`.

        Does nothing if the source is not live, or is being recorded already.
        """
        reader = self._sources.frame_reader
        if reader is None or not reader.source.live or self.recorder:
            return
        recorder = Recorder(path, reader.statistics, with_overlay=with_overlay)
        self.recorder = recorder
        self._threads.start_thread(
            "recorder", lambda: self._run_recorder(recorder), writes_file=True
        )
        self._playback.may_rewind = False
        self._playback.set_playing(True)
        self.changed.emit()

    def stop_recording(self) -> None:
        """Stop the recording, if there is one. Its file is finished in the background."""
        if recorder := self.recorder:
            self.recorder = None
            self._playback.may_rewind = True
            recorder.stop()
            self.changed.emit()

    def submit_frame(self, rendered_frame: RenderedFrame) -> None:
        """Add `rendered_frame` to the recording, if there is one. Thread-safe."""
        if recorder := self.recorder:
            recorder.submit_frame(rendered_frame)

    def _run_recorder(self, recorder: Recorder) -> None:
        try:
            status_message = recorder.run()
            self._threads.post_to_gui(self._notifier.status_message.emit, status_message)
        finally:
            self._threads.post_to_gui(self._handle_recorder_exit, recorder)

    def _handle_recorder_exit(self, recorder: Recorder) -> None:
        # It is still the current recorder only if it ended with an error.
        if self.recorder is recorder:
            self.stop_recording()

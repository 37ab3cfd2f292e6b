"""The model thread: it executes requests, and processes and renders the latest frame."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foveate import Attention, Result
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.inference.comparison import ComparisonRunner
from foveate_app.player.inference.model_state import ModelState
from foveate_app.player.inference.result_log import ResultLog
from foveate_app.player.playback.frame_reader import JITTER_TOLERANCE_SECONDS, FramePacket
from foveate_app.player.rendering.renderer import FrameRenderer, RenderedFrame, RenderOptions

# During playback, the next frame displays a model change. The current frame is processed again
# only if no frame arrives within this time.
NEXT_FRAME_TIMEOUT_SECONDS = 0.1
# Background work yields for this long after playback was late.
_BACK_OFF_SECONDS = 0.25
# It proceeds by one frame after this long, even if playback is always late.
_MAX_YIELD_SECONDS = 1.0


@dataclass(frozen=True)
class ModelRequest[T]:
    """A task to execute on the model thread, between two frames.

    Attributes:
        task: Is called with the model.
        on_success: Is called on the GUI thread with the return value of `task`.
        on_finished: Is called on the GUI thread last, even if `task` raised.
        modifies_model: Whether the current frame must be processed again afterwards.
    """

    task: Callable[[Attention], T]
    on_success: Callable[[T], object]
    on_finished: Callable[[], None]
    modifies_model: bool


class ModelWorker:
    """Owns the model. `run` is the thread's body, and the other methods are thread-safe.

    Requests are executed in order. Of frames and render options, only the latest is kept.

    Attributes:
        state: The model's state after the latest request or frame.
        model_revision: The number of modifying requests executed so far.
        comparison_runner: Computes the second pane. Only a request's task may use it.
    """

    def __init__(
        self,
        attention: Attention,
        threads: ThreadManager,
        on_frame_rendered: Callable[[RenderedFrame], None],
        is_playing: Callable[[], bool],
    ) -> None:
        """Prepare the worker. It does nothing until `run` is called.

        Args:
            attention: The model. No other thread may use it.
            threads: Delivers callbacks and errors to the GUI thread.
            on_frame_rendered: Is called on the model thread with each rendered frame.
            is_playing: Returns whether more frames are expected.
        """
        self.state = ModelState.from_attention(attention)
        self.model_revision = 0
        self.comparison_runner = ComparisonRunner(attention)
        self._attention = attention
        self._threads = threads
        self._on_frame_rendered = on_frame_rendered
        self._is_playing = is_playing

        # Input from other threads, guarded by `_condition`.
        self._condition = threading.Condition()
        self._pending_requests: list[ModelRequest[Any]] = []
        self._pending_packet: FramePacket | None = None
        self._render_options = RenderOptions()
        self._needs_render = False
        self._is_closed = False

        # State of the model thread.
        self._renderer = FrameRenderer()
        self._result_log = ResultLog(self.state.build_version())
        self._back_off_end_time = 0.0
        self._current_packet: FramePacket | None = None
        # One result for each pane of `_current_packet`.
        self._results: list[Result] = []
        self._are_results_stale = False
        # Frames before the current one that were processed with no drop or change of settings.
        # It is a float, because it is infinite after a restart.
        self._consecutive_frame_count = 0.0
        self._previous_frame_settings = attention.settings

    def submit_frame(self, packet: FramePacket) -> None:
        """Queue `packet`. Blocks until its deadline at most, then replaces any queued packet.

        Under adaptation no frame of a file is dropped, because the weights depend on each one.
        """
        with self._condition:
            timeout: float | None = packet.enqueue_deadline - time.perf_counter()
            queued_packet = self._pending_packet
            is_continuous = queued_packet and queued_packet.sequence_token is packet.sequence_token
            if is_continuous and self.state.is_adaptive and not packet.frame_reader.source.live:
                timeout = None
            self._condition.wait_for(
                lambda: self._pending_packet is None or self._is_closed, timeout
            )
            # A late frame of the previous source must not replace the first frame of the next.
            if not packet.frame_reader.is_closed:
                self._pending_packet = packet
                self._condition.notify_all()

    def set_render_options(self, render_options: RenderOptions) -> None:
        """Render the current frame again, and all later frames, with `render_options`."""
        with self._condition:
            self._render_options = render_options
            self._needs_render = True
            self._condition.notify_all()

    def request_render(self) -> None:
        """Render the current frame again, with the track ids that are stored by now."""
        self.set_render_options(self._render_options)

    def wait_while_behind(self) -> None:
        """Sleep while playback has recently been late. Background work calls this each frame."""
        deadline = time.perf_counter() + _MAX_YIELD_SECONDS
        while (seconds := min(self._back_off_end_time, deadline) - time.perf_counter()) > 0:
            time.sleep(seconds)

    def submit_request[T](self, request: ModelRequest[T]) -> None:
        """Queue `request`, to be executed before the next frame."""
        with self._condition:
            self._pending_requests.append(request)
            self._condition.notify_all()

    def close(self) -> None:
        """Make `run` return. Queued requests are discarded."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def run(self) -> None:
        """Execute requests and process frames until `close` is called."""
        while True:
            with self._condition:
                timeout = NEXT_FRAME_TIMEOUT_SECONDS if self._are_results_stale else None
                self._condition.wait_for(self._has_pending_input, timeout)
                if self._is_closed:
                    return
                requests = self._pending_requests
                packet = self._pending_packet
                needs_render = self._needs_render
                self._pending_requests = []
                self._pending_packet = None
                self._needs_render = False
                self._condition.notify_all()
            for request in requests:
                self._execute_request(request)
            with self._threads.catch_errors():
                if packet:
                    self._process_packet(packet)
                elif self._are_results_stale and not (requests and self._is_playing()):
                    # After a request during playback, the loop first waits for the next frame.
                    self._recompute_results()
                elif not needs_render:
                    continue
                self._render_results()
                if packet and self._results:
                    self._result_log.buffer_live_frame(packet, self._results[0])

    def _has_pending_input(self) -> bool:
        return bool(
            self._is_closed or self._pending_requests or self._pending_packet or self._needs_render
        )

    def _execute_request[T](self, request: ModelRequest[T]) -> None:
        previous_state = self.state
        with self._threads.catch_errors():
            try:
                return_value = request.task(self._attention)
            finally:
                self.state = ModelState.from_attention(self._attention)
            self._threads.post_to_gui(request.on_success, return_value)
        if request.modifies_model:
            self.model_revision += 1
            self._are_results_stale = True
            self.comparison_runner.discard_models()
        is_retrained = self.state.profile.trained_state is not previous_state.profile.trained_state
        if is_retrained or self.state != previous_state:
            self._result_log.model_version = self.state.build_version()
        self._threads.post_to_gui(request.on_finished)

    def _process_packet(self, packet: FramePacket) -> None:
        previous_packet = self._current_packet
        if packet.buffered_frame:
            self._current_packet = packet
            self._recompute_results()
            return
        if previous_packet and self._must_adapt_from(previous_packet, packet):
            self._current_packet = None
            self._process_packet(previous_packet)
        is_same_sequence = (
            self._current_packet is not None
            and self._current_packet.sequence_token is packet.sequence_token
        )
        is_new_source = (
            not previous_packet or previous_packet.frame_reader is not packet.frame_reader
        )
        self._update_consecutive_frame_count(packet, is_same_sequence)
        self._current_packet = packet
        self._results = []
        self._are_results_stale = False
        if self._lacks_required_depth(packet):
            return
        if is_new_source or packet.frame.index == 0:
            # The track ids count from 1, as in an export.
            self._attention.restart(new_source=True)
        if is_new_source:
            self.comparison_runner.discard_models()
        # The second model is a copy of the first, and must be made before that sees this frame.
        second_result = self.comparison_runner.process_packet(packet, restart=not is_same_sequence)
        if not is_same_sequence:
            self._attention.restart(packet.previous_frames)
        result = self._attention.process(packet.frame)
        self._results = [result] if second_result is None else [result, second_result]
        self.state = ModelState.from_attention(self._attention)
        self._result_log.add_result(
            packet,
            result,
            is_seek=not is_same_sequence,
            is_playing=self._is_playing(),
            is_exact=self._has_complete_history(packet),
        )
        now = time.perf_counter()
        if 0 < packet.enqueue_deadline < now + JITTER_TOLERANCE_SECONDS / 2:
            self._back_off_end_time = now + _BACK_OFF_SECONDS

    def _must_adapt_from(self, previous_packet: FramePacket, packet: FramePacket) -> bool:
        """Return whether adaptation was switched on at frame 0, and must learn from it too."""
        return (
            self.state.is_adaptive
            and previous_packet.frame.index == 0
            and previous_packet.sequence_token is packet.sequence_token
            and not self._result_log.has_logged_current_model
        )

    def _has_complete_history(self, packet: FramePacket) -> bool:
        return (
            self._consecutive_frame_count > len(packet.previous_frames)
            or not self._attention.compares_frames
            or packet.buffered_frame is not None
        )

    def _update_consecutive_frame_count(self, packet: FramePacket, is_same_sequence: bool) -> None:
        settings = self._attention.settings
        if self._current_packet is None or not is_same_sequence:
            # The model restarts with the complete lead-in: all earlier frames that it depends on.
            self._consecutive_frame_count = math.inf
        elif (
            packet.frame.index == self._current_packet.frame.index + 1
            and settings == self._previous_frame_settings
        ):
            self._consecutive_frame_count += 1
        else:
            self._consecutive_frame_count = 0
        self._previous_frame_settings = settings

    def _recompute_results(self) -> None:
        """Evaluate the current frame with the modified model, without tracking or learning."""
        self._results = []
        self._are_results_stale = False
        packet = self._current_packet
        if packet is None or self._lacks_required_depth(packet):
            return
        second_result = self.comparison_runner.look_at_packet(packet)
        result = self._result_log.get_buffered_result(packet)
        if result is None:
            result = self._attention.look(packet.frame, packet.previous_frames)
            self._result_log.add_untracked_result(packet, result)
        self._results = [result] if second_result is None else [result, second_result]

    def _lacks_required_depth(self, packet: FramePacket) -> bool:
        """Return True for a late frame of the previous source, after one with depth has opened."""
        return "depth" in self._attention.settings.cues and "depth" not in packet.frame.inputs

    def _render_results(self) -> None:
        packet = self._current_packet
        if packet is None or not self._results or self._are_results_stale:
            return
        render_options = self._render_options
        captions = self.comparison_runner.get_captions(packet)
        results, has_stored_ids = self._result_log.relabel_results(packet, self._results)
        rendered_frame = RenderedFrame(
            frame=packet.frame,
            previous_frames=packet.previous_frames,
            panes=self._renderer.render_panes(packet, results, captions, render_options),
            render_options=render_options,
            statistics=packet.frame_reader.statistics,
            analysis=self._result_log.get_analysis(packet),
            has_stored_ids=has_stored_ids,
            model_revision=self.model_revision,
            has_complete_history=self._has_complete_history(packet),
        )
        self._on_frame_rendered(rendered_frame)

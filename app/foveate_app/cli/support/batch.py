"""Analyse many sources on worker threads.

Each source gets its own copy of the model, so the results do not depend on the order.
"""

import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from foveate import Attention, Frame, Result
from foveate.errors import FoveateError, SourceError
from foveate.export import Export
from foveate.io.write_errors import is_storage_failure
from foveate.media import Source, SourceDescriptor, request_camera_access
from foveate.processing import process_source
from foveate_app.cli.support.terminal import ProgressBarCallback, print_message

# The interval at which the main thread updates the progress bar and checks for a signal.
_POLL_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Which frames to read from each source, and how to open it.

    Attributes:
        start: The start time in seconds.
        end: The end time in seconds, exclusive, or None for no limit.
        every: The frame step: one frame in this many is written.
        size: The (width, height) to request from a camera.
        rate: The frames per second to request from a camera, or of an image sequence.
    """

    start: float = 0.0
    end: float | None = None
    every: int = 1
    size: tuple[int, int] | None = None
    rate: float | None = None


@dataclass(slots=True)
class SourceJob:
    """One source of a batch, with its progress and outcome.

    Attributes:
        index: The source's index in the batch and in the export.
        descriptor: Names and opens the source.
        size_bytes: The size of its files, at least 1, which weights it in the total progress.
        progress_fraction: How much of it has been processed, from 0 to 1.
        is_finished: Whether processing reached its end without an interruption or an exception.
        error_message: Why it failed, or where it is damaged.
    """

    index: int
    descriptor: SourceDescriptor
    size_bytes: int
    progress_fraction: float = 0.0
    is_finished: bool = False
    error_message: str | None = None


class _StopRequested(Exception):
    """Ends a worker's frame loop when the batch is stopping."""


class BatchRunner:
    """Runs the model over sources in parallel, and writes the results to an export.

    Args:
        descriptors: The sources, in the order of the export's source names.
        attention: The model. It is not modified.
        export: The destination of the results. It must be entered before `run_jobs`.
        read_options: The frames to read from each source.

    Attributes:
        jobs: The state of each source.
        is_interrupted: Whether a signal ended the work early. Stopping an endless source, that is
            a live one with no end time, is its normal end and not an interruption.
    """

    def __init__(
        self,
        descriptors: Sequence[SourceDescriptor],
        attention: Attention,
        export: Export,
        read_options: ReadOptions,
    ) -> None:
        self.jobs = [
            SourceJob(index, descriptor, _get_size_bytes(descriptor))
            for index, descriptor in enumerate(descriptors)
        ]
        self.is_interrupted = False
        self._attention = attention
        self._export = export
        self._read_options = read_options
        # Set by the signal handler.
        self._has_stop_signal = False
        self._has_hangup_signal = False

        # The condition guards changes to the attributes below it.
        self._condition = threading.Condition()
        # Cameras and streams, which have no paths, go first: their frames cannot wait.
        self._pending_jobs = deque(sorted(self.jobs, key=lambda job: bool(job.descriptor.paths)))
        self._open_sources: dict[int, Source] = {}
        self._remaining_job_count = len(self.jobs)
        self._is_stopping = False
        self._fatal_error: Exception | None = None

    def run_jobs(self, worker_count: int, report_progress: ProgressBarCallback) -> None:
        """Process all sources, and return when they are finished or a stop signal has arrived.

        A source that fails is reported, and the others continue. A storage failure, such as a full
        disk, stops all workers and is raised here.

        Args:
            worker_count: The number of threads for files. Each camera or stream adds a thread.
            report_progress: Receives the processed and total bytes. The total is None while an
                endless source is open.
        """
        remote_descriptors = [job.descriptor for job in self.jobs if not job.descriptor.paths]
        for descriptor in remote_descriptors:
            request_camera_access(descriptor.spec)
        file_count = len(self.jobs) - len(remote_descriptors)
        for _ in range(len(remote_descriptors) + min(worker_count, file_count)):
            # A daemon, because a thread that is still opening its source cannot be stopped.
            threading.Thread(target=self._run_worker, name="foveate-batch", daemon=True).start()
        total_bytes = sum(job.size_bytes for job in self.jobs)
        try:
            while not self._wait_for_completion() and not self._has_stop_signal:
                processed_bytes = sum(job.size_bytes * job.progress_fraction for job in self.jobs)
                has_endless_source = self._count_endless_sources() > 0
                report_progress(processed_bytes, None if has_endless_source else total_bytes)
        finally:
            self._stop_workers()
        if self._fatal_error:
            raise self._fatal_error

    @contextmanager
    def handle_stop_signals(self) -> Iterator[None]:
        """Within the block, make SIGINT, SIGTERM and SIGHUP stop the workers between frames."""

        def handle_signal(signal_number: int, _stack_frame: object) -> None:
            # The user did not choose the time of a hangup, so it interrupts an endless source too.
            if signal_number not in (signal.SIGINT, signal.SIGTERM):
                self._has_hangup_signal = True
            self._has_stop_signal = True

        stop_signals = [signal.SIGINT, signal.SIGTERM]
        # Under nohup, SIGHUP stays ignored.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            stop_signals.append(signal.SIGHUP)
        previous_handlers = {
            stop_signal: signal.signal(stop_signal, handle_signal) for stop_signal in stop_signals
        }
        try:
            yield
        finally:
            for stop_signal, handler in previous_handlers.items():
                signal.signal(stop_signal, handler)

    def _wait_for_completion(self) -> bool:
        """Wait up to one poll interval. Return whether all jobs ended or one failed fatally."""
        with self._condition:
            return self._condition.wait_for(
                lambda: self._remaining_job_count == 0 or self._fatal_error is not None,
                _POLL_INTERVAL_SECONDS,
            )

    def _count_endless_sources(self) -> int:
        if self._read_options.end is not None:
            return 0
        with self._condition:
            return sum(source.live for source in self._open_sources.values())

    def _stop_workers(self) -> None:
        """Tell the workers to stop, and wait until each has closed its source."""
        with self._condition:
            normal_stop_count = 0 if self._has_hangup_signal else self._count_endless_sources()
            is_incomplete = self._remaining_job_count > normal_stop_count
            self.is_interrupted = self._has_stop_signal and is_incomplete
            if is_incomplete or self._fatal_error:
                self._export.mark_interrupted()
            self._is_stopping = True
            for source in self._open_sources.values():
                if source.live:
                    source.close()  # Its worker may be blocked, waiting for a frame.
            self._condition.wait_for(lambda: not self._open_sources)

    def _run_worker(self) -> None:
        """Take and process pending jobs, until there is none or the batch is stopping."""
        while True:
            with self._condition:
                if self._is_stopping or not self._pending_jobs:
                    return
                job = self._pending_jobs.popleft()
            fatal_error = None
            try:
                self._process_job(job)
            except Exception as error:
                if is_storage_failure(error):
                    fatal_error = error
                else:
                    job.error_message = _describe_failure(job.descriptor.name, error)
                    print_message(f"Error: {job.error_message}")
            with self._condition:
                self._fatal_error = self._fatal_error or fatal_error
                job.progress_fraction = 1.0
                self._open_sources.pop(job.index, None)
                self._remaining_job_count -= 1
                if self._is_stopping or self._fatal_error or self._remaining_job_count == 0:
                    self._condition.notify_all()

    def _process_job(self, job: SourceJob) -> None:
        options = self._read_options
        with job.descriptor.open(size=options.size, rate=options.rate) as source:
            with self._condition:
                if self._is_stopping:
                    return
                self._open_sources[job.index] = source
            if source.live and options.end is None:
                print_message(f"{source.name} is live; Ctrl-C ends it")
            # A live source has not yet measured its frame rate.
            source_rate = options.rate if source.live else source.rate
            output_rate = source_rate / options.every if source_rate else None
            with (
                self._export.source(
                    job.index,
                    still=source.still,
                    rate=output_rate,
                    live=source.live,
                    sound=source.sound,
                ) as writer,
                suppress(_StopRequested),
            ):
                for frame, result in self._process_frames(job, source):
                    writer.write(frame, result)
            job.error_message = source.problem
            job.is_finished = not (self._is_stopping and self.is_interrupted)

    def _process_frames(self, job: SourceJob, source: Source) -> Iterator[tuple[Frame, Result]]:
        """Return the frames to write with their results. Iterating it updates `job`'s progress."""
        options = ReadOptions() if source.still else self._read_options
        progress_end = options.end
        if source.duration is not None:
            if not source.get_index_range(options.start, options.end):
                raise SourceError(
                    f"{source.name} has no frames between --start ({options.start:g} s) and "
                    f"--end: it lasts {source.duration:.2f} s"
                )
            progress_end = min(options.end or source.duration, source.duration)

        def update_progress(frame: Frame) -> None:
            if self._is_stopping:
                raise _StopRequested
            if progress_end:
                elapsed_seconds = frame.time - options.start
                job.progress_fraction = elapsed_seconds / (progress_end - options.start)

        return process_source(
            self._attention,
            source,
            options.start,
            options.end,
            options.every,
            on_frame=update_progress,
        )


def _describe_failure(source_name: str, error: Exception) -> str:
    if isinstance(error, FoveateError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"There is not enough memory for {source_name}; a lower --jobs may help"
    return f"Cannot analyse {source_name}: {error!r}"


def _get_size_bytes(descriptor: SourceDescriptor) -> int:
    """Return the total size of the source's files, or 1 if it has none or they are unreadable."""
    with suppress(OSError, ValueError):
        return sum(path.stat().st_size for path in descriptor.paths) or 1
    return 1

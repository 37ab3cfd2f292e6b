"""Starts a task on the open source, and processes its frames with progress reports."""

from collections.abc import Callable, Iterator

from foveate import Attention, Frame, Result
from foveate.media import Source
from foveate.processing import process_source
from foveate_app.player.background.jobs import BackgroundJob, JobManager
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.playback.frame_reader import FrameReader
from foveate_app.player.playback.source_manager import SourceManager

# Start and end time in seconds. An end of None means the end of the source.
type TimeSpan = tuple[float, float | None]


class SourceTaskRunner:
    """Starts background jobs that process the current source with a copy of the current model."""

    def __init__(self, jobs: JobManager, sources: SourceManager, model: ModelController) -> None:
        """Run tasks in `jobs`, on the current source of `sources` and a copy of `model`."""
        self._jobs = jobs
        self._sources = sources
        self._model = model

    def start_task[T](
        self,
        title: str,
        task: Callable[[BackgroundJob, FrameReader, Attention], T],
        on_done: Callable[[T], object],
        *,
        writes_file: bool = False,
        is_low_priority: bool = True,
    ) -> None:
        """Start a job, unless there is no source.

        Args:
            title: The job's name in the status bar.
            task: Is called on a new thread with the job, the source's reader and the model copy.
            on_done: Is called on the GUI thread with the return value of `task`.
            writes_file: Whether the application must wait for the job before it exits.
            is_low_priority: Whether the job's thread gets a lower priority than playback.
        """
        reader = self._sources.frame_reader
        if reader is None:
            return
        job = self._jobs.create_job(title)
        job.is_low_priority = is_low_priority

        def run_with_model(attention: Attention) -> None:
            self._jobs.run_job(
                job, lambda job: task(job, reader, attention), on_done, writes_file=writes_file
            )

        self._model.request_model_copy(run_with_model)


def process_with_progress(
    job: BackgroundJob, source: Source, attention: Attention, time_span: TimeSpan
) -> Iterator[tuple[Frame, Result]]:
    """Yield each frame of `source` in `time_span` with its result from a copy of `attention`.

    `job` receives the progress, and ends the iteration if it is cancelled.
    """
    start_time, end_time = time_span
    frame_indices = source.get_index_range(start_time, end_time)

    def report_progress(frame: Frame) -> None:
        job.report_progress(frame.index - frame_indices.start, len(frame_indices))

    return process_source(attention, source, start_time, end_time, on_frame=report_progress)

"""Long-running background jobs, with progress reporting and cancellation."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

from PyQt5.QtCore import QObject, pyqtSignal

from foveate_app.player.background.threads import ThreadManager

# Added to the nice value of a job's thread, so that playback takes priority.
JOB_NICENESS = 8


class JobCancelledError(Exception):
    """Raised by `BackgroundJob.report_progress` to unwind a cancelled job."""


class BackgroundJob:
    """A job's progress and cancellation state. Its task calls `report_progress` regularly.

    Attributes:
        title: The text in the status bar, which also identifies the type of job.
        progress_percent: From 0 to 100, or None if the total is unknown.
        is_low_priority: Whether its thread gets a lower priority. Set it before the job runs.
        is_cancelled: Whether `cancel` has been called.
    """

    def __init__(self, title: str, on_progress: Callable[[], None]) -> None:
        """Create a job named `title`. It calls `on_progress` when `progress_percent` changes."""
        self.title = title
        self.progress_percent: int | None = None
        self.is_low_priority = True
        self.is_cancelled = False
        self._on_progress = on_progress

    def report_progress(self, completed: float, total: float | None) -> None:
        """Record that `completed` of `total` units are done. `total` is None if it is unknown.

        Raises:
            JobCancelledError: The job has been cancelled.
        """
        if self.is_cancelled:
            raise JobCancelledError
        progress_percent = int(100 * completed / total) if total else None
        if progress_percent != self.progress_percent:
            self.progress_percent = progress_percent
            self._on_progress()

    def cancel(self) -> None:
        """Make the task stop at its next call of `report_progress`."""
        self.is_cancelled = True


class JobManager(QObject):
    """Runs each job on a thread of its own.

    Attributes:
        running_jobs: The jobs that have not finished, oldest first.

    Signals:
        changed: A job was added to or removed from `running_jobs`.
        progress_changed: A job's `progress_percent` changed.
    """

    changed = pyqtSignal()
    progress_changed = pyqtSignal()

    def __init__(self, threads: ThreadManager) -> None:
        """Start the jobs' threads through `threads`."""
        super().__init__()
        self.running_jobs: list[BackgroundJob] = []
        self._threads = threads

    def start_job[T](
        self,
        title: str,
        task: Callable[[BackgroundJob], T],
        on_done: Callable[[T], object],
        *,
        writes_file: bool = False,
    ) -> None:
        """Create and run the job `title`. `run_job` describes `task`, `on_done`, `writes_file`."""
        self.run_job(self.create_job(title), task, on_done, writes_file=writes_file)

    def create_job(self, title: str) -> BackgroundJob:
        """Return a new job named `title`, which is listed and can be cancelled before it runs."""
        job = BackgroundJob(title, lambda: self._threads.post_to_gui(self.progress_changed.emit))
        self.running_jobs.append(job)
        self.changed.emit()
        return job

    def run_job[T](
        self,
        job: BackgroundJob,
        task: Callable[[BackgroundJob], T],
        on_done: Callable[[T], object],
        *,
        writes_file: bool,
    ) -> None:
        """Run a job's task on a new thread.

        Args:
            job: A job from `create_job`.
            task: Is called with `job`.
            on_done: Is called on the GUI thread with the return value of `task`, unless the job
                failed or was cancelled.
            writes_file: Whether the application must wait for the job before it exits.
        """

        def deliver_result(return_value: T) -> None:
            # If a file was written despite a late cancellation, the user must be told of it.
            if writes_file or not job.is_cancelled:
                on_done(return_value)

        def run_task() -> None:
            if job.is_low_priority:
                _lower_thread_priority()
            with self._threads.catch_errors(), suppress(JobCancelledError):
                self._threads.post_to_gui(deliver_result, task(job))
            self._threads.post_to_gui(self._remove_job, job)

        self._threads.start_thread(job.title, run_task, writes_file=writes_file)

    def has_job(self, title: str) -> bool:
        """Return whether a job named `title` is running."""
        return any(job.title == title for job in self.running_jobs)

    def cancel_jobs(self, *titles: str) -> None:
        """Cancel the running jobs whose title is in `titles`."""
        for job in self.running_jobs:
            if job.title in titles:
                job.cancel()

    def cancel_all_jobs(self) -> None:
        """Cancel every running job, without waiting for it to stop."""
        for job in self.running_jobs:
            job.cancel()

    def _remove_job(self, job: BackgroundJob) -> None:
        self.running_jobs.remove(job)
        self.changed.emit()


def _lower_thread_priority() -> None:
    """Lower the priority of this thread, which the codec threads that it starts inherit.

    Only Linux has a nice value for each thread. Elsewhere this would slow the whole process.
    """
    if sys.platform == "linux":
        os.nice(JOB_NICENESS)

"""Computes the panels' contents on one thread, so that neither the video nor the GUI waits."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from foveate_app.player.background.threads import ThreadManager


class PanelWorker:
    """Runs tasks one at a time, keeping at most one queued task for each receiver."""

    def __init__(self, threads: ThreadManager) -> None:
        """Deliver results and errors through `threads`."""
        self._threads = threads
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="foveate panels")
        self._future_by_receiver: dict[Callable[..., None], Future[None]] = {}
        self._is_closed = False

    def submit_task[T](self, task: Callable[[], T], receiver: Callable[[T], None]) -> None:
        """Run `task` in the background, and call `receiver` with its result on the GUI thread.

        An earlier task for the same `receiver` is cancelled if it has not started.
        """
        if self._is_closed:
            return
        if previous_future := self._future_by_receiver.get(receiver):
            previous_future.cancel()
        self._future_by_receiver[receiver] = self._executor.submit(self._run_task, task, receiver)

    def close(self) -> None:
        """Cancel the queued tasks and ignore later ones. Does not wait for a running task."""
        self._is_closed = True
        self._future_by_receiver.clear()
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _run_task[T](self, task: Callable[[], T], receiver: Callable[[T], None]) -> None:
        with self._threads.catch_errors():
            self._threads.post_to_gui(receiver, task())

"""Starts the player's threads, and passes their calls and errors to the GUI thread."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from PyQt5.QtCore import QObject, Qt, pyqtSignal, pyqtSlot

from foveate import FoveateError

# Total time to wait at exit for the threads that do not write a file.
JOIN_TIMEOUT_SECONDS = 0.5


class ThreadManager(QObject):
    """Starts threads, reports their errors, and joins them at exit.

    Signals:
        error_reported: An error message for the user. It is emitted on the GUI thread.
    """

    error_reported = pyqtSignal(str)
    _call_posted = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._writes_file_by_thread: dict[threading.Thread, bool] = {}
        self._is_closed = False
        self._call_posted.connect(self._run_posted_call, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]

    @property
    def is_busy(self) -> bool:
        """Whether any thread that `start_thread` started is still running."""
        return any(thread.is_alive() for thread in self._writes_file_by_thread)

    def start_thread(
        self, name: str, target: Callable[[], None], *, writes_file: bool = False
    ) -> None:
        """Run a function on a new thread, inside `catch_errors`.

        Args:
            name: The thread's name, which gets the prefix "foveate ".
            target: The function to run.
            writes_file: Whether `join_threads` must wait for the thread without a timeout.
        """

        def run_target() -> None:
            with self.catch_errors():
                target()

        # A daemon, because neither a compilation nor the opening of a camera can be interrupted.
        new_thread = threading.Thread(target=run_target, name=f"foveate {name}", daemon=True)
        self._writes_file_by_thread = {
            thread: is_writer
            for thread, is_writer in self._writes_file_by_thread.items()
            if thread.is_alive()
        }
        self._writes_file_by_thread[new_thread] = writes_file
        new_thread.start()

    def post_to_gui[**P](
        self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Queue a call of `function` with `args` and `kwargs` on the GUI thread. Thread-safe.

        Calls run in the order in which they were posted, and none runs after `join_threads`.
        """
        if not self._is_closed:
            self._call_posted.emit(partial(function, *args, **kwargs))

    def report_error(self, message: str) -> None:
        """Emit `error_reported` with `message`. Thread-safe."""
        self.post_to_gui(self.error_reported.emit, message)

    @contextmanager
    def catch_errors(self) -> Iterator[None]:
        """Report a `FoveateError` to the user, and re-raise any other error on the GUI thread."""
        try:
            yield
        except FoveateError as error:
            self.report_error(str(error))
        except Exception as error:
            self.post_to_gui(_raise_error, error)

    def join_threads(self) -> None:
        """Wait for the threads to exit. The caller must have told them to stop."""
        self._is_closed = True
        deadline = time.monotonic() + JOIN_TIMEOUT_SECONDS
        for thread, writes_file in self._writes_file_by_thread.items():
            timeout = None if writes_file else max(0.0, deadline - time.monotonic())
            thread.join(timeout)

    @pyqtSlot(object)
    def _run_posted_call(self, function: Callable[[], object]) -> None:
        if not self._is_closed:
            function()


def _raise_error(error: Exception) -> None:
    raise error

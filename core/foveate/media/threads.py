"""Thread utilities: an ordered parallel map, a prefetching iterator and a latest-value slot."""

import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from foveate.errors import SourceError


def get_cpu_count() -> int:
    """Return the number of logical CPUs that this process may use, or 1 if it is unknown."""
    return os.process_cpu_count() or 1


def map_in_order[Item, Output](
    function: Callable[[Item], Output],
    items: Iterable[Item],
    *,
    worker_count: int,
    prefetch_count: int,
    cancel_running_calls: Callable[[], None] = lambda: None,
) -> Generator[Output]:
    """Yield `function(item)` for each of `items` in order, computed on `worker_count` threads.

    At most `prefetch_count` results are computed ahead of the consumer. When the generator ends,
    also by an error or Ctrl-C, it cancels the pending calls, calls `cancel_running_calls`, and
    waits for the running ones. Continuing it in a forked process, which lacks the threads, raises
    `SourceError`.
    """
    executor = ThreadPoolExecutor(worker_count, thread_name_prefix="foveate-worker")
    process_id = os.getpid()
    try:
        for output in executor.map(function, items, buffersize=max(prefetch_count, 1)):
            yield output
            if os.getpid() != process_id:
                raise SourceError("This iteration started before the process was forked")
    finally:
        cancel_running_calls()
        executor.shutdown(cancel_futures=True)


class Prefetcher[Item]:
    """Consumes the iterator `items` on a thread, up to `prefetch_count` (2 or more) items ahead."""

    def __init__(self, items: Iterator[Item], prefetch_count: int) -> None:
        # The thread holds one more item while it waits for space in the queue.
        self._queue = queue.Queue[Item](max(prefetch_count - 1, 1))
        self._error: Exception | None = None
        self._thread = threading.Thread(
            target=self._fill_queue, args=(items,), name="foveate-decoder", daemon=True
        )
        self._thread.start()

    def get_next(self) -> Item | None:
        """Wait for the next item and return it, or None after the last item or after `stop`.

        An exception from the iterator is raised here, after the items that preceded it.
        """
        try:
            return self._queue.get()
        except queue.ShutDown:
            pass
        if self._error:
            raise self._error
        return None

    def stop(self) -> None:
        """Discard the prefetched items, unblock `get_next`, and wait for the thread to end."""
        if threading.current_thread() is self._thread:
            # The garbage collector can run a finalizer here while this thread holds the queue's
            # lock, which is not reentrant.
            threading.Thread(target=self.stop, daemon=True).start()
            return
        self._queue.shutdown(immediate=True)
        self._thread.join()

    def _fill_queue(self, items: Iterator[Item]) -> None:
        try:
            for item in items:
                self._queue.put(item)
        except queue.ShutDown:
            pass
        except Exception as error:
            self._error = error
        finally:
            self._queue.shutdown()


class LatestValue[Value]:
    """A thread-safe slot for one value, in which a new value replaces the previous one.

    The producer never blocks and a slow consumer never lags: it misses values instead. None
    means that the slot is empty, so it cannot be stored.
    """

    def __init__(self) -> None:
        #: The stored value, or None if the slot is empty.
        self.value: Value | None = None
        self.is_closed = False
        self._condition = threading.Condition()

    def put(self, value: Value) -> bool:
        """Store `value` and wake the waiting threads. Return whether the slot was empty."""
        with self._condition:
            was_empty = self.value is None
            self.value = value
            self._condition.notify_all()
        return was_empty

    def take(self) -> Value | None:
        """Empty the slot and return its value, or None if it was empty. Never blocks."""
        with self._condition:
            value = self.value
            self.value = None
        return value

    def wait_for_change(self, previous: Value | None, timeout: float | None = None) -> Value | None:
        """Wait until the slot holds another object than `previous`, and return its value.

        The wait also ends when the slot is closed, or after `timeout` seconds; the result may
        then be `previous`. The value stays in the slot.
        """
        with self._condition:
            self._condition.wait_for(lambda: self.value is not previous or self.is_closed, timeout)
            return self.value

    def close(self) -> None:
        """End all current and future waits. The stored value remains readable."""
        with self._condition:
            self.is_closed = True
            self._condition.notify_all()

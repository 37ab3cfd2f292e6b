"""Poll a condition until it is true. Tests, benchmarks and the window driver share this."""

import time
from collections.abc import Callable

DEFAULT_TIMEOUT_SECONDS = 20.0
DEFAULT_POLL_INTERVAL_SECONDS = 0.01


def wait_until(
    condition: Callable[[], object],
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    *,
    poll_interval: float = DEFAULT_POLL_INTERVAL_SECONDS,
    sleep: Callable[[float], object] = time.sleep,
) -> None:
    """Call `condition` until it returns a true value.

    Args:
        condition: Called at once, and again after each interval.
        timeout: Maximum time to wait, in seconds.
        poll_interval: Time between calls, in seconds.
        sleep: Waits for a number of seconds. GUI code passes one that runs its event loop.

    Raises:
        TimeoutError: `condition` is still false after `timeout`.
    """
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            name = getattr(condition, "__qualname__", repr(condition))
            raise TimeoutError(f"condition={name} was still false after timeout={timeout} s")
        sleep(poll_interval)

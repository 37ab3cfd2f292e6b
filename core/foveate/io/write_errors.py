"""Reports a failed write as an `OutputError`, and recognizes a failure of the storage."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from foveate.errors import OutputError
from foveate.io.paths import PathLike


@contextmanager
def wrap_write_errors(path: PathLike) -> Iterator[None]:
    """Report an OSError in the block, such as a full disk, as an OutputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}") from error


def is_storage_failure(error: BaseException) -> bool:
    """Return whether `error` is a failed write, such as on a full disk, that others would share."""
    cause = error.__cause__
    is_os_error = isinstance(cause, OSError) and cause.errno != errno.ENAMETOOLONG
    return isinstance(error, OutputError) and is_os_error

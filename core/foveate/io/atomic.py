"""Writing files without data loss: atomic replacement, complete writes and syncing to disk."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
lazy import fcntl

from foveate.io.paths import PathLike
from foveate.io.write_errors import wrap_write_errors


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    After any exception the temporary file is removed, and an existing file at `path` is intact.
    A device or a pipe is yielded itself.
    """
    with wrap_write_errors(path):
        if is_device(Path(path)):
            yield Path(path)
            return
        target_path = Path(os.path.realpath(path))
        with create_temporary_file(target_path.parent, Path(path).suffix) as temporary_path:
            yield temporary_path
            if target_path.exists():
                # Without the sync, a power failure could replace the old file with an empty one.
                with temporary_path.open("rb+") as file:
                    sync_descriptor(file.fileno())
                shutil.copymode(target_path, temporary_path)
            temporary_path.replace(target_path)


def write_at_offset(file: FileIO, offset: int, data: bytes) -> None:
    """Write all of `data` at byte `offset` of the unbuffered `file`, continuing short writes."""
    file.seek(offset)
    remaining = memoryview(data)
    while remaining:
        written_count = file.write(remaining)
        remaining = remaining[written_count:]


def sync_descriptor(descriptor: int) -> None:
    """Flush the open file `descriptor` to permanent storage."""
    if sys.platform == "darwin":
        # There, fsync leaves the data in the drive's cache. Network drives support only fsync.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory` to disk. Windows neither allows nor needs this."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            sync_descriptor(descriptor)
        finally:
            os.close(descriptor)


def is_device(path: Path) -> bool:
    """Return whether `path` is a device, such as /dev/stdout, or a pipe. Neither is replaced."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:  # Any other error, such as too long a name, would fail a write too.
        return False
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode)


@contextmanager
def create_temporary_file(directory: Path, suffix: str = "") -> Iterator[Path]:
    """Yield the path of a new, empty, hidden file with `suffix` in `directory`, then remove it.

    `tempfile` is unsuitable: only the owner can read its files, and on Windows it retries for
    days in a directory that denies access.
    """
    path = directory / f".foveate-{secrets.token_hex(6)}{suffix}"
    try:
        path.touch(exist_ok=False)
        yield path
    finally:
        path.unlink(missing_ok=True)

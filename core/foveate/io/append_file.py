"""A crash-safe, append-only file, for data that cannot be produced again, such as a recording."""

import os
import shutil
import threading
from contextlib import suppress
from io import FileIO
from itertools import count
from pathlib import Path

from foveate.io.atomic import sync_descriptor, sync_directory, write_at_offset
from foveate.io.paths import PathLike
from foveate.io.write_errors import wrap_write_errors

#: The time between two flushes to disk, which limits what a power failure can lose.
SYNC_INTERVAL_SECONDS = 0.5


class DurableAppendFile:
    """A file that grows by complete chunks, so that it is valid at every moment.

    The first chunk creates it, and it is flushed to disk every SYNC_INTERVAL_SECONDS. If `path`
    exists already, the data goes to NAME.partial.SUFFIX until `commit_rename`. Write failures
    raise OutputError.
    """

    def __init__(self, path: PathLike) -> None:
        self._target_path = Path(path)
        #: The file's current location, once it has a chunk.
        self.path = self._target_path
        #: The total size of its chunks, in bytes.
        self.size = 0
        self._trailer = b""
        self._file: FileIO | None = None
        self._sync_error: OSError | None = None
        self._close_requested = threading.Event()
        # On a separate thread, a slow disk does not delay frames, nor a stalled source the sync.
        self._sync_thread = threading.Thread(
            target=self._sync_periodically, name="foveate-sync", daemon=True
        )

    @property
    def has_data(self) -> bool:
        """Whether anything has been written. `close` removes an empty file."""
        return bool(self.size or self._trailer)

    def append_chunk(self, chunk: bytes, trailer: bytes = b"") -> None:
        """Append all of `chunk` or, if the disk is full, none of it.

        `trailer` is provisional lines of text after the chunk, which the next call overwrites.
        """
        with wrap_write_errors(self._target_path):
            if self._sync_error:
                raise self._sync_error
            file = self._file or self._create_file()
            try:
                # Until the truncation below, blank lines overwrite the rest of a longer trailer.
                write_at_offset(file, self.size, (chunk + trailer).ljust(len(self._trailer), b"\n"))
            except OSError:
                file.truncate(self.size + len(self._trailer))
                write_at_offset(file, self.size, self._trailer)
                raise
            self.size += len(chunk)
            self._trailer = trailer
            file.truncate(self.size + len(trailer))

    def patch_bytes(self, patches: list[tuple[int, bytes]]) -> None:
        """Write each (offset, data) of `patches`, after syncing the data that they may point to."""
        assert self._file is not None
        with wrap_write_errors(self._target_path):
            sync_descriptor(self._file.fileno())
            for offset, data in patches:
                write_at_offset(self._file, offset, data)

    def close(self) -> None:
        """Sync and close the file, and report any failure of an earlier background sync."""
        if self._file is None or self._file.closed:
            return
        self._close_requested.set()
        self._sync_thread.join()
        with wrap_write_errors(self._target_path):
            with self._file:
                sync_descriptor(self._file.fileno())
            if not self.has_data:
                self.path.unlink()
            if self._sync_error:
                raise self._sync_error

    def commit_rename(self) -> None:
        """Replace the file that existed before, if any. Call this once complete and closed."""
        if self.path == self._target_path:
            return
        with wrap_write_errors(self._target_path):
            real_target = Path(os.path.realpath(self._target_path))
            with suppress(FileNotFoundError):
                shutil.copymode(real_target, self.path)
            self.path.replace(real_target)
        self.path = self._target_path

    def _create_file(self) -> FileIO:
        """Create the file under the first unused name, and start the sync thread."""
        # A partial file goes beside a link's target, because a rename cannot cross file systems.
        base_path = Path(os.path.realpath(self.path)) if self.path.is_symlink() else self.path
        for attempt in count(1):
            with suppress(FileExistsError):
                self._file = FileIO(self.path, "x")
                break
            counter = attempt if attempt > 1 else ""
            self.path = base_path.with_stem(f"{base_path.stem}.partial{counter}")
        assert self._file is not None
        self._sync_thread.start()
        return self._file

    def _sync_periodically(self) -> None:
        assert self._file is not None
        sync_directory(self.path.parent)
        try:
            while not self._close_requested.wait(SYNC_INTERVAL_SECONDS):
                sync_descriptor(self._file.fileno())
        except OSError as error:
            self._sync_error = error

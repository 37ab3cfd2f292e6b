"""Stores the resources of a finished HLS stream, so that every read of it gets the same data."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from foveate.media.fork_safety import ProcessTemporaryDirectory


class _CacheEntry(NamedTuple):
    """A requested byte range, and the `size` bytes in `path` that the server sent for it."""

    start: int
    end: int
    size: int
    path: Path


class SegmentCache:
    """Byte ranges of URLs, in a temporary directory. An `end` is exclusive, and 0 means all."""

    def __init__(self) -> None:
        self._directory = ProcessTemporaryDirectory()
        self._entries_by_url: defaultdict[str, list[_CacheEntry]] = defaultdict(list)
        self._entry_count = 0

    def read_range(self, url: str, start: int, end: int) -> bytes | None:
        """Return the stored bytes of `url` from `start` to `end`, or None if there are none."""
        for entry in self._entries_by_url[url]:
            if (entry.start, entry.end) == (start, end):
                return entry.path.read_bytes()
            if entry.start <= start < end <= entry.start + entry.size:
                with entry.path.open("rb") as file:
                    file.seek(start - entry.start)
                    return file.read(end - start)
        return None

    def store_range(self, url: str, start: int, end: int, data: bytes) -> None:
        """Store `data` as the response for the bytes of `url` from `start` to `end`."""
        path = self._directory.path / str(self._entry_count)
        path.write_bytes(data)
        self._entry_count += 1
        self._entries_by_url[url].append(_CacheEntry(start, end, len(data), path))

    def close(self) -> None:
        """Delete the stored data."""
        self._directory.close()

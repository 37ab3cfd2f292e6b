"""`FileReference`: identifies a local source by its path and content, across runs."""

import glob
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from foveate import media
from foveate.errors import SourceError

# A fingerprint reads evenly spaced blocks of evenly spaced files, so that it takes milliseconds for
# a source of any size. Projects store fingerprints, so these three values are part of their format.
_SAMPLED_FILE_COUNT = 4
_SAMPLED_BLOCK_COUNT = 16
_BLOCK_BYTES = 256 * 1024
_DIGEST_BYTES = 16


@dataclass(frozen=True)
class FileReference:
    """A video, an image, or a directory or glob of frames. It is never a camera or a URL.

    Attributes:
        path: The absolute path.
        fingerprint: The result of `compute_fingerprint` when the reference was created.
        depth_path: The absolute path of the source's depth maps, or None.
    """

    path: Path
    fingerprint: str
    depth_path: Path | None = None

    @classmethod
    def from_path(cls, path: Path, depth_path: Path | None = None) -> Self:
        """Fingerprint the source at `path`, whose depth maps are at `depth_path`, if any.

        Raises:
            SourceError: Either path is missing, unreadable or not a local source.
        """
        for required_path in filter(None, (path, depth_path)):
            if not is_local_source(required_path):
                raise SourceError(f"There is no file or directory {required_path}")
        return cls(path, compute_fingerprint(path), depth_path)

    def is_same_source(self, other: FileReference) -> bool:
        """Return whether `other` has the same path and content, with or without depth."""
        return (self.path, self.fingerprint) == (other.path, other.fingerprint)


def is_local_source(path: Path) -> bool:
    """Return whether `path` is a regular file, a directory or a glob with matches."""
    if media.parse_camera_spec(str(path)) is not None:
        return False
    if os.path.lexists(path):
        return path.is_file() or path.is_dir()
    return any(glob.iglob(str(path)))  # noqa: PTH207  `Path.glob` rejects an absolute pattern.


def compute_fingerprint(path: Path) -> str:
    """Return a hexadecimal digest of the file count, sizes and sampled content of `path`.

    It is unchanged when the source is moved or copied. Raises `SourceError` if a read fails.
    """
    file_paths = media.find_sources([path], "sequence").paths
    digest = hashlib.blake2b(b"%d" % len(file_paths), digest_size=_DIGEST_BYTES)
    try:
        for file_index in _space_evenly(len(file_paths) - 1, _SAMPLED_FILE_COUNT):
            with file_paths[file_index].open("rb") as file:
                byte_count = file.seek(0, os.SEEK_END)
                digest.update(b" %d " % byte_count)
                last_offset = max(byte_count - _BLOCK_BYTES, 0)
                for offset in _space_evenly(last_offset, _SAMPLED_BLOCK_COUNT):
                    file.seek(offset)
                    digest.update(file.read(_BLOCK_BYTES))
    except OSError as error:
        raise SourceError(f"Cannot read {path}: {error.strerror}") from None
    return digest.hexdigest()


def _space_evenly(last_value: int, max_count: int) -> list[int]:
    """Return up to `max_count` distinct integers from 0 to `last_value`; none if it is negative."""
    if last_value < 0:
        return []
    return sorted({last_value * index // (max_count - 1) for index in range(max_count)})

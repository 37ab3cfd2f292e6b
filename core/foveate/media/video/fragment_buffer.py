"""The file object through which FFmpeg writes a crash-safe live recording."""

import os

from foveate.io.append_file import DurableAppendFile

#: The duration of one MP4 fragment or Matroska cluster.
FRAGMENT_SECONDS = 0.25
#: Muxer options. Both formats are written in fragments that play without an index, and get an
#: index at the end. FFmpeg takes the MP4 duration in microseconds, and Matroska's in milliseconds.
MP4_OPTIONS = {
    "movflags": "+hybrid_fragmented",
    "frag_duration": str(round(FRAGMENT_SECONDS * 1e6)),
    "flush_packets": "1",
}
MATROSKA_OPTIONS = {"cluster_time_limit": str(round(FRAGMENT_SECONDS * 1e3)), "flush_packets": "1"}

# After a power failure, a file ends at a page boundary.
_PAGE_BYTES = 4096
# An MP4 box starts with its size and its type, of four bytes each.
_BOX_SIZE = slice(0, 4)
_BOX_TYPE = slice(4, 8)


class FragmentBuffer:
    """Buffers FFmpeg's output for `file`, so that a full disk never leaves half a fragment.

    At the end, FFmpeg seeks back to point the header to the index. Such writes to committed data
    are deferred until the data that they refer to is on disk.
    """

    def __init__(self, file: DurableAppendFile) -> None:
        self._file = file
        self._position = 0
        self._committed_size = 0
        # The bytes that follow the committed ones.
        self._pending_data = bytearray()
        # Deferred writes to the committed bytes, as (offset, data).
        self._pending_patches: list[tuple[int, bytes]] = []

    def write(self, data: bytes) -> int:
        """Buffer `data` at the current position, and return its length."""
        patch_size = max(min(self._committed_size - self._position, len(data)), 0)
        if patch_size:
            self._pending_patches.append((self._position, data[:patch_size]))
        start = max(self._position - self._committed_size, 0)
        self._pending_data[start : start + len(data) - patch_size] = data[patch_size:]
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move to `offset` bytes from the origin `whence`, and return the new position."""
        if whence == os.SEEK_CUR:
            offset += self._position
        elif whence == os.SEEK_END:
            offset += self._committed_size + len(self._pending_data)
        self._position = offset
        return offset

    def tell(self) -> int:
        """Return the current position in bytes."""
        return self._position

    def commit_fragments(self) -> None:
        """Write the buffered data to the file. Call this only between packets.

        After an error, the file ends with the previous fragment.
        """
        if self._pending_data:
            chunk, unmask_patches = self._mask_fragment_header(self._pending_data)
            self._file.append_chunk(chunk)
            self._pending_patches = unmask_patches + self._pending_patches
            self._committed_size += len(self._pending_data)
            self._pending_data.clear()
        if self._pending_patches:
            self._file.patch_bytes(self._pending_patches)
            self._pending_patches = []

    def _mask_fragment_header(self, data: bytearray) -> tuple[bytes, list[tuple[int, bytes]]]:
        """Return the bytes to append for `data`, and the patches to apply once they are on disk.

        A truncated `moof` box makes the entire MP4 unreadable. So one that crosses a page boundary
        is first written as a `free` box, which readers skip.
        """
        box_size = int.from_bytes(data[_BOX_SIZE])
        crosses_page = self._committed_size % _PAGE_BYTES + box_size > _PAGE_BYTES
        if data[_BOX_TYPE] != b"moof" or not crosses_page:
            return bytes(data), []
        masked = data.copy()
        masked[_BOX_TYPE] = b"free"
        return bytes(masked), [(self._committed_size + _BOX_TYPE.start, b"moof")]

"""A source for one image file with several frames: a TIFF stack, or an animated WebP or AVIF."""

import os
import threading

import numpy as np

from foveate.imaging.display import RawImage
from foveate.media.images.codec import ImageFile, wrap_image_errors
from foveate.media.images.sequence import RawImageSource


class MultiPageSource(RawImageSource):
    """The pages of an image file as frames.

    Args:
        file: The open file, which is closed with this source.
        name: The source's name.
        rate: Frames per second for a file without timing, such as a stack. None is the default.
    """

    def __init__(self, file: ImageFile, name: str, rate: float | None) -> None:
        self._file = file
        self._process_id = os.getpid()
        self._lock = threading.Lock()
        with wrap_image_errors(name):
            durations_ms = file.read_page_durations()
        self._page_indices = list(durations_ms)
        super().__init__(name, len(self._page_indices), rate)
        if all(durations_ms.values()):
            boundary_times = np.cumsum([0, *durations_ms.values()]) / 1000
            self.times = boundary_times[:-1]
            self.rate = len(self._page_indices) / float(boundary_times[-1])
        self._choose_display_transform(self._read_raw_image(0))

    def close(self) -> None:
        """Close the file, after any read that is in progress on another thread."""
        with self._lock:
            self._file.close()
            super().close()

    def _read_raw_image(self, index: int) -> RawImage:
        self._check_process()
        with self._lock, wrap_image_errors(self.name):
            self._check_open()
            return self._file.read_page(self._page_indices[index])

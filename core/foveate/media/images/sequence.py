"""Sources whose frames are images: arrays in memory, one image file, or a sequence of files."""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from foveate.errors import SourceError
from foveate.frame import DEFAULT_FRAME_RATE, Frame, Image
from foveate.imaging.display import DisplayTransform, RawImage
from foveate.media.source import Source
from foveate.media.threads import get_cpu_count, map_in_order
lazy from foveate.media.images.codec import read_raw_image

# Each thread holds a decoded image, so this also bounds the memory of reading ahead.
_MAX_READER_THREADS = 8


class IndexedImageSource(Source):
    """The base of sources with random access to images at a constant frame rate.

    Args:
        name: The source's name.
        frame_count: The number of images, at least 1.
        rate: Frames per second. None means DEFAULT_FRAME_RATE.
    """

    def __init__(self, name: str, frame_count: int, rate: float | None = None) -> None:
        rate = DEFAULT_FRAME_RATE if rate is None else rate
        if not frame_count:
            raise SourceError(f"{name} has no images")
        if not 0 < rate < np.inf:
            raise SourceError(f"The rate must be above 0 frames a second, not {rate}")
        self.name = name
        self.rate = rate
        self.times = np.arange(frame_count, dtype=np.float64) / rate

    def frames(self, start: int = 0, stop: int | None = None, every: int = 1) -> Iterator[Frame]:
        """Yield the frames with the indices `range(start, stop, every)`."""
        for index in self._resolve_indices(start, stop, every):
            if self.closed:
                return
            yield self.frame_at(index)

    def frame_at(self, index: int) -> Frame:
        """Return the frame at `index`, or raise IndexError."""
        self._check_index(index)
        return self._load_frame(index, float(self._require_times()[index]))

    @abstractmethod
    def _load_frame(self, index: int, time: float) -> Frame:
        """Return the frame at the valid `index`, with the timestamp `time` in seconds."""


class ArraySource(IndexedImageSource):
    """A source called `name` that plays in-memory uint8 BGR `images` at `rate` frames a second."""

    def __init__(
        self, images: Sequence[Image], rate: float = DEFAULT_FRAME_RATE, name: str = "images"
    ) -> None:
        super().__init__(name, len(images), rate)
        self._images = images
        self.size = self.frame_at(0).size

    def _load_frame(self, index: int, time: float) -> Frame:
        return Frame(self._images[index], index, time)


class SingleImageSource(IndexedImageSource):
    """A source called `name` whose only frame is `raw_image`, rendered once."""

    def __init__(self, raw_image: RawImage, name: str) -> None:
        super().__init__(name, 1)
        transform = DisplayTransform.from_raw_images(raw_image)
        self._report_display_range(transform)
        self._image = transform.render_image(raw_image)
        self._values = raw_image.values
        self.size = self.frame_at(0).size

    def _load_frame(self, index: int, time: float) -> Frame:
        return Frame(self._image, index, time, values=self._values)


class RawImageSource(IndexedImageSource):
    """The base of sources that decode images on demand and render all with one DisplayTransform.

    A subclass calls `_choose_display_transform` in its constructor. Iteration reports an
    unreadable image and skips it.
    """

    @abstractmethod
    def _read_raw_image(self, index: int) -> RawImage:
        """Decode the image at `index`, or raise SourceError."""

    def _choose_display_transform(self, first: RawImage) -> None:
        """Set `size` and the transform from the `first` readable image and samples of the rest."""
        height, width = first.pixels.shape[:2]
        self.size = (width, height)
        self._display_transform = DisplayTransform.from_raw_images(
            first, self.frame_count or 1, self._try_read_raw_image
        )
        self._report_display_range(self._display_transform)

    def frames(self, start: int = 0, stop: int | None = None, every: int = 1) -> Iterator[Frame]:
        """Yield the readable frames with the indices `range(start, stop, every)`."""
        with closing(self._try_read_frames(self._resolve_indices(start, stop, every))) as results:
            for frame in results:
                if self.closed:
                    return
                if frame:
                    yield frame

    def _try_read_frames(self, indices: range) -> Generator[Frame | None]:
        return (self._try_read_frame(index) for index in indices)

    def _try_read_frame(self, index: int) -> Frame | None:
        self._check_process()  # A fork is an error of the whole source, not an unreadable frame.
        with self._skip_unreadable(index):
            return self.frame_at(index)
        return None

    @contextmanager
    def _skip_unreadable(self, index: int) -> Iterator[None]:
        """Suppress a SourceError in the block, and report the frame at `index` as skipped."""
        try:
            yield
        except SourceError as error:
            if not self.closed:
                self._report_problem(f"{error}; frame {index} is left out")

    def _try_read_raw_image(self, index: int) -> RawImage | None:
        with suppress(SourceError):  # The error is reported when iteration reaches this index.
            return self._read_raw_image(index)
        return None

    def _load_frame(self, index: int, time: float) -> Frame:
        return self._display_transform.render_frame(self._read_raw_image(index), index, time)


class ImageSequenceSource(RawImageSource):
    """A source called `name` that plays the image files `paths` at `rate` frames a second.

    Iteration decodes ahead on several threads.
    """

    def __init__(self, name: str, paths: Sequence[Path], rate: float | None) -> None:
        super().__init__(name, len(paths), rate)
        self.paths = tuple(paths)
        for index in range(len(paths)):
            with self._skip_unreadable(index):
                self._choose_display_transform(self._read_raw_image(index))
                return
        raise SourceError(f"{name} has no readable images")

    def _try_read_frames(self, indices: range) -> Generator[Frame | None]:
        thread_count = min(get_cpu_count(), _MAX_READER_THREADS)
        return map_in_order(
            self._try_read_frame, indices, worker_count=thread_count, prefetch_count=thread_count
        )

    def _read_raw_image(self, index: int) -> RawImage:
        return read_raw_image(self.paths[index])

    def _load_frame(self, index: int, time: float) -> Frame:
        frame = super()._load_frame(index, time)
        frame.path = self.paths[index]
        return frame

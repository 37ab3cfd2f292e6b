"""Opens sources in the background, switches between them and releases them."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

from PyQt5.QtCore import QObject, pyqtSignal

from foveate import FoveateError
from foveate.media import request_camera_access
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.playback.frame_reader import FramePacket, FrameReader
from foveate_app.player.playback.source_factory import SourceFactory

# The request must run on the GUI thread, and it opens the camera, which is slow.
_request_camera_access_once = cache(request_camera_access)


class SourceManager(QObject):
    """Holds the current source, and replaces it once a requested source has opened.

    Attributes:
        frame_reader: The reader of the current source, or None if there is no source.
        pending_factory: The source that is being opened, or None.

    Signals:
        opening_started: A source was requested.
        source_closing: `frame_reader` is about to be replaced.
        source_changed: `frame_reader` was replaced.
        changed: Either attribute changed, or the reader's playing state or warning did.
    """

    opening_started = pyqtSignal()
    source_closing = pyqtSignal()
    source_changed = pyqtSignal()
    changed = pyqtSignal()

    def __init__(self, threads: ThreadManager, on_frame: Callable[[FramePacket], None]) -> None:
        """Start readers through `threads`. They call `on_frame` on their own thread."""
        super().__init__()
        self.frame_reader: FrameReader | None = None
        self.pending_factory: SourceFactory | None = None
        self._threads = threads
        self._on_frame = on_frame
        # Readers that finished opening inside `defer_source_switch`; None outside it.
        self._deferred_readers: list[FrameReader] | None = None
        # Guards the two attributes below, which the opening threads also use.
        self._lock = threading.Lock()
        self._open_readers: set[FrameReader] = set()
        self._is_closed = False

    @property
    def source_factory(self) -> SourceFactory | None:
        """The most recently requested source: the pending one, or else the current one."""
        if self.pending_factory:
            return self.pending_factory
        return self.frame_reader.source_factory if self.frame_reader else None

    @property
    def is_live(self) -> bool:
        """Whether the current source is a camera or a stream."""
        return self.frame_reader is not None and self.frame_reader.source.live

    def open_source(self, factory: SourceFactory) -> None:
        """Open `factory` in the background, superseding any pending request.

        The current source keeps playing until the new one is open, and remains if opening fails.
        """
        self.pending_factory = factory
        self.opening_started.emit()
        camera_reader = None
        if factory.camera is not None:
            _request_camera_access_once(factory.camera)
            # Camera access is exclusive, so a reader of the same camera must be closed first.
            if self.frame_reader and self.frame_reader.source_factory.camera == factory.camera:
                camera_reader = self.frame_reader
                self._set_reader(None)
        self._threads.start_thread("open", partial(self._open_reader, factory, camera_reader))
        self.changed.emit()

    @contextmanager
    def defer_source_switch(self) -> Iterator[None]:
        """Postpone source switches until the block ends.

        A modal dialog runs the event loop, so without this a command could end on a different
        source from the one it began on.
        """
        outer_readers = self._deferred_readers
        deferred_readers: list[FrameReader] = []
        self._deferred_readers = deferred_readers
        try:
            yield
        finally:
            self._deferred_readers = outer_readers
            for reader in deferred_readers:
                self._threads.post_to_gui(self._handle_reader_opened, reader)

    def close(self) -> None:
        """Release every open source, and any that finishes opening later."""
        with self._lock:
            self._is_closed = True
            readers = list(self._open_readers)
        for reader in readers:
            self._release_reader(reader)

    def _open_reader(self, factory: SourceFactory, camera_reader: FrameReader | None) -> None:
        """Open `factory` after closing the source of `camera_reader`. Runs on its own thread."""
        try:
            if camera_reader:
                camera_reader.source.close()
            reader = FrameReader.from_factory(factory)
        except FoveateError as error:
            self._threads.post_to_gui(self._handle_open_error, factory, str(error))
            return
        except Exception as error:
            logging.getLogger("foveate").exception("Cannot open %s", factory.name)
            message = f"Cannot open {factory.name}: {error!r}"
            self._threads.post_to_gui(self._handle_open_error, factory, message)
            return
        with self._lock:
            if not self._is_closed:
                self._open_readers.add(reader)
                self._threads.post_to_gui(self._handle_reader_opened, reader)
                return
        reader.close_sources()

    def _handle_open_error(self, factory: SourceFactory, error_message: str) -> None:
        if factory is self.pending_factory:
            self.pending_factory = None
            self.changed.emit()
            self._threads.error_reported.emit(error_message)

    def _handle_reader_opened(self, reader: FrameReader) -> None:
        if reader.source_factory is not self.pending_factory:
            # A later request has superseded this one.
            self._release_reader(reader)
        elif self._deferred_readers is not None:
            self._deferred_readers.append(reader)
        else:
            self.pending_factory = None
            self._set_reader(reader)
            on_state_change = partial(self._threads.post_to_gui, self.changed.emit)
            self._threads.start_thread(
                "reader", partial(reader.run, self._on_frame, on_state_change)
            )

    def _set_reader(self, reader: FrameReader | None) -> None:
        if self.frame_reader:
            self.source_closing.emit()
            self._release_reader(self.frame_reader)
        self.frame_reader = reader
        self.source_changed.emit()
        self.changed.emit()

    def _release_reader(self, reader: FrameReader) -> None:
        """Stop `reader`, and close its sources on another thread, because that can block."""
        with self._lock:
            self._open_readers.discard(reader)
        reader.close()
        self._threads.start_thread("close", reader.close_sources)

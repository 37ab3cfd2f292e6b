"""Commands that open a file, directory, URL or camera, from a dialog, a drop or the recent list."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from PyQt5.QtCore import QMimeData, Qt
from PyQt5.QtWidgets import QMenu

from foveate import media
from foveate.media.spec import is_url
from foveate_app.player.background.jobs import JobManager
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.inference.comparison_controller import ComparisonController
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.window.dialogs.camera import CameraConfig, CameraDialog
from foveate_app.window.dialogs.prompts import Dialogs, delete_on_exit
from foveate_app.window.preferences import Preferences
from foveate_app.window.widgets.text import escape_menu_text

CAMERA_SEARCH_JOB_TITLE = "Looking for cameras"
# A longer entry of the recent list is elided, so that the menu fits on the screen.
_MAX_RECENT_ENTRY_WIDTH_PIXELS = 600


class OpenCommands:
    """Opens sources, and passes data files, such as profiles and gaze tables, to their loaders.

    Attributes:
        recent_menu: The submenu of recent sources. It is refilled whenever it is about to show.
    """

    def __init__(
        self,
        sources: SourceManager,
        comparison: ComparisonController,
        jobs: JobManager,
        threads: ThreadManager,
        dialogs: Dialogs,
        preferences: Preferences,
        loaders: Mapping[str, Callable[[Path], None]],
    ) -> None:
        """Store the collaborators, and create `recent_menu`.

        Args:
            sources: Opens a source.
            comparison: Opens a second source beside the first.
            jobs: Lists the cameras in the background.
            threads: Defers calls and reports errors.
            dialogs: Prompts the user.
            preferences: Stores the recent sources.
            loaders: The function that loads a data file, by lower-case suffix, such as ".json".
        """
        self._sources = sources
        self._comparison = comparison
        self._jobs = jobs
        self._threads = threads
        self._dialogs = dialogs
        self._preferences = preferences
        self._loaders = loaders
        self._camera_config: CameraConfig | None = None
        self.recent_menu = QMenu("Recent", dialogs.parent)
        self.recent_menu.aboutToShow.connect(self._populate_recent_menu)
        sources.source_changed.connect(self._add_source_to_recent)

    def open_location(self, location: object) -> None:
        """Open `location`, the path or URL of a source or a data file. None or "" does nothing."""
        if not location:
            return
        address = str(location)
        if loader := self._get_loader(address):
            # Deferred, since a dialog inside a drop event would block the drag's source program.
            self._threads.post_to_gui(loader, Path(address))
        else:
            self._sources.open_source(SourceFactory.from_spec(address))

    def open_initial_source(self, source_factory: SourceFactory) -> None:
        """Open `source_factory`, from the command line. Its address may be that of a data file."""
        if source_factory.address and self._get_loader(source_factory.address):
            self.open_location(source_factory.address)
        else:
            self._sources.open_source(source_factory)

    def prompt_open_file(self) -> None:
        """Prompt for a video, an image or a project, and open it."""
        self.open_location(self._dialogs.ask_source_or_project_path("Open"))

    def prompt_open_directory(self) -> None:
        """Prompt for a directory of frames, and open it."""
        self.open_location(self._dialogs.ask_directory("Open a directory of frames"))

    def prompt_open_depth_file(self) -> None:
        """Prompt for a depth video or image, and reopen the current source with it."""
        self._reopen_with_depth(self._dialogs.ask_source_path("Open depth"))

    def prompt_open_depth_directory(self) -> None:
        """Prompt for a directory of depth images, and reopen the current source with it."""
        self._reopen_with_depth(self._dialogs.ask_directory("Open a directory of depth maps"))

    def prompt_open_comparison_source(self) -> None:
        """Prompt for a second file, and open it beside the current source."""
        if path := self._dialogs.ask_source_path("Compare with"):
            self._comparison.open_comparison_source(SourceFactory.from_spec(str(path)))

    def prompt_open_url(self, initial_text: str = "") -> None:
        """Prompt for a URL, in a field that starts with `initial_text`, and open it."""
        prompt = "An HTTP or RTSP address. Only its server is remembered."
        self.open_location(self._dialogs.ask_text("Open a URL", prompt, initial_text))

    def handle_drop(self, mime_data: QMimeData) -> None:
        """Open the files and URLs in `mime_data`.

        One source is opened, and two are compared. Then the first data file, such as their gaze
        table, is loaded.
        """
        addresses = [
            url.toLocalFile() if url.isLocalFile() else url.toString() for url in mime_data.urls()
        ]
        source_addresses = [address for address in addresses if not self._get_loader(address)]
        data_paths = [address for address in addresses if self._get_loader(address)]
        match source_addresses:
            case []:
                pass
            case [address]:
                self.open_location(address)
            case [primary_address, comparison_address]:
                source_factory = replace(
                    SourceFactory.from_spec(primary_address),
                    comparison_factory=SourceFactory.from_spec(comparison_address),
                )
                self._sources.open_source(source_factory)
            case _:
                self._threads.report_error(
                    "Drop one source, two to compare, or a directory of frames."
                )
        if data_paths:
            self.open_location(data_paths[0])

    def open_camera(self) -> None:
        """Open the camera that the user chose last, or else the first one."""
        if self._camera_config:
            self._sources.open_source(self._camera_config.to_source_factory())
        else:
            self._start_camera_search(self._open_first_camera)

    def prompt_open_camera(self) -> None:
        """List the cameras in the background, then prompt for one and open it."""
        self._start_camera_search(self._show_camera_dialog)

    def _get_loader(self, address: str) -> Callable[[Path], None] | None:
        """Return the loader of the data file at `address`, or None if that is a source."""
        if is_url(address):
            return None
        return self._loaders.get(Path(address).suffix.lower())

    def _reopen_with_depth(self, depth_path: Path | None) -> None:
        reader = self._sources.frame_reader
        if depth_path and reader:
            self._sources.open_source(reader.source_factory.with_depth(str(depth_path)))

    def _start_camera_search(self, on_done: Callable[[list[media.CameraInfo]], None]) -> None:
        self._jobs.start_job(CAMERA_SEARCH_JOB_TITLE, lambda _job: media.list_cameras(), on_done)

    def _open_first_camera(self, cameras: list[media.CameraInfo]) -> None:
        # A camera that the system does not list may still open.
        camera_index = cameras[0].number if cameras else 0
        self._sources.open_source(SourceFactory.from_camera(camera_index))

    def _show_camera_dialog(self, cameras: list[media.CameraInfo]) -> None:
        if not cameras:
            self._threads.report_error("No camera was found. Plug one in, and try again.")
            return
        dialog = CameraDialog(self._dialogs.parent, cameras, self._camera_config)
        with delete_on_exit(dialog):
            if dialog.exec():
                self._camera_config = dialog.get_camera_config()
                self.open_camera()

    def _add_source_to_recent(self) -> None:
        reader = self._sources.frame_reader
        if reader and reader.source_factory.address:
            self._preferences.add_recent_source(reader.source_factory.address)

    def _populate_recent_menu(self) -> None:
        menu = self.recent_menu
        menu.clear()
        for address in self._preferences.get_recent_sources():
            title = menu.fontMetrics().elidedText(
                address, Qt.TextElideMode.ElideMiddle, _MAX_RECENT_ENTRY_WIDTH_PIXELS
            )
            # Only the server of a URL is stored, so the user must retype its path and password.
            reopen = self.prompt_open_url if is_url(address) else self.open_location
            menu.addAction(escape_menu_text(title), partial(reopen, address))
        menu.addSeparator()
        menu.addAction("Clear the list", self._preferences.clear_recent_sources)

"""The main window, which creates every widget and passes it its collaborators."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt5.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt5.QtWidgets import QDialog, QMainWindow, QWidget

from foveate import Attention
from foveate.settings import BUILT_IN_PROFILES
from foveate_app.player.gaze.nss_series import NssSeries
from foveate_app.player.gaze.table_state import GAZE_TABLE_SUFFIXES, GazeTableState
from foveate_app.player.inference.controller import PREPARE_CUES_JOB_TITLE
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.player import Player
from foveate_app.player.project.launch_options import PROJECT_SUFFIX, LaunchOptions
from foveate_app.player.project.session_store import SessionStore
from foveate_app.window.bars.banner import Banner
from foveate_app.window.bars.status_bar import StatusBar
from foveate_app.window.bars.tool_bars import CompareBar, ToolBar
from foveate_app.window.bars.tour_bar import TourBar
from foveate_app.window.bars.transport import TransportBar
from foveate_app.window.commands import menus
from foveate_app.window.commands.export import ExportCommands
from foveate_app.window.commands.figures import FigureCommands
from foveate_app.window.commands.inspect import InspectCommands
from foveate_app.window.commands.model import ModelCommands
from foveate_app.window.commands.open import OpenCommands
from foveate_app.window.commands.project import ProjectCommands
from foveate_app.window.commands.region_files import RegionFileCommands
from foveate_app.window.commands.restore import ProjectRestorer
from foveate_app.window.commands.session import SessionController
from foveate_app.window.commands.tour import TOUR_STEPS, Tour
from foveate_app.window.dialogs.clip_tables import ClipTablesDialog
from foveate_app.window.dialogs.gaze_table import ask_missing_parameter
from foveate_app.window.dialogs.help import HelpDialog
from foveate_app.window.dialogs.prompts import Dialogs
from foveate_app.window.panels.base import Panel
from foveate_app.window.panels.catalogue import PanelCatalogue
from foveate_app.window.panels.docks import DockManager
from foveate_app.window.preferences import Preferences
from foveate_app.window.video.annotations import AnnotationState
from foveate_app.window.video.gaze.plot import NssPlot
from foveate_app.window.video.view import VideoView
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_column_layout

COMPILING_MESSAGE = "Preparing the model…\nThe first run compiles it, which can take half a minute."
NO_SOURCE_MESSAGE = "Drop a video, an image or a directory of frames here."


class MainWindow(QMainWindow):
    """The composition root of the GUI. No widget or command refers back to this class.

    Args:
        attention: The initial model.
        preferences: The saved layout and choices, which are updated on closing.
        view: Overrides the saved overlay view for this run.
        mark_scale: Overrides the saved marker size for this run.
    """

    def __init__(
        self,
        attention: Attention,
        preferences: Preferences,
        view: str | None = None,
        mark_scale: float | None = None,
    ) -> None:
        super().__init__()
        self.preferences = preferences
        self.player = Player(attention)
        saved_view, saved_mark_scale = preferences.get_overlay_style()
        self.player.display.update_render_options(
            view=view or saved_view, mark_scale=mark_scale or saved_mark_scale
        )
        self.dialogs = Dialogs(self, self.player.sources, preferences)
        self.docks = DockManager(self, preferences)
        self.help_dialog: HelpDialog | None = None
        self.tables_dialog: ClipTablesDialog | None = None
        self._is_close_confirmed = False

        self._create_view_state()
        self._create_commands()
        self._create_project_commands()
        self._create_open_commands()
        self._create_video_view()
        self._create_menus()
        self._create_bars_and_panels()
        self._initial_preferences = self._collect_preferences()
        self._arrange_widgets()
        self._connect_signals()

    def start(self, factory: SourceFactory | None, options: LaunchOptions | None = None) -> None:
        """Start the model thread, and open the source of `factory`, if any, with `options`."""
        self.sessions.set_launch_options(options or LaunchOptions())
        self.player.start_model_thread()
        self.player.model.prepare_model(self._show_initial_download_progress)
        if factory:
            self.open_commands.open_initial_source(factory)

    def _show_help(self) -> None:
        self.help_dialog = self.help_dialog or HelpDialog(self, self.action_registry.commands)
        self.help_dialog.show()
        self.help_dialog.raise_()

    def _show_tables(self) -> None:
        self.tables_dialog = self.tables_dialog or ClipTablesDialog(self.player, self.dialogs)
        self.tables_dialog.show()
        self.tables_dialog.raise_()

    def _show_tracks(self) -> None:
        self.docks.raise_panel(self.panels.explanation)
        self.panels.explanation.scroll_to_tracks()

    def _exit_innermost_mode(self) -> None:
        """Handle Esc: leave the tool, map, tour or full screen, or else clear the selection."""
        if self.annotations.active_tool != "inspect":
            self.annotations.toggle_tool(self.annotations.active_tool)
        elif self.player.display.render_options.map_name:
            self.player.display.update_render_options(map_name=None)
        elif self.tour.step_index is not None:
            self.tour.end_tour()
        elif self.docks.is_full_screen:
            self.docks.toggle_full_screen()
        else:
            self.annotations.set_selection(None)
            self.banner.hide()

    def force_close(self) -> None:
        """Cancel every modal dialog, and close the window without asking about unsaved work."""
        self._is_close_confirmed = True
        for dialog in self.findChildren(QDialog):
            if dialog.isModal() and dialog.isVisible():
                dialog.reject()
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Save the session, and ask about other work; then save the preferences and stop."""
        self.sessions.save_session()
        has_unsaved_work = self.sessions.would_lose_teaching or self.sessions.would_lose_regions
        if has_unsaved_work and not self._is_close_confirmed:
            # Qt does not close a window from inside its own close event.
            close_later = partial(self.player.threads.post_to_gui, self.force_close)
            self.project_commands.confirm_quitting(close_later)
            # A signal handler may have called `force_close` while the dialog was open.
            if not self._is_close_confirmed:
                event.ignore()
                return
        self.sessions.close_session()
        # Only changed values are saved, so command-line options last for one run.
        changed_items = self._collect_preferences().items() - self._initial_preferences.items()
        self.preferences.save_values(dict(changed_items))
        self.docks.save_layout()
        self.hide()
        self.player.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_commands.handle_drop(event.mimeData())

    def _collect_preferences(self) -> dict[str, object]:
        """Return the current profile, view and mark scale, by their keys in the preferences."""
        profile, render_options = self.tour.user_choices
        if profile not in BUILT_IN_PROFILES:
            profile = str(Path(profile).expanduser().absolute())
        return {
            "profile": profile,
            "view": render_options.view,
            "mark_scale": render_options.mark_scale,
        }

    def _create_view_state(self) -> None:
        """Create the state that widgets share: the selection, the tool and the gaze data."""
        player = self.player
        self.annotations = AnnotationState(
            player.sources, player.display, player.notifier, player.model, player.selected_track
        )
        self.gaze_state = GazeTableState(
            player.sources,
            player.jobs,
            player.threads,
            partial(ask_missing_parameter, self.dialogs),
        )
        self.nss_series = NssSeries(
            player.sources,
            player.playback,
            player.display,
            player.task_runner,
            player.jobs,
            self.gaze_state,
        )

    def _create_commands(self) -> None:
        """Create the objects whose methods handle the menu commands."""
        player = self.player
        self._export_commands = ExportCommands(
            player.sources,
            player.playback,
            player.display,
            player.recording,
            player.notifier,
            player.task_runner,
            player.regions,
            self.dialogs,
        )
        self.model_commands = ModelCommands(
            player.sources,
            player.display,
            player.notifier,
            player.task_runner,
            player.teaching,
            player.model,
            player.jobs,
            player.threads,
            self.dialogs,
        )
        self.region_file_commands = RegionFileCommands(
            player.notifier, player.threads, player.regions, self.dialogs
        )
        self._inspect_commands = InspectCommands(
            player.playback,
            player.display,
            player.notifier,
            player.jobs,
            self.dialogs,
            self.annotations,
            self.gaze_state,
        )
        self.tour = Tour(
            player.sources,
            player.playback,
            player.display,
            player.notifier,
            player.comparison,
            player.teaching,
            player.model,
            self.model_commands,
            self.annotations,
        )

    def _create_project_commands(self) -> None:
        """Create the objects that save and restore the user's work."""
        self.sessions = SessionController(
            self.player,
            ProjectRestorer(self.player, self.annotations, self.dialogs),
            SessionStore(self.preferences.session_directory),
        )
        self.tour.starting.connect(self.sessions.close_session)
        self.project_commands = ProjectCommands(
            self.player,
            self.sessions,
            self.model_commands,
            self.region_file_commands,
            self.dialogs,
            self.preferences,
        )

    def _create_open_commands(self) -> None:
        player = self.player
        loaders_by_suffix: dict[str, Callable[[Path], None]] = dict.fromkeys(
            GAZE_TABLE_SUFFIXES, self.gaze_state.load_table
        )
        loaders_by_suffix[".json"] = self.model_commands.load_profile
        loaders_by_suffix[PROJECT_SUFFIX] = self.project_commands.open_project
        self.open_commands = OpenCommands(
            player.sources,
            player.comparison,
            player.jobs,
            player.threads,
            self.dialogs,
            self.preferences,
            loaders_by_suffix,
        )

    def _create_video_view(self) -> None:
        player = self.player
        self.video = VideoView(
            player.display,
            self.annotations,
            self.gaze_state,
            player.teaching,
            player.regions,
            player.recording,
            player.selected_track,
        )

    def _create_menus(self) -> None:
        player = self.player
        menu_specs = (
            menus.build_file_menu(
                player.sources,
                player.playback,
                player.display,
                player.recording,
                player.regions,
                self.open_commands,
                self._export_commands,
                self._inspect_commands,
                self.region_file_commands,
                self.project_commands,
                self.close,
            ),
            menus.build_play_menu(player.playback, player.analyser),
            menus.build_timeline_menu(
                player, FigureCommands(player, self.dialogs), self._show_tracks
            ),
            menus.build_view_menu(
                player.display,
                player.notifier,
                player.comparison,
                self.docks,
                self._exit_innermost_mode,
            ),
            menus.build_model_menu(
                player.teaching, player.model, self.model_commands, self.annotations
            ),
            menus.build_inspect_menu(
                player.playback,
                player.display,
                self._inspect_commands,
                self.gaze_state,
                self.nss_series,
                self.video,
                self._show_tables,
            ),
            menus.build_help_menu(self.tour, self._show_help),
        )
        self.action_registry = ActionRegistry(self, player.sources, player.threads, menu_specs)

    def _create_bars_and_panels(self) -> None:
        player = self.player
        self.banner = Banner()
        self.status_bar = StatusBar(
            player.sources,
            player.playback,
            player.display,
            player.notifier,
            player.jobs,
            self.annotations,
        )
        self.tool_bar = ToolBar(player.sources, player.display, self.action_registry)
        self.tour_bar = TourBar(self.action_registry)
        self.compare_bar = CompareBar(self.action_registry)
        self.nss_plot = NssPlot(player.playback, player.display, self.gaze_state, self.nss_series)
        self.transport = TransportBar(
            player.playback, player.display, player.timeline, self.action_registry, self.nss_plot
        )
        self.panels = PanelCatalogue(
            player, self.action_registry, self.annotations, self.gaze_state, self.nss_series
        )

    def _arrange_widgets(self) -> None:
        central_widget = QWidget()
        rows = [self.banner, self.compare_bar, self.video, self.tour_bar, self.transport]
        central_widget.setLayout(create_column_layout(*rows, spacing=0, stretched=self.video))
        self.setCentralWidget(central_widget)
        self.addToolBar(self.tool_bar)
        self.setStatusBar(self.status_bar)
        self.setAcceptDrops(True)
        self.docks.add_panels(self.panels.side_panels, self.panels.plots)
        self.docks.restore_layout()
        self.video.setFocus()

    def _connect_signals(self) -> None:
        player = self.player
        panels = self.panels
        player.notifier.caption_requested.connect(self.video.caption.show_text)
        player.threads.error_reported.connect(self.banner.show_error)
        player.sources.opening_started.connect(self.banner.hide)
        for signal in (self.action_registry.command_started, player.model.settings_requested):
            signal.connect(self.banner.clear_error)
        # A text field would otherwise keep the keyboard focus, even after Esc.
        self.action_registry.command_started.connect(self.video.setFocus)
        player.jobs.progress_changed.connect(self._show_download_job_progress)
        self.status_bar.messageChanged.connect(self._show_full_screen_message)
        self.tour.changed.connect(self._show_tour_step)
        for signal in (
            self.tour.changed,
            self.docks.layout_changed,
            player.sources.source_changed,
        ):
            signal.connect(self._update_visibility)
        for signal in (
            player.state_changed,
            player.model.changed,
            player.jobs.changed,
            self.annotations.changed,
            self.nss_series.changed,
            player.selected_track.selected,
        ):
            signal.connect(self._sync_from_state)
        self.gaze_state.table_opened.connect(self._update_visibility)
        self.gaze_state.table_closed.connect(self._update_visibility)
        self.gaze_state.table_opened.connect(lambda: self.docks.raise_panel(panels.viewers))
        self.video.painted.connect(self.status_bar.count_painted_frame)
        for signal in (self.video.point_selected, panels.plots.track_clicked):
            signal.connect(lambda: self.docks.raise_panel(panels.explanation))
        self.video.region_drawn.connect(lambda: self.docks.raise_panel(panels.regions))
        player.model.changed.emit()

    def _sync_from_state(self) -> None:
        """Update the actions, the title, the banner and the video's placeholder text."""
        player = self.player
        reader = player.sources.frame_reader
        self.action_registry.update_action_states()
        is_presenting = self.docks.is_full_screen or self.tour.step_index is not None
        self.compare_bar.setVisible(player.comparison.is_comparing and not is_presenting)
        self.banner.set_source_warning(reader.warning_message if reader else None)

        title = "foveate"
        if reader:
            title = f"{reader.title} - {title}"
        if player.recording.recorder:
            title = f"● Recording - {title}"
        # Qt reads "[*]" in a title as the placeholder of a "modified" mark, unless it is doubled.
        self.setWindowTitle(title.replace("[*]", "[*][*]"))

        if not player.model.is_ready:
            self.video.set_message(COMPILING_MESSAGE)
        elif factory := player.sources.source_factory:
            self.video.set_message(f"Opening {factory.name}…")
        else:
            self.video.set_message(NO_SOURCE_MESSAGE)

    def _update_visibility(self) -> None:
        """Hide the bars and panels that full screen, the tour or a still image does not use."""
        reader = self.player.sources.frame_reader
        is_still = reader is not None and reader.source.still
        is_windowed = not self.docks.is_full_screen
        self.status_bar.setVisible(is_windowed)
        self.transport.setVisible(is_windowed and not is_still)
        if is_windowed:
            self.docks.set_hidden_panels(self._list_unused_panels(is_still))
        self._sync_from_state()

    def _list_unused_panels(self, is_still: bool) -> list[Panel]:
        if self.tour.step_index is not None:
            return [*self.panels.side_panels, self.panels.plots]
        unused: list[Panel] = []
        if is_still:
            unused.append(self.panels.plots)
        if self.gaze_state.table is None:
            unused.append(self.panels.viewers)
        return unused

    def _show_tour_step(self) -> None:
        self.video.caption.clear()
        index = self.tour.step_index
        if index is None:
            self.tour_bar.hide()
            return
        step = TOUR_STEPS[index]
        self.tour_bar.show_step(step.title, step.text, index + 1, len(TOUR_STEPS))

    def _show_full_screen_message(self, message: str) -> None:
        """Show a status `message` as a caption in full screen, where the status bar is hidden.

        Its first sentence is the caption's title. The tour has captions of its own.
        """
        if message and self.docks.is_full_screen and self.tour.step_index is None:
            title, _, text = message.partition(". ")
            self.video.caption.show_text(title, text)

    def _show_download_job_progress(self) -> None:
        """In full screen, show the progress of a download that a change of settings started."""
        for job in self.player.jobs.running_jobs:
            if job.title == PREPARE_CUES_JOB_TITLE and job.progress_percent is not None:
                self._show_full_screen_message(f"Downloading the network. {job.progress_percent}%")

    def _show_initial_download_progress(self, done_bytes: int, total_bytes: int | None) -> None:
        """Show the progress of a download that precedes the first frame, in place of the video."""
        total_text = f" of {total_bytes / 1e6:.1f}" if total_bytes else ""
        self.video.set_message(f"Downloading the network: {done_bytes / 1e6:.1f}{total_text} MB")

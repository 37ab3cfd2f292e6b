"""Commands that open and save a project file, start afresh, and export the marks."""

from collections.abc import Callable
from pathlib import Path

from foveate.errors import OutputError
from foveate_app.player.inference.mark_table import write_mark_table
from foveate_app.player.playback.file_reference import compute_fingerprint
from foveate_app.player.player import Player
from foveate_app.player.project.launch_options import PROJECT_SUFFIX
from foveate_app.player.project.project import Project
from foveate_app.player.project.reader import check_project_sources, read_project
from foveate_app.player.project.writer import write_project
from foveate_app.window.commands.model import ModelCommands
from foveate_app.window.commands.region_files import RegionFileCommands
from foveate_app.window.commands.session import SessionController
from foveate_app.window.dialogs.prompts import Dialogs
from foveate_app.window.preferences import Preferences


class ProjectCommands:
    """Handles the commands on the user's work as a whole."""

    def __init__(
        self,
        player: Player,
        sessions: SessionController,
        model_commands: ModelCommands,
        region_file_commands: RegionFileCommands,
        dialogs: Dialogs,
        preferences: Preferences,
    ) -> None:
        """Store the collaborators.

        Args:
            player: Holds the marks and the regions, and reports outcomes.
            sessions: Captures and restores a project.
            model_commands: Asks before unsaved teaching is discarded.
            region_file_commands: Asks before unsaved regions are discarded.
            dialogs: Prompts the user.
            preferences: Stores the recent files.
        """
        self._player = player
        self._sessions = sessions
        self._model_commands = model_commands
        self._region_file_commands = region_file_commands
        self._dialogs = dialogs
        self._preferences = preferences

    def has_file_source(self) -> bool:
        """Return whether the open source is a local file, which a project can refer to."""
        return self._sessions.has_session

    def can_export_marks(self) -> bool:
        """Return whether any mark is on a local file."""
        return any(record.is_on_file for record in self._player.teaching.records)

    def confirm_quitting(self, on_confirmed: Callable[[], object]) -> None:
        """Let the user save what no session holds, then call `on_confirmed` unless cancelled."""
        sessions = self._sessions
        region_commands = self._region_file_commands
        if sessions.would_lose_regions and not region_commands.confirm_unsaved_regions("quitting"):
            return
        if sessions.would_lose_teaching:
            self._model_commands.confirm_unsaved_teaching(on_confirmed, "quitting")
        else:
            on_confirmed()

    def open_project(self, path: Path) -> None:
        """Open the project file at `path`. An error is reported, and changes nothing."""
        with self._player.threads.catch_errors():
            project = read_project(path)
            check_project_sources(project, path)
            is_source_changed = (
                compute_fingerprint(project.source.path) != project.source.fingerprint
            )

            def start_opening() -> None:
                self._preferences.add_recent_source(str(path.absolute()))
                self._sessions.open_project(project)
                if is_source_changed:
                    self._player.threads.report_error(
                        f"{project.source.path.name} has changed since {path.name} was saved, so "
                        "the frame, the regions and the marks may not fit it."
                    )

            self._confirm_replacement(project, start_opening)

    def prompt_save_project(self) -> None:
        """Prompt for a path, and write the state of the open file there.

        Raises:
            OutputError: The path has another suffix, or cannot be written.
        """
        path = self._dialogs.ask_output_path("Save the project", "", (PROJECT_SUFFIX,))
        if path is None:
            return
        if path.suffix.lower() != PROJECT_SUFFIX:
            raise OutputError(f"A project's name must end in {PROJECT_SUFFIX}, unlike {path.name}")
        player = self._player
        reader = player.sources.frame_reader

        def save_project(_profile: object) -> None:
            project = self._sessions.capture_project()
            if project is None or player.sources.frame_reader is not reader:
                player.threads.report_error(f"{path} is not saved, because its source was closed")
                return
            with player.threads.catch_errors():
                write_project(project, path)
                player.teaching.has_unsaved_teaching &= player.teaching.is_busy
                if set(project.regions) >= set(player.regions.all_regions):
                    player.regions.has_unsaved_changes = False
                self._preferences.add_recent_source(str(path.absolute()))
                player.notifier.status_message.emit(f"Saved the project as {path}")

        # The project then includes the changes that are still queued.
        player.model.request_profile(save_project)

    def start_afresh(self) -> None:
        """Discard the open file's session. Ask first if that loses marks or regions."""
        player = self._player
        has_regions = player.regions.has_unsaved_changes and player.regions.active_regions
        if player.teaching.has_unsaved_teaching or has_regions:
            question = "Starting afresh discards this file's marks, regions and model."
            if self._dialogs.ask_choice(question, ["Start afresh"]) is None:
                return
        self._sessions.restart_session()

    def prompt_export_marks(self) -> None:
        """Prompt for a path, and write the marks there as `foveate learn --marks` reads them."""
        path = self._dialogs.ask_output_path("Export the marks", "marks", (".csv",))
        if path is None:
            return
        records = self._player.teaching.records
        row_count = write_mark_table(path, records)
        message = f"Saved {path}"
        if row_count < len(records):
            message += f". Marks omitted, since they are not on a file: {len(records) - row_count}"
        self._player.notifier.status_message.emit(message)

    def _confirm_replacement(self, project: Project, on_confirmed: Callable[[], None]) -> None:
        """Let the user save the work that `project` would replace, then call `on_confirmed`."""
        self._sessions.save_session()
        # A project replaces the session of its own source, so that session preserves nothing.
        source_id = str(project.source.path)
        is_open = source_id in self._player.regions.source_ids[:1]
        regions = self._player.regions.get_source_regions(source_id)
        if not set(project.regions) >= set(regions) and (
            not self._region_file_commands.confirm_unsaved_regions("the project")
        ):
            return
        if is_open or self._sessions.would_lose_teaching:
            self._model_commands.confirm_unsaved_teaching(on_confirmed, "the project")
        else:
            on_confirmed()

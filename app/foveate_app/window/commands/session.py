"""Saves the user's work on each file automatically, and resumes it when the file opens again."""

from dataclasses import dataclass, replace

from PyQt5.QtCore import QObject

from foveate import FoveateError
from foveate.errors import ProjectError
from foveate.profile import Profile
from foveate.statistics import Region
from foveate_app.player.background.throttle import Throttle
from foveate_app.player.inference.marks import select_storable_records
from foveate_app.player.playback.file_reference import FileReference
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.player import Player
from foveate_app.player.project.launch_options import LaunchOptions
from foveate_app.player.project.project import Project, ProjectModel
from foveate_app.player.project.session_store import SessionStore
from foveate_app.window.commands.restore import ProjectRestorer

# Bounds the work that a crash can lose, and the rate of writes while a slider is dragged.
AUTOSAVE_INTERVAL_MS = 5000


@dataclass
class _Session:
    """The state of the open file's session.

    Attributes:
        initial_profile: The model once the file was opened and restored. None until then.
        suspended_model: A stored model that is not in use, or is overridden. It stays in the
            session unless the user changes the model.
        is_model_inherited: `ProjectModel.is_inherited`, as of `initial_profile`.
        saved_project: What was last written, or None.
        opened_project: The project file's state, if the source has a session with edits too.
            That session is not replaced until the user edits the project.
    """

    initial_profile: Profile | None = None
    suspended_model: ProjectModel | None = None
    is_model_inherited: bool = True
    saved_project: Project | None = None
    opened_project: Project | None = None

    def is_model_edited(self, profile: Profile) -> bool:
        """Return whether the user has changed `initial_profile`, to `profile`."""
        return self.initial_profile is not None and _is_edited(profile, self.initial_profile)

    def select_model(self, current_model: ProjectModel) -> ProjectModel:
        """Return the model to store while `current_model` is in use."""
        if self.is_model_edited(current_model.profile):
            return current_model
        return self.suspended_model or replace(current_model, is_inherited=self.is_model_inherited)

    def is_opened_project(self, project: Project) -> bool:
        """Return whether `project` is `opened_project` without edits, at any frame."""
        return (
            self.opened_project is not None
            and project.regions == self.opened_project.regions
            and project.loop_range == self.opened_project.loop_range
            and not self.is_model_edited(project.model.profile)
        )


class SessionController(QObject):
    """Decides what to restore when a source opens, and when to save. Only files have sessions.

    Construct it after every other receiver of `SourceManager.source_changed`, so that what it
    restores is not reset by them.
    """

    def __init__(self, player: Player, restorer: ProjectRestorer, store: SessionStore) -> None:
        """Save the state of `player` in `store`, and restore it through `restorer`."""
        super().__init__()
        self._player = player
        self._restorer = restorer
        self._store = store
        self._launch_profile = player.model.state.profile
        self._launch_options = LaunchOptions()
        self._has_model_options = False
        self._session: _Session | None = None
        self._previous_factory: SourceFactory | None = None
        # A project file's source that is being opened, and the project.
        self._pending_project: tuple[SourceFactory, Project] | None = None
        # What some session holds, so that the user need not be asked about it.
        self._saved_trained_state: object = None
        self._saved_regions: set[Region] = set()
        self._has_reported_failure = False

        autosave = Throttle(self, AUTOSAVE_INTERVAL_MS, self.save_session)
        for signal in (player.model.changed, player.state_changed):
            signal.connect(autosave.schedule_call)
        player.sources.source_closing.connect(self.close_session)
        player.sources.source_changed.connect(self._open_session)

    @property
    def has_session(self) -> bool:
        """Whether the open source is a file, so that work on it is saved."""
        return self._session is not None

    @property
    def would_lose_teaching(self) -> bool:
        """Whether the model has marks that are in no profile, project file or session."""
        model = self._player.model
        is_in_session = model.state.profile.trained_state is self._saved_trained_state
        teaching = self._player.teaching
        return teaching.has_unsaved_teaching and (teaching.is_busy or not is_in_session)

    @property
    def would_lose_regions(self) -> bool:
        """Whether there are regions that are in no table, project file or session.

        An unedited copy of a saved region does not count, since a comparison recreates it.
        """
        regions = self._player.regions
        saved_regions = self._saved_regions.intersection(regions.all_regions)
        recoverable_regions = {replace(region, source=None) for region in saved_regions}
        return regions.has_unsaved_changes and any(
            replace(region, source=None) not in recoverable_regions
            for region in regions.all_regions
        )

    def set_launch_options(self, options: LaunchOptions) -> None:
        """Apply `options` to the next source that opens."""
        self._launch_options = options
        self._has_model_options = bool(options.model_options)

    def open_project(self, project: Project) -> None:
        """Open the sources of `project`, and restore it instead of their session."""
        factory = SourceFactory.from_file_reference(project.source)
        if project.comparison:
            comparison_factory = SourceFactory.from_file_reference(project.comparison)
            factory = replace(factory, comparison_factory=comparison_factory)
        self._pending_project = (factory, project)
        self._player.sources.open_source(factory)

    def capture_project(self) -> Project | None:
        """Return the present state of the open source, or None if it is not a local file."""
        player = self._player
        reader = player.sources.frame_reader
        if reader is None or reader.source_factory.file_reference is None:
            return None
        comparison_factory = reader.source_factory.comparison_factory
        profile = player.model.state.profile
        marks = select_storable_records(player.teaching.get_records(profile))
        project = Project(
            reader.source_factory.file_reference,
            ProjectModel(profile, marks),
            report_title=player.regions.report_title,
            comparison=comparison_factory.file_reference if comparison_factory else None,
        )
        regions = self._get_regions(project.source)
        if project.comparison and project.comparison.path != project.source.path:
            regions += self._get_regions(project.comparison)
        project = replace(project, regions=regions)
        if playhead := player.playback.playhead:
            loop_range = player.playback.loop_range
            project = replace(project, frame_index=playhead.position, loop_range=loop_range)
        return project

    def save_session(self) -> None:
        """Write the open file's session if it has changed. Only the first failure is reported."""
        session = self._session
        project = self.capture_project()
        if session is None or project is None or session.is_opened_project(project):
            return
        project = replace(
            project,
            model=session.select_model(project.model),
            regions=self._get_regions(project.source),
            comparison=None,
        )
        if project == session.saved_project:
            return
        try:
            self._store.save_session(project)
        except FoveateError as error:
            if not self._has_reported_failure:
                self._player.notifier.status_message.emit(f"The session is not saved. {error}")
            self._has_reported_failure = True
            return
        session.saved_project = project
        self._saved_trained_state = project.model.profile.trained_state
        self._saved_regions.update(project.regions)

    def close_session(self) -> None:
        """Save the session, and stop updating it until a source opens."""
        self.save_session()
        if self._session and self._session.suspended_model:
            self._restorer.cancel_restoring()
        self._session = None

    def restart_session(self) -> None:
        """Discard the work on the open file, and play it with the window's initial model."""
        if self._session is None:
            return
        session = _Session()
        self._session = session
        self._restorer.reset_source(self._launch_profile, lambda: self._record_profile(session))

    def _get_regions(self, source: FileReference) -> tuple[Region, ...]:
        active_regions = self._player.regions.active_regions
        return tuple(region for region in active_regions if region.source == str(source.path))

    def _open_session(self) -> None:
        reader = self._player.sources.frame_reader
        if reader is None:
            return
        factory = reader.source_factory
        previous_factory = self._previous_factory
        self._previous_factory = factory
        options = self._launch_options
        self._launch_options = LaunchOptions()
        pending_factory, project = self._pending_project or (None, None)
        self._pending_project = None
        if factory.file_reference is None:
            return
        session = _Session()
        self._session = session
        stored = None if options.is_fresh else self._load_session(factory.file_reference)
        if project and factory is pending_factory:
            if stored and stored.has_edits:
                session.opened_project = project
            self._restorer.restore_view(project, is_project_file=True)
            self._restore_model(session, project.model, options, is_project_file=True)
        elif stored and factory.is_variant_of(previous_factory):
            # Depth or a comparison was added or removed. The model in use continues.
            session.suspended_model = stored.model
            self._restorer.restore_loop_range(stored)
        elif stored:
            self._resume_session(session, stored, options)
        self._record_profile(session)

    def _load_session(self, source: FileReference) -> Project | None:
        try:
            return self._store.load_session(source)
        except ProjectError as error:
            self._player.notifier.status_message.emit(f"Cannot resume this file. {error}")
            return None

    def _resume_session(self, session: _Session, project: Project, options: LaunchOptions) -> None:
        self._restorer.restore_view(project, is_project_file=False)
        self._saved_regions.update(project.regions)
        has_chosen_model = self._has_model_options or _is_edited(
            self._player.model.state.profile, self._launch_profile
        )
        if project.model.is_inherited and has_chosen_model and not options.model_options:
            # The user's present model takes precedence over one never chosen for this file.
            return
        if self.would_lose_teaching:
            session.suspended_model = project.model
            self._restorer.report_model_skipped(project.model, "it would discard your new marks")
            return
        self._restore_model(session, project.model, options, is_project_file=False)

    def _restore_model(
        self,
        session: _Session,
        model: ProjectModel,
        options: LaunchOptions,
        *,
        is_project_file: bool,
    ) -> None:
        def finish_restoring(is_applied: bool) -> None:
            self._record_profile(session)
            if not is_applied:
                return
            self._player.teaching.has_unsaved_teaching = bool(model.marks) and not is_project_file
            if not options.model_options:
                session.suspended_model = None

        session.suspended_model = model
        session.is_model_inherited = model.is_inherited
        if not is_project_file:
            self._saved_trained_state = model.profile.trained_state
        self._restorer.restore_model(model, options.model_options, finish_restoring)

    def _record_profile(self, session: _Session) -> None:
        """Set the `initial_profile` of `session`, once the queued model requests have run."""

        def store_profile(profile: Profile) -> None:
            session.initial_profile = profile

        session.initial_profile = None
        self._player.model.request_profile(store_profile)


def _is_edited(profile: Profile, initial_profile: Profile) -> bool:
    """Return whether `profile` differs from `initial_profile` by more than adaptation."""
    if profile.settings.adaptation != "off":
        profile = replace(profile, weights=initial_profile.weights)
    return profile != initial_profile

"""Applies a stored `Project` to the open source."""

from collections.abc import Callable, Mapping
from typing import Any

from foveate import Attention
from foveate.profile import Profile
from foveate.settings import Rectangle
from foveate_app.player.playback.playhead import Playhead
from foveate_app.player.player import Player
from foveate_app.player.project.project import Project, ProjectModel
from foveate_app.window.dialogs.prompts import Dialogs
from foveate_app.window.video.annotations import AnnotationState

DOWNLOAD_QUESTION = (
    "The saved model finds faces and objects with a network that must be downloaded from "
    "huggingface.co (10 MB, once)."
)


class ProjectRestorer:
    """Restores a project's frame, loop range, regions and model. It asks before any download."""

    def __init__(self, player: Player, annotations: AnnotationState, dialogs: Dialogs) -> None:
        """Restore into `player`, and the ignored areas into `annotations`. `dialogs` prompts."""
        self._player = player
        self._annotations = annotations
        self._dialogs = dialogs
        # Waits for the source's first frame, since a compilation can outlast a status message.
        self._pending_message = ""
        player.display.rendered_frame_changed.connect(self._show_pending_message)
        player.sources.source_closing.connect(lambda: self._announce_message(""))

    def restore_view(self, project: Project, *, is_project_file: bool) -> None:
        """Restore all of `project` but its model, and pause at its frame.

        Unless `is_project_file` is true, regions that the source has already are kept: they are
        from this run, so they are at least as recent as those of its session.
        """
        player = self._player
        regions = player.regions
        regions.report_title = project.report_title or regions.report_title
        if is_project_file or not regions.get_source_regions(regions.source_ids[0]):
            regions.restore_regions(project.regions, is_saved=is_project_file)
        self.restore_loop_range(project)
        if player.playback.playhead:
            player.playback.pause_at_frame(project.frame_index)
        if not is_project_file and (player.playback.playhead or project.has_edits):
            self._announce_message("Resumed where you stopped. File > Start afresh discards that.")

    def restore_loop_range(self, project: Project) -> None:
        """Restore the loop range of `project`, if it has one."""
        if project.loop_range:
            self._player.playback.set_loop_range(*project.loop_range)

    def restore_model(
        self, model: ProjectModel, model_options: Mapping[str, Any], on_done: Callable[[bool], None]
    ) -> None:
        """Replace the model and its marks.

        Args:
            model: The stored model.
            model_options: Keywords of `Attention` that override it. With a `profile`, only its
                ignored areas are restored.
            on_done: Is called with True once `model` is in use, or with False if the user declines
                its download.
        """
        player = self._player
        if "profile" in model_options:
            if "ignore" not in model_options:
                self._restore_ignored_areas(model)
            if not model.is_inherited:
                self._announce_message(_format_skip_message("--profile overrides it"))
            return
        reader = player.sources.frame_reader

        def apply_model() -> None:
            player.teaching.set_records(model.profile, model.marks)
            if "ignore" not in model_options:
                self._annotations.register_ignored_areas(_get_ignored_rectangles(model))
            self._load_profile(model.profile, lambda: on_done(True), model_options)

        def ask_and_apply_model() -> None:
            if player.sources.frame_reader is not reader:
                return
            with player.sources.defer_source_switch():
                choice_index = self._dialogs.ask_choice(DOWNLOAD_QUESTION, ["Download"])
            if choice_index is None:
                self.report_model_skipped(model, "it needs a download")
                on_done(False)
            else:
                apply_model()

        with player.threads.catch_errors():
            attention = Attention(model.profile, **model_options)
            if not player.model.are_cues_prepared(attention) and attention.needs_download():
                # Deferred, so that the source starts before the dialog blocks this call.
                player.threads.post_to_gui(ask_and_apply_model)
            else:
                apply_model()

    def report_model_skipped(self, model: ProjectModel, reason: str) -> None:
        """Restore only the ignored areas of `model`, and state the `reason`, a clause."""
        self._restore_ignored_areas(model)
        self._announce_message(_format_skip_message(reason))

    def cancel_restoring(self) -> None:
        """Cancel a `restore_model` that is waiting for its cues to be prepared."""
        self._player.model.cancel_pending_profile()

    def reset_source(self, profile: Profile, on_done: Callable[[], None]) -> None:
        """Clear the regions and the loop range, play from the start, and load `profile`.

        `on_done` is called once `profile` is in use.
        """
        player = self._player
        player.regions.restore_regions((), is_saved=True)
        self._annotations.set_selection(None)
        self._load_profile(profile, on_done, {})
        player.playback.update_playhead(Playhead.clear_loop_range)
        player.playback.seek_frame(0)
        player.playback.set_playing(True)
        player.notifier.status_message.emit("Started afresh")

    def _announce_message(self, message: str) -> None:
        """Show `message` in the status bar once a frame is displayed. It replaces a pending one."""
        self._pending_message = message
        if self._player.display.rendered_frame:
            self._show_pending_message()

    def _show_pending_message(self) -> None:
        if self._pending_message:
            self._player.notifier.status_message.emit(self._pending_message)
            self._pending_message = ""

    def _load_profile(
        self, profile: Profile, on_done: Callable[[], None], model_options: Mapping[str, Any]
    ) -> None:
        model = self._player.model

        def match_depth_cue() -> None:
            model.set_has_depth(model.has_depth)
            on_done()

        model.restore_profile(profile, match_depth_cue, **model_options)

    def _restore_ignored_areas(self, model: ProjectModel) -> None:
        for rectangle in _get_ignored_rectangles(model):
            if rectangle not in self._player.model.settings.ignore:
                self._annotations.add_ignored_area(rectangle)


def _get_ignored_rectangles(model: ProjectModel) -> list[Rectangle]:
    return [area for area in model.profile.settings.ignore if not isinstance(area, str)]


def _format_skip_message(reason: str) -> str:
    return f"Resumed without the saved model: {reason}. It is kept unless you change this model."

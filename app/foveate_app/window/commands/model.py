"""Commands on the model that show a dialog or a caption, or that run in the background."""

from collections.abc import Callable
from pathlib import Path

from foveate.media import IMAGE_SUFFIXES
from foveate_app.player.background.jobs import JobManager
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.inference.comparison import get_next_choice
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.inference.marks import NegativeExample
from foveate_app.player.inference.teaching import TeachingController
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.tasks.calibration import calibrate_on_source
from foveate_app.player.tasks.runner import SourceTaskRunner
from foveate_app.window.dialogs.prompts import Dialogs
from foveate_app.window.widgets.tooltips import CAPTIONS, PROFILE_TITLES, TOOLTIPS

CALIBRATION_JOB_TITLE = "Calibrating"
_PROFILE_SUFFIXES = (".json",)


class ModelCommands:
    """Changes settings and profiles, and starts calibrations.

    A command that would discard unsaved teaching asks for confirmation first.
    """

    def __init__(
        self,
        sources: SourceManager,
        display: DisplayController,
        notifier: Notifier,
        task_runner: SourceTaskRunner,
        teaching: TeachingController,
        model: ModelController,
        jobs: JobManager,
        threads: ThreadManager,
        dialogs: Dialogs,
    ) -> None:
        """Store the collaborators.

        Args:
            sources: Reports a change of source, which cancels a calibration.
            display: Tells whether a frame is displayed, and shows the gauge.
            notifier: Shows status messages and captions.
            task_runner: Runs a calibration in the background.
            teaching: Receives negative examples, and tells whether there is unsaved teaching.
            model: Receives the changes.
            jobs: Lists and cancels the background jobs.
            threads: Reports errors.
            dialogs: Prompts the user.
        """
        self._sources = sources
        self._display = display
        self._notifier = notifier
        self._task_runner = task_runner
        self._teaching = teaching
        self._model = model
        self._jobs = jobs
        self._threads = threads
        self._dialogs = dialogs
        sources.source_changed.connect(lambda: jobs.cancel_jobs(CALIBRATION_JOB_TITLE))

    def confirm_unsaved_teaching(self, on_confirmed: Callable[[], object], cause: str) -> None:
        """Let the user save or discard any unsaved teaching before an operation that loses it.

        Args:
            on_confirmed: The operation. It is not called if the user cancels or saving fails.
            cause: The operation's name in the question, such as "a reset".
        """
        if not self._teaching.has_unsaved_teaching:
            on_confirmed()
            return
        question = f"What you taught is not saved, and {cause} would lose it."
        choice_index = self._dialogs.ask_choice(question, ["Save as a profile…", "Discard"])
        if choice_index == 0:
            self.prompt_save_profile(on_confirmed)
        elif choice_index == 1:
            on_confirmed()

    def set_setting(self, setting: str, value: str) -> None:
        """Set `setting`, "normalization" or "adaptation", to `value`, and describe that choice."""
        choice_name = f"{setting} {value}"
        self._model.update_settings(**{setting: value})
        self._notifier.status_message.emit(f"{value.capitalize()}: {TOOLTIPS[choice_name]}")
        # The effect of either setting is hard to see in the spots alone.
        self._display.update_render_options(gauge=True)
        self._notifier.caption_requested.emit(*CAPTIONS[choice_name])

    def cycle_setting(self, setting: str) -> None:
        """Set `setting` to the next of its choices."""
        self.set_setting(setting, get_next_choice(self._model.settings, setting))

    def reset_weights(self) -> None:
        """Reset the model's weights, which discards the teaching."""
        self.confirm_unsaved_teaching(self._model.reset_weights, "a reset")

    def can_teach_negative_example(self) -> bool:
        """Return whether a frame is displayed, and the model has a target that it may lack."""
        return self._display.rendered_frame is not None and self._model.has_target

    def teach_negative_example(self) -> None:
        """Teach the model that its target is absent from the displayed frame."""
        if rendered_frame := self._display.rendered_frame:
            self._teaching.teach_mark(rendered_frame, NegativeExample())

    def load_profile(self, profile: str | Path) -> None:
        """Load `profile`: a file's path, or a built-in profile's name, which shows a caption."""

        def show_caption() -> None:
            if isinstance(profile, str):
                description = TOOLTIPS[f"profile {profile}"]
                self._notifier.caption_requested.emit(PROFILE_TITLES[profile], description)

        self.confirm_unsaved_teaching(
            lambda: self._model.load_profile(profile, show_caption), "another profile"
        )

    def toggle_objects_cue(self) -> None:
        """Enable or disable the `objects` cue, and describe the effect in a caption."""
        cue_names = self._model.settings.cues
        if "objects" in cue_names:
            self._model.update_settings(cues=[name for name in cue_names if name != "objects"])
            self._notifier.caption_requested.emit(
                "No faces or objects", "A face is now only what it looks like."
            )
        else:
            self._model.update_settings(cues=[*cue_names, "objects"])
            self._notifier.caption_requested.emit(
                "Faces and objects",
                "A small network finds them: the yellow slice. It is a download of 10 MB, once.",
            )

    def prompt_load_profile(self) -> None:
        """Prompt for a profile file, and load it."""
        if path := self._dialogs.ask_open_path("Load a profile", "Profiles", _PROFILE_SUFFIXES):
            self.load_profile(path)

    def prompt_save_profile(self, on_saved: Callable[[], object] = lambda: None) -> None:
        """Prompt for a path and save the profile. Call `on_saved` only if that succeeds."""
        with self._threads.catch_errors():
            path = self._dialogs.ask_output_path("Save the profile", "profile", _PROFILE_SUFFIXES)
            if path:
                self._model.save_profile(path, on_saved)

    def prompt_load_mask(self) -> None:
        """Prompt for a mask image, and add it to the model's ignored areas."""
        if path := self._dialogs.ask_open_path("Ignore by a mask", "Images", IMAGE_SUFFIXES):
            self._model.add_ignored_area(str(path))

    def can_calibrate(self) -> bool:
        """Return whether a file source is displayed, and no calibration is running."""
        has_file_frame = self._display.rendered_frame is not None and not self._sources.is_live
        return has_file_frame and not self._jobs.has_job(CALIBRATION_JOB_TITLE)

    def start_calibration(self) -> None:
        """Measure each cue's average of maxima on the source in the background, then apply it."""

        def apply_calibration(task_result: tuple[dict[str, float], str]) -> None:
            calibration, status_message = task_result
            self._model.set_calibration(calibration)
            self._notifier.status_message.emit(status_message)

        self._task_runner.start_task(CALIBRATION_JOB_TITLE, calibrate_on_source, apply_calibration)

"""Changes the model's settings, weights and profile from the GUI thread."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from PyQt5.QtCore import QObject, pyqtSignal

from foveate import Attention, Settings, Weights
from foveate.errors import DownloadError, FoveateError
from foveate.profile import Profile, load_profile
from foveate.settings import Rectangle
from foveate_app.player.background.jobs import BackgroundJob, JobManager
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.inference.model_state import ModelState
from foveate_app.player.inference.worker import ModelRequest, ModelWorker
from foveate_app.player.notifier import Notifier

PREPARE_CUES_JOB_TITLE = "Preparing the cues"
LIKENESS_CUE_NAME = "likeness"
NO_DEPTH_MESSAGE = "The depth cue is off until you open depth for this source."


class _CueSwitch(NamedTuple):
    """The weights before consecutive changes to the set of cues, and after the latest one."""

    original_weights: Weights
    resulting_weights: Weights


class ModelController(QObject):
    """Sends requests to the model thread. No method waits for its request to be executed.

    Attributes:
        settings: The most recently requested settings, so that two quick key presses make two
            steps. They equal the model's settings once no request is pending.
        is_ready: Whether `prepare_model` has finished.
        has_depth: Whether the current source has depth maps.
        prepared_cues: The names of the cues that need no further download or compilation.

    Signals:
        changed: A request was queued or has finished.
        settings_requested: The user requested other settings or another profile.
        profile_loaded: A profile has replaced the model's state.
        profile_saved: The model's state was written to a profile.
        weights_reset: A reset of the weights was requested.
    """

    changed = pyqtSignal()
    settings_requested = pyqtSignal()
    profile_loaded = pyqtSignal()
    profile_saved = pyqtSignal()
    weights_reset = pyqtSignal()

    def __init__(
        self, worker: ModelWorker, threads: ThreadManager, jobs: JobManager, notifier: Notifier
    ) -> None:
        """Start from the model's current settings.

        Args:
            worker: Executes the requests.
            threads: Reports errors and progress.
            jobs: Runs the downloads of newly enabled cues.
            notifier: Reports completed commands.
        """
        super().__init__()
        self.settings: Settings = worker.state.settings
        self.is_ready = False
        self.has_depth = False
        self.prepared_cues: set[str] = set()
        self._worker = worker
        self._threads = threads
        self._jobs = jobs
        self._notifier = notifier
        self._pending_request_count = 0
        # Whether the latest `prepare_cues` job is for a profile.
        self._is_profile_pending = False
        # The options of the latest request for a profile, or None if that was cancelled.
        self._requested_profile_options: dict[str, Any] | None = None
        # The path and the content of the most recently saved profile.
        self._saved_profile: tuple[Path, Profile] | None = None
        # Only the model thread uses this.
        self._cue_switch: _CueSwitch | None = None

    @property
    def state(self) -> ModelState:
        """The model's state after its latest request or frame."""
        return self._worker.state

    @property
    def weights(self) -> Weights:
        """The model's current weights."""
        return self.state.weights

    @property
    def profile_name(self) -> str:
        """The name of the built-in profile, or the path of the profile file, in use."""
        return self.state.profile_name

    @property
    def has_target(self) -> bool:
        """Whether the likeness cue has a target to detect."""
        return self.state.has_appearance_classifier

    @property
    def is_busy(self) -> bool:
        """Whether a request is pending, or cues are being prepared."""
        return self._pending_request_count > 0 or self._jobs.has_job(PREPARE_CUES_JOB_TITLE)

    def submit_request[T](
        self,
        task: Callable[[Attention], T],
        on_success: Callable[[T], object] = lambda _: None,
        *,
        modifies_model: bool = True,
    ) -> None:
        """Queue a task for the model thread.

        Args:
            task: Is called with the model, between two frames.
            on_success: Is called on the GUI thread with the return value of `task`.
            modifies_model: Whether the current frame must be processed again afterwards.
        """
        self._pending_request_count += 1
        self._worker.submit_request(
            ModelRequest(task, on_success, self._handle_request_finished, modifies_model)
        )
        self.changed.emit()

    def prepare_model(self, on_progress: Callable[[int, int | None], None]) -> None:
        """Compile and download what the first frame needs. If the download fails, use `classic`.

        `on_progress` is called on the GUI thread with the downloaded and the total byte count.
        """

        def report_progress(byte_count: int, total_byte_count: int | None) -> None:
            self._threads.post_to_gui(on_progress, byte_count, total_byte_count)

        def prepare_with_fallback(attention: Attention) -> None:
            try:
                attention.prepare(report_progress)
            except DownloadError as error:
                self._threads.report_error(f"{error} Showing the classic profile.")
                attention.configure(profile="classic")
                attention.prepare()
            self.prepared_cues.update(attention.settings.cues)

        def set_ready(_: None) -> None:
            self.is_ready = True

        self.submit_request(prepare_with_fallback, set_ready)

    def update_settings(self, **options: Any) -> None:
        """Apply the settings in `options`. An invalid value is reported, and changes nothing."""
        self.settings_requested.emit()
        with self._threads.catch_errors():
            self.settings = self.settings.replace_options(**options)
            self._request_configuration(options)

    def load_profile(
        self, profile: str | Path, on_done: Callable[[], object] = lambda: None, **settings: Any
    ) -> None:
        """Replace the model's state with a profile.

        Args:
            profile: The path of a file, or the name of a built-in profile. A built-in profile
                keeps the ignored areas, because they belong to the source.
            on_done: Is called once the profile is in use.
            settings: Values that override those of the profile.
        """

        def report_success(warning_message: str) -> None:
            self.profile_loaded.emit()
            status_message = f"Loaded the profile {profile}"
            if warning_message:
                status_message += f". {warning_message}"
            self._notifier.status_message.emit(status_message)
            on_done()

        self.settings_requested.emit()
        self._request_configuration({"profile": profile, **settings}, report_success)

    def restore_profile(
        self, profile: Profile, on_done: Callable[[], object], **settings: Any
    ) -> None:
        """Replace the model's state with `profile` and `settings`, then call `on_done`."""

        def report_success(warning_message: str) -> None:
            self.profile_loaded.emit()
            if warning_message:
                self._notifier.status_message.emit(warning_message)
            on_done()

        self._request_configuration({"profile": profile, **settings}, report_success)

    def save_profile(self, path: Path, on_done: Callable[[], object] = lambda: None) -> None:
        """Write the model's state to `path`, and call `on_done` if that succeeds."""

        def write_profile(attention: Attention) -> Profile:
            attention.save_profile(path)
            return attention.profile

        def report_success(profile: Profile) -> None:
            self._saved_profile = (path, profile)
            self.profile_saved.emit()
            self._notifier.status_message.emit(f"Saved the profile as {path}")
            on_done()

        self.submit_request(write_profile, report_success, modifies_model=False)

    def find_equivalent_profile(self) -> str | None:
        """Return the built-in name or the path of a profile that equals the model, or None.

        The candidates are the profiles that were saved last and loaded last.
        """
        profile = self.state.profile
        if self._saved_profile:
            saved_path, saved_profile = self._saved_profile
            if saved_profile == profile:
                return str(saved_path)
        # The file may have been removed or replaced since it was loaded.
        with suppress(FoveateError):
            if _are_profiles_equal(load_profile(profile.name), profile):
                return profile.name
        return None

    def cancel_pending_profile(self) -> None:
        """Cancel the loading of a profile that is waiting for its cues to be prepared."""
        self._requested_profile_options = None
        if self._is_profile_pending:
            self._jobs.cancel_jobs(PREPARE_CUES_JOB_TITLE)

    def set_has_depth(self, has_depth: bool) -> None:
        """Switch the depth cue to match `has_depth`. Call this before a source's first frame."""

        def switch_depth_cue(attention: Attention) -> str:
            if has_depth:
                self._apply_options(attention, {"cues": [*attention.settings.cues, "depth"]})
                self.prepared_cues.add("depth")
            return self._disable_unavailable_depth(attention)

        def report_warning(warning_message: str) -> None:
            if warning_message:
                self._notifier.status_message.emit(warning_message)

        had_depth = self.has_depth
        self.has_depth = has_depth
        if has_depth or had_depth or "depth" in self.settings.cues:
            self.submit_request(switch_depth_cue, report_warning)

    def add_ignored_area(self, area: Rectangle | str) -> None:
        """Also ignore `area`: (x, y, width, height) in frame pixels, or the path of a mask."""
        self.update_settings(ignore=(*self.settings.ignore, area))

    def set_cue_weight(self, cue_name: str, weight: float) -> None:
        """Set the weight of `cue_name` to `weight`, from 0 to 1, and rescale the other cues."""

        def apply_weight(attention: Attention) -> None:
            cue_names = attention.settings.cues
            if cue_name in cue_names and len(cue_names) > 1:
                attention.set_weights(cues={cue_name: weight})

        self.submit_request(apply_weight)

    def reset_weights(self) -> None:
        """Make the weights equal, and discard everything that was taught or learned."""
        self.weights_reset.emit()
        # Remove likeness from the requested settings now. Otherwise, switching a cue before the
        # reset is executed would enable likeness again.
        other_cues = [name for name in self.settings.cues if name != LIKENESS_CUE_NAME]
        self.settings = self.settings.replace_options(cues=other_cues or None)
        self.submit_request(Attention.reset_weights)
        self._notifier.status_message.emit("The weights are equal again")

    def set_calibration(self, calibration: dict[str, float]) -> None:
        """Set the factors on the cues' averages of maxima to `calibration`, by cue name."""

        def apply_calibration(attention: Attention) -> None:
            attention.calibration = calibration

        self.submit_request(apply_calibration)

    def request_model_copy(self, on_done: Callable[[Attention], object]) -> None:
        """Call `on_done` with an independent copy of the model that has no frame history."""

        def copy_model(attention: Attention) -> Attention:
            model_copy = copy.deepcopy(attention)
            model_copy.restart()
            return model_copy

        self.submit_request(copy_model, on_done, modifies_model=False)

    def request_profile(self, on_done: Callable[[Profile], object]) -> None:
        """Call `on_done` with the model's profile, once the queued requests have been executed."""
        self.submit_request(lambda attention: attention.profile, on_done, modifies_model=False)

    def are_cues_prepared(self, attention: Attention) -> bool:
        """Return whether `attention` can run without a download or compilation. Thread-safe."""
        return self.prepared_cues.issuperset(attention.settings.cues)

    def prepare_cues(self, attention: Attention, on_done: Callable[[], None]) -> None:
        """Download and compile the cues of `attention` in a job, then call `on_done`.

        Any earlier job of this type is cancelled. `attention` must not be the worker's model.
        """

        def prepare_model_copy(job: BackgroundJob) -> None:
            attention.prepare(job.report_progress)
            self.prepared_cues.update(attention.settings.cues)

        self._is_profile_pending = False
        self._jobs.cancel_jobs(PREPARE_CUES_JOB_TITLE)
        self._jobs.start_job(PREPARE_CUES_JOB_TITLE, prepare_model_copy, lambda _: on_done())

    def _request_configuration(
        self, options: dict[str, Any], on_done: Callable[[str], None] = lambda _: None
    ) -> None:
        """Apply `options`, then call `on_done` with a warning message, which may be empty.

        The first use of a cue may need a download. That is done on a copy of the model, so that
        playback continues with the old settings until it has finished.
        """

        def configure_if_prepared(attention: Attention) -> Attention | str:
            current_options = options
            if isinstance(options.get("profile"), str):
                # Read on each attempt, since the areas may change while cues are prepared.
                current_options = options | {"ignore": attention.settings.ignore}
            if "profile" in options or "cues" in options:
                model_copy = copy.deepcopy(attention)
                model_copy.configure(**current_options)
                if not self.are_cues_prepared(model_copy):
                    return model_copy
            self._apply_options(attention, current_options)
            return self._disable_unavailable_depth(attention)

        def finish_or_retry(outcome: Attention | str) -> None:
            if not isinstance(outcome, Attention):
                on_done(outcome)
            elif "profile" not in options or options is self._requested_profile_options:
                self.prepare_cues(outcome, lambda: self._request_configuration(options, on_done))
                self._is_profile_pending = "profile" in options

        if "profile" in options:
            self._requested_profile_options = options
            self._jobs.cancel_jobs(PREPARE_CUES_JOB_TITLE)
        self.submit_request(configure_if_prepared, finish_or_retry)

    def _apply_options(self, attention: Attention, options: dict[str, Any]) -> None:
        """Configure `attention` with `options`, on the model thread.

        A cue that is switched off and on again regains its weights, unless any weight changed
        in between.
        """
        weights = attention.weights
        attention.configure(**options)
        if "profile" in options or attention.weights.hierarchy is weights.hierarchy:
            return
        if self._cue_switch and weights is self._cue_switch.resulting_weights:
            weights = self._cue_switch.original_weights
        attention.weights = weights
        self._cue_switch = _CueSwitch(weights, attention.weights)

    def _disable_unavailable_depth(self, attention: Attention) -> str:
        """Switch the depth cue off if the source has no depth. Return a warning if so, or ""."""
        cue_names = attention.settings.cues
        if self.has_depth or "depth" not in cue_names:
            return ""
        other_cues = [name for name in cue_names if name != "depth"]
        self._apply_options(attention, {"cues": other_cues or Settings().cues})
        return NO_DEPTH_MESSAGE

    def _handle_request_finished(self) -> None:
        self._pending_request_count -= 1
        if self._pending_request_count == 0:
            self.settings = self.state.settings
        self.changed.emit()


def _are_profiles_equal(first: Profile, second: Profile) -> bool:
    """Return whether `first` equals `second`, comparing trained states by value, not identity."""
    first_state = first.trained_state
    second_state = second.trained_state
    return (
        replace(first, trained_state=second_state) == second
        and first_state.mark_count == second_state.mark_count
        and first_state.weights == second_state.weights
        and first_state.serialize_statistics() == second_state.serialize_statistics()
        and first_state.serialize_exemplars() == second_state.serialize_exemplars()
    )

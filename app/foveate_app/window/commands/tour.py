"""The guided tour: a sequence of steps, each of which sets up its own source and model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from PyQt5.QtCore import QObject, pyqtSignal

from foveate.profile import Profile
from foveate_app.player.inference.comparison import MODEL_COMPARISONS, ModelComparison
from foveate_app.player.inference.comparison_controller import ComparisonController
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.inference.teaching import TeachingController
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.renderer import LARGE_MARKER_SCALE, RenderOptions
from foveate_app.window.commands.model import ModelCommands
from foveate_app.window.video.annotations import AnnotationState


@dataclass(frozen=True)
class TourStep:
    """One step of the tour. It does not depend on the steps before it.

    Attributes:
        title: The heading in the tour bar.
        text: The explanation in the tour bar.
        create_source_factory: Returns the source to open.
        profile: The name of the built-in profile to load.
        settings: Values that override those of `profile`, by setting name.
        compared_setting: The setting in which a second pane's model differs; None for one pane.
        is_paused: Whether the source is paused at `_PAUSED_FRAME_INDEX`.
        uses_teach_tool: Whether a click on the video teaches.
    """

    title: str
    text: str
    create_source_factory: Callable[[], SourceFactory] = SourceFactory.from_demo_clip
    profile: str = "live"
    settings: Mapping[str, Any] = field(default_factory=dict)
    compared_setting: str | None = None
    is_paused: bool = False
    uses_teach_tool: bool = False


# A frame of the demo clip in which no person is occluded.
_PAUSED_FRAME_INDEX = 110

TOUR_STEPS = (
    TourStep(
        "What draws the eye",
        "In every frame, foveate marks what stands out. Pie 1 marks the strongest spot, and "
        "weaker ones are fainter. Here, what moves wins.",
    ),
    TourStep(
        "Each pie says why",
        "With motion left out, other objects stand out. A red slice is colour, a black one is "
        "brightness, and a grey one is orientation.",
        profile="classic",
        is_paused=True,
    ),
    TourStep(
        "Pop-out",
        "You found the red bar without searching, and so did the model. One of a kind wins, while "
        "many alike hold each other down.",
        create_source_factory=partial(SourceFactory.from_gallery, "Red among green"),
        profile="classic",
        settings={"top": 3},
    ),
    TourStep(
        "Faint objects should stay faint",
        "Long-term normalization sees one strong disc, as you do. Instantaneous normalization "
        "stretches each feature to full strength, and the faint disc counts as much.",
        create_source_factory=partial(SourceFactory.from_gallery, "Strong and faint discs"),
        profile="classic",
        settings={"cues": ["chromaticity"]},
        compared_setting="normalization",
    ),
    TourStep(
        "Learning from what lasts",
        "Watch the weights. Robust adaptation learns only from the disc that stays, and finds it. "
        "Unsupervised adaptation learns from every flash too.",
        create_source_factory=SourceFactory.from_flash_stimulus,
        profile="classic",
        settings={"adaptation": "robust"},
        compared_setting="adaptation",
    ),
    TourStep(
        "Teach it with a click",
        "Click a yellow cone, or anything else, and press Space: similar objects now come "
        "first. The next step discards the marks.",
        is_paused=True,
        uses_teach_tool=True,
    ),
    TourStep(
        "Now try it on yourself",
        "Wave, hold up something colourful, then cover the lens and press N. The camera opens "
        "only if you ask, and nothing is recorded.",
    ),
)


class Tour(QObject):
    """Moves through `TOUR_STEPS`, and restores the user's model and view at the end.

    Opening any other source ends the tour.

    Attributes:
        step_index: The current index into `TOUR_STEPS`, or None if the tour is not running.

    Signals:
        starting: The tour is about to replace the user's model and source.
        changed: `step_index` was set.
    """

    starting = pyqtSignal()
    changed = pyqtSignal()

    def __init__(
        self,
        sources: SourceManager,
        playback: PlaybackController,
        display: DisplayController,
        notifier: Notifier,
        comparison: ComparisonController,
        teaching: TeachingController,
        model: ModelController,
        model_commands: ModelCommands,
        annotations: AnnotationState,
    ) -> None:
        """Store the collaborators. The tour starts with `advance_steps`.

        Args:
            sources: Opens each step's source.
            playback: Pauses it.
            display: Receives each step's render options.
            notifier: Announces the end of the tour.
            comparison: Shows a second pane.
            teaching: Tells whether there is unsaved teaching.
            model: Loads each step's profile.
            model_commands: Asks for confirmation before unsaved teaching is discarded.
            annotations: Receives each step's tool.
        """
        super().__init__()
        self.step_index: int | None = None
        self._sources = sources
        self._playback = playback
        self._display = display
        self._notifier = notifier
        self._comparison = comparison
        self._teaching = teaching
        self._model = model
        self._model_commands = model_commands
        self._annotations = annotations
        self._step_source_factory: SourceFactory | None = None
        self._choices_before_tour: tuple[str, RenderOptions] = ("live", RenderOptions())
        self._profile_before_tour = model.state.profile
        self._had_unsaved_teaching = False
        sources.source_changed.connect(self._handle_source_change)

    @property
    def user_choices(self) -> tuple[str, RenderOptions]:
        """The user's profile name and render options; during the tour, those from before it."""
        if self.step_index is not None:
            return self._choices_before_tour
        return self._model.profile_name, self._display.render_options

    def advance_steps(self, step_count: int) -> None:
        """Start the tour, or move by `step_count` steps. Moving past the last step ends it."""
        if self.step_index is None:
            self._model_commands.confirm_unsaved_teaching(partial(self._enter_step, 0), "the tour")
        elif self.step_index + step_count < len(TOUR_STEPS):
            self._enter_step(max(self.step_index + step_count, 0))
        else:
            self.end_tour()

    def end_tour(self) -> None:
        """Restore the user's view, and also their model unless that would discard teaching."""
        if self.step_index is None:
            return
        self.step_index = None
        _, render_options = self._choices_before_tour
        self._annotations.active_tool = "inspect"
        self._annotations.set_selection(None)
        self._comparison.set_model_comparison(None)
        if not self._teaching.has_unsaved_teaching:
            self._restore_user_model()
        self._display.update_render_options(
            view=render_options.view,
            clean=render_options.clean,
            gauge=render_options.gauge,
            mark_scale=render_options.mark_scale,
        )
        self.changed.emit()

    def _snapshot_user_model(self) -> None:
        def store_profile(profile: Profile) -> None:
            self._profile_before_tour = profile

        self._had_unsaved_teaching = self._teaching.has_unsaved_teaching
        store_profile(self._model.state.profile)
        # This snapshot also includes the requests that are still queued.
        self._model.request_profile(store_profile)

    def _restore_user_model(self) -> None:
        def finish_restoring() -> None:
            self._teaching.has_unsaved_teaching = self._had_unsaved_teaching
            self._notifier.caption_requested.emit("The tour is over", "P starts it again.")

        # The areas that were drawn before the tour belong to a source that is closed.
        self._model.restore_profile(
            self._profile_before_tour, finish_restoring, ignore=self._model.settings.ignore
        )

    def _enter_step(self, step_index: int) -> None:
        if self.step_index is None:
            self.starting.emit()
            self._choices_before_tour = self.user_choices
            self._snapshot_user_model()
            self._display.update_render_options(mark_scale=LARGE_MARKER_SCALE)
        self.step_index = step_index
        step = TOUR_STEPS[step_index]
        self._comparison.set_model_comparison(None)
        self._model.load_profile(step.profile, **step.settings)
        self._comparison.set_model_comparison(_find_model_comparison(step.compared_setting))
        self._display.update_render_options(
            view="spots", map_name=None, clean=False, gauge=step.compared_setting == "adaptation"
        )
        self._annotations.active_tool = "teach" if step.uses_teach_tool else "inspect"
        self._step_source_factory = step.create_source_factory()
        self._sources.open_source(self._step_source_factory)
        self.changed.emit()

    def _handle_source_change(self) -> None:
        """End the tour if the source is not the step's; otherwise pause if the step says so."""
        reader = self._sources.frame_reader
        if reader is None or reader.source_factory is not self._step_source_factory:
            self.end_tour()
        elif self.step_index is not None and TOUR_STEPS[self.step_index].is_paused:
            self._playback.pause_at_frame(_PAUSED_FRAME_INDEX)


def _find_model_comparison(setting: str | None) -> ModelComparison | None:
    """Return the first comparison whose two models differ in `setting`, or None."""
    for comparison in MODEL_COMPARISONS:
        if comparison.setting == setting:
            return comparison
    return None

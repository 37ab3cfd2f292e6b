"""`Attention`, the library's entry point: it takes frames and returns a `Result` for each.

[N] and [A] are the two papers that docs/papers.md lists.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal, Unpack

from foveate.adaptation.calibration import Calibration, measure_calibration
from foveate.adaptation.examples import ExampleTuple, validate_examples
from foveate.adaptation.history import TeachingHistory
from foveate.adaptation.marks import Teaching
from foveate.adaptation.trained_state import TrainedState
from foveate.errors import SettingsError
from foveate.frame import Frame
from foveate.imaging.dynamic_range import StreamScaler
from foveate.io.progress import ProgressCallback
from foveate.keywords import SettingsKeywords
from foveate.model.cues.base import Cue
from foveate.model.cues.likeness.cue import Likeness
from foveate.model.cues.registry import CUES, register_custom_cues
from foveate.model.exclusion import IgnoredAreas
from foveate.model.inputs import ImageLike, PreprocessedFrame
from foveate.model.weights import Weights
from foveate.profile import (
    Profile,
    load_profile,
    save_profile,
    serialize_profile,
    validate_calibration,
    validate_profile_source,
)
from foveate.result import FrameAnalysis, Result
from foveate.settings import BUILT_IN_PROFILES, Settings
from foveate.tracking.lead_in import LeadIn, PreviousFrames, preprocess_lead_in
from foveate.warm_up import warm_up_kernels

# These modules import Numba, which takes longer than everything else in `Attention()`.
lazy from foveate.adaptation.learning import learn_from_sources, update_weights_online
lazy from foveate.adaptation.teaching import measure_hit_rate
lazy from foveate.model.pipeline import compute_saliency, detect_spots, preprocess_frame
lazy from foveate.tracking.temporal_pipeline import TemporalPipeline

type ChannelOrder = Literal["bgr", "rgb"]
type CueInputs = Mapping[str, Any] | None


class Attention:
    """The attention model, with its settings, weights and tracks.

    Use an instance from one thread at a time. It can be copied and pickled.

    Wherever a method takes a frame, it accepts a `Frame`, a PIL image or an array. An array is
    greyscale or has 3 or 4 channels, and is uint8, uint16, or float from 0 to 1. A uint16 array
    of a narrow range is stretched as its file would be.

    Args:
        profile: The name of a built-in profile (`classic`, `live`, `paper` or `gaze`), the
            path of a saved one, or the `profile` of another model.
        channel_order: The channel order of arrays. A `Frame` is always BGR.
        **settings: Fields of `Settings`, each of which overrides the profile's value.

    Raises:
        ProfileError: `profile` is missing or invalid.
        SettingsError: A setting has an unknown name or an invalid value.

    Examples:
        >>> from foveate.stimuli import two_discs
        >>> result = Attention().process(two_discs())
        >>> strongest = result.spots[0]
        >>> max(strongest.shares, key=strongest.shares.get)
        'chromaticity'
    """

    def __init__(
        self,
        profile: str | os.PathLike[str] | Profile = "classic",
        *,
        channel_order: ChannelOrder = "bgr",
        **settings: Unpack[SettingsKeywords],
    ) -> None:
        self._ignored_areas = IgnoredAreas(())
        self._channel_order: ChannelOrder = "bgr"
        self._available_cues = CUES
        self._teaching_history = TeachingHistory()
        self._processed_frame_count = 0
        self._stream_scaler = StreamScaler()
        validate_profile_source(profile)  # To `configure`, None means the current profile.
        self.configure(profile=profile, channel_order=channel_order, **settings)

    def __repr__(self) -> str:
        return f"Attention(profile={self.profile_name!r}, weights={self.weights})"

    # Configuration

    @property
    def settings(self) -> Settings:
        """The current settings. They are immutable; change them with `configure`."""
        return self._profile.settings

    @property
    def cues(self) -> tuple[Cue, ...]:
        """The enabled cues, in the order of their shares. The likeness cue is the trained one."""
        return self._config.cues

    @property
    def profile(self) -> Profile:
        """An immutable snapshot of what `save_profile` writes. `configure` can restore it."""
        embedded_masks = self._ignored_areas.encoded_masks
        return replace(self._profile, weights=self._weights, embedded_masks=embedded_masks)

    @property
    def profile_name(self) -> str:
        """The name or path of the profile that was loaded last."""
        return self._profile.name

    @property
    def files(self) -> list[Path]:
        """The user's profile file and mask images, which no output may overwrite."""
        paths = [area for area in self.settings.ignore if isinstance(area, str)]
        if self.profile_name not in BUILT_IN_PROFILES:
            paths.insert(0, self.profile_name)
        return [Path(path).expanduser() for path in paths]

    @property
    def compares_frames(self) -> bool:
        """Whether an enabled cue, such as motion, needs the frames that precede each frame."""
        return bool(self._config.history_cues)

    def configure(
        self,
        *,
        profile: str | os.PathLike[str] | Profile | None = None,
        channel_order: ChannelOrder | None = None,
        **settings: Unpack[SettingsKeywords],
    ) -> None:
        """Change any settings, between any two frames. After an error, nothing has changed.

        Args:
            profile: A profile to load first. It replaces all settings, the weights, the
                calibration and the marks. None keeps them.
            channel_order: The channel order of arrays. None keeps the current order.
            **settings: Fields of `Settings`. A value of None keeps the current value.

        Raises:
            ProfileError: `profile` is missing or invalid.
            SettingsError: A setting has an unknown name or an invalid value.

        Examples:
            >>> attention = Attention()
            >>> attention.configure(cues="intensity,motion", top=3)
            >>> attention.settings.cues
            ('intensity', 'motion')
        """
        if channel_order not in (None, "bgr", "rgb"):
            raise SettingsError(f"channel_order must be 'bgr' or 'rgb', not {channel_order!r}")
        cue_names, available_cues = register_custom_cues(settings.get("cues"), self._available_cues)
        options = {**settings, "cues": cue_names}
        base_profile = self._profile if profile is None else load_profile(profile, available_cues)
        new_profile = base_profile.replace_settings(available_cues, **options)
        if profile is not None and Likeness.name in base_profile.settings.cues:
            # A taught profile keeps its likeness cue when the caller selects the other cues.
            new_profile = new_profile.replace_settings(
                available_cues, cues=[*new_profile.settings.cues, Likeness.name]
            )
        # Passing `ignore` again reloads its mask images, which may have changed on disk.
        areas = new_profile.settings.ignore
        if areas != self._ignored_areas.areas or settings.get("ignore") or profile is not None:
            self._ignored_areas = IgnoredAreas(areas, new_profile.embedded_masks)

        # All validation is above this line.
        if channel_order is not None:
            self._channel_order = channel_order
        if profile is not None:
            self._weights = base_profile.weights
            self._teaching_history.clear()
            self._release_target()
        self._available_cues = available_cues
        self._set_profile(new_profile)
        self._weights = self._weights.remap_to_hierarchy(self._config.hierarchy)

    def needs_download(self) -> bool:
        """Return whether `prepare` or the first frame would download a cue's resources."""
        return any(cue.needs_download() for cue in self.cues)

    def prepare(self, progress: ProgressCallback | None = None) -> None:
        """Compile the kernels and download what the cues need, ahead of the first frame.

        Args:
            progress: Called during a download with the received and the total byte count.

        Raises:
            DownloadError: The network of the `objects` cue cannot be obtained.
        """
        for cue in self.cues:
            cue.load_resources(progress)
        settings = self.settings
        _warm_up_once(
            cues=tuple(name for name in settings.cues if name in CUES) or ("intensity",),
            adaptation="off" if settings.adaptation == "off" else "robust",
            competition=settings.competition,
            contrast=settings.contrast,
            rectification=settings.rectification,
            blur=settings.blur,
            centre_prior=settings.centre_prior,
        )

    def save_profile(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and all that was learned to `path`, replacing any file there.

        `Attention(path)` restores them. Raises `OutputError` if the file cannot be written.

        Examples:
            >>> Attention("live", top=3).save_profile("profile.json")
            >>> Attention("profile.json").settings.top
            3
        """
        save_profile(self.profile, path)

    def serialize_profile(self) -> str:
        """Return the JSON that `save_profile` writes, with each mask named by its file name."""
        return serialize_profile(self.profile, None)

    def _set_profile(self, profile: Profile) -> None:
        """Store `profile`, and derive the model configuration and the prior weights from it."""
        self._profile = profile
        self._config = profile.build_config()
        # Adaptation varies the weights around the taught ones, except under the paper's feedback.
        taught_weights = profile.trained_state.weights
        self._prior_weights = None
        if taught_weights is not None and not profile.settings.feedback:
            self._prior_weights = taught_weights.remap_to_hierarchy(self._config.hierarchy).values

    # Processing

    def process(
        self, frame: ImageLike, time: float | None = None, inputs: CueInputs = None
    ) -> Result:
        """Analyse the next frame of a sequence, then update the tracks and the adaptation.

        Args:
            frame: The frame.
            time: The frame's time in seconds. By default a `Frame` has its `time`, and any other
                image is 1/25 s after the previous one.
            inputs: The input map of each cue that needs one, such as depth, by cue name.

        Returns:
            The frame's saliency, spots and tracks.

        Raises:
            ImageError: `frame`, `time` or an input map is invalid.

        Examples:
            >>> from foveate import stimuli
            >>> attention = Attention()
            >>> results = [attention.process(stimuli.two_discs()) for _ in range(26)]
            >>> round(results[-1].time, 3), results[-1].spots[0].persistent
            (1.0, True)
        """
        pipeline = self._temporal_pipeline
        config = self._config
        weights = self._weights
        time = pipeline.resolve_frame_time(frame, time)
        scaler = self._stream_scaler
        preprocessed_frame = self._preprocess_frame(frame, scaler, inputs)
        output = pipeline.process_frame(preprocessed_frame, time, config, weights.values)
        if config.settings.adaptation != "off" and not config.settings.frozen:
            adapted = update_weights_online(output, config, weights.values, self._prior_weights)
            self._weights = Weights(weights.hierarchy, adapted)
        index = frame.index if isinstance(frame, Frame) else self._processed_frame_count
        self._processed_frame_count += 1
        analysis = FrameAnalysis(
            output.preprocessed_frame,
            config,
            weights,
            output.detections,
            output.tracking_result,
            output.is_target_in_view,
        )
        return Result(
            analysis,
            index,
            time,
            self._channel_order,
            output.is_shot_start,
            scaler.display_range,
            path=frame.path if isinstance(frame, Frame) else None,
        )

    def look(
        self, frame: ImageLike, previous: PreviousFrames = None, inputs: CueInputs = None
    ) -> Result:
        """Analyse one frame without tracking or adaptation. The model's state does not change.

        Args:
            frame: The frame.
            previous: For motion, the previous frame, or a list of the last few, oldest first.
            inputs: The input map of each cue that needs one, such as depth, by cue name.

        Returns:
            The frame's saliency and spots. It has no tracks.

        Raises:
            ImageError: A frame or an input map is invalid.

        Examples:
            >>> from foveate import stimuli
            >>> result = Attention().look(stimuli.two_discs())
            >>> result.saliency.shape, result.tracks
            ((54, 96), {})
        """
        config = self._config
        scaler = StreamScaler()
        preprocessed_frame = self._preprocess_frame(frame, scaler, inputs)
        index = frame.index if isinstance(frame, Frame) else 0
        time = frame.time if isinstance(frame, Frame) else 0.0
        workspace = None
        if lead_in := self._preprocess_lead_in(previous, copy(scaler)):
            pipeline = TemporalPipeline()
            pipeline.reset_history(lead_in)
            update = pipeline.update_history(preprocessed_frame, time, config)
            preprocessed_frame = update.preprocessed_frame
            workspace = update.workspace
        workspace = compute_saliency(preprocessed_frame, config, self._weights.values, workspace)
        detections = detect_spots(workspace, preprocessed_frame.size, config, self.settings.top)
        analysis = FrameAnalysis(preprocessed_frame, config, self._weights, detections)
        return Result(
            analysis,
            index,
            time,
            self._channel_order,
            restarted=False,
            levels=scaler.display_range,
            path=frame.path if isinstance(frame, Frame) else None,
        )

    def restart(self, previous: PreviousFrames = None, *, new_source: bool = False) -> None:
        """Discard the tracks and the frame history, as needed after a seek. The weights stay.

        Args:
            previous: The frame before the next one, or a list of the last few, oldest first. With
                `source.lead_in(index)`, the next saliency map equals that of processing the source
                from its first frame. Without it, the range of uint16 arrays is measured again.
            new_source: Whether the next frame is of another source, whose track ids count from 1.
                Otherwise no id is used twice.
        """
        if previous is None or new_source:
            self._stream_scaler = StreamScaler()
        lead_in = self._preprocess_lead_in(previous, self._stream_scaler)
        if new_source:
            self._temporal_pipeline = TemporalPipeline()
        self._temporal_pipeline.reset_history(lead_in)

    @cached_property
    def _temporal_pipeline(self) -> TemporalPipeline:
        """The state between frames. It is created on first use, because it imports Numba."""
        return TemporalPipeline()

    def _preprocess_frame(
        self, frame: ImageLike, scaler: StreamScaler, inputs: CueInputs = None
    ) -> PreprocessedFrame:
        is_rgb = self._channel_order == "rgb"
        return preprocess_frame(frame, is_rgb, inputs, self._config, self._ignored_areas, scaler)

    def _preprocess_lead_in(self, previous: PreviousFrames, scaler: StreamScaler) -> LeadIn:
        is_rgb = self._channel_order == "rgb"
        return preprocess_lead_in(previous, is_rgb, self._config, self._ignored_areas, scaler)

    # Weights

    @property
    def weights(self) -> Weights:
        """The current weight of each cue, feature and scale. A `Weights` can be assigned."""
        return self._weights

    @weights.setter
    def weights(self, weights: Weights) -> None:
        if not isinstance(weights, Weights):
            raise SettingsError(
                f"weights must be a Weights, not a {type(weights).__name__}; "
                "to set them by name, call set_weights(cues={...})"
            )
        self._weights = weights.remap_to_hierarchy(self._config.hierarchy)
        # A new configuration object tells the tracker not to smooth across this change.
        self._set_profile(self._profile)

    def set_weights(
        self,
        *,
        cues: Mapping[str, float] | None = None,
        features: Mapping[str, float] | None = None,
        scales: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        """Set weights by name. Siblings sum to 1, so the unnamed ones share the remainder.

        Args:
            cues: Weights by cue name.
            features: Weights by feature name. The features of one cue are siblings.
            scales: By feature name, the weights of all of its scales, from fine to coarse.

        Raises:
            SettingsError: A name is not enabled, or a weight is invalid.

        Examples:
            >>> attention = Attention()
            >>> attention.set_weights(cues={"chromaticity": 0.5})
            >>> {name: round(weight, 2) for name, weight in attention.weights.cues.items()}
            {'intensity': 0.25, 'chromaticity': 0.5, 'orientation': 0.25}
        """
        self.weights = self._weights.replace_values(cues=cues, features=features, scales=scales)

    def reset_weights(self) -> None:
        """Return to the generic model: uniform weights, with all teaching discarded."""
        self._teaching_history.clear()
        self._set_trained_state(TrainedState(), Weights(self._config.hierarchy))

    def learn(
        self,
        sources: Sequence[Iterable[ImageLike]],
        mode: Literal["unsupervised", "robust"] = "robust",
    ) -> int:
        """Learn the weights offline as [A] does: average over all spots, and repeat until stable.

        Args:
            sources: Open sources, or lists of frames. Each is read once per pass, so none can be
                live or an iterator.
            mode: `unsupervised` learns from the strongest spots, and `robust` from those of
                them that persist.

        Returns:
            The number of frames that had spots to learn from.

        Raises:
            SettingsError: `sources` or `mode` is invalid.
        """
        learned_weights, frame_count = learn_from_sources(
            sources,
            mode,
            self._preprocess_frame,
            self._config,
            self._weights.values,
            self._prior_weights,
        )
        self.weights = Weights(self._config.hierarchy, learned_weights)
        return frame_count

    # Teaching

    @property
    def mark_count(self) -> int:
        """The number of marks taught since the profile was loaded or the weights were reset."""
        return self._teaching_history.mark_count

    @property
    def example_count(self) -> int:
        """The number of examples that hold the marks of `mark_count`, and of negative examples."""
        return len(self._teaching_history.examples)

    @property
    def is_taught(self) -> bool:
        """Whether the model has learned from marks, through `teach` or through its profile."""
        return self._profile.trained_state.mark_count > 0

    @property
    def has_appearance_classifier(self) -> bool:
        """Whether the likeness cue has a target to find.

        Unlike `is_taught`, it is false after teaching with only `NotThis` marks, or with
        `weigh_rivals` off.
        """
        return self._profile.trained_state.likeness_cue.classifier is not None

    def teach(self, examples: Iterable[ExampleTuple]) -> Teaching:
        """Learn the appearance of a marked target, and the weights that favour it.

        The marks add to those of earlier calls and to those of the profile.

        Args:
            examples: Tuples (frame, marks), or (frame, marks, previous frame) for motion. A mark
                is a point (x, y), a box (x, y, width, height) or a `NotThis`, in frame pixels.
                A frame with no marks is a negative example: the target is absent from it.

        Returns:
            The number of marks so far, and the hit rate on them before and after this call.

        Raises:
            ImageError: An example is malformed, a mark is outside its frame, or there is none.

        Examples:
            >>> from foveate import stimuli
            >>> image = stimuli.two_discs()
            >>> attention = Attention()
            >>> faint_disc_box = (793, 300, 120, 120)
            >>> teaching = attention.teach([(image, [faint_disc_box])])
            >>> teaching.hits_before, teaching.hits_after
            (0.0, 1.0)
        """
        history = self._teaching_history
        new_examples = validate_examples(examples, self._channel_order == "rgb")
        measure_before = partial(measure_hit_rate, config=self._config, weights=self._weights)
        cue_names = self._get_bottom_up_cue_names() or [Likeness.name]
        training_profile = self._profile.replace_settings(self._available_cues, cues=cue_names)
        training_config = replace(training_profile, trained_state=TrainedState()).build_config()
        ignored_areas = self._ignored_areas
        state = history.apply_step(
            new_examples, self._profile.trained_state, self._weights, training_config, ignored_areas
        )
        self._set_trained_state(state, state.weights or self._weights)
        all_examples = history.examples
        return Teaching(
            self.mark_count,
            partial(measure_before, all_examples, ignored_areas=ignored_areas),
            partial(measure_hit_rate, all_examples, self._config, self._weights, ignored_areas),
        )

    def undo_teaching(self) -> None:
        """Undo the last call of `teach`, if there is one, and restore the weights before it."""
        step = self._teaching_history.pop_step()
        if step is not None:
            self._set_trained_state(step.previous_state, step.previous_weights)

    def _get_bottom_up_cue_names(self) -> list[str]:
        return [name for name in self.settings.cues if name != Likeness.name]

    def _set_trained_state(self, state: TrainedState, weights: Weights) -> None:
        """Store `state` and `weights`.

        The likeness cue is enabled if `state` has a classifier, or if no other cue is enabled.
        """
        cue_names = self._get_bottom_up_cue_names()
        if state.likeness_cue.classifier is not None or not cue_names:
            cue_names.append(Likeness.name)
        if state.likeness_cue.classifier is None:
            self._release_target()
        profile = self._profile.replace_settings(self._available_cues, cues=cue_names)
        self._set_profile(replace(profile, trained_state=state))
        self._weights = weights.remap_to_hierarchy(self._config.hierarchy)

    def _release_target(self) -> None:
        """Keep the taught target's track id from passing to the next target."""
        if self._processed_frame_count:  # Before that, the pipeline would only import Numba.
            self._temporal_pipeline.release_target()

    # Calibration

    @property
    def calibration(self) -> dict[str, float]:
        """By cue name, the contrast factor on its built-in average of maxima. It is assignable."""
        return dict(self._profile.calibration)

    @calibration.setter
    def calibration(self, factors: Mapping[str, float]) -> None:
        calibration = validate_calibration(factors, self._available_cues)
        self._set_profile(replace(self._profile, calibration=calibration))

    def calibrate(self, frames: Iterable[ImageLike]) -> Calibration:
        """Measure each enabled cue's average of maxima ([N] eq. 8), and normalize by it.

        Args:
            frames: Frames that are typical of the later input. They are read once.

        Returns:
            The measured averages, and the factors that were stored in `calibration`.

        Raises:
            ImageError: `frames` is empty or is not an iterable of frames.
        """
        calibration = measure_calibration(
            frames,
            partial(self._preprocess_frame, scaler=StreamScaler()),
            self._config,
            self._profile.get_default_averages(),
        )
        self.calibration = self.calibration | calibration.factors
        return calibration


@cache
def _warm_up_once(**settings: Unpack[SettingsKeywords]) -> None:
    """Compile the kernels that `settings` select, once per process."""
    warm_up_kernels(Attention(**settings))

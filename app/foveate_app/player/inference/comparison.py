"""The second pane of the side-by-side view: a variant of the model, or a second source."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from foveate import Attention, Result, Settings
from foveate.settings import BUILT_IN_PROFILES, SETTING_CHOICES
from foveate_app.player.playback.frame_reader import ComparisonFrame, FramePacket

# Not a field of `Settings`: it compares the adapted weights with those after `reset_weights`.
WEIGHTS_SETTING = "weights"


def get_next_choice(settings: Settings, setting: str) -> str:
    """Return the choice for `setting` that follows its value in `settings`, wrapping around."""
    choices = SETTING_CHOICES[setting]
    return choices[(choices.index(getattr(settings, setting)) + 1) % len(choices)]


@dataclass(frozen=True)
class ModelComparison:
    """How the right pane's model differs from the user's model in the left pane.

    Attributes:
        title: The text of the menu entry.
        setting: A key of `SETTING_CHOICES`, "profile" or `WEIGHTS_SETTING`.
        value: The right pane's value of `setting`. None means the choice after the left pane's.
    """

    title: str
    setting: str
    value: str | None = None

    @property
    def uses_primary_weights(self) -> bool:
        """Whether the right pane's model uses the current weights of the left pane's model."""
        return self.setting not in (WEIGHTS_SETTING, "profile", "adaptation")

    def build_comparison_model(self, attention: Attention) -> Attention:
        """Return a new model for the right pane, derived from `attention`."""
        settings = attention.settings
        if self.setting == "profile":
            assert self.value is not None
            return Attention(self.value, top=settings.top, ignore=settings.ignore)
        model = copy.deepcopy(attention)
        if self.setting == "adaptation":
            is_robust = settings.adaptation == "robust"
            model.configure(adaptation="unsupervised" if is_robust else "robust")
            return model
        model.configure(adaptation="off")
        if self.setting == WEIGHTS_SETTING:
            model.reset_weights()
        else:
            changes: dict[str, Any] = {
                self.setting: self.value or get_next_choice(settings, self.setting)
            }
            model.configure(**changes)
        return model

    def format_caption(self, attention: Attention, *, is_right_pane: bool) -> str:
        """Return the caption of the pane of `attention`; `is_right_pane` says which that is."""
        if self.setting == WEIGHTS_SETTING:
            return "generic weights" if is_right_pane else "adapted weights"
        if self.setting == "profile":
            return f"{Path(attention.profile_name).name} profile"
        value = getattr(attention.settings, self.setting)
        if value in ("off", "none"):
            return f"no {self.setting}"
        return f"{value} {self.setting}"


MODEL_COMPARISONS = (
    ModelComparison("Long-term against instantaneous", "normalization"),
    ModelComparison("Adapted against generic", WEIGHTS_SETTING),
    ModelComparison("Robust against unsupervised", "adaptation"),
    *(
        ModelComparison(f"Against the {name} profile", "profile", name)
        for name in BUILT_IN_PROFILES
    ),
    *(
        ModelComparison(f"Against {setting}: {value}", setting, value)
        for setting in ("competition", "detail")
        for value in SETTING_CHOICES[setting]
    ),
)


class _SecondSourceState(NamedTuple):
    """A copy of the model that processes the second source, with its latest input and result."""

    model: Attention
    comparison_frame: ComparisonFrame
    result: Result


class ComparisonRunner:
    """Computes the second pane's result, on the model thread.

    Attributes:
        model_comparison: The model variant to run, or None. A second source takes precedence.
    """

    def __init__(self, attention: Attention) -> None:
        """Derive the second pane's models from `attention`, when they are first needed."""
        self.model_comparison: ModelComparison | None = None
        self._attention = attention
        self._variant_model: Attention | None = None
        self._second_source: _SecondSourceState | None = None

    def discard_models(self) -> None:
        """Discard the derived models. Call this whenever the primary model is modified."""
        self._variant_model = None
        self._second_source = None

    def process_packet(self, packet: FramePacket, *, restart: bool) -> Result | None:
        """Return the second pane's result for `packet`, or None if nothing is compared.

        `restart` says that `packet` does not continue the previous one, as after a seek.
        """
        if restart:
            self._second_source = None
        if packet.comparison_frame:
            return self._process_second_source(packet.comparison_frame)
        model = self._prepare_variant_model()
        if model is None:
            return None
        if restart:
            model.restart(packet.previous_frames)
        return model.process(packet.frame)

    def look_at_packet(self, packet: FramePacket) -> Result | None:
        """Return the second pane's result for `packet`, if any, without tracking or learning."""
        if comparison_frame := packet.comparison_frame:
            return self._attention.look(comparison_frame.frame, comparison_frame.previous_frames)
        model = self._prepare_variant_model()
        return None if model is None else model.look(packet.frame, packet.previous_frames)

    def get_captions(self, packet: FramePacket) -> list[str]:
        """Return a caption for each pane of `packet`. A single pane has an empty caption."""
        if packet.comparison_frame:
            return packet.frame_reader.captions
        if self.model_comparison is None or self._variant_model is None:
            return [""]
        return [
            self.model_comparison.format_caption(self._attention, is_right_pane=False),
            self.model_comparison.format_caption(self._variant_model, is_right_pane=True),
        ]

    def _prepare_variant_model(self) -> Attention | None:
        """Return the model of `model_comparison` with up-to-date weights, building it if needed."""
        if self.model_comparison is None:
            return None
        if self._variant_model is None:
            self._variant_model = self.model_comparison.build_comparison_model(self._attention)
        if self.model_comparison.uses_primary_weights:
            self._variant_model.weights = self._attention.weights
        return self._variant_model

    def _process_second_source(self, comparison_frame: ComparisonFrame) -> Result:
        if self._second_source is None:
            model = copy.deepcopy(self._attention)
            model.restart(comparison_frame.previous_frames)
        elif comparison_frame is self._second_source.comparison_frame:
            # The second source has a lower frame rate, or has ended.
            return self._second_source.result
        else:
            model = self._second_source.model
        result = model.process(comparison_frame.frame)
        self._second_source = _SecondSourceState(model, comparison_frame, result)
        return result

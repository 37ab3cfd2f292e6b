"""A snapshot of the model, which other threads read while the model thread changes it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from foveate import Attention, Settings, Weights
from foveate.profile import Profile
from foveate_app.player.analysis.source_analysis import ModelVersion


@dataclass(frozen=True)
class ModelState:
    """A snapshot of the `Attention` properties of the same names, which any thread may read."""

    settings: Settings
    weights: Weights
    calibration: dict[str, float]
    profile_name: str
    mark_count: int
    is_taught: bool
    has_appearance_classifier: bool
    profile: Profile = field(compare=False)

    @classmethod
    def from_attention(cls, attention: Attention) -> Self:
        """Return the current state of `attention`."""
        return cls(
            settings=attention.settings,
            weights=attention.weights,
            calibration=attention.calibration,
            profile_name=attention.profile_name,
            mark_count=attention.mark_count,
            is_taught=attention.is_taught,
            has_appearance_classifier=attention.has_appearance_classifier,
            profile=attention.profile,
        )

    @property
    def is_adaptive(self) -> bool:
        """Whether processing a frame changes the weights."""
        return self.settings.adaptation != "off" and not self.settings.frozen

    def build_version(self) -> ModelVersion:
        """Return a new version of the model, which starts from this state."""
        settings = self.settings
        phrases = [
            f"{Path(self.profile_name).name} profile",
            f"{settings.normalization} normalization",
        ]
        if self.is_taught:
            phrases.append("taught")
        if self.is_adaptive:
            phrases.append(f"{settings.adaptation} adaptation")
        return ModelVersion(self, self.is_adaptive, ", ".join(phrases))

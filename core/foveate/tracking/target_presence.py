"""Filter the verifier's scores into a steady decision on whether the taught target is in view."""

import math
from collections.abc import Sequence

from foveate.model.cues.base import Cue
from foveate.model.cues.likeness.cue import find_verifier, get_visible_likeness
from foveate.model.cues.likeness.verifier import TargetVerifier
from foveate.model.inputs import PreprocessedFrame

# The time constant of the exponential smoothing of the score.
_SMOOTHING_SECONDS = 0.15
# The target enters the view at a smoothed score above 0, and leaves it below this one (log odds).
_EXIT_SCORE = -1.0


class PresenceFilter:
    """Smoothing and hysteresis on the scores of `TargetVerifier.score_frame`.

    Attributes:
        is_verified_in_frame: The decision from the latest frame alone, which has no delay.
    """

    def __init__(self) -> None:
        self.is_verified_in_frame = False
        self._verifier: TargetVerifier | None = None
        self._smoothed_score = 0.0
        self._is_in_view = False

    def update_presence(
        self,
        frame: PreprocessedFrame,
        cues: Sequence[Cue],
        duration: float,
        *,
        is_shot_start: bool,
    ) -> bool:
        """Return whether the taught target is in view in the next frame. Without one, it is not.

        Args:
            frame: The frame, before its cue maps are aggregated over time.
            cues: The enabled cues. After new teaching, the earlier scores are discarded.
            duration: Seconds since the previous frame.
            is_shot_start: Whether to discard the earlier scores, as after a cut or a seek.
        """
        previous_verifier = self._verifier
        self._verifier = find_verifier(cues)
        if self._verifier is None:
            return False
        score = self._verifier.score_frame(frame, get_visible_likeness(frame))
        self.is_verified_in_frame = bool(score > 0)
        if is_shot_start or self._verifier is not previous_verifier:
            self._smoothed_score = score
            self._is_in_view = False
        step = -math.expm1(-duration / _SMOOTHING_SECONDS)
        self._smoothed_score += step * (score - self._smoothed_score)
        self._is_in_view = self._smoothed_score > (_EXIT_SCORE if self._is_in_view else 0)
        return self._is_in_view

"""What a profile (a stored model) predicts, and its score from docs/gaze.md and docs/model.md."""

from typing import NamedTuple

from foveate.attention import Attention
from foveate.settings import Settings

# Normalized scanpath saliency (NSS) on photographs: the mean z-score of the saliency map at human
# fixations, where chance is 0. A test compares these values with the docs.
NSS_BY_PROFILE = {"gaze": 3.4, "classic": 1.5, "live": 1.5}
# The NSS of a centred Gaussian, and that of half of the viewers predicting the other half.
CENTRE_NSS = 0.8
VIEWERS_NSS = 3.7

# Weights that agree to this many decimals count as equal.
_WEIGHT_DECIMALS = 6


class ProfileAccuracy(NamedTuple):
    """The report's statement about a model's accuracy.

    Attributes:
        prediction_description: A phrase that completes "The profile predicts".
        nss: The model's NSS, or None if this configuration has not been scored.
        centre_nss: The lower reference, `CENTRE_NSS`.
        viewers_nss: The upper reference, `VIEWERS_NSS`.
    """

    prediction_description: str
    nss: float | None
    centre_nss: float = CENTRE_NSS
    viewers_nss: float = VIEWERS_NSS


class _ScoredState(NamedTuple):
    """The state of an `Attention` that its score depends on."""

    settings: Settings
    calibration: dict[str, float]
    rounded_weights: list[float]


def get_profile_accuracy(attention: Attention) -> ProfileAccuracy:
    """Return what `attention` predicts, with its NSS if it is an unmodified, scored profile."""
    cue_names = attention.settings.cues
    if attention.is_taught:
        description = "what resembles the things that it was taught"
    elif "objects" in cue_names:
        description = (
            "where people look in their first seconds with no task, faces and text included"
        )
    else:
        description = f"what stands out by {', '.join(cue_names)}; it knows no faces or text"
    nss = NSS_BY_PROFILE[attention.profile_name] if _matches_scored_profile(attention) else None
    return ProfileAccuracy(description, nss)


def _matches_scored_profile(attention: Attention) -> bool:
    """Return whether `attention` computes the same maps as the built-in profile of its name."""
    if attention.profile_name not in NSS_BY_PROFILE or attention.is_taught:
        return False
    # `top` limits only the number of spots, so it may differ from the built-in value.
    built_in = Attention(attention.profile_name, top=attention.settings.top)
    return _get_scored_state(attention) == _get_scored_state(built_in)


def _get_scored_state(attention: Attention) -> _ScoredState:
    """Return the state of `attention`, with the `ignore` and `frozen` settings reset."""
    return _ScoredState(
        attention.settings.replace_options(ignore=(), frozen=False),
        attention.calibration,
        attention.weights.values.round(_WEIGHT_DECIMALS).tolist(),
    )

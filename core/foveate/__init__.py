"""Real-time visual attention: what draws the eye in a frame, and why.

`Attention` is the model. It takes arrays, or the frames of `open_source`, and returns a `Result`
for each. The names below are imported on first use, so `import foveate` loads no other library.
"""

lazy from foveate.adaptation.calibration import Calibration
lazy from foveate.adaptation.mark_table import Mark, read_marks
lazy from foveate.adaptation.marks import NotThis, Teaching
lazy from foveate.attention import Attention
lazy from foveate.errors import FoveateError
lazy from foveate.frame import Frame
lazy from foveate.keywords import SettingsKeywords
lazy from foveate.media import open_source
lazy from foveate.model.cues.base import Cue, Feature
lazy from foveate.model.cues.map_cue import MapCue
lazy from foveate.model.cues.registry import CUES
lazy from foveate.model.weights import Weights
lazy from foveate.result import Explanation, Result, Spot
lazy from foveate.settings import Settings
lazy from foveate.tracking.track_table import Track

__all__ = [
    "CUES",
    "Attention",
    "Calibration",
    "Cue",
    "Explanation",
    "Feature",
    "FoveateError",
    "Frame",
    "MapCue",
    "Mark",
    "NotThis",
    "Result",
    "Settings",
    "SettingsKeywords",
    "Spot",
    "Teaching",
    "Track",
    "Weights",
    "open_source",
    "read_marks",
]

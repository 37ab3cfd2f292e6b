"""State between frames: shot boundaries, the history of temporal cues, and tracks of spots.

`temporal_pipeline` is the entry point. For each frame it classifies the transition from the
previous one (`shot_detection`), updates the `frame_history`, detects spots, links them to the
tracks (`tracker`, which lists its steps) and smooths those for display (`smoothing`).
"""

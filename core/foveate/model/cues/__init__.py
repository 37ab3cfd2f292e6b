"""The cue interface, the built-in cues (one module or package per cue), and their registry."""

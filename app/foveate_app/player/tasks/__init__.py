"""Background tasks that process a whole source.

Each task opens the source again and uses its own copy of the model, so playback is unaffected.
"""

"""Scores the tracks of objects and landmarks. `python -m scripts.tracking` runs all of it."""

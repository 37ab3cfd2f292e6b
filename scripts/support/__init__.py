"""Utilities that the scripts and the tests share. Nothing here imports from `tests`."""

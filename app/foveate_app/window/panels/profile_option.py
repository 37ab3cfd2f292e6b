"""Formats the command-line option that reproduces the window's model."""

import shlex

from foveate_app.player.inference.controller import ModelController

_UNSAVED_MODEL_TEXT = "Save the profile, since this model is in none, and pass it: --profile=FILE"


def format_profile_option(model: ModelController) -> str:
    """Return the shell-quoted `--profile` that loads `model`, or an instruction to save it."""
    profile_name = model.find_equivalent_profile()
    if profile_name is None:
        return _UNSAVED_MODEL_TEXT
    return shlex.quote(f"--profile={profile_name}")

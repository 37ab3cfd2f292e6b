"""The Qt window. Importing this package loads neither Qt nor NumPy; `launch_window` does."""

from foveate_app.player.project.launch_options import LaunchOptions
from foveate_app.window.qt_environment import get_display_error, prepare_environment
lazy from foveate import Attention
lazy from foveate_app.window.application import run_application
lazy from foveate_app.window.preferences import Preferences

__all__ = ["DEFAULT_PROFILE", "get_display_error", "get_last_profile", "launch_window"]

DEFAULT_PROFILE = "live"


def get_last_profile() -> str:
    """Return the name or path of the profile last chosen in the window, or `DEFAULT_PROFILE`."""
    prepare_environment()
    return Preferences.from_user_config().profile or DEFAULT_PROFILE


def launch_window(
    source: str | None,
    attention: Attention,
    depth: str | None = None,
    view: str | None = None,
    mark_scale: float | None = None,
    launch_options: LaunchOptions | None = None,
) -> int:
    """Run the window until it is closed, and return the exit status.

    Args:
        source: A path, project file, URL or camera number. None plays the demo clip.
        attention: The initial model.
        depth: The path of the depth maps of `source`, if any.
        view: The overlay's view. None uses the saved preference.
        mark_scale: The size factor of the overlay's markers. None uses the saved preference.
        launch_options: What overrides the session or project of `source`, if anything.
    """
    prepare_environment()
    return run_application(source, attention, depth, view, mark_scale, launch_options)

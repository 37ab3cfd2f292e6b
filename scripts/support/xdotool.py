"""Control another process's windows on an X display, with the `xdotool` program."""

import subprocess
from collections.abc import Mapping


def run_xdotool(*arguments: str, environment: Mapping[str, str] | None = None) -> str:
    """Run xdotool with `arguments` on the DISPLAY of `environment`, and return its output.

    A failure gives empty output, as when a search finds no window.
    """
    command = ["xdotool", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout.strip()


def find_window(title_pattern: str, environment: Mapping[str, str] | None = None) -> str:
    """Return the id of the visible window whose title matches `title_pattern`, or "".

    `environment` selects the display.
    """
    return run_xdotool("search", "--onlyvisible", "--name", title_pattern, environment=environment)


def focus_window(title_pattern: str, environment: Mapping[str, str] | None = None) -> None:
    """Give keyboard focus to the window that `find_window`(`title_pattern`, `environment`) finds.

    A virtual display has no window manager, so nothing else does this.
    """
    search = ("search", "--onlyvisible", "--name", title_pattern)
    run_xdotool(*search, "windowfocus", "--sync", environment=environment)

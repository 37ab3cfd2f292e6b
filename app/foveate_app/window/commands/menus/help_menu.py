"""The commands of the Help menu."""

from collections.abc import Callable
from functools import partial

from foveate_app.window.commands.tour import Tour
from foveate_app.window.widgets.actions import Command, MenuSpec


def build_help_menu(tour: Tour, show_help: Callable[[], None]) -> MenuSpec:
    """Return the Help menu, which controls `tour` and opens a dialog with `show_help`."""
    # Enabled while the tour is running.
    create_tour_command = partial(Command, is_enabled=lambda: tour.step_index is not None)
    return MenuSpec(
        "&Help",
        Command("tour", "Tour", lambda: tour.advance_steps(1), shortcut="P"),
        create_tour_command(
            "tour back", "Previous step", lambda: tour.advance_steps(-1), shortcut="Shift+P"
        ),
        create_tour_command("end tour", "End the tour", tour.end_tour),
        None,
        Command("help", "What am I looking at?", show_help, shortcut="?"),
    )

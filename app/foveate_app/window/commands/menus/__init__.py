"""The table of commands, with one module for each menu.

Menu items, shortcuts, buttons and the help dialog are all built from these `Command` records. A
command's tooltip is in `TOOLTIPS` under its name, and None in a `MenuSpec` is a separator.
"""

from foveate_app.window.commands.menus.file_menu import build_file_menu
from foveate_app.window.commands.menus.help_menu import build_help_menu
from foveate_app.window.commands.menus.inspect_menu import build_inspect_menu
from foveate_app.window.commands.menus.model_menu import build_model_menu
from foveate_app.window.commands.menus.play_menu import build_play_menu
from foveate_app.window.commands.menus.timeline_menu import build_timeline_menu
from foveate_app.window.commands.menus.view_menu import build_view_menu

__all__ = [
    "build_file_menu",
    "build_help_menu",
    "build_inspect_menu",
    "build_model_menu",
    "build_play_menu",
    "build_timeline_menu",
    "build_view_menu",
]

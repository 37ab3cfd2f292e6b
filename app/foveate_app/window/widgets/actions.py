"""Builds Qt actions and menus from a table of commands, and keeps their states current."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from PyQt5.QtCore import QObject, pyqtSignal
from PyQt5.QtGui import QKeySequence
from PyQt5.QtWidgets import QAction, QMainWindow, QMenu

from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.text import format_tooltip
from foveate_app.window.widgets.tooltips import TOOLTIPS


@dataclass(frozen=True)
class Command:
    """One user command, which appears as a menu item and possibly as a button.

    Attributes:
        name: The unique key in `ActionRegistry`, `TOOLTIPS` and `theme.ICONS`.
        title: The text of the menu item.
        handler: Performs the command.
        shortcut: A key sequence in Qt's portable notation, such as "Ctrl+O".
        button_text: The text on a button, if it differs from `title`.
        is_enabled: Returns a true value while the command is available.
        is_checked: Returns the state of a toggle. None for a command that is not a toggle.
        tooltip: Overrides `TOOLTIPS[name]`.
    """

    name: str
    title: str
    handler: Callable[[], object]
    shortcut: str = ""
    button_text: str = ""
    is_enabled: Callable[[], object] = lambda: True
    is_checked: Callable[[], object] | None = None
    tooltip: str = ""

    @property
    def shortcut_text(self) -> str:
        """The shortcut in the operating system's own notation."""
        return QKeySequence(self.shortcut).toString(QKeySequence.SequenceFormat.NativeText)


class MenuSpec:
    """The description of a menu with this `title`.

    Each of `entries` is a command, a submenu, None for a separator, or a QMenu whose owner fills it
    at run time.
    """

    def __init__(self, title: str, *entries: Command | MenuSpec | QMenu | None) -> None:
        self.title = title
        self.entries = entries


def _build_tooltip(command: Command) -> str:
    text = command.tooltip or TOOLTIPS[command.name]
    if command.name in theme.ICONS:
        # A button with only an icon shows its title nowhere else.
        text = f"{command.title.rstrip('…')}: {text}"
    if command.shortcut:
        text = f"{text} ({command.shortcut_text})"
    return format_tooltip(text)


class ActionRegistry(QObject):
    """Creates the menu bar of `window` from `menus`. `registry[name]` is a command's QAction.

    While a handler runs, `threads` reports its errors and `sources` defers any switch of source.

    Attributes:
        commands: Every command, in menu order.
        menus: Every menu and submenu, by title.
        command_started: Emitted before a handler runs.
    """

    command_started = pyqtSignal()

    def __init__(
        self,
        window: QMainWindow,
        sources: SourceManager,
        threads: ThreadManager,
        menus: Iterable[MenuSpec],
    ) -> None:
        super().__init__()
        self.commands: list[Command] = []
        self.menus: dict[str, QMenu] = {}
        self._window = window
        self._sources = sources
        self._threads = threads
        self._actions: dict[str, QAction] = {}
        for menu in menus:
            window.menuBar().addMenu(self._build_menu(menu))

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def update_action_states(self) -> None:
        """Set each action's enabled and checked state from its command."""
        for command in self.commands:
            self[command.name].setEnabled(bool(command.is_enabled()))
            if command.is_checked:
                self[command.name].setChecked(bool(command.is_checked()))

    def _build_menu(self, spec: MenuSpec) -> QMenu:
        menu = QMenu(spec.title, self._window)
        self.menus[spec.title] = menu
        menu.setToolTipsVisible(True)
        for entry in spec.entries:
            if entry is None:
                menu.addSeparator()
            elif isinstance(entry, Command):
                menu.addAction(self._build_action(entry))
            elif isinstance(entry, MenuSpec):
                menu.addMenu(self._build_menu(entry))
            else:
                menu.addMenu(entry)
        return menu

    def _build_action(self, command: Command) -> QAction:
        action = QAction(command.title, self._window)
        self._actions[command.name] = action
        action.setIconText(command.button_text or command.title)
        if command.name in theme.ICONS:
            action.setIcon(theme.create_icon(command.name))
        action.setIconVisibleInMenu(False)
        action.setCheckable(command.is_checked is not None)
        action.setShortcut(QKeySequence(command.shortcut))
        action.setToolTip(_build_tooltip(command))
        action.triggered.connect(lambda: self._run_command(command))
        # The window holds it too, so that its shortcut works while the menu bar is hidden.
        self._window.addAction(action)
        self.commands.append(command)
        return action

    def _run_command(self, command: Command) -> None:
        # Qt 5 lets a program trigger a disabled action.
        if command.is_enabled():
            self.command_started.emit()
            with self._threads.catch_errors(), self._sources.defer_source_switch():
                command.handler()
        self.update_action_states()

"""The docks that hold the panels: their default layout, their saved layout, and full screen."""

from collections.abc import Iterable
from typing import NamedTuple

from PyQt5.QtCore import QByteArray, QObject, QRect, Qt, pyqtSignal
from PyQt5.QtGui import QGuiApplication
from PyQt5.QtWidgets import (
    QDockWidget,
    QFrame,
    QMainWindow,
    QMenu,
    QScrollArea,
    QTabWidget,
    QToolBar,
    QWidget,
)

from foveate_app.window.panels.base import Panel
from foveate_app.window.panels.side_label import SideLabel
from foveate_app.window.preferences import Preferences
from foveate_app.window.widgets.factories import create_column_layout

# Sizes in lines of text scale with the user's font.
SIDE_WIDTH_LINES = 21
MIN_SIDE_WIDTH_LINES = 20
# A window of at least this height shows two side panels, one above the other.
MIN_SPLIT_HEIGHT_LINES = 60
# The height of a dock beyond that of its panel, and of the window beyond that of its side docks.
_DOCK_DECORATION_LINES = 2
_WINDOW_DECORATION_LINES = 5
# On a narrower screen, the window starts maximized.
SMALL_SCREEN_WIDTH_PIXELS = 1600
# The default size of the window, as a fraction of each side of the screen.
_DEFAULT_SCREEN_FRACTION = 0.9
# By default, the bottom dock takes this fraction of the window's height beyond the reserved height,
# which leaves the video over half of a small window.
_BOTTOM_DOCK_FRACTION = 0.25
_RESERVED_HEIGHT_PIXELS = 380


class _WindowLayout(NamedTuple):
    """The values of `QMainWindow.saveGeometry` and `QMainWindow.saveState`."""

    geometry: QByteArray
    dock_state: QByteArray


class DockManager(QObject):
    """Arranges panels in docks: several as tabs at the side, and one below the timeline.

    Attributes:
        dock_by_panel: The docks of the side panels, in order, followed by the bottom dock.
        menu: The submenu that shows or hides each panel.

    Signals:
        layout_changed: The layout was reset, or full screen was toggled.
    """

    layout_changed = pyqtSignal()

    def __init__(self, window: QMainWindow, preferences: Preferences) -> None:
        """Manage the docks of `window`, whose layout is stored in `preferences`."""
        super().__init__()
        self.dock_by_panel: dict[Panel, QDockWidget] = {}
        self.menu = QMenu("Panels", window)
        self._window = window
        self._preferences = preferences
        self._layout_before_full_screen: _WindowLayout | None = None
        self._temporarily_hidden_docks: list[QDockWidget] = []
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        window.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)

    def add_panels(self, side_panels: Iterable[Panel], bottom_panel: Panel) -> None:
        """Create the docks. Call this once, before `restore_layout`.

        Args:
            side_panels: The tabs beside the video. A tall window shows the first above the others.
            bottom_panel: The panel below the timeline.
        """
        for panel in side_panels:
            self._add_dock(panel, _wrap_in_scroll_area(panel))
        # The bottom panel shares the timeline's axis, so it can be hidden but not moved.
        bottom_dock = self._add_dock(bottom_panel, bottom_panel)
        bottom_dock.setTitleBarWidget(QWidget())
        bottom_dock.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetClosable)

    @property
    def is_full_screen(self) -> bool:
        """Whether the window is in full screen, with its docks and bars hidden."""
        return self._layout_before_full_screen is not None

    def raise_panel(self, panel: Panel) -> None:
        """Show `panel` in front of the other tabs, except in full screen."""
        if not self.is_full_screen:
            self.dock_by_panel[panel].show()
            self.dock_by_panel[panel].raise_()

    def set_hidden_panels(self, panels: Iterable[Panel]) -> None:
        """Hide `panels` temporarily, and show the others that an earlier call hid.

        This does not affect the saved layout.
        """
        docks_to_hide = [self.dock_by_panel[panel] for panel in panels]
        for dock in self._temporarily_hidden_docks.copy():
            if dock not in docks_to_hide:
                self._temporarily_hidden_docks.remove(dock)
                dock.show()
                dock.raise_()
        # The front tab is hidden last, so that it is also raised last and returns to the front.
        for dock in sorted(docks_to_hide, key=_is_exposed):
            if not dock.isHidden():
                self._temporarily_hidden_docks.append(dock)
                dock.hide()

    def restore_layout(self) -> None:
        """Apply the saved layout, or else the default layout on most of the screen."""
        window = self._window
        screen_rect = QGuiApplication.primaryScreen().availableGeometry()
        window.resize(screen_rect.size() * _DEFAULT_SCREEN_FRACTION)
        if saved_layout := self._preferences.load_layout():
            geometry, dock_state = saved_layout
            window.restoreGeometry(geometry)
            # Any dock that `dock_state` omits keeps its default position.
            self.reset_layout()
            window.restoreState(dock_state)
        else:
            if screen_rect.width() < SMALL_SCREEN_WIDTH_PIXELS:
                window.setWindowState(Qt.WindowState.WindowMaximized)
            self.reset_layout()
        for dock in self.dock_by_panel.values():
            if dock.isFloating() and not _is_on_any_screen(dock.geometry()):
                dock.setFloating(False)

    def save_layout(self) -> None:
        """Store the layout in the preferences; in full screen, the layout from before it."""
        layout = self._layout_before_full_screen or self._capture_layout()
        self._preferences.save_layout(layout.geometry, layout.dock_state)

    def reset_layout(self) -> None:
        """Leave full screen, and show every dock and tool bar at its default position and size."""
        if self.is_full_screen:
            self.toggle_full_screen()
        window = self._window
        for dock in self.dock_by_panel.values():
            window.removeDockWidget(dock)
            dock.setFloating(False)

        # `add_panels` inserts the bottom dock last.
        *side_docks, bottom_dock = self.dock_by_panel.values()
        line_height = window.fontMetrics().height()
        window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, bottom_dock)
        is_split = window.height() >= MIN_SPLIT_HEIGHT_LINES * line_height
        if is_split:
            window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, side_docks[0])
        front_tab, *other_tabs = side_docks[1:] if is_split else side_docks
        window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, front_tab)
        for dock in other_tabs:
            window.tabifyDockWidget(front_tab, dock)

        for dock in self.dock_by_panel.values():
            dock.show()
        front_tab.raise_()
        for tool_bar in self._get_tool_bars():
            tool_bar.show()

        window.resizeDocks([front_tab], [SIDE_WIDTH_LINES * line_height], Qt.Orientation.Horizontal)
        bottom_height = round(_BOTTOM_DOCK_FRACTION * (window.height() - _RESERVED_HEIGHT_PIXELS))
        window.resizeDocks([bottom_dock], [max(bottom_height, 1)], Qt.Orientation.Vertical)
        if is_split:
            self._resize_split_docks(front_tab)
        self.layout_changed.emit()

    def toggle_full_screen(self) -> None:
        """Enter full screen and hide the docks and bars, or leave it and restore them."""
        window = self._window
        if previous_layout := self._layout_before_full_screen:
            self._layout_before_full_screen = None
            window.setWindowState(window.windowState() & ~Qt.WindowState.WindowFullScreen)
            window.menuBar().show()
            window.restoreState(previous_layout.dock_state)
        else:
            self._layout_before_full_screen = self._capture_layout()
            for widget in (*self.dock_by_panel.values(), *self._get_tool_bars(), window.menuBar()):
                widget.hide()
            window.setWindowState(window.windowState() | Qt.WindowState.WindowFullScreen)
        self.layout_changed.emit()

    def _resize_split_docks(self, front_tab: QDockWidget) -> None:
        """Give the first side panel its preferred height, and `front_tab` below it the rest."""
        window = self._window
        line_height = window.fontMetrics().height()
        upper_panel, upper_dock = next(iter(self.dock_by_panel.items()))
        upper_height = upper_panel.sizeHint().height() + _DOCK_DECORATION_LINES * line_height
        lower_height = window.height() - upper_height - _WINDOW_DECORATION_LINES * line_height
        window.resizeDocks(
            [upper_dock, front_tab], [upper_height, lower_height], Qt.Orientation.Vertical
        )

    def _get_tool_bars(self) -> list[QToolBar]:
        return [child for child in self._window.children() if isinstance(child, QToolBar)]

    def _capture_layout(self) -> _WindowLayout:
        """Show the temporarily hidden docks, and return the resulting layout."""
        front_docks = list(filter(_is_exposed, self.dock_by_panel.values()))
        self.set_hidden_panels(())
        # Showing a dock raises it, which must not change the tab that is saved as the front one.
        for dock in front_docks:
            dock.raise_()
        return _WindowLayout(self._window.saveGeometry(), self._window.saveState())

    def _add_dock(self, panel: Panel, content: QWidget) -> QDockWidget:
        """Return a new dock for `panel`. `content` is the panel itself, or its scroll area."""
        dock = QDockWidget(panel.title, self._window)
        self.dock_by_panel[panel] = dock
        dock.setObjectName(panel.title)
        container = QWidget()
        container.setLayout(
            create_column_layout(SideLabel(panel), content, spacing=0, stretched=content)
        )
        dock.setWidget(container)
        dock.visibilityChanged.connect(panel.set_in_view)
        self.menu.addAction(dock.toggleViewAction())
        return dock


def _wrap_in_scroll_area(panel: Panel) -> QScrollArea:
    scroll_area = QScrollArea()
    scroll_area.setWidget(panel)
    scroll_area.setWidgetResizable(True)
    # An automatic scroll bar could oscillate: it changes the thumbnails' size, and so whether it
    # is needed. This one is always shown, and disabled while the panel fits.
    scroll_bar = scroll_area.verticalScrollBar()
    scroll_area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
    scroll_bar.setEnabled(False)
    scroll_bar.rangeChanged.connect(
        lambda minimum, maximum: scroll_bar.setEnabled(maximum > minimum)
    )
    panel.scroll_requested.connect(scroll_bar.setValue)
    scroll_area.setFrameShape(QFrame.Shape.NoFrame)
    scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroll_area.setMinimumWidth(MIN_SIDE_WIDTH_LINES * panel.fontMetrics().height())
    return scroll_area


def _is_exposed(dock: QDockWidget) -> bool:
    return not dock.visibleRegion().isEmpty()


def _is_on_any_screen(rect: QRect) -> bool:
    return QGuiApplication.screenAt(rect.center()) is not None

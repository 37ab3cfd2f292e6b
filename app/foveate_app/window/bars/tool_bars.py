"""The main tool bar, and the bar that selects a comparison."""

from PyQt5.QtCore import QSignalBlocker, QSize, Qt
from PyQt5.QtWidgets import QMenu, QSlider, QToolBar, QToolButton, QWidget

from foveate.overlay import VIEWS
from foveate_app.player.inference.comparison import MODEL_COMPARISONS
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_button, create_row_layout, create_spacer


class ToolBar(QToolBar):
    """Buttons for the most used `actions`. Only those for new users have text beside the icon.

    The opacity slider is visible while `display` shows the heat view, and the record button while
    `sources` has a live source.
    """

    def __init__(
        self, sources: SourceManager, display: DisplayController, actions: ActionRegistry
    ) -> None:
        super().__init__("Tool bar")
        self._sources = sources
        self._display = display
        self.setObjectName("tool bar")
        self.setMovable(False)
        self.setIconSize(QSize(22, 22))
        self.view_button = _create_menu_button("", QMenu(self), "How to show the saliency (V)")
        self.view_button.menu().addActions([actions[f"view {name}"] for name in VIEWS])
        self.opacity_slider = QSlider(Qt.Orientation.Horizontal)
        self.opacity_slider.setRange(10, 100)
        self.opacity_slider.setFixedWidth(90)
        self.opacity_slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.opacity_slider.setToolTip("The heat map's opacity")
        self.opacity_slider.valueChanged.connect(
            lambda value: display.update_render_options(opacity=value / 100)
        )

        self.addActions([actions["open"], actions["camera"]])
        self.addSeparator()
        self.addWidget(self.view_button)
        self._heat_view_actions = [
            self.addWidget(widget)
            for widget in (self.opacity_slider, create_button(actions["clean"], framed=False))
        ]
        self.addSeparator()
        self.addActions([actions[name] for name in ("faces", "teach", "compare", "gauge")])
        self.addSeparator()
        self.addAction(actions["snapshot"])
        self._record_action = self.addWidget(create_button(actions["record"], framed=False))
        self.addWidget(create_spacer())
        self.addActions([actions[name] for name in ("tour", "full screen", "help")])
        for widget in self.findChildren(QToolButton):
            widget.setIconSize(self.iconSize())
            if widget.defaultAction() in (actions["faces"], actions["tour"]):
                widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for signal in (sources.changed, display.options_changed):
            signal.connect(self._sync_from_state)
        self._sync_from_state()

    def _sync_from_state(self) -> None:
        options = self._display.render_options
        self.view_button.setText(f"{VIEWS[options.view].title} ▾")
        with QSignalBlocker(self.opacity_slider):
            self.opacity_slider.setValue(round(100 * options.opacity))
        for action in self._heat_view_actions:
            action.setVisible(options.view == "heat")
        self._record_action.setVisible(self._sources.is_live)


class CompareBar(QWidget):
    """Buttons for the `actions` that choose what the second pane shows."""

    def __init__(self, actions: ActionRegistry) -> None:
        super().__init__()
        # The first two comparisons have buttons, and the others are in the menu.
        comparison_buttons = [
            create_button(actions[comparison.title], framed=False)
            for comparison in MODEL_COMPARISONS[:2]
        ]
        layout = create_row_layout(
            create_spacer(),
            *comparison_buttons,
            create_button(actions["compare source"], framed=False),
            _create_menu_button("More", actions.menus["Comparisons"], "Compare other settings"),
            create_spacer(),
            margins=(0, 3, 0, 3),
        )
        self.setLayout(layout)


def _create_menu_button(title: str, menu: QMenu, tooltip: str) -> QToolButton:
    widget = create_button(f"{title} ▾", tooltip, framed=False)
    widget.setMenu(menu)
    widget.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return widget

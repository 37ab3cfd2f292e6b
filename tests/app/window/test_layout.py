"""Tests of the window's layout: commands, tooltips, sizes, the saved layout and full screen."""

import pytest
from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QScrollBar,
)

from foveate import Attention
from foveate_app.window.preferences import Preferences
from scripts.support.window_driver import run_event_loop, wait_until


def test_command_names_and_shortcuts_are_unique(user):
    commands = user.window.action_registry.commands
    shortcuts = [command.shortcut for command in commands if command.shortcut]
    assert len(set(shortcuts)) == len(shortcuts)
    assert len({command.name for command in commands}) == len(commands)


def test_every_control_has_tooltip(user):
    control_types = (QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox)
    containers = (*user.window.docks.dock_by_panel, user.window.tool_bar, user.window.transport)
    # Qt creates the scroll bars and the "qt_" widgets itself.
    controls = [
        control
        for container in containers
        for control in container.findChildren(control_types)
        if not isinstance(control, QScrollBar) and not control.objectName().startswith("qt_")
    ]
    assert len(controls) > 60
    assert [control for control in controls if not control.toolTip()] == []


@pytest.mark.parametrize("size", [(1366, 700), (1920, 1020)])
def test_video_fills_over_half_of_window_and_no_panel_is_clipped(open_window, clip_path, size):
    width, height = size
    user = open_window(clip_path, size=size)
    window = user.window
    assert (window.width(), window.height()) == size
    assert window.video.width() * window.video.height() > 0.5 * width * height
    assert window.tool_bar.sizeHint().width() <= width
    for panel in window.docks.dock_by_panel:
        user.show_panel(panel)
        assert panel.width() <= panel.parentWidget().width()


def test_no_widget_is_clipped_in_window_1024_pixels_wide(open_window, clip_path):
    user = open_window(clip_path, size=(1024, 700))
    window = user.window
    user.press_keys("V", "C")
    window.panels.settings.advanced_button.click()
    for panel in window.docks.dock_by_panel:
        user.show_panel(panel)
        assert panel.width() <= panel.parentWidget().width()
        clipped_texts = [
            button.text()
            for button in window.findChildren(QAbstractButton)
            if button.isVisible() and button.text() and button.width() < button.sizeHint().width()
        ]
        assert clipped_texts == []
    assert window.width() == 1024
    assert window.tool_bar.sizeHint().width() <= 1024


@pytest.mark.parametrize("size", [(1366, 700), (1728, 972), (1920, 1020)])
def test_learning_panel_shows_every_button_without_scrolling(open_window, clip_path, size):
    user = open_window(clip_path, size=size, attention=Attention("live"))
    panel = user.show_panel(user.window.panels.learning)
    user.teaching.teach_mark(user.pause_at(10), (160, 90))
    wait_until(lambda: panel.mark_list.isVisible() and panel.weight_bars.bars)
    run_event_loop(0)
    buttons = panel.findChildren(QAbstractButton)
    assert "Load…" in [button.text() for button in buttons]
    visible_rect = panel.visibleRegion().boundingRect()
    assert [button.text() for button in buttons if button.geometry() not in visible_rect] == []


def test_panel_layout_is_restored_on_next_start_until_reset(open_window, clip_path, tmp_path):
    user = open_window(clip_path, preferences=Preferences(tmp_path / "window.ini"))
    window = user.window
    window.addDockWidget(Qt.LeftDockWidgetArea, window.docks.dock_by_panel[window.panels.maps])
    window.docks.dock_by_panel[window.panels.plots].toggleViewAction().trigger()
    # Quitting in full screen, where all panels are hidden, must save the windowed layout.
    user.press_keys("F", "Ctrl+Q")

    user = open_window(clip_path, preferences=Preferences(tmp_path / "window.ini"))
    window = user.window
    maps_dock = window.docks.dock_by_panel[window.panels.maps]
    assert window.dockWidgetArea(maps_dock) == Qt.LeftDockWidgetArea
    assert window.panels.maps.isVisible()
    assert not window.panels.plots.isVisible()
    assert not window.isFullScreen()
    user.trigger_command("reset layout")
    assert window.dockWidgetArea(maps_dock) == Qt.RightDockWidgetArea
    assert window.panels.plots.isVisible()


def test_window_and_dock_saved_off_screen_are_restored_on_screen(open_window, clip_path, tmp_path):
    user = open_window(clip_path, size=(700, 500), preferences=Preferences(tmp_path / "window.ini"))
    dock = user.window.docks.dock_by_panel[user.window.panels.maps]
    dock.setFloating(True)
    for widget in (dock, user.window):
        widget.move(9000, 9000)
    run_event_loop(0)
    user.window.close()

    window = open_window(clip_path, preferences=Preferences(tmp_path / "window.ini")).window
    for widget in (window, window.panels.maps):
        assert window.screen().geometry().contains(widget.window().geometry().center())


def test_corrupt_preferences_are_ignored(open_window, clip_path, tmp_path):
    preferences_path = tmp_path / "window.ini"
    preferences_path.write_bytes(
        b"[General]\ngeometry=@ByteArray(zz)\npanels=@ByteArray(\\1)\nrecent=7\n\xff"
    )
    user = open_window(clip_path, preferences=Preferences(preferences_path))
    assert user.window.panels.settings.isVisible()


def test_full_screen_shows_only_video_and_keeps_shortcuts(user):
    window = user.window
    user.press_keys("F")
    assert window.isFullScreen()
    assert not window.panels.settings.isVisible()
    user.press_keys("C")
    wait_until(lambda: user.rendered_frame and window.video.size() == window.size())
    user.press_keys("N")
    assert user.rendered_frame.result.settings.normalization == "instantaneous"
    user.press_keys("Esc")
    wait_until(window.panels.settings.isVisible)
    assert window.tool_bar.isVisible()
    assert not window.isFullScreen()

"""The playback controls and the timeline, below the video."""

from PyQt5.QtCore import QSize, Qt
from PyQt5.QtWidgets import QComboBox, QSizePolicy, QToolButton, QWidget

from foveate_app.player.background.throttle import Throttle
from foveate_app.player.inspection.timeline_state import TimelineState
from foveate_app.player.playback.controller import PLAYBACK_SPEEDS, PlaybackController
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.bars.timeline import TimelineSlider
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import (
    create_button,
    create_column_layout,
    create_label,
    create_row_layout,
)
from foveate_app.window.widgets.text import format_timecode
from foveate_app.window.widgets.time_axis import (
    GUTTER_PIXELS,
    PLAYHEAD_INTERVAL_MS,
    RIGHT_MARGIN_PIXELS,
)


class TransportBar(QWidget):
    """The play buttons, timecode, speed selector and timeline.

    Args:
        playback: The playback state that the controls show and change.
        display: Gives the displayed frame, for the timecode.
        timeline: Gives the time axis.
        actions: Provides the buttons' commands.
        nss_plot: A plot to place below the timeline, on the same time axis.
    """

    def __init__(
        self,
        playback: PlaybackController,
        display: DisplayController,
        timeline: TimelineState,
        actions: ActionRegistry,
        nss_plot: QWidget,
    ) -> None:
        super().__init__()
        self._playback = playback
        self._display = display
        self._play_action = actions["play"]
        self._icon_by_is_playing = {
            True: theme.create_icon("pause"),
            False: theme.create_icon("play"),
        }
        self.timeline = TimelineSlider(playback, timeline)
        self.timecode_label = create_label()
        # Its text changes many times a second, which must not trigger a new layout.
        self.timecode_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.speed_combo_box = QComboBox()
        self.speed_combo_box.addItems(f"{speed:g}x" for speed in PLAYBACK_SPEEDS)
        self.speed_combo_box.setToolTip("The speed of play")
        self.speed_combo_box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.speed_combo_box.activated.connect(
            lambda index: playback.set_speed(PLAYBACK_SPEEDS[index])
        )

        def create_buttons(*names: str) -> list[QWidget]:
            return [create_button(actions[name], framed=False) for name in names]

        step_buttons = QWidget()
        step_buttons.setFixedWidth(GUTTER_PIXELS)
        step_buttons.setLayout(
            create_row_layout(*create_buttons("step back", "play", "step forward"), spacing=0)
        )
        step_buttons.setStyleSheet("QToolButton { padding: 2px; }")
        file_buttons = create_buttons("repeat", "loop start", "loop end", "loop all", "scan")
        self._file_only_widgets = [self.speed_combo_box, *file_buttons]
        top_row = create_row_layout(
            self.timecode_label,
            self.speed_combo_box,
            *file_buttons,
            spacing=2,
            stretched=self.timecode_label,
        )
        self.timecode_label.setIndent(8)
        timeline_row = create_row_layout(step_buttons, self.timeline, spacing=0)
        self.setLayout(
            create_column_layout(
                top_row, timeline_row, nss_plot, spacing=0, margins=(0, 1, RIGHT_MARGIN_PIXELS, 0)
            )
        )
        for widget in self.findChildren(QToolButton):
            widget.setIconSize(QSize(18, 18))

        playback.changed.connect(self._sync_from_state)
        display.rendered_frame_changed.connect(
            Throttle(self, PLAYHEAD_INTERVAL_MS, self._show_position).schedule_call
        )
        self._sync_from_state()

    def _sync_from_state(self) -> None:
        playhead = self._playback.playhead
        self._play_action.setIcon(self._icon_by_is_playing[self._playback.is_playing])
        for widget in self._file_only_widgets:
            widget.setVisible(playhead is not None)
        self.speed_combo_box.setCurrentIndex(
            PLAYBACK_SPEEDS.index(playhead.speed if playhead else 1.0)
        )
        self._show_position()

    def _show_position(self) -> None:
        rendered = self._display.rendered_frame
        playhead = self._playback.playhead
        text = ""
        if rendered and playhead:
            timecodes = (
                f"{format_timecode(rendered.frame.time)} / {format_timecode(playhead.duration)}"
            )
            text = f"{timecodes}    frame {rendered.frame.index}"
        elif rendered and self._playback.is_live and not self._playback.is_playing:
            start_time, end_time = self._playback.seekable_span
            text = (
                f"Paused  {format_timecode(rendered.frame.time)}    "
                f"Step back through the last {end_time - start_time:.0f} s"
            )
        elif rendered and self._playback.is_live:
            text = f"Live  {format_timecode(rendered.frame.time).partition('.')[0]}"
        self.timecode_label.setText(text)
        self.timeline.update()

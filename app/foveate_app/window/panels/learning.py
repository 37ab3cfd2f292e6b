"""The panel that controls teaching and adaptation, and shows the resulting weights."""

from foveate.settings import SETTING_CHOICES
from foveate_app.player.background.throttle import Throttle
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.inference.teaching import TeachingController
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.panels.base import Panel
from foveate_app.window.panels.mark_list import MarkList
from foveate_app.window.panels.weight_plot import WeightPlot
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_button, create_label
from foveate_app.window.widgets.setting_controls import SettingCheckBox, add_choice_buttons
from foveate_app.window.widgets.share_bars import ShareBarChart, build_bar_hierarchy


class LearningPanel(Panel):
    """Lists the marks, and shows the cue weights over time and all current weights."""

    title = "Learning"

    def __init__(
        self,
        playback: PlaybackController,
        display: DisplayController,
        teaching: TeachingController,
        model: ModelController,
        actions: ActionRegistry,
    ) -> None:
        """Create the controls and the charts.

        Args:
            playback: Seeks to a selected mark.
            display: Provides the weights of the displayed frame.
            teaching: Provides and deletes the marks.
            model: Holds the `frozen` setting.
            actions: Provides the buttons' actions.
        """
        super().__init__(display)
        self._teaching = teaching
        self.mark_count_label = create_label(style="muted")
        self.mark_list = MarkList(teaching, playback)
        self.delete_button = create_button("Delete", "Train again without the selected mark")
        self.delete_button.clicked.connect(self.mark_list.delete_selected_mark)
        self.mark_list.itemSelectionChanged.connect(self._update_delete_button)
        self.freeze_check_box = SettingCheckBox(model, "frozen", "Freeze")
        self.weight_plot = WeightPlot()
        self.weight_bars = ShareBarChart(
            "<p>Each cue's weight, each feature's weight within its cue, and the weights of its "
            "scales</p>"
        )
        self._arrange_widgets(actions)
        # Sampling has its own throttle, so that it continues while the panel is hidden.
        sampling_throttle = Throttle(self, self.refresh_interval_ms, self._sample_weights)
        display.rendered_frame_changed.connect(sampling_throttle.schedule_call)
        model.changed.connect(self.request_refresh)

    def refresh_contents(self) -> None:
        """Update the marks, the plot and the bars."""
        self.mark_count_label.setText(self._format_mark_count())
        self.mark_list.update_rows()
        self._update_delete_button()
        self.weight_plot.update_curves()
        if rendered_frame := self.display.rendered_frame:
            weights = rendered_frame.result.weights
            bars = build_bar_hierarchy(
                weights.features_by_cue, weights.cues, weights.features, weights.scales
            )
            self.weight_bars.set_bars(bars)

    def _format_mark_count(self) -> str:
        profile_count = self._teaching.profile_mark_count
        total_count = profile_count + self._teaching.mark_count
        text = f"{total_count} {'mark' if total_count == 1 else 'marks'}"
        if profile_count > 0:
            text += f", {profile_count} from a profile"
        return text

    def _update_delete_button(self) -> None:
        self.delete_button.setEnabled(self.mark_list.selected_record is not None)

    def _arrange_widgets(self, actions: ActionRegistry) -> None:
        add_choice_buttons(self.column_layout, actions, "adaptation", SETTING_CHOICES["adaptation"])
        self.add_row(create_label("Teaching", style="heading"), self.mark_count_label)
        self.add_button_row(actions["teach"], actions["undo"], actions["reset"])
        self.add_button_row(actions["target absent"])
        self.column_layout.addWidget(self.mark_list)
        self.add_row(self.delete_button, create_button(actions["export marks"]))
        self.add_row(create_label("Weights", style="heading"), self.freeze_check_box)
        self.add_button_row(actions["save profile"], actions["load profile"])
        # The charts come last, since their height exceeds a small window's and grows with the cues.
        self.column_layout.addWidget(self.weight_plot)
        self.column_layout.addWidget(self.weight_bars)
        self.column_layout.addStretch()

    def _sample_weights(self) -> None:
        if rendered_frame := self.display.rendered_frame:
            self.weight_plot.samples.append(rendered_frame.result.weights.cues)
            self.request_refresh()

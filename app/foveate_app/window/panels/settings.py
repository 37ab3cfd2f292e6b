"""The panel of common settings. The others are in a collapsible "Advanced" form."""

from pathlib import Path

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QResizeEvent

from foveate.settings import BUILT_IN_PROFILES, SETTING_CHOICES
from foveate.statistics import compute_frame_shares
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.panels.advanced_settings import AdvancedSettingsForm
from foveate_app.window.panels.base import Panel
from foveate_app.window.panels.cue_mixer import CueMixer
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_button, create_label, create_spacer
from foveate_app.window.widgets.setting_controls import (
    SettingCheckBox,
    SettingSpinBox,
    add_choice_buttons,
)
from foveate_app.window.widgets.tooltips import PROFILE_TITLES

_COLLAPSED_BUTTON_TEXT = "▸ Advanced"
_EXPANDED_BUTTON_TEXT = "▾ Advanced"


class SettingsPanel(Panel):
    """Controls the profile, normalization, adaptation, cues, spot count and centre prior."""

    title = "Settings"
    refresh_interval_ms = 310

    def __init__(
        self,
        display: DisplayController,
        model: ModelController,
        threads: ThreadManager,
        actions: ActionRegistry,
    ) -> None:
        """Create the controls, with the advanced form collapsed.

        Args:
            display: Provides the cue shares of the displayed frame.
            model: Holds the settings.
            threads: Defers scrolling until the layout is updated.
            actions: Provides the buttons' actions.
        """
        super().__init__(display)
        self._model = model
        self._threads = threads
        self.cue_mixer = CueMixer(model)
        self.spot_count_spin_box = SettingSpinBox(model, "top")
        self.centre_prior_check_box = SettingCheckBox(model, "centre_prior", "Favour the centre")
        self.advanced_form = AdvancedSettingsForm(model, actions)
        self.advanced_form.hide()
        self._is_expanding = False
        self.advanced_button = create_button(
            _COLLAPSED_BUTTON_TEXT, "Every other setting of the model", framed=False
        )
        self.advanced_button.clicked.connect(self._toggle_advanced_form)

        self.profile_label = add_choice_buttons(
            self.column_layout, actions, "profile", PROFILE_TITLES
        )
        # A long file name must not widen the panel.
        self.profile_label.setMinimumWidth(1)
        model.changed.connect(self._update_profile_label)
        for setting in ("normalization", "adaptation"):
            add_choice_buttons(self.column_layout, actions, setting, SETTING_CHOICES[setting])
        self.column_layout.addWidget(self.cue_mixer)
        self.add_row(
            create_label("Spots"),
            self.spot_count_spin_box,
            create_spacer(),
            self.centre_prior_check_box,
        )
        self.add_button_row(actions["calibrate"], actions["ignore nothing"])
        self.column_layout.addWidget(self.advanced_button, alignment=Qt.AlignmentFlag.AlignLeft)
        self.column_layout.addWidget(self.advanced_form)
        self.column_layout.addStretch()

    def refresh_contents(self) -> None:
        """Update the cues' weights and shares."""
        self.cue_mixer.sync_from_model()
        rendered_frame = self.display.rendered_frame
        shares = compute_frame_shares(rendered_frame.result) if rendered_frame else {}
        self.cue_mixer.show_shares(shares)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Scroll the advanced form into view, if its expansion caused `event`."""
        if self._is_expanding:
            self._is_expanding = False
            self._threads.post_to_gui(self.scroll_requested.emit, self.advanced_button.y())

    def _update_profile_label(self) -> None:
        """Show the name of a profile file in the heading, since it has no button to highlight."""
        profile_name = self._model.profile_name
        if profile_name in BUILT_IN_PROFILES:
            self.profile_label.setText("Profile")
        else:
            self.profile_label.setText(f"Profile: {Path(profile_name).name}")

    def _toggle_advanced_form(self) -> None:
        should_expand = self.advanced_form.isHidden()
        self._is_expanding = should_expand
        self.advanced_form.setVisible(should_expand)
        self.advanced_button.setText(
            _EXPANDED_BUTTON_TEXT if should_expand else _COLLAPSED_BUTTON_TEXT
        )

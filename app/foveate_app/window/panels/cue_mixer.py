"""The controls that enable and weight the cues."""

from collections.abc import Mapping
from functools import partial

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QCheckBox, QGridLayout, QLabel, QSlider, QWidget

from foveate import CUES
from foveate_app.player.inference.controller import LIKENESS_CUE_NAME, ModelController
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.factories import create_label
from foveate_app.window.widgets.text import format_tooltip


class CueMixer(QWidget):
    """A grid with one row for each cue.

    Attributes:
        check_boxes: Whether the cue is enabled, by cue name.
        sliders: The cue's weight in percent, by cue name.
        share_labels: The cue's share of the displayed frame's spots, by cue name.
    """

    def __init__(self, model: ModelController) -> None:
        """Create the controls, which edit `model` and track its changes."""
        super().__init__()
        self._model = model
        self.check_boxes = {name: self._create_check_box(name) for name in CUES}
        self.sliders = {name: self._create_slider(name) for name in CUES}
        self.share_labels = {name: self._create_share_label(name) for name in CUES}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(3)
        grid.addWidget(create_label("Cues", style="heading"), 0, 0)
        grid.addWidget(create_label("weight", style="muted"), 0, 1)
        grid.addWidget(create_label("share", style="muted"), 0, 2, Qt.AlignmentFlag.AlignRight)
        for row, cue_name in enumerate(CUES, start=1):
            grid.addWidget(self.check_boxes[cue_name], row, 0)
            grid.addWidget(self.sliders[cue_name], row, 1)
            grid.addWidget(self.share_labels[cue_name], row, 2)
        model.changed.connect(self.sync_from_model)

    def sync_from_model(self) -> None:
        """Copy the model's enabled cues and weights into the controls."""
        enabled_cues = self._model.settings.cues
        weight_by_cue = self._model.weights.cues
        # These cues need an input; the others are always available.
        availability = {"depth": self._model.has_depth, LIKENESS_CUE_NAME: self._model.has_target}
        for cue_name in CUES:
            is_enabled = cue_name in enabled_cues
            is_only_cue = enabled_cues == (cue_name,)
            is_available = availability.get(cue_name, True)
            check_box = self.check_boxes[cue_name]
            check_box.setChecked(is_enabled)
            check_box.setEnabled(not is_only_cue and (is_enabled or is_available))
            slider = self.sliders[cue_name]
            slider.setEnabled(is_enabled and not is_only_cue)
            # During a drag or a pending request, the model's weight is older than the slider's.
            if not slider.isSliderDown() and not self._model.is_busy:
                slider.setValue(round(100 * weight_by_cue.get(cue_name, 0)))

    def show_shares(self, shares: Mapping[str, float]) -> None:
        """Display `shares`, from 0 to 1 by cue name. The label of any other cue is cleared."""
        for cue_name, label in self.share_labels.items():
            label.setText(f"{shares[cue_name]:.0%}" if cue_name in shares else "")

    def _create_check_box(self, cue_name: str) -> QCheckBox:
        check_box = QCheckBox(cue_name)
        check_box.setIcon(theme.create_swatch_icon(cue_name))
        check_box.setToolTip(format_tooltip(f"Finds what is: {CUES[cue_name].description}"))
        check_box.clicked.connect(partial(self._set_cue_enabled, cue_name))
        return check_box

    def _create_slider(self, cue_name: str) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setRange(1, 99)
        slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        slider.setToolTip(f"How much {cue_name} counts")
        # Unlike valueChanged, this signal is emitted only for user input.
        slider.actionTriggered.connect(partial(self._apply_slider_weight, cue_name))
        return slider

    def _create_share_label(self, cue_name: str) -> QLabel:
        label = create_label()
        label.setFixedSize(self.fontMetrics().size(0, "100% "))
        label.setToolTip(f"How much of this frame's spots {cue_name} makes")
        label.setAlignment(Qt.AlignmentFlag.AlignRight)
        return label

    def _set_cue_enabled(self, cue_name: str, is_enabled: bool) -> None:
        cue_names = [name for name in self._model.settings.cues if name != cue_name]
        if is_enabled:
            cue_names.append(cue_name)
        self._model.update_settings(cues=cue_names)

    def _apply_slider_weight(self, cue_name: str, _slider_action: int) -> None:
        self._model.set_cue_weight(cue_name, self.sliders[cue_name].sliderPosition() / 100)

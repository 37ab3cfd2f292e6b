"""The form of rarely used settings. A new field of `Settings` gets a control by its type."""

from PyQt5.QtWidgets import QFormLayout, QWidget

from foveate import CUES, Settings
from foveate_app.player.inference.controller import ModelController
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_button, create_label
from foveate_app.window.widgets.setting_controls import (
    SettingCheckBox,
    SettingComboBox,
    SettingSpinBox,
)

# These have their own controls or commands, outside this form.
_EXCLUDED_SETTINGS = (
    "normalization",
    "adaptation",
    "cues",
    "top",
    "ignore",
    "centre_prior",
    "frozen",
)
# A setting that is not listed is labelled with its name.
_LABEL_BY_SETTING = {
    "learning_time": "Time to learn",
    "leak": "Decay to equal",
    "feedback": "Strong cues learn more",
    "persistence": "Persistent after",
    "weigh_rivals": "Teach appearance too",
    "opponency": "Colour in the dark",
    "rectification": "Opposite colours",
    "cross_inhibition": "Crossings cancel by",
    "rivals": "A peak competes with",
    "blur": "Blur, of the long side",
    "centre_floor": "Edges still count",
}
# A setting that is a tuple of numbers has a labelled control for each element.
_ELEMENT_LABELS_BY_SETTING = {
    "scale_gains": [
        f"{size} objects" for size in ("Tiny", "Small", "Medium", "Large", "Very large", "Huge")
    ],
    "centre_spread": ["Centre's width", "Centre's height"],
}


class AdvancedSettingsForm(QWidget):
    """A labelled control for each setting that has none elsewhere.

    Attributes:
        controls: The controls, by label text.
    """

    def __init__(self, model: ModelController, actions: ActionRegistry) -> None:
        """Create the controls for the settings of `model`, and the mask button from `actions`."""
        super().__init__()
        self.controls: dict[str, QWidget] = {}
        for setting in Settings.__struct_fields__:
            if setting not in _EXCLUDED_SETTINGS:
                self.controls |= _create_controls(model, setting)
        form_layout = QFormLayout(self)
        form_layout.setContentsMargins(0, 0, 0, 0)
        form_layout.setVerticalSpacing(3)
        for label_text, control in self.controls.items():
            label = create_label(label_text)
            label.setToolTip(control.toolTip())
            form_layout.addRow(label, control)
        form_layout.addRow(create_button(actions["ignore mask"]))


def _create_controls(model: ModelController, setting: str) -> dict[str, QWidget]:
    """Return the controls that edit `setting`, by label text."""
    label_text = _LABEL_BY_SETTING.get(setting, setting.replace("_", " ").capitalize())
    match getattr(model.settings, setting):
        case bool():
            return {label_text: SettingCheckBox(model, setting)}
        case str():
            return {label_text: SettingComboBox(model, setting)}
        case tuple() if setting == "cue_gains":
            return {f"Gain of {name}": _create_gain_spin_box(model, name) for name in CUES}
        case tuple():
            return {
                element_label: _create_element_spin_box(model, setting, index)
                for index, element_label in enumerate(_ELEMENT_LABELS_BY_SETTING[setting])
            }
        case _:
            return {label_text: SettingSpinBox(model, setting)}


def _create_gain_spin_box(model: ModelController, cue_name: str) -> SettingSpinBox:
    """Return a control for one of the (cue name, gain) pairs of `cue_gains`. The default is 1."""
    return SettingSpinBox(
        model,
        "cue_gains",
        lambda gains: dict(gains).get(cue_name, 1.0),
        lambda gains, value: {**dict(gains), cue_name: value},
    )


def _create_element_spin_box(model: ModelController, setting: str, index: int) -> SettingSpinBox:
    """Return a control for element `index` of the tuple `setting`."""
    return SettingSpinBox(
        model,
        setting,
        lambda elements: elements[index],
        lambda elements, value: (*elements[:index], value, *elements[index + 1 :]),
    )

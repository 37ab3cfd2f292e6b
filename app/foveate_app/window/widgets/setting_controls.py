"""Controls that are each bound to one model setting, in both directions."""

from collections.abc import Callable, Iterable
from itertools import batched
from typing import Any

from msgspec import inspect
from PyQt5.QtCore import QEvent, QSignalBlocker, Qt
from PyQt5.QtGui import QKeyEvent, QWheelEvent
from PyQt5.QtWidgets import QBoxLayout, QCheckBox, QComboBox, QDoubleSpinBox, QLabel

from foveate import Settings
from foveate.settings import SETTING_CHOICES
from foveate_app.player.inference.controller import ModelController
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_button, create_label, create_row_layout
from foveate_app.window.widgets.text import format_tooltip
from foveate_app.window.widgets.tooltips import TOOLTIPS

_DECIMAL_COUNT = 3
# A float's spin box takes at least this many steps from 0 to its maximum.
_MIN_STEP_COUNT = 20
# The largest step of a float, in the setting's unit.
_MAX_STEP = 0.1
# By setting: the displayed unit, and the factor from the setting's value to that unit.
_UNITS = {
    **dict.fromkeys(("learning_time", "persistence"), (" s", 1)),
    **dict.fromkeys(("scale_gains", "cue_gains"), (" \N{MULTIPLICATION SIGN}", 1)),
    **dict.fromkeys(
        ("leak", "cross_inhibition", "blur", "centre_spread", "centre_floor"), (" %", 100)
    ),
}


def add_choice_buttons(
    column: QBoxLayout, actions: ActionRegistry, setting: str, values: Iterable[str]
) -> QLabel:
    """Add to `column` a heading for `setting` and a button for each of its `values`.

    The buttons trigger the `actions` named "<setting> <value>". Returns the heading.
    """
    heading = create_label(setting.capitalize(), style="heading")
    heading.setToolTip(format_tooltip(TOOLTIPS[setting]))
    column.addWidget(heading)
    buttons = [create_button(actions[f"{setting} {value}"]) for value in values]
    buttons_per_row = 2 if len(buttons) > 3 else 3
    for row_buttons in batched(buttons, buttons_per_row, strict=False):
        column.addLayout(create_row_layout(*row_buttons, spacing=2))
    return heading


class SettingCheckBox(QCheckBox):
    """A check box, labelled `title`, for the boolean `setting` of `model`."""

    def __init__(self, model: ModelController, setting: str, title: str = "") -> None:
        super().__init__(title)
        self._model = model
        self._setting = setting
        self.setToolTip(format_tooltip(TOOLTIPS[setting]))
        self.clicked.connect(lambda is_checked: model.update_settings(**{setting: is_checked}))
        model.changed.connect(self._sync_from_model)

    def _sync_from_model(self) -> None:
        self.setChecked(getattr(self._model.settings, self._setting))


class SettingComboBox(QComboBox):
    """A combo box with the valid choices of `setting`, bound to `model`."""

    def __init__(self, model: ModelController, setting: str) -> None:
        super().__init__()
        self._model = model
        self._setting = setting
        self.addItems(SETTING_CHOICES[setting])
        self.setMinimumWidth(60)
        self.setToolTip(format_tooltip(TOOLTIPS[setting]))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.textActivated.connect(lambda value: model.update_settings(**{setting: value}))
        model.changed.connect(self._sync_from_model)

    def _sync_from_model(self) -> None:
        self.setCurrentText(getattr(self._model.settings, self._setting))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Pass `event` on, so that the wheel scrolls the panel and changes no setting."""
        event.ignore()


def _get_setting_range(setting: str) -> tuple[float, float]:
    """Return the (minimum, maximum) that `Settings` declares for the numbers in `setting`."""
    type_info: Any = inspect.type_info(Settings.__annotations__[setting])
    # Descend into tuples. In a (name, number) pair, the number is the last element.
    while not isinstance(type_info, inspect.FloatType | inspect.IntType):
        if isinstance(type_info, inspect.TupleType):
            type_info = type_info.item_types[-1]
        else:
            type_info = type_info.item_type
    # `ge` and `le` are msgspec's inclusive lower and upper bounds.
    assert type_info.le is not None
    if type_info.ge == 0:
        return 0, type_info.le
    # A setting that must be positive starts at the smallest value that a spin box can display.
    return max(type_info.ge or 0, 10**-_DECIMAL_COUNT), type_info.le


def _is_window_shortcut(event: QEvent) -> bool:
    """Return whether `event` is Qt's ShortcutOverride for a letter or Space."""
    if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
        return False
    return event.text().isalpha() or event.text() == " "


class PanelSpinBox(QDoubleSpinBox):
    """A spin box that does not capture the wheel or the single-key shortcuts."""

    def __init__(self) -> None:
        super().__init__()
        self.setKeyboardTracking(False)
        self.setMinimumWidth(60)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.editingFinished.connect(self.clearFocus)

    def event(self, event: QEvent) -> bool:
        """Pass `event` on if it is a wheel event, a letter or Space."""
        if isinstance(event, QWheelEvent) or _is_window_shortcut(event):
            event.ignore()
            return False
        return super().event(event)


class SettingSpinBox(PanelSpinBox):
    """A spin box for a numeric setting, or for one element of a compound setting.

    Args:
        model: Holds the settings.
        setting: The name of a field of `Settings`.
        get_element: Returns the edited number, given the setting's value.
        replace_element: Returns the setting's new value, given its old one and the edited number.
    """

    def __init__(
        self,
        model: ModelController,
        setting: str,
        get_element: Callable[[Any], float] = float,
        replace_element: Callable[[Any, float], Any] = lambda _old_value, number: number,
    ) -> None:
        super().__init__()
        self._model = model
        self._setting = setting
        self._get_element = get_element
        self._replace_element = replace_element
        self._is_integer = isinstance(self._get_setting_value(), int)
        suffix, self._display_factor = _UNITS.get(setting, ("", 1))
        minimum, maximum = _get_setting_range(setting)
        if self._is_integer:
            self.setDecimals(0)
            self.setSingleStep(1)
        else:
            self.setDecimals(_DECIMAL_COUNT if self._display_factor == 1 else 1)
            step = min(maximum / _MIN_STEP_COUNT, _MAX_STEP)
            self.setSingleStep(step * self._display_factor)
        self.setSuffix(suffix)
        self.setRange(minimum * self._display_factor, maximum * self._display_factor)
        self.setToolTip(format_tooltip(TOOLTIPS[setting]))
        self.valueChanged.connect(self._update_setting)
        model.changed.connect(self._sync_from_model)

    def _get_setting_value(self) -> Any:
        return getattr(self._model.settings, self._setting)

    def _update_setting(self, displayed_value: float) -> None:
        if self._is_integer:
            number: float = round(displayed_value)
        else:
            number = displayed_value / self._display_factor
        new_value = self._replace_element(self._get_setting_value(), number)
        self._model.update_settings(**{self._setting: new_value})

    def _sync_from_model(self) -> None:
        value = self._get_element(self._get_setting_value()) * self._display_factor
        # Setting the same value again would discard what the user is typing.
        if round(value, self.decimals()) != self.value():
            with QSignalBlocker(self):
                self.setValue(value)

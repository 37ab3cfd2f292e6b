"""Factories for labels, buttons and layouts."""

from functools import partial
from typing import Literal

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QAction, QBoxLayout, QLabel, QSizePolicy, QToolButton, QWidget


def create_label(
    text: str = "", *, style: Literal["", "muted", "heading"] = "", wrap: bool = False
) -> QLabel:
    """Return a label that shows `text` literally, never as markup.

    `style` is "muted", "heading" or "", and `wrap` turns on word wrapping.
    """
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    if style:
        widget.setProperty(style, True)
    return widget


def create_button(
    action_or_text: QAction | str, tooltip: str = "", *, framed: bool = True
) -> QToolButton:
    """Return a button for `action_or_text`: a command's action, or a caption with its `tooltip`.

    A `framed` button has a background, and expands horizontally.
    """
    widget = QToolButton()
    if isinstance(action_or_text, QAction):
        widget.setDefaultAction(action_or_text)
    else:
        widget.setText(action_or_text)
        widget.setToolTip(tooltip)
    widget.setProperty("framed", framed)
    if framed:
        widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return widget


def create_row_layout(
    *items: QWidget | QBoxLayout,
    spacing: int = 6,
    margins: tuple[int, int, int, int] = (0, 0, 0, 0),
    stretched: QWidget | None = None,
    direction: QBoxLayout.Direction = QBoxLayout.Direction.LeftToRight,
) -> QBoxLayout:
    """Return a box layout.

    Args:
        items: The widgets and nested layouts, in order.
        spacing: The gap between two items, in pixels.
        margins: Left, top, right and bottom, in pixels.
        stretched: The one widget that takes the spare space.
        direction: The axis along which the items are laid out.
    """
    layout = QBoxLayout(direction)
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    for item in items:
        if isinstance(item, QWidget):
            layout.addWidget(item, stretch=1 if item is stretched else 0)
        else:
            layout.addLayout(item)
    return layout


create_column_layout = partial(create_row_layout, direction=QBoxLayout.Direction.TopToBottom)


def create_spacer() -> QWidget:
    """Return an empty widget that takes the spare width of a row."""
    widget = QWidget()
    widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    return widget

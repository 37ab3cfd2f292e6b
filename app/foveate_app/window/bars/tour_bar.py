"""The tour's caption bar. It is below the video, so that it covers no spot."""

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QResizeEvent
from PyQt5.QtWidgets import QFrame, QSizePolicy

from foveate_app.window.widgets import theme
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import (
    create_button,
    create_column_layout,
    create_label,
    create_row_layout,
)

# The text's font size is the bar's width divided by this, but at least the minimum.
_WIDTH_TO_FONT_RATIO = 64
_MIN_FONT_SIZE_PIXELS = 12
# The title's font size and the text label's height, as multiples of the text's font size.
_TITLE_FONT_SCALE = 1.4
_TEXT_HEIGHT_SCALE = 2.7


class TourBar(QFrame):
    """Shows the current step of the tour, with buttons that trigger the tour's `actions`."""

    def __init__(self, actions: ActionRegistry) -> None:
        super().__init__()
        self.title_label = create_label()
        self.text_label = create_label(wrap=True)
        self.progress_label = create_label(style="muted")
        self.text_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.title_label.setMinimumWidth(1)
        self.camera_button = create_button(
            "Use my camera (K)", "Nothing is recorded unless you ask"
        )
        self.next_button = create_button("Next (P)", "Go to the next step")
        end_button = create_button("End", "End the tour (Esc)")
        for widget, command in (
            (self.camera_button, "camera"),
            (self.next_button, "tour"),
            (end_button, "end tour"),
        ):
            widget.clicked.connect(actions[command].trigger)
            widget.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
            widget.setProperty("suggested", widget is not end_button)
        top_row = create_row_layout(
            self.title_label,
            self.progress_label,
            self.camera_button,
            self.next_button,
            end_button,
            stretched=self.title_label,
        )
        self.setLayout(
            create_column_layout(top_row, self.text_label, spacing=2, margins=(20, 8, 14, 8))
        )
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setStyleSheet(f"TourBar {{ background: {theme.BACKGROUND_COLOUR}; }}")
        self.hide()

    def show_step(self, title: str, text: str, step_number: int, step_count: int) -> None:
        """Show the `title` and `text` of step `step_number`, counted from 1, of `step_count`."""
        self.title_label.setText(title)
        self.text_label.setText(text)
        self.progress_label.setText(f"{step_number} of {step_count}  ")
        self.camera_button.setVisible(step_number == step_count)
        self.next_button.setVisible(step_number < step_count)
        self.show()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Scale the font with the bar's width, so that it is legible on a projector."""
        font_pixels = max(self.width() // _WIDTH_TO_FONT_RATIO, _MIN_FONT_SIZE_PIXELS)
        title_pixels = round(_TITLE_FONT_SCALE * font_pixels)
        self.title_label.setStyleSheet(
            f"font-size: {title_pixels}px; font-weight: bold; color: {theme.ACCENT_COLOUR}"
        )
        self.text_label.setStyleSheet(f"font-size: {font_pixels}px")
        # The height is the same for every step, so that the video keeps its size.
        self.text_label.setFixedHeight(round(_TEXT_HEIGHT_SCALE * font_pixels))

"""The list of the marks that taught the model."""

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QKeyEvent
from PyQt5.QtWidgets import QListWidget, QListWidgetItem

from foveate_app.player.inference.marks import MarkRecord
from foveate_app.player.inference.teaching import TeachingController
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.window.widgets.text import format_tooltip

# A longer list scrolls, so that the weights below it stay in view.
_MAX_VISIBLE_ROW_COUNT = 6


class MarkList(QListWidget):
    """One row for each mark of `teaching`. Selecting a row pauses `playback` at its frame."""

    def __init__(self, teaching: TeachingController, playback: PlaybackController) -> None:
        super().__init__()
        self._teaching = teaching
        self._playback = playback
        self._records: tuple[MarkRecord, ...] = ()
        self._row_texts: list[str] = []
        self.setToolTip(format_tooltip("Click a mark to see its frame. The Delete key removes it"))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.hide()
        self.itemSelectionChanged.connect(self._seek_selected_mark)
        self.itemClicked.connect(self._seek_selected_mark)

    @property
    def selected_record(self) -> MarkRecord | None:
        """The mark of the selected row, or None."""
        indices = self.selectedIndexes()
        return self._records[indices[0].row()] if indices else None

    def update_rows(self) -> None:
        """Display the current marks, and hide the list if there are none."""
        records = self._teaching.records
        row_texts = [self._format_record(record) for record in records]
        if row_texts != self._row_texts:
            self.clearSelection()
            self.clear()
            for text in row_texts:
                QListWidgetItem(text, self)
            visible_row_count = min(len(records), _MAX_VISIBLE_ROW_COUNT)
            row_height = max(self.sizeHintForRow(0), 0)
            self.setFixedHeight(visible_row_count * row_height + 2 * self.frameWidth())
            self.setVisible(bool(records))
        self._records = records
        self._row_texts = row_texts

    def delete_selected_mark(self) -> None:
        """Train the model without the selected mark, if there is one."""
        if record := self.selected_record:
            self._teaching.delete_mark(record)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_selected_mark()
        else:
            super().keyPressEvent(event)

    def _format_record(self, record: MarkRecord) -> str:
        text = f"Frame {record.frame_index}: {_describe_mark(record)}"
        if not self._teaching.is_on_current_source(record):
            text += f" in {record.source_name}"
        return text

    def _seek_selected_mark(self) -> None:
        record = self.selected_record
        if record and self._playback.playhead and self._teaching.is_on_current_source(record):
            self._playback.pause_at_frame(record.frame_index)


def _describe_mark(record: MarkRecord) -> str:
    if record.geometry is None:
        return "no target"
    x, y, *size = record.coordinates
    label = "not this" if record.is_negative else "target"
    size_text = f", {size[0]:.0f}x{size[1]:.0f}" if size else ""
    return f"{label} at {x:.0f}, {y:.0f}{size_text}"

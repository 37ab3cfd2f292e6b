"""The dialog that shows Tables 1 to 3 for each clip, and copies or saves them."""

from PyQt5.QtCore import Qt
from PyQt5.QtGui import QColor, QGuiApplication, QShowEvent
from PyQt5.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QTableWidget,
    QTableWidgetItem,
)

from foveate.io.table_writer import encode_csv, write_csv
from foveate.statistics.published import TABLE_KEYS
from foveate_app.player.background.throttle import Throttle
from foveate_app.player.inspection.clip_tables import (
    ClipRow,
    ColumnKey,
    build_export_table,
    list_columns,
)
from foveate_app.player.player import Player
from foveate_app.window.dialogs.prompts import Dialogs
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.factories import (
    create_button,
    create_column_layout,
    create_label,
    create_row_layout,
    create_spacer,
)
from foveate_app.window.widgets.text import format_tooltip

_REFRESH_INTERVAL_MS = 500
# The initial (width, height), in lines of text.
_SIZE_LINES = (72, 23)
_TEXT_COLUMN_TITLES = ("Clip", "Model", "Frames")
_INTRODUCTION_TEXT = (
    "Each cue's share of the saliency at the spots (Table 1), and each feature's share within "
    "chromaticity (Table 2) and orientation (Table 3), over each clip's loop range. Hügli and Bur "
    'measured 250 frames; choose "The papers\' model" to compare. 0° is horizontal in every row.'
)


class ClipTablesDialog(QDialog):
    """A modeless dialog that follows the analysis of `player`. `dialogs` asks where to save."""

    def __init__(self, player: Player, dialogs: Dialogs) -> None:
        super().__init__(dialogs.parent)
        self._player = player
        self._dialogs = dialogs
        self._rows: list[ClipRow] = []
        self.setWindowTitle("Tables 1 to 3")
        self.table = QTableWidget()
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.verticalHeader().hide()
        self.side_label = create_label("The open clip's row describes the left side.")
        self.remove_button = create_button("Remove the row", "Remove the row of a closed clip")
        self.copy_button = create_button("Copy", "Copy the shares and means, for a spreadsheet")
        self.save_button = create_button("Save as CSV…", "Save the shares and means")
        buttons = (self.remove_button, create_spacer(), self.copy_button, self.save_button)
        self.setLayout(
            create_column_layout(
                create_label(_INTRODUCTION_TEXT, style="muted", wrap=True),
                self.side_label,
                self.table,
                create_row_layout(*buttons),
                margins=(10, 10, 10, 10),
                stretched=self.table,
            )
        )
        self.resize(*(line_count * self.fontMetrics().height() for line_count in _SIZE_LINES))

        self.remove_button.clicked.connect(self._remove_selected_row)
        self.copy_button.clicked.connect(self._copy_table)
        self.save_button.clicked.connect(self._save_table)
        self.table.itemSelectionChanged.connect(self._update_remove_button)
        throttle = Throttle(self, _REFRESH_INTERVAL_MS, self._refresh_rows)
        for signal in (player.analyser.changed, player.playback.changed, player.model.changed):
            signal.connect(throttle.schedule_call)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh_rows()

    def _refresh_rows(self) -> None:
        if not self.isVisible():
            return
        rows = self._player.clip_tables.list_rows()
        if rows != self._rows:
            self._rows = rows
            self._fill_table()
        self.side_label.setVisible(self._player.comparison.is_comparing)
        self._update_remove_button()

    def _fill_table(self) -> None:
        columns = list_columns(self._rows)
        table = self.table
        table.setRowCount(len(self._rows))
        table.setColumnCount(len(_TEXT_COLUMN_TITLES) + len(columns))
        table.setHorizontalHeaderLabels([*_TEXT_COLUMN_TITLES, *map(_format_title, columns)])
        for row_index, row in enumerate(self._rows):
            for column_index, item in enumerate(_create_items(row, columns)):
                table.setItem(row_index, column_index, item)
        # Qt's automatic resize mode would measure the whole table again for each cell.
        table.resizeColumnsToContents()

    def _get_removable_row(self) -> ClipRow | None:
        indices = self.table.selectedIndexes()
        row = self._rows[indices[0].row()] if indices else None
        return row if row and self._player.clip_tables.can_remove_row(row) else None

    def _update_remove_button(self) -> None:
        self.remove_button.setEnabled(self._get_removable_row() is not None)

    def _remove_selected_row(self) -> None:
        if row := self._get_removable_row():
            self.table.clearSelection()
            self._player.clip_tables.remove_row(row)
            self._refresh_rows()

    def _copy_table(self) -> None:
        table = build_export_table(self._player.clip_tables.list_rows())
        QGuiApplication.clipboard().setText(encode_csv(table, delimiter="\t").decode())
        self._player.notifier.status_message.emit("Copied the tables")

    def _save_table(self) -> None:
        with self._player.threads.catch_errors():
            if path := self._dialogs.ask_output_path("Save the tables", "tables", (".csv",)):
                table = build_export_table(self._player.clip_tables.list_rows())
                write_csv(path, table)
                self._player.notifier.status_message.emit(f"Saved {path}")


def _format_title(column: ColumnKey) -> str:
    table_key, name = column
    if table_key == "orientation":
        name = f"{name.removeprefix('orientation-')}°"
    return f"Table {TABLE_KEYS.index(table_key) + 1}\n{name}"


def _format_frames(row: ClipRow) -> str:
    """Return the frame range of `row`, and how much of it is measured unless that is all."""
    if row.frame_range is None:
        return str(row.frame_count)
    first_index, last_index = row.frame_range
    text = f"{first_index} to {last_index}"
    if row.frame_count <= last_index - first_index:
        text += f", only {row.frame_count} measured"
    return text


def _create_items(row: ClipRow, columns: list[ColumnKey]) -> list[QTableWidgetItem]:
    """Return the cells of `row`. The largest share of each table is bold."""
    items = [QTableWidgetItem(text) for text in (row.name, row.model, _format_frames(row))]
    for table_key, name in columns:
        item = QTableWidgetItem()
        item.setTextAlignment(int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter))
        contributions = row.tables.get(table_key, {})
        if contribution := contributions.get(name):
            item.setText(f"{contribution.share:.1%}")
            item.setToolTip(format_tooltip(f"Mean contribution: {contribution.mean:.4g}"))
            font = item.font()
            font.setBold(contribution.share == max(other.share for other in contributions.values()))
            item.setFont(font)
        items.append(item)
    if row.source_id is None:
        for item in items:
            item.setForeground(QColor(theme.ACCENT_COLOUR))
    return items

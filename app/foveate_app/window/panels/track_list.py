"""The sortable list of persistent tracks, with a thumbnail of each."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple, override

from PyQt5.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from PyQt5.QtGui import QIcon, QPixmap
from PyQt5.QtWidgets import QAbstractButton, QHeaderView, QTableView

from foveate_app.player.analysis.track_catalogue import TrackEntry
from foveate_app.player.inspection.selected_track import SelectedTrack
from foveate_app.window.widgets.text import format_timecode

_THUMBNAIL_SIDE_PIXELS = 36
_VISIBLE_ROW_COUNT = 5
_ROOT_INDEX = QModelIndex()


class _Column(NamedTuple):
    """A column's `title`, the `field` of `TrackEntry` that it shows, and how to format that."""

    title: str
    field: str
    format_value: Callable[[Any], str]


_COLUMNS = (
    _Column("Track", "track_id", "#{}".format),
    _Column("Start", "start_time", format_timecode),
    _Column("Duration", "duration", "{:.2f} s".format),
    _Column("Saliency", "mean_saliency", "{:.3g}".format),
)
_DURATION_COLUMN = 2


class TrackTableModel(QAbstractTableModel):
    """Presents track entries. Only the visible rows are formatted, so any number stays fast.

    Attributes:
        entries: The rows, in display order.
    """

    def __init__(self, parent: QTableView) -> None:
        """Start with no rows, for the lifetime of `parent`."""
        super().__init__(parent)
        self.entries: list[TrackEntry] = []
        self._unsorted_entries: list[TrackEntry] = []
        self._sort_field = "track_id"
        self._is_descending = False

    def set_entries(self, entries: list[TrackEntry]) -> None:
        """Replace the rows with `entries`, in the current sort order."""
        if entries == self._unsorted_entries:
            return
        self._unsorted_entries = entries
        self._sort_entries()

    def _sort_entries(self) -> None:
        self.beginResetModel()
        self.entries = sorted(
            self._unsorted_entries, key=attrgetter(self._sort_field), reverse=self._is_descending
        )
        self.endResetModel()

    @override
    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sort_field = _COLUMNS[column].field
        self._is_descending = order == Qt.SortOrder.DescendingOrder
        self._sort_entries()

    @override
    def rowCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return len(self.entries)

    @override
    def columnCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return len(_COLUMNS)

    @override
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return _COLUMNS[section].title
        return None

    @override
    def data(self, index: QModelIndex, role: int = 0) -> Any:
        entry = self.entries[index.row()]
        column = _COLUMNS[index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            return column.format_value(getattr(entry, column.field))
        if role == Qt.ItemDataRole.TextAlignmentRole and index.column() > 0:
            return int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        if role == Qt.ItemDataRole.DecorationRole and index.column() == 0:
            pixmap = QPixmap()
            pixmap.loadFromData(entry.thumbnail.jpeg, "JPG")
            icon = QIcon(pixmap)
            # Qt would otherwise tint the thumbnail of the selected row.
            icon.addPixmap(pixmap, QIcon.Mode.Selected)
            return icon
        return None


class TrackList(QTableView):
    """Highlights the track of `selected_track`. Choosing a row selects its track and seeks to it.

    Attributes:
        table_model: The rows.
    """

    def __init__(self, selected_track: SelectedTrack) -> None:
        super().__init__()
        self._selected_track = selected_track
        self.table_model = TrackTableModel(self)
        self.setModel(self.table_model)
        self.setToolTip("The tracks that persist. Click one to go to it, or a heading to sort")
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setShowGrid(False)
        self.setWordWrap(False)
        # Qt creates a button in the corner between the headers, even while it is hidden.
        for button in self.findChildren(QAbstractButton):
            button.setToolTip(self.toolTip())
        self.setAutoScroll(False)
        self.setIconSize(QSize(_THUMBNAIL_SIDE_PIXELS, _THUMBNAIL_SIDE_PIXELS))
        self.setSortingEnabled(True)
        self.sortByColumn(_DURATION_COLUMN, Qt.SortOrder.DescendingOrder)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(_THUMBNAIL_SIDE_PIXELS + 2)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Fixed)
        id_width = self.fontMetrics().horizontalAdvance("#000000")
        header.resizeSection(0, _THUMBNAIL_SIDE_PIXELS + id_width)
        row_height = self.verticalHeader().defaultSectionSize()
        self.setFixedHeight(header.sizeHint().height() + _VISIBLE_ROW_COUNT * row_height + 2)
        self.pressed.connect(self._seek_row)
        self.table_model.modelReset.connect(self._highlight_selected_track)
        selected_track.selected.connect(self._scroll_to_selected_track)

    def _seek_row(self, index: QModelIndex) -> None:
        self._selected_track.seek_track(self.table_model.entries[index.row()].track_id)

    def _highlight_selected_track(self) -> None:
        self.clearSelection()
        track_ids = [entry.track_id for entry in self.table_model.entries]
        if self._selected_track.track_id in track_ids:
            self.selectRow(track_ids.index(self._selected_track.track_id))

    def _scroll_to_selected_track(self) -> None:
        self._highlight_selected_track()
        for index in self.selectionModel().selectedRows():
            self.scrollTo(index)

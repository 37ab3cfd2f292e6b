"""The panel that compares each region's share of the saliency with its share of the area."""

import re
import shlex
from dataclasses import replace

from PyQt5.QtCore import QSignalBlocker, Qt
from PyQt5.QtWidgets import QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem

from foveate import Result
from foveate.errors import SettingsError
from foveate.statistics import Region
from foveate_app.player.analysis.regions import RegionStore
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.panels.base import Panel
from foveate_app.window.panels.profile_option import format_profile_option
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_button, create_label, create_row_layout

_COLUMN_NAMES = ("Name", "Saliency", "Area", "Ratio", "Time", "Side")
_NAME_COLUMN = _COLUMN_NAMES.index("Name")
# The first of the three columns that `_format_shares` fills.
_SALIENCY_COLUMN = _COLUMN_NAMES.index("Saliency")
_TIME_COLUMN = _COLUMN_NAMES.index("Time")
_SIDE_COLUMN = _COLUMN_NAMES.index("Side")
# An optional number of seconds, with a decimal point or comma and an optional "s".
_SECONDS_PATTERN = r"\s*(\d+(?:[.,]\d+)?)?\s*s?\s*"
_TIME_SPAN_PATTERN = re.compile(f"{_SECONDS_PATTERN}(?:(?:-|to){_SECONDS_PATTERN})?")
_HELP_TEXT = (
    "Does a part of the image draw the eye? With a ratio above 1, it gets more of the "
    "saliency than its size explains. These figures are for the frame on screen; the "
    "report has them for the loop range or the whole file. For where people will look, choose "
    "the profile of that name. With Add region on, drag a region or its edge; a right click "
    "deletes it."
)


class RegionsPanel(Panel):
    """Lists the regions of the open sources. The user can edit their names and time spans."""

    title = "Regions"

    def __init__(
        self,
        playback: PlaybackController,
        display: DisplayController,
        model: ModelController,
        threads: ThreadManager,
        regions: RegionStore,
        actions: ActionRegistry,
    ) -> None:
        """Create the table and its controls.

        Args:
            playback: Tells whether the source has a timeline, which the Time column needs.
            display: Provides the displayed frame's results.
            model: Provides the profile, for the equivalent command-line options.
            threads: Reports an invalid edit.
            regions: Holds the regions and the report's title.
            actions: Provides the buttons' actions.
        """
        super().__init__(display)
        self._playback = playback
        self._model = model
        self._threads = threads
        self._regions = regions
        # The region of each row of `table`.
        self._listed_regions: tuple[Region, ...] = ()
        self.table = _create_table()
        self.table.itemDoubleClicked.connect(self._start_editing)
        self.table.itemChanged.connect(self._apply_edits, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]
        self.remove_button = create_button("Remove", "Remove the chosen region")
        self.remove_button.clicked.connect(self._remove_current_region)
        self.report_title_edit = QLineEdit()
        self.report_title_edit.setPlaceholderText("The report's title")
        self.report_title_edit.textChanged.connect(self._set_report_title)
        self.cli_options_label = create_label(style="muted", wrap=True)
        self.cli_options_label.setMinimumWidth(1)
        self.cli_options_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.cli_options_label.setToolTip(
            "The same model and regions for foveate analyze, as x,y,width,height"
        )
        self._arrange_widgets(actions)
        for signal in (playback.changed, display.options_changed):
            signal.connect(self._sync_from_store)
        model.changed.connect(self._update_cli_options)

    def refresh_contents(self) -> None:
        """Update the rows, and each region's shares in the displayed frame."""
        self._sync_from_store()
        with QSignalBlocker(self.table):
            for item, region in zip(self._get_row_items(), self._listed_regions, strict=True):
                texts = _format_shares(region, self._find_result(region))
                for column, text in enumerate(texts, start=_SALIENCY_COLUMN):
                    item.setText(column, text)

    def _arrange_widgets(self, actions: ActionRegistry) -> None:
        self.column_layout.addWidget(create_label(_HELP_TEXT, style="muted", wrap=True))
        self.add_row(create_button(actions["region"]), self.remove_button)
        self.add_button_row(
            actions["compare source"], actions["open regions"], actions["save regions"]
        )
        self.column_layout.addWidget(self.table)
        report_button = create_button(actions["export report"])
        self.column_layout.addLayout(
            create_row_layout(
                self.report_title_edit, report_button, stretched=self.report_title_edit
            )
        )
        self.column_layout.addWidget(self.cli_options_label)

    def describe_side(self) -> str:
        """Return which side the table describes. Of two files, it has a column for the side."""
        return "Both sides" if len(self._regions.source_ids) > 1 else super().describe_side()

    def _find_result(self, region: Region) -> Result | None:
        """Return the result of the first displayed pane that shows the source of `region`."""
        rendered_frame = self.display.rendered_frame
        panes = rendered_frame.panes if rendered_frame else ()
        return next((pane.result for pane in panes if pane.source_id == region.source), None)

    def _sync_from_store(self) -> None:
        """Update everything that depends on the regions but not on the frame."""
        regions = self._regions.active_regions
        has_two_sources = len(self._regions.source_ids) > 1
        self.remove_button.setEnabled(bool(regions))
        if self.report_title_edit.text() != self._regions.report_title:
            self.report_title_edit.setText(self._regions.report_title)
        self.table.setColumnHidden(_TIME_COLUMN, self._playback.playhead is None)
        self.table.setColumnHidden(_SIDE_COLUMN, not has_two_sources)
        if regions == self._listed_regions:
            return
        self._update_cli_options()
        with QSignalBlocker(self.table):
            if len(regions) != len(self._listed_regions):
                self._recreate_rows(len(regions))
            self._listed_regions = regions
            self._write_region_fields()

    def _update_cli_options(self) -> None:
        regions = self._regions.active_regions
        has_two_sources = len(self._regions.source_ids) > 1
        # Unlike a table of regions, the --region option cannot state a source or a time span.
        if not regions or has_two_sources or any(region.time_range_text for region in regions):
            self.cli_options_label.clear()
            return
        options = [format_profile_option(self._model), *map(_format_cli_option, regions)]
        self.cli_options_label.setText("\n".join(options))

    def _recreate_rows(self, row_count: int) -> None:
        """Replace the rows with `row_count` empty ones, and make the last one current."""
        self.table.clear()
        for _ in range(row_count):
            item = QTreeWidgetItem(self.table)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.table.setCurrentItem(item)

    def _write_region_fields(self) -> None:
        for item, region in zip(self._get_row_items(), self._listed_regions, strict=True):
            is_on_primary_source = region.source in self._regions.source_ids[:1]
            item.setText(_NAME_COLUMN, region.name)
            item.setText(_TIME_COLUMN, _format_time_span(region))
            item.setText(_SIDE_COLUMN, "left" if is_on_primary_source else "right")

    def _get_row_items(self) -> list[QTreeWidgetItem]:
        return self.table.findItems("", Qt.MatchFlag.MatchContains)

    def _start_editing(self, item: QTreeWidgetItem, column: int) -> None:
        """Edit the time span of `item` if that is the clicked `column`, and otherwise its name."""
        self.table.editItem(item, _TIME_COLUMN if column == _TIME_COLUMN else _NAME_COLUMN)

    def _apply_edits(self) -> None:
        """Store each edited name or time span. An invalid edit is reported and reverted."""
        # Read all rows first, since each change to the store rewrites them.
        row_texts = [
            (item.text(_NAME_COLUMN).strip(), item.text(_TIME_COLUMN))
            for item in self._get_row_items()
        ]
        for region, (name, span_text) in zip(self._listed_regions, row_texts, strict=True):
            with self._threads.catch_errors():
                if name != region.name:
                    self._regions.rename_region(region, name)
                elif span_text != _format_time_span(region):
                    start, end = _parse_time_span(span_text)
                    self._regions.replace_region(region, replace(region, start=start, end=end))
        with QSignalBlocker(self.table):
            self._write_region_fields()

    def _remove_current_region(self) -> None:
        if self._listed_regions:
            region = self._listed_regions[self.table.currentIndex().row()]
            self._regions.replace_region(region, None)

    def _set_report_title(self, title: str) -> None:
        self._regions.report_title = title


def _create_table() -> QTreeWidget:
    table = QTreeWidget()
    table.setHeaderLabels(_COLUMN_NAMES)
    table.setRootIsDecorated(False)
    table.setToolTip("Double-click a name or a time to change it. A time is seconds: 6-9.5")
    table.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
    header = table.header()
    header.setStretchLastSection(False)
    header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    header.setSectionResizeMode(_NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
    return table


def _format_shares(region: Region, result: Result | None) -> tuple[str, str, str]:
    """Return the Saliency, Area and Ratio fields; empty if `region` is not active in `result`."""
    if not result or not region.is_active_at(result.time):
        return "", "", ""
    saliency_share = region.compute_saliency_share(result)
    area_share = region.compute_area_share(result.size)
    ratio_text = f"{saliency_share / area_share:.2f}" if area_share else ""
    return f"{saliency_share:.1%}", f"{area_share:.1%}", ratio_text


def _format_cli_option(region: Region) -> str:
    """Return the shell-quoted option that passes `region` to `foveate analyze`."""
    coordinates = ",".join(f"{value:g}" for value in region.rectangle)
    return shlex.join(["--region", f"{region.name}={coordinates}"])


def _format_time_span(region: Region) -> str:
    """Return text such as "6-9.5" or "6-", or "" if `region` is always active."""
    if not region.time_range_text:
        return ""
    end_text = "" if region.end is None else f"{region.end:g}"
    return f"{region.start:g}-{end_text}"


def _parse_time_span(text: str) -> tuple[float, float | None]:
    """Return the start and end of `text` in seconds. If omitted, they are 0 and None."""
    match = _TIME_SPAN_PATTERN.fullmatch(text)
    if match is None:
        raise SettingsError(f"A time span is seconds, as in 6-9.5, or 6- to the end; not {text!r}")
    start_text, end_text = match.groups()
    start = float(start_text.replace(",", ".")) if start_text else 0.0
    end = float(end_text.replace(",", ".")) if end_text else None
    return start, end

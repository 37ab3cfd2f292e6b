"""The user's regions: named rectangles whose share of the saliency is measured.

Each belongs to one source, and is retained while another source is open.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foveate.errors import SettingsError
from foveate.export import (
    group_regions_by_source,
    read_regions,
    shorten_source_names,
    write_regions,
)
from foveate.settings import Rectangle
from foveate.statistics import Region


class RegionStore:
    """Holds the regions of all sources. The `source` of each is a `SourceFactory.source_id`.

    Attributes:
        all_regions: The regions of every source that has been open.
        report_title: The title for an exported report.
        source_ids: The open sources: one, or two during a comparison.
        has_unsaved_changes: Whether there are regions that differ from the table on disk.
    """

    def __init__(self, on_change: Callable[[tuple[Region, ...]], None]) -> None:
        """Call `on_change` with `active_regions` whenever they may have changed."""
        self.all_regions: list[Region] = []
        self.report_title = ""
        self.source_ids: list[str] = []
        self.has_unsaved_changes = False
        # Rows of the loaded table that name a source which has not been open yet, or no source.
        self._unassigned_rows: list[Region] = []
        self._on_change = on_change

    @property
    def active_regions(self) -> tuple[Region, ...]:
        """The regions of the open sources."""
        return tuple(region for region in self.all_regions if region.source in self.source_ids)

    def get_source_regions(self, source_id: str) -> list[Region]:
        """Return the regions of the source with this `source_id`."""
        return [region for region in self.all_regions if region.source == source_id]

    def set_active_sources(self, source_ids: Iterable[str]) -> None:
        """Make `source_ids` the open sources.

        A source without regions gets its rows of the loaded table. If a comparison source still
        has none, it gets a copy of the primary source's regions.
        """
        self.source_ids = list(dict.fromkeys(source_ids))
        empty_source_ids = [
            source_id for source_id in self.source_ids if not self.get_source_regions(source_id)
        ]
        # The table need not have rows for these sources.
        with suppress(SettingsError):
            self._assign_rows(empty_source_ids, self._unassigned_rows)
        for source_id in self.source_ids[1:]:
            if not self.get_source_regions(source_id):
                self._add_copies(self.get_source_regions(self.source_ids[0]), source_id)
        self._on_change(self.active_regions)

    def add_region(self, rectangle: Rectangle) -> None:
        """Add `rectangle`, in frame pixels, to each open source under the first unused name."""
        used_names = {region.name for region in self.active_regions}
        suffix = 1
        while f"Region {suffix}" in used_names:
            suffix += 1
        new_regions = [
            Region(f"Region {suffix}", *rectangle, source_id) for source_id in self.source_ids
        ]
        self._set_regions(self.all_regions + new_regions)

    def replace_region(self, old_region: Region, new_region: Region | None) -> None:
        """Replace `old_region` with `new_region`, or delete it if `new_region` is None."""
        regions = [new_region if region == old_region else region for region in self.all_regions]
        self._set_regions([region for region in regions if region is not None])

    def rename_region(self, region: Region, name: str) -> None:
        """Rename `region` to `name`, and also the region of the same name in the other source.

        Does nothing if `name` is empty or is in use in the source of `region`. The other source's
        region is skipped if `name` is in use there.
        """
        conflicting_ids = {other.source for other in self.active_regions if other.name == name}
        renamable_ids = set(self.source_ids) - conflicting_ids
        if not name or region.source not in renamable_ids:
            return
        regions = list(self.all_regions)
        for index, other in enumerate(regions):
            if other.name == region.name and other.source in renamable_ids:
                regions[index] = replace(other, name=name)
        self._set_regions(regions)

    def restore_regions(self, regions: Sequence[Region], *, is_saved: bool) -> None:
        """Replace the regions of the primary source, and of any other that `regions` names.

        `is_saved` says whether `regions` are in a file that the user saved.
        """
        replaced_ids = {self.source_ids[0], *(region.source for region in regions)}
        other_regions = [region for region in self.all_regions if region.source not in replaced_ids]
        self.all_regions = [*other_regions, *regions]
        if regions and not is_saved:
            self.has_unsaved_changes = True
        elif not other_regions:
            self.has_unsaved_changes = False
        self._on_change(self.active_regions)

    def load_table(self, path: Path) -> None:
        """Replace all regions with those of the CSV file at `path`.

        Raises:
            SettingsError: The table matches no open source. Nothing has been changed.
        """
        rows = read_regions(path)
        # Called only to raise before the current regions are discarded.
        group_regions_by_source(rows, self.source_ids)
        self.all_regions = []
        self.has_unsaved_changes = False
        self._assign_rows(self.source_ids, rows)
        self._on_change(self.active_regions)

    def save_table(self, path: Path) -> None:
        """Write all regions to the CSV file at `path`, with the loaded rows of unopened sources."""
        source_ids = list(dict.fromkeys(region.source or "" for region in self.all_regions))
        short_name_by_id = dict(zip(source_ids, shorten_source_names(source_ids), strict=True))
        rows = [
            replace(region, source=short_name_by_id[region.source or ""])
            for region in self.all_regions
        ]
        rows += [row for row in self._unassigned_rows if row.source]
        write_regions(path, rows)
        self.has_unsaved_changes = False

    def _assign_rows(self, source_ids: list[str], rows: list[Region]) -> None:
        """Give each of `source_ids` the `rows` that apply to it, and retain the remaining rows."""
        if not source_ids:
            return
        assigned_rows: set[Region] = set()
        row_groups = group_regions_by_source(rows, source_ids)
        for source_id, source_rows in zip(source_ids, row_groups, strict=True):
            self._add_copies(source_rows, source_id)
            # A row that names no source applies to later sources too.
            assigned_rows.update(row for row in source_rows if row.source)
        self._unassigned_rows = [row for row in rows if row not in assigned_rows]

    def _add_copies(self, regions: Iterable[Region], source_id: str) -> None:
        self.all_regions += [replace(region, source=source_id) for region in regions]

    def _set_regions(self, regions: list[Region]) -> None:
        """Store `regions` as an edit by the user."""
        if regions != self.all_regions:
            self.all_regions = regions
            self.has_unsaved_changes = bool(regions)
            self._on_change(self.active_regions)

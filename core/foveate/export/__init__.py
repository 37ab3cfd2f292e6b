"""Writes results to files: tables, maps, the overlay and the report. `Export` drives them all."""

lazy from foveate.export.exporter import Export
lazy from foveate.export.outputs import MAP_FORMATS, Outcome, Outputs
lazy from foveate.export.region_table import group_regions_by_source, read_regions, write_regions
lazy from foveate.export.source_writer import SourceWriter
lazy from foveate.io.path_matching import shorten_source_names

__all__ = [
    "MAP_FORMATS",
    "Export",
    "Outcome",
    "Outputs",
    "SourceWriter",
    "group_regions_by_source",
    "read_regions",
    "shorten_source_names",
    "write_regions",
]

"""Writes a `Project` as JSON."""

import json
import os
from pathlib import Path
from typing import Any

import msgspec

from foveate.errors import OutputError
from foveate.io.atomic import atomic_write
from foveate.profile import Profile, serialize_profile
from foveate.settings import BUILT_IN_PROFILES
from foveate_app.player.inference.marks import MarkRecord
from foveate_app.player.playback.file_reference import FileReference
from foveate_app.player.project.project import Project
from foveate_app.player.project.schema import (
    MAX_PROJECT_BYTES,
    PROJECT_FORMAT,
    PROJECT_FORMAT_VERSION,
    MarkSchema,
    ProjectSchema,
    RegionSchema,
    SourceSchema,
)


def write_project(project: Project, path: Path) -> None:
    """Write `project` to `path`, whole or not at all. Raises `OutputError` if that fails."""
    schema = _build_schema(project, path.absolute().parent)
    # Unlike msgspec, json can write the surrogates of a file name that is not UTF-8.
    content = (json.dumps(msgspec.to_builtins(schema), indent=2) + "\n").encode()
    if len(content) > MAX_PROJECT_BYTES:
        raise OutputError(
            f"Cannot write {path}: the project has {len(content):,} bytes, and the limit is "
            f"{MAX_PROJECT_BYTES:,}"
        )
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(content)


def _build_schema(project: Project, directory: Path) -> ProjectSchema:
    model = project.model
    displayed_files = list(filter(None, (project.source, project.comparison)))
    marked_files = [mark.source for mark in model.marks if isinstance(mark.source, FileReference)]
    references = list(dict.fromkeys(displayed_files + marked_files))
    displayed_paths = [str(reference.path) for reference in displayed_files]
    regions = [
        RegionSchema(
            region.name,
            *region.rectangle,
            start=region.start,
            end=region.end,
            source=displayed_paths.index(region.source or displayed_paths[0]),
        )
        for region in project.regions
    ]
    model_name = model.profile.name
    if model_name not in BUILT_IN_PROFILES:
        model_name = _format_path(Path(model_name).expanduser(), directory)
    checkpoint = model.marks[0].checkpoint if model.marks else None
    return ProjectSchema(
        format=PROJECT_FORMAT,
        version=PROJECT_FORMAT_VERSION,
        sources=[_serialize_reference(reference, directory) for reference in references],
        comparison=references.index(project.comparison) if project.comparison else None,
        frame=project.frame_index,
        loop=project.loop_range,
        regions=regions,
        report_title=project.report_title,
        marks=[
            _serialize_mark(record, references.index(reference))
            for record, reference in zip(model.marks, marked_files, strict=True)
        ],
        model_name=model_name,
        model_inherited=model.is_inherited,
        model=_serialize_model(model.profile, directory),
        model_before_marks=_serialize_model(checkpoint, directory) if checkpoint else None,
    )


def _serialize_reference(reference: FileReference, directory: Path) -> SourceSchema:
    depth = _format_path(reference.depth_path, directory) if reference.depth_path else None
    return SourceSchema(_format_path(reference.path, directory), reference.fingerprint, depth)


def _serialize_mark(record: MarkRecord, source_index: int) -> MarkSchema:
    if record.geometry is None:
        return MarkSchema(record.frame_index, not_this=True, source=source_index)
    x, y, *size = record.coordinates
    box_size = (size[0], size[1]) if size else None
    return MarkSchema(record.frame_index, x, y, box_size, record.is_negative, source_index)


def _serialize_model(profile: Profile, directory: Path) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(serialize_profile(profile, directory))
    return document


def _format_path(path: Path, directory: Path) -> str:
    """Return `path` relative to `directory`, with forward slashes."""
    try:
        return Path(os.path.relpath(path, directory)).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return path.absolute().as_posix()

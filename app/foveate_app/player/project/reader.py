"""Reads and validates a project file. No source is opened."""

import os
from pathlib import Path

import msgspec

from foveate import NotThis
from foveate.errors import ProfileError, ProjectError, SettingsError
from foveate.io.json_document import DocumentFormat
from foveate.profile import parse_profile
from foveate.settings import BUILT_IN_PROFILES
from foveate.statistics import Region
from foveate.statistics.regions import validate_unique_names
from foveate_app.player.inference.marks import MarkGeometry, MarkRecord, NegativeExample
from foveate_app.player.playback.file_reference import FileReference, is_local_source
from foveate_app.player.project.project import Project, ProjectModel
from foveate_app.player.project.schema import (
    MAX_PROJECT_BYTES,
    PROJECT_FORMAT,
    PROJECT_FORMAT_VERSION,
    MarkSchema,
    ProjectSchema,
)

_FORMAT = DocumentFormat(
    "project", PROJECT_FORMAT, PROJECT_FORMAT_VERSION, MAX_PROJECT_BYTES, ProjectError
)


def read_project(path: Path) -> Project:
    """Return the project in the file at `path`. Its sources need not exist.

    Raises:
        ProjectError: The file is unreadable, damaged, or of a later format version.
    """
    if not os.path.isfile(path):  # noqa: PTH113  Reading a pipe would block.
        raise ProjectError(f"There is no project file {path}")
    document = _FORMAT.validate_header(_FORMAT.read_document(path), path)
    try:
        return _convert_schema(msgspec.convert(document, ProjectSchema), path)
    except (msgspec.ValidationError, SettingsError, ProfileError) as error:
        raise ProjectError(f"The project {path} is damaged. {error}") from None


def check_project_sources(project: Project, path: Path) -> None:
    """Raise `ProjectError` unless the files that `project`, read from `path`, displays exist."""
    for reference in filter(None, (project.source, project.comparison)):
        for source_path in filter(None, (reference.path, reference.depth_path)):
            if not is_local_source(source_path):
                raise ProjectError(
                    f"The project {path.name} needs {source_path}, which is missing. Put "
                    f"{source_path.name} there, or in the project's directory."
                )


def _convert_schema(stored: ProjectSchema, path: Path) -> Project:
    directory = path.absolute().parent
    references = [
        FileReference(
            _resolve_path(source.path, directory),
            source.fingerprint,
            _resolve_path(source.depth, directory) if source.depth else None,
        )
        for source in stored.sources
    ]
    comparison = None
    if stored.comparison is not None:
        comparison = _get_reference(references, stored.comparison)
    return Project(
        source=references[0],
        model=_convert_model(stored, references, path),
        frame_index=stored.frame,
        loop_range=stored.loop,
        regions=_convert_regions(stored, references),
        report_title=stored.report_title,
        comparison=comparison,
    )


def _convert_regions(stored: ProjectSchema, references: list[FileReference]) -> tuple[Region, ...]:
    regions = []
    for stored_region in stored.regions:
        if stored_region.source not in (0, stored.comparison):
            raise SettingsError(
                f"Region {stored_region.name!r} has source={stored_region.source}; expected 0, or "
                "the value of comparison"
            )
        fields = msgspec.structs.asdict(stored_region)
        fields["source"] = str(references[stored_region.source].path)
        regions.append(Region(**fields))
    for reference in references:
        validate_unique_names(region for region in regions if region.source == str(reference.path))
    return tuple(regions)


def _convert_model(
    stored: ProjectSchema, references: list[FileReference], path: Path
) -> ProjectModel:
    name = stored.model_name
    if name not in BUILT_IN_PROFILES:
        name = str(_resolve_path(name, path.absolute().parent))
    profile = parse_profile(stored.model, name, path)
    records = [
        MarkRecord(_get_reference(references, mark.source), mark.frame, _convert_mark(mark))
        for mark in stored.marks
    ]
    if records:
        if stored.model_before_marks is None:
            raise SettingsError("It has marks, but no model_before_marks")
        checkpoint = parse_profile(stored.model_before_marks, name, path)
        records[0] = records[0]._replace(checkpoint=checkpoint)
    return ProjectModel(profile, tuple(records), stored.model_inherited)


def _convert_mark(mark: MarkSchema) -> MarkGeometry | NegativeExample:
    if mark.not_this and (mark.x, mark.y, mark.size) == (None, None, None):
        return NegativeExample()
    if mark.x is None or mark.y is None:
        raise SettingsError(f"The mark on frame {mark.frame} needs both x and y")
    if mark.not_this:
        return NotThis(mark.x, mark.y, *(mark.size or ()))
    return (mark.x, mark.y, *mark.size) if mark.size else (mark.x, mark.y)


def _get_reference(references: list[FileReference], index: int) -> FileReference:
    if index >= len(references):
        raise SettingsError(f"The source index {index} must be below {len(references)}")
    return references[index]


def _resolve_path(stored_path: str, directory: Path) -> Path:
    """Return `stored_path` as an absolute path, so that it is never read as a URL.

    If nothing is there, but `directory` has an entry of the same name, return that entry.
    """
    if "\0" in stored_path:
        raise SettingsError(f"The path {stored_path!r} contains a null character")
    path = Path(os.path.normpath(directory / stored_path))
    adjacent_path = directory / path.name
    if not os.path.lexists(path) and os.path.lexists(adjacent_path):
        return adjacent_path
    return path

"""The JSON structure of a project file. docs/profiles.md describes each key."""

from typing import Annotated, Any, Final, Literal

from msgspec import Meta, Struct

PROJECT_FORMAT = "foveate-project"
PROJECT_FORMAT_VERSION: Final = 1
# Several times the size of two taught profiles and thousands of marks.
MAX_PROJECT_BYTES = 8_000_000

# The upper limit keeps a frame index within the 32-bit integers of Qt.
type _Index = Annotated[int, Meta(ge=0, le=2**31 - 1)]
type _Coordinate = Annotated[float, Meta(ge=-1e6, le=1e6)]
type _Length = Annotated[float, Meta(gt=0, le=1e6)]


class _Schema(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The options that every object of the file shares."""


class SourceSchema(_Schema):
    """A `FileReference`, with paths relative to the project file."""

    path: str
    fingerprint: str
    depth: str | None = None


class RegionSchema(_Schema):
    """A `Region`. `source` is an index into `ProjectSchema.sources`."""

    name: str
    x: float
    y: float
    width: float
    height: float
    start: float = 0.0
    end: float | None = None
    source: _Index = 0


class MarkSchema(_Schema):
    """A `MarkRecord`. `source` is an index into `ProjectSchema.sources`, and `size` is a box's.

    A negative example has `not_this`, and neither a position nor a size.
    """

    frame: _Index
    x: _Coordinate | None = None
    y: _Coordinate | None = None
    size: tuple[_Length, _Length] | None = None
    not_this: bool = False
    source: _Index = 0


class ProjectSchema(_Schema, kw_only=True):
    """A `Project`. The first of `sources` is the one to open, and `comparison` indexes another."""

    format: str
    version: Literal[1]
    sources: Annotated[list[SourceSchema], Meta(min_length=1)]
    comparison: _Index | None = None
    frame: _Index = 0
    loop: tuple[_Index, _Index] | None = None
    regions: list[RegionSchema] = []
    report_title: str = ""
    marks: list[MarkSchema] = []
    model_name: str
    model_inherited: bool = False
    model: dict[str, Any]
    model_before_marks: dict[str, Any] | None = None

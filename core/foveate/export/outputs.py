"""The configuration of an export, its file names and validation, and the outcome of each output.

Command-line help imports this module, so it must not import NumPy or OpenCV.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal, Self

from foveate.errors import OutputError
from foveate.io.output_paths import validate_output_paths
from foveate.io.output_suffixes import OUTPUT_IMAGE_SUFFIXES, OUTPUT_VIDEO_SUFFIXES, TABLE_SUFFIXES
from foveate.io.paths import PathLike
from foveate.overlay import OverlayStyle, validate_style

# A dataclass would resolve a lazy import in a field's annotation at once, and so import NumPy.
if TYPE_CHECKING:
    from foveate.statistics import Region

type MapFormat = Literal["both", "png", "npy"]

MAP_FORMATS = ("both", "png", "npy")
_MOT_SUFFIXES = (".txt", ".csv")
_REPORT_SUFFIXES = (".html", ".htm")
# A source's name is truncated to this length in the names of its output files.
_MAX_STEM_CHARACTERS = 50
# Characters that Windows does not allow in a file name.
_RESERVED_CHARACTERS = re.compile(r'[\x00-\x1f<>:"/\\|?*]+')


@dataclass(frozen=True, slots=True, kw_only=True)
class Outputs(OverlayStyle):
    """The options of an `Export`: its output paths and their style. A path of None is skipped.

    The fields of `OverlayStyle` are keywords too. docs/outputs.md describes the files.

    Attributes:
        spots: A table with a row per spot per frame.
        tracks: A table with a row per track.
        frames: A table with a row per frame.
        mot: A MOTChallenge file of each source's persistent tracks.
        maps: A directory for the saliency and cue maps.
        overlay: A video or an image of each source with its overlay.
        report: An HTML page.
        boxes: Whether the spots table has each spot's box.
        map_format: One of `MAP_FORMATS`.
        regions: The regions to measure and to draw.
        title: The report's heading; by default, it names the sources.
        caption: A line of text at the top of the overlay; by default, none.
        overwrite: Whether existing files may be replaced.
    """

    spots: PathLike | None = None
    tracks: PathLike | None = None
    frames: PathLike | None = None
    mot: PathLike | None = None
    maps: PathLike | None = None
    overlay: PathLike | None = None
    report: PathLike | None = None
    boxes: bool = False
    map_format: MapFormat = "both"
    regions: Sequence[Region] = ()
    title: str = ""
    caption: str = ""
    overwrite: bool = False

    @property
    def table_paths(self) -> dict[str, Path]:
        """The path of each requested table, by the name "spots", "tracks" or "frames"."""
        paths = {"spots": self.spots, "tracks": self.tracks, "frames": self.frames}
        return {table_name: Path(path) for table_name, path in paths.items() if path is not None}

    def build_overlay_paths(self, stems: Sequence[str]) -> list[Path]:
        """Return each source's overlay path. If there are several `stems`, each is appended."""
        return _build_source_paths(self.overlay, stems)

    def build_mot_paths(self, stems: Sequence[str]) -> list[Path]:
        """Return each source's MOT path. If there are several `stems`, each is appended."""
        return _build_source_paths(self.mot, stems)

    def validate_options(self, stems: Sequence[str], input_paths: Iterable[PathLike]) -> None:
        """Raise a FoveateError if an option is invalid, or an output cannot be written safely.

        `stems` are the sources' file stems, and no output may replace one of `input_paths`.
        """
        validate_style(self.view, self.mark_scale, self.opacity)
        if self.map_format not in MAP_FORMATS:
            choices = ", ".join(MAP_FORMATS)
            raise OutputError(f"There is no map format {self.map_format!r}; choose from {choices}")
        for table_name, path in self.table_paths.items():
            if not (path.is_char_device() or path.is_fifo()):
                _validate_suffix(path, f"{table_name} table", TABLE_SUFFIXES)
        _validate_suffix(self.overlay, "overlay", OUTPUT_VIDEO_SUFFIXES + OUTPUT_IMAGE_SUFFIXES)
        if self.boxes and self.spots is None:
            raise OutputError("boxes adds columns to the spots table, but spots has no path")
        _validate_suffix(self.mot, "MOT file", _MOT_SUFFIXES)
        _validate_suffix(self.report, "report", _REPORT_SUFFIXES)
        file_paths = [*self.table_paths.values(), self.report, *self.build_overlay_paths(stems)]
        file_paths += self.build_mot_paths(stems)
        validate_output_paths(
            file_paths, directories=[self.maps], inputs=input_paths, overwrite=self.overwrite
        )


@dataclass(frozen=True, slots=True)
class Outcome:
    """The state of the output at `path`. A partial file is valid, and has the frames processed."""

    path: Path
    state: Literal["complete", "partial", "none"]

    @classmethod
    def from_write_status(cls, path: Path, is_written: bool, is_complete: bool) -> Self:
        """Return the outcome of `path`; `is_complete` matters only if `is_written`."""
        if not is_written:
            return cls(path, "none")
        return cls(path, "complete" if is_complete else "partial")

    def __str__(self) -> str:
        if self.state == "complete":
            return f"Wrote {self.path}"
        if self.state == "partial":
            return f"Wrote {self.path} in part: it is valid as far as the work got"
        if self.path.exists():
            return f"Did not write {self.path}; the older one is untouched"
        return f"Did not write {self.path}"


def make_unique_stems(source_names: Iterable[str]) -> list[str]:
    """Return a file stem for each of `source_names`, valid on any system and unique in any case."""
    stems_by_casefold: dict[str, str] = {}
    counters: dict[str, Iterator[int]] = {}
    for source_name in source_names:
        sanitized = _RESERVED_CHARACTERS.sub("_", PurePath(source_name).stem)
        base_stem = sanitized[:_MAX_STEM_CHARACTERS].strip(" .") or "source"
        stem = base_stem
        while stem.casefold() in stems_by_casefold:
            counter = counters.setdefault(base_stem, itertools.count(2))
            stem = f"{base_stem}-{next(counter)}"
        stems_by_casefold[stem.casefold()] = stem
    return list(stems_by_casefold.values())


def format_frame_stem(frame_index: int) -> str:
    """Return the file stem of `frame_index`, padded with zeros so that the files sort in order."""
    return f"{frame_index:06d}"


def _build_source_paths(path: PathLike | None, stems: Sequence[str]) -> list[Path]:
    if path is None:
        return []
    path = Path(path)
    if len(stems) == 1:
        return [path]
    return [path.with_stem(f"{path.stem}-{stem}") for stem in stems]


def _validate_suffix(path: PathLike | None, output_name: str, suffixes: Sequence[str]) -> None:
    if path is not None and Path(path).suffix.lower() not in suffixes:
        choices = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise OutputError(
            f"The name of the {output_name} must end in {choices}, and {path} does not"
        )

"""`Project`: everything that is restored when the user resumes work on a source."""

from dataclasses import dataclass

from foveate.profile import Profile
from foveate.statistics import Region
from foveate_app.player.inference.marks import MarkRecord
from foveate_app.player.playback.file_reference import FileReference


@dataclass(frozen=True)
class ProjectModel:
    """The model of a project.

    Attributes:
        profile: The settings, the ignored areas, and all that was learned.
        marks: The latest marks that taught `profile`, oldest first. All are on files.
        is_inherited: Whether the user never changed the model while this source was open.
    """

    profile: Profile
    marks: tuple[MarkRecord, ...] = ()
    is_inherited: bool = False


@dataclass(frozen=True)
class Project:
    """The user's work on one source. It holds no frame, URL or camera.

    Attributes:
        source: The source.
        model: The model and its marks.
        frame_index: The displayed frame.
        loop_range: The first and last frame index of the loop, or None for the whole source.
        regions: The regions. The `source` of each is the path of `source` or `comparison`.
        report_title: The title for an exported report.
        comparison: The file that is displayed beside `source`, or None.
    """

    source: FileReference
    model: ProjectModel
    frame_index: int = 0
    loop_range: tuple[int, int] | None = None
    regions: tuple[Region, ...] = ()
    report_title: str = ""
    comparison: FileReference | None = None

    @property
    def has_edits(self) -> bool:
        """Whether the user did more than view the source."""
        return bool(self.regions or self.loop_range or not self.model.is_inherited)

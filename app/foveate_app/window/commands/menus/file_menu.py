"""The commands of the File menu."""

from collections.abc import Callable
from functools import partial

from foveate.stimuli import GALLERY
from foveate_app.player.analysis.regions import RegionStore
from foveate_app.player.playback.controller import PlaybackController
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.recorder import RecordingController
from foveate_app.window.commands.export import ExportCommands
from foveate_app.window.commands.inspect import InspectCommands
from foveate_app.window.commands.open import OpenCommands
from foveate_app.window.commands.project import ProjectCommands
from foveate_app.window.commands.region_files import RegionFileCommands
from foveate_app.window.widgets.actions import Command, MenuSpec


def build_file_menu(
    sources: SourceManager,
    playback: PlaybackController,
    display: DisplayController,
    recording: RecordingController,
    regions: RegionStore,
    open_commands: OpenCommands,
    export_commands: ExportCommands,
    inspect_commands: InspectCommands,
    region_file_commands: RegionFileCommands,
    project_commands: ProjectCommands,
    close_window: Callable[[], object],
) -> MenuSpec:
    """Return the File menu, which opens sources and writes outputs.

    Args:
        sources: Opens the built-in sources, and tells whether the current one is live.
        playback: Tells whether the source has a timeline.
        display: Tells whether a frame is displayed.
        recording: Tells whether a recording is running.
        regions: Tells whether there are regions to save.
        open_commands: Opens files, URLs and cameras.
        export_commands: Exports and records.
        inspect_commands: Saves a snapshot.
        region_file_commands: Loads and saves regions.
        project_commands: Saves a project, starts afresh and exports the marks.
        close_window: Handles Quit.
    """
    # Enabled while a frame is displayed.
    create_frame_command = partial(Command, is_enabled=lambda: display.rendered_frame)
    # Enabled while a frame of a source that is not live is displayed.
    create_file_command = partial(
        Command, is_enabled=lambda: display.rendered_frame and not sources.is_live
    )

    return MenuSpec(
        "&File",
        Command(
            "open",
            "Open a video, image or project…",
            open_commands.prompt_open_file,
            shortcut="Ctrl+O",
            button_text="Open",
        ),
        Command(
            "open directory", "Open a directory of frames…", open_commands.prompt_open_directory
        ),
        Command("open url", "Open a URL…", open_commands.prompt_open_url, shortcut="Ctrl+U"),
        create_file_command("open depth", "Open depth…", open_commands.prompt_open_depth_file),
        create_file_command(
            "open depth directory",
            "Open a directory of depth maps…",
            open_commands.prompt_open_depth_directory,
        ),
        create_file_command(
            "compare source",
            "Compare with another file…",
            open_commands.prompt_open_comparison_source,
            button_text="Another file…",
        ),
        create_frame_command(
            "open regions",
            "Open regions…",
            region_file_commands.prompt_load_regions,
            button_text="Open…",
        ),
        Command(
            "save regions",
            "Save regions…",
            region_file_commands.prompt_save_regions,
            button_text="Save…",
            is_enabled=lambda: regions.all_regions,
        ),
        open_commands.recent_menu,
        _build_gallery_menu(sources),
        None,
        Command(
            "save project",
            "Save project…",
            project_commands.prompt_save_project,
            shortcut="Ctrl+Shift+S",
            is_enabled=project_commands.has_file_source,
        ),
        Command(
            "start afresh",
            "Start afresh",
            project_commands.start_afresh,
            is_enabled=project_commands.has_file_source,
        ),
        None,
        Command("camera", "Use camera", open_commands.open_camera, shortcut="K"),
        Command("choose camera", "Choose a camera…", open_commands.prompt_open_camera),
        None,
        create_frame_command(
            "snapshot",
            "Save a snapshot…",
            inspect_commands.save_snapshot,
            shortcut="S",
            button_text="Snapshot",
        ),
        create_file_command(
            "export spots", "Export the spots table…", export_commands.export_spots
        ),
        create_file_command(
            "export boxes", "Export the spots with boxes…", export_commands.export_spots_with_boxes
        ),
        Command(
            "export mot",
            "Export the tracks for MOTChallenge…",
            export_commands.export_mot_tracks,
            is_enabled=lambda: playback.playhead,
        ),
        Command(
            "export overlay",
            "Export the overlay video…",
            export_commands.export_overlay,
            is_enabled=lambda: playback.playhead,
        ),
        create_file_command(
            "export report",
            "Export a report…",
            export_commands.export_report,
            button_text="Report…",
        ),
        Command(
            "export marks",
            "Export the marks…",
            project_commands.prompt_export_marks,
            button_text="Export…",
            is_enabled=project_commands.can_export_marks,
        ),
        Command(
            "record",
            "Record…",
            export_commands.toggle_recording,
            shortcut="Ctrl+R",
            button_text="Record",
            is_checked=lambda: recording.recorder,
        ),
        None,
        Command("quit", "Quit", close_window, shortcut="Ctrl+Q"),
    )


def _build_gallery_menu(sources: SourceManager) -> MenuSpec:
    """Return the submenu of built-in sources: the generated stimuli and the demo clip."""

    def create_stimulus_command(title: str) -> Command:
        return Command(
            title,
            title,
            lambda: sources.open_source(SourceFactory.from_gallery(title)),
            tooltip="A generated image whose most salient position is known",
        )

    return MenuSpec(
        "Samples",
        *map(create_stimulus_command, GALLERY),
        None,
        Command("demo", "Demo clip", lambda: sources.open_source(SourceFactory.from_demo_clip())),
    )

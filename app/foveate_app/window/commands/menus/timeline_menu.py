"""The commands of the Timeline menu."""

from collections.abc import Callable
from functools import partial

from foveate_app.player.inspection.timeline_state import TIMELINE_ZOOM_RATIO, EventType
from foveate_app.player.player import Player
from foveate_app.window.commands.figures import FigureCommands
from foveate_app.window.widgets.actions import Command, MenuSpec


def build_timeline_menu(
    player: Player, figure_commands: FigureCommands, show_tracks: Callable[[], None]
) -> MenuSpec:
    """Return the Timeline menu, which seeks to events, zooms the plots and exports figures.

    Args:
        player: Holds the timeline, the analysis and the selected track.
        figure_commands: Exports the figures.
        show_tracks: Brings the list of tracks into view.
    """
    timeline = player.timeline

    def has_timeline() -> bool:
        return player.playback.can_seek and player.display.rendered_frame is not None

    create_command = partial(Command, is_enabled=has_timeline)

    def create_seek_commands(
        event_type: EventType, title: str, next_shortcut: str, previous_shortcut: str
    ) -> tuple[Command, Command]:
        return (
            create_command(
                f"next {event_type}",
                f"Next {title}",
                partial(timeline.seek_event, event_type, 1),
                shortcut=next_shortcut,
            ),
            create_command(
                f"previous {event_type}",
                f"Previous {title}",
                partial(timeline.seek_event, event_type, -1),
                shortcut=previous_shortcut,
            ),
        )

    return MenuSpec(
        "&Timeline",
        *create_seek_commands("peak", "peak of saliency", "J", "Shift+J"),
        *create_seek_commands("cut", "cut", "U", "Shift+U"),
        *create_seek_commands("appearance", "appearance of the target", "Y", "Shift+Y"),
        create_command("tracks", "List the tracks", show_tracks, shortcut="Shift+T"),
        None,
        create_command(
            "time zoom in",
            "Zoom the plots in",
            lambda: timeline.zoom_by(TIMELINE_ZOOM_RATIO),
            shortcut="Z",
        ),
        create_command(
            "time zoom out",
            "Zoom the plots out",
            lambda: timeline.zoom_by(1 / TIMELINE_ZOOM_RATIO),
            shortcut="Shift+Z",
        ),
        create_command("time zoom fit", "Fit the plots", timeline.reset_zoom),
        None,
        create_command("export plots", "Export the plots…", figure_commands.export_plots),
        Command(
            "export track",
            "Export the track's history…",
            figure_commands.export_track,
            button_text="Export…",
            is_enabled=lambda: player.selected_track.history,
        ),
    )

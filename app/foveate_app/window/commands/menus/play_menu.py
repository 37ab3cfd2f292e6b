"""The commands of the Play menu."""

from functools import partial

from foveate_app.player.inspection.analysis_controller import AnalysisController
from foveate_app.player.playback.controller import SKIP_SECONDS, PlaybackController
from foveate_app.player.playback.playhead import Playhead
from foveate_app.window.widgets.actions import Command, MenuSpec


def build_play_menu(playback: PlaybackController, analyser: AnalysisController) -> MenuSpec:
    """Return the Play menu, which controls the position, the speed and the loop range.

    Args:
        playback: Handles the playback commands.
        analyser: Scans the source.
    """
    # Enabled for a source with a timeline, so not for a still image or a live source.
    create_timeline_command = partial(Command, is_enabled=lambda: playback.playhead)
    # Also enabled for a live source, which pauses to show its rewind buffer.
    create_seek_command = partial(Command, is_enabled=lambda: playback.can_seek)
    return MenuSpec(
        "&Play",
        create_seek_command(
            "play",
            "Play or pause",
            lambda: playback.set_playing(not playback.is_playing),
            shortcut="Space",
        ),
        create_seek_command(
            "step back", "Step back", lambda: playback.step_frames(-1), shortcut=","
        ),
        create_seek_command(
            "step forward", "Step forward", lambda: playback.step_frames(1), shortcut="."
        ),
        create_seek_command(
            "skip back", "Skip back", lambda: playback.skip_seconds(-SKIP_SECONDS), shortcut="Left"
        ),
        create_seek_command(
            "skip forward",
            "Skip forward",
            lambda: playback.skip_seconds(SKIP_SECONDS),
            shortcut="Right",
        ),
        create_timeline_command(
            "home", "Go to the start", lambda: playback.seek_frame(0), shortcut="Home"
        ),
        None,
        create_timeline_command(
            "slower", "Slower", lambda: playback.change_speed(-1), shortcut="["
        ),
        create_timeline_command("faster", "Faster", lambda: playback.change_speed(1), shortcut="]"),
        None,
        create_timeline_command(
            "repeat",
            "Repeat",
            lambda: playback.update_playhead(Playhead.toggle_repeat),
            is_checked=lambda: playback.playhead and playback.playhead.is_repeating,
        ),
        create_timeline_command(
            "loop start",
            "Start the loop here",
            lambda: playback.update_playhead(Playhead.set_loop_start),
            shortcut="I",
            button_text="Loop from",
        ),
        create_timeline_command(
            "loop end",
            "End the loop here",
            lambda: playback.update_playhead(Playhead.set_loop_end),
            shortcut="O",
            button_text="Loop to",
        ),
        Command(
            "loop all",
            "Clear the loop range",
            lambda: playback.update_playhead(Playhead.clear_loop_range),
            button_text="Clear",
            is_enabled=lambda: playback.playhead and playback.playhead.has_loop_range,
        ),
        None,
        Command("scan", "Scan the loop range", analyser.start_scan, is_enabled=analyser.can_scan),
    )

"""The panel that splits one point's saliency by cue, feature and scale.

Below that, it lists the tracks, and shows the contributions to all spots of the loop range.
"""

from functools import partial
from typing import NamedTuple

from foveate_app.player.analysis.statistics import SourceStatistics
from foveate_app.player.analysis.track_store import TrackHistory
from foveate_app.player.player import Player
from foveate_app.player.rendering.renderer import RenderedFrame
from foveate_app.window.panels.base import Panel
from foveate_app.window.panels.track_list import TrackList
from foveate_app.window.video.annotations import AnnotationState
from foveate_app.window.video.selection import Selection, explain_selection
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_button, create_label, create_row_layout
from foveate_app.window.widgets.share_bars import ShareBar, ShareBarChart, build_bar_hierarchy
from foveate_app.window.widgets.text import format_timecode

# If the largest mean is in this range, three decimal places are readable and fit the column.
_MIN_FIXED_POINT_MEAN = 0.01
_MAX_FIXED_POINT_MEAN = 1000


class ChartSection(NamedTuple):
    """A heading, and the rows of the chart below it."""

    title: str
    bars: list[ShareBar]


class ExplanationPanel(Panel):
    """Shows a chart for the selected point or first spot, the tracks, and Tables 1 to 3."""

    title = "Why here?"
    refresh_interval_ms = 270

    def __init__(
        self, player: Player, actions: ActionRegistry, annotations: AnnotationState
    ) -> None:
        """Create the charts and the list.

        Args:
            player: Provides the displayed frame, the analysis, the loop range and a worker thread.
            actions: Provides the actions of the buttons.
            annotations: Provides the selected point.
        """
        super().__init__(player.display)
        self._player = player
        self._panel_worker = player.panel_worker
        self._annotations = annotations
        self.track_title_label = create_label(style="heading")
        self.track_list = TrackList(player.selected_track)
        self.point_title_label = create_label(style="heading")
        self.statistics_title_label = create_label(style="heading")
        self.point_chart = ShareBarChart(
            "<p>Each cue's and feature's share of the saliency here. The small charts split a "
            "feature by the size of what it sees. Click the video to choose a spot, or "
            "Shift-click for the exact point.</p>"
        )
        self.statistics_chart = ShareBarChart(
            "<p>What has made the spots of the loop range, as in Tables 1 to 3 of Hügli and Bur: "
            "each share, and the mean contribution. They start again when a setting changes.</p>"
        )
        self.column_layout.setSpacing(1)
        track_title_row = create_row_layout(
            self.track_title_label,
            create_button(actions["export track"], framed=False),
            stretched=self.track_title_label,
        )
        for label in (self.point_title_label, self.track_title_label, self.statistics_title_label):
            # A long title must not widen the panel.
            label.setMinimumWidth(1)
        self.column_layout.addWidget(self.point_title_label)
        self.column_layout.addWidget(self.point_chart)
        self.column_layout.addSpacing(4)
        self.column_layout.addLayout(track_title_row)
        self.column_layout.addWidget(self.track_list)
        self.column_layout.addSpacing(8)
        self.column_layout.addWidget(self.statistics_title_label)
        self.column_layout.addWidget(self.statistics_chart)
        self.column_layout.addSpacing(4)
        self.add_button_row(actions["tables"])
        annotations.changed.connect(self.side_changed)
        self.column_layout.addStretch()
        for signal in (
            annotations.changed,
            player.analyser.changed,
            player.selected_track.changed,
            player.playback.changed,
        ):
            signal.connect(self.request_refresh)

    def refresh_contents(self) -> None:
        """Recompute both charts in the background, or clear them if no frame is displayed."""
        rendered_frame = self.display.rendered_frame
        self._show_tracks()
        if rendered_frame is None:
            self._show_point_section(ChartSection("Nothing to explain yet", []))
            self._show_statistics_section(ChartSection("", []))
            return
        self._panel_worker.submit_task(
            partial(_build_point_section, rendered_frame, self._annotations.selection),
            self._show_point_section,
        )
        loop_range = self._player.playback.loop_range
        self._panel_worker.submit_task(
            partial(_build_statistics_section, rendered_frame.statistics, loop_range),
            self._show_statistics_section,
        )

    def describe_side(self) -> str:
        """Return which side the panel describes. Only the selected point can be on the right."""
        rendered_frame = self.display.rendered_frame
        selection = self._annotations.selection
        left_side = super().describe_side()
        if rendered_frame and left_side and selection and selection.pane_index == 1:
            return f"Point - {rendered_frame.describe_side(1)}\nTracks, tables - {left_side}"
        return left_side

    def scroll_to_tracks(self) -> None:
        """Bring the list of tracks to the top of the dock."""
        self.scroll_requested.emit(self.track_title_label.y())

    def _show_tracks(self) -> None:
        analysis = self._player.analyser.analysis
        entries = analysis.catalogue.list_entries() if analysis else []
        self.track_list.table_model.set_entries(entries)
        history = self._player.selected_track.history
        title = _describe_track(history) if history else f"Persistent tracks: {len(entries)}"
        self.track_title_label.setText(title)

    def _show_point_section(self, section: ChartSection) -> None:
        self.point_title_label.setText(section.title)
        self.point_chart.set_bars(section.bars)

    def _show_statistics_section(self, section: ChartSection) -> None:
        self.statistics_title_label.setText(section.title)
        self.statistics_chart.set_bars(section.bars)


def _describe_track(history: TrackHistory) -> str:
    start_text, end_text = (format_timecode(time) for time in history.times[[0, -1]].tolist())
    return f"Track #{history.track_id}: {start_text} to {end_text}"


def _build_point_section(
    rendered_frame: RenderedFrame, selection: Selection | None
) -> ChartSection:
    explained_point = explain_selection(rendered_frame, selection)
    if explained_point is None:
        return ChartSection("Nothing stands out in this frame", [])
    point, explanation = explained_point
    features_by_cue = rendered_frame.panes[point.pane_index].result.weights.features_by_cue
    title = f"{point.name} at {point.x:.0f}, {point.y:.0f}: saliency {explanation.saliency:.3g}"
    bars = build_bar_hierarchy(
        features_by_cue, explanation.cues, explanation.features, explanation.scales
    )
    return ChartSection(title, bars)


def _build_statistics_section(
    statistics: SourceStatistics, loop_range: tuple[int, int] | None
) -> ChartSection:
    frame_count, tables = statistics.compute_contribution_tables(loop_range)
    max_mean = max(
        (contribution.mean for table in tables.values() for contribution in table.values()),
        default=0,
    )
    bars: list[ShareBar] = []
    for table_title, table in tables.items():
        bars.append(ShareBar(table_title, note="mean"))
        for name, contribution in table.items():
            mean_text = format_mean(contribution.mean, max_mean)
            bars.append(ShareBar(name, contribution.share, note=mean_text))
    unit = "frame" if frame_count == 1 else "frames"
    scope = "of the loop range" if loop_range else "so far"
    return ChartSection(f"All spots {scope}, in {frame_count} {unit}", bars)


def format_mean(mean: float, max_mean: float) -> str:
    """Return `mean` as text, in the notation that suits `max_mean`, the largest in its chart.

    That is fixed point, except under absolute competition, whose means span many decades.
    """
    if max_mean == 0 or _MIN_FIXED_POINT_MEAN <= max_mean < _MAX_FIXED_POINT_MEAN:
        return f"{mean:.3f}"
    return f"{mean:.2g}"

"""The panel that lists a gaze table's viewers, and aligns the table with the source."""

import shlex
from functools import partial

import numpy as np
from PyQt5.QtCore import QSignalBlocker, QSize, Qt
from PyQt5.QtWidgets import QListWidget, QListWidgetItem

from foveate.evaluation import GazeTableFormat, nss, scoring_map
from foveate.evaluation.gaze.alignment import DROP_REASONS, get_stimulus_rectangle
from foveate.settings import Rectangle
from foveate_app.player.gaze.nss_series import NssSeries
from foveate_app.player.gaze.table_state import GazeTableState
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.rendering.display import DisplayController
from foveate_app.window.panels.base import Panel
from foveate_app.window.panels.profile_option import format_profile_option
from foveate_app.window.video.gaze.painting import get_viewer_colour
from foveate_app.window.widgets.actions import ActionRegistry
from foveate_app.window.widgets.factories import create_button, create_label
from foveate_app.window.widgets.setting_controls import PanelSpinBox

# The elements of the stimulus rectangle: the image's position in the table's coordinates.
_RECTANGLE_FIELDS = ("x", "y", "width", "height")
# A rectangle whose width and height are below this is in screen fractions, not in pixels.
_MAX_FRACTIONAL_SIZE = 10
# The spin boxes' increments: in seconds, in screen fractions and in pixels.
_TIME_OFFSET_STEP_SECONDS = 0.02
_FRACTION_STEP = 0.005
_PIXEL_STEP = 2
# The magnitude limit of every spin box, in its own unit. It exceeds any screen's size.
_MAX_SPIN_BOX_VALUE = 99_999
_SWATCH_PIXELS = 10


class ViewersPanel(Panel):
    """Selects viewers, edits the table's time offset and stimulus rectangle, and shows the NSS.

    NSS is the normalized scanpath saliency: the mean z-score of the saliency at the fixations.
    """

    title = "Viewers"
    refresh_interval_ms = 290

    def __init__(
        self,
        display: DisplayController,
        model: ModelController,
        actions: ActionRegistry,
        gaze_state: GazeTableState,
        nss_series: NssSeries,
    ) -> None:
        """Create the controls, which are disabled while the source has no fixations.

        Args:
            display: Provides the saliency map of the displayed frame.
            model: Provides the profile, for the equivalent command-line options.
            actions: Provides the buttons' actions.
            gaze_state: Holds the gaze table, its format and the hidden viewers.
            nss_series: Provides the NSS of every frame.
        """
        super().__init__(display)
        self._model = model
        self._gaze_state = gaze_state
        self._nss_series = nss_series
        self._viewer_names: tuple[str, ...] = ()
        self._viewer_items: list[QListWidgetItem] = []
        # The stimulus rectangle that the spin boxes show, at full precision.
        self._rectangle: Rectangle = (0, 0, 0, 0)

        self.summary_label = create_label(wrap=True)
        self.score_label = create_label(style="heading")
        self.cli_options_label = create_label(style="muted", wrap=True)
        self.cli_options_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.cli_options_label.setToolTip("The same for foveate evaluate")
        self.time_offset_spin_box = self._create_time_offset_spin_box()
        self.rectangle_spin_boxes = self._create_rectangle_spin_boxes()
        self.viewer_list = _create_viewer_list()
        self.viewer_list.itemChanged.connect(self._hide_unchecked_viewers)
        self.select_all_button = create_button("All", "Show every viewer")
        self.select_all_button.clicked.connect(lambda: gaze_state.set_hidden_viewers(frozenset()))
        self.select_none_button = create_button("None", "Hide every viewer")
        self.select_none_button.clicked.connect(
            lambda: gaze_state.set_hidden_viewers(frozenset(self._viewer_names))
        )
        self._arrange_widgets(actions)

        gaze_state.changed.connect(self._sync_from_gaze_state)
        model.changed.connect(self._update_cli_options)
        nss_series.changed.connect(self.request_refresh)
        self._sync_from_gaze_state()

    def refresh_contents(self) -> None:
        """Show the NSS of the displayed frame and its mean over the source, where they exist."""
        fixations = self._gaze_state.source_fixations
        rendered_frame = self.display.rendered_frame
        score_texts = []
        if fixations and rendered_frame:
            frame = rendered_frame.frame
            points = fixations.get_frame_fixations(frame.index).points
            if len(points):
                frame_score = nss(scoring_map(rendered_frame.result.saliency, frame.size), points)
                score_texts.append(f"{frame_score:.2f} here")
        scores = self._nss_series.scores
        if not np.isnan(scores).all():
            score_texts.append(f"{np.nanmean(scores):.2f} over the clip")
        self.score_label.setText(f"NSS {', '.join(score_texts) or '-'}")

    def _create_time_offset_spin_box(self) -> PanelSpinBox:
        spin_box = _create_spin_box("Offset ", "Seconds added to each fixation's time")
        spin_box.setSuffix(" s")
        spin_box.setDecimals(3)
        spin_box.setSingleStep(_TIME_OFFSET_STEP_SECONDS)
        spin_box.valueChanged.connect(
            lambda seconds: self._gaze_state.update_table_format(time_offset=seconds)
        )
        return spin_box

    def _create_rectangle_spin_boxes(self) -> list[PanelSpinBox]:
        tooltip = "Where the image was, in the table's coordinates"
        spin_boxes = [_create_spin_box(f"{field} ", tooltip) for field in _RECTANGLE_FIELDS]
        for index, spin_box in enumerate(spin_boxes):
            spin_box.valueChanged.connect(partial(self._set_rectangle_element, index))
        return spin_boxes

    def _arrange_widgets(self, actions: ActionRegistry) -> None:
        for label in (self.summary_label, self.score_label, self.cli_options_label):
            # A long text must not widen the panel.
            label.setMinimumWidth(1)
        self.column_layout.addWidget(self.summary_label)
        self.column_layout.addWidget(self.score_label)
        self.add_button_row(actions["gaze dots"], actions["gaze heat"], actions["gaze beside"])
        self.add_button_row(actions["worst"], actions["close gaze"])
        self.column_layout.addWidget(self.time_offset_spin_box)
        self.add_row(*self.rectangle_spin_boxes[:2])
        self.add_row(*self.rectangle_spin_boxes[2:])
        self.add_row(self.select_all_button, self.select_none_button)
        self.column_layout.addWidget(self.viewer_list, stretch=1)
        self.column_layout.addWidget(self.cli_options_label)

    def _sync_from_gaze_state(self) -> None:
        table = self._gaze_state.table
        fixations = self._gaze_state.source_fixations
        for control in (
            self.time_offset_spin_box,
            *self.rectangle_spin_boxes,
            self.select_all_button,
            self.select_none_button,
        ):
            control.setEnabled(fixations is not None)
        self._update_cli_options()
        if fixations:
            self._update_viewer_list(fixations.viewer_names, fixations.hidden_viewers)
        else:
            self._update_viewer_list((), frozenset())
        self.summary_label.setText(_format_summary(self._gaze_state))
        if table and fixations:
            table_format = self._gaze_state.table_format
            with QSignalBlocker(self.time_offset_spin_box):
                self.time_offset_spin_box.setValue(table_format.time_offset)
            self._rectangle = get_stimulus_rectangle(table, fixations.stimulus_info, table_format)
            self._update_rectangle_spin_boxes()

    def _update_rectangle_spin_boxes(self) -> None:
        """Show the stimulus rectangle, with a precision that suits its unit."""
        _, _, width, height = self._rectangle
        is_fractional = max(width, height) < _MAX_FRACTIONAL_SIZE
        step = _FRACTION_STEP if is_fractional else _PIXEL_STEP
        for field, spin_box, value in zip(
            _RECTANGLE_FIELDS, self.rectangle_spin_boxes, self._rectangle, strict=True
        ):
            with QSignalBlocker(spin_box):
                spin_box.setDecimals(3 if is_fractional else 1)
                spin_box.setSingleStep(step)
                spin_box.setMinimum(step if field in ("width", "height") else -_MAX_SPIN_BOX_VALUE)
                spin_box.setValue(value)

    def _update_cli_options(self) -> None:
        options = ""
        if fixations := self._gaze_state.source_fixations:
            format_options = _format_cli_options(self._gaze_state.table_format)
            options = f"{format_profile_option(self._model)} {format_options}".rstrip()
            if fixations.hidden_viewers:
                options += "\nThe command also scores the hidden viewers."
        self.cli_options_label.setText(options)

    def _update_viewer_list(self, names: tuple[str, ...], hidden_names: frozenset[str]) -> None:
        with QSignalBlocker(self.viewer_list):
            if names != self._viewer_names:
                self._viewer_names = names
                self.viewer_list.clear()
                self._viewer_items = [
                    QListWidgetItem(name or "(no name)", self.viewer_list) for name in names
                ]
                for index, item in enumerate(self._viewer_items):
                    item.setData(Qt.ItemDataRole.DecorationRole, get_viewer_colour(index))
            for item, name in zip(self._viewer_items, names, strict=True):
                is_hidden = name in hidden_names
                item.setCheckState(Qt.CheckState.Unchecked if is_hidden else Qt.CheckState.Checked)

    def _hide_unchecked_viewers(self) -> None:
        hidden_names = frozenset(
            name
            for name, item in zip(self._viewer_names, self._viewer_items, strict=True)
            if item.checkState() == Qt.CheckState.Unchecked
        )
        self._gaze_state.set_hidden_viewers(hidden_names)

    def _set_rectangle_element(self, index: int, value: float) -> None:
        rectangle = list(self._rectangle)
        rectangle[index] = value
        self._gaze_state.update_table_format(rectangle=tuple(rectangle), fit=False)


def _create_spin_box(prefix: str, tooltip: str) -> PanelSpinBox:
    spin_box = PanelSpinBox()
    spin_box.setPrefix(prefix)
    spin_box.setToolTip(tooltip)
    spin_box.setRange(-_MAX_SPIN_BOX_VALUE, _MAX_SPIN_BOX_VALUE)
    return spin_box


def _create_viewer_list() -> QListWidget:
    viewer_list = QListWidget()
    viewer_list.setToolTip("Whose gaze is shown and scored")
    viewer_list.setFlow(QListWidget.Flow.LeftToRight)
    viewer_list.setWrapping(True)
    viewer_list.setIconSize(QSize(_SWATCH_PIXELS, _SWATCH_PIXELS))
    viewer_list.setSpacing(2)
    viewer_list.setResizeMode(QListWidget.ResizeMode.Adjust)
    viewer_list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return viewer_list


def _format_summary(gaze_state: GazeTableState) -> str:
    """Return the table's name and its counts of aligned and dropped fixations, or a hint."""
    table = gaze_state.table
    fixations = gaze_state.source_fixations
    if not table:
        return "Open or drop a table of fixations, to see where people really looked."
    if not fixations:
        return f"{table.path.name} has no rows for this source."
    vendor_note = f" ({table.vendor_format.name})" if table.vendor_format.name else ""
    sentences = [f"{table.path.name}{vendor_note}: {len(fixations.viewer_indices)} fixations."]
    for reason, dropped_count in fixations.aligned_fixations.dropped_counts.items():
        sentences.append(f"Left out {dropped_count}: {DROP_REASONS[reason]}.")
    return " ".join(sentences)


def _format_cli_options(table_format: GazeTableFormat) -> str:
    """Return the shell-quoted options that give `foveate evaluate` the same `table_format`."""
    screen = table_format.screen
    rectangle = table_format.rectangle
    value_by_option = {
        "screen": "{}x{}".format(*screen) if screen else None,
        "rectangle": ",".join(f"{value:g}" for value in rectangle) if rectangle else None,
        "time-unit": table_format.time_unit,
        "duration-unit": table_format.duration_unit,
        "onset": None if table_format.onset is None else str(table_format.onset),
        "time-offset": f"{table_format.time_offset:g}" if table_format.time_offset else None,
    }
    return shlex.join(f"--{option}={value}" for option, value in value_by_option.items() if value)

"""The selected track, whose id is valid for every frame of the current analysis."""

from PyQt5.QtCore import QObject, pyqtSignal

from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.analysis.track_store import TrackHistory
from foveate_app.player.inspection.analysis_controller import AnalysisController
from foveate_app.player.playback.controller import PlaybackController


class SelectedTrack(QObject):
    """Holds a track's history, which grows as the analysis proceeds.

    Attributes:
        history: The selected track, or None.

    Signals:
        selected: Another track or none was selected.
        changed: `history` was replaced, for that reason or because it has grown.
    """

    selected = pyqtSignal()
    changed = pyqtSignal()

    def __init__(self, analyser: AnalysisController, playback: PlaybackController) -> None:
        """Select from the analysis of `analyser`, and seek through `playback`."""
        super().__init__()
        self.history: TrackHistory | None = None
        self._analyser = analyser
        self._playback = playback
        # The analysis in which the id of `history` is valid.
        self._analysis: SourceAnalysis | None = None
        analyser.changed.connect(self._reload_history)

    @property
    def track_id(self) -> int | None:
        """The id of the selected track, or None."""
        return self.history.track_id if self.history else None

    def select_track(self, track_id: int | None) -> None:
        """Select `track_id`. None, or an id that the analysis lacks, clears the selection."""
        if track_id != self.track_id:
            self._analysis = self._analyser.analysis
            self._load_history(track_id)

    def seek_track(self, track_id: int) -> None:
        """Select `track_id`, and pause at the frame of its thumbnail."""
        self.select_track(track_id)
        entry = self._analysis.catalogue.get_entry(track_id) if self._analysis else None
        if entry:
            self._playback.pause_at_time(entry.thumbnail.time)

    def _reload_history(self) -> None:
        if self.history:
            is_same_analysis = self._analysis is self._analyser.analysis
            self._load_history(self.track_id if is_same_analysis else None)

    def _load_history(self, track_id: int | None) -> None:
        previous_id = self.track_id
        self.history = None
        if self._analysis and track_id is not None:
            self.history = self._analysis.tracks.build_history(track_id)
        if self.track_id != previous_id:
            self.selected.emit()
        self.changed.emit()

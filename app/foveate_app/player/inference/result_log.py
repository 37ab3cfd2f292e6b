"""Connects playback to the source's analysis: stores its results, and reads the track ids."""

from foveate import Result
from foveate_app.player.analysis.source_analysis import ModelVersion, SourceAnalysis
from foveate_app.player.analysis.track_ids import TrackIdMapper, make_ids_provisional
from foveate_app.player.playback.frame_reader import FramePacket, LiveFrameReader


class ResultLog:
    """Is used by the model thread only.

    Attributes:
        model_version: The model that computes the results from now on.
    """

    def __init__(self, model_version: ModelVersion) -> None:
        """Log the results of `model_version`."""
        self.model_version = model_version
        self._id_mapper = TrackIdMapper()
        # The version and the analysis of the latest tracked result.
        self._logged_version: ModelVersion | None = None
        self._logged_analysis: SourceAnalysis | None = None
        # The latest result whose own track ids are those of the analysis.
        self._stored_result: Result | None = None

    @property
    def has_logged_current_model(self) -> bool:
        """Whether `add_result` has been called since `model_version` was replaced."""
        return self._logged_version is self.model_version

    def get_analysis(self, packet: FramePacket) -> SourceAnalysis:
        """Return the analysis of `model_version` for the source of `packet`."""
        statistics = packet.frame_reader.statistics
        statistics.set_model_version(self.model_version)
        return statistics.analysis

    def add_result(
        self,
        packet: FramePacket,
        result: Result,
        *,
        is_seek: bool,
        is_playing: bool,
        is_exact: bool,
    ) -> None:
        """Store a result of `Attention.process`.

        Args:
            packet: Its frame.
            result: The result.
            is_seek: Whether the frame does not continue the previous one.
            is_playing: Whether more frames are expected.
            is_exact: Whether no dropped frame affects the values.
        """
        analysis = self.get_analysis(packet)
        if is_seek or analysis is not self._logged_analysis:
            self._id_mapper = TrackIdMapper()
        self._logged_version = self.model_version
        self._logged_analysis = analysis
        if not analysis.is_from_playback:
            if is_exact:
                analysis.add_frame_values(result, is_cut=False)
        elif analysis.add_playback_result(
            packet.frame, result, is_seek=is_seek, is_playing=is_playing
        ):
            self._stored_result = result

    def add_untracked_result(self, packet: FramePacket, result: Result) -> None:
        """Store the `result` of `Attention.look` at `packet`, if its frame has no values yet."""
        analysis = self.get_analysis(packet)
        if not analysis.is_live and not analysis.has_frozen_scan:
            analysis.add_frame_values(result, is_cut=False)

    def buffer_live_frame(self, packet: FramePacket, result: Result) -> None:
        """If `packet` is a new frame of a live source, keep it with its `result` for rewinding."""
        reader = packet.frame_reader
        if isinstance(reader, LiveFrameReader) and packet.buffered_frame is None:
            reader.rewind_buffer.add_frame(packet.frame, result, self.model_version)

    def get_buffered_result(self, packet: FramePacket) -> Result | None:
        """Return the result that a rewound `packet` had, unless the model has changed since."""
        entry = packet.buffered_frame
        if entry is None or entry.model_version is not self.model_version:
            return None
        self._stored_result = entry.result
        return entry.result

    def relabel_results(
        self, packet: FramePacket, results: list[Result]
    ) -> tuple[list[Result], bool]:
        """Return the panes' `results` for `packet` with the track ids to display.

        The second value is whether the first pane's ids were read from the analysis.
        """
        result, *other_results = results
        analysis = self.get_analysis(packet)
        if not analysis.is_live:
            # The second pane has no analysis, so its ids would not be those of any export.
            other_results = [make_ids_provisional(other_result) for other_result in other_results]
        if result is self._stored_result:
            return [result, *other_results], packet.buffered_frame is not None
        stored_spots = analysis.tracks.get_frame_spots(result.index)
        if stored_spots is None:
            return [make_ids_provisional(result), *other_results], False
        in_view = analysis.series.get_in_view(result.index)
        result = self._id_mapper.relabel_result(result, stored_spots, in_view=in_view)
        return [result, *other_results], True

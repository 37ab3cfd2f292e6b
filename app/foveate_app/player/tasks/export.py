"""Exports the open sources, with the results that the window displays."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from foveate import Attention, Frame, Result
from foveate.export import Export, Outputs
from foveate.media import Source
from foveate_app.player.analysis.source_analysis import SourceAnalysis
from foveate_app.player.analysis.track_ids import TrackIdMapper
from foveate_app.player.background.jobs import BackgroundJob
from foveate_app.player.inference.model_state import ModelState
from foveate_app.player.playback.frame_reader import FrameReader
from foveate_app.player.tasks.runner import TimeSpan, process_with_progress


def export_sources(
    job: BackgroundJob,
    reader: FrameReader,
    attention: Attention,
    outputs: Outputs,
    time_span: TimeSpan,
) -> str:
    """Write the requested files, and return a status message. A cancelled export leaves no file.

    Args:
        job: Receives the progress.
        reader: Identifies the sources. An overlay covers only the first, whereas a table or a
            report also covers the comparison source.
        attention: The model. Each source is processed by a separate copy.
        outputs: The files to write. The `source` of each region is a `SourceFactory.source_id`.
        time_span: The frames to export. It is ignored for a still image.
    """
    factories = reader.source_factory.all_factories
    if outputs.overlay:
        factories = factories[:1]
    with ExitStack() as stack:
        sources = [stack.enter_context(factory.open()) for factory in factories]
        name_by_source_id = {
            factory.source_id: source.name
            for factory, source in zip(factories, sources, strict=True)
        }
        regions = [
            replace(region, source=name_by_source_id[region.source])
            for region in outputs.regions
            if region.source in name_by_source_id
        ]
        export = Export(
            replace(outputs, regions=regions),
            [source.name for source in sources],
            attention,
            inputs=[path for source in sources for path in source.paths],
            keep_partial=False,
        )
        with export:
            for source_index, source in enumerate(sources):
                with export.source(
                    source_index, still=source.still, rate=source.rate, sound=source.sound
                ) as writer:
                    analysis = reader.statistics.analysis if source_index == 0 else None
                    for frame, result in _process_for_export(
                        job, source, attention, time_span, analysis
                    ):
                        writer.write(frame, result)
    messages = [str(outcome) for outcome in export.outcomes]
    messages += [source.problem for source in sources if source.problem]
    return " ".join(messages)


def _process_for_export(
    job: BackgroundJob,
    source: Source,
    attention: Attention,
    time_span: TimeSpan,
    analysis: SourceAnalysis | None,
) -> Iterator[tuple[Frame, Result]]:
    """Yield the frames of `time_span`, with the results that the window displays by `analysis`."""
    frame_indices = source.get_index_range(*time_span)
    if analysis is None or source.still or not frame_indices:
        return process_with_progress(job, source, attention, time_span)
    if frame_indices.start == 0:
        if analysis.model_version.is_adaptive and analysis.initial_weights is not None:
            attention = copy.deepcopy(attention)
            attention.weights = analysis.initial_weights
        return process_with_progress(job, source, attention, time_span)
    if analysis.is_from_playback:
        return process_with_progress(job, source, attention, time_span)

    # The ids depend on all earlier frames, which are processed too unless they have been analysed.
    is_current = analysis.model_version.state == ModelState.from_attention(attention)
    if not (is_current and analysis.has_tracks(frame_indices[-1])):
        all_results = process_with_progress(job, source, attention, (0.0, time_span[1]))
        return ((frame, result) for frame, result in all_results if frame.index in frame_indices)
    mapper = TrackIdMapper()
    return (
        (frame, mapper.relabel_result(result, analysis.tracks.get_frame_spots(frame.index) or []))
        for frame, result in process_with_progress(job, source, attention, time_span)
    )

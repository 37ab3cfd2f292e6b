"""Selects what the second pane displays."""

from dataclasses import replace

from foveate import Attention
from foveate_app.player.inference.comparison import ModelComparison
from foveate_app.player.inference.controller import ModelController
from foveate_app.player.inference.worker import ModelWorker
from foveate_app.player.playback.source_factory import SourceFactory
from foveate_app.player.playback.source_manager import SourceManager


class ComparisonController:
    """Starts and ends the comparison of two models, or of two files.

    Attributes:
        model_comparison: The active model comparison. None while its cues are being downloaded.
    """

    def __init__(self, model: ModelController, worker: ModelWorker, sources: SourceManager) -> None:
        """Configure `worker` by requests through `model`, and open files through `sources`."""
        self.model_comparison: ModelComparison | None = None
        self._model = model
        self._worker = worker
        self._sources = sources
        # Unlike `model_comparison`, this stays set during a download.
        self._requested_comparison: ModelComparison | None = None

    @property
    def is_comparing(self) -> bool:
        """Whether there are two panes, of two models or of two files."""
        reader = self._sources.frame_reader
        has_second_source = reader is not None and reader.comparison_source is not None
        return self.model_comparison is not None or has_second_source

    def set_model_comparison(self, comparison: ModelComparison | None) -> None:
        """Display `comparison` once its cues are prepared. None ends the model comparison."""
        self.model_comparison = comparison
        self._requested_comparison = comparison
        runner = self._worker.comparison_runner

        def apply_comparison(attention: Attention) -> Attention | None:
            """Return the second model if its cues must be prepared first."""
            if comparison:
                variant_model = comparison.build_comparison_model(attention)
                if not self._model.are_cues_prepared(variant_model):
                    runner.model_comparison = None
                    return variant_model
            runner.model_comparison = comparison
            return None

        def prepare_and_retry(unprepared_model: Attention | None) -> None:
            if unprepared_model and self.model_comparison is comparison:
                self.model_comparison = None
                self._model.prepare_cues(
                    unprepared_model, lambda: self.set_model_comparison(self._requested_comparison)
                )

        self._model.submit_request(apply_comparison, prepare_and_retry)

    def open_comparison_source(self, comparison_factory: SourceFactory) -> None:
        """Display `comparison_factory` next to the current source, which loses its depth."""
        if reader := self._sources.frame_reader:
            self.set_model_comparison(None)
            factory = reader.source_factory.without_depth()
            self._sources.open_source(replace(factory, comparison_factory=comparison_factory))

    def close_comparison_source(self) -> None:
        """Reopen the most recently requested source without its second file, if it has one."""
        factory = self._sources.source_factory
        if factory and factory.comparison_factory:
            self._sources.open_source(replace(factory, comparison_factory=None))

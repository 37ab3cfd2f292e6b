"""Teaching from the window: adding, deleting and restoring marks, and whether they are saved."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from foveate import Attention, FoveateError, Frame, NotThis
from foveate.errors import SettingsError, SourceError
from foveate.profile import Profile
from foveate_app.player.inference.controller import LIKENESS_CUE_NAME, ModelController
from foveate_app.player.inference.marks import (
    MarkGeometry,
    MarkRecord,
    NegativeExample,
    RetainedFrame,
    read_marked_frames,
)
from foveate_app.player.notifier import Notifier
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.rendering.renderer import RenderedFrame

TEACHING_HINT = "Mark more examples, right-click what it confuses, and save the profile."


class TeachingController:
    """Teaches the model. `ModelController.changed` is emitted when a command has been applied.

    Attributes:
        has_unsaved_teaching: Whether there are marks that no profile or project file includes.
    """

    def __init__(self, model: ModelController, sources: SourceManager, notifier: Notifier) -> None:
        """Send requests through `model`, on the current one of `sources`. `notifier` reports."""
        self.has_unsaved_teaching = False
        self._model = model
        self._sources = sources
        self._notifier = notifier
        # Keyed by `Profile.trained_state`, so that the records always match the model that a
        # thread sees, and a reset or another profile has none.
        self._records_by_state = WeakKeyDictionary[object, tuple[MarkRecord, ...]]()
        self._has_queued_change = False
        model.changed.connect(self._update_queued_flag)
        for signal in (model.profile_loaded, model.profile_saved, model.weights_reset):
            signal.connect(self._clear_unsaved_flag)

    @property
    def records(self) -> tuple[MarkRecord, ...]:
        """The marks that can be deleted, oldest first."""
        return self.get_records(self._model.state.profile)

    @property
    def is_busy(self) -> bool:
        """Whether a requested change of the marks may not be in `records` yet."""
        return self._has_queued_change

    @property
    def mark_count(self) -> int:
        """The number of `records`."""
        return len(self.records)

    @property
    def profile_mark_count(self) -> int:
        """The number of points and boxes that taught the model, but are not in `records`."""
        profile = self._model.state.profile
        listed_count = sum(record.geometry is not None for record in self.get_records(profile))
        return profile.trained_state.mark_count - listed_count

    def get_records(self, profile: Profile) -> tuple[MarkRecord, ...]:
        """Return the known marks that taught `profile`, oldest first."""
        return self._records_by_state.get(profile.trained_state, ())

    def set_records(self, profile: Profile, records: tuple[MarkRecord, ...]) -> None:
        """Register `records` as the marks that taught `profile`."""
        self._records_by_state[profile.trained_state] = records

    def is_on_current_source(self, record: MarkRecord) -> bool:
        """Return whether `record` was made on the open source."""
        reader = self._sources.frame_reader
        return reader is not None and record.is_on_source(reader.source_factory)

    def get_frame_marks(self, rendered_frame: RenderedFrame) -> list[MarkRecord]:
        """Return the marks that were made on `rendered_frame`, a frame of the open source."""
        frame_index = rendered_frame.frame.index
        return [
            record
            for record in self.records
            if record.frame_index == frame_index and self.is_on_current_source(record)
        ]

    def list_marked_frames(self) -> list[int]:
        """Return the frame index of each mark on the open source."""
        return [record.frame_index for record in self.records if self.is_on_current_source(record)]

    def teach_mark(
        self, rendered_frame: RenderedFrame, mark: MarkGeometry | NegativeExample
    ) -> None:
        """Teach the model with `mark` on `rendered_frame`, unless its source has been closed.

        A mark that conflicts with another on that frame is refused with a status message.
        """
        reader = self._sources.frame_reader
        if reader is None or rendered_frame.panes[0].source_id != reader.source_ids[0]:
            return
        if conflict := _describe_conflict(mark, self.get_frame_marks(rendered_frame)):
            self._notifier.status_message.emit(f"Not taught. {conflict}")
            return
        frame = rendered_frame.frame
        # Teaching measures motion from the previous frame alone.
        previous_frames = rendered_frame.previous_frames[-1:]
        factory = reader.source_factory
        reference = factory.file_reference

        def teach_model(attention: Attention) -> int:
            source = reference or RetainedFrame.from_frames(factory, frame, previous_frames)
            record = MarkRecord(source, frame.index, mark)
            self._teach_record(attention, record, frame, previous_frames)
            return len(self.get_records(attention.profile))

        def report_success(mark_count: int) -> None:
            # Set again, because an earlier save may have finished since the request was queued.
            self.has_unsaved_teaching = True
            self._notifier.status_message.emit(
                f"Taught. Marks so far: {mark_count}. {TEACHING_HINT}"
            )

        # A profile that is still downloading would discard this mark when it is applied.
        self._model.cancel_pending_profile()
        self.has_unsaved_teaching = True
        self._has_queued_change = True
        self._model.submit_request(teach_model, report_success)

    def undo_teaching(self) -> None:
        """Restore the model to its state before the latest mark."""
        self._request_removal(lambda records: len(records) - 1, "Undone")

    def delete_mark(self, record: MarkRecord) -> None:
        """Train the model as if `record`, one of `records`, had never been taught."""

        def find_index(records: Sequence[MarkRecord]) -> int:
            # An earlier deletion may have replaced the record, but not its `mark` object.
            indices = (index for index, other in enumerate(records) if other.mark is record.mark)
            return next(indices, -1)

        self._request_removal(find_index, "Deleted")

    def _request_removal(
        self, find_index: Callable[[Sequence[MarkRecord]], int], status_title: str
    ) -> None:
        """Remove the record whose index `find_index` returns on the model thread; -1 is none."""

        def remove_mark(attention: Attention) -> int:
            profile = attention.profile
            index = find_index(self.get_records(profile))
            try:
                if index >= 0:
                    self._remove_record(attention, index)
            except FoveateError as error:
                attention.configure(profile=profile)
                raise SourceError(f"Cannot teach the other marks again. {error}") from None
            return len(self.get_records(attention.profile))

        def report_success(mark_count: int) -> None:
            self.has_unsaved_teaching = mark_count > 0
            self._notifier.status_message.emit(f"{status_title}. Marks left: {mark_count}.")

        self._has_queued_change = True
        self._model.submit_request(remove_mark, report_success)

    def _teach_record(
        self,
        attention: Attention,
        record: MarkRecord,
        frame: Frame,
        previous_frames: Sequence[Frame],
    ) -> None:
        """Teach `attention` with `record` on its `frame`, and register it. For the model thread."""
        profile = attention.profile
        records = self.get_records(profile)
        undoable_records = records[len(records) - attention.example_count :]
        all_have_depth = all(earlier.has_depth for earlier in undoable_records)
        if "depth" in attention.settings.cues and not all_have_depth:
            raise SettingsError(
                "Earlier marks have no depth. Reset the weights, or switch the depth cue off."
            )
        marks = [] if record.geometry is None else [record.geometry]
        attention.teach([(frame, marks, previous_frames)])
        starts_storable_records = record.is_on_file and not (records and records[-1].is_on_file)
        checkpoint = profile if starts_storable_records or not records else None
        self.set_records(attention.profile, (*records, record._replace(checkpoint=checkpoint)))
        self._model.prepared_cues.add(LIKENESS_CUE_NAME)

    def _remove_record(self, attention: Attention, index: int) -> None:
        """Rewind `attention` to before the record at `index`, and teach the later ones again."""
        records = self.get_records(attention.profile)
        undo_count = len(records) - index
        if undo_count <= attention.example_count:
            retained_count = index
            for _ in range(undo_count):
                attention.undo_teaching()
        else:
            # The model has no history of the marks that were restored from a file.
            retained_count = 0
            assert records[0].checkpoint is not None
            _restore_checkpoint(attention, records[0].checkpoint)
        self.set_records(attention.profile, records[:retained_count])
        later_records = records[retained_count:index] + records[index + 1 :]
        for record, frame, previous_frames in read_marked_frames(later_records):
            self._teach_record(attention, record, frame, previous_frames)

    def _update_queued_flag(self) -> None:
        if not self._model.is_busy:
            self._has_queued_change = False

    def _clear_unsaved_flag(self) -> None:
        self.has_unsaved_teaching = False


def _describe_conflict(
    mark: MarkGeometry | NegativeExample, frame_records: Sequence[MarkRecord]
) -> str:
    """Return why `mark` cannot be added to a frame with `frame_records`, or "" if it can."""
    if isinstance(mark, NotThis):
        return ""
    if any(record.geometry is None for record in frame_records):
        return "This frame is marked as having no target."
    has_target_mark = any(not record.is_negative for record in frame_records)
    if has_target_mark and isinstance(mark, NegativeExample):
        return "The target is marked in this frame."
    return ""


def _restore_checkpoint(attention: Attention, checkpoint: Profile) -> None:
    """Give `attention` the trained state and the weights of `checkpoint`. Its settings stay."""
    attention.configure(profile=replace(attention.profile, trained_state=checkpoint.trained_state))
    cue_names = [name for name in attention.settings.cues if name != LIKENESS_CUE_NAME]
    if attention.has_appearance_classifier or not cue_names:
        cue_names.append(LIKENESS_CUE_NAME)
    attention.configure(cues=cue_names)
    attention.weights = checkpoint.weights

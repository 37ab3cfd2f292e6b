"""Commands that load and save the table of regions."""

from foveate_app.player.analysis.regions import RegionStore
from foveate_app.player.background.threads import ThreadManager
from foveate_app.player.notifier import Notifier
from foveate_app.window.dialogs.prompts import Dialogs

_REGION_TABLE_SUFFIXES = (".csv",)


class RegionFileCommands:
    """Loads and saves regions, and asks for confirmation before unsaved ones are discarded."""

    def __init__(
        self, notifier: Notifier, threads: ThreadManager, regions: RegionStore, dialogs: Dialogs
    ) -> None:
        """Store the collaborators.

        Args:
            notifier: Reports a saved file.
            threads: Reports errors.
            regions: Holds the regions, and reads and writes their table.
            dialogs: Prompts the user.
        """
        self._notifier = notifier
        self._threads = threads
        self._regions = regions
        self._dialogs = dialogs

    def confirm_unsaved_regions(self, cause: str) -> bool:
        """Let the user save or discard any unsaved regions before an operation that loses them.

        Args:
            cause: The operation's name in the question, such as "quitting".

        Returns:
            Whether the operation may proceed. False if the user cancels or saving fails.
        """
        if not self._regions.has_unsaved_changes:
            return True
        question = f"Your regions are not saved, and {cause} would lose them."
        choice_index = self._dialogs.ask_choice(question, ["Save the regions…", "Discard"])
        if choice_index == 0:
            self.prompt_save_regions()
        is_discarded = choice_index == 1
        return is_discarded or not self._regions.has_unsaved_changes

    def prompt_load_regions(self) -> None:
        """Prompt for a table of regions, which replaces the current ones."""
        if not self.confirm_unsaved_regions("another table"):
            return
        if path := self._dialogs.ask_open_path("Open regions", "Tables", _REGION_TABLE_SUFFIXES):
            self._regions.load_table(path)

    def prompt_save_regions(self) -> None:
        """Prompt for a path, and save the regions there. An error is reported, not raised."""
        with self._threads.catch_errors():
            path = self._dialogs.ask_output_path(
                "Save the regions", "regions", _REGION_TABLE_SUFFIXES
            )
            if path:
                self._regions.save_table(path)
                self._notifier.status_message.emit(f"Saved {path}")

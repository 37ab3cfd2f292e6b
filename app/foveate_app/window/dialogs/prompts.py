"""Modal file choosers and questions. Playback continues while one is open."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QDialog, QFileDialog, QInputDialog, QMessageBox, QWidget

from foveate import media
from foveate.io.output_paths import validate_output_paths
from foveate_app.player.playback.source_manager import SourceManager
from foveate_app.player.project.launch_options import PROJECT_SUFFIX
from foveate_app.window.preferences import Preferences

_MEDIA_SUFFIXES = (*media.VIDEO_SUFFIXES, *media.IMAGE_SUFFIXES)


@contextmanager
def delete_on_exit[DialogT: QDialog](dialog: DialogT) -> Iterator[DialogT]:
    """Yield `dialog`, then schedule its deletion; its parent would otherwise keep it alive."""
    try:
        yield dialog
    finally:
        dialog.deleteLater()


def _format_name_filter(title: str, suffixes: Sequence[str]) -> str:
    return f"{title} ({' '.join(f'*{suffix}' for suffix in suffixes)})"


class Dialogs:
    """Opens modal dialogs over `parent`. Each method returns None if the user cancels.

    Output paths are named after, and checked against, the open source of `sources`. File dialogs
    start in the last directory of `preferences`.
    """

    def __init__(self, parent: QWidget, sources: SourceManager, preferences: Preferences) -> None:
        self.parent = parent
        self._sources = sources
        self._preferences = preferences

    def ask_open_path(self, title: str, filter_title: str, suffixes: Sequence[str]) -> Path | None:
        """Ask for an existing file, in a dialog with this `title`.

        The default filter is named `filter_title`, and shows the files with one of `suffixes`.
        """
        with self._create_file_dialog(title) as dialog:
            dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
            dialog.setNameFilters([_format_name_filter(filter_title, suffixes), "All files (*)"])
            dialog.setOption(QFileDialog.Option.HideNameFilterDetails)
            return self._run_file_dialog(dialog)

    def ask_source_path(self, title: str) -> Path | None:
        """Ask for a video or image file, in a dialog with this `title`."""
        return self.ask_open_path(title, "Videos and images", _MEDIA_SUFFIXES)

    def ask_source_or_project_path(self, title: str) -> Path | None:
        """Ask for a video, image or project file, in a dialog with this `title`."""
        suffixes = (*_MEDIA_SUFFIXES, PROJECT_SUFFIX)
        return self.ask_open_path(title, "Videos, images and projects", suffixes)

    def ask_directory(self, title: str) -> Path | None:
        """Ask for an existing directory, in a dialog with this `title`."""
        with self._create_file_dialog(title) as dialog:
            dialog.setFileMode(QFileDialog.FileMode.Directory)
            return self._run_file_dialog(dialog)

    def ask_output_path(self, title: str, name_suffix: str, suffixes: Sequence[str]) -> Path | None:
        """Ask for a path to export to, and check that it is writable and is not the source.

        The suggested name is that of the source, followed by `name_suffix`. `title` and `suffixes`
        are as for `ask_save_path`.
        """
        reader = self._sources.frame_reader
        sources = reader.sources if reader else []
        stem = Path(sources[0].name).stem if sources and sources[0].paths else "foveate"
        path = self.ask_save_path(title, f"{stem}-{name_suffix}" if name_suffix else stem, suffixes)
        input_paths = [input_path for source in sources for input_path in source.paths]
        validate_output_paths([path], inputs=input_paths, overwrite=True)
        return path

    def ask_save_path(self, title: str, stem: str, suffixes: Sequence[str]) -> Path | None:
        """Ask for a path with one of `suffixes`. The dialog has `title`, and suggests `stem`.

        The dialog itself appends the first suffix to a name that has none, so that its overwrite
        confirmation applies to the real file.
        """
        with self._create_file_dialog(title) as dialog:
            dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
            dialog.setNameFilter(_format_name_filter("Files", suffixes))
            dialog.setDefaultSuffix(suffixes[0])
            dialog.selectFile(stem + suffixes[0])
            return self._run_file_dialog(dialog)

    def ask_text(self, title: str, prompt: str, initial_text: str = "") -> str | None:
        """Ask for a line of text, with this `title`, `prompt` and `initial_text`. Blank is None."""
        with delete_on_exit(QInputDialog(self.parent)) as dialog:
            dialog.setWindowTitle(title)
            dialog.setLabelText(prompt)
            dialog.setTextValue(initial_text)
            dialog.resize(480, dialog.height())
            if not dialog.exec():
                return None
            return dialog.textValue().strip() or None

    def ask_choice(self, question: str, answers: Sequence[str]) -> int | None:
        """Show `question` with a button for each of `answers`, and return the clicked index.

        The first answer is the default.
        """
        with delete_on_exit(QMessageBox(self.parent)) as message_box:
            message_box.setWindowTitle("foveate")
            message_box.setTextFormat(Qt.TextFormat.PlainText)
            message_box.setText(question)
            buttons = [
                message_box.addButton(text, QMessageBox.ButtonRole.AcceptRole) for text in answers
            ]
            buttons_with_cancel = [
                *buttons,
                message_box.addButton(QMessageBox.StandardButton.Cancel),
            ]
            # The style sheet's minimum width replaces the one that Qt derives from the text.
            for button in buttons_with_cancel:
                button.ensurePolished()
                button.setMinimumWidth(button.sizeHint().width())
            message_box.setDefaultButton(buttons[0])
            message_box.exec()
            clicked = message_box.clickedButton()
            return next((index for index, button in enumerate(buttons) if button is clicked), None)

    def _create_file_dialog(self, title: str) -> AbstractContextManager[QFileDialog]:
        return delete_on_exit(
            QFileDialog(self.parent, title, str(self._preferences.last_directory))
        )

    def _run_file_dialog(self, dialog: QFileDialog) -> Path | None:
        """Run `dialog`, and return the selected path. The next dialog starts in its directory."""
        if not dialog.exec():
            return None
        path = Path(dialog.selectedFiles()[0])
        self._preferences.last_directory = path.parent
        return path

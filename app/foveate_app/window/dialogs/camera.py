"""A dialog that selects a camera, with its frame size, frame rate and mirroring."""

from dataclasses import replace
from typing import NamedTuple

from PyQt5.QtWidgets import QCheckBox, QComboBox, QDialog, QDialogButtonBox, QFormLayout, QWidget

from foveate.media import CameraInfo
from foveate_app.player.playback.source_factory import SourceFactory

# The choices, in pixels and frames per second. None keeps the camera's default.
FRAME_SIZES = (None, (640, 480), (1280, 720), (1920, 1080))
FRAME_RATES = (None, 15, 30, 60)
_CAMERA_DEFAULT_TEXT = "The camera's own"


class CameraConfig(NamedTuple):
    """A camera's `number` and capture mode. None selects the camera's default."""

    number: int
    frame_size: tuple[int, int] | None
    frame_rate: int | None
    mirror: bool

    def to_source_factory(self) -> SourceFactory:
        """Return a factory that opens the camera in this mode."""
        return replace(
            SourceFactory.from_camera(self.number, self.frame_size, self.frame_rate),
            mirror=self.mirror,
        )


class CameraDialog(QDialog):
    """A dialog over `parent` that lists `cameras`, with `last_config` preselected if present."""

    def __init__(
        self, parent: QWidget, cameras: list[CameraInfo], last_config: CameraConfig | None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose a camera")
        self._camera_numbers = [camera.number for camera in cameras]
        self.camera_combo_box = QComboBox()
        self.size_combo_box = QComboBox()
        self.rate_combo_box = QComboBox()
        self.camera_combo_box.addItems(camera.name for camera in cameras)
        self.size_combo_box.addItems(
            f"{size[0]} x {size[1]}" if size else _CAMERA_DEFAULT_TEXT for size in FRAME_SIZES
        )
        self.rate_combo_box.addItems(
            f"{rate} frames a second" if rate else _CAMERA_DEFAULT_TEXT for rate in FRAME_RATES
        )
        self.mirror_check_box = QCheckBox("Show it as a mirror does")
        if last_config and last_config.number in self._camera_numbers:
            self.camera_combo_box.setCurrentIndex(self._camera_numbers.index(last_config.number))
            self.size_combo_box.setCurrentIndex(FRAME_SIZES.index(last_config.frame_size))
            self.rate_combo_box.setCurrentIndex(FRAME_RATES.index(last_config.frame_rate))
            self.mirror_check_box.setChecked(last_config.mirror)
        buttons = QDialogButtonBox(QDialogButtonBox.Ok | QDialogButtonBox.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("Camera", self.camera_combo_box)
        form.addRow("Size", self.size_combo_box)
        form.addRow("Rate", self.rate_combo_box)
        form.addRow("", self.mirror_check_box)
        form.addRow(buttons)

    def get_camera_config(self) -> CameraConfig:
        """Return the current selection."""
        return CameraConfig(
            self._camera_numbers[self.camera_combo_box.currentIndex()],
            FRAME_SIZES[self.size_combo_box.currentIndex()],
            FRAME_RATES[self.rate_combo_box.currentIndex()],
            self.mirror_check_box.isChecked(),
        )

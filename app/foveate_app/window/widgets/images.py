"""Creates Qt's images and pixmaps."""

from PyQt5 import sip
from PyQt5.QtCore import QSize, Qt
from PyQt5.QtGui import QImage, QPixmap

from foveate.frame import Image


def as_qimage(image: Image) -> QImage:
    """Return a QImage view of the contiguous BGR or BGRA `image`, which must outlive the view."""
    height, width, channel_count = image.shape
    pixel_format = QImage.Format.Format_RGB32 if channel_count == 4 else QImage.Format.Format_BGR888
    return QImage(sip.voidptr(image.ctypes.data), width, height, image.strides[0], pixel_format)


def create_transparent_pixmap(size: QSize, pixel_ratio: float) -> QPixmap:
    """Return a transparent pixmap of `size` logical pixels, at this device `pixel_ratio`."""
    pixmap = QPixmap(size * pixel_ratio)
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    return pixmap

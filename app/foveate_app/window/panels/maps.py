"""The panel with live thumbnails of the saliency map and of every cue and feature map."""

from functools import partial
from typing import NamedTuple

from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent

from foveate import Result, overlay
from foveate.frame import Image
from foveate.statistics import compute_frame_feature_shares, compute_frame_shares
from foveate_app.player.background.panel_worker import PanelWorker
from foveate_app.player.rendering.display import DisplayController
from foveate_app.player.rendering.renderer import (
    SALIENCY_MAP_NAME,
    compute_pane_size,
    get_named_maps,
)
from foveate_app.window.panels.base import Panel
from foveate_app.window.widgets import theme
from foveate_app.window.widgets.images import as_qimage

COLUMN_COUNT = 3
# Around the grid, and between its thumbnails.
MARGIN_PIXELS = 8
GAP_PIXELS = 5
_MIN_COLUMN_WIDTH_PIXELS = 8
# A thumbnail's maximum height divided by the column width, so that portrait frames stay compact.
_MAX_HEIGHT_RATIO = 0.6
# Above and below a thumbnail's title.
_TITLE_PADDING_PIXELS = 1
# The side of the square in the cue's colour, which precedes the title.
_SWATCH_PIXELS = 8
_SELECTION_BORDER_PIXELS = 2
# On the left and right of a share's text, which has a translucent black background.
_SHARE_PADDING_PIXELS = 2
_SHARE_BACKGROUND_RGBA = (0, 0, 0, 210)


class MapThumbnail(NamedTuple):
    """One cell of the grid.

    Attributes:
        name: The map's key in `get_named_maps`.
        title: The text below the image.
        share: The map's share of the frame's spots, from 0 to 1; None for the saliency map.
        image: The colourized map: uint8 BGR of shape (height, width, 3), in device pixels.
        is_feature: Whether the map is that of a feature.
    """

    name: str
    title: str
    share: float | None
    image: Image
    is_feature: bool


class MapsPanel(Panel):
    """A grid of thumbnails. A click on one shows that map in the video view.

    Attributes:
        thumbnails: The saliency map, then each cue followed by its features.
    """

    title = "Maps"
    refresh_interval_ms = 290

    def __init__(self, display: DisplayController, panel_worker: PanelWorker) -> None:
        """Show the maps of the frame in `display`, rendered by `panel_worker`."""
        super().__init__(display)
        self._panel_worker = panel_worker
        self.thumbnails: list[MapThumbnail] = []
        self.setToolTip(
            "<p>What each cue and feature adds to the saliency, with its share of this "
            "frame's spots. Click a map to see it large.</p>"
        )

    def refresh_contents(self) -> None:
        """Render the thumbnails in the background, or clear them if no frame is displayed."""
        rendered_frame = self.display.rendered_frame
        if rendered_frame is None:
            self._set_thumbnails([])
            return
        device_width = self._compute_column_width() * self.devicePixelRatioF()
        max_size = (round(device_width), round(device_width * _MAX_HEIGHT_RATIO))
        size = compute_pane_size(rendered_frame.frame.size, max_size, pane_count=1)
        mirror = rendered_frame.render_options.mirror
        task = partial(_render_thumbnails, rendered_frame.result, size, mirror=mirror)
        self._panel_worker.submit_task(task, self._set_thumbnails)

    def get_thumbnail_rect(self, thumbnail: MapThumbnail) -> QRectF:
        """Return the rectangle of `thumbnail` in panel coordinates, without the title below it."""
        height = thumbnail.image.shape[0] / self.devicePixelRatioF()
        width = thumbnail.image.shape[1] / self.devicePixelRatioF()
        title_height = self.fontMetrics().height() + 2 * _TITLE_PADDING_PIXELS
        map_names = [entry.name for entry in self.thumbnails]
        row, column = divmod(map_names.index(thumbnail.name), COLUMN_COUNT)
        left = MARGIN_PIXELS + column * (self._compute_column_width() + GAP_PIXELS)
        top = MARGIN_PIXELS + row * (height + title_height + GAP_PIXELS)
        return QRectF(left, top, width, height)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Render the thumbnails again, for the new size in `event`."""
        self.request_refresh()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Select the map at the position of `event`, or deselect it if it is selected."""
        for thumbnail in self.thumbnails:
            if self.get_thumbnail_rect(thumbnail).contains(event.localPos()):
                map_name = None if self._is_selected(thumbnail) else thumbnail.name
                self.display.update_render_options(map_name=map_name)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint every thumbnail, whatever the region of `event`."""
        with QPainter(self) as painter:
            for thumbnail in self.thumbnails:
                image_rect = self.get_thumbnail_rect(thumbnail)
                painter.drawImage(image_rect, as_qimage(thumbnail.image))
                if self._is_selected(thumbnail):
                    painter.setPen(QPen(QColor(theme.ACCENT_COLOUR), _SELECTION_BORDER_PIXELS))
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    painter.drawRect(image_rect)
                self._paint_title(painter, thumbnail, image_rect)
                if thumbnail.share is not None:
                    self._paint_share(painter, image_rect.topLeft(), thumbnail.share)

    def _is_selected(self, thumbnail: MapThumbnail) -> bool:
        return thumbnail.name == self.display.render_options.map_name

    def _paint_title(self, painter: QPainter, thumbnail: MapThumbnail, image_rect: QRectF) -> None:
        title_rect = QRectF(
            image_rect.left(),
            image_rect.bottom() + _TITLE_PADDING_PIXELS,
            self._compute_column_width() + GAP_PIXELS,
            self.fontMetrics().height(),
        )
        if thumbnail.share is not None:
            swatch_top = title_rect.center().y() - _SWATCH_PIXELS / 2
            swatch_rect = QRectF(title_rect.left(), swatch_top, _SWATCH_PIXELS, _SWATCH_PIXELS)
            theme.paint_swatch(painter, swatch_rect, theme.get_cue_colour(thumbnail.name))
            title_rect.setLeft(swatch_rect.right() + GAP_PIXELS)
        painter.setPen(QColor(theme.MUTED_COLOUR if thumbnail.is_feature else theme.TEXT_COLOUR))
        painter.drawText(title_rect, Qt.AlignmentFlag.AlignLeft, thumbnail.title)

    def _paint_share(self, painter: QPainter, top_left: QPointF, share: float) -> None:
        text = f"{share:.0%}"
        metrics = self.fontMetrics()
        width = metrics.horizontalAdvance(text) + 2 * _SHARE_PADDING_PIXELS
        text_rect = QRectF(top_left.x(), top_left.y(), width, metrics.height())
        painter.fillRect(text_rect, QColor(*_SHARE_BACKGROUND_RGBA))
        painter.setPen(QColor(theme.TEXT_COLOUR))
        painter.drawText(text_rect, Qt.AlignmentFlag.AlignCenter, text)

    def _compute_column_width(self) -> int:
        available_width = self.width() - 2 * MARGIN_PIXELS - (COLUMN_COUNT - 1) * GAP_PIXELS
        return max(available_width // COLUMN_COUNT, _MIN_COLUMN_WIDTH_PIXELS)

    def _set_thumbnails(self, thumbnails: list[MapThumbnail]) -> None:
        self.thumbnails = thumbnails
        bottom = self.get_thumbnail_rect(thumbnails[-1]).bottom() if thumbnails else 0
        self.setMinimumHeight(round(bottom) + self.fontMetrics().height() + MARGIN_PIXELS)
        self.update()


def _render_thumbnails(
    result: Result, size: tuple[int, int], *, mirror: bool
) -> list[MapThumbnail]:
    """Return the maps of `result` at `size` (width, height), flipped horizontally if `mirror`."""
    map_by_name = get_named_maps(result)

    def render_thumbnail(name: str, share: float | None, parent_cue: str = "") -> MapThumbnail:
        values = map_by_name[name][:, ::-1] if mirror else map_by_name[name]
        image = overlay.colourize(values, result.settings, peak=result.overall, size=size)
        title = name
        if name[-1].isdigit():
            # A feature such as "orientation-45" is titled by its angle alone.
            title = name.removeprefix(f"{parent_cue}-") + "°"
        return MapThumbnail(name, title, share, image, is_feature=bool(parent_cue))

    cue_shares = compute_frame_shares(result)
    feature_shares = compute_frame_feature_shares(result)
    thumbnails = [render_thumbnail(SALIENCY_MAP_NAME, share=None)]
    for cue_name, feature_names in result.weights.features_by_cue.items():
        thumbnails.append(render_thumbnail(cue_name, cue_shares.get(cue_name, 0)))
        thumbnails += [
            render_thumbnail(name, feature_shares.get(name, 0), cue_name) for name in feature_names
        ]
    return thumbnails

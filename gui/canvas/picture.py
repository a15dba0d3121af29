"""The whole graph as a picture: its backdrop, the minimap, and a file."""

import math
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QMarginsF, QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QImage, QPageSize, QPainter, QPdfWriter, QPen, QPolygonF, QTransform
from PyQt6.QtSvg import QSvgGenerator
from PyQt6.QtWidgets import QGraphicsItem, QGraphicsView, QWidget

from corrflow.runtime.block.context import drafts
from corrflow.runtime.errors import CorrflowError

from .. import theme
from .scene import Scene

_DOT_SPACING = 30
IMAGE_FORMATS = ".png", ".svg", ".pdf"
_MOST_PIXELS = 12_000  # on a side of a PNG, which otherwise has two for each of the canvas


def paint_backdrop(painter: QPainter, rect: QRectF, zoom: float) -> None:
    colours = theme.current()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.fillRect(rect.adjusted(-2, -2, 2, 2), QColor(colours.canvas))
    step = _DOT_SPACING * 2 ** max(math.ceil(-math.log2(zoom) - 0.3), 0)
    xs = range(int(rect.left() // step) * step, int(rect.right()) + step, step)
    ys = range(int(rect.top() // step) * step, int(rect.bottom()) + step, step)
    pen = QPen(theme.faded(colours.muted, 0.2), 2)
    pen.setCosmetic(True)
    painter.setPen(pen)
    painter.drawPoints(QPolygonF([QPointF(x, y) for x in xs for y in ys]))


class Minimap(QWidget):
    """All blocks, and a frame around those in view. A click or a drag moves the view."""

    centred = pyqtSignal(object)

    def __init__(self, canvas: QGraphicsView, scene: Scene):
        super().__init__(canvas)
        self.canvas, self.scene = canvas, scene
        self.setFixedSize(160, 96)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()

    def _in_view(self) -> QRectF:
        return self.canvas.mapToScene(self.canvas.rect()).boundingRect()

    def refresh(self) -> None:
        """Show only while a block is out of view."""
        view, canvas = self._in_view(), self.canvas
        centres = (item.pos() + item.body().center() for item in self.scene.blocks.values())
        self.setVisible(not all(map(view.contains, centres)))
        self.move(canvas.width() - self.width() - 8, canvas.height() - self.height() - 8)
        self.update()

    def _transform(self) -> QTransform:
        bounds = self.scene.bounds()
        scale = min((self.width() - 8) / bounds.width(), (self.height() - 8) / bounds.height())
        transform = QTransform.fromTranslate(self.width() / 2, self.height() / 2)
        return transform.scale(scale, scale).translate(-bounds.center().x(), -bounds.center().y())

    def paintEvent(self, event: Any) -> None:
        colours, painter, transform = theme.current(), QPainter(self), self._transform()
        painter.fillRect(self.rect(), theme.faded(colours.surface, 0.92))
        for item in self.scene.blocks.values():
            colour = colours.error if item.face.problems else colours.of_family(item.face.family)
            box = transform.mapRect(item.body().translated(item.pos()))
            painter.fillRect(
                box.adjusted(0, 0, 0.5, 0.5), theme.faded(colour, 0.3 if item.face.off else 1)
            )
        frame = QRectF(self.rect()).adjusted(0, 0, -1, -1)
        painter.setPen(QColor(colours.border))
        painter.drawRect(frame)
        painter.setPen(QPen(QColor(colours.accent), 1))
        painter.setBrush(theme.faded(colours.accent, 0.1))
        painter.drawRect(transform.mapRect(self._in_view()) & frame)
        painter.end()

    def mousePressEvent(self, event: Any) -> None:
        self.centred.emit(self._transform().inverted()[0].map(event.position()))

    def mouseMoveEvent(self, event: Any) -> None:
        self.mousePressEvent(event)


def save_image(scene: Scene, path: Path) -> None:
    """Save the graph as PNG, SVG or PDF, with nothing selected."""
    bounds, kind = scene.bounds().adjusted(0, 0, 40, 0), path.suffix.lower()
    with drafts() as context:
        draft = context.draft(path)
        draft.touch()  # Qt would not say why a file cannot be written
        device: Any
        if kind == ".png":
            scale = min(2, _MOST_PIXELS / max(bounds.width(), bounds.height()))
            device = QImage((bounds.size() * scale).toSize(), QImage.Format.Format_RGB32)
        elif kind == ".svg":
            device = QSvgGenerator()
            device.setFileName(str(draft))
            device.setSize(bounds.size().toSize())
            device.setViewBox(bounds.translated(-bounds.topLeft()))
        else:
            device = QPdfWriter(str(draft))
            device.setResolution(72)
            device.setPageSize(QPageSize(bounds.size(), QPageSize.Unit.Point))
            device.setPageMargins(QMarginsF())
        _render(scene, bounds, device)
        if kind == ".png" and not device.save(str(draft)):
            raise CorrflowError(f"{path} could not be written.")


def _render(scene: Scene, bounds: QRectF, device: Any) -> None:
    selected, page = scene.selected_blocks(), QRectF(0, 0, device.width(), device.height())
    scene.select([])
    painter = QPainter(device)
    painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
    painter.fillRect(page, QColor(theme.current().canvas))
    for item in scene.blocks.values():  # a cached block would be a bitmap in the file
        item.setCacheMode(QGraphicsItem.CacheMode.NoCache)
    scene.render(painter, page, bounds)
    painter.end()
    for item in scene.blocks.values():
        item.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
    scene.select(selected)

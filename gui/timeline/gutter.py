"""What stands to the left of a lane: its name, its values, its scale and its buttons."""

import textwrap
from typing import Any, NamedTuple

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QImage, QPainter

from corrflow.runtime.plotting.panels import Image

from .. import theme
from ..wording import number
from .content import Ink
from .painting import Scale, colour_table
from .strip import CENTRED
from .view import GUTTER

SOLO, HIDE = "solo", "hide"
_ROW = 13
_TALL = 3.4 * _ROW  # a lane has room for the ends of its scale, with its name between them
_NAME_LETTERS = 15  # that fit on a line, beside the top of the scale
_BUTTON_WIDTH = 30
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Look(NamedTuple):
    name: str
    unit: str
    values: list[Ink]
    is_chosen: bool
    has_buttons: bool
    is_solo: bool


def _short(value: float, size: float) -> str:
    """With enough digits for a scale of this size, also if it lies far from 0."""
    digits = 3 + len(str(int(abs(value) / size)))
    return number(value + 0, max(digits, 5))


def buttons(lane: QRectF) -> dict[str, QRectF]:
    top = lane.center().y() - 7 if lane.height() < _TALL else lane.top() + 1
    left = GUTTER - 2 * _BUTTON_WIDTH - 6
    return {
        name: QRectF(left + place * (_BUTTON_WIDTH + 2), top, _BUTTON_WIDTH, 14)
        for place, name in enumerate((SOLO, HIDE))
    }


def button_at(lane: QRectF, point: QPointF) -> str:
    return next((name for name, box in buttons(lane).items() if box.contains(point)), "")


def paint_scale(painter: QPainter, scale: Scale, inks: list[Ink]) -> None:
    """Paint the values at a tall lane's top and bottom, and an image's colours."""
    box = scale.box
    if box.height() < _TALL or not inks:
        return
    painter.setFont(theme.font(10))
    painter.setPen(QColor(theme.current().muted))
    for top, value in (box.top(), scale.high), (box.bottom() - _ROW, scale.low):
        painter.drawText(
            QRectF(0, top, GUTTER - 5, _ROW), _RIGHT, _short(value, scale.high - scale.low)
        )
    images = [ink.content for ink in inks if isinstance(ink.content, Image)]
    if images and (image := images[-1]).levels:
        bar = QImage(bytes(range(256)), 256, 1, QImage.Format.Format_Indexed8)
        bar.setColorTable(colour_table())
        painter.drawImage(QRectF(8, box.bottom() - 5, 76, 4), bar)
        unit = " dB" if "dB" in image.label else ""
        text = f"{image.levels[0]:.3g} … {image.levels[1]:.3g}{unit}"
        painter.setFont(theme.font(9))
        painter.drawText(QRectF(8, box.bottom() - 5 - _ROW, GUTTER, _ROW), _LEFT, text)


def paint_label(painter: QPainter, scale: Scale, look: Look) -> None:
    """A tall lane has a row for each value. A low one has one row, with them or its range."""
    colours, box = theme.current(), scale.box
    muted, is_tall = QColor(colours.muted), box.height() >= _TALL
    if look.is_chosen:
        painter.fillRect(QRectF(2, box.top() + 1, 2, box.height() - 2), QColor(colours.accent))
    painter.setFont(theme.font(10))

    def write(
        text: str, top: float, colour: QColor, side: Any, used: float = 0, indent: float = 0
    ) -> int:
        room = QRectF(8 + indent, top, GUTTER - 13 - used - indent, _ROW)
        text = painter.fontMetrics().elidedText(
            text, Qt.TextElideMode.ElideRight, int(room.width())
        )
        painter.setPen(colour)
        painter.drawText(room, side, text)
        return painter.fontMetrics().horizontalAdvance(text) + 6

    name = f"{look.name} ({look.unit})" if look.name and look.unit else look.name or look.unit
    if is_tall:
        rows = int(box.height() // _ROW) - 1
        lines = textwrap.wrap(name, _NAME_LETTERS, max_lines=max(rows // 2, 1), placeholder="…")
        for row, line in enumerate(lines):
            write(line, box.top() + row * _ROW, QColor(colours.text), _LEFT, 0 if row else 38)
        first = max(len(lines), 1)
        for row, (text, colour, label, _) in enumerate(look.values[: rows - first], first):
            painter.setFont(theme.font(11, bold=True))
            used = write(text, box.top() + row * _ROW + 1, colour, _LEFT)
            painter.setFont(theme.font(10))
            write(label, box.top() + row * _ROW + 1, muted, _LEFT, indent=used)
    else:
        top, used = box.center().y() - _ROW / 2, 2 * _BUTTON_WIDTH + 4 if look.has_buttons else 0
        size = [Ink(f"↕ {scale.high - scale.low:.3g}", muted)] if look.name else []
        for text, colour, *_ in [] if look.has_buttons else (look.values[:2] or size)[::-1]:
            used += write(text, top, colour, _RIGHT, used)
        write(name if not used else look.name, top, QColor(colours.text), _LEFT, used)
    for text, place in buttons(box).items() if look.has_buttons else ():
        is_on = text == SOLO and look.is_solo
        painter.fillRect(place, QColor(colours.accent if is_on else colours.border))
        painter.setPen(QColor(colours.surface if is_on else colours.text))
        painter.drawText(place, CENTRED, text)

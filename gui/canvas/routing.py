"""The path of a wire. It goes round blocks, as one that vanished behind them would mislead."""

import itertools
from collections.abc import Iterator, Sequence

from PyQt6.QtCore import QPointF, QRectF
from PyQt6.QtGui import QPainterPath

_CLEARANCE = 7
_STRAIGHT = 26
"""How far a wire leaves its output level, under its label."""


def wire_path(
    start: QPointF, end: QPointF, blocks: Sequence[QRectF] = (), lane: float = 0
) -> QPainterPath:
    """From an output to an input. Wires with different `lane`s pass a block side by side."""
    path = QPainterPath(start)
    if end.x() - start.x() < -20:
        _swing_back(path, start, end, blocks)
        return path
    first = start + QPointF(min(_STRAIGHT, max(end.x() - start.x() - 40, 0)), 0)
    path.lineTo(first)
    for a, b in itertools.pairwise([first, *_passages(first, end, blocks, lane), end]):
        pull = QPointF(min(max((b.x() - a.x()) / 2, 22), 140), 0)
        path.cubicTo(a + pull, b - pull, b)
    return path


def _swing_back(path: QPainterPath, start: QPointF, end: QPointF, blocks: Sequence[QRectF]) -> None:
    level = (start.y() + end.y()) / 2
    if abs(start.y() - end.y()) < 150:
        level = max(start.y(), end.y()) + 80
    for box in sorted(blocks, key=QRectF.top):
        if (
            end.x() < box.right()
            and box.left() < start.x()
            and box.top() - 4 < level < box.bottom() + 4
        ):
            level = box.bottom() + 2 * _CLEARANCE
    pull, turn, back = QPointF(45, 0), QPointF(start.x(), level), QPointF(end.x(), level)
    path.cubicTo(start + pull, turn + pull, turn)
    path.lineTo(back)
    path.cubicTo(back - pull, end - pull, end)


def _passages(
    start: QPointF, end: QPointF, blocks: Sequence[QRectF], lane: float
) -> Iterator[QPointF]:
    """Where to enter and leave each column of blocks: level, and as near the target as is free."""
    if end.x() - start.x() < 150:
        return
    columns: list[list[QRectF]] = []
    between = [box for box in blocks if start.x() < box.left() and box.right() < end.x()]
    for box in sorted(between, key=QRectF.left):
        if not columns or box.left() > max(other.right() for other in columns[-1]):
            columns.append([])
        columns[-1].append(box)
    level, (low, high) = start.y(), sorted((start.y(), end.y()))
    if not any(
        box.top() < high + _CLEARANCE and box.bottom() > low - _CLEARANCE for box in between
    ):
        return
    for column in columns:
        edges = [
            y for b in column for y in (b.top() - _CLEARANCE - lane, b.bottom() + _CLEARANCE + lane)
        ]
        free = [
            y
            for y in (level, end.y(), *edges)
            if not any(box.top() - 4 < y < box.bottom() + 4 for box in column)
        ]
        level = min((abs(y - level) * 1.01 + abs(y - end.y()), y) for y in free)[1]
        yield QPointF(column[0].left(), level)
        yield QPointF(max(box.right() for box in column), level)

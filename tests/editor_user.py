"""Works the editor with mouse and key events. Without Qt, importing this skips the tests."""

import time

import pytest

try:
    from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
    from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QWheelEvent
    from PyQt6.QtTest import QTest
    from PyQt6.QtWidgets import QApplication, QFileDialog, QMessageBox
except ImportError as error:
    pytest.skip(f"Qt's system libraries are missing: {error}", allow_module_level=True)

from corrflow.gui.canvas.block_item import Socket
from corrflow.runtime.graph.model import Pin

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class User:
    def __init__(self, window, qtbot, monkeypatch):
        self.window, self.qtbot, self.monkeypatch = window, qtbot, monkeypatch
        self.told = []
        self.answers("Discard")

    tab = property(lambda self: self.window.tab)
    canvas = property(lambda self: self.tab.canvas)
    scene = property(lambda self: self.tab.scene)
    document = property(lambda self: self.tab.document)
    graph = property(lambda self: self.document.graph)
    form = property(lambda self: self.tab.inspector.form)
    wires = property(lambda self: [str(c) for c in self.graph.connections])
    timeline = property(lambda self: self.tab.timeline)
    view = property(lambda self: self.timeline.view)
    cards = property(lambda self: self.tab.plots.board.cards)
    clipboard = property(lambda self: QApplication.clipboard())

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=180_000)

    def settle(self):
        self.until(lambda: self.document.is_checked)

    def open(self, path):
        self.window.open(path)
        self.settle()
        self.canvas.fit()

    def answers(self, button):
        """The button to press in message boxes from now on."""

        def press(box):
            self.told.append(box.text())
            return getattr(QMessageBox.StandardButton, button).value

        self.monkeypatch.setattr(QMessageBox, "exec", press)

    def picks(self, path):
        """The file to choose in dialogs from now on."""
        for dialog in "getSaveFileName", "getOpenFileName":
            self.monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))

    def press(self, keys, widget=None):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)
        widget = widget or self.canvas
        widget.setFocus()
        QTest.keySequence(widget, QKeySequence(keys))

    def type(self, line, text):
        line.setFocus()
        line.selectAll()
        QTest.keyClick(line, Qt.Key.Key_Delete)
        QTest.keyClicks(line, text)

    def at(self, place):
        """A block's name, `block.port`, a wire as `a -> b`, or scene coordinates."""
        if isinstance(place, tuple):
            return self.canvas.mapFromScene(QPointF(*place))
        if "->" in place:
            wire = next(w for c, w in self.scene.wires.items() if str(c) == place)
            return self.canvas.mapFromScene(wire.path().pointAtPercent(0.6))
        pin = Pin.parse(place)
        if not pin.port:
            return self.canvas.mapFromScene(self.scene.blocks[place].pos() + QPointF(80, 15))
        is_input = pin.port in self.document.infos[pin.block].inputs
        return self.canvas.mapFromScene(self.scene.anchor(Socket(pin, is_input)))

    def click(self, place, keys=PLAIN):
        if isinstance(place, str | tuple):
            QTest.mouseClick(self.canvas.viewport(), LEFT, keys, self.at(place))
        else:
            QTest.mouseClick(place, LEFT)

    def double_click(self, place):
        view, point = self.canvas.viewport(), self.at(place)
        self.click(place)
        for step in QTest.mouseDClick, QTest.mouseRelease:
            step(view, LEFT, PLAIN, point)

    def drag(self, start, end, meanwhile=None):
        self.sweep(self.canvas.viewport(), self.at(start), self.at(end), meanwhile=meanwhile)
        self.settle()

    def sweep(self, widget, start, end, keys=PLAIN, meanwhile=None):
        start, end = (p if isinstance(p, QPoint) else QPoint(*p) for p in (start, end))
        top = widget.window()  # through the window, moves carry the buttons and the keys
        handle, start, end = top.windowHandle(), widget.mapTo(top, start), widget.mapTo(top, end)
        QTest.mouseMove(handle, start)
        QTest.mousePress(handle, LEFT, keys, start)
        for point in (start + end) / 2, end:
            time.sleep(0.02)  # pyqtgraph drops moves that come faster
            QTest.mouseMove(handle, point)
        if meanwhile:
            meanwhile()
        QTest.mouseRelease(handle, LEFT, keys, end)

    def wheel(self, widget, point, notches, keys=PLAIN):
        point, turn = QPointF(point), QPoint(0, 120 * notches)
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(
            point,
            widget.mapToGlobal(point),
            QPoint(),
            turn,
            Qt.MouseButton.NoButton,
            keys,
            phase,
            False,
        )
        QApplication.sendEvent(widget, event)

    def pick(self, text):
        """Type into the picker that has opened, and take its best match."""
        QTest.keyClicks(self.canvas.picker.search, text)
        QTest.keyClick(self.canvas.picker.search, Qt.Key.Key_Return)
        self.settle()

    def add(self, text, place):
        self.double_click(place)
        self.pick(text)

    def set(self, block, **values):
        self.click(block)
        for key, text in values.items():
            self.type(self.form.fields[key].line, str(text))
        self.settle()

    def drop(self, data, place):
        if not isinstance(data, QMimeData):
            path, data = data, QMimeData()
            data.setUrls([QUrl.fromLocalFile(str(path))])
        point, rest = self.at(place), (Qt.DropAction.CopyAction, data, LEFT, PLAIN)
        QApplication.sendEvent(self.canvas.viewport(), QDragEnterEvent(point, *rest))
        QApplication.sendEvent(self.canvas.viewport(), QDropEvent(QPointF(point), *rest))
        self.settle()

    def run(self):
        self.press("F5")
        assert self.tab.running
        self.finish()

    def finish(self):
        self.until(lambda: not self.tab.running)

    def curve(self, plot, layer=0):
        """The points that are drawn: in a plot of its own, or in a track's first lane."""
        if plot in self.cards:
            return self.cards[plot].chart.layers[layer].item.getData()
        line = self.drawn(plot)[0][layer].content
        return line.x, line.y

    def keys(self, *sequences):
        """Press keys wherever the focus is."""
        for keys in sequences:
            self.press(keys, self.window.focusWidget())

    def lay_out(self):
        """Let the layouts that are waiting settle, so that places on the screen hold."""
        for _ in range(5):
            QApplication.processEvents()

    def lanes(self, track):
        self.lay_out()
        return self.timeline.tracks[track].lanes

    def drawn(self, track):
        """Each lane's layers, as a track paints them now."""
        (lanes := self.lanes(track)).grab()
        return lanes.drawn

    def spot(self, track, time, lane=0):
        y = self.lanes(track).box_of(lane).center().y()
        return QPoint(round(self.view.x(time)), round(y))

    def hover(self, widget, point):
        top = widget.window()
        for step in QPoint(1, 0), QPoint():
            QTest.mouseMove(top.windowHandle(), widget.mapTo(top, point + step))

    def click_at(self, widget, point, keys=PLAIN):
        top = widget.window()
        self.hover(widget, point)
        QTest.mouseClick(top.windowHandle(), LEFT, keys, widget.mapTo(top, point))

    def click_lane(self, track, time, lane=0, keys=PLAIN):
        self.click_at(self.lanes(track), self.spot(track, time, lane), keys)

    def drag_lane(self, track, start, end, lane=0, keys=PLAIN):
        ends = [self.spot(track, time, lane) for time in (start, end)]
        self.sweep(self.lanes(track), *ends, keys)

    def go_to(self, text):
        self.press("G", self.timeline)
        QTest.keyClicks(self.window.focusWidget(), text + "\r")

    def click_cell(self, table, row, column=0):
        self.lay_out()
        self.click_at(table.viewport(), table.visualRect(table.model().index(row, column)).center())

    def sort(self, table, column):
        self.lay_out()
        header = table.horizontalHeader()
        self.click_at(header.viewport(), QPoint(header.sectionViewportPosition(column) + 20, 8))

    def cells(self, table, column):
        model = table.model()
        return [model.index(row, column).data().strip() for row in range(model.rowCount())]

    def follow_link(self, browser, number):
        """Click one of the underlined links of a page."""
        self.lay_out()
        cursor, places = browser.textCursor(), {}
        for position in range(browser.document().characterCount()):
            cursor.setPosition(position)
            if cursor.charFormat().fontUnderline():
                places.setdefault(cursor.charFormat().anchorHref(), position)
        cursor.setPosition(list(places.values())[number])
        self.click_at(browser.viewport(), browser.cursorRect(cursor).center() + QPoint(2, 0))

    def choose(self, menu, text):
        """Go down an open menu with the keys, to the first entry that starts with a text."""
        for _ in menu.actions():
            if menu.activeAction() and menu.activeAction().text().startswith(text):
                break
            QTest.keyClick(menu, Qt.Key.Key_Down)
        assert menu.activeAction().text().startswith(text)
        QTest.keyClick(menu, Qt.Key.Key_Return)

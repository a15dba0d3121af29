"""The buttons for listening: play, loop, and the choice of input, result or their difference."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QHBoxLayout, QMenu, QToolButton, QWidget

from corrflow.runtime.errors import CorrflowError

from .. import theme
from ..outline import extent
from ..results import Results
from ..tape import Tape
from ..widgets import add_check, packed, tip, tool
from .player import Player, Sound
from .view import View

INPUT, RESULT, DIFFERENCE = "Input", "Result", "Difference"
_FAINTEST = 0.01  # a peak from here to 1 is audio, and plays as it is; others are brought to
_FULL = 0.9


class Listening(QWidget):
    """`channels_of` says which channels of a tape are to be heard."""

    def __init__(
        self, view: View, results: Results, channels_of: Callable[[Tape], tuple[int, ...]]
    ):
        super().__init__()
        self.view, self.results, self.channels_of = view, results, channels_of
        self.player = Player()
        self.tapes: dict[str, Tape] = {}
        self.chosen: dict[str, str] = {}
        """The names of the tapes that the user has made the input and the result."""
        self.mode = RESULT
        self.play = tool("run", "Play or stop (Space)", self.toggle)
        self.loop = tool("rerun", "Loop (L)")
        self.loop.setCheckable(True)
        self.loop.toggled.connect(self._set_looping)
        self.buttons = {mode: self._mode_button(mode) for mode in (INPUT, RESULT, DIFFERENCE)}
        packed(QHBoxLayout(self), self.play, self.loop, *self.buttons.values(), spacing=1)
        for button in self.findChildren(QToolButton):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.player.moved.connect(self._follow)
        self.player.ended.connect(self._ended)
        view.sought.connect(self._restart)
        view.marked.connect(self._marked)
        self._span = view.span

    def _mode_button(self, mode: str) -> QToolButton:
        button = QToolButton()
        button.setText(mode)
        button.setCheckable(True)
        button.clicked.connect(lambda: self.switch(mode))
        if mode != DIFFERENCE:
            button.setMenu(menu := QMenu(button))
            button.setObjectName("split")
            button.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
            menu.aboutToShow.connect(partial(self._list_tapes, mode, menu))
        return button

    def _list_tapes(self, mode: str, menu: QMenu) -> None:
        menu.clear()
        for name in self.tapes:
            add_check(menu, name, name == self.name_of(mode), partial(self._assign, mode, name))

    def _assign(self, mode: str, name: str) -> None:
        self.chosen = {role: self.name_of(role) for role in (INPUT, RESULT)} | {mode: name}
        self.switch(mode)

    @property
    def is_playing(self) -> bool:
        return self.player.sound is not None

    def take(self) -> None:
        """Take the tapes of a new run. What is playing goes on with them from the same place."""
        results, self.tapes = self.results, {}
        frames = {"": results.frame} | ({" before": results.other.frame} if results.other else {})
        for suffix, frame in frames.items():
            tracks = [track for track in frame.tracks.values() if track.clock == self.view.clock]
            tapes = [tape for track in tracks for tape in track.tapes.values() if tape.signal.rate]
            self.tapes |= {tape.wire + suffix: tape for tape in tapes}
        self.setVisible(bool(self.tapes))
        if not self.tapes:
            self.stop()
        elif not results.frame.streaming:
            self.switch(self.mode)

    def name_of(self, mode: str) -> str:
        """By default the input is the first signal, and the result is the next like it."""
        if self.chosen.get(mode) in self.tapes:
            return self.chosen[mode]
        if mode == INPUT:
            return next(iter(self.tapes), "")
        given = self.name_of(INPUT)
        alike = (n for n, tape in self.tapes.items() if _are_alike(tape, self.tapes[given]))
        return next((name for name in alike if name != given), given)

    def listen_to(self, tape: Tape) -> None:
        if tape.wire == self.name_of(INPUT):
            self.switch(INPUT)
        else:
            self._assign(RESULT, tape.wire)
        if not self.is_playing:
            self.toggle()

    def switch(self, mode: str) -> None:
        if not self.tapes:
            return
        given, result = self.name_of(INPUT), self.name_of(RESULT)
        differ = given != result and _are_alike(self.tapes[given], self.tapes[result])
        self.mode = mode if differ or mode != DIFFERENCE else RESULT
        hints = f"{given} (1)", f"{result} (2)", f"{given} less {result} (3)"
        for (name, button), hint in zip(self.buttons.items(), hints, strict=True):
            button.setChecked(name == self.mode)
            button.setToolTip(tip(f"Listen to {hint}"))
            button.setVisible(len(self.tapes) > 1)
        self.buttons[DIFFERENCE].setEnabled(differ)
        if self.is_playing:
            self._trying(lambda: self.player.switch(self._sound()))

    def _sound(self) -> Sound:
        """All three share one gain, so that they can be compared."""
        given, result = (self.tapes[self.name_of(mode)] for mode in (INPUT, RESULT))
        heard = result if self.mode == RESULT else given
        channels = self.channels_of(heard)
        peak = max(_peak(tape, channels) for tape in (given, result) if _are_alike(tape, heard))
        gain = 1.0 if not peak or _FAINTEST <= peak <= 1 else _FULL / peak
        return Sound(heard, channels, gain, result if self.mode == DIFFERENCE else None)

    def toggle(self) -> None:
        if self.is_playing:
            self.stop()
        elif self.tapes:
            view = self.view
            self._start(view.left if view.playhead is None else view.playhead)

    def _start(self, time: float) -> None:
        sound = self._sound()
        left, right = self.view.span or sound.tape.extent
        start = time if left <= time < right - sound.tape.signal.period else left
        self._trying(lambda: self.player.play(sound, start, (left, right)))

    def _trying(self, act: Callable[[], None]) -> None:
        try:
            act()
        except CorrflowError as error:
            self._ended(str(error))
        self._show_state()

    def stop(self) -> None:
        self.player.stop()
        self._show_state()

    def _show_state(self) -> None:
        self.play.setIcon(theme.icon("stop" if self.is_playing else "run"))

    def _set_looping(self, looping: bool) -> None:
        self.player.looping = looping

    def _restart(self, time: float) -> None:
        if self.is_playing:
            self._start(time)

    def _marked(self) -> None:
        """A new span plays from its start. Another lane takes over where the last one was."""
        span, self._span = self._span, self.view.span
        if span == self._span:
            self.switch(self.mode)
        elif self.is_playing:
            self._start(self._span[0] if self._span else self.view.playhead or 0)

    def _follow(self, time: float) -> None:
        """Turn the page when the playhead leaves the view, but not if the user has left it."""
        view, last = self.view, self.view.playhead
        was_in_view = last is None or view.shows(last)
        if was_in_view and not view.shows(time):
            view.pan(time - view.left)
        view.place(time)

    def _ended(self, cause: str) -> None:
        self._show_state()
        if cause:
            self.results.document.alerted.emit(cause)


def _are_alike(a: Tape, b: Tape) -> bool:
    return (a.signal.rate, a.channels, a.parts) == (b.signal.rate, b.channels, b.parts)


def _peak(tape: Tape, channels: tuple[int, ...]) -> float:
    values = tape.outline(*tape.extent, pixels=64)[1]
    values = values.reshape(len(values), tape.channels, tape.parts)
    ends = extent(values[:, channels]) or (0.0, 0.0)
    return max(map(abs, ends))

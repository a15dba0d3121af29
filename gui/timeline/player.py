"""Playing a tape through the system's sound output."""

import collections
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QLoggingCategory, QObject, Qt, QTimer, pyqtSignal

from corrflow.runtime.errors import CorrflowError

from ..tape import Tape, as_columns
from .view import Range

_BUFFER_SECONDS = 0.2  # outlasts a slow repaint, and is how long a switch takes to be heard
_PIECE_SECONDS = 0.02
_FRAME_BYTES = 8  # two channels of float32
_SLOWEST, _FASTEST = 40, 10**8  # Hz: half of the first is the lowest pitch that can be heard
_DIRECT_RATES = 8000, 192_000  # those that sound systems take; others are resampled to
_OTHER_RATE = 48_000
_FILTER_REACH = 10  # of resample_poly's filter, in samples of the slower rate


@dataclass(frozen=True)
class Sound:
    """One or two channels of a tape, perhaps less those of another. I is left and Q is right."""

    tape: Tape
    channels: tuple[int, ...]
    gain: float = 1.0
    less: Tape | None = None

    def read(self, first: int, stop: int) -> NDArray[Any]:
        """Return stereo samples, with silence for gaps and off the tape."""
        samples = self._stereo(self.tape, first, stop)
        if self.less:
            shift = round(self.less.position(self.tape.time(0)))
            samples -= self._stereo(self.less, first + shift, stop + shift)
        return np.asarray(np.nan_to_num(samples * self.gain, posinf=0, neginf=0))

    def _stereo(self, tape: Tape, first: int, stop: int) -> NDArray[Any]:
        items, samples = tape.read(first, stop), np.zeros((stop - first, 2))
        columns = as_columns(items.reshape(len(items), tape.channels)[:, self.channels])
        samples[max(-first, 0) :][: len(items)] = columns[:, :2]
        return samples


class Player(QObject):
    """Keeps the device's buffer filled from the event loop, and says which time is being heard."""

    moved = pyqtSignal(float)
    ended = pyqtSignal(str)
    """With the cause, if the end of the sound is not the reason."""

    def __init__(self) -> None:
        super().__init__()
        self.sound: Sound | None = None
        self.looping = False
        self._sink: Any = None
        self._pipe: Any = None
        self._rate, self._ratio = _OTHER_RATE, Fraction(1)
        self._bounds: Range = (0.0, 0.0)
        self._next = 0.0
        """The time of the first sample that has not been sent."""
        self._sent = self._silence = 0
        self._pieces: collections.deque[tuple[int, float]] = collections.deque()
        """For each piece that is not yet heard to its end, its first frame and its time."""
        self._timer = QTimer(self)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    def play(self, sound: Sound, start: float, bounds: Range) -> None:
        """Play from `start` to the end of `bounds`. Raises `CorrflowError`."""
        self.stop()
        rate = sound.tape.signal.rate
        if not (rate and _SLOWEST <= rate <= _FASTEST):
            raise CorrflowError(f"{sound.tape.wire} has no sample rate at which it could be heard.")
        self._open(rate)
        self.sound, self._bounds, self._next = sound, bounds, start
        self._sent = self._silence = 0
        self._pieces.clear()
        self._timer.start(round(1000 * _PIECE_SECONDS))
        self._tick()

    def _open(self, rate: float) -> None:
        QLoggingCategory.setFilterRules("qt.multimedia.*.info=false")  # its versions and backends
        try:
            from PyQt6.QtMultimedia import QAudioFormat, QAudioSink, QMediaDevices
        except ImportError as error:
            raise CorrflowError(
                f"Qt cannot play ({error}). On Debian, install libpulse0."
            ) from None
        if (device := QMediaDevices.defaultAudioOutput()).isNull():
            raise CorrflowError("This computer has no sound output.")
        form = QAudioFormat()
        form.setChannelCount(2)
        form.setSampleFormat(QAudioFormat.SampleFormat.Float)
        form.setSampleRate(round(rate))
        if not (_DIRECT_RATES[0] <= rate <= _DIRECT_RATES[1] and device.isFormatSupported(form)):
            form.setSampleRate(device.preferredFormat().sampleRate() or _OTHER_RATE)
        self._rate = form.sampleRate()
        # A small denominator keeps the pieces short. The pitch is then off by under 1%.
        self._ratio = Fraction(self._rate / rate).limit_denominator(
            max(int(rate * _PIECE_SECONDS), 1)
        )
        self._sink = QAudioSink(device, form, self)
        self._sink.setBufferSize(round(_BUFFER_SECONDS * self._rate) * _FRAME_BYTES)
        self._pipe = self._sink.start()
        if self._pipe is None:
            self.stop()
            raise CorrflowError(f"The sound output, {device.description()}, cannot be opened.")

    def switch(self, sound: Sound) -> None:
        """Go on with another sound from the same place; at the same rate, without a gap."""
        if self.sound and self.sound.tape.signal.rate == sound.tape.signal.rate:
            self.sound = sound
        elif self.sound:
            self.play(sound, self._heard(), self._bounds)

    def stop(self) -> None:
        self._timer.stop()
        if self._sink:
            self._sink.reset()
            self._sink.deleteLater()
        self.sound = self._sink = self._pipe = None

    def _tick(self) -> None:
        assert self.sound
        if self._sink.error().name not in ("NoError", "UnderrunError"):
            self.stop()
            self.ended.emit("The sound output has stopped. Was it unplugged?")
            return
        down = self._ratio.denominator
        count = max(round(_PIECE_SECONDS / self.sound.tape.signal.period / down), 1) * down
        while self._sink.bytesFree() >= count * self._ratio * _FRAME_BYTES:
            frames = self._next_frames(self.sound, count)
            self._pipe.write(frames.clip(-1, 1).astype(np.float32).tobytes())
            self._sent += len(frames)
        self.moved.emit(self._heard())
        # Stopping drops what the device holds, so silence pushes the last sound through it.
        if self._silence > 2 * _BUFFER_SECONDS * self._rate:
            self.stop()
            self.ended.emit("")

    def _next_frames(self, sound: Sound, count: int) -> NDArray[Any]:
        tape = sound.tape
        first, stop = tape.between(*self._bounds)
        index = max(round(tape.position(self._next)), first)
        index = first if index >= stop and self.looping else index
        if index >= stop:
            self._silence += int(count * self._ratio)
            return np.zeros((int(count * self._ratio), 2))
        count, self._silence = min(count, stop - index), 0
        self._pieces.append((self._sent, tape.time(index)))
        self._next = tape.time(index + count)
        if self._ratio == 1:
            return sound.read(index, index + count)
        from scipy.signal import resample_poly  # slow to import, and seldom needed

        up, down = self._ratio.as_integer_ratio()
        margin = -(-_FILTER_REACH * max(down // up + 1, 1) // down) * down
        frames = resample_poly(sound.read(index - margin, index + count + margin), up, down)
        return np.asarray(frames[margin * up // down :][: -(-count * up // down)])

    def _heard(self) -> float:
        frame = self._sink.processedUSecs() * self._rate / 1e6
        while len(self._pieces) > 1 and self._pieces[1][0] <= frame:
            self._pieces.popleft()
        first, time = self._pieces[0] if self._pieces else (frame, self._next)
        return float(min(time + max(frame - first, 0) / self._rate, self._bounds[1]))

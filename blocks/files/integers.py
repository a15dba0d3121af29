"""For writing EDF and WFDB, which store integers with a scale for each channel."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from .recording import Scale, Target, spans


class Spool:
    """Keeps a signal's samples on disk until their range is known."""

    def __init__(self, target: Target, file: IO[bytes]):
        self.target, self.file, self.length = target, file, 0
        self.channels = len(target.signal.channel_names)
        self.lows, self.highs = np.full(self.channels, np.inf), np.full(self.channels, -np.inf)

    def add(self, items: NDArray[Any]) -> None:
        values = np.ascontiguousarray(items, float).reshape(len(items), self.channels)
        is_finite = np.isfinite(values)
        self.lows = np.minimum(self.lows, values.min(axis=0, initial=np.inf, where=is_finite))
        self.highs = np.maximum(self.highs, values.max(axis=0, initial=-np.inf, where=is_finite))
        self.file.write(values.tobytes())
        self.length += len(values)

    def ranges(self) -> list[tuple[float, float]]:
        """The least and the greatest value of each channel. They are never the same."""
        found = zip(self.lows.tolist(), self.highs.tolist(), strict=True)
        ranges = [(low, high) if low <= high else (0.0, 0.0) for low, high in found]
        return [(low, high if low < high else low + (abs(low) or 1)) for low, high in ranges]

    def kept_scale(self, channel: int, greatest: int) -> Scale | None:
        """That of the original's channel, if it fits. Untouched samples then stay as they were."""
        original, place = self.target.original, original_channels(self.target)[channel]
        if not original or not original.scales or place is None:
            return None
        scale = original.scales[place]
        half_step = abs(scale.high - scale.low) / abs(scale.steps) / 2
        low, high = sorted([scale.low, scale.high])
        fits = low - half_step < self.lows[channel] and self.highs[channel] < high + half_step
        return scale if fits and max(-scale.least - 1, scale.greatest) <= greatest else None

    def codes(self, scales: list[Scale], missing: int) -> Iterator[NDArray[np.int32]]:
        """The samples as integers, in pieces. NaN becomes `missing`."""
        low, high, least, greatest = np.array(scales, float).T
        self.file.seek(0)
        for span in spans(0, self.length, (self.channels,)):
            size = 8 * self.channels * (span.stop - span.start)
            values = np.frombuffer(self.file.read(size)).reshape(-1, self.channels)
            codes = np.rint((values - low) / (high - low) * (greatest - least) + least)
            yield np.nan_to_num(codes.clip(least, greatest), nan=missing).astype(np.int32)


@contextlib.contextmanager
def spooling(target: Target) -> Iterator[Spool]:
    with tempfile.TemporaryFile(dir=target.draft().parent) as file:
        yield Spool(target, file)


def original_channels(target: Target) -> list[int | None]:
    """For each channel, its place in the original: by its name, or else by its position."""
    signal, original = target.signal, target.original
    names, known = signal.channel_names, list(original.channels) if original else []
    if signal.axes:
        return [known.index(name) if name in known else None for name in names]
    return [place if len(names) == len(known) else None for place in range(len(names))]


def names_and_units(target: Target) -> list[tuple[str, str]]:
    """A wire has one unit and names only for several channels, so the original fills in."""
    signal, original, described = target.signal, target.original, []
    for name, place in zip(signal.channel_names, original_channels(target), strict=True):
        if original and place is not None:
            described.append((original.channels[place], signal.unit or original.units[place]))
        else:
            described.append(
                (name if signal.axes else f"y{name}" if signal.shape else "y", signal.unit)
            )
    return described


def start_date(target: Target) -> Any:
    """The date and time of the first sample as a `datetime`, or None if that is unknown."""
    signal, original = target.signal, target.original
    calendar = signal.calendar or (original and original.started)
    return calendar.dates(signal.start).item() if calendar else None


def as_ascii(text: str) -> str:
    """EDF and WFDB headers spell µV as uV, and °C as degC."""
    spelt = text.replace("µ", "u").replace("μ", "u").replace("°", "deg").replace("Ω", "Ohm")
    return "".join(letter if " " <= letter <= "~" else "_" for letter in spelt)


def check_channels(target: Target, kind: str) -> None:
    signal = target.signal
    if signal.dtype.kind == "c" or len(signal.shape) > 1:
        raise BlockError(f"{kind} cannot hold {signal}. Use .npy or .mat.")
    if not signal.rate or not math.isfinite(signal.rate):
        raise BlockError(f"{kind} needs a sample rate. Give the source one.")

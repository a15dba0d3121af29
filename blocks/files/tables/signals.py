"""CSV and other text tables as recordings: which column is time, and what to do about gaps."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.block.signal import hertz

from ..arrays import along_time
from ..options import Options
from ..recording import Recording, check_size, index_of, spans, version_of
from ..timing import even_rate, usual_rate
from . import words
from .body import EMPTY, WORD, cell_at, read_body
from .layout import Column, layout_of
from .time_column import chosen_time, seconds_per_unit, without_unit

_UNEVEN = (
    "Set `gaps` to interpolate{nan}, or give `rate` to take the rows as evenly spaced. If it is a "
    "channel, set `time_column` to none."
)


def describe(path: Path, options: Options) -> Recording:
    return _Table(path, options).recording()


class _Table:
    def __init__(self, path: Path, options: Options):
        self.path, self.options = path, options
        self.layout = layout_of(path, options)
        self.warnings = list(self.layout.warnings)
        self.body = body = read_body(path, version_of(path), self.layout)
        self.places = {
            column: place
            for place, column in enumerate(body.columns)
            if column.kind != "empty" or not body.flaws[place].all()
        }
        """The columns that hold numbers, and where each is in the body."""
        if body.flaws.all():
            raise BlockError(f"{path.name} has no numbers with that mark.", parameter="decimal")
        for column in self.layout.columns:
            stated = self.layout.start is not None and column.name.lower() in ("start", "increment")
            if column not in self.places and (column.name or column.kind == "text") and not stated:
                self.warn(f"{column} holds no numbers, and is left out.")
        self.rows: slice | NDArray[Any] = slice(None)
        """The lines of the body that are samples."""
        self.blank = self.find_rows()

    def warn(self, message: str) -> None:
        self.warnings.append(f"in {self.path.name}, {message}")

    def line(self, sample: int) -> int:
        row = sample + self.rows.start if isinstance(self.rows, slice) else self.rows[sample]
        return self.layout.header_lines + 1 + int(row)

    def values(self, column: Column) -> NDArray[Any]:
        return self.body.values[self.places[column]][self.rows]  # type: ignore[no-any-return]

    def find_rows(self) -> NDArray[Any]:
        """Trim the ends of the table, and return the empty rows inside it."""
        flaws = [self.body.flaws[place] for place in self.places.values()]
        self.rows = slice(0, len(flaws[0]))
        if not any(column.any() for column in flaws):
            return np.empty(0, int)
        worst, least = np.max(flaws, axis=0), np.min(flaws, axis=0)
        stop = len(least) - int(np.argmin(least[::-1] > 0))
        if (footer := stop + np.flatnonzero(worst[stop:] == WORD)).size:
            line = self.line(footer[0])
            if words.is_value(cell_at(self.path, self.layout, line, next(iter(self.places)))):
                stop = int(footer[-1]) + 1  # numbers after all, with the other decimal mark
            else:
                self.warn(f"the text from line {line} on is left out.")
        is_short = flaws[-1][-1] and stop > 1 and not flaws[-1][-2]
        if self.body.is_cut and stop == len(least) and is_short:
            stop -= 1
            self.warn(f"the last line is truncated: {stop:,} of {stop + 1:,} rows are whole.")
        is_blank = (least[:stop] == EMPTY) & (worst[:stop] == EMPTY)
        first = int(np.argmin(is_blank))
        self.rows = slice(first, stop)
        return np.flatnonzero(is_blank[first:])

    def skip_blank_rows(self, timed: bool) -> None:
        """Without times to tell, an empty row may be a lost sample."""
        assert isinstance(self.rows, slice)
        if len(self.blank) and (timed or self.options.gaps == "refuse"):
            if not timed:
                self.warn(
                    f"empty rows are passed over: {len(self.blank):,}, from line "
                    f"{self.line(self.blank[0])} on. If they are lost samples, set `gaps`."
                )
            self.rows = np.delete(np.arange(self.rows.start, self.rows.stop), self.blank)

    def find_time(self) -> Column | None:
        """The column of times or of row numbers."""
        if self.options.time_column != "auto":
            column = chosen_time(self.layout, self.options)
            if column and column not in self.places:
                raise BlockError(f"{column} holds no numbers.", parameter="time_column")
            return column
        is_alone = len(self.places) == 1 and all(c.kind != "text" for c in self.layout.columns)
        if is_alone or self.options.time_axis == "columns":
            return None
        named = [c for c in self.places if c.kind in ("clock", "date") or words.is_time(c.name)]
        named = [column for column in named if column.kind != "date"] or named
        if len(named) > 1:
            listed = " and ".join(map(str, named))
            raise BlockError(f"{listed} both look like time. Choose one.", parameter="time_column")
        if named:
            return named[0]
        if len(self.layout.columns) > 64:
            return None
        for column in self.places:
            name, is_first = column.name, column is next(iter(self.places))
            likely = words.MAYBE_TIME.fullmatch(name) or words.COUNTER.fullmatch(name)
            if not (likely or is_first):
                continue
            values = self.values(column)[:10_000]
            values = values[np.isfinite(values)]
            if len(values) < (2 if likely else 3) or not (np.diff(values) > 0).all():
                continue
            is_even = even_rate(values) is not None
            if (is_first and words.seconds_in(column.unit)) or (
                likely and (is_even or len(values) >= 4)
            ):
                return column
            if not name and (is_even or len(values) >= 8):
                self.warn(f"{column} rises, and is not taken for a channel. `time_column` decides.")
                return column
            if is_even:
                self.warn(f"{column} rises evenly. If it is time, name it in `time_column`.")
        return None

    def counts_rows(self, column: Column) -> bool:
        if self.options.time_unit != "auto" or self.options.time_column != "auto":
            return False
        if words.is_time(column.name) or words.seconds_in(column.unit) or column.kind != "number":
            return False
        start = self.values(column)[:100]
        steps_by_one = len(start) > 1 and start[0].is_integer() and np.median(np.diff(start)) == 1
        return bool(words.COUNTER.fullmatch(column.name) or steps_by_one)

    def numbers_rows(self, column: Column) -> bool:
        """As spreadsheets and pandas do, ahead of the times."""
        could = column.index == 0 and (not column.name or words.COUNTER.fullmatch(column.name))
        return bool(could and (np.diff(self.values(column)) == 1).all())

    def checked(self, column: Column, remedy: str) -> NDArray[Any]:
        """A column's values, unless it has a cell without a number and a `remedy` is given."""
        flaws = self.body.flaws[self.places[column]][self.rows]
        if count := int(np.count_nonzero(flaws)):
            line = self.line(int(np.argmax(flaws > 0)))
            cell = cell_at(self.path, self.layout, line, column)
            found = f"{cell!r:.60} in {column}" if cell else f"an empty cell in {column}"
            found += f", one of {count:,} without a number" * (count > 1)
            if remedy:
                hint = " If that is a number, set `decimal`." * words.is_value(cell)
                hint += " If it is a heading, set `header_lines`." * (line < 200 and cell.isalpha())
                raise BlockError(f"line {line} of {self.path.name} has {found}. {remedy}{hint}")
            self.warn(f"line {line} has {found}; `gaps` is {self.options.gaps}.")
        return self.values(column)

    def recording(self) -> Recording:
        options, layout = self.options, self.layout
        time = self.find_time()
        self.skip_blank_rows(timed=time is not None)
        columns = [c for c in self.places if c is not time and c.kind != "date"]
        if time and len(columns) > 1 and self.numbers_rows(columns[0]):
            del columns[0]
        if not (channels := _channels(columns)):
            raise BlockError(
                f"{self.path.name} has no column of numbers but its times. To take those for the "
                "signal, choose none.",
                parameter="time_column",
            )
        has_names = any(columns[0].name for columns in channels.values())
        # Bare numbers are an array, whose rows may be the channels.
        is_array = not (has_names or time) and len(channels) > 1
        if picks := options.channel is not None and not (options.iq or is_array):
            assert options.channel is not None
            names = list(channels)
            name = names[index_of(without_unit(options.channel, names), names)]
            channels = {name: channels[name]}
        remedy = "Correct it, or set `gaps` to nan or interpolate." * (options.gaps == "refuse")
        signals = []
        for real, *imaginary in channels.values():
            signals.append(self.checked(real, remedy))
            for column in imaginary:
                signals[-1] = signals[-1].astype(complex)
                signals[-1].imag = self.checked(column, remedy)

        rate, start, details = layout.rate, layout.start or 0.0, {"layout": str(layout)}
        if time:
            rate, start, signals = self.on_clock(time, signals)
            details["row numbers" if self.counts_rows(time) else "time"] = str(time)
        elif options.gaps == "interpolate":
            index = np.arange(len(signals[0]))
            signals = [_interpolated(index, index, signal) for signal in signals]

        def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
            for span in spans(first, stop, (len(signals),)):
                yield np.array([signal[span] for signal in signals]).T

        if is_array:
            array = np.array(signals).T
            turned = along_time(self.path, array.shape, array.dtype, array.__getitem__, options)
            return dataclasses.replace(
                turned, rate=rate, warnings=self.warnings, details=details, memory=array.nbytes
            )
        return Recording(
            len(signals[0]),
            np.result_type(*{signal.dtype for signal in signals}),
            (len(signals),),
            read,
            rate,
            start,
            list(channels) * has_names,
            [columns[0].unit for columns in channels.values()],
            self.warnings,
            details,
            picked=picks,
            memory=self.body.values.nbytes,
        )

    def on_clock(
        self, column: Column, signals: list[NDArray[Any]]
    ) -> tuple[float | None, float, list[NDArray[Any]]]:
        """The rate, the start, and the signals at even steps."""
        options, layout, counts = self.options, self.layout, self.counts_rows(column)
        remedy = "Correct it, or give `rate` to take the rows as evenly spaced."
        ignore = options.rate and options.gaps == "refuse"
        times = self.checked(column, "" if ignore else remedy)
        if counts:
            unit = 1 / layout.rate if layout.rate else 1.0
        else:
            unit = seconds_per_unit(self.path, column, times, options, self.warnings)
        start = float(times[0]) * unit if np.isfinite(times[0]) and column.kind != "date" else 0.0
        start += (layout.start or 0.0) * counts
        if len(times) < 2:
            return layout.rate, start, signals
        if (pace := even_rate(times)) is None and ignore:
            self.warn(f"{column} is uneven; the rows are taken as {hertz(options.rate or 1)}.")
            return options.rate, start, signals
        if pace is None:
            pace, signals = self.regrid(column, times, signals, None if counts else unit)
        elif options.gaps == "interpolate":
            signals = [_interpolated(times, times, signal) for signal in signals]
        if counts:
            return layout.rate and layout.rate * pace, start, signals
        return pace if unit == 1 else float(f"{pace / unit:.15g}"), start, signals

    def regrid(
        self, column: Column, times: NDArray[Any], signals: list[NDArray[Any]], unit: float | None
    ) -> tuple[float, list[NDArray[Any]]]:
        """Put unevenly spaced rows at even steps, as `gaps` says."""
        gaps, rate, steps = self.options.gaps, self.options.rate, np.diff(times)

        def refusal(index: int, fault: str, remedy: str) -> BlockError:
            return BlockError(
                f"the time steps of {self.path.name} are uneven: at line {self.line(index + 1)}, "
                f"{column} goes from "
                f"{times[index]:.12g} to {times[index + 1]:.12g}{fault}. {remedy}"
            )

        if not (rising := (steps > 0) & (steps < np.inf)).all():
            remedy = (
                "Correct it, or give `rate` and leave `gaps` to take the rows as evenly spaced."
            )
            raise refusal(int(np.argmin(rising)), "", remedy)
        pace = rate * unit if rate and unit else usual_rate(times)
        places = (times - times[0]) * pace
        slots = np.rint(places)
        on_grid = np.abs(places - slots).max() < 0.4 and np.diff(slots).min() > 0
        if gaps == "refuse" or (gaps == "nan" and not on_grid):
            worst = int(np.argmax(np.abs(steps * pace - 1)))
            remedy = _UNEVEN.format(nan=" or nan" * bool(on_grid))
            raise refusal(worst, f", where the usual step is {1 / pace:.6g}", remedy)
        length = int(slots[-1] if on_grid else places[-1]) + 1
        check_size(self.path, length * len(signals))
        self.warn(f"{len(times):,} unevenly spaced rows give {length:,} samples; `gaps` is {gaps}.")
        if gaps == "interpolate":
            # Times that are off the grid only by rounding should leave their values as they are.
            places = slots if np.abs(places - slots).max() < 0.02 else places
            return pace, [_interpolated(np.arange(length), places, signal) for signal in signals]
        filled = np.full((len(signals), length), np.nan, np.result_type(*signals))
        filled[:, slots.astype(int)] = signals
        return pace, list(filled)


def _interpolated(wanted: NDArray[Any], times: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    known = ~np.isnan(values)
    if not known.any():
        return np.full(len(wanted), np.nan)
    return np.asarray(np.interp(wanted, times[known], values[known]))


def _channels(columns: list[Column]) -> dict[str, list[Column]]:
    """Each channel's name, made unique, and its column; `y_real` and `y_imag` make one."""
    by_name = {column.name: column for column in columns}
    channels: dict[str, list[Column]] = {}
    for column in columns:
        stem, _, part = column.name.rpartition("_")
        pair = [by_name.get(f"{stem}_real"), by_name.get(f"{stem}_imag")]
        is_part = part in ("real", "imag") and all(pair) and column in pair
        if is_part and part == "imag":
            continue
        wanted = name = (stem if is_part else column.name) or str(len(channels))
        copy = 1
        while name in channels:
            copy += 1
            name = f"{wanted} {copy}"
        channels[name] = list(filter(None, pair)) if is_part else [column]
    return channels

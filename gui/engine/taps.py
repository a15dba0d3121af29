"""Which wires of a run are recorded, and the tracks of the timeline that they make."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from corrflow.blocks import DetectionScore, SpectrogramPlot, TimePlot
from corrflow.runtime.block.base import Block
from corrflow.runtime.block.signal import Signal
from corrflow.runtime.engine.run import Run
from corrflow.runtime.graph.model import Pin
from corrflow.runtime.plotting.panels import Panel, Table, time_axis

from ..tape import Tape
from .hosting import Hosted
from .messages import Clock, EventList, Frame, Spectrogram, Track, probe_key
from .probe import Probe, thinned
from .recorders import DiskRecorder, EventRecorder, RecentRecorder

_MOST_LANES = 64
_STREAMED_EVENTS = 5000  # of each list, in a frame of a run that goes on
_TIME_LABELS = "Time (s)", "Sample", "Date", "Date (UTC)"
_VERDICTS = "missed", "false"


def verdict_pins(blocks: Mapping[str, Block]) -> tuple[Pin, ...]:
    """The optional outputs that tell which events were missed, and which were false alarms."""
    scores = [name for name, block in blocks.items() if isinstance(block, DetectionScore)]
    return tuple(Pin(name, port) for name in scores for port in _VERDICTS)


def clock_of(signal: Signal) -> Clock:
    axis = time_axis(signal)
    return Clock(axis["x_label"], axis.get("calendar"))


def _has_lanes(signal: Signal) -> bool:
    """Whether a signal is channels, and not a matrix or a scale such as frequency."""
    is_scale = bool(signal.axes) and signal.axes[0].name != "channel" and signal.shape[0] > 16
    return len(signal.shape) < 2 and math.prod(signal.shape) <= _MOST_LANES and not is_scale


class Taps:
    """Listens to the wires that time plots, spectrograms and probes show, and to all events."""

    def __init__(self, run: Run, hosted: Hosted, folder: Path, *, forever: bool, all_events: bool):
        self.run, self.hosted, self.folder, self.forever = run, hosted, folder, forever
        self.all_events = all_events
        self.feeds = run.plan.resolved.feeds
        self.recorders: dict[Pin, Any] = {}
        self.probes: dict[Pin, Pin] = {}
        """For each probed output of the open graph, the one that carries its signal in the run."""
        self._tapes = 0
        self.blocks = {
            name: binding.block
            for name in run.plan.graph.blocks
            if (binding := run.plan.bindings.get(name)) and hosted.local(name)
        }
        for name, block in self.blocks.items():
            for pin in self._inputs(name).values():
                if isinstance(block, TimePlot | SpectrogramPlot):
                    self._record(pin, block.span.stop)
                elif all_events and run.plan.signals[pin].is_events:
                    self._record(pin)
        for pin in verdict_pins(self.blocks):
            if pin in run.network.wires:
                self._record(pin)
        self._plotted = set(self.recorders)

    def _inputs(self, block: str) -> dict[str, Pin]:
        return {port: self.feeds[Pin(block, port)] for port in self.run.plan.bindings[block].inlets}

    def _record(self, pin: Pin, until: float = math.inf) -> None:
        """Of a run without end, keep the signal up to the time `until`, or else its latest."""
        if pin in self.recorders:
            return
        wire, name = self.run.network.wires[pin], self.hosted.name_of(pin)
        signal, endless = wire.signal, self.forever and wire.signal.endless
        recorder: Any
        if signal.is_events:
            recorder = EventRecorder(signal)
        elif not _has_lanes(signal):
            recorder = Probe(Pin(name), signal, wire.written)
        elif endless and until == math.inf:
            recorder = RecentRecorder(name, signal, wire.written)
        else:
            self._tapes += 1
            stop = (until - signal.start) / signal.period if endless else math.inf
            path = self.folder / str(self._tapes)
            recorder = DiskRecorder(name, signal, wire.written, stop, path)
        self.recorders[pin] = recorder
        self.run.network.listen(pin, recorder)

    def watch(self, wanted: Iterable[Pin]) -> None:
        """Record these outputs from now on, and no others that were only probed."""
        carriers = {pin: self.hosted.carrier(pin, self.run.plan.resolved) for pin in wanted}
        self.probes = {p: c for p, c in carriers.items() if c and c in self.run.network.wires}
        for pin in self.recorders.keys() - self._plotted - {*self.probes.values()}:
            self.run.network.ignore(self.recorders.pop(pin))
        for pin in self.probes.values():
            self._record(pin)

    @property
    def probes_are_full(self) -> bool:
        return all(self.recorders[pin].is_full for pin in self.probes.values())

    def warnings(self) -> list[str]:
        return [
            f"Only the beginning of {recorder.wire} can be shown: {recorder.failure} "
            f"({self.folder.parent})."
            for recorder in self.recorders.values()
            if getattr(recorder, "failure", "")
        ]

    def frame(self, *, whole: bool) -> Frame:
        """Return all that there is to see. Unless `whole`, long lines and lists are cut down."""
        tracks: dict[str, Track] = {}
        panels: dict[str, Panel] = {}
        shown: dict[str, Track | Panel] = {}
        for name, panel in self.run.panels().items():
            if local := self.hosted.local(name):
                shown[local] = self._plot(name, panel)
        shown |= {probe_key(pin): self._probe(pin) for pin in self.probes}
        for key, item in shown.items():
            if isinstance(item, Track):
                _add_track(tracks, key, item)
            elif not _is_against_time(item := item if whole else thinned(item)):
                panels[key] = item
            else:
                tracks[key] = Track(item.title, Clock(item.x_label, item.calendar), panel=item)
        return Frame(panels, tracks, self._event_lists(whole), streaming=not whole)

    def _plot(self, name: str, panel: Panel) -> Track | Panel:
        block, inputs = self.blocks[name], self._inputs(name)
        if not isinstance(block, TimePlot | SpectrogramPlot):
            return panel
        tapes: dict[str, Tape] = {
            port: self.recorders[pin].tape()
            for port, pin in inputs.items()
            if isinstance(self.recorders[pin], DiskRecorder | RecentRecorder)
        }
        if "x" not in tapes:
            return panel
        track = Track(panel.title, clock_of(tapes["x"].signal), span=block.span)
        if isinstance(block, SpectrogramPlot):
            settings = Spectrogram(block.length, block.window, block.fmax, block.dynamic_range)
            return replace(track, tapes={"": tapes["x"]}, panel=panel, spectrogram=settings)
        labels = dict(zip(tapes, block.labels, strict=False))
        lists = {port: self.hosted.name_of(pin) for port, pin in inputs.items()}
        return replace(
            track,
            tapes={labels.get(p, tape.wire * (len(tapes) > 1)): tape for p, tape in tapes.items()},
            events=lists.get("events", ""),
            truth=lists.get("truth", ""),
            limit=block.limit,
        )

    def _probe(self, pin: Pin) -> Track | Panel:
        recorder = self.recorders[self.probes[pin]]
        if isinstance(recorder, Probe):
            return recorder.panel()
        track = Track(f"{pin}: {recorder.signal}", clock_of(recorder.signal), probe=pin)
        if isinstance(recorder, EventRecorder):
            return replace(track, events=self.hosted.name_of(self.probes[pin]))
        return replace(track, tapes={"": recorder.tape()})

    def _event_lists(self, whole: bool) -> dict[str, EventList]:
        """Every list of events. One that was scored carries its misses and false alarms."""
        lists = {}
        for pin, recorder in self.recorders.items():
            if isinstance(recorder, EventRecorder):
                records = recorder.records()[0 if whole else -_STREAMED_EVENTS :]
                signal, complete = recorder.signal, len(records) == recorder.count
                lists[pin] = EventList(signal, clock_of(signal), records, complete)
        verdicts = [pin for pin in verdict_pins(self.blocks) if pin in lists]
        unwired = set(verdicts) - {*self.feeds.values(), *self.probes.values()}
        named = {self.hosted.name_of(p): found for p, found in lists.items() if p not in unwired}
        for score in dict.fromkeys(pin.block for pin in verdicts) if self.all_events else ():
            missed, false = (lists[Pin(score, port)] for port in _VERDICTS)
            pin, local = self.feeds[Pin(score, "detections")], self.hosted.local(score)
            name = self.hosted.name_of(pin)
            name += f" ({local})" if named[name].score else ""
            named[name] = replace(
                lists[pin], score=local, missed=missed.records, false=false.records
            )
        return named


def _is_against_time(panel: Panel) -> bool:
    is_plain = not (panel.square or panel.log_x or panel.log_y)
    has_table = any(isinstance(layer, Table) for layer in panel.layers)
    return panel.x_label in _TIME_LABELS and is_plain and not has_table


def _add_track(tracks: dict[str, Track], key: str, track: Track) -> None:
    """Time plots of the same wires, such as a close-up and an overview, become one track."""

    def wires(each: Track) -> list[str]:
        is_time_plot = not (each.panel or each.probe)
        return [tape.wire for tape in each.tapes.values()] if is_time_plot else []

    for name, twin in tracks.items():
        pairs = (track.events, twin.events), (track.truth, twin.truth)
        marks_agree = all(not a or not b or a == b for a, b in pairs)
        if wires(track) and wires(track) == wires(twin) and marks_agree:
            events, truth = twin.events or track.events, twin.truth or track.truth
            tracks[name] = replace(twin, events=events, truth=truth)
            return
    tracks[key] = track

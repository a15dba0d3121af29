"""What a document's runs have produced: the latest, the one before, and the probed wires."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PyQt6.QtCore import QObject, pyqtSignal

from corrflow.runtime.graph.model import Graph, Pin

from .document import Document, same_meaning
from .engine.messages import Frame, Job, is_probe_key, probe_key
from .wording import written


class Origin(NamedTuple):
    """All that a run's results depend on, as far as the editor can tell."""

    graphs: tuple[Graph, ...]
    """The document's, and those of its hosts."""
    seed: int
    revision: int

    def is_like(self, other: "Origin") -> bool:
        alike = len(self.graphs) == len(other.graphs) and self[1:] == other[1:]
        return alike and all(map(same_meaning, self.graphs, other.graphs))


class Earlier(NamedTuple):
    frame: Frame
    origin: Origin


class Results(QObject):
    """Merges the frames of runs and probes, and deletes the recordings that nothing shows."""

    changed = pyqtSignal()
    outdated = pyqtSignal()
    """`stale` may have changed."""

    def __init__(self, document: Document):
        super().__init__()
        self.document = document
        self.frame = Frame()
        self.earlier: Earlier | None = None
        self.kept = self.overlaid = False
        self.pinned: list[Pin] = []
        self.probed: Pin | None = None
        self.origin: Origin | None = None
        """That of the latest full run."""
        self._probe_origins: dict[str, Origin] = {}
        self._folders: list[Path] = []
        self._starting: Origin | None = None
        self._latest = Frame()
        self._has_begun = self._is_worth_keeping = self._follows_edits = False
        document.changed.connect(self.outdated)

    @property
    def probes(self) -> tuple[Pin, ...]:
        return tuple(dict.fromkeys(filter(None, [*self.pinned, self.probed])))

    @property
    def stale(self) -> bool:
        """Whether something in view was made before an edit that could have changed it."""
        if self._follows_edits or self.frame.outdated:
            return self.frame.outdated
        now = self._now()
        return any(not now.is_like(o) for o in (self.origin, *self._probe_origins.values()) if o)

    def _now(self) -> Origin:
        document = self.document
        graphs = document.graph, *(host.graph for host in document.hosts)
        return Origin(graphs, document.library.seed, document.revision)

    def new_folder(self) -> Path:
        """Return a place for the recordings of one job."""
        self._folders.append(self.document.library.scratch.new_folder())
        return self._folders[-1]

    def begin(self, job: Job) -> None:
        graphs = job.graph, *(host.graph for host in job.hosts)
        self._starting, self._has_begun = Origin(graphs, job.seed, self.document.revision), False

    def take(self, job: Job, frame: Frame) -> None:
        """Add a job's latest frame. What it does not have yet stays as it was."""
        assert self._starting
        old, self._latest = self.frame, frame
        probes = {probe_key(pin) for pin in self.probes} & {*frame.tracks, *frame.panels}
        if job.probe_only:
            self._probe_origins |= dict.fromkeys(probes, self._starting)
            is_current = self.origin and self.origin.is_like(self._starting)
            events = (
                {**frame.events, **old.events} if is_current else {**old.events, **frame.events}
            )
            frame = replace(old, tracks=frame.tracks, panels=frame.panels, events=events)
        elif not self._has_begun:
            if self.origin and self._is_worth_keeping and not self.kept:
                self.earlier = Earlier(old, self.origin)
            self.origin, self._probe_origins, self._is_worth_keeping = self._starting, {}, False
            self._follows_edits = self.document.analysis.endless
        self._has_begun = True
        tracks = {k: v for k, v in old.tracks.items() if k not in frame.panels} | {**frame.tracks}
        panels = {k: v for k, v in old.panels.items() if k not in frame.tracks} | {**frame.panels}
        self._show(replace(frame, tracks=tracks, panels=panels))

    def end(self, job: Job, *, failed: bool) -> None:
        if self._follows_edits:  # its live parameters have followed every edit
            self.origin, self._follows_edits = self._now(), False
        if self._has_begun and not job.probe_only:
            self._is_worth_keeping = not failed
            self._show(replace(self.frame if failed else self._latest, streaming=False))
        self._delete_recordings(job.folder)

    def _show(self, frame: Frame) -> None:
        wanted = {probe_key(pin) for pin in self.probes}

        def stays(key: str) -> bool:
            return key in wanted or not is_probe_key(key)

        self._probe_origins = {k: v for k, v in self._probe_origins.items() if stays(k)}
        self.frame = replace(
            frame,
            tracks={key: track for key, track in frame.tracks.items() if stays(key)},
            panels={key: panel for key, panel in frame.panels.items() if stays(key)},
        )
        self.changed.emit()
        self.outdated.emit()

    def probe(self, pin: Pin | None) -> None:
        """Make room for a wire, in place of the one that was probed and not pinned."""
        self.probed = pin
        self._show(self.frame)

    def pin(self, pin: Pin, pinned: bool) -> None:
        self.pinned = [each for each in self.pinned if each != pin] + ([pin] if pinned else [])
        if not pinned:
            self.probe(pin)

    def forget(self, pin: Pin) -> None:
        self.pinned = [each for each in self.pinned if each != pin]
        self.probe(None if self.probed == pin else self.probed)

    def keep(self, kept: bool) -> None:
        """Compare later runs with the one in view, and not each with the one before it."""
        self.kept = kept and self.origin is not None
        if self.kept and self.origin:
            self.earlier = Earlier(self.frame, self.origin)
        self.changed.emit()

    def overlay(self, overlaid: bool) -> None:
        self.overlaid = overlaid
        self.changed.emit()

    @property
    def other(self) -> Earlier | None:
        """The run to compare with, unless that is the one in view."""
        return self.earlier if self.earlier and self.earlier.origin is not self.origin else None

    @property
    def underlay(self) -> Frame:
        return self.other.frame if self.other and self.overlaid else Frame()

    def differences(self) -> list[str]:
        """What was changed between the other run and the latest, as `name: old → new`."""
        if not (self.other and self.origin):
            return []
        old, new = (dict(_settings(origin)) for origin in (self.other.origin, self.origin))
        return [
            f"{name}: {old.get(name, 'unset')} → {new.get(name, 'unset')}"
            for name in {**old, **new}
            if old.get(name) != new.get(name)
        ]

    def _delete_recordings(self, ended: Path) -> None:
        """Later folders belong to jobs that wait."""
        frames = self.frame, self.earlier.frame if self.earlier else Frame()
        tapes = [
            tape for f in frames for track in f.tracks.values() for tape in track.tapes.values()
        ]
        used = {tape.store.parent for tape in tapes if isinstance(tape.store, Path)}
        for folder in self._folders[: self._folders.index(ended) + 1]:
            if folder not in used:
                self._folders.remove(folder)
                shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)


def _settings(origin: Origin) -> Iterator[tuple[str, str]]:
    graph = origin.graphs[0]
    yield "seed", str(origin.seed)
    yield from ((name, written(value) or "''") for name, value in graph.variables.items())
    for block, entry in graph.blocks.items():
        state = (
            " (off)" if entry.enabled is False else " (bypassed)" if entry.bypass is True else ""
        )
        yield block, entry.type + state
        yield from ((f"{block}.{key}", written(value)) for key, value in entry.parameters.items())

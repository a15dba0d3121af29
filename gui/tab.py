"""One tab: a document with its canvas, inspector and plots, and its runs."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QObject, pyqtSignal

from corrflow.runtime.graph.model import Connection, Graph, Pin
from corrflow.runtime.graph.subgraphs import outermost

from . import edits, ports
from .canvas.view import Canvas
from .document import Document, same_meaning
from .engine.messages import Activity, Ended, Frame, Job
from .panels.controls import Controls
from .panels.experiments import Experiments
from .panels.findings import Findings
from .panels.inspector import Inspector
from .panels.plots import Plots
from .recovery import Backup
from .results import Results
from .timeline.backup import CorrectionsBackup
from .widgets import confirm, delay

_SETTLE_MS = 250
_REPORT_SECONDS = 0.25
_NO_SIGNAL = "This wire has no signal yet: a block before it is off or has a problem."
_UNFED = "To see this wire, open a flowgraph that uses this one, and double-click its block there."
_OVERWRITE = " Allow that with --overwrite."


class Tab(QObject):
    """An open flowgraph. It owns the views of its document, and starts and follows its runs."""

    state_changed = pyqtSignal()

    def __init__(self, backup: Backup):
        super().__init__()
        document: Document = backup.document
        self.backup, self.document, self.runner = backup, document, document.library.runner
        self.canvas = Canvas(document)
        self.scene = self.canvas.diagram
        self.inspector, self.controls = Inspector(self.scene), Controls(document)
        self.results = Results(document)
        self.plots = Plots(self.results)
        self.timeline, self.reviews = self.plots.timeline, self.plots.timeline.reviews
        self.findings = Findings(self.timeline)
        self._corrections = CorrectionsBackup(self.reviews, document, backup.file.parent)
        self._experiments: Experiments | None = None
        self.status = ""
        self.progress: float | None = None
        self.paused = self.rerunning = False
        self._job: Job | None = None
        self._ran: Graph | None = None
        self._scratch: Path | None = None
        self._reported = 0.0
        self._settling = delay(self, _SETTLE_MS, self._rerun)
        self.runner.started.connect(self._started)
        self.runner.reported.connect(self._heard)
        self.canvas.wire_clicked.connect(self.probe)
        self.results.changed.connect(self._watch)
        self._watched: tuple[Pin, ...] = ()
        self.findings.chosen.connect(self._point_at)
        document.changed.connect(self._retune)
        document.alerted.connect(self._say)
        document.analysed.connect(self._settling.start)
        document.library.changed.connect(self._forget_run)

    @property
    def running(self) -> bool:
        return self._job is not None

    @property
    def experiments(self) -> Experiments:
        self._experiments = self._experiments or Experiments(self.document, self.canvas)
        return self._experiments

    def hide_experiments(self) -> None:
        if self._experiments:
            self._experiments.hide()

    def run(self, *, overwrite: bool = False, out: Path | None = None) -> None:
        """`out` takes the place of the output folder, for files that nobody has asked for."""
        if self.paused:
            self.pause(False)
            return
        self._ran = self.document.graph
        self._scratch = out or self._scratch
        self._start(overwrite=overwrite, out=out or self.document.library.out)

    def _start(self, probes: tuple[Pin, ...] = (), **options: Any) -> None:
        document, folder = self.document, self.results.new_folder()
        if not probes:  # a subgraph's outputs are what there is to see of it
            outputs = ports.port_blocks(document.graph, ports.OUTPUT)
            wires = [c for c in document.graph.connections if c.target.block in outputs]
            pins = [edits.in_full(wire, document.infos).source for wire in wires]
            self.results.pinned = list(dict.fromkeys([*self.results.pinned, *pins]))
        job = Job(
            document.graph,
            seed=document.library.seed,
            folder=folder,
            probes=probes or self.results.probes,
            hosts=document.hosts,
            **options,
        )
        self.runner.start(self, job)

    def pause(self, paused: bool) -> None:
        if self.running:
            self.paused = paused
            self.runner.send(("pause", paused))
            self._say("Paused" if paused else "Running")

    def stop(self) -> None:
        if self.running:
            self.runner.stop()
            self._say("Stopping…")

    def set_rerunning(self, rerunning: bool) -> None:
        self.rerunning = rerunning
        self._rerun()

    def probe(self, wire: Connection) -> None:
        """Show a wire's signal: from the run under way, or from a run of only what it needs."""
        document = self.document
        if not (pin := document.carrier(wire)):
            is_unfed = ports.port_blocks(document.graph, ports.INPUT) and not document.host
            self._say(_UNFED if is_unfed else _NO_SIGNAL)
            return
        self.results.probe(pin)
        if self._job and not self._job.probe_only:
            return
        if self.runner.job and not self.runner.job.probe_only:
            self._say("Another tab is running. Stop it to see this wire.")
        else:
            self._start((pin,), out=document.library.out, probe_only=True)

    def _watch(self) -> None:
        if self._job and not self._job.probe_only and self.results.probes != self._watched:
            self._watched = self.results.probes
            self.runner.send(("watch", self._watched))

    def close(self) -> None:
        self.runner.withdraw(self)
        if self._experiments:
            self._experiments.stop()
        self.rerunning = False
        self.timeline.listening.stop()
        self.results.close()
        self.backup.discard()
        self._corrections.discard()
        self.runner.started.disconnect(self._started)
        self.runner.reported.disconnect(self._heard)
        self.document.close()
        self.scene.selectionChanged.disconnect()
        views = self.canvas, self.inspector, self.controls, self.findings, self.plots
        for part in *views, self.results, self.reviews, self.document, self:
            part.deleteLater()

    def _say(self, status: str) -> None:
        self.status = status
        self.state_changed.emit()

    def _point_at(self, block: str, parameter: str) -> None:
        self.canvas.reveal(outermost(block))
        self.inspector.reveal(parameter)

    def _retune(self) -> None:
        job, graph = self._job, self.document.graph
        if job and not job.probe_only and not same_meaning(job.graph, graph):
            self._job = replace(job, graph=graph)
            self.runner.send(("retune", self._job))

    def _forget_run(self) -> None:
        self._ran = None

    def _rerun(self) -> None:
        document, analysis = self.document, self.document.analysis
        fresh = self._ran and same_meaning(self._ran, document.graph)
        ready = document.is_checked and not (analysis.problems or analysis.endless or self.paused)
        if self.rerunning and ready and not fresh and self.runner.owner in (None, self):
            self.run()

    def _started(self, owner: object, job: Job) -> None:
        if owner is self:
            self._job, self._watched, self.progress = job, job.probes, None
            self.results.begin(job)
            if not job.probe_only:
                self.document.ended = Ended()
                self.document.analysed.emit()
            self._say("Running")

    def _heard(self, owner: object, news: Frame | Activity | Ended) -> None:
        if owner is not self or not self._job:
            return
        if isinstance(news, Ended):
            self._end(self._job, news)
            return
        self.progress = news.progress
        if isinstance(news, Frame):
            self.results.take(self._job, news)
            if not self._job.probe_only:
                self.document.frame = news
                if time.monotonic() - self._reported > _REPORT_SECONDS:
                    self._reported = time.monotonic()
                    self.document.reported.emit()
        self._say(
            "Paused" if self.paused else news.text if isinstance(news, Activity) else "Running"
        )

    def _end(self, job: Job, ended: Ended) -> None:
        document, self._job, self.paused = self.document, None, False
        self.results.end(job, failed=bool(ended.problems))
        if job.probe_only:
            self._say(f"Cannot show the wire. {ended.problems[0]}" if ended.problems else "")
            return
        risks = [
            p.message.removesuffix(_OVERWRITE) for p in ended.problems if _OVERWRITE in p.message
        ]
        if risks and len(risks) == len(ended.problems):
            self._say("")
            if confirm(self.canvas, "".join(f"The run {risk}\n" for risk in risks) + "Go ahead?"):
                self.run(overwrite=True)
            return
        if job.out == self._scratch:
            ended = replace(ended, files=())
        document.ended = ended
        document.analysed.emit()
        document.reported.emit()
        if ended.problems:
            problem = ended.problems[0]
            self._say(f"Failed: {replace(problem, file=None, line=None)}")
            self._point_at(problem.block or "", problem.parameter or "")
            return
        wrote = f" Wrote {', '.join(path.name for path in ended.files)}." * bool(ended.files)
        self._say(("Stopped." if ended.stopped else f"Finished in {ended.seconds:.2f} s.") + wrote)

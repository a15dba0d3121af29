"""The editor's side of its processes."""

import concurrent.futures
import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from PyQt6.QtCore import QEventLoop, QObject, QTimer, pyqtSignal

from corrflow.runtime.errors import CorrflowError, Problem

from .child import Child, receive_large
from .messages import Conclusion, Ended, Frame, Job

_STUCK_SECONDS = 5
_KILLED = -9
_STOP_MS, _SALVAGE_MS = 1000, 500  # for a run to stop, and then for its files to be closed
_IDLE_MS = 500


class Link(QObject):
    """A process that is started again when it dies. Neither sending nor receiving blocks."""

    _arrived = pyqtSignal(object, object)

    def __init__(self, child: Child):
        super().__init__()
        self.closed = False
        self._sender = concurrent.futures.ThreadPoolExecutor(1)
        self._arrived.connect(self._dispatch)
        self._adopt(child)

    def _adopt(self, child: Child) -> None:
        self.child = child
        self._reader = threading.Thread(target=self._read, args=[child], daemon=True)
        self._reader.start()

    def _read(self, child: Child) -> None:
        with contextlib.suppress(Exception):  # whatever broke the pipe, the process is lost
            while True:
                self._arrived.emit(child, receive_large(child.pipe))
        self._arrived.emit(child, None)

    def _dispatch(self, child: Child, message: object) -> None:
        if child is not self.child or self.closed:
            return
        if message is None:
            child.process.join(0.2)
            self.died(child.process.exitcode)
        else:
            self.received(message)

    def send(self, message: object) -> None:
        if not self.closed:
            self._sender.submit(self.child.pipe.send, message)

    def restart(self) -> None:
        self.child.process.kill()
        self._adopt(Child(self.child.module))

    def close(self) -> None:
        self.closed = True
        self.child.process.kill()
        self.child.process.join()
        self._reader.join(1)
        self._sender.shutdown(wait=False)

    def received(self, message: Any) -> None:
        raise NotImplementedError

    def died(self, status: int | None) -> None:
        raise NotImplementedError


def _fate(status: int | None) -> str:
    if status == _KILLED:
        return "its process was killed, perhaps for lack of memory."
    return f"a block crashed its process, with status {status}. Try `corrflow check-block` on it."


class _Question(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    then: Callable[[Any], None]


class Checker(Link):
    """Asks one question at a time. An answer is a `CorrflowError` if there is no other."""

    def __init__(self, child: Child):
        super().__init__(child)
        self._waiting: dict[Hashable, _Question] = {}
        self._asked: tuple[Hashable, _Question] | None = None
        self._since = 0.0
        self._repeated = False
        self._watchdog = QTimer(self)
        self._watchdog.timeout.connect(self._drop_stuck)
        self._watchdog.start(1000)

    def is_asking(self, topic: Hashable) -> bool:
        return topic in self._waiting or bool(self._asked and self._asked[0] == topic)

    def ask(self, topic: Hashable, name: str, *arguments: Any, then: Callable[[Any], None]) -> None:
        """A newer question on a topic takes the place of one that still waits."""
        self._waiting[topic] = _Question(name, arguments, then)
        self._next()

    def wait_for(self, name: str, *arguments: Any) -> Any:
        answers: list[Any] = []
        loop = QEventLoop()

        def answered(answer: Any) -> None:
            answers.append(answer)
            loop.quit()

        self.ask(loop, name, *arguments, then=answered)
        loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        return answers[0]

    def answer(self, name: str, *arguments: Any) -> Any:
        """Wait for an answer, and raise it if it is an error."""
        if isinstance(answer := self.wait_for(name, *arguments), CorrflowError):
            raise answer
        return answer

    def _next(self) -> None:
        if self._waiting and not self._asked:
            topic = next(iter(self._waiting))
            self._asked, self._repeated = (topic, self._waiting.pop(topic)), False
            if not self.child.process.is_alive():
                self.restart()
            self._put(self._asked[1])

    def _put(self, question: _Question) -> None:
        self._since = time.monotonic()
        self.send((question.name, question.arguments))

    def received(self, message: Any) -> None:
        asked, self._asked = self._asked, None
        self._next()
        if asked:
            asked[1].then(message)

    def died(self, status: int | None) -> None:
        """The question may not be to blame, so it is asked once more."""
        if self._asked and not self._repeated:
            self._repeated = True
            self.restart()
            self._put(self._asked[1])
        else:
            self.received(CorrflowError(f"The check was cut short: {_fate(status)}"))

    def _drop_stuck(self) -> None:
        """Give up on a slow answer once an edit has outdated it, or a save waits for it."""
        if self._asked and time.monotonic() - self._since > _STUCK_SECONDS:
            topic = self._asked[0]
            urgent = any(isinstance(other, QEventLoop) for other in self._waiting)
            if topic in self._waiting or urgent:
                self.restart()
                self.received(CorrflowError("Checking the flowgraph took too long."))


class Runner(Link):
    """Runs one job at a time. Starting another stops the first."""

    started = pyqtSignal(object, object)
    reported = pyqtSignal(object, object)
    """The job's owner, and a `Frame`, an `Activity` or, last, `Ended`."""

    def __init__(self, child: Child):
        super().__init__(child)
        self.job: Job | None = None
        self.owner: Any = None
        self._queued: tuple[Any, Job] | None = None
        self._spent = False
        self._deadline = QTimer(self)
        self._deadline.setSingleShot(True)
        self._deadline.timeout.connect(self._insist)
        self._salvaging = False

    def start(self, owner: Any, job: Job) -> None:
        if self.job:
            self.stop()
            self._queued = owner, job
            return
        if not self.child.process.is_alive():
            self.restart()
        self.owner, self.job = owner, job
        self.send(job)
        self.started.emit(owner, job)

    def stop(self) -> None:
        self._queued = None
        if self.job and not self._deadline.isActive():
            self.send(("stop",))
            self._deadline.start(_STOP_MS)

    def withdraw(self, owner: Any) -> None:
        """Stop an owner's job, whether it runs or waits."""
        if self._queued and self._queued[0] is owner:
            self._queued = None
        if self.owner is owner and not self._queued:
            self.stop()

    def wait(self) -> None:
        """Until the job that has been stopped has ended."""
        loop = QEventLoop()
        self.reported.connect(loop.quit)
        while self.job and not self.closed:
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    def _insist(self) -> None:
        if self._salvaging:
            self.received(Ended(stopped=True))
        else:
            self._salvaging = self._spent = True
            self.send(("salvage",))
            self._deadline.start(_SALVAGE_MS)

    def received(self, message: Any) -> None:
        if not self.job:
            return
        if not isinstance(message, Ended):
            self.reported.emit(self.owner, message)
            if isinstance(message, Frame):
                self.send(("shown",))
            return
        self._deadline.stop()
        if self._spent:
            self.restart()
        owner, queued = self.owner, self._queued
        self.job = self.owner = self._queued = None
        self._spent = self._salvaging = False
        self.reported.emit(owner, message)
        if queued:
            self.start(*queued)

    def died(self, status: int | None) -> None:
        self._spent = bool(self.job)
        message = f"The run was cut short: {_fate(status)} Earlier results are untouched."
        self.received(Ended((Problem(message),)))


class Compiler(Link):
    """Has each block compiled once, in the background. A run never waits for it.

    A request is a block's type, with NumPy's character for the numbers that it gets.
    """

    def __init__(self, child: Child):
        super().__init__(child)
        self._asked: set[tuple[str, str]] = set()
        self.pending: set[tuple[str, str]] = set()

    def ask(self, requests: Iterable[tuple[str, str]]) -> None:
        for request in requests:
            if request not in self._asked:
                self._asked.add(request)
                self.pending.add(request)
                self.send(request)

    def ask_while_idle(self, requests: Sequence[tuple[str, str]], runner: Runner) -> None:
        """Ask for one at a time, and only while nothing runs and no placed block is waiting."""

        def ask_next() -> None:
            if not (left := [request for request in requests if request not in self._asked]):
                timer.stop()
            elif not (self.pending or runner.job):
                self.ask(left[:1])

        timer = QTimer(self)
        timer.timeout.connect(ask_next)
        timer.start(_IDLE_MS)

    def received(self, message: Any) -> None:
        self.pending.discard(message)

    def died(self, status: int | None) -> None:
        """Runs compile what they lack, so it is not started again."""
        self.closed = True


class Experimenter(Link):
    """Does one sweep or comparison."""

    reported = pyqtSignal(object)
    """An `Activity`, the runs that are done and their total or, last, a `Conclusion`."""

    def __init__(self, kind: str, job: Job):
        super().__init__(Child("experimenter"))
        self._advice = " Start it again to go on from here." * (kind == "sweep")
        self._stopping = False
        self.send((kind, job))

    def stop(self) -> None:
        self._stopping = True
        self.child.process.terminate()

    def received(self, message: Any) -> None:
        if isinstance(message, Conclusion):
            self.closed = True  # the process ends by itself
            self._sender.shutdown(wait=False)
        self.reported.emit(message)

    def died(self, status: int | None) -> None:
        how = "Stopped." if self._stopping else f"It was cut short: {_fate(status)}"
        self.received(Conclusion(how + self._advice))
